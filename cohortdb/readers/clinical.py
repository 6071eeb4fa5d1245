"""Reading a clinical table: one row per patient, on one sheet or several."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from cohortdb.errors import InputError
from cohortdb.readers import privacy, values
from cohortdb.readers.patient_tables import PatientFinder, PatientTable, no_such_column
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.tables import Row
from cohortdb.readers.typed_columns import Column, Conventions, typed_column

_RESERVED_NAMES = ("dataset", "patient_id")
_SHEET_COLUMN = "Sheet"


@dataclass(frozen=True)
class ClinicalTable:
    """The patients of a table, and its columns with their values in the same order."""

    id_column: str
    patient_ids: Sequence[str]
    columns: Sequence[Column]
    left_out: Sequence[str]
    """The names of the columns that look as if they identify people."""
    kept_on_request: Collection[str]
    """The names of those that look so, and are among `columns` all the same."""


def read_clinical(sheets: Sequence[Sheet], finder: PatientFinder, keep: Collection[str] = ()) -> ClinicalTable:
    """Read a clinical table. Columns that look identifying are left out, unless `keep` names them."""
    tables = finder.tables(sheets, lambda cells: sum(map(bool, cells)) > 1)
    if not tables:
        raise finder.why_none(sheets)
    return clinical_table(tables, keep)


def one_row_per_patient(tables: Sequence[PatientTable]) -> tuple[list[PatientTable], list[str]]:
    """Merge each patient's rows, and drop the columns in which those differ. Gives the tables and the dropped names."""
    text_of: dict[tuple[str, str], str] = {}
    varying: dict[str, str] = {}
    for table in tables:
        for row in table.rows:
            patient_id = table.patient_id(row)
            for position, (name, text) in enumerate(zip(table.header, row.cells, strict=True)):
                is_value = bool(name) and position != table.id_position and text != ""
                if is_value and text_of.setdefault((patient_id, name.casefold()), text) != text:
                    varying[name.casefold()] = name
    merged = []
    for table in tables:
        rows = []
        for patient_id, row in {table.patient_id(row): row for row in table.rows}.items():
            cells = [text_of.get((patient_id, name.casefold()), "") for name in table.header]
            cells[table.id_position] = patient_id
            rows.append(Row(row.line, cells))
        dropped = [position for position, name in enumerate(table.header) if name.casefold() in varying]
        merged.append(replace(table, rows=rows).without_columns(dropped))
    return merged, list(varying.values())


def clinical_table(tables: Sequence[PatientTable], keep: Collection[str]) -> ClinicalTable:
    """Type the columns of some sheets that have one row per patient, and leave out those that look identifying."""
    cells = _Cells(tables)
    if not cells.patient_ids:
        raise InputError("it has no rows")
    for name in keep:
        if values.position_of([name for table in tables for name in table.header], [values.key(name)]) is None:
            raise no_such_column(name, cells.names)

    kept_keys = {values.key(name) for name in keep}
    identifying = {name for name in cells.names if privacy.is_identifying(name)}
    to_read = [name for name in cells.names if name not in identifying or values.key(name) in kept_keys]
    conventions = Conventions.of([text for name in to_read for text in cells.texts(name)], tables[0].table.delimiter)
    typed = [typed_column(name, cells.texts(name), conventions) for name in to_read]
    identifying |= {column.name for column in typed if privacy.identifies(column, typed)}
    left_out = [name for name in cells.names if name in identifying and values.key(name) not in kept_keys]
    columns = [column for column in typed if column.name not in left_out]
    for column in columns:
        if column.name.casefold() in _RESERVED_NAMES:
            raise _name_is_taken(column.name)
    id_column = tables[0].header[tables[0].id_position]
    return ClinicalTable(id_column, cells.patient_ids, columns, left_out, identifying - set(left_out))


class _Cells:
    """The cells of all sheets by column and patient. Sheets can hold other patients, or other columns."""

    def __init__(self, tables: Sequence[PatientTable]) -> None:
        self._name_of: dict[str, str] = {}
        self._texts: dict[str, dict[str, str]] = defaultdict(dict)
        self._sheets_of: dict[str, list[str]] = defaultdict(list)
        for table in tables:
            self._add(table)
        self.patient_ids = list(self._sheets_of)
        self._add_sheet_column()

    @property
    def names(self) -> list[str]:
        return list(self._name_of.values())

    def texts(self, name: str) -> list[str]:
        """Give a column's cells, in the order of `patient_ids`."""
        of_patient = self._texts[name.casefold()]
        return [of_patient.get(patient_id, "") for patient_id in self.patient_ids]

    def _add(self, table: PatientTable) -> None:
        positions: dict[str, int] = {}
        for position, name in enumerate(table.header):
            if name and position != table.id_position:
                if name.casefold() in positions:
                    raise _name_is_taken(name)
                positions[name.casefold()] = position
                self._name_of.setdefault(name.casefold(), name)
        line_of_patient: dict[str, int] = {}
        for row in table.rows:
            patient_id = table.patient_id(row)
            if patient_id in line_of_patient:
                raise InputError(
                    f"lines {line_of_patient[patient_id]} and {row.line} are the same patient, who would count twice. "
                    "Keep one row each"
                )
            line_of_patient[patient_id] = row.line
            self._sheets_of[patient_id].append(table.table.sheet.name or "")
            for key, position in positions.items():
                text = row.cells[position]
                if text and self._texts[key].setdefault(patient_id, text) != text:
                    raise InputError(
                        f"{table.place(row)} gives a patient another '{self._name_of[key]}' than the sheet "
                        f"'{self._sheets_of[patient_id][0]}' does. Keep one of the two"
                    )

    def _add_sheet_column(self) -> None:
        """Keep each patient's sheet if the sheets divide the patients, as with one for each centre."""
        key = _SHEET_COLUMN.casefold()
        sheet_of = {patient_id: sheets[0] for patient_id, sheets in self._sheets_of.items() if len(sheets) == 1}
        if len(sheet_of) == len(self.patient_ids) and len(set(sheet_of.values())) > 1 and key not in self._name_of:
            self._name_of[key] = _SHEET_COLUMN
            self._texts[key] = sheet_of


def _name_is_taken(name: str) -> InputError:
    return InputError(f"the column name '{name}' is already taken. Rename that column")
