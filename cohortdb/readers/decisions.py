"""Review decisions, as a report saves them."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from cohortdb.errors import InputError

FORMAT = "cohortdb-decisions-1"
CATEGORIES = (
    "contour_error",
    "wrong_structure",
    "several_tumours",
    "not_a_tumour",
    "after_treatment",
    "duplicate_patient",
    "checked",
    "other",
)
"""Why a decision was made. Reports show these, and never the note beside them."""


@dataclass(frozen=True)
class Decision:
    """`decided_at` is in UTC, like every time that cohortdb itself records."""

    pseudonym: str
    contour_hash: str
    decision: str
    category: str | None
    note: str | None
    decided_at: datetime


def is_decisions(head: str) -> bool:
    return bool(re.match(rf'(?s)\s*{{.*"format"\s*:\s*"{FORMAT}"', head))


def read_decisions(text: str) -> list[Decision]:
    try:
        return [_decision(**entry) for entry in json.loads(text)["decisions"]]
    except (ValueError, KeyError, TypeError):
        raise InputError("it is not as the report saved it. Save the decisions again") from None


def _decision(
    pseudonym: str, contour: str, decision: str, decided_at: str, category: str | None = None, note: str | None = None
) -> Decision:
    if decision not in ("accept", "exclude", "clear") or category not in (*CATEGORIES, None):
        raise ValueError(decision)
    moment = datetime.fromisoformat(decided_at).astimezone(UTC).replace(tzinfo=None)
    return Decision(str(pseudonym), str(contour), decision, category, str(note) if note else None, moment)
