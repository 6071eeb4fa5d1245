"""The distributions of size that can be fitted. To add one, add its class here."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from cohortdb.stats.arrays import Real
from cohortdb.stats.distributions import Family, Parameter


@dataclass(frozen=True)
class Weibull(Family):
    """The Weibull distribution of Eq. 3, with scale λ and shape k."""

    name = "weibull"
    label = "Weibull"
    parameters = (
        Parameter("lambda", "λ", has_size_unit=True),
        Parameter("k", "k", has_size_unit=False),
    )

    scale: Real
    shape: Real

    def log_pdf(self, x: Real) -> Real:
        """Compute the logarithm of (k/x) H exp(-H), where H = (x/λ)^k is the cumulative hazard."""
        log_hazard = self.shape * (np.log(x) - np.log(self.scale))
        return np.log(self.shape) - np.log(x) + log_hazard - np.exp(log_hazard)

    def cdf(self, x: Real) -> Real:
        """Compute 1 - exp(-(x/λ)^k)."""
        return -np.expm1(-self._cumulative_hazard(x))

    def sf(self, x: Real) -> Real:
        """Compute exp(-(x/λ)^k)."""
        return np.exp(-self._cumulative_hazard(x))

    def log_mass(self, low: Real, high: Real) -> Real:
        """Compute ln P(low < X ≤ high) without forming P, which would round to zero for a very large size."""
        hazard_low = self._cumulative_hazard(low)
        hazard_high = self._cumulative_hazard(high)
        return np.log(-np.expm1(hazard_low - hazard_high)) - hazard_low

    def mean(self) -> Real:
        """Compute λ Γ(1 + 1/k)."""
        return self.scale * special.gamma(1 + 1 / self.shape)

    @classmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        """Match the moments of ln X, whose standard deviation is 1.28/k and whose mean is 0.45 of that below ln λ."""
        return cls(scale=np.exp(mean_log + 0.45 * sd_log), shape=1.28 / sd_log)

    def _cumulative_hazard(self, x: Real) -> Real:
        return (x / self.scale) ** self.shape


@dataclass(frozen=True)
class Lognormal(Family):
    """The distribution in which ln X is normal, with standard deviation σ."""

    name = "lognormal"
    label = "lognormal"
    parameters = (
        Parameter("median", "median", has_size_unit=True),
        Parameter("sigma", "σ", has_size_unit=False),
    )

    median: Real
    sigma: Real

    def log_pdf(self, x: Real) -> Real:
        """Compute the logarithm of exp(-z²/2) / (x σ √(2π)), where z = ln(x/median) / σ."""
        return -(self._z(x) ** 2) / 2 - np.log(x) - np.log(self.sigma * np.sqrt(2 * np.pi))

    def cdf(self, x: Real) -> Real:
        """Compute Φ(z), where Φ is the standard normal cdf."""
        return special.ndtr(self._z(x))

    def sf(self, x: Real) -> Real:
        """Compute Φ(-z)."""
        return special.ndtr(-self._z(x))

    def mean(self) -> Real:
        """Compute median × exp(σ²/2)."""
        return self.median * np.exp(self.sigma**2 / 2)

    @classmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        """Match the moments of ln X."""
        return cls(median=np.exp(mean_log), sigma=sd_log)

    def _z(self, x: Real) -> Real:
        with np.errstate(divide="ignore"):  # x may be zero
            return (np.log(x) - np.log(self.median)) / self.sigma


@dataclass(frozen=True)
class Gamma(Family):
    """The gamma distribution."""

    name = "gamma"
    label = "gamma"
    parameters = (
        Parameter("scale", "scale", has_size_unit=True),
        Parameter("shape", "shape", has_size_unit=False),
    )

    scale: Real
    shape: Real

    def log_pdf(self, x: Real) -> Real:
        """Compute the logarithm of x^(shape - 1) exp(-x/scale) / (scale^shape Γ(shape))."""
        log_denominator = self.shape * np.log(self.scale) + special.gammaln(self.shape)
        return (self.shape - 1) * np.log(x) - x / self.scale - log_denominator

    def cdf(self, x: Real) -> Real:
        """Compute the regularised lower incomplete gamma function of x/scale."""
        return special.gammainc(self.shape, x / self.scale)

    def sf(self, x: Real) -> Real:
        """Compute the regularised upper incomplete gamma function of x/scale."""
        return special.gammaincc(self.shape, x / self.scale)

    def mean(self) -> Real:
        """Compute scale × shape."""
        return self.scale * self.shape

    @classmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        """Match the moments of ln X: its variance is about 1/(shape - 0.4), and its mean is ln scale + ψ(shape)."""
        shape = 1 / sd_log**2 + 0.4
        return cls(scale=np.exp(mean_log - special.digamma(shape)), shape=shape)


@dataclass(frozen=True)
class Exponential(Family):
    """The exponential distribution of Eq. 4."""

    name = "exponential"
    label = "exponential"
    parameters = (Parameter("mean", "mean", has_size_unit=True),)
    is_for_volumes_only = True

    scale: Real

    def log_pdf(self, x: Real) -> Real:
        """Compute the logarithm of exp(-x/scale) / scale."""
        return -x / self.scale - np.log(self.scale)

    def cdf(self, x: Real) -> Real:
        """Compute 1 - exp(-x/scale)."""
        return -np.expm1(-x / self.scale)

    def sf(self, x: Real) -> Real:
        """Compute exp(-x/scale)."""
        return np.exp(-x / self.scale)

    def mean(self) -> Real:
        """Give the scale, which is the mean."""
        return self.scale

    @classmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        """Match the mean of ln X, which is ln scale minus Euler's constant."""
        return cls(scale=np.exp(mean_log + np.euler_gamma))


@dataclass(frozen=True)
class DetectionLimited(Family):
    """The detected volumes of Eq. 14: exponential volumes of mean V̄, each detected with the probability p of Eq. 21."""

    name = "detection_limited"
    label = "detection-limited exponential"
    parameters = (
        Parameter("v_bar", "V̄", has_size_unit=True),
        Parameter("v_c", "V_C", has_size_unit=True),
    )
    is_for_volumes_only = True

    v_bar: Real
    v_c: Real

    def log_pdf(self, x: Real) -> Real:
        """Compute the logarithm of p(x) exp(-x/V̄) (V̄ + V_C) / V̄²."""
        normalisation = (self.v_bar + self.v_c) / self.v_bar**2
        return np.log(normalisation * detection_probability(x, self.v_c)) - x / self.v_bar

    def cdf(self, x: Real) -> Real:
        """Compute P(X ≤ x) from the survival function."""
        return 1 - self.sf(x)

    def sf(self, x: Real) -> Real:
        """Compute exp(-x/V̄) (1 + p(x) V_C/V̄)."""
        return np.exp(-x / self.v_bar) * (1 + self.v_c / self.v_bar * detection_probability(x, self.v_c))

    def mean(self) -> Real:
        """Compute V̄ + V̄ V_C / (V̄ + V_C)."""
        return self.v_bar + self.v_bar * self.v_c / (self.v_bar + self.v_c)

    @classmethod
    def guess(cls, mean_log: float, sd_log: float) -> Self:
        """Start with V̄ a little above the geometric mean, and V_C at a tenth of V̄."""
        return cls(v_bar=np.exp(mean_log + 0.3), v_c=np.exp(mean_log - 2))


def detection_probability(volume_cm3: Real, v_c_cm3: Real) -> Real:
    """Compute the probability that a tumour is detected, by Eq. 21: p = 1 - exp(-V/V_C)."""
    return -np.expm1(-volume_cm3 / v_c_cm3)
