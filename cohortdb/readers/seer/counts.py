"""Reading a table of counts, in which each line is a cell: some labels, and the number of cases that have them."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.chunks import Chunk
from cohortdb.readers.seer import totals
from cohortdb.readers.seer.account import Account, LeftOut
from cohortdb.readers.seer.columns import CaseColumn
from cohortdb.readers.seer.layout import Layout
from cohortdb.readers.seer.totals import Cell
from cohortdb.readers.seer.variables import COUNT, Variable
from cohortdb.readers.tables import Row

_NEVER_COUNTED_FROM_ZERO = (
    CaseColumn.SEX,
    CaseColumn.YEAR_LOW,
    CaseColumn.SITE,
    CaseColumn.SITE_RECODE,
    CaseColumn.EOD,
    CaseColumn.CS,
    CaseColumn.SUMMARY,
    CaseColumn.OVER_TIME,
)
"""If such a column holds exactly 0, 1, 2 and so on, these are positions in a list of labels, and not codes."""

_STATISTIC = re.compile(
    r".*rate.*|pop(ulation)?|se|standarderror|(lower|upper)(ci|confidence.*)|(row|column|cum)?(percent|pct).*"
)
"""The names of the columns that hold results beside the count, spelt as by `values.key`."""

_DIGIT_OR_FOOTNOTE_SYMBOL = re.compile(r"[\d~^*]")


def without_totals(
    cells: list[Cell], layout: Layout, variables: Mapping[int, Variable], account: Account
) -> list[Cell]:
    """Subtract the counts of subgroups from their totals, so that no case counts twice.

    A line with no cases left is dropped.
    """
    position_of = {variable.main_output: position for position, variable in variables.items()}
    count_position = position_of[CaseColumn.N_CASES]
    if not layout.has_seer_codes:
        _refuse_positions_of_groupings(layout, cells, position_of)
    groupings = _find_groupings(layout, cells, variables.keys() - {count_position}, count_position)

    bin_columns = []
    if CaseColumn.SIZE_TO in position_of:
        bin_columns = [position_of[CaseColumn.SIZE_FROM], position_of[CaseColumn.SIZE_TO]]
        _refuse_bins_without_start(cells, *bin_columns)
    totals_of_position = {}
    for columns in _dimensions(groupings, bin_columns):
        other_columns = [position for position in groupings if position not in columns]
        first = columns[0]
        totals_of_position[first] = totals.subtract_parts(
            cells, columns, other_columns, layout.names[first], variables.get(first)
        )
    for position in groupings:
        other_variables = {other: variables.get(other) for other in groupings if other != position}
        totals.refuse_stray_total(cells, position, other_variables)

    kept = []
    for cell in cells:
        if cell.count:
            cell.texts[count_position] = str(cell.count)
            kept.append(cell)
        else:
            account.left_out[_reason_for_no_cases(cell)] += 1
    for position in layout.other_positions():
        _blank_totals(kept, position, totals_of_position.get(position, set()))
    return kept


def _blank_totals(cells: list[Cell], position: int, total_labels: Collection[str]) -> None:
    """Take out a label such as "All races". Its remaining cases are those whose race the table does not tell."""
    for cell in cells:
        if cell.texts[position] in total_labels:
            cell.texts[position] = ""


def read_cells(layout: Layout, account: Account) -> list[Cell]:
    """Read every line of the table, totals included."""
    (count_position,) = [position for position, variable in layout.variables().items() if variable == COUNT]
    cells: list[Cell] = []
    for row in layout.table.rows():
        if not cells and _is_row_of_units(row, count_position):
            account.left_out[LeftOut.REMARK] += 1
            continue
        texts = _with_labels(row, layout)
        count_text = row.cells[count_position]
        try:
            (count,) = COUNT.read(count_text)
        except ValueError:
            raise InputError(f"the count on line {row.line} is not a whole number") from None
        if values.is_missing(count_text) and not layout.has_seer_codes:
            raise InputError(f"line {row.line} has no count. Write 0 if it has no cases")
        if count is None:
            cells.append(Cell(row.line, texts, count=0, is_hidden=True))
        else:
            cells.append(Cell(row.line, texts, int(count)))
    return cells


def _is_row_of_units(row: Row, count_position: int) -> bool:
    if any(map(values.is_number, row.cells)):
        return False
    return not _DIGIT_OR_FOOTNOTE_SYMBOL.search(row.cells[count_position])


def _with_labels(row: Row, layout: Layout) -> list[str]:
    """Give a row's texts, with each position of a grouping replaced by its label."""
    texts = []
    for name, text in zip(layout.names, row.cells, strict=True):
        label_of_position = layout.grouping_labels.get(name)
        if label_of_position is None:
            texts.append(text)
        elif text in label_of_position:
            texts.append(label_of_position[text])
        else:
            raise InputError(f"line {row.line} has a grouping that is not in its dictionary. Export both files again")
    return texts


def _refuse_positions_of_groupings(layout: Layout, cells: list[Cell], position_of: Mapping[CaseColumn, int]) -> None:
    """Refuse a numeric export that has lost its dictionary."""
    for output in _NEVER_COUNTED_FROM_ZERO:
        if output not in position_of:
            continue
        position = position_of[output]
        labels = {cell.texts[position] for cell in cells}
        counted_from_zero = {str(number) for number in range(len(labels))}
        if len(labels) > 1 and labels == counted_from_zero:
            raise InputError(
                f"'{layout.names[position]}' contains the numbers of groupings, not their labels. Put the export's "
                ".dic file in the same folder"
            )


def _refuse_bins_without_start(cells: list[Cell], start_position: int, end_position: int) -> None:
    for cell in cells:
        if values.is_missing(cell.texts[start_position]) and not values.is_missing(cell.texts[end_position]):
            raise InputError(f"the bin on line {cell.line} has an end but no start")


def _find_groupings(layout: Layout, cells: list[Cell], known: Collection[int], count_position: int) -> list[int]:
    """Find the columns by which the cases are grouped: the known ones, and any others that tell rows apart."""
    labels_of_candidate = {}
    for position, name in enumerate(layout.names):
        if position in known or position == count_position or is_statistic(name):
            continue
        labels = {cell.texts[position] for cell in cells}
        is_row_number = len(labels) == len(cells) and all(map(values.is_number, labels))
        if not is_row_number:
            labels_of_candidate[position] = labels

    def words_first_then_fewest_labels(position: int) -> tuple[bool, int]:
        labels = labels_of_candidate[position]
        has_numbers = any(map(values.is_number, labels))
        return has_numbers, len(labels)

    def n_distinct_rows(columns: list[int]) -> int:
        return len({cell.label(columns) for cell in cells})

    groupings = list(known)
    for position in sorted(labels_of_candidate, key=words_first_then_fewest_labels):
        if n_distinct_rows([*groupings, position]) > n_distinct_rows(groupings):
            groupings.append(position)
    return groupings


def is_statistic(name: str) -> bool:
    """Tell whether a column holds a result, such as a rate. A column with no name, or just %, counts as one."""
    name_key = values.key(name)
    return not name_key or bool(_STATISTIC.fullmatch(name_key))


def _dimensions(groupings: list[int], bin_columns: list[int]) -> list[list[int]]:
    """Give the columns of each of the table's dimensions. Each has one, but a size bin has its start and its end."""
    dimensions = [[position] for position in groupings if position not in bin_columns]
    if bin_columns:
        dimensions.append(bin_columns)
    return dimensions


def _reason_for_no_cases(cell: Cell) -> LeftOut:
    if cell.is_total:
        return LeftOut.TOTAL
    if cell.is_hidden:
        return LeftOut.COUNT_NOT_SHOWN
    return LeftOut.NO_CASES


def as_chunk(cells: list[Cell], positions: Sequence[int]) -> Chunk:
    """Give the columns of text at these positions."""
    columns = []
    for position in positions:
        columns.append(pa.array([cell.texts[position] for cell in cells], pa.string()))
    lines = np.array([cell.line for cell in cells], dtype=np.int64)
    return Chunk(columns, lines, share_read=1.0)
