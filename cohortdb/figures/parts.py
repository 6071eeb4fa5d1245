"""What a report is made of."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cohortdb.display import Table
from cohortdb.stats import Estimate

Json = dict[str, Any]


@dataclass(frozen=True)
class Headline:
    """One of the large numbers at the top of a chapter."""

    label: str
    estimate: Estimate
    unit: str = ""
    remark: str = ""


@dataclass(frozen=True)
class Figure:
    """A Plotly figure as plain data."""

    name: str
    title: str
    caption: str
    data: Sequence[Json]
    layout: Json
    paper: str = ""
    """The number of the paper's figure that it corresponds to."""


@dataclass(frozen=True)
class Section:
    """A part of a chapter. `reports/sections/TEMPLATE.html` draws it, and gets the context as `it`."""

    title: str
    template: str
    figures: Sequence[Figure] = ()
    context: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Chapter:
    """The sections of one cohort, or of the report as a whole."""

    title: str
    sections: Sequence[Section]
    subtitle: str = ""
    cohort: str = ""
    """The name of its cohort, if it is about one."""


def results_section(
    title: str,
    lead: str = "",
    *,
    figures: Iterable[Figure | None] = (),
    tables: Iterable[Table] = (),
    notes: Iterable[str] = (),
    **context: object,
) -> list[Section]:
    """Make a section of figures, tables and notes. The list is empty if there is no figure and no row to show."""
    drawn = [figure for figure in figures if figure]
    filled = [table for table in tables if table.rows]
    if not drawn and not filled:
        return []
    return [Section(title, "results", drawn, {"lead": lead, "tables": filled, "notes": list(notes), **context})]
