"""Recording a review decision from the shell. It belongs to a contour, not to a file or a name."""

from cohortdb.display import Message
from cohortdb.errors import CohortDBError, NotFoundError, UsageError, check_choice
from cohortdb.readers.decisions import CATEGORIES
from cohortdb.store import Connection, lookup, now

_AFTERWARDS = "`cohortdb status` shows which fits are now stale."


def decide(
    connection: Connection,
    who: lookup.Patient,
    decision: str,
    structure: str | None,
    reason: str | None,
    note: str | None,
) -> Message:
    check_choice("A decision", decision, ("accept", "exclude", "choose", "clear"))
    if (decision == "choose") != bool(structure):
        raise UsageError("`choose`, and no other decision, takes the name of a structure.")
    if structure:
        return _choose(connection, who, structure, reason, note)
    return _clear(connection, who) if decision == "clear" else _judge(connection, who, decision, reason, note)


def _judge(connection: Connection, who: lookup.Patient, decision: str, reason: str | None, note: str | None) -> Message:
    """Accepts or excludes the patient's tumour."""
    if decision == "exclude" and not reason:
        raise UsageError(f"An exclusion needs a --reason: your own words, or one of {', '.join(CATEGORIES)}.")
    tumours = connection.rows(
        "SELECT contour_hash, roi_name FROM structure_metrics WHERE is_chosen AND pseudonym = ?", who.pseudonym
    )
    if not tumours:
        raise CohortDBError(f"{who.patient_id} has no GTV. `cohortdb review choose` names a structure as the tumour.")
    contour_hash, roi_name = tumours[0]
    _record(connection, who, contour_hash, roi_name, decision, reason, note)
    return Message(
        f"{roi_name} of {who.patient_id} is {'accepted' if decision == 'accept' else 'excluded'}.", _AFTERWARDS
    )


def _choose(
    connection: Connection, who: lookup.Patient, structure: str, reason: str | None, note: str | None
) -> Message:
    """Makes a structure, given by its name or its structure_id, the patient's tumour."""
    drawn = connection.rows(
        "SELECT contour_hash, roi_name, structure_id, study_date, source_path FROM structure_metrics "
        "WHERE pseudonym = ? AND n_slices > 0 ORDER BY study_date, structure_id",
        who.pseudonym,
    )
    found = [row for row in drawn if structure in row[1:3]] or [
        row for row in drawn if structure.casefold() == row[1].casefold()
    ]
    if not found:
        raise NotFoundError(f"structure of {who.patient_id} with contours named", structure, {row[1] for row in drawn})
    if len({row[0] for row in found}) > 1:
        options = "".join(f"\n  {key}  (study {day}, {path})" for _, _, key, day, path in found)
        raise UsageError(
            f"{who.patient_id} has several structures named {structure}. Give one of these instead:{options}"
        )
    contour_hash, roi_name, *_ = found[0]
    _record(connection, who, contour_hash, roi_name, "choose", reason, note)
    return Message(f"{roi_name} is now the tumour of {who.patient_id}.", _AFTERWARDS)


def _clear(connection: Connection, who: lookup.Patient) -> Message:
    """Withdraws all decisions. That is itself recorded, so that an old decisions file cannot bring them back."""
    connection.execute("DELETE FROM reviews WHERE pseudonym = ? AND decision = 'choose'", who.pseudonym)
    for contour_hash in connection.column(
        "SELECT DISTINCT contour_hash FROM reviews WHERE pseudonym = ?", who.pseudonym
    ):
        _record(connection, who, contour_hash, None, "clear", None, None)
    return Message(f"{who.patient_id} has no review decisions now.", _AFTERWARDS)


def _record(
    connection: Connection,
    who: lookup.Patient,
    contour_hash: str,
    roi_name: str | None,
    decision: str,
    reason: str | None,
    note: str | None,
) -> None:
    category = reason and reason.casefold().replace("-", "_").replace(" ", "_")
    if category and category not in CATEGORIES:  # free text can name a patient, so it is kept as a note
        category, note = "other", "; ".join(filter(None, (reason, note)))
    # After every earlier decision, even one from a computer whose clock runs ahead.
    connection.execute(
        "INSERT INTO reviews SELECT coalesce(max(review_id), 0) + 1, NULL, $1, $2, $3, $4, $5, $6, "
        "greatest($7, max(decided_at) FILTER (pseudonym = $1)) FROM reviews",
        who.pseudonym,
        contour_hash,
        roi_name,
        decision,
        category,
        note,
        now(),
    )
