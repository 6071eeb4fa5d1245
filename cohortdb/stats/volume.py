"""The diameter-volume relation (Eq. 6), which gives the volume from the largest diameter, and fits of its exponent."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from cohortdb.errors import FitError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.checks import (
    as_known,
    as_not_negative,
    as_positive,
    as_sizes,
    check_same_length,
    check_type,
    is_from_numpy,
)
from cohortdb.stats.clusters import Clusters
from cohortdb.stats.distributions import Scattered, check_distribution
from cohortdb.stats.estimate import Z_95, Estimate
from cohortdb.stats.families import Weibull
from cohortdb.stats.histogram_fit import least_squares
from cohortdb.stats.optimise import UNDETERMINED

SPHERE = np.pi / 6
"""A sphere's volume, divided by the cube of its diameter."""

_FIRST_GUESS_OF_M = 2.5
_ROUNDING_SCATTER = 1e-10  # with less, the volumes follow the diameters exactly


@dataclass(frozen=True, eq=False)
class VolumeLaw:
    """V = κ (π/6) μ^(3-m) d^m exp(σZ), in cm and cm³, with Z standard normal. With κ = 1 and σ = 0 it is Eq. 6."""

    m: Real
    sigma: Real = 0.0
    kappa: Real = 1.0
    mu_cm: float = 1.0
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    """The parameters with their errors, if they were fitted."""
    m_kappa_covariance: float = 0.0
    """The covariance of m and ln κ, if both were fitted."""

    def __post_init__(self) -> None:
        if not is_from_numpy(self.m):
            as_known("m", self.m)  # a fit to odd data can give a negative m
            as_not_negative("sigma", self.sigma)
            as_not_negative("kappa", self.kappa)
            as_positive("mu_cm", self.mu_cm)

    @property
    def covariance(self) -> Floats:
        """The covariance of m, ln κ and σ. It is zero for what was assumed rather than fitted."""
        errors = {name: estimate.std_error or 0.0 for name, estimate in self.estimates.items()}
        log_kappa_error = errors.get("kappa", 0.0) / self.kappa
        covariance = np.diag(np.square([errors.get("m", 0.0), log_kappa_error, errors.get("sigma", 0.0)]))
        covariance[0, 1] = covariance[1, 0] = self.m_kappa_covariance
        return covariance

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


def fit_volume_law(
    diameters_cm: ArrayLike, volumes_cm3: ArrayLike, *, free_prefactor: bool = False, patients: ArrayLike | None = None
) -> VolumeLaw:
    """Fit ln(V / (π/6)) = m ln d + ln κ by least squares. Without `free_prefactor`, κ is 1.

    The estimates are `m`, `sigma`, and either `kappa` or `sigma_m`, the spread of the tumours' own exponents.
    `patients` names each tumour's patient. The intervals then allow for tumours that share one.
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
    covariance = sigma**2 * np.linalg.inv(design.T @ design)
    log_sigma_error = 1 / np.sqrt(2 * degrees_of_freedom)
    errors_to_each_side = float(special.stdtrit(degrees_of_freedom, 0.975))
    clusters = Clusters.of(patients, len(design))
    if clusters.are_shared and sigma > _ROUNDING_SCATTER:
        covariance = _covariance_over_patients(clusters, design, log_volumes - design @ coefficients)
        log_sigma_error = np.sqrt(covariance[-1, -1])
        errors_to_each_side = Z_95  # these errors already hold Student's factor
    std_errors = np.sqrt(np.diag(covariance))
    estimates = {"m": Estimate.normal(m, std_errors[0], errors_to_each_side), "sigma": Estimate(0.0)}
    if sigma > 0:
        estimates["sigma"] = Estimate.from_log(np.log(sigma), log_sigma_error)
    if free_prefactor:
        kappa = float(np.exp(coefficients[1]))
        estimates["kappa"] = Estimate.from_log(coefficients[1], std_errors[1])
        return VolumeLaw(m, sigma, kappa, estimates=estimates, m_kappa_covariance=float(covariance[0, 1]))
    estimates["sigma_m"] = Estimate(float(np.sqrt(sums_of_squares[0] / (log_diameters @ log_diameters))))
    return VolumeLaw(m, sigma, estimates=estimates)


def fit_exponent_linear(diameters_cm: ArrayLike, values: ArrayLike, *, minor_axes: bool = False) -> Estimate:
    """Fit m as Radonic et al. do, by unweighted least squares without logarithms.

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


def _covariance_over_patients(clusters: Clusters, design: Floats, residuals: Floats) -> Floats:
    """Compute the covariance of the coefficients of a least-squares fit, followed by ln σ."""
    spread = np.sqrt(np.mean(residuals**2))

    def costs(changes: Floats) -> Real:
        """Compute the normal cost. The coefficients change in units of the spread, which may be tiny."""
        z = residuals / spread - changes[:-1, :, 0].T @ design.T
        log_sigma = changes[-1]
        return log_sigma + z**2 * np.exp(-2 * log_sigma) / 2

    units = np.append(np.full(design.shape[1], spread), 1)
    return np.asarray(clusters.covariance(costs, np.zeros(len(units))) * np.outer(units, units))
