"""Whether exact counts of cohorts that share cases would give away a small count, by adding and subtracting them.

Nobody knows which cases two registry cohorts have in common. So every sum is tried, also those that mean nothing.
"""

from collections.abc import Collection, Sequence
from itertools import product

import numpy as np

from cohortdb.stats import Floats, Histogram


def of_counts(counts_by_cohort: Sequence[Collection[int]], smallest_count: int) -> bool:
    """Tell whether a small count follows from adding or subtracting at most one count of each cohort."""
    half = len(counts_by_cohort) // 2  # the sums of two halves are far fewer than those of the whole
    first_sums = _sums(counts_by_cohort[:half])
    other_sums = _sums(counts_by_cohort[half:])
    return any(small - total in other_sums for total in first_sums for small in range(1, smallest_count))


def of_histograms(histograms: Sequence[Histogram], smallest_count: int) -> bool:
    """Tell whether a small count follows from some neighbouring bins, and the others' bins in that range of sizes."""
    for histogram in histograms:
        edges = _edges(histogram)
        starts, ends = np.triu_indices(len(edges), 1)
        counts = np.array([_n_within(other, edges[starts], edges[ends]) for other in histograms])
        for signs in product((-1, 0, 1), repeat=len(histograms)):
            sums = np.array(signs) @ counts
            if np.any((sums > 0) & (sums < smallest_count)):
                return True
    return False


def ends_of(histogram: Histogram) -> set[int]:
    """Give the counts below and above each edge, which another cohort's size limit can be set against."""
    n_below = _n_below(histogram)
    return {round(n) for n in (*n_below, *(n_below[-1] - n_below))}


def _sums(counts_by_cohort: Sequence[Collection[int]]) -> set[int]:
    sums = {0}
    for counts in counts_by_cohort:
        sums |= {total + sign * count for total in sums for count in counts for sign in (1, -1)}
    return sums


def _edges(histogram: Histogram) -> Floats:
    """Give the edges, with one more for the sizes that are known only as "at least"."""
    return np.append(histogram.edges.round(6), np.inf)


def _n_below(histogram: Histogram) -> Floats:
    return np.cumsum([0, *histogram.counts, histogram.n_open])


def _n_within(histogram: Histogram, lows: Floats, highs: Floats) -> Floats:
    """Count the cases in the bins that lie wholly within each range."""
    edges = _edges(histogram)
    n_below = _n_below(histogram)
    first_edges = np.searchsorted(edges, lows, side="left")
    last_edges = np.searchsorted(edges, highs, side="right") - 1
    return np.where(last_edges > first_edges, n_below[last_edges] - n_below[first_edges], 0)
