"""Giving a user the stored outline of a structure."""

from sqlalchemy import select

from cohortdb.errors import CohortDBError
from cohortdb.geometry import Stack
from cohortdb.geometry.outline import Floats
from cohortdb.store import Connection
from cohortdb.store.models import Contours, Structure


def outline(connection: Connection, structure_id: str) -> list[Floats]:
    """Give one (n, 3) array in mm for each closed contour."""
    for packed in connection.scalars(select(Contours.packed).where(Contours.structure_id == structure_id)):
        return Stack.unpack(packed).outline.contours()
    if connection.scalars(select(Structure.structure_id).where(Structure.structure_id == structure_id)):
        raise CohortDBError(
            f"No outline is stored for {structure_id}. It is empty, comes from a table, or could show a face."
        )
    raise CohortDBError(f"There is no structure '{structure_id}'. Give a structure_id of structure_metrics.")
