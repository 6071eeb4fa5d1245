"""Whether a fitted distribution could have produced the sizes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats
from cohortdb.stats.checks import check_whole_number
from cohortdb.stats.distributions import Family, check_distribution
from cohortdb.stats.sample import Cut, Sample, check_sample

_SMALLEST_TAIL = 1e-15  # keeps the logarithms in A² finite
_LOG_STEP = 1e-5  # of a parameter, for the slopes of the cdf
_N_CELLS = 200
_N_RANDOM_TERMS = 40  # the smaller terms of the sum are replaced by their means
_N_DRAWS = 20_000


class GoodnessOfFit(NamedTuple):
    """The Anderson-Darling statistic A², and its p-value."""

    statistic: float
    p_value: float


def anderson_darling(law: Family, sample: Sample, seed: int = 0) -> GoodnessOfFit:
    """Test exact sizes against the distribution that was fitted to them.

    Fitting pulls a distribution towards its sample, so the usual tables would accept nearly anything. The p-value
    comes instead from the limiting distribution of A² with estimated parameters (Durbin 1973), for this family and
    this truncation.
    """
    check_distribution("law", law, Family)
    check_sample("sample", sample)
    check_whole_number("seed", seed, least=0)
    if not sample.is_exact:
        raise BadValueError(
            "The Anderson-Darling test needs the exact size of each tumour. "
            "Use stats.Sample.exact, or compare fits to binned sizes by their `aic`."
        )
    statistic = _statistic(law, sample)
    weights = _null_weights(law, sample.cut)
    null_statistics = _chi_squares(seed) @ weights[:_N_RANDOM_TERMS] + weights[_N_RANDOM_TERMS:].sum()
    n_larger = np.sum(null_statistics >= statistic)
    return GoodnessOfFit(statistic, float((n_larger + 1) / (_N_DRAWS + 1)))


@lru_cache(maxsize=1)
def _chi_squares(seed: int) -> Floats:
    """Draw the χ²(1) variables, which every test with this seed shares."""
    return np.random.default_rng(seed).standard_normal((_N_DRAWS, _N_RANDOM_TERMS)) ** 2


def _statistic(distribution: Family, sample: Sample) -> float:
    """Compute A² = -n - mean((2i - 1) (ln u_i + ln(1 - u_(n+1-i)))), where u_i is the cdf at the i-th smallest size."""
    shares = _truncated_cdf(distribution, sample.cut, np.sort(sample.low))
    shares = np.clip(shares, _SMALLEST_TAIL, 1 - _SMALLEST_TAIL)
    n = len(shares)
    ranks = np.arange(1, n + 1)
    log_tails = np.log(shares) + np.log1p(-shares[::-1])
    return float(-n - np.mean((2 * ranks - 1) * log_tails))


def _truncated_cdf(distribution: Family, cut: Cut, sizes: Floats) -> Floats:
    return np.asarray(distribution.mass(cut.low, sizes) / distribution.mass(cut.low, cut.high))


def _null_weights(distribution: Family, cut: Cut) -> Floats:
    """Compute the weights, largest first, of the sum of χ²(1) variables that A² tends to.

    They are the eigenvalues of the covariance of the empirical cdf, weighted by 1/(u (1 - u)) on a grid of shares u.
    """
    edges = (1 - np.cos(np.linspace(0, np.pi, _N_CELLS + 1))) / 2  # finer in the tails, which A² stresses
    shares = edges[1:-1]
    sizes = distribution.quantile(distribution.cdf(cut.low) + shares * distribution.mass(cut.low, cut.high))

    # With known parameters the covariance is that of a Brownian bridge. Fitting them takes a part of it away.
    bridge = np.minimum.outer(shares, shares) - np.outer(shares, shares)
    slopes = _cdf_changes(distribution, cut, sizes)
    scores = np.diff(slopes, prepend=0, append=0)
    information = (scores / np.diff(edges)) @ scores.T
    covariance = bridge - slopes.T @ np.linalg.solve(information, slopes)

    widths = (edges[2:] - edges[:-2]) / 2
    root_weights = np.sqrt(widths / (shares * (1 - shares)))
    return np.linalg.eigvalsh(covariance * np.outer(root_weights, root_weights))[::-1]


def _cdf_changes(distribution: Family, cut: Cut, sizes: Floats) -> Floats:
    """Compute how a small step in each parameter changes the truncated cdf. The shape is (parameters, sizes)."""
    logs = distribution.logs
    changed_cdfs = []
    for step in _LOG_STEP * np.eye(len(logs)):
        changed = distribution.from_logs(logs + step)
        changed_cdfs.append(_truncated_cdf(changed, cut, sizes))
    return np.asarray(np.array(changed_cdfs) - _truncated_cdf(distribution, cut, sizes))
