"""Each group's counts and its own sizes."""

import numpy as np
import pandas as pd

from cohortdb import stats
from cohortdb.analyses.compare.details import FEWEST_IN_GROUP, Group, Summary
from cohortdb.analyses.compare.members import Chosen, Members
from cohortdb.cohorts.variables import Variable
from cohortdb.fitting.keys import Quantity
from cohortdb.stats.summary import observed_in_bins

UNKNOWN = "Unknown"

_MOST_STEPS = 40
_CASES_IN_STEP = 10  # a registry's curve has steps so coarse that no small count can be read from it


def rows_by_level(groups: Variable) -> dict[str, Chosen]:
    """Mark the rows of each group, in the groups' order."""
    codes, present = pd.factorize(groups.values)
    code_of = {level: code for code, level in enumerate(present)}
    return {level: codes == code_of[level] for level in groups.levels() if level in code_of}


def describe_group(
    members: Members, quantity: Quantity, label: str, is_in_group: Chosen, is_shown: Chosen, is_used: Chosen
) -> Group:
    """Count a group's rows, and summarise the sizes of those that `is_shown` marks."""
    has_size = members.has(quantity)
    is_shown = is_in_group & has_size & is_shown
    summary = None
    position = None
    if members.count_patients(is_shown) >= FEWEST_IN_GROUP:
        summary = _summary(members, quantity, is_shown)
        if members.by.is_number:
            position = float(np.average(members.by.values[is_shown], weights=members.rows["n_cases"][is_shown]))
    return Group(
        label=label,
        n_with_size=members.count(is_in_group & has_size),
        n_unknown_size=members.count(is_in_group & ~has_size),
        n_patients=members.count_patients(is_in_group),
        n_used=members.count(is_in_group & is_used),
        summary=summary,
        position=position,
    )


def describe_ungrouped(members: Members, quantity: Quantity) -> Group:
    """Count the rows for which the column is unknown."""
    nobody = np.zeros(len(members.rows), dtype=bool)
    return describe_group(members, quantity, UNKNOWN, members.by.values.isna().to_numpy(), nobody, nobody)


def _summary(members: Members, quantity: Quantity, is_chosen: Chosen) -> Summary:
    if members.is_registry:
        sample = members.pooled_bins(is_chosen)
        diameters = stats.ModelFree.of(sample)
        estimates = observed_in_bins(diameters)
        shares = _even_shares(sample.n // _CASES_IN_STEP)
        sizes = np.array(list(map(diameters.quantile, shares)))
    else:
        sample = members.sample(quantity, is_chosen)
        estimates = stats.observed(sample, members.patients(is_chosen))
        shares = _even_shares(sample.n)
        sizes = np.quantile(sample.low, shares, method="hazen")
    curve = [(float(f"{size:.3g}"), share) for size, share in zip(sizes, shares.tolist(), strict=True) if size > 0]
    return Summary(
        q1=estimates["q1"],
        median=estimates["median"],
        q3=estimates["q3"],
        geometric_mean=estimates["geometric_mean"],
        curve=curve,
    )


def _even_shares(n_steps: int) -> stats.Floats:
    n_steps = min(n_steps, _MOST_STEPS)
    return (np.arange(n_steps) + 0.5) / n_steps
