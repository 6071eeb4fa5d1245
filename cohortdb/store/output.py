"""Writing a report or an export without harming what is already on disk."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from cohortdb.errors import CohortDBError
from cohortdb.store import files
from cohortdb.store.connection import Connection

# A file that was listed as `other` and may be tried again is no source: an earlier report in the same folder is one.
_SOURCES_OF_SIZE = """
    SELECT path FROM sightings
    WHERE size_bytes = ? AND (kind <> 'other' OR declined_by IS NOT NULL OR path ILIKE '%.dic')
"""


@contextmanager
def replacing(connection: Connection, path: Path, *, private: bool) -> Iterator[IO[bytes]]:
    """Open a file that takes the path's place only once it is complete."""
    _check_target(connection, path)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            with path.open("wb") as device:
                yield device
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600 if private else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    except OSError as error:
        raise CohortDBError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def remove(connection: Connection, path: Path) -> None:
    """Delete a file that cohortdb wrote earlier, unless it has been ingested since."""
    with suppress(CohortDBError, OSError):
        _check_target(connection, path)
        path.unlink()


def is_same_path(one: Path, other: Path) -> bool:
    """Tell whether two paths lead to one existing file."""
    if not (one.exists() and other.exists()):
        return False
    return one.resolve() == other.resolve() or files.is_same_file(one.stat(), other.stat())


def _check_target(connection: Connection, path: Path) -> None:
    """Refuse the database itself, and any file that data was read from."""
    path = path.resolve()  # its folder may not exist yet, as in new/../cohort.duckdb
    protected = [connection.path]
    if path.exists():
        protected += map(Path, connection.column(_SOURCES_OF_SIZE, path.stat().st_size))
    if files.is_own(connection.path, str(path)) or any(is_same_path(path, other) for other in protected):
        raise CohortDBError(f"{path} is the database or one of its source files. Choose another name.")
