"""Replacing a database by a changed copy. Until that instant the original is whole, whenever the work is stopped.

The copy is written afresh, so nothing that was deleted remains in it. DuckDB otherwise keeps deleted text in the file.
"""

import os
from collections.abc import Callable
from pathlib import Path

from cohortdb.errors import StoreError
from cohortdb.store import driver, files
from cohortdb.store.connection import Connection, identifier, literal
from cohortdb.store.locks import NO_PATIENCE

Change = Callable[[Path], None]
"""Changes the draft at this path."""


def rewrite(original: Connection, change: Change) -> None:
    """Copy the database, change the copy, and put it in the original's place. This closes the connection."""
    path = original.path
    try:
        # The folder has a fixed name, so that the next rewrite clears up after a crash.
        with files.scratch_folder(path, "rewrite") as folder:
            draft = folder / "draft.duckdb"
            fresh = folder / "fresh.duckdb"
            original.execute("CHECKPOINT")
            _copy(original, draft)
            change(draft)
            with driver.open_to_write(draft, NO_PATIENCE) as changed:
                _copy(changed, fresh)
            draft.unlink()
            files.copy_permissions(path, fresh)
            _swap(original, fresh)
    except OSError as error:
        raise StoreError(f"Could not rewrite {path}: {error.strerror}. Nothing was changed.") from error


def _copy(connection: Connection, target: Path) -> None:
    name = identifier(connection.value("SELECT current_database()"))
    version = literal(driver.STORAGE_VERSION)
    connection.execute(f'ATTACH {literal(str(target))} AS "the copy" (STORAGE_VERSION {version})')
    connection.execute(f'COPY FROM DATABASE {name} TO "the copy"')
    connection.execute('CHECKPOINT "the copy"; DETACH "the copy"')


def _swap(original: Connection, fresh: Path) -> None:
    path = original.path
    if os.name != "nt":
        fresh.replace(path)
        original.driver.close()
        return
    # Windows cannot replace an open file, so the lock is given up first. If another program takes it in that
    # instant, the file is open again and the replacement fails.
    original.driver.close()
    fresh.replace(path)
