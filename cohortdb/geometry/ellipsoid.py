"""Algebraic least-squares ellipsoids through contour points."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cohortdb.geometry.diameter import max_diameter
from cohortdb.geometry.outline import Floats, Outline

Method = Literal["recommended", "plane_section"]

LONGEST_AXIS = 1.5
"""A fit longer than this many largest diameters has run away from the points."""

ENDLESS_AXIS = 10.0
"""Beyond this the points lie on a cylinder, and rounding decides the length."""

# Quadratic forms in (a, b, c, f, g, h), the coefficients of x², y², z², 2yz, 2xz and 2xy.
_I_SQUARED = np.pad(np.ones((3, 3)), (0, 3))
_J = _I_SQUARED / 2 - np.diag([0.5, 0.5, 0.5, 1, 1, 1])
SUM_OF_DISCRIMINANTS = _J
"""Kesäniemi and Virtanen (2018). Unbiased on flat shapes, but the solution need not be an ellipsoid."""
LI_GRIFFITHS = 4 * _J - _I_SQUARED
"""Li and Griffiths (2004). Always an ellipsoid."""
PLANE_SECTION = np.diag([0.0, 0, 0, 0, 0, -4]) + np.pad([[0, 2], [2, 0]], (0, 4))
"""4(ab - h²): the section in the slice plane is an ellipse."""


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """Diameters, largest first, with their unit axes as rows."""

    centre_mm: Floats
    diameters_mm: Floats
    axes: Floats

    @property
    def volume_cm3(self) -> float:
        return float(np.pi / 6000 * self.diameters_mm.prod())


def fit(outline: Outline, basis: Floats, method: Method = "recommended") -> Ellipsoid | None:
    """The ellipsoid through contours on three or more planes, or None if the best quadric is not one."""
    points = outline.points_mm
    if method == "plane_section":
        found = fit_quadric(points @ basis.T, np.ones(len(points)), PLANE_SECTION)
        return found and Ellipsoid(found.centre_mm @ basis, found.diameters_mm, found.axes @ basis)
    weights = arc_weights(outline)
    found = fit_quadric(points, weights, SUM_OF_DISCRIMINANTS)
    diameter_mm = max_diameter(points)
    if found and found.diameters_mm[0] <= LONGEST_AXIS * diameter_mm:
        return found
    found = fit_quadric(points, weights, LI_GRIFFITHS, whiten=True)
    return found if found and found.diameters_mm[0] <= ENDLESS_AXIS * diameter_mm else None


def arc_weights(outline: Outline) -> Floats:
    """Half of each point's two edges, so that dense stretches of a contour count no more than sparse ones."""
    ahead = np.linalg.norm(outline.following(outline.columns_mm) - outline.columns_mm, axis=0)
    behind = np.empty_like(ahead)
    behind[outline.following(np.arange(len(ahead)))] = ahead
    return np.asarray((ahead + behind) / 2)


def fit_quadric(points: Floats, weights: Floats, constraint: Floats, *, whiten: bool = False) -> Ellipsoid | None:
    """Minimises the weighted algebraic distance subject to vᵀCv = 1, in coordinates of unit spread."""
    weights = weights / weights.sum()
    origin = weights @ points
    centred = points - origin
    variances, directions = np.linalg.eigh((centred.T * weights) @ centred)
    if variances[0] <= 1e-12 * variances[2]:
        return None
    scale = (directions * np.sqrt(variances if whiten else variances.mean())) @ directions.T
    x, y, z = np.linalg.inv(scale) @ centred.T
    rows = np.array([x * x, y * y, z * z, 2 * y * z, 2 * x * z, 2 * x * y, 2 * x, 2 * y, 2 * z, np.ones_like(x)])
    scatter = (rows * weights) @ rows.T
    to_linear = -np.linalg.solve(scatter[6:, 6:], scatter[6:, :6])
    energies, modes = np.linalg.eigh(scatter[:6, :6] + scatter[:6, 6:] @ to_linear)
    # The floor keeps exact data, whose smallest energy is zero, solvable.
    scaled = modes / np.sqrt(np.maximum(energies, 1e-14 * energies[-1]))
    quadratic = scaled @ np.linalg.eigh(scaled.T @ constraint @ scaled)[1][:, -1]
    quadratic *= np.sign(quadratic[:3].sum())
    return _as_ellipsoid(quadratic, to_linear @ quadratic, origin, scale)


def _as_ellipsoid(quadratic: Floats, linear: Floats, origin: Floats, scale: Floats) -> Ellipsoid | None:
    a, b, c, f, g, h = quadratic
    form = np.array([[a, h, g], [h, b, f], [g, f, c]])
    curvatures = np.linalg.eigvalsh(form)
    if curvatures[0] <= 1e-8 * curvatures[2]:
        return None
    centre = -np.linalg.solve(form, linear[:3])
    level = centre @ form @ centre - linear[3]
    if level <= 0:
        return None
    squares, axes = np.linalg.eigh(scale @ (level * np.linalg.inv(form)) @ scale.T)
    return Ellipsoid(origin + scale @ centre, 2 * np.sqrt(squares[::-1]), axes.T[::-1])
