"""Decoding registry cases in SQL, a part at a time."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import pyarrow as pa

from cohortdb.display import counted
from cohortdb.errors import InputError
from cohortdb.file_kinds import FileKind
from cohortdb.ingest.options import IngestOptions
from cohortdb.ingest.tables.reader import Loaded, Rival, Staging, TableReader, Target
from cohortdb.ingest.tables.registry import advice, code_tables, kept_columns, overlap, size_codes
from cohortdb.readers import seer
from cohortdb.readers.seer.columns import COLUMN_OF_SIZE_ITEM, CaseColumn
from cohortdb.readers.sheets import Sheet
from cohortdb.spelling import spelt
from cohortdb.store.models import Reading

_CELLS_AT_ONCE = 14_000_000


class RegistryReader(TableReader):
    """A SEER export in any layout, or a plain table of sizes."""

    name = "registry"
    version = 2
    kind = FileKind.REGISTRY
    options_used = ("cancer", "keep_columns", "columns", "encoding")

    def __init__(self, layout: seer.Layout, options: IngestOptions) -> None:
        self._layout = layout
        self._options = options
        self._cases = seer.CaseReader(layout, options.keep_columns or ())
        self._filled = {output for variable in layout.variables().values() for output in variable.outputs}

    @classmethod
    def recognise(cls, sheets: Sequence[Sheet], options: IngestOptions, patient_ids: Collection[str]) -> Self | None:
        layout = seer.find_layout(sheets, options.named_columns)
        if layout is None or (patient_ids and layout.may_be_clinical):
            return None
        return cls(layout, options)

    def preview(self) -> None:
        self._cases.preview()

    def stage(self, staging: Staging) -> None:
        lookups = code_tables.lookups(self._options.cancer) | size_codes.lookups()
        for cases in self._in_bulk(staging):
            with staging.transaction() as connection, ExitStack() as stack:
                for name, table in (lookups | {"cases": cases}).items():
                    stack.enter_context(connection.staged(name, table))
                connection.driver.execute(self._decoding_sql(), self._decoding_parameters(staging.reading))
        staging.report_share(1)

    def insert(self, target: Target) -> None:
        self._check_size_limits_are_known()
        kept_columns.store(target, self._cases.other_columns)

    def corrects(self, target: Target, old: Reading, *, is_overwritten: bool) -> bool:
        if is_overwritten and not overlap.n_cases_not_covered(target, old):
            return True
        return overlap.repeats_most_of(target, old)

    def finish(self, target: Target, corrected: Sequence[Rival], others: Sequence[Rival]) -> Loaded:
        account = self._cases.account
        replacements = overlap.keep_earlier_place(target, corrected)
        replacements += overlap.resolve(target, self._options, corrected, others)
        summary = f"{counted(account.n_read, 'row')} read, {account.n_kept:,} kept"
        reasons: dict[str, int] = dict(account.left_out.items())
        reasons["unreadable"] = len(account.unreadable)
        if any(reasons.values()):
            summary += "; left out: " + ", ".join(f"{n:,} {reason}" for reason, n in reasons.items() if n)
        details, notes = advice.describe(target, self._filled, account, is_declared=bool(self._options.cancer))
        if self._cases.plain_sizes.step_mm > 1:
            details.append("Its sizes are whole centimetres, so each represents a range of 10 mm.")
        erased = kept_columns.erase_dropped(target)
        details += kept_columns.details(self._cases.other_columns, erased)
        notes += kept_columns.notes(target, self._layout.names, self._options.keep_columns or ())
        editions = [rival.reading for rival in corrected if rival.reading.content_id != target.reading.content_id]
        n_gone = sum(overlap.n_cases_not_covered(target, edition) for edition in editions)
        if n_gone:
            replacements.append(
                f"Its earlier version had {counted(n_gone, 'case')} from sites or years that it does not contain."
            )
        problem = ""
        if account.unreadable:
            problem = f"{account.unreadable_text()}. The other rows were ingested. Correct the file and ingest it again"
        return Loaded(summary, [*details, *replacements], notes, problem)

    def _check_size_limits_are_known(self) -> None:
        knows_the_site = self._options.cancer or self._filled & {CaseColumn.SITE, CaseColumn.SITE_RECODE}
        if self._filled & set(COLUMN_OF_SIZE_ITEM.values()) == {CaseColumn.OVER_TIME} and not knows_the_site:
            raise InputError(
                "its sizes are SEER's over-time recode, which ends at a different size for each site, but it has no "
                f"site. Export Primary Site too, or give {spelt('cancer')}"
            )

    def _decoding_sql(self) -> str:
        sql = Path(__file__).with_name("decode.sql").read_text(encoding="utf-8")
        n_kept = len(self._cases.other_columns.kept)
        other_names = [f"other_{number}" for number in range(1, n_kept + 1)]
        return sql.replace("{other_values}", f"[{', '.join(other_names)}]" if other_names else "NULL")

    def _decoding_parameters(self, reading: Reading) -> dict[str, object]:
        return {
            "reading_id": reading.reading_id,
            "dataset": reading.dataset,
            "declared": self._options.cancer,
            "has_site": "site" in self._filled or "site_recode" in self._filled,
            "has_year": "year_low" in self._filled,
            "has_age": "age_low" in self._filled,
            "has_bins": "size_to" in self._filled,
            "has_sex": "sex" in self._filled,
            "has_histology": "histology" in self._filled,
            "has_behaviour": "behaviour" in self._filled,
            "step_mm": self._cases.plain_sizes.step_mm,
            "smallest_mm": self._cases.plain_sizes.smallest_mm,
        }

    def _in_bulk(self, staging: Staging) -> Iterator[pa.Table]:
        """Give many row groups at once, which DuckDB decodes and writes on all cores. It would use one for a stream."""
        waiting: list[pa.Table] = []
        for cases, share in self._cases.read():
            waiting.append(cases)
            staging.report_share(0.99 * share)
            if cases.num_columns * sum(map(len, waiting)) >= _CELLS_AT_ONCE:
                yield pa.concat_tables(waiting)
                waiting = []
        if waiting:
            yield pa.concat_tables(waiting)
