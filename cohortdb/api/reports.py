"""Writing a report: first repeat any fits that are missing or stale, then draw it without a write lock."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cohortdb.analysis import runs
from cohortdb.api.session import Session
from cohortdb.cohorts import catalogue
from cohortdb.display import Progress
from cohortdb.errors import CohortDBError
from cohortdb.reporting import document
from cohortdb.store import Connection, written_reports


def write_report(
    session: Session,
    cohorts: Sequence[str],
    path: Path,
    title: str | None,
    progress: Progress,
    *,
    identified: bool,
    only_if_changed: bool = False,
) -> bool:
    """Write a report, and tell whether it was written."""
    document.check_path(path)
    with with_current_fits(session, cohorts, progress) as (connection, names):
        record = document.write(connection, names, path, title, identified=identified, only_if_changed=only_if_changed)
        is_recorded = record == written_reports.every_report(connection).get(str(path))
    if record and not is_recorded:
        written_reports.record(session.database, record)
    return record is not None


@contextmanager
def with_current_fits(
    session: Session, cohorts: Sequence[str], progress: Progress
) -> Iterator[tuple[Connection, list[str]]]:
    """Open the database to read, at a moment when these cohorts' fits are current. By default, all live cohorts."""
    tried: set[str] = set()
    while True:
        with session.read() as connection:
            names = list(dict.fromkeys(cohorts)) or [name for name in catalogue.names(connection) if "@" not in name]
            if not names:
                raise CohortDBError("There is no cohort to report on. `cohortdb cohort define NAME` makes one.")
            # A growth fit that could not be repeated is left out of the report, so it is tried only once.
            outdated = [name for name in names if runs.is_outdated(connection, name, with_growth=name not in tried)]
            if not outdated:
                yield connection, names
                return
        for n_done, name in enumerate(outdated):
            progress("Analysing", n_done, len(outdated))
            with session.write() as connection, connection.transaction():
                runs.repeat_outdated(connection, name)
        progress("Analysing", len(outdated), len(outdated))
        tried.update(outdated)
