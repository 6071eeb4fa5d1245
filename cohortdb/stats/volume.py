"""The volume law (Eq. 6), which gives a tumour's volume from its largest diameter, and fits of its exponent m."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from cohortdb.errors import FitError
from cohortdb.stats.arrays import Real
from cohortdb.stats.checks import (
    as_known,
    as_not_negative,
    as_positive,
    as_sizes,
    check_same_length,
    check_type,
    is_from_numpy,
)
from cohortdb.stats.distributions import Scattered, check_distribution
from cohortdb.stats.estimate import Estimate
from cohortdb.stats.families import Weibull
from cohortdb.stats.histogram_fit import least_squares
from cohortdb.stats.optimise import UNDETERMINED

SPHERE = np.pi / 6
"""A sphere's volume, divided by the cube of its diameter."""

_FIRST_GUESS_OF_M = 2.5


@dataclass(frozen=True, eq=False)
class VolumeLaw:
    """V = κ (π/6) μ^(3-m) d^m exp(σZ), in cm and cm³, with Z standard normal. With κ = 1 and σ = 0 it is Eq. 6."""

    m: Real
    sigma: Real = 0.0
    kappa: Real = 1.0
    mu_cm: float = 1.0
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    """The parameters with their errors, if they were fitted."""

    def __post_init__(self) -> None:
        if not is_from_numpy(self.m):
            as_known("m", self.m)  # a fit to odd data can give a negative m
            as_not_negative("sigma", self.sigma)
            as_not_negative("kappa", self.kappa)
            as_positive("mu_cm", self.mu_cm)

    def volume_cm3(self, diameter_cm: Real) -> Real:
        """Compute the median volume of tumours with this largest diameter."""
        return self._volume_at_mu_cm3 * (diameter_cm / self.mu_cm) ** self.m

    def diameter_cm(self, volume_cm3: Real) -> Real:
        """Compute the largest diameter at which this is the median volume."""
        return self.mu_cm * (volume_cm3 / self._volume_at_mu_cm3) ** (1 / self.m)

    def minor_diameter_cm(self, diameter_cm: Real) -> Real:
        """Compute the two equal minor diameters of a spheroid with this largest diameter and its volume (Eq. 20)."""
        return np.sqrt(self.volume_cm3(diameter_cm) / (SPHERE * diameter_cm))

    def weibull(self, diameters: Weibull) -> Weibull:
        """Turn a Weibull distribution of diameters into one of volumes, without the scatter (Eq. 11 and 12)."""
        check_distribution("diameters", diameters, Weibull)
        return Weibull(scale=self.volume_cm3(diameters.scale), shape=diameters.shape / self.m)

    def volumes(self, diameters: Weibull) -> Scattered:
        """Turn a Weibull distribution of diameters into the distribution of volumes, with the scatter σ."""
        return Scattered(self.weibull(diameters), self.sigma)

    @property
    def _volume_at_mu_cm3(self) -> Real:
        return self.kappa * SPHERE * self.mu_cm**3


def check_volume_law(name: str, value: object) -> None:
    """Refuse anything but a `VolumeLaw`."""
    check_type(name, value, VolumeLaw, "Use stats.VolumeLaw(m), or stats.fit_volume_law(diameters_cm, volumes_cm3).")


def fit_volume_law(diameters_cm: ArrayLike, volumes_cm3: ArrayLike, *, free_prefactor: bool = False) -> VolumeLaw:
    """Fit ln(V / (π/6)) = m ln d + ln κ by least squares. Without `free_prefactor`, κ is 1.

    The estimates are `m`, `sigma`, and either `kappa` or `sigma_m`, the spread of the tumours' own exponents.
    """
    diameters_cm = as_sizes("diameters_cm", diameters_cm)
    volumes_cm3 = as_sizes("volumes_cm3", volumes_cm3)
    check_same_length(diameters_cm=diameters_cm, volumes_cm3=volumes_cm3)
    log_diameters = np.log(diameters_cm)
    log_volumes = np.log(volumes_cm3 / SPHERE)

    columns = [log_diameters]
    if free_prefactor:
        columns.append(np.ones_like(log_diameters))
    design = np.column_stack(columns)
    degrees_of_freedom = len(log_diameters) - len(columns)
    if degrees_of_freedom < 1 or np.linalg.matrix_rank(design) < len(columns):
        raise FitError(UNDETERMINED)

    coefficients, sums_of_squares, *_ = np.linalg.lstsq(design, log_volumes)
    m = float(coefficients[0])
    sigma = float(np.sqrt(sums_of_squares[0] / degrees_of_freedom))
    std_errors = sigma * np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    student_t_95 = float(special.stdtrit(degrees_of_freedom, 0.975))
    estimates = {
        "m": Estimate.normal(m, std_errors[0], student_t_95),
        "sigma": _estimate_of_sigma(sigma, degrees_of_freedom),
    }
    if free_prefactor:
        kappa = float(np.exp(coefficients[1]))
        estimates["kappa"] = Estimate.from_log(coefficients[1], std_errors[1])
    else:
        kappa = 1.0
        estimates["sigma_m"] = Estimate(float(np.sqrt(sums_of_squares[0] / (log_diameters @ log_diameters))))
    return VolumeLaw(m, sigma, kappa, estimates=estimates)


def fit_exponent_linear(diameters_cm: ArrayLike, values: ArrayLike, *, minor_axes: bool = False) -> Estimate:
    """Fit m as the paper does, by unweighted least squares without logarithms.

    `values` are volumes in cm³ (Eq. 6). With `minor_axes`, they are products of the two minor axes in cm² (Eq. 23).
    """
    diameters = as_sizes("diameters_cm", diameters_cm)
    observed = as_sizes("values", values)
    check_same_length(diameters_cm=diameters, values=observed)
    value_per_cm3: Real = 1
    if minor_axes:
        value_per_cm3 = 1 / (SPHERE * diameters)

    def residuals(parameters: Mapping[str, float]) -> Real:
        return VolumeLaw(parameters["m"]).volume_cm3(diameters) * value_per_cm3 - observed

    return least_squares(residuals, {"m": _FIRST_GUESS_OF_M})["m"]


def _estimate_of_sigma(sigma: float, degrees_of_freedom: int) -> Estimate:
    if sigma == 0:
        return Estimate(0.0)
    return Estimate.from_log(np.log(sigma), 1 / np.sqrt(2 * degrees_of_freedom))
