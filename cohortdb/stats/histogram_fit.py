"""The estimator of Radonic et al.: least squares on a normalised histogram, with lmfit."""

import warnings
from collections.abc import Callable, Mapping

import numpy as np

from cohortdb.errors import BadValueError, FitError, suggest
from cohortdb.stats.arrays import Real
from cohortdb.stats.checks import as_positive, check_type
from cohortdb.stats.distributions import Family, check_family
from cohortdb.stats.estimate import LARGEST_LOG_ERROR, Estimate
from cohortdb.stats.histogram import Histogram
from cohortdb.stats.likelihood import check_enough_sizes, first_guess
from cohortdb.stats.optimise import NOT_CONVERGED, UNDETERMINED
from cohortdb.stats.sample import Sample

_MOST_EVALUATIONS = 400


def fit_histogram(
    family: type[Family], histogram: Histogram, *, weighted: bool = True, fixed: Mapping[str, float] | None = None
) -> dict[str, Estimate]:
    """Fit a family's density to a histogram at the bin centres, ignoring any truncation.

    A weighted fit divides by the errors of Eq. 13, and leaves out the empty bins. The parameters in `fixed` keep
    their given values, and are not in the result.
    """
    check_family(family)
    check_type("histogram", histogram, Histogram, "Use stats.Histogram.of(stats.Sample.exact(sizes)).")
    if fixed is None:
        fixed = {}
    _check_fixed(family, fixed)

    centres = histogram.centres
    density = histogram.density
    errors = np.ones(len(centres))
    if weighted:
        is_occupied = histogram.counts > 0
        centres = centres[is_occupied]
        density = density[is_occupied]
        errors = histogram.std_errors[is_occupied]

    names = family.parameter_names()

    def residuals(free: Mapping[str, float]) -> Real:
        values = {**fixed, **free}
        distribution = family(*[values[name] for name in names])
        return (distribution.pdf(centres) - density) / errors

    guess = _guess(family, histogram)
    start = {name: value for name, value in guess.items() if name not in fixed}
    return least_squares(residuals, start)


def least_squares(residuals: Callable[[Mapping[str, float]], Real], start: Mapping[str, float]) -> dict[str, Estimate]:
    """Fit positive parameters by Levenberg-Marquardt. Their errors are scaled by the reduced chi-square."""
    import lmfit  # takes a second, which the likelihood fits need not pay

    def residuals_of_logs(logs: lmfit.Parameters) -> Real:
        return residuals({name: np.exp(logs[f"ln_{name}"].value) for name in start})

    start_logs = lmfit.create_params(**{f"ln_{name}": float(np.log(value)) for name, value in start.items()})
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        if len(residuals_of_logs(start_logs)) <= len(start):
            raise FitError("there are too few bins to fit")
        try:
            result = lmfit.minimize(residuals_of_logs, start_logs, max_nfev=_MOST_EVALUATIONS)
        except ValueError:  # lmfit raises this when a residual is NaN
            raise FitError(NOT_CONVERGED) from None
    if not result.success:
        raise FitError(NOT_CONVERGED)

    estimates = {}
    for name in start:
        log = result.params[f"ln_{name}"]
        is_determined = log.stderr is not None and log.stderr < LARGEST_LOG_ERROR
        if not is_determined:
            raise FitError(UNDETERMINED)
        estimates[name] = Estimate.from_log(log.value, log.stderr)
    return estimates


def _guess(family: type[Family], histogram: Histogram) -> dict[str, float]:
    check_enough_sizes(int(np.count_nonzero(histogram.counts)))
    sample = Sample.binned(histogram.edges[:-1], histogram.edges[1:], histogram.counts)
    values = np.exp(first_guess(family, sample))
    return dict(zip(family.parameter_names(), values, strict=True))


def _check_fixed(family: type[Family], fixed: Mapping[str, float]) -> None:
    names = family.parameter_names()
    check_type("fixed", fixed, Mapping, f'Give a dict, such as {{"{names[0]}": 2.0}}.')
    for name, value in fixed.items():
        if name not in names:
            raise BadValueError(f"{family.__name__} has no parameter '{name}' to fix. {suggest(str(name), names)}")
        as_positive(name, value)
    if len(fixed) == len(names):
        raise BadValueError("`fixed` contains every parameter. Leave at least one of them free to fit.")
