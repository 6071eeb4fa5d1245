"""Storing the review decisions that a report saved."""

from collections.abc import Collection, Sequence
from typing import Self

from cohortdb.display import counted, listed
from cohortdb.errors import InputError
from cohortdb.file_kinds import FileKind
from cohortdb.ingest.options import IngestOptions
from cohortdb.ingest.tables.reader import Loaded, Rival, TableReader, Target
from cohortdb.readers.decisions import Decision, is_decisions, read_decisions
from cohortdb.readers.sheets import Sheet
from cohortdb.store.models import Review

_GTVS_OF_PATIENT = "SELECT pseudonym, list(contour_hash) FILTER (role = 'gtv') FROM structure_metrics GROUP BY 1"


class DecisionsReader(TableReader):
    """A decisions file. Each adds to the earlier ones, and corrects none."""

    name = "decisions"
    version = 1
    kind = FileKind.DECISIONS

    def __init__(self, decisions: Sequence[Decision]) -> None:
        self._decisions = decisions
        self._gtvs_of: dict[str, list[str] | None] = {}

    @classmethod
    def recognise(cls, sheets: Sequence[Sheet], options: IngestOptions, patient_ids: Collection[str]) -> Self | None:
        if is_decisions(sheets[0].head):
            return cls(read_decisions(sheets[0].text()))
        return None

    def insert(self, target: Target) -> None:
        connection = target.connection
        self._gtvs_of = dict(connection.rows(_GTVS_OF_PATIENT))
        if self._decisions and not self._known():
            raise InputError(
                "none of its patients is in this database. Name the one that the report came from with --db"
            )
        connection.add(
            [
                Review(**vars(decision), review_id=review_id, reading_id=target.reading.reading_id, roi_name=None)
                for review_id, decision in enumerate(self._known(), connection.next_id(Review.review_id))
            ]
        )

    def finish(self, target: Target, corrected: Sequence[Rival], others: Sequence[Rival]) -> Loaded:
        known = self._known()
        lists = {}
        for verdict in ("accept", "exclude", "clear"):
            lists[f"To {verdict}"] = [made.pseudonym for made in known if made.decision == verdict]
        lists["Not in this database"] = [
            made.pseudonym for made in self._decisions if made.pseudonym not in self._gtvs_of
        ]
        lists["Still open, since the contour has changed"] = [
            made.pseudonym for made in known if made.contour_hash not in (self._gtvs_of[made.pseudonym] or ())
        ]
        details = [f"{heading}: {listed(names)}." for heading, names in lists.items() if names]
        return Loaded(f"{counted(len(known), 'review decision')} recorded", details)

    def _known(self) -> list[Decision]:
        return [made for made in self._decisions if made.pseudonym in self._gtvs_of]
