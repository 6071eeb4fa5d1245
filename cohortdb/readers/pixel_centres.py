"""Recognising an outline that a converter drew through the centres of a mask's outermost pixels.

It leaves out half of each of those pixels. Outlines along the pixels' edges, or through the middles of those
edges as MIM draws them, keep the mask's area.
"""

import numpy as np

from cohortdb.geometry.outline import Floats, Outline

_ROUNDING_MM = 0.011
"""Coordinates with two decimals can make equal steps differ by this much."""

_SMALLEST_PIXEL_MM = 0.05
"""Finer steps cannot be told from rounding."""

_STEPS_NEEDED = 8
_LENGTHS_NEEDED = 3
"""With fewer steps of each kind, or fewer different lengths, it may be a simple drawn shape such as an octagon."""

_PIXEL_SHARE = 0.1
"""A length is a whole number of pixels if it is within this share of a pixel of one."""


def runs_through_pixel_centres(outline: Outline, writer: bytes) -> bool:
    """Tell it from the program that wrote the file, or else from the steps of axial contours."""
    if len(outline.counts) == 0:
        return False
    if b"rt-utils" in writer.lower():
        return True
    if b"pinnacle" in writer.lower():  # it draws so itself, and its own volume is that of the outline
        return False
    first_contour_mm = outline.points_mm[: outline.counts[0], :2].T
    if not _are_straight_or_diagonal(np.abs(np.diff(first_contour_mm))):  # this spares most outlines the rest
        return False
    xy_mm = outline.columns_mm[:2]
    steps_mm = np.abs(outline.following(xy_mm) - xy_mm)
    return _are_straight_or_diagonal(steps_mm) and _join_pixel_centres(steps_mm)


def _are_straight_or_diagonal(steps_mm: Floats) -> bool:
    """`steps_mm` has a row of distances along x, and one along y."""
    is_straight = steps_mm.min(axis=0) <= _ROUNDING_MM
    is_diagonal = np.abs(steps_mm[0] - steps_mm[1]) <= _ROUNDING_MM
    return bool((is_straight | is_diagonal).all())


def _join_pixel_centres(steps_mm: Floats) -> bool:
    """Tell whether straight steps can be odd multiples of the shortest diagonal step.

    Between the middles of the pixels' edges, a diagonal step is half a pixel, so straight ones are even multiples.
    """
    is_straight = steps_mm.min(axis=0) <= _ROUNDING_MM
    diagonals_mm = steps_mm[0, ~is_straight]
    if len(diagonals_mm) == 0 or diagonals_mm.min() < _SMALLEST_PIXEL_MM:
        return False
    shortest_mm = diagonals_mm[diagonals_mm <= diagonals_mm.min() + _ROUNDING_MM]
    n_pixels = steps_mm[:, is_straight].max(axis=0) / shortest_mm.mean()
    is_odd = np.abs(n_pixels % 2 - 1) < _PIXEL_SHARE
    has_several_lengths = len(np.unique(np.rint(n_pixels))) >= _LENGTHS_NEEDED
    return has_several_lengths and len(shortest_mm) >= _STEPS_NEEDED and int(is_odd.sum()) >= _STEPS_NEEDED
