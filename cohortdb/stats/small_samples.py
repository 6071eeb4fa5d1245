"""Correcting a Weibull fit of few sizes, whose k is too large and whose intervals are too narrow."""

import numpy as np
from scipy import special

from cohortdb.errors import BadValueError
from cohortdb.stats.estimate import Z_95
from cohortdb.stats.families import Weibull
from cohortdb.stats.likelihood import Fit, fit, fit_at
from cohortdb.stats.optimise import Optimum
from cohortdb.stats.sample import Sample, check_sample


def fit_weibull_unbiased(sample: Sample) -> Fit:
    """Fit a Weibull to exact, independent sizes with no truncation, and correct the bias of k.

    For such sizes the ratio of the likelihood's k to the true one depends only on their number. λ stays as it is,
    and the intervals are Student's. The mean, and whatever else is derived from the fit, follows the corrected k.
    """
    check_sample("sample", sample)
    if not sample.is_exact or not sample.cut.is_open:
        raise BadValueError("The bias of k is known only for exact sizes with no truncation. Use stats.fit.")
    plain = fit(Weibull, sample).optimum
    n = sample.n
    factor = (n - 2) / (n - 0.68)
    theta = plain.theta + np.array([0, np.log(factor)])
    # The error of ln λ is proportional to 1/k, so it grows as k is corrected.
    widening = np.array([1 / factor, 1]) * special.stdtrit(n - 1, 0.975) / Z_95
    return fit_at(Weibull, Optimum(theta, plain.cost, plain.covariance * np.outer(widening, widening)), n)
