"""Fitting a law of size by maximum likelihood, with bins and truncation."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from cohortdb.errors import FitError
from cohortdb.stats.distributions import Family, Floats, Real
from cohortdb.stats.optimise import Estimate, Function, Optimum, minimise
from cohortdb.stats.sample import Sample


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted law. It describes sizes before any cut. `optimum` is in the logarithms of its parameters."""

    law: Family
    estimates: Mapping[str, Estimate]
    n: int
    optimum: Optimum

    @property
    def aic(self) -> float:
        return self.optimum.aic

    @property
    def log_likelihood(self) -> float:
        return -self.optimum.cost


def fit(family: type[Family], sample: Sample) -> Fit:
    """Raises `FitError` where the data cannot determine the law."""
    start = first_guess(family, sample)
    return describe(family, minimise(cost_of(family, sample), start), sample.n)


def first_guess(family: type[Family], sample: Sample) -> Floats:
    logs = np.log(np.maximum(sample.middles, 1e-300))
    if len(np.unique(logs)) < 3:
        raise FitError("it takes at least three different sizes")
    mean = sample.mean(logs)
    return family.guess(mean, np.sqrt(sample.mean((logs - mean) ** 2))).logs


def cost_of(family: type[Family], sample: Sample) -> Function:
    """The negative log-likelihood."""
    exact, binned = sample.select(sample.low == sample.high), sample.select(sample.low < sample.high)
    cuts, admitted = sample.cuts()
    # A cut is one more bin, whose count is taken away.
    low, high = np.r_[binned.low, cuts.low], np.r_[np.minimum(binned.high, binned.cut_high), cuts.high]
    weights = np.r_[binned.count, -admitted]

    def cost(theta: Floats) -> Real:
        law = family(*np.exp(theta))
        return -law.log_mass(low, high) @ weights - law.log_pdf(exact.low) @ exact.count

    return cost


def describe(family: type[Family], optimum: Optimum, n: int) -> Fit:
    """The law in the first coordinates of an optimum."""
    p = len(family.parameters)
    estimates = {name: optimum.positive(itemgetter(index)) for index, name in enumerate(family.parameters)}
    estimates["mean"] = optimum.positive(lambda theta: np.log(family(*np.exp(theta[:p])).mean()))
    return Fit(family(*np.exp(optimum.theta[:p]).tolist()), estimates, n, optimum)
