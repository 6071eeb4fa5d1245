"""Finding the parallel planes that contours were drawn on. A height is a position along the planes' normal."""

from dataclasses import dataclass

import numpy as np

from cohortdb.geometry.outline import Floats, Ints, Outline

JITTER_MM = 0.15
"""Contours whose heights are this close lie on one plane."""

_WIDEST_GROUP = 1.5
"""The heights of one plane's contours span at most this many tolerances."""

_NO_AREA_MM2 = 1e-6
"""Contours with less signed area than this do not show which way they face."""

_ZERO_COMPONENT = 1e-9
"""A smaller component of a unit normal is a rounding error."""

_LEAST_WEIGHT_MM2 = 1e-12
"""This is added to each contour's area, so that a plane with no area still has a mean height."""

_PARALLEL_COSINE = 0.999
"""Two structures can be parallel only if the cosine between their normals is at least this (2.6°)."""

_WARP_FACTOR = 2
"""Under another structure's normal, the warp (see `warp_mm`) may be this many times as large."""

_WARP_ROUNDING_MM = 0.02
"""Rounded coordinates alone can give this much warp."""

_STRAY_DISTANCE = 0.55
"""A stray plane is closer to its neighbour than this many slice spacings."""

_STRAY_AREA_SHARE = 0.1
"""A stray plane has less than this share of its neighbour's area."""

_EQUAL_GAPS_SHARE = 0.05
"""The gaps on the two sides of a plane are equal if they differ by at most this share."""


@dataclass(frozen=True, eq=False)
class Planes:
    """The heights of a structure's planes, lowest first. `of_contour` is the index of each contour's plane."""

    heights_mm: Floats
    of_contour: Ints

    @property
    def gaps_mm(self) -> Floats:
        """The distance from each plane to the next."""
        return np.diff(self.heights_mm)


def normal_of(outline: Outline) -> Floats:
    """Find the unit vector that most of the contours' area faces. Its largest component is positive."""
    area_vectors = outline.area_vectors_mm2
    if np.abs(area_vectors).max() < _NO_AREA_MM2:
        # The two lobes of a figure of eight cancel. Take the direction in which its points spread least.
        points_mm = max(outline.contours(), key=len)
        normal = np.linalg.eigh(np.cov(points_mm.T)).eigenvectors[:, 0]
    else:
        normal = np.linalg.eigh(area_vectors.T @ area_vectors).eigenvectors[:, -1]
    normal = np.where(np.abs(normal) < _ZERO_COMPONENT, 0.0, normal)
    largest_component = normal[np.abs(normal).argmax()]
    return np.asarray(normal / np.linalg.norm(normal) * np.sign(largest_component))


def basis_for(normal: Floats) -> Floats:
    """Give three unit vectors as rows: two within the planes, then the normal. Axial planes get x, y and z."""
    nearest_axis = np.eye(3)[np.abs(normal).argmin()]  # the patient axis that lies most nearly in the planes
    first = nearest_axis - normal * (nearest_axis @ normal)
    first /= np.linalg.norm(first)
    second = np.cross(normal, first)
    return np.array([first, second, normal])


def warp_mm(outline: Outline, normal: Floats) -> float:
    """Measure the warp: the largest difference in height within one contour. Flat contours have none."""
    point_heights_mm = normal @ outline.columns_mm
    return float(outline.range_by_contour(point_heights_mm).max())


def shares_normal(outline: Outline, normal: Floats, other_normal: Floats) -> bool:
    """Tell whether the contours are about as flat under another structure's normal as under their own."""
    if np.array_equal(normal, other_normal):
        return True
    if abs(normal @ other_normal) < _PARALLEL_COSINE:
        return False
    allowed_warp_mm = _WARP_FACTOR * warp_mm(outline, normal) + _WARP_ROUNDING_MM
    return warp_mm(outline, other_normal) <= allowed_warp_mm


def find_planes(outline: Outline, normal: Floats) -> Planes:
    """Group the contours by height. A plane's height is their mean weighted by area, so a speck cannot move it."""
    point_heights_mm = normal @ outline.columns_mm
    contour_heights_mm = outline.sum_by_contour(point_heights_mm) / outline.counts
    plane_of_contour = group_heights(contour_heights_mm)
    weights = np.abs(outline.area_vectors_mm2 @ normal) + _LEAST_WEIGHT_MM2
    weighted_sums = np.bincount(plane_of_contour, contour_heights_mm * weights)
    total_weights = np.bincount(plane_of_contour, weights)
    return Planes(weighted_sums / total_weights, plane_of_contour)


def group_heights(heights_mm: Floats) -> Ints:
    """Group nearly equal heights, and give the number of each height's group. The lowest group is 0."""
    order = np.argsort(heights_mm)
    ordered_mm = heights_mm[order]
    rises_mm = np.diff(ordered_mm, prepend=-np.inf)
    tolerance_mm = JITTER_MM
    while True:
        starts_group = rises_mm > tolerance_mm
        lowest_mm = ordered_mm[starts_group]
        highest_mm = np.maximum.reduceat(ordered_mm, np.flatnonzero(starts_group))
        if (highest_mm - lowest_mm).max() <= _WIDEST_GROUP * tolerance_mm:
            break
        # The slices of a micro-CT are closer than the tolerance, and have joined into one wide group.
        tolerance_mm /= 2
    groups = np.empty(len(order), dtype=np.int64)
    groups[order] = np.cumsum(starts_group) - 1
    return groups


def absorb_strays(planes: Planes, contour_areas_mm2: Floats, spacing_mm: float) -> Planes:
    """Move each speck that lies between two slices onto the nearer one.

    Left on a plane of its own, the speck would take away part of that slice's thickness.
    """
    areas_mm2 = np.bincount(planes.of_contour, contour_areas_mm2)
    gaps_mm = np.concatenate([[np.inf], planes.gaps_mm, [np.inf]])
    below_mm = gaps_mm[:-1]
    above_mm = gaps_mm[1:]

    plane = np.arange(len(areas_mm2))
    neighbour = np.where(below_mm < above_mm, plane - 1, plane + 1)
    neighbour = np.clip(neighbour, 0, len(areas_mm2) - 1)

    is_close = np.minimum(below_mm, above_mm) < _STRAY_DISTANCE * spacing_mm
    is_small = areas_mm2 < _STRAY_AREA_SHARE * areas_mm2[neighbour]
    # If the neighbour has the same gap on its other side, then the slices are really this thin here.
    is_thin_slice = np.isclose(below_mm[neighbour], above_mm[neighbour], rtol=_EQUAL_GAPS_SHARE)
    is_stray = is_close & is_small & ~is_thin_slice

    destination = np.where(is_stray, neighbour, plane)
    kept_planes, new_index = np.unique(destination, return_inverse=True)
    return Planes(planes.heights_mm[kept_planes], new_index[planes.of_contour])
