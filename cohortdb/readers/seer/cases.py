"""Reading a layout's text into columns of codes. Each distinct label is read once, however many rows have it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.chunks import Chunk
from cohortdb.readers.seer import counts, labels
from cohortdb.readers.seer.account import Account, LeftOut, UnreadableLine
from cohortdb.readers.seer.columns import CaseColumn
from cohortdb.readers.seer.layout import Layout
from cohortdb.readers.seer.variables import PATIENT_NAMES, Code, Variable

_ARROW_TYPES = {column: pa.int16() for column in CaseColumn} | {
    CaseColumn.SEX: pa.string(),
    CaseColumn.SITE_GROUP: pa.string(),
    CaseColumn.N_CASES: pa.int64(),
}
_EMPTY_LABELS = ("", "-")
_LABELS_REMEMBERED = 100_000


class Cases(NamedTuple):
    """Some of a file's cases, and the share of the file that has been read."""

    table: pa.Table
    """Has every `CaseColumn` and `patient_id`. A column that the file lacks is null."""
    share_read: float


@dataclass(frozen=True)
class _ReadLabel:
    """What one label of a variable means."""

    codes: tuple[Code, ...]
    has_text: bool
    is_unreadable: bool


@dataclass(frozen=True)
class _ReadColumn:
    """What one variable's column means, row by row."""

    codes: dict[CaseColumn, pa.Array]
    has_text: NDArray[np.bool_]
    is_unreadable: NDArray[np.bool_]


def read_cases(layout: Layout, account: Account) -> Iterator[Cases]:
    """Read a case listing or a table of counts, and enter each of its lines in the account."""
    variables = layout.variables()
    filled = {variable.main_output for variable in variables.values()}
    if CaseColumn.SIZE_TO in filled and not filled.issuperset({CaseColumn.SIZE_FROM, CaseColumn.N_CASES}):
        raise InputError("a table of size bins needs the columns from_mm, to_mm and count")
    if CaseColumn.N_CASES in filled:
        yield from _read_counts(layout, variables, account)
    else:
        yield from _read_listing(layout, variables, account)
    if not account.n_kept:
        account.check(tolerant=False)
        raise InputError("it has no cases")


def _read_counts(layout: Layout, variables: Mapping[int, Variable], account: Account) -> Iterator[Cases]:
    chunk = counts.read_without_totals(layout, variables, account)
    table = _read_chunk(chunk, layout, variables, account, patient_ids=None)
    yield Cases(table, share_read=1.0)
    account.check(tolerant=False)  # one lost line is many lost cases


def _read_listing(layout: Layout, variables: Mapping[int, Variable], account: Account) -> Iterator[Cases]:
    wanted = list(variables)
    patient_position = values.position_of(layout.names, PATIENT_NAMES)
    if patient_position is not None:
        wanted.append(patient_position)
    for chunk in layout.chunks(wanted):
        patient_ids = None if patient_position is None else chunk.columns[-1]
        table = _read_chunk(chunk, layout, variables, account, patient_ids)
        account.check(tolerant=True)
        yield Cases(table, chunk.share_read)


def _read_chunk(
    chunk: Chunk, layout: Layout, variables: Mapping[int, Variable], account: Account, patient_ids: pa.Array | None
) -> pa.Table:
    """Convert a chunk, whose first columns are those of the variables. Empty and unreadable rows are dropped."""
    for line in chunk.unreadable:
        account.unreadable.append(UnreadableLine(line, "has the wrong number of columns"))

    n_rows = len(chunk.lines)
    codes = {column: pa.nulls(n_rows, _ARROW_TYPES[column]) for column in CaseColumn}
    has_text = np.zeros(n_rows, dtype=bool)
    is_unreadable = np.zeros(n_rows, dtype=bool)
    for position, texts in zip(variables, chunk.columns, strict=False):
        variable = variables[position]
        column = _read_column(variable, texts)
        _fill_gaps(codes, column.codes, variable.main_output)
        cause = f"has a value in '{layout.names[position]}' that is not one of its labels or whole numbers"
        newly_unreadable = chunk.lines[column.is_unreadable & ~is_unreadable]
        account.unreadable += [UnreadableLine(line, cause) for line in newly_unreadable.tolist()]
        has_text |= column.has_text
        is_unreadable |= column.is_unreadable

    is_kept = has_text & ~is_unreadable
    n_empty_rows = int((~has_text).sum())
    account.left_out[LeftOut.REMARK] += chunk.n_remarks + n_empty_rows
    account.n_kept += int(is_kept.sum())

    if patient_ids is None:
        patient_ids = pa.nulls(n_rows, pa.string())
    table = pa.table(codes).append_column("patient_id", patient_ids)
    if is_kept.all():  # spares a copy
        return table
    return table.filter(is_kept)


def _fill_gaps(
    codes: dict[CaseColumn, pa.Array], new_codes: Mapping[CaseColumn, pa.Array], main_output: CaseColumn
) -> None:
    """Add a variable's codes in the rows where no earlier variable has filled its main output.

    The main output decides for the others too. Otherwise the age 90+ could take its end from another variable.
    """
    earlier_main_codes = codes[main_output]
    for output, new in new_codes.items():
        earlier = codes[output]
        if earlier.null_count == len(earlier):
            codes[output] = new
        else:
            is_gap = pc.is_null(earlier_main_codes)
            codes[output] = pc.if_else(is_gap, pc.coalesce(earlier, new), earlier)


def _read_column(variable: Variable, texts: pa.Array) -> _ReadColumn:
    encoded = texts.dictionary_encode()
    read_labels = [_read_label(variable, text) for text in encoded.dictionary.to_pylist()]
    codes = {}
    for index, output in enumerate(variable.outputs):
        code_of_label = pa.array([label.codes[index] for label in read_labels], _ARROW_TYPES[output])
        codes[output] = code_of_label.take(encoded.indices)
    return _ReadColumn(
        codes,
        has_text=_spread_to_rows([label.has_text for label in read_labels], encoded.indices),
        is_unreadable=_spread_to_rows([label.is_unreadable for label in read_labels], encoded.indices),
    )


def _spread_to_rows(value_of_label: list[bool], label_of_row: pa.Array) -> NDArray[np.bool_]:
    """Give each row the value of its label. Usually all labels agree, and no look-up is needed."""
    if all(value_of_label):
        return np.ones(len(label_of_row), dtype=bool)
    if not any(value_of_label):
        return np.zeros(len(label_of_row), dtype=bool)
    return np.array(value_of_label).take(np.asarray(label_of_row))


@lru_cache(maxsize=_LABELS_REMEMBERED)
def _read_label(variable: Variable, text: str) -> _ReadLabel:
    label = values.clean(text)
    no_codes = (None,) * len(variable.outputs)
    if labels.is_total(label):
        return _ReadLabel(no_codes, has_text=True, is_unreadable=False)
    try:
        codes = variable.read(label)
    except ValueError:
        return _ReadLabel(no_codes, has_text=True, is_unreadable=True)
    return _ReadLabel(codes, has_text=label not in _EMPTY_LABELS, is_unreadable=False)
