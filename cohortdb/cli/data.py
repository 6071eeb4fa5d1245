"""Commands that bring data in, look at it, and take it out."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cohortdb.cli.shared import Dataset, Db, Patient, note, open_db, show


def ingest(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders and zips.", readable=False)],
    dataset: Annotated[str | None, Option(metavar="NAME", help="A label for this source, such as lung1.")] = None,
    read_as: Annotated[str | None, Option("--as", metavar="clinical|volumes", help="Read tables as this kind.")] = None,
    species: Annotated[
        str | None, Option(metavar="NAME", help="The patients' species, such as human or canine.")
    ] = None,
    cancer: Annotated[
        str | None, Option(metavar="NAME", help="The cancer that a registry export's query fixed.")
    ] = None,
    id_from: Annotated[str | None, Option(metavar="dicom|folder", help="Where a patient's ID comes from.")] = None,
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

    Files are recognised by their content, and are never changed. An unchanged file is not read again. A path
    keeps the dataset and options of its last ingest when you leave them out.

    Example: cohortdb ingest exports/ --dataset lung1
    """
    result = open_db(db).ingest(
        paths,
        dataset=dataset,
        read_as=read_as,
        species=species,
        cancer=cancer,
        id_from=id_from,
        replace=replace or None,
        append=append or None,
        keep_columns=keep_column or None,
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
