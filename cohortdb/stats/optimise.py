"""Maximum likelihood in general: the optimum, its covariance, and intervals for any function of it.

`theta` is a vector of p parameters, and a "cost" is a negative log-likelihood.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from cohortdb.errors import FitError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.estimate import LARGEST_LOG_ERROR, Z_95, Estimate

Function = Callable[[Floats], Real]
"""A function of k trial points at once. It takes parameters of shape (p, k, 1), and gives k values."""

NOT_CONVERGED = "the fit did not converge"
UNDETERMINED = "the data cannot determine its parameters"

_DIFFERENCE_STEP = 1e-4

# The descent.
_MOST_ITERATIONS = 100
_FIRST_RADIUS = 1.0
_LARGEST_RADIUS = 3.0
_SMALLEST_RADIUS = 1e-9
_LARGEST_CURVATURE = 1e100  # more could overflow
_SMALLEST_CURVATURE = 1e-100  # avoids 0 / 0 where the cost is flat
_GRADIENT_TOLERANCE = 1e-7  # relative to the cost at the start
_LARGEST_COST_SCALE = 1e7  # so that a bad start cannot loosen that tolerance without limit
_SQUARED_DISTANCE_TOLERANCE = 1e-3  # from the true minimum, in standard errors

# The search for an end of a profile interval.
_LONGEST_FIRST_STEP = 0.5
_STEP_GROWTH = 1.5
_PARTS_OF_A_STEP = 1000  # the end is located to one such part
_LARGEST_COST_RISE = 1e4  # the root finder needs finite values


class Point(NamedTuple):
    """A place in parameter space, with a function's value and derivatives there."""

    theta: Floats
    value: float
    gradient: Floats
    hessian: Floats

    @property
    def curves_upward(self) -> bool:
        """Whether the function curves upward in every direction, as it does at a minimum."""
        return bool(np.linalg.eigvalsh(self.hessian)[0] > 0)

    def covariance(self) -> Floats:
        """Invert the Hessian of a cost."""
        return np.linalg.inv(self.hessian).astype(float)

    def is_converged(self, covariance: Floats) -> bool:
        """Tell whether the distance that remains to the minimum is small compared with the standard errors."""
        return bool(self.gradient @ covariance @ self.gradient <= _SQUARED_DISTANCE_TOLERANCE)


@dataclass(frozen=True, eq=False)
class Optimum:
    """The parameters with the lowest cost, and their covariance."""

    theta: Floats
    cost: float
    covariance: Floats
    independent_covariance: Floats | None = None
    """Where tumours share patients: what the covariance would be if they did not."""

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return 2 * self.cost + 2 * len(self.theta)

    def delta(self, function: Function) -> tuple[float, float]:
        """Compute a function's value and standard error, by the delta method with the full covariance."""
        point = differentiate(function, self.theta)
        variance = point.gradient @ self.covariance @ point.gradient
        return point.value, float(np.sqrt(variance))

    def design_effect(self, function: Function) -> float:
        """Compute the factor by which shared patients raise a function's variance."""
        if self.independent_covariance is None:
            return 1.0
        gradient = differentiate(function, self.theta).gradient
        return float((gradient @ self.covariance @ gradient) / (gradient @ self.independent_covariance @ gradient))

    def positive(self, log_function: Function) -> Estimate:
        """Estimate a positive quantity from a function that gives its logarithm.

        The interval is symmetric on the log scale. An infinite quantity gives an estimate with no value.
        """
        with np.errstate(all="ignore"):
            log_value, log_error = self.delta(log_function)
        return Estimate.from_log(log_value, log_error)


def minimise(cost: Function, start: Floats) -> Optimum:
    """Find the optimum. Raise `FitError` unless it is a true minimum that determines every parameter."""
    lowest = descend(cost, start)
    if not np.isfinite(lowest.value):
        raise FitError(NOT_CONVERGED)
    if not lowest.curves_upward:
        raise FitError(UNDETERMINED)
    covariance = lowest.covariance()
    if np.diag(covariance).max() > LARGEST_LOG_ERROR**2:
        raise FitError(UNDETERMINED)
    if not lowest.is_converged(covariance):
        raise FitError(NOT_CONVERGED)
    return Optimum(lowest.theta, lowest.value, covariance)


def descend(cost: Function, start: Floats) -> Point:
    """Go downhill by Newton's method with a trust region. Give the lowest point reached, which may be no minimum."""
    with np.errstate(all="ignore"):
        point = _point_at(cost, np.asarray(start, dtype=float))
        tolerance = _GRADIENT_TOLERANCE * (1 + min(abs(point.value), _LARGEST_COST_SCALE))
        radius = _FIRST_RADIUS
        for _ in range(_MOST_ITERATIONS):
            if np.linalg.norm(point.gradient) < tolerance or radius < _SMALLEST_RADIUS:
                break
            step = _newton_step(point, radius)
            length = float(np.linalg.norm(step))
            trial = _point_at(cost, point.theta + step)
            if trial.value < point.value:
                point = trial
                radius = min(max(radius, 2 * length), _LARGEST_RADIUS)
            else:
                radius = length / 4
    return point


def _point_at(cost: Function, theta: Floats) -> Point:
    """Differentiate a cost. Where that overflows, the cost is infinite, so that the descent tries a shorter step."""
    point = differentiate(cost, theta)
    if np.isfinite(point.hessian).all() and np.abs(point.hessian).max() < _LARGEST_CURVATURE:
        return point
    return Point(theta, np.inf, np.zeros(len(theta)), np.eye(len(theta)))


def _newton_step(point: Point, radius: float) -> Floats:
    """Step to the lowest point of the cost's quadratic model, but at most `radius` along each axis of the Hessian."""
    curvatures, axes = np.linalg.eigh(point.hessian)
    slopes = point.gradient @ axes
    distances = -slopes / np.maximum(curvatures, _SMALLEST_CURVATURE)
    return np.asarray(axes @ np.clip(distances, -radius, radius))


def differentiate(function: Function, theta: Floats) -> Point:
    """Compute a function's value, gradient and Hessian."""
    values, gradients, hessians = derivatives(function, theta)
    return Point(theta, float(values[0]), gradients[0], hessians[0])


def derivatives(functions: Function, theta: Floats) -> tuple[Floats, Floats, Floats]:
    """Differentiate n functions by central differences, with a single call that gives values of shape (k, n).

    The values, gradients and Hessians have the shapes (n,), (n, p) and (n, p, p).
    """
    p = len(theta)
    stencil = _stencil(p)
    trial_points = theta[:, None] + stencil.offsets
    values = np.reshape(functions(trial_points[..., None]), (trial_points.shape[1], -1))
    centre = values[0]
    up = values[1 : p + 1]
    down = values[p + 1 : 2 * p + 1]
    pairs_up, pairs_down = values[2 * p + 1 :].reshape(2, -1, len(centre))

    # Second differences along each axis, and along the diagonal of each pair of axes.
    along_axis = up + down - 2 * centre
    along_diagonal = pairs_up + pairs_down - 2 * centre
    mixed = (along_diagonal - along_axis[stencil.rows] - along_axis[stencil.columns]) / 2
    differences = np.empty((p, p, len(centre)))
    axes = np.arange(p)
    differences[axes, axes] = along_axis
    differences[stencil.rows, stencil.columns] = mixed
    differences[stencil.columns, stencil.rows] = mixed

    gradients = (up - down) / (2 * _DIFFERENCE_STEP)
    hessians = differences / _DIFFERENCE_STEP**2
    return centre, gradients.T, hessians.T


class _Stencil(NamedTuple):
    """The steps from the centre to each trial point, and the place in the Hessian of each pair of parameters."""

    offsets: Floats
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]


@cache
def _stencil(p: int) -> _Stencil:
    """Lay out the trial points: the centre, each parameter up, each down, each pair up, and each pair down."""
    centre = np.zeros((p, 1))
    singles = np.eye(p)
    rows, columns = np.triu_indices(p, 1)
    pairs = singles[:, rows] + singles[:, columns]
    offsets = _DIFFERENCE_STEP * np.hstack([centre, singles, -singles, pairs, -pairs])
    return _Stencil(offsets, rows, columns)


def profile_bound(cost: Function, optimum: Optimum, function: Function, index: int, limit: float) -> float | None:
    """Find one end of the 95% profile-likelihood interval of a function of the parameters.

    The search goes from the function's best value towards `limit`, until 2 Δ ln L is 3.84 times the design
    effect. It gives None if it reaches the limit first. The function must be linear in parameter `index`.
    """
    best_value, std_error = optimum.delta(function)
    design_effect = optimum.design_effect(function)
    other_parameters = np.delete(optimum.theta, index)

    @cache
    def excess(target: float) -> float:
        """Compute √(2 Δ ln L) - 1.96 with the function held at `target`. It is negative inside the interval."""
        nonlocal other_parameters
        if target == best_value:
            return -Z_95
        lowest = descend(_constrained(cost, function, index, target), other_parameters)
        cost_rise = np.clip(lowest.value - optimum.cost, 0, _LARGEST_COST_RISE)
        distance = float(np.sqrt(2 * cost_rise / design_effect))
        # This is a good start for the next target. A point outside is not: it may lie far out, where the cost is flat.
        if distance < Z_95:
            other_parameters = lowest.theta
        return distance - Z_95

    inner = best_value
    step = np.sign(limit - best_value) * min(Z_95 * std_error, _LONGEST_FIRST_STEP)
    while inner != limit:
        outer = float(inner + step)
        if abs(step) >= abs(limit - inner):
            outer = float(limit)
        if excess(outer) >= 0:
            return float(brentq(excess, inner, outer, xtol=abs(step) / _PARTS_OF_A_STEP))
        inner = outer
        step *= _STEP_GROWTH
    return None


def _constrained(cost: Function, function: Function, index: int, target: float) -> Function:
    """Make the cost of the other parameters, with parameter `index` chosen so that `function` equals `target`."""

    def constrained_cost(others: Floats) -> Real:
        at_zero = function(np.insert(others, index, 0, axis=0))
        at_one = function(np.insert(others, index, 1, axis=0))
        solution = (target - at_zero) / (at_one - at_zero)
        return cost(np.insert(others, index, solution, axis=0))

    return constrained_cost
