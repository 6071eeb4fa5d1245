"""Fitting an ellipsoid to contour points, by algebraic least squares.

A quadric is the surface

    a x² + b y² + c z² + 2f yz + 2g xz + 2h xy + 2p x + 2q y + 2r z + d = 0.

The fit minimises the weighted sum of squares of the left side. To rule out the solution in which all is zero,
it holds vᵀCv = 1, where v = (a, b, c, f, g, h) and C is one of the constraints below.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from cohortdb.geometry.diameter import max_diameter
from cohortdb.geometry.outline import MM3_PER_CM3, Floats, Outline

LONGEST_AXIS = 1.5
"""A fit that is longer than this many largest diameters no longer follows the points."""

ENDLESS_AXIS = 10.0
"""A fit that is longer than this many largest diameters is a cylinder, and only rounding decides its length."""

# Each of these three is the smallest eigenvalue of a matrix, as a share of the largest.
_FLAT_VARIANCE = 1e-12
"""At or below this, the points lie in one plane."""
_RESIDUAL_FLOOR = 1e-14
"""Points exactly on a quadric have a residual of zero. It is raised to this, because the fit divides by it."""
_FLAT_CURVATURE = 1e-8
"""At or below this, the quadric is open along one axis."""

# I = a + b + c and J = ab + bc + ac - f² - g² - h² do not change when the quadric is rotated.
_I_SQUARED = np.pad(np.ones((3, 3)), (0, 3))
_J = _I_SQUARED / 2 - np.diag([0.5, 0.5, 0.5, 1, 1, 1])

SUM_OF_DISCRIMINANTS = _J
"""J = 1 (Kesäniemi and Virtanen 2018). It is unbiased on flat shapes, but the solution need not be an ellipsoid."""

LI_GRIFFITHS = 4 * _J - _I_SQUARED
"""4J - I² = 1 (Li and Griffiths 2004). The solution is always an ellipsoid."""

PLANE_SECTION = np.pad([[0, 2], [2, 0]], (0, 4)) - np.diag([0.0, 0, 0, 0, 0, 4])
"""4ab - 4h² = 1. The section in the slice plane is an ellipse."""


class Method(StrEnum):
    """How the ellipsoid is fitted."""

    RECOMMENDED = "recommended"
    """Weight each point by its share of the contours' length. The slices' orientation plays no part."""
    PLANE_SECTION = "plane_section"
    """Weight all points alike, and make the section in the slice plane an ellipse.

    This approximates the fit of Ying et al. (2012). How they choose the plane is unconfirmed.
    """


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """An ellipsoid. Its three diameters come largest first, and row k of `axes` is the direction of diameter k."""

    centre_mm: Floats
    diameters_mm: Floats
    axes: Floats

    @property
    def volume_cm3(self) -> float:
        """π/6 times the product of the diameters."""
        return float(np.pi / (6 * MM3_PER_CM3) * self.diameters_mm.prod())


def fit(outline: Outline, basis: Floats, method: Method = Method.RECOMMENDED) -> Ellipsoid | None:
    """Fit an ellipsoid to contours on three or more planes. Return None if the best quadric is not an ellipsoid."""
    if method == Method.PLANE_SECTION:
        return _fit_by_plane_section(outline, basis)
    return _fit_recommended(outline)


def _fit_recommended(outline: Outline) -> Ellipsoid | None:
    points_mm = outline.points_mm
    weights = arc_weights(outline)
    diameter_mm = max_diameter(points_mm)

    unbiased = fit_quadric(points_mm, weights, SUM_OF_DISCRIMINANTS)
    if unbiased is not None and unbiased.diameters_mm[0] <= LONGEST_AXIS * diameter_mm:
        return unbiased

    fallback = fit_quadric(points_mm, weights, LI_GRIFFITHS, whiten=True)
    if fallback is not None and fallback.diameters_mm[0] <= ENDLESS_AXIS * diameter_mm:
        return fallback
    return None


def _fit_by_plane_section(outline: Outline, basis: Floats) -> Ellipsoid | None:
    """Fit in the coordinates of the slices, then turn the result back to patient coordinates."""
    points_mm = outline.points_mm @ basis.T
    equal_weights = np.ones(len(points_mm))
    fitted = fit_quadric(points_mm, equal_weights, PLANE_SECTION)
    if fitted is None:
        return None
    return Ellipsoid(fitted.centre_mm @ basis, fitted.diameters_mm, fitted.axes @ basis)


def arc_weights(outline: Outline) -> Floats:
    """Give each point half the length of its two edges, so that closely spaced points do not count for more."""
    edges_mm = outline.following(outline.columns_mm) - outline.columns_mm
    ahead_mm = np.linalg.norm(edges_mm, axis=0)
    next_points = outline.following(np.arange(len(ahead_mm)))
    behind_mm = np.empty_like(ahead_mm)
    behind_mm[next_points] = ahead_mm
    return np.asarray((ahead_mm + behind_mm) / 2)


def fit_quadric(points_mm: Floats, weights: Floats, constraint: Floats, *, whiten: bool = False) -> Ellipsoid | None:
    """Fit a quadric to (n, 3) points under one constraint. Return None if it is not an ellipsoid.

    The points are first centred, and scaled to a mean variance of 1. With `whiten`, they are scaled to a variance
    of 1 in every direction.
    """
    weights = weights / weights.sum()
    origin_mm = weights @ points_mm
    centred_mm = points_mm - origin_mm
    covariance = (centred_mm.T * weights) @ centred_mm
    variances, directions = np.linalg.eigh(covariance)
    if variances[0] <= _FLAT_VARIANCE * variances[2]:
        return None

    spread_mm = np.sqrt(variances if whiten else variances.mean())
    scale_mm = (directions * spread_mm) @ directions.T
    scaled_columns = np.linalg.inv(scale_mm) @ centred_mm.T
    quadratic, linear = _best_coefficients(scaled_columns, weights, constraint)
    return _as_ellipsoid(quadratic, linear, origin_mm, scale_mm)


def _best_coefficients(columns: Floats, weights: Floats, constraint: Floats) -> tuple[Floats, Floats]:
    """Solve for the quadratic coefficients (a, b, c, f, g, h) and the linear ones (p, q, r, d)."""
    x, y, z = columns
    quadratic_terms = [x * x, y * y, z * z, 2 * y * z, 2 * x * z, 2 * x * y]
    linear_terms = [2 * x, 2 * y, 2 * z, np.ones_like(x)]
    terms = np.array(quadratic_terms + linear_terms)
    scatter = (terms * weights) @ terms.T

    # The best linear coefficients follow from the quadratic ones, which leaves a problem in six unknowns.
    n = len(quadratic_terms)
    quadratic_to_linear = -np.linalg.solve(scatter[n:, n:], scatter[n:, :n])
    reduced_scatter = scatter[:n, :n] + scatter[:n, n:] @ quadratic_to_linear

    # Scale each eigenvector to a residual of 1. The best fit is then the mixture of them with the largest vᵀCv.
    residuals, eigenvectors = np.linalg.eigh(reduced_scatter)
    residuals = np.maximum(residuals, _RESIDUAL_FLOOR * residuals[-1])
    scaled = eigenvectors / np.sqrt(residuals)
    mixtures = np.linalg.eigh(scaled.T @ constraint @ scaled).eigenvectors
    quadratic = scaled @ mixtures[:, -1]
    quadratic *= np.sign(quadratic[:3].sum())  # v and -v are the same surface: take a + b + c > 0
    return quadratic, quadratic_to_linear @ quadratic


def _as_ellipsoid(quadratic: Floats, linear: Floats, origin_mm: Floats, scale_mm: Floats) -> Ellipsoid | None:
    """Write the quadric as (u - centre)ᵀ form (u - centre) = level, where a point is origin_mm + scale_mm @ u."""
    a, b, c, f, g, h = quadratic
    form = np.array([[a, h, g], [h, b, f], [g, f, c]])
    curvatures = np.linalg.eigvalsh(form)
    if curvatures[0] <= _FLAT_CURVATURE * curvatures[2]:
        return None

    centre = -np.linalg.solve(form, linear[:3])
    level = centre @ form @ centre - linear[3]
    if level <= 0:
        return None

    extent_mm2 = scale_mm @ (level * np.linalg.inv(form)) @ scale_mm.T
    squared_semi_axes_mm2, axes = np.linalg.eigh(extent_mm2)  # smallest first
    return Ellipsoid(
        centre_mm=origin_mm + scale_mm @ centre,
        diameters_mm=2 * np.sqrt(squared_semi_axes_mm2[::-1]),
        axes=axes.T[::-1],
    )
