"""Measuring the structure sets of an import in workers, and handing them over in batches."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from sqlalchemy import select

from cohortdb.display import Progress, counted
from cohortdb.errors import InputError
from cohortdb.file_kinds import FileKind
from cohortdb.ingest import pool, set_keys
from cohortdb.ingest.contents import digest_of
from cohortdb.ingest.errors import ClusterError
from cohortdb.ingest.job import Item, Job, Writer
from cohortdb.ingest.ledger import Ledger
from cohortdb.ingest.outline_readers import read_mask
from cohortdb.ingest.path_facts import bare_name, path_facts
from cohortdb.ingest.result import Fate
from cohortdb.ingest.structure_sets import Arrival, SetStore, declared_for
from cohortdb.ingest.survey import SetAside, failure
from cohortdb.ingest.whereabouts import Whereabouts
from cohortdb.readers.limits import MAX_STRUCTURE_SET_BYTES
from cohortdb.readers.masks.named_values import parse_labels
from cohortdb.roles import TUMOUR_ROLES
from cohortdb.store import Connection, name_rules
from cohortdb.store.models import Contours, GeometryMetrics, Structure

BATCH_BYTES = 24 << 20
BATCH_SECONDS = 5.0
BYTES_WORTH_A_WORKER = 12 << 20
"""Less than this is measured in the time that another process takes to start."""
_MASK_WORK_BYTES = 1 << 20
"""A mask's file is small, but takes about as long as a structure set of this size."""


def ingest_contours(writer: Writer, job: Job, where: Whereabouts, progress: Progress) -> None:
    """Store the job's structure sets. Those that were measured before are not measured again."""
    items = _with_patients(job)
    if items:
        _ContourIngest(writer, job, where, progress).run(items)


def _with_patients(job: Job) -> list[Item]:
    """Give the files of outlines and masks, and set aside each mask whose path gives it no patient."""
    items = []
    n_without_option = 0
    n_unmatched = 0
    for item in job.items:
        if not item.found.reader:
            continue
        try:
            has_patient = item.found.reader.names_patient or path_facts(item) is not None
        except InputError as error:
            job.set_aside.append((item.source, failure(error)))
            continue
        if has_patient:
            items.append(item)
        elif item.options.id_pattern:
            job.set_aside.append((item.source, SetAside(FileKind.OTHER, "its path does not match --id-pattern")))
            n_unmatched += 1
        else:
            job.set_aside.append((item.source, SetAside(FileKind.OTHER, "a mask or image, which names no patient")))
            n_without_option += 1
    if n_without_option:
        job.tally.messages.append(
            f"Not read: {counted(n_without_option, 'NIfTI, NRRD or MHA file')}. These formats contain no patient ID. "
            "Say where the IDs are with --id-from name, --id-from folder or --id-pattern REGEX."
        )
    if n_unmatched:
        job.tally.messages.append(f"Not read, because --id-pattern does not match: {counted(n_unmatched, 'file')}.")
    return items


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
        readings = set_keys.readings_of(ledger, item)
        if not readings or set_keys.under_earlier_id(ledger, item):
            return True
        reading = readings[0]
        if reading.replaced_by is not None:
            return self._where.is_restored(ledger, item.source.path, reading)
        assert item.found.reader
        if reading.reader_version != item.found.reader.version or reading.declared != declared_for(item):
            return True
        return reading.content_id in self._lacking_outlines

    def _is_unchanged(self, ledger: Ledger, item: Item) -> bool:
        """Tell whether there is nothing to record, nor to check, about a file whose content is known."""
        seen = ledger.unchanged(item.source)
        if seen is None or ledger.digest_at(seen) != item.digest:
            return False
        assert item.found.reader
        may_keep_other_id = item.found.reader.names_patient and item.options.takes_ids_from_paths
        return not item.options.species and not may_keep_other_id

    def _measure(self, items: Sequence[Item]) -> None:
        self._writer.pause()
        options = items[0].options
        n_bytes = sum(map(_work_in_bytes, items))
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
            assert item.found.reader
            try:
                task = self._task(item)
            except Exception as error:
                self._job.set_aside.append((item.source, failure(error)))
                continue
            assert task.key.digest
            if item.found.reader.names_patient and withheld.has_content(task.key.digest):
                self._job.withheld_paths.append(item.source.path)
            else:
                yield task

    def _task(self, item: Item) -> pool.Task[Item]:
        """Hash a file, and say how a worker is to read it. A mask can be huge once unpacked, so it is not held here."""
        reader = item.found.reader
        assert reader
        if reader.read:
            data = item.source.read(MAX_STRUCTURE_SET_BYTES)
            return pool.Task(replace(item, digest=digest_of(data)), partial(reader.read, data), len(data), self._rules)
        from cohortdb.readers.masks.structures import Naming  # imports the geometry

        facts = path_facts(item)
        naming = Naming(
            file_name=bare_name(item),
            structure=facts.structure if facts else None,
            labels=parse_labels(item.options.labels or ()),
            splits_pieces=bool(item.options.split_pieces),
            rules=self._rules,
        )
        read = partial(read_mask, reader.name, item.source, naming)
        return pool.Task(replace(item, digest=item.found.digest()), read, _MASK_WORK_BYTES, self._rules)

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
                f"In {counted(n_changed, 'structure set')}, the edit that was ingested later is now used. Version 0.1 "
                "used the earlier outline."
            )


def _work_in_bytes(item: Item) -> int:
    assert item.found.reader
    return item.source.size_bytes if item.found.reader.read else max(item.source.size_bytes, _MASK_WORK_BYTES)


def _sets_lacking_a_tumours_outline(connection: Connection) -> set[str]:
    """Find the sets in which a name rule made a GTV of a structure that was not stored, in case it was a face."""
    query = (
        select(Structure.structure_set_id)
        .join(GeometryMetrics)
        .where(Structure.role.in_(TUMOUR_ROLES))
        .where(GeometryMetrics.volume_cm3 > 0, GeometryMetrics.n_slices > 0)
        .where(Structure.structure_id.not_in(select(Contours.structure_id)))
    )
    return set(connection.scalars(query))
