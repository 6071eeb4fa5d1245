"""From largest diameter to volume: Eq. 6, its exponent m, and the Weibull law of volumes that follows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special

from cohortdb.errors import FitError
from cohortdb.stats.distributions import Floats, Real, Scattered, Weibull
from cohortdb.stats.histogram import least_squares
from cohortdb.stats.likelihood import Fit
from cohortdb.stats.optimise import Estimate, Function, Optimum

SPHERE = np.pi / 6


@dataclass(frozen=True, eq=False)
class VolumeLaw:
    """V = κ (π/6) μ^(3-m) d^m exp(σZ), in cm and cm³. With κ = 1 and σ = 0 it is Eq. 6."""

    m: Real
    sigma: Real = 0.0
    kappa: Real = 1.0
    mu_cm: float = 1.0
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    """What a fit found, with errors."""

    def volume_cm3(self, diameter_cm: Real) -> Real:
        """The median volume at this diameter."""
        return self.kappa * SPHERE * self.mu_cm**3 * (diameter_cm / self.mu_cm) ** self.m

    def diameter_cm(self, volume_cm3: Real) -> Real:
        return self.mu_cm * (volume_cm3 / (self.kappa * SPHERE * self.mu_cm**3)) ** (1 / self.m)

    def minor_diameter_cm(self, diameter_cm: Real) -> Real:
        """Eq. 20: the two equal minor diameters of the spheroid that has this volume."""
        return np.sqrt(self.volume_cm3(diameter_cm) / (SPHERE * diameter_cm))

    def weibull(self, diameters: Weibull) -> Weibull:
        """Eq. 11 and 12."""
        return Weibull(self.volume_cm3(diameters.scale), diameters.shape / self.m)

    def volumes(self, diameters: Weibull) -> Scattered:
        """The law of volumes, with the scatter about Eq. 6."""
        return Scattered(self.weibull(diameters), self.sigma)


def fit_volume_law(diameters_cm: ArrayLike, volumes_cm3: ArrayLike, *, free_prefactor: bool = False) -> VolumeLaw:
    """Least squares in log space. `sigma_m` is the spread of the tumours' own exponents."""
    x, y = (np.log(np.asarray(diameters_cm, dtype=float)), np.log(np.asarray(volumes_cm3, dtype=float) / SPHERE))
    design = np.column_stack([x, np.ones_like(x)] if free_prefactor else [x])
    freedom = len(x) - design.shape[1]
    if freedom < 1 or np.linalg.matrix_rank(design) < design.shape[1]:
        raise FitError("the data cannot determine its parameters")
    coefficients, squares, *_ = np.linalg.lstsq(design, y)
    sigma = float(np.sqrt(squares[0] / freedom))
    errors = sigma * np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    estimates = {
        "m": Estimate.normal(coefficients[0], errors[0], special.stdtrit(freedom, 0.975)),
        "sigma": Estimate.from_log(np.log(sigma), 1 / np.sqrt(2 * freedom)) if sigma else Estimate(0.0),
    }
    if free_prefactor:
        estimates["kappa"] = Estimate.from_log(coefficients[1], errors[1])
    else:
        estimates["sigma_m"] = Estimate(float(np.sqrt(squares[0] / (x @ x))))
    return VolumeLaw(float(coefficients[0]), sigma, float(np.exp(coefficients[1:].sum())), estimates=estimates)


def fit_exponent_linear(diameters_cm: ArrayLike, values: ArrayLike, *, minor_axes: bool = False) -> Estimate:
    """The paper's m: unweighted least squares of Eq. 6 on volumes, or of Eq. 23 on products of the minor axes."""
    diameters, observed = np.asarray(diameters_cm, dtype=float), np.asarray(values, dtype=float)
    per_volume = 1 / (SPHERE * diameters) if minor_axes else 1
    return least_squares(lambda p: VolumeLaw(p["m"]).volume_cm3(diameters) * per_volume - observed, {"m": 2.5})["m"]


def log_volume_summaries(law: Function) -> dict[str, Function]:
    """ln λ_V, ln k_V and the logs of mean and median, from parameters that start with the diameters' ln λ, ln k."""

    def volumes(theta: Floats) -> Scattered:
        return VolumeLaw.volumes(law(theta), Weibull(*np.exp(theta[:2])))

    def log_median(theta: Floats) -> Real:
        return np.log(volumes(theta).quantile(np.full(theta.shape[1:], 0.5)))

    return {
        "lambda": lambda theta: np.log(law(theta).volume_cm3(np.exp(theta[0]))),
        "k": lambda theta: theta[1] - np.log(law(theta).m),
        "mean": lambda theta: np.log(volumes(theta).mean()),
        "median": log_median,
    }


def derive_volumes(diameters: Fit, law: VolumeLaw) -> dict[str, Estimate]:
    """λ_V, k_V, mean and median volume. The errors of λ and k are correlated; those of m and σ stand apart."""
    errors = [law.estimates.get(name, Estimate(None)).std_error or 0 for name in ("m", "sigma")]
    combined = Optimum(
        np.r_[diameters.optimum.theta[:2], law.m, law.sigma],
        np.nan,
        linalg.block_diag(diameters.optimum.covariance[:2, :2], np.diag(np.square(errors))),
    )
    summaries = log_volume_summaries(lambda theta: VolumeLaw(theta[2], theta[3], law.kappa, law.mu_cm))
    return {name: combined.positive(function) for name, function in summaries.items()}


def derive_volumes_uncorrelated(scale_cm: Estimate, shape: Estimate, m: Estimate) -> dict[str, Estimate]:
    """The paper's λ_V and k_V, whose errors are propagated without correlations."""
    inputs = (scale_cm, shape, m)
    values = np.array([each.value for each in inputs], dtype=float)
    log_errors = np.array([each.std_error or 0 for each in inputs]) / values
    combined = Optimum(np.log(values), np.nan, np.diag(log_errors**2))
    summaries = log_volume_summaries(lambda theta: VolumeLaw(np.exp(theta[2])))
    return {name: combined.positive(summaries[name]) for name in ("lambda", "k", "mean")}
