"""The files of one import, and the short transactions in which they are stored."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select

from cohortdb.ingest.ledger import Ledger
from cohortdb.ingest.options import IngestOptions
from cohortdb.ingest.result import Tally
from cohortdb.ingest.survey import Found, SetAside
from cohortdb.readers.source import Source
from cohortdb.store import Connection, Database, now
from cohortdb.store.connection import Setting
from cohortdb.store.locks import RETRY_S, Patience
from cohortdb.store.models import Import

Changing = Callable[[Connection, str], AbstractContextManager[None]]
"""Opens a transaction that ends by bringing the views and the cohorts of a dataset up to date."""

LONGEST_TURN_S = 0.7
"""After holding the database for this long, an ingest lets waiting readers in."""


@dataclass(frozen=True)
class Item:
    """A file of an import, with the options that apply to it."""

    found: Found
    root: Path
    """The path that the user gave."""
    options: IngestOptions
    digest: str | None
    """The hash of its content, if the database may know that content."""
    usual_species: str | None = None
    """The species of a new patient, unless the file or the user says otherwise."""
    patients_folder: Path | None = None
    """The remembered path below which --id-from folder and --id-pattern look."""

    @property
    def source(self) -> Source:
        return self.found.source

    @property
    def was_named(self) -> bool:
        """Whether the user gave this very file, and not a folder or a zip."""
        return not self.source.archive and self.source.name == str(self.root)


@dataclass
class Job:
    """The files that go into one dataset as one import."""

    dataset: str
    items: Sequence[Item] = ()
    options_of_roots: dict[Path, IngestOptions] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    record: Import | None = None
    """Its row of `imports`, once it has stored something new."""
    set_aside: list[tuple[Source, SetAside]] = field(default_factory=list)
    withheld_paths: list[str] = field(default_factory=list)


class Writer:
    """Writes in short turns, so that others can read meanwhile.

    They can also write. So whatever is decided for good is decided inside `change`, which first reads the ledger again
    if the database has changed.
    """

    def __init__(self, database: Database, changing: Changing, ledgers: dict[str, Ledger]) -> None:
        self._database = database
        self._changing = changing
        self._ledgers = ledgers
        self._turn = ExitStack()
        self._connection: Connection | None = None
        self._started_at = 0.0
        self._ended_at = 0.0

    def ledger(self, job: Job) -> Ledger:
        """Give the ledger of the job's dataset. Outside `change`, it can be out of date."""
        if job.dataset not in self._ledgers:
            self._ledgers[job.dataset] = Ledger(self.connection(), job.dataset)
        return self._ledgers[job.dataset]

    def connection(self) -> Connection:
        """Give the open database. It stays open until `pause`, or until a later call finds that the turn is over."""
        if self._connection and time.monotonic() - self._started_at > LONGEST_TURN_S:
            self.pause()
        if not self._connection:
            time.sleep(max(self._ended_at + 3 * RETRY_S - time.monotonic(), 0))  # time for a reader's next try
            self._connection = self._turn.enter_context(self._database.write(Patience.of_ingest_under_way()))
            self._started_at = time.monotonic()
        return self._connection

    def pause(self) -> None:
        """Let go of the database, before slow work that does not need it."""
        if self._connection:
            self._connection = None
            self._turn.close()
            self._ended_at = time.monotonic()

    @contextmanager
    def open(self) -> Iterator[None]:
        """Make sure that the database is let go at the end, whatever happens."""
        with self._turn:
            yield

    @contextmanager
    def change(self, job: Job) -> Iterator[tuple[Connection, Ledger]]:
        """Open a transaction, which ends by saving the ledger."""
        connection = self.connection()
        ledger = self._ledgers.pop(job.dataset, None)  # a transaction that fails leaves its ledger unusable
        if ledger is None or ledger.last_change != connection.setting(Setting.LAST_CHANGE):
            ledger = Ledger(connection, job.dataset)
        with self._changing(connection, job.dataset):
            record = _import_of(connection, job)
            yield connection, ledger
            is_new = record is not job.record and ledger.has_new_sightings
            if is_new:
                connection.add([record])
            ledger.save(connection, record.import_id)
        if is_new:
            job.record = record
        ledger.last_change = connection.setting(Setting.LAST_CHANGE)
        self._ledgers[job.dataset] = ledger


def import_id_of(connection: Connection, job: Job) -> int:
    """Give the number under which this transaction stores the job's new files."""
    return _import_of(connection, job).import_id


def _import_of(connection: Connection, job: Job) -> Import:
    """Give the job's import, or a new one if it has none yet or if that was undone meanwhile."""
    if job.record and job.record in connection.load(select(Import).where(Import.import_id == job.record.import_id)):
        return job.record
    return Import(import_id=connection.next_id(Import.import_id), dataset=job.dataset, started_at=now())
