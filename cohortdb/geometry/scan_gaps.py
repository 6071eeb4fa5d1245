"""Finding the slices that the scan itself lacks, without the images.

No structure has a plane in such a gap. But neither has any between two tumours, if only they and their copies were
drawn. So it takes a witness: a structure such as the body or a lung, which plainly goes on across the gap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import shapely

from cohortdb.geometry.outline import Floats, Ints, Outline
from cohortdb.geometry.planes import Planes
from cohortdb.geometry.spacing import MISSING_SLICE, WIDEST_SLICE, Scan, Slabs

_ALIKE_SHARE = 0.5
"""Two boxes are alike if they have this share of their joint area in common."""


@dataclass(frozen=True, eq=False)
class _Drawn:
    """A structure, with the index of the scan's plane on which each of its contours lies."""

    outline: Outline
    basis: Floats
    scan_planes: Ints

    def is_on(self, *planes: int) -> bool:
        return bool(np.isin(planes, self.scan_planes).all())

    def box_on(self, plane: int) -> shapely.Polygon:
        """Give the rectangle around its contours on one plane."""
        xy_mm = self.outline.select(self.scan_planes == plane).points_mm @ self.basis[:2].T
        left, bottom = xy_mm.min(axis=0)
        right, top = xy_mm.max(axis=0)
        return shapely.box(float(left), float(bottom), float(right), float(top))


def find_scan_gaps(outlines: Sequence[Outline], planes: Sequence[Planes], basis: Floats, scan: Scan) -> Floats:
    """Give the gap below each of the scan's planes, then the one above the last. It is 0 unless slices are lacking."""
    scan_gaps_mm = np.zeros(len(scan.heights_mm) + 1)
    wide_gaps = _wide_gaps(scan)
    if not wide_gaps:
        return scan_gaps_mm
    structures = []
    for outline, its_planes in zip(outlines, planes, strict=True):
        scan_planes = scan.index_of(its_planes.heights_mm)
        structures.append(_Drawn(outline, basis, scan_planes[its_planes.of_contour]))
    for lower in wide_gaps:
        upper = lower + 1
        spanning = [structure for structure in structures if structure.is_on(lower, upper)]
        if any(_is_witness(witness, other, lower) for witness, other in permutations(spanning, 2)):
            scan_gaps_mm[upper] = scan.heights_mm[upper] - scan.heights_mm[lower]
    return scan_gaps_mm


def reach_across(slabs: Slabs, scan_planes: Ints, scan_gaps_mm: Floats) -> Slabs | None:
    """Let the slices beside a gap in the scan reach halfway across it. Give None if no slice is beside one."""
    thickness_mm = slabs.thickness_mm
    below_mm = scan_gaps_mm[scan_planes]
    above_mm = scan_gaps_mm[scan_planes + 1]
    # A structure that was drawn on only some of the slices may reach that far already.
    grows_down = (below_mm >= MISSING_SLICE * thickness_mm) & ~np.insert(slabs.joined, 0, False)
    grows_up = (above_mm >= MISSING_SLICE * thickness_mm) & ~np.append(slabs.joined, False)
    if not (grows_down.any() or grows_up.any()):
        return None
    down_mm = np.where(grows_down, below_mm, thickness_mm) / 2
    up_mm = np.where(grows_up, above_mm, thickness_mm) / 2
    is_bridged = grows_up[:-1] & (np.diff(scan_planes) == 1)
    return Slabs(down_mm + up_mm, slabs.joined | is_bridged)


def _wide_gaps(scan: Scan) -> list[int]:
    """List the scan's planes above which there is room for a few more slices."""
    if scan.usual_gap_mm is None:
        return []
    gaps_mm = np.diff(scan.heights_mm)
    inner_gaps_mm = gaps_mm[1:-1]
    spacings_mm = np.maximum(np.minimum(gaps_mm[:-2], gaps_mm[2:]), scan.usual_gap_mm)
    is_wide = (inner_gaps_mm >= MISSING_SLICE * spacings_mm) & (inner_gaps_mm <= WIDEST_SLICE * spacings_mm)
    if scan.varying_steps_mm is not None:
        is_wide &= np.isnan(scan.varying_steps_mm[2:-2])  # the others are thick slices
    return [int(index) + 1 for index in np.flatnonzero(is_wide)]


def _is_witness(witness: _Drawn, other: _Drawn, lower: int) -> bool:
    """Tell whether a structure goes on across the gap above a plane, and is no copy of another that spans it."""
    upper = lower + 1
    if not witness.is_on(lower - 1, upper + 1):  # it may have been drawn on only some slices
        return False
    # A copy with a margin within the slices ends where its original does.
    if witness.scan_planes.min() >= other.scan_planes.min() or witness.scan_planes.max() <= other.scan_planes.max():
        return False
    lower_box = witness.box_on(lower)
    upper_box = witness.box_on(upper)
    # A union can be longer, but beside the gap it looks like its part.
    if _are_alike(lower_box, other.box_on(lower)) or _are_alike(upper_box, other.box_on(upper)):
        return False
    return _are_alike(lower_box, upper_box)


def _are_alike(box: shapely.Polygon, other_box: shapely.Polygon) -> bool:
    return bool(box.intersection(other_box).area >= _ALIKE_SHARE * box.union(other_box).area)
