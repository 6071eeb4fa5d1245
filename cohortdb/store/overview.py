"""What a database holds, and what its views mean."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from cohortdb.display import Block, Listing, Note, Result, Table, listed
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
            SELECT cohort, kind, topic, arg_max(stale, run_id) AS is_stale
            FROM {part("judged_runs")}
            WHERE run_id IN (SELECT run_id FROM fit_parameters) GROUP BY ALL
        ) GROUP BY cohort
    ) USING (cohort) WHERE cohort NOT LIKE '%@%@%' ORDER BY cohort
"""
_DISPUTES = """
    SELECT DISTINCT dataset, patient_id, pseudonym FROM review_outcomes JOIN patients USING (pseudonym)
    WHERE is_disputed AND (verdict = 'choose' OR (pseudonym, contour_hash) IN (
        SELECT (pseudonym, contour_hash) FROM lesion_outlines JOIN structures USING (structure_id)
    )) ORDER BY ALL
"""
_COLUMNS = """
    SELECT view_name AS view, views.comment AS row_meaning, column_name AS "column", data_type AS type,
        columns.comment AS meaning
    FROM duckdb_views() AS views JOIN duckdb_columns() AS columns ON view_oid = table_oid
    WHERE NOT views.internal ORDER BY starts_with(view_name, 'cohort_'), view_name DESC, column_index
"""


@dataclass(frozen=True, repr=False)
class Status(Result):
    """What a database holds."""

    datasets: Table
    failed_files: Table
    cohorts: Table
    disputes: Table
    """The patients on whom reviewers disagree."""

    @property
    def stale_cohorts(self) -> list[str]:
        fits_of_cohort = zip(self.cohorts.column("cohort"), self.cohorts.column("fits"), strict=True)
        return [str(cohort) for cohort, fits in fits_of_cohort if fits == "stale"]

    def blocks(self) -> Iterator[Block]:
        if not self.datasets.rows and not self.cohorts.rows:
            yield "The database is empty."
            yield Note("Next: cohortdb ingest PATH")
            return
        yield self.datasets if self.datasets.rows else "There are no datasets."
        yield from self._failures()
        yield self.cohorts if self.cohorts.rows else Note("Next: cohortdb cohort define NAME")
        if self.disputes.rows:
            patients = listed([str(patient_id) for patient_id in self.disputes.column("patient_id")])
            yield f"Reviews are disputed for {patients}. An exclusion applies until you decide with `cohortdb review`."
        if self.stale_cohorts:
            yield Note(f"Fits are stale for {', '.join(self.stale_cohorts)}. `cohortdb report` updates them.")

    def _failures(self) -> Iterator[Block]:
        lines = [f"  {path}: {reason}." for _, path, reason in self.failed_files.rows]
        if lines:
            yield "\n".join(["Failed files", *lines[:_FAILURES_SHOWN]])
        if len(lines) > _FAILURES_SHOWN:
            yield Note(f"To list all {len(lines):,}: cohortdb sql \"FROM source_files WHERE status = 'failed'\"")


@dataclass(frozen=True, repr=False)
class Schema(Listing):
    """One row per column of each view."""

    def blocks(self) -> Iterator[Block]:
        columns_of_view = defaultdict(list)
        for view, row_meaning, *column in self.table.rows:
            columns_of_view[f"{view}: {row_meaning}"].append(column)
        for title, columns in columns_of_view.items():
            if title.startswith("cohort_") and len(columns_of_view) > 1:  # its columns are those of another view
                yield title
            else:
                yield Table(["column", "type", "meaning"], columns, title)


def status(connection: Connection) -> Status:
    """Count what each dataset holds, and list the failed files and the cohorts."""
    failed = connection.table("SELECT dataset, path, reason FROM source_files WHERE status = 'failed' ORDER BY ALL")
    return Status(connection.table(_DATASETS), failed, list_cohorts(connection).table, connection.table(_DISPUTES))


def list_cohorts(connection: Connection) -> Listing:
    """List the cohorts, with whether their fits are current."""
    return Listing(connection.table(_COHORTS), "There are no cohorts. `cohortdb cohort define NAME` makes one.")


def schema(connection: Connection, view: str | None) -> Schema:
    """List the columns of one view, or of all."""
    table = connection.table(_COLUMNS)
    if view is None:
        return Schema(table, "")
    views = [str(name) for name in table.column("view")]
    if view not in views:
        raise NotFoundError("view", view, set(views))
    rows = [row for name, row in zip(views, table.rows, strict=True) if name == view]
    return Schema(Table(table.columns, rows), "")
