"""A clinical table: one row per patient, with a type for each column."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from cohortdb.errors import InputError, suggest
from cohortdb.readers import values
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.tables import find_table

_IDENTIFYING = re.compile(
    r"^(?!(structure|roi|drug|study|trial|protocol|site|tumou?r|cancer|diagnosis|histology|plan|stage) names?$)"
    r"(.*(name|birth(?! ?weight)|geburt|naissance|address|adresse|street|strasse|post ?code|postal"
    r"|phone|telefon|e ?mail|owner|physician|doctor|oncologist|surgeon|clinician|insurance|social security)"
    r"|.*\b(dob|d o b|born|zip|zipcode|plz|city|town|tel|ssn|mrn|nhs|initials|nom|prenom|addr)\b|patient$)"
)


@dataclass(frozen=True)
class Column:
    """Values in the spelling that SQL casts to `sql_type`."""

    name: str
    sql_type: str
    values: Sequence[str | None]


@dataclass(frozen=True)
class ClinicalTable:
    patient_ids: Sequence[str]
    columns: Sequence[Column]
    left_out: Sequence[str]
    """Columns that look as if they identify people."""


def read_clinical(sheets: Sequence[Sheet], keep: Collection[str] = ()) -> ClinicalTable:
    table = find_table(sheets, _is_header)
    if table is None:
        raise InputError("no header with a patient ID column and another was found. Name that column 'Patient ID'")
    id_position = values.position_of(table.header, values.PATIENT_COLUMNS) or 0
    rows = table.rows()
    if rows and values.is_missing(rows[0][1][id_position]) and not any(map(values.is_number, rows[0][1])):
        del rows[0]  # a row of units
    ids = _patient_ids([(line, row[id_position]) for line, row in rows])
    kept = {values.key(name) for name in keep}
    for name in keep:
        if values.position_of(table.header, [values.key(name)]) is None:
            raise InputError(f"it has no column '{name}' to keep. {suggest(name, table.header)}".rstrip("."))
    named = [(name, index) for index, name in enumerate(table.header) if name and index != id_position]
    _check_names([name for name, _ in named])
    left_out = [name for name, _ in named if is_identifying(name) and values.key(name) not in kept]
    mark = values.decimal_mark([cell for _, row in rows for cell in row], table.delimiter)
    columns = [typed_column(name, [row[i] for _, row in rows], mark) for name, i in named if name not in left_out]
    return ClinicalTable(ids, columns, left_out)


def _is_header(cells: list[str]) -> bool:
    return values.position_of(cells, values.PATIENT_COLUMNS) is not None and sum(map(bool, cells)) > 1


def is_identifying(name: str) -> bool:
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).casefold().strip()
    return bool(_IDENTIFYING.match(words))


def _check_names(names: list[str]) -> None:
    taken = {"dataset", "patient_id"}
    for name in names:
        if name.casefold() in taken:
            raise InputError(f"the column name '{name}' is already taken. Rename that column")
        taken.add(name.casefold())


def _patient_ids(cells: list[tuple[int, str]]) -> list[str]:
    if not cells:
        raise InputError("it has no rows")
    lines: dict[str, int] = {}
    for line, text in cells:
        if values.is_missing(text):
            raise InputError(f"line {line} has no patient ID")
        first = lines.setdefault(values.patient_id(text), line)
        if first != line:
            raise InputError(f"lines {first} and {line} are the same patient, who would count twice. Keep one row each")
    return list(lines)


def typed_column(name: str, texts: list[str], mark: str | None) -> Column:
    is_code = any(re.fullmatch(r"0\d+|\d{16,}", text) for text in texts)  # as a number it would lose digits
    if not is_code and (numbers := values.numbers(texts, name, mark)) is not None:
        if all(number is None or (number.is_integer() and abs(number) < 2**53) for number in numbers):
            return Column(name, "BIGINT", [None if number is None else str(int(number)) for number in numbers])
        return Column(name, "DOUBLE", [None if number is None else repr(number) for number in numbers])
    if (days := values.dates(texts, name)) is not None:
        return Column(name, "DATE", [day.isoformat() if day else None for day in days])
    return Column(name, "VARCHAR", [None if values.is_missing(text) else text for text in texts])
