"""Writing the rows of a query as an Excel workbook. What Excel would change is written as text, or refused."""

import math
from datetime import datetime
from decimal import Decimal
from typing import IO, Any

from cohortdb.errors import CohortDBError
from cohortdb.store.cells import Cell, cell_rows, list_text
from cohortdb.store.query import Answer

MAX_ROWS = 1_048_575
"""Below the header."""
MAX_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767

_MAX_DIGITS = 15
_SMALLEST_NUMBER = 2.3e-308
_LARGEST_NUMBER = 9.9e307
_FIRST_DAY = datetime(1900, 3, 1)  # Excel takes 1900 for a leap year, so programs disagree on earlier days
_WIDEST_COLUMN_CHARACTERS = 60
_TIME_STYLE = "yyyy-mm-dd hh:mm:ss"
_DATE_STYLES = {
    "date": "yyyy-mm-dd",
    "timestamp": _TIME_STYLE,
    "timestamp_s": _TIME_STYLE,
    "timestamp_ms": _TIME_STYLE,
    "timestamp_ns": _TIME_STYLE,
}


def write_workbook(answer: Answer, file: IO[bytes]) -> None:
    """Writes one sheet, with the names of the columns in its first row."""
    import xlsxwriter

    names = answer.names
    if len(names) > MAX_COLUMNS:
        raise _too_large(f"A sheet can have at most {MAX_COLUMNS:,} columns, but there are {len(names):,}.")

    with xlsxwriter.Workbook(file, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        formats = {type_id: workbook.add_format({"num_format": style}) for type_id, style in _DATE_STYLES.items()}
        date_formats = [formats.get(sql_type.id) for sql_type in answer.relation.types]
        for column, name in enumerate(names):
            width_characters = min(max(12, len(name) + 2), _WIDEST_COLUMN_CHARACTERS)
            if date_formats[column]:
                width_characters = max(width_characters, len(_TIME_STYLE) + 1)
            sheet.set_column(column, column, width_characters)
            _write_text(sheet, 0, column, name)

        for row, cells in enumerate(cell_rows(answer), 1):
            if row > MAX_ROWS:
                raise _too_large(f"A sheet can have at most {MAX_ROWS:,} rows, but there are more.")
            for column, cell in enumerate(cells):
                _write_cell(sheet, row, column, cell, date_formats[column])


def _write_cell(sheet: Any, row: int, column: int, cell: Cell, date_format: object) -> None:
    if cell is None:
        return
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, list):
        _write_text(sheet, row, column, list_text(cell))
    elif isinstance(cell, int | float | Decimal) and _is_excel_number(cell):
        sheet.write_number(row, column, float(cell))
    elif date_format and (moment := _excel_moment(str(cell))):
        sheet.write_datetime(row, column, moment, date_format)
    else:
        _write_text(sheet, row, column, str(cell))


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    """Writes text that is never taken for a formula."""
    n_characters = len(text.encode("utf-16-le")) // 2  # as Excel counts them
    if n_characters > MAX_CELL_CHARACTERS:
        raise _too_large(
            f"A cell can have at most {MAX_CELL_CHARACTERS:,} characters, but row {row + 1:,} of the sheet has "
            f"{n_characters:,} in column {column + 1:,}."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # In one piece, XlsxWriter would copy this into the file as markup.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _is_excel_number(number: int | float | Decimal) -> bool:
    """Says whether Excel can hold the number: a float within its range, or an exact number with all its digits."""
    if isinstance(number, float):
        return number == 0 or (math.isfinite(number) and _SMALLEST_NUMBER <= abs(number) <= _LARGEST_NUMBER)
    return Decimal(f"{float(number):.{_MAX_DIGITS}g}") == number


def _excel_moment(text: str) -> datetime | None:
    """Reads DuckDB's text for a date or time, or gives None if Excel cannot hold it."""
    _, _, second_decimals = text.partition(".")
    if len(second_decimals) > 3:  # Excel stops at milliseconds
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:  # infinite, BC, or after the year 9999
        return None
    if moment < _FIRST_DAY:
        return None
    return moment


def _too_large(problem: str) -> CohortDBError:
    return CohortDBError(f"{problem} Use CSV or Parquet instead.")
