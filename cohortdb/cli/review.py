"""The `review` commands."""

from typing import Annotated

from typer import Argument, Option

from cohortdb.cli.shared import Dataset, Db, Patient, open_db, show

Reason = Annotated[
    str | None,
    Option(
        metavar="TEXT",
        help="contour_error, wrong_structure, several_tumours, not_a_tumour, after_treatment, duplicate_patient, "
        "checked or other. Your own words are kept as a note.",
    ),
]
Lesion = Annotated[
    str | None, Option(metavar="NAME", help="Another of the patient's lesions, by its name or its structure_id.")
]
Reviewer = Annotated[
    str | None,
    Option(metavar="NAME", help=("Decide as one reviewer among several. Without it, the decision ends a dispute.")),
]
ReviewNote = Annotated[
    str | None, Option(metavar="TEXT", help=("A note. It is stored in the database, and is not shown in reports."))
]


def accept(
    patient: Patient,
    structure: Lesion = None,
    reason: Reason = None,
    note: ReviewNote = None,
    reviewer: Reviewer = None,
    dataset: Dataset = None,
    db: Db = None,
) -> None:
    """Mark a patient's tumour as checked. The cohort's rules still apply.

    Example: cohortdb review accept LUNG1-001
    """
    show(
        open_db(db).review(
            "accept", patient, structure=structure, reason=reason, note=note, reviewer=reviewer, dataset=dataset
        )
    )


def exclude(
    patient: Patient,
    structure: Lesion = None,
    reason: Reason = None,
    note: ReviewNote = None,
    reviewer: Reviewer = None,
    dataset: Dataset = None,
    db: Db = None,
) -> None:
    """Leave a patient's tumour out of every cohort, until its contour changes. It needs a --reason.

    Example: cohortdb review exclude LUNG1-002 --reason contour_error
    """
    show(
        open_db(db).review(
            "exclude", patient, structure=structure, reason=reason, note=note, reviewer=reviewer, dataset=dataset
        )
    )


def choose(
    patient: Patient,
    structure: Annotated[str, Argument(metavar="STRUCTURE", help="Its name, or its structure_id.")],
    reason: Reason = None,
    note: ReviewNote = None,
    reviewer: Reviewer = None,
    dataset: Dataset = None,
    db: Db = None,
) -> None:
    """Name the structure that is a patient's tumour.

    Example: cohortdb review choose LUNG1-003 GTV-1 --reason wrong_structure
    """
    show(
        open_db(db).review(
            "choose", patient, structure=structure, reason=reason, note=note, reviewer=reviewer, dataset=dataset
        )
    )


def clear(patient: Patient, reviewer: Reviewer = None, dataset: Dataset = None, db: Db = None) -> None:
    """Withdraw all decisions on a patient.

    Example: cohortdb review clear LUNG1-002
    """
    show(open_db(db).review("clear", patient, reviewer=reviewer, dataset=dataset))
