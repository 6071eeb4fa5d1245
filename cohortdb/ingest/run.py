"""One ingest from start to end: survey, structure sets, tables, and the account of every other file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from cohortdb.display import Block, Note, Progress, Result, counted
from cohortdb.errors import CohortDBError
from cohortdb.ingest import matching
from cohortdb.ingest.contours import ContourIngest, Write
from cohortdb.ingest.ledger import Ledger
from cohortdb.ingest.loading import Target
from cohortdb.ingest.options import IngestOptions
from cohortdb.ingest.survey import DICOM_REASON, Found, explain, survey
from cohortdb.ingest.withheld import Withheld
from cohortdb.readers.source import Source, close_archives
from cohortdb.store import Connection

if TYPE_CHECKING:
    from cohortdb.ingest.tables import Loader

_STATUSES = ("ingested", "updated", "unchanged", "duplicate", "other", "withheld", "failed")
_TABLES = ("registry", "volumes", "clinical", "decisions")
_FAILURES_SHOWN = 20


@dataclass(frozen=True, repr=False)
class IngestResult(Result):
    """`files` counts the files by what became of them. `failures` gives each path with its reason."""

    dataset: str
    import_id: int | None
    files: Mapping[str, int]
    failures: Sequence[tuple[str, str]]
    n_failed_before: int
    messages: Sequence[str]
    notes: Sequence[str]

    @property
    def found_data(self) -> bool:
        return any(n for status, n in self.files.items() if status not in ("other", "failed"))

    @property
    def ok(self) -> bool:
        return self.found_data and not self.failures

    def blocks(self) -> Iterator[Block]:
        parts = ", ".join(f"{n:,} {status}" for status, n in self.files.items() if n)
        record = f"import {self.import_id}" if self.import_id else "nothing new"
        yield (
            f"{counted(sum(self.files.values()), 'file')} for dataset {self.dataset} "
            f"({record}){': ' * bool(parts)}{parts}."
        )
        yield from self.messages
        yield from map(Note, self.notes)
        yield from (Note(f"Failed: {path}: {reason}.") for path, reason in self.failures[:_FAILURES_SHOWN])
        if len(self.failures) > _FAILURES_SHOWN:
            yield Note(f"And {len(self.failures) - _FAILURES_SHOWN:,} more: `cohortdb status` lists them.")
        if not self.found_data and not self.failures:
            yield Note("No structure set or table was found there. A clinical table needs --as clinical.")


def ingest(
    connection: Connection,
    database: Path,
    write: Write,
    roots: Sequence[Path],
    options: IngestOptions,
    progress: Progress,
) -> IngestResult:
    try:
        return _Ingest(connection, write, options, progress).run(roots, database)
    finally:
        close_archives()


class _Ingest:
    def __init__(self, connection: Connection, write: Write, options: IngestOptions, progress: Progress) -> None:
        self.connection, self.write, self.options, self.progress = connection, write, options, progress
        self.ledger, self.withheld = (Ledger(connection, options.dataset), Withheld(connection, options.dataset))
        self.tally, self.may_go_back = self.ledger.tally, False

    def run(self, roots: Sequence[Path], database: Path) -> IngestResult:
        found, n_found = defaultdict(list), 0
        self.may_go_back = self.options.replace and len(roots) == 1 and roots[0].is_file()
        for n_found, each in enumerate(survey(roots, database, self._recall), 1):
            found[each.kind].append(each)
            self.progress("Finding files", n_found, None)
        self.progress("Finding files", n_found, n_found)
        contours = ContourIngest(self.ledger, self.options, self.withheld, self.write)
        contours.run(found["contours"], self.progress)
        aside = [(each, each.kind, each.reason) for each in found["other"] + found["failed"]]
        aside += [(each, "failed", reason) for each, reason in contours.failed]
        aside += [(each, *outcome) for each in found["unknown"] if (outcome := self._load_table(each))]
        self._set_aside(aside, contours.withheld_paths)
        if self.ledger.has_news or (found["contours"] and matching.has_rows_to_match(self.connection)):
            with self.write():
                self.ledger.flush()
                matching.match_rows(self.connection)
        return self._result(bool(found["contours"]))

    def _recall(self, source: Source) -> tuple[str, str] | None:
        seen = self.ledger.unchanged(source)
        if seen and seen.kind in ("contours", *_TABLES):
            return "contours" if seen.kind == "contours" else "unknown", ""
        # Any other file may have gained a .dic or an option that makes it readable.
        return ("other", seen.reason) if seen and seen.reason and seen.reason.startswith(DICOM_REASON) else None

    def _load_table(self, found: Found) -> tuple[str, str] | None:
        """The kind and reason if the file is set aside."""
        source = replace(found.source, alias=self.withheld.alias(found.source.path))
        seen = self.ledger.unchanged(source)
        if seen and self._is_read_as_asked(seen.kind, seen.declared) and self._still_counts(seen.kind, seen.content_id):
            self.tally.files["unchanged"] += 1
            return None
        from cohortdb.ingest import tables

        try:
            recognised = tables.recognise(found.source, self.options.read_as)
            if recognised:
                self._store_table(source, *recognised)
                return None
        except duckdb.Error:
            raise
        except Exception as error:
            return "failed", str(error).rstrip(".") if isinstance(error, CohortDBError) else explain(error)
        if found.was_named and not found.source.name.lower().endswith((".dic", ".sas")):
            return "failed", f"it is {tables.UNRECOGNISED}. A clinical table needs --as clinical"
        return "other", tables.UNRECOGNISED

    def _declared(self, kind: str) -> str | None:
        return {"registry": self.options.cancer, "clinical": ", ".join(self.options.keep_columns) or None}.get(kind)

    def _is_read_as_asked(self, kind: str, declared: str | None) -> bool:
        return kind in _TABLES and self.options.read_as in (None, kind) and self._declared(kind) in (None, declared)

    def _still_counts(self, kind: str, content_id: str | None) -> bool:
        """False for a registry file that was replaced, if the user now names it alone, to go back to it."""
        query = "SELECT true FROM registry_cases JOIN sightings USING (file_id) WHERE content_id = ? LIMIT 1"
        return kind != "registry" or not self.may_go_back or bool(self.connection.value(query, content_id))

    def _store_table(self, source: Source, kind: str, load: "Loader") -> None:
        with source.open_raw() as file:
            content_id = self.ledger.content_id(iter(lambda: file.read(1 << 20), b""))
        seen = self.ledger.latest.get(source.path)
        same = self.connection.rows(
            "SELECT kind, declared FROM sightings WHERE content_id = ? ORDER BY file_id", content_id
        )
        is_known = bool(same) and self._is_read_as_asked(*same[-1]) and self._still_counts(kind, content_id)
        if is_known and seen and seen.content_id == content_id:
            self.ledger.restate(source)
            self.tally.files["unchanged"] += 1
            return
        self.tally.files["duplicate"] += is_known
        if is_known and kind == "registry":
            self.ledger.record(source, kind, None, content_id, same[-1][1])
            return
        task = f"Reading {Path(source.path).name}"
        target = Target(
            self.connection,
            self.options,
            self.withheld,
            self.ledger.next_file_id,
            self.ledger.import_id,
            content_id,
            lambda share: self.progress(task, share, 1),
        )
        with self.write():
            self.ledger.flush()
            loaded = load(target)
            self.ledger.record(source, kind, loaded.summary, content_id, self._declared(kind))
            self.ledger.flush()
        self.tally.files["ingested"] += not is_known
        self.tally.messages.append("\n".join([f"{source.path}: {loaded.summary}.", *loaded.details]))
        self.tally.notes += [f"{Path(source.path).name}: {note}" for note in loaded.notes]
        self.tally.failures += [(source.path, loaded.problem)] if loaded.problem else []

    def _set_aside(self, aside: list[tuple[Found, str, str]], withheld_paths: list[str]) -> None:
        """Comes last, when it is known which folders are a forgotten patient's."""
        others = (path for path, seen in self.ledger.latest.items() if seen.content_id)
        folders = self.withheld.own_folders(withheld_paths, others) if withheld_paths else ()
        self.tally.files["withheld"] += len(withheld_paths)
        for found, kind, reason in aside:
            source, seen = found.source, self.ledger.unchanged(found.source)
            is_private = self.withheld.has_path(source.path)
            if is_private and (
                source.path.startswith(folders) or self.withheld.has("path", source.path) or kind == "other"
            ):
                self.tally.files["withheld"] += 1
                continue
            self.tally.files[kind] += 1
            self.tally.failures += [(source.path, reason)] * (kind == "failed")
            # A mistaken option does not unseat a file that was ingested before.
            if not is_private and not source.path.startswith(folders) and not (seen and seen.content_id):
                self.ledger.set_aside(source, kind, reason)

    def _result(self, had_contours: bool) -> IngestResult:
        tally, dataset = self.tally, self.options.dataset
        import_id = self.connection.value("SELECT import_id FROM imports WHERE import_id = ?", self.ledger.import_id)
        if had_contours and import_id:
            ((n_patients, n_tumours),) = self.connection.rows(
                "SELECT count(DISTINCT pseudonym), count(*) FILTER (is_chosen) "
                "FROM structure_metrics WHERE dataset = ?",
                dataset,
            )
            tally.messages.append(f"The dataset now has {counted(n_patients, 'patient')}, {n_tumours:,} with a GTV.")
            if n_tumours < n_patients:
                tally.notes.append(
                    f"`cohortdb names --dataset {dataset}` shows what the others' tumours might be called."
                )
        files = {status: tally.files[status] for status in _STATUSES}
        return IngestResult(
            dataset, import_id, files, sorted(tally.failures), tally.n_failed_before, tally.messages, tally.notes
        )
