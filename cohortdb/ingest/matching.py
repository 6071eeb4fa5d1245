"""Joining the rows of volume and clinical tables to patients and contours. Nothing is guessed."""

from enum import StrEnum
from typing import NamedTuple

from cohortdb.store import Connection
from cohortdb.store.views import part


class Mismatch(StrEnum):
    """Why a row gives no current contour its volume."""

    NO_CONTOUR = "none"
    SEVERAL_CONTOURS = "several"
    EDITED = "edited"


class UnmatchedRow(NamedTuple):
    description: str
    mismatch: Mismatch


def _patients_of(table: str) -> str:
    """Give SQL that matches an ID as text or, if that leaves one reading on both sides, without its leading zeros."""
    return f"""
        WITH given AS (SELECT DISTINCT reading_id, dataset, patient_id FROM {table}),
        present AS {part("current_patients")},
        numbers AS (
            SELECT reading_id, given.patient_id, pseudonym FROM given JOIN present
                ON given.dataset = present.dataset AND ltrim(given.patient_id, '0') = ltrim(present.patient_id, '0')
            WHERE regexp_full_match(given.patient_id, '[0-9]+')
            QUALIFY count(*) OVER (PARTITION BY reading_id, ltrim(given.patient_id, '0')) = 1
        )
        SELECT reading_id, patient_id, pseudonym FROM given JOIN present USING (dataset, patient_id)
        UNION FROM numbers
    """


_OUTLINES_OF_WAITING_ROWS = f"""
    SELECT reading_id, stated.patient_id, stated.roi_name, found.pseudonym,
        list(DISTINCT metrics.contour_hash) AS hashes
    FROM reference_volumes AS stated
    JOIN ({_patients_of("reference_volumes")}) AS found USING (reading_id, patient_id)
    JOIN structure_metrics AS metrics
        ON metrics.pseudonym = found.pseudonym AND lower(metrics.roi_name) = lower(stated.roi_name)
    WHERE stated.contour_hash IS NULL AND metrics.contour_hash IS NOT NULL GROUP BY ALL
"""
_BIND_VOLUMES = f"""
    UPDATE reference_volumes AS stated SET pseudonym = found.pseudonym, contour_hash = hashes[1]
    FROM ({_OUTLINES_OF_WAITING_ROWS}) AS found
    WHERE found.reading_id = stated.reading_id AND found.patient_id = stated.patient_id
        AND found.roi_name = stated.roi_name AND len(hashes) = 1
"""
_MATCH_CLINICAL_ROWS = f"""
    UPDATE clinical_values AS cell SET pseudonym = found.pseudonym
    FROM (
        FROM (SELECT DISTINCT reading_id, patient_id FROM clinical_values)
        LEFT JOIN ({_patients_of("clinical_values")}) USING (reading_id, patient_id)
    ) AS found
    WHERE found.reading_id = cell.reading_id AND found.patient_id = cell.patient_id
        AND found.pseudonym IS DISTINCT FROM cell.pseudonym
"""
_UNMATCHED_VOLUMES = f"""
    SELECT printf('line %d (%s, %s)', line, stated.patient_id, stated.roi_name),
        CASE WHEN contour_hash IS NOT NULL THEN 'edited' WHEN hashes IS NULL THEN 'none' ELSE 'several' END
    FROM reference_volumes AS stated ANTI JOIN structure_metrics USING (pseudonym, contour_hash)
    LEFT JOIN (SELECT * EXCLUDE (pseudonym) FROM ({_OUTLINES_OF_WAITING_ROWS})) USING (reading_id, patient_id, roi_name)
    WHERE reading_id = ? ORDER BY line
"""
_UNMATCHED_CLINICAL_ROWS = f"""
    SELECT DISTINCT patient_id, cell.lesion, cell.scan_time FROM clinical_values AS cell
    ANTI JOIN {part("clinical_matches")} AS found ON found.pseudonym = cell.pseudonym
        AND found.lesion IS NOT DISTINCT FROM cell.lesion AND found.scan_time IS NOT DISTINCT FROM cell.scan_time
    WHERE reading_id = ? AND cell.pseudonym IS NOT NULL AND (cell.lesion IS NOT NULL OR cell.scan_time IS NOT NULL)
    ORDER BY ALL
"""


def match_rows(connection: Connection) -> None:
    """Match all rows. This runs once all of an ingest's contours are in, so that their order decides nothing."""
    if connection.value("SELECT true FROM reference_volumes WHERE contour_hash IS NULL LIMIT 1"):
        connection.execute(_BIND_VOLUMES)
    if connection.value("SELECT true FROM clinical_values LIMIT 1"):
        connection.execute(_MATCH_CLINICAL_ROWS)


def has_rows_to_match(connection: Connection, dataset: str) -> bool:
    query = "SELECT true FROM readings WHERE dataset = ? AND kind IN ('volumes', 'clinical', 'sizes') LIMIT 1"
    return bool(connection.value(query, dataset))


def unmatched_volumes(connection: Connection, reading_id: int) -> list[UnmatchedRow]:
    """List the rows of a table that give no current contour a volume."""
    rows = connection.rows(_UNMATCHED_VOLUMES, reading_id)
    return [UnmatchedRow(description, Mismatch(mismatch)) for description, mismatch in rows]


def unmatched_clinical_rows(connection: Connection, reading_id: int) -> list[str]:
    """List the lesions and visits of a table that stand for no outline, although their patient is known."""
    descriptions = []
    for patient_id, lesion, scan_time in connection.rows(_UNMATCHED_CLINICAL_ROWS, reading_id):
        keys = []
        if lesion is not None:
            keys.append(lesion or "no lesion named")
        if scan_time is not None:
            keys.append(scan_time or "no time given")
        descriptions.append(f"{patient_id} ({', '.join(keys)})")
    return descriptions
