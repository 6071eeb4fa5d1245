"""Parsing a chunk of a table's lines into columns of text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from cohortdb.readers import limits
from cohortdb.readers.sheets import BYTE_ORDER_MARK, RawChunk
from cohortdb.readers.values import clean

_TOTALS_LINE = re.compile(r"""[\s,;|"]*(grand )?(totals?|sum|summe|gesamt)\s*:?\s*([\t,;|"]|$)""", re.IGNORECASE)
_ID_OR_NUMBER = re.compile(r"[\w.-]*\d[\w.-]*")
_DICTIONARY_OF_LABELS = pa.dictionary(pa.int32(), pa.string())

_FOOTER_LINES = 5
_FOOTER_BYTES = 2000
"""A footer is looked for only in this many lines, and bytes, at the end of a file."""

_MOST_LINES_PER_RECORD = 20


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a table as columns of text, and the lines among them that are not rows."""

    columns: list[pa.Array]
    lines: NDArray[np.int64]
    """The line number of each row."""
    share_read: float
    unreadable: list[int] = field(default_factory=list)
    """The numbers of the lines that do not have the table's columns."""
    n_remarks: int = 0
    """Counts empty lines, and footnotes or a totals line below the table."""

    @property
    def n_lines(self) -> int:
        """The number of lines of all kinds."""
        return len(self.lines) + len(self.unreadable) + self.n_remarks

    def after(self, n_earlier_lines: int) -> Self:
        """Renumber the lines, so that they count from the start of the file."""
        unreadable = [line + n_earlier_lines for line in self.unreadable]
        return replace(self, lines=self.lines + n_earlier_lines, unreadable=unreadable)


class _Record(NamedTuple):
    """The cells of a row. It takes several lines if a quoted cell has line breaks."""

    cells: list[str]
    n_lines: int


@dataclass(frozen=True)
class ChunkParser:
    """Parses the chunks of one table."""

    delimiter: str
    n_columns: int
    wanted: Sequence[int]
    """The positions of the columns to give."""
    labelled: Sequence[int]
    """The positions of the columns that have few distinct values. These may come dictionary-encoded."""

    def parse(self, raw: RawChunk) -> Chunk:
        """Parse a chunk, and number its lines from 1."""
        chunk = self._parse_with_arrow(raw)
        if chunk is None or self._has_footer(raw):
            return self._parse_line_by_line(raw)
        return chunk

    def _parse_with_arrow(self, raw: RawChunk) -> Chunk | None:
        """Parse a chunk quickly. Gives None unless every line is exactly one row."""
        types = {str(position): pa.string() for position in range(self.n_columns)}
        for position in self.labelled:
            types[str(position)] = _DICTIONARY_OF_LABELS
        wanted_names = [str(position) for position in self.wanted]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(raw.data),
                pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=limits.MAX_LINE_BYTES),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(include_columns=wanted_names, column_types=types),
            )
        except pa.ArrowInvalid:
            return None
        n_lines = _count_lines(raw.data)
        if len(table) != n_lines:
            return None
        columns = [_compact(column.combine_chunks()) for column in table.columns]
        return Chunk(columns, np.arange(1, n_lines + 1), raw.share_read)

    def _has_footer(self, raw: RawChunk) -> bool:
        if not raw.is_last:
            return False
        tail = raw.data[-_FOOTER_BYTES:].decode(errors="replace")
        last_lines = tail.splitlines()[-_FOOTER_LINES:]
        return any(_TOTALS_LINE.match(line) or self._is_footnote(line) for line in last_lines)

    def _is_footnote(self, line: str) -> bool:
        """Tell whether a line of a table with several columns holds a single cell of words."""
        filled_cells = [cell for cell in split_line(line, self.delimiter) if cell]
        if self.n_columns <= 1 or len(filled_cells) != 1:
            return False
        return not _ID_OR_NUMBER.fullmatch(filled_cells[0])

    def _parse_line_by_line(self, raw: RawChunk) -> Chunk:
        """Parse a chunk slowly, and tell its rows from its remarks and its unreadable lines."""
        lines = split_into_lines(raw.data.decode(errors="replace").removeprefix(BYTE_ORDER_MARK))
        n_lines = len(lines)
        if raw.is_last:
            self._drop_footer(lines)

        rows = []
        row_lines = []
        unreadable = []
        index = 0
        while index < len(lines):
            line_number = index + 1
            record = self._read_record(lines[index : index + _MOST_LINES_PER_RECORD])
            if record is None:
                unreadable.append(line_number)
                index += 1
                continue
            surplus_cells = record.cells[self.n_columns :]
            if len(record.cells) >= self.n_columns and not _has_text(surplus_cells):
                rows.append(record.cells)
                row_lines.append(line_number)
            elif _has_text(record.cells):
                unreadable.append(line_number)
            index += record.n_lines

        columns = []
        for position in self.wanted:
            columns.append(pa.array([row[position] for row in rows], pa.string()))
        n_remarks = n_lines - len(rows) - len(unreadable)
        return Chunk(columns, np.array(row_lines, dtype=np.int64), raw.share_read, unreadable, n_remarks)

    def _drop_footer(self, lines: list[str]) -> None:
        """Remove the empty lines, the footnotes and the totals line from the end of the lines."""
        n_totals_lines = sum(1 for line in lines if _TOTALS_LINE.match(line))
        while lines:
            last = lines[-1]
            if _TOTALS_LINE.match(last):
                is_footer = n_totals_lines == 1  # if there are several, "Total" is a label of ordinary rows
            else:
                is_empty = not any(split_line(last, self.delimiter))
                is_footer = is_empty or self._is_footnote(last)
            if not is_footer:
                return
            lines.pop()

    def _read_record(self, lines: list[str]) -> _Record | None:
        """Read the record that starts on the first of these lines. Gives None if it is malformed."""
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.delimiter != " ")
        try:
            cells = next(reader)
        except csv.Error:
            return None
        # A quote that is never closed swallows the records after it, or else the end of its own line.
        for cell in cells:
            if "\n" in cell and cell.count(self.delimiter) >= self.n_columns - 1:
                return None
        if cells and cells[-1].endswith("\n"):
            return None
        return _Record(cells, reader.line_num)


def split_into_lines(text: str) -> list[str]:
    """Split a text at Unix, Windows and old Mac line ends. Unlike `str.splitlines`, split at nothing else."""
    return io.StringIO(text, newline=None).readlines()


def split_line(line: str, delimiter: str) -> list[str]:
    """Split one line into cleaned cells. A malformed line has none."""
    reader = csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != " ")
    try:
        cells = next(reader, [])
    except csv.Error:
        return []
    return [clean(cell) for cell in cells]


def _compact(column: pa.Array) -> pa.Array:
    """Number a column's labels with the smallest type of integer that has room for them."""
    if not pa.types.is_dictionary(column.type):
        return column
    index_type = pa.from_numpy_dtype(np.min_scalar_type(len(column.dictionary)))
    return column.cast(pa.dictionary(index_type, pa.string()))


def _has_text(cells: list[str]) -> bool:
    return bool("".join(cells).strip())


def _count_lines(data: bytes) -> int:
    # NumPy counts faster than bytes.count does, and lets other threads run meanwhile.
    n_line_ends = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
    if data.endswith(b"\n"):
        return n_line_ends
    return n_line_ends + 1
