"""A structure as voxels. It is held as runs along the rows, so its memory follows its surface and not its volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cohortdb.geometry.outline import MM3_PER_CM3, Floats, Ints

Runs = NDArray[np.int32]
"""(n, 4): each run's slice, row, first column, and the column after its last. They are sorted, and never touch."""

_SLICE_AXIS = 0
_ROW_AXIS = 1


@dataclass(frozen=True, eq=False)
class Grid:
    """Where the voxels lie, in DICOM's patient coordinates (x to the left, y to the back, z to the head)."""

    origin_mm: Floats
    """The centre of the voxel in slice 0, row 0 and column 0."""
    steps_mm: Floats
    """(3, 3): the step to the next slice, to the next row and to the next column."""

    @property
    def voxel_cm3(self) -> float:
        return abs(float(np.linalg.det(self.steps_mm))) / MM3_PER_CM3

    def position_mm(self, indices: Floats) -> Floats:
        """Convert (n, 3) indices of slice, row and column, which may be fractions."""
        return self.origin_mm + indices @ self.steps_mm


@dataclass(frozen=True, eq=False)
class Voxels:
    """The voxels of one structure."""

    runs: Runs
    grid: Grid | None
    """None if the file does not say where they lie in three dimensions."""

    @classmethod
    def union(cls, parts: Sequence[Self], grid: Grid | None) -> Self:
        """Join structures on one grid. They may overlap."""
        if len(parts) == 1:
            return cls(parts[0].runs, grid)
        runs = np.concatenate([np.empty((0, 4), np.int32), *(part.runs for part in parts)])
        return cls(merged(runs), grid)

    @property
    def count(self) -> int:
        return int((self.runs[:, 3] - self.runs[:, 2]).sum(dtype=np.int64))


def merged(runs: Runs) -> Runs:
    """Sort runs, and join those that overlap or touch."""
    if len(runs) == 0:
        return runs
    runs = runs[np.lexsort((runs[:, 2], runs[:, 1], runs[:, 0]))]
    starts, stops = along_one_line(runs)
    reach = np.maximum.accumulate(stops)
    is_first = np.r_[True, starts[1:] > reach[:-1]]
    is_last = np.r_[is_first[1:], True]
    joined = runs[is_first]
    joined[:, 3] = joined[:, 2] + (reach[is_last] - starts[is_first])
    return joined


def padded_size(runs: Runs) -> tuple[int, int]:
    """Give the rows and columns of a slice that holds any of the runs, with two or more empty ones at its end."""
    return int(runs[:, 1].max()) + 3, int(runs[:, 3].max()) + 3


def along_one_line(runs: Runs, slice_step: int = 0, row_step: int = 0) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Lay all rows end to end with gaps between them, and give where each run starts and stops on that line.

    The steps first move the runs by so many slices and rows.
    """
    n_rows, n_columns = padded_size(runs)
    slices = runs[:, 0].astype(np.int64) + slice_step
    row_starts = (slices * n_rows + runs[:, 1] + row_step) * n_columns
    return row_starts + runs[:, 2], row_starts + runs[:, 3]


def whole_numbers(starts: Ints, stops: Ints) -> Ints:
    """Count from each start up to its stop, which is left out, and give all the numbers in one array."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - np.cumsum(lengths), lengths)


def sliced_across(runs: Runs, axis: int) -> Runs:
    """Give the same voxels with this axis as the first. The two other axes keep their order."""
    if axis == _SLICE_AXIS:
        return runs
    if axis == _ROW_AXIS:
        return merged(runs[:, [1, 0, 2, 3]])

    # The new runs go from row to row. They start and stop wherever a row differs from the row before it.
    n_slices = int(runs[-1, 0]) + 1
    n_rows, n_columns = padded_size(runs)
    edges = np.sort(np.concatenate([*along_one_line(runs), *along_one_line(runs, row_step=1)]))
    rows, columns = np.divmod(whole_numbers(edges[::2], edges[1::2]), n_columns)
    new_edges = np.sort(columns * (n_slices * n_rows) + rows)
    starts = np.unravel_index(new_edges[::2], (n_columns, n_slices, n_rows))
    return np.column_stack([*starts, new_edges[1::2] % n_rows]).astype(np.int32)
