"""The region that the contours of one plane enclose, with its holes, islands and crossings.

A point is inside if an odd number of contours surround it. This is the even-odd rule.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from cohortdb.flags import Flag
from cohortdb.geometry.outline import Bools, Floats, Ints, Outline

Geometries = NDArray[Any]
"""An array of shapely geometries."""

DUPLICATE_SHARE = 0.98
"""Two crossing contours with this share of their area in common are one contour that was drawn twice."""

_AREA_ROUNDING = 1e-6
"""Two areas that differ by less than this share are equal."""

_MARGIN_MM = 1
"""The space between two planes that are laid side by side."""


@dataclass(frozen=True, eq=False)
class Sections:
    """An outline seen along its normal. On each plane, x and y run along the first two rows of `basis`, in mm."""

    outline: Outline
    basis: Floats
    plane_of_contour: Ints

    def areas_mm2(self) -> tuple[Floats, set[Flag]]:
        """Measure the area on each plane. Return the areas and the flags."""
        # Where no lines cross, it is enough to add the outer contours and subtract the holes.
        is_hole = self._nesting_depths() % 2 == 1
        enclosed_mm2 = np.abs(self.outline.area_vectors_mm2 @ self.basis[2])
        signed_mm2 = np.where(is_hole, -enclosed_mm2, enclosed_mm2)
        areas_mm2 = np.bincount(self.plane_of_contour, signed_mm2).astype(float)

        flags = set()
        has_crossing = self._has_crossing()
        if (is_hole & ~has_crossing[self.plane_of_contour]).any():
            flags.add(Flag.HOLES)

        # Only the other planes need polygon algebra, which is slow.
        for plane in np.flatnonzero(has_crossing).tolist():
            region, region_flags = self.region(plane)
            areas_mm2[plane] = shapely.area(region)
            flags |= region_flags
        return areas_mm2, flags

    def region(self, plane: int) -> tuple[shapely.Geometry, set[Flag]]:
        """Build the region that is inside on one plane. Return it and the flags."""
        rings = self._rings[self.plane_of_contour == plane]
        polygons, flags = _valid_polygons(rings)
        if len(polygons) == 1:
            region = polygons[0]
        elif shapely.is_simple(shapely.multilinestrings(rings)):  # no lines cross, so none is a copy or overlaps
            region = _even_odd(rings)
        else:
            is_kept, overlap_flags = _find_originals(polygons)
            region = _even_odd(rings[is_kept])
            flags |= overlap_flags
        if shapely.get_num_interior_rings(shapely.get_parts(region)).any():
            flags.add(Flag.HOLES)
        return region, flags

    def regions(self) -> Geometries:
        """Build the region that is inside on each plane, lowest first."""
        n_contours_on_plane = np.bincount(self.plane_of_contour)
        regions = np.empty(len(n_contours_on_plane), dtype=object)

        # Most planes have a single contour that does not cross itself. Its inside is the region.
        is_plain = (n_contours_on_plane[self.plane_of_contour] == 1) & shapely.is_simple(self._rings)
        regions[self.plane_of_contour[is_plain]] = shapely.polygons(self._rings[is_plain])

        for plane in np.flatnonzero(shapely.is_missing(regions)).tolist():
            regions[plane], _ = self.region(plane)
        return regions

    def near_copies(self) -> list[int]:
        """List the contours that `region` leaves out, because they repeat another contour of their plane."""
        copies = []
        for plane in np.flatnonzero(self._has_crossing()):
            contours = np.flatnonzero(self.plane_of_contour == plane)
            polygons, _ = _valid_polygons(self._rings[contours])
            is_original, _ = _find_originals(polygons)
            copies += contours[~is_original].tolist()
        return copies

    @cached_property
    def _xy_mm(self) -> Floats:
        return self.outline.points_mm @ self.basis[:2].T

    @cached_property
    def _rings(self) -> Geometries:
        """Each contour as a closed shapely line."""
        counts = self.outline.counts
        contour_of_point = np.repeat(np.arange(len(counts)), counts)
        return np.asarray(shapely.linearrings(self._xy_mm, indices=contour_of_point))

    def _has_crossing(self) -> Bools:
        """Tell, for each plane, whether any of its lines cross or touch."""
        order = np.argsort(self.plane_of_contour, kind="stable")
        lines_by_plane = shapely.multilinestrings(self._rings[order], indices=self.plane_of_contour[order])
        return ~np.asarray(shapely.is_simple(lines_by_plane))

    def _nesting_depths(self) -> Ints:
        """Count the contours that surround each contour. The count is right only on planes where no lines cross."""
        depths = np.zeros(len(self._rings), dtype=np.int64)
        n_contours_on_plane = np.bincount(self.plane_of_contour)
        contours = np.flatnonzero(n_contours_on_plane[self.plane_of_contour] > 1)  # those that share a plane
        if len(contours) == 0:
            return depths
        rings = self._rings[contours]
        left, bottom, right, top = shapely.bounds(rings).T
        x, y = self._xy_mm[self.outline.starts[contours]].T  # one point of each contour

        # Find the boxes around each point. With the planes laid side by side, one spatial index serves them all.
        plane_width_mm = right.max() - left.min() + _MARGIN_MM
        shift_mm = self.plane_of_contour[contours] * plane_width_mm
        boxes = shapely.STRtree(shapely.box(left + shift_mm, bottom, right + shift_mm, top))
        pairs = boxes.query(shapely.points(x + shift_mm, y))
        inner, outer = pairs[:, pairs[0] != pairs[1]]

        # Test only those pairs exactly, and build each outer polygon only once.
        distinct_outer, polygon_of_pair = np.unique(outer, return_inverse=True)
        polygons = np.asarray(shapely.polygons(rings[distinct_outer]))
        is_inside = shapely.contains_xy(polygons[polygon_of_pair], x[inner], y[inner])
        np.add.at(depths, contours[inner], is_inside)
        return depths


def _valid_polygons(rings: Geometries) -> tuple[Geometries, set[Flag]]:
    """Fill each ring on its own, using the even-odd rule if it crosses itself. Return the polygons and the flags."""
    polygons = np.asarray(shapely.polygons(rings))
    flags = set()
    for index in np.flatnonzero(~shapely.is_simple(rings)):
        area_as_drawn_mm2 = polygons[index].area
        polygons[index] = _even_odd(rings[[index]])
        # A keyhole contour only touches itself, so its area stays the same.
        if not np.isclose(polygons[index].area, area_as_drawn_mm2, rtol=_AREA_ROUNDING):
            flags.add(Flag.SELF_CROSSING)
    return polygons, flags


def _even_odd(rings: Geometries) -> shapely.Geometry:
    """Build the region that the rings surround an odd number of times."""
    # The lines, split at every crossing, divide the plane into faces. Each face is wholly inside or wholly outside.
    split_lines = shapely.node(shapely.multilinestrings(rings))
    faces = shapely.get_parts(shapely.polygonize(np.array([split_lines])))

    # Count the rings around one point of each face.
    sample_points = shapely.point_on_surface(faces)
    x, y = shapely.get_coordinates(sample_points).T
    polygons = np.asarray(shapely.polygons(rings))
    face, ring = shapely.STRtree(polygons).query(sample_points)
    is_surrounded = shapely.contains_xy(polygons[ring], x[face], y[face])
    depths = np.bincount(face, is_surrounded, minlength=len(faces))

    inside_faces = faces[depths % 2 == 1]
    if len(inside_faces) == 1:
        only_face: shapely.Geometry = inside_faces[0]
        return only_face
    side_by_side = shapely.MultiPolygon(list(inside_faces))
    if len(inside_faces) and side_by_side.is_valid:  # none shares an edge. A union is slow if they have many holes
        return side_by_side
    return shapely.union_all(inside_faces)


def _find_originals(polygons: Geometries) -> tuple[Bools, set[Flag]]:
    """Tell which polygons of a plane are not near copies of another. Return that and the flags.

    A copy that differs only in its rounding would otherwise erase the slice, by the even-odd rule.
    """
    areas_mm2 = shapely.area(polygons)
    larger, smaller = _intersecting_pairs(polygons, areas_mm2)
    common_mm2 = shapely.area(shapely.intersection(polygons[larger], polygons[smaller]))

    # The lines of a copy cross those of its original. Those of the hole inside a thin wall do not.
    is_copy = common_mm2 >= DUPLICATE_SHARE * areas_mm2[larger]
    larger_lines = shapely.boundary(polygons[larger[is_copy]])
    smaller_lines = shapely.boundary(polygons[smaller[is_copy]])
    is_copy[is_copy] = shapely.intersects(larger_lines, smaller_lines)
    is_original = np.ones(len(polygons), dtype=bool)
    is_original[smaller[is_copy]] = False

    is_partly_inside = common_mm2 > _AREA_ROUNDING * areas_mm2[smaller]
    is_partly_outside = common_mm2 < (1 - _AREA_ROUNDING) * areas_mm2[smaller]
    are_originals = is_original[larger] & is_original[smaller]

    flags = set()
    if is_copy.any():
        flags.add(Flag.DUPLICATE_CONTOUR)
    if (is_partly_inside & is_partly_outside & are_originals).any():
        flags.add(Flag.OVERLAP)
    return is_original, flags


def _intersecting_pairs(polygons: Geometries, areas_mm2: Floats) -> tuple[Ints, Ints]:
    """List each pair of intersecting polygons once. Return the indices of the larger ones and of the smaller ones."""
    first, second = shapely.STRtree(polygons).query(polygons, predicate="intersects")
    is_larger = areas_mm2[first] > areas_mm2[second]
    wins_tie = (areas_mm2[first] == areas_mm2[second]) & (first < second)
    is_in_order = is_larger | wins_tie
    return first[is_in_order], second[is_in_order]
