"""Tumours' outlines, made small enough to embed in a report."""

import base64

import numpy as np
from numpy.typing import NDArray

from cohortdb import geometry
from cohortdb.figures.parts import Json
from cohortdb.figures.plots import numbers
from cohortdb.store import Connection

POINTS_PER_REPORT = 1_500_000
_POINTS_PER_TUMOUR = (500, 4000)
_POINTS_PER_CONTOUR = (10, 100)
_LARGEST_BYTE = 127
_AXIAL_COSINE = 0.9
_OUTLINES_AT_ONCE = 100
_OUTLINES = """
    SELECT contour_hash, packed, centre_mm, diameters_mm, axes FROM contours JOIN (
        SELECT DISTINCT ON (contour_hash) * FROM structures JOIN ellipsoid_fits USING (structure_id)
        WHERE contour_hash IN (SELECT unnest(?::VARCHAR[])) AND n_pieces > 0 ORDER BY structure_id
    ) USING (structure_id)
"""


def load_drawings(connection: Connection, hashes: list[str]) -> dict[str, Json]:
    """Make a drawing of each of these outlines that is stored, with the names that drawing.js reads.

    It is in the frame of the slices and about the tumour's own middle, so nothing tells where in the patient it lay.
    """
    n_points = int(np.clip(POINTS_PER_REPORT / max(len(hashes), 1), *_POINTS_PER_TUMOUR))
    drawings = {}
    cursor = connection.driver.execute(_OUTLINES, [hashes])
    while rows := cursor.fetchmany(_OUTLINES_AT_ONCE):
        for contour_hash, packed, centre_mm, diameters_mm, axes in rows:
            stack = geometry.Stack.unpack(packed)
            points_mm = (stack.basis @ stack.outline.columns_mm).T
            middle_mm = (points_mm.min(axis=0) + points_mm.max(axis=0)) / 2
            drawing = _outline(stack, points_mm - middle_mm, n_points)
            if centre_mm:
                semi_axes_mm = np.reshape(axes, (3, 3)) @ stack.basis.T * np.array(diameters_mm)[:, None] / 2
                drawing["centre"] = (stack.basis @ centre_mm - middle_mm).round(1).tolist()
                drawing["semiAxes"] = semi_axes_mm.round(1).tolist()
            drawings[contour_hash] = drawing
    return drawings


def _outline(stack: geometry.Stack, points_mm: NDArray[np.float64], n_points: int) -> Json:
    """Keep about `n_points` of the points, each coordinate as one byte."""
    outline = stack.outline
    wanted_counts = np.clip(outline.counts * n_points / len(points_mm), *_POINTS_PER_CONTOUR)
    kept_counts = np.minimum(outline.counts, wanted_counts).astype(int)
    kept = _evenly_spread(outline, kept_counts)
    step_mm = np.abs(points_mm).max() / _LARGEST_BYTE
    steps = np.rint(points_mm[kept] / step_mm).astype(np.int8)
    thickness_mm = np.nan_to_num(stack.slabs.thickness_mm.min(), nan=1)
    _, chord_ends_mm = geometry.longest_chord(points_mm)
    return {
        "points": base64.b64encode(steps.tobytes()).decode(),
        "counts": kept_counts.tolist(),
        "step": numbers([step_mm])[0],
        "thickness": numbers([thickness_mm])[0],
        "chord": chord_ends_mm.round(1).tolist(),
        "isAxial": bool(stack.basis[2, 2] > _AXIAL_COSINE),
    }


def _evenly_spread(outline: geometry.Outline, kept_counts: NDArray[np.int_]) -> NDArray[np.int_]:
    """Give the indices of the points to keep: `kept_counts[i]` of contour i, evenly spread along it."""
    first_kept = np.cumsum(kept_counts) - kept_counts
    number_in_contour = np.arange(kept_counts.sum()) - np.repeat(first_kept, kept_counts)
    stride = np.repeat(outline.counts / kept_counts, kept_counts)
    return np.asarray(np.repeat(outline.starts, kept_counts) + number_in_contour * stride, dtype=int)
