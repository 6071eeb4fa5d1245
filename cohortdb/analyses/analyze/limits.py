"""What the fits may claim beyond a cohort's size limits.

A truncated fit predicts how many tumours the limits removed, and those are among the cohort's candidates. Where they
contradict it, the fit is kept only as a description of the members.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cohortdb import stats
from cohortdb.analyses.analyze import keys
from cohortdb.analyses.analyze.details import DoubtfulShare, Verdict
from cohortdb.analyses.analyze.keys import Variant
from cohortdb.analyses.analyze.pairs import Pairs
from cohortdb.cancers import LARGEST_PLAUSIBLE_MM
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.criteria import SizeLimits, VolumeLimits
from cohortdb.cohorts.rule import SIZE_RULES
from cohortdb.cohorts.samples import recorded_diameters
from cohortdb.errors import CohortDBError
from cohortdb.fitting.analysis import Caution
from cohortdb.fitting.keys import SIZE_UNITS, Key, Method, Quantity, Source
from cohortdb.fitting.recorder import Recorder
from cohortdb.stats.beyond_limits import Extrapolation, Side

if TYPE_CHECKING:
    from cohortdb.analyses.analyze import Sizes

MEMBERS_ONLY_CAUTION = Caution(
    "The Weibull fit is wrong outside the size limits, and the histogram fits ignore those limits. Do not quote k or "
    "λ as a description of all tumours."
)

_LARGE_SHARE = 0.1
_SMALLEST_SHARE_SHOWN = 0.01
_OF_ALL_TUMOURS = ("mean", "median")
"""The estimates that average over the tumours beyond the limits too."""


@dataclass(frozen=True)
class _Check:
    """A fit's prediction, with the numbers of tumours that it must explain."""

    extrapolation: Extrapolation
    n_admitted: int
    n_removed: dict[Side, float]


def check_fits(recorder: Recorder, cohort: Cohort, design_effect: float = 1) -> list[DoubtfulShare]:
    """Check each recorded likelihood fit against the removed tumours, and withhold the claims that they contradict."""
    if not limited_sides(cohort):
        return []
    doubts = []
    for key in list(filter(_is_main_fit, recorder.fitted)):
        check = _check_of_cases(cohort, key) if key.source == Source.REGISTRY else _check_of_tumours(cohort, key)
        wrong = check.extrapolation.contradiction(check.n_admitted, check.n_removed, design_effect)
        if wrong:
            _keep_for_members_only(recorder, key)
            verdict = Verdict.TOO_LARGE if wrong.predicted_share > wrong.true_share else Verdict.TOO_SMALL
            doubts.append(DoubtfulShare(key=key, side=wrong.side, share=wrong.predicted_share, verdict=verdict))
            continue
        for side in limited_sides(cohort):
            if not check.n_removed[side]:
                share = check.extrapolation.predicted_share(side)
                if share > _LARGE_SHARE:
                    doubts.append(DoubtfulShare(key=key, side=side, share=share, verdict=Verdict.UNCHECKED))
    return doubts


def limited_sides(cohort: Cohort) -> list[Side]:
    """Tell on which sides the user set a limit. The largest plausible size is none, since it removes only mistakes."""
    sizes = cohort.definition[SizeLimits]
    volumes = cohort.definition[VolumeLimits]
    sides = []
    if sizes.min_size or volumes.min_volume:
        sides.append(Side.BELOW)
    if sizes.max_size or volumes.max_volume:
        sides.append(Side.ABOVE)
    return sides


def _is_main_fit(key: Key) -> bool:
    is_of_a_size = key.quantity in SIZE_UNITS and key.model in stats.FAMILIES
    return is_of_a_size and key.method == Method.LIKELIHOOD and key.variant is None


def _is_derived_from_weibull(key: Key) -> bool:
    return key.method == Method.DERIVED and key.model in stats.FAMILIES


def _check_of_cases(cohort: Cohort, key: Key) -> _Check:
    members = cohort.members
    unlimited = cohort.without_size_limits()
    possible = recorded_diameters(unlimited, members)  # the same rows, with only the registry's own limits
    extrapolation = Extrapolation.of_sample(
        stats.FAMILIES[key.model], cohort.diameters(), stats.Cut(possible.cut_low, possible.cut_high)
    )

    plausible_mm = cohort.definition.plausible_size_mm
    removed = unlimited.members.drop(members.index)
    removed = removed[removed["size_low_mm"] < (plausible_mm or LARGEST_PLAUSIBLE_MM) + 0.5]
    removed = removed[removed["binning"].isin(members["binning"])]  # the fit predicts nothing for other tables
    # A bin that straddles a limit lies beyond the cut, which has moved inward to its edge.
    low_limit_mm, _ = cohort.definition[SizeLimits].recorded_range_mm(plausible_mm)
    is_below = removed["size_low_mm"] < low_limit_mm
    rows_beyond = {Side.BELOW: removed[is_below], Side.ABOVE: removed[~is_below]}
    n_removed = {side: float(cohort.kind.count(rows_beyond[side])) for side in limited_sides(cohort)}
    return _Check(extrapolation, cohort.n_members, n_removed)


def _check_of_tumours(cohort: Cohort, key: Key) -> _Check:
    family = stats.FAMILIES[key.model]
    quantity = Quantity(key.quantity)
    admitted = Pairs.of(cohort, Source(key.source), needs=quantity)
    model = admitted.joint_model(family, quantity)
    if model:
        extrapolation = Extrapolation.of_pairs(model)
    else:
        extrapolation = Extrapolation.of_sample(family, admitted.sample(quantity))

    everyone = Pairs.of(cohort.without_size_limits(), Source(key.source), needs=quantity)
    is_below = {
        Quantity.DIAMETER: everyone.diameters_cm < admitted.diameter_cut.low,
        Quantity.VOLUME: everyone.volumes_cm3 < admitted.volume_cut.low,
    }
    is_above = {
        Quantity.DIAMETER: everyone.diameters_cm > admitted.diameter_cut.high,
        Quantity.VOLUME: everyone.volumes_cm3 >= admitted.volume_cut.high,
    }
    # The fitted size decides a tumour's side. The other one does only if that was admitted.
    other = Quantity.VOLUME if quantity is Quantity.DIAMETER else Quantity.DIAMETER
    n_removed = {
        Side.BELOW: float(np.sum(is_below[quantity] | (is_below[other] & ~is_above[quantity]))),
        Side.ABOVE: float(np.sum(is_above[quantity] | (is_above[other] & ~is_below[quantity]))),
    }
    return _Check(extrapolation, admitted.n, n_removed)


def _keep_for_members_only(recorder: Recorder, key: Key) -> None:
    """Give a fit the variant `members_only`, and drop its averages, its variants and the volumes derived from it."""
    fit = recorder.fitted[key]
    estimates = {name: estimate for name, estimate in fit.estimates.items() if name not in _OF_ALL_TUMOURS}
    for other in list(recorder.fitted):
        follows_from_it = _is_derived_from_weibull(other) and key == keys.diameter(other.source)
        if follows_from_it or other.replace(variant=None) == key:
            del recorder.fitted[other]
    if estimates:
        recorder.fitted[key.replace(variant=Variant.MEMBERS_ONLY)] = replace(fit, estimates=estimates)


def is_for_members_only(fitted: Container[Key], key: Key) -> bool:
    """Tell whether the removed tumours contradict a fit."""
    return key.replace(variant=Variant.MEMBERS_ONLY) in fitted


def refuse_if_withheld(sizes: "Sizes", key: Key) -> None:
    """Explain why there is no such fit, if the removed tumours contradict it or the fit that it follows from."""
    origin = keys.diameter(key.source) if _is_derived_from_weibull(key) else key.replace(variant=None)
    if key not in sizes.run.fitted and is_for_members_only(sizes.run.fitted, origin):
        raise CohortDBError(
            f"The tumours outside the size limits of cohort {sizes.cohort.name} contradict its {origin}. Define the "
            f'cohort without those limits. variant="{Variant.MEMBERS_ONLY}" gives the curve that fits the members.'
        )


def findings(sizes: "Sizes", weibull_key: Key) -> Iterator[str]:
    """Say why a contradicted fit is not quoted."""
    for doubt in sizes.details.doubtful_shares:
        if doubt.key == weibull_key and doubt.verdict is not Verdict.UNCHECKED:
            truth = "fewer" if doubt.verdict is Verdict.TOO_LARGE else "more"
            yield (
                f"{_claim(doubt)}, but the data have clearly {truth} there. So it describes the members only. To get "
                "k and λ of all tumours, define the cohort without the limit."
            )


def cautions(sizes: "Sizes", weibull_key: Key) -> Iterator[Caution]:
    """Say how far a fit that is quoted rests on extrapolation."""
    if is_for_members_only(sizes.run.fitted, weibull_key):
        return
    for doubt in sizes.details.doubtful_shares:
        if doubt.key == weibull_key:
            yield Caution(
                f"{_claim(doubt)}. The data have none there, so this could not be checked. Keep the limit only if the "
                "data were already truncated at that size."
            )
    cohort = sizes.cohort
    n_of_any_size = cohort.without_size_limits().n_members
    if cohort.kind.has_patients:  # where a table lacks the size, it is the gap that removes a tumour
        n_of_any_size -= sum(step.n_unknown for step in cohort.attrition if step.rule.key in SIZE_RULES)
    n_removed = n_of_any_size - cohort.n_members
    if n_removed > _LARGE_SHARE * n_of_any_size and n_removed >= cohort.kind.smallest_count_shown:
        yield Caution(
            f"The size limits remove {n_removed / n_of_any_size:.0%} of the tumours. The likelihood fits allow for "
            "this truncation and describe tumours of all sizes, so they are partly extrapolated. The histogram fits "
            "do not allow for it."
        )


def _claim(doubt: DoubtfulShare) -> str:
    share = f"{doubt.share:.0%} of"
    if doubt.share < _SMALLEST_SHARE_SHOWN:
        share = "almost no"
    elif doubt.share > 1 - _SMALLEST_SHARE_SHOWN:
        share = "almost all"
    return f"The Weibull fit of {doubt.key.quantity}s predicts {share} tumours {doubt.side} the size limit"
