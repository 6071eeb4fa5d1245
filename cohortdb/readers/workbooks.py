"""Converting the sheets of an Excel workbook to text, so that they are read like any other table."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from string import ascii_uppercase

from cohortdb.errors import InputError
from cohortdb.readers import limits

SIGNATURE = b"PK\3\4"
"""A workbook is a zip."""
DELIMITER = "\t"

# These skip the empty cells and rows, whose tags end in "/>".
_COLUMN_LETTERS_OF_CELL = re.compile(rb'<c r="([A-Z]{1,3})\d+"[^>/]*>')
_NUMBER_OF_ROW = re.compile(rb'<row r="(\d+)"[^>/]*>')
_THREE_DECIMALS = re.compile(r"\.\d{3}$")


def texts_by_sheet(data: bytes) -> Iterator[tuple[str, str]]:
    """Give each sheet's name, and its cells as text with one line for each row."""
    from python_calamine import CalamineWorkbook

    _check_size(data)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for name in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        text = io.StringIO()
        writer = csv.writer(text, delimiter=DELIMITER, lineterminator="\n")
        for row in sheet.to_python(skip_empty_area=False):
            writer.writerow(map(_cell_text, row))
        yield name, text.getvalue()


def _check_size(data: bytes) -> None:
    """Refuse a workbook that would not fit in memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked_bytes = sum(entry.file_size for entry in archive.infolist())
        limits.check_expansion(len(data), unpacked_bytes)
        if unpacked_bytes > limits.MAX_WORKBOOK_BYTES:
            raise limits.too_large("once unpacked it", limits.MAX_WORKBOOK_BYTES)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                _check_grid(archive.read(name))


def _check_grid(sheet_xml: bytes) -> None:
    """Refuse a sheet that spans too many cells. It is held as a full grid, so one distant cell is enough."""
    columns = set(_COLUMN_LETTERS_OF_CELL.findall(sheet_xml))
    n_columns = max(map(_column_number, columns), default=0)
    n_rows = max(map(int, _NUMBER_OF_ROW.findall(sheet_xml)), default=0)
    if n_columns * n_rows > limits.MAX_WORKBOOK_CELLS:
        raise InputError(f"a sheet spans more than the limit of {limits.MAX_WORKBOOK_CELLS:,} cells")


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
