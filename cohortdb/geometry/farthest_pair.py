"""Finding the farthest pair among very many points, by branch and bound.

Nearby points are put in boxes, and nearby boxes in larger boxes. Two boxes are opened only if they could hold
a pair that is farther apart than the best pair so far. Points are the columns of (2, n) or (3, n) arrays.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cohortdb.geometry.outline import Bools, Floats, Ints

ROUNDING_MARGIN = 1 - 1e-12
"""A lower bound is multiplied by this, so that rounding cannot rule out the true answer."""

_CHILDREN_PER_BOX = 4
_MOST_TOP_BOXES = 16
_PAIRS_PER_BATCH = 4096

_HALF_BITS = 10
"""A coordinate is sorted as an integer of twice this many bits."""

# Each number of `_HALF_BITS` bits, with two zeros between its bits. Reading binary digits as octal does that.
_SPREAD_BITS = np.array([int(f"{value:b}", 8) for value in range(2**_HALF_BITS)])


@dataclass(frozen=True, eq=False)
class _Level:
    """The boxes on one level of a tree. On level 0, each box is a single point."""

    low_corners: Floats
    high_corners: Floats
    max_squared_radii: Floats
    """For each box, the largest squared distance of its points from the origin."""
    sample_points: Ints
    """For each box, the index of one of its points."""

    @property
    def n_boxes(self) -> int:
        return len(self.sample_points)


class _Batch(NamedTuple):
    """Pairs of boxes to examine. Pair k is `left_boxes[k]` of the left tree and `right_boxes[k]` of the right one."""

    left_level: int
    right_level: int
    left_boxes: Ints
    right_boxes: Ints

    def select(self, pairs: Bools | slice) -> "_Batch":
        return _Batch(self.left_level, self.right_level, self.left_boxes[pairs], self.right_boxes[pairs])


def squared_lengths(columns: Floats) -> Floats:
    """Give the squared length of each column."""
    return np.asarray(np.einsum("i...,i...->...", columns, columns))


def search_farthest_pair(left_points: Floats, right_points: Floats, known_distance: float) -> tuple[int, int]:
    """Find the indices of the left and the right point that are farthest apart.

    Some pair must be at least `known_distance` apart. The search goes depth first, so that it needs little memory.
    """
    centre = _tight_centre(right_points)
    left_points = left_points - centre
    right_points = right_points - centre
    left_tree = _build_tree(left_points)
    right_tree = _build_tree(right_points)

    best_pair = (0, 0)
    best_squared = known_distance**2 * ROUNDING_MARGIN
    pending = [_top_pairs(left_tree, right_tree)]
    while pending:
        batch = pending.pop()
        left = left_tree[batch.left_level]
        right = right_tree[batch.right_level]

        # Try one point from each box.
        left_samples = left.sample_points[batch.left_boxes]
        right_samples = right.sample_points[batch.right_boxes]
        squared = squared_lengths(left_points.take(left_samples, axis=1) - right_points.take(right_samples, axis=1))
        farthest = squared.argmax()
        if squared[farthest] > best_squared:
            best_squared = squared[farthest]
            best_pair = (int(left_samples[farthest]), int(right_samples[farthest]))

        if batch.left_level > 0 or batch.right_level > 0:
            could_be_farther = _squared_bounds(left, right, batch) > best_squared
            promising = batch.select(could_be_farther)
            opened = _open_larger_boxes(promising, left_tree, right_tree)
            pending += _split(opened)
    return best_pair


def _tight_centre(points: Floats) -> Floats:
    """Give the centre of the best-fitting sphere, or the origin if the points lie closer around that."""
    squared_radii = squared_lengths(points)
    # A sphere about c is linear in its unknowns: |p|² = 2 p·c + constant.
    terms = np.vstack([2 * points, np.ones_like(squared_radii)])
    solution = np.linalg.lstsq(terms @ terms.T, terms @ squared_radii)[0]
    centre = np.asarray(solution[:-1, None], dtype=float)
    if squared_lengths(points - centre).max() < squared_radii.max():
        return centre
    return np.zeros_like(centre)


def _build_tree(points: Floats) -> list[_Level]:
    """Build the levels of boxes, from the single points up to a few large boxes."""
    order = _z_order(points)
    ordered = points[:, order]
    level = _Level(ordered, ordered, squared_lengths(ordered), order)
    tree = [level]
    while level.n_boxes > _MOST_TOP_BOXES:
        first_children = np.arange(0, level.n_boxes, _CHILDREN_PER_BOX)
        level = _Level(
            low_corners=np.minimum.reduceat(level.low_corners, first_children, axis=1),
            high_corners=np.maximum.reduceat(level.high_corners, first_children, axis=1),
            max_squared_radii=np.maximum.reduceat(level.max_squared_radii, first_children),
            sample_points=level.sample_points[first_children],
        )
        tree.append(level)
    return tree


def _z_order(points: Floats) -> Ints:
    """Order the points along a Z-curve, which keeps nearby points together. It interleaves the bits of x, y and z."""
    extent = float(np.ptp(points))
    if extent == 0:
        extent = 1
    last_cell = 2 ** (2 * _HALF_BITS) - 1
    cells = ((points - points.min()) * (last_cell / extent)).astype(np.int64)
    high_bits = _SPREAD_BITS[cells >> _HALF_BITS]
    low_bits = _SPREAD_BITS[cells & (2**_HALF_BITS - 1)]
    spread_bits = (high_bits << (3 * _HALF_BITS)) | low_bits
    interleaved = sum(bits << axis for axis, bits in enumerate(spread_bits))
    return np.argsort(interleaved)


def _top_pairs(left_tree: list[_Level], right_tree: list[_Level]) -> _Batch:
    """Pair every top box of one tree with every top box of the other."""
    grid = np.indices((left_tree[-1].n_boxes, right_tree[-1].n_boxes))
    return _Batch(len(left_tree) - 1, len(right_tree) - 1, grid[0].ravel(), grid[1].ravel())


def _squared_bounds(left: _Level, right: _Level, batch: _Batch) -> Floats:
    """Give, for each pair of boxes, an upper bound on the squared distance between their points p and q."""
    left_low = left.low_corners.take(batch.left_boxes, axis=1)
    left_high = left.high_corners.take(batch.left_boxes, axis=1)
    right_low = right.low_corners.take(batch.right_boxes, axis=1)
    right_high = right.high_corners.take(batch.right_boxes, axis=1)
    by_corners = squared_lengths(np.maximum(left_high - right_low, right_high - left_low))

    # On round shapes the corners rule out little, and |p - q|² = 2|p|² + 2|q|² - |p + q|² gives a tighter bound.
    smallest_sum = np.maximum(np.maximum(left_low + right_low, -left_high - right_high), 0)
    squared_radii = left.max_squared_radii[batch.left_boxes] + right.max_squared_radii[batch.right_boxes]
    by_radii = 2 * squared_radii - squared_lengths(smallest_sum)
    return np.minimum(by_corners, by_radii)


def _open_larger_boxes(batch: _Batch, left_tree: list[_Level], right_tree: list[_Level]) -> _Batch:
    """Go one level down on the side that is on the higher level. Each pair becomes one pair for each child."""
    if batch.left_level >= batch.right_level:
        level = batch.left_level - 1
        left_boxes = _children(batch.left_boxes, left_tree[level])
        right_boxes = batch.right_boxes.repeat(_CHILDREN_PER_BOX)
        return _Batch(level, batch.right_level, left_boxes, right_boxes)
    level = batch.right_level - 1
    left_boxes = batch.left_boxes.repeat(_CHILDREN_PER_BOX)
    right_boxes = _children(batch.right_boxes, right_tree[level])
    return _Batch(batch.left_level, level, left_boxes, right_boxes)


def _children(boxes: Ints, level_below: _Level) -> Ints:
    """List the children of the boxes. The last box of a level may have too few, so it repeats its last child."""
    children: Ints = boxes[:, None] * _CHILDREN_PER_BOX + np.arange(_CHILDREN_PER_BOX)
    return np.minimum(children.ravel(), level_below.n_boxes - 1)


def _split(batch: _Batch) -> list[_Batch]:
    """Split a batch into batches of at most `_PAIRS_PER_BATCH` pairs."""
    starts = range(0, len(batch.left_boxes), _PAIRS_PER_BATCH)
    return [batch.select(slice(start, start + _PAIRS_PER_BATCH)) for start in starts]
