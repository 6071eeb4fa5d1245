"""Joining the rows of volume and clinical tables to patients and contours. Nothing is guessed."""

from cohortdb.store import Connection


def _patients_of(table: str) -> str:
    """An ID matches as text or, if that leaves one reading on both sides, without its leading zeros."""
    return f"""
        WITH given AS (SELECT DISTINCT file_id, dataset, patient_id FROM {table}),
        numbers AS (
            SELECT file_id, given.patient_id, pseudonym FROM given JOIN patients
                ON given.dataset = patients.dataset AND ltrim(given.patient_id, '0') = ltrim(patients.patient_id, '0')
            WHERE regexp_full_match(given.patient_id, '[0-9]+')
            QUALIFY count(*) OVER (PARTITION BY file_id, ltrim(given.patient_id, '0')) = 1
        )
        SELECT file_id, patient_id, pseudonym FROM given JOIN patients USING (dataset, patient_id)
        UNION FROM numbers
    """


_CANDIDATES = f"""
    SELECT file_id, line, found.pseudonym, list(DISTINCT metrics.contour_hash) AS hashes
    FROM reference_volumes AS stated
    JOIN ({_patients_of("reference_volumes")}) AS found USING (file_id, patient_id)
    JOIN structure_metrics AS metrics
        ON metrics.pseudonym = found.pseudonym AND lower(metrics.roi_name) = lower(stated.roi_name)
    WHERE stated.contour_hash IS NULL AND metrics.contour_hash IS NOT NULL GROUP BY ALL
"""


def match_rows(connection: Connection) -> None:
    """Runs once all of an ingest's contours are in, so that the order of arrival decides nothing."""
    if connection.value("SELECT true FROM reference_volumes WHERE contour_hash IS NULL LIMIT 1"):
        connection.execute(
            f"UPDATE reference_volumes AS stated SET pseudonym = found.pseudonym, contour_hash = hashes[1] "
            f"FROM ({_CANDIDATES}) AS found WHERE (found.file_id, found.line) = (stated.file_id, "
            "stated.line) AND len(hashes) = 1"
        )
    if connection.value("SELECT true FROM clinical_values LIMIT 1"):
        connection.execute(
            "UPDATE clinical_values AS cell SET pseudonym = found.pseudonym FROM ("
            "  FROM (SELECT DISTINCT file_id, patient_id FROM clinical_values) "
            f" LEFT JOIN ({_patients_of('clinical_values')}) USING (file_id, patient_id)"
            ") AS found WHERE found.file_id = cell.file_id AND found.patient_id = cell.patient_id "
            "AND found.pseudonym IS DISTINCT FROM cell.pseudonym"
        )


def has_rows_to_match(connection: Connection) -> bool:
    return bool(
        connection.value("SELECT true FROM (SELECT 1 FROM reference_volumes UNION SELECT 1 FROM clinical_values)")
    )


def unmatched_volumes(connection: Connection, file_id: int) -> list[tuple[str, str]]:
    """Each row that gives no current contour a volume, and whether it fits none, several, or one since edited."""
    return connection.rows(
        f"""SELECT printf('line %d (%s, %s)', line, patient_id, roi_name),
            if(contour_hash IS NOT NULL, 'edited', if(hashes IS NULL, 'none', 'several'))
        FROM reference_volumes ANTI JOIN structure_metrics USING (pseudonym, contour_hash)
        LEFT JOIN (SELECT file_id, line, hashes FROM ({_CANDIDATES})) USING (file_id, line)
        WHERE file_id = ? ORDER BY line""",
        file_id,
    )
