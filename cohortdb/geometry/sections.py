"""The region that the contours of one plane enclose, with holes, islands and crossings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from cohortdb.geometry.outline import Bools, Floats, Ints, Outline

Geometries = NDArray[Any]

DUPLICATE_SHARE = 0.98
"""Crossing contours that have this share of their areas in common are one contour, drawn twice."""


@dataclass(frozen=True, eq=False)
class Sections:
    """An outline seen along its normal."""

    outline: Outline
    basis: Floats
    plane_of_contour: Ints

    def areas_mm2(self) -> tuple[Floats, set[str]]:
        """The area on each plane, and the oddities met. Only planes with crossing lines need polygon algebra."""
        signs = np.where(self._depths() % 2, -1, 1)
        enclosed = np.abs(self.outline.area_vectors_mm2 @ self.basis[2])
        areas = np.bincount(self.plane_of_contour, signs * enclosed).astype(float)
        order = np.argsort(self.plane_of_contour, kind="stable")
        lines = shapely.multilinestrings(self._rings[order], indices=self.plane_of_contour[order])
        is_simple = np.asarray(shapely.is_simple(lines))
        flags = {"holes"} if (signs < 0)[is_simple[self.plane_of_contour]].any() else set()
        for plane in np.flatnonzero(~is_simple).tolist():
            region, found = self.region(plane)
            areas[plane] = shapely.area(region)
            flags |= found
        return areas, flags

    def region(self, plane: int) -> tuple[shapely.Geometry, set[str]]:
        """What is inside on one plane, and the oddities met."""
        rings = self._rings[self.plane_of_contour == plane]
        parts = np.asarray(shapely.polygons(rings))
        flags = set()
        for index in np.flatnonzero(~shapely.is_simple(rings)):
            signed_area, parts[index] = parts[index].area, _even_odd(rings[[index]])
            if not np.isclose(parts[index].area, signed_area, rtol=1e-6):  # a keyhole only touches itself
                flags.add("self_crossing")
        region = parts[0]
        if len(parts) > 1:
            kept, found = _without_copies(parts)
            region, flags = _even_odd(rings[kept]), flags | found
        has_holes = shapely.get_num_interior_rings(shapely.get_parts(region)).any()
        return region, flags | ({"holes"} if has_holes else set())

    @cached_property
    def _xy(self) -> Floats:
        return self.outline.points_mm @ self.basis[:2].T

    @cached_property
    def _rings(self) -> Geometries:
        contour_of_point = np.repeat(np.arange(len(self.outline.counts)), self.outline.counts)
        return np.asarray(shapely.linearrings(self._xy, indices=contour_of_point))

    def _depths(self) -> Ints:
        """How many contours surround each one. Meaningful on planes where no lines cross."""
        depths = np.zeros(len(self._rings), dtype=np.int64)
        shared = np.flatnonzero(np.bincount(self.plane_of_contour)[self.plane_of_contour] > 1)
        if not len(shared):
            return depths
        left, bottom, right, top = shapely.bounds(self._rings[shared]).T
        x, y = self._xy[self.outline.starts[shared]].T
        # Laid side by side, all planes are served by one spatial index.
        shift = self.plane_of_contour[shared] * (right.max() - left.min() + 1)
        boxes = shapely.STRtree(shapely.box(left + shift, bottom, right + shift, top))
        pairs = boxes.query(shapely.points(x + shift, y))
        inner, outer = pairs[:, pairs[0] != pairs[1]]
        needed, position = np.unique(outer, return_inverse=True)
        polygons = np.asarray(shapely.polygons(self._rings[shared[needed]]))
        np.add.at(depths, shared[inner], shapely.contains_xy(polygons[position], x[inner], y[inner]))
        return depths


def _even_odd(rings: Geometries) -> shapely.Geometry:
    """The faces that the rings enclose an odd number of times."""
    faces = shapely.get_parts(shapely.polygonize(np.array([shapely.node(shapely.multilinestrings(rings))])))
    samples, polygons = shapely.point_on_surface(faces), np.asarray(shapely.polygons(rings))
    x, y = shapely.get_coordinates(samples).T
    face, ring = shapely.STRtree(polygons).query(samples)
    depths = np.bincount(face, shapely.contains_xy(polygons[ring], x[face], y[face]), len(faces))
    inside = faces[depths % 2 == 1]
    return inside[0] if len(inside) == 1 else shapely.union_all(inside)


def _without_copies(parts: Geometries) -> tuple[Bools, set[str]]:
    """Which parts to keep. A copy that differs in its rounding would otherwise erase the slice."""
    areas = shapely.area(parts)
    pairs = shapely.STRtree(parts).query(parts, predicate="intersects")
    this, that = pairs[:, pairs[0] != pairs[1]]
    in_order = (areas[this] > areas[that]) | ((areas[this] == areas[that]) & (this < that))
    larger, smaller = this[in_order], that[in_order]
    common = shapely.area(shapely.intersection(parts[larger], parts[smaller]))
    is_copy = common >= DUPLICATE_SHARE * areas[larger]
    is_copy[is_copy] = shapely.intersects(*shapely.boundary(parts[[larger[is_copy], smaller[is_copy]]]))
    kept = ~np.isin(np.arange(len(parts)), smaller[is_copy])
    is_partial = (common > 1e-6 * areas[smaller]) & (common < (1 - 1e-6) * areas[smaller])
    found = {"duplicate_contour": is_copy, "overlap": is_partial & kept[larger] & kept[smaller]}
    return kept, {flag for flag, where in found.items() if where.any()}
