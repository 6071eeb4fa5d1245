"""Commands that bring data in, look at it, and take it out."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cohortdb.cli.shared import Dataset, Db, Patient, note, open_db, show
from cohortdb.errors import UsageError


def ingest(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders and zips.", readable=False)],
    dataset: Annotated[str, Option(metavar="NAME", help="A label for this source, such as lung1.")] = "default",
    read_as: Annotated[str | None, Option("--as", metavar="clinical|volumes", help="Read tables as this kind.")] = None,
    species: Annotated[
        str | None, Option(metavar="NAME", help="The patients' species, such as human or canine.")
    ] = None,
    cancer: Annotated[
        str | None, Option(metavar="NAME", help="The cancer that a registry export's query fixed.")
    ] = None,
    id_from: Annotated[str, Option(metavar="dicom|folder", help="Where a patient's ID comes from.")] = "dicom",
    replace: Annotated[bool, Option("--replace", help="Replace registry cases of the same sites and years.")] = False,
    append: Annotated[
        bool, Option("--append", help="Add registry cases beside those of the same sites and years.")
    ] = False,
    keep_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="Import a clinical column that looks identifying.")
    ] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Processes to measure with; all cores by default.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Measure on this Dask cluster.")] = None,
    db: Db = None,
) -> None:
    """Read DICOM structure sets, SEER exports, tables and saved review decisions.

    Files are recognised by their content, and are never changed. An unchanged file is not read again.

    Example: cohortdb ingest exports/ --dataset lung1
    """
    result = open_db(db).ingest(
        paths,
        dataset=dataset,
        read_as=read_as,
        species=species,
        cancer=cancer,
        id_from=id_from,
        replace=replace,
        append=append,
        keep_columns=keep_column or (),
        jobs=jobs,
        scheduler=scheduler,
    )
    show(result)
    note("Next: cohortdb status, or cohortdb cohort define NAME")


def list_imports(db: Db = None) -> None:
    """List every ingest that found something new.

    Example: cohortdb imports list
    """
    show(open_db(db).imports())


def undo(import_id: Annotated[int, Argument(metavar="ID", help="From `imports list`.")], db: Db = None) -> None:
    """Take a mistaken ingest back.

    Example: cohortdb imports undo 3
    """
    show(open_db(db).undo(import_id))


def status(db: Db = None) -> None:
    """Show datasets, failed files, cohorts and stale fits.

    Example: cohortdb status
    """
    show(open_db(db).status())


def names(
    dataset: Dataset = None,
    gtv: Annotated[list[str] | None, Option(metavar="REGEX", help="Count names that start like this as GTVs.")] = None,
    not_gtv: Annotated[list[str] | None, Option(metavar="REGEX", help="Never count names that contain this.")] = None,
    reset: Annotated[bool, Option("--reset", help="Drop the dataset's earlier rules.")] = False,
    db: Db = None,
) -> None:
    """List structure names and their roles, and set which count as GTVs.

    Rules ignore letter case, and need no second ingest.

    Example: cohortdb names --gtv 'Tumor|Meningeom'
    """
    show(open_db(db).names(dataset, gtv=gtv or (), not_gtv=not_gtv or (), reset=reset))


def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="DuckDB SQL, or - to read it from standard input.")],
    format: Annotated[
        str | None, Option(metavar="table|csv|json|parquet|xlsx", help="By default, as FILE ends.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file.")] = None,
    db: Db = None,
) -> None:
    """Run a read-only query.

    Example: cohortdb sql "SELECT median(volume_cm3) FROM cohort_paper" --format csv
    """
    if format in ("parquet", "xlsx") and not output:
        raise UsageError(f"--format {format} needs -o FILE.")
    open_db(db).export(sys.stdin.read() if query == "-" else query, output or sys.stdout.buffer, format)
    if output:
        note(f"Wrote {output}.")


def schema(
    view: Annotated[str | None, Argument(metavar="[VIEW]", help="Only this view.")] = None, db: Db = None
) -> None:
    """List the SQL views, with each column's meaning.

    Example: cohortdb schema structure_metrics
    """
    show(open_db(db).schema(view))


def forget(
    patient: Patient,
    dataset: Dataset = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    db: Db = None,
) -> None:
    """Erase a patient for good, and keep them out of later ingests.

    Example: cohortdb forget LUNG1-007 --yes
    """
    if not yes:
        typer.confirm(
            f"Erase {patient}, from frozen cohorts too? This cannot be undone (--yes skips asking)",
            abort=True,
            err=True,
        )
    show(open_db(db).forget(patient, dataset))
