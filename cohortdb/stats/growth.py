"""The growth model: when a tumour starts, how it grows, and whether it is detected.

The growth rate r is in cm^(3(1-α)) per year, and the detection volume V_C is in cm³.
"""

import numbers
from dataclasses import dataclass

import numpy as np

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.checks import as_not_negative, as_positive, check_type
from cohortdb.stats.families import detection_probability
from cohortdb.stats.sample import Cut, Sample, check_cut, check_sample
from cohortdb.stats.volume import VolumeLaw

M_RANGE = (1.0, 3.0)
"""The exponents m that a tumour can have: from a rod that only lengthens to a shape that keeps its proportions."""

# The table from which ages are drawn ends this many standard deviations after the peak.
_AGE_SPAN_SD = 8
_N_AGES = 8001

# Gauss-Legendre quadrature over the growth time in each bin, and over m.
_TIME_NODES, _TIME_WEIGHTS = np.polynomial.legendre.leggauss(16)
_M_NODES, _M_WEIGHTS = np.polynomial.legendre.leggauss(32)
_M_SPAN_SD = 6

_N_BINS_FOR_MEAN = 400


@dataclass(frozen=True)
class Incidence:
    """The distribution of the age t at which a malignant cell arises, after Shuryak et al.

    Its density is proportional to (exp(bt) - 1) exp(-ct²) (Eq. 15), with b per year and c per year².
    """

    b: float
    c: float

    def __post_init__(self) -> None:
        as_positive("b", self.b)
        as_positive("c", self.c)

    @property
    def peak_y(self) -> float:
        """The age at which exp(bt - ct²) is highest."""
        return self.b / (2 * self.c)

    def pdf(self, age_y: Real) -> Real:
        """Compute the density per year (Eq. 16), in a form that cannot overflow."""
        bell = np.sqrt(self.c / np.pi) * np.exp(-self.c * (age_y - self.peak_y) ** 2)
        normalisation = np.expm1(-(self.b**2) / (4 * self.c))
        return bell * np.expm1(-self.b * np.maximum(age_y, 0)) / normalisation

    def quantile(self, share: Floats) -> Floats:
        """Find the age in years by which this share of the malignant cells has arisen."""
        oldest_y = self.peak_y + _AGE_SPAN_SD / np.sqrt(2 * self.c)
        ages_y = np.linspace(0, oldest_y, _N_AGES)
        density = self.pdf(ages_y)
        cumulative = np.cumsum(density) - density / 2  # the trapezoid rule
        return np.interp(share, cumulative / cumulative[-1], ages_y)


# Fitted for cohortdb to SEER 17 counts of 2006-2015, ages 40-84. They are not Shuryak's published values.
DEFAULT_INCIDENCE = {
    "nsclc": Incidence(b=0.3464, c=0.002317),
    "breast": Incidence(b=0.1316, c=0.000959),
}


@dataclass(frozen=True)
class GrowthModel:
    """The parts of the growth model that are assumed rather than fitted.

    A tumour starts with the volume `v0_cm3`, grows as dV/dt = r V^α, and is observed at the patient's age `age_y`.
    Its diameter follows from the diameter-volume relation, whose exponent has the mean `m` and the standard deviation
    `sigma_m`. `lag_y` is the time from malignant cell to cancer that the incidence model already assumes.
    """

    age_y: float = 70.0
    m: float = 2.2
    sigma_m: float = 0.0
    alpha: float = 2 / 3
    incidence: Incidence = DEFAULT_INCIDENCE["nsclc"]
    lag_y: float = 10.0
    v0_cm3: float = 1e-9

    def __post_init__(self) -> None:
        as_not_negative("age_y", self.age_y)
        as_positive("m", self.m)
        as_not_negative("sigma_m", self.sigma_m)
        if as_not_negative("alpha", self.alpha) > 1:
            raise BadValueError("`alpha` must lie between 0 and 1. Use 1 for exponential growth.")
        check_type("incidence", self.incidence, Incidence, "Use stats.Incidence(b, c), or stats.DEFAULT_INCIDENCE.")
        as_not_negative("lag_y", self.lag_y)
        as_positive("v0_cm3", self.v0_cm3)

    def volume_cm3(self, time_y: Real, r: Real) -> Real:
        """Compute the volume of a tumour that has grown for this time (Eq. 18)."""
        if self.alpha == 1:
            return self.v0_cm3 * np.exp(r * time_y)
        power = 1 - self.alpha
        return (self.v0_cm3**power + power * r * time_y) ** (1 / power)

    def time_y(self, volume_cm3: Real, r: Real) -> Real:
        """Compute the time that a tumour takes to grow to this volume (Eq. 18, solved for the time)."""
        if self.alpha == 1:
            return np.log(np.maximum(volume_cm3, self.v0_cm3) / self.v0_cm3) / r
        power = 1 - self.alpha
        return (volume_cm3**power - self.v0_cm3**power) / (power * r)

    def latency_y(self, diameters_cm: Sample, r: Real) -> Real:
        """Compute the latency L, the mean time that the observed tumours took to grow. It is proportional to 1/r."""
        check_sample("diameters_cm", diameters_cm)
        volumes_cm3 = VolumeLaw(self.m).volume_cm3(diameters_cm.middles)
        return diameters_cm.mean(self.time_y(volumes_cm3, r=1.0)) / r

    def clock_now_y(self, latency_y: Real) -> Real:
        """Compute the patient's age on the incidence model's clock: T + Δ, where Δ is the latency minus the lag.

        On that clock, a tumour that has grown for s years arose at T + Δ - s.
        """
        return self.age_y + latency_y - self.lag_y

    def longest_growth_y(self, latency_y: Real) -> Real:
        """Compute the longest time that a tumour can have grown: since birth, or since the clock's zero."""
        return np.minimum(self.age_y, self.clock_now_y(latency_y))

    def masses(self, edges_cm: Floats, r: Real, v_c_cm3: Real, latency_y: Real) -> Real:
        """Compute the share of all tumours that is detected with a diameter in each bin.

        The simulation converges to these shares. `r`, `v_c_cm3` and `latency_y` may be arrays of one shape, and the
        result then has that shape with one more axis for the bins.
        """
        # Three axes are added: the exponent m, the edge or bin, and the quadrature node in the bin.
        r = np.asarray(r)[..., None, None, None]
        v_c_cm3 = np.asarray(v_c_cm3)[..., None, None, None]
        latency_y = np.asarray(latency_y)[..., None, None, None]
        exponents, exponent_weights = self._exponents()

        edge_volumes_cm3 = VolumeLaw(exponents[:, None]).volume_cm3(edges_cm)[..., None]
        edge_times_y = np.clip(self.time_y(edge_volumes_cm3, r), 0, self.longest_growth_y(latency_y))
        half_widths_y = np.diff(edge_times_y, axis=-2) / 2
        growth_times_y = edge_times_y[..., :-1, :] + half_widths_y * (1 + _TIME_NODES)

        onset_density = self.incidence.pdf(self.clock_now_y(latency_y) - growth_times_y)
        share_detected = detection_probability(self.volume_cm3(growth_times_y, r), v_c_cm3)
        masses_by_exponent = (half_widths_y * onset_density * share_detected) @ _TIME_WEIGHTS
        return exponent_weights @ masses_by_exponent

    def _exponents(self) -> tuple[Floats, Floats]:
        """Give values of m, and weights that average over its normal distribution, truncated to `M_RANGE`."""
        if self.sigma_m == 0:
            return np.array([self.m]), np.ones(1)
        span = _M_SPAN_SD * self.sigma_m
        low, high = np.clip([self.m - span, self.m + span], *M_RANGE)
        exponents = low + (high - low) * (1 + _M_NODES) / 2
        z = (exponents - self.m) / self.sigma_m
        weights = _M_WEIGHTS * np.exp(-(z**2) / 2)
        return exponents, weights / weights.sum()


def mean_diameter_cm(model: GrowthModel, r: float, v_c_cm3: float, latency_y: float, cut: Cut) -> float:
    """Compute the mean diameter of the detected tumours, within a finite range of diameters."""
    check_model(model)
    check_fitted_values(r=r, v_c_cm3=v_c_cm3, latency_y=latency_y)
    check_cut("cut", cut)
    if np.isinf(cut.high):
        raise BadValueError("`cut` needs a finite upper limit. Give one such as stats.Cut(0, stats.LARGEST_CM).")
    edges_cm = np.linspace(cut.low, cut.high, _N_BINS_FOR_MEAN + 1)
    centres_cm = (edges_cm[1:] + edges_cm[:-1]) / 2
    masses = model.masses(edges_cm, r, v_c_cm3, latency_y)
    return float((masses @ centres_cm) / masses.sum())


def check_model(model: object) -> None:
    """Refuse anything but a `GrowthModel`."""
    check_type("model", model, GrowthModel, "Use stats.GrowthModel(), which has a default for every assumption.")


def check_fitted_values(**values: float) -> None:
    """Refuse values that no growth fit could give. NaN passes, because it marks a value that a fit left unknown."""
    for name, value in values.items():
        if not isinstance(value, numbers.Real) or value < 0:
            raise BadValueError(
                f"`{name}` must be one number that is not negative. Take it from a growth fit's `point` or `latency_y`."
            )
