"""What a database holds, and what its views mean."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from cohortdb.display import Block, Listing, Note, Result, Table
from cohortdb.errors import NotFoundError
from cohortdb.store.connection import Connection
from cohortdb.store.views import part

_FAILURES_SHOWN = 100

_DATASETS = f"""
    SELECT dataset,
        (SELECT count(*) FROM {part("current_patients")} WHERE dataset = files.dataset) AS patients,
        (SELECT count(*) FROM structure_sets JOIN patients USING (pseudonym) WHERE dataset = files.dataset)
            AS structure_sets,
        (SELECT coalesce(sum(n_cases), 0) FROM registry_cases WHERE dataset = files.dataset) AS registry_cases,
        count(*) FILTER (status = 'ingested') AS ingested, count(*) FILTER (status = 'duplicate') AS duplicate,
        count(*) FILTER (status = 'other') AS other, count(*) FILTER (status = 'failed') AS failed
    FROM source_files AS files WHERE content IS DISTINCT FROM 'decisions' GROUP BY dataset ORDER BY dataset
"""
_COHORTS = f"""
    SELECT cohort, definition ->> 'kind' AS kind, array_to_string(definition ->> '$.datasets[*]', ', ') AS datasets,
        n_members AS members,
        CASE WHEN is_stale THEN 'stale' WHEN NOT is_stale THEN 'current' ELSE 'none' END AS fits,
        date_trunc('second', frozen_at) AS frozen_utc
    FROM cohorts LEFT JOIN (
        SELECT cohort, bool_or(is_stale) AS is_stale FROM (
            SELECT cohort, kind, arg_max(stale, run_id) AS is_stale
            FROM {part("judged_runs")}
            WHERE run_id IN (SELECT run_id FROM fit_parameters) GROUP BY ALL
        ) GROUP BY cohort
    ) USING (cohort) WHERE cohort NOT LIKE '%@%@%' ORDER BY cohort
"""


@dataclass(frozen=True, repr=False)
class Status(Result):
    datasets: Table
    failed_files: Table
    cohorts: Table

    @property
    def stale_cohorts(self) -> list[str]:
        return [str(row[0]) for row in self.cohorts.rows if row[4] == "stale"]

    def blocks(self) -> Iterator[Block]:
        if not self.datasets.rows and not self.cohorts.rows:
            yield "The database is empty."
            yield Note("Next: cohortdb ingest PATH")
            return
        yield self.datasets if self.datasets.rows else "There are no datasets."
        if failed := self.failed_files.rows:
            yield "\n".join(["Failed files", *(f"  {path}: {reason}." for _, path, reason in failed[:_FAILURES_SHOWN])])
        if len(failed) > _FAILURES_SHOWN:
            yield Note(f"All {len(failed):,}: cohortdb sql \"FROM source_files WHERE status = 'failed'\"")
        yield self.cohorts if self.cohorts.rows else Note("Next: cohortdb cohort define NAME")
        if self.stale_cohorts:
            yield Note(f"Fits are stale for {', '.join(self.stale_cohorts)}. `cohortdb report` brings them up to date.")


@dataclass(frozen=True, repr=False)
class Schema(Listing):
    """One row per column of each view."""

    def blocks(self) -> Iterator[Block]:
        views = [(key, [row[2:] for row in rows]) for key, rows in groupby(self.table.rows, key=lambda row: row[:2])]
        for (view, meaning), rows in views:
            is_repeat = str(view).startswith("cohort_") and len(views) > 1
            yield (f"{view}: {meaning}" if is_repeat else Table(self.table.columns[2:], rows, f"{view}: {meaning}"))


def status(connection: Connection) -> Status:
    failed = connection.table("SELECT dataset, path, reason FROM source_files WHERE status = 'failed' ORDER BY ALL")
    return Status(connection.table(_DATASETS), failed, list_cohorts(connection).table)


def list_cohorts(connection: Connection) -> Listing:
    return Listing(connection.table(_COHORTS), "There are no cohorts. `cohortdb cohort define NAME` makes one.")


def schema(connection: Connection, view: str | None) -> Schema:
    table = connection.table(
        'SELECT view_name AS view, views.comment AS row_meaning, column_name AS "column", data_type AS type, '
        "columns.comment AS meaning FROM duckdb_views() AS views "
        "JOIN duckdb_columns() AS columns ON view_oid = table_oid "
        "WHERE NOT views.internal ORDER BY view_name LIKE 'cohort\\_%' ESCAPE '\\', view_name DESC, column_index"
    )
    rows = [row for row in table.rows if view in (None, row[0])]
    if view and not rows:
        raise NotFoundError("view", view, {str(row[0]) for row in table.rows})
    return Schema(Table(table.columns, rows), "")
