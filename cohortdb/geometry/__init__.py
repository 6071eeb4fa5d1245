"""Measuring contours. The functions take arrays in millimetres, and return frozen results.

The functions in this file are for users, so they check their arguments. Ingest calls `measure_frame` and
`measure_shape`, which do not.
"""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from cohortdb.geometry import checks, diameter
from cohortdb.geometry.diameter import Chord
from cohortdb.geometry.ellipsoid import Ellipsoid, Method
from cohortdb.geometry.outline import Outline
from cohortdb.geometry.shape import Shape, measure_shape
from cohortdb.geometry.size import Size, measure_frame
from cohortdb.geometry.spacing import SpacingSource
from cohortdb.geometry.stack import Stack

__all__ = [
    "Chord",
    "Ellipsoid",
    "Method",
    "Outline",
    "Shape",
    "Size",
    "SpacingSource",
    "Stack",
    "fit_ellipsoid",
    "longest_chord",
    "max_diameter",
    "measure",
    "measure_frame",
    "measure_shape",
]


def measure(contours: Sequence[ArrayLike], *, spacing_mm: float | None = None) -> Size:
    """Measure the volume and the largest diameter of one structure.

    `contours` has one (n, 3) array in mm for each closed contour.
    Without `spacing_mm`, the slice spacing is taken from the gaps between the contours' planes.
    """
    outline = Outline.of(contours)
    checks.require_points(outline.points_mm)
    if spacing_mm is not None:
        spacing_mm = checks.checked_spacing(spacing_mm)
    return measure_frame([outline], [spacing_mm])[0]


def fit_ellipsoid(contours: Sequence[ArrayLike], *, method: Method | str = Method.RECOMMENDED) -> Ellipsoid | None:
    """Fit an ellipsoid to one structure by least squares. Return None with under three slices, or no solution.

    `contours` has one (n, 3) array in mm for each closed contour.
    `method` is "recommended" or "plane_section": see `Method`.
    """
    method = checks.checked_choice("method", method, Method)
    stack = measure(contours).stack
    if stack is None:
        return None
    return measure_shape(stack, method).ellipsoid


def max_diameter(points: ArrayLike) -> float:
    """Find the largest distance between two rows of an (n, 2) or (n, 3) array, in the unit of the points."""
    return longest_chord(points).length


def longest_chord(points: ArrayLike) -> Chord:
    """Find the two rows of an (n, 2) or (n, 3) array that are farthest apart, and their distance."""
    return diameter.longest_chord(checks.checked_points(points))
