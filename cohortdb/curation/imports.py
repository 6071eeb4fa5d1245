"""Listing imports, and taking one back."""

import os
from pathlib import PurePath

from sqlalchemy import delete, select, update

from cohortdb.display import Listing, Table
from cohortdb.errors import CohortDBError
from cohortdb.file_kinds import FileKind
from cohortdb.ingest import matching
from cohortdb.store import Connection
from cohortdb.store.connection import Setting
from cohortdb.store.models import Import, ListedScan, Patient, Reading, RegistryColumn, Sighting, StructureSet
from cohortdb.store.orphans import delete_orphans

_IMPORTS = """
    SELECT import_id, dataset, date_trunc('second', started_at), count(reading_id),
        count(*) FILTER (kind = 'other'), count(*) FILTER (kind = 'failed'), min(path), max(path)
    FROM imports JOIN sightings USING (import_id) GROUP BY ALL ORDER BY 1
"""
_FREE_VOLUMES_OF_DELETED_OUTLINES = """
    UPDATE reference_volumes SET pseudonym = NULL, contour_hash = NULL
    WHERE contour_hash IS NOT NULL AND NOT EXISTS (
        FROM structures JOIN structure_sets USING (structure_set_id)
        WHERE structure_sets.pseudonym = reference_volumes.pseudonym
            AND structures.contour_hash = reference_volumes.contour_hash
    )
"""


def list_imports(connection: Connection) -> Listing:
    """List the imports, each with its counts and the folder that holds all its files."""
    columns = ["import_id", "dataset", "started_utc", "n_with_data", "n_other", "n_failed", "path"]
    rows = [(*facts, _shared_path(first, last)) for *facts, first, last in connection.rows(_IMPORTS)]
    return Listing(Table(columns, rows), "There are no imports.")


def undo(connection: Connection, import_id: int) -> int:
    """Delete an import's sightings, and all data that no other import has seen. Gives the number of its files."""
    file_ids = connection.scalars(select(Sighting.file_id).where(Sighting.import_id == import_id))
    if not file_ids:
        raise CohortDBError(f"There is no import {import_id}. `cohortdb imports list` shows them.")
    connection.run(delete(Sighting).where(Sighting.import_id == import_id))
    _settle_revived_registries(connection)
    delete_unseen(connection)
    connection.execute(_FREE_VOLUMES_OF_DELETED_OUTLINES)
    matching.match_rows(connection)
    return len(file_ids)


def delete_unseen(connection: Connection) -> None:
    """Delete the readings that no sighting refers to, with their data. What they had corrected counts again."""
    is_unseen = Reading.reading_id.not_in(select(Sighting.reading_id).where(Sighting.reading_id.is_not(None)))
    has_identifying_column = Reading.reading_id.in_(
        select(RegistryColumn.reading_id).where(RegistryColumn.is_identifying)
    )
    may_identify = Reading.kind.in_([FileKind.CLINICAL, FileKind.SIZES]) | has_identifying_column
    if connection.scalars(select(Reading.reading_id).where(is_unseen, may_identify)):
        connection.set(Setting.HOLDS_ERASED_BYTES, "yes")
    # Oldest first: what a deleted correction had replaced passes to the next correction, which may be deleted too.
    corrections = select(Reading.replaced_by).where(Reading.replaced_by.is_not(None)).correlate(None)
    query = select(Reading).where(is_unseen, Reading.reading_id.in_(corrections)).order_by(Reading.reading_id)
    for correction in connection.load(query):
        corrected = update(Reading).where(Reading.replaced_by == correction.reading_id)
        connection.run(corrected.values(replaced_by=correction.replaced_by))
    connection.run(delete(Reading).where(is_unseen))
    set_id = StructureSet.structure_set_id
    sets_in_tables = select(ListedScan.structure_set_id).join(Reading)
    connection.run(delete(StructureSet).where(set_id.not_in(select(Reading.content_id)), set_id.not_in(sets_in_tables)))
    connection.run(delete(Patient).where(Patient.pseudonym.not_in(select(StructureSet.pseudonym))))
    connection.run(delete(Import).where(Import.import_id.not_in(select(Sighting.import_id))))
    delete_orphans(connection)


def _settle_revived_registries(connection: Connection) -> None:
    """Keep a registry file that is about to count again from doubling the cases of those that came meanwhile."""
    is_registry = Reading.kind == FileKind.REGISTRY
    readings = connection.load(select(Reading).where(is_registry))
    seen = set(connection.scalars(select(Sighting.reading_id).join(Reading).where(is_registry)))
    undone = {one.reading_id: one for one in readings if one.replaced_by is None and one.reading_id not in seen}
    current = [one for one in readings if one.replaced_by is None and one.reading_id in seen]
    for revived in readings:
        if revived.replaced_by in undone and revived.reading_id in seen:
            from cohortdb.ingest.tables.registry.overlap import settle_revived  # imports Arrow

            others = [one for one in current if one.dataset == revived.dataset]
            settle_revived(connection, revived, undone[revived.replaced_by], others)


def _shared_path(first: str, last: str) -> str:
    """Give the folder that the first and the last path in order share, which also holds all between them."""
    if PurePath(first).anchor != PurePath(last).anchor:
        return ""
    return os.path.commonpath([first, last])
