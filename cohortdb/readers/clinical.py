"""Reading a clinical table: one row per patient, with a type for each column."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from cohortdb.errors import InputError, suggest
from cohortdb.readers import values
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.tables import Row, find_table

# These three patterns are for a column's name, as lower-case words.
_NAME_OF_A_THING = re.compile(
    r"(structure|roi|drug|study|trial|protocol|site|tumou?r|cancer|diagnosis|histology|plan|stage) names?"
)
_IDENTIFYING_ANYWHERE = re.compile(
    r"name|birth(?! ?weight)|geburt|naissance|address|adresse|street|strasse|post ?code|postal"
    r"|phone|telefon|e ?mail|owner|physician|doctor|oncologist|surgeon|clinician|insurance|social security"
)
_IDENTIFYING_AS_WORD = re.compile(
    r"\b(dob|d o b|born|zip|zipcode|plz|city|town|tel|ssn|mrn|nhs|initials|nom|prenom|addr)\b"
)

_RESERVED_NAMES = ("dataset", "patient_id")
_CODE = re.compile(r"0\d+|\d{16,}")
"""Digits that a number would not keep: it would drop a leading zero, or round a long code."""
_EXACT_INTEGER_LIMIT = 2**53
"""A float holds every whole number below this exactly."""


class SqlType(StrEnum):
    """The type of a clinical column. The values are stored."""

    BIGINT = "BIGINT"
    DOUBLE = "DOUBLE"
    DATE = "DATE"
    VARCHAR = "VARCHAR"


@dataclass(frozen=True)
class Column:
    """A column with one value for each patient, spelt so that SQL can cast it to `sql_type`."""

    name: str
    sql_type: SqlType
    values: Sequence[str | None]


@dataclass(frozen=True)
class ClinicalTable:
    """The patients of a table, and its columns with their values in the same order."""

    patient_ids: Sequence[str]
    columns: Sequence[Column]
    left_out: Sequence[str]
    """The names of the columns that look as if they identify people."""


def read_clinical(sheets: Sequence[Sheet], keep: Collection[str] = ()) -> ClinicalTable:
    """Read a clinical table. Columns that look identifying are left out, unless `keep` names them."""
    table = find_table(sheets, _is_header)
    if table is None:
        raise InputError("no header with a patient ID column and another was found. Name that column 'Patient ID'")
    id_position = values.position_of(table.header, values.PATIENT_COLUMNS)
    assert id_position is not None
    rows = table.rows()
    if rows and _is_row_of_units(rows[0], id_position):
        del rows[0]
    patient_ids = _patient_ids(rows, id_position)
    _check_kept_names(keep, table.header)
    names = {position: name for position, name in enumerate(table.header) if name and position != id_position}
    _check_unique(names.values())

    all_cells = []
    for row in rows:
        all_cells += row.cells
    mark = values.decimal_mark(all_cells, table.delimiter)

    kept_keys = {values.key(name) for name in keep}
    columns = []
    left_out = []
    for position, name in names.items():
        if is_identifying(name) and values.key(name) not in kept_keys:
            left_out.append(name)
        else:
            texts = [row.cells[position] for row in rows]
            columns.append(typed_column(name, texts, mark))
    return ClinicalTable(patient_ids, columns, left_out)


def _is_header(cells: list[str]) -> bool:
    has_id = values.position_of(cells, values.PATIENT_COLUMNS) is not None
    names = [cell for cell in cells if cell]
    return has_id and len(names) > 1


def _is_row_of_units(row: Row, id_position: int) -> bool:
    return values.is_missing(row.cells[id_position]) and not any(map(values.is_number, row.cells))


def _patient_ids(rows: list[Row], id_position: int) -> list[str]:
    """Give each row's patient ID. Raises `InputError` if one is missing or repeated."""
    if not rows:
        raise InputError("it has no rows")
    line_of_patient: dict[str, int] = {}
    for row in rows:
        text = row.cells[id_position]
        if values.is_missing(text):
            raise InputError(f"line {row.line} has no patient ID")
        patient_id = values.patient_id(text)
        if patient_id in line_of_patient:
            raise InputError(
                f"lines {line_of_patient[patient_id]} and {row.line} are the same patient, who would count twice. "
                "Keep one row each"
            )
        line_of_patient[patient_id] = row.line
    return list(line_of_patient)


def _check_kept_names(keep: Collection[str], header: Sequence[str]) -> None:
    for name in keep:
        if values.position_of(header, [values.key(name)]) is None:
            raise InputError(f"it has no column '{name}' to keep. {suggest(name, header)}".rstrip("."))


def _check_unique(names: Collection[str]) -> None:
    taken = set(_RESERVED_NAMES)
    for name in names:
        if name.casefold() in taken:
            raise InputError(f"the column name '{name}' is already taken. Rename that column")
        taken.add(name.casefold())


def is_identifying(name: str) -> bool:
    """Tell from a column's name whether it may identify people, as a name, a birth date or an address does."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)  # DateOfBirth becomes Date Of Birth
    words = re.sub(r"[\W_]+", " ", spaced).casefold().strip()
    if _NAME_OF_A_THING.fullmatch(words):
        return False
    if words == "patient":  # beside a column of IDs, it holds names
        return True
    return bool(_IDENTIFYING_ANYWHERE.search(words) or _IDENTIFYING_AS_WORD.search(words))


def typed_column(name: str, texts: list[str], mark: values.DecimalMark | None) -> Column:
    """Give a column the first type that fits all of its cells: whole number, decimal number, date or text."""
    holds_codes = any(map(_CODE.fullmatch, texts))
    if not holds_codes:
        numbers = values.numbers(texts, name, mark)
        if numbers is not None:
            return _numeric_column(name, numbers)
    days = values.dates(texts, name)
    if days is not None:
        return Column(name, SqlType.DATE, [day.isoformat() if day else None for day in days])
    return Column(name, SqlType.VARCHAR, [None if values.is_missing(text) else text for text in texts])


def _numeric_column(name: str, numbers: list[float | None]) -> Column:
    present = [number for number in numbers if number is not None]
    if all(number.is_integer() and abs(number) < _EXACT_INTEGER_LIMIT for number in present):
        return Column(name, SqlType.BIGINT, [None if number is None else str(int(number)) for number in numbers])
    return Column(name, SqlType.DOUBLE, [None if number is None else repr(number) for number in numbers])
