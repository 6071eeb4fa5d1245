"""Running a user's query, and writing its rows in the format asked for."""

import csv
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any

import duckdb

from cohortdb.display import Table, cell_text, printable
from cohortdb.errors import CohortDBError, UsageError, check_choice
from cohortdb.store.connection import Connection

Cursor = duckdb.DuckDBPyConnection
Writer = Callable[[Cursor, IO[bytes]], None]

TABLE_ROWS = 10_000
_HARMLESS = (duckdb.StatementType.SELECT, duckdb.StatementType.CREATE)  # PIVOT creates a temporary type
_READ_ONLY = "A query can only select: it can neither write nor read files. -o FILE saves its rows."
_XLSX_ROWS = 1_048_575
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def run_query(connection: Connection, query: str) -> Iterator[Cursor]:
    """Whatever goes wrong with the query, while it runs or while its rows are fetched, is the user's to mend."""
    try:
        statements = connection.driver.extract_statements(query)
        if not statements:
            raise UsageError("The query is empty. Try: SELECT * FROM structure_metrics")
        # Even without file access, DuckDB lets COPY write over the database's own files.
        if any(each.type not in _HARMLESS for each in statements):
            raise CohortDBError(_READ_ONLY)
        yield connection.driver.execute(query)
    except duckdb.Error as error:
        is_refusal = isinstance(error, duckdb.PermissionException) or "read-only" in str(error)
        advice = _READ_ONLY if is_refusal else "`cohortdb schema` lists the views and columns."
        raise CohortDBError(f"{error}\n{advice}") from None


def _names(cursor: Cursor) -> list[str]:
    return [column[0] for column in cursor.description]


def _rows(cursor: Cursor) -> Iterator[tuple[Any, ...]]:
    while batch := cursor.fetchmany(10_000):
        yield from batch


@contextmanager
def _text(file: IO[bytes]) -> Iterator[IO[str]]:
    text = TextIOWrapper(file, "utf-8", newline="")
    try:
        yield text
    finally:
        text.detach()


def _write_table(cursor: Cursor, file: IO[bytes]) -> None:
    rows = cursor.fetchmany(TABLE_ROWS + 1)
    more = (
        f"\n... and more: a table shows {TABLE_ROWS:,} rows, and --format csv gives all."
        if len(rows) > TABLE_ROWS
        else ""
    )
    file.write(f"{printable(str(Table(_names(cursor), rows[:TABLE_ROWS])))}{more}\n".encode())


def _write_csv(cursor: Cursor, file: IO[bytes]) -> None:
    def inert(value: object) -> object:
        """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads."""
        value = ", ".join(map(str, value)) if isinstance(value, list) else value
        return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value

    with _text(file) as text:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(map(inert, _names(cursor)))
        writer.writerows(map(inert, row) for row in _rows(cursor))


def _write_json(cursor: Cursor, file: IO[bytes]) -> None:
    def plain(value: object) -> object:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    names = _names(cursor)
    encoder = json.JSONEncoder(default=lambda value: float(value) if isinstance(value, Decimal) else str(value))
    file.write(b"[")
    for index, row in enumerate(_rows(cursor)):
        file.write(b",\n " * bool(index) + encoder.encode(dict(zip(names, map(plain, row), strict=True))).encode())
    file.write(b"]\n")


def _write_parquet(cursor: Cursor, file: IO[bytes]) -> None:
    import pyarrow.parquet

    batches = cursor.to_arrow_reader(100_000)
    with pyarrow.parquet.ParquetWriter(file, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _write_xlsx(cursor: Cursor, file: IO[bytes]) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with xlsxwriter.Workbook(file, options) as workbook:
        sheet = workbook.add_worksheet()
        styles: dict[type, str] = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}
        formats = {kind: workbook.add_format({"num_format": style}) for kind, style in styles.items()}
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(_names(cursor)):
            sheet.set_column(column, column, max(12, len(name) + 2))
            sheet.write_string(0, column, name)
        for number, row in enumerate(_rows(cursor), 1):
            if number > _XLSX_ROWS:
                raise CohortDBError(f"A sheet holds {_XLSX_ROWS:,} rows, and there are more. Write CSV or Parquet.")
            for column, value in enumerate(row):
                if isinstance(value, int | float | Decimal | date):
                    sheet.write(number, column, value, formats.get(type(value)))
                elif value is not None:  # `write` would take "=1+1" for a formula
                    sheet.write_string(number, column, value if isinstance(value, str) else cell_text(value))


_WRITERS: dict[str, Writer] = {
    "table": _write_table,
    "csv": _write_csv,
    "json": _write_json,
    "parquet": _write_parquet,
    "xlsx": _write_xlsx,
}


def writer(format: str | None, path: Path | None) -> Writer:
    """The format asked for, else the one that the path ends in, else a table."""
    check_choice("--format", format, _WRITERS)
    name = format or (path.suffix[1:].casefold().replace("txt", "table") if path else "table")
    if name not in _WRITERS:
        raise UsageError(f"The ending of {path} names no format. Use .csv, .json, .parquet or .xlsx, or give --format.")
    return _WRITERS[name]
