"""Sorting the stored decisions into questions, and keeping the table of their outcomes up to date."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import delete, select

from cohortdb.readers.decisions import Verdict
from cohortdb.reviews.questions import Question, id_of
from cohortdb.reviews.twins import Twins, compare_new_outlines, load_twins
from cohortdb.store import Connection
from cohortdb.store.models import Review, ReviewOutcome


class Questions:
    """Every question that has a decision."""

    def __init__(self, connection: Connection) -> None:
        self._twins: Twins = load_twins(connection)
        decisions_on: dict[tuple[str, frozenset[str]], dict[str, Review]] = defaultdict(dict)
        for decision in connection.load(select(Review).order_by(Review.review_id)):
            # Every saved file repeats the decisions that are not yet known to be ingested.
            decisions_on[self._key(decision)][id_of(decision)] = decision
        self._questions = {key: Question(*key, list(by_id.values())) for key, by_id in decisions_on.items()}

    def __iter__(self) -> Iterator[Question]:
        return iter(self._questions.values())

    def of(self, decision: Review) -> Question:
        """Give the question that a decision is about. The decision need not be stored yet."""
        key = self._key(decision)
        return self._questions.get(key) or Question(*key, [])

    def hashes_of(self, decision: Review) -> frozenset[str]:
        """Give every hash of the outline that a decision names."""
        return self._twins.get((decision.pseudonym, decision.contour_hash), frozenset([decision.contour_hash]))

    def _key(self, decision: Review) -> tuple[str, frozenset[str]]:
        is_choice = Verdict(decision.decision).is_about_choice
        return decision.pseudonym, frozenset() if is_choice else self.hashes_of(decision)


def settle(connection: Connection) -> None:
    """Work out which decisions stand, after any change of the decisions or of the outlines."""
    if not connection.value("SELECT true FROM reviews UNION ALL SELECT true FROM review_outcomes LIMIT 1"):
        return
    compare_new_outlines(connection)
    outcomes = sorted(_outcomes(Questions(connection)), key=_order)
    if outcomes != sorted(connection.load(select(ReviewOutcome)), key=_order):
        connection.run(delete(ReviewOutcome))
        connection.add(outcomes)


def _outcomes(questions: Questions) -> Iterator[ReviewOutcome]:
    for question in questions:
        # Choices that are disputed are stored for their flag, and take no effect.
        for decision in [question.outcome] if question.outcome else question.verdicts:
            hashes = questions.hashes_of(decision)
            for contour_hash in hashes:
                yield ReviewOutcome(
                    pseudonym=question.pseudonym,
                    contour_hash=contour_hash,
                    outline=min(hashes),
                    roi_name=decision.roi_name,
                    verdict=decision.decision,
                    category=decision.category,
                    is_disputed=question.is_disputed,
                )


def _order(outcome: ReviewOutcome) -> tuple[str, str, str]:
    return outcome.pseudonym, outcome.contour_hash, outcome.verdict
