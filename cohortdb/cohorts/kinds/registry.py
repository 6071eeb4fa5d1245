"""Cohorts of registry cases. Like cases are grouped, so that millions of them make few candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from cohortdb.cohorts import conditions
from cohortdb.cohorts.columns import as_sql
from cohortdb.cohorts.criteria import Where
from cohortdb.cohorts.definition import Definition
from cohortdb.cohorts.frozen import Frozen
from cohortdb.cohorts.kinds.base import CohortKind
from cohortdb.cohorts.rule import SIZE_RULES, KindName, Rule, RuleKey
from cohortdb.cohorts.selection import Selection
from cohortdb.cohorts.size_words import is_tumour_size
from cohortdb.errors import UsageError
from cohortdb.file_kinds import FileKind
from cohortdb.spelling import spelt
from cohortdb.store import Connection, identifier, literal
from cohortdb.store.views import View, read_sql
from cohortdb.store.views.registry import exported_columns, registry_view

if TYPE_CHECKING:
    import pandas as pd

    from cohortdb.cohorts.cohort import Cohort
    from cohortdb.stats import Sample

# Cases are grouped by these, and by each rule's outcome.
_GROUPED_BY = {
    "binning": "INTEGER",
    "size_low_mm": "DOUBLE",
    "size_high_mm": "DOUBLE",
    "size_limit_mm": "DOUBLE",
    "age_low": "SMALLINT",
    "age_high": "SMALLINT",
}
_TOTALS = {"n_cases": "BIGINT", "first_year": "SMALLINT", "last_year": "SMALLINT", "cancer": "VARCHAR"}
# Tells apart the ways in which sizes were put into bins: by each table, in whole millimetres, and by coarse codes.
_BINNING = "CASE WHEN size_item = 'table' THEN file_id WHEN size_status = 'exact' THEN 0 ELSE -1 END"
_AGE = "(age_low + coalesce(age_high, age_low)) / 2"
"""The middle of an age band, or the start of an open one."""


class RegistryKind(CohortKind):
    name = KindName.REGISTRY
    file_kind = FileKind.REGISTRY
    data_noun = "registry cases"
    member_noun = "registry case"

    base_view = "registry_cases"
    where_views = ("registry_cases",)
    has_patients = False
    keeps_live_snapshot = True
    smallest_count_shown = 5

    fitted_columns = ("size_low_mm", "size_high_mm", "size_limit_mm", "age_low", "age_high", "n_cases")
    rules_that_fits_ignore = (RuleKey.AGE, *SIZE_RULES)
    rule_of_having_size = RuleKey.SIZED
    row_columns = ("binning", "size_low_mm", "size_high_mm", "size_limit_mm")
    weight = "n_cases"
    order = "ALL"

    def candidate_noun(self, definition: Definition) -> str:
        return "case"

    def rules(self, definition: Definition) -> list[Rule]:
        rules = [rule for criterion in definition.criteria for rule in criterion.for_registry(definition)]
        if len(definition.datasets) > 1:
            rules.insert(0, _counted_once(definition))
        return rules

    def completed(self, connection: Connection, definition: Definition) -> Definition:
        exported_names = {column.name.lower() for column in exported_columns(connection)}
        for condition in definition[Where].where:
            for name in conditions.column_names(condition):
                if name.lower() in exported_names and is_tumour_size(name):
                    raise UsageError(
                        f"A {spelt('where')} on {name} would truncate the sizes, and the fits could not correct for "
                        f"that. Use {spelt('min_size')} or {spelt('max_size')}."
                    )
        return definition

    def can_change_with(self, definition: Definition, dataset: str) -> bool:
        return dataset in definition.datasets or bool(definition[Where].where)  # a condition can read other datasets

    def live_candidates(self, connection: Connection, selection: Selection) -> str:
        # Sizes and ages are kept only where a fit can use them.
        is_used = selection.passes(self.rules_that_fits_ignore)
        grouped_by = [f"CASE WHEN {is_used} THEN {name} END AS {name}" for name in _GROUPED_BY]
        grouped_by += [rule.column for rule in selection.rules]
        return f"""
            SELECT {", ".join(grouped_by)},
                sum(n_cases)::BIGINT AS n_cases, min(year_low) AS first_year, max(year_high) AS last_year,
                if(min(known_cancer) < max(known_cancer), 'several cancers', min(known_cancer)) AS cancer
            FROM ({_cases(selection)}) GROUP BY ALL
        """

    def member_columns(self, connection: Connection, selection: Selection) -> dict[str, str]:
        if selection.frozen:
            raise UsageError(
                f"{selection.name} is a frozen registry cohort, which keeps the sizes and no other columns. "
                f"`cohortdb report {selection.name}` shows the results that it had when it was frozen. For a new "
                "analysis, use the live cohort."
            )
        return {name: identifier(f"case {name}") for name in (*registry_view(connection).columns, "age")}

    def candidates_with(self, connection: Connection, selection: Selection, names: Sequence[str]) -> str:
        if not names:
            return selection.candidates(connection)
        exported = {name.lower() for name in registry_view(connection).columns}
        values = {name: identifier(name) if name.lower() in exported else _AGE for name in names}
        return _cases(selection, *(f"{sql} AS {identifier(f'case {name}')}" for name, sql in values.items()))

    def candidate_types(self, connection: Connection, selection: Selection) -> dict[str, str]:
        return _GROUPED_BY | _TOTALS

    def snapshot_rows(self, connection: Connection, selection: Selection, frozen: Frozen | None) -> str:
        candidates = self.live_candidates(connection, selection)
        return f"SELECT to_json(candidate) AS row_values FROM ({candidates}) AS candidate"

    def views(self, connection: Connection, selection: Selection) -> Iterator[View]:
        """Give the view of a live cohort. A frozen one keeps counts rather than cases, so it has none."""
        if not selection.frozen:
            passes = [selection.in_datasets, *(as_sql(rule.condition) for rule in selection.rules)]
            view = self._members_view(selection, f"SELECT * FROM registry_cases WHERE {' AND '.join(passes)}")
            yield replace(view, columns=registry_view(connection).columns)

    def count(self, rows: "pd.DataFrame") -> int:
        return int(rows["n_cases"].sum())

    def diameters(self, cohort: "Cohort") -> "Sample":
        from cohortdb.cohorts import samples  # imports SciPy

        return samples.recorded_diameters(cohort, cohort.members)

    def methods(self, cohorts: Sequence["Cohort"]) -> Iterator[str]:
        yield (
            "Registry size codes were decoded according to the year of diagnosis and the site. Codes that are not "
            "sizes were left out, and each size was treated as the interval that its code represents."
        )


def _cases(selection: Selection, *more_columns: str) -> str:
    """Give SQL for each case of the datasets, with the rules' outcomes."""
    outcomes = [f"{as_sql(rule.condition)} AS {rule.column}" for rule in selection.rules]
    return f"""
        SELECT size_low_mm, size_high_mm, size_limit_mm, age_low, age_high, n_cases, year_low, year_high,
            coalesce(cancer, declared_cancer, site_recode, site) AS known_cancer,
            {_BINNING} AS binning, {", ".join([*outcomes, *more_columns])}
        FROM registry_cases WHERE {selection.in_datasets}
    """


def _counted_once(definition: Definition) -> Rule:
    """Make the rule that counts once a file that is in several pooled datasets."""
    datasets = ", ".join(map(literal, definition.datasets))
    copies = read_sql(Path(__file__).with_name("pooled_copies.sql")).replace("$datasets", f"({datasets})")
    condition = sa.literal_column(f"file_id NOT IN ({copies})", sa.Boolean)
    return Rule("counted_once", "Not counted in another dataset", condition, is_quiet=True)
