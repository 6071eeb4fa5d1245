"""The distribution of volumes that follows from Weibull diameters and a diameter-volume relation, with its errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.checks import as_known, as_positive, check_type
from cohortdb.stats.distributions import Scattered
from cohortdb.stats.estimate import Estimate
from cohortdb.stats.families import Weibull
from cohortdb.stats.likelihood import Fit
from cohortdb.stats.optimise import Optimum
from cohortdb.stats.volume import VolumeLaw, check_volume_law


@dataclass(frozen=True)
class DerivedVolumes:
    """Summaries of the volumes, as functions of the parameters `theta` of a fit.

    `theta` starts with ln λ and ln k of the diameters. `volume_law_at` makes the diameter-volume relation from it.
    """

    volume_law_at: Callable[[Floats], VolumeLaw]

    def log_scale(self, theta: Floats) -> Real:
        """Compute ln λ_V."""
        return np.log(self.volume_law_at(theta).volume_cm3(np.exp(theta[0])))

    def log_shape(self, theta: Floats) -> Real:
        """Compute ln k_V."""
        return theta[1] - np.log(self.volume_law_at(theta).m)

    def log_mean(self, theta: Floats) -> Real:
        """Compute the logarithm of the mean volume."""
        return np.log(self._volumes(theta).mean())

    def log_median(self, theta: Floats) -> Real:
        """Compute the logarithm of the median volume."""
        halves = np.full(theta.shape[1:], 0.5)  # one for each trial point
        return np.log(self._volumes(theta).quantile(halves))

    def _volumes(self, theta: Floats) -> Scattered:
        return self.volume_law_at(theta).volumes(Weibull.from_logs(theta[:2]))


def derive_volumes(diameters: Fit, law: VolumeLaw) -> dict[str, Estimate]:
    """Estimate `lambda`, `k`, `mean` and `median` of the volumes, from a Weibull fit of the diameters.

    The errors of the diameters' λ and k are correlated. Those of m and σ are taken as independent.
    """
    advice = "Give the result of stats.fit(stats.Weibull, sample)."
    check_type("diameters", diameters, Fit, advice)
    if not isinstance(diameters.law, Weibull):
        raise BadValueError(
            f"Volumes can be derived only from a Weibull fit, and this one is {diameters.law.label}. {advice}"
        )
    check_volume_law("law", law)

    std_errors = [_std_error(law.estimates.get("m")), _std_error(law.estimates.get("sigma"))]
    combined = Optimum(
        theta=np.r_[diameters.optimum.theta[:2], law.m, law.sigma],
        cost=np.nan,
        covariance=linalg.block_diag(diameters.optimum.covariance[:2, :2], np.diag(np.square(std_errors))),
    )
    derived = DerivedVolumes(lambda theta: VolumeLaw(m=theta[2], sigma=theta[3], kappa=law.kappa, mu_cm=law.mu_cm))
    return {
        "lambda": combined.positive(derived.log_scale),
        "k": combined.positive(derived.log_shape),
        "mean": combined.positive(derived.log_mean),
        "median": combined.positive(derived.log_median),
    }


def derive_volumes_uncorrelated(scale_cm: Estimate, shape: Estimate, m: Estimate) -> dict[str, Estimate]:
    """Estimate `lambda`, `k` and `mean` of the volumes as Radonic et al. do, with all errors independent."""
    inputs = {"scale_cm": scale_cm, "shape": shape, "m": m}
    for name, estimate in inputs.items():
        check_type(name, estimate, Estimate, "Use stats.Estimate(value, std_error), or one of a fit's `estimates`.")
    as_positive("scale_cm", scale_cm.value)
    as_positive("shape", shape.value)
    as_known("m", m.value)

    values = np.array([estimate.value for estimate in inputs.values()], dtype=float)
    std_errors = np.array([_std_error(estimate) for estimate in inputs.values()])
    log_errors = std_errors / values
    combined = Optimum(theta=np.log(values), cost=np.nan, covariance=np.diag(log_errors**2))
    derived = DerivedVolumes(lambda theta: VolumeLaw(m=np.exp(theta[2])))
    return {
        "lambda": combined.positive(derived.log_scale),
        "k": combined.positive(derived.log_shape),
        "mean": combined.positive(derived.log_mean),
    }


def _std_error(estimate: Estimate | None) -> float:
    """Give the standard error, or zero for a value that was assumed rather than fitted."""
    if estimate is None or estimate.std_error is None:
        return 0.0
    return estimate.std_error
