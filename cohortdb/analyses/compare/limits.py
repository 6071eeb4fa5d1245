"""One size limit for all groups. Under unequal limits, a ratio would compare the limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortdb.analyses.compare.members import Chosen, Members
from cohortdb.cohorts.criteria import SizeLimits, VolumeLimits
from cohortdb.cohorts.samples import MM_PER_CM, recorded_diameters
from cohortdb.errors import FitError
from cohortdb.spelling import spelt
from cohortdb.stats import Cut, Floats

_NEGLIGIBLE_SHARE = 0.02  # of a group's cases; a limit or an ambiguous bin that concerns fewer hardly moves a ratio
_SELDOM_EXCEEDED_MM = 200  # "over 50 mm" is taken to lie within a limit as high as this
_EDGE_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class CommonLimits:
    """The narrowest limits of any group."""

    is_within: Chosen
    text: str
    """The limits in words. Empty if they hardly cut."""


def common_limits(members: Members, groups: Sequence[Chosen]) -> CommonLimits:
    """Hold all groups to the narrowest of their size limits."""
    if members.is_registry:
        return _of_registry(members, [group & members.is_member for group in groups])
    return _of_measured(members)


def _of_measured(members: Members) -> CommonLimits:
    diameters = [cohort.definition[SizeLimits] for cohort in members.cohorts]
    volumes = [cohort.definition[VolumeLimits] for cohort in members.cohorts]
    diameter_mm = _narrowest([Cut(limits.min_size or 0, limits.max_size or np.inf) for limits in diameters])
    volume_cm3 = _narrowest([Cut(limits.min_volume or 0, limits.max_volume or np.inf) for limits in volumes])
    is_within = np.ones(len(members.rows), dtype=bool)
    texts = []
    if not diameter_mm.is_open:
        is_within &= members.rows["max_diameter_mm"].between(*diameter_mm).to_numpy(bool)
        texts.append(f"diameters of {_range_text(*diameter_mm)} mm")
    if not volume_cm3.is_open:
        is_within &= members.rows["volume_cm3"].between(*volume_cm3, inclusive="left").to_numpy(bool)
        texts.append(f"volumes of {_range_text(*volume_cm3)} cm³")
    return CommonLimits(is_within, " and ".join(texts))


def _of_registry(members: Members, groups: Sequence[Chosen]) -> CommonLimits:
    groups = [group for group in groups if group.any()]
    limit_mm = _narrowest([_limits_of_group_mm(members, group) for group in groups])
    low_mm = members.rows["size_low_mm"].to_numpy(float)
    high_mm = members.rows["size_high_mm"].fillna(np.inf).to_numpy(float)
    plausible_mm = min(cohort.definition.plausible_size_mm or _SELDOM_EXCEEDED_MM for cohort in members.cohorts)
    high_mm = np.where(np.isinf(high_mm), np.maximum(low_mm + 1, plausible_mm), high_mm)
    text = f"diameters of {_range_text(math.ceil(limit_mm.low), np.floor(limit_mm.high))} mm"

    straddles = np.zeros(len(low_mm), dtype=bool)
    for edge_mm in limit_mm:
        straddles |= (low_mm < edge_mm) & (edge_mm < high_mm)
    if _matters(members, straddles, groups):
        raise FitError(
            f"The groups have different size limits. They have only {text} in common, but many sizes are recorded as "
            f"a range that lies on both sides of that limit. Give the groups the same {spelt('min_size')} and "
            f"{spelt('max_size')}, at the edges of such ranges."
        )
    middles_mm = (low_mm + high_mm) / 2
    is_within = (middles_mm >= limit_mm.low) & (middles_mm <= limit_mm.high)
    is_asked_for = any(cohort.definition[SizeLimits].given() for cohort in members.cohorts)
    if is_asked_for or _matters(members, ~is_within, groups):
        return CommonLimits(is_within, text)
    return CommonLimits(is_within, "")


def _limits_of_group_mm(members: Members, group: Chosen) -> Cut:
    """Give the narrowest limits that more than a few of a group's cases were under."""
    rows = members.rows[group]
    sample = recorded_diameters(members.cohorts[rows["cohort_number"].iloc[0]], rows)
    low_cm = -_lowest_but_few(-sample.cut_low, sample.count)
    high_cm = _lowest_but_few(sample.cut_high, sample.count)
    return Cut(round(low_cm * MM_PER_CM, _EDGE_DECIMALS), round(high_cm * MM_PER_CM, _EDGE_DECIMALS))


def _lowest_but_few(values: Floats, counts: Floats) -> float:
    order = np.argsort(values)
    shares = np.cumsum(counts[order]) / counts.sum()
    return float(values[order][np.searchsorted(shares, _NEGLIGIBLE_SHARE)])


def _matters(members: Members, is_concerned: Chosen, groups: Sequence[Chosen]) -> bool:
    return any(members.count(group & is_concerned) > _NEGLIGIBLE_SHARE * members.count(group) for group in groups)


def _narrowest(cuts: Sequence[Cut]) -> Cut:
    low = max((float(cut.low) for cut in cuts), default=0.0)
    high = min((float(cut.high) for cut in cuts), default=np.inf)
    if low >= high:
        raise FitError("The size limits of the groups do not overlap, so a ratio would compare only the limits.")
    return Cut(low, high)


def _range_text(low: float, high: float) -> str:
    if math.isinf(high):
        return f"at least {low:g}"
    if not low:
        return f"up to {high:g}"
    return f"{low:g} to {high:g}"
