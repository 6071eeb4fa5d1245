"""Writing a report: first repeat any fits that are missing or stale, then draw it without a write lock."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cohortdb.api import analysing
from cohortdb.api.session import Session
from cohortdb.cohorts import catalogue
from cohortdb.display import Progress
from cohortdb.errors import CohortDBError
from cohortdb.reporting import document
from cohortdb.reporting.files import CONTENTS, MISSING_FIGURES, Manuscript
from cohortdb.reporting.options import ReportOptions
from cohortdb.store import Connection, written_reports
from cohortdb.store.models import WrittenReport


def write_report(
    session: Session,
    cohorts: Sequence[str],
    options: ReportOptions,
    progress: Progress,
    *,
    only_if_changed: bool = False,
) -> bool:
    """Write a report, and tell whether it was written."""
    with with_current_fits(session, cohorts, progress) as (connection, names):
        record = document.write(connection, names, options, only_if_changed=only_if_changed)
        is_recorded = record == written_reports.every_report(connection).get(str(options.output))
        manuscript = None
        if options.files and (record or not _has_every_file(options.files)):
            manuscript = Manuscript.load(connection, names)
    if record and not is_recorded:
        written_reports.record(session.database, record)
    if manuscript and options.files:
        manuscript.draw_figures()  # while others can write to the database
        with session.read() as connection:
            manuscript.write(connection, options.files)
        of_files = WrittenReport(path=str(options.files), pseudonyms=sorted(manuscript.pseudonyms), fingerprint="")
        written_reports.record(session.database, of_files)
    return bool(record or manuscript)


def _has_every_file(folder: Path) -> bool:
    return (folder / CONTENTS).exists() and not (folder / MISSING_FIGURES).exists()


@contextmanager
def with_current_fits(
    session: Session, cohorts: Sequence[str], progress: Progress
) -> Iterator[tuple[Connection, list[str]]]:
    """Open the database to read, at a moment when these cohorts' fits are current. By default, all live cohorts."""
    tried: set[analysing.Outdated] = set()
    while True:
        with session.read() as connection:
            names = list(dict.fromkeys(cohorts)) or _live_cohorts(connection)
            outdated = [result for name in names for result in analysing.outdated(connection, name)]
            # A fit that could not be repeated is left out of the report, so it is tried only once.
            to_repeat = [result for result in outdated if result.analysis.is_always_run or result not in tried]
            if not to_repeat:
                yield connection, names
                return
        for n_done, result in enumerate(to_repeat):
            progress("Analysing", n_done, len(to_repeat))
            analysing.repeat(session, result)
        progress("Analysing", len(to_repeat), len(to_repeat))
        tried.update(to_repeat)


def _live_cohorts(connection: Connection) -> list[str]:
    names = [name for name in catalogue.names(connection) if not catalogue.is_frozen(name)]
    if not names:
        raise CohortDBError("There is no cohort to report on. `cohortdb cohort define NAME` makes one.")
    return names
