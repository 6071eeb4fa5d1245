"""A range of ages or years, and whether a case that is itself known only as a range lies within limits."""

import re
from typing import Annotated, Any, NamedTuple

import sqlalchemy as sa
from pydantic import BeforeValidator

from cohortdb.cohorts.columns import Condition

OPEN_END = 9999


class Span(NamedTuple):
    """Whole years, with both ends included."""

    first: int
    last: int

    def __str__(self) -> str:
        if self.first == self.last:
            return f"{self.first}"
        if self.last == OPEN_END:
            return f"{self.first}+"
        return f"{self.first}-{self.last}"

    def holds(self, low: sa.ColumnElement[Any], high: sa.ColumnElement[Any]) -> Condition:
        """Make the condition that a range lies inside this span. It is unknown for one that straddles an end."""
        is_inside = (low >= self.first) & (high <= self.last)
        is_outside = (high < self.first) | (low > self.last)
        return unless_straddling(is_inside, is_outside)


def unless_straddling(is_inside: Condition, is_outside: Condition) -> Condition:
    """Make a condition that is true inside, false outside, and unknown where a range is neither."""
    return sa.case((is_inside, sa.true()), (is_outside, sa.false()))


def _parse(value: object) -> object:
    if isinstance(value, list | tuple):  # as it is stored
        return value or None
    if value is None:
        return None
    parts = re.fullmatch(r"(?P<first>\d{1,4})(?:\s*[-–]\s*(?P<last>\d{1,4})|(?P<open>[+-]))?", str(value).strip())
    if parts:
        last = OPEN_END if parts["open"] else int(parts["last"] or parts["first"])
        if int(parts["first"]) <= last:
            return Span(int(parts["first"]), last)
    raise ValueError(f"It cannot be '{value}'. Write one number, a range such as 68-72, or an open range such as 85+")


OptionalSpan = Annotated[Span | None, BeforeValidator(_parse)]
