"""The two sections that show a cohort tumour by tumour: the review, and the table of members."""

from collections.abc import Sequence

from cohortdb.cohorts.cohort import Cohort
from cohortdb.display import Table
from cohortdb.figures.parts import Json, Section
from cohortdb.metrics import METRICS, Metric
from cohortdb.readers.decisions import Category
from cohortdb.reporting.gallery import Tumour, tumours_of


def review_section(cohort: Cohort, cards: Sequence[Json]) -> Section:
    """Make the section in which each tumour can be looked at, and accepted or excluded."""
    reasons_to_exclude = [category for category in Category if category is not Category.CHECKED]
    context = {
        "cohort": cohort.name,
        "cards": cards,
        "categories": reasons_to_exclude,
        "has_outlines": not cohort.is_from_tables,
    }
    return Section("Review", "review", context=context)


def table_section(cohort: Cohort, *, identified: bool) -> Section:
    """Make the table of all tumours, with each metric that has a heading."""
    metrics = [metric for metric in METRICS if metric.heading]
    columns = ["Pseudonym"]
    if identified:
        columns += ["Patient ID", "Structure", "Study date"]
    columns += [str(metric.heading) for metric in metrics]
    columns += ["Rule not passed", "Flags", "Review"]

    def order(tumour: Tumour) -> tuple[bool, str, str]:
        return bool(tumour.stopped_by), tumour.values["patient_id"] if identified else "", tumour.label

    tumours = sorted(tumours_of(cohort), key=order)
    rows = [_row(tumour, metrics, identified=identified) for tumour in tumours]
    table = Table(columns, rows, "Members, and then those left out").without_blank_columns()
    return Section("Members", "results", context={"tables": [table], "is_long": True})


def _row(tumour: Tumour, metrics: Sequence[Metric], *, identified: bool) -> list[object]:
    values = tumour.values
    row: list[object] = [tumour.label]
    if identified:
        row += [values["patient_id"], values["roi_name"], tumour.study_date]
    for metric in metrics:
        value = values[metric.name]
        row.append(None if value is None else round(metric.factor * value, metric.decimals))
    rule = tumour.stopped_by
    row.append(rule.shown(identified=identified) if rule else None)
    row.append(", ".join(values["flags"]).replace("_", " "))
    row.append(values["review"])
    return row
