"""Reading what a table's rows are about: a patient, and perhaps one lesion or one visit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from cohortdb.errors import InputError
from cohortdb.readers import dates, values
from cohortdb.readers.column_roles import ColumnRole, NamedColumns
from cohortdb.readers.patient_tables import PatientTable, no_such_column
from cohortdb.readers.size_columns import role_position

_KEY_ROLES = (ColumnRole.LESION, ColumnRole.STRUCTURE, ColumnRole.DATE, ColumnRole.DAY)
_MOST_DAYS = 100_000


class RowKey(NamedTuple):
    """What a row is about. None stands for every lesion or time, and empty text for one that the row does not name."""

    patient_id: str
    lesion: str | None = None
    scan_time: str | None = None


@dataclass(frozen=True)
class KeyedTable:
    """A sheet without its key columns, and the key of each row."""

    table: PatientTable
    keys: Sequence[RowKey]
    key_columns: Sequence[str] = ()
    """How those columns were read, such as "Date as the date"."""


def scan_time(study_date: date | None, day: int | None) -> str:
    """Spell a time as it is stored. The same scan has this text in every table."""
    if study_date:
        return study_date.isoformat()
    return "" if day is None else f"day {day}"


def lesion_key(name: str) -> str:
    """Put a lesion's name in lower case as SQL does: letter by letter. `str.lower` differs for İ and a final Σ."""
    return "".join(letter.lower()[0] for letter in name)


def lesion_names(table: PatientTable, position: int | None) -> list[str]:
    """Read a column of lesions. A spreadsheet may have written lesion 2 as 2.0, as it does with IDs."""
    return [values.patient_id(name) for name in table.texts(position)]


def study_dates(table: PatientTable, position: int | None) -> list[date | None]:
    """Read a column of dates. Raises `InputError` at a cell that is none."""
    if position is None:
        return [None] * len(table.rows)
    texts = table.texts(position)
    for row, text in zip(table.rows, texts, strict=True):
        if text and not dates.is_date(text, allows_numbers=True):
            raise table.bad_cell(row, position, "is not a date. Write it as YYYY-MM-DD")
    date_of = dates.read_dates(set(texts) - {""}, table.header[position], None, holds_dates=True)
    return [date_of.get(text) for text in texts]


def days(table: PatientTable, position: int | None) -> list[int | None]:
    """Read a column of whole days. Raises `InputError` at a cell that is none."""
    if position is None:
        return [None] * len(table.rows)
    numbers = table.numbers(position, table.texts(position))
    for row, day in zip(table.rows, numbers, strict=True):
        if day is not None and (not day.is_integer() or abs(day) > _MOST_DAYS):
            raise table.bad_cell(row, position, "is not a whole number of days")
    return [None if day is None else int(day) for day in numbers]


def keyed_tables(tables: Sequence[PatientTable], named: NamedColumns) -> list[KeyedTable]:
    """Find the keys of a clinical table's sheets. Sheets with the same header, as of several centres, are read alike.

    A column that the user has not named is a key only if rows could not be told apart without it.
    """
    header = [name for table in tables for name in table.header]
    for role in _KEY_ROLES:
        if role in named and role_position(header, role, {role: named[role]}) is None:
            raise no_such_column(named[role], header)
    keyed = []
    for table in tables:
        alike = [other for other in tables if other.header == table.header]
        positions: dict[ColumnRole, int] = {}
        for role in _roles_in_order(named):
            is_named = role in named or (role is ColumnRole.LESION and ColumnRole.STRUCTURE in named)
            if is_named or any(_has_repeats(other, positions) for other in alike):
                position = role_position(table.header, role, named)
                has_time = ColumnRole.DATE in positions or ColumnRole.DAY in positions
                if position is not None and not has_time:
                    positions[role] = position
        key_columns = [f"{table.header[position]} as the {role}" for role, position in positions.items()]
        keyed.append(KeyedTable(table.without_columns(positions.values()), _keys(table, positions), key_columns))
        _check_rows_differ(keyed[-1])
    return keyed


def _roles_in_order(named: NamedColumns) -> tuple[ColumnRole, ...]:
    """List the roles to look for. The date gives the time, unless the user has named only the day."""
    if ColumnRole.DAY in named and ColumnRole.DATE not in named:
        return (ColumnRole.LESION, ColumnRole.DAY)
    return (ColumnRole.LESION, ColumnRole.DATE, ColumnRole.DAY)


def _keys(table: PatientTable, positions: dict[ColumnRole, int]) -> list[RowKey]:
    keys = [RowKey(table.patient_id(row)) for row in table.rows]
    if ColumnRole.LESION in positions:
        names = lesion_names(table, positions[ColumnRole.LESION])
        keys = [key._replace(lesion=lesion_key(name)) for key, name in zip(keys, names, strict=True)]
    if ColumnRole.DATE in positions or ColumnRole.DAY in positions:
        times = map(
            scan_time, study_dates(table, positions.get(ColumnRole.DATE)), days(table, positions.get(ColumnRole.DAY))
        )
        keys = [key._replace(scan_time=time) for key, time in zip(keys, times, strict=True)]
    return keys


def _has_repeats(table: PatientTable, positions: dict[ColumnRole, int]) -> bool:
    return len(set(_keys(table, positions))) < len(table.rows)


def _check_rows_differ(keyed: KeyedTable) -> None:
    line_of_key: dict[RowKey, int] = {}
    for row, key in zip(keyed.table.rows, keyed.keys, strict=True):
        if key in line_of_key:
            same = ["patient"]
            if key.lesion is not None:
                same.append("lesion")
            if key.scan_time is not None:
                same.append("time")
            raise InputError(
                f"lines {line_of_key[key]} and {row.line} have the same {' and '.join(same)}. Keep only one of them, "
                "or name the column that distinguishes them with --column lesion=NAME, date=NAME or day=NAME"
            )
        line_of_key[key] = row.line
