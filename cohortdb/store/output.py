"""Writing a report or an export without harming what is already on disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from cohortdb.errors import CohortDBError
from cohortdb.store.connection import Connection


def _check_target(connection: Connection, path: Path) -> None:
    """Refuses the database itself, and any file that data was read from."""
    if not path.exists():
        return
    database = connection.value("SELECT path FROM duckdb_databases() WHERE database_name = current_database()")
    sources = connection.column(
        "SELECT path FROM sightings WHERE size_bytes = ? "
        "AND (kind <> 'other' OR reason NOT LIKE 'not DICOM%' OR path ILIKE '%.dic')",
        path.stat().st_size,
    )
    if any(os.path.exists(each) and path.samefile(each) for each in (database, *sources)):
        raise CohortDBError(f"{path} is the database or one of its source files. Choose another name.")


@contextmanager
def replacing(connection: Connection, path: Path, *, private: bool) -> Iterator[IO[bytes]]:
    """A file that takes the path's place only once it is complete."""
    _check_target(connection, path)
    is_device = path.exists() and not path.is_file()
    draft = path if is_device else path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            yield file
        if not is_device:
            draft.chmod(0o600 if private else 0o666 & ~connection.usual_umask)
            draft.replace(path)
    except OSError as error:
        raise CohortDBError(f"Cannot write {path}: {error.strerror}. Choose another place with -o.") from error
    finally:
        if not is_device and os.path.lexists(draft):
            draft.unlink()
