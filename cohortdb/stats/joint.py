"""Fitting one size, x, where the cohort was truncated by the other, y: diameters and volumes, or the reverse.

An upper limit on y removes many of the large x, and bends the line between the two. So the pairs are fitted
together, given the truncation: x follows a family, and y = κ (π/6) x^m exp(σZ).

`theta` contains the logarithms of the family's parameters, then m, ln σ and, if it is free, ln κ.
"""

from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from cohortdb.errors import BadValueError, FitError
from cohortdb.stats.admission import admitted_share
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.checks import as_sizes, check_same_length
from cohortdb.stats.clusters import Clusters
from cohortdb.stats.derived import DerivedVolumes
from cohortdb.stats.distributions import Family, check_family
from cohortdb.stats.estimate import Estimate
from cohortdb.stats.families import Weibull
from cohortdb.stats.likelihood import Fit, first_guess, fit_at
from cohortdb.stats.optimise import (
    NOT_CONVERGED,
    UNDETERMINED,
    Function,
    Optimum,
    Point,
    descend,
    differentiate,
    minimise,
    profile_bound,
)
from cohortdb.stats.sample import UNCUT, Cut, Sample, check_cut
from cohortdb.stats.volume import SPHERE, VolumeLaw, fit_volume_law

LARGEST_SCALE_CM = 300.0
"""If the data allow a Weibull scale this large, they give only a lower bound on it."""

_LARGEST_LOG_SCALE = float(np.log(LARGEST_SCALE_CM))
_LOG_SCALE_TOLERANCE = 1e-3  # a scale this near to the largest has reached it
_LARGEST_LOG_SCALE_VARIANCE = 25
_COST_TOLERANCE = 0.05  # holding the scale at the largest may raise the cost by this much
_SMALLEST_SIGMA = 1e-6

# Where the search for an end of a profile interval stops.
_LOG_SEARCH_RANGE = 12.0
_SMALLEST_M = 0.05
_LARGEST_M = 12.0

# The places of ln λ and ln k in theta.
_SCALE = 0
_SHAPE = 1


@dataclass(frozen=True, eq=False)
class JointFit:
    """The distribution of x before truncation, and the line that leads from x to y."""

    sizes: Fit
    line: VolumeLaw


class ProfileEstimates(NamedTuple):
    """The Weibull estimates of the diameters, and those of the volumes that follow from them."""

    diameters: dict[str, Estimate]
    volumes: dict[str, Estimate]


@dataclass(frozen=True, eq=False)
class JointModel:
    """The two sizes of each tumour, and the truncations that both had to pass. Without `free_prefactor`, κ is 1.

    `patients` names each tumour's patient. The intervals then allow for tumours that share one.
    """

    family: type[Family]
    x: Floats
    y: Floats
    y_cut: Cut
    x_cut: Cut = UNCUT
    free_prefactor: bool = True
    patients: ArrayLike | None = None

    def __post_init__(self) -> None:
        check_family(self.family)
        # The class is frozen, so plain assignment cannot turn lists into arrays.
        object.__setattr__(self, "x", _as_admitted_sizes("x", self.x, self.x_cut))
        object.__setattr__(self, "y", _as_admitted_sizes("y", self.y, self.y_cut))
        check_same_length(x=self.x, y=self.y)

    def fit(self) -> JointFit:
        """Fit all parameters, with intervals from the curvature. Raise `FitError` if the data cannot determine them."""
        optimum = self._clusters.allow_for(minimise(self.cost, self.start()), self._tumour_costs)
        sizes = fit_at(self.family, optimum, len(self.x))
        return JointFit(sizes, self._fitted_line(optimum))

    def profile(self) -> ProfileEstimates:
        """Fit Weibull diameters, with profile-likelihood intervals.

        The diameters get `lambda`, `k` and `mean`, and the volumes those and `median`. If the data give only a lower
        bound on the diameters' λ, it has no value, there is no mean, and the volumes get only `k`.
        """
        if self.family is not Weibull:
            raise BadValueError(f"Only Weibull has profile intervals. For {self.family.__name__}, call fit() instead.")
        optimum = self._optimum_with_bounded_scale()
        scale = self._profiled(optimum, itemgetter(_SCALE), _SCALE, upper_limit=_LARGEST_LOG_SCALE)
        shape = self._profiled(optimum, itemgetter(_SHAPE), _SHAPE)
        if scale.ci_low is None:
            raise FitError(UNDETERMINED)

        derived = DerivedVolumes(self.line)
        volumes = {"k": self._profiled(optimum, derived.log_shape, _SHAPE)}
        diameters = {"lambda": scale, "k": shape}
        if scale.ci_high is None:
            diameters["lambda"] = Estimate(None, ci_low=scale.ci_low)
        else:
            diameters["mean"] = self._profiled(optimum, _log_mean_diameter, _SCALE)
            volumes["lambda"] = self._profiled(optimum, derived.log_scale, _SCALE)
            volumes["mean"] = self._profiled(optimum, derived.log_mean, _SCALE)
            volumes["median"] = optimum.positive(derived.log_median)
        return ProfileEstimates(diameters, volumes)

    def best_line(self) -> VolumeLaw:
        """Fit the line, with a profile-likelihood interval for m. This works even if the scale of x is undetermined."""
        optimum = self._optimum_with_bounded_scale()
        line = self._fitted_line(optimum)
        m_of = itemgetter(self._m_index)
        low = profile_bound(self.cost, optimum, m_of, self._m_index, _SMALLEST_M)
        high = profile_bound(self.cost, optimum, m_of, self._m_index, _LARGEST_M)
        m = replace(line.estimates["m"], ci_low=low, ci_high=high)
        return replace(line, estimates={**line.estimates, "m": m})

    def line(self, theta: Floats) -> VolumeLaw:
        """Make the line from x to y that these parameters describe."""
        m = theta[self._m_index]
        sigma = np.exp(theta[self._m_index + 1])
        if not self.free_prefactor:
            return VolumeLaw(m, sigma)
        return VolumeLaw(m, sigma, kappa=np.exp(theta[self._m_index + 2]))

    def cost(self, theta: Floats) -> Real:
        """Compute the negative log-likelihood of the pairs (x, ln y), given that they were admitted."""
        return self._tumour_costs(theta).sum(axis=-1)

    def _tumour_costs(self, theta: Floats) -> Real:
        distribution = self.family.from_logs(theta[: self._m_index])
        line = self.line(theta)
        z = (np.log(self.y / SPHERE) - np.log(line.kappa) - line.m * np.log(self.x)) / line.sigma
        share = admitted_share(distribution, line, self.y_cut, self.x_cut)
        log_normalisation = np.log(line.sigma * np.sqrt(2 * np.pi) * share)
        return z**2 / 2 - distribution.log_pdf(self.x) + log_normalisation

    @property
    def _clusters(self) -> Clusters:
        return Clusters.of(self.patients, len(self.x))

    @property
    def _m_index(self) -> int:
        return len(self.family.parameters)

    def start(self) -> Floats:
        """Choose parameters to start from, ignoring the truncation."""
        line = fit_volume_law(self.x, self.y, free_prefactor=self.free_prefactor)
        if line.sigma < _SMALLEST_SIGMA:
            raise FitError("the volumes follow the diameters exactly; use a size limit on the diameter instead")
        line_parameters = [line.m, np.log(line.sigma)]
        if self.free_prefactor:
            line_parameters.append(np.log(line.kappa))
        return np.append(first_guess(self.family, Sample.exact(self.x)), line_parameters)

    def _optimum_with_bounded_scale(self) -> Optimum:
        """Find the optimum. If the scale grows without limit, hold it at `LARGEST_SCALE_CM` and fit the rest."""
        lowest = descend(self.cost, self.start())
        is_below_limit = lowest.theta[_SCALE] < _LARGEST_LOG_SCALE - _LOG_SCALE_TOLERANCE
        if is_below_limit and np.isfinite(lowest.value) and lowest.curves_upward:
            covariance = lowest.covariance()
            if lowest.is_converged(covariance) and covariance[_SCALE, _SCALE] < _LARGEST_LOG_SCALE_VARIANCE:
                return self._clusters.allow_for(Optimum(lowest.theta, lowest.value, covariance), self._tumour_costs)
        return self._optimum_at_largest_scale(lowest)

    def _optimum_at_largest_scale(self, lowest: Point) -> Optimum:
        """Fit all but the scale, starting from the lowest point that a free descent reached."""

        def tumour_costs(others: Floats) -> Real:
            return self._tumour_costs(np.insert(others, _SCALE, _LARGEST_LOG_SCALE, axis=0))

        held = minimise(lambda others: tumour_costs(others).sum(axis=-1), np.delete(lowest.theta, _SCALE))
        if held.cost > lowest.value + _COST_TOLERANCE:
            raise FitError(NOT_CONVERGED)
        theta = np.r_[_LARGEST_LOG_SCALE, held.theta]
        # The scale's variance of 1 only sets the first step of the search for a lower bound.
        independent = linalg.block_diag([1.0], held.covariance)
        clusters = self._clusters
        if not clusters.are_shared:
            return Optimum(theta, held.cost, independent)
        of_others = clusters.covariance(tumour_costs, held.theta)
        # A held scale has no jackknife, so its bound assumes the worst.
        covariance = linalg.block_diag([clusters.largest_design_effect], of_others)
        return Optimum(theta, held.cost, covariance, independent)

    def _profiled(
        self, optimum: Optimum, log_function: Function, index: int, upper_limit: float | None = None
    ) -> Estimate:
        """Estimate a positive quantity with a profile interval. Its logarithm must be linear in parameter `index`."""

        def bound_towards(limit: float) -> float | None:
            log_bound = profile_bound(self.cost, optimum, log_function, index, limit)
            if log_bound is None:
                return None
            return float(np.exp(log_bound))

        log_value = differentiate(log_function, optimum.theta).value
        if upper_limit is None:
            upper_limit = log_value + _LOG_SEARCH_RANGE
        low = bound_towards(log_value - _LOG_SEARCH_RANGE)
        high = bound_towards(upper_limit)
        return replace(optimum.positive(log_function), ci_low=low, ci_high=high)

    def _fitted_line(self, optimum: Optimum) -> VolumeLaw:
        """Make the line at an optimum, with the same estimates as `fit_volume_law` gives."""
        line = self.line(optimum.theta)
        m, m_error = optimum.delta(itemgetter(self._m_index))
        estimates = {
            "m": Estimate.normal(m, m_error),
            "sigma": optimum.positive(itemgetter(self._m_index + 1)),
        }
        if self.free_prefactor:
            estimates["kappa"] = optimum.positive(itemgetter(self._m_index + 2))
            line = replace(line, m_kappa_covariance=float(optimum.covariance[self._m_index, self._m_index + 2]))
        else:
            rms_log_x = np.sqrt(np.mean(np.log(self.x) ** 2))
            estimates["sigma_m"] = Estimate(float(line.sigma / rms_log_x))
        return replace(line, estimates=estimates)


def _log_mean_diameter(theta: Floats) -> Real:
    return np.log(Weibull.from_logs(theta[[_SCALE, _SHAPE]]).mean())


def _as_admitted_sizes(name: str, values: Floats, cut: Cut) -> Floats:
    sizes = as_sizes(name, values)
    check_cut(f"{name}_cut", cut)
    if sizes.min() < cut.low or sizes.max() > cut.high:
        raise BadValueError(
            f"`{name}` must lie within the truncation limits, from {cut.low:g} to {cut.high:g}, but it ranges from "
            f"{sizes.min():g} to {sizes.max():g}. Leave the other tumours out of both `x` and `y`, or widen "
            f"`{name}_cut`."
        )
    return sizes
