"""Tumours' outlines, made small enough to embed in a report. The names in the JSON are those that outlines.js reads.

Each drawing is in the frame of its own slices and about its own middle, so nothing tells where in the patient it lay.
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortdb import geometry
from cohortdb.figures.parts import Json
from cohortdb.figures.plots import numbers
from cohortdb.flags import Flag
from cohortdb.geometry.outline import Floats, Ints
from cohortdb.geometry.pieces import find_specks
from cohortdb.geometry.sections import Sections
from cohortdb.geometry.shape import regions_of
from cohortdb.geometry.simplifying import simplified, spike_tips
from cohortdb.store import Connection

# Shares of the tumour's diameter. Simplifying and rounding together move no line by more than 0.6% of it.
_SIMPLIFYING_SHARE = 0.004
_STEP_SHARE = 0.002
_LEAST_SPIKE_SHARE = 0.1

_MOST_MARKS = 20
"""A noisy mask has hundreds of specks. All are drawn, but only the outermost get a ring."""

_MM_DECIMALS = 2
_ROTATION_DECIMALS = 5
_CONTINUES = 128
"""The highest bit of a byte, which says that another byte follows."""

_AXIAL_COSINE = 0.9
_OUTLINES_AT_ONCE = 100

# Coordinates can be compared where `cohortdb.lesions` compares them: within one frame of reference, within one
# structure set that names none, and among one patient's NIfTI, NRRD and MHA masks.
_OUTLINES = """
    WITH wanted AS (
        SELECT structure_id, contour_hash, CASE
            WHEN measured_from = 'mask' AND sop_instance_uid IS NULL THEN pseudonym
            ELSE coalesce(frame, structure_set_id)
        END AS space
        FROM structures JOIN structure_sets USING (structure_set_id)
        WHERE contour_hash IN (SELECT unnest(?::VARCHAR[]))
    )
    SELECT contour_hash, packed, spaces, flags, centre_mm, diameters_mm, axes FROM contours JOIN (
        SELECT DISTINCT ON (contour_hash) structure_id, contour_hash, centre_mm, diameters_mm, axes,
            list(space) OVER (PARTITION BY contour_hash) AS spaces,
            geometry_metrics.flags || ellipsoid_fits.flags AS flags
        FROM wanted JOIN geometry_metrics USING (structure_id) JOIN ellipsoid_fits USING (structure_id)
        WHERE n_pieces > 0 ORDER BY structure_id
    ) USING (structure_id)
"""


@dataclass(frozen=True, eq=False)
class _Place:
    """Where a drawing lies in the patient. This never enters the page."""

    basis: Floats
    middle_mm: Floats
    """Along the rows of `basis`."""
    spaces: frozenset[str]
    """The systems of coordinates that the outline was found in."""

    def locate(self, point_mm: Floats) -> Floats:
        """Turn patient coordinates into those of the drawing."""
        return self.basis @ point_mm - self.middle_mm


def load_drawings(connection: Connection, groups: Sequence[Sequence[str | None]]) -> dict[str, Json]:
    """Make a drawing of each stored outline, by its contour hash.

    A group is a card's outline and then the others of its scan. The first one's drawing gets `neighbours`, which
    says where each of the others lies, if that is known.
    """
    hashes = {contour_hash for group in groups for contour_hash in group if contour_hash}
    drawings = {}
    places = {}
    cursor = connection.driver.execute(_OUTLINES, [sorted(hashes)])
    while rows := cursor.fetchmany(_OUTLINES_AT_ONCE):
        for contour_hash, packed, spaces, flags, centre_mm, diameters_mm, axes in rows:
            stack = geometry.Stack.unpack(packed)
            place = _Place(stack.basis, _middle_mm(stack.basis @ stack.outline.columns_mm), frozenset(spaces))
            drawing = _drawing(stack, place, flags)
            if centre_mm:
                drawing["centre"] = _rounded(place.locate(np.array(centre_mm)))
                own_axes = np.reshape(axes, (3, 3)) @ stack.basis.T
                drawing["semiAxes"] = _rounded(own_axes * np.array(diameters_mm)[:, None] / 2)
            drawings[contour_hash] = drawing
            places[contour_hash] = place

    for own, *others in groups:
        for other in others:
            if own in places and other in places and places[own].spaces & places[other].spaces:
                drawings[own].setdefault("neighbours", {})[other] = _placement(places[other], places[own])
    return drawings


def _placement(place: _Place, seen_from: _Place) -> Json:
    """Give the rotation, if there is one, and then the shift that take one drawing into the frame of another."""
    placement = {"shift": _rounded(seen_from.locate(place.middle_mm @ place.basis))}
    rotation = (seen_from.basis @ place.basis.T).round(_ROTATION_DECIMALS)
    if not np.array_equal(rotation, np.eye(3)):
        placement["rotation"] = rotation.tolist()
    return placement


def _drawing(stack: geometry.Stack, place: _Place, flags: Sequence[str]) -> Json:
    columns_mm = stack.basis @ stack.outline.columns_mm - place.middle_mm[:, None]
    outline = geometry.Outline(columns_mm.T, stack.outline.counts)
    diameter_mm, chord_ends_mm = geometry.longest_chord(outline.points_mm)
    kept = simplified(outline, _SIMPLIFYING_SHARE * diameter_mm, chord_ends_mm)
    (step_mm,) = numbers([_STEP_SHARE * diameter_mm])
    drawing = {
        "points": _encoded(np.rint(kept.points_mm / step_mm).astype(np.int64)),
        "step": step_mm,
        "counts": kept.counts.tolist(),
        "chord": _rounded(chord_ends_mm),
        "isAxial": bool(stack.basis[2, 2] > _AXIAL_COSINE),
        **_slices(stack, place),
    }

    # Specks and copies are slow to find, so the flags say whether to look.
    strays_mm = [tip_mm[None] for tip_mm in spike_tips(outline, _LEAST_SPIKE_SHARE * diameter_mm)]
    if Flag.SPECK in flags:
        strays_mm += [speck_mm - place.middle_mm for speck_mm in find_specks(stack, regions_of(stack))]
    if strays_mm:
        drawing["marks"] = _marks(strays_mm, kept.points_mm.mean(axis=0))
    if Flag.DUPLICATE_CONTOUR in flags:
        drawing["copies"] = Sections(stack.outline, stack.basis, stack.planes.of_contour).near_copies()
    return drawing


def _slices(stack: geometry.Stack, place: _Place) -> Json:
    """List the slices from the lowest to the highest, with those that a gap leaves without a contour."""
    heights_mm = stack.planes.heights_mm - place.middle_mm[2]
    thicknesses_mm = np.nan_to_num(stack.slabs.thickness_mm, nan=1)  # a single plane may have no known thickness
    spacings_mm = (thicknesses_mm[:-1] + thicknesses_mm[1:]) / 2
    n_missing = np.maximum(np.rint(stack.planes.gaps_mm / spacings_mm) - 1, 1)
    n_missing[stack.slabs.joined] = 0
    slice_of_plane = np.cumsum([0, *(n_missing + 1)]).astype(int)
    slices = np.arange(slice_of_plane[-1] + 1)
    return {
        "heights": _rounded(np.interp(slices, slice_of_plane, heights_mm)),
        "thicknesses": _rounded(np.interp(slices, slice_of_plane, thicknesses_mm)),
        "sliceOfContour": slice_of_plane[stack.planes.of_contour].tolist(),
    }


def _marks(strays_mm: Sequence[Floats], centre_mm: Floats) -> list[Json]:
    """Give a ring around each of the outermost specks and spikes, from the points of each."""
    outermost = sorted(strays_mm, key=lambda points_mm: -np.linalg.norm(points_mm[0] - centre_mm))
    marks = []
    for points_mm in outermost[:_MOST_MARKS]:
        middle_mm = _middle_mm(points_mm.T)
        mark = {
            "centre": _rounded(middle_mm),
            "radius": _rounded(np.linalg.norm(points_mm - middle_mm, axis=1).max()),
            "halfHeight": _rounded(np.ptp(points_mm[:, 2]) / 2),
        }
        marks.append(mark)
    return marks


def _encoded(steps: Ints) -> str:
    """Write (n, 3) whole numbers as the moves from each point to the next, in base64.

    A move is a signed varint of Protocol Buffers: 0, -1, 1, -2 become 0, 1, 2, 3, which is then written seven bits
    to a byte, lowest first. Two bytes hold any move, because none is longer than the diameter.
    """
    moves = np.diff(steps, axis=0, prepend=0).ravel()
    unsigned = np.where(moves < 0, -2 * moves - 1, 2 * moves)
    high, low = np.divmod(unsigned, _CONTINUES)
    is_long = high > 0
    low[is_long] += _CONTINUES
    all_bytes = np.insert(low, np.flatnonzero(is_long) + 1, high[is_long])
    return base64.b64encode(all_bytes.astype(np.uint8).tobytes()).decode()


def _middle_mm(columns_mm: Floats) -> Floats:
    return np.asarray((columns_mm.min(axis=1) + columns_mm.max(axis=1)) / 2)


def _rounded(lengths_mm: Floats | float) -> object:
    return np.round(lengths_mm, _MM_DECIMALS).tolist()
