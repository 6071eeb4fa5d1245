"""Keeping the table `lesion_outlines` in line with the structures. Only the patients who changed are linked again."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import delete, select

from cohortdb.lesions.choice import choice_among
from cohortdb.lesions.gtvs import Gtv, Overlaps
from cohortdb.lesions.rows import rows_of
from cohortdb.store import Connection
from cohortdb.store.models import Contours, LesionOutline
from cohortdb.store.views import read_sql

_PATIENTS_AT_ONCE = 200
"""Their outlines are in memory together."""

_THEIRS = "pseudonym IN (SELECT unnest($1::VARCHAR[]))"
_MARK_CHOSEN = f"""
    UPDATE lesion_outlines SET is_chosen = true WHERE structure_id IN (
        SELECT structure_id FROM ({choice_among(f"FROM lesion_outlines WHERE {_THEIRS}")})
        WHERE is_at_scan AND is_largest AND NOT has_gone
    )
"""


def link_changed_patients(connection: Connection) -> None:
    """Work out the lesions and scans of each patient whose GTVs have changed."""
    changed = connection.rows(read_sql(Path(__file__).with_name("changed_patients.sql")))
    if not changed:
        return
    pseudonyms = [pseudonym for pseudonym, _, _ in changed]
    connection.execute(f"DELETE FROM lesion_outlines WHERE {_THEIRS}", pseudonyms)
    remaining = [(pseudonym, inputs_hash, _gtvs(facts)) for pseudonym, inputs_hash, facts in changed if facts]
    rows: list[LesionOutline] = []
    for start in range(0, len(remaining), _PATIENTS_AT_ONCE):
        batch = remaining[start : start + _PATIENTS_AT_ONCE]
        packed_outlines = _outlines_to_compare(connection, [gtvs for _, _, gtvs in batch])
        for pseudonym, inputs_hash, gtvs in batch:
            rows += rows_of(pseudonym, gtvs, Overlaps(packed_outlines), inputs_hash)
    connection.add(rows)
    connection.execute(_MARK_CHOSEN, pseudonyms)


def link_all_patients(connection: Connection) -> None:
    """Work out all lesions and scans again, since the code that does so may have changed."""
    connection.run(delete(LesionOutline))
    link_changed_patients(connection)


def _gtvs(facts: Sequence[Mapping[str, Any]]) -> list[Gtv]:
    return [Gtv(**of_one_gtv) for of_one_gtv in facts]


def _outlines_to_compare(connection: Connection, gtvs_by_patient: Sequence[Sequence[Gtv]]) -> dict[str, bytes]:
    structure_ids = []
    for gtvs in gtvs_by_patient:
        if len(gtvs) > 1:
            structure_ids += [gtv.structure_id for gtv in gtvs if gtv.centre_mm]
    if not structure_ids:
        return {}
    query = select(Contours.structure_id, Contours.packed).where(Contours.structure_id.in_(structure_ids))
    return dict(connection.fetch(query))
