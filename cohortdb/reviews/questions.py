"""The decisions on one question, and those among them that stand.

A decision lists the decisions that its maker had seen. That alone orders them, and never a clock.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cohortdb.readers.decisions import Verdict
from cohortdb.store.models import Review

_ID_DIGITS = 16


@dataclass(frozen=True, eq=False)
class Question:
    """Whether one outline is right, or else which outline is a patient's tumour."""

    pseudonym: str
    contour_hashes: frozenset[str]
    """The outline, in each form that it was exported in. Empty for the choice of the tumour."""
    decisions: Sequence[Review]

    @property
    def ids(self) -> list[str]:
        """What a decision that is made now has seen."""
        return sorted(map(id_of, self.decisions))

    @property
    def settling_ids(self) -> list[str]:
        """What a decision must have seen to count."""
        return sorted(id_of(decision) for decision in self.decisions if _settles(decision))

    @cached_property
    def standing(self) -> list[Review]:
        """The decisions that no other has replaced or outranked, withdrawals included."""
        return [
            decision
            for decision in self.decisions
            if not any(_overrides(other, decision) for other in self.decisions if other is not decision)
        ]

    @cached_property
    def verdicts(self) -> list[Review]:
        """The standing decisions that accept, exclude or choose. Exclusions come first, and the best informed."""
        verdicts = [decision for decision in self.standing if not Verdict(decision.decision).withdraws]
        return sorted(verdicts, key=lambda made: (made.decision != Verdict.EXCLUDE, -len(made.seen or ()), id_of(made)))

    @property
    def is_disputed(self) -> bool:
        """Whether reviewers disagree."""
        if self.contour_hashes:
            return len({decision.decision for decision in self.verdicts}) > 1
        return len({decision.contour_hash for decision in self.verdicts}) > 1

    @property
    def outcome(self) -> Review | None:
        """The decision that counts. In a dispute an exclusion does, and of two choices neither."""
        if not self.verdicts or (self.is_disputed and not self.contour_hashes):
            return None
        return self.verdicts[0]


def id_of(decision: Review) -> str:
    """Give a decision's ID. One of version 0.1 has none of its own, and is known by what it says."""
    if decision.decision_id:
        return decision.decision_id
    facts = (decision.contour_hash, decision.decision, decision.category, decision.decided_at)
    return hashlib.sha256(" ".join(map(str, facts)).encode()).hexdigest()[:_ID_DIGITS]


def _overrides(one: Review, other: Review) -> bool:
    if _settles(one):
        # Whoever had not seen it decided on a state that is gone.
        return _has_seen(one, other) if _settles(other) else not _has_seen(other, one)
    return _has_seen(one, other) and _may_replace(one, other)


def _settles(decision: Review) -> bool:
    """Tell whether it was made in the shell, and not as one reviewer among several."""
    return decision.reading_id is None and decision.reviewer is None


def _has_seen(one: Review, other: Review) -> bool:
    if one.seen is not None:
        return id_of(other) in one.seen
    # A decision of version 0.1 says only when it was made.
    is_later = (one.decided_at, one.review_id) > (other.decided_at, other.review_id)
    return is_later and id_of(one) not in (other.seen or ())


def _may_replace(one: Review, other: Review) -> bool:
    """Tell whether two decisions are one person's. Without a name, a browser stands for a person."""
    if one.reviewer and other.reviewer:
        return one.reviewer.casefold() == other.reviewer.casefold()
    if other.reviewer is None and other.browser is None:  # from the shell, or from version 0.1
        return one.reviewer is None
    return one.browser is not None and one.browser == other.browser
