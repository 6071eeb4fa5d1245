"""What every format of table provides."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import ClassVar, Self

from cohortdb.file_kinds import FileKind
from cohortdb.ingest.options import IngestOptions
from cohortdb.ingest.withheld import Withheld
from cohortdb.readers.sheets import Sheet
from cohortdb.store import Connection
from cohortdb.store.models import Reading


@dataclass(frozen=True)
class Staging:
    """Where a large table puts its rows, part by part. They stay out of sight until the reading is complete."""

    reading: Reading
    transaction: Callable[[], AbstractContextManager[Connection]]
    """Opens one short transaction, after which others can read."""
    report_share: Callable[[float], None]


@dataclass(frozen=True)
class Rival:
    """Another table of a like kind in the dataset, which the new one may correct or overlap."""

    reading: Reading
    path: str
    is_nowhere: bool
    """No known path holds it any more."""
    is_listed_later: bool
    """It belongs to a later source of the same study file."""


@dataclass(frozen=True)
class Target:
    """The transaction that completes a reading."""

    connection: Connection
    reading: Reading
    withheld: Withheld


@dataclass(frozen=True)
class Loaded:
    """What to tell the user about one table."""

    summary: str
    """It is stored, so it names no patient."""
    details: Sequence[str] = ()
    notes: Sequence[str] = ()
    problem: str = ""
    """What could not be read, although the rest was."""


class TableReader(ABC):
    """One format, with one file of it. The steps below run in their order."""

    name: ClassVar[str]
    """It is stored."""
    version: ClassVar[int]
    """Raise this when the reader gives another result. Files are then read again at their next ingest."""
    kind: ClassVar[FileKind]
    other_rival_kinds: ClassVar[tuple[FileKind, ...]] = ()
    """The other kinds of table that can give values for the same things."""
    options_used: ClassVar[tuple[str, ...]] = ("encoding",)
    """The keywords of the options that change what is read. A file is read again when one of them differs."""

    @classmethod
    def declared(cls, options: IngestOptions) -> str | None:
        """Give those of `options_used` that were given, as JSON."""
        given = {keyword: getattr(options, keyword) for keyword in cls.options_used if getattr(options, keyword)}
        return json.dumps(given, sort_keys=True) if given else None

    @classmethod
    @abstractmethod
    def recognise(cls, sheets: Sequence[Sheet], options: IngestOptions, patient_ids: Collection[str]) -> Self | None:
        """Give a reader for the file, or None if it is not of this format. A small table is read here.

        `patient_ids` are those of the dataset so far.
        """

    def preview(self) -> None:  # noqa: B027
        """Look through a large table before anything is written. The file is hashed meanwhile."""

    def stage(self, staging: Staging) -> None:  # noqa: B027
        """Write rows that would take too long for one transaction."""

    @abstractmethod
    def insert(self, target: Target) -> None:
        """Write the rows that were not staged."""

    def corrects(self, target: Target, old: Reading, *, is_overwritten: bool) -> bool:
        """Tell whether this file is a new edition of a table that had its path or its name.

        `is_overwritten` says that it was written over that table, and that this ingest found no copy of it.
        """
        return False

    @abstractmethod
    def finish(self, target: Target, corrected: Sequence[Rival], others: Sequence[Rival]) -> Loaded:
        """Give the rows their place among those of the other tables, and describe them."""
