"""The connected pieces of a structure's voxels. Voxels that touch at a corner are one piece."""

import numpy as np

from cohortdb.geometry.groups import connected_groups
from cohortdb.geometry.outline import Ints
from cohortdb.geometry.voxels import Runs, Voxels, along_one_line, whole_numbers

_LATER_NEIGHBOURS = ((0, 1), (1, -1), (1, 0), (1, 1))
"""The steps in slice and row to the rows that touch a row. The other four are these in reverse."""


def piece_of_run(runs: Runs) -> Ints:
    """Number the pieces from 0, and give the piece of each run."""
    starts, stops = along_one_line(runs)
    earlier = []
    later = []
    for slice_step, row_step in _LATER_NEIGHBOURS:
        moved_starts, moved_stops = along_one_line(runs, slice_step, row_step)
        first_touched = np.searchsorted(stops, moved_starts)
        after_last_touched = np.searchsorted(starts, moved_stops, side="right")
        earlier.append(np.repeat(np.arange(len(runs)), after_last_touched - first_touched))
        later.append(whole_numbers(first_touched, after_last_touched))
    return connected_groups(len(runs), np.concatenate(earlier), np.concatenate(later))


def split(voxels: Voxels, smallest_cm3: float, at_most: int) -> list[Voxels]:
    """Give each piece of at least this volume, the largest first."""
    assert voxels.grid
    pieces = piece_of_run(voxels.runs)
    counts = np.bincount(pieces, voxels.runs[:, 3] - voxels.runs[:, 2])
    volumes_cm3 = np.round(counts * voxels.grid.voxel_cm3, 12)  # so that exactly 0.01 is not 0.00999…
    largest_first = np.argsort(-counts, kind="stable")
    kept = largest_first[volumes_cm3[largest_first] >= smallest_cm3]
    runs_by_piece = voxels.runs[np.argsort(pieces, kind="stable")]
    bounds = np.r_[0, np.cumsum(np.bincount(pieces))]
    return [Voxels(runs_by_piece[bounds[piece] : bounds[piece + 1]], voxels.grid) for piece in kept[:at_most]]
