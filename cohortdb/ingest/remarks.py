"""What the summary of an ingest says about things that the user may have to act on."""

import os
from collections.abc import Iterator, Mapping

from cohortdb.display import listed
from cohortdb.ingest.job import Job
from cohortdb.ingest.ledger import Ledger
from cohortdb.spelling import spelt
from cohortdb.store import Connection

_REOPENED = """
    WITH arrived AS (FROM readings WHERE arrival = ?)
    SELECT DISTINCT patient_id FROM structure_metrics
    WHERE list_contains(flags, 'review_reopened') AND structure_set_id IN (
        SELECT content_id FROM arrived UNION SELECT structure_set_id FROM listed_scans JOIN arrived USING (reading_id)
    ) ORDER BY 1
"""
_EMPTIED = """
    WITH gtvs AS (
        SELECT *, list_contains(geometry_metrics.flags, 'empty') AS is_empty
        FROM structures JOIN geometry_metrics USING (structure_id) JOIN structure_sets USING (structure_set_id)
        WHERE role IN ('gtv', 'node')
    )
    SELECT DISTINCT patient_id
    FROM gtvs AS later JOIN gtvs AS earlier USING (pseudonym, roi_name) JOIN patients USING (pseudonym)
    WHERE later.is_empty AND NOT earlier.is_empty AND later.study_date > earlier.study_date
        AND later.structure_set_id IN (SELECT content_id FROM readings WHERE arrival = ?)
    ORDER BY 1
"""


def on_reopened_reviews(connection: Connection, import_id: int) -> list[str]:
    """Say whose decisions no longer apply, because this import brought another outline."""
    if not connection.value("SELECT true FROM review_outcomes LIMIT 1"):
        return []
    patient_ids = connection.column(_REOPENED, import_id)
    if not patient_ids:
        return []
    return [
        f"The review is reopened for {listed(patient_ids)}, because a new outline has replaced the reviewed one. An "
        "exclusion no longer applies, so review them again."
    ]


def on_emptied_gtvs(connection: Connection, import_id: int) -> Iterator[str]:
    """Name the patients with a GTV that was drawn in one scan and is empty in a later one."""
    patient_ids = connection.column(_EMPTIED, import_id)
    if patient_ids:
        yield (
            f"A GTV is empty in a later scan of {listed(patient_ids)}. It counts as not drawn. If the lesion has "
            "disappeared, give it a size of 0 on that date in a table of sizes."
        )


def on_skipped_tables(job: Job) -> Iterator[str]:
    """Name the tables in a folder that were not read."""
    if job.tally.skipped_tables:
        yield (
            f"Skipped: {listed(job.tally.skipped_tables)}. To read a clinical table or a table of sizes, ingest it "
            f"with {spelt('read_as', 'clinical')} or {spelt('read_as', 'sizes')}."
        )


def on_other_datasets(job: Job, own: Ledger, ledgers: Mapping[str, Ledger]) -> Iterator[str]:
    """Name the datasets that still use an earlier version of a file that was just corrected."""
    for dataset, other in ledgers.items():
        if dataset == job.dataset:
            continue
        outdated = [item.source.path for item in job.items if _has_earlier_version(other, own, item.source.path)]
        if outdated:
            names = [os.path.basename(path) for path in outdated]
            yield (
                f"The dataset {dataset} still uses an earlier version of {listed(names)}. "
                f"Ingest again with {spelt('dataset', dataset)}."
            )


def _has_earlier_version(other: Ledger, own: Ledger, path: str) -> bool:
    if path not in other.latest or path not in own.latest:
        return False
    digest = other.digest_at(other.latest[path])
    return digest is not None and digest != own.digest_at(own.latest[path])
