"""Waiting for a turn at a database: among this process's threads, and among programs.

DuckDB admits one program that writes, or many that read. The same rule is kept here among threads, since all
connections of one process must have the same mode.
"""

import math
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from cohortdb.errors import StoreError

WAIT_S = 5.0
"""How long a script waits for another program. On a terminal, a command waits until Ctrl-C."""

LONG_WAIT_S = 120.0
"""How long a script waits for one of its own threads, or in the middle of an ingest."""

RETRY_S = 0.02
THIS_PROCESS = "another connection of this Python process"


class ThreadGate:
    """Lets many threads read one database, or one write it. A waiting writer comes before new readers."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._changed = threading.Condition()
        self._readers: list[int] = []
        self._writer: int | None = None
        self._n_waiting_writers = 0

    @property
    def is_writing_here(self) -> bool:
        """Whether the calling thread is the writer, as it is in a progress callback."""
        return self._writer == threading.get_ident()

    @contextmanager
    def reading(self) -> Iterator[None]:
        thread = threading.get_ident()

        def may_read() -> bool:
            if thread in self._readers or self.is_writing_here:
                return True
            return self._writer is None and self._n_waiting_writers == 0

        with self._changed:
            if not self._changed.wait_for(may_read, LONG_WAIT_S):
                raise self._busy()
            self._readers.append(thread)
        try:
            yield
        finally:
            with self._changed:
                self._readers.remove(thread)
                self._changed.notify_all()

    @contextmanager
    def writing(self) -> Iterator[None]:
        thread = threading.get_ident()
        with self._changed:
            if thread in self._readers or self.is_writing_here:
                raise self._busy()
            self._n_waiting_writers += 1
            try:
                is_free = self._changed.wait_for(lambda: self._writer is None and not self._readers, LONG_WAIT_S)
            finally:
                self._n_waiting_writers -= 1
                self._changed.notify_all()
            if not is_free:
                raise self._busy()
            self._writer = thread
        try:
            yield
        finally:
            with self._changed:
                self._writer = None
                self._changed.notify_all()

    def _busy(self) -> StoreError:
        return BusyError(f"{self._path} is in use by another call in this Python process. Try again when it has ended.")


class BusyError(StoreError):
    """The database is open elsewhere, and the wait for it has ended."""


_gates: dict[Path, ThreadGate] = {}


def gate_of(path: Path) -> ThreadGate:
    """Give the one gate that all threads share for a database, by its resolved path."""
    return _gates.setdefault(path, ThreadGate(path))


@dataclass(frozen=True)
class Patience:
    """How long to wait for another program, and after how long to say so."""

    limit_s: float
    silent_s: float

    @classmethod
    def of_reader(cls) -> "Patience":
        """Stays silent for as long as an ingest's turn lasts."""
        return cls(_unless_on_terminal(WAIT_S), silent_s=2.5)

    @classmethod
    def of_writer(cls) -> "Patience":
        """Stays silent only for as long as a small query lasts."""
        return cls(_unless_on_terminal(WAIT_S), silent_s=0.2)

    @classmethod
    def of_ingest_under_way(cls) -> "Patience":
        return cls(_unless_on_terminal(LONG_WAIT_S), silent_s=2.5)


NO_PATIENCE = Patience(limit_s=0, silent_s=math.inf)


def _unless_on_terminal(limit_s: float) -> float:
    if sys.stderr and sys.stderr.isatty():
        return math.inf
    return limit_s


class Wait:
    """One wait for a database that another program has open."""

    def __init__(self, path: Path, patience: Patience) -> None:
        self._path = path
        self._patience = patience
        self._started = time.monotonic()
        self._has_spoken = False

    def pause(self, error: duckdb.Error) -> None:
        """Sleep before the next try. Raises if the time is up, or if the error is not about the lock."""
        holder = _holder(error)
        if holder is None:
            raise error
        waited_s = time.monotonic() - self._started
        # This thread itself may hold that connection, and would then wait for ever.
        if holder == THIS_PROCESS or waited_s >= self._patience.limit_s:
            raise BusyError(f"{self._path} is open in {holder}. Close it there, then try again.") from error
        if waited_s >= self._patience.silent_s and not self._has_spoken:
            self._has_spoken = True
            print(f"Waiting: {self._path} is open in {holder}. Ctrl-C stops the wait.", file=sys.stderr, flush=True)
        time.sleep(RETRY_S)


def _holder(error: duckdb.Error) -> str | None:
    """Name whoever has the database open, from DuckDB's message. None if the error has another cause."""
    if isinstance(error, duckdb.ConnectionException | duckdb.ResourceInUseException):
        return THIS_PROCESS
    named = re.search(r"(?:held|already open) in\s+(.+?\(PID \d+\))", str(error), re.DOTALL)
    if named:
        return named[1]
    if re.search("set lock|another process|Sharing violation", str(error)):
        return "another program"
    return None
