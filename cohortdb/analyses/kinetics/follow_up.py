"""What became of each member of a cohort after its own scan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cohortdb import stats
from cohortdb.cohorts.samples import MM_PER_CM

Course = Sequence[Mapping[str, float | None]]
"""A member's `course`: a day, a volume and a diameter for each scan. Any of them can be unknown."""


class Outcome(StrEnum):
    """What became of a member. Each has exactly one outcome. The values are stored."""

    GREW = "grew"
    UNCHANGED = "unchanged"
    SHRANK = "shrank"
    VANISHED = "vanished"
    NOT_COMPARABLE = "not_comparable"
    NO_LATER_SCAN = "no_later_scan"

    @property
    def label(self) -> str:
        """The outcome as tables and figures show it."""
        return self.replace("_", " ").capitalize()


class Size(NamedTuple):
    """A lesion's volume on one day."""

    day: float
    volume_cm3: float


@dataclass(frozen=True)
class Lesion:
    """One member's course, measured in one way throughout."""

    sizes: Sequence[Size]
    """Those that are dated and above zero, in order of day."""
    is_from_diameters: bool
    """Whether the volumes are those of spheres of its diameters."""
    has_later_scan: bool
    has_vanished: bool
    """Whether its last known size is zero."""
    vanished_day: float | None
    """The day from which it was never seen again, if that scan is dated."""
    has_come_back: bool
    """Whether it was seen again after a size of zero."""

    @classmethod
    def of(cls, course: Course) -> Self:
        """Read a course. Diameters are used only where they give more than the volumes do: a rate, or any size."""
        volumes = []
        spheres = []
        zero_days: list[float | None] = []
        has_come_back = False
        for scan in course:
            day = scan["day"]
            volume_cm3 = scan["volume_cm3"]
            diameter_mm = scan["diameter_mm"]
            if volume_cm3 or diameter_mm:
                has_come_back = has_come_back or bool(zero_days)
                zero_days = []
            elif volume_cm3 == 0 or diameter_mm == 0:
                zero_days.append(day)
            if day is not None and volume_cm3:
                volumes.append(Size(day, volume_cm3))
            if day is not None and diameter_mm:
                spheres.append(Size(day, stats.SPHERE * (diameter_mm / MM_PER_CM) ** 3))
        is_from_diameters = not _gives_rate(volumes) and _gives_rate(spheres)
        if not volumes:
            is_from_diameters = bool(spheres)
        return cls(
            sizes=sorted(spheres if is_from_diameters else volumes),
            is_from_diameters=is_from_diameters,
            has_later_scan=len(course) > 1,
            has_vanished=bool(zero_days),
            vanished_day=zero_days[0] if zero_days else None,
            has_come_back=has_come_back,
        )

    @property
    def has_rate(self) -> bool:
        """Whether it has sizes on two different days."""
        return _gives_rate(self.sizes)

    @property
    def volume_ratio(self) -> float:
        """Its last volume divided by its first. NaN if it could not be followed."""
        if self.has_later_scan and self.has_vanished:
            return 0.0
        if self.has_rate:
            return self.sizes[-1].volume_cm3 / self.sizes[0].volume_cm3
        return np.nan

    def outcome(self, rate_per_day: float) -> Outcome:
        """Say what became of it, given its fitted rate."""
        if not self.has_later_scan:
            return Outcome.NO_LATER_SCAN
        if self.has_vanished:
            return Outcome.VANISHED
        if not self.has_rate:
            return Outcome.NOT_COMPARABLE
        if rate_per_day > 0:
            return Outcome.GREW
        if rate_per_day < 0:
            return Outcome.SHRANK
        return Outcome.UNCHANGED


class FollowUp:
    """The courses of all members, in the members' order."""

    def __init__(self, members: pd.DataFrame) -> None:
        self.lesions = [Lesion.of(course) for course in members["course"]]
        self.has_rate = np.array([lesion.has_rate for lesion in self.lesions], dtype=bool)
        self.patients = members["pseudonym"].to_numpy()[self.has_rate]
        """The patient of each lesion that has a rate."""

    @cached_property
    def courses(self) -> stats.Courses:
        """The sizes of the lesions that have a rate. There must be one."""
        rows = []
        for number in np.flatnonzero(self.has_rate).tolist():
            rows += [(number, *size) for size in self.lesions[number].sizes]
        return stats.Courses.of(*np.array(rows).T)

    @cached_property
    def rates_per_day(self) -> stats.Floats:
        """Each member's specific growth rate, or NaN."""
        return self._for_all_members(stats.Courses.rates_per_day)

    @cached_property
    def r_cm_per_year(self) -> stats.Floats:
        """Each member's r, or NaN."""
        return self._for_all_members(stats.Courses.r_cm_per_year)

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """Each member's outcome."""
        return [lesion.outcome(rate) for lesion, rate in zip(self.lesions, self.rates_per_day, strict=True)]

    @property
    def counts(self) -> dict[Outcome, int]:
        """The number of members with each outcome."""
        return {outcome: self.outcomes.count(outcome) for outcome in Outcome}

    @property
    def n_rates(self) -> int:
        """The number of members that have a rate."""
        return int(self.has_rate.sum())

    @property
    def n_rates_from_diameters(self) -> int:
        """The number of members whose rate rests on diameters."""
        return sum(lesion.has_rate and lesion.is_from_diameters for lesion in self.lesions)

    @property
    def n_vanished_without_rate(self) -> int:
        """The number of members that vanished before they were measured twice."""
        return sum(outcome is Outcome.VANISHED for outcome in compress(self.outcomes, ~self.has_rate))

    def _for_all_members(self, fit: Callable[[stats.Courses], stats.Floats]) -> stats.Floats:
        values = np.full(len(self.lesions), np.nan)
        if self.n_rates:
            values[self.has_rate] = fit(self.courses)
        return values


def _gives_rate(sizes: Sequence[Size]) -> bool:
    return any(size.day != sizes[0].day for size in sizes)
