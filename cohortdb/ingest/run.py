"""An ingest from start to end: find the files, then store all structure sets, then all tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy import select

from cohortdb.display import Progress, counted
from cohortdb.ingest import matching, outline_readers, remarks
from cohortdb.ingest.contours import ingest_contours
from cohortdb.ingest.job import Changing, Item, Job, Writer
from cohortdb.ingest.known import record_set_aside
from cohortdb.ingest.ledger import Ledger
from cohortdb.ingest.memory import Memory
from cohortdb.ingest.options import DEFAULT_DATASET, IngestOptions
from cohortdb.ingest.result import Fate, IngestResult
from cohortdb.ingest.survey import Found, SetAside, Survey
from cohortdb.ingest.whereabouts import Whereabouts
from cohortdb.readers.source import Source, close_archives
from cohortdb.spelling import quoted
from cohortdb.store import Connection, Database
from cohortdb.store.models import Import
from cohortdb.store.views import part

_PATIENTS_AND_TUMOURS = f"""
    SELECT count(*), count(*) FILTER (pseudonym IN (SELECT pseudonym FROM lesion_outlines WHERE is_chosen))
    FROM {part("current_patients")} WHERE dataset = ?
"""


@dataclass(frozen=True)
class Request:
    """Paths with their options: one command, or one source of a study file."""

    roots: Sequence[Path]
    options: IngestOptions
    frames: Mapping[Path, Source] = field(default_factory=dict)
    """The roots that stand for tables in memory."""


class Ingest:
    """One command, or all the sources of a study file."""

    def __init__(self, database: Database, connection: Connection, changing: Changing, progress: Progress) -> None:
        """The connection is used only here, to read what is known of the files."""
        self._database = database
        self._progress = progress
        datasets = set(connection.scalars(select(Import.dataset)))
        self._ledgers = {dataset: Ledger(connection, dataset) for dataset in sorted(datasets)}
        self._memory = Memory(connection, self._ledgers)
        self._writer = Writer(database, changing, dict(self._ledgers))
        self._readers = outline_readers.signature()
        self._known_sizes = {
            seen.size_bytes for ledger in self._ledgers.values() for seen in ledger.latest.values() if seen.reading_id
        }
        self._digest_at_path: dict[str, str | None] = {}

    def run_command(self, request: Request) -> list[IngestResult]:
        """Ingest with the options of earlier ingests where they are left out. Gives a result for each dataset."""
        try:
            items_of_root = self._find(request)
            where = Whereabouts(self._digest_at_path)
            return self._run(self._memory.jobs(items_of_root, request.options, where), where)
        finally:
            close_archives()

    def run_study(self, requests: Sequence[Request]) -> list[IngestResult]:
        """Ingest with the options given and no others, as a new database would. Gives a result for each source."""
        try:
            jobs = [self._job_of_source(request, requests) for request in requests]
            return self._run(jobs, Whereabouts(self._digest_at_path))
        finally:
            close_archives()

    def _job_of_source(self, request: Request, every_request: Sequence[Request]) -> Job:
        dataset = request.options.dataset or DEFAULT_DATASET
        options = request.options.with_values(dataset=dataset)
        of_dataset = [other.options for other in every_request if (other.options.dataset or DEFAULT_DATASET) == dataset]
        species = {other.species for other in of_dataset if other.species}
        usual_species = species.pop() if len(species) == 1 else None
        items = [
            replace(item, usual_species=usual_species)
            for items in self._find(Request(request.roots, options)).values()
            for item in items
        ]
        return Job(dataset, items, dict.fromkeys(request.roots, options))

    def _find(self, request: Request) -> Mapping[Path, list[Item]]:
        survey = Survey(self._database.path, self._recall)
        items_of_root: dict[Path, list[Item]] = {root: [] for root in request.roots}
        n_found = 0
        for root, items in items_of_root.items():
            files = [Found(request.frames[root])] if root in request.frames else survey.under(root)
            for found in files:
                digest = self._digest_if_known(found)
                self._digest_at_path[found.source.path] = digest
                items.append(Item(found, root, request.options, digest))
                n_found += 1
                self._progress("Finding files", n_found, None)
        self._progress("Finding files", n_found, n_found)
        return items_of_root

    def _recall(self, source: Source) -> Found | None:
        """Give what an unchanged file was found to be, so that it need not be opened."""
        for ledger in self._ledgers.values():
            seen = ledger.unchanged(source)
            if seen and seen.declined_by == self._readers:
                return Found(source, set_aside=SetAside(seen.kind, seen.reason or "", seen.declined_by))
            if seen and seen.reading_id:
                name = ledger.readings[seen.reading_id].reader
                return Found(source, next((r for r in outline_readers.OUTLINE_READERS if r.name == name), None))
        return None

    def _digest_if_known(self, found: Found) -> str | None:
        """Give the hash of a file that may hold known content. Only a file of a known size can, so few are read."""
        if found.set_aside:
            return None
        for ledger in self._ledgers.values():
            seen = ledger.unchanged(found.source)
            if seen and seen.reading_id:
                return ledger.digest_at(seen)
        if found.source.size_bytes not in self._known_sizes:
            return None
        try:
            return found.digest()
        except Exception:  # its reader will meet the same fault, and report it
            return None

    def _run(self, jobs: Sequence[Job], where: Whereabouts) -> list[IngestResult]:
        with self._writer.open():
            for job in jobs:
                job.set_aside += [(item.source, item.found.set_aside) for item in job.items if item.found.set_aside]
                ingest_contours(self._writer, job, where, self._progress)
            # All contours come first, since a volume belongs to the outline that it meets.
            for job in jobs:
                self._match_waiting_rows(job)
            self._ingest_tables(jobs, where)
            for job in jobs:
                record_set_aside(self._writer, job, where)
                self._remember(job)
            return [self._result(job) for job in jobs]

    def _match_waiting_rows(self, job: Job) -> None:
        if _has_contours(job) and matching.has_rows_to_match(self._writer.connection(), job.dataset):
            with self._writer.change(job) as (connection, _):
                matching.match_rows(connection)

    def _ingest_tables(self, jobs: Sequence[Job], where: Whereabouts) -> None:
        if all(item.found.reader or item.found.set_aside for job in jobs for item in job.items):
            return
        from cohortdb.ingest.tables.flow import TableIngest  # imports Arrow

        ingests = []
        for position, job in enumerate(jobs):
            later_paths = {item.source.path for later in jobs[position + 1 :] for item in later.items}
            ingests.append(TableIngest(self._writer, job, where, self._progress, later_paths))
        unread = [(ingest, ingest.note_known()) for ingest in ingests]
        for ingest, items in unread:
            for item in items:
                ingest.read(item)
        for ingest in reversed(ingests[:-1]):
            ingest.rank_before_later_sources()

    def _remember(self, job: Job) -> None:
        """Store the options of paths that gave data. They belong to the newest import among those files."""
        if not job.record and not self._memory.has_news(job):
            return
        ledger = self._writer.ledger(job)
        seen = (ledger.latest.get(item.source.path) for item in job.items)
        import_ids = [sighting.import_id for sighting in seen if sighting and sighting.reading_id]
        if job.tally.files[Fate.FAILED] and not job.record:  # the options may be what made those files fail
            return
        if job.record and _has_contours(job) and not job.tally.files[Fate.FAILED]:
            import_ids.append(job.record.import_id)  # also if its masks still wait for --id-from
        if import_ids:
            connection = self._writer.connection()
            with connection.transaction():
                self._memory.save(connection, job, max(import_ids))

    def _result(self, job: Job) -> IngestResult:
        tally = job.tally
        if _has_contours(job) and job.record and (tally.files[Fate.INGESTED] or tally.files[Fate.UPDATED]):
            ((n_patients, n_tumours),) = self._writer.connection().rows(_PATIENTS_AND_TUMOURS, job.dataset)
            tally.messages.append(f"The dataset now has {counted(n_patients, 'patient')}, {n_tumours:,} with a GTV.")
            tally.notes += remarks.on_emptied_gtvs(self._writer.connection(), job.record.import_id)
            if n_tumours < n_patients:
                tally.notes.append(
                    "The other patients' tumours may have other names. `cohortdb names --dataset "
                    f"{quoted(job.dataset)}` lists the names."
                )
        if job.record:
            tally.messages += remarks.on_reopened_reviews(self._writer.connection(), job.record.import_id)
            tally.notes += remarks.on_skipped_tables(job)
            tally.notes += remarks.on_other_datasets(job, self._writer.ledger(job), self._ledgers)
        return IngestResult(
            dataset=job.dataset,
            import_id=job.record.import_id if job.record else None,
            files={fate.value: tally.files[fate] for fate in Fate},
            failures=sorted(tally.failures),
            n_failed_before=tally.n_failed_before,
            messages=tally.messages,
            notes=tally.notes,
        )


def _has_contours(job: Job) -> bool:
    return any(item.found.reader for item in job.items)
