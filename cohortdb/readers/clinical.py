"""Reading a clinical table: one row per patient, lesion or visit, on one sheet or several."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from cohortdb.errors import InputError
from cohortdb.readers import privacy, row_keys, values
from cohortdb.readers.column_roles import ColumnRole, NamedColumns
from cohortdb.readers.levels import Cell, Level, level_of, level_of_rows
from cohortdb.readers.patient_tables import PatientFinder, no_such_column
from cohortdb.readers.row_keys import KeyedTable, RowKey
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.typed_columns import Column, Conventions, typed_column

_RESERVED_NAMES = ("dataset", "patient_id")
_RESERVED_FOR_LESIONS = "structure_id"
_SHEET_COLUMN = "Sheet"
_UNKNOWN = "?"


@dataclass(frozen=True)
class KeyedColumn:
    """A column, with what each of its values is about."""

    column: Column
    level: Level
    keys: Sequence[RowKey]


@dataclass(frozen=True)
class ClinicalTable:
    """The patients of a table, and its columns."""

    id_column: str
    key_columns: Sequence[str]
    """How the columns of lesions and times were read."""
    patient_ids: Sequence[str]
    columns: Sequence[KeyedColumn]
    left_out: Sequence[str]
    """The names of the columns that look as if they identify people."""
    kept_on_request: Collection[str]
    """The names of those that look so, and are among `columns` all the same."""
    contradicted: Sequence[str]
    """The names of the columns in which two rows about the same thing disagree. Those values are unknown."""


def read_clinical(
    sheets: Sequence[Sheet], known_ids: Collection[str], named: NamedColumns, keep: Collection[str] = ()
) -> ClinicalTable:
    """Read a clinical table. Columns that look identifying are left out, unless `keep` names them."""
    finder = PatientFinder(known_ids, named.get(ColumnRole.PATIENT))
    tables = finder.tables(sheets, lambda cells: sum(map(bool, cells)) > 1)
    if not tables:
        raise finder.why_none(sheets)
    return clinical_table(row_keys.keyed_tables(tables, named), keep, is_of_sizes=False)


def clinical_table(tables: Sequence[KeyedTable], keep: Collection[str], *, is_of_sizes: bool) -> ClinicalTable:
    """Type the columns of some sheets, find their levels, and leave out those that look identifying.

    A table of sizes may repeat a row. It also lists all lesions, so that a patient's only row is about the patient.
    """
    cells = _Cells(tables, is_of_sizes=is_of_sizes)
    if not cells.patients:
        raise InputError("it has no rows")
    for name in keep:
        if values.position_of([name for keyed in tables for name in keyed.table.header], [values.key(name)]) is None:
            raise no_such_column(name, cells.names)

    first = tables[0].table
    kept_keys = {values.key(name) for name in keep}
    identifying = {name for name in cells.names if privacy.is_identifying(name)}
    to_read = [name for name in cells.names if name not in identifying or values.key(name) in kept_keys]
    conventions = Conventions.of([text for name in to_read for text in cells.texts(name)], first.table.delimiter)
    typed = [cells.at_its_level(typed_column(name, cells.texts(name), conventions)) for name in to_read]
    to_judge = [_once_for_each_patient(keyed) for keyed in typed]
    identifying |= {column.name for column in to_judge if privacy.identifies(column, to_judge)}
    left_out = [name for name in cells.names if name in identifying and values.key(name) not in kept_keys]
    columns = [keyed for keyed in typed if keyed.column.name not in left_out]
    for keyed in columns:
        key = keyed.column.name.casefold()
        if key in _RESERVED_NAMES or (key == _RESERVED_FOR_LESIONS and keyed.level is not Level.PATIENT):
            raise _name_is_taken(keyed.column.name)
    return ClinicalTable(
        id_column=first.header[first.id_position],
        key_columns=list(dict.fromkeys(text for keyed in tables for text in keyed.key_columns)),
        patient_ids=[patient.patient_id for patient in cells.patients],
        columns=columns,
        left_out=left_out,
        kept_on_request=identifying - set(left_out),
        contradicted=[name for name in cells.names if name in cells.contradicted and name not in left_out],
    )


def _once_for_each_patient(keyed: KeyedColumn) -> Column:
    """Drop the values that a patient repeats, since a name that stands in each of their rows is still a name."""
    if keyed.level is Level.PATIENT:
        return keyed.column
    pairs = {(key.patient_id, value) for key, value in zip(keyed.keys, keyed.column.values, strict=True)}
    return replace(keyed.column, values=[value for _, value in pairs])


class _Cells:
    """The cells of all sheets by column and key. Sheets can hold other patients, or other columns."""

    def __init__(self, tables: Sequence[KeyedTable], *, is_of_sizes: bool) -> None:
        self._is_of_sizes = is_of_sizes
        self._name_of: dict[str, str] = {}
        self._texts: dict[str, dict[RowKey, str]] = defaultdict(dict)
        self._sheets_of: dict[str, list[str]] = defaultdict(list)
        self.contradicted: set[str] = set()
        for table in tables:
            self._add(table)
        self.patients = [RowKey(patient_id) for patient_id in self._sheets_of]
        keys = {key for table in tables for key in table.keys}
        self._has_only_patients = keys == set(self.patients) or (is_of_sizes and len(keys) == len(self.patients))
        self._add_sheet_column()

    @property
    def names(self) -> list[str]:
        return list(self._name_of.values())

    def texts(self, name: str) -> list[str]:
        """Give a column's cells, in the order of the rows."""
        return list(self._texts[name.casefold()].values())

    def at_its_level(self, column: Column) -> KeyedColumn:
        """Reduce a column that was typed from `texts` to one value for each patient, lesion or visit."""
        text_of = self._texts[column.name.casefold()]
        level = Level.PATIENT
        if not self._has_only_patients and level_of_rows(list(text_of)) is not Level.PATIENT:
            is_blank = [not text for text in text_of.values()]
            level = level_of(list(map(Cell, text_of, column.values, is_blank)))
        first_row_last = reversed(list(zip(text_of, column.values, strict=True)))
        if level is Level.PATIENT:  # then everyone has a value, also if their sheet lacks the column
            of_patient = {key.patient_id: value for key, value in first_row_last}
            in_order = [of_patient.get(patient.patient_id) for patient in self.patients]
            return KeyedColumn(replace(column, values=in_order), level, self.patients)
        value_of = {level.subject(key): value for key, value in first_row_last}
        return KeyedColumn(replace(column, values=list(value_of.values())), level, list(value_of))

    def _add(self, keyed: KeyedTable) -> None:
        table = keyed.table
        positions: dict[str, int] = {}
        for position, name in enumerate(table.header):
            if name and position != table.id_position:
                if name.casefold() in positions:
                    raise _name_is_taken(name)
                positions[name.casefold()] = position
                self._name_of.setdefault(name.casefold(), name)
        for patient_id in dict.fromkeys(key.patient_id for key in keyed.keys):
            self._sheets_of[patient_id].append(table.table.sheet.name or "")
        for row, key in zip(table.rows, keyed.keys, strict=True):
            for name, position in positions.items():
                text = row.cells[position]
                earlier = self._texts[name].get(key)
                if not earlier:
                    self._texts[name][key] = text
                elif text and text != earlier:
                    if not self._is_of_sizes:
                        raise InputError(
                            f"{table.place(row)} and the sheet '{self._sheets_of[key.patient_id][0]}' give one "
                            f"patient different values of '{self._name_of[name]}'. Keep one of the two"
                        )
                    self._texts[name][key] = _UNKNOWN
                    self.contradicted.add(self._name_of[name])

    def _add_sheet_column(self) -> None:
        """Keep each patient's sheet if the sheets divide the patients, as with one for each centre."""
        name = _SHEET_COLUMN.casefold()
        sheet_of = {RowKey(patient): sheets[0] for patient, sheets in self._sheets_of.items() if len(sheets) == 1}
        if len(sheet_of) == len(self.patients) and len(set(sheet_of.values())) > 1 and name not in self._name_of:
            self._name_of[name] = _SHEET_COLUMN
            self._texts[name] = sheet_of


def _name_is_taken(name: str) -> InputError:
    return InputError(f"the column name '{name}' is already in use. Rename that column")
