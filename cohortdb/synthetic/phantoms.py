"""Lumpy ellipsoids, sliced as a planning system would store them."""

import numpy as np
from numpy.typing import ArrayLike

from cohortdb.geometry.outline import Floats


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
    """Axial contours on multiples of the spacing. `roughness` is the relative size of the bumps."""
    rotation = np.linalg.qr(random.normal(size=(3, 3)))[0] if is_tilted else np.eye(3)
    spread = (rotation * (np.asarray(diameters_mm) / 2) ** 2) @ rotation.T
    centre, reach_mm = np.asarray(centre_mm, dtype=float), np.sqrt(spread[2, 2])
    # Every section of an ellipsoid is the same ellipse, scaled and shifted.
    drift = spread[:2, 2] / spread[2, 2]
    section = np.linalg.cholesky(spread[:2, :2] - np.outer(drift, spread[:2, 2]))
    first, last = (centre[2] + np.array([-0.98, 0.98]) * reach_mm) / spacing_mm
    z = np.arange(np.ceil(first), np.floor(last) + 1)[:, None] * spacing_mm
    height, angle = (z - centre[2]) / reach_mm, np.linspace(0, 2 * np.pi, n_points, endpoint=False)
    waves = zip((1, 2, 3, 4, 6), random.uniform(-4, 4, 5), random.uniform(0, 7, 5), strict=True)
    bumps = sum(np.cos(order * angle + twist * height + phase) / np.sqrt(order) for order, twist, phase in waves)
    radius = np.sqrt(1 - height**2) * np.exp(roughness * bumps - roughness**2)
    xy = (radius[..., None] * np.column_stack([np.cos(angle), np.sin(angle)])) @ section.T
    xy += centre[:2] + ((z - centre[2]) * drift)[:, None]
    return list(np.dstack([xy, np.broadcast_to(z, radius.shape)]))


def tumour(
    random: np.random.Generator,
    diameter_mm: float,
    m: float,
    centre_mm: ArrayLike,
    spacing_mm: float,
    n_points: int = 48,
) -> list[Floats]:
    """A lump whose volume scatters about Eq. 6. Some are far from an ellipsoid."""
    minor_mm = 10 * (diameter_mm / 10) ** ((m - 1) / 2) * np.exp(random.normal(0, 0.14))
    flatness = random.uniform(1, 1.25)
    minors_mm = np.clip([minor_mm * flatness, minor_mm / flatness], 3 * spacing_mm, diameter_mm)
    roughness = random.uniform(0.35, 0.6) if random.random() < 0.15 else random.uniform(0.03, 0.16)
    diameters_mm = np.r_[diameter_mm, minors_mm] / (1 + roughness)
    return lump(
        random, np.maximum(diameters_mm, 2 * spacing_mm), centre_mm, spacing_mm, roughness=roughness, n_points=n_points
    )
