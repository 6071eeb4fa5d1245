"""The `cohort` commands."""

from typing import Annotated

from typer import Argument, Option

from cohortdb.cli.shared import Cohort, Dataset, Db, Patient, open_db, show

Name = Annotated[str, Argument(metavar="NAME", help="Lower-case letters, digits and _.")]
Label = Annotated[str, Argument(metavar="LABEL", help="Such as submitted, or 2027-01.")]
_CONTOURS, _REGISTRY = "Rules for contours", "Rules for registry cases"


def define(
    name: Name,
    dataset: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat it to pool datasets.")] = None,
    single_gtv: Annotated[
        bool, Option("--single-gtv", help="One GTV, and no union of several.", rich_help_panel=_CONTOURS)
    ] = False,
    one_piece: Annotated[
        bool | None, Option("--one-piece/--any-pieces", help="In one piece, by default.", rich_help_panel=_CONTOURS)
    ] = None,
    max_mismatch: Annotated[
        float | None, Option(metavar="SHARE", help="Ellipsoid mismatch at most this.", rich_help_panel=_CONTOURS)
    ] = None,
    min_volume: Annotated[
        float | None, Option(metavar="CM3", help="Volume at least this.", rich_help_panel=_CONTOURS)
    ] = None,
    max_volume: Annotated[
        float | None, Option(metavar="CM3", help="Volume below this.", rich_help_panel=_CONTOURS)
    ] = None,
    species: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeat it to pool species.", rich_help_panel=_CONTOURS)
    ] = None,
    volume: Annotated[
        str | None,
        Option(
            metavar="contour|reference", help="Whose volumes: ours or the planning system's.", rich_help_panel=_CONTOURS
        ),
    ] = None,
    cancer: Annotated[
        str | None,
        Option(metavar="NAME", help="breast, nsclc, meningioma, nasopharynx or liver.", rich_help_panel=_REGISTRY),
    ] = None,
    age: Annotated[str | None, Option(metavar="YEARS", help="Such as 70, or 68-72.", rich_help_panel=_REGISTRY)] = None,
    sex: Annotated[str | None, Option(metavar="female|male", help="Only this sex.", rich_help_panel=_REGISTRY)] = None,
    min_size: Annotated[float | None, Option(metavar="MM", help="Largest diameter at least this.")] = None,
    max_size: Annotated[float | None, Option(metavar="MM", help="Largest diameter at most this.")] = None,
    years: Annotated[
        str | None, Option(metavar="RANGE", help="Of the scan or the diagnosis, such as 2010-2015.")
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="SQL", help="A condition on any column but a size; repeatable.")
    ] = None,
    kind: Annotated[
        str | None, Option(metavar="contours|registry", help="If the dataset has both and no rule tells.")
    ] = None,
    db: Db = None,
) -> None:
    """Store or replace a cohort, and show its attrition.

    A rule gives pass, fail or unknown, and only those who pass all are members. The fits allow for size limits.

    Example: cohortdb cohort define paper --single-gtv --max-mismatch 0.35
    """
    rules = {key: value for key, value in locals().items() if key not in ("name", "db")}
    show(open_db(db).define(name, **rules))


def list_cohorts(db: Db = None) -> None:
    """List the cohorts, frozen ones too.

    Example: cohortdb cohort list
    """
    show(open_db(db).cohorts())


def show_cohort(cohort: Cohort, db: Db = None) -> None:
    """Show a cohort's rules and attrition.

    Example: cohortdb cohort show paper
    """
    show(open_db(db).cohort(cohort))


def why(cohort: Cohort, patient: Patient, dataset: Dataset = None, db: Db = None) -> None:
    """Show the set and GTV chosen for a patient, and each rule's outcome.

    Example: cohortdb cohort why paper LUNG1-003
    """
    show(open_db(db).why(cohort, patient, dataset))


def drop(cohort: Cohort, db: Db = None) -> None:
    """Remove a cohort and its fits. Its patients and frozen copies stay.

    Example: cohortdb cohort drop draft
    """
    show(open_db(db).drop(cohort))


def freeze(name: Name, label: Label, db: Db = None) -> None:
    """Keep today's members and values as NAME@LABEL.

    Example: cohortdb cohort freeze paper submitted
    """
    show(open_db(db).freeze(name, label))


def diff(name: Name, label: Label, db: Db = None) -> None:
    """Say who came, who left and why, since a freeze.

    Example: cohortdb cohort diff paper submitted
    """
    show(open_db(db).diff(name, label))
