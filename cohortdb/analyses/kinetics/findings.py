"""Growth between scans in sentences: what was found, what needs attention, and how it was done."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cohortdb import stats
from cohortdb.analyses.kinetics import keys
from cohortdb.analyses.kinetics.follow_up import Outcome
from cohortdb.cohorts.rule import SIZE_RULES
from cohortdb.display import counted

if TYPE_CHECKING:
    from cohortdb.analyses.kinetics import Kinetics

_LARGE_SHARE = 0.1
_VERBS = {
    Outcome.GREW: "grew",
    Outcome.UNCHANGED: "did not change",
    Outcome.SHRANK: "shrank",
    Outcome.VANISHED: "vanished",
    Outcome.NOT_COMPARABLE: "could not be compared",
    Outcome.NO_LATER_SCAN: "had no later scan",
}


def answers(kinetics: "Kinetics") -> Iterator[str]:
    """Say what became of the members, and how fast."""
    counts = [f"{n:,} {_VERBS[outcome]}" for outcome, n in kinetics.follow_up.counts.items() if n]
    members = counted(kinetics.cohort.n_members, kinetics.noun)
    if kinetics.is_of_sums:
        members = f"the summed lesions of {members}"
    yield f"Of {members}, {', '.join(counts)}."
    if not kinetics.follow_up.n_rates:
        yield "None has a size above zero on two different days, so no rate was fitted."
        return
    yield _pace(kinetics.growth_rate)


def findings(kinetics: "Kinetics") -> Iterator[str]:
    """Give the answers, and then the power law."""
    yield from answers(kinetics)
    power_law = keys.power_law(kinetics.source)
    r = kinetics.run.get(power_law, "r")
    if r:
        yield f"If dV/dt = r V^α with α = 2/3, the median r is {r} cm/year."
    alpha = kinetics.run.get(power_law, "alpha")
    if alpha:
        yield (
            f"The fitted exponent is α = {alpha}. It is 1 for exponential growth, and 2/3 if the diameter grows at a "
            "constant rate."
        )


def _pace(rate: stats.Estimate) -> str:
    doubling_time = stats.doubling_time(rate)
    halving_time = stats.halving_time(rate)
    if doubling_time.value:
        text = f"At the median rate, a volume doubles in {doubling_time} days."
    elif halving_time.value:
        text = f"The median rate is negative, so there is no doubling time: a volume halves in {halving_time} days."
    else:
        return "The median rate is zero, so there is no doubling time."
    if rate.ci_low is not None and rate.ci_high is not None and rate.ci_low <= 0 <= rate.ci_high:
        text += " The rate's interval includes zero, so that time has no upper limit."
    return text


def cautions(kinetics: "Kinetics") -> Iterator[str]:
    """Say what a reader must know before quoting the rates."""
    follow_up = kinetics.follow_up
    n_not_comparable = follow_up.counts[Outcome.NOT_COMPARABLE]
    if n_not_comparable:
        yield (
            f"{counted(n_not_comparable, kinetics.noun)} could not be compared. A comparison needs two volumes, or "
            "two diameters, above zero and on different known days."
        )
    members = kinetics.cohort.members.dropna(subset="course")
    n_missing = int((members["course"].map(len) <= members["n_scans"] - members["scan_number"]).sum())
    if n_missing:
        yield (
            f"A later scan of the patient has no size for {counted(n_missing, kinetics.noun)}. A lesion counts as "
            "vanished only if a table gives it a size of 0. If some have disappeared, the rates are too high."
        )
    if follow_up.n_rates:
        yield from _cautions_about_rates(kinetics)


def _cautions_about_rates(kinetics: "Kinetics") -> Iterator[str]:
    follow_up = kinetics.follow_up
    yield "Treated lesions do not show natural growth. These rates include the effect of any treatment."
    if follow_up.n_rates_from_diameters:
        text = (
            f"Diameters were used for {follow_up.n_rates_from_diameters:,} of {counted(follow_up.n_rates, 'rate')}, "
            "with volume taken as proportional to d³."
        )
        if not kinetics.is_of_sums:
            text += " Their r is that of a sphere, which overestimates the growth of a flat or long lesion."
        yield text
    if follow_up.n_vanished_without_rate:
        yield (
            f"The medians leave out {counted(follow_up.n_vanished_without_rate, kinetics.noun)} that vanished before "
            "a second size was measured, so they are biased towards growth."
        )
    n_come_back = sum(lesion.has_come_back for lesion in follow_up.lesions)
    if n_come_back:
        yield f"{counted(n_come_back, kinetics.noun)} reappeared after a size of zero. The rates leave those zeros out."
    n_shrinking = (follow_up.rates_per_day < 0).sum()
    if kinetics.run.get(keys.power_law(kinetics.source), "alpha") and n_shrinking > _LARGE_SHARE * follow_up.n_rates:
        yield "Many of these lesions shrink, so α describes their response as well as their growth."
    if any(step.rule.key in SIZE_RULES and step.n_failed for step in kinetics.cohort.attrition):
        yield "A size limit favours lesions whose first size was measured too large or too small, which biases rates."
    if kinetics.growth_rate.ci_low is None:
        yield f"There are no intervals and no α. These need at least {stats.FEWEST_PATIENTS} patients with a rate."
    if kinetics.is_of_sums:
        yield "r and α describe single tumours, so they are not given for sums over lesions."


def methods(results: Sequence["Kinetics"]) -> Iterator[str]:
    """Describe only the fits that these results hold."""
    fitted = [kinetics for kinetics in results if kinetics.follow_up.n_rates]
    if not fitted:
        return
    parameters = {row.parameter for kinetics in fitted for row in kinetics.run.parameters}
    yield (
        "Each member's specific growth rate was the least-squares slope of ln V against time, over its sizes above "
        "zero, and the doubling time is ln 2 divided by the median rate. A member whose last size was zero was "
        "counted as vanished."
    )
    if "r" in parameters:
        yield "Each lesion's r was the slope of 3 V^(1/3)."
    if any(kinetics.growth_rate.ci_low is not None for kinetics in fitted):
        yield "Intervals of the medians come from resampling patients."
    if "alpha" in parameters:
        yield (
            "A common α of dV/dt = r V^α was fitted by least squares in ln V, with a size and a rate for each "
            "lesion. Its interval is a profile interval, widened by a jackknife over patients where a patient has "
            "several lesions."
        )
    by_diameter = [kinetics.cohort.title for kinetics in fitted if kinetics.follow_up.n_rates_from_diameters]
    if by_diameter:
        yield f"In {' and '.join(by_diameter)}, members without two volumes were treated as spheres."
