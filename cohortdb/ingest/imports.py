"""Listing imports, and taking one back."""

import os
from pathlib import PurePath

from cohortdb.display import Listing, Table
from cohortdb.errors import CohortDBError
from cohortdb.ingest import matching
from cohortdb.store import Connection


def list_imports(connection: Connection) -> Listing:
    rows = connection.rows(
        "SELECT import_id, dataset, date_trunc('second', started_at), "
        "count(content_id), count(*) FILTER (kind = 'other'), "
        "count(*) FILTER (kind = 'failed'), [min(path), max(path)] FROM imports JOIN sightings USING (import_id) "
        "GROUP BY ALL ORDER BY 1"
    )
    columns = ["import_id", "dataset", "started_utc", "n_with_data", "n_other", "n_failed", "path"]
    return Listing(Table(columns, [(*row, _shared_path(*ends)) for *row, ends in rows]), "There are no imports.")


def _shared_path(first: str, last: str) -> str:
    """Of the first and the last in order, which is that of all between them."""
    return os.path.commonpath([first, last]) if PurePath(first).anchor == PurePath(last).anchor else ""


def undo(connection: Connection, import_id: int) -> int:
    """Removes the import's sightings, and whatever no other sighting holds up. Returns how many files that was."""
    files = connection.column("SELECT file_id FROM sightings WHERE import_id = ?", import_id)
    if not files:
        raise CohortDBError(f"There is no import {import_id}. `cohortdb imports list` shows them.")
    its_files = f"(SELECT file_id FROM sightings WHERE import_id = {import_id:d})"
    later = connection.value(
        "SELECT max(import_id) FROM sightings WHERE file_id IN (SELECT replaced_by "
        f"FROM registry_records WHERE file_id IN {its_files})"
    )
    if later not in (None, import_id):
        raise CohortDBError(
            f"Import {later} has since replaced cases of import {import_id}. Undo import {later} first."
        )
    connection.execute(f"UPDATE registry_records SET replaced_by = NULL WHERE replaced_by IN {its_files}")
    # A later copy of a registry file has no rows of its own, so it inherits them.
    connection.execute(
        "UPDATE registry_records AS cases SET file_id = heir FROM ("
        "  SELECT own.file_id, min(copy.file_id) AS heir FROM sightings AS own "
        "JOIN sightings AS copy USING (content_id)"
        "  WHERE own.import_id = $1 AND copy.import_id > $1 AND own.kind = 'registry' GROUP BY 1"
        ") AS heirs WHERE cases.file_id = heirs.file_id",
        import_id,
    )
    connection.execute("DELETE FROM imports WHERE import_id = ?", import_id)
    sweep(connection)
    connection.execute(
        "UPDATE reference_volumes SET pseudonym = NULL, contour_hash = NULL WHERE (pseudonym, contour_hash) NOT IN "
        "(SELECT (pseudonym, contour_hash) FROM structures JOIN structure_sets USING (structure_set_id))"
    )
    matching.match_rows(connection)
    return len(files)


def sweep(connection: Connection) -> None:
    """After a delete, removes all that depended on it and all that nothing holds up any more."""
    from cohortdb.store.orphans import delete_orphans

    delete_orphans(connection)
    connection.execute(
        "DELETE FROM structure_sets WHERE structure_set_id NOT IN (SELECT content_id "
        "FROM sightings WHERE kind = 'contours')"
    )
    connection.execute("DELETE FROM patients WHERE pseudonym NOT IN (SELECT pseudonym FROM structure_sets)")
    connection.execute("DELETE FROM imports WHERE import_id NOT IN (SELECT import_id FROM sightings)")
    delete_orphans(connection)
