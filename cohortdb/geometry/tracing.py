"""Measuring voxels. Their volume is counted; their outlines are traced, and then measured like any contours."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import contourpy
import numpy as np
from numpy.typing import NDArray

from cohortdb.flags import Flag
from cohortdb.geometry.diameter import max_diameter
from cohortdb.geometry.outline import Floats, Ints, Outline
from cohortdb.geometry.planes import Planes, basis_for
from cohortdb.geometry.size import AXIAL_COSINE, SPACING_DECIMALS, Size
from cohortdb.geometry.spacing import Slabs, SpacingSource
from cohortdb.geometry.stack import Stack
from cohortdb.geometry.voxel_pieces import piece_of_run
from cohortdb.geometry.voxels import Grid, Runs, Voxels

_COLUMN_AXIS = 2
_EQUAL_SPACING_SHARE = 1e-3
"""Spacings that differ by less than this share are a tie."""
_HASH_DIGITS = 16


@dataclass(frozen=True)
class _Section:
    """One slice of a structure, cropped. A voxel holds its piece's number plus one, and the rim is empty."""

    index: int
    pieces: NDArray[np.int32]
    corner: Ints
    """The indices of `pieces[0, 0]` along the slice's two axes."""


def measure_voxels(voxels: Voxels) -> Size:
    """Measure one structure of a mask."""
    if len(voxels.runs) == 0:
        return Size(frozenset({Flag.EMPTY}))
    if voxels.grid is None:  # the reader's flag says why
        return Size(frozenset(), n_slices=len(np.unique(voxels.runs[:, 0])))
    stack = trace(voxels.runs, voxels.grid)
    return Size(
        flags=_flags(stack),
        n_slices=len(stack.planes.heights_mm),
        slice_spacing_mm=round(float(stack.slabs.thickness_mm[0]), SPACING_DECIMALS),
        spacing_source=SpacingSource.PIXEL_PLANES,
        volume_cm3=voxels.count * voxels.grid.voxel_cm3,
        max_diameter_mm=max_diameter(stack.outline.columns_mm.T),
        ibsi_diameter_mm=_ibsi_diameter_mm(voxels.runs, voxels.grid),
        stack=stack,
    )


def fingerprint(voxels: Voxels) -> str:
    """Give a contour hash to voxels that cannot be traced."""
    return hashlib.sha256(voxels.runs.astype("<i4").tobytes()).hexdigest()[:_HASH_DIGITS]


def trace(runs: Runs, grid: Grid) -> Stack:
    """Draw outlines through the centres of the exposed voxel faces, within each slice."""
    axis = _slice_axis(grid)
    in_plane_axes = [other for other in range(3) if other != axis]
    normal = _normal(*grid.steps_mm[in_plane_axes])
    rise_mm = float(grid.steps_mm[axis] @ normal)

    indices = []
    counts = []
    pieces = []
    slice_of_contour = []
    for section in _sections(runs, piece_of_run(runs), axis):
        points, section_counts, section_pieces = _contours(section)
        indices.append(np.insert(points + section.corner, axis, section.index, axis=1))
        counts.append(section_counts)
        pieces.append(section_pieces)
        slice_of_contour.append(np.full(len(section_counts), section.index))
    outline = Outline(grid.position_mm(np.concatenate(indices)), np.concatenate(counts))

    # Planes go from low to high, whichever way the file counts its slices.
    levels, plane_of_contour = np.unique(np.concatenate(slice_of_contour) * np.sign(rise_mm), return_inverse=True)
    planes = Planes(grid.origin_mm @ normal + levels * abs(rise_mm), plane_of_contour)
    slabs = Slabs(np.full(len(levels), abs(rise_mm)), joined=np.diff(levels) == 1)
    return Stack(outline, basis_for(normal), planes, slabs, np.concatenate(pieces))


def _slice_axis(grid: Grid) -> int:
    """Choose the axis of widest spacing or, in a tie, the one nearest to the line from head to foot."""
    spacings_mm = np.linalg.norm(grid.steps_mm, axis=1)
    is_widest = spacings_mm >= (1 - _EQUAL_SPACING_SHARE) * spacings_mm.max()
    cosines_to_z = np.abs(grid.steps_mm[:, 2]) / spacings_mm
    return int(np.argmax(np.where(is_widest, cosines_to_z, -1)))


def _normal(first_mm: Floats, second_mm: Floats) -> Floats:
    """Give the unit normal of two vectors. As for contours, its largest component is positive."""
    normal = np.cross(first_mm, second_mm)
    largest_component = normal[np.abs(normal).argmax()]
    return np.asarray(normal / np.linalg.norm(normal) * np.sign(largest_component))


def _sections(runs: Runs, pieces: Ints, axis: int) -> Iterator[_Section]:
    """Paint each slice across an axis that has voxels, one at a time."""
    if axis == _COLUMN_AXIS:
        for column in range(runs[:, 2].min(), runs[:, 3].max()):
            is_cut = (runs[:, 2] <= column) & (column < runs[:, 3])
            if is_cut.any():
                slices, rows = runs[is_cut, :2].T
                yield _painted(column, slices, rows, rows + 1, pieces[is_cut])
        return
    order = np.argsort(runs[:, axis], kind="stable")
    indices, firsts = np.unique(runs[order, axis], return_index=True)
    for index, members in zip(indices, np.split(order, firsts[1:]), strict=True):
        yield _painted(int(index), runs[members, 1 - axis], runs[members, 2], runs[members, 3], pieces[members])


def _painted(index: int, rows: Runs, starts: Runs, stops: Runs, pieces: Ints) -> _Section:
    corner = np.array([rows.min() - 1, starts.min() - 1], dtype=np.int64)
    changes = np.zeros((rows.max() - corner[0] + 2, stops.max() - corner[1] + 1), dtype=np.int32)
    changes[rows - corner[0], starts - corner[1]] += pieces + 1
    changes[rows - corner[0], stops - corner[1]] -= pieces + 1
    return _Section(index, np.cumsum(changes, axis=1, dtype=np.int32), corner)


def _contours(section: _Section) -> tuple[Floats, Ints, Ints]:
    """Trace one slice. Gives the points as row and column, each contour's number of points, and its piece."""
    tracer = contourpy.contour_generator(z=section.pieces > 0, line_type=contourpy.LineType.ChunkCombinedOffset)
    # The points as x and y, and where each contour starts. Each is a list of one array.
    lines: Any = tracer.lines(0.5)
    points = np.asarray(lines[0][0])[:, ::-1]
    bounds = np.asarray(lines[1][0], dtype=np.int64)

    # A point lies between two voxels, of which one is empty.
    first_points = points[bounds[:-1]]
    before = section.pieces[*np.floor(first_points).astype(int).T]
    after = section.pieces[*np.ceil(first_points).astype(int).T]
    pieces = np.maximum(before, after).astype(np.int64) - 1
    without_closing_points = np.delete(points, bounds[1:] - 1, axis=0)
    return without_closing_points, np.diff(bounds) - 1, pieces


def _ibsi_diameter_mm(runs: Runs, grid: Grid) -> float:
    """Find the largest distance between two centres of voxel faces. Its ends belong to the ends of runs."""
    ends = np.concatenate([runs[:, :3], runs[:, [0, 1, 3]] - [0, 0, 1]])
    centres_mm = grid.position_mm(ends.astype(float))
    # By the triangle inequality, only voxels far from the middle can hold an end.
    radii_mm = np.linalg.norm(centres_mm - (centres_mm.min(axis=0) + centres_mm.max(axis=0)) / 2, axis=1)
    longest_step_mm = np.linalg.norm(grid.steps_mm, axis=1).max()
    centres_mm = centres_mm[radii_mm + radii_mm.max() + longest_step_mm >= max_diameter(centres_mm)]
    half_steps_mm = np.concatenate([grid.steps_mm, -grid.steps_mm]) / 2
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
