"""Storing the review decisions that a report saved, and saying what came of each."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Self

from cohortdb.display import counted, listed
from cohortdb.errors import InputError
from cohortdb.file_kinds import FileKind
from cohortdb.ingest.options import IngestOptions
from cohortdb.ingest.tables.reader import Loaded, Rival, TableReader, Target
from cohortdb.readers.decisions import Decision, Verdict, is_decisions, read_decisions
from cohortdb.readers.sheets import Sheet
from cohortdb.reviews.questions import Question, id_of
from cohortdb.reviews.storing import Questions
from cohortdb.store.models import Review
from cohortdb.store.views import part

_STRUCTURES = f"SELECT pseudonym, contour_hash, roi_name FROM {part('judged_structures')} ORDER BY is_gtv, roi_name"


class Effect(StrEnum):
    """What came of a decision, as the summary says it."""

    ACCEPTED = "Accepted"
    EXCLUDED = "Excluded"
    CHOSEN = "Another structure is now the tumour"
    WITHDRAWN = "Withdrawn"
    KNOWN = "Ingested before"
    DISPUTED = "Disputed by another reviewer, so the exclusion applies until you decide with `cohortdb review`"
    CHOICE_DISPUTED = (
        "Another reviewer chose another structure, so neither choice applies until you decide with `cohortdb review`"
    )
    OTHERS_REMAIN = "Withdrawn without effect, because another reviewer's decision remains"
    OUTRANKED = "These had no effect, because the reviewer had not seen a decision that still applies"
    OUTLINE_CHANGED = "These had no effect, because the contour has changed"
    STRANGER = "These had no effect, because the patient is not in this database"


_AS_INTENDED = {
    Verdict.ACCEPT: Effect.ACCEPTED,
    Verdict.EXCLUDE: Effect.EXCLUDED,
    Verdict.CHOOSE: Effect.CHOSEN,
    Verdict.CLEAR: Effect.WITHDRAWN,
    Verdict.CLEAR_CHOICE: Effect.WITHDRAWN,
}


class DecisionsReader(TableReader):
    """A decisions file. Each adds to the earlier ones, and corrects none."""

    name = "decisions"
    version = 1
    kind = FileKind.DECISIONS

    def __init__(self, decisions: Sequence[Decision]) -> None:
        self._decisions = decisions
        self._reviews: list[Review] = []
        self._name_of_outline: dict[tuple[str, str], str] = {}
        self._earlier_ids: set[str] = set()

    @classmethod
    def recognise(cls, sheets: Sequence[Sheet], options: IngestOptions, patient_ids: Collection[str]) -> Self | None:
        if is_decisions(sheets[0].head):
            return cls(read_decisions(sheets[0].text()))
        return None

    def insert(self, target: Target) -> None:
        connection = target.connection
        self._name_of_outline = {(pseudonym, hashed): name for pseudonym, hashed, name in connection.rows(_STRUCTURES)}
        pseudonyms = {pseudonym for pseudonym, _ in self._name_of_outline}
        known = [decision for decision in self._decisions if decision.pseudonym in pseudonyms]
        if self._decisions and not known:
            raise InputError(
                "none of its patients is in this database. Use --db to name the database that the report came from"
            )
        self._earlier_ids = {decision_id for question in Questions(connection) for decision_id in question.ids}
        for review_id, decision in enumerate(known, connection.next_id(Review.review_id)):
            roi_name = self._name_of_outline.get((decision.pseudonym, decision.contour_hash))
            review = Review(
                **vars(decision), review_id=review_id, reading_id=target.reading.reading_id, roi_name=roi_name
            )
            self._reviews.append(review)
        connection.add(self._reviews)

    def finish(self, target: Target, corrected: Sequence[Rival], others: Sequence[Rival]) -> Loaded:
        questions = Questions(target.connection)
        own_on = defaultdict(list)
        for review in self._reviews:
            own_on[questions.of(review)].append(review)
        patients_of: dict[Effect, list[str]] = {effect: [] for effect in Effect}
        for question, own in own_on.items():
            # Of a reviewer's changes of mind, only the last is worth a word.
            for review in Question(question.pseudonym, question.contour_hashes, own).standing:
                patients_of[self._effect(review, questions)].append(review.pseudonym)
        known = {review.pseudonym for review in self._reviews}
        patients_of[Effect.STRANGER] = [made.pseudonym for made in self._decisions if made.pseudonym not in known]

        n_decisions = sum(map(len, patients_of.values()))
        n_as_intended = sum(len(patients_of[effect]) for effect in set(_AS_INTENDED.values()))
        details = [f"{effect}: {listed(sorted(set(names)))}." for effect, names in patients_of.items() if names]
        return Loaded(f"{counted(n_decisions, 'review decision')}, of which {n_as_intended:,} took effect", details)

    def _effect(self, review: Review, questions: Questions) -> Effect:
        question = questions.of(review)
        verdict = Verdict(review.decision)
        if id_of(review) not in map(id_of, question.standing):
            return Effect.OUTRANKED
        if not any((review.pseudonym, hashed) in self._name_of_outline for hashed in questions.hashes_of(review)):
            return Effect.OUTLINE_CHANGED
        if question.is_disputed:
            return Effect.CHOICE_DISPUTED if verdict.is_about_choice else Effect.DISPUTED
        if id_of(review) in self._earlier_ids:
            return Effect.KNOWN
        if verdict.withdraws and question.outcome:
            return Effect.OTHERS_REMAIN
        return _AS_INTENDED[verdict]
