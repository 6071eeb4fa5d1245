"""Survival in sentences: what was found, what needs attention, and how it was done. None holds a count of members."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cohortdb.analyses.survival import keys
from cohortdb.analyses.survival.sizes import WIDEST_RANGE
from cohortdb.display import column_label, joined
from cohortdb.fitting.keys import Key
from cohortdb.literature import Work
from cohortdb.stats import Estimate
from cohortdb.stats.survival import FEWEST_FOR_CHI_SQUARE, N_PERMUTATIONS

if TYPE_CHECKING:
    from cohortdb.analyses.survival import Survival


def title(survival: "Survival") -> str:
    """Name the section, so that it differs from those of the cohort's other runs."""
    details = survival.details
    text = f"Size and survival: {column_label(details.time_column)}"
    if details.adjustments:
        text += f", adjusted for {joined(details.adjustments)}"
    return text


def finding(survival: "Survival") -> str:
    """Say how the hazard changes with size."""
    details = survival.details
    subject = f"the hazard of the event ({details.event})"
    alone = survival.run.get(survival.cox_key(details.quantity, is_adjusted=False), "hazard_ratio")
    adjusted = survival.run.get(survival.cox_key(details.quantity, is_adjusted=True), "hazard_ratio")
    if not alone:
        return f"No hazard ratio for the event ({details.event}) could be estimated."
    text = f"For each doubling of {details.quantity}, {subject} is multiplied by {alone}"
    if details.adjustments and adjusted:
        text += f", or by {adjusted} when adjusted for {joined(details.adjustments)}"
    last = adjusted or alone
    if last.ci_low and last.ci_high and last.ci_low <= 1 <= last.ci_high:
        text += ", which does not differ clearly from 1"
    return f"{text}."


def cautions(survival: "Survival") -> Iterator[str]:
    """Say what a reader must know before quoting the results."""
    details = survival.details
    yield from _about_withheld_values(survival)
    yield from _about_proportional_hazards(survival)
    if survival.cohort.kind.has_patients and (survival.cohort.members["scan_number"] > 1).any():
        yield (
            "Some sizes are from a later scan, which only patients who lived until then could have. "
            f"{details.time_column} must be measured from that scan. Otherwise the results have immortal time bias."
        )
    yield from details.cautions


def _about_withheld_values(survival: "Survival") -> Iterator[str]:
    names_of_reason = defaultdict(list)
    for failure in survival.run.failures:
        names_of_reason[failure.reason].append(_fit_name(failure.key))
    for reason, names in names_of_reason.items():
        if len(names) > len(survival.details.models):
            names = ["hazard ratio", "log-rank test"]
        yield f"No {' or '.join(names)} is given: {reason}."


def _about_proportional_hazards(survival: "Survival") -> Iterator[str]:
    keys_of_trend = defaultdict(list)
    for model in survival.details.models:
        change = survival.run.value(model.key, "early_over_late")
        if model.is_clearly_not_proportional and change:
            keys_of_trend["falls" if change > 1 else "rises"].append(model.key)
    for trend, changing in keys_of_trend.items():
        subject = "the " + " and the ".join(map(_fit_name, changing))
        if len(changing) > 1:
            subject = f"each of {subject}"
        if len(changing) == len(survival.details.models):
            subject = "the hazard ratio"
        yield f"Hazards are not proportional: {subject} {trend} with time, so it is an average over this follow-up."


def methods(results: Sequence["Survival"]) -> Iterator[str]:
    """Describe only the fits that these results hold."""
    if not results:
        return
    quantities = " or ".join(sorted({survival.details.quantity for survival in results}))
    groups = f"in thirds of {quantities}, with tied sizes kept in one group"
    if all(len(survival.details.groups) == 1 for survival in results):
        groups = "for all sizes together"
    yield (
        f"Survival was estimated by the Kaplan-Meier method {Work.KAPLAN_MEIER} {groups}. Medians have "
        f"Brookmeyer-Crowley intervals {Work.BROOKMEYER_CROWLEY} on the log-log scale."
    )
    if any(survival.cohort.kind.smallest_count_shown > 1 for survival in results):
        yield "A registry's counts are shown rounded to multiples of 5. The estimates used the exact counts."
    n_tested = [sum(group.n for group in survival.details.groups) for survival in results if survival.log_rank]
    if n_tested:
        yield "The groups were compared by the log-rank test."
    if any(n < FEWEST_FOR_CHI_SQUARE for n in n_tested):
        yield (
            f"In cohorts of fewer than {FEWEST_FOR_CHI_SQUARE} members, its p-value came from {N_PERMUTATIONS:,} "
            "permutations."
        )
    models = [(survival, key) for survival in results for key in survival.run.fitted if key.model == keys.COX]
    if models:
        yield (
            f"Hazard ratios per doubling come from Cox's model {Work.COX} in log₂ of "
            f"{' or '.join(sorted({key.quantity for _, key in models}))}, with Efron's treatment of ties {Work.EFRON} "
            "and Wald's intervals and tests. Proportional hazards were checked by a score test of the first half of "
            "the events against the second."
        )
    yield from dict.fromkeys(
        f"In {survival.cohort.title}, the model of {survival.details.time_column} was also adjusted for "
        f"{joined(survival.details.adjustments)}."
        for survival, key in models
        if key.variant
    )
    if models and any(survival.details.has_ranges for survival in results):
        yield (
            "A size that was recorded as a range entered Cox's model as the geometric mean of its limits, unless the "
            f"range was open-ended or spanned more than a factor of {WIDEST_RANGE}."
        )
    if any(survival.details.n_left_out for survival in results):
        yield "Each estimate used the members for whom all its values were known."


def median_text(median: Estimate) -> str:
    """Write a median time with its interval. Survival may never fall that far."""

    def written(time: float | None) -> str:
        return "not reached" if time is None else f"{time:.5g}"

    if median.ci_low is None:
        return written(median.value)
    return f"{written(median.value)} ({written(median.ci_low)} to {written(median.ci_high)})"


def _fit_name(key: Key) -> str:
    if key.model != keys.COX:
        return "log-rank test"
    name = f"hazard ratio for {key.quantity}"
    return f"adjusted {name}" if key.variant else name
