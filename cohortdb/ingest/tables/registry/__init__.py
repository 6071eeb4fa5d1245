"""Decoding registry cases in SQL, a part at a time."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import pyarrow as pa

from cohortdb.cancers import CANCERS
from cohortdb.display import counted
from cohortdb.file_kinds import FileKind
from cohortdb.ingest.options import IngestOptions
from cohortdb.ingest.tables.reader import Loaded, Rival, Staging, TableReader, Target
from cohortdb.ingest.tables.registry import advice, code_tables, overlap
from cohortdb.readers import seer
from cohortdb.readers.sheets import Sheet
from cohortdb.store.models import Reading

_ROWS_AT_ONCE = 700_000


class RegistryReader(TableReader):
    """A SEER export in any layout, or a plain table of sizes."""

    name = "registry"
    version = 1
    kind = FileKind.REGISTRY
    options_used = ("cancer", "keep_columns", "columns", "encoding")

    def __init__(self, layout: seer.Layout, options: IngestOptions) -> None:
        self._layout = layout
        self._options = options
        self._account = seer.Account()
        self._filled = {output for variable in layout.variables().values() for output in variable.outputs}

    @classmethod
    def recognise(cls, sheets: Sequence[Sheet], options: IngestOptions, patient_ids: Collection[str]) -> Self | None:
        layout = seer.find_layout(sheets)
        if layout:
            return cls(layout, options)
        return None

    def stage(self, staging: Staging) -> None:
        sql = Path(__file__).with_name("decode.sql").read_text(encoding="utf-8")
        cancer = self._options.cancer
        parameters = {
            "reading_id": staging.reading.reading_id,
            "dataset": staging.reading.dataset,
            "declared_group": CANCERS[cancer].site_group if cancer else None,
            "has_site": "site" in self._filled or "site_group" in self._filled,
            "has_year": "year_low" in self._filled,
            "has_age": "age_low" in self._filled,
            "has_bins": "size_to" in self._filled,
            "has_sex": "sex" in self._filled,
            "has_histology": "histology" in self._filled,
            "has_behaviour": "behaviour" in self._filled,
        }
        lookups = {
            "sites": code_tables.sites(),
            "site_groups": code_tables.site_groups(),
            "size_codes": code_tables.size_codes(),
        }
        for cases in self._in_bulk(staging):
            with staging.transaction() as connection, ExitStack() as stack:
                for name, table in (lookups | {"cases": cases}).items():
                    stack.enter_context(connection.staged(name, table))
                connection.driver.execute(sql, parameters)
        staging.report_share(1)

    def insert(self, target: Target) -> None:
        """Nothing is left to write: all rows were staged."""

    def corrects(self, target: Target, old: Reading, *, is_overwritten: bool) -> bool:
        if is_overwritten and not overlap.n_cases_not_covered(target, old):
            return True
        return overlap.repeats_most_of(target, old)

    def finish(self, target: Target, corrected: Sequence[Rival], others: Sequence[Rival]) -> Loaded:
        account = self._account
        replacements = overlap.resolve(target, self._options, corrected, others)
        summary = f"{counted(account.n_read, 'row')} read, {account.n_kept:,} kept"
        reasons: dict[str, int] = dict(account.left_out.items())
        reasons["unreadable"] = len(account.unreadable)
        if any(reasons.values()):
            summary += "; left out: " + ", ".join(f"{n:,} {reason}" for reason, n in reasons.items() if n)
        details, notes = advice.describe(target, self._filled, account)
        n_gone = sum(overlap.n_cases_not_covered(target, rival.reading) for rival in corrected)
        if n_gone:
            replacements.append(f"It lacks the sites or years of {counted(n_gone, 'case')} of its earlier edition.")
        problem = ""
        if account.unreadable:
            problem = f"{account.unreadable_text()}. The other rows were ingested. Mend the file and ingest it again"
        return Loaded(summary, [*details, *replacements], notes, problem)

    def _in_bulk(self, staging: Staging) -> Iterator[pa.RecordBatchReader]:
        """Give many row groups at once, which DuckDB decodes and writes on all cores."""
        waiting: deque[pa.RecordBatch] = deque()

        def hand_over() -> pa.RecordBatchReader:
            # DuckDB holds whatever was staged until the commit, so the reader must not keep what it has given.
            batches = (waiting.popleft() for _ in range(len(waiting)))
            return pa.RecordBatchReader.from_batches(waiting[0].schema, batches)

        for cases, share in seer.read_cases(self._layout, self._account):
            waiting += cases.to_batches()
            staging.report_share(0.99 * share)
            if sum(map(len, waiting)) >= _ROWS_AT_ONCE:
                yield hand_over()
        if waiting:
            yield hand_over()
