"""Review decisions, and what follows from them."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from cohortdb.store.models.base import Base


class Review(Base):
    """A decision on one contour. `cohortdb.reviews` works out which decisions stand."""

    __tablename__ = "reviews"
    review_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    reading_id: Mapped[int | None] = mapped_column(ForeignKey("readings.reading_id"))
    """NULL for a decision from the shell."""
    pseudonym: Mapped[str]
    """No foreign key: a decision outlasts the undoing of an import, and applies again after a new one."""
    contour_hash: Mapped[str]
    roi_name: Mapped[str | None]
    decision: Mapped[str]
    category: Mapped[str | None]
    note: Mapped[str | None]
    decided_at: Mapped[datetime]
    decision_id: Mapped[str | None] = mapped_column(default=None)
    """Random, and the same in every file that holds the decision. This and the next are NULL from version 0.1."""
    seen: Mapped[list[str] | None] = mapped_column(default=None)
    """The IDs of the decisions on the same question that its maker knew of."""
    reviewer: Mapped[str | None] = mapped_column(default=None)
    browser: Mapped[str | None] = mapped_column(default=None)
    """A random name for the browser that it was made in."""


class ReviewOutcome(Base):
    """The decision that counts for an outline, or the choice of a patient's tumour."""

    __tablename__ = "review_outcomes"
    __mapper_args__ = {"primary_key": ["pseudonym", "contour_hash", "verdict"]}  # noqa: RUF012
    pseudonym: Mapped[str]
    contour_hash: Mapped[str]
    outline: Mapped[str]
    """The same for all the hashes of one outline."""
    roi_name: Mapped[str | None]
    verdict: Mapped[str]
    category: Mapped[str | None]
    is_disputed: Mapped[bool]


class OutlinePair(Base):
    """A reviewed outline and a similar one of the same patient, with whether they differ only by rounding."""

    __tablename__ = "outline_pairs"
    __mapper_args__ = {"primary_key": ["pseudonym", "contour_hash", "other_hash"]}  # noqa: RUF012
    pseudonym: Mapped[str]
    contour_hash: Mapped[str]
    other_hash: Mapped[str]
    is_same: Mapped[bool]
