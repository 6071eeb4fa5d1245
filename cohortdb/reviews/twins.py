"""Telling a reviewed outline that was exported again, with other rounding, from one that was edited."""

from collections import defaultdict

from sqlalchemy import select

from cohortdb.store import Connection
from cohortdb.store.models import Contours, OutlinePair

ROUNDING_MM = 0.1
"""Rounding to one decimal moves a point by less than this."""

_PAIRS_TO_COMPARE = f"""
    WITH outlines AS (
        SELECT DISTINCT ON (pseudonym, contour_hash) pseudonym, contour_hash, structure_id, n_slices, max_diameter_mm
        FROM structures JOIN structure_sets USING (structure_set_id) JOIN geometry_metrics USING (structure_id)
        WHERE n_slices > 0 AND pseudonym IN (SELECT pseudonym FROM reviews)
    )
    SELECT pseudonym, reviewed.contour_hash, other.contour_hash, reviewed.structure_id, other.structure_id
    FROM (FROM outlines SEMI JOIN reviews USING (pseudonym, contour_hash)) AS reviewed
    JOIN outlines AS other USING (pseudonym, n_slices)
    WHERE reviewed.contour_hash <> other.contour_hash
        AND abs(reviewed.max_diameter_mm - other.max_diameter_mm) <= {2 * ROUNDING_MM}
        AND (pseudonym, reviewed.contour_hash, other.contour_hash)
            NOT IN (SELECT (pseudonym, contour_hash, other_hash) FROM outline_pairs)
"""

Twins = dict[tuple[str, str], frozenset[str]]
"""For a pseudonym and a contour hash, all the hashes of that outline."""


def compare_new_outlines(connection: Connection) -> None:
    """Compare each reviewed outline with the patient's others of its size. The results outlast an undo."""
    pairs = connection.rows(_PAIRS_TO_COMPARE)
    if not pairs:
        return
    structure_ids = [structure_id for *_, one, other in pairs for structure_id in (one, other)]
    query = select(Contours.structure_id, Contours.packed).where(Contours.structure_id.in_(structure_ids))
    packed = dict(connection.fetch(query))
    compared = []
    for pseudonym, contour_hash, other_hash, one, other in pairs:
        is_same = one in packed and other in packed and _differ_by_rounding(packed[one], packed[other])
        compared.append(
            OutlinePair(pseudonym=pseudonym, contour_hash=contour_hash, other_hash=other_hash, is_same=is_same)
        )
    connection.add(compared)


def load_twins(connection: Connection) -> Twins:
    """Give the outlines that have more than one hash."""
    twins: Twins = defaultdict(frozenset)
    for pair in connection.load(select(OutlinePair).where(OutlinePair.is_same)):
        hashes = {pair.contour_hash, pair.other_hash}
        joined = frozenset(hashes.union(*(twins[pair.pseudonym, one] for one in hashes)))
        twins.update({(pair.pseudonym, one): joined for one in joined})
    return dict(twins)


def _differ_by_rounding(packed: bytes, other_packed: bytes) -> bool:
    import numpy as np  # these are slow to import, and seldom needed
    from scipy.spatial import KDTree

    from cohortdb.geometry import Stack

    points_mm = Stack.unpack(packed).outline.points_mm
    other_points_mm = Stack.unpack(other_packed).outline.points_mm
    there_mm, _ = KDTree(points_mm).query(other_points_mm)
    back_mm, _ = KDTree(other_points_mm).query(points_mm)
    return bool(np.max(there_mm) <= ROUNDING_MM and np.max(back_mm) <= ROUNDING_MM)
