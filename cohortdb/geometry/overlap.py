"""How much two tumours overlap, whichever way their slices lie."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from cohortdb.geometry.outline import Bools, Floats
from cohortdb.geometry.sections import Geometries
from cohortdb.geometry.shape import regions_of
from cohortdb.geometry.stack import Stack

_POINTS_ACROSS = 24
"""Each slice is sampled on a square grid with this many points along each side."""

_DEPTHS = (-0.25, 0.25)
"""It is sampled at these distances from its plane, as shares of its thickness."""


class Overlap(NamedTuple):
    """The volume that two solids share, as a share of their mean volume (Dice) and of the smaller one's."""

    dice: float = 0
    share_of_smaller: float = 0


@dataclass(frozen=True, eq=False)
class Solid:
    """The space that a tumour fills: each slice's region, through the slice's thickness."""

    stack: Stack

    def overlap(self, other: "Solid") -> Overlap:
        """Measure the overlap to about 1%, by testing points of the smaller solid against the larger."""
        low_mm, high_mm = self._bounds_mm
        other_low_mm, other_high_mm = other._bounds_mm
        if (high_mm < other_low_mm).any() or (other_high_mm < low_mm).any():
            return Overlap()
        smaller, larger = sorted([self, other], key=lambda solid: (solid._volume_mm3, solid.stack.outline.fingerprint))
        points_mm, weights = smaller._sample
        if not weights.any():
            return Overlap()
        share = float(np.average(larger._contains(points_mm), weights=weights))
        return Overlap(2 * share * smaller._volume_mm3 / (smaller._volume_mm3 + larger._volume_mm3), share)

    @cached_property
    def _regions(self) -> Geometries:
        regions = regions_of(self.stack)
        shapely.prepare(regions)
        return regions

    @cached_property
    def _thickness_mm(self) -> Floats:
        return np.nan_to_num(self.stack.slabs.thickness_mm, nan=1)  # a single plane may have no known thickness

    @cached_property
    def _volume_mm3(self) -> float:
        return float(shapely.area(self._regions) @ self._thickness_mm)

    @cached_property
    def _bounds_mm(self) -> tuple[Floats, Floats]:
        low_mm, high_mm = self.stack.outline.bounds_mm
        reach_mm = np.abs(self.stack.basis[2]) * self._thickness_mm.max() / 2
        return low_mm - reach_mm, high_mm + reach_mm

    @cached_property
    def _sample(self) -> tuple[Floats, Floats]:
        """Points that fill the solid, in patient coordinates, and the volume that each stands for."""
        left, bottom, right, top = np.nan_to_num(shapely.bounds(self._regions)).T
        steps = (np.arange(_POINTS_ACROSS) + 0.5) / _POINTS_ACROSS
        planes, across, up = (grid.ravel() for grid in np.meshgrid(np.arange(len(left)), steps, steps))
        x_mm = left[planes] + across * (right - left)[planes]
        y_mm = bottom[planes] + up * (top - bottom)[planes]
        is_inside = shapely.contains_xy(self._regions[planes], x_mm, y_mm)
        planes = planes[is_inside]
        layers_mm = []
        for depth in _DEPTHS:
            heights_mm = (self.stack.planes.heights_mm + depth * self._thickness_mm)[planes]
            layers_mm.append(np.column_stack([x_mm[is_inside], y_mm[is_inside], heights_mm]))
        box_volumes_mm3 = (right - left) * (top - bottom) * self._thickness_mm
        return np.vstack(layers_mm) @ self.stack.basis, np.tile(box_volumes_mm3[planes], len(_DEPTHS))

    def _contains(self, points_mm: Floats) -> Bools:
        x_mm, y_mm, heights_mm = self.stack.basis @ points_mm.T
        plane_heights_mm = self.stack.planes.heights_mm
        planes = np.searchsorted((plane_heights_mm[1:] + plane_heights_mm[:-1]) / 2, heights_mm)
        is_in_slice = np.abs(heights_mm - plane_heights_mm[planes]) <= self._thickness_mm[planes] / 2
        return np.asarray(is_in_slice & shapely.contains_xy(self._regions[planes], x_mm, y_mm))
