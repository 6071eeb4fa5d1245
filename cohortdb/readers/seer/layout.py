"""Finding which SEER variable is where in a file. A layout only supplies columns of text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from cohortdb.errors import InputError
from cohortdb.readers.chunks import Chunk
from cohortdb.readers.seer import fixed_width
from cohortdb.readers.seer.columns import CaseColumn
from cohortdb.readers.seer.dictionary import find_dictionary, is_dictionary
from cohortdb.readers.seer.variables import CODED_SEX, VARIABLES, Variable, is_header, variable_named
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.tables import TextTable, find_table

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

    def variables(self) -> dict[int, Variable]:
        """Give the known variables by their column's position, in their order of precedence."""
        known = {}
        for position, name in enumerate(self.names):
            variable = variable_named(name)
            if variable:
                known[position] = variable
        self._refuse_rival_columns(known)

        ordered = {}
        for position in sorted(known, key=lambda position: VARIABLES.index(known[position])):
            variable = known[position]
            if self.has_seer_codes and variable.main_output is CaseColumn.SEX:
                variable = CODED_SEX
            ordered[position] = variable
        return ordered

    def chunks(self, wanted: Sequence[int]) -> Iterator[Chunk]:
        """Read the columns at these positions, a chunk at a time."""
        if self.fixed_columns:
            columns = [self.fixed_columns[position] for position in wanted]
            return fixed_width.read_chunks(self.table, columns)
        return self.table.chunks(wanted, labelled=list(self.variables()))

    def _refuse_rival_columns(self, known: Mapping[int, Variable]) -> None:
        for output in _FILLED_ONLY_ONCE:
            rivals = [self.names[position] for position, variable in known.items() if output in variable.outputs]
            if len(rivals) > 1:
                raise InputError(f"it has both '{rivals[0]}' and '{rivals[1]}'. Keep one of them")


def find_layout(sheets: Sequence[Sheet]) -> Layout | None:
    """Find the layout of a registry export, or give None if the file is not one."""
    if not sheets:
        return None
    first_sheet = sheets[0]
    if is_dictionary(first_sheet.head):
        return None
    table = find_table(sheets, is_header)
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


def _fixed_width_layout(sheet: Sheet) -> Layout:
    columns = fixed_width.find_columns(sheet)
    names = [column.name for column in columns]
    return Layout(fixed_width.table_of_lines(sheet), names, has_seer_codes=True, fixed_columns=columns)
