"""Laws of size. Parameters are positive, and may be arrays that broadcast against the sizes."""

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats: TypeAlias = NDArray[np.float64]
Real: TypeAlias = Any
"""A float, or an array of them."""

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(32)
_WEIGHTS /= _WEIGHTS.sum()  # so that they average over a standard normal


class Distribution(ABC):
    """A law over sizes above zero."""

    @abstractmethod
    def log_pdf(self, x: Real) -> Real: ...

    @abstractmethod
    def cdf(self, x: Real) -> Real: ...

    @abstractmethod
    def mean(self) -> Real: ...

    def sf(self, x: Real) -> Real:
        return 1 - self.cdf(x)

    def pdf(self, x: Real) -> Real:
        return np.exp(self.log_pdf(x))

    def mass(self, low: Real, high: Real) -> Real:
        """P(low < X ≤ high), taken from the nearer tail so that it keeps its digits."""
        below = self.cdf(low)
        return np.where(below < 0.5, self.cdf(high) - below, self.sf(low) - self.sf(high))

    def log_mass(self, low: Real, high: Real) -> Real:
        return np.log(self.mass(low, high))

    def quantile(self, share: Real) -> Real:
        low, high = np.full(np.shape(share), -60.0), np.full(np.shape(share), 60.0)
        for _ in range(50):  # bisection in ln x, for all shares and parameters at once
            middle = (low + high) / 2
            is_above = self.cdf(np.exp(middle)) >= share
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        return np.exp((low + high) / 2)


@dataclass(frozen=True)
class Family(Distribution):
    """A law that can be fitted. `sized` names the parameters that carry the unit of the size."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]]
    sized: ClassVar[tuple[str, ...]]

    @classmethod
    @abstractmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        """A member with about these moments of ln X, to start a fit from."""

    @property
    def logs(self) -> Floats:
        return np.asarray(np.log(astuple(self)))


@dataclass(frozen=True)
class Weibull(Family):
    """Eq. 3: S(x) = exp(-(x/λ)^k)."""

    scale: Real
    shape: Real
    name, parameters, sized = "weibull", ("lambda", "k"), ("lambda",)

    def log_pdf(self, x: Real) -> Real:
        power = self.shape * (np.log(x) - np.log(self.scale))
        return np.log(self.shape) - np.log(x) + power - np.exp(power)

    def cdf(self, x: Real) -> Real:
        return -np.expm1(-((x / self.scale) ** self.shape))

    def sf(self, x: Real) -> Real:
        return np.exp(-((x / self.scale) ** self.shape))

    def log_mass(self, low: Real, high: Real) -> Real:
        """The tail is so thin that the mass of one absurd size would round to zero."""
        below, above = ((x / self.scale) ** self.shape for x in (low, high))
        return np.log(-np.expm1(below - above)) - below

    def mean(self) -> Real:
        return self.scale * special.gamma(1 + 1 / self.shape)

    @classmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        return cls(np.exp(mean_log + 0.45 * sd_log), 1.28 / sd_log)


@dataclass(frozen=True)
class Lognormal(Family):
    """ln X is normal, with standard deviation `sigma`."""

    median: Real
    sigma: Real
    name, parameters, sized = "lognormal", ("median", "sigma"), ("median",)

    def log_pdf(self, x: Real) -> Real:
        return -(self._z(x) ** 2) / 2 - np.log(x) - np.log(self.sigma * np.sqrt(2 * np.pi))

    def cdf(self, x: Real) -> Real:
        return special.ndtr(self._z(x))

    def sf(self, x: Real) -> Real:
        return special.ndtr(-self._z(x))

    def mean(self) -> Real:
        return self.median * np.exp(self.sigma**2 / 2)

    @classmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        return cls(np.exp(mean_log), sd_log)

    def _z(self, x: Real) -> Real:
        with np.errstate(divide="ignore"):
            return (np.log(x) - np.log(self.median)) / self.sigma


@dataclass(frozen=True)
class Gamma(Family):
    """Density proportional to x^(shape - 1) exp(-x/scale)."""

    scale: Real
    shape: Real
    name, parameters, sized = "gamma", ("scale", "shape"), ("scale",)

    def log_pdf(self, x: Real) -> Real:
        constant = self.shape * np.log(self.scale) + special.gammaln(self.shape)
        return (self.shape - 1) * np.log(x) - x / self.scale - constant

    def cdf(self, x: Real) -> Real:
        return special.gammainc(self.shape, x / self.scale)

    def sf(self, x: Real) -> Real:
        return special.gammaincc(self.shape, x / self.scale)

    def mean(self) -> Real:
        return self.scale * self.shape

    @classmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        shape = 1 / sd_log**2 + 0.4
        return cls(np.exp(mean_log - special.digamma(shape)), shape)


@dataclass(frozen=True)
class Exponential(Family):
    """Eq. 4."""

    scale: Real
    name, parameters, sized = "exponential", ("mean",), ("mean",)

    def log_pdf(self, x: Real) -> Real:
        return -x / self.scale - np.log(self.scale)

    def cdf(self, x: Real) -> Real:
        return -np.expm1(-x / self.scale)

    def sf(self, x: Real) -> Real:
        return np.exp(-x / self.scale)

    def mean(self) -> Real:
        return self.scale

    @classmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        return cls(np.exp(mean_log + np.euler_gamma))


@dataclass(frozen=True)
class DetectionLimited(Family):
    """Eq. 14: exponential volumes of mean `v_bar`, each seen with the probability of Eq. 21."""

    v_bar: Real
    v_c: Real
    name, parameters, sized = "detection_limited", ("v_bar", "v_c"), ("v_bar", "v_c")

    def log_pdf(self, x: Real) -> Real:
        return np.log((self.v_bar + self.v_c) / self.v_bar**2 * detected(x, self.v_c)) - x / self.v_bar

    def cdf(self, x: Real) -> Real:
        return 1 - self.sf(x)

    def sf(self, x: Real) -> Real:
        return np.exp(-x / self.v_bar) * (1 + self.v_c / self.v_bar * detected(x, self.v_c))

    def mean(self) -> Real:
        return self.v_bar + self.v_bar * self.v_c / (self.v_bar + self.v_c)

    @classmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        return cls(np.exp(mean_log + 0.3), np.exp(mean_log - 2))


@dataclass(frozen=True)
class Scattered(Distribution):
    """`base` times exp(σZ), with Z standard normal."""

    base: Distribution
    sigma: Real

    def log_pdf(self, x: Real) -> Real:
        factors = (np.exp(-self.sigma * z) for z in _NODES)
        return np.log(sum(w * f * self.base.pdf(x * f) for w, f in zip(_WEIGHTS, factors, strict=True)))

    def cdf(self, x: Real) -> Real:
        nodes = _NODES.reshape(-1, *[1] * max(np.ndim(x), np.ndim(self.sigma)))
        return np.tensordot(_WEIGHTS, self.base.cdf(x * np.exp(-self.sigma * nodes)), 1)

    def mean(self) -> Real:
        return self.base.mean() * np.exp(self.sigma**2 / 2)


def detected(volume_cm3: Real, v_c_cm3: Real) -> Real:
    """Eq. 21: the probability that a tumour of this volume is found."""
    return -np.expm1(-volume_cm3 / v_c_cm3)


COMPARED: tuple[type[Family], ...] = (Weibull, Lognormal, Gamma)
_VOLUMES_ONLY: tuple[type[Family], ...] = (Exponential, DetectionLimited)
FAMILIES = {each.name: each for each in COMPARED + _VOLUMES_ONLY}
