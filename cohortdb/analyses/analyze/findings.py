"""What a run's numbers mean, and what about them needs attention, in plain sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cohortdb import stats
from cohortdb.analyses.analyze import keys
from cohortdb.analyses.analyze.details import SizeDetails
from cohortdb.analyses.analyze.keys import Variant
from cohortdb.analyses.analyze.pairs import patients_of
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.rule import SIZE_RULES, Unit
from cohortdb.display import counted
from cohortdb.fitting.analysis import Caution
from cohortdb.fitting.keys import Key, Source
from cohortdb.fitting.recorder import FEWEST_TO_FIT
from cohortdb.fitting.run import Run
from cohortdb.stats.estimate import significant

if TYPE_CHECKING:
    from cohortdb.analyses.analyze import Sizes

_CLEAR_AIC_LEAD = 4.0
_SIGNIFICANCE = 0.05
_LARGE_SHARE = 0.1


@dataclass(frozen=True)
class BetterModel:
    """A distribution that clearly describes some sizes better than the Weibull does."""

    family: type[stats.Family]
    aic_lead: float


def better_model(run: Run, weibull_key: Key) -> BetterModel | None:
    """Find the distribution with the lowest AIC, if it clearly beats this Weibull fit."""
    aics = {}
    for family in stats.families_for_diameters():
        fit = run.fitted.get(weibull_key.replace(model=family.name))
        if fit and fit.aic is not None:
            aics[family] = fit.aic
    if stats.Weibull not in aics:
        return None
    best = min(aics, key=lambda family: aics[family])
    lead = aics[stats.Weibull] - aics[best]
    # Lesions that are alike repeat the same evidence, which inflates a lead.
    clear_lead = _CLEAR_AIC_LEAD * SizeDetails.model_validate(run.stored_details).largest_design_effect
    return BetterModel(best, lead) if lead > clear_lead else None


def doubts_about(run: Run, weibull_key: Key) -> list[Caution]:
    """Say if a Weibull fit describes its sizes poorly. The caution is repeated wherever that fit is shown."""
    better = better_model(run, weibull_key)
    if better:
        claim = f"The {better.family.label} law describes these {weibull_key.quantity}s better than the Weibull does"
        advice = "so read k and λ as a summary, not as the true law."
        text = f"{claim} (its AIC is lower by {better.aic_lead:,.0f}), {advice}"
        return [Caution(text, general=f"{claim}, {advice}")]
    p_value = run.value(weibull_key, "p_value")
    if p_value is not None and p_value < _SIGNIFICANCE:
        text = (
            f"These {weibull_key.quantity}s depart from the Weibull law (goodness of fit p < {_SIGNIFICANCE}), "
            "although no other model does clearly better."
        )
        return [Caution(text)]
    return []


def findings(sizes: "Sizes") -> Iterator[str]:
    """Say what the headline fits show."""
    run = sizes.run
    n_members = sizes.cohort.n_members
    if n_members < FEWEST_TO_FIT:
        state = "has too few members" if n_members else "is empty"
        yield f"The cohort {state}, so nothing was fitted: a fit takes at least {FEWEST_TO_FIT} tumours."
    yield from _what_a_member_is(sizes)
    diameter = keys.diameter(sizes.source)
    mean_cm = run.value(diameter, "mean")
    if mean_cm and run.value(diameter, "lambda"):
        subject = "largest diameters"
        average = "diameter"
        if sizes.cohort.unit is Unit.TOTAL:
            subject = "sums of diameters"
            average = "sum"
        yield (
            f"The Weibull fit of the {subject} has shape k = {run.get(diameter, 'k')} and scale "
            f"λ = {run.get(diameter, 'lambda')} cm, which means an average {average} of {significant(mean_cm, 3)} cm."
        )
    m = run.get(keys.volume_law(sizes.source), "m")
    if m and m.value:
        yield (
            f"Volume grows as diameter to the power m = {m}: a tumour twice as long has "
            f"{2**m.value:.1f} times the volume, where a sphere would have 8."
        )
    if sizes.source is Source.REGISTRY:
        yield from _derived_volumes(sizes)
    elif n_members and sizes.cohort.members["volume_cm3"].notna().any():
        yield from _measured_volumes(sizes)
    else:
        yield from _volumes_from_given_m(sizes)


def _what_a_member_is(sizes: "Sizes") -> Iterator[str]:
    if sizes.cohort.unit is Unit.TOTAL and sizes.run.fitted:
        yield "Each size is the sum over a patient's lesions, so no ellipsoids and no volume law were fitted."
    if not sizes.details.shares_patients:
        return
    n_patients = patients_of(sizes.cohort).n_patients
    belong = f"The {sizes.cohort.n_members:,} lesions belong to {counted(n_patients, 'patient')}"
    if n_patients < stats.FEWEST_PATIENTS:
        yield f"{belong}, so nothing was fitted: a fit takes at least {stats.FEWEST_PATIENTS} patients."
    else:
        yield (
            f"{belong}, and the intervals allow for that. The paper's fits and the goodness-of-fit test cannot, "
            "so they have no intervals and no p-value."
        )


def _volumes_from_given_m(sizes: "Sizes") -> Iterator[str]:
    mean = sizes.run.get(keys.derived_volume(sizes.source).replace(variant=Variant.GIVEN_M), "mean")
    if mean and sizes.details.given_law:
        yield f"With the given m = {sizes.details.given_law.m:.3g}, the diameters predict a mean volume of {mean} cm³."


def _measured_volumes(sizes: "Sizes") -> Iterator[str]:
    cohort = sizes.cohort
    derived = keys.derived_volume(sizes.source)
    volume = keys.volume(sizes.source)
    if keys.diameter(sizes.source) not in sizes.run.fitted and sizes.run.value(volume, "lambda"):
        yield (
            f"The Weibull fit of the volumes has shape k_V = {sizes.run.get(volume, 'k')} and scale "
            f"λ_V = {sizes.run.get(volume, 'lambda')} cm³."
        )
    volumes_cm3 = cohort.members["volume_cm3"].dropna()
    measured = f"The members' measured mean volume is {significant(volumes_cm3.mean(), 3)} cm³"
    if len(volumes_cm3) < cohort.n_members:
        measured += f", among the {len(volumes_cm3):,} that have one"
    measured += "."
    predicted = sizes.run.get(derived, "mean")
    if predicted is None:
        yield measured
    elif cohort.n_members < cohort.without_size_limits().n_members:
        yield f"{measured} For all tumours before the size cut, the diameters and m predict {predicted} cm³."
    else:
        yield f"{measured} The diameters and m predict {predicted} cm³."
    with_given_m = sizes.run.get(derived.replace(variant=Variant.GIVEN_M), "mean")
    if with_given_m and sizes.details.given_law:
        yield f"With the given m = {sizes.details.given_law.m:.3g}, they predict {with_given_m} cm³."


def _derived_volumes(sizes: "Sizes") -> Iterator[str]:
    derived = keys.derived_volume(sizes.source)
    mean = sizes.run.get(derived, "mean")
    law = sizes.details.given_law
    if mean and law:
        given = f"m = {law.m:.3g}"
        if sizes.options.m_from:
            given += f" and scatter σ = {law.sigma:.2f} from cohort {sizes.options.m_from}"
        yield f"With {given}, the mean volume is {mean} cm³ and the median {sizes.run.get(derived, 'median')} cm³."
    in_plane = sizes.run.get(derived.replace(variant=Variant.IN_PLANE), "mean")
    if in_plane:
        yield f"If the registry's sizes were measured within one slice, the mean is {in_plane} cm³ instead."


def cautions(sizes: "Sizes") -> Iterator[Caution]:
    """Say what a reader must know before quoting the numbers."""
    run = sizes.run
    diameter = keys.diameter(sizes.source)
    yield from doubts_about(run, diameter)
    yield from doubts_about(run, keys.volume(sizes.source))
    yield from map(Caution, sizes.cohort.kind.cautions(sizes.cohort))
    if run.fitted:
        yield from _large_truncation(sizes.cohort)
    scale = run.get(diameter, "lambda")
    if scale and scale.value is None:
        yield Caution(
            f"The volume cut hides too much of the distribution to determine λ: it is {scale} cm, and no mean follows."
        )
    mean_volume = run.get(keys.derived_volume(Source.REGISTRY), "mean")
    if mean_volume and mean_volume.value is None and mean_volume.ci_low is not None:
        yield Caution(
            'Many sizes are known only as "at least", so the mean volume has only a lower bound. '
            "The fitted diameters above that size, and their mean, are extrapolated."
        )
    rests_on_given_m = keys.derived_volume(Source.REGISTRY)
    if sizes.source is Source.TABLE:
        rests_on_given_m = keys.derived_volume(Source.TABLE).replace(variant=Variant.GIVEN_M)
    if sizes.options.m and run.get(rests_on_given_m, "mean"):
        yield Caution(
            "A bare m has no error and no scatter, so the mean volume is too low and its interval too narrow. "
            "--m-from carries both."
        )
    if sizes.cohort.unit is Unit.TOTAL and (sizes.options.m or sizes.options.m_from):
        yield Caution("The given m was not used, since the volume law does not hold for sums over lesions.")
    if sizes.details.share_below_mu > _LARGE_SHARE:
        yield Caution(
            f"The fitted law puts {sizes.details.share_below_mu:.0%} of diameters under 1 cm, "
            "where the volume law gives more than a sphere's volume."
        )
    if sizes.details.lost_m_from:
        yield Caution(
            f"No volumes are derived any more, since cohort {sizes.details.lost_m_from} can no longer supply m."
        )
    if any(failure.key.replace(variant=None) == diameter for failure in run.failures):
        yield Caution("The Weibull law could not be fitted to the diameters.")


def _large_truncation(cohort: Cohort) -> Iterator[Caution]:
    n_of_any_size = cohort.without_size_limits().n_members
    if cohort.kind.has_patients:  # where a table lacks the size, it is the gap that removes a tumour
        n_of_any_size -= sum(step.n_unknown for step in cohort.attrition if step.rule.key in SIZE_RULES)
    n_removed = n_of_any_size - cohort.n_members
    if n_removed > _LARGE_SHARE * n_of_any_size and n_removed >= cohort.kind.smallest_count_shown:
        yield Caution(
            f"The size limits remove {n_removed / n_of_any_size:.0%} of the tumours. The likelihood fits allow for "
            "that and describe tumours before the cut, so they rest partly on extrapolation; the paper's histogram "
            "fits do not allow for it. The paper's own cut removed only two dogs."
        )
