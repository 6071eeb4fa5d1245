"""A patient's GTVs, and their overlaps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from cohortdb.geometry.overlap import Solid

RIVAL_DICE = 0.5
"""Two outlines of one scan with at least this Dice coefficient are outlines of one lesion."""

OVERLAPPING_SHARE = 0.1
"""Two outlines overlap if they share at least this much of the smaller one. Neighbours that touch share less."""

_ROUNDING = 1e-9


class Time(NamedTuple):
    """When a scan was made. A day counts from any start, and only where the date is unknown."""

    study_date: date | None
    day: int | None

    @property
    def order(self) -> tuple[date, float]:
        """Sorts dates first, then days, then an unknown time."""
        return self.study_date or date.max, math.inf if self.day is None else self.day

    def days_since(self, start: "Time") -> int | None:
        """Count the days since another time. None unless both are dates, or both are days."""
        if self.study_date and start.study_date:
            return (self.study_date - start.study_date).days
        if self.day is not None and start.day is not None:
            return self.day - start.day
        return None


@dataclass(frozen=True, eq=False)
class Gtv:
    """One outline of a tumour, or a table's row about it."""

    structure_id: str
    structure_set_id: str
    set_rank: int
    """Its set's place in the order of sets. Sets can tie."""
    roi_number: int
    name: str
    """In lower case."""
    contour_hash: str
    study_date: date | None
    day: int | None
    frame: str | None
    """Its frame of reference, or its mask's grid. Coordinates can be compared within one."""
    is_plain_mask: bool
    """Whether it is from a NIfTI, NRRD or MHA file, which has a grid in place of a frame of reference."""
    is_listed: bool
    is_primary: bool
    is_picked: bool
    has_gone: bool
    volume_cm3: float | None
    diameter_mm: float | None
    centre_mm: Sequence[float] | None

    @property
    def time(self) -> Time:
        return Time(self.study_date, None if self.study_date else self.day)

    @property
    def set_order(self) -> tuple[object, ...]:
        """Sorts rival outlines: by their sets, and within one set the largest primary first."""
        sizes = (-(self.volume_cm3 or 0), -(self.diameter_mm or 0))
        return self.set_rank, self.structure_set_id, not self.is_primary, sizes, self.roi_number, self.structure_id


class Overlaps:
    """Compares the GTVs of one patient in space. It unpacks only those that lie near another."""

    def __init__(self, packed_outlines: Mapping[str, bytes]) -> None:
        self._packed_outlines = packed_outlines
        self._solids: dict[str, Solid] = {}
        self._measured: dict[frozenset[str], tuple[float, float]] = {}

    def are_rivals(self, one: Gtv, other: Gtv) -> bool:
        """Tell whether two GTVs are so alike that they outline one lesion."""
        dice, _ = self._measure(one, other)
        return dice >= RIVAL_DICE - _ROUNDING

    def overlap(self, one: Gtv, other: Gtv) -> bool:
        """Tell whether two GTVs share more than a border."""
        _, share_of_smaller = self._measure(one, other)
        return share_of_smaller >= OVERLAPPING_SHARE

    def share_place(self, one: Gtv, other: Gtv) -> bool:
        """Tell whether GTVs of two scans overlap, within one frame of reference."""
        return one.frame is not None and one.frame == other.frame and self.overlap(one, other)

    def _measure(self, one: Gtv, other: Gtv) -> tuple[float, float]:
        if one.contour_hash == other.contour_hash:
            return 1, 1
        if not (one.centre_mm and other.centre_mm and one.diameter_mm and other.diameter_mm):
            return 0, 0
        # No point of a tumour is farther from its centre than its diameter.
        if math.dist(one.centre_mm, other.centre_mm) > one.diameter_mm + other.diameter_mm:
            return 0, 0
        pair = frozenset([one.structure_id, other.structure_id])
        if pair not in self._measured:
            self._measured[pair] = self._solid(one).overlap(self._solid(other))
        return self._measured[pair]

    def _solid(self, gtv: Gtv) -> "Solid":
        from cohortdb.geometry import Stack  # most patients have one GTV, and need no geometry
        from cohortdb.geometry.overlap import Solid

        if gtv.structure_id not in self._solids:
            self._solids[gtv.structure_id] = Solid(Stack.unpack(self._packed_outlines[gtv.structure_id]))
        return self._solids[gtv.structure_id]
