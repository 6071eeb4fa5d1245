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
    is_folded: bool = False
    """Whether only its title shows until the reader opens it."""
    anchor: str = ""
    """Its address within the page, if anything but the contents links to it."""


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
    folded_tables: Iterable[Table] = (),
    notes: Iterable[str] = (),
    is_folded: bool = False,
    **context: object,
) -> list[Section]:
    """Make a section of figures, tables and notes. The list is empty if there is no figure and no row to show."""
    drawn = [figure for figure in figures if figure]
    folded = [table for table in folded_tables if table.rows]
    filled = [table for table in tables if table.rows] + folded
    if not drawn and not filled:
        return []
    context |= {"lead": lead, "tables": filled, "folded_tables": folded, "notes": list(notes)}
    return [Section(title, "results", drawn, context, is_folded)]
