"""Reading review decisions, as a report saves them."""

import json
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from cohortdb.errors import InputError

FORMAT = "cohortdb-decisions-2"
_FIRST_FORMAT = "cohortdb-decisions-1"
"""That of version 0.1. Its decisions have no reviewer, and do not say what they were made on."""


class Verdict(StrEnum):
    """What a reviewer decided. The values are stored."""

    ACCEPT = "accept"
    EXCLUDE = "exclude"
    CLEAR = "clear"
    """Withdraws an acceptance or an exclusion."""
    CHOOSE = "choose"
    """Names another structure as the patient's tumour."""
    CLEAR_CHOICE = "clear_choice"

    @property
    def withdraws(self) -> bool:
        return self in (Verdict.CLEAR, Verdict.CLEAR_CHOICE)

    @property
    def is_about_choice(self) -> bool:
        return self in (Verdict.CHOOSE, Verdict.CLEAR_CHOICE)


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
    """One decision on one contour, with the fields of a `Review`."""

    pseudonym: str
    contour_hash: str
    decision: Verdict
    category: Category | None
    note: str | None
    decided_at: datetime
    """In UTC, like every time that cohortdb itself records."""
    decision_id: str | None = None
    reviewer: str | None = None
    browser: str | None = None
    seen: list[str] | None = None


def is_decisions(head: str) -> bool:
    """Tell from its first lines whether a text is a decisions file, of any version."""
    return bool(re.match(r'(?s)\s*{.*"format"\s*:\s*"cohortdb-decisions-', head))


def read_decisions(text: str) -> list[Decision]:
    """Read a decisions file. One faulty entry refuses the whole file."""
    try:
        content = json.loads(text)
        format = content.get("format", _FIRST_FORMAT)
        if format not in (FORMAT, _FIRST_FORMAT):
            raise InputError("it comes from the report of a newer cohortdb. Upgrade cohortdb")
        read = _decision if format == FORMAT else _decision_of_first_format
        return [read(**entry) for entry in content["decisions"]]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError("it was changed or damaged after the report saved it. Save the decisions again") from None


def _decision(id: str, browser: str, seen: list[str], reviewer: str | None = None, **entry: Any) -> Decision:
    """Check one entry. The parameters are its keys, so a missing or unknown key raises `TypeError`."""
    if not (id and browser and isinstance(seen, list)):
        raise ValueError(id)
    return replace(
        _basic_decision(**entry),
        decision_id=str(id),
        reviewer=" ".join(str(reviewer or "").split()) or None,
        browser=str(browser),
        seen=list(map(str, seen)),
    )


def _decision_of_first_format(**entry: Any) -> Decision:
    decision = _basic_decision(**entry)
    if decision.decision.is_about_choice:
        raise ValueError(decision.decision)
    return decision


def _basic_decision(
    pseudonym: str, contour: str, decision: str, decided_at: str, category: str | None = None, note: str | None = None
) -> Decision:
    return Decision(
        pseudonym=str(pseudonym),
        contour_hash=str(contour),
        decision=Verdict(decision),
        category=None if category is None else Category(category),
        note=str(note) if note else None,
        decided_at=datetime.fromisoformat(decided_at).astimezone(UTC).replace(tzinfo=None),
    )
