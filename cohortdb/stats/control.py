"""Tumour control probability under the Poisson and linear-quadratic models, without repopulation."""

import numpy as np
from numpy.typing import ArrayLike

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Real
from cohortdb.stats.checks import as_not_negative, as_positive, check_broadcast, check_column, kind_of
from cohortdb.stats.distributions import Distribution
from cohortdb.stats.likelihood import Fit
from cohortdb.stats.sample import Sample

# The grid of the integral in `population_tcp`: ln t, where t is a number of surviving clonogens.
_LOG_STEP = 0.05
_LOG_SURVIVORS = np.arange(-40, 4, _LOG_STEP)


def surviving_per_cm3(
    *, clonogens_per_cm3: float, n_fractions: Real, fraction_gy: Real, alpha_per_gy: float, beta_per_gy2: float
) -> Real:
    """Compute q, the number of clonogens expected to survive in each cm³ of tumour.

    q = ρ exp(-n δ (α + β δ)) for n fractions of δ Gy. Both n and δ may be arrays.
    """
    rho = as_not_negative("clonogens_per_cm3", clonogens_per_cm3)
    n = as_not_negative("n_fractions", n_fractions)
    delta = as_not_negative("fraction_gy", fraction_gy)
    alpha = as_not_negative("alpha_per_gy", alpha_per_gy)
    beta = as_not_negative("beta_per_gy2", beta_per_gy2)
    check_broadcast(clonogens_per_cm3=rho, n_fractions=n, fraction_gy=delta, alpha_per_gy=alpha, beta_per_gy2=beta)
    return rho * np.exp(-n * delta * (alpha + beta * delta))


def population_tcp(volumes_cm3: Distribution | ArrayLike, q_per_cm3: Real) -> Real:
    """Average the tumour control probability exp(-qV) of Eq. 1 over a population.

    The volumes are a distribution or a list of measurements. The result has the shape of `q_per_cm3`.
    """
    q = as_not_negative("q_per_cm3", q_per_cm3)[..., None]
    if isinstance(volumes_cm3, Distribution):
        return _tcp_of_distribution(volumes_cm3, q)
    if isinstance(volumes_cm3, (Fit, Sample, type)):
        raise BadValueError(
            f"`volumes_cm3` is {kind_of(volumes_cm3)}. Give a distribution, such as fit.law, or a list of volumes."
        )
    measured_cm3 = np.atleast_1d(as_positive("volumes_cm3", volumes_cm3))
    check_column("volumes_cm3", measured_cm3)
    return np.exp(-q * measured_cm3).mean(axis=-1)


def _tcp_of_distribution(volumes_cm3: Distribution, q: Real) -> Real:
    """Compute E[exp(-qV)] as ∫ F(t/q) exp(-t) dt, which follows from integration by parts.

    The trapezoid rule in ln t gives this integral to rounding error.
    """
    t = np.exp(_LOG_SURVIVORS)
    weights = t * np.exp(-t)
    with np.errstate(divide="ignore", over="ignore"):
        return (volumes_cm3.cdf(t / q) @ weights) * _LOG_STEP
