"""Finding which SEER variable is where in a file. A layout only supplies columns of text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from cohortdb.errors import InputError, suggest
from cohortdb.readers import values
from cohortdb.readers.chunks import Chunk
from cohortdb.readers.column_roles import ColumnRole, NamedColumns
from cohortdb.readers.seer import fixed_width
from cohortdb.readers.seer.columns import CaseColumn
from cohortdb.readers.seer.dictionary import find_dictionary, is_dictionary
from cohortdb.readers.seer.plain_sizes import Unit
from cohortdb.readers.seer.variables import (
    CODED_SEX,
    COUNT,
    PATIENT_NAMES,
    PLAIN_SIZE,
    VARIABLES,
    Variable,
    is_header,
    variable_named,
)
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.tables import TextTable, find_table

_UNIT_OF_ROLE = {ColumnRole.DIAMETER_MM: Unit.MM, ColumnRole.DIAMETER_CM: Unit.CM}
_UNIT_OF_ENDING = {"mm": Unit.MM, "cm": Unit.CM}
_LIKENESS_OF_MISSPELT_NAME = 0.8
_FILLED_ONLY_ONCE = (CaseColumn.SIZE_FROM, CaseColumn.N_CASES)
"""Two spellings of a SEER variable agree, but two columns of plain sizes or of counts need not."""


@dataclass(frozen=True)
class Layout:
    """A registry table, with all that is needed to read its columns."""

    table: TextTable
    names: Sequence[str]
    """The name of each column."""
    has_seer_codes: bool = False
    """Whether the file is known to be as SEER wrote it, so that its numbers are SEER's own codes."""
    grouping_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """In a numeric table of counts, the label of each grouping's position, by column name."""
    fixed_columns: Sequence[fixed_width.FixedColumn] = ()
    """Empty unless the file has fixed-width lines."""
    named: NamedColumns = field(default_factory=dict)
    """The columns that the user named."""

    @property
    def has_counts(self) -> bool:
        """Whether each line stands for a number of cases."""
        return COUNT in self.variables().values()

    @property
    def may_be_clinical(self) -> bool:
        """Whether it could as well be a clinical table: one row per patient, with a size in cm."""
        if self.named or self.has_counts or values.position_of(self.names, values.PATIENT_COLUMNS) is None:
            return False
        return any(
            variable.is_plain_size and self.unit_of(position) is Unit.CM
            for position, variable in self.variables().items()
        )

    def variables(self) -> dict[int, Variable]:
        """Give the known variables by their column's position, in their order of precedence."""
        known = {}
        for position, name in enumerate(self.names):
            variable = variable_named(name)
            if variable:
                known[position] = variable
        known = self._with_named_count(self._with_one_kind_of_size(known))
        self._refuse_rival_columns(known)

        ordered = {}
        for position in sorted(known, key=lambda position: VARIABLES.index(known[position])):
            variable = known[position]
            if self.has_seer_codes and variable.main_output is CaseColumn.SEX:
                variable = CODED_SEX
            ordered[position] = variable
        return ordered

    def patient_position(self) -> int | None:
        """Find the column of the patients' IDs."""
        if ColumnRole.PATIENT in self.named:
            return self._named_position(ColumnRole.PATIENT)
        return values.position_of(self.names, PATIENT_NAMES)

    def other_positions(self) -> list[int]:
        """Find the columns that are neither a known variable nor the patient's ID."""
        taken = {*self.variables(), self.patient_position()}
        return [position for position in range(len(self.names)) if position not in taken]

    def unit_of(self, position: int) -> Unit | None:
        """Give the unit of the column of plain sizes, if the user or its name tells it."""
        role = _role_of_diameter(self.named)
        if role:
            return _UNIT_OF_ROLE[role]
        return _UNIT_OF_ENDING.get(values.key(self.names[position])[-2:])

    def chunks(self, wanted: Sequence[int]) -> Iterator[Chunk]:
        """Read the columns at these positions, a chunk at a time."""
        if self.fixed_columns:
            columns = [self.fixed_columns[position] for position in wanted]
            return fixed_width.read_chunks(self.table, columns)
        patient_position = self.patient_position()
        return self.table.chunks(wanted, labelled=[position for position in wanted if position != patient_position])

    def _with_one_kind_of_size(self, known: dict[int, Variable]) -> dict[int, Variable]:
        """Let a column that the user named take the place of all other sizes. Those in cm give way to any other."""
        role = _role_of_diameter(self.named)
        if role is None:
            sizes = [position for position, variable in known.items() if variable.is_size]
            in_cm = [position for position in sizes if self.unit_of(position) is Unit.CM]
            if in_cm == sizes:
                return known
            return {position: variable for position, variable in known.items() if position not in in_cm}

        named_position = self._named_position(role)
        size = known.get(named_position, PLAIN_SIZE)
        if size.is_size and not size.is_plain_size:
            raise InputError(
                f"'{self.names[named_position]}' is a SEER variable, not a plain size. Do not name it with --column"
            )
        others = {position: variable for position, variable in known.items() if not variable.is_size}
        return others | {named_position: PLAIN_SIZE}

    def _with_named_count(self, known: dict[int, Variable]) -> dict[int, Variable]:
        if ColumnRole.COUNT not in self.named:
            return known
        others = {position: variable for position, variable in known.items() if variable != COUNT}
        return others | {self._named_position(ColumnRole.COUNT): COUNT}

    def _named_position(self, role: ColumnRole) -> int:
        name = self.named[role]
        if name in self.names:
            return self.names.index(name)
        position = values.position_of(self.names, [values.key(name)])
        if position is None:
            raise InputError(f"it has no column '{name}' for {role}. {suggest(name, self.names)}".rstrip("."))
        return position

    def _refuse_rival_columns(self, known: Mapping[int, Variable]) -> None:
        for output in _FILLED_ONLY_ONCE:
            rivals = [self.names[position] for position, variable in known.items() if output in variable.outputs]
            if len(rivals) > 1:
                raise InputError(f"it has both '{rivals[0]}' and '{rivals[1]}'. Keep one of them")


def find_layout(sheets: Sequence[Sheet], named: NamedColumns) -> Layout | None:
    """Find the layout of a registry export, or give None if the file is not one."""
    layout = _find_layout(sheets, named)
    if layout is None:
        return None
    if ColumnRole.STRUCTURE in named:  # the names are meant for a table of volumes in the same folder
        return layout
    return replace(layout, named=named)


def _find_layout(sheets: Sequence[Sheet], named: NamedColumns) -> Layout | None:
    if not sheets:
        return None
    first_sheet = sheets[0]
    if is_dictionary(first_sheet.head):
        return None
    table = _find_table(sheets, named)
    if table is None and fixed_width.is_fixed_width(first_sheet):
        return _fixed_width_layout(first_sheet)

    is_workbook = bool(first_sheet.name)
    dictionary = None if is_workbook else find_dictionary(first_sheet.source)
    if dictionary:
        dictionary.check_readable()
        if table is None:  # a header line wins over the dictionary, which can be stale
            table = dictionary.headless_table(first_sheet)
        return Layout(table, table.header, has_seer_codes=True, grouping_labels=dictionary.grouping_labels())
    if table:
        return Layout(table, table.header)
    return None


def _find_table(sheets: Sequence[Sheet], named: NamedColumns) -> TextTable | None:
    role = _role_of_diameter(named)
    if role is None:
        return find_table(sheets, is_header)
    name_key = values.key(named[role])

    def has_the_name(cells: list[str]) -> bool:
        return name_key in map(values.key, cells)

    def has_the_name_among_others(cells: list[str]) -> bool:
        return has_the_name(cells) and len([cell for cell in cells if cell]) > 1

    def has_a_like_name(cells: list[str]) -> bool:
        return bool(get_close_matches(name_key, map(values.key, cells), cutoff=_LIKENESS_OF_MISSPELT_NAME))

    # The name alone on a line may be a title. The last two tests find a table that is then refused with advice.
    for test in (has_the_name_among_others, has_the_name, is_header, has_a_like_name):
        table = find_table(sheets, test)
        if table:
            return table
    return None


def _role_of_diameter(named: NamedColumns) -> ColumnRole | None:
    roles = [role for role in _UNIT_OF_ROLE if role in named]
    if len(roles) > 1:
        raise InputError("--column names a diameter in mm and one in cm. Name only one")
    return roles[0] if roles else None


def _fixed_width_layout(sheet: Sheet) -> Layout:
    columns = fixed_width.find_columns(sheet)
    names = [column.name for column in columns]
    return Layout(fixed_width.table_of_lines(sheet), names, has_seer_codes=True, fixed_columns=columns)
