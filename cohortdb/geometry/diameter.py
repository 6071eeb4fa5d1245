"""The exact largest distance between two points, without trying every pair."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cohortdb.geometry.outline import Floats, Ints

_FAN = 4
_PAIRS_AT_ONCE = 4096
_PAIRS_BY_BRUTE_FORCE = 200_000
_SPREAD_BITS = np.array([int(f"{value:b}", 8) for value in range(1024)])


def max_diameter(points: ArrayLike) -> float:
    """The largest distance between two rows of an (n, 2) or (n, 3) array, in their unit."""
    return longest_chord(points)[0]


def longest_chord(points: ArrayLike) -> tuple[float, Floats]:
    """The largest distance between two rows of an (n, 2) or (n, 3) array, and those two rows."""
    columns = np.ascontiguousarray(np.asarray(points, dtype=float).T)
    first = _squares(columns - columns[:, :1]).argmax()
    second = _squares(columns - columns[:, [first]]).argmax()
    ends = columns[:, [first, second]]
    centred = columns - ends.mean(axis=1, keepdims=True)
    radii = np.sqrt(_squares(centred))
    # A longer chord has one end outside the ball on this one, and its other end far enough from the centre.
    radius = min(radii[first], radii[second]) * (1 - 1e-12)
    outside, partners = np.flatnonzero(radii >= radius), np.flatnonzero(radii + radii.max() >= 2 * radius)
    if len(outside) * len(partners) <= _PAIRS_BY_BRUTE_FORCE:
        squared = -2 * centred[:, outside].T @ centred[:, partners]
        squared += radii[partners] ** 2
        squared += radii[outside, None] ** 2
        i, j = divmod(int(squared.argmax()), len(partners))
    else:
        i, j = _search(centred[:, outside], centred[:, partners], 2 * radius)
    ends = columns[:, [outside[i], partners[j]]].T
    return float(np.linalg.norm(ends[0] - ends[1])), ends


def _squares(columns: Floats) -> Floats:
    return np.asarray(np.einsum("i...,i...->...", columns, columns))


@dataclass(frozen=True, eq=False)
class _Boxes:
    """One level of a tree over points: each box's corners, largest squared radius, and one of its points."""

    low: Floats
    high: Floats
    radius_squared: Floats
    member: Ints

    @classmethod
    def tree(cls, columns: Floats) -> list[Self]:
        """From the points themselves up to a few boxes. Z-order keeps the points of a box close together."""
        cells = ((columns - columns.min()) * ((2**20 - 1) / (np.ptp(columns) or 1))).astype(np.int64)
        spread = _SPREAD_BITS[cells >> 10] << 30 | _SPREAD_BITS[cells & 1023]
        order = np.argsort(sum(bits << axis for axis, bits in enumerate(spread)))
        points = columns[:, order]
        levels = [cls(points, points, _squares(points), order)]
        while len((top := levels[-1]).member) > _FAN**2:
            starts = np.arange(0, len(top.member), _FAN)
            low, high = np.minimum.reduceat(top.low, starts, 1), np.maximum.reduceat(top.high, starts, 1)
            levels.append(cls(low, high, np.maximum.reduceat(top.radius_squared, starts), top.member[starts]))
        return levels


def _search(these: Floats, those: Floats, at_least: float) -> tuple[int, int]:
    """Branch and bound over pairs of boxes, a batch at a time and depth first, so that memory stays small."""
    centre = _sphere_centre(those)
    these, those = these - centre, those - centre
    left, right = _Boxes.tree(these), _Boxes.tree(those)
    best_squared, best = at_least**2 * (1 - 1e-12), (0, 0)
    i, j = np.indices((len(left[-1].member), len(right[-1].member))).reshape(2, -1)
    pending = [(len(left) - 1, len(right) - 1, i, j)]
    while pending:
        a, b, i, j = pending.pop()
        p, q = left[a].member[i], right[b].member[j]
        squared = _squares(these.take(p, 1) - those.take(q, 1))
        if squared[top := squared.argmax()] > best_squared:
            best_squared, best = squared[top], (int(p[top]), int(q[top]))
        if a or b:
            promising = _bound_squared(left[a], right[b], i, j) > best_squared
            i, j = i[promising], j[promising]
            if a >= b:
                a, (i, j) = a - 1, _children(i, j, len(left[a - 1].member))
            else:
                b, (j, i) = b - 1, _children(j, i, len(right[b - 1].member))
            batches = (slice(start, start + _PAIRS_AT_ONCE) for start in range(0, len(i), _PAIRS_AT_ONCE))
            pending += [(a, b, i[batch], j[batch]) for batch in batches]
    return best


def _sphere_centre(columns: Floats) -> Floats:
    """The centre of the best-fitting sphere, if it encloses the points more tightly than the origin does."""
    squares = _squares(columns)
    rows = np.vstack([2 * columns, np.ones_like(squares)])
    centre = np.linalg.lstsq(rows @ rows.T, rows @ squares)[0][:-1, None]
    return np.asarray(centre * (_squares(columns - centre).max() < squares.max()))


def _children(parents: Ints, others: Ints, n_children: int) -> tuple[Ints, Ints]:
    children = (parents[:, None] * _FAN + np.arange(_FAN)).ravel()
    return np.minimum(children, n_children - 1), np.repeat(others, _FAN)


def _bound_squared(left: _Boxes, right: _Boxes, i: Ints, j: Ints) -> Floats:
    low, high = left.low.take(i, 1), left.high.take(i, 1)
    other_low, other_high = right.low.take(j, 1), right.high.take(j, 1)
    by_corners = _squares(np.maximum(high - other_low, other_high - low))
    # |p - q|² = 2|p|² + 2|q|² - |p + q|² is the tighter bound on round shapes, where corners prune little.
    least_sum = np.maximum(np.maximum(low + other_low, -high - other_high), 0)
    return np.minimum(by_corners, 2 * (left.radius_squared[i] + right.radius_squared[j]) - _squares(least_sum))
