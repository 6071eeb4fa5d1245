"""What a report is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cohortdb.analysis.record import Run
from cohortdb.analysis.results import Analysis, Growth
from cohortdb.cohorts.cohort import Cohort
from cohortdb.reporting.disclosure import Disclosure

Json = dict[str, Any]


@dataclass(frozen=True)
class Subject:
    """A cohort with its stored results, and what may be shown of it."""

    analysis: Analysis
    growth: Growth | None
    disclosure: Disclosure
    remarks: Sequence[str] = ()

    @property
    def cohort(self) -> Cohort:
        return self.analysis.cohort

    @property
    def run(self) -> Run:
        return self.analysis.run

    @property
    def name(self) -> str:
        return self.cohort.name


@dataclass(frozen=True)
class Figure:
    """A Plotly figure as plain data. `paper` is the paper's figure that it corresponds to."""

    name: str
    title: str
    caption: str
    data: Sequence[Json]
    layout: Json
    paper: str = ""


@dataclass(frozen=True)
class Section:
    """Drawn by `reports/sections/TEMPLATE.html`, which gets the section itself."""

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
