"""Measuring voxels. Their volume is counted; their outlines are traced, and then measured like any contours."""

import hashlib
from typing import Any, NamedTuple

import contourpy
import numpy as np

from cohortdb.flags import Flag
from cohortdb.geometry.diameter import longest_chord, max_diameter
from cohortdb.geometry.outline import Bools, Floats, Ints, Outline
from cohortdb.geometry.planes import Planes, basis_for
from cohortdb.geometry.size import AXIAL_COSINE, SPACING_DECIMALS, Size
from cohortdb.geometry.spacing import Slabs, SpacingSource
from cohortdb.geometry.stack import Stack
from cohortdb.geometry.voxel_pieces import piece_of_run
from cohortdb.geometry.voxels import Grid, Runs, Voxels, along_one_line, padded_size, sliced_across

_EQUAL_SPACING_SHARE = 1e-3
"""Spacings that differ by less than this share are a tie."""
_HASH_DIGITS = 16
_RUNS_IN_SHEET = 1000
"""Slices are traced together until they have about this many runs. Fewer waste time, and more waste memory."""


class _Sheet(NamedTuple):
    """Some slices, painted one below the other. Empty rows and columns are left out, unless they touch a voxel."""

    is_filled: Bools
    rows: Ints
    """The number of each row, counted on through all the slices."""
    columns: Ints


def measure_voxels(voxels: Voxels) -> Size:
    """Measure one structure of a mask."""
    if len(voxels.runs) == 0:
        return Size(frozenset({Flag.EMPTY}))
    if voxels.grid is None:  # the reader's flag says why
        return Size(frozenset(), n_slices=len(np.unique(voxels.runs[:, 0])))
    axis = _slice_axis(voxels.grid)
    runs = sliced_across(voxels.runs, axis)
    stack = _trace(runs, voxels.grid, axis)
    return Size(
        flags=_flags(stack),
        n_slices=len(stack.planes.heights_mm),
        slice_spacing_mm=round(float(stack.slabs.thickness_mm[0]), SPACING_DECIMALS),
        spacing_source=SpacingSource.PIXEL_PLANES,
        volume_cm3=voxels.count * voxels.grid.voxel_cm3,
        max_diameter_mm=max_diameter(stack.outline.columns_mm.T),
        ibsi_diameter_mm=_ibsi_diameter_mm(runs, voxels.grid.steps_mm[_axes_from(axis)]),
        stack=stack,
    )


def fingerprint(voxels: Voxels) -> str:
    """Give a contour hash to voxels that cannot be traced."""
    return hashlib.sha256(voxels.runs.astype("<i4").tobytes()).hexdigest()[:_HASH_DIGITS]


def _trace(runs: Runs, grid: Grid, axis: int) -> Stack:
    """Draw outlines through the centres of the exposed voxel faces. The runs are sliced across this axis."""
    axes = _axes_from(axis)
    indices, counts = _contours(runs)
    outline = Outline(grid.position_mm(indices[:, np.argsort(axes)]), counts)
    first_points = indices[outline.starts]
    pieces = piece_of_run(runs)[_run_beside(first_points, runs)]

    normal = _normal(*grid.steps_mm[axes[1:]])
    rise_mm = float(grid.steps_mm[axis] @ normal)
    # Planes go from low to high, whichever way the file counts its slices.
    levels, plane_of_contour = np.unique(first_points[:, 0] * np.sign(rise_mm), return_inverse=True)
    planes = Planes(grid.origin_mm @ normal + levels * abs(rise_mm), plane_of_contour)
    slabs = Slabs(np.full(len(levels), abs(rise_mm)), joined=np.diff(levels) == 1)
    return Stack(outline, basis_for(normal), planes, slabs, pieces)


def _slice_axis(grid: Grid) -> int:
    """Choose the axis of widest spacing or, in a tie, the one nearest to the line from head to foot."""
    spacings_mm = np.linalg.norm(grid.steps_mm, axis=1)
    is_widest = spacings_mm >= (1 - _EQUAL_SPACING_SHARE) * spacings_mm.max()
    cosines_to_z = np.abs(grid.steps_mm[:, 2]) / spacings_mm
    return int(np.argmax(np.where(is_widest, cosines_to_z, -1)))


def _axes_from(axis: int) -> list[int]:
    """List the three axes, with this one first."""
    return [axis, *(other for other in range(3) if other != axis)]


def _normal(first_mm: Floats, second_mm: Floats) -> Floats:
    """Give the unit normal of two vectors. As for contours, its largest component is positive."""
    normal = np.cross(first_mm, second_mm)
    largest_component = normal[np.abs(normal).argmax()]
    return np.asarray(normal / np.linalg.norm(normal) * np.sign(largest_component))


def _contours(runs: Runs) -> tuple[Floats, Ints]:
    """Trace every slice. Gives the points as slice, row and column, and each contour's number of points."""
    n_rows, _ = padded_size(runs)
    first_runs = np.unique(np.searchsorted(runs[:, 0], runs[::_RUNS_IN_SHEET, 0]))
    indices = []
    counts = []
    for runs_of_sheet in np.split(runs, first_runs[1:]):
        sheet = _painted(runs_of_sheet, n_rows)
        tracer = contourpy.contour_generator(
            sheet.columns, sheet.rows, sheet.is_filled, line_type=contourpy.LineType.ChunkCombinedOffset
        )
        # The points as x and y, and where each contour starts. Each is a list of one array.
        lines: Any = tracer.lines(0.5)
        bounds = np.asarray(lines[1][0], dtype=np.int64)
        closing_points = bounds[1:] - 1
        columns = np.delete(lines[0][0][:, 0], closing_points)
        rows = np.delete(lines[0][0][:, 1], closing_points)
        slices = np.floor((rows + 1) / n_rows)  # an outline can lie half a row before the first
        indices.append(np.column_stack([slices, rows - slices * n_rows, columns]))
        counts.append(np.diff(bounds) - 1)
    return np.concatenate(indices), np.concatenate(counts)


def _painted(runs: Runs, n_rows: int) -> _Sheet:
    """Paint whole slices, which have this many rows each."""
    row_of_run = runs[:, 0].astype(np.int64) * n_rows + runs[:, 1]
    rows = _with_neighbours(row_of_run)
    columns = _with_neighbours(_filled_columns(runs))

    starts = np.searchsorted(rows, row_of_run) * len(columns) + np.searchsorted(columns, runs[:, 2])
    stops = starts + (runs[:, 3] - runs[:, 2])
    edges = np.column_stack([starts, stops]).ravel()
    lengths = np.diff(edges, prepend=0, append=len(rows) * len(columns))
    is_run = np.arange(len(lengths)) % 2 == 1  # gaps and runs take turns
    return _Sheet(np.repeat(is_run, lengths).reshape(len(rows), len(columns)), rows, columns)


def _filled_columns(runs: Runs) -> Ints:
    """List the columns that have a voxel."""
    n_stopping = np.bincount(runs[:, 3])
    n_starting = np.bincount(runs[:, 2], minlength=len(n_stopping))
    return np.flatnonzero(np.cumsum(n_starting - n_stopping))


def _with_neighbours(numbers: Ints) -> Ints:
    """Give the numbers with those just before and after them, each once and in rising order."""
    widened: Ints = np.sort(np.concatenate([numbers - 1, numbers, numbers + 1]))
    is_new: Bools = np.r_[True, widened[1:] != widened[:-1]]
    return widened[is_new]  # several times as fast as np.unique


def _run_beside(points: Floats, runs: Runs) -> Ints:
    """Give the index of the run that each point of an outline touches."""
    n_rows, n_columns = padded_size(runs)
    strides = np.array([n_rows * n_columns, n_columns, 1])
    starts, stops = along_one_line(runs)
    # A point lies between two voxels, of which one is empty.
    before = np.floor(points).astype(np.int64) @ strides
    after = np.ceil(points).astype(np.int64) @ strides
    is_before_filled = np.searchsorted(starts, before, side="right") > np.searchsorted(stops, before, side="right")
    filled: Ints = np.where(is_before_filled, before, after)
    return np.searchsorted(stops, filled, side="right")


def _ibsi_diameter_mm(runs: Runs, steps_mm: Floats) -> float:
    """Find the largest distance between two centres of voxel faces, given the steps along the runs' three axes."""
    # Only the first and the last voxel of a row can hold an end.
    is_new_row = (runs[1:, 0] != runs[:-1, 0]) | (runs[1:, 1] != runs[:-1, 1])
    firsts = runs[np.r_[True, is_new_row], :3]
    lasts = runs[np.r_[is_new_row, True]][:, [0, 1, 3]] - [0, 0, 1]
    centres_mm = np.concatenate([firsts, lasts]).astype(float) @ steps_mm

    # A face's centre is half a step along one axis from its voxel's.
    half_steps_mm = np.concatenate([steps_mm, -steps_mm]) / 2
    chord = longest_chord(centres_mm)
    radii_mm = np.linalg.norm(centres_mm - chord.ends.mean(axis=0), axis=1)
    longest_step_mm = np.linalg.norm(steps_mm, axis=1).max()
    centres_mm = centres_mm[radii_mm + radii_mm.max() + longest_step_mm >= chord.length]
    return max_diameter((centres_mm + half_steps_mm[:, None]).reshape(-1, 3))


def _flags(stack: Stack) -> frozenset[Flag]:
    normal = stack.basis[2]
    signed_areas_mm2 = stack.outline.area_vectors_mm2 @ normal
    conditions = {
        Flag.ONE_SLICE: len(stack.planes.heights_mm) == 1,
        Flag.GAP: not stack.slabs.joined.all(),
        Flag.NOT_AXIAL: normal[2] < AXIAL_COSINE,
        Flag.HOLES: signed_areas_mm2.min() < 0 < signed_areas_mm2.max(),  # a hole runs the other way round
    }
    return frozenset(flag for flag, holds in conditions.items() if holds)
