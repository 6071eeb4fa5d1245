"""Fitting the growth rate r and the detection volume V_C to diameters, by maximum likelihood."""

from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
from scipy import special

from cohortdb.errors import BadValueError, FitError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.checks import as_floats
from cohortdb.stats.estimate import Estimate
from cohortdb.stats.growth import GrowthModel, check_model
from cohortdb.stats.histogram import EDGE_TOLERANCE_CM, Histogram, registry_edges_cm
from cohortdb.stats.optimise import minimise
from cohortdb.stats.sample import Sample, check_sample
from cohortdb.stats.volume import VolumeLaw

LARGEST_CM = 15.25
"""The largest diameter that is fitted. The model's tail is so thin that a few larger tumours would dominate."""

_N_CONSTRAINTS = 3  # r, V_C and the total count
_SMALLEST_EXPECTED_COUNT = 1e-9  # the model has a largest size, and a tumour beyond it must not make the cost infinite

# The first guess.
_LATENCY_IN_INCIDENCE_SD = 1.2
_TYPICAL_VOLUME_IN_V_C = 8


@dataclass(frozen=True)
class GrowthFit:
    """The fitted r and V_C, and the latency that goes with them.

    A fit by simulation has no deviance, and its errors are only its Monte Carlo noise.
    """

    r: Estimate
    v_c: Estimate
    latency_y: float
    n: int
    deviance: float | None = None
    degrees_of_freedom: int | None = None

    @property
    def point(self) -> tuple[float, float]:
        """The values of r and V_C, with NaN for one that is unknown."""
        return self.r.value or np.nan, self.v_c.value or np.nan


def fit_growth(
    model: GrowthModel, diameters_cm: Sample, start: tuple[float, float] | None = None, *, uncut: Sample | None = None
) -> GrowthFit:
    """Fit r and V_C by maximum likelihood, without simulation. Where the model fits badly, the errors are widened.

    `start` is a first guess of (r, V_C). The latency is a mean over all tumours. So if the diameters were truncated,
    give the sample before truncation as `uncut`.
    """
    check_model(model)
    sample = fitted_range(diameters_cm)
    all_tumours = latency_sample(diameters_cm, uncut)
    latency_at_unit_rate = model.latency_y(all_tumours, r=1.0)
    if start is None:
        start = _first_guess(model, all_tumours, latency_at_unit_rate)
    else:
        check_start(start)

    likelihood = _Likelihood(model, sample, latency_at_unit_rate)
    optimum = minimise(likelihood.cost, np.log(start))
    deviance = likelihood.deviance(optimum.theta)
    degrees_of_freedom = max(likelihood.n_bins - _N_CONSTRAINTS, 1)
    overdispersion = max(deviance / degrees_of_freedom, 1)
    optimum = replace(optimum, covariance=optimum.covariance * overdispersion)
    return GrowthFit(
        r=optimum.positive(itemgetter(0)),
        v_c=optimum.positive(itemgetter(1)),
        latency_y=float(latency_at_unit_rate / np.exp(optimum.theta[0])),
        n=sample.n,
        deviance=deviance,
        degrees_of_freedom=degrees_of_freedom,
    )


def fitted_range(diameters_cm: Sample) -> Sample:
    """Truncate a sample at `LARGEST_CM`, or at the lower edge of a bin that lies on both sides of that size."""
    check_sample("diameters_cm", diameters_cm)
    kept = diameters_cm.select(diameters_cm.high <= LARGEST_CM)
    if len(np.unique(kept.middles)) < 4:
        raise FitError(f"a fit needs at least four different sizes under {LARGEST_CM} cm")
    # A code such as "over 50 mm" overlaps sizes that are kept. It is left out, but does not lower the limit.
    is_above_kept = diameters_cm.low >= kept.high.max() - EDGE_TOLERANCE_CM
    is_too_large = diameters_cm.high > LARGEST_CM
    limit_cm = diameters_cm.low[is_too_large & is_above_kept].min(initial=LARGEST_CM)
    return replace(kept, cut_high=np.minimum(kept.cut_high, limit_cm))


def latency_sample(diameters_cm: Sample, uncut: Sample | None) -> Sample:
    """Choose the tumours that the latency is averaged over: those before truncation, if they are given."""
    if uncut is None:
        return fitted_range(diameters_cm)
    check_sample("uncut", uncut)
    return fitted_range(uncut)


def check_start(start: object) -> None:
    """Refuse anything but a first guess of (r, V_C). NaN passes, and makes the fit fail with `FitError`."""
    values = as_floats("start", start)
    if values.shape != (2,) or (values <= 0).any():
        raise BadValueError("`start` must be two positive numbers, r and V_C. Give a growth fit's `point`, or a guess.")


class _Likelihood:
    """The likelihood of a sample of diameters, as a function of theta = (ln r, ln V_C)."""

    def __init__(self, model: GrowthModel, sample: Sample, latency_at_unit_rate: float) -> None:
        self._model = model
        self._latency_at_unit_rate = latency_at_unit_rate
        self._smallest_share = _SMALLEST_EXPECTED_COUNT / sample.n
        self._observed = Histogram.of(sample, registry_edges_cm(sample))
        self.n_bins = len(self._observed.counts)
        rows = _widen_to_bins(sample, self._observed.edges)
        self._rows = rows
        # The model is evaluated once, at every edge that is needed.
        self._edges_cm = np.unique(np.r_[rows.low, rows.high, rows.cut_low, rows.cut_high, self._observed.edges])

    def cost(self, theta: Floats) -> Real:
        """Compute the negative log-likelihood."""
        rows = self._rows
        cumulative = self._cumulative(theta)
        in_row = self._between(cumulative, rows.low, rows.high)
        admitted = self._between(cumulative, rows.cut_low, rows.cut_high)
        shares = np.maximum(in_row / admitted, self._smallest_share)
        return -np.log(shares) @ rows.count

    def deviance(self, theta: Floats) -> float:
        """Compute the Poisson deviance of the observed histogram, at one point theta of shape (2,)."""
        cumulative = self._cumulative(theta[:, None, None])[0]
        cuts, n_admitted = self._rows.cuts()
        edges_cm = np.clip(self._observed.edges[:, None], cuts.low, cuts.high)  # a column for each truncation
        in_bin = self._between(cumulative, edges_cm[:-1], edges_cm[1:])
        admitted = self._between(cumulative, cuts.low, cuts.high)
        expected = np.maximum((in_bin / admitted) @ n_admitted, _SMALLEST_EXPECTED_COUNT)
        return float(2 * special.kl_div(self._observed.counts, expected).sum())

    def _cumulative(self, theta: Floats) -> Real:
        """Compute the share of all tumours that is detected below each edge. The shape is (trial points, edges)."""
        r, v_c_cm3 = np.exp(theta[:, :, 0])
        masses = self._model.masses(self._edges_cm, r, v_c_cm3, self._latency_at_unit_rate / r)
        return np.cumsum(np.insert(masses, 0, 0, axis=-1), axis=-1)

    def _between(self, cumulative: Floats, low_cm: Floats, high_cm: Floats) -> Real:
        below_high = cumulative[..., np.searchsorted(self._edges_cm, high_cm)]
        below_low = cumulative[..., np.searchsorted(self._edges_cm, low_cm)]
        return below_high - below_low


def _widen_to_bins(sample: Sample, edges_cm: Floats) -> Sample:
    """Widen each row that lies within one bin to that bin. This removes the heaping on round numbers."""
    index = np.clip(np.searchsorted(edges_cm, sample.middles) - 1, 0, len(edges_cm) - 2)
    bin_low = edges_cm[index]
    bin_high = edges_cm[index + 1]
    is_within_bin = (sample.low >= bin_low - EDGE_TOLERANCE_CM) & (sample.high <= bin_high + EDGE_TOLERANCE_CM)
    low = np.where(is_within_bin, np.maximum(bin_low, sample.cut_low), sample.low)
    high = np.where(is_within_bin, np.minimum(bin_high, sample.cut_high), sample.high)

    # Rows that have become equal are merged.
    distinct, new_rows = np.unique([low, high, sample.cut_low, sample.cut_high], axis=1, return_inverse=True)
    counts = np.bincount(new_rows.ravel(), weights=sample.count).astype(float)
    return Sample(low=distinct[0], high=distinct[1], count=counts, cut_low=distinct[2], cut_high=distinct[3])


def _first_guess(model: GrowthModel, sample: Sample, latency_at_unit_rate: float) -> tuple[float, float]:
    """Guess an r that makes the latency about as long as the incidence curve is wide, and a V_C below most volumes."""
    # The incidence curve's standard deviation is 1/√(2c).
    r = latency_at_unit_rate * np.sqrt(2 * model.incidence.c) / _LATENCY_IN_INCIDENCE_SD
    typical_cm3 = VolumeLaw(model.m).volume_cm3(sample.mean())
    return r, typical_cm3 / _TYPICAL_VOLUME_IN_V_C
