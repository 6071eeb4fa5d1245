"""Which tumours are admitted when both of their sizes, x and y, are truncated.

x follows the distribution `law`, and y = κ (π/6) x^m exp(σZ) follows from it by the relation `line`.
"""

import numpy as np
from scipy import special

from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.checks import as_not_negative
from cohortdb.stats.distributions import Distribution, check_distribution
from cohortdb.stats.sample import Cut, check_cut
from cohortdb.stats.volume import VolumeLaw, check_volume_law

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)
_LARGEST_Z = 8  # a standard normal variable is practically never beyond this


def admitted_share(law: Distribution, line: VolumeLaw, y_cut: Cut, x_cut: Cut) -> Real:
    """Compute the probability that a tumour passes both truncations."""
    return _share_below(law, line, y_cut.high, x_cut) - _share_below(law, line, y_cut.low, x_cut)


def admitted_density(law: Distribution, line: VolumeLaw, y_cut: Cut, x_cut: Cut, x: Floats) -> Floats:
    """Compute the density of x among the tumours that pass both truncations."""
    check_distribution("law", law)
    check_volume_law("line", line)
    check_cut("y_cut", y_cut)
    check_cut("x_cut", x_cut)
    x = as_not_negative("x", x)
    share_passing_y = special.ndtr(_z(line, x, y_cut.high)) - special.ndtr(_z(line, x, y_cut.low))
    density = law.pdf(x) * share_passing_y / admitted_share(law, line, y_cut, x_cut)
    passes_x = (x >= x_cut.low) & (x <= x_cut.high)
    return np.where(passes_x, density, 0.0)


def _z(line: VolumeLaw, x: Real, y: float) -> Real:
    """Compute the scatter Z that gives a tumour of size x the size y."""
    with np.errstate(divide="ignore"):
        return np.log(y / line.volume_cm3(x)) / line.sigma


def _share_below(distribution: Distribution, line: VolumeLaw, y: float, x_cut: Cut) -> Real:
    """Compute the probability that a tumour passes the truncation of x, and that its other size is below y."""
    if y == 0:
        return 0
    share_passing_x = distribution.mass(x_cut.low, x_cut.high)
    if y == np.inf:
        return share_passing_x

    # Under z_all, every admitted x gives a size below y. Over z_none, no admitted x does.
    with np.errstate(divide="ignore"):
        z_all = np.clip(_z(line, np.float64(x_cut.high), y), -_LARGEST_Z, _LARGEST_Z)
        z_none = np.clip(_z(line, np.float64(x_cut.low), y), -_LARGEST_Z, _LARGEST_Z)

    # Between the two the integrand is smooth, so Gauss-Legendre quadrature suits it.
    z = z_all + (z_none - z_all) * (1 + _NODES) / 2
    largest_x = line.diameter_cm(y * np.exp(-line.sigma * z))
    integrand = distribution.mass(x_cut.low, largest_x) * np.exp(-(z**2) / 2)
    share_between = (integrand @ _WEIGHTS)[..., None] * (z_none - z_all) / (2 * np.sqrt(2 * np.pi))
    return share_passing_x * special.ndtr(z_all) + share_between
