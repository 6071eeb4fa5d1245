"""Checking what a header says about where the voxels lie."""

import numpy as np

from cohortdb.errors import InputError
from cohortdb.flags import Flag
from cohortdb.geometry.outline import Floats
from cohortdb.geometry.voxels import Grid
from cohortdb.readers import limits

Placement = Grid | Flag
"""A grid, or the reason why there is none."""

SIZE_TOLERANCE = 1e-3
"""Two statements of a voxel's size are the same if they differ by no more than this share."""

_FLATTEST_VOXEL = 1e-3
"""A voxel's volume over the product of its edges. Below this, its edges lie in one plane."""
_MM_PER_UNIT = {
    **dict.fromkeys(("", "?", "mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    **dict.fromkeys(("um", "µm", "μm", "micron", "micrometer", "micrometre"), 1e-3),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-6),
}


def mm_per_unit(unit: str) -> float:
    """Give the length of a named unit. A header that names none means millimetres."""
    name = unit.strip().lower()
    if name.endswith(("meters", "metres", "microns")):
        name = name.removesuffix("s")
    if name not in _MM_PER_UNIT:
        raise InputError("its unit of length is not known. Save the mask in millimetres")
    return _MM_PER_UNIT[name]


def are_sizes(sizes: Floats) -> bool:
    """Tell whether all these numbers can be sizes of a voxel. Their signs do not matter."""
    return bool(np.isfinite(sizes).all() and sizes.all())


def are_same_sizes(first: Floats, second: Floats) -> bool:
    """Tell whether two statements of sizes agree, apart from rounding and signs."""
    return bool(np.allclose(np.abs(first), np.abs(second), rtol=SIZE_TOLERANCE, atol=0))


def spans_space(steps: Floats) -> bool:
    """Tell whether three steps, one in each row, enclose a volume."""
    if steps.shape != (3, 3) or not np.isfinite(steps).all():
        return False
    return bool(abs(np.linalg.det(steps)) > _FLATTEST_VOXEL * np.linalg.norm(steps, axis=1).prod())


def contradicts(sizes: Floats, steps: Floats) -> bool:
    """Tell whether a header's voxel sizes differ from those of its steps, which are in rows."""
    if not spans_space(steps):
        return False
    lengths = np.linalg.norm(steps, axis=1)
    is_stated = np.isfinite(sizes) & (sizes != 0)
    sizes = np.where(is_stated, np.abs(sizes), lengths)
    if are_same_sizes(sizes, lengths):
        return False
    # For a sheared voxel, some writers state its heights in place of its edges.
    has_same_volume = are_same_sizes(sizes.prod(keepdims=True), np.linalg.det(steps))
    fits_within_edges = (sizes <= lengths * (1 + SIZE_TOLERANCE)).all()
    return not (has_same_volume and fits_within_edges)


def placed(origin_mm: Floats, steps_mm: Floats) -> Placement:
    """Make a grid from the steps to the next column, row and slice, which is the order that files use."""
    if not spans_space(steps_mm):
        return Flag.NO_GEOMETRY
    if np.linalg.norm(steps_mm, axis=1).max() > limits.MAX_VOXEL_MM:
        raise InputError(f"its voxels are larger than the limit of {limits.MAX_VOXEL_MM} mm. Check its unit of length")
    if origin_mm.shape != (3,) or not (np.abs(origin_mm) <= limits.MAX_COORDINATE_MM).all():
        raise InputError(f"its origin is not valid, or is beyond the limit of {limits.MAX_COORDINATE_MM:,} mm")
    return Grid(origin_mm, steps_mm[::-1].copy())


def grid_and_flags(placement: Placement) -> tuple[Grid | None, frozenset[Flag]]:
    """Give a placement in the form that a `Mask` holds."""
    if isinstance(placement, Flag):
        return None, frozenset({placement})
    return placement, frozenset()
