"""Changing a database so that nothing of its old bytes remains: DuckDB keeps deleted text until then."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cohortdb.errors import StoreError
from cohortdb.store.connection import Connection, identifier, literal
from cohortdb.store.database import connect


@contextmanager
def rewritten(path: Path) -> Iterator[Connection]:
    """A copy to change, which is then copied afresh over the original. Until that instant, the original is whole."""
    path = path.resolve()
    folder = path.with_name(f"{path.name}.rewrite")  # a fixed name, so that the next run clears up after a crash
    draft, fresh = folder / "draft.duckdb", folder / "fresh.duckdb"
    try:
        with connect(path, write=True) as original:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            original.execute("CHECKPOINT")
            _copy(original, draft)
            with connect(draft, write=True) as copy:
                yield copy
                _copy(copy, fresh)
            draft.unlink()
            if os.name != "nt":  # under the lock, where an open file can be replaced
                fresh.replace(path)
        if os.name == "nt":
            fresh.replace(path)
    except OSError as error:
        raise StoreError(f"Could not rewrite {path}: {error.strerror}. Nothing was changed.") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _copy(connection: Connection, target: Path) -> None:
    name = identifier(connection.value("SELECT current_database()"))
    connection.execute(f"ATTACH {literal(str(target))} AS \"the copy\" (STORAGE_VERSION 'v1.4.0')")
    connection.execute(f'COPY FROM DATABASE {name} TO "the copy"')
    connection.execute('CHECKPOINT "the copy"; DETACH "the copy"')
