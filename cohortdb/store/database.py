"""Opening the file: create it, check that it is ours, upgrade it, and wait for its lock."""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from cohortdb.errors import StoreError, reraise_interrupt
from cohortdb.store.connection import Connection

REVISION = "0001"
"""The newest migration. Stated here so that opening a current database need not import Alembic."""

LOCK_WAIT_S = 5.0
Config = dict[str, str | bool | int | float | list[str]]
CONFIG: Config = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "storage_compatibility_version": "v1.4.0",
    "python_enable_replacements": False,
}
_STORAGE_ERRORS = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException, duckdb.OutOfMemoryException)
_WRITING: Config = {
    **CONFIG,
    "memory_limit": "500MB",
    "threads": min(os.cpu_count() or 1, 4),
    "max_vacuum_tasks": 0,  # merging row groups would copy all the stored outlines at each checkpoint
}
_READING = CONFIG | {"enable_external_access": False}


@contextmanager
def connect(path: Path, *, write: bool = False, create: bool = False) -> Iterator[Connection]:
    """The database, locked for as long as the block lasts. A reader can neither write nor touch files."""
    try:
        if create and not path.exists():
            _create(path)
        _check_signature(path)
        with _open(path, write=False) as connection:
            revision = _revision(connection, path)
            if revision == REVISION and not write:
                yield connection
                return
        if revision != REVISION:
            _upgrade(path, revision)
        with _open(path, write=write) as connection:
            yield connection
    except Exception as error:
        reraise_interrupt(error)
        if not isinstance(error, _STORAGE_ERRORS):
            raise
        raise StoreError(
            f"Could not use the database {path}: {error}\nWhat was saved before is safe. "
            "Check that its folder is writable and its disk has room, then run the command again."
        ) from error


@contextmanager
def private_files() -> Iterator[int]:
    """Makes new files readable by their owner alone: DuckDB takes no mode for its log and spill files."""
    previous = os.umask(0o077)
    try:
        yield previous
    finally:
        os.umask(previous)


@contextmanager
def _open(path: Path, *, write: bool) -> Iterator[Connection]:
    with private_files() as umask, closing(_lock(path, write=write)) as driver:
        driver.execute("SET enable_progress_bar = false")
        if not write:
            driver.execute("SET lock_configuration = true")
        yield Connection(driver, umask, is_writable=write)


def _lock(path: Path, *, write: bool) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + LOCK_WAIT_S
    while True:
        try:
            return duckdb.connect(path.absolute(), not write, _WRITING if write else _READING)
        except (duckdb.IOException, duckdb.ConnectionException) as error:
            holder = _lock_holder(error)
            if holder is None:
                raise
            if time.monotonic() > deadline:
                raise StoreError(f"{path} is open in {holder}. Close it there, then try again.") from error
            time.sleep(0.1)


def _lock_holder(error: duckdb.Error) -> str | None:
    if isinstance(error, duckdb.ConnectionException):
        return "another connection of this Python process"
    if named := re.search(r"(?:held|already open) in\s+(.+?\(PID \d+\))", str(error), re.DOTALL):
        return named[1]
    return "another program" if re.search("set lock|another process", str(error)) else None


def _check_signature(path: Path) -> None:
    # DuckDB would happily open a CSV or Parquet file as a database.
    try:
        with path.open("rb") as file:
            signature = file.read(12)[8:]
    except FileNotFoundError:
        raise StoreError(
            f"There is no database at {path}. Start one with `cohortdb ingest PATH`, or name yours with --db."
        ) from None
    except OSError as error:
        if os.name == "nt" and path.is_file():  # Windows hides a locked file; `_lock` names who holds it
            return
        raise StoreError(f"Cannot open the database {path}: {error.strerror}.") from error
    if signature != b"DUCK":
        raise _not_ours(path)


def _not_ours(path: Path) -> StoreError:
    return StoreError(f"{path} is not a cohortdb database, and was left untouched. Choose another with --db.")


def _revision(connection: Connection, path: Path) -> str:
    try:
        return str(connection.value("SELECT version_num FROM cohortdb_version") or "")
    except duckdb.CatalogException:
        raise _not_ours(path) from None


def _create(path: Path) -> None:
    from cohortdb.store import migrate

    # Built aside and then moved, so that a crash never leaves half a schema.
    try:
        with private_files(), tempfile.TemporaryDirectory(dir=path.parent, prefix=".cohortdb-") as folder:
            draft = Path(folder, "new.duckdb")
            migrate.upgrade(draft)
            if not path.exists():
                draft.rename(path)
    except OSError as error:
        raise StoreError(f"Cannot create {path}: {error.strerror}. Choose another place with --db.") from error


def _upgrade(path: Path, revision: str) -> None:
    from cohortdb.store import migrate

    if revision and not migrate.knows(revision):
        raise StoreError(f"{path} was written by a newer cohortdb, and was left untouched. Upgrade cohortdb.")
    with private_files():
        migrate.upgrade(path)
