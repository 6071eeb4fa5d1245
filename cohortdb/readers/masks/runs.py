"""Finding the runs of equal values in a mask's rows, and keeping them by label."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cohortdb.geometry.voxels import Runs
from cohortdb.readers import limits

Indices = NDArray[np.intp]


class Stretches(NamedTuple):
    """Runs of equal values, as positions in rows that are laid end to end. None goes past the end of its row."""

    starts: Indices
    stops: Indices
    values: NDArray[Any]

    def where(self, is_kept: NDArray[np.bool_]) -> "Stretches":
        """Keep some of them."""
        kept = is_kept.nonzero()[0]
        return Stretches(self.starts[kept], self.stops[kept], self.values[kept])

    def as_runs(self, n_rows: int, n_columns: int, first_row: int = 0) -> Runs:
        """Place them in slices of this size. `first_row` counts all the rows before them, in all slices."""
        rows, columns = np.divmod(self.starts, n_columns)
        runs = np.empty((len(rows), 4), np.int32)
        runs[:, 0], runs[:, 1] = np.divmod(rows + first_row, n_rows)
        runs[:, 2] = columns
        runs[:, 3] = columns + (self.stops - self.starts)
        return runs


def stretches_of(values: NDArray[Any], n_columns: int, *, with_zeros: bool = False) -> Stretches:
    """Divide whole rows, given as one flat array, into runs of equal values."""
    bits = values.view(f"u{values.itemsize}")  # as a number, NaN would differ from itself
    is_edge = np.empty(len(values) + 1, bool)
    np.not_equal(bits[1:], bits[:-1], out=is_edge[1:-1])
    if with_zeros:
        is_edge[::n_columns] = True
    else:  # most rows are empty, and need not be told apart
        is_edge[[0, -1]] = True
        is_edge[:-1:n_columns] |= bits[::n_columns] != 0
    edges = is_edge.nonzero()[0]
    starts = edges[:-1]
    stretches = Stretches(starts, edges[1:], values[starts])
    if with_zeros:
        return stretches
    return stretches.where(stretches.values != 0)


def by_value(runs: Runs, values: NDArray[Any]) -> Iterator[tuple[Any, Runs]]:
    """Give each distinct value with its runs, which keep their order."""
    if len(values) == 0:
        return
    order = np.argsort(values, kind="stable")
    sorted_values = values[order]
    edges = (sorted_values[1:] != sorted_values[:-1]).nonzero()[0] + 1
    for indices in np.split(order, edges):
        yield values[indices[0]].item(), runs.take(indices, axis=0)


class RunStore:
    """The runs of one file by label, within the limit on their number."""

    def __init__(self) -> None:
        self._parts: dict[int, list[Runs]] = defaultdict(list)
        self._n_runs = 0

    def add(self, label: int, runs: Runs) -> None:
        """Keep more runs of a label."""
        self._n_runs += len(runs)
        limits.check_count(self._n_runs, limits.MAX_RUNS, "runs of labelled voxels")
        self._parts[label].append(runs)

    def labels(self) -> list[int]:
        """List the labels that have runs, in rising order."""
        return sorted(self._parts)

    def take(self, label: int) -> Runs:
        """Remove a label's runs, and give them in the order in which they came."""
        return np.concatenate([np.empty((0, 4), np.int32), *self._parts.pop(label, [])])
