"""Giving the rows of a query in the format asked for."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING

from cohortdb.display import Table, printable
from cohortdb.errors import CohortDBError, UsageError, check_choice
from cohortdb.spelling import spelt
from cohortdb.store.cells import Cell, cell_rows, list_text
from cohortdb.store.column_types import FRAME_LIMITS, PARQUET_LIMITS, within_limits
from cohortdb.store.query import Answer
from cohortdb.store.statements import StatementKind
from cohortdb.store.workbook import write_workbook

if TYPE_CHECKING:
    import pandas as pd

TABLE_ROWS = 10_000
_PARQUET_BATCH_ROWS = 100_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

# A string is matched too, so that the words inside it are left alone.
_JSON_STRING_OR_NOT_FINITE = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|-?nan|-?inf(?:inity)?', re.IGNORECASE)


class Format(StrEnum):
    """The ways in which rows can be written."""

    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    PARQUET = "parquet"
    XLSX = "xlsx"


def choose_format(name: str | None, path: Path | None) -> Format:
    """Gives the format asked for, else the one that the path ends in, else a table."""
    if name:
        check_choice("format", name, list(Format))
        return Format(name)
    if path is None:
        return Format.TABLE
    ending = path.suffix.removeprefix(".").casefold()
    if ending == "txt":
        return Format.TABLE
    if ending not in list(Format):
        raise UsageError(
            f"The extension of {path} is not a known format. Use .csv, .json, .parquet or .xlsx, or give "
            f"{spelt('format')}."
        )
    return Format(ending)


def write(answer: Answer, format: Format, file: IO[bytes]) -> None:
    """Writes the rows to an open file."""
    _WRITERS[format](answer, file)


def to_frame(answer: Answer) -> "pd.DataFrame":
    """Fetches the rows as a DataFrame."""
    frame: pd.DataFrame = within_limits(answer, FRAME_LIMITS).df()
    return frame


def _write_table(answer: Answer, file: IO[bytes]) -> None:
    if answer.kind is StatementKind.EXPLAIN:
        # A plan is a drawing of many lines, which a table's cell would join into one.
        lines = [plan.rstrip() for _, plan in answer.relation.fetchall()]
    else:
        rows = [list(map(_table_cell, row)) for row in cell_rows(answer, at_most=TABLE_ROWS + 1)]
        lines = Table(answer.names, rows[:TABLE_ROWS]).unwrapped_lines()
        if len(rows) > TABLE_ROWS:
            lines.append(f"... and more. A table shows only {TABLE_ROWS:,} rows. Use --format csv to get all.")
    for line in lines:
        file.write(f"{printable(line)}\n".encode())


def _table_cell(cell: Cell) -> object:
    if isinstance(cell, list):
        return list_text(cell, float_format=".6g")
    if isinstance(cell, float) and math.isnan(cell):
        return Decimal("NaN")  # a float NaN would be left blank, like NULL
    return cell


@dataclass(frozen=True)
class _UnixLines:
    """Ends each CSV row in a line feed. Told to do that itself, `csv` would leave a carriage return unquoted."""

    file: IO[bytes]

    def write(self, row: str) -> None:
        self.file.write(row.removesuffix("\r\n").encode() + b"\n")


def _write_csv(answer: Answer, file: IO[bytes]) -> None:
    writer = csv.writer(_UnixLines(file))
    writer.writerow(map(csv_cell, answer.names))
    for row in cell_rows(answer):
        writer.writerow(map(csv_cell, row))


def csv_cell(cell: Cell) -> object:
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    if isinstance(cell, list):
        cell = list_text(cell)
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads.
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell


def _write_json(answer: Answer, file: IO[bytes]) -> None:
    keys = [json.dumps(name, ensure_ascii=False) for name in answer.names]
    # DuckDB's own JSON keeps every digit, at any depth.
    columns = [f"coalesce(to_json(#{number})::VARCHAR, 'null')" for number in range(1, len(keys) + 1)]
    rows = answer.relation.project(", ".join(columns)).iter_rows()

    file.write(b"[")
    separator = ""
    for row in rows:
        members = ", ".join(f"{key}: {value}" for key, value in zip(keys, row, strict=True))
        members = _JSON_STRING_OR_NOT_FINITE.sub(_valid_json, members)
        file.write(f"{separator}{{{members}}}".encode())
        separator = ",\n "
    file.write(b"]\n")


def _valid_json(match: re.Match[str]) -> str:
    """Replaces NaN by null and an infinity by text, since JSON has neither."""
    token = match[0]
    if token.startswith('"'):
        return token
    if math.isnan(float(token)):
        return "null"
    if token.startswith("-"):
        return '"-Infinity"'
    return '"Infinity"'


def _write_parquet(answer: Answer, file: IO[bytes]) -> None:
    import pyarrow.parquet

    batches = within_limits(answer, PARQUET_LIMITS).to_arrow_reader(_PARQUET_BATCH_ROWS)
    with pyarrow.parquet.ParquetWriter(file, batches.schema) as writer:
        for batch in _read_batches(batches):
            writer.write_batch(batch)


def _read_batches(batches: Iterable[object]) -> Iterator[object]:
    try:
        yield from batches
    except OSError as error:  # Arrow passes on a query's error as if a file had failed
        raise CohortDBError(str(error)) from None


_WRITERS: dict[Format, Callable[[Answer, IO[bytes]], None]] = {
    Format.TABLE: _write_table,
    Format.CSV: _write_csv,
    Format.JSON: _write_json,
    Format.PARQUET: _write_parquet,
    Format.XLSX: write_workbook,
}
