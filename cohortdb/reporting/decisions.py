"""The state of the review, for the page's script. A decision made in the page records what it was shown here."""

from collections.abc import Collection

from cohortdb.figures.parts import Json
from cohortdb.readers.decisions import FORMAT
from cohortdb.reviews.storing import Questions
from cohortdb.store import Connection

_ID_DIGITS = 12


def review_state(connection: Connection, pseudonyms: Collection[str]) -> Json:
    """Give these patients' questions, with the names that decisions.js reads. It has no reviewer's name or note."""
    wanted = set(pseudonyms)
    questions = {}
    for question in Questions(connection):
        if question.pseudonym not in wanted:
            continue
        outcome = question.outcome
        state = {
            "decision": outcome.decision if outcome else None,
            "contour": outcome.contour_hash if outcome else None,
            "category": outcome.category if outcome else None,
            "isDisputed": question.is_disputed,
            "seen": question.ids,
            "settledBy": question.settling_ids,
        }
        for about in sorted(question.contour_hashes) or ["choice"]:
            questions[f"{question.pseudonym}:{about}"] = state
    database = connection.digest("review").hex()[:_ID_DIGITS]
    return {"format": FORMAT, "database": database, "questions": dict(sorted(questions.items()))}
