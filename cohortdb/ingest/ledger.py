"""The record of one dataset's files: which contents were read, and at which paths they were seen."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from sqlalchemy import select, update

from cohortdb.file_kinds import FileKind
from cohortdb.ingest.contents import content_id, digest_in
from cohortdb.ingest.survey import SetAside
from cohortdb.ingest.withheld import Withheld
from cohortdb.readers.source import Source
from cohortdb.store import Connection
from cohortdb.store.connection import Setting
from cohortdb.store.models import Import, Reading, Sighting


@dataclass
class Seen:
    """What a path held when it was last seen: a row of `sightings`, light enough to have one for every CT slice."""

    file_id: int
    """This and `import_id` are 0 until the sighting is saved."""
    import_id: int
    path: str
    size_bytes: int
    modified_ns: int
    kind: FileKind
    reason: str | None
    species: str | None
    reading_id: int | None
    declined_by: str | None

    def is_as(self, source: Source) -> bool:
        """Tell whether the file still has the same size and time."""
        return self.size_bytes == source.size_bytes and self.modified_ns == source.modified_ns


class Ledger:
    """A dataset's readings and sightings, in memory.

    Changes wait here until `save`, which belongs in the transaction that stores what the files held.
    """

    def __init__(self, connection: Connection, dataset: str) -> None:
        self.dataset = dataset
        self.last_change = connection.setting(Setting.LAST_CHANGE)
        self.withheld = Withheld(connection, dataset)
        self.latest: dict[str, Seen] = {}
        self.readings: dict[int, Reading] = {}
        self._readings_of_digest: dict[str, list[Reading]] = defaultdict(list)
        self._digests_at_path: dict[str, list[str]] = defaultdict(list)
        self._paths_of_digest: dict[str, set[str]] = defaultdict(set)
        self._new_readings: list[Reading] = []
        self._new_sightings: list[Seen] = []
        self._restated: dict[int, Seen] = {}
        self._moves: list[dict[str, object]] = []
        self._load(connection)

    def digest_at(self, seen: Seen) -> str | None:
        """Give the hash of the content that a sighting found. None if the file was set aside."""
        if seen.reading_id is None:
            return None
        return digest_in(self.readings[seen.reading_id].content_id)

    def unchanged(self, source: Source) -> Seen | None:
        """Give the latest sighting of a file, if its size and time are still the same."""
        seen = self.latest.get(source.path)
        if seen and seen.is_as(source):
            return seen
        return None

    def readings_of(self, digest: str | None) -> list[Reading]:
        """List the readings of a content, with those that count first, and the newest first."""
        readings = self._readings_of_digest.get(digest or "", [])
        return sorted(readings, key=lambda reading: (reading.replaced_by is not None, -reading.reading_id))

    def current_readings(self, *kinds: FileKind) -> list[Reading]:
        return [reading for reading in self.readings.values() if reading.kind in kinds and reading.replaced_by is None]

    def digests_at(self, path: str) -> list[str]:
        """List every content that a path has held, oldest first."""
        return self._digests_at_path.get(path, [])

    def paths_of(self, digest: str) -> list[str]:
        """List the paths whose last readable content was this one."""
        return sorted(path for path in self._paths_of_digest.get(digest, ()) if self.digests_at(path)[-1:] == [digest])

    def was_last_at(self, digest: str, path: str) -> bool:
        """Tell whether a path held a content, and that content has not been seen to live on under another name."""
        paths = self.paths_of(digest)
        if paths:
            return path in paths
        return digest in self.digests_at(path)

    def had_name(self, reading: Reading, file_name: str) -> bool:
        """Tell whether a reading's content was last seen in a file of this name, in any folder."""
        return any(os.path.basename(path) == file_name for path in self.paths_of(digest_in(reading.content_id)))

    def add_reading(self, reading: Reading, *, is_stored: bool = False) -> None:
        self.readings[reading.reading_id] = reading
        self._readings_of_digest[digest_in(reading.content_id)].append(reading)
        if not is_stored:
            self._new_readings.append(reading)

    def next_reading_id(self, connection: Connection) -> int:
        if self._new_readings:
            return self._new_readings[-1].reading_id + 1
        return connection.next_id(Reading.reading_id)

    def content_id(self, digest: str) -> str:
        return content_id(digest, self.dataset)

    def replace_readings(self, connection: Connection, corrected: Iterable[Reading], correction: Reading) -> None:
        """Put readings out of sight, for as long as the correction is not undone."""
        for reading in corrected:
            reading.replaced_by = correction.reading_id
            its_row = update(Reading).where(Reading.reading_id == reading.reading_id)
            connection.run(its_row.values(replaced_by=correction.reading_id))

    def record(self, source: Source, outcome: Reading | SetAside, species: str | None = None) -> None:
        """Add a sighting of a file."""
        seen = Seen(
            file_id=0,
            import_id=0,
            path=source.path,
            size_bytes=source.size_bytes,
            modified_ns=source.modified_ns,
            kind=outcome.kind,
            reason=None if isinstance(outcome, Reading) else outcome.reason,
            species=species,
            reading_id=outcome.reading_id if isinstance(outcome, Reading) else None,
            declined_by=None if isinstance(outcome, Reading) else outcome.declined_by,
        )
        self._new_sightings.append(seen)
        self._remember(seen)

    def restate(self, source: Source, declined_by: str | None = None) -> None:
        """Note the new time of a file whose content is as before."""
        seen = self.latest[source.path]
        restated = replace(seen, size_bytes=source.size_bytes, modified_ns=source.modified_ns, declined_by=declined_by)
        if restated != seen:
            self.latest[source.path] = restated
            self._restated[seen.file_id] = restated

    def move(self, old_path: str, source: Source) -> None:
        """Give the whole history of a path that is gone to the file's new path."""
        seen = self.latest.pop(old_path)
        self.latest[source.path] = replace(seen, path=source.path)
        self._digests_at_path[source.path] = self._digests_at_path.pop(old_path, [])
        for digest in self._digests_at_path[source.path]:
            self._paths_of_digest[digest].add(source.path)
        self._moves.append({"dataset": self.dataset, "old_path": old_path, "new_path": source.path})
        self.restate(source, seen.declined_by)

    @property
    def has_new_sightings(self) -> bool:
        return bool(self._new_sightings)

    def save(self, connection: Connection, import_id: int | None) -> None:
        """Write the changes. The import is needed only if there are new sightings."""
        connection.run_on_rows(
            "UPDATE sightings SET path = new_path FROM new_rows, imports "
            "WHERE imports.import_id = sightings.import_id AND imports.dataset = new_rows.dataset AND path = old_path",
            self._moves,
        )
        connection.run_on_rows(
            "UPDATE sightings SET size_bytes = new_rows.size_bytes, modified_ns = new_rows.modified_ns, "
            "declined_by = new_rows.declined_by FROM new_rows WHERE sightings.file_id = new_rows.file_id",
            [vars(seen) for seen in self._restated.values()],
        )
        connection.add(self._new_readings)
        rows = []
        for file_id, seen in enumerate(self._new_sightings, connection.next_id(Sighting.file_id)):
            assert import_id is not None
            seen.file_id = file_id
            seen.import_id = import_id
            self.latest[seen.path] = seen
            rows.append(vars(seen))
        connection.run_on_rows("INSERT INTO sightings BY NAME SELECT * FROM new_rows", rows)
        self._moves = []
        self._restated = {}
        self._new_readings = []
        self._new_sightings = []

    def _load(self, connection: Connection) -> None:
        is_complete = Reading.reading_id.in_(select(Sighting.reading_id))
        readings = select(Reading).where(Reading.dataset == self.dataset, is_complete).order_by(Reading.reading_id)
        for reading in connection.load(readings):
            self.add_reading(reading, is_stored=True)
        sightings = select(*Sighting.__table__.columns).join(Import).where(Import.dataset == self.dataset)
        for row in connection.fetch(sightings.order_by(Sighting.file_id)):
            self._remember(Seen(*row))

    def _remember(self, seen: Seen) -> None:
        self.latest[seen.path] = seen
        digest = self.digest_at(seen)
        if digest:
            self._digests_at_path[seen.path].append(digest)
            self._paths_of_digest[digest].add(seen.path)
