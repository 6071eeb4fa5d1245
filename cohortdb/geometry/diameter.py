"""The exact largest distance between two points, found without trying every pair.

Nothing here checks its arguments. Users call the functions of the same names in `cohortdb.geometry`.
"""

import math
from typing import NamedTuple

import numpy as np

from cohortdb.geometry.farthest_pair import ROUNDING_MARGIN, search_farthest_pair, squared_lengths
from cohortdb.geometry.outline import Floats, Ints

_PAIRS_BY_BRUTE_FORCE = 200_000
"""Up to this many pairs of points, trying them all is faster than a search."""

_PAIRS_WORTH_THINNING = 30_000
"""With fewer pairs, dropping points takes longer than trying them all."""

_N_RUNS = 128
"""A round of thinning divides each side's points into this many runs."""

_SLOW_THINNING = 0.6
"""Thinning stops when a round leaves more than this share of the pairs."""


class Chord(NamedTuple):
    """A straight line between two points, which are the two rows of `ends`."""

    length: float
    ends: Floats


class _Runs(NamedTuple):
    """Runs of points that follow each other, and the boxes around them. Each array has a column for each run."""

    counts: Ints
    first_points: Floats
    low_corners: Floats
    high_corners: Floats

    @classmethod
    def of(cls, columns: Floats) -> "_Runs":
        n_points = columns.shape[1]
        starts = np.arange(0, n_points, math.ceil(n_points / _N_RUNS))
        return cls(
            counts=np.append(starts[1:], n_points) - starts,
            first_points=columns.take(starts, axis=1),
            low_corners=np.minimum.reduceat(columns, starts, axis=1),
            high_corners=np.maximum.reduceat(columns, starts, axis=1),
        )


def max_diameter(points: Floats) -> float:
    """Find the largest distance between two rows of an (n, 2) or (n, 3) array, in the unit of the points."""
    return longest_chord(points).length


def longest_chord(points: Floats) -> Chord:
    """Find the two rows of an (n, 2) or (n, 3) array that are farthest apart, and their distance."""
    columns = np.ascontiguousarray(points.T)

    # Guess a long chord: go to the farthest point, and from there to the farthest point again.
    first = squared_lengths(columns - columns[:, :1]).argmax()
    second = squared_lengths(columns - columns[:, [first]]).argmax()
    middle = columns[:, [first, second]].mean(axis=1, keepdims=True)
    centred = columns - middle
    radii = np.sqrt(squared_lengths(centred))
    ball_radius = min(radii[first], radii[second]) * ROUNDING_MARGIN
    guessed_length = 2 * ball_radius

    # The guess is a diameter of a ball. A longer chord has one end outside this ball,
    # and the radii of its two ends add up to more than the guess.
    outside = np.flatnonzero(radii >= ball_radius)
    partners = np.flatnonzero(radii + radii.max() >= guessed_length)
    outside, partners = _thinned(centred, outside, partners, guessed_length)

    if len(outside) * len(partners) <= _PAIRS_BY_BRUTE_FORCE:
        # |p - q|² = -2 p·q + |q|² + |p|², with a row for each p and a column for each q.
        squared_distances = -2 * centred[:, outside].T @ centred[:, partners]
        squared_distances += radii[partners] ** 2
        squared_distances += radii[outside, None] ** 2
        i, j = divmod(int(squared_distances.argmax()), len(partners))
    else:
        i, j = search_farthest_pair(centred[:, outside], centred[:, partners], guessed_length)

    ends = columns[:, [outside[i], partners[j]]].T
    length = float(np.linalg.norm(ends[0] - ends[1]))
    return Chord(length, ends)


def _thinned(columns: Floats, left: Ints, right: Ints, known_length: float) -> tuple[Ints, Ints]:
    """Drop the indices of points that cannot be the left or the right end of the longest chord.

    Some left and right point must be at least `known_length` apart.

    Points that follow each other on a contour are close, so the box around a run of them is small. A run is dropped
    if its box is too near to every box of the other side. In each round the runs get shorter and their boxes smaller.
    """
    while (n_pairs := len(left) * len(right)) > _PAIRS_WORTH_THINNING:
        left_runs = _Runs.of(columns.take(left, axis=1))
        right_runs = _Runs.of(columns.take(right, axis=1))
        between_firsts = left_runs.first_points[:, :, None] - right_runs.first_points[:, None]
        known_length = max(known_length, np.sqrt(squared_lengths(between_firsts).max()) * ROUNDING_MARGIN)

        between_corners = np.maximum(
            left_runs.high_corners[:, :, None] - right_runs.low_corners[:, None],
            right_runs.high_corners[:, None] - left_runs.low_corners[:, :, None],
        )
        could_be_longest = squared_lengths(between_corners) >= known_length**2
        left = left[could_be_longest.any(axis=1).repeat(left_runs.counts)]
        right = right[could_be_longest.any(axis=0).repeat(right_runs.counts)]
        if len(left) * len(right) > _SLOW_THINNING * n_pairs:
            break
    return left, right
