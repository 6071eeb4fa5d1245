"""The distribution of the members' sizes that assumes no family: masses in cells, or the exact sizes themselves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.clusters import Clusters
from cohortdb.stats.estimate import Z_95
from cohortdb.stats.sample import Sample, check_sample

HEAP_STEP_CM = 0.5
"""Recorded sizes are often rounded to multiples of this."""

_FINE_BIN_CM = 0.11  # a bin of one millimetre, in which heaps show
_EXACT_WIDTH = 1e-9  # an exact size is a bin of this relative width
_EDGE_DECIMALS = 12  # edges that differ by rounding error are one edge
_MOST_ROWS = 5000  # the memory grows with their square
_SETTLED = 1e-13
_MOST_ITERATIONS = 20_000
_SHORTEST_JUMP = 1.01  # a jump of length 1 is the same as two plain steps
_LEAST_SHARE_KEPT = 0.01
_NO_CASES = 1e-6  # a cell with less than this many cases is empty
_FLAT = 1e-9  # a rise of the cumulative share that is only rounding error

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


@dataclass(frozen=True, eq=False)
class ModelFree:
    """The shares of the members in cells that do not overlap, in cm. Make one with `of`.

    Where a sample's bins overlap, the shares are Turnbull's estimate. They say nothing beyond a size limit.
    An open-ended bin, known only as "at least", is a cell of no width at its lower edge. Averages are then bounds.
    """

    low: Floats
    high: Floats
    mass: Floats
    holds: NDArray[np.bool_]
    """For each row of the sample and each cell, whether the cell lies in the row."""
    sample: Sample

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """Estimate the distribution of a sample of diameters in bins."""
        check_sample("sample", sample)
        if len(sample.count) > _MOST_ROWS:
            raise BadValueError(f"The sample has over {_MOST_ROWS:,} rows. Use stats.observed, or fewer bins.")
        is_top = _is_open_top(sample)
        row_low = np.where(sample.low == sample.high, sample.low * (1 - _EXACT_WIDTH), sample.low).round(_EDGE_DECIMALS)
        row_high = sample.high.round(_EDGE_DECIMALS)
        edges = np.unique(np.r_[row_low, row_high[np.isfinite(row_high)]])
        holds = (row_low[:, None] <= edges[:-1]) & (edges[1:] <= row_high[:, None]) & ~is_top[:, None]

        tops = np.unique(row_low[is_top])
        holds = np.c_[holds, (row_low[:, None] == tops) & is_top[:, None]]
        widths = np.r_[np.diff(edges), np.ones(len(tops))]
        mass = _turnbull(holds, sample.count, start=widths * holds.any(axis=0))

        is_filled = mass * sample.count.sum() > _NO_CASES * min(sample.count.min(), 1)
        low = np.r_[edges[:-1], tops][is_filled]
        high = np.r_[edges[1:], tops][is_filled]
        return cls(low, high, mass[is_filled] / mass[is_filled].sum(), holds[:, is_filled], sample)

    @property
    def n_patients(self) -> int:
        """The number of cases."""
        return self.sample.n

    @property
    def is_open(self) -> NDArray[np.bool_]:
        """For each cell, whether it is an open-ended bin."""
        return np.asarray(self.low == self.high)

    @property
    def open_from(self) -> float:
        """The size above which the distribution is unknown. It is infinite if there is no open-ended bin."""
        return float(self.low[self.is_open].min(initial=np.inf))

    @property
    def nodes(self) -> Floats:
        """Some sizes within each cell, of shape (cells, 8). `cell_means` averages a function's values at them."""
        return np.asarray(self.low[:, None] + (self.high - self.low)[:, None] * (_NODES + 1) / 2)

    def least_average(self, rising: Callable[[Floats], Real]) -> float:
        """Give the least that the average of a rising function can be: with every size at its row's lower edge."""
        return self.sample.mean(np.asarray(rising(self.sample.low)))

    def cell_means(self, at_nodes: Floats) -> Floats:
        """Average a function over each cell, given its values at `nodes`."""
        return np.asarray(at_nodes @ _WEIGHTS / 2)

    def average(self, at_nodes: Floats) -> Floats:
        """Average a function over the members, given its values at `nodes`."""
        return np.asarray(self.cell_means(at_nodes) @ self.mass)

    def influences(self, at_nodes: Floats) -> Floats:
        """Compute how far one case of each of the sample's rows moves an average."""
        deviations = self.cell_means(at_nodes) - self.average(at_nodes)[..., None]
        return np.asarray(deviations @ self._mass_shifts)

    def std_error(self, at_nodes: Floats) -> Floats:
        """Compute the standard error of an average."""
        return np.asarray(np.sqrt(self.influences(at_nodes) ** 2 @ self.sample.count))

    def cdf(self, sizes: Floats) -> Floats:
        """Compute the share of members up to each size, without smoothing. It is NaN within an open-ended bin."""
        sizes = np.asarray(sizes, dtype=float)
        closed = ~self.is_open
        parts = np.clip((sizes[..., None] - self.low[closed]) / (self.high - self.low)[closed], 0, 1)
        return np.where(sizes > self.open_from, np.nan, parts @ self.mass[closed])

    def smooth_cdf(self, sizes: Floats) -> Floats:
        """Give the share up to each size, read midway between multiples of 5 mm. It is NaN in an open-ended bin."""
        shares = np.interp(sizes, self.knots, self.cdf(self.knots))
        return np.where(np.asarray(sizes) > self.open_from, np.nan, shares)

    def quantile(self, share: float) -> float:
        """Invert `smooth_cdf`. The result is NaN if it lies within an open-ended bin."""
        shares = self.cdf(self.knots)
        if share > shares[-1] + _FLAT:
            return np.nan
        # Where the curve is flat at this share, take the middle of the flat part.
        return float(np.interp([share - _FLAT, share + _FLAT], shares, self.knots).mean())

    @cached_property
    def knots(self) -> Floats:
        """The sizes at which the cumulative share is read: 7.5, 12.5, 17.5 ... mm, or the edges of coarse bins."""
        smallest = self.low.min()
        largest = min(self.high.max(), self.open_from)
        knots = np.r_[self.low, self.high]
        if self.mass[(self.high - self.low < _FINE_BIN_CM) & ~self.is_open].sum() > self.mass[~self.is_open].sum() / 2:
            knots = np.arange(1.5 * HEAP_STEP_CM, largest, HEAP_STEP_CM)
        return np.unique(np.clip(np.r_[smallest, knots, largest], smallest, largest))

    @cached_property
    def _mass_shifts(self) -> Floats:
        """The inverse information times each row's score, of shape (cells, rows). It is 1/N where none overlap."""
        scale = np.sqrt(self.mass)  # keeps the matrix well conditioned
        scores = self.holds * scale / (self.holds @ self.mass)[:, None]
        information = scores.T @ (scores * self.sample.count[:, None])
        return np.asarray(scale[:, None] * np.linalg.pinv(information, rcond=_FLAT, hermitian=True) @ scores.T)


@dataclass(frozen=True, eq=False)
class ExactSizes:
    """Sizes that are known exactly. It has the methods of `ModelFree`, with each size as a cell of one node."""

    sizes: Floats
    patients: Clusters
    open_from = np.inf

    @property
    def n_patients(self) -> int:
        """The number of different patients."""
        return self.patients.n_patients

    @property
    def is_open(self) -> NDArray[np.bool_]:
        """False for each size."""
        return np.zeros(len(self.sizes), dtype=bool)

    @property
    def nodes(self) -> Floats:
        """The sizes, of shape (tumours, 1)."""
        return self.sizes[:, None]

    def average(self, at_nodes: Floats) -> Floats:
        """Average a function over the members, given its values at `nodes`."""
        return np.asarray(at_nodes.mean(axis=(-2, -1)))

    def influences(self, at_nodes: Floats) -> Floats:
        """Compute how far each patient moves an average, as a jackknife does. The squares sum to its variance."""
        n_of_others = np.maximum(len(self.sizes) - np.bincount(self.patients.numbers), 1)
        shifts = np.bincount(self.patients.numbers, weights=at_nodes[:, 0] - at_nodes.mean()) / n_of_others
        return np.asarray(shifts * np.sqrt(1 - 1 / self.n_patients))

    def std_error(self, at_nodes: Floats) -> Floats:
        """Compute the standard error of an average. It is widened by t / 1.96, to give Student's interval."""
        return np.asarray(np.linalg.norm(self.influences(at_nodes)) * self.patients.student_t_95 / Z_95)

    def smooth_cdf(self, sizes: Floats) -> Floats:
        """Compute the share of members up to each size. Exact sizes have no heaping to smooth, so it rises in steps."""
        return np.asarray(np.searchsorted(np.sort(self.sizes), sizes, side="right") / len(self.sizes))

    def quantile(self, share: float) -> float:
        """Interpolate between the sorted sizes."""
        return float(np.quantile(self.sizes, share))


def _is_open_top(sample: Sample) -> NDArray[np.bool_]:
    """Mark the rows that are known only as "at least", where too few others show what lies above."""
    is_open = sample.is_open_ended
    is_top = np.zeros_like(is_open)
    for edge in np.unique(sample.low[is_open])[::-1]:
        at_edge = is_open & (sample.low == edge)
        n_known_above = sample.count[~is_open & (sample.low >= edge)].sum()
        if sample.count[at_edge].sum() > n_known_above or is_top.any():
            is_top |= at_edge
    return is_top


def _turnbull(holds: NDArray[np.bool_], count: Floats, start: Floats) -> Floats:
    """Share each row's cases among its cells in proportion to their masses, until the masses settle."""
    is_wide = holds.sum(axis=1) > 1  # most rows have one cell, and need no sharing
    settled = count[~is_wide] @ holds[~is_wide] / count.sum()
    matrix = holds[is_wide].astype(float)
    shares = count[is_wide] / count.sum()

    def shared(mass: Floats) -> Floats:
        return np.asarray(settled + mass * ((shares / (matrix @ mass)) @ matrix))

    mass = start / start.sum()
    for _ in range(_MOST_ITERATIONS):
        once = shared(mass)
        if np.abs(once - mass).max() < _SETTLED:
            break
        mass = shared(_extrapolated(mass, once, shared(once)))
    return once


def _extrapolated(mass: Floats, once: Floats, twice: Floats) -> Floats:
    """Jump ahead along two steps of an iteration, by Varadhan and Roland's SQUAREM. No cell is emptied by the jump.

    Plain steps can need 100,000 iterations where a few wide rows divide a heap of sizes between them.
    """
    step = once - mass
    bend = twice - once - step
    length = float(np.linalg.norm(step)) / max(float(np.linalg.norm(bend)), _SETTLED**2)
    while length > _SHORTEST_JUMP:
        ahead = mass + 2 * length * step + length**2 * bend
        if (ahead >= _LEAST_SHARE_KEPT * twice).all():
            return np.asarray(ahead)
        length = (length + 1) / 2
    return twice
