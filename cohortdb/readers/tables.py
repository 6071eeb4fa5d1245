"""Finding the table in a sheet, and reading its columns as text, a chunk at a time."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from cohortdb.errors import InputError
from cohortdb.readers import limits, workbooks
from cohortdb.readers.chunks import Chunk, ChunkParser, split_into_lines, split_line
from cohortdb.readers.sheets import RawChunk, Sheet
from cohortdb.readers.values import clean, is_number

TITLE_LINES = 50
"""The header is looked for in this many lines."""

_DELIMITERS = ("\t", ";", ",", "|")
_END_OF_LINE = re.compile(rb"\r\n?|\n|\Z")
_THREADS = 2

HeaderTest = Callable[[list[str]], bool]
"""Tells whether the cells of a line are the header of the table that is sought."""


class Row(NamedTuple):
    """One row of a table: its line number in the file, counted from 1, and its cleaned cells."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class TextTable:
    """A table in a sheet."""

    sheet: Sheet
    delimiter: str
    header: Sequence[str]
    n_skipped: int
    """The number of lines above the first row: the header and any titles."""

    def chunks(self, wanted: Sequence[int], labelled: Sequence[int] = ()) -> Iterator[Chunk]:
        """Read the columns at the `wanted` positions, a chunk at a time.

        The columns at the `labelled` positions have few distinct values, and may come dictionary-encoded.
        """
        parser = ChunkParser(self.delimiter, len(self.header), wanted, labelled)
        n_earlier_lines = self.n_skipped
        for chunk in _parse_ahead(parser, self._raw_chunks()):
            yield chunk.after(n_earlier_lines)
            n_earlier_lines += chunk.n_lines

    def rows(self) -> list[Row]:
        """Read all the rows of a small table, except the empty ones. Raises `InputError` at an unreadable line."""
        self.sheet.source.check_size(limits.MAX_SMALL_TABLE_BYTES)
        rows = []
        for chunk in self.chunks(range(len(self.header))):
            if chunk.unreadable:
                raise InputError(
                    f"line {chunk.unreadable[0]} does not have the header's {len(self.header)} columns. Check that "
                    "line for an extra quote or separator"
                )
            columns = [map(clean, column.to_pylist()) for column in chunk.columns]
            cells_by_row = zip(*columns, strict=True)
            for line, cells in zip(chunk.lines.tolist(), cells_by_row, strict=True):
                if any(cells):
                    rows.append(Row(line, list(cells)))
        return rows

    def _raw_chunks(self) -> Iterator[RawChunk]:
        """Read the sheet from the table's first row on."""
        for index, raw in enumerate(self.sheet.chunks()):
            if index == 0:
                yield replace(raw, data=_without_first_lines(raw.data, self.n_skipped))
            else:
                yield raw


def _parse_ahead(parser: ChunkParser, raw_chunks: Iterator[RawChunk]) -> Iterator[Chunk]:
    """Parse the chunks in order. Threads parse the next ones while the caller works on this one."""
    pending: deque[Future[Chunk]] = deque()
    with ThreadPoolExecutor(_THREADS) as threads:
        for raw in raw_chunks:
            pending.append(threads.submit(parser.parse, raw))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _without_first_lines(data: bytes, n_lines: int) -> bytes:
    start = 0
    for end_of_line in islice(_END_OF_LINE.finditer(data), n_lines):
        start = end_of_line.end()
    return data[start:]


def find_table(sheets: Sequence[Sheet], is_header: HeaderTest) -> TextTable | None:
    """Find the table under the first line that passes as its header. Only one sheet may hold such a table."""
    tables = []
    for sheet in sheets:
        table = find_in_sheet(sheet, is_header)
        if table:
            tables.append(table)
    if len(tables) > 1:
        names = " and ".join(f"'{table.sheet.name}'" for table in tables)
        raise InputError(
            f"the sheets {names} each contain such a table. Save the sheet that you want as a separate file"
        )
    return tables[0] if tables else None


def find_in_sheet(sheet: Sheet, is_header: HeaderTest, *, must_span_rows: bool = False) -> TextTable | None:
    """Find the table under the first line that passes as its header.

    `must_span_rows` is for a test that a title would pass too: the line must then have a name for most columns.
    """
    first_lines = split_into_lines(sheet.head)[:TITLE_LINES]
    for index, line in enumerate(first_lines):
        cells_by_delimiter = {delimiter: split_line(line, delimiter) for delimiter in _possible_delimiters(sheet, line)}
        # The delimiter that gives the most cells is the likeliest.
        for delimiter in sorted(cells_by_delimiter, key=lambda delimiter: -len(cells_by_delimiter[delimiter])):
            cells = cells_by_delimiter[delimiter]
            if not is_header(cells):
                continue
            lines_below = [split_line(below, delimiter) for below in first_lines[index + 1 :]]
            if must_span_rows and not _names_most_columns(cells, lines_below):
                continue
            if sheet.name and lines_below and _continues(cells, lines_below[0]):
                return TextTable(sheet, delimiter, _joined(cells, lines_below[0]), n_skipped=index + 2)
            return TextTable(sheet, delimiter, header=cells, n_skipped=index + 1)
    return None


def _names_most_columns(cells: list[str], lines_below: Sequence[list[str]]) -> bool:
    names = [cell for cell in cells if cell]
    widths = [sum(map(bool, line)) for line in lines_below]
    is_as_wide = all(len(line) == len(cells) for line in lines_below[:1] if any(line))
    return is_as_wide and 2 * len(names) > max(widths, default=0) > 1 and not all(map(is_number, names))


def _continues(header: list[str], line: list[str]) -> bool:
    """Tell whether a line is a header's second row.

    A cell that is merged over both rows then stands in both, and a group's name stands over only its first column.
    """
    if len(line) != len(header) or any(map(is_number, line)):
        return False
    pairs = list(zip(header, line, strict=True))
    has_merged_cell = any(upper and upper == lower for upper, lower in pairs)
    has_group = any(lower and not upper for upper, lower in pairs)
    return has_merged_cell and has_group


def _joined(upper_row: list[str], lower_row: list[str]) -> list[str]:
    """Name each column by the lower of its two header cells. A name that repeats gets its group's name before it."""
    names = []
    group = ""
    for upper, lower in zip(upper_row, lower_row, strict=True):
        group = upper or group
        is_repeated = bool(lower) and lower_row.count(lower) > 1
        names.append(f"{group} {lower}" if is_repeated else lower or upper)
    return names


def _possible_delimiters(sheet: Sheet, line: str) -> Sequence[str]:
    if sheet.name:
        return [workbooks.DELIMITER]
    if '" "' in line:  # a space separates cells only if they are quoted
        return [*_DELIMITERS, " "]
    return _DELIMITERS
