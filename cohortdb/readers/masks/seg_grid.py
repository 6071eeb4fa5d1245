"""Fitting one regular grid to the frames of a DICOM SEG, which may be in any order and leave out empty slices."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortdb.errors import InputError
from cohortdb.flags import Flag
from cohortdb.geometry.outline import Floats
from cohortdb.geometry.voxels import Grid
from cohortdb.readers import limits, tags
from cohortdb.readers.elements import Item
from cohortdb.readers.masks import grids, streams
from cohortdb.readers.masks.seg_file import SegFile

_DIRECTION_TOLERANCE = 1e-3
_RIGHT_ANGLE_TOLERANCE = 1e-2
_OFF_SLICE_TOLERANCE = 0.05
"""How far a frame may lie from its slice, as a share of the spacing."""
_OFF_PIXEL_TOLERANCE = 0.15
_POSITION_ROUNDING_MM = 0.011
_GAP_THAT_MAY_SKIP = 1.5
"""In slice thicknesses."""
_MOST_STEPS = 2**20


@dataclass(frozen=True)
class FramePlaces:
    """The grid, and where each frame lies in it."""

    grid: Grid | None
    flags: frozenset[Flag]
    corners: NDArray[np.int32]
    """(n, 3): the slice, row and column of each frame's first pixel. With no grid, each frame is a slice."""


class _Slices(NamedTuple):
    """Evenly spaced slices that pass through some planes."""

    indices: NDArray[np.int64]
    spacing_mm: float
    misfit_mm: float = 0.0


class _NoGridError(Exception):
    """A sound file that gives no one grid."""

    def __init__(self, flag: Flag) -> None:
        self.flag = flag


def place_frames(file: SegFile, frames: list[Item]) -> FramePlaces:
    """Place the frames, given their functional groups. Raises `InputError` if they fit no regular grid."""
    try:
        return _place(file, frames)
    except _NoGridError as reason:
        corners = np.zeros((len(frames), 3), np.int32)
        corners[:, 0] = np.arange(len(frames))
        return FramePlaces(None, frozenset({reason.flag}), corners)


def _irregular(cause: str) -> InputError:
    return InputError(f"its frames do not form a regular grid, because {cause}. Resample the segmentation to one grid")


def _place(file: SegFile, frames: list[Item]) -> FramePlaces:
    positions_mm = _per_frame(file, frames, tags.PLANE_POSITION_SEQUENCE, tags.IMAGE_POSITION_PATIENT, n_numbers=3)
    orientations = _per_frame(file, frames, tags.PLANE_ORIENTATION_SEQUENCE, tags.IMAGE_ORIENTATION_PATIENT, 6)
    pixel_mm = _measure(file, frames, tags.PIXEL_SPACING, n_numbers=2)
    if positions_mm is None or orientations is None or pixel_mm is None:
        raise _NoGridError(Flag.NO_GEOMETRY)
    if not (np.abs(positions_mm) <= limits.MAX_COORDINATE_MM).all():
        raise InputError(f"one of its frames lies beyond the limit of {limits.MAX_COORDINATE_MM:,} mm")
    to_next_row, to_next_column = _directions(orientations)
    normal = np.cross(to_next_column, to_next_row)
    normal /= np.linalg.norm(normal)
    axes = np.array([normal, to_next_row * pixel_mm[0], to_next_column * pixel_mm[1]])

    lowest_mm = positions_mm[np.argmin(positions_mm @ normal)]
    offsets = (positions_mm - lowest_mm) @ np.linalg.inv(axes)
    slices, flags = _slices(file, frames, heights_mm=offsets[:, 0], pixel_mm=pixel_mm.min())
    shifts, drift = _shifts_in_plane(offsets[:, 1:], slices.indices)

    first_shift = shifts.min(axis=0)
    to_next_slice = normal * slices.spacing_mm + drift @ axes[1:]
    placement = grids.placed(lowest_mm + first_shift @ axes[1:], np.array([axes[2], axes[1], to_next_slice]))
    if isinstance(placement, Flag):
        raise _NoGridError(placement)
    corners = np.column_stack([slices.indices, shifts - first_shift])
    limits.check_count(int(corners.max()), _MOST_STEPS, "voxels between two of its frames")
    return FramePlaces(placement, flags, corners.astype(np.int32))


def _numbers(value: bytes, n_numbers: int) -> list[float]:
    numbers = [float(word) for word in value.strip(b" \0").split(b"\\")]
    if len(numbers) != n_numbers:
        raise streams.damaged()
    return numbers


def _per_frame(file: SegFile, frames: list[Item], sequence_tag: int, tag: int, n_numbers: int) -> Floats | None:
    """Give an attribute's numbers for each frame, or None if no frame has them."""
    rows = []
    for frame in frames:
        values = file.statements(frame, sequence_tag, tag)
        if values:
            rows.append(_numbers(values[0], n_numbers))
    if not rows:
        return None
    if len(rows) < len(frames):
        raise _irregular("only some of them have a position")
    return np.array(rows)


def _measure(file: SegFile, frames: list[Item], tag: int, n_numbers: int = 1) -> Floats | None:
    """Give a size in mm that all frames share, or None if it is absent or zero."""
    statements = {tuple(file.statements(frame, tags.PIXEL_MEASURES_SEQUENCE, tag)) for frame in frames}
    outside_groups = file.body[file.top_level.get(tag, slice(0))]  # against the standard, but some writers do it

    frame_sizes = []
    for values in sorted(statements):
        stated = [np.abs(_numbers(value, n_numbers)) for value in (*values, outside_groups) if value.strip(b" \0")]
        sizes = list(filter(grids.are_sizes, stated))
        if not all(grids.are_same_sizes(size, sizes[0]) for size in sizes):
            raise _NoGridError(Flag.TWO_VOXEL_SIZES)
        frame_sizes += sizes[:1]
    if not all(grids.are_same_sizes(size, frame_sizes[0]) for size in frame_sizes):
        raise _irregular("their voxels differ in size")
    return frame_sizes[0] if frame_sizes else None


def _directions(orientations: Floats) -> tuple[Floats, Floats]:
    """Give the unit vectors to the next row and to the next column."""
    if not orientations.any():
        raise _NoGridError(Flag.NO_GEOMETRY)
    if not np.allclose(orientations, orientations[0], rtol=0, atol=_DIRECTION_TOLERANCE):
        raise _irregular("they differ in orientation")
    directions = orientations[0].reshape(2, 3)
    if not np.allclose(directions @ directions.T, np.eye(2), rtol=0, atol=_RIGHT_ANGLE_TOLERANCE):
        raise streams.damaged("its orientation is not two unit vectors at a right angle")
    to_next_column, to_next_row = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return to_next_row, to_next_column


def _slices(file: SegFile, frames: list[Item], heights_mm: Floats, pixel_mm: float) -> tuple[_Slices, frozenset[Flag]]:
    """Space the slices by Spacing Between Slices, or else by the smallest gap, or else by Slice Thickness."""
    stated = _measure(file, frames, tags.SPACING_BETWEEN_SLICES)
    gaps_mm = np.diff(np.sort(heights_mm))
    smallest_step_mm = pixel_mm if stated is None else min(pixel_mm, stated.item())
    gaps_mm = gaps_mm[gaps_mm > _OFF_SLICE_TOLERANCE * smallest_step_mm]
    by_gap = _fit(heights_mm, gaps_mm.min()) if len(gaps_mm) else None
    if stated is not None:
        return _slices_as_stated(heights_mm, stated.item(), fits_other_spacing=by_gap is not None), frozenset()

    thickness = _measure(file, frames, tags.SLICE_THICKNESS)
    if len(gaps_mm) == 0:
        if thickness is None:
            raise _NoGridError(Flag.NO_GEOMETRY)
        return _Slices(np.zeros(len(frames), np.int64), thickness.item()), frozenset()
    if by_gap is None:
        raise _irregular("they are unevenly spaced")
    # Empty frames are left out, so even the smallest gap may pass over slices.
    is_uncertain = len(gaps_mm) == 1
    if thickness is not None:
        is_uncertain = by_gap.spacing_mm > _GAP_THAT_MAY_SKIP * thickness.item()
    return by_gap, frozenset({Flag.UNCERTAIN_SPACING} if is_uncertain else ())


def _slices_as_stated(heights_mm: Floats, stated_mm: float, fits_other_spacing: bool) -> _Slices:
    slices = _fit(heights_mm, stated_mm)
    if slices is None:
        if fits_other_spacing:
            raise _NoGridError(Flag.TWO_VOXEL_SIZES)
        raise _irregular("they are unevenly spaced")
    n_steps = slices.indices.max()
    difference_mm = abs(slices.spacing_mm - stated_mm) * n_steps
    rounding_mm = min(_POSITION_ROUNDING_MM, _OFF_SLICE_TOLERANCE * stated_mm) + 2 * slices.misfit_mm
    if difference_mm > rounding_mm + grids.SIZE_TOLERANCE * stated_mm * n_steps:
        raise _NoGridError(Flag.TWO_VOXEL_SIZES)
    return slices._replace(spacing_mm=stated_mm)


def _fit(heights_mm: Floats, rough_spacing_mm: float) -> _Slices | None:
    """Find even slices of about this spacing through all the heights, of which the lowest is zero."""
    order = np.argsort(heights_mm)
    gaps_mm = np.diff(heights_mm[order])
    single_gaps_mm = gaps_mm[np.abs(gaps_mm / rough_spacing_mm - 1) < 4 * _OFF_SLICE_TOLERANCE]
    if len(single_gaps_mm):  # their mean has less rounding, which matters across a wide gap
        rough_spacing_mm = float(single_gaps_mm.mean())
    steps = np.rint(gaps_mm / rough_spacing_mm)
    if steps.sum() > _MOST_STEPS:
        return None
    indices = np.zeros(len(heights_mm), np.int64)
    indices[order[1:]] = np.cumsum(steps)

    spacing_mm = float(heights_mm.max() / indices.max()) if indices.any() else rough_spacing_mm
    misfit_mm = float(np.abs(heights_mm - indices * spacing_mm).max())
    if misfit_mm > _OFF_SLICE_TOLERANCE * spacing_mm:
        return None
    return _Slices(indices, spacing_mm, misfit_mm)


def _shifts_in_plane(offsets: Floats, slice_indices: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """Explain the frames' offsets in rows and columns, either as whole pixels or as the drift of a tilted gantry.

    Give each frame's shift in whole pixels, and the drift from one slice to the next.
    """
    whole_pixels = np.rint(offsets)
    if np.abs(offsets - whole_pixels).max() <= _OFF_PIXEL_TOLERANCE:
        return whole_pixels, np.zeros(2)
    last = np.argmax(slice_indices)
    drift = offsets[last] / max(slice_indices[last], 1)
    if np.abs(offsets - np.outer(slice_indices, drift)).max() > _OFF_PIXEL_TOLERANCE:
        raise _irregular("they are shifted relative to each other by a fraction of a pixel")
    return np.zeros_like(offsets), drift
