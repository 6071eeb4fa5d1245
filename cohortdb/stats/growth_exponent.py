"""The exponent α of dV/dt = r V^α, fitted to repeated scans. It is common to all lesions; size and rate are their own.

In this model V^(1-α) is a straight line in time. So if ln V changes by u from a lesion's first scan to its last,
then at the share x of that time it has changed by ln(1 + x (e^((1-α) u) - 1)) / (1 - α). Any u gives positive volumes.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.optimize import brentq, minimize_scalar

from cohortdb.errors import FitError
from cohortdb.stats.arrays import Floats
from cohortdb.stats.checks import check_type
from cohortdb.stats.clusters import FEWEST_PATIENTS, Clusters
from cohortdb.stats.estimate import Z_95, Estimate
from cohortdb.stats.kinetics import Courses
from cohortdb.stats.optimise import differentiate

ALPHA_RANGE = (-1.0, 2.0)
"""Where α is sought. 0 is a steady gain of volume, 2/3 one of diameter, and 1 is exponential growth."""

_N_GRID_POINTS = 7
_ALPHA_TOLERANCE = 1e-5
_SMALLEST_POWER = 1e-9  # stands in for 1 - α = 0, where the formula is 0 / 0
_SMALLEST_SQUARES = 1e-20  # a mean squared residual under this is rounding error

# Newton's method for each lesion's u.
_MOST_ITERATIONS = 50
_LONGEST_STEP = 1.0
_STEP_TOLERANCE = 1e-6


@dataclass(frozen=True)
class GrowthExponent:
    """The fitted α, and the number of lesions that inform it."""

    alpha: Estimate
    n_lesions: int


def fit_growth_exponent(courses: Courses, patients: ArrayLike | None = None) -> GrowthExponent:
    """Fit α by least squares in ln V, with a profile interval. Only lesions with sizes on three days inform it.

    `patients` names each lesion's patient. The interval then allows for lesions that share one.
    """
    check_type("courses", courses, Courses, "Use stats.Courses.of(lesions, days, volumes_cm3).")
    informs = courses.n_days >= 3
    n_lesions = int(informs.sum())
    clusters = Clusters.of(Clusters.of(patients, len(informs)).numbers[informs], n_lesions)
    if clusters.n_patients < FEWEST_PATIENTS:
        raise FitError(f"a fit needs at least {FEWEST_PATIENTS} patients with a lesion measured on three days")
    profile = _Profile(courses.select(informs))

    @cache
    def squares(alpha: float) -> float:
        return float(profile.squares(alpha).sum())

    grid = np.linspace(*ALPHA_RANGE, _N_GRID_POINTS).tolist()
    nearest = int(np.argmin([squares(alpha) for alpha in grid]))
    bounds = (grid[max(nearest - 1, 0)], grid[min(nearest + 1, len(grid) - 1)])
    best = float(minimize_scalar(squares, bounds=bounds, options={"xatol": _ALPHA_TOLERANCE}).x)
    if squares(best) >= min(squares(grid[0]), squares(grid[-1])) - _SMALLEST_SQUARES:
        raise FitError(f"these measurements give no best α from {grid[0]:g} to {grid[-1]:g}")

    variance = squares(best) / profile.degrees_of_freedom
    allowed_rise = variance * float(special.fdtri(1, profile.degrees_of_freedom, 0.95))
    if clusters.are_shared:
        allowed_rise = max(allowed_rise, _rise_over_patients(profile, clusters, best))

    def excess(alpha: float) -> float:
        return float(squares(alpha) - squares(best) - allowed_rise)

    def end_towards(limit: float) -> float | None:
        if excess(limit) < 0:
            return None
        return float(brentq(excess, best, limit, xtol=_ALPHA_TOLERANCE))

    low = end_towards(grid[0])
    high = end_towards(grid[-1])
    if low is None and high is None:
        raise FitError(f"these measurements allow any α from {grid[0]:g} to {grid[-1]:g}")
    return GrowthExponent(Estimate(best, None, low, high), n_lesions)


class _Profile:
    """The least sum of squares that each lesion can reach with a given α. All lesions are fitted at once."""

    def __init__(self, courses: Courses) -> None:
        self._courses = courses
        self._log_volumes = np.log(courses.volume_cm3)
        elapsed_days = courses.day - courses.day[courses.first_rows][courses.lesion]
        span_days = np.maximum.reduceat(elapsed_days, courses.first_rows)
        self._time_shares = elapsed_days / span_days[courses.lesion]
        self._exponential_changes = courses.rates_per_day() * span_days
        self.degrees_of_freedom = len(courses.day) - 2 * len(span_days) - 1

    def squares(self, alpha: float) -> Floats:
        """Give each lesion's summed squared residuals of ln V, at its best size and rate."""
        courses = self._courses
        power = 1 - alpha
        if abs(power) < _SMALLEST_POWER:
            power = _SMALLEST_POWER
        changes = self._exponential_changes
        for _ in range(_MOST_ITERATIONS):
            gains = np.expm1(power * changes)[courses.lesion]
            residuals = courses.centred(self._log_volumes - np.log1p(self._time_shares * gains) / power)
            # The first and second derivative of the fitted ln V in u.
            slopes = self._time_shares * (1 + gains) / (1 + self._time_shares * gains)
            bends = power * slopes * (1 - slopes)
            of_slopes = courses.sums(courses.centred(slopes) ** 2)
            # The floor keeps the step downhill where a poor fit makes the curvature negative.
            curvatures = np.maximum(of_slopes - courses.sums(residuals * bends), of_slopes / 2)
            steps = np.clip(courses.sums(residuals * slopes) / curvatures, -_LONGEST_STEP, _LONGEST_STEP)
            if np.abs(steps).max() < _STEP_TOLERANCE:
                break
            changes = changes + steps
        return courses.sums(residuals**2)


def _rise_over_patients(profile: _Profile, clusters: Clusters, best: float) -> float:
    """Compute how far the sum of squares rises at the ends of the interval that a jackknife over patients gives."""

    def costs(alphas: Floats) -> Floats:
        return np.array([profile.squares(alpha) for alpha in alphas.ravel()])

    theta = np.array([best])
    variance = clusters.covariance(costs, theta)[0, 0]
    curvature = differentiate(lambda alphas: costs(alphas).sum(axis=1), theta).hessian[0, 0]
    return float(Z_95**2 * variance * curvature / 2)
