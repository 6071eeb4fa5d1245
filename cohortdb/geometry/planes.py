"""Finding the parallel planes that contours were drawn on."""

from dataclasses import dataclass

import numpy as np

from cohortdb.geometry.outline import Floats, Ints, Outline

JITTER_MM = 0.15
"""Contours this close along the normal lie on one plane."""

_SAME_DIRECTION = 0.999  # cosine
_ROUNDING_MM = 0.02


@dataclass(frozen=True, eq=False)
class Planes:
    """The sorted heights of the planes along their normal, and the plane of each contour."""

    heights_mm: Floats
    of_contour: Ints

    @property
    def gaps_mm(self) -> Floats:
        return np.diff(self.heights_mm)


def normal_of(outline: Outline) -> Floats:
    """The direction that most of the contours' area faces, signed so that its largest component is positive."""
    vectors = outline.area_vectors_mm2
    if np.abs(vectors).max() < 1e-6:  # the lobes of a figure of eight cancel, so look at the points themselves
        points = max(outline.contours(), key=len)
        normal = np.linalg.eigh(np.cov(points.T))[1][:, 0]
    else:
        normal = np.linalg.eigh(vectors.T @ vectors)[1][:, 2]
    normal = np.where(np.abs(normal) < 1e-9, 0.0, normal)
    return np.asarray(normal / np.linalg.norm(normal) * np.sign(normal[np.abs(normal).argmax()]))


def basis_for(normal: Floats) -> Floats:
    """Rows: two directions within the planes, then the normal. The identity for axial planes."""
    axis = np.eye(3)[np.abs(normal).argmin()]
    across = axis - normal * (axis @ normal)
    across /= np.linalg.norm(across)
    return np.array([across, np.cross(normal, across), normal])


def warp_mm(outline: Outline, normal: Floats) -> float:
    """How far the least flat contour extends along the normal."""
    low, high = outline.range_by_contour(normal @ outline.columns_mm)
    return float((high - low).max())


def shares_normal(outline: Outline, own: Floats, other: Floats) -> bool:
    """Whether the contours lie as flat under another structure's normal as under their own."""
    if np.array_equal(own, other):
        return True
    if abs(own @ other) < _SAME_DIRECTION:
        return False
    return warp_mm(outline, other) <= 2 * warp_mm(outline, own) + _ROUNDING_MM


def find_planes(outline: Outline, normal: Floats) -> Planes:
    """Groups contours by height. A plane lies where most of its area does, so a speck cannot move it."""
    heights = outline.sum_by_contour(normal @ outline.columns_mm) / outline.counts
    labels = cluster(heights)
    weights = np.abs(outline.area_vectors_mm2 @ normal) + 1e-12
    return Planes(np.bincount(labels, heights * weights) / np.bincount(labels, weights), labels)


def cluster(heights_mm: Floats) -> Ints:
    """Numbers the groups of nearly equal heights, from the lowest up."""
    order = np.argsort(heights_mm)
    ordered = heights_mm[order]
    tolerance = JITTER_MM
    while True:
        starts = np.diff(ordered, prepend=-np.inf) > tolerance
        spans = np.maximum.reduceat(ordered, np.flatnonzero(starts)) - ordered[starts]
        if spans.max() <= 1.5 * tolerance:
            break
        tolerance /= 2  # the slices of a micro-CT are themselves this close, and would chain into one
    labels = np.empty(len(order), dtype=np.int64)
    labels[order] = np.cumsum(starts) - 1
    return labels


def absorb_strays(planes: Planes, areas_mm2: Floats, spacing_mm: float) -> Planes:
    """Moves a speck that lies between slices onto the nearer one, whose thickness it would otherwise take."""
    areas = np.bincount(planes.of_contour, areas_mm2)
    gaps = np.concatenate([[np.inf], planes.gaps_mm, [np.inf]])
    index = np.arange(len(areas))
    nearer = np.clip(np.where(gaps[:-1] < gaps[1:], index - 1, index + 1), 0, len(areas) - 1)
    nearest_mm = np.minimum(gaps[:-1], gaps[1:])
    is_thin_slice = np.isclose(gaps[nearer], gaps[nearer + 1], rtol=0.05)
    is_stray = (nearest_mm < 0.55 * spacing_mm) & (areas < 0.1 * areas[nearer]) & ~is_thin_slice
    kept, labels = np.unique(np.where(is_stray, nearer, index), return_inverse=True)
    return Planes(planes.heights_mm[kept], labels[planes.of_contour])
