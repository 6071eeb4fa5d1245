"""Files that bring no new data: those seen before, moved or copied, and those set aside. They change no value."""

import os
from collections import defaultdict

from cohortdb.file_kinds import FileKind
from cohortdb.ingest.contents import digest_in
from cohortdb.ingest.job import Job, Writer
from cohortdb.ingest.ledger import Ledger, Seen
from cohortdb.ingest.result import Failure, Fate
from cohortdb.ingest.survey import SetAside
from cohortdb.ingest.whereabouts import Whereabouts
from cohortdb.readers.source import Source
from cohortdb.store.models import Reading


def note_known_content(ledger: Ledger, source: Source, reading: Reading, where: Whereabouts) -> Fate:
    """Record where a content that was read before is now."""
    digest = digest_in(reading.content_id)
    seen = ledger.latest.get(source.path)
    if seen and _is_of(ledger, seen, reading):
        ledger.restate(source)
        return Fate.UNCHANGED
    if not seen:
        own_paths = [path for path in ledger.paths_of(digest) if _is_of(ledger, ledger.latest[path], reading)]
        gone = [path for path in own_paths if where.is_gone(path)]
        if gone:
            name = os.path.basename(source.path)
            ledger.move(min(gone, key=lambda path: os.path.basename(path) != name), source)
            return Fate.MOVED
    ledger.record(source, reading)
    return Fate.DUPLICATE


def _is_of(ledger: Ledger, seen: Seen, reading: Reading) -> bool:
    return seen.reading_id is not None and ledger.readings[seen.reading_id].content_id == reading.content_id


def record_set_aside(writer: Writer, job: Job, where: Whereabouts) -> None:
    """Record the files that gave no data. This comes last, when it is known which folders are a forgotten patient's."""
    ledger = writer.ledger(job)
    others = (path for path, seen in ledger.latest.items() if seen.reading_id)
    private_folders = ledger.withheld.own_folders(job.withheld_paths, others) if job.withheld_paths else ()
    job.tally.files[Fate.WITHHELD] += len(job.withheld_paths)
    news = []
    for source, set_aside in job.set_aside:
        is_named = ledger.withheld.is_named_in(source.path)
        is_in_folder = source.path.startswith(private_folders)
        if ledger.withheld.has_path(source.path) or (is_named and (is_in_folder or set_aside.kind is FileKind.OTHER)):
            job.tally.files[Fate.WITHHELD] += 1
            continue
        job.tally.files[Fate(set_aside.kind)] += 1
        if set_aside.kind is FileKind.FAILED:
            job.tally.failures.append(Failure(source.path, set_aside.reason))
        if is_named or is_in_folder:
            continue
        seen = ledger.unchanged(source)
        if seen and seen.kind is set_aside.kind:  # another version may give its reason in other words
            _count_old_failure(job, set_aside)
        if not _is_as_recorded(ledger, source, set_aside) and not _holds_ingested_data(ledger, source):
            news.append((source, set_aside))
    if news:
        with writer.change(job) as (_, ledger):
            _record(job, ledger, news, where)


def _is_as_recorded(ledger: Ledger, source: Source, set_aside: SetAside) -> bool:
    seen = ledger.unchanged(source)
    return seen is not None and SetAside(seen.kind, seen.reason or "", seen.declined_by) == set_aside


def _holds_ingested_data(ledger: Ledger, source: Source) -> bool:
    """Tell whether the file is unchanged since it was ingested. A mistaken option must not unseat it."""
    seen = ledger.unchanged(source)
    return seen is not None and seen.reading_id is not None


def _count_old_failure(job: Job, set_aside: SetAside) -> None:
    if set_aside.kind is FileKind.FAILED:
        job.tally.n_failed_before += 1


def _record(job: Job, ledger: Ledger, files: list[tuple[Source, SetAside]], where: Whereabouts) -> None:
    # Their content is not hashed, so a moved one is known by its name, size and time.
    earlier_paths = defaultdict(list)
    for path, earlier in ledger.latest.items():
        if earlier.reading_id is None:
            earlier_paths[os.path.basename(path), earlier.size_bytes, earlier.modified_ns].append(path)
    for source, set_aside in files:
        if ledger.withheld.is_named_in(source.path) or ledger.withheld.has_path(source.path):
            continue  # forgotten while this ingest ran
        if earlier_paths and source.path not in ledger.latest:
            alike = earlier_paths[os.path.basename(source.path), source.size_bytes, source.modified_ns]
            while alike and source.path not in ledger.latest:
                path = alike.pop()
                if where.is_gone(path):
                    ledger.move(path, source)
        seen = ledger.latest.get(source.path)
        if seen and seen.kind is set_aside.kind and seen.reason == set_aside.reason:
            if seen.is_as(source):
                _count_old_failure(job, set_aside)
            ledger.restate(source, set_aside.declined_by)
        else:
            ledger.record(source, set_aside)
