"""The fits of growth between scans."""

from cohortdb import stats
from cohortdb.analyses.kinetics import keys
from cohortdb.analyses.kinetics.follow_up import FollowUp, Outcome
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.rule import Unit
from cohortdb.errors import FitError, UsageError
from cohortdb.fitting.keys import Key, source_of
from cohortdb.fitting.recorder import Recorder
from cohortdb.spelling import spelt
from cohortdb.stats import Estimate

UNITS = {"growth_rate": "1/day", "doubling_time": "days", "halving_time": "days", "r": "cm/year"}


def fit_kinetics(recorder: Recorder, cohort: Cohort, seed: int) -> None:
    """Record the outcomes, the median rates and α."""
    follow_up = _follow_up(cohort)
    source = source_of(cohort)
    counts = {f"n_{outcome}": Estimate(n) for outcome, n in follow_up.counts.items()}
    recorder.add(keys.outcomes(source), counts, cohort.n_members)
    if not follow_up.n_rates:
        return
    _fit_exponential(recorder, keys.exponential(source), follow_up, seed)
    if cohort.unit is not Unit.TOTAL:  # a sum of tumours does not grow by the law of one
        _fit_power_law(recorder, keys.power_law(source), follow_up, seed)


def _follow_up(cohort: Cohort) -> FollowUp:
    """Read the members' courses, or say why there are none."""
    name = cohort.name
    if not cohort.n_members:
        raise FitError(f"Cohort {name} is empty. `cohortdb cohort show {name}` shows where its patients were left out.")
    if cohort.members["course"].isna().any():
        raise UsageError(f"Cohort {name} was frozen by version 0.1, which kept no later scans. Use the live cohort.")
    follow_up = FollowUp(cohort.members)
    if follow_up.counts[Outcome.NO_LATER_SCAN] == cohort.n_members:
        raise FitError(
            f"No member of cohort {name} has a later scan. The cohort must start before the last scan, as with "
            f"{spelt('scan', 'first')}. The view `lesions` shows which scans are linked."
        )
    return follow_up


def _fit_exponential(recorder: Recorder, key: Key, follow_up: FollowUp, seed: int) -> None:
    rate = stats.median_over_patients(follow_up.courses.rates_per_day(), follow_up.patients, seed)
    estimates = {"growth_rate": rate, "doubling_time": stats.doubling_time(rate)}
    halving_time = stats.halving_time(rate)
    if halving_time.value:
        estimates["halving_time"] = halving_time
    estimates["n_from_diameters"] = Estimate(follow_up.n_rates_from_diameters)
    recorder.add(key, estimates, follow_up.n_rates, units=UNITS)


def _fit_power_law(recorder: Recorder, key: Key, follow_up: FollowUp, seed: int) -> None:
    estimates = {"r": stats.median_over_patients(follow_up.courses.r_cm_per_year(), follow_up.patients, seed)}
    with recorder.attempt(key):
        exponent = stats.fit_growth_exponent(follow_up.courses, follow_up.patients)
        estimates["alpha"] = exponent.alpha
        estimates["n_for_alpha"] = Estimate(exponent.n_lesions)
    recorder.add(key, estimates, follow_up.n_rates, units=UNITS)
