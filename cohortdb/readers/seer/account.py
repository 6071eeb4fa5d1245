"""Keeping account of what became of each line of a registry file."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from cohortdb.errors import InputError

# With more unreadable lines than both of these, the export is at fault, and leaving them out would bias it.
TOLERATED_SHARE = 0.01
TOLERATED_LINES = 3

_LINES_LISTED = 5


class LeftOut(StrEnum):
    """Why a readable line gave no cases. The summary of an ingest shows these words."""

    REMARK = "empty or a remark"
    TOTAL = "a total of other rows"
    COUNT_NOT_SHOWN = "count not shown"
    NO_CASES = "no cases"


class UnreadableLine(NamedTuple):
    """A line that could not be read. The cause never quotes its content."""

    line: int
    cause: str


@dataclass
class Account:
    """What became of the lines: each was kept, left out or unreadable."""

    n_kept: int = 0
    left_out: Counter[LeftOut] = field(default_factory=Counter)
    unreadable: list[UnreadableLine] = field(default_factory=list)

    @property
    def n_read(self) -> int:
        """The number of lines so far."""
        return self.n_kept + self.left_out.total() + len(self.unreadable)

    def unreadable_text(self) -> str:
        """Describe the first unreadable lines, and count the rest."""
        first_lines = sorted(self.unreadable)[:_LINES_LISTED]
        phrases = [f"line {line} {cause}" for line, cause in first_lines]
        n_more = len(self.unreadable) - len(first_lines)
        if n_more:
            phrases.append(f"and {n_more:,} more")
        return "; ".join(phrases)

    def check(self, *, tolerant: bool) -> None:
        """Refuse the file if any line is unreadable or, when tolerant, if more than a few are."""
        n_tolerated = 0.0
        if tolerant:
            n_tolerated = max(TOLERATED_LINES, TOLERATED_SHARE * self.n_read)
        if len(self.unreadable) > n_tolerated:
            raise InputError(
                f"{self.unreadable_text()}. Export it again with SEER's own labels, and with quotes around fields "
                "that contain the separator. To keep a column that has your own labels, rename it"
            )
