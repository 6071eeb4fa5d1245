"""A cohort's diameters as the sample that fits take, in cm, with the truncation that its rules made."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cohortdb.cohorts.criteria import SizeLimits
from cohortdb.cohorts.rule import SIZE_RULES, RuleKey
from cohortdb.stats import Cut, Sample

if TYPE_CHECKING:
    from cohortdb.cohorts.cohort import Cohort

MM_PER_CM = 10


def diameter_limits_mm(cohort: "Cohort") -> Cut:
    """Give the true diameters that a cohort of measured tumours admits.

    If a table has whole millimetres, "at least 10" also admits the tumours of 9.5 to 10 mm.
    """
    limits = cohort.definition[SizeLimits]
    if cohort.is_from_tables and (cohort.members["max_diameter_mm"].dropna() % 1 == 0).all():
        return Cut(*limits.recorded_range_mm(plausible_mm=None))
    return Cut(limits.min_size or 0, limits.max_size or np.inf)


def measured_diameters(cohort: "Cohort") -> Sample:
    """Give the exact diameters of the measured tumours that have one."""
    limits_mm = diameter_limits_mm(cohort)
    truncation = Cut(limits_mm.low / MM_PER_CM, limits_mm.high / MM_PER_CM)
    return Sample.exact(cohort.members["max_diameter_mm"].dropna().to_numpy(float) / MM_PER_CM, truncation)


def recorded_diameters(cohort: "Cohort", rows: pd.DataFrame) -> Sample:
    """Give the binned diameters of some of a registry cohort's candidates.

    A bin that straddles a size limit was left out. So for the sizes that were binned in the same way, the truncation
    moves inward to that bin's edge.
    """
    low_limit_mm, high_limit_mm = cohort.definition[SizeLimits].recorded_range_mm(cohort.definition.plausible_size_mm)
    rows = rows.fillna({"size_high_mm": np.inf, "size_limit_mm": np.inf})
    bins = rows.groupby(["binning", "size_low_mm", "size_high_mm", "size_limit_mm"], as_index=False)[["n_cases"]].sum()
    low_mm = bins["size_low_mm"].to_numpy(float)
    high_mm = bins["size_high_mm"].to_numpy(float)
    recode_limit_mm = bins["size_limit_mm"].to_numpy(float) + 0.5

    left_out = _left_out_by_size(cohort)
    lower_edges = _straddling(left_out, low_limit_mm).groupby("binning")["size_high_mm"].max()
    upper_edges = _straddling(left_out, high_limit_mm).groupby("binning")["size_low_mm"].min()
    smallest_mm = lower_edges.reindex(bins["binning"]).fillna(low_limit_mm).to_numpy(float)
    largest_mm = upper_edges.reindex(bins["binning"]).fillna(high_limit_mm).to_numpy(float)
    largest_mm = np.minimum(largest_mm, recode_limit_mm)

    # A bin that was admitted lies within its own truncation. An open one has only to start inside it.
    smallest_mm = np.minimum(smallest_mm, low_mm)
    largest_mm = np.maximum(largest_mm, np.where(np.isinf(high_mm), low_mm + 1, high_mm))
    truncation = Cut(smallest_mm / MM_PER_CM, largest_mm / MM_PER_CM)
    return Sample.binned(low_mm / MM_PER_CM, high_mm / MM_PER_CM, bins["n_cases"].to_numpy(float), truncation)


def _left_out_by_size(cohort: "Cohort") -> pd.DataFrame:
    """Give the candidates of any age whom only a size limit leaves out."""
    of_any_size = cohort.without(RuleKey.AGE, *SIZE_RULES).fillna({"size_high_mm": np.inf})
    admitted = cohort.without(RuleKey.AGE)
    return of_any_size.drop(admitted.index)


def _straddling(bins: pd.DataFrame, limit_mm: float) -> pd.DataFrame:
    return bins[(bins["size_low_mm"] < limit_mm) & (bins["size_high_mm"] > limit_mm)]
