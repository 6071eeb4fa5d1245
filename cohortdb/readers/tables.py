"""Finding the table in a sheet, and reading its columns as text, a chunk at a time."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from cohortdb.errors import InputError
from cohortdb.readers import limits
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.values import clean

TITLE_LINES = 50
"""The header is looked for in this many lines."""

_TOTAL = re.compile(r"""[\s,;|"]*(grand )?(totals?|sum|summe|gesamt)\s*:?\s*([\t,;|"]|$)""", re.IGNORECASE)
_THREADS = 2
_LABELS = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class Chunk:
    """Columns of text, the line number of each row, and the lines that are not rows."""

    columns: list[pa.Array]
    lines: NDArray[np.int64]
    share_read: float
    unreadable: list[int] = field(default_factory=list)
    n_remarks: int = 0
    """Empty lines, and a footnote or totals line below the table."""


@dataclass(frozen=True)
class TextTable:
    """A table that starts after `n_skipped` lines of a sheet."""

    sheet: Sheet
    delimiter: str
    header: Sequence[str]
    n_skipped: int

    def chunks(self, wanted: Sequence[int], labelled: Sequence[int] = ()) -> Iterator[Chunk]:
        """The columns at these positions. Those that are `labelled` with few values may come dictionary-encoded.

        The next chunks are parsed while the caller works on this one.
        """
        pending: deque[Future[Chunk]] = deque()
        n_lines = self.n_skipped
        with ThreadPoolExecutor(_THREADS) as threads:
            blocks = enumerate(self.sheet.chunks())
            while True:
                for index, (data, share) in blocks:
                    body = data if index else _after_lines(data, self.n_skipped)
                    pending.append(threads.submit(self._parse, body, wanted, labelled, share))
                    if len(pending) > _THREADS:
                        break
                if not pending:
                    return
                chunk = pending.popleft().result()
                yield replace(chunk, lines=chunk.lines + n_lines, unreadable=[n + n_lines for n in chunk.unreadable])
                n_lines += len(chunk.lines) + len(chunk.unreadable) + chunk.n_remarks

    def rows(self) -> list[tuple[int, list[str]]]:
        """Every row of a small table that is not empty, with its line number. No line may be unreadable."""
        self.sheet.source.check_size(limits.MAX_SMALL_TABLE_BYTES)
        rows = []
        for chunk in self.chunks(range(len(self.header))):
            if chunk.unreadable:
                raise InputError(
                    f"line {chunk.unreadable[0]} does not have the header's {len(self.header)} columns. "
                    "Look there for a stray quote or separator"
                )
            cells = zip(*(map(clean, column.to_pylist()) for column in chunk.columns), strict=True)
            rows += [(line, list(row)) for line, row in zip(chunk.lines.tolist(), cells, strict=True) if any(row)]
        return rows

    def _parse(self, data: bytes, wanted: Sequence[int], labelled: Sequence[int], share: float) -> Chunk:
        """Arrow reads lines that are all regular; anything else gets a slower and closer look."""
        names = [str(position) for position in range(len(self.header))]
        types = {name: _LABELS if int(name) in labelled else pa.string() for name in names}
        n_lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10)) + (not data.endswith(b"\n"))
        last_lines = data[-2000:].decode(errors="replace").splitlines()[-5:]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=limits.MAX_LINE_BYTES),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(include_columns=[names[i] for i in wanted], column_types=types),
            )
        except pa.ArrowInvalid:
            table = None
        if table is None or len(table) != n_lines or (share == 1 and any(map(self._is_footer, last_lines))):
            return self._parse_closely(data.decode(errors="replace").removeprefix("\ufeff"), wanted, share)
        return Chunk([column.combine_chunks() for column in table.columns], np.arange(1, n_lines + 1), share)

    def _is_footer(self, line: str) -> bool:
        cells = [cell for cell in split_line(line, self.delimiter) if cell]
        is_remark = len(cells) == 1 < len(self.header) and not re.fullmatch(r"[\w.-]*\d[\w.-]*", cells[0])
        return is_remark or bool(_TOTAL.match(line))

    def _parse_closely(self, text: str, wanted: Sequence[int], share: float) -> Chunk:
        lines = io.StringIO(text, newline=None).readlines()
        end, width = len(lines), len(self.header)
        has_one_total = sum(1 for line in lines if _TOTAL.match(line)) == 1  # several are a grouping's cells
        while share == 1 and end and not self._is_data(lines[end - 1], has_one_total):
            end -= 1
        rows, numbers, unreadable, at = [], [], [], 0
        while at < end:
            cells, n_lines = self._record(lines, at, end)
            if len(cells) >= width and not any(map(str.strip, cells[width:])):
                rows.append(cells)
                numbers.append(at + 1)
            elif any(map(str.strip, cells)):
                unreadable.append(at + 1)
            at += n_lines
        columns = [pa.array([row[position] for row in rows], pa.string()) for position in wanted]
        n_remarks = len(lines) - len(rows) - len(unreadable)
        return Chunk(columns, np.array(numbers, dtype=np.int64), share, unreadable, n_remarks)

    def _is_data(self, line: str, has_one_total: bool) -> bool:
        if _TOTAL.match(line):
            return not has_one_total
        return any(split_line(line, self.delimiter)) and not self._is_footer(line)

    def _record(self, lines: list[str], at: int, end: int) -> tuple[list[str], int]:
        """The cells of the record that starts on a line, and how many lines it takes."""
        following = (lines[index] for index in range(at, min(end, at + 20)))
        reader = csv.reader(following, delimiter=self.delimiter, skipinitialspace=self.delimiter != " ")
        try:
            cells = next(reader)
        except csv.Error:
            return ["?"] * (len(self.header) + 1), 1
        # A quote that is never closed swallows the records after it, separators and all.
        if any(
            "\n" in cell
            and (cell.count(self.delimiter) >= len(self.header) - 1 or (cell is cells[-1] and cell.endswith("\n")))
            for cell in cells
        ):
            return ["?"] * (len(self.header) + 1), 1
        return cells, reader.line_num


def find_table(sheets: Sequence[Sheet], is_header: Callable[[list[str]], bool]) -> TextTable | None:
    """The table under the first line that passes as its header, with whichever separator that takes."""
    tables = [table for sheet in sheets if (table := _find_in(sheet, is_header))]
    if len(tables) > 1:
        names = " and ".join(f"'{table.sheet.name}'" for table in tables)
        raise InputError(f"the sheets {names} each hold such a table. Save the one that you want as its own file")
    return tables[0] if tables else None


def split_line(line: str, delimiter: str) -> list[str]:
    try:
        return list(map(clean, next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != " "), [])))
    except csv.Error:
        return []


def _find_in(sheet: Sheet, is_header: Callable[[list[str]], bool]) -> TextTable | None:
    lines = io.StringIO(sheet.head, newline=None).readlines()[:TITLE_LINES]
    for number, line in enumerate(lines, 1):
        delimiters = "\t" if sheet.name else "\t;,|" + " " * ('" "' in line)
        splits = [(delimiter, split_line(line, delimiter)) for delimiter in delimiters]
        for delimiter, header in sorted(splits, key=lambda split: -len(split[1])):
            if is_header(header):
                return TextTable(sheet, delimiter, header, number)
    return None


def _after_lines(data: bytes, n_lines: int) -> bytes:
    ends = re.finditer(rb"\r\n?|\n|\Z", data)
    return data[max((end.end() for _, end in zip(range(n_lines), ends, strict=False)), default=0) :]
