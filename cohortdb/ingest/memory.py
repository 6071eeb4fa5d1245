"""Remembering the dataset and options of a path, for the ingests that leave them out."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePath

from sqlalchemy import select

from cohortdb.errors import UsageError
from cohortdb.file_kinds import ONLY_ON_REQUEST, FileKind
from cohortdb.ingest.identity import patient_folder
from cohortdb.ingest.job import Item, Job
from cohortdb.ingest.ledger import Ledger
from cohortdb.ingest.options import DEFAULT_DATASET, IdFrom, IngestOptions, ReadAs, as_typed
from cohortdb.ingest.whereabouts import Whereabouts
from cohortdb.readers.limits import MAX_STRUCTURE_SET_BYTES
from cohortdb.spelling import spelt
from cohortdb.store import Connection
from cohortdb.store.models import Patient, Reading, RememberedPath, StructureSet

_FILES_SAMPLED = 3


@dataclass(frozen=True)
class Remembered:
    """A path that was ingested, and the options that it had."""

    root: Path
    options: IngestOptions


class Memory:
    """The options of earlier ingests. They are found by path, or else by the content under it."""

    def __init__(self, connection: Connection, ledgers: Mapping[str, Ledger]) -> None:
        self._hasher = connection.hasher
        self._ledgers = ledgers
        self._options_of_path: dict[bytes, list[IngestOptions]] = {}
        for row in connection.load(select(RememberedPath).order_by(RememberedPath.position.desc())):
            self._options_of_path.setdefault(row.path_digest, []).append(IngestOptions.model_validate_json(row.options))
        patients = select(StructureSet.structure_set_id, Patient.patient_id).join_from(StructureSet, Patient)
        self._patient_of_set: dict[str, str] = dict(connection.fetch(patients))
        self._nearest = cache(self._find_nearest)

    def jobs(self, items_of_root: Mapping[Path, Sequence[Item]], given: IngestOptions, where: Whereabouts) -> list[Job]:
        """Sort one command's files into datasets, and complete the options of each."""
        datasets = {root: given.dataset or self._dataset_of(root, items) for root, items in items_of_root.items()}
        known = set(filter(None, datasets.values()))
        for_new_paths = known.pop() if len(known) == 1 else DEFAULT_DATASET
        jobs: dict[str, Job] = {}
        for root, items in items_of_root.items():
            dataset = datasets[root] or for_new_paths
            job = jobs.setdefault(dataset, Job(dataset))
            earlier = self._nearest(root, dataset) or self._before_move(root, items, dataset)
            if not earlier:
                id_from = IdFrom.FOLDER if self._had_ids_from_folders(root, items, dataset) else None
                earlier = Remembered(root, IngestOptions(id_from=id_from))
            own = given.with_values(dataset=dataset)
            job.options_of_roots[root] = own.completed_by(earlier.options)
            job.items = [*job.items, *(self._completed(item, own, earlier, where) for item in items)]
        for job in jobs.values():
            _say_what_was_reused(job, given)
        return list(jobs.values())

    def save(self, connection: Connection, job: Job, import_id: int) -> None:
        """Store the options of the job's paths. They are lost once every import that used them is undone."""
        for root, options in job.options_of_roots.items():
            earlier = self._same_as_before(root, options)
            row = RememberedPath(
                position=connection.next_id(RememberedPath.position),
                import_id=import_id,
                path_digest=self._digest(earlier.root if earlier else root),
                options=json.dumps(options.remembered()),
            )
            connection.add([row])

    def has_news(self, job: Job) -> bool:
        """Tell whether any of the job's paths has other options than the remembered ones."""
        return not all(self._same_as_before(root, options) for root, options in job.options_of_roots.items())

    def _same_as_before(self, root: Path, options: IngestOptions) -> Remembered | None:
        earlier = self._nearest(root, None)
        if earlier and earlier.options.remembered() == options.remembered():
            return earlier
        return None

    def _dataset_of(self, root: Path, items: Sequence[Item]) -> str | None:
        """Find the dataset that a path was last ingested into, or that its files are in."""
        earlier = self._nearest(root, None)
        if earlier and earlier.root == root:
            return earlier.options.dataset
        datasets = set()
        for item in items:
            holders = [name for name, ledger in self._ledgers.items() if _has_data_of(ledger, item)]
            if earlier and earlier.options.dataset in holders:
                holders = [earlier.options.dataset]
            datasets.update(holders)
        if len(datasets) > 1:
            raise UsageError(
                f"{root} contains files of the datasets {' and '.join(sorted(datasets))}. Ingest each dataset's path "
                f"separately, or name one dataset for all the files with {spelt('dataset')}."
            )
        if datasets:
            return datasets.pop()
        return earlier.options.dataset if earlier else None

    def _find_nearest(self, path: Path, dataset: str | None) -> Remembered | None:
        """Find the newest options of the path itself, or else of the nearest folder above it."""
        for options in self._options_of_path.get(self._digest(path), []):
            if dataset in (None, options.dataset):
                return Remembered(path, options)
        if path.parent == path:
            return None
        return self._nearest(path.parent, dataset)

    def _before_move(self, root: Path, items: Sequence[Item], dataset: str) -> Remembered | None:
        """Find the options that a renamed or copied path had under its old name."""
        ledger = self._ledgers.get(dataset)
        for item in items:
            if ledger and item.digest:
                n_levels = len(Path(item.source.path).parts) - len(root.parts)
                for old_path in map(Path, ledger.paths_of(item.digest)):
                    old_root = Path(*old_path.parts[: len(old_path.parts) - n_levels])
                    earlier = self._nearest(old_root, dataset)
                    if earlier and (earlier.root == old_root or not _depends_on_root(earlier.options)):
                        return Remembered(root, earlier.options)
        return None

    def _had_ids_from_folders(self, root: Path, items: Sequence[Item], dataset: str) -> bool:
        """Tell whether version 0.1, which stored no options, ingested a path with --id-from folder.

        Then its patients have their folders' names, although their files say otherwise.
        """
        ledger = self._ledgers.get(dataset)
        if not ledger:
            return False
        ingested = [item for item in items if item.found.reader and ledger.digests_at(item.source.path)]
        for item in ingested[:_FILES_SAMPLED]:
            stored_id = self._patient_of_set.get(ledger.content_id(ledger.digests_at(item.source.path)[-1]))
            if not _has_id_of_folder_only(item, root, stored_id):
                return False
        return bool(ingested)

    def _completed(self, item: Item, given: IngestOptions, of_root: Remembered, where: Whereabouts) -> Item:
        """Complete a file's options: first from its own earlier reading, then from the nearest remembered path."""
        if item.found.set_aside:
            return item
        assert given.dataset
        earlier = self._nearest(Path(item.source.path), given.dataset)
        if not earlier or len(earlier.root.parts) < len(of_root.root.parts):
            earlier = of_root
        options = given
        ledger = self._ledgers.get(given.dataset)
        if ledger and not item.found.reader:
            options = options.completed_by(_options_of_table(ledger, item, where))
        # A remembered species is only the usual one: it must not fail a file that names another.
        options = options.completed_by(earlier.options.with_values(species=None))
        patients_folder = None if given.says_where_ids_are else earlier.root
        return replace(item, options=options, usual_species=earlier.options.species, patients_folder=patients_folder)

    def _digest(self, path: Path) -> bytes:
        return self._hasher.digest("remembered", str(path))


def _depends_on_root(options: IngestOptions) -> bool:
    return options.id_from is IdFrom.FOLDER or bool(options.id_pattern)


def _has_data_of(ledger: Ledger, item: Item) -> bool:
    if item.found.set_aside:
        return False
    readings = ledger.readings_of(item.digest)
    for digest in ledger.digests_at(item.source.path):
        readings += ledger.readings_of(digest)
    return any(reading.kind is not FileKind.DECISIONS for reading in readings)  # those belong to no dataset


def _has_id_of_folder_only(item: Item, root: Path, stored_id: str | None) -> bool:
    if not item.found.reader or not item.found.reader.read:
        return False
    try:
        if patient_folder(item.source.path, root).name != stored_id:
            return False
        header, _ = item.found.reader.read(item.source.read(MAX_STRUCTURE_SET_BYTES))
    except Exception:  # the ingest will meet the same fault, and report it
        return False
    return header.patient_id != stored_id


def _options_of_table(ledger: Ledger, item: Item, where: Whereabouts) -> IngestOptions:
    """Give the options that this table, or the one that it may correct, was read with."""
    for reading in _earlier_readings(ledger, item, where):
        options = IngestOptions.model_validate_json(reading.declared or "{}")
        if reading.kind in ONLY_ON_REQUEST:
            return options.with_values(read_as=ReadAs(reading.kind))
        return options
    return IngestOptions()


def _earlier_readings(ledger: Ledger, item: Item, where: Whereabouts) -> Iterable[Reading]:
    """List the readings of the same content, then of the same path, then of a vanished table of the same name."""
    yield from ledger.readings_of(item.digest)
    for digest in reversed(ledger.digests_at(item.source.path)):
        yield from ledger.readings_of(digest)
    name = PurePath(item.source.path).name
    for reading in ledger.current_readings(*ONLY_ON_REQUEST):
        if ledger.had_name(reading, name) and where.is_nowhere(ledger, reading):
            yield reading


def _say_what_was_reused(job: Job, given: IngestOptions) -> None:
    reused: dict[str, None] = {}
    if not given.dataset and job.dataset != DEFAULT_DATASET:
        reused[as_typed("dataset", job.dataset)] = None
    for options in dict.fromkeys(item.options for item in job.items):
        for name, value in options.remembered().items():
            if name != "dataset" and getattr(given, name) is None:
                reused[as_typed(name, value)] = None
    if reused:
        job.tally.messages.append(f"Reused from earlier ingests: {' '.join(reused)}")
