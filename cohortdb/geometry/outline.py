"""The closed contours of one structure, held end to end in one array so that every operation is vectorised."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cohortdb.flags import Flag
from cohortdb.geometry.checks import checked_contours

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
ScalarT = TypeVar("ScalarT", bound=np.generic)

MM3_PER_CM3 = 1000

STEPS_PER_MM = 1000
"""Points are compared and stored to the micrometre."""

_EDGES_NEEDED = 3
"""A contour with fewer edges encloses nothing."""

# Large odd numbers that spread a coordinate over all 64 bits. Stored hashes depend on them.
_X_MIXER = np.uint64(0x9E3779B97F4A7C15)
_Y_MIXER = np.uint64(0xC2B2AE3D27D4EB4F)
_Z_MIXER = np.uint64(0x165667B19E3779F9)


@dataclass(frozen=True, eq=False)
class Outline:
    """Closed contours in patient coordinates.

    `points_mm` is (n, 3): all the points, one contour after another. `counts` is the number of points in each contour.
    """

    points_mm: Floats
    counts: Ints

    @classmethod
    def of(cls, contours: Sequence[ArrayLike]) -> Self:
        """Make an outline from one (n, 3) array in mm for each contour. There may be no contours."""
        arrays = checked_contours(contours)
        no_points = np.empty((0, 3))
        points_mm = np.concatenate([no_points, *arrays])
        counts = np.array([len(array) for array in arrays], dtype=np.int64)
        return cls(points_mm, counts)

    @cached_property
    def starts(self) -> Ints:
        """The index of each contour's first point."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def columns_mm(self) -> Floats:
        """The points as a (3, n) array, in which arithmetic on one coordinate is several times faster."""
        return np.ascontiguousarray(self.points_mm.T)

    @cached_property
    def bounds_mm(self) -> tuple[Floats, Floats]:
        """The lowest and the highest corner of the box around all the points."""
        lowest_mm = self.columns_mm.min(axis=1)
        highest_mm = self.columns_mm.max(axis=1)
        return lowest_mm, highest_mm

    @cached_property
    def steps(self) -> Ints:
        """`columns_mm` in whole micrometres."""
        return np.rint(self.columns_mm * STEPS_PER_MM).astype(np.int64)

    @cached_property
    def area_vectors_mm2(self) -> Floats:
        """A row for each contour: its normal, with its area as the length (Newell's method)."""
        x, y, z = self.columns_mm
        next_x, next_y, next_z = self.following(self.columns_mm)
        cross_products = [
            self.sum_by_contour(y * next_z - z * next_y),
            self.sum_by_contour(z * next_x - x * next_z),
            self.sum_by_contour(x * next_y - y * next_x),
        ]
        return np.asarray(np.column_stack(cross_products) / 2)

    @cached_property
    def edge_hashes(self) -> Hashes:
        """A hash of each edge, the same in both directions. It is zero only for an edge of no length."""
        start_hashes = _point_hashes(self.steps)
        end_hashes = self.following(start_hashes)
        has_no_length = start_hashes == end_hashes
        hashes = start_hashes * end_hashes
        hashes[has_no_length] = 0
        return hashes

    @property
    def fingerprint(self) -> str:
        """The contour hash. It does not depend on the contours' order, winding or first points."""
        sum_of_hashes = int(self.edge_hashes.sum())
        return f"{sum_of_hashes:016x}"

    def following(self, values: NDArray[ScalarT]) -> NDArray[ScalarT]:
        """Give, for each point, the value at the next point around its contour. Points run along the last axis."""
        last_points = self.starts + self.counts - 1
        shifted = np.empty_like(values)
        shifted[..., :-1] = values[..., 1:]
        shifted[..., last_points] = values[..., self.starts]
        return shifted

    def sum_by_contour(self, values: NDArray[ScalarT]) -> NDArray[ScalarT]:
        """Add up the values of each contour's points."""
        return np.add.reduceat(values, self.starts)

    def range_by_contour(self, values: Floats) -> Floats:
        """Give, for each contour, the highest value of its points minus the lowest."""
        lowest = np.minimum.reduceat(values, self.starts)
        highest = np.maximum.reduceat(values, self.starts)
        return np.asarray(highest - lowest)

    def select(self, is_kept: Bools) -> Self:
        """Keep only some of the contours. `is_kept` has a value for each contour."""
        if is_kept.all():
            return self
        is_point_kept = np.repeat(is_kept, self.counts)
        points_mm = self.points_mm[is_point_kept]
        counts = self.counts[is_kept]
        return type(self)(points_mm, counts)

    def contours(self) -> list[Floats]:
        """Split the points into one (n, 3) array for each contour."""
        return np.split(self.points_mm, self.starts[1:])


def cleaned(outline: Outline) -> tuple[Outline, set[Flag]]:
    """Remove the contours that enclose nothing, and exact copies of a contour. Return the rest, and the flags."""
    flags: set[Flag] = set()
    if len(outline.counts) == 0:
        return outline, flags

    has_length = outline.edge_hashes > 0
    n_edges = outline.sum_by_contour(has_length.astype(np.int64))
    is_polygon = n_edges >= _EDGES_NEEDED
    if not is_polygon.all():
        flags.add(Flag.DEGENERATE_CONTOUR)

    contour_hashes = outline.sum_by_contour(outline.edge_hashes)
    _, originals = np.unique(contour_hashes, return_index=True)
    is_original = np.zeros_like(is_polygon)
    is_original[originals] = True
    is_copy = is_polygon & ~is_original
    if is_copy.any():
        flags.add(Flag.DUPLICATE_CONTOUR)

    is_kept = is_polygon & is_original
    return outline.select(is_kept), flags


def _point_hashes(steps: Ints) -> Hashes:
    """Hash each column of a (3, n) array. Every hash is odd, so that the product of two is never zero."""
    x, y, z = steps.view(np.uint64)
    hashes: Hashes = x * _X_MIXER + y * _Y_MIXER + z * _Z_MIXER
    hashes ^= hashes >> np.uint64(31)
    hashes = (hashes * _X_MIXER) ^ (hashes >> np.uint64(17))
    return (hashes << np.uint64(1)) | np.uint64(1)
