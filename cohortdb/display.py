"""How results show themselves, alike in a terminal and in a notebook."""

import html
import io
import math
import re
import shutil
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import pandas as pd

Progress = Callable[[str, float, float | None], None]
"""Told what is being done, how much of it is done, and the total where known."""

USUAL_WIDTH = 100
"""The columns that a table may take where there is no terminal to ask."""

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_GAP = "  "


def no_progress(task: str, done: float, total: float | None) -> None:
    """Ignore progress, for a caller who is not watching."""


class Note(str):
    """A remark or a next step. The command line sends it to standard error, apart from the result."""


class Numbers(str):
    """A table's cell that shows as this text. A CSV file gives each of its numbers a column of its own."""

    parts: Mapping[str, float | None]
    """By the words that follow the column's heading. The main value has none."""
    remark: str

    def __new__(cls, text: str, parts: Mapping[str, float | None] | float | None = None, remark: str = "") -> Self:
        cell = super().__new__(cls, text)
        cell.parts = parts if isinstance(parts, Mapping) else {"": parts}
        cell.remark = remark
        return cell


@dataclass(frozen=True)
class Table:
    """Rows under a header. Columns of numbers are set flush right."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""

    def __str__(self) -> str:
        """Lay the table out for the terminal, wrapping its cells if it is too wide."""
        width = shutil.get_terminal_size((USUAL_WIDTH, 0)).columns
        lines = self.unwrapped_lines()
        if max(map(len, lines)) > width:
            lines = self._wrapped_lines(width)
        return "\n".join([self.title, *lines] if self.title else lines)

    def unwrapped_lines(self) -> list[str]:
        """Lay the table out with one line for each row, however long."""
        texts = self._texts()
        widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
        texts.insert(1, ["-" * width for width in widths])
        pads = [str.rjust if self.is_numeric(position) else str.ljust for position in range(len(widths))]
        lines = []
        for row in texts:
            cells = [pad(text, width) for pad, text, width in zip(pads, row, widths, strict=True)]
            lines.append(_GAP.join(cells).rstrip())
        return lines

    def without_blank_columns(self) -> "Table":
        positions = range(len(self.columns))
        kept = [position for position in positions if any(cell_text(row[position]) for row in self.rows)]
        columns = [self.columns[position] for position in kept]
        rows = [[row[position] for position in kept] for row in self.rows]
        return Table(columns, rows, self.title)

    def column(self, name: str) -> list[object]:
        """Give the values under one heading."""
        position = self.columns.index(name)
        return [row[position] for row in self.rows]

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(list(self.rows), columns=list(self.columns))

    def html(self) -> str:
        def line(tag: str, texts: Iterable[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>"

        header, *rows = self._texts()
        body = "".join(line("td", row) for row in rows)
        return f"<table><caption>{html.escape(self.title)}</caption>{line('th', header)}{body}</table>"

    def is_numeric(self, position: int) -> bool:
        """Tell whether a column holds numbers."""
        values = (row[position] for row in self.rows)
        return any(isinstance(value, Number) and not isinstance(value, bool) for value in values)

    def _texts(self) -> list[list[str]]:
        return [list(map(cell_text, row)) for row in (self.columns, *self.rows)]

    def _wrapped_lines(self, width: int) -> list[str]:
        """Wrap cells between their words. A long word, such as a path, widens the table rather than being broken."""
        from rich import box, console, table, text

        header, *rows = self._texts()
        rule_under_header = box.Box("    \n    \n -  \n    \n    \n    \n    \n    \n", ascii=True)
        laid_out = table.Table(box=rule_under_header, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
        least_width = 0
        for position, cells in enumerate(zip(header, *rows, strict=True)):
            longest_word = max(map(len, " ".join(cells).split()), default=0)
            least_width += longest_word + len(_GAP)
            side: console.JustifyMethod = "right" if self.is_numeric(position) else "left"
            laid_out.add_column(text.Text(header[position]), justify=side, min_width=longest_word, overflow="fold")
        for row in rows:
            laid_out.add_row(*map(text.Text, row))
        page = io.StringIO()
        screen = console.Console(file=page, width=max(width, least_width), color_system=None, force_jupyter=False)
        screen.print(laid_out, crop=False)
        return [line.rstrip() for line in page.getvalue().splitlines()]


Block = str | Note | Table


class Result(ABC):
    """What a verb returns. Subclasses are frozen dataclasses with `repr=False`."""

    @property
    def ok(self) -> bool:
        """False if part of the work failed. The command line then exits with 1."""
        return True

    @abstractmethod
    def blocks(self) -> Iterable[Block]:
        """Give the paragraphs, tables and notes that show this result."""

    def __repr__(self) -> str:
        return "\n\n".join(printable(str(block)) for block in self.blocks())

    def _repr_html_(self) -> str:
        parts = []
        for block in self.blocks():
            if isinstance(block, Table):
                parts.append(block.html())
            else:
                parts.append(f'<p style="white-space: pre-wrap">{html.escape(block)}</p>')
        return "".join(parts)


@dataclass(frozen=True, repr=False)
class Listing(Result):
    """A result that is one table."""

    table: Table
    if_empty: str

    @property
    def frame(self) -> "pd.DataFrame":
        return self.table.frame()

    def blocks(self) -> Iterator[Block]:
        if self.if_empty and not self.table.rows:
            yield self.if_empty
        else:
            yield self.table


@dataclass(frozen=True, repr=False)
class Message(Result):
    """A result that is a sentence, and perhaps the next step."""

    text: str
    next_step: str = ""

    def blocks(self) -> Iterator[Block]:
        yield self.text
        if self.next_step:
            yield Note(self.next_step)


@dataclass(frozen=True, repr=False)
class Blocks(Result):
    """A result that is given as it is to be shown."""

    parts: Sequence[Block]

    def blocks(self) -> Iterable[Block]:
        return self.parts


def wrapped(sentences: Iterable[str]) -> str:
    """Put each sentence on a line of its own, and indent what does not fit there."""
    wrapper = textwrap.TextWrapper(USUAL_WIDTH, subsequent_indent=_GAP, break_on_hyphens=False, break_long_words=False)
    return "\n".join(map(wrapper.fill, sentences))


def printable(text: str) -> str:
    """Replace the characters that would command a terminal. Text from a file can hold them."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def cell_text(value: object) -> str:
    """Write a value as a table shows it. A missing one is blank."""
    if value is None:
        return ""
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        if 1e6 <= abs(value) < 1e15:
            return f"{value:.0f}"
        return f"{value:.6g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell_text, value))
    return str(value).replace("\n", " ")


def counted(n: int, noun: str) -> str:
    """Write a count with its noun, such as "1 file" or "1,200 files"."""
    return f"{n:,} {plural(n, noun)}"


def plural(n: int, noun: str) -> str:
    """Give the form of a noun that goes with a count."""
    return noun if n == 1 else f"{noun}s"


def joined(words: Sequence[str]) -> str:
    """Join words as a sentence does: "a, b and c"."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def listed(names: Sequence[str], at_most: int = 20) -> str:
    """Write the first of many names, and how many more there are."""
    text = ", ".join(names[:at_most])
    if len(names) > at_most:
        text += f" and {len(names) - at_most:,} more"
    return text


def column_label(column: str) -> str:
    """Write a column's name for a reader: "Overall.Stage" gives "Overall Stage"."""
    words = re.sub(r"_|\.(?=[^\W\d])", " ", column).strip()
    first_word = words.partition(" ")[0]
    if first_word.islower():  # but not "pT"
        words = words[0].upper() + words[1:]
    return words
