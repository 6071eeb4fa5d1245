"""The members' own mean and quartiles, which need no fitted distribution."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats
from cohortdb.stats.checks import as_floats
from cohortdb.stats.clusters import FEWEST_PATIENTS, Clusters
from cohortdb.stats.estimate import Z_95, Estimate
from cohortdb.stats.model_free import HEAP_STEP_CM, ExactSizes, ModelFree
from cohortdb.stats.sample import Sample, check_sample

QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}

FEWEST_FOR_MEAN = 80
FEWEST_FOR_SKEWED_MEAN = 1000
"""A mean of fewer sizes gets no interval. Too often, such a sample lacks the few large ones that set the mean."""

_LARGEST_BIAS = 0.4  # in standard errors; a bias of this size leaves a coverage of 93%
_TAIL = 0.025
_SKEWED_LOG_SD = 0.9  # the logarithms of diameters spread less than this, and those of volumes more


def observed(sample: Sample, patients: ArrayLike | None = None) -> dict[str, Estimate]:
    """Estimate `mean`, `geometric_mean`, `q1`, `median` and `q3` of a sample, with no fitted distribution.

    `patients` has a label for each exact size, and the intervals then allow for sizes that share a patient.
    Binned sizes are diameters in cm. An estimate has no interval where a 95% interval would be unreliable. One that
    depends on an open-ended bin has no value, and its `ci_low` is a lower bound.
    """
    check_sample("sample", sample)
    if sample.is_exact:
        return _of_exact(ExactSizes(sample.low, Clusters.of(patients, sample.n)))
    if patients is not None:
        raise BadValueError("`patients` needs a sample of exact sizes, and this one is in bins. Leave it out.")
    return observed_in_bins(ModelFree.of(sample))


def observed_cdf(sample: Sample, sizes: ArrayLike) -> Floats:
    """Compute the share of a sample that is at most each size, with no fitted distribution.

    Exact sizes give steps. Bins give a line through points midway between multiples of 5 mm, which is NaN in an
    open-ended bin.
    """
    check_sample("sample", sample)
    sizes = as_floats("sizes", sizes)
    if sample.is_exact:
        return ExactSizes(sample.low, Clusters.of(None, sample.n)).smooth_cdf(sizes)
    return ModelFree.of(sample).smooth_cdf(sizes)


def _of_exact(exact: ExactSizes) -> dict[str, Estimate]:
    estimates = {"mean": _mean(exact), "geometric_mean": _geometric_mean(exact)}
    for name, share in QUARTILES.items():
        estimates[name] = _quantile(exact, share)
    return estimates


def _mean(exact: ExactSizes) -> Estimate:
    mean = float(exact.sizes.mean())
    if not _has_enough_for_mean(exact):
        return Estimate(mean)
    return _skewed_mean(mean, exact.influences(exact.nodes), np.ones(exact.n_patients))


def _has_enough_for_mean(sizes: ExactSizes | ModelFree) -> bool:
    logs = np.log(sizes.nodes)
    log_sd = np.sqrt(sizes.average((logs - sizes.average(logs)) ** 2))
    return sizes.n_patients >= (FEWEST_FOR_SKEWED_MEAN if log_sd > _SKEWED_LOG_SD else FEWEST_FOR_MEAN)


def _skewed_mean(mean: float, influences: Floats, count: Floats) -> Estimate:
    """Give a mean the interval of Hall's transformation (1992), which removes the skewness of Student's t."""
    std_error = float(np.sqrt(influences**2 @ count))
    if np.isclose(mean + std_error, mean, rtol=1e-9, atol=0):
        return Estimate(mean)
    skewness = float(influences**3 @ count) / std_error**3
    shifted = np.array([Z_95, -Z_95]) - skewness / 6
    root = np.cbrt(1 + skewness * shifted)
    low, high = mean - std_error * 3 * shifted / (root**2 + root + 1)
    return Estimate(mean, std_error, max(float(low), 0.0), float(high))


def _geometric_mean(exact: ExactSizes) -> Estimate:
    logs = np.log(exact.nodes)
    if exact.n_patients < FEWEST_PATIENTS or np.ptp(logs) == 0:
        return Estimate(float(np.exp(logs.mean())))
    return Estimate.from_log(float(logs.mean()), float(exact.std_error(logs)))


def _quantile(exact: ExactSizes, share: float) -> Estimate:
    """Give a quantile, with an interval between interpolated order statistics (Hutson, 1999)."""
    value = exact.quantile(share)
    if exact.n_patients < FEWEST_PATIENTS:
        return Estimate(value)
    n = _effective_number(exact, value)

    def chance_below(position: float) -> float:
        return float(special.betainc((n + 1) * position, (n + 1) * (1 - position), share))

    first = 1 / (n + 1)
    if chance_below(first) < 1 - _TAIL or chance_below(1 - first) > _TAIL:
        return Estimate(value)  # the interval would reach beyond the smallest or the largest size
    positions = [
        optimize.brentq(lambda position, chance: chance_below(position) - chance, first, 1 - first, args=(chance,))
        for chance in (1 - _TAIL, _TAIL)
    ]
    low, high = np.quantile(exact.sizes, positions, method="weibull")
    _, n_tied = np.unique(exact.sizes[(exact.sizes >= low) & (exact.sizes <= high)], return_counts=True)
    if 2 * n_tied.max(initial=0) > n_tied.sum():
        return Estimate(value)  # the sizes were rounded, and one heap sets the interval
    return Estimate(value, None, float(low), float(high))


def _effective_number(exact: ExactSizes, size: float) -> float:
    """Give the number of independent tumours that would tell as much about the share below a size."""
    n = len(exact.sizes)
    is_below = (exact.nodes <= size).astype(float)
    if not exact.patients.are_shared or is_below.all():
        return n
    design_effect = float(exact.std_error(is_below) ** 2 * n / is_below.var())
    return n / max(design_effect, 1.0)


def observed_in_bins(diameters: ModelFree) -> dict[str, Estimate]:
    """Give what `observed` gives, for bins whose distribution is already estimated."""
    estimates = {"mean": _binned_mean(diameters), "geometric_mean": _binned_geometric_mean(diameters)}
    for name, share in QUARTILES.items():
        # A quantile depends on how the heaps are read, by more than its sampling error. So it gets no interval.
        value = diameters.quantile(share)
        estimates[name] = Estimate(None, ci_low=diameters.open_from) if np.isnan(value) else Estimate(value)
    return estimates


def _binned_mean(diameters: ModelFree) -> Estimate:
    if diameters.is_open.any():
        return Estimate(None, ci_low=diameters.least_average(np.asarray))
    mean = float(diameters.average(diameters.nodes))
    log_error = float(diameters.std_error(diameters.nodes)) / mean
    if not _has_enough_for_mean(diameters) or is_blurred(diameters, log_error):
        return Estimate(mean)
    return _skewed_mean(mean, diameters.influences(diameters.nodes), diameters.sample.count)


def _binned_geometric_mean(diameters: ModelFree) -> Estimate:
    if diameters.is_open.any():
        with np.errstate(divide="ignore"):  # a bin may start at zero, and then there is no bound
            return Estimate(None, ci_low=float(np.exp(diameters.least_average(np.log))) or None)
    logs = np.log(diameters.nodes)
    log_mean = float(diameters.average(logs))
    log_error = float(diameters.std_error(logs))
    # Rounding to a heap leaves a mean as it is, but it lowers a mean of logarithms.
    if diameters.sample.n < FEWEST_PATIENTS or is_blurred(diameters, log_error, least_width_cm=HEAP_STEP_CM):
        return Estimate(float(np.exp(log_mean)))
    n = diameters.sample.n
    widening = np.sqrt(n / (n - 1)) * special.stdtrit(n - 1, 1 - _TAIL) / Z_95  # to give Student's interval
    return Estimate.from_log(log_mean, log_error * widening)


def is_blurred(diameters: ModelFree, log_error: float, least_width_cm: float = 0) -> bool:
    """Tell whether the bins' width could bias a typical diameter by much of the standard error of its logarithm."""
    widths = np.maximum(diameters.high - diameters.low, least_width_cm)
    middles = diameters.low + widths / 2
    log_variance_within = float((widths / middles) ** 2 @ diameters.mass) / 12
    return log_variance_within / 2 > _LARGEST_BIAS * log_error
