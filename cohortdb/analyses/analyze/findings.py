"""What a run's numbers mean, and what about them needs attention, in plain sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cohortdb import stats
from cohortdb.analyses.analyze import keys, limits, own_sizes
from cohortdb.analyses.analyze.details import SizeDetails
from cohortdb.analyses.analyze.keys import Variant
from cohortdb.analyses.analyze.pairs import patients_of
from cohortdb.cohorts.rule import Unit
from cohortdb.display import counted
from cohortdb.fitting.analysis import Caution
from cohortdb.fitting.keys import Key, Quantity
from cohortdb.fitting.recorder import FEWEST_TO_FIT
from cohortdb.fitting.run import Run
from cohortdb.literature import PAPER

if TYPE_CHECKING:
    from cohortdb.analyses.analyze import Sizes

_CLEAR_AIC_LEAD = 4.0
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class BetterModel:
    """A distribution that clearly describes some sizes better than the Weibull does."""

    family: type[stats.Family]
    aic_lead: float


def better_model(run: Run, weibull_key: Key) -> BetterModel | None:
    """Find the distribution with the lowest AIC, if it clearly beats this Weibull fit."""
    aics = {}
    for family in stats.families_for_diameters():
        fit = run.fitted.get(keys.of_members(run.fitted, weibull_key.replace(model=family.name)))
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
    """Say if a Weibull fit describes its sizes poorly."""
    if limits.is_for_members_only(run.fitted, weibull_key):
        return [limits.MEMBERS_ONLY_CAUTION]
    better = better_model(run, weibull_key)
    if better:
        claim = f"The {better.family.label} distribution fits these {weibull_key.quantity}s better than the Weibull"
        advice = "so k and λ are only an approximate summary."
        return [Caution(f"{claim} (its AIC is lower by {better.aic_lead:,.0f}), {advice}")]
    p_value = run.value(weibull_key, "p_value")
    if p_value is not None and p_value < _SIGNIFICANCE:
        text = (
            f"These {weibull_key.quantity}s differ from a Weibull distribution (goodness of fit p < {_SIGNIFICANCE}), "
            "but no other distribution fits clearly better."
        )
        return [Caution(text)]
    return []


def findings(sizes: "Sizes") -> Iterator[str]:
    """Quote the members' own sizes, and then the paper's models."""
    yield from of_members(sizes)
    yield from of_weibull(sizes)
    yield from of_volume_law(sizes)


def of_members(sizes: "Sizes") -> Iterator[str]:
    """Quote the members' own sizes, and say what a member is."""
    n_members = sizes.cohort.n_members
    yield from own_sizes.findings(sizes)
    if n_members < FEWEST_TO_FIT:
        state = "has too few members" if n_members else "is empty"
        yield f"The cohort {state}, so nothing was fitted: a fit needs at least {FEWEST_TO_FIT} tumours."
    yield from _what_a_member_is(sizes)


def quoted_weibull(sizes: "Sizes") -> Key:
    """Name the Weibull fit that the findings quote: that of the diameters, or else that of the volumes."""
    diameter = keys.diameter(sizes.source)
    return diameter if keys.of_members(sizes.run.fitted, diameter) in sizes.run.fitted else keys.volume(sizes.source)


def of_weibull(sizes: "Sizes") -> Iterator[str]:
    """Quote the Weibull law."""
    yield from limits.findings(sizes, quoted_weibull(sizes))
    key = keys.quoted(sizes.run.fitted, quoted_weibull(sizes))
    if not sizes.run.value(key, "lambda"):
        return
    shape = sizes.run.get(key, "k")
    scale = sizes.run.get(key, "lambda")
    name = "bias-corrected Weibull fit" if key.variant == Variant.BIAS_CORRECTED else "Weibull fit"
    if key.quantity == Quantity.VOLUME:
        yield f"The {name} of volumes gives k_V = {shape}, λ_V = {scale} cm³."
    else:
        subject = "sums of diameters" if sizes.cohort.unit is Unit.TOTAL else "diameters"
        yield f"The {name} of {subject} gives k = {shape}, λ = {scale} cm."
    if limits.limited_sides(sizes.cohort):
        yield "That fit includes the sizes outside the limits, so its mean and median are not those of the members."


def of_volume_law(sizes: "Sizes") -> Iterator[str]:
    """Quote the law between diameter and volume."""
    key = keys.volume_law(sizes.source)
    free = key.replace(variant=Variant.FREE_PREFACTOR)
    slope = sizes.run.get(free, "m")
    if slope and slope.value:
        yield (
            f"A tumour twice as long has {2**slope.value:.1f} times the volume (8 times if the shape is constant). "
            f"The log-log slope is {slope}."
        )
    m = sizes.run.get(key, "m")
    if not m or not m.value:
        return
    text = f"With κ fixed at 1, as in {PAPER}, m = {m}, which is not the log-log slope"
    kappa = sizes.run.get(free, "kappa")
    if kappa and kappa.value and not (kappa.ci_low or kappa.value) <= 1 <= (kappa.ci_high or kappa.value):
        text += ". The fitted κ differs clearly from 1"
    yield f"{text}."


def _what_a_member_is(sizes: "Sizes") -> Iterator[str]:
    if sizes.cohort.unit is Unit.TOTAL and sizes.has_fits:
        yield (
            "Each size is the sum over a patient's lesions, so no ellipsoids and no diameter-volume relation were "
            "fitted."
        )
    if not sizes.details.shares_patients:
        return
    n_patients = patients_of(sizes.cohort).n_patients
    belong = f"The {sizes.cohort.n_members:,} lesions belong to {counted(n_patients, 'patient')}"
    if n_patients < stats.FEWEST_PATIENTS:
        yield f"{belong}, so nothing was fitted: a fit needs at least {stats.FEWEST_PATIENTS} patients."
    else:
        yield (
            f"{belong}, and the intervals allow for that. The histogram fits and the goodness-of-fit test cannot do "
            "so, and have no intervals and no p-value."
        )


def cautions(sizes: "Sizes") -> Iterator[Caution]:
    """Say what a reader must know before quoting the numbers."""
    run = sizes.run
    diameter = keys.diameter(sizes.source)
    yield from own_sizes.cautions(sizes)
    yield from doubts_about(run, quoted_weibull(sizes))
    yield from map(Caution, sizes.cohort.kind.cautions(sizes.cohort))
    if sizes.has_fits:
        yield from limits.cautions(sizes, quoted_weibull(sizes))
    scale = run.get(diameter, "lambda")
    if scale and scale.value is None:
        yield Caution(
            f"The volume limit removes too much of the distribution to determine λ or the mean. λ is {scale} cm."
        )
    if sizes.cohort.unit is Unit.TOTAL and (sizes.options.m or sizes.options.m_from):
        yield Caution(
            "The given m was not used, because the diameter-volume relation does not apply to sums of lesions."
        )
    if sizes.details.lost_m_from:
        yield Caution(
            f"No volumes were derived, because cohort {sizes.details.lost_m_from} can no longer supply m. Analyze "
            "with --m-from again to see why."
        )
    if any(failure.key.replace(variant=None) == diameter for failure in run.failures):
        yield Caution("The Weibull distribution could not be fitted to the diameters.")
