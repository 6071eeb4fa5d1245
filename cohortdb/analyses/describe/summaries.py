"""Counting and summarising the members, as a whole and group by group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cohortdb.analyses.describe.details import Category, DescribeDetails, Group, Level, Number, Quartiles
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.member_table import MemberTable
from cohortdb.cohorts.variables import Variable
from cohortdb.errors import FitError
from cohortdb.fitting import observed
from cohortdb.fitting.keys import SIZE_UNITS
from cohortdb.fitting.recorder import Recorder
from cohortdb.stats import Estimate


class _Part(NamedTuple):
    """The rows of one group, with those that have no size."""

    level: str | None
    rows: pd.DataFrame

    @property
    def members(self) -> pd.DataFrame:
        return self.rows[self.rows["has_size"]]


def summarise(
    recorder: Recorder, cohort: Cohort, table: MemberTable, by: str | None, columns: Sequence[str]
) -> DescribeDetails:
    """Record the sizes of all members and of each group, and give Table 1."""
    if not cohort.n_members:
        raise FitError(f"Cohort {cohort.name} is empty. `cohortdb cohort show {cohort.name}` shows why.")
    grouping = table.variable(by).as_text() if by else None
    parts = [_Part(None, table.rows), *(_parts(table, grouping) if grouping else [])]
    variables = [table.variable(name) for name in dict.fromkeys(columns)]
    return DescribeDetails(
        by=grouping.name if grouping else None,
        groups=[
            Group(level=part.level, n=_count(part.members), n_patients=_n_patients(part.members)) for part in parts
        ],
        sizes=[_size(recorder, cohort, quantity, parts, grouping) for quantity in observed.quantities(table.rows)],
        columns=[
            _number(variable, parts) if variable.is_number else _category(variable, parts) for variable in variables
        ],
        cautions=[grouping.caution] if grouping and grouping.caution else [],
    )


def _parts(table: MemberTable, grouping: Variable) -> list[_Part]:
    parts = [_Part(level, table.rows[grouping.values == level]) for level in grouping.levels()]
    if grouping.values.isna().any():
        parts.append(_Part(None, table.rows[grouping.values.isna()]))
    return parts


def _size(
    recorder: Recorder, cohort: Cohort, quantity: str, parts: Sequence[_Part], grouping: Variable | None
) -> Number:
    groups = []
    for part in parts:
        sizes = observed.Sizes.of(cohort, part.rows, quantity)
        if part is parts[0]:
            sizes.record(recorder)
        elif grouping and part.level is not None:
            sizes.record(recorder, variant=f"{grouping.name}={part.level}")
        quartiles = {name: sizes.estimates[name] for name in ("q1", "median", "q3") if name in sizes.estimates}
        groups.append(Quartiles(n_known=sizes.n_known, n_unknown=sizes.n_unknown, **quartiles))
    return Number(name=quantity.capitalize(), unit=SIZE_UNITS[quantity], groups=groups)


def _number(variable: Variable, parts: Sequence[_Part]) -> Number:
    groups = []
    for part in parts:
        values = np.repeat(variable.values[part.members.index].to_numpy(float), part.members["n_cases"])
        known = values[np.isfinite(values)]
        quartiles = {}
        if len(known):
            numbers = np.quantile(known, [0.25, 0.5, 0.75]).tolist()
            quartiles = dict(zip(("q1", "median", "q3"), map(Estimate, numbers), strict=True))
        groups.append(Quartiles(n_known=len(known), n_unknown=len(values) - len(known), **quartiles))
    return Number(name=variable.name, groups=groups)


def _category(variable: Variable, parts: Sequence[_Part]) -> Category:
    groups = [part.members for part in parts]
    levels = []
    for text in (*variable.levels(), None):
        has_level = variable.values.isna() if text is None else variable.values == text
        with_level = [members[has_level[members.index]] for members in groups]
        if len(with_level[0]):
            levels.append(Level(text=text, n_patients=_n_patients(with_level[0]), counts=list(map(_count, with_level))))
    return Category(name=variable.name, levels=levels)


def _count(rows: pd.DataFrame) -> int:
    return int(rows["n_cases"].sum())


def _n_patients(rows: pd.DataFrame) -> int:
    return rows["pseudonym"].nunique() if "pseudonym" in rows else _count(rows)
