"""How thick each slice is, from the planes alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cohortdb.geometry.outline import Bools, Floats, Ints
from cohortdb.geometry.planes import JITTER_MM, cluster

OWN_PLANES_NEEDED = 4
MISSING_SLICE = 1.5
"""A gap of this many spacings has room for a slice."""

WIDEST_SLICE = 5.0
"""A gap of more spacings than this is never taken for a thicker slice."""


@dataclass(frozen=True, eq=False)
class Slabs:
    """The thickness of each plane's slice, and whether each touches the next."""

    thickness_mm: Floats
    joined: Bools


@dataclass(frozen=True, eq=False)
class Scan:
    """The planes of all structures in one frame of reference and orientation."""

    structures: Sequence[Floats]

    @cached_property
    def gaps_mm(self) -> Floats:
        return np.concatenate([np.diff(heights) for heights in self.structures])

    @cached_property
    def usual_gap_mm(self) -> float | None:
        return usual_gap(self.gaps_mm)

    @cached_property
    def heights_mm(self) -> Floats:
        heights = np.concatenate(self.structures)
        labels = cluster(heights)
        return np.bincount(labels, heights) / np.bincount(labels)

    @cached_property
    def varying_steps_mm(self) -> Floats | None:
        """Where the thickness changes: the step below each plane and above the last, NaN where unknown."""
        gaps = np.diff(self.heights_mm)
        is_spanned = np.zeros(len(gaps), dtype=bool)
        for heights in self.structures:
            index = self.index_of(heights)
            is_next = np.diff(index) == 1
            if is_next[_repeats(np.diff(heights))].all():  # one that skips slices says nothing of their thickness
                is_spanned[index[:-1][is_next]] = True
        gaps = np.where(is_spanned & (gaps <= WIDEST_SLICE * (self.usual_gap_mm or 0)), gaps, np.nan)
        repeats, (below, above) = _repeats(gaps), _neighbours(gaps)
        if not repeats.any() or _alike(gaps[repeats], gaps[repeats][0]).all():
            return None
        is_transition = (gaps - below) * (gaps - above) < 0
        return np.pad(np.where(repeats | is_transition, gaps, np.nan), 1, constant_values=np.nan)

    def index_of(self, heights_mm: Floats) -> Ints:
        return np.searchsorted((self.heights_mm[1:] + self.heights_mm[:-1]) / 2, heights_mm)


def usual_gap(gaps_mm: Floats, *, at_least: int = 1) -> float | None:
    """The mean of the largest group of like gaps, if it has enough of them."""
    if not len(gaps_mm):
        return None
    gaps = np.sort(gaps_mm)
    slack = _slack_mm(gaps)
    first, last = np.searchsorted(gaps, gaps - slack), np.searchsorted(gaps, gaps + slack, side="right")
    best = (last - first).argmax()
    return float(gaps[first[best] : last[best]].mean()) if last[best] - first[best] >= at_least else None


def choose_spacing(heights_mm: Floats, scan: Scan, stated_mm: float | None) -> tuple[float | None, str | None]:
    """A structure's spacing, and where it came from."""
    own = usual_gap(np.diff(heights_mm), at_least=2) if len(heights_mm) >= OWN_PLANES_NEEDED else None
    if stated_mm and not (own and own < 0.9 * stated_mm):  # planes cannot be closer than their pixel planes
        return stated_mm, "pixel_planes"
    if own:
        return own, "own_planes"
    return scan.usual_gap_mm, "frame" if scan.usual_gap_mm else None


def slabs(heights_mm: Floats, spacing_mm: float, scan: Scan | None) -> Slabs:
    """Each slice reaches halfway to its neighbours, and as far again where it has none."""
    gaps = np.diff(heights_mm)
    is_usual = _alike(gaps, spacing_mm)
    steps = np.where(is_usual, spacing_mm, np.where(gaps < MISSING_SLICE * spacing_mm, gaps, np.nan))
    below, above = np.insert(steps, 0, np.nan), np.append(steps, np.nan)
    joined = ~np.isnan(steps)
    if scan and scan.varying_steps_mm is not None:
        index = scan.index_of(heights_mm)
        is_next = np.diff(index) == 1
        if is_next[is_usual].all():  # otherwise it was drawn on some slices only, and keeps its own spacing
            scan_below, scan_above = scan.varying_steps_mm[index], scan.varying_steps_mm[index + 1]
            joined = is_next & (joined | ~np.isnan(scan_above[:-1]))
            below, above = _first_known(scan_below, below), _first_known(scan_above, above)
    thickness = (_first_known(below, above) + _first_known(above, below)) / 2
    return Slabs(_first_known(thickness, spacing_mm), joined)


def _neighbours(gaps_mm: Floats) -> tuple[Floats, Floats]:
    padded = np.concatenate([[np.nan], gaps_mm, [np.nan]])
    return padded[:-2], padded[2:]


def _repeats(gaps_mm: Floats) -> Bools:
    below, above = _neighbours(gaps_mm)
    return _alike(gaps_mm, below) | _alike(gaps_mm, above)


def _first_known(values: Floats, otherwise: Floats | float) -> Floats:
    return np.where(np.isnan(values), otherwise, values)


def _slack_mm(gaps_mm: Floats | float) -> Floats:
    # Positions rounded to 0.1 mm turn 0.625 into 0.6 and 0.7.
    return np.asarray(np.clip(JITTER_MM, 0.05 * gaps_mm, 0.2 * gaps_mm))


def _alike(gaps_mm: Floats, others_mm: Floats | float) -> Bools:
    return np.abs(gaps_mm - others_mm) <= _slack_mm(others_mm)
