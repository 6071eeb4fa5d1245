"""What all distributions of size share. The ones that can be fitted are in `families`.

Sizes `x` may be arrays. Parameters are positive, and may be arrays that broadcast against the sizes.
"""

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from typing import ClassVar, Self

import numpy as np

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.checks import as_not_negative, as_positive, check_type, is_from_numpy, kind_of

# A quantile is searched for by bisection in ln x, between minus and plus this limit.
_LARGEST_LOG_SIZE = 60.0
_N_BISECTIONS = 50

# Gauss-Hermite quadrature, with weights that average over a standard normal variable.
_NORMAL_NODES, _NORMAL_WEIGHTS = np.polynomial.hermite_e.hermegauss(32)
_NORMAL_WEIGHTS /= _NORMAL_WEIGHTS.sum()


class Distribution(ABC):
    """The probability distribution of a size X above zero."""

    @abstractmethod
    def log_pdf(self, x: Real) -> Real:
        """Compute the logarithm of the probability density."""

    @abstractmethod
    def cdf(self, x: Real) -> Real:
        """Compute P(X ≤ x)."""

    @abstractmethod
    def mean(self) -> Real:
        """Compute the mean size. It may be infinite."""

    def sf(self, x: Real) -> Real:
        """Compute the survival function, P(X > x)."""
        return 1 - self.cdf(x)

    def pdf(self, x: Real) -> Real:
        """Compute the probability density."""
        return np.exp(self.log_pdf(x))

    def mass(self, low: Real, high: Real) -> Real:
        """Compute P(low < X ≤ high)."""
        share_below = self.cdf(low)
        from_lower_tail = self.cdf(high) - share_below
        from_upper_tail = self.sf(low) - self.sf(high)
        # The nearer tail loses fewer digits in the subtraction.
        return np.where(share_below < 0.5, from_lower_tail, from_upper_tail)

    def log_mass(self, low: Real, high: Real) -> Real:
        """Compute ln P(low < X ≤ high)."""
        return np.log(self.mass(low, high))

    def quantile(self, share: Real) -> Real:
        """Find the size below which this share of all sizes lies. A share of 0.5 gives the median."""
        share = as_not_negative("share", share)
        if (share > 1).any():
            raise BadValueError("`share` must lie between 0 and 1. Divide a percentage by 100.")
        log_low = np.full(share.shape, -_LARGEST_LOG_SIZE)
        log_high = np.full(share.shape, _LARGEST_LOG_SIZE)
        for _ in range(_N_BISECTIONS):
            log_middle = (log_low + log_high) / 2
            is_too_large = self.cdf(np.exp(log_middle)) >= share
            log_low = np.where(is_too_large, log_low, log_middle)
            log_high = np.where(is_too_large, log_middle, log_high)
        return np.exp((log_low + log_high) / 2)


@dataclass(frozen=True)
class Scattered(Distribution):
    """The distribution of X exp(σZ), where X follows `base` and Z is standard normal."""

    base: Distribution
    sigma: Real

    def __post_init__(self) -> None:
        check_distribution("base", self.base)
        if not is_from_numpy(self.sigma):
            as_not_negative("sigma", self.sigma)

    def log_pdf(self, x: Real) -> Real:
        """Compute the logarithm of the density, averaged over Z."""
        density = 0.0
        for z, weight in zip(_NORMAL_NODES, _NORMAL_WEIGHTS, strict=True):
            factor = np.exp(-self.sigma * z)
            density += weight * factor * self.base.pdf(x * factor)
        return np.log(density)

    def cdf(self, x: Real) -> Real:
        """Compute the base's cdf at x exp(-σZ), averaged over Z."""
        n_axes = max(np.ndim(x), np.ndim(self.sigma))
        z = _NORMAL_NODES.reshape([-1] + [1] * n_axes)  # the nodes get a first axis of their own
        shares = self.base.cdf(x * np.exp(-self.sigma * z))
        return np.tensordot(_NORMAL_WEIGHTS, shares, axes=1)

    def mean(self) -> Real:
        """Compute the base's mean times exp(σ²/2)."""
        return self.base.mean() * np.exp(self.sigma**2 / 2)


@dataclass(frozen=True)
class Parameter:
    """A parameter of a family: its name in results, its symbol in tables, and whether it is in cm or cm³."""

    name: str
    symbol: str
    has_size_unit: bool


FAMILIES: dict[str, type["Family"]] = {}
"""Every family by its name, in order of definition."""


@dataclass(frozen=True)
class Family(Distribution):
    """A distribution that can be fitted. Defining a subclass adds it to `FAMILIES`.

    A subclass is a frozen dataclass with one field for each of its `parameters`, in the same order.
    """

    name: ClassVar[str]
    """The name in stored results, such as "detection_limited"."""

    label: ClassVar[str]
    """The name in sentences, such as "detection-limited exponential"."""

    parameters: ClassVar[tuple[Parameter, ...]]

    is_for_volumes_only: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for attribute in ("name", "label", "parameters"):
            if attribute not in vars(cls):
                raise BadValueError(f"The family {cls.__name__} must set `{attribute}`, as Weibull does.")
        # A notebook may define the same class again, but another class must not take its place.
        earlier = FAMILIES.get(cls.name)
        if earlier is not None and earlier.__name__ != cls.__name__:
            raise BadValueError(f"{earlier.__name__} has the name '{cls.name}' already. Give {cls.__name__} another.")
        FAMILIES[cls.name] = cls

    def __post_init__(self) -> None:
        for field_name, value in vars(self).items():
            if not is_from_numpy(value):
                as_positive(field_name, value)

    @classmethod
    @abstractmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        """Choose parameters to start a fit from, given the mean and the standard deviation of ln X."""

    @classmethod
    def parameter_names(cls) -> list[str]:
        """List the names that the parameters have in results."""
        return [parameter.name for parameter in cls.parameters]

    @classmethod
    def from_logs(cls, logs: Floats) -> Self:
        """Make a distribution from the logarithms of its parameters."""
        return cls(*np.exp(logs))

    @property
    def logs(self) -> Floats:
        """The logarithms of the parameters."""
        return np.asarray(np.log(astuple(self)))


def families_for_diameters() -> tuple[type[Family], ...]:
    """List the families that are fitted to diameters as well as to volumes, in order of definition."""
    return tuple(family for family in FAMILIES.values() if not family.is_for_volumes_only)


def check_family(family: object) -> None:
    """Refuse anything but a subclass of `Family`."""
    if isinstance(family, type) and issubclass(family, Family) and family is not Family:
        return
    if isinstance(family, Family):
        class_name = type(family).__name__
        raise BadValueError(f"`family` must be a class. Give {class_name} itself, without brackets or parameters.")
    choices = ", ".join(known.__name__ for known in FAMILIES.values())
    raise BadValueError(
        f"`family` must be a class such as stats.Weibull, but it is {kind_of(family)}. "
        f"Choose from {choices}, or look a name up with stats.FAMILIES[name]."
    )


def check_distribution(name: str, value: object, wanted: type = Distribution) -> None:
    """Refuse anything but a distribution of the wanted type, with values for its parameters."""
    check_type(name, value, wanted, "Give one such as stats.Weibull(4.5, 1.8), or the `law` of a fit.")
