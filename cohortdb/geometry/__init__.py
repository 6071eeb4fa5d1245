"""Measuring contours: arrays in millimetres in, frozen results out."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from cohortdb.geometry.diameter import longest_chord, max_diameter
from cohortdb.geometry.ellipsoid import Ellipsoid, Method
from cohortdb.geometry.outline import Outline
from cohortdb.geometry.shape import Shape, measure_shape
from cohortdb.geometry.size import Size, measure_frame
from cohortdb.geometry.stack import Stack

__all__ = [
    "Ellipsoid",
    "Outline",
    "Shape",
    "Size",
    "Stack",
    "fit_ellipsoid",
    "longest_chord",
    "max_diameter",
    "measure",
    "measure_frame",
    "measure_shape",
]


def measure(contours: Sequence[ArrayLike], *, spacing_mm: float | None = None) -> Size:
    """The volume and largest diameter of one structure, given an (n, 3) array in mm for each closed contour."""
    return measure_frame([Outline.of(contours)], [spacing_mm])[0]


def fit_ellipsoid(contours: Sequence[ArrayLike], *, method: Method = "recommended") -> Ellipsoid | None:
    """The least-squares ellipsoid through closed contours; None with under three slices or no solution.

    `plane_section` approximates the paper's fit (Ying et al. 2012), whose choice of plane is unconfirmed:
    it takes the slice plane and weighs all points alike.
    """
    stack = measure(contours).stack
    return measure_shape(stack, method).ellipsoid if stack else None
