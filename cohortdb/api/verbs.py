"""`CohortDB`. Each verb imports what it needs, so that a small one starts quickly."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Unpack

from cohortdb.analysis.options import GrowthOptions, SizeOptions
from cohortdb.api.session import changing, session
from cohortdb.cohorts import catalogue, explain
from cohortdb.cohorts.definition import Definition, Rules, several
from cohortdb.display import Listing, Message, Progress, counted, no_progress
from cohortdb.ingest import imports, names
from cohortdb.store import export, lookup, output, overview

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from cohortdb.analysis.results import Analysis, Growth
    from cohortdb.cohorts.cohort import Cohort
    from cohortdb.ingest.forget import Forgotten
    from cohortdb.ingest.run import IngestResult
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
        dataset: str = "default",
        read_as: str | None = None,
        species: str | None = None,
        cancer: str | None = None,
        id_from: str = "dicom",
        replace: bool = False,
        append: bool = False,
        keep_columns: str | Sequence[str] = (),
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> IngestResult:
        """Reads files, folders and zips. A file that fails does not raise: see `.ok` and `.failures`."""
        from cohortdb.ingest.options import IngestOptions
        from cohortdb.ingest.run import ingest
        from cohortdb.ingest.survey import check_exists

        options = IngestOptions(
            dataset, read_as, species, cancer, id_from, replace, append, several(keep_columns), jobs, scheduler
        )
        named = [each for group in paths for each in ([group] if isinstance(group, str | os.PathLike) else group)]
        roots = [check_exists(Path(each).expanduser().resolve()) for each in named]
        with session(self.path, write=True, create=True) as connection:
            return ingest(connection, self.path, partial(changing, connection, dataset), roots, options, self.progress)

    def imports(self) -> Listing:
        """Every ingest that found something new."""
        with session(self.path) as connection:
            return imports.list_imports(connection)

    def undo(self, import_id: int) -> Message:
        """Takes an import back. Frozen cohorts keep their values."""
        with session(self.path, write=True) as connection, changing(connection):
            return Message(
                f"Import {import_id} is undone, with its {counted(imports.undo(connection, import_id), 'file')}."
            )

    def status(self) -> overview.Status:
        """Datasets, failed files, cohorts and stale fits."""
        with session(self.path) as connection:
            return overview.status(connection)

    def names(
        self,
        dataset: str | None = None,
        *,
        gtv: str | Sequence[str] = (),
        not_gtv: str | Sequence[str] = (),
        reset: bool = False,
    ) -> names.Names:
        """Structure names with their roles, after storing any rules given. `reset` first drops the earlier rules."""
        rules = [*((each, True) for each in several(gtv)), *((each, False) for each in several(not_gtv))]
        with session(self.path, write=bool(rules or reset)) as connection:
            datasets = lookup.datasets(connection, several(dataset or ())) if dataset or rules or reset else ()
            if rules or reset:
                with changing(connection, datasets[0]):
                    names.set_rules(
                        connection, datasets[0], [*([] if reset else names.rules_of(connection, datasets[0])), *rules]
                    )
            return names.list_names(connection, datasets)

    def sql(self, query: str) -> pd.DataFrame:
        """The rows of a query, which can neither write nor read files."""
        with session(self.path) as connection, export.run_query(connection, query) as cursor:
            return cursor.df()

    def export(self, query: str, to: PathLike | IO[bytes], format: str | None = None) -> None:
        """Writes the rows of a query as table, csv, json, parquet or xlsx; by default as the path's ending says."""
        target = Path(to).expanduser() if isinstance(to, str | os.PathLike) else to
        write = export.writer(format, target if isinstance(target, Path) else None)
        with (
            session(self.path) as connection,
            output.replacing(connection, target, private=True)
            if isinstance(target, Path)
            else nullcontext(target) as file,
            export.run_query(connection, query) as cursor,
        ):
            write(cursor, file)

    def schema(self, view: str | None = None) -> overview.Schema:
        """The views, with each column's meaning."""
        with session(self.path) as connection:
            return overview.schema(connection, view)

    def define(self, name: str, **rules: Unpack[Rules]) -> Cohort:
        """Stores or replaces a cohort: `define("paper", single_gtv=True, max_mismatch=0.35)`."""
        asked = Definition.parse(rules)
        with session(self.path, write=True) as connection, connection.transaction():
            catalogue.define(connection, name, asked)
        return self.cohort(name)

    def cohorts(self) -> Listing:
        with session(self.path) as connection:
            return overview.list_cohorts(connection)

    def cohort(self, name: str) -> Cohort:
        """A cohort's `attrition` and `members`. A frozen one is named NAME@LABEL."""
        from cohortdb.cohorts.cohort import Cohort

        with session(self.path) as connection:
            return Cohort.load(connection, name)

    def why(self, name: str, patient: str, dataset: str | None = None) -> explain.Why:
        """The set and GTV chosen for a patient, and each rule's outcome and value."""
        with session(self.path) as connection:
            return explain.why(connection, name, patient, dataset)

    def drop(self, name: str) -> Message:
        """Removes a cohort and its fits."""
        with session(self.path, write=True) as connection, connection.transaction():
            catalogue.drop(connection, name)
        return Message(f"Cohort {name} is dropped, with its fits.")

    def freeze(self, name: str, label: str) -> Message:
        """Keeps today's members and values as the cohort NAME@LABEL."""
        with session(self.path, write=True) as connection, connection.transaction():
            frozen = catalogue.freeze(connection, name, label)
        return Message(
            f"Frozen as {frozen}.", f"Later: cohortdb cohort diff {name} {label}, or cohortdb report {frozen}"
        )

    def diff(self, name: str, label: str) -> explain.Diff:
        """Who came, who left and why, since the cohort was frozen."""
        with session(self.path) as connection:
            return explain.diff(connection, name, label)

    def analyze(self, cohort: str, *, m: float | None = None, m_from: str | None = None, seed: int = 0) -> Analysis:
        """Runs and stores every size analysis that applies. An m turns a registry's diameters into volumes."""
        from cohortdb.analysis import runs
        from cohortdb.cohorts.cohort import Cohort

        options = SizeOptions(m, m_from, seed)
        with session(self.path, write=True) as connection, connection.transaction():
            return runs.analyze(connection, Cohort.load(connection, cohort), options)

    def growth(self, cohort: str, **options: Any) -> Growth:
        """Fits and stores the growth model. Options: age, m, m_from, sigma_m, alpha, b, c, lag, v0, tumours, seed."""
        from cohortdb.analysis import runs
        from cohortdb.cohorts.cohort import Cohort

        checked = GrowthOptions(**options)
        with session(self.path, write=True) as connection, connection.transaction():
            return runs.growth(connection, Cohort.load(connection, cohort), checked)

    def report(
        self,
        *cohorts: str | Sequence[str],
        output: PathLike = "report.html",
        identified: bool = False,
        title: str | None = None,
    ) -> Path:
        """Writes one offline HTML file, by default of all live cohorts, after analysing what is missing or stale."""
        from cohortdb.reporting import document

        path = Path(output).expanduser().absolute()
        with session(self.path, write=os.access(self.path, os.W_OK)) as connection:
            document.write(
                connection,
                [name for each in cohorts for name in several(each)],
                path,
                title,
                identified=identified,
                progress=self.progress,
            )
        return path

    def figures(self, *cohorts: str) -> dict[str, Figure]:
        """The report's Plotly figures, by name."""
        from cohortdb.reporting import document

        with session(self.path, write=os.access(self.path, os.W_OK)) as connection:
            return document.plotly_figures(connection, cohorts)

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
        from cohortdb.ingest import reviews

        with session(self.path, write=True) as connection:
            who = lookup.patient(connection, patient, several(dataset or ()))
            with changing(connection, who.dataset):
                return reviews.decide(connection, who, decision, structure, reason, note)

    def forget(self, patient: str, dataset: str | None = None) -> Forgotten:
        """Erases a patient for good, from the tables and from the file's bytes, and keeps them out of later ingests."""
        from cohortdb.ingest import forget
        from cohortdb.store.rewrite import rewritten

        with session(self.path) as connection:
            who = forget.find(connection, patient, dataset)
        with rewritten(self.path) as copy:
            with changing(copy):
                n_files, reports = forget.erase(copy, who)
            forget.erase_from_stale_runs(copy)
            return forget.Forgotten(n_files, overview.status(copy).stale_cohorts, reports, forget.namesakes(copy, who))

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
