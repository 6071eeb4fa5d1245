"""The exact largest distance between two points, found without trying every pair.

Nothing here checks its arguments. Users call the functions of the same names in `cohortdb.geometry`.
"""

from typing import NamedTuple

import numpy as np

from cohortdb.geometry.farthest_pair import ROUNDING_MARGIN, search_farthest_pair, squared_lengths
from cohortdb.geometry.outline import Floats

_PAIRS_BY_BRUTE_FORCE = 200_000
"""Up to this many pairs of points, trying them all is faster than a search."""


class Chord(NamedTuple):
    """A straight line between two points, which are the two rows of `ends`."""

    length: float
    ends: Floats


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
