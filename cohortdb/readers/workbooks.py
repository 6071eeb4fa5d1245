"""Converting the sheets of an xlsx, xls or ods workbook to text, so that they are read like any other table."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from string import ascii_uppercase
from typing import NamedTuple
from xml.etree import ElementTree

from cohortdb.errors import InputError
from cohortdb.readers import limits

ZIP_SIGNATURE = b"PK\3\4"
"""An xlsx or ods file is a zip."""
_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
SIGNATURES = (ZIP_SIGNATURE, _OLD_OFFICE_SIGNATURE)
DELIMITER = "\t"

_ODS_CONTENT = "content.xml"
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_XLS_STREAM_NAME = "Workbook".encode("utf-16-le")
_ENCRYPTED_STREAM_NAME = "EncryptedPackage".encode("utf-16-le")

# These skip the empty cells and rows, whose tags end in "/>".
_COLUMN_LETTERS_OF_CELL = re.compile(rb'<c r="([A-Z]{1,3})\d+"[^>/]*>')
_NUMBER_OF_ROW = re.compile(rb'<row r="(\d+)"[^>/]*>')
_THREE_DECIMALS = re.compile(r"\.\d{3}$")


class _Merged(NamedTuple):
    """A cell that reaches down over several rows. All count from 0."""

    column: int
    first_row: int
    last_row: int


def is_workbook(names_in_zip: Sequence[str]) -> bool:
    """Tell whether a zip with these files is an xlsx or OpenDocument file."""
    is_open_document = _ODS_CONTENT in names_in_zip and "mimetype" in names_in_zip
    return is_open_document or any(name.startswith("xl/workbook.") for name in names_in_zip)


def texts_by_sheet(data: bytes) -> Iterator[tuple[str, str]]:
    """Give each sheet's name, and its cells as text with one line for each row. Other office files have no sheets."""
    from python_calamine import CalamineWorkbook

    merged_in_ods = None
    if data.startswith(ZIP_SIGNATURE):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(archive, len(data))
            if _ODS_CONTENT in archive.namelist():
                if b"spreadsheet" not in archive.read("mimetype"):
                    return
                merged_in_ods = _merged_in_ods(archive.read(_ODS_CONTENT))
    elif _ENCRYPTED_STREAM_NAME in data:
        raise InputError("it is encrypted. Save it without a password")
    elif _XLS_STREAM_NAME not in data:
        return

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for name in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=merged_in_ods is None)
        if merged_in_ods is None:
            ranges = sheet.merged_cell_ranges or []
            merged = [_Merged(column, first_row, last_row) for (first_row, column), (last_row, _) in ranges]
        else:
            merged = merged_in_ods.get(name, [])
        rows = [[_cell_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
        _fill_down(rows, merged)
        text = io.StringIO()
        csv.writer(text, delimiter=DELIMITER, lineterminator="\n").writerows(rows)
        yield name, text.getvalue()


def _fill_down(rows: list[list[str]], merged: Sequence[_Merged]) -> None:
    """Give a merged cell's value to each row that it covers. The file holds it only in the first."""
    for cell in merged:
        covered = rows[cell.first_row : cell.last_row + 1]
        if covered and cell.column < len(covered[0]):
            for row in covered:
                row[cell.column] = covered[0][cell.column]


def _merged_in_ods(content: bytes) -> dict[str, list[_Merged]]:
    """Find the merged cells of each sheet, which the workbook library does not do for ods."""
    merged: dict[str, list[_Merged]] = {}
    for sheet in ElementTree.fromstring(content).iter(f"{_ODS_TABLE}table"):
        cells = merged.setdefault(sheet.get(f"{_ODS_TABLE}name", ""), [])
        row_number = 0
        n_columns = 0
        for row in sheet.iter(f"{_ODS_TABLE}table-row"):
            n_rows = _ods_number(row, "rows-repeated")
            column = 0
            for cell in row:
                n_rows_spanned = _ods_number(cell, "rows-spanned")
                if n_rows_spanned > 1:
                    cells.append(_Merged(column, row_number, row_number + n_rows_spanned - 1))
                column += _ods_number(cell, "columns-repeated")
                if len(cell):  # it holds text
                    n_columns = max(n_columns, column)
                    _check_grid(n_columns, row_number + n_rows)
            row_number += n_rows
    return merged


def _ods_number(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_ODS_TABLE}number-{what}", "1"))


def _check_size(archive: zipfile.ZipFile, packed_bytes: int) -> None:
    """Refuse a workbook that would not fit in memory."""
    unpacked_bytes = sum(entry.file_size for entry in archive.infolist())
    limits.check_expansion(packed_bytes, unpacked_bytes)
    if unpacked_bytes > limits.MAX_WORKBOOK_BYTES:
        raise limits.too_large("its unpacked content", limits.MAX_WORKBOOK_BYTES)
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            sheet_xml = archive.read(name)
            columns = set(_COLUMN_LETTERS_OF_CELL.findall(sheet_xml))
            n_columns = max(map(_column_number, columns), default=0)
            n_rows = max(map(int, _NUMBER_OF_ROW.findall(sheet_xml)), default=0)
            _check_grid(n_columns, n_rows)


def _check_grid(n_columns: int, n_rows: int) -> None:
    """Refuse a sheet that spans too many cells. It is held as a full grid, so one distant cell is enough."""
    if n_columns * n_rows > limits.MAX_WORKBOOK_CELLS:
        raise InputError(f"a sheet has more than the limit of {limits.MAX_WORKBOOK_CELLS:,} cells")


def _column_number(letters: bytes) -> int:
    """Convert a column's letters to its number: A is 1, Z is 26 and AA is 27."""
    number = 0
    for letter in letters.decode():
        number = number * len(ascii_uppercase) + ascii_uppercase.index(letter) + 1
    return number


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return _number_text(value)
    if isinstance(value, datetime) and value.time() == time.min:
        return str(value.date())
    return " ".join(str(value).splitlines())


def _number_text(number: float) -> str:
    if number.is_integer():
        return str(int(number))
    text = repr(number)
    if _THREE_DECIMALS.search(text):
        return text + "0"  # in 1.234 the point could be a thousands separator, but not in 1.2340
    return text
