"""Decoding registry cases in SQL, and keeping a second release from counting them twice."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from cohortdb.cancers import CANCERS
from cohortdb.display import counted
from cohortdb.errors import InputError
from cohortdb.ingest.loading import Loaded, Target
from cohortdb.ingest.registry import advice, code_tables
from cohortdb.readers import seer

_ROWS_AT_ONCE = 700_000

# A missing site or year could be any, so it overlaps all.
_OVERLAPS = """
    dataset = $dataset AND file_id <> $file_id AND replaced_by IS NULL
    AND EXISTS (
        FROM (
            SELECT DISTINCT site_group, if(site_group = 'other', site[:3], NULL) AS organ
            FROM registry_records WHERE file_id = $file_id
        ) AS new
        WHERE coalesce(new.site_group = old.site_group, true) AND coalesce(new.organ = old.site[:3], true)
    )
    AND EXISTS (
        FROM (SELECT DISTINCT year_low, year_high FROM registry_records WHERE file_id = $file_id) AS new
        WHERE coalesce(old.year_low <= new.year_high AND old.year_high >= new.year_low, true)
    )
"""


def load(layout: seer.Layout, target: Target) -> Loaded:
    account = seer.Account()
    filled = {output for variable in layout.variables().values() for output in variable.outputs}
    _decode(layout, filled, account, target)
    replaced = _resolve_overlap(target)
    reasons = {**account.left_out, "unreadable": len(account.unreadable)}
    left_out = ", ".join(f"{n:,} {reason}" for reason, n in reasons.items() if n)
    summary = f"{counted(account.n_read, 'row')} read, {account.n_kept:,} kept" + (
        f"; left out: {left_out}" if left_out else ""
    )
    details, notes = advice.describe(target, filled, account)
    problem = (
        account.unreadable and f"{account.unreadable_text()}. The other rows were ingested; mend it and add --replace"
    )
    return Loaded(summary, [*details, *replaced], notes, problem or "")


def _decode(layout: seer.Layout, filled: set[str], account: seer.Account, target: Target) -> None:
    connection, options = target.connection, target.options
    sql = Path(__file__).with_name("decode.sql").read_text(encoding="utf-8")
    parameters = {
        "file_id": target.file_id,
        "dataset": options.dataset,
        "declared_group": options.cancer and CANCERS[options.cancer].site_group,
        "has_site": bool(filled & {"site", "site_group"}),
        "has_year": "year_low" in filled,
        "has_age": "age_low" in filled,
        "has_bins": "size_to" in filled,
        **{f"has_{name}": name in filled for name in ("sex", "histology", "behaviour")},
    }
    with ExitStack() as stack:
        for table in (code_tables.sites, code_tables.site_groups, code_tables.size_codes):
            stack.enter_context(connection.staged(table.__name__, table()))
        for cases in _in_bulk(seer.read_cases(layout, account), target):
            with connection.staged("cases", cases):
                connection.driver.execute(sql, parameters)
    target.report_share(1)


def _in_bulk(chunks: Iterable[tuple[pa.Table, float]], target: Target) -> Iterator[pa.RecordBatchReader]:
    """Many row groups at once, which DuckDB decodes and writes on all cores."""
    waiting: deque[pa.RecordBatch] = deque()

    def hand_over() -> pa.RecordBatchReader:
        # DuckDB holds whatever was staged until the commit, so the reader must not keep what it has given.
        return pa.RecordBatchReader.from_batches(waiting[0].schema, (waiting.popleft() for _ in range(len(waiting))))

    for cases, share in chunks:
        waiting += cases.to_batches()
        target.report_share(0.99 * share)
        if sum(map(len, waiting)) >= _ROWS_AT_ONCE:
            yield hand_over()
    if waiting:
        yield hand_over()


def _resolve_overlap(target: Target) -> list[str]:
    driver, options = target.connection.driver, target.options
    keys = {"dataset": options.dataset, "file_id": target.file_id}
    # The same bytes, read again with another --cancer, take their own place.
    target.connection.execute(
        "UPDATE registry_records SET replaced_by = ? WHERE replaced_by IS NULL "
        "AND file_id IN (SELECT file_id FROM sightings WHERE content_id = ?)",
        target.file_id,
        target.content_id,
    )
    if options.append:
        return []
    overlapping = driver.execute(
        "SELECT path, import_id, n FROM sightings JOIN ("
        f"SELECT file_id, sum(n_cases) AS n FROM registry_records AS old WHERE {_OVERLAPS} GROUP BY 1"
        ") USING (file_id) ORDER BY import_id DESC",
        keys,
    ).fetchall()
    if not overlapping:
        return []
    path, import_id, _ = overlapping[0]
    if not options.replace or import_id == target.import_id:
        raise InputError(
            f"its sites and years overlap those of {path}, or are not stated, so it may hold the same cases. "
            "Give it another --dataset to keep them apart, or --append if they are different cases"
            + ("" if options.replace else ", or --replace if it is a newer export of them")
        )
    driver.execute(f"UPDATE registry_records AS old SET replaced_by = $file_id WHERE {_OVERLAPS}", keys)
    return [f"It replaces {counted(sum(n for *_, n in overlapping), 'case')} of the same sites and years."]
