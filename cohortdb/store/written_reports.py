"""Which reports were written and who is in them, so that `forget` can name them.

A report needs no write lock. Where the database is busy, its record waits in a file beside it until the next write.
"""

import json
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from sqlalchemy import delete, select

from cohortdb.errors import StoreError
from cohortdb.store import files
from cohortdb.store.connection import Connection
from cohortdb.store.database import Database
from cohortdb.store.locks import NO_PATIENCE
from cohortdb.store.models import WrittenReport


def every_report(connection: Connection) -> dict[str, WrittenReport]:
    """Give the latest record of each report, by its path."""
    reports = connection.load(select(WrittenReport))
    for waiting in _waiting_files(connection.path):
        with suppress(OSError, ValueError):  # a writer has just taken it, or it is still being written
            reports.append(WrittenReport(**json.loads(waiting.read_text(encoding="utf-8"))))
    return {report.path: report for report in reports}


def pseudonyms(connection: Connection) -> set[str]:
    return {pseudonym for report in every_report(connection).values() for pseudonym in report.pseudonyms}


def record(database: Database, report: WrittenReport) -> None:
    """Store the record of a report, without waiting for anyone."""
    try:
        with database.write(NO_PATIENCE) as connection:
            take_in_waiting(connection)
            with connection.transaction():
                _store(connection, [report])
    except StoreError:
        waiting = files.beside(database.path, f"reports-{secrets.token_hex(4)}")
        facts = {"path": report.path, "pseudonyms": report.pseudonyms, "fingerprint": report.fingerprint}
        with suppress(OSError):  # whoever may not write to the folder can leave no record
            waiting.touch(0o600)
            files.copy_permissions(database.path, waiting)
            waiting.write_text(json.dumps(facts), encoding="utf-8")


def take_in_waiting(connection: Connection) -> None:
    """Move the waiting records into the database."""
    waiting = _waiting_files(connection.path)
    if not waiting:
        return
    with connection.transaction():
        _store(connection, every_report(connection).values())
    for path in waiting:
        path.unlink(missing_ok=True)


def erase(connection: Connection, erased: Collection[str], names_them: Callable[[str], bool]) -> list[str]:
    """Take pseudonyms out of the records, and give the paths of the reports that show them."""
    paths = []
    for report in connection.load(select(WrittenReport)):
        if set(report.pseudonyms) & set(erased):
            paths.append(report.path)
            report.pseudonyms = [pseudonym for pseudonym in report.pseudonyms if pseudonym not in erased]
            report.fingerprint = ""
            _store(connection, [report])
        if names_them(report.path):
            connection.run(delete(WrittenReport).where(WrittenReport.path == report.path))
    return sorted(paths)


def _store(connection: Connection, reports: Collection[WrittenReport]) -> None:
    for report in reports:
        connection.run(delete(WrittenReport).where(WrittenReport.path == report.path))
        connection.add([report])


def _waiting_files(database: Path) -> list[Path]:
    """List the waiting records, oldest first."""
    prefix = files.beside(database, "reports-").name
    with suppress(OSError):
        waiting = [path for path in database.parent.iterdir() if path.name.startswith(prefix)]
        return sorted(waiting, key=lambda path: path.stat().st_mtime_ns)
    return []
