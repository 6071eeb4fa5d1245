"""The one way into a database file: create it, check that it is ours, upgrade it, and take a turn at it."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from cohortdb.errors import StoreError, reraise_interrupt
from cohortdb.store import driver, files, rewrite
from cohortdb.store.connection import Connection
from cohortdb.store.locks import NO_PATIENCE, Patience, gate_of

REVISION = "0004"
"""The newest migration. Stated here so that opening a current database need not import Alembic."""

_STORAGE_ERRORS = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException, duckdb.OutOfMemoryException)

_last_written: dict[Path, tuple[int, ...]] = {}
"""The state in which this process left each database file."""


class Database:
    """A database file. Any number of threads can use it, and it is locked only inside `read` and `write`."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._gate = gate_of(self.path)
        self._is_checked = False

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Open the database beside other readers."""
        with self._errors_in_words():
            with self._open_to_read(Patience.of_reader()) as connection:
                if self._revision(connection) == REVISION:
                    yield connection
                    return
            self._upgrade()
            with self._open_to_read(Patience.of_reader()) as connection:
                yield connection

    @contextmanager
    def write(self, patience: Patience | None = None) -> Iterator[Connection]:
        """Open the database alone. Keep the block short: every reader waits for it."""
        patience = patience or Patience.of_writer()
        with self._errors_in_words():
            if not self._is_checked and not self._is_as_we_left_it():
                # DuckDB changes a file as soon as it opens it to write, and this one may not be ours.
                with self._open_to_read(patience) as connection:
                    revision = self._revision(connection)
                if revision != REVISION:
                    self._upgrade()
            self._is_checked = True
            with self._gate.writing():
                with driver.open_to_write(self.path, patience) as connection:
                    yield connection
                _last_written[self.path] = _state_of(self.path)

    def create_if_missing(self) -> None:
        """Make an empty database, readable by its owner alone."""
        if self.path.exists():
            return
        from cohortdb.store import schema

        # It gets its name only once it is whole, so that a crash never leaves half a schema.
        ending = f"new-{secrets.token_hex(4)}"
        try:
            with self._errors_in_words(), files.private_file(self.path, f"{ending}.part") as draft:
                # DuckDB cannot start in an existing file, and would let everyone read one of its own.
                with files.scratch_folder(self.path, ending) as folder:
                    schema.create(folder / "empty.duckdb", REVISION)
                    draft.write_bytes((folder / "empty.duckdb").read_bytes())
                draft_status = draft.stat()
                _move_unless_taken(draft, self.path)
            if files.is_same_file(draft_status, self.path.stat()):
                _last_written[self.path] = _state_of(self.path)
        except OSError as error:
            raise StoreError(f"Cannot create {self.path}: {error.strerror}. Choose another place with --db.") from error

    def rewrite(self, change: Callable[[Connection], None]) -> None:
        """Make a change that leaves none of the deleted bytes in the file. If it is stopped, nothing has changed."""

        def change_draft(draft: Path) -> None:
            with driver.open_to_write(draft, NO_PATIENCE) as connection:
                change(connection)

        with self.write() as original:
            rewrite.rewrite(original, change_draft)

    def _is_as_we_left_it(self) -> bool:
        """Tell whether this process wrote the file last. Then it need not be opened just to see whose it is."""
        return self.path.exists() and _last_written.get(self.path) == _state_of(self.path)

    def _upgrade(self) -> None:
        from cohortdb.store import migrate

        if not os.access(self.path, os.W_OK):
            raise StoreError(
                f"{self.path} was written by an earlier cohortdb, and you have no right to upgrade it. "
                "Use a copy that you can write to."
            )
        with self._gate.writing(), driver.open_to_write(self.path, Patience.of_writer()) as original:
            if self._revision(original) != REVISION:  # another program may have upgraded it meanwhile
                rewrite.rewrite(original, migrate.upgrade)

    @contextmanager
    def _open_to_read(self, patience: Patience) -> Iterator[Connection]:
        if not self.path.exists():
            raise StoreError(
                f"There is no database at {self.path}. Start one with `cohortdb ingest PATH`, or name yours with --db."
            )
        with self._gate.reading():
            is_open = False
            try:
                with driver.open_to_read(self.path, patience) as connection:
                    is_open = True
                    yield connection
            except duckdb.Error as error:
                if not is_open and _is_another_kind_of_file(error):
                    raise self._not_ours() from None
                raise

    def _revision(self, connection: Connection) -> str:
        """Give the file's schema revision. Raises unless it is one that this version can use or upgrade."""
        try:
            revision = str(connection.value("SELECT version_num FROM cohortdb_version") or "")
        except duckdb.CatalogException:
            raise self._not_ours() from None
        if revision in (REVISION, ""):
            return revision
        from cohortdb.store import migrate

        if not migrate.knows(revision):
            raise StoreError(f"{self.path} was written by a newer cohortdb, and was left untouched. Upgrade cohortdb.")
        return revision

    def _not_ours(self) -> StoreError:
        return StoreError(f"{self.path} is not a cohortdb database, and was left untouched. Choose another with --db.")

    @contextmanager
    def _errors_in_words(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            reraise_interrupt(error)
            if not isinstance(error, _STORAGE_ERRORS):
                raise
            raise StoreError(
                f"Could not use the database {self.path}: {error}\nWhat was saved before is safe. "
                "Check that its folder is writable and its disk has room, then run the command again."
            ) from error


def _state_of(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_another_kind_of_file(error: duckdb.Error) -> bool:
    """Tell from DuckDB's refusal that a file is no DuckDB database. CSV and SQLite each get an error of their own."""
    if isinstance(error, duckdb.CatalogException | duckdb.PermissionException):
        return True
    return "not a valid DuckDB" in str(error)


def _move_unless_taken(draft: Path, path: Path) -> None:
    """Move a new database into place, unless another program has just made one there."""
    with suppress(OSError):  # not every disk has hard links
        os.link(draft, path)
    if not path.exists():
        with suppress(FileExistsError):
            draft.rename(path)
