"""The account of one ingest: which files are known, which are new, and what became of each."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from cohortdb.readers.source import Source
from cohortdb.store import Connection, now


class Seen(NamedTuple):
    file_id: int
    size_bytes: int
    modified_ns: int
    kind: str
    reason: str | None
    content_id: str | None
    declared: str | None


@dataclass
class Tally:
    """What to tell the user at the end."""

    files: Counter[str] = field(default_factory=Counter)
    failures: list[tuple[str, str]] = field(default_factory=list)
    n_failed_before: int = 0
    messages: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Ledger:
    """Sightings wait here until `flush`, which belongs in the transaction that stores what the files held."""

    def __init__(self, connection: Connection, dataset: str) -> None:
        self.connection, self.dataset = connection, dataset
        self.import_id = connection.next_id("imports", "import_id")
        self.next_file_id = connection.next_id("sightings", "file_id")
        self.tally = Tally()
        rows = connection.rows(
            f"SELECT path, {', '.join(Seen._fields)} FROM sightings JOIN imports USING (import_id) "
            "WHERE dataset = ? ORDER BY file_id",
            dataset,
        )
        self.latest = {path: Seen(*rest) for path, *rest in rows}
        self._new: list[dict[str, object]] = []
        self._touched: list[dict[str, object]] = []

    @property
    def has_news(self) -> bool:
        return bool(self._new or self._touched)

    def content_id(self, chunks: Iterable[bytes]) -> str:
        digest = hashlib.sha256()
        for chunk in chunks:
            digest.update(chunk)
        return f"{digest.hexdigest()[:24]}-{hashlib.sha256(self.dataset.encode()).hexdigest()[:8]}"

    def unchanged(self, source: Source) -> Seen | None:
        """How the file was last found, if its size and time are still the same."""
        seen = self.latest.get(source.path)
        return seen if seen and (seen.size_bytes, seen.modified_ns) == (source.size_bytes, source.modified_ns) else None

    def record(
        self,
        source: Source,
        kind: str,
        reason: str | None = None,
        content_id: str | None = None,
        declared: str | None = None,
    ) -> None:
        """Adds a sighting. `restate` is for a file that is as it was."""
        seen = Seen(self.next_file_id, source.size_bytes, source.modified_ns, kind, reason, content_id, declared)
        self._new.append(seen._asdict() | {"path": source.path, "import_id": self.import_id})
        self.latest[source.path] = seen
        self.next_file_id += 1

    def restate(self, source: Source) -> None:
        """Notes the new time of a file whose content is as before."""
        if not self.unchanged(source):
            file_id = self.latest[source.path].file_id
            self._touched.append({"id": file_id, "size": source.size_bytes, "time": source.modified_ns})

    def set_aside(self, source: Source, kind: str, reason: str) -> None:
        """Records a file as other or failed, unless that is how it stands already."""
        seen = self.latest.get(source.path)
        if seen and (seen.kind, seen.reason) == (kind, reason):
            self.tally.n_failed_before += kind == "failed" and bool(self.unchanged(source))
            self.restate(source)
        else:
            self.record(source, kind, reason)

    def flush(self) -> None:
        new, touched, self._new, self._touched = self._new, self._touched, [], []
        if new:
            self.connection.execute(
                "INSERT OR IGNORE INTO imports VALUES (?, ?, ?)", self.import_id, self.dataset, now()
            )
            self.connection.insert("sightings", new)
        self.connection.update(
            "UPDATE sightings SET size_bytes = size, modified_ns = time FROM new_rows WHERE file_id = id", touched
        )
