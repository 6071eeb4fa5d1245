"""Fitting the growth rate r and the detection volume V_C to diameters: exactly, or by simulation."""

from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np
from scipy import special

from cohortdb.errors import FitError
from cohortdb.stats.distributions import Floats, Real
from cohortdb.stats.growth import Draws, GrowthModel
from cohortdb.stats.histogram import Histogram, registry_edges_cm
from cohortdb.stats.optimise import Estimate, minimise
from cohortdb.stats.sample import Cut, Sample
from cohortdb.stats.volume import VolumeLaw

LARGEST_CM = 15.25
"""The model's tail is too thin for the few larger tumours, which would otherwise steer the fit."""

N_TUMOURS = 10_000
_NOISE_REPEATS = 8


@dataclass(frozen=True)
class GrowthFit:
    """r and V_C, and the latency that goes with them. A simulation's errors are its Monte Carlo noise alone."""

    r: Estimate
    v_c: Estimate
    latency_y: float
    n: int
    deviance: float | None = None
    degrees_of_freedom: int | None = None

    @property
    def point(self) -> tuple[float, float]:
        return self.r.value or np.nan, self.v_c.value or np.nan


def fitted_range(diameters_cm: Sample) -> Sample:
    """The sample cut at `LARGEST_CM`, or lower where a bin straddles that."""
    kept = diameters_cm.select(diameters_cm.high <= LARGEST_CM)
    # A code such as "over 50 mm" overlaps other sizes: it is left out, but moves no cut.
    is_next_bin = (diameters_cm.high > LARGEST_CM) & (diameters_cm.low >= kept.high.max(initial=0) - 1e-9)
    top = diameters_cm.low[is_next_bin].min(initial=LARGEST_CM)
    if len(np.unique(kept.middles)) < 4:
        raise FitError(f"it takes at least four different sizes under {LARGEST_CM} cm")
    return replace(kept, cut_high=np.minimum(kept.cut_high, top))


def fit_growth(
    model: GrowthModel, diameters_cm: Sample, start: tuple[float, float] | None = None, *, uncut: Sample | None = None
) -> GrowthFit:
    """By the likelihood of the exact form. Errors widen with the deviance where the model misfits.

    The latency is a mean over all tumours, so if the diameters were cut, give those before the cut as `uncut`.
    """
    sample, everyone = fitted_range(diameters_cm), fitted_range(uncut or diameters_cm)
    rows = _in_five_millimetres(sample)
    cuts, admitted = rows.cuts()
    bins = registry_edges_cm(sample)
    edges = np.unique(np.r_[rows.low, rows.high, cuts.low, cuts.high, bins])

    def cumulative(theta: Floats) -> Real:
        r, v_c = np.exp(theta[:, :, 0])
        masses = model.masses(edges, r, v_c, model.latency_y(everyone, r))
        return np.cumsum(np.insert(masses, 0, 0, axis=-1), axis=-1)

    def between(below: Floats, low: Floats, high: Floats) -> Real:
        return below[..., np.searchsorted(edges, high)] - below[..., np.searchsorted(edges, low)]

    def cost(theta: Floats) -> Real:
        below = cumulative(theta)
        shares = between(below, rows.low, rows.high) / between(below, rows.cut_low, rows.cut_high)
        return -np.log(np.maximum(shares, 1e-9 / sample.n)) @ rows.count  # the model's sizes are bounded

    optimum = minimise(cost, np.log(start or _first_guess(model, everyone)))
    below = cumulative(optimum.theta[:, None, None])[0]
    inside = np.clip(bins[:, None], *cuts)
    expected = between(below, inside[:-1], inside[1:]) / between(below, *cuts) @ admitted
    observed = Histogram.of(sample, bins).counts
    deviance = float(2 * special.kl_div(observed, np.maximum(expected, 1e-9)).sum())
    freedom = max(len(observed) - 3, 1)
    optimum = replace(optimum, covariance=optimum.covariance * max(deviance / freedom, 1))
    latency_y = float(model.latency_y(everyone, np.exp(optimum.theta[0])))
    r, v_c = optimum.positive(itemgetter(0)), optimum.positive(itemgetter(1))
    return GrowthFit(r, v_c, latency_y, sample.n, deviance, freedom)


def fit_growth_by_simulation(
    model: GrowthModel,
    diameters_cm: Sample,
    start: tuple[float, float],
    *,
    uncut: Sample | None = None,
    n: int = N_TUMOURS,
    seed: int = 0,
) -> GrowthFit:
    """The paper's fit (Eq. 22), from `n` draws. The noise is the spread of refits with other random numbers."""
    sample = fitted_range(diameters_cm)
    latency_at_1 = float(model.latency_y(fitted_range(uncut or diameters_cm), 1.0))
    match = partial(_match_histograms, sample, latency_at_1)
    point = match(Draws.seeded(model, n, seed), np.log(start))
    others = [Draws.seeded(model, n, seed + 1 + repeat) for repeat in range(_NOISE_REPEATS)]
    noise = np.std([np.exp(match(draws, point)) for draws in others], axis=0, ddof=1)
    r, v_c = np.exp(point).tolist()
    return GrowthFit(Estimate(r, float(noise[0])), Estimate(v_c, float(noise[1])), latency_at_1 / r, sample.n)


def mean_diameter_cm(model: GrowthModel, r: float, v_c_cm3: float, latency_y: float, cut: Cut) -> float:
    """The mean diameter of the tumours found within a finite range."""
    edges = np.linspace(cut.low, cut.high, 401)
    masses = model.masses(edges, r, v_c_cm3, latency_y)
    return float(masses @ (edges[1:] + edges[:-1]) / 2 / masses.sum())


def _in_five_millimetres(sample: Sample) -> Sample:
    """Widens each precise size to its 5 mm bin, which takes out the heaping on round numbers."""
    edges = registry_edges_cm(sample)
    index = np.clip(np.searchsorted(edges, sample.middles) - 1, 0, len(edges) - 2)
    fits = (sample.low >= edges[index] - 1e-9) & (sample.high <= edges[index + 1] + 1e-9)
    low = np.where(fits, np.maximum(edges[index], sample.cut_low), sample.low)
    high = np.where(fits, np.minimum(edges[index + 1], sample.cut_high), sample.high)
    rows, which = np.unique([low, high, sample.cut_low, sample.cut_high], axis=1, return_inverse=True)
    return Sample(rows[0], rows[1], np.bincount(which.ravel(), sample.count).astype(float), rows[2], rows[3])


def _first_guess(model: GrowthModel, sample: Sample) -> tuple[float, float]:
    """The rate at which the observed tumours took about the spread of the incidence curve to grow."""
    typical_cm3 = VolumeLaw(model.m).volume_cm3(sample.mean())
    return model.latency_y(sample, 1.0) * np.sqrt(2 * model.incidence.c) / 1.2, typical_cm3 / 8


def _match_histograms(sample: Sample, latency_at_1: float, draws: Draws, start: Floats) -> Floats:
    import lmfit

    observed = Histogram.of(sample, registry_edges_cm(sample))
    density, widths = observed.density, np.diff(observed.edges)
    cuts, admitted = sample.cuts()
    is_admitted = (observed.centres[:, None] > cuts.low) & (observed.centres[:, None] < cuts.high)

    def residuals(logs: lmfit.Parameters) -> Floats:
        r, v_c = np.exp([logs["r"].value, logs["v_c"].value])
        counts = np.histogram(draws.tumours(r, v_c, latency_at_1 / r)["max_diameter_cm"], observed.edges)[0]
        shares = counts * (is_admitted @ (admitted / np.maximum(counts @ is_admitted, 1))) / admitted.sum()
        return np.asarray(shares / widths - density)

    # The objective is a staircase, on which gradient methods never move. The default simplex scales with the
    # start, so it is flat where a logarithm is zero; and it can collapse early, so it is opened once more.
    for size in (1.0, 0.3):
        simplex = start + size * np.array([[0, 0], [0.15, 0], [0, 0.5]])
        with np.errstate(over="ignore"):
            found = lmfit.minimize(
                residuals,
                lmfit.create_params(r=float(start[0]), v_c=float(start[1])),
                method="nelder",
                calc_covar=False,
                max_nfev=600,
                options={"initial_simplex": simplex, "xatol": 5e-3, "fatol": np.inf},
            )
        start = np.array([found.params["r"].value, found.params["v_c"].value])
    if not found.success or found.chisqr >= density @ density:
        raise FitError("the simulation did not converge")
    return start
