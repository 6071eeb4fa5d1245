"""Recording a review decision from the shell. It belongs to a contour, not to a file or a name."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import delete, func, select

from cohortdb.display import Message
from cohortdb.errors import CohortDBError, NotFoundError, UsageError, check_choice
from cohortdb.readers.decisions import Category, Verdict
from cohortdb.spelling import spelt
from cohortdb.store import Connection, lookup, now
from cohortdb.store.models import Review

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


def decide(connection: Connection, patient: lookup.Patient, asked: Decision) -> Message:
    """Record a decision on a patient's tumour, or on the structure that it names."""
    check_choice("decision", asked.decision, Verdict)
    if asked.decision == Verdict.CHOOSE and not asked.structure:
        raise UsageError("`choose` takes the name of a structure.")
    if asked.decision == Verdict.CLEAR:
        if asked.structure:
            raise UsageError("`clear` withdraws all decisions on a patient, so it takes no structure.")
        return _clear(connection, patient)
    if asked.decision == Verdict.EXCLUDE and not asked.reason:
        raise UsageError(f"An exclusion needs a {spelt('reason')}: your own words, or one of {', '.join(Category)}.")
    structures = [_Drawn(*row) for row in connection.rows(_DRAWN_STRUCTURES, patient.pseudonym)]
    tumour = _find_structure(patient, structures, asked.structure) if asked.structure else _tumour(patient, structures)
    _record(connection, patient, tumour.contour_hash, tumour.roi_name, asked)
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


def _clear(connection: Connection, patient: lookup.Patient) -> Message:
    """Withdraw all decisions. That is itself recorded, so that an old decisions file cannot bring them back."""
    is_theirs = Review.pseudonym == patient.pseudonym
    connection.run(delete(Review).where(is_theirs, Review.decision == Verdict.CHOOSE))
    for contour_hash in connection.scalars(select(Review.contour_hash).where(is_theirs).distinct()):
        _record(connection, patient, contour_hash, None, Decision(Verdict.CLEAR))
    return Message(f"{patient.patient_id} has no review decisions now.", _AFTERWARDS)


def _record(
    connection: Connection, patient: lookup.Patient, contour_hash: str, roi_name: str | None, asked: Decision
) -> None:
    category = None
    note = asked.note
    if asked.reason:
        category = asked.reason.casefold().replace("-", "_").replace(" ", "_")
        if category not in list(Category):  # free text can name a patient, so it is kept as a note
            category = Category.OTHER
            note = "; ".join(filter(None, (asked.reason, asked.note)))
    # It must come after every earlier decision, even one from a computer whose clock runs ahead.
    (latest,) = connection.scalars(select(func.max(Review.decided_at)).where(Review.pseudonym == patient.pseudonym))
    review = Review(
        review_id=connection.next_id(Review.review_id),
        reading_id=None,
        pseudonym=patient.pseudonym,
        contour_hash=contour_hash,
        roi_name=roi_name,
        decision=asked.decision,
        category=category,
        note=note,
        decided_at=max(now(), latest or now()),
    )
    connection.add([review])
