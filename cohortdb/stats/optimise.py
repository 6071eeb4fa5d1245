"""Maximum likelihood in general: the optimum, its covariance, and intervals for any function of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy.optimize import brentq, minimize

from cohortdb.errors import FitError
from cohortdb.stats.distributions import Floats, Real

Function = Callable[[Floats], Real]
"""Takes parameters of shape (p, k, 1), that is k trial points at once, and gives k values."""

Z_95 = 1.959964
LARGEST_LOG_ERROR = 2.5
"""A standard error beyond this, on the log scale, means a 95% interval spanning a factor of 18,000."""

_STEP = 1e-4


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and 95% interval. What the data do not give is None."""

    value: float | None
    std_error: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None

    @classmethod
    def normal(cls, value: float, std_error: float, z: float = Z_95) -> "Estimate":
        return cls(float(value), float(std_error), float(value - z * std_error), float(value + z * std_error))

    @classmethod
    def from_log(cls, log_value: float, log_error: float) -> "Estimate":
        if not log_error <= LARGEST_LOG_ERROR:
            return cls(None)
        value, factor = float(np.exp(log_value)), float(np.exp(Z_95 * log_error))
        return cls(value, value * float(log_error), value / factor, value * factor) if log_error else cls(value)


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a negative log-likelihood is least, and how well that place is known."""

    theta: Floats
    cost: float
    covariance: Floats

    @property
    def aic(self) -> float:
        return 2 * self.cost + 2 * len(self.theta)

    def delta(self, function: Function) -> tuple[float, float]:
        """A function's value and standard error, by the delta method with the full covariance."""
        value, gradient, _ = derivatives(function, self.theta)
        return value, float(np.sqrt(gradient @ self.covariance @ gradient))

    def positive(self, log_function: Function) -> Estimate:
        """A positive quantity, given as its logarithm, with an interval that is symmetric on that scale."""
        return Estimate.from_log(*self.delta(log_function))


def minimise(cost: Function, start: Floats) -> Optimum:
    """Raises `FitError` unless the optimum is a true one that determines every parameter."""
    theta, value, gradient, hessian = descend(cost, start)
    if not np.isfinite(value):
        raise FitError("the fit did not converge")
    is_bowl = np.linalg.eigvalsh(hessian)[0] > 0
    if not is_bowl or np.diag(covariance := np.linalg.inv(hessian)).max() > LARGEST_LOG_ERROR**2:
        raise FitError("the data cannot determine its parameters")
    if gradient @ covariance @ gradient > 1e-3:
        raise FitError("the fit did not converge")
    return Optimum(theta, value, covariance.astype(float))


def descend(cost: Function, start: Floats) -> tuple[Floats, float, Floats, Floats]:
    """The lowest point found, with the cost, gradient and Hessian there."""

    @lru_cache(maxsize=4)
    def at(*theta: float) -> tuple[float, Floats, Floats]:
        value, gradient, hessian = derivatives(cost, np.array(theta))
        if np.isfinite(hessian).all() and np.abs(hessian).max() < 1e100:
            return value, gradient, hessian
        return np.inf, np.zeros(len(theta)), np.eye(len(theta))

    # SciPy's stubs know neither this option nor a Hessian of unstated shape.
    options: dict[str, float] = {"maxiter": 100, "max_trust_radius": 3}
    optimiser: Any = minimize
    with np.errstate(all="ignore"):
        options["gtol"] = 1e-7 * (1 + min(abs(at(*start)[0]), 1e7))
        found = optimiser(
            lambda theta: at(*theta)[0],
            start,
            jac=lambda theta: at(*theta)[1],
            hess=lambda theta: at(*theta)[2],
            method="trust-exact",
            options=options,
        )
        return found.x, *at(*found.x)


def derivatives(function: Function, theta: Floats) -> tuple[float, Floats, Floats]:
    """Value, gradient and Hessian by central differences, from a single vectorised call."""
    p = len(theta)
    offsets, rows, columns = _stencil(p)
    values = np.ravel(function((theta[:, None] + offsets)[..., None]))
    centre, up, down = values[0], values[1 : p + 1], values[p + 1 : 2 * p + 1]
    bend = up + down - 2 * centre
    hessian = np.diag(bend)
    diagonal_bend = values[2 * p + 1 :].reshape(2, -1).sum(axis=0) - 2 * centre
    hessian[rows, columns] = hessian[columns, rows] = (diagonal_bend - bend[rows] - bend[columns]) / 2
    return float(centre), (up - down) / (2 * _STEP), hessian / _STEP**2


@cache
def _stencil(p: int) -> tuple[Floats, Real, Real]:
    unit = np.eye(p)
    rows, columns = np.triu_indices(p, 1)
    both = unit[:, rows] + unit[:, columns]
    return _STEP * np.hstack([np.zeros((p, 1)), unit, -unit, both, -both]), rows, columns


def profile_bound(cost: Function, optimum: Optimum, function: Function, index: int, limit: float) -> float | None:
    """Where, on the way to `limit`, the profile of `function` reaches 2 Δ ln L = 3.84; None if it never does.

    The function must be linear in parameter `index`, which is solved for while the others are optimised.
    """
    centre, error = optimum.delta(function)
    others = np.delete(optimum.theta, index)

    @cache
    def excess(target: float) -> float:
        nonlocal others

        def held(rest: Floats) -> Real:
            at_0, at_1 = (function(np.insert(rest, index, value, axis=0)) for value in (0, 1))
            return cost(np.insert(rest, index, (target - at_0) / (at_1 - at_0), axis=0))

        found, lowest, *_ = descend(held, others)
        others = found if np.isfinite(lowest) else others
        return float(np.sqrt(2 * np.clip(lowest - optimum.cost, 0, 1e4)) - Z_95)

    inner, step = centre, np.sign(limit - centre) * min(Z_95 * error, 0.5)
    while inner != limit:
        outer = float(limit if abs(step) >= abs(limit - inner) else inner + step)
        if excess(outer) >= 0:
            return float(brentq(lambda x: -Z_95 if x == centre else excess(x), inner, outer, xtol=abs(step) / 1000))
        inner, step = outer, step * 1.5
    return None
