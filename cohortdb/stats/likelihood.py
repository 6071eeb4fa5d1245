"""Fitting a distribution of size by maximum likelihood, with bins and truncation."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cohortdb.errors import BadValueError, FitError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.clusters import Clusters, TumourCosts
from cohortdb.stats.distributions import Family, check_family
from cohortdb.stats.estimate import Estimate
from cohortdb.stats.optimise import Function, Optimum, minimise
from cohortdb.stats.sample import Sample, check_sample

_SMALLEST_SIZE = 1e-300  # stands in for the lower edge of "at least 0", which has no logarithm


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of fitting a family to `n` sizes.

    `law` is the fitted distribution, before any truncation. `estimates` contains its parameters and its mean.
    `optimum` is in the logarithms of the parameters.
    """

    law: Family
    estimates: Mapping[str, Estimate]
    n: int
    optimum: Optimum

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Lower is better."""
        return self.optimum.aic

    @property
    def log_likelihood(self) -> float:
        """The natural logarithm of the likelihood at the optimum."""
        return -self.optimum.cost


def fit(family: type[Family], sample: Sample, patients: ArrayLike | None = None) -> Fit:
    """Fit a family, such as `Weibull`, by maximum likelihood. Raise `FitError` if the data cannot determine it.

    `patients` names the patient of each exact size. The intervals then allow for tumours that share one.
    """
    check_family(family)
    check_sample("sample", sample)
    start = first_guess(family, sample)
    optimum = minimise(negative_log_likelihood(family, sample), start)
    if patients is not None:
        costs = _tumour_costs(family, sample)
        optimum = Clusters.of(patients, sample.n).allow_for(optimum, costs)
    return fit_at(family, optimum, sample.n)


def first_guess(family: type[Family], sample: Sample) -> Floats:
    """Choose the logarithms of the parameters to start a fit from."""
    log_sizes = np.log(np.maximum(sample.middles, _SMALLEST_SIZE))
    check_enough_sizes(len(np.unique(log_sizes)))
    mean_log = sample.mean(log_sizes)
    sd_log = np.sqrt(sample.mean((log_sizes - mean_log) ** 2))
    return family.guess(mean_log, sd_log).logs


def check_enough_sizes(n_different: int) -> None:
    """Raise `FitError` if there are too few different sizes to fit a distribution."""
    if n_different < 3:
        raise FitError("a fit needs at least three different sizes")


def fit_at(family: type[Family], optimum: Optimum, n: int) -> Fit:
    """Make a `Fit` from an optimum whose first coordinates are the logarithms of the family's parameters."""
    n_parameters = len(family.parameters)

    def log_mean(theta: Floats) -> Real:
        return np.log(family.from_logs(theta[:n_parameters]).mean())

    estimates = {}
    for index, name in enumerate(family.parameter_names()):
        estimates[name] = optimum.positive(itemgetter(index))
    estimates["mean"] = optimum.positive(log_mean)
    best_values = np.exp(optimum.theta[:n_parameters]).tolist()
    return Fit(family(*best_values), estimates, n, optimum)


def _tumour_costs(family: type[Family], sample: Sample) -> TumourCosts:
    if not sample.is_exact:
        raise BadValueError("`patients` needs the exact size of each tumour. Use stats.Sample.exact.")

    def costs(theta: Floats) -> Real:
        distribution = family.from_logs(theta)
        return distribution.log_mass(sample.cut_low, sample.cut_high) - distribution.log_pdf(sample.low)

    return costs


def negative_log_likelihood(family: type[Family], sample: Sample) -> Function:
    """Make the cost of a sample, as a function of the logarithms of the family's parameters."""
    exact = sample.exact_rows()
    bins = counted_bins(sample)

    def cost(theta: Floats) -> Real:
        distribution = family.from_logs(theta)
        of_bins = distribution.log_mass(bins.low, bins.high) @ bins.n
        of_exact_sizes = distribution.log_pdf(exact.low) @ exact.count
        return -of_bins - of_exact_sizes

    return cost


class CountedBins(NamedTuple):
    """Ranges of size, and how often the logarithm of each one's probability enters the likelihood."""

    low: Floats
    high: Floats
    n: Floats


def counted_bins(sample: Sample) -> CountedBins:
    """List a sample's bins, and then its truncations."""
    binned = sample.select(sample.low < sample.high)
    cuts, n_admitted = sample.cuts()
    # Truncation divides each size's probability by that of admission. So it acts as a bin with a negative count.
    return CountedBins(
        low=np.append(binned.low, cuts.low),
        high=np.append(np.minimum(binned.high, binned.cut_high), cuts.high),
        n=np.append(binned.count, -n_admitted),
    )
