"""The names of this analysis's fits in `fit_results`."""

from cohortdb import stats
from cohortdb.fitting.keys import POWER_LAW, Key, Method, Quantity


def outcomes(source: str) -> Key:
    """Name the counts of what became of the members."""
    return Key(Quantity.KINETICS, source, "empirical", Method.OBSERVED)


def exponential(source: str) -> Key:
    """Name the median specific growth rate, and the doubling time that follows from it."""
    return Key(Quantity.KINETICS, source, stats.Exponential.name, Method.LEAST_SQUARES)


def power_law(source: str) -> Key:
    """Name r and α of dV/dt = r V^α."""
    return Key(Quantity.KINETICS, source, POWER_LAW, Method.LEAST_SQUARES)
