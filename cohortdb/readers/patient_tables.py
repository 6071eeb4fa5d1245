"""Finding the tables whose rows belong to patients, and in each the column that names them."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from cohortdb.errors import InputError, suggest
from cohortdb.readers import values
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.tables import Row, TextTable, find_in_sheet

_STATISTIC = re.compile(
    r"(grand )?(totals?|sum|summe|gesamt|count|anzahl|n|mean|average|avg|mittelwert|mw|moyenne|median|mediane"
    r"|sd|std|stdev|std dev|stabw|standard deviation|standardabweichung|ecart type|sem|iqr|range"
    r"|min|minimum|max|maximum)( (sd|iqr|range))?"
)
"""The labels of the rows of statistics below a table, as `values.words_of` spells them."""
_LONGEST_CHANCE_NUMBER = 3
"""A column of numbers with no more digits, such as row numbers or ages, can match patients' IDs by chance."""


@dataclass(frozen=True)
class PatientTable:
    """The rows of one sheet, without its row of units and its footer."""

    table: TextTable
    rows: Sequence[Row]
    units: Row | None
    id_position: int
    footer: Sequence[Row] = ()

    @property
    def header(self) -> Sequence[str]:
        return self.table.header

    def without_columns(self, positions: Collection[int]) -> Self:
        """Give a copy in which some columns have no name, so that they are not read."""
        header = ["" if position in positions else name for position, name in enumerate(self.header)]
        return replace(self, table=replace(self.table, header=header))

    def place(self, row: Row) -> str:
        """Say where a row is, such as "line 3", with the sheet's name if it has one."""
        name = self.table.sheet.name
        return f"line {row.line} of '{name}'" if name else f"line {row.line}"

    def patient_id(self, row: Row) -> str:
        """Give a row's patient ID. Raises `InputError` if it has none."""
        text = row.cells[self.id_position]
        if values.is_missing(text):
            raise InputError(f"{self.place(row)} has no patient ID")
        return values.patient_id(text)

    def texts(self, position: int | None) -> list[str]:
        """Give a column's cells. Those that are missing are empty, as are all if there is no such column."""
        if position is None:
            return [""] * len(self.rows)
        return ["" if values.is_missing(row.cells[position]) else row.cells[position] for row in self.rows]

    def numbers(self, position: int, texts: Sequence[str]) -> list[float | None]:
        """Read the texts of a column as numbers. Raises `InputError` at one that is none."""
        name = self.header[position]
        for row, text in zip(self.rows, texts, strict=True):
            if text and not values.is_number(text):
                raise self.bad_cell(row, position, "is not a plain number. Correct it, or leave it empty")
        numbers = values.numbers(texts, name, values.decimal_mark(texts, self.table.delimiter))
        if numbers is None:
            raise InputError(f"the column '{name}' has both decimal points and decimal commas. Use one of the two")
        return numbers

    def bad_cell(self, row: Row, position: int, problem: str) -> InputError:
        """Make the error for one cell. It is stored, so it does not quote the cell."""
        return InputError(f"in {self.place(row)}, the value of '{self.header[position]}' {problem}")


class PatientFinder:
    """Finds the patients' column: the one that the user names, else the one that holds the dataset's IDs."""

    def __init__(self, known_ids: Collection[str], named_column: str | None) -> None:
        self._known_ids = {values.without_leading_zeros(patient_id) for patient_id in known_ids}
        self._named_column = named_column

    def tables(self, sheets: Sequence[Sheet], has_other_columns: Callable[[list[str]], bool]) -> list[PatientTable]:
        """Read each sheet whose header passes a test for the other columns, and that has a column of patients."""

        def names_patients(cells: list[str]) -> bool:
            return self._position_by_name(cells) is not None and has_other_columns(cells)

        found = []
        for sheet in sheets:
            table = find_in_sheet(sheet, names_patients)
            if table is None and self._known_ids and not self._named_column:
                table = find_in_sheet(sheet, has_other_columns, must_span_rows=True)
            patient_table = self._read(table) if table else None
            if patient_table:
                found.append(patient_table)
        return found

    def why_none(self, sheets: Sequence[Sheet]) -> InputError:
        """Make the error for a file in which no column of patients was found."""
        if not self._named_column:
            return InputError(
                "it has no header with a patient ID column and a second column, and no column contains this dataset's "
                "patients. Name the patient ID column with --column patient=NAME"
            )
        tables = [find_in_sheet(sheet, any, must_span_rows=True) for sheet in sheets]
        names = [name for table in tables if table for name in table.header if name]
        return no_such_column(self._named_column, names)

    def _position_by_name(self, header: Sequence[str]) -> int | None:
        if self._named_column:
            return values.position_of(header, [values.key(self._named_column)])
        return values.position_of(header, values.PATIENT_COLUMNS)

    def _read(self, table: TextTable) -> PatientTable | None:
        rows = table.rows()
        position = self._position_by_name(table.header)
        if not self._named_column:
            position = self._position_by_values(table.header, rows, position)
        if position is None:
            return None
        units = None
        if rows and values.is_missing(rows[0].cells[position]) and not any(map(values.is_number, rows[0].cells)):
            units = rows.pop(0)
        footer: list[Row] = []
        while rows and self._is_footer(rows[-1], position):
            footer.insert(0, rows.pop())
        return PatientTable(table, rows, units, position, footer)

    def _position_by_values(self, header: Sequence[str], rows: Sequence[Row], by_name: int | None) -> int | None:
        """Find the column that holds most of the dataset's patients. In a tie, its name decides."""
        matches = {}
        for position, name in enumerate(header):
            held = {row.cells[position] for row in rows if self._is_known(row.cells[position])}
            is_chance = all(text.isdigit() and len(text) <= _LONGEST_CHANCE_NUMBER for text in held)
            if held and (not is_chance or values.key(name) in values.PATIENT_COLUMNS):
                matches[position] = len(held)
        best = [position for position, n in matches.items() if n == max(matches.values())]
        if not best or by_name in best:
            return by_name
        for other in best[1:]:
            if any(row.cells[other] != row.cells[best[0]] for row in rows):
                raise InputError(
                    f"both '{header[best[0]]}' and '{header[other]}' contain this dataset's patients. Name the right "
                    "one with --column patient=NAME"
                )
        return best[0]

    def _is_known(self, text: str) -> bool:
        return bool(self._known_ids) and values.without_leading_zeros(values.patient_id(text)) in self._known_ids

    def _is_footer(self, row: Row, id_position: int) -> bool:
        """Tell whether a row holds a statistic, such as the mean, in place of a patient."""
        text = row.cells[id_position]
        if self._is_known(text):
            return False
        labels = row.cells if values.is_missing(text) else [text]
        return any(_STATISTIC.fullmatch(values.words_of(label)) for label in labels)


def no_such_column(name: str, header: Collection[str]) -> InputError:
    return InputError(f"it has no column '{name}'. {suggest(name, header)}".strip().rstrip("."))
