"""`CohortDB`. Each verb imports what it needs, so that a small one starts quickly."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Unpack

from cohortdb.analysis.options import GrowthOptions, SizeOptions
from cohortdb.api import queries
from cohortdb.api.session import Session, changing
from cohortdb.cohorts.definition import Definition, Rules, several
from cohortdb.display import Listing, Message, Progress, counted, no_progress
from cohortdb.errors import UsageError
from cohortdb.roles import NameRule
from cohortdb.store import Connection, lookup, overview
from cohortdb.store.query import Parameters

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from cohortdb.analysis.results import Analysis, Growth
    from cohortdb.cohorts import explain
    from cohortdb.cohorts.cohort import Cohort
    from cohortdb.curation.forget import Forgotten
    from cohortdb.curation.names import Names
    from cohortdb.ingest.result import IngestResult
    from cohortdb.study.outcome import StudyResult

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, init=False)
class CohortDB:
    """A database of tumours. Each verb opens the file, works, and lets go of its lock.

    The path defaults to `COHORTDB_DB`, or else `cohort.duckdb`. Only `ingest` and `run` create the file.
    """

    path: Path
    progress: Progress

    def __init__(self, path: PathLike | None = None, *, progress: Progress = no_progress) -> None:
        object.__setattr__(self, "path", Path(path or os.environ.get("COHORTDB_DB") or "cohort.duckdb").expanduser())
        object.__setattr__(self, "progress", progress)

    def __repr__(self) -> str:
        return f"CohortDB({str(self.path)!r})"

    def ingest(
        self,
        *paths: PathLike | Sequence[PathLike],
        dataset: str | None = None,
        read_as: str | None = None,
        species: str | None = None,
        cancer: str | None = None,
        id_from: str | None = None,
        replace: bool | None = None,
        append: bool | None = None,
        keep_columns: str | Sequence[str] | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> IngestResult:
        """Reads files, folders and zips. A file that fails does not raise: see `.ok` and `.failures`."""
        from cohortdb.api.ingests import ingesting
        from cohortdb.ingest.options import IngestOptions
        from cohortdb.ingest.result import combined
        from cohortdb.ingest.run import Request
        from cohortdb.ingest.survey import check_exists

        kept = None if keep_columns is None else tuple(filter(None, several(keep_columns)))
        options = IngestOptions(dataset, read_as, species, cancer, id_from, replace, append, kept, jobs, scheduler)
        named = [each for group in paths for each in ([group] if isinstance(group, str | os.PathLike) else group)]
        roots = [check_exists(Path(each).expanduser().resolve()) for each in named]
        if not roots:
            raise UsageError("Name a file, folder or zip to ingest.")
        with ingesting(Session(self.path), self.progress) as ingest:
            return combined(ingest.run_command(Request(roots, options)))

    def imports(self) -> Listing:
        """Every ingest that found something new."""
        from cohortdb.curation import imports

        with Session(self.path).read() as connection:
            return imports.list_imports(connection)

    def undo(self, import_id: int) -> Message:
        """Takes an import back. Frozen cohorts keep their values."""
        from cohortdb.curation import imports

        with Session(self.path).write() as connection, changing(connection):
            n_files = imports.undo(connection, import_id)
        return Message(f"Import {import_id} is undone, with its {counted(n_files, 'file')}.")

    def status(self) -> overview.Status:
        """Datasets, failed files, cohorts and stale fits."""
        with Session(self.path).read() as connection:
            return overview.status(connection)

    def names(
        self,
        dataset: str | None = None,
        *,
        gtv: str | Sequence[str] = (),
        not_gtv: str | Sequence[str] = (),
        reset: bool = False,
    ) -> Names:
        """Structure names with their roles, after storing any rules given. `reset` first drops the earlier rules."""
        from cohortdb.curation import names
        from cohortdb.store import name_rules

        rules = [NameRule(pattern, is_gtv=True) for pattern in several(gtv)]
        rules += [NameRule(pattern, is_gtv=False) for pattern in several(not_gtv)]
        if not rules and not reset:
            with Session(self.path).read() as connection:
                return names.list_names(connection, lookup.datasets(connection, [dataset]) if dataset else ())
        with Session(self.path).write() as connection:
            (dataset,) = lookup.datasets(connection, several(dataset or ()))
            with changing(connection, dataset):
                earlier = [] if reset else name_rules.rules_of(connection, dataset)
                names.set_rules(connection, dataset, earlier + rules)
            return names.list_names(connection, [dataset])

    def sql(
        self, query: str, parameters: Parameters | None = None, *, tables: queries.Tables | None = None
    ) -> pd.DataFrame:
        """Runs a query, which can neither write nor read files, and gives its rows.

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
        """Writes the rows of a query as table, csv, json, parquet or xlsx; by default as the path's ending says."""
        with Session(self.path).read() as connection:
            queries.export(connection, query, to, format, parameters, tables)

    def schema(self, view: str | None = None) -> overview.Schema:
        """The views, with each column's meaning."""
        with Session(self.path).read() as connection:
            return overview.schema(connection, view)

    def define(self, name: str, **rules: Unpack[Rules]) -> Cohort:
        """Stores or replaces a cohort: `define("paper", single_gtv=True, max_mismatch=0.35)`."""
        from cohortdb.cohorts import catalogue

        asked = Definition.parse(rules)
        with Session(self.path).write() as connection, connection.transaction():
            catalogue.define(connection, name, asked)
        return self.cohort(name)

    def cohorts(self) -> Listing:
        with Session(self.path).read() as connection:
            return overview.list_cohorts(connection)

    def cohort(self, name: str) -> Cohort:
        """A cohort's `attrition` and `members`. A frozen one is named NAME@LABEL."""
        from cohortdb.cohorts.cohort import Cohort

        with Session(self.path).read() as connection:
            return Cohort.load(connection, name)

    def why(self, name: str, patient: str, dataset: str | None = None) -> explain.Why:
        """The set and GTV chosen for a patient, and each rule's outcome and value."""
        from cohortdb.cohorts import explain

        with Session(self.path).read() as connection:
            return explain.why(connection, name, patient, dataset)

    def drop(self, name: str) -> Message:
        """Removes a cohort and its fits."""
        from cohortdb.cohorts import catalogue

        with Session(self.path).write() as connection, connection.transaction():
            catalogue.drop(connection, name)
        return Message(f"Cohort {name} is dropped, with its fits.")

    def freeze(self, name: str, label: str) -> Message:
        """Keeps today's members and values as the cohort NAME@LABEL."""
        from cohortdb.cohorts import catalogue

        with Session(self.path).write() as connection, connection.transaction():
            frozen = catalogue.freeze(connection, name, label)
        return Message(
            f"Frozen as {frozen}.", f"Later: cohortdb cohort diff {name} {label}, or cohortdb report {frozen}"
        )

    def diff(self, name: str, label: str) -> explain.Diff:
        """Who came, who left and why, since the cohort was frozen."""
        from cohortdb.cohorts import explain

        with Session(self.path).read() as connection:
            return explain.diff(connection, name, label)

    def analyze(self, cohort: str, *, m: float | None = None, m_from: str | None = None, seed: int = 0) -> Analysis:
        """Runs and stores every size analysis that applies. An m turns a registry's diameters into volumes."""
        from cohortdb.analysis import runs
        from cohortdb.cohorts.cohort import Cohort

        options = SizeOptions(m, m_from, seed)
        with Session(self.path).write() as connection, connection.transaction():
            return runs.analyze(connection, Cohort.load(connection, cohort), options)

    def growth(self, cohort: str, **options: Any) -> Growth:
        """Fits and stores the growth model. Options: age, m, m_from, sigma_m, alpha, b, c, lag, v0, tumours, seed."""
        from cohortdb.analysis import runs
        from cohortdb.cohorts.cohort import Cohort

        checked = GrowthOptions(**options)
        with Session(self.path).write() as connection, connection.transaction():
            return runs.growth(connection, Cohort.load(connection, cohort), checked)

    def report(
        self,
        *cohorts: str | Sequence[str],
        output: PathLike = "report.html",
        identified: bool = False,
        title: str | None = None,
    ) -> Path:
        """Writes one offline HTML file, by default of all live cohorts, after analysing what is missing or stale."""
        from cohortdb.api.reports import write_report

        path = Path(output).expanduser().absolute()
        names = [name for each in cohorts for name in several(each)]
        write_report(Session(self.path), names, path, title, self.progress, identified=identified)
        return path

    def figures(self, *cohorts: str) -> dict[str, Figure]:
        """The report's Plotly figures, by name."""
        from cohortdb.api.reports import with_current_fits
        from cohortdb.reporting import document

        with with_current_fits(Session(self.path), cohorts, self.progress) as (connection, names):
            return document.plotly_figures(connection, names)

    def review(
        self,
        decision: str,
        patient: str,
        *,
        structure: str | None = None,
        reason: str | None = None,
        note: str | None = None,
        dataset: str | None = None,
    ) -> Message:
        """Records accept, exclude, choose (with a `structure`) or clear for a patient's tumour."""
        from cohortdb.curation import reviews

        with Session(self.path).write() as connection:
            who = lookup.patient(connection, patient, several(dataset or ()))
            with changing(connection, who.dataset):
                return reviews.decide(connection, who, reviews.Decision(decision, structure, reason, note))

    def forget(self, patient: str, dataset: str | None = None) -> Forgotten:
        """Erases a patient for good, from the tables and from the file's bytes, and keeps them out of later ingests."""
        from cohortdb.curation import forget

        session = Session(self.path)
        with session.write() as connection:
            forget.find(connection, patient, dataset)  # a wrong name must not cost a copy of the file
        results = []

        def erase(copy: Connection) -> None:
            with changing(copy):
                erased = forget.erase(copy, forget.find(copy, patient, dataset))
            forget.erase_from_stale_runs(copy)
            results.append(replace(erased, stale_cohorts=overview.status(copy).stale_cohorts))

        session.rewrite(erase)
        return results[0]

    def run(self, study: PathLike) -> StudyResult:
        """Runs a study file on this database, doing only what changed."""
        from cohortdb.api.studies import run_plan
        from cohortdb.study.plan import read_plan

        return run_plan(replace(read_plan(Path(study)), database=self.path), self.progress)

    @classmethod
    def of_study(cls, study: PathLike, *, progress: Progress = no_progress) -> CohortDB:
        """The database that a study file names."""
        from cohortdb.study.plan import read_plan

        return cls(read_plan(Path(study)).database, progress=progress)

    @classmethod
    def demo(
        cls, folder: PathLike | None = None, *, database: PathLike | None = None, progress: Progress = no_progress
    ) -> StudyResult:
        """Writes synthetic exports and a study file into a new folder, and runs the study."""
        from cohortdb.synthetic.demo import new_folder, write_demo

        study = write_demo(Path(folder).expanduser() if folder else new_folder(), progress)
        return (cls(database, progress=progress) if database else cls.of_study(study, progress=progress)).run(study)
