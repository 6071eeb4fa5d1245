"""Tumour control probability under the Poisson and linear-quadratic models, without repopulation."""

import numpy as np
from numpy.typing import ArrayLike

from cohortdb.stats.distributions import Distribution, Real

_STEP = 0.05
_LOG_CLONOGENS = np.arange(-40, 4, _STEP)


def surviving_per_cm3(
    *, clonogens_per_cm3: float, n_fractions: Real, fraction_gy: Real, alpha_per_gy: float, beta_per_gy2: float
) -> Real:
    """q: the clonogens expected to survive in each cm³ of tumour."""
    return clonogens_per_cm3 * np.exp(-n_fractions * fraction_gy * (alpha_per_gy + beta_per_gy2 * fraction_gy))


def population_tcp(volumes_cm3: Distribution | ArrayLike, q_per_cm3: Real) -> Real:
    """Eq. 1 averaged over a law of volumes, or over measured ones: E[exp(-qV)], for one q or an array."""
    q = np.asarray(q_per_cm3, dtype=float)[..., None]
    if not isinstance(volumes_cm3, Distribution):
        return np.exp(-q * np.asarray(volumes_cm3, dtype=float)).mean(axis=-1)
    # By parts it is ∫ F(t/q) exp(-t) dt, which the trapezoid rule in ln t gives to rounding error.
    t = np.exp(_LOG_CLONOGENS)
    with np.errstate(divide="ignore", over="ignore"):
        return volumes_cm3.cdf(t / q) @ (t * np.exp(-t)) * _STEP
