"""Histograms of sizes, and the bins that suit a registry's diameters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats
from cohortdb.stats.checks import as_known, as_not_negative
from cohortdb.stats.sample import Sample, check_sample

EDGE_TOLERANCE_CM = 1e-9
"""Two edges that are closer than this are the same edge."""

_REGISTRY_BIN_CM = 0.5
_FIRST_REGISTRY_EDGE_CM = 0.75
_COUNT_DECIMALS = 9  # rounding to these gives an empty bin a count of exactly zero


@dataclass(frozen=True, eq=False)
class Histogram:
    """The number of sizes between each two edges.

    `n_open` more sizes are known only as "at least". They are in no bin, but count towards the total.
    """

    edges: Floats
    counts: Floats
    n_open: float = 0.0

    def __post_init__(self) -> None:
        # The class is frozen, so plain assignment cannot turn lists into arrays.
        object.__setattr__(self, "edges", _as_edges(self.edges))
        object.__setattr__(self, "counts", as_not_negative("counts", self.counts))
        as_not_negative("n_open", self.n_open)
        n_bins = len(self.edges) - 1
        if self.counts.shape != (n_bins,):
            raise BadValueError(f"{len(self.edges)} edges make {n_bins} bins. Give one count for each bin.")

    @classmethod
    def of(cls, sample: Sample, edges: Floats | None = None) -> Self:
        """Count a sample's sizes. A row that spans several bins is shared among them by length.

        By default the bins are of equal width, and their number is the largest below √N.
        """
        check_sample("sample", sample)
        if edges is None:
            n_bins = max(int(np.ceil(np.sqrt(sample.n))) - 1, 1)
            edges = np.histogram_bin_edges(sample.middles, n_bins)
        else:
            edges = _as_edges(edges)
        exact = sample.exact_rows()
        exact_counts, _ = np.histogram(exact.low, edges, weights=exact.count)
        binned = sample.closed_bins()
        shares_below_edge = np.clip((edges[:, None] - binned.low) / (binned.high - binned.low), 0, 1)
        binned_counts = np.diff(shares_below_edge @ binned.count).round(_COUNT_DECIMALS)
        n_open = float(sample.count[sample.is_open_ended].sum())
        return cls(edges, exact_counts + binned_counts, n_open)

    @property
    def centres(self) -> Floats:
        """The middle of each bin."""
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def density(self) -> Floats:
        """The share of all sizes in each bin, divided by its width."""
        return self._as_density(self.counts)

    @property
    def std_errors(self) -> Floats:
        """The Poisson error of each bin's density (Eq. 13)."""
        return self._as_density(np.sqrt(self.counts))

    def _as_density(self, counts: Floats) -> Floats:
        total = self.counts.sum() + self.n_open
        return np.asarray(counts / (total * np.diff(self.edges)))


def _as_edges(values: ArrayLike) -> Floats:
    edges = as_known("edges", values)
    if edges.ndim != 1 or len(edges) < 2 or (edges[1:] < edges[:-1]).any():
        raise BadValueError("`edges` must be two or more sizes in rising order. Give a list such as [0, 1, 2, 4].")
    return edges


def registry_edges_cm(sample: Sample) -> Floats:
    """Choose the edges of a histogram of a registry's diameters.

    Recorded sizes are often rounded to multiples of 5 mm, so the bins are 5 mm wide and centred on those. Where the
    data come in wider bins, the edges follow the data's.
    """
    check_sample("sample", sample)
    edges = _five_millimetre_edges_cm(sample)
    if len(edges) < 2:
        return np.array([sample.cut.low, sample.cut.low + _REGISTRY_BIN_CM])
    return _move_out_of_wide_bins(edges, sample)


def _five_millimetre_edges_cm(sample: Sample) -> Floats:
    cut = sample.cut
    largest_cm = np.where(sample.is_open_ended, sample.low, sample.high).max()
    grid_end_cm = max(largest_cm, _FIRST_REGISTRY_EDGE_CM) + _REGISTRY_BIN_CM - EDGE_TOLERANCE_CM
    grid_cm = np.arange(_FIRST_REGISTRY_EDGE_CM, grid_end_cm, _REGISTRY_BIN_CM)
    top_cm = cut.high
    if sample.is_open_ended.any():
        top_cm = largest_cm
    return np.unique(np.clip(np.r_[cut.low, grid_cm], cut.low, top_cm))


def _move_out_of_wide_bins(edges: Floats, sample: Sample) -> Floats:
    """Move an edge to an end of the data's own bin, if most sizes near that edge could lie on either side of it."""
    # With a zero at each end, edge i lies between entries i and i + 1.
    counts_per_cm = np.pad(Histogram.of(sample, edges).counts / np.diff(edges), 1)
    rows = sample.closed_bins()
    row_counts_per_cm = rows.count / (rows.high - rows.low)
    moved = edges.copy()
    for index, edge in enumerate(edges.tolist()):
        straddles = (rows.low < edge - EDGE_TOLERANCE_CM) & (rows.high > edge + EDGE_TOLERANCE_CM)
        straddling_per_cm = np.where(straddles, row_counts_per_cm, 0)
        nearby_per_cm = counts_per_cm[index : index + 2].mean()
        if straddling_per_cm.sum() > nearby_per_cm / 2:
            fullest = straddling_per_cm.argmax()
            is_last_edge = index == len(edges) - 1
            is_nearer_to_top = rows.high[fullest] - edge < edge - rows.low[fullest]
            if is_last_edge or is_nearer_to_top:
                moved[index] = rows.high[fullest]
            else:
                moved[index] = rows.low[fullest]
    return np.unique(moved)
