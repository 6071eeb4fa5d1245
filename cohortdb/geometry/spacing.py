"""Working out how thick each slice is, without the images.

A gap is the distance between two neighbouring planes of contours. A step is a gap that is taken as the distance
from one slice of the scan to the next. Any other gap has a slice missing from it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from cohortdb.geometry.outline import Bools, Floats, Ints
from cohortdb.geometry.planes import JITTER_MM, group_heights

OWN_PLANES_NEEDED = 4
"""A structure with fewer planes takes its spacing from all the structures of the scan."""

MISSING_SLICE = 1.5
"""A gap of this many spacings has room for another slice."""

WIDEST_SLICE = 5.0
"""A gap of more than this many spacings is never taken for a thicker slice."""

_GAPS_TO_CONFIRM = 2
"""A gap is confirmed if it occurs at least this often."""

_STATED_SPACING_SHARE = 0.9
"""A stated spacing is wrong if the structure's usual gap is less than this share of it."""

# Two gaps are alike if they differ by at most `JITTER_MM`. That limit is kept between these two shares of the gap.
_LEAST_TOLERANCE_SHARE = 0.05
_GREATEST_TOLERANCE_SHARE = 0.2


class SpacingSource(StrEnum):
    """Where a structure's slice spacing came from. The values are stored."""

    PIXEL_PLANES = "pixel_planes"
    """The file states it, in the structure's source pixel planes."""
    OWN_PLANES = "own_planes"
    """It is the usual gap between the structure's own planes."""
    FRAME = "frame"
    """It is the usual gap within all the parallel structures of the frame of reference."""


@dataclass(frozen=True)
class Spacing:
    """A structure's slice spacing, and where it came from."""

    mm: float
    source: SpacingSource


@dataclass(frozen=True, eq=False)
class Slabs:
    """The thickness of each plane's slice, NaN if unknown. `joined[k]` tells whether slice k touches slice k + 1."""

    thickness_mm: Floats
    joined: Bools


@dataclass(frozen=True, eq=False)
class Scan:
    """What the parallel structures of one frame of reference show about the slices of their scan."""

    heights_by_structure_mm: Sequence[Floats]

    @cached_property
    def gaps_mm(self) -> Floats:
        """The gaps within every structure, in one array."""
        return np.concatenate([np.diff(heights_mm) for heights_mm in self.heights_by_structure_mm])

    @cached_property
    def usual_gap_mm(self) -> float | None:
        """The most common gap. It is None if every structure lies on a single plane."""
        return usual_gap(self.gaps_mm)

    @cached_property
    def heights_mm(self) -> Floats:
        """The scan's planes, lowest first: all those on which some structure has a contour."""
        heights_mm = np.concatenate(self.heights_by_structure_mm)
        groups = group_heights(heights_mm)
        return np.bincount(groups, heights_mm) / np.bincount(groups)

    @cached_property
    def varying_steps_mm(self) -> Floats | None:
        """The step below each of the scan's planes, then the step above the last. An unknown step is NaN.

        This is None unless the thickness of the slices changes within the scan.
        """
        if self.usual_gap_mm is None:
            return None
        gaps_mm = np.diff(self.heights_mm)
        could_be_step = self._is_gap_spanned() & (gaps_mm <= WIDEST_SLICE * self.usual_gap_mm)
        gaps_mm = np.where(could_be_step, gaps_mm, np.nan)

        is_repeated = _is_repeated(gaps_mm)
        repeated_mm = gaps_mm[is_repeated]
        if len(repeated_mm) == 0 or _are_alike(repeated_mm, repeated_mm[0]).all():
            return None

        # Where thin slices meet thick ones, there is a single step of a size between the two.
        below_mm, above_mm = _neighbours(gaps_mm)
        is_transition = (gaps_mm - below_mm) * (gaps_mm - above_mm) < 0
        return _with_unknown_ends(np.where(is_repeated | is_transition, gaps_mm, np.nan))

    def index_of(self, heights_mm: Floats) -> Ints:
        """Give the index of the scan's plane that is nearest to each height."""
        midpoints_mm = (self.heights_mm[1:] + self.heights_mm[:-1]) / 2
        return np.searchsorted(midpoints_mm, heights_mm)

    def mean_gap_mm(self, heights_mm: Floats) -> float:
        """Give the mean gap between the scan's planes, over the length of a structure with these heights."""
        first_plane, last_plane = self.index_of(heights_mm[[0, -1]])
        n_gaps = max(last_plane - first_plane, 1)
        return float(np.ptp(heights_mm) / n_gaps)

    def _is_gap_spanned(self) -> Bools:
        """Tell, for each gap between the scan's planes, whether one structure has contours on both sides of it."""
        is_spanned = np.zeros(len(self.heights_mm) - 1, dtype=bool)
        for heights_mm in self.heights_by_structure_mm:
            scan_planes = self.index_of(heights_mm)
            is_to_next_plane = np.diff(scan_planes) == 1
            is_repeated = _is_repeated(np.diff(heights_mm))
            # A structure that regularly skips slices says nothing about their thickness.
            if is_to_next_plane[is_repeated].all():
                lower_planes = scan_planes[:-1]
                is_spanned[lower_planes[is_to_next_plane]] = True
        return is_spanned


def usual_gap(gaps_mm: Floats, *, at_least: int = 1) -> float | None:
    """Give the mean of the largest group of alike gaps. Give None unless that group has `at_least` gaps."""
    if len(gaps_mm) == 0:
        return None
    ordered_mm = np.sort(gaps_mm)
    tolerances_mm = _tolerance_mm(ordered_mm)
    group_starts = np.searchsorted(ordered_mm, ordered_mm - tolerances_mm)
    group_ends = np.searchsorted(ordered_mm, ordered_mm + tolerances_mm, side="right")
    largest = (group_ends - group_starts).argmax()
    group_mm = ordered_mm[group_starts[largest] : group_ends[largest]]
    if len(group_mm) < at_least:
        return None
    return float(group_mm.mean())


def confirmed_gap(gaps_mm: Floats) -> float | None:
    """Give the usual gap, or None if no gap occurs more than once."""
    return usual_gap(gaps_mm, at_least=_GAPS_TO_CONFIRM)


def choose_spacing(heights_mm: Floats, scan: Scan, stated_mm: float | None) -> Spacing | None:
    """Take a structure's spacing from the first source that has one, in the order of `SpacingSource`."""
    structure_gap_mm = None
    if len(heights_mm) >= OWN_PLANES_NEEDED:
        structure_gap_mm = confirmed_gap(np.diff(heights_mm))

    if stated_mm:
        # Contours cannot be closer together than the pixel planes that they were made from.
        is_contradicted = structure_gap_mm is not None and structure_gap_mm < _STATED_SPACING_SHARE * stated_mm
        if not is_contradicted:
            return Spacing(stated_mm, SpacingSource.PIXEL_PLANES)
    if structure_gap_mm is not None:
        return Spacing(structure_gap_mm, SpacingSource.OWN_PLANES)
    if scan.usual_gap_mm is not None:
        return Spacing(scan.usual_gap_mm, SpacingSource.FRAME)
    return None


def find_slabs(heights_mm: Floats, spacing: Spacing, scan: Scan) -> Slabs:
    """Work out the thickness of each slice of a structure.

    A slice reaches halfway to the slice below and halfway to the slice above. With a neighbour on one side only,
    it reaches equally far on the other side. With no neighbour, it is one spacing thick.
    """
    gaps_mm = np.diff(heights_mm)
    is_usual = _are_alike(gaps_mm, spacing.mm)
    steps_mm = np.where(gaps_mm < MISSING_SLICE * spacing.mm, gaps_mm, np.nan)
    steps_mm[is_usual] = spacing.mm
    joined = ~np.isnan(steps_mm)
    padded_steps_mm = _with_unknown_ends(steps_mm)
    below_mm = padded_steps_mm[:-1]
    above_mm = padded_steps_mm[1:]

    # Where the scan's thickness changes, its steps come before the structure's own.
    if spacing.source is not SpacingSource.PIXEL_PLANES and scan.varying_steps_mm is not None:
        scan_planes = scan.index_of(heights_mm)
        is_to_next_plane = np.diff(scan_planes) == 1
        # A structure that was drawn on only some of the slices keeps its own spacing.
        if is_to_next_plane[is_usual].all():
            scan_below_mm = scan.varying_steps_mm[scan_planes]
            scan_above_mm = scan.varying_steps_mm[scan_planes + 1]
            is_scan_step = ~np.isnan(scan_above_mm[:-1])
            joined = is_to_next_plane & (joined | is_scan_step)
            below_mm = _fill_unknown(scan_below_mm, below_mm)
            above_mm = _fill_unknown(scan_above_mm, above_mm)

    below_mm = _fill_unknown(below_mm, above_mm)
    above_mm = _fill_unknown(above_mm, below_mm)
    thickness_mm = _fill_unknown((below_mm + above_mm) / 2, spacing.mm)
    return Slabs(thickness_mm, joined)


def _with_unknown_ends(gaps_mm: Floats) -> Floats:
    return np.concatenate([[np.nan], gaps_mm, [np.nan]])


def _neighbours(gaps_mm: Floats) -> tuple[Floats, Floats]:
    """Give the gap below each gap, and the gap above it. They are NaN at the ends."""
    padded_mm = _with_unknown_ends(gaps_mm)
    return padded_mm[:-2], padded_mm[2:]


def _is_repeated(gaps_mm: Floats) -> Bools:
    """Tell, for each gap, whether the gap below it or the gap above it is alike."""
    below_mm, above_mm = _neighbours(gaps_mm)
    return _are_alike(gaps_mm, below_mm) | _are_alike(gaps_mm, above_mm)


def _fill_unknown(values: Floats, fallback: Floats | float) -> Floats:
    return np.where(np.isnan(values), fallback, values)


def _tolerance_mm(gaps_mm: Floats | float) -> Floats:
    # Positions that were rounded to 0.1 mm turn a spacing of 0.625 mm into gaps of 0.6 and 0.7 mm.
    least_mm = _LEAST_TOLERANCE_SHARE * gaps_mm
    greatest_mm = _GREATEST_TOLERANCE_SHARE * gaps_mm
    return np.asarray(np.clip(JITTER_MM, least_mm, greatest_mm))


def _are_alike(gaps_mm: Floats, other_gaps_mm: Floats | float) -> Bools:
    return np.abs(gaps_mm - other_gaps_mm) <= _tolerance_mm(other_gaps_mm)
