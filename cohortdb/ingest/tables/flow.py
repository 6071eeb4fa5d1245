"""One table's way into the database: is it known, what does it correct, and what is said about it."""

import os
import secrets
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import duckdb
from sqlalchemy import delete, select, update

from cohortdb.display import Progress
from cohortdb.errors import CohortDBError, InputError, StoreError
from cohortdb.file_kinds import ONLY_ON_REQUEST, FileKind
from cohortdb.ingest import matching, tables
from cohortdb.ingest.contents import digest_in
from cohortdb.ingest.job import Item, Job, Writer, import_id_of
from cohortdb.ingest.known import note_known_content
from cohortdb.ingest.ledger import Ledger
from cohortdb.ingest.result import Failure, Fate
from cohortdb.ingest.survey import SetAside, failure
from cohortdb.ingest.tables.cells import CELLS
from cohortdb.ingest.tables.reader import Loaded, Rival, Staging, TableReader, Target
from cohortdb.ingest.whereabouts import Whereabouts
from cohortdb.readers.decoding import UTF8
from cohortdb.readers.sheets import read_sheets
from cohortdb.readers.source import Source
from cohortdb.store import Connection
from cohortdb.store.models import Reading, Sighting
from cohortdb.store.orphans import delete_orphans
from cohortdb.store.views import part

_QUICK_TO_READ_BYTES = 100_000
_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".xls", ".ods")


@dataclass(frozen=True)
class TableIngest:
    """The tables of one import."""

    writer: Writer
    job: Job
    where: Whereabouts
    progress: Progress
    paths_listed_later: Collection[str]
    """The files of the sources that follow this one in a study file."""

    def note_known(self) -> list[Item]:
        """Record the tables whose content is known, and give the others in the order in which to read them."""
        ledger = self.writer.ledger(self.job)
        unread = []
        to_record = []
        for item in self.job.items:
            if item.found.reader or item.found.set_aside:
                continue
            reading = self._known_reading(ledger, item)
            seen = ledger.unchanged(_storable(ledger, item))
            if not reading:
                unread.append(item)
            elif seen and ledger.digest_at(seen) == item.digest:
                self.job.tally.files[Fate.UNCHANGED] += 1
                self._say_if_replaced(ledger, item, reading)
            else:
                to_record.append(item)
        if to_record:
            with self.writer.change(self.job) as (_, ledger):
                unread += [item for item in to_record if not self._note_if_known(ledger, item)]
        # Of two tables in one folder that disagree, the one that was saved later counts.
        roots = list(self.job.options_of_roots)
        return sorted(unread, key=lambda item: (roots.index(item.root), item.source.saved_at))

    def read(self, item: Item) -> None:
        """Read and store one file, or set it aside."""
        patient_ids = self._patient_ids
        self._pause_unless_small(item)
        try:
            sheets = read_sheets(item.source, item.options.encoding)
            reader = tables.recognise(sheets, item.options, patient_ids)
            if reader:
                digest = _preview_and_hash(item, reader)
                self._store(replace(item, digest=digest), reader)
                self._say_encoding(item, sheets[0].decoder.encoding)
            else:
                self.job.set_aside.append((item.source, _unrecognised(item)))
                if not item.was_named and item.source.name.lower().endswith(_TABLE_ENDINGS):
                    self.job.tally.skipped_tables.append(os.path.basename(item.source.path))
        except (duckdb.Error, StoreError):
            raise
        except CohortDBError as error:
            self.job.set_aside.append((item.source, SetAside(FileKind.FAILED, str(error).rstrip("."))))
        except Exception as error:
            self.job.set_aside.append((item.source, failure(error)))

    @cached_property
    def _patient_ids(self) -> set[str]:
        query = f"SELECT patient_id FROM {part('current_patients')} WHERE dataset = ?"
        return set(self.writer.connection().column(query, self.job.dataset))

    def rank_before_later_sources(self) -> None:
        """Let the tables of a study's later sources count over this one's, also if the sources were reordered."""
        ledger = self.writer.ledger(self.job)
        digests = {item.digest for item in self.job.items}
        for cells in CELLS:
            rivals = [self._rival(ledger, reading, "") for reading in ledger.current_readings(*cells.kinds)]
            later = [rival for rival in rivals if rival.is_listed_later]
            for own in rivals:
                if own in later or digest_in(own.reading.content_id) not in digests:
                    continue
                alike = [rival for rival in later if _compete(rival.reading, own.reading)]
                if cells.outranks(self.writer.connection(), own.reading, alike):
                    with self.writer.change(self.job) as (connection, _):
                        cells.give_way(Target(connection, own.reading, ledger.withheld), alike)

    def _rival(self, ledger: Ledger, reading: Reading, last_path: str) -> Rival:
        paths = ledger.paths_of(digest_in(reading.content_id))
        return Rival(
            reading=reading,
            path=paths[0] if paths else last_path,
            is_nowhere=self.where.is_nowhere(ledger, reading),
            is_listed_later=any(path in self.paths_listed_later for path in paths),
        )

    def _known_reading(self, ledger: Ledger, item: Item) -> Reading | None:
        """Find a reading of the file's content that leaves nothing to do."""
        readings = [reading for reading in ledger.readings_of(item.digest) if _is_of_kind_asked(reading, item)]
        if not readings:
            return None
        reading = readings[0]
        if reading.replaced_by is not None:
            is_restored = self.where.is_restored(ledger, _storable(ledger, item).path, reading)
            return None if is_restored else reading
        for reader in tables.TABLE_READERS:
            is_same_reader = reader.name == reading.reader and reader.version == reading.reader_version
            if is_same_reader and reader.declared(item.options) == reading.declared:
                return None if _takes_back_choice(item, reading) else reading
        return None

    def _note_if_known(self, ledger: Ledger, item: Item) -> bool:
        reading = self._known_reading(ledger, item)
        if reading:
            self.job.tally.files[note_known_content(ledger, _storable(ledger, item), reading, self.where)] += 1
            self._say_if_replaced(ledger, item, reading)
        return reading is not None

    def _say_encoding(self, item: Item, encoding: str | None) -> None:
        if encoding not in (None, UTF8):
            advice = ""
            if not item.options.encoding:
                advice = " If its accents look wrong, name the right encoding with --encoding."
            self.job.tally.messages.append(f"{os.path.basename(item.source.path)} was read as {encoding}.{advice}")

    def _say_if_replaced(self, ledger: Ledger, item: Item, reading: Reading) -> None:
        if reading.replaced_by is not None and item.was_named:
            import_id = ledger.readings[reading.replaced_by].arrival
            self.job.tally.notes.append(
                f"{os.path.basename(item.source.path)} was corrected by import {import_id}, so it is not used. "
                f"`cohortdb imports undo {import_id}` restores it."
            )

    def _store(self, item: Item, reader: TableReader) -> None:
        if self._known_reading(self.writer.ledger(self.job), item):  # a copy of a file of this same import
            with self.writer.change(self.job) as (_, ledger):
                if self._note_if_known(ledger, item):
                    return
        with self._reserved(item, reader) as reading:
            task = f"Reading {os.path.basename(item.source.path)}"
            self._pause_unless_small(item)
            reader.stage(
                Staging(reading, lambda: self._turn(item, reading), lambda share: self.progress(task, share, 1))
            )
            with self.writer.change(self.job) as (connection, ledger):
                _check_still_reserved(connection, reading)
                is_update = bool(ledger.readings_of(item.digest))
                source = _storable(ledger, item)
                loaded = self._complete(Target(connection, reading, ledger.withheld), ledger, source, reader)
        if reader.kind is FileKind.SIZES:  # only now do its patients count, so that waiting rows can meet them
            with self.writer.change(self.job) as (connection, _):
                matching.match_rows(connection)
        tally = self.job.tally
        tally.files[Fate.UPDATED if is_update else Fate.INGESTED] += 1
        tally.messages.append("\n".join([f"{source.path}: {loaded.summary}.", *loaded.details]))
        tally.notes += [f"{os.path.basename(source.path)}: {note}" for note in loaded.notes]
        if loaded.problem:
            tally.failures.append(Failure(source.path, loaded.problem))

    def _complete(self, target: Target, ledger: Ledger, source: Source, reader: TableReader) -> Loaded:
        """Store the table in the place of those that it corrects, and make it count."""
        reading = target.reading
        reader.insert(target)
        corrected = []
        others = []
        for old in ledger.current_readings(reader.kind, *reader.other_rival_kinds):
            rival = self._rival(ledger, old, source.path)
            if self._corrects(target, ledger, source, reader, rival):
                corrected.append(rival)
            else:
                others.append(rival)
        reading.arrival = import_id_of(target.connection, self.job)
        ledger.add_reading(reading, is_stored=True)
        ledger.replace_readings(target.connection, [rival.reading for rival in corrected], reading)
        ledger.record(source, reading)
        loaded = reader.finish(target, corrected, others)
        reading.summary = loaded.summary
        its_row = update(Reading).where(Reading.reading_id == reading.reading_id)
        target.connection.run(its_row.values(summary=reading.summary, arrival=reading.arrival))
        replaced = [
            f"It replaces the earlier {rival.path}."
            for rival in corrected
            if rival.reading.content_id != reading.content_id
        ]
        return replace(loaded, details=[*loaded.details, *dict.fromkeys(replaced)])

    def _corrects(self, target: Target, ledger: Ledger, source: Source, reader: TableReader, rival: Rival) -> bool:
        """Tell whether a file is a new edition of another: at its path, or under its name in a renamed folder."""
        old = rival.reading
        if old.content_id == target.reading.content_id:
            return old.kind is reader.kind
        if old.reader != reader.name:
            return False
        has_its_path = ledger.was_last_at(digest_in(old.content_id), source.path)
        has_its_name = rival.is_nowhere and ledger.had_name(old, os.path.basename(source.path))
        if not has_its_path and not has_its_name:
            return False
        return reader.corrects(target, old, is_overwritten=has_its_path and not self.where.was_found(old))

    @contextmanager
    def _reserved(self, item: Item, reader: TableReader) -> Iterator[Reading]:
        """Store a reading without a sighting, so that it does not count yet. It is deleted if the file fails."""
        assert item.digest
        content_id = self.writer.ledger(self.job).content_id(item.digest)
        connection = self.writer.connection()
        with connection.transaction():
            _delete_unfinished(connection, content_id)  # left by an ingest that was stopped
            reading = Reading(
                reading_id=connection.next_id(Reading.reading_id),
                dataset=self.job.dataset,
                content_id=content_id,
                kind=reader.kind,
                reader=reader.name,
                reader_version=reader.version,
                declared=reader.declared(item.options),
                overlap=item.options.overlap if reader.kind is FileKind.REGISTRY else None,
                summary=f"unfinished {secrets.token_hex(8)}",
            )
            connection.add([reading])
        try:
            yield reading
        except Exception as error:
            if not isinstance(error, duckdb.Error | StoreError | _TakenAway):
                connection = self.writer.connection()
                with connection.transaction():
                    _delete_unfinished(connection, content_id)
            raise

    @contextmanager
    def _turn(self, item: Item, reading: Reading) -> Iterator[Connection]:
        connection = self.writer.connection()
        with connection.transaction():
            _check_still_reserved(connection, reading)
            yield connection
        self._pause_unless_small(item)

    def _pause_unless_small(self, item: Item) -> None:
        """Let go of the database while a large file is parsed. For a small one, opening it again would take longer."""
        if item.source.size_bytes > _QUICK_TO_READ_BYTES:
            self.writer.pause()


class _TakenAway(InputError):
    """Another program deleted a reading that was not finished."""


def _preview_and_hash(item: Item, reader: TableReader) -> str:
    """Let the reader look through a file, and give the hash of its content."""
    if item.source.archive:  # two threads cannot safely share a zip
        reader.preview()
        return item.found.digest()
    with ThreadPoolExecutor(1) as thread:
        digest = thread.submit(item.found.digest)
        reader.preview()
    return digest.result()


def _check_still_reserved(connection: Connection, reading: Reading) -> None:
    if reading not in connection.load(select(Reading).where(Reading.reading_id == reading.reading_id)):
        raise _TakenAway("another program changed the database while it was read. Ingest it again")


def _delete_unfinished(connection: Connection, content_id: str) -> None:
    finished = select(Sighting.reading_id).where(Sighting.reading_id.is_not(None))
    is_unfinished = (Reading.content_id == content_id) & Reading.reading_id.not_in(finished)
    if connection.scalars(select(Reading.reading_id).where(is_unfinished)):
        connection.run(delete(Reading).where(is_unfinished))
        delete_orphans(connection)


def _is_of_kind_asked(reading: Reading, item: Item) -> bool:
    if item.options.read_as:
        return reading.kind is FileKind(item.options.read_as)
    return reading.kind not in ONLY_ON_REQUEST


def _compete(one: Reading, other: Reading) -> bool:
    """Tell whether the order of two tables decides between their values. A DVH export always gives way to a table."""
    return one.reader == other.reader or one.kind is not other.kind


def _takes_back_choice(item: Item, reading: Reading) -> bool:
    """Tell whether a file that was appended is now named with --replace, or the other way round."""
    if not item.was_named or not item.options.overlap or not reading.overlap:
        return False
    return item.options.overlap != reading.overlap


def _storable(ledger: Ledger, item: Item) -> Source:
    return replace(item.source, alias=ledger.withheld.alias(item.source.path))


def _unrecognised(item: Item) -> SetAside:
    is_companion = item.source.name.lower().endswith((".dic", ".sas"))
    if item.was_named and not is_companion:
        advice = "A clinical table needs --as clinical, and a table of tumour sizes needs --as sizes"
        return SetAside(FileKind.FAILED, f"it is {tables.UNRECOGNISED}. {advice}")
    return SetAside(FileKind.OTHER, tables.UNRECOGNISED)
