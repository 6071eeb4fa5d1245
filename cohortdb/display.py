"""How results show themselves, alike in a terminal and in a notebook."""

import html
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

Progress = Callable[[str, float, float | None], None]
"""Told what is being done, how much of it is done, and the total where known."""

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def no_progress(task: str, done: float, total: float | None) -> None:
    """The `Progress` of a caller who is not watching."""


class Note(str):
    """A remark or a next step. The command line sends it to standard error, apart from the result."""


@dataclass(frozen=True)
class Table:
    """Rows under a header. Columns of numbers are set flush right."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""

    def __str__(self) -> str:
        lines = [list(map(cell_text, row)) for row in (self.columns, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        pads = [str.rjust if self.is_numeric(i) else str.ljust for i in range(len(widths))]
        body = (
            "  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip()
            for line in lines
        )
        return "\n".join([self.title, *body] if self.title else body)

    def without_blank_columns(self) -> "Table":
        kept = [index for index in range(len(self.columns)) if any(cell_text(row[index]) for row in self.rows)]
        return Table([self.columns[i] for i in kept], [[row[i] for i in kept] for row in self.rows], self.title)

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(list(self.rows), columns=list(self.columns))

    def html(self) -> str:
        def line(tag: str, cells: Iterable[object]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell_text(c))}</{tag}>" for c in cells) + "</tr>"

        body = "".join(line("td", row) for row in self.rows)
        return f"<table><caption>{html.escape(self.title)}</caption>{line('th', self.columns)}{body}</table>"

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(r[column], Number) and not isinstance(r[column], bool) for r in self.rows)


Block = str | Note | Table


class Result(ABC):
    """What a verb returns. Subclasses are frozen dataclasses with `repr=False`."""

    @property
    def ok(self) -> bool:
        """False if part of the work failed; the command line then exits with 1."""
        return True

    @abstractmethod
    def blocks(self) -> Iterable[Block]:
        """The paragraphs, tables and notes that show this result."""

    def __repr__(self) -> str:
        return "\n\n".join(printable(str(block)) for block in self.blocks())

    def _repr_html_(self) -> str:
        return "".join(
            block.html() if isinstance(block, Table) else f'<p style="white-space: pre-wrap">{html.escape(block)}</p>'
            for block in self.blocks()
        )


@dataclass(frozen=True, repr=False)
class Listing(Result):
    """A result that is one table."""

    table: Table
    if_empty: str

    @property
    def frame(self) -> "pd.DataFrame":
        return self.table.frame()

    def blocks(self) -> Iterator[Block]:
        yield self.table if self.table.rows or not self.if_empty else self.if_empty


@dataclass(frozen=True, repr=False)
class Message(Result):
    """A result that is a sentence, and perhaps the next step."""

    text: str
    next_step: str = ""

    def blocks(self) -> Iterator[Block]:
        yield self.text
        if self.next_step:
            yield Note(self.next_step)


def printable(text: str) -> str:
    """Text from a file, without the characters that would command a terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def cell_text(value: object) -> str:
    """A value as a table shows it; a missing one is blank."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell_text, value))
    return str(value).replace("\n", " ")


def counted(n: int, noun: str, plural: str = "") -> str:
    """Such as "1 file" or "1,200 files"."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], at_most: int = 20) -> str:
    """The first of many names, and how many more there are."""
    return ", ".join(names[:at_most]) + (f" and {len(names) - at_most:,} more" if len(names) > at_most else "")
