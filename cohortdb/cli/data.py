"""Commands that bring data in, look at it, and take it out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cohortdb.cli.shared import Dataset, Db, Patient, note, open_db, show

if TYPE_CHECKING:
    from cohortdb.options import Options


def ingest_options() -> type["Options"]:
    """Import the options of `ingest`."""
    from cohortdb.ingest.options import IngestOptions

    return IngestOptions


def ingest(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders and zips.", readable=False)],
    db: Db = None,
    **options: object,
) -> None:
    """Read DICOM structure sets and SEG, masks, SEER exports, tables and saved review decisions.

    Files are recognised by their content, and are never changed. An unchanged file is not read again. If you
    leave out the dataset or an option, the value from the last ingest of that path is used.

    Example: cohortdb ingest exports/ --dataset lung1
    """
    show(open_db(db).ingest(paths, **options))
    note("Next: cohortdb status, or cohortdb cohort define NAME")


def list_imports(db: Db = None) -> None:
    """List every ingest that found something new.

    Example: cohortdb imports list
    """
    show(open_db(db).imports())


def undo(
    import_id: Annotated[int, Argument(metavar="ID", help="The import's number, from `imports list`.")], db: Db = None
) -> None:
    """Undo an import.

    Example: cohortdb imports undo 3
    """
    show(open_db(db).undo(import_id))


def status(db: Db = None) -> None:
    """Show datasets, failed files, cohorts and stale fits.

    Example: cohortdb status
    """
    show(open_db(db).status())


def name_options() -> type["Options"]:
    """Import the options of `names`."""
    from cohortdb.curation.names import NameOptions

    return NameOptions


def names(dataset: Dataset = None, db: Db = None, **options: object) -> None:
    """List structure names and their roles, and set which count as GTVs.

    Rules ignore letter case, and you do not need to ingest the files again.

    Example: cohortdb names --gtv "Tumor|Meningeom"
    """
    show(open_db(db).names(dataset, **options))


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
    """Erase a patient permanently. Later ingests skip this patient.

    Example: cohortdb forget LUNG1-007 --yes
    """
    if not yes:
        typer.confirm(
            f"Erase {patient}, from frozen cohorts too? This cannot be undone (--yes skips this question)",
            abort=True,
            err=True,
        )
    show(open_db(db).forget(patient, dataset))
