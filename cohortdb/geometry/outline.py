"""The closed contours of one structure, held end to end so that every operation is vectorised."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
ScalarT = TypeVar("ScalarT", bound=np.generic)

STEPS_PER_MM = 1000
"""Points are compared and stored to the micrometre."""

_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], dtype=np.uint64)


@dataclass(frozen=True, eq=False)
class Outline:
    """Polygons in patient coordinates: `points_mm` is (n, 3), and `counts` gives the points in each."""

    points_mm: Floats
    counts: Ints

    @classmethod
    def of(cls, contours: Sequence[ArrayLike]) -> Self:
        """From one (n, 3) array per contour."""
        arrays = [np.asarray(contour, dtype=float).reshape(-1, 3) for contour in contours]
        points = np.concatenate([np.empty((0, 3)), *arrays])
        if not np.isfinite(points).all():
            raise ValueError("contours must have finite coordinates")
        return cls(points, np.array([len(array) for array in arrays if len(array)], dtype=np.int64))

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def columns_mm(self) -> Floats:
        """The points as (3, n), in which arithmetic on one coordinate is several times faster."""
        return np.ascontiguousarray(self.points_mm.T)

    @cached_property
    def bounds_mm(self) -> tuple[Floats, Floats]:
        return self.columns_mm.min(axis=1), self.columns_mm.max(axis=1)

    @cached_property
    def steps(self) -> Ints:
        """`columns_mm` in whole micrometres."""
        return np.rint(self.columns_mm * STEPS_PER_MM).astype(np.int64)

    @cached_property
    def area_vectors_mm2(self) -> Floats:
        """Each polygon's normal, as long as its signed area (Newell's method); shape (contours, 3)."""
        x, y, z = self.columns_mm
        next_x, next_y, next_z = self.following(self.columns_mm)
        products = (y * next_z - z * next_y, z * next_x - x * next_z, x * next_y - y * next_x)
        return np.asarray(np.column_stack([self.sum_by_contour(each) for each in products]) / 2)

    @cached_property
    def edge_hashes(self) -> NDArray[np.uint64]:
        """A hash of each edge that ignores its direction; zero where an edge has no length."""
        x, y, z = self.steps.view(np.uint64)
        point = x * _MIXERS[0] + y * _MIXERS[1] + z * _MIXERS[2]
        point ^= point >> np.uint64(31)
        point = (point * _MIXERS[0] ^ point >> np.uint64(17)) << np.uint64(1) | np.uint64(1)
        following = self.following(point)
        return np.where(point == following, np.uint64(0), point * following)

    @property
    def fingerprint(self) -> str:
        """The same for the same polygons, whatever their order, winding and start vertex."""
        return f"{int(self.edge_hashes.sum()):016x}"

    def following(self, values: NDArray[ScalarT]) -> NDArray[ScalarT]:
        """For each point (last axis), the value at the next point around its polygon."""
        shifted = np.empty_like(values)
        shifted[..., :-1] = values[..., 1:]
        shifted[..., self.starts + self.counts - 1] = values[..., self.starts]
        return shifted

    def sum_by_contour(self, values: NDArray[ScalarT]) -> NDArray[ScalarT]:
        return np.add.reduceat(values, self.starts)

    def range_by_contour(self, values: Floats) -> tuple[Floats, Floats]:
        return np.minimum.reduceat(values, self.starts), np.maximum.reduceat(values, self.starts)

    def select(self, keep: Bools) -> Self:
        if keep.all():
            return self
        return type(self)(self.points_mm[np.repeat(keep, self.counts)], self.counts[keep])

    def contours(self) -> list[Floats]:
        return np.split(self.points_mm, self.starts[1:])


def cleaned(outline: Outline) -> tuple[Outline, set[str]]:
    """Without contours that enclose nothing, and with a contour that was drawn twice kept once."""
    if not len(outline.counts):
        return outline, set()
    is_polygon = outline.sum_by_contour((outline.edge_hashes > 0).astype(np.int64)) >= 3
    is_first = np.zeros_like(is_polygon)
    is_first[np.unique(outline.sum_by_contour(outline.edge_hashes), return_index=True)[1]] = True
    found = {"degenerate_contour": ~is_polygon, "duplicate_contour": is_polygon & ~is_first}
    return outline.select(is_polygon & is_first), {flag for flag, where in found.items() if where.any()}
