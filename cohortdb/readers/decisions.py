"""Reading review decisions, as a report saves them."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from cohortdb.errors import InputError

FORMAT = "cohortdb-decisions-1"


class Verdict(StrEnum):
    """What a reviewer decided about a patient's tumour. The values are stored."""

    ACCEPT = "accept"
    EXCLUDE = "exclude"
    CHOOSE = "choose"
    """Names another structure as the tumour. A decisions file may not hold this."""
    CLEAR = "clear"
    """Withdraws the earlier decisions."""


class Category(StrEnum):
    """Why a decision was made. Reports show this, and never the note beside it. The values are stored."""

    CONTOUR_ERROR = "contour_error"
    WRONG_STRUCTURE = "wrong_structure"
    SEVERAL_TUMOURS = "several_tumours"
    NOT_A_TUMOUR = "not_a_tumour"
    AFTER_TREATMENT = "after_treatment"
    DUPLICATE_PATIENT = "duplicate_patient"
    CHECKED = "checked"
    OTHER = "other"


@dataclass(frozen=True)
class Decision:
    """One decision on one contour."""

    pseudonym: str
    contour_hash: str
    decision: Verdict
    category: Category | None
    note: str | None
    decided_at: datetime
    """In UTC, like every time that cohortdb itself records."""


def is_decisions(head: str) -> bool:
    """Tell from its first lines whether a text is a decisions file."""
    return bool(re.match(rf'(?s)\s*{{.*"format"\s*:\s*"{FORMAT}"', head))


def read_decisions(text: str) -> list[Decision]:
    """Read a decisions file. One faulty entry refuses the whole file."""
    try:
        entries = json.loads(text)["decisions"]
        return [_decision(**entry) for entry in entries]
    except (ValueError, KeyError, TypeError):
        raise InputError("it is not as the report saved it. Save the decisions again") from None


def _decision(
    pseudonym: str, contour: str, decision: str, decided_at: str, category: str | None = None, note: str | None = None
) -> Decision:
    """Check one entry. The parameters are its keys, so a missing or unknown key raises `TypeError`."""
    verdict = Verdict(decision)
    if verdict is Verdict.CHOOSE:
        raise ValueError(decision)
    return Decision(
        pseudonym=str(pseudonym),
        contour_hash=str(contour),
        decision=verdict,
        category=None if category is None else Category(category),
        note=str(note) if note else None,
        decided_at=datetime.fromisoformat(decided_at).astimezone(UTC).replace(tzinfo=None),
    )
