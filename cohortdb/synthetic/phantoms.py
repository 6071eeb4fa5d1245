"""Lumpy ellipsoids, cut into slices as a planning system would store them."""

import numpy as np
from numpy.typing import ArrayLike

from cohortdb.geometry.outline import Floats

_SLICED_SHARE = 0.98
"""Slices cover this share of a lump's height, because a contour at its very tip would have no area."""

_BUMPS_PER_TURN = (1, 2, 3, 4, 6)
"""The surface is a sum of waves, with these numbers of bumps around a contour."""
_MAX_TWIST_RAD = 4
_MAX_PHASE_RAD = 7

_MM_PER_CM = 10
_MINOR_DIAMETER_SCATTER = 0.14
"""The standard deviation of the logarithm of a tumour's minor diameters, about the volume law."""
_MAX_FLATNESS = 1.25
_IRREGULAR_SHARE = 0.15
_IRREGULAR_ROUGHNESS = (0.35, 0.6)
_USUAL_ROUGHNESS = (0.03, 0.16)


def lump(
    random: np.random.Generator,
    diameters_mm: ArrayLike,
    centre_mm: ArrayLike,
    spacing_mm: float,
    *,
    roughness: float = 0.05,
    n_points: int = 48,
    is_tilted: bool = True,
) -> list[Floats]:
    """Make the axial contours of a bumpy ellipsoid, on planes at multiples of the spacing.

    Each contour is an (n_points, 3) array in mm. `roughness` is the size of the bumps, as a share of the radius.
    A tilted lump has its axes in random directions.
    """
    centre = np.asarray(centre_mm, dtype=float)
    rotation = np.eye(3)
    if is_tilted:
        rotation = np.linalg.qr(random.normal(size=(3, 3))).Q
    semi_axes_mm = np.asarray(diameters_mm) / 2
    # About its centre, the ellipsoid is the surface pᵀ extent⁻¹ p = 1.
    extent_mm2 = (rotation * semi_axes_mm**2) @ rotation.T

    # Every section of an ellipsoid is the same ellipse, scaled and shifted.
    shift_per_mm = extent_mm2[:2, 2] / extent_mm2[2, 2]
    circle_to_ellipse = np.linalg.cholesky(extent_mm2[:2, :2] - np.outer(shift_per_mm, extent_mm2[:2, 2]))

    # From here on, arrays have a row for each plane and a column for each point.
    half_height_mm = np.sqrt(extent_mm2[2, 2])
    z_mm = _plane_heights_mm(centre[2], half_height_mm, spacing_mm)[:, None]
    above_centre_mm = z_mm - centre[2]
    relative_heights = above_centre_mm / half_height_mm
    angles = np.linspace(0, 2 * np.pi, n_points, endpoint=False)
    bumps = _bumps(random, angles, relative_heights)
    radii = np.sqrt(1 - relative_heights**2) * np.exp(roughness * bumps - roughness**2)

    unit_circle = np.column_stack([np.cos(angles), np.sin(angles)])
    xy_mm = (radii[..., None] * unit_circle) @ circle_to_ellipse.T
    xy_mm += centre[:2] + (above_centre_mm * shift_per_mm)[:, None]
    return list(np.dstack([xy_mm, np.broadcast_to(z_mm, radii.shape)]))


def tumour(
    random: np.random.Generator,
    diameter_mm: float,
    m: float,
    centre_mm: ArrayLike,
    spacing_mm: float,
    n_points: int = 48,
) -> list[Floats]:
    """Make a lump whose volume scatters about the volume law, V = (π/6) Dᵐ in cm. Some are far from an ellipsoid."""
    # Two minor diameters of D^((m - 1) / 2) give that volume.
    diameter_cm = diameter_mm / _MM_PER_CM
    typical_minor_mm = _MM_PER_CM * diameter_cm ** ((m - 1) / 2)
    minor_mm = typical_minor_mm * np.exp(random.normal(0, _MINOR_DIAMETER_SCATTER))
    flatness = random.uniform(1, _MAX_FLATNESS)
    three_slices_mm = 3 * spacing_mm
    minors_mm = np.clip([minor_mm * flatness, minor_mm / flatness], three_slices_mm, diameter_mm)

    if random.random() < _IRREGULAR_SHARE:
        roughness = random.uniform(*_IRREGULAR_ROUGHNESS)
    else:
        roughness = random.uniform(*_USUAL_ROUGHNESS)

    # The bumps add to the diameters, so start from a smaller ellipsoid.
    diameters_mm = np.array([diameter_mm, *minors_mm]) / (1 + roughness)
    two_slices_mm = 2 * spacing_mm
    diameters_mm = np.maximum(diameters_mm, two_slices_mm)
    return lump(random, diameters_mm, centre_mm, spacing_mm, roughness=roughness, n_points=n_points)


def _plane_heights_mm(centre_mm: float, half_height_mm: float, spacing_mm: float) -> Floats:
    reach_mm = _SLICED_SHARE * half_height_mm
    first_slice = np.ceil((centre_mm - reach_mm) / spacing_mm)
    last_slice = np.floor((centre_mm + reach_mm) / spacing_mm)
    return np.asarray(np.arange(first_slice, last_slice + 1) * spacing_mm)


def _bumps(random: np.random.Generator, angles: Floats, relative_heights: Floats) -> Floats:
    """Add up random waves that run around the contours, and twist from one plane to the next."""
    n_waves = len(_BUMPS_PER_TURN)
    twists = random.uniform(-_MAX_TWIST_RAD, _MAX_TWIST_RAD, n_waves)
    phases = random.uniform(0, _MAX_PHASE_RAD, n_waves)
    bumps = np.zeros((len(relative_heights), len(angles)))
    for n_bumps, twist, phase in zip(_BUMPS_PER_TURN, twists, phases, strict=True):
        bumps += np.cos(n_bumps * angles + twist * relative_heights + phase) / np.sqrt(n_bumps)
    return bumps
