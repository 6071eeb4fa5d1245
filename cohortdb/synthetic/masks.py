"""Invented voxel masks, as a research tool would write them."""

from pathlib import Path

import nibabel
import numpy as np
from numpy.typing import NDArray

ORGAN = 1
TUMOUR = 2

_SHAPE = (96, 96, 48)
_SPACING_MM = np.array([1.2, 1.2, 2.5])
_ORGAN_DIAMETERS_MM = np.array([50.0, 45.0, 100.0])


def write_kidney(path: Path, random: np.random.Generator, diameter_mm: float) -> None:
    """Write a NIfTI mask of an organ with an ellipsoidal tumour of this largest diameter."""
    middle_mm = _SPACING_MM * _SHAPE / 2
    axis_shares = random.permutation([1, random.uniform(0.75, 0.95), random.uniform(0.6, 0.8)])
    values = np.zeros(_SHAPE, dtype=np.uint8)
    values[_ellipsoid(middle_mm, _ORGAN_DIAMETERS_MM)] = ORGAN
    values[_ellipsoid(middle_mm + random.normal(scale=3, size=3), diameter_mm * axis_shares)] = TUMOUR
    image = nibabel.Nifti1Image(values, np.diag([*_SPACING_MM, 1]))  # type: ignore[no-untyped-call]
    image.header["descrip"] = "synthetic"
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)


def _ellipsoid(centre_mm: NDArray[np.float64], diameters_mm: NDArray[np.float64]) -> NDArray[np.bool_]:
    positions_mm = np.moveaxis(np.indices(_SHAPE), 0, -1) * _SPACING_MM
    relative = (positions_mm - centre_mm) / (diameters_mm / 2)
    return np.asarray((relative**2).sum(axis=-1) <= 1)
