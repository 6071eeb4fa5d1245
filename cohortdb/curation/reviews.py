"""Recording a review decision from the shell. It belongs to a contour, not to a file or a name."""

import secrets
from dataclasses import dataclass, replace
from datetime import date

from cohortdb.display import Message
from cohortdb.errors import CohortDBError, NotFoundError, UsageError, check_choice
from cohortdb.readers.decisions import Category, Verdict
from cohortdb.reviews.storing import Questions
from cohortdb.spelling import spelt
from cohortdb.store import Connection, lookup, now
from cohortdb.store.models import Review

_VERDICTS = (Verdict.ACCEPT, Verdict.EXCLUDE, Verdict.CHOOSE, Verdict.CLEAR)
_AFTERWARDS = "`cohortdb status` shows which fits are now stale."
_DRAWN_STRUCTURES = """
    SELECT structure_id, roi_name, contour_hash, is_chosen, study_date, source_path FROM structure_metrics
    WHERE pseudonym = ? AND (n_slices > 0 OR measured_from = 'table' AND NOT list_contains(flags, 'vanished'))
    ORDER BY study_date, structure_id
"""


@dataclass(frozen=True)
class _Drawn:
    """One of a patient's structures that has contours, or that a table lists."""

    structure_id: str
    roi_name: str
    contour_hash: str
    is_chosen: bool
    study_date: date | None
    source_path: str


@dataclass(frozen=True)
class Decision:
    """What a user decided about a patient, and why."""

    decision: str
    structure: str | None = None
    reason: str | None = None
    note: str | None = None
    reviewer: str | None = None
    """Without one, the decision settles any dispute."""


def decide(connection: Connection, patient: lookup.Patient, asked: Decision) -> Message:
    """Record a decision on a patient's tumour, or on the structure that it names."""
    check_choice("decision", asked.decision, _VERDICTS)
    if asked.decision == Verdict.CHOOSE and not asked.structure:
        raise UsageError("`choose` needs the name of a structure.")
    if asked.decision == Verdict.CLEAR:
        if asked.structure:
            raise UsageError("`clear` withdraws all decisions on a patient, so you cannot name a structure.")
        return _clear(connection, patient, asked)
    if asked.decision == Verdict.EXCLUDE and not asked.reason:
        raise UsageError(f"An exclusion needs a {spelt('reason')}: your own words, or one of {', '.join(Category)}.")
    structures = [_Drawn(*row) for row in connection.rows(_DRAWN_STRUCTURES, patient.pseudonym)]
    tumour = _find_structure(patient, structures, asked.structure) if asked.structure else _tumour(patient, structures)
    review = _record(connection, patient, tumour.contour_hash, tumour.roi_name, asked)
    if Questions(connection).of(review).is_disputed:
        state = "no choice applies" if asked.decision == Verdict.CHOOSE else f"{tumour.roi_name} is excluded"
        advice = f"A decision without {spelt('reviewer')} ends the dispute."
        return Message(f"Recorded, but the review of {patient.patient_id} is disputed. For now {state}. {advice}")
    if asked.decision == Verdict.CHOOSE:
        return Message(f"{tumour.roi_name} is now the tumour of {patient.patient_id}.", _AFTERWARDS)
    outcome = "accepted" if asked.decision == Verdict.ACCEPT else "excluded"
    return Message(f"{tumour.roi_name} of {patient.patient_id} is {outcome}.", _AFTERWARDS)


def _tumour(patient: lookup.Patient, structures: list[_Drawn]) -> _Drawn:
    for structure in structures:
        if structure.is_chosen:
            return structure
    raise CohortDBError(f"{patient.patient_id} has no GTV. `cohortdb review choose` names a structure as the tumour.")


def _find_structure(patient: lookup.Patient, structures: list[_Drawn], name: str) -> _Drawn:
    """Find a structure by its name or its structure_id."""
    found = [structure for structure in structures if name in (structure.roi_name, structure.structure_id)]
    if not found:
        found = [structure for structure in structures if name.casefold() == structure.roi_name.casefold()]
    if not found:
        names = {structure.roi_name for structure in structures}
        raise NotFoundError(f"structure of {patient.patient_id} with contours named", name, names)
    if len({structure.contour_hash for structure in found}) > 1:
        lines = [f"{patient.patient_id} has several structures named {name}. Give one of these instead:"]
        lines += [f"  {one.structure_id}  (study {one.study_date}, {one.source_path})" for one in found]
        raise UsageError("\n".join(lines))
    return found[0]


def _clear(connection: Connection, patient: lookup.Patient, asked: Decision) -> Message:
    """Withdraw all decisions. That is itself recorded, so that an old decisions file cannot bring them back."""
    for question in Questions(connection):
        if question.pseudonym == patient.pseudonym:
            verdict = Verdict.CLEAR if question.contour_hashes else Verdict.CLEAR_CHOICE
            _record(connection, patient, question.decisions[0].contour_hash, None, replace(asked, decision=verdict))
    if any(question.verdicts for question in Questions(connection) if question.pseudonym == patient.pseudonym):
        return Message(
            f"The decisions of {asked.reviewer} on {patient.patient_id} are withdrawn. Those of other reviewers remain."
        )
    return Message(f"{patient.patient_id} has no review decisions now.", _AFTERWARDS)


def _record(
    connection: Connection, patient: lookup.Patient, contour_hash: str, roi_name: str | None, asked: Decision
) -> Review:
    category = None
    note = asked.note
    if asked.reason:
        category = asked.reason.casefold().replace("-", "_").replace(" ", "_")
        if category not in list(Category):  # free text can name a patient, so it is kept as a note
            category = Category.OTHER
            note = "; ".join(filter(None, (asked.reason, asked.note)))
    review = Review(
        review_id=connection.next_id(Review.review_id),
        reading_id=None,
        pseudonym=patient.pseudonym,
        contour_hash=contour_hash,
        roi_name=roi_name,
        decision=asked.decision,
        category=category,
        note=note,
        decided_at=now(),
        decision_id=secrets.token_hex(8),
        reviewer=" ".join((asked.reviewer or "").split()) or None,
    )
    review.seen = Questions(connection).of(review).ids
    connection.add([review])
    return review
