"""The `cohort` commands."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from cohortdb.cli.shared import Cohort, Dataset, Db, Patient, open_db, show

if TYPE_CHECKING:
    from cohortdb.options import Options

Name = Annotated[str, Argument(metavar="NAME", help="Lower-case letters, digits and _.")]
Label = Annotated[str, Argument(metavar="LABEL", help="A label for the frozen cohort, such as submitted or 2027-01.")]


def define_options() -> type["Options"]:
    """Import the options of `cohort define`."""
    from cohortdb.cohorts.definition import CohortOptions

    return CohortOptions


def define(name: Name, db: Db = None, **rules: object) -> None:
    """Store or replace a cohort, and show its attrition.

    Each rule gives pass, fail or unknown. Members must pass all the rules. The fits correct for size limits.

    Example: cohortdb cohort define paper --single-gtv --max-mismatch 0.35
    """
    show(open_db(db).define(name, **rules))


def list_cohorts(db: Db = None) -> None:
    """List the cohorts, including frozen ones.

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
    """Remove a cohort and its fits. Its patients and frozen copies remain.

    Example: cohortdb cohort drop draft
    """
    show(open_db(db).drop(cohort))


def freeze(name: Name, label: Label, db: Db = None) -> None:
    """Keep today's members and values as NAME@LABEL.

    Example: cohortdb cohort freeze paper submitted
    """
    show(open_db(db).freeze(name, label))


def diff(name: Name, label: Label, db: Db = None) -> None:
    """Show who joined or left since the cohort was frozen, and why.

    Example: cohortdb cohort diff paper submitted
    """
    show(open_db(db).diff(name, label))
