"""The base class of every analysis. The class does the fitting, and an instance is the result that users get back."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import pandas as pd
from pydantic import BaseModel

from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.member_table import MemberTable
from cohortdb.display import Block, Blocks, Note, Result, Table, counted, wrapped
from cohortdb.errors import CohortDBError
from cohortdb.figures.disclosure import Disclosure
from cohortdb.figures.parts import Headline, Section, results_section
from cohortdb.fitting.keys import Key
from cohortdb.fitting.recorder import Recorder
from cohortdb.fitting.run import Run
from cohortdb.options import Options
from cohortdb.stats import Estimate

OptionsT = TypeVar("OptionsT", bound=Options)
DetailsT = TypeVar("DetailsT", bound=BaseModel)
AnalysisT = TypeVar("AnalysisT", bound="Analysis[Any, Any]")


class NoDetails(BaseModel, frozen=True):
    """For an analysis whose estimates are all that it stores."""


class Role(IntEnum):
    """What an analysis is for. A report has their sections in this order."""

    DESCRIPTION = 1
    QUESTION = 2
    MODEL = 3


class Caution(str):
    """Something that a reader must know about a result."""


@dataclass(frozen=True)
class Request(Generic[OptionsT]):
    """All that a fit may look at."""

    cohort: Cohort
    options: OptionsT
    inputs: Mapping[str, Cohort]
    """The other cohorts that the options name, by the option's keyword."""
    lost_inputs: Mapping[str, str] = field(default_factory=dict)
    """The names of other cohorts that an earlier run used and that can no longer be used, by the option's keyword."""
    tables: Mapping[str, MemberTable] = field(default_factory=dict)
    """The members with the columns that the analysis asked for, by the name of their cohort."""

    @property
    def table(self) -> MemberTable:
        """The cohort's own members with those columns."""
        return self.tables[self.cohort.name]

    @property
    def input_tables(self) -> dict[str, MemberTable]:
        """The same for the other cohorts, by the option's keyword."""
        return {keyword: self.tables[other.name] for keyword, other in self.inputs.items()}


@dataclass(frozen=True)
class Page:
    """One cohort's place in a report."""

    cohort: Cohort
    results: Sequence["Analysis[Any, Any]"]
    disclosure: Disclosure
    is_alone: bool
    """Whether the report has no other cohort."""
    drawn_contours: Collection[str]
    """The hashes of the outlines that the report can draw."""
    all_results: Sequence["Analysis[Any, Any]"] = ()
    """The results of every cohort in the report."""

    def result(self, analysis: type[AnalysisT]) -> AnalysisT:
        """Give this cohort's result of an analysis."""
        return next(result for result in self.results if isinstance(result, analysis))


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(Result, Generic[OptionsT, DetailsT]):
    """An analysis of a cohort. Only `fit` must be written; the other methods add what it shows."""

    kind: ClassVar[str]
    """Its name in `fit_runs`, which must outlast releases."""
    version: ClassVar[str] = "1"
    """Raise this when its results or its details change. Its earlier runs are then stale."""
    options_model: ClassVar[type[Options]] = Options
    details_model: ClassVar[type[BaseModel]] = NoDetails
    is_always_run: ClassVar[bool] = False
    """Whether a study or a report runs it on every cohort, without being asked."""
    role: ClassVar[Role] = Role.QUESTION

    cohort: Cohort
    run: Run

    @classmethod
    @abstractmethod
    def fit(cls, request: Request[OptionsT], recorder: Recorder) -> DetailsT:
        """Give the estimates to the recorder, and return whatever else is to be stored. It must name no patient."""

    @classmethod
    def columns(cls, options: OptionsT) -> Sequence[str] | None:
        """Name the members' columns that `request.table` is to have. Its runs go stale when those change.

        With no names, the table has the sizes, and those whose size is unknown. With None, there is no table.
        """
        return None

    @classmethod
    def check(cls, cohort: Cohort) -> None:
        """Refuse a cohort that it is not made for, before any column is looked for."""

    @classmethod
    def topic(cls, options: OptionsT) -> str:
        """Say what a run is about, such as a column. It takes the place of only those runs that have the same topic."""
        return ""

    @cached_property
    def options(self) -> OptionsT:
        """The options that the run was made with."""
        return cast("OptionsT", self.options_model.model_validate(self.run.stored_options))

    @cached_property
    def details(self) -> DetailsT:
        """What `fit` returned."""
        return cast("DetailsT", self.details_model.model_validate(self.run.stored_details))

    @property
    def fits(self) -> pd.DataFrame:
        """Every estimate, with the columns of `fit_results`."""
        rows = pd.DataFrame([_columns_of(parameter) for parameter in self.run.parameters])
        return rows.drop(columns=["run_id", "position"], errors="ignore")

    @property
    def findings(self) -> list[str]:
        """What the numbers mean, in sentences."""
        return []

    @property
    def answers(self) -> list[str]:
        """The findings that open a report. Its sections do not repeat them."""
        return self.findings

    @property
    def cautions(self) -> list[Caution]:
        """What about the numbers needs attention."""
        return []

    @property
    def cohort_cautions(self) -> list[Caution]:
        """The cautions that open a report, since they concern the whole cohort. Its sections show the others."""
        return []

    def tables(self) -> Iterable[Table]:
        """Give the tables to print. Empty ones are left out."""
        rows = []
        for fit in self.run.fitted.values():
            rows += [[name, estimate, fit.units.get(name)] for name, estimate in fit.estimates.items()]
        return [Table(["Parameter", "Estimate", "Unit"], rows, self.kind.capitalize())]

    def main_tables(self) -> Iterable[Table]:
        """Give the tables that are printed without --all."""
        return self.tables()

    def headlines(self) -> Iterable[Headline]:
        """Give the few numbers that open the cohort's chapter of a report."""
        return []

    def sections(self, page: Page) -> Iterable[Section]:
        """Give its sections of the cohort's chapter."""
        return results_section(self.kind.capitalize(), tables=self.tables(), notes=self.failures())

    @classmethod
    def overview(cls, pages: Sequence[Page]) -> Iterable[Section]:
        """Give the sections that set several cohorts side by side."""
        return []

    @classmethod
    def methods(cls, results: Sequence[Self]) -> Iterable[str]:
        """Give the sentences of its methods paragraph, from what was really run."""
        return []

    def failures(self) -> list[str]:
        """Say why each failed fit gave no value."""
        return [str(failure) for failure in self.run.failures]

    def opening(self) -> str:
        """Give the first line to print."""
        legend = " Brackets show 95% intervals." if self.run.fitted else ""
        return f"Cohort {self.cohort.name}: {counted(self.cohort.n_members, 'tumour')}.{legend}"

    def next_step(self) -> str:
        """Give the last line to print."""
        return f"Next: cohortdb report {self.cohort.name}"

    def blocks(self) -> Iterator[Block]:
        return self._blocks(self.main_tables(), [] if self.run.fitted else self.failures())

    def in_full(self) -> Result:
        """Give the result with every table, and with the fits that failed."""
        return Blocks(list(self._blocks(self.tables(), self.failures())))

    def _blocks(self, tables: Iterable[Table], failures: Sequence[str]) -> Iterator[Block]:
        yield wrapped([self.opening(), *self.findings])
        yield from (table for table in tables if table.rows)
        if failures or self.cautions:
            yield wrapped([*failures, *self.cautions])
        yield Note(self.next_step())

    def require(self, key: Key, parameter: str) -> Estimate:
        """Give one estimate, or raise an error that says that there is none."""
        estimate = self.run.get(key, parameter)
        if estimate is None:
            raise CohortDBError(
                f"Cohort {self.cohort.name} has no {parameter} from a {key}. `.fits` lists what it has."
            )
        return estimate


AnyAnalysis = Analysis[Any, Any]


def _columns_of(record: Any) -> dict[str, object]:
    return {name: getattr(record, name) for name in record.__table__.columns.keys()}  # noqa: SIM118
