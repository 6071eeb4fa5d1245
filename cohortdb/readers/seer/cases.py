"""Reading a layout's text into columns of codes. Each distinct label is read once, however many rows have it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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
from cohortdb.readers.seer.listing_text import ListingText
from cohortdb.readers.seer.other_columns import OtherColumns
from cohortdb.readers.seer.plain_sizes import PlainSizes
from cohortdb.readers.seer.tallies import tally_columns
from cohortdb.readers.seer.variables import Code, Variable

_ARROW_TYPES = {column: pa.int16() for column in CaseColumn} | {
    CaseColumn.SEX: pa.string(),
    CaseColumn.SITE_RECODE: pa.string(),
    CaseColumn.N_CASES: pa.int64(),
}
_EMPTY_LABELS = ("", "-")
_LABEL_OR_CODE = "one of its labels or whole numbers"
_LABELS_REMEMBERED = 100_000


class Cases(NamedTuple):
    """Some of a file's cases, and the share of the file that has been read."""

    table: pa.Table
    """Has every `CaseColumn` and `patient_id`, null where the file lacks them, then `other_1`, `other_2` and so on."""
    share_read: float


@dataclass(frozen=True)
class _DecodedLabel:
    """What one label of a variable means."""

    codes: tuple[Code, ...]
    has_text: bool
    is_unreadable: bool


@dataclass(frozen=True)
class _DecodedColumn:
    """What one variable's column means, row by row."""

    codes: dict[CaseColumn, pa.Array]
    has_text: NDArray[np.bool_]
    is_unreadable: NDArray[np.bool_]


class CaseReader:
    """Reads a case listing or a table of counts, and enters each of its lines in an account."""

    def __init__(self, layout: Layout, keep: Collection[str]) -> None:
        """`keep` names the columns to keep even if they look identifying."""
        self.account = Account()
        self.other_columns = OtherColumns(layout, keep)
        self.plain_sizes = PlainSizes()
        self._layout = layout
        self._text = ListingText(layout)
        self._variables = layout.variables()
        self._patient_position = None if layout.has_counts else layout.patient_position()
        self._plain_size_positions = [
            position for position, variable in self._variables.items() if variable.is_plain_size
        ]
        filled = {variable.main_output for variable in self._variables.values()}
        if CaseColumn.SIZE_TO in filled and not filled.issuperset({CaseColumn.SIZE_FROM, CaseColumn.N_CASES}):
            raise InputError("a table of size bins needs the columns from_mm, to_mm and count")

    def preview(self) -> None:
        """Look through a whole listing, so that nothing is written before it is known what may be kept."""
        positions = [*self.other_columns.positions_to_tally, *self._plain_size_positions]
        if self._layout.has_counts or not positions:
            return
        self._text.hold_if_small(self._with_known_positions(self.other_columns.positions_to_tally))
        tallies = tally_columns(self._text.look(positions), positions)
        self.other_columns.choose(tallies)
        for position in self._plain_size_positions:
            self._settle_plain_sizes(position, tallies[position].cleaned())

    def read(self) -> Iterator[Cases]:
        """Give the cases in chunks, after `preview`. `other_columns` and `plain_sizes` are settled before the first."""
        if self._layout.has_counts:
            yield from self._read_counts()
        else:
            yield from self._read_listing()
        if not self.account.n_kept:
            self.account.check(tolerant=False)
            raise InputError("it has no cases")

    def _read_counts(self) -> Iterator[Cases]:
        cells = counts.read_cells(self._layout, self.account)
        for position in self._plain_size_positions:
            n_cases_of_text: Counter[str] = Counter()
            for cell in cells:
                n_cases_of_text[cell.texts[position]] += cell.count
            self._settle_plain_sizes(position, n_cases_of_text)
        cells = counts.without_totals(cells, self._layout, self._variables, self.account)
        positions = self.other_columns.positions_to_tally
        self.other_columns.choose(tally_columns([counts.as_chunk(cells, positions)], positions))
        yield Cases(self._read_chunk(counts.as_chunk(cells, self._wanted())), share_read=1.0)
        self.account.check(tolerant=False)  # one lost line is many lost cases

    def _read_listing(self) -> Iterator[Cases]:
        for chunk in self._text.take(self._wanted()):
            table = self._read_chunk(chunk)
            self.account.check(tolerant=True)
            yield Cases(table, chunk.share_read)

    def _settle_plain_sizes(self, position: int, n_cases_of_text: Counter[str]) -> None:
        name = self._layout.names[position]
        self.plain_sizes = PlainSizes.of_column(name, self._layout.unit_of(position), n_cases_of_text)
        self._variables[position] = replace(self._variables[position], parse=self.plain_sizes.parse)

    def _wanted(self) -> list[int]:
        """Give the positions of the columns to read."""
        return self._with_known_positions([column.position for column in self.other_columns.kept])

    def _with_known_positions(self, other_positions: Sequence[int]) -> list[int]:
        positions = [*self._variables, *other_positions]
        if self._patient_position is not None:
            positions.append(self._patient_position)
        return positions

    def _read_chunk(self, chunk: Chunk) -> pa.Table:
        """Convert a chunk of the wanted columns. Empty and unreadable rows are dropped."""
        account = self.account
        for line in chunk.unreadable:
            account.unreadable.append(UnreadableLine(line, "has the wrong number of columns"))

        texts_at = dict(zip(self._wanted(), chunk.columns, strict=True))
        n_rows = len(chunk.lines)
        codes = {column: pa.nulls(n_rows, _ARROW_TYPES[column]) for column in CaseColumn}
        has_text = np.zeros(n_rows, dtype=bool)
        is_unreadable = np.zeros(n_rows, dtype=bool)
        for position, variable in self._variables.items():
            column = _read_column(variable, texts_at[position])
            _fill_gaps(codes, column.codes, variable.main_output)
            expected = "a size or a range such as 11-20" if variable.is_plain_size else _LABEL_OR_CODE
            cause = f"has a value in '{self._layout.names[position]}' that is not {expected}"
            newly_unreadable = chunk.lines[column.is_unreadable & ~is_unreadable]
            account.unreadable += [UnreadableLine(line, cause) for line in newly_unreadable.tolist()]
            has_text |= column.has_text
            is_unreadable |= column.is_unreadable

        patient_ids = pa.nulls(n_rows, pa.string())
        if self._patient_position is not None:
            patient_ids = texts_at[self._patient_position]
        table = pa.table(codes).append_column("patient_id", patient_ids)
        stored_columns = [other.stored(texts_at[other.position]) for other in self.other_columns.kept]
        for number, stored_values in enumerate(stored_columns, 1):
            table = table.append_column(f"other_{number}", stored_values)
        if stored_columns and not has_text.all():
            # A case may lack every known variable. Unlike a remark, it then fills most of the other columns.
            n_filled = np.sum([np.asarray(stored_values.is_valid()) for stored_values in stored_columns], axis=0)
            has_text |= n_filled > len(stored_columns) / 2

        is_kept = has_text & ~is_unreadable
        n_empty_rows = int((~has_text).sum())
        account.left_out[LeftOut.REMARK] += chunk.n_remarks + n_empty_rows
        account.n_kept += int(is_kept.sum())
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


def _read_column(variable: Variable, texts: pa.Array) -> _DecodedColumn:
    encoded = texts.dictionary_encode()
    read_labels = [_read_label(variable, text) for text in encoded.dictionary.to_pylist()]
    codes = {}
    for index, output in enumerate(variable.outputs):
        code_of_label = pa.array([label.codes[index] for label in read_labels], _ARROW_TYPES[output])
        codes[output] = code_of_label.take(encoded.indices)
    return _DecodedColumn(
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
def _read_label(variable: Variable, text: str) -> _DecodedLabel:
    label = values.clean(text)
    no_codes = (None,) * len(variable.outputs)
    if labels.is_total(label):
        return _DecodedLabel(no_codes, has_text=True, is_unreadable=False)
    try:
        codes = variable.read(label)
    except ValueError:
        return _DecodedLabel(no_codes, has_text=True, is_unreadable=True)
    return _DecodedLabel(codes, has_text=label not in _EMPTY_LABELS, is_unreadable=False)
