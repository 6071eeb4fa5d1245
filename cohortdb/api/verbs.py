"""`CohortDB`. Each verb imports what it needs, so that a small one starts quickly."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from cohortdb import analyses
from cohortdb.api import queries
from cohortdb.api.session import Session, changing
from cohortdb.calls import as_path, as_text, checked_calls
from cohortdb.display import Listing, Message, Progress, counted, no_progress
from cohortdb.errors import CohortDBError, check_choice
from cohortdb.store import Connection, lookup, overview
from cohortdb.store.query import Parameters

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from cohortdb.analyses.analyze import Sizes
    from cohortdb.analyses.compare import Compare
    from cohortdb.analyses.describe import Description
    from cohortdb.analyses.growth import Growth
    from cohortdb.analyses.kinetics import Kinetics
    from cohortdb.analyses.survival import Survival
    from cohortdb.cohorts.cohort import Cohort
    from cohortdb.cohorts.diff import Diff
    from cohortdb.cohorts.why import Why
    from cohortdb.curation.forget import Forgotten
    from cohortdb.curation.names import Names
    from cohortdb.fitting.analysis import AnyAnalysis
    from cohortdb.geometry.outline import Floats
    from cohortdb.ingest.result import IngestResult
    from cohortdb.study.outcome import StudyResult

PathLike = str | os.PathLike[str]


@checked_calls
@dataclass(frozen=True, init=False)
class CohortDB:
    """A database of tumours. Each verb opens the file, works, and releases its lock.

    The path defaults to `COHORTDB_DB`, or else `cohort.duckdb`. Only `ingest` and `run` create the file. Where a verb
    takes `**options`, they are those of its command, with `_` for `-`.
    """

    path: Path
    progress: Progress

    def __init__(self, path: PathLike | None = None, *, progress: Progress = no_progress) -> None:
        if path is None or (isinstance(path, str) and not path):
            path = os.environ.get("COHORTDB_DB") or "cohort.duckdb"
        object.__setattr__(self, "path", as_path("path", path))
        object.__setattr__(self, "progress", progress)

    def __repr__(self) -> str:
        return f"CohortDB({str(self.path)!r})"

    def __getattr__(self, name: str) -> Callable[..., AnyAnalysis]:
        """Give every analysis a method of its own name."""
        if name not in analyses.names():
            raise AttributeError(f"CohortDB has no attribute {name!r}", name=name, obj=self)
        return partial(self.run_analysis, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *analyses.names()})

    def ingest(
        self, *paths: PathLike | pd.DataFrame | Sequence[PathLike | pd.DataFrame], **options: object
    ) -> IngestResult:
        """Read files, folders, zips and DataFrames. A file that fails does not raise: see `.ok` and `.failures`."""
        from cohortdb.api.ingests import ingesting, request_for
        from cohortdb.ingest.options import IngestOptions
        from cohortdb.ingest.result import combined

        request = request_for(_flattened(paths), IngestOptions.parse(options))
        with ingesting(Session(self.path), self.progress) as ingest:
            return combined(ingest.run_command(request))

    def imports(self) -> Listing:
        """List every ingest that found something new."""
        from cohortdb.curation import imports

        with Session(self.path).read() as connection:
            return imports.list_imports(connection)

    def undo(self, import_id: int) -> Message:
        """Undo an import. Frozen cohorts keep their values."""
        from cohortdb.curation import imports

        with Session(self.path).write() as connection, changing(connection):
            n_files = imports.undo(connection, import_id)
        return Message(f"Import {import_id} is undone, with its {counted(n_files, 'file')}.")

    def status(self) -> overview.Status:
        """Show the datasets, failed files, cohorts and stale fits."""
        with Session(self.path).read() as connection:
            return overview.status(connection)

    def names(self, dataset: str | None = None, **options: object) -> Names:
        """List the structure names with their roles, after storing any rules: `names(gtv="Tumor")`."""
        from cohortdb.curation import names
        from cohortdb.store import name_rules

        checked = names.NameOptions.parse(options)
        rules = checked.rules()
        named = [dataset] if dataset else []
        if not rules and not checked.reset:
            with Session(self.path).read() as connection:
                return names.list_names(connection, lookup.datasets(connection, named) if named else ())
        with Session(self.path).write() as connection:
            (dataset,) = lookup.datasets(connection, named)
            with changing(connection, dataset):
                earlier = [] if checked.reset else name_rules.rules_of(connection, dataset)
                names.set_rules(connection, dataset, earlier + rules)
            return names.list_names(connection, [dataset])

    def sql(
        self, query: str, parameters: Parameters | None = None, *, tables: queries.Tables | None = None
    ) -> pd.DataFrame:
        """Run a query, which can neither write nor read files, and give its rows.

        `parameters` is a list for `?` or a dict for `$name`. `tables` names DataFrames or files that it may join.
        """
        with Session(self.path).read() as connection:
            return queries.frame(connection, query, parameters, tables)

    def export(
        self,
        query: str,
        to: PathLike | IO[bytes],
        format: str | None = None,
        *,
        parameters: Parameters | None = None,
        tables: queries.Tables | None = None,
    ) -> None:
        """Write the rows of a query as table, csv, json, parquet or xlsx; by default, by the file extension."""
        with Session(self.path).read() as connection:
            queries.export(connection, query, to, format, parameters, tables)

    def outline(self, structure_id: str) -> list[Floats]:
        """Give a structure's outline: one (n, 3) array in mm for each closed contour."""
        from cohortdb.api.outlines import outline

        with Session(self.path).read() as connection:
            return outline(connection, structure_id)

    def schema(self, view: str | None = None) -> overview.Schema:
        """List the views, with each column's meaning."""
        with Session(self.path).read() as connection:
            return overview.schema(connection, view)

    def define(self, name: str, **rules: object) -> Cohort:
        """Store or replace a cohort: `define("paper", single_gtv=True, max_mismatch=0.35)`."""
        from cohortdb.cohorts import catalogue
        from cohortdb.cohorts.cohort import Cohort
        from cohortdb.cohorts.definition import Definition

        asked = Definition.parse(rules)
        with Session(self.path).write() as connection, connection.transaction():
            catalogue.define(connection, name, asked)
            return Cohort.load(connection, name)

    def cohorts(self) -> Listing:
        """List the cohorts, frozen ones too."""
        with Session(self.path).read() as connection:
            return overview.list_cohorts(connection)

    def cohort(self, name: str) -> Cohort:
        """Give a cohort, with its `attrition` and `members`. A frozen one is named NAME@LABEL."""
        from cohortdb.cohorts.cohort import Cohort

        with Session(self.path).read() as connection:
            return Cohort.load(connection, name)

    def why(self, name: str, patient: str, dataset: str | None = None) -> Why:
        """Show the set and GTV chosen for a patient, and each rule's outcome and value."""
        from cohortdb.cohorts import why

        with Session(self.path).read() as connection:
            return why.why(connection, name, patient, dataset)

    def drop(self, name: str) -> Message:
        """Remove a cohort and its fits."""
        from cohortdb.cohorts import catalogue

        with Session(self.path).write() as connection, connection.transaction():
            catalogue.drop(connection, name)
        return Message(f"Cohort {name} is dropped, with its fits.")

    def freeze(self, name: str, label: str) -> Message:
        """Keep today's members and values as the cohort NAME@LABEL."""
        from cohortdb.cohorts import freezing

        with Session(self.path).write() as connection, connection.transaction():
            frozen = freezing.freeze(connection, name, label)
        return Message(
            f"Frozen as {frozen}.",
            f"Later, you can run `cohortdb cohort diff {name} {label}` or `cohortdb report {frozen}`.",
        )

    def diff(self, name: str, label: str) -> Diff:
        """Show who joined or left since the cohort was frozen, and why."""
        from cohortdb.cohorts import diff

        with Session(self.path).read() as connection:
            return diff.diff(connection, name, label)

    def run_analysis(self, name: str, cohort: str, **options: object) -> AnyAnalysis:
        """Run and store the analysis of this name, such as "growth"."""
        from cohortdb.api.analysing import run_analysis

        check_choice("name", name, analyses.names())
        analysis = analyses.load(name)
        return run_analysis(Session(self.path), analysis, cohort, analysis.options_model.parse(options))

    def drop_result(self, name: str, cohort: str, **options: object) -> Message:
        """Delete the result that an analysis gave with these options, so that reports leave it out."""
        from cohortdb.cohorts import catalogue
        from cohortdb.fitting.storing import drop_runs

        check_choice("name", name, analyses.names())
        analysis = analyses.load(name)
        with Session(self.path).write() as connection, connection.transaction():
            catalogue.find_live(connection, cohort)
            if not drop_runs(connection, cohort, analysis, analysis.options_model.parse(options)):
                raise CohortDBError(f"Cohort {cohort} has no result of {name} with those options.")
        return Message(f"That result of {name} is dropped from cohort {cohort}.")

    def analyze(self, cohort: str, **options: object) -> Sizes:
        """Run and store every size analysis that applies. `m` or `m_from` turns a registry's diameters into volumes."""
        return cast("Sizes", self.run_analysis("analyze", cohort, **options))

    def describe(self, cohort: str, **options: object) -> Description:
        """Give and store Table 1: `describe("lung", by="Stage", column=["Age", "Sex"])`."""
        return cast("Description", self.run_analysis("describe", cohort, **options))

    def compare(self, cohort: str, other: str | None = None, **options: object) -> Compare:
        """Compare sizes between the groups of a column, `by="Stage"`, or with another cohort."""
        return cast("Compare", self.run_analysis("compare", cohort, other=other, **options))

    def growth(self, cohort: str, **options: object) -> Growth:
        """Fit and store the growth model of registry cases of one age."""
        return cast("Growth", self.run_analysis("growth", cohort, **options))

    def kinetics(self, cohort: str, **options: object) -> Kinetics:
        """Measure and store growth between scans: the doubling time, r and α."""
        return cast("Kinetics", self.run_analysis("kinetics", cohort, **options))

    def survival(self, cohort: str, **options: object) -> Survival:
        """Relate size to survival, and store the result: curves by third of size, and hazard ratios per doubling."""
        return cast("Survival", self.run_analysis("survival", cohort, **options))

    def report(self, *cohorts: str | Sequence[str], **options: object) -> Path:
        """Write one offline HTML file, by default of all live cohorts, after analysing what is missing or stale."""
        from cohortdb.api.reports import write_report
        from cohortdb.reporting.options import ReportOptions

        checked = ReportOptions.parse(options)
        path = checked.output.expanduser().absolute()
        paths = {"output": path, "files": checked.files and checked.files.expanduser().absolute()}
        write_report(Session(self.path), _names(cohorts), checked.model_copy(update=paths), self.progress)
        return path

    def figures(self, *cohorts: str | Sequence[str]) -> dict[str, Figure]:
        """Give the report's Plotly figures, by name."""
        from cohortdb.api.reports import with_current_fits
        from cohortdb.reporting import document

        with with_current_fits(Session(self.path), _names(cohorts), self.progress) as (connection, names):
            return document.plotly_figures(connection, names)

    def review(
        self,
        decision: str,
        patient: str,
        *,
        structure: str | None = None,
        reason: str | None = None,
        note: str | None = None,
        reviewer: str | None = None,
        dataset: str | None = None,
    ) -> Message:
        """Record accept, exclude, choose or clear for a patient's tumour, or for the `structure` that is named."""
        from cohortdb.cohorts.choices import still_failing
        from cohortdb.curation import reviews
        from cohortdb.readers.decisions import Verdict

        with Session(self.path).write() as connection:
            who = lookup.patient(connection, patient, [dataset] if dataset else [])
            with changing(connection, who.dataset):
                message = reviews.decide(connection, who, reviews.Decision(decision, structure, reason, note, reviewer))
            if decision != Verdict.CHOOSE:
                return message
            return replace(message, text="\n".join([message.text, *still_failing(connection, who.pseudonym)]))

    def forget(self, patient: str, dataset: str | None = None) -> Forgotten:
        """Erase a patient permanently, from the tables and from the file's bytes. Later ingests skip them."""
        from cohortdb.cohorts.freezing import counting_erased
        from cohortdb.curation import forget

        session = Session(self.path)
        with session.write() as connection:
            forget.find(connection, patient, dataset)  # a wrong name must not cost a copy of the file
        results = []

        def erase(copy: Connection) -> None:
            with counting_erased(copy), changing(copy):
                erased = forget.erase(copy, forget.find(copy, patient, dataset))
            forget.erase_from_stale_runs(copy)
            results.append(replace(erased, stale_cohorts=overview.status(copy).stale_cohorts))

        session.rewrite(erase)
        return results[0]

    def run(self, study: PathLike) -> StudyResult:
        """Run a study file on this database, doing only what changed."""
        from cohortdb.api.studies import run_plan
        from cohortdb.study.plan import read_plan

        return run_plan(replace(read_plan(as_path("study", study)), database=self.path), self.progress)

    @classmethod
    def of_study(cls, study: PathLike, *, progress: Progress = no_progress) -> CohortDB:
        """Give the database that a study file names."""
        from cohortdb.study.plan import read_plan

        return cls(read_plan(as_path("study", study)).database, progress=progress)

    @classmethod
    def demo(
        cls, folder: PathLike | None = None, *, database: PathLike | None = None, progress: Progress = no_progress
    ) -> StudyResult:
        """Write synthetic exports and a study file into a new folder, and run the study."""
        from cohortdb.synthetic.demo import new_folder, write_demo

        study = write_demo(new_folder() if folder is None else as_path("folder", folder), progress)
        if database is None:
            return cls.of_study(study, progress=progress).run(study)
        return cls(database, progress=progress).run(study)


def _flattened(arguments: Sequence[object]) -> Iterator[object]:
    """Give the values of `*arguments`, each of which may also be a list of values, or what `Path.glob` gives."""
    for argument in arguments:
        if (
            isinstance(argument, Iterable)
            and not isinstance(argument, str | bytes)
            and getattr(argument, "ndim", 1) == 1
        ):
            yield from argument
        else:
            yield argument


def _names(cohorts: Sequence[object]) -> list[str]:
    return [as_text("cohorts", cohort) for cohort in _flattened(cohorts)]
