"""A column of a cohort's members, as an analysis groups by it or adjusts for it."""

import re
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from cohortdb.cohorts.size_words import stands_for_size
from cohortdb.display import cell_text
from cohortdb.errors import NotFoundError, UsageError
from cohortdb.readers import values

MOST_LEVELS = 40

_UNKNOWN = re.compile(
    r"unk(nown)?( .*)?|.* unknown|unbekannt|inconnue?|missing|blanks?( s)?|n a|"
    r"not (known|available|collected|recorded|reported|documented|stated|assessed|done)"
)
"""Words that say that a value is unknown, as `values.words_of` spells them. "None" and "No" are values."""


@dataclass(frozen=True, eq=False)
class Variable:
    """A column's values, in the order of the table's rows. They are numbers or text, and NaN where unknown."""

    name: str
    values: "pd.Series"
    is_number: bool
    reference: str | None = field(default=None, kw_only=True)
    """The group that comes first, if it is not the first in sorted order."""

    @classmethod
    def of(cls, name: str, column: "pd.Series") -> Self:
        """Read a column. Dates become years with a fraction, and true and false become text."""
        if pd.api.types.is_datetime64_any_dtype(column):
            years = column.dt.year + (column.dt.day_of_year - 1) / (365 + column.dt.is_leap_year)
            return cls(name, years.astype(float), is_number=True)
        if pd.api.types.is_bool_dtype(column):
            return cls(name, column.map({False: "false", True: "true"}).astype(object), is_number=False)
        if pd.api.types.is_numeric_dtype(column):
            return cls(name, column.astype(float), is_number=True)
        return cls(name, column.map(_level_of_text(column)).astype(object), is_number=False)

    @property
    def caution(self) -> str | None:
        """What a reader must know if the column is itself a size."""
        if not stands_for_size(self.name):
            return None
        return f"{self.name} is defined partly or wholly by size, so a relation with size is expected."

    def as_text(self) -> Self:
        """Take each value of a number as a group."""
        if not self.is_number:
            return self
        text_of = {number: cell_text(float(number)) for number in self.values.dropna().unique()}
        return replace(self, values=self.values.map(text_of).astype(object), is_number=False)

    def levels(self) -> list[str]:
        """List the groups in sorted order. Numbers in them go by size, so that T2 comes before T10."""
        levels = self.as_text().values.dropna().unique()
        if len(levels) > MOST_LEVELS:
            raise UsageError(
                f"{self.name} has {len(levels):,} different values, but there can be at most {MOST_LEVELS} groups. "
                "Add a column with fewer values to your table."
            )
        return sorted(levels, key=lambda level: (level != self.reference, _natural_order(level)))

    def with_reference(self, name: str) -> Self:
        """Put the group of this name first. Letter case does not matter."""
        for level in self.levels():
            if level.casefold() == name.strip().casefold():
                return replace(self, reference=level)
        raise NotFoundError(f"{self.name} named", name, self.levels())


def _level_of_text(column: "pd.Series") -> dict[object, str]:
    """Give each known text its group. Spellings that differ only in letter case are one, under the commonest."""
    counts = column.value_counts()
    spelling_of: dict[str, str] = {}
    level_of: dict[object, str] = {}
    for given in sorted(counts.index, key=lambda given: (-counts[given], str(given))):
        text = str(given).strip()
        is_blank = values.is_missing(text) and text not in ("-", "–")  # the reader keeps "-" only beside "+"
        if not is_blank and not _UNKNOWN.fullmatch(values.words_of(text)):
            level_of[given] = spelling_of.setdefault(text.casefold(), text)
    return level_of


def _natural_order(text: str) -> list[tuple[float, str]]:
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", text.casefold())
    return [(float(part), "") if position % 2 else (0, part) for position, part in enumerate(parts)]
