"""The SQL that makes a cohort's rows out of its patients' outlines: a row per patient, per lesion, or per total.

A cohort's `where` sees these rows beside the clinical columns. So that no name can clash, all that is not a column of
`structure_metrics` is in two structs: `lesions` has the columns of that view, and `lesion_choice` has the rest.
"""

from pathlib import Path
from string import Template

from cohortdb.cohorts.criteria import HasVolume, LesionChoice
from cohortdb.cohorts.rule import Unit
from cohortdb.cohorts.selection import Selection
from cohortdb.lesions.choice import choice_among
from cohortdb.metrics import METRICS, InTotal
from cohortdb.store import literal
from cohortdb.store.views import fixed_views, read_sql

LESION_TYPES = {"lesion_id": "VARCHAR", "scan_number": "INTEGER", "day": "INTEGER", "is_primary": "BOOLEAN"}
CHOICE_TYPES = {
    "n_lesions": "BIGINT",
    "n_scans": "INTEGER",
    "course": "STRUCT(day INTEGER, volume_cm3 DOUBLE, diameter_mm DOUBLE)[]",
}
"""The number of lesions in the row, the number of the patient's scans, and the row's sizes from its scan on."""

_BY_REFERENCE = """REPLACE (
    reference_volume_cm3 AS volume_cm3,
    abs(ellipsoid_volume_cm3 - reference_volume_cm3) / reference_volume_cm3 AS ellipsoid_mismatch
)"""
_REVIEW_OF_TOTAL = {
    "review": "CASE WHEN bool_or(review = 'exclude') OR count(review) = count(*) THEN max(review) END",
    "review_category": "max(review_category) FILTER (review = 'exclude')",
    "flags": "list_sort(list_filter(list_distinct(flatten(list(flags))), lambda flag: flag <> 'vanished'))",
}


def outlines_of(selection: Selection) -> str:
    """Give SQL for every outline of a lesion in a cohort's datasets, with its place among the patient's others."""
    volumes = _BY_REFERENCE if selection.definition[HasVolume].is_by_reference else ""
    outlines = f"""
        FROM structure_metrics JOIN (
            SELECT structure_id, {", ".join(LESION_TYPES)}, has_gone, set_order, size_order FROM lesion_outlines
        ) USING (structure_id)
    """
    return f"SELECT * {volumes} FROM ({selection.once(outlines)}) WHERE {selection.in_datasets}"


def tumour_rows(selection: Selection, outlines: str | None = None) -> str:
    """Give SQL for the rows of every patient who has a GTV. One whose GTVs were all passed over has an empty row.

    They are made of `outlines_of(selection)`, unless other outlines are given.
    """
    choice = selection.definition[LesionChoice]
    template = Template(read_sql(Path(__file__).with_name("tumour_rows.sql")))
    query = template.substitute(
        outlines=outlines or outlines_of(selection),
        is_in_set=_matches("set_label", choice.set),
        is_named=_matches("roi_name", choice.structure),
        choice=choice_among("FROM outlines WHERE is_in_set AND is_named", choice.scan),
        is_counted="is_largest" if choice.unit is Unit.PATIENT else "true",
        member="lesion_id" if choice.unit is Unit.LESION else "pseudonym",
        later_volume=_sum("later.volume_cm3", "later.has_gone"),
        later_diameter=_sum("later.max_diameter_mm", "later.has_gone"),
        members=_totals() if choice.unit is Unit.TOTAL else "FROM counted",
        columns=", ".join(fixed_views()["structure_metrics"].columns),
    )
    return selection.once(query)


def _matches(column: str, pattern: str | None) -> str:
    if pattern is None:
        return "true"
    return f"coalesce(regexp_matches({column}, {literal(pattern)}, 'i'), false)"


def _sum(column: str, has_gone: str = "has_gone") -> str:
    """Add up sizes, in an order that gives the same last digit every time. The sum is unknown if any size is."""
    size = f"CASE WHEN {has_gone} THEN 0 ELSE {column} END"
    return f"CASE WHEN count({size}) = count(*) THEN list_sum(list_sort(list({size}))) END"


def _totals() -> str:
    """Give SQL for each patient's largest lesion, with the sizes of all their lesions together."""
    values = dict(_REVIEW_OF_TOTAL) | {"has_gone": "bool_and(has_gone)"}
    for metric in METRICS:
        if metric.in_total is InTotal.SUM:
            values[metric.name] = _sum(metric.name)
        elif metric.in_total is InTotal.HIGHEST:
            values[metric.name] = (
                f"CASE WHEN bool_and(has_gone OR {metric.name} IS NOT NULL) THEN max({metric.name}) END"
            )
        elif metric.in_total is InTotal.UNKNOWN:
            values[metric.name] = f"any_value({metric.name}) FILTER (false)"  # NULL, of the column's own type
    totals = ", ".join(f"{value} AS total_{name}" for name, value in values.items())
    replaced = ", ".join(f"total_{name} AS {name}" for name in values)
    return f"""
        SELECT counted.* REPLACE ({replaced})
        FROM counted JOIN (SELECT member, {totals} FROM counted GROUP BY member) USING (member) WHERE is_largest
    """
