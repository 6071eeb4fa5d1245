"""Opening a file with DuckDB, in the two ways that cohortdb does: to read, or to write."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import duckdb

from cohortdb.store import files
from cohortdb.store.connection import Connection
from cohortdb.store.locks import Patience, Wait

Config = dict[str, str | bool | int | float | list[str]]

STORAGE_VERSION = "v1.4.0"
"""The oldest DuckDB that can open the file."""

CONFIG: Config = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "storage_compatibility_version": STORAGE_VERSION,
    "python_enable_replacements": False,
}
_READING = CONFIG | {"enable_external_access": False}
_WRITING: Config = {
    **CONFIG,
    "memory_limit": "500MB",
    "threads": min(os.cpu_count() or 1, 4),
    "max_vacuum_tasks": 0,  # `merging` decides when row groups are merged
}


@contextmanager
def open_to_read(path: Path, patience: Patience) -> Iterator[Connection]:
    """Open the file beside other readers. The connection can neither write nor touch other files."""
    wait = Wait(path, patience)
    driver = None
    while driver is None:
        try:
            driver = _connect_to_read(path)
        except duckdb.Error as error:
            wait.pause(error)
    with closing(driver):
        yield _quiet_connection(driver, path, is_writable=False)


@contextmanager
def open_to_write(path: Path, patience: Patience) -> Iterator[Connection]:
    """Open the file alone."""
    wait = Wait(path, patience)
    driver = None
    while driver is None:
        before = path.stat()
        try:
            driver = duckdb.connect(path, read_only=False, config=_WRITING)
        except duckdb.Error as error:
            wait.pause(error)
            continue
        # A rewrite may have put a new file in its place. What is written to the old one would be lost.
        if before.st_ino != path.stat().st_ino:
            driver.close()
            driver = None
    with closing(driver), files.private_while_writing(path):
        yield _quiet_connection(driver, path, is_writable=True)


def _connect_to_read(path: Path) -> duckdb.DuckDBPyConnection:
    with suppress(duckdb.ConnectionException):
        return duckdb.connect(path, read_only=True, config=_READING)
    # This process has the file open in another way, as a notebook may. Only that same way can share its lock.
    with suppress(duckdb.ConnectionException):
        return duckdb.connect(path, read_only=True)
    with suppress(duckdb.ConnectionException):
        return duckdb.connect(path, read_only=False, config=_WRITING)
    return duckdb.connect(path, read_only=False)


def _quiet_connection(driver: duckdb.DuckDBPyConnection, path: Path, *, is_writable: bool) -> Connection:
    driver.execute("SET enable_progress_bar = false")
    return Connection(driver, path, is_writable=is_writable)
