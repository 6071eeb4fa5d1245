"""The members' own mean and quartiles, which need no fitted distribution."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats
from cohortdb.stats.checks import as_floats
from cohortdb.stats.clusters import FEWEST_PATIENTS, Clusters
from cohortdb.stats.estimate import Z_95, Estimate
from cohortdb.stats.model_free import HEAP_STEP_CM, ModelFree
from cohortdb.stats.sample import Sample, check_sample

QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}

FEWEST_FOR_MEAN = 200
"""A mean of fewer sizes gets no interval. Too often, such a sample lacks the few large ones that set the mean."""

_TAIL = 0.025
_LARGEST_BLUR = 0.4  # in standard errors; a bias of this size leaves a coverage of 93%


def observed(sample: Sample, patients: ArrayLike | None = None) -> dict[str, Estimate]:
    """Estimate `mean`, `geometric_mean`, `q1`, `median` and `q3` of a sample, with no fitted distribution.

    `patients` has a label for each exact size, and the intervals then allow for sizes that share a patient.
    Binned sizes are diameters in cm. An estimate has no interval where a 95% interval would not hold. One that depends
    on an open top bin has no value, and its `ci_low` is the least that it can be.
    """
    check_sample("sample", sample)
    if sample.is_exact:
        return _of_exact(sample.low, Clusters.of(patients, sample.n))
    if patients is not None:
        raise BadValueError("`patients` needs a sample of exact sizes, and this one is in bins. Leave it out.")
    return _of_bins(ModelFree.of(sample))


def observed_cdf(sample: Sample, sizes: ArrayLike) -> Floats:
    """Compute the share of a sample that is at most each size, with no fitted distribution.

    Exact sizes give steps. Bins give a line through points midway between the heaps, which is NaN in an open top bin.
    """
    check_sample("sample", sample)
    sizes = as_floats("sizes", sizes)
    if sample.is_exact:
        return np.asarray(np.searchsorted(np.sort(sample.low), sizes, side="right") / sample.n)
    return ModelFree.of(sample).smooth_cdf(sizes)


def _of_exact(sizes: Floats, patients: Clusters) -> dict[str, Estimate]:
    estimates = {"mean": _mean(sizes, patients), "geometric_mean": _geometric_mean(sizes, patients)}
    for name, share in QUARTILES.items():
        estimates[name] = _quantile(sizes, share, patients)
    return estimates


def _influences(values: Floats, patients: Clusters) -> Floats:
    """Compute how far each patient moves the values' mean, as a jackknife does. The squares sum to its variance."""
    n_of_others = len(values) - np.bincount(patients.numbers)
    shifts = np.bincount(patients.numbers, weights=values - values.mean()) / n_of_others
    return np.asarray(shifts * np.sqrt(1 - 1 / patients.n_patients))


def _mean(sizes: Floats, patients: Clusters) -> Estimate:
    if patients.n_patients < FEWEST_FOR_MEAN:
        return Estimate(float(sizes.mean()))
    return _skewed_mean(float(sizes.mean()), _influences(sizes, patients), np.ones(patients.n_patients))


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


def _geometric_mean(sizes: Floats, patients: Clusters) -> Estimate:
    logs = np.log(sizes)
    value = float(np.exp(logs.mean()))
    if patients.n_patients < FEWEST_PATIENTS or np.ptp(logs) == 0:
        return Estimate(value)
    log_error = float(np.linalg.norm(_influences(logs, patients)))
    factor = float(np.exp(patients.student_t_95 * log_error))
    return Estimate(value, value * log_error, value / factor, value * factor)


def _quantile(sizes: Floats, share: float, patients: Clusters) -> Estimate:
    """Give a quantile, with an interval between interpolated order statistics (Hutson, 1999)."""
    value = float(np.quantile(sizes, share))
    if patients.n_patients < FEWEST_PATIENTS:
        return Estimate(value)
    n = _effective_number(sizes <= value, patients)

    def chance_below(position: float) -> float:
        return float(special.betainc((n + 1) * position, (n + 1) * (1 - position), share))

    first = 1 / (n + 1)
    if chance_below(first) < 1 - _TAIL or chance_below(1 - first) > _TAIL:
        return Estimate(value)  # the interval would reach beyond the smallest or the largest size
    positions = [
        optimize.brentq(lambda position, chance: chance_below(position) - chance, first, 1 - first, args=(chance,))
        for chance in (1 - _TAIL, _TAIL)
    ]
    low, high = np.quantile(sizes, positions, method="weibull")
    if low == high:
        return Estimate(value)  # rounded sizes, all in one heap
    return Estimate(value, None, float(low), float(high))


def _effective_number(is_below: np.ndarray, patients: Clusters) -> float:
    """Give the number of independent tumours that would tell as much about the share below a size."""
    n = len(is_below)
    if not patients.are_shared or is_below.all():
        return n
    variance = np.sum(_influences(is_below.astype(float), patients) ** 2) * (patients.student_t_95 / Z_95) ** 2
    return n / max(float(variance * n / is_below.var()), 1.0)


def _of_bins(diameters: ModelFree) -> dict[str, Estimate]:
    estimates = {"mean": _binned_mean(diameters), "geometric_mean": _binned_geometric_mean(diameters)}
    for name, share in QUARTILES.items():
        # A quantile depends on how the heaps are read, by more than its sampling error. So it gets no interval.
        value = diameters.quantile(share)
        estimates[name] = Estimate(None, ci_low=diameters.open_from) if np.isnan(value) else Estimate(value)
    return estimates


def _binned_mean(diameters: ModelFree) -> Estimate:
    mean = float(diameters.average(diameters.nodes))
    if diameters.is_open.any():
        return Estimate(None, ci_low=mean)
    log_error = float(diameters.std_error(diameters.nodes)) / mean
    if diameters.sample.n < FEWEST_FOR_MEAN or is_blurred(diameters, log_error):
        return Estimate(mean)
    return _skewed_mean(mean, diameters.influences(diameters.nodes), diameters.sample.count)


def _binned_geometric_mean(diameters: ModelFree) -> Estimate:
    with np.errstate(divide="ignore"):  # an open top may start at zero
        logs = np.log(diameters.nodes)
    log_mean = float(diameters.average(logs))
    if diameters.is_open.any():
        return Estimate(None, ci_low=float(np.exp(log_mean)))
    log_error = float(diameters.std_error(logs))
    # Rounding to a heap leaves a mean as it is, but it lowers a mean of logarithms.
    if diameters.sample.n < FEWEST_PATIENTS or is_blurred(diameters, log_error, least_width_cm=HEAP_STEP_CM):
        return Estimate(float(np.exp(log_mean)))
    std_error = log_error * np.sqrt(diameters.sample.n / (diameters.sample.n - 1))
    factor = float(np.exp(special.stdtrit(diameters.sample.n - 1, 1 - _TAIL) * std_error))
    value = float(np.exp(log_mean))
    return Estimate(value, value * float(std_error), value / factor, value * factor)


def is_blurred(diameters: ModelFree, log_error: float, least_width_cm: float = 0) -> bool:
    """Tell whether the bins' width could bias a typical diameter by much of the standard error of its logarithm."""
    widths = np.maximum(diameters.high - diameters.low, least_width_cm)
    middles = diameters.low + widths / 2
    log_variance_within = float((widths / middles) ** 2 @ diameters.mass) / 12
    return log_variance_within / 2 > _LARGEST_BLUR * log_error
