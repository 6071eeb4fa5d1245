"""Reducing an outline to the points that a drawing needs, and finding the stray ones."""

import numpy as np
import shapely

from cohortdb.geometry.outline import Bools, Floats, Outline
from cohortdb.geometry.sections import Geometries

_SMALL_CONTOUR_SHARE = 0.05
"""No line moves by more than this share of its contour's width, so small holes and specks keep their form."""

_WARP_SHARE = 0.25
"""A contour keeps all of its points if their heights differ by more than this share of the tolerance."""

_SPIKE_SLENDERNESS = 3
"""A spike is at least this many times as long as its base is wide."""


def simplified(outline: Outline, tolerance_mm: float, kept_points_mm: Floats) -> Outline:
    """Drop points so that no line moves by more than the tolerance (Douglas and Peucker).

    The contours must lie across the z axis. Every contour stays, and so do the extremes along each axis and the
    points in `kept_points_mm`.
    """
    x_mm, y_mm, z_mm = outline.columns_mm
    is_warped = outline.range_by_contour(z_mm) > _WARP_SHARE * tolerance_mm  # shapely ignores heights
    is_kept = np.repeat(is_warped, outline.counts)
    is_kept[outline.starts] = True
    is_kept[outline.columns_mm.argmin(axis=1)] = True
    is_kept[outline.columns_mm.argmax(axis=1)] = True
    for x, y, z in kept_points_mm:
        is_kept |= (x_mm == x) & (y_mm == y) & (z_mm == z)

    widths_mm = np.maximum(outline.range_by_contour(x_mm), outline.range_by_contour(y_mm))
    tolerances_mm = np.minimum(tolerance_mm, _SMALL_CONTOUR_SHARE * widths_mm)
    tolerance_of_line_mm = np.repeat(tolerances_mm, outline.counts)[is_kept]
    lines = shapely.simplify(_lines_between(outline, is_kept), tolerance_of_line_mm, preserve_topology=False)
    is_kept[shapely.get_coordinates(lines, include_z=True)[:, 2].astype(int)] = True
    return Outline(outline.points_mm[is_kept], outline.sum_by_contour(is_kept.astype(np.int64)))


def spike_tips(outline: Outline, least_length_mm: float) -> Floats:
    """Find the single points that lie far from both of their neighbours, as a slip of the mouse leaves them."""
    has_length = outline.edge_hashes > 0  # a repeated point would be its own neighbour
    outline = Outline(outline.points_mm[has_length], outline.sum_by_contour(has_length.astype(np.int64)))
    before_mm = outline.columns_mm
    tips_mm = outline.following(before_mm)
    after_mm = outline.following(tips_mm)
    edges_mm = np.linalg.norm(tips_mm - before_mm, axis=0)
    lengths_mm = np.minimum(edges_mm, outline.following(edges_mm))
    bases_mm = np.linalg.norm(after_mm - before_mm, axis=0)
    is_spike = (lengths_mm >= least_length_mm) & (lengths_mm >= _SPIKE_SLENDERNESS * bases_mm)
    return np.asarray(tips_mm.T[is_spike])


def _lines_between(outline: Outline, is_cut: Bools) -> Geometries:
    """Cut the contours into lines at these points, which include each contour's first. A point's z is its index."""
    indices = np.arange(len(is_cut))
    line_of_point = np.cumsum(is_cut) - 1
    # Each line also needs the point at which the next one starts, or at which its contour closes.
    last_points = np.flatnonzero(np.roll(is_cut, -1))
    line_ends = outline.following(indices)[last_points]
    indices = np.insert(indices, last_points + 1, line_ends)
    line_of_point = np.insert(line_of_point, last_points + 1, line_of_point[last_points])
    x_mm, y_mm, _ = outline.columns_mm
    return np.asarray(shapely.linestrings(x_mm[indices], y_mm[indices], indices, indices=line_of_point))
