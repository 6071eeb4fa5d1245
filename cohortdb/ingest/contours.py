"""Measuring the structure sets of an import in workers, and handing them over in batches."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlalchemy import select

from cohortdb.display import Progress, counted
from cohortdb.errors import InputError
from cohortdb.file_kinds import FileKind
from cohortdb.ingest import pool
from cohortdb.ingest.contents import digest_of
from cohortdb.ingest.errors import ClusterError
from cohortdb.ingest.job import Item, Job, Writer
from cohortdb.ingest.ledger import Ledger
from cohortdb.ingest.options import IdFrom
from cohortdb.ingest.result import Fate
from cohortdb.ingest.structure_sets import Arrival, SetStore
from cohortdb.ingest.survey import failure
from cohortdb.ingest.whereabouts import Whereabouts
from cohortdb.readers.limits import MAX_STRUCTURE_SET_BYTES
from cohortdb.roles import TUMOUR_ROLES
from cohortdb.store import Connection, name_rules
from cohortdb.store.models import Contours, GeometryMetrics, Structure

BATCH_BYTES = 24 << 20
BATCH_SECONDS = 5.0
BYTES_WORTH_A_WORKER = 12 << 20
"""Less than this is measured in the time that another process takes to start."""


def ingest_contours(writer: Writer, job: Job, where: Whereabouts, progress: Progress) -> None:
    """Store the job's structure sets. Those that were measured before are not measured again."""
    items = [item for item in job.items if item.found.reader]
    if items:
        _ContourIngest(writer, job, where, progress).run(items)


class _ContourIngest:
    def __init__(self, writer: Writer, job: Job, where: Whereabouts, progress: Progress) -> None:
        self._writer = writer
        self._job = job
        self._where = where
        self._progress = progress
        self._store = SetStore(job, where)
        self._lacking_outlines = _sets_lacking_a_tumours_outline(writer.connection())
        self._rules = name_rules.rules_of(writer.connection(), job.dataset)
        self._batch: list[Arrival] = []
        self._batch_bytes = 0
        self._batch_started_at = time.monotonic()
        self._n_read = 0

    def run(self, items: Sequence[Item]) -> None:
        self._order_revisions_of_version_0_1()
        ledger = self._writer.ledger(self._job)
        to_measure = []
        for item in items:
            if self._needs_measuring(ledger, item):
                to_measure.append(item)
            elif self._is_unchanged(ledger, item):
                self._job.tally.files[Fate.UNCHANGED] += 1
            else:
                self._batch.append(Arrival(item, None))
        self._store_batch()  # first, so that the moves are known when the corrections come
        if to_measure:
            self._measure(to_measure)
        self._store.tell_user()

    def _needs_measuring(self, ledger: Ledger, item: Item) -> bool:
        readings = ledger.readings_of(item.digest)
        if not readings:
            return True
        reading = readings[0]
        if reading.replaced_by is not None:
            return self._where.is_restored(ledger, item.source.path, reading)
        assert item.found.reader
        return reading.reader_version != item.found.reader.version or reading.content_id in self._lacking_outlines

    def _is_unchanged(self, ledger: Ledger, item: Item) -> bool:
        """Tell whether there is nothing to record, nor to check, about a file whose content is known."""
        seen = ledger.unchanged(item.source)
        if seen is None or ledger.digest_at(seen) != item.digest:
            return False
        return not item.options.species and item.options.id_from is not IdFrom.FOLDER

    def _measure(self, items: Sequence[Item]) -> None:
        self._writer.pause()
        options = items[0].options
        n_bytes = sum(item.source.size_bytes for item in items)
        n_jobs = options.jobs or min(pool.n_cores(), 1 + n_bytes // BYTES_WORTH_A_WORKER)
        try:
            with pool.open_pool(n_jobs, options.scheduler) as workers:
                for item, measured in workers.measure(self._tasks(items)):
                    if isinstance(measured, InputError):
                        self._job.set_aside.append((item.source, failure(measured)))
                    else:
                        self._batch.append(Arrival(item, measured))
                        self._batch_bytes += sum(len(structure.packed or b"") for structure in measured.structures)
                    self._progress("Measuring", self._n_read, len(items))
                    if self._batch_bytes > BATCH_BYTES or time.monotonic() - self._batch_started_at > BATCH_SECONDS:
                        self._store_batch()
                        self._writer.pause()
        except ClusterError:
            self._store_batch()
            raise
        self._progress("Measuring", len(items), len(items))
        self._store_batch()

    def _tasks(self, items: Sequence[Item]) -> Iterator[pool.Task[Item]]:
        withheld = self._writer.ledger(self._job).withheld
        for self._n_read, item in enumerate(items):
            try:
                data = item.source.read(MAX_STRUCTURE_SET_BYTES)
            except Exception as error:
                self._job.set_aside.append((item.source, failure(error)))
                continue
            digest = digest_of(data)
            if withheld.has_content(digest):
                self._job.withheld_paths.append(item.source.path)
                continue
            assert item.found.reader
            yield pool.Task(replace(item, digest=digest), data, item.found.reader.read, self._rules)

    def _store_batch(self) -> None:
        batch = self._batch
        self._batch = []
        self._batch_bytes = 0
        if batch:
            with self._writer.change(self._job) as (connection, ledger):
                self._store.store(connection, ledger, batch)
        self._batch_started_at = time.monotonic()

    def _order_revisions_of_version_0_1(self) -> None:
        """Let the later ingest count among revisions with the same dates, where that version let the hash decide."""
        readings = self._writer.ledger(self._job).current_readings(FileKind.CONTOURS)
        if all(reading.arrival is not None for reading in readings):
            return
        counting = "SELECT DISTINCT structure_set_id FROM structure_metrics"
        with self._writer.change(self._job) as (connection, ledger):
            before = set(connection.column(counting))
            connection.execute(
                "UPDATE readings SET arrival = (SELECT min(import_id) FROM sightings "
                "WHERE sightings.reading_id = readings.reading_id) WHERE arrival IS NULL AND dataset = ?",
                self._job.dataset,
            )
            n_changed = len(set(connection.column(counting)) - before)
            for reading in ledger.readings.values():
                reading.arrival = reading.arrival or 0
        if n_changed:
            self._job.tally.messages.append(
                f"In {counted(n_changed, 'structure set')}, an edit that was ingested later now counts. "
                "Version 0.1 had kept the earlier outline."
            )


def _sets_lacking_a_tumours_outline(connection: Connection) -> set[str]:
    """Find the sets in which a name rule made a GTV of a structure that was not stored, in case it was a face."""
    query = (
        select(Structure.structure_set_id)
        .join(GeometryMetrics)
        .where(Structure.role.in_(TUMOUR_ROLES))
        .where(GeometryMetrics.volume_cm3 > 0)
        .where(Structure.structure_id.not_in(select(Contours.structure_id)))
    )
    return set(connection.scalars(query))
