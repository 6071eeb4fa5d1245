"""Whether a fitted law could have produced the sizes."""

import numpy as np

from cohortdb.stats.distributions import Family, Floats
from cohortdb.stats.sample import Sample

_CELLS = 200
_MODES = 40
_DRAWS = 20_000


def anderson_darling(law: Family, sample: Sample, seed: int = 0) -> tuple[float, float]:
    """A² of exact sizes against the law fitted to them, and its p-value.

    Fitting pulls a law towards its sample, so the usual tables would accept nearly anything. This draws from
    the limiting distribution of A² with estimated parameters (Durbin 1973), for this family and cut.
    """
    shares = np.clip(_admitted_cdf(law, sample, np.sort(sample.low)), 1e-15, 1 - 1e-15)
    n = len(shares)
    statistic = -n - np.mean((2 * np.arange(1, n + 1) - 1) * (np.log(shares) + np.log1p(-shares[::-1])))
    weights = _null_weights(law, sample)
    draws = np.random.default_rng(seed).standard_normal((_DRAWS, _MODES)) ** 2 @ weights[:_MODES]
    n_larger = np.sum(draws + weights[_MODES:].sum() >= statistic)
    return float(statistic), float((n_larger + 1) / (_DRAWS + 1))


def _admitted_cdf(law: Family, sample: Sample, sizes: Floats) -> Floats:
    return np.asarray(law.mass(sample.cut.low, sizes) / law.mass(*sample.cut))


def _null_weights(law: Family, sample: Sample) -> Floats:
    """A² tends to a weighted sum of χ²(1) variables. These are the weights, largest first."""
    edges = (1 - np.cos(np.linspace(0, np.pi, _CELLS + 1))) / 2  # finer in the tails, which A² stresses
    inner = edges[1:-1]
    sizes = law.quantile(law.cdf(sample.cut.low) + inner * law.mass(*sample.cut))
    nudged = (type(law)(*np.exp(law.logs + step)) for step in 1e-5 * np.eye(len(law.logs)))
    slopes = np.array([_admitted_cdf(each, sample, sizes) for each in nudged]) - _admitted_cdf(law, sample, sizes)
    scores = np.diff(slopes, prepend=0, append=0)
    information = (scores / np.diff(edges)) @ scores.T
    bridge = np.minimum.outer(inner, inner) - np.outer(inner, inner)
    kernel = bridge - slopes.T @ np.linalg.solve(information, slopes)
    root_weight = np.sqrt((edges[2:] - edges[:-2]) / 2 / (inner * (1 - inner)))
    return np.linalg.eigvalsh(kernel * np.outer(root_weight, root_weight))[::-1]
