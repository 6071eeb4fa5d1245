"""Counting the pieces of a tumour.

A part is one connected area on one plane. A piece is a group of parts that overlap from one slice to the next.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely

from cohortdb.geometry.diameter import max_diameter
from cohortdb.geometry.farthest_pair import squared_lengths
from cohortdb.geometry.groups import connected_groups
from cohortdb.geometry.outline import Bools, Floats, Ints
from cohortdb.geometry.sections import Geometries
from cohortdb.geometry.stack import Stack

SPECK_SHARE = 0.01
"""A piece with less than this share of the volume is a speck. The largest piece is never one."""

SPECK_REACH_MM = 1.0
"""A speck counts as a piece only if it lengthens the largest diameter by more than this."""

_POINTS_IN_SAMPLE = 500
"""So many of the main pieces' points are enough to show that most far specks are far."""


class PieceCount(NamedTuple):
    """How many pieces count, and whether the tumour has a speck."""

    n_pieces: int
    has_speck: bool


class _Pieces(NamedTuple):
    volumes: Floats
    """In any unit."""
    points: Callable[[], tuple[Floats, Ints]]
    """Gives points in mm along the rows of the stack's basis, with the piece of each."""

    @property
    def is_speck(self) -> Bools:
        is_speck: Bools = self.volumes / self.volumes.sum() < SPECK_SHARE
        is_speck[self.volumes.argmax()] = False
        return is_speck


def count_pieces(stack: Stack, regions: Geometries) -> PieceCount:
    """Count the pieces of a tumour, given its region on each plane."""
    pieces = _find_pieces(stack, regions)
    if pieces is None:
        return PieceCount(n_pieces=1, has_speck=False)
    shares = pieces.volumes / pieces.volumes.sum()
    is_main = (shares >= SPECK_SHARE) | (shares == shares.max())
    n_pieces = int(is_main.sum())
    if not is_main.all():
        n_pieces += _count_far_specks(*pieces.points(), is_main)
    return PieceCount(n_pieces, has_speck=bool(pieces.is_speck.any()))


def find_specks(stack: Stack, regions: Geometries) -> list[Floats]:
    """Give the outermost points of each speck, in mm along the rows of the stack's basis."""
    pieces = _find_pieces(stack, regions)
    if pieces is None:
        return []
    points_by_piece_mm = _split_by_piece(*pieces.points())
    return [points_by_piece_mm[speck] for speck in np.flatnonzero(pieces.is_speck)]


def _find_pieces(stack: Stack, regions: Geometries) -> _Pieces | None:
    """Group a tumour into pieces. Give None if it has no area."""
    if stack.piece_of_contour is not None:
        return _traced_pieces(stack, stack.piece_of_contour)
    parts, plane_of_part = shapely.get_parts(regions, return_index=True)
    areas_mm2 = shapely.area(parts)
    has_area = areas_mm2 > 0
    if not has_area.any():  # it is thinner than the micrometre to which outlines are stored
        return None
    parts = parts[has_area]
    plane_of_part = plane_of_part[has_area]
    areas_mm2 = areas_mm2[has_area]

    links = _overlapping_parts(parts, plane_of_part, stack)
    piece_of_part = connected_groups(len(parts), *np.array(links, dtype=np.int64).reshape(-1, 2).T)

    def corners() -> tuple[Floats, Ints]:
        # The ends of a diameter are corners of convex hulls, so the other points can be left out.
        xy_mm, part_of_point = shapely.get_coordinates(shapely.convex_hull(parts), return_index=True)
        heights_mm = stack.planes.heights_mm[plane_of_part[part_of_point]]
        return np.column_stack([xy_mm, heights_mm]), piece_of_part[part_of_point]

    # A single plane may have no known thickness. Any number then gives the right shares.
    thickness_mm = np.nan_to_num(stack.slabs.thickness_mm, nan=1)
    volumes_mm3 = np.bincount(piece_of_part, areas_mm2 * thickness_mm[plane_of_part])
    return _Pieces(volumes_mm3.astype(float), corners)


def _traced_pieces(stack: Stack, piece_of_contour: Ints) -> _Pieces:
    """Give the pieces that the voxels had. Their slices are equally thick, and a hole's area has the other sign."""
    outline = stack.outline
    areas_mm2 = np.abs(np.bincount(piece_of_contour, outline.area_vectors_mm2 @ stack.basis[2]))
    return _Pieces(areas_mm2, lambda: (outline.points_mm @ stack.basis.T, np.repeat(piece_of_contour, outline.counts)))


def _split_by_piece(points_mm: Floats, piece_of_point: Ints) -> list[Floats]:
    order = np.argsort(piece_of_point, kind="stable")
    return np.split(points_mm[order], np.cumsum(np.bincount(piece_of_point))[:-1])


def _overlapping_parts(parts: Geometries, plane_of_part: Ints, stack: Stack) -> list[tuple[int, int]]:
    """List the pairs of parts that overlap on adjoining slices. The parts must be sorted by plane."""
    n_planes = len(stack.planes.heights_mm)
    first_part = np.searchsorted(plane_of_part, np.arange(n_planes + 1))
    links: list[tuple[int, int]] = []
    for plane in np.flatnonzero(stack.slabs.joined):
        lower_start, upper_start, upper_end = first_part[plane : plane + 3]
        lower_parts = parts[lower_start:upper_start]
        upper_parts = parts[upper_start:upper_end]
        pairs = shapely.STRtree(upper_parts).query(lower_parts, predicate="intersects")
        lower = pairs[0] + lower_start
        upper = pairs[1] + upper_start
        shares_area = ~shapely.touches(parts[lower], parts[upper])
        links += zip(lower[shares_area].tolist(), upper[shares_area].tolist(), strict=True)
    return links


def _count_far_specks(points_mm: Floats, piece_of_point: Ints, is_main: Bools) -> int:
    """Count the specks that lengthen the diameter of the main pieces by more than `SPECK_REACH_MM`."""
    main_points_mm = points_mm[is_main[piece_of_point]]
    limit_mm = max_diameter(main_points_mm) + SPECK_REACH_MM
    if max_diameter(points_mm) <= limit_mm:
        return 0
    points_by_piece_mm = _split_by_piece(points_mm, piece_of_point)
    sample_mm = main_points_mm[:: 1 + len(main_points_mm) // _POINTS_IN_SAMPLE]
    middle_mm = main_points_mm.mean(axis=0)
    main_radius_mm = _distances_mm(main_points_mm, middle_mm).max()

    def is_far(speck_mm: Floats) -> bool:
        # Two quick tests settle most specks, and one more use of the triangle inequality leaves few points.
        reach_mm = _distances_mm(speck_mm, middle_mm).max()
        if reach_mm + max(reach_mm, main_radius_mm) <= limit_mm:
            return False
        if _distances_mm(sample_mm, speck_mm[0]).max() > limit_mm:
            return True
        speck_radius_mm = _distances_mm(speck_mm, speck_mm[0]).max()
        could_be_far = _distances_mm(main_points_mm, speck_mm[0]) + speck_radius_mm > limit_mm
        return max_diameter(np.vstack([main_points_mm[could_be_far], speck_mm])) > limit_mm

    return sum(is_far(points_by_piece_mm[speck]) for speck in np.flatnonzero(~is_main))


def _distances_mm(points_mm: Floats, other_mm: Floats) -> Floats:
    return np.sqrt(squared_lengths((points_mm - other_mm).T))
