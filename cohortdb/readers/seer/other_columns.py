"""Keeping the columns of a registry file that are not decoded, such as stage and survival."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

import pyarrow as pa

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.privacy import identifies, is_identifying
from cohortdb.readers.seer import counts, labels
from cohortdb.readers.seer.layout import Layout
from cohortdb.readers.seer.tallies import MOST_DISTINCT_TEXTS, Tally
from cohortdb.readers.typed_columns import Column, Conventions, SqlType, typed_column

_ZERO_PADDED = re.compile(r"0\d{1,14}")
_YEAR_OF_BIRTH = "yrbrth"
"""Its name in the fixed-width files, spelt as by `values.key`."""
_NODES_NOT_COUNTED = ("95", "96", "97", "98", "99")
_CODES_OF_COLUMN = {
    "survivalmonths": ("9999",),
    "srvtimemon": ("9999",),
    "regionalnodespositive": _NODES_NOT_COUNTED,
    "regionalnodespositive1988": _NODES_NOT_COUNTED,
    "eod10pn": _NODES_NOT_COUNTED,
    "regionalnodesexamined": _NODES_NOT_COUNTED,
    "regionalnodesexamined1988": _NODES_NOT_COUNTED,
    "eod10ne": _NODES_NOT_COUNTED,
}
"""The codes that mean an unknown number, by the names of SEER*Stat and of the fixed-width files."""


class NotKept(StrEnum):
    """Why a column was left out. The summary of an ingest shows these words."""

    IDENTIFYING = "they may identify patients (--keep-column NAME imports one)"
    STATISTIC = "they are results of the table, not facts about its cases"
    NO_NAME = "they have no name"
    TOO_VARIED = f"they have over {MOST_DISTINCT_TEXTS:,} different values"
    AMBIGUOUS = "their numbers or dates can be read in two ways (write 1234.5 and YYYY-MM-DD)"


@dataclass(frozen=True)
class OtherColumn:
    """A column that is kept."""

    position: int
    name: str
    sql_type: SqlType | None
    """None if no value is known."""
    is_identifying: bool
    value_of_text: Mapping[str, str | None]
    """Each cell as it stands in the file, and as it is stored."""
    n_words_dropped: int
    """The number of cells that became NULL because they are words among numbers or dates."""

    def stored(self, texts: pa.Array) -> pa.Array:
        """Convert some of its cells to the values to store."""
        encoded = texts.dictionary_encode()
        try:
            stored_values = [self.value_of_text[text] for text in encoded.dictionary.to_pylist()]
        except KeyError:
            raise InputError("it changed while it was read. Ingest it again") from None
        return pa.array(stored_values, pa.string()).dictionary_encode().take(encoded.indices)


class OtherColumns:
    """Decides which of a file's other columns are kept, and with which type."""

    def __init__(self, layout: Layout, keep: Collection[str]) -> None:
        """`keep` names the columns to keep even if they look identifying."""
        self._layout = layout
        self._kept_keys = {values.key(name) for name in keep}
        self.kept: list[OtherColumn] = []
        self.left_out: dict[NotKept, list[str]] = {reason: [] for reason in NotKept}
        self.positions_to_tally = []
        for position in layout.other_positions():
            reason = self._reason_in_name(layout.names[position])
            if reason:
                self._leave_out(position, reason)
            else:
                self.positions_to_tally.append(position)

    def choose(self, tallies: Mapping[int, Tally]) -> None:
        """Keep or leave out each column of `positions_to_tally`, by its content."""
        texts: set[str] = set()
        for position in self.positions_to_tally:
            if tallies[position].is_complete:
                texts.update(tallies[position].cleaned())
        conventions = Conventions.of(texts, self._layout.table.delimiter)
        for position in self.positions_to_tally:
            self._choose(position, tallies[position], conventions)

    def _choose(self, position: int, tally: Tally, conventions: Conventions) -> None:
        name = self._layout.names[position]
        if not name:
            if any(tally.cleaned()):  # an empty one is only a stray separator
                self._leave_out(position, NotKept.NO_NAME)
            return
        if not tally.is_complete:
            self._leave_out(position, NotKept.TOO_VARIED)
            return
        try:
            column = _typed(position, name, tally, conventions)
        except InputError:
            self._leave_out(position, NotKept.AMBIGUOUS)
            return
        if column.is_identifying and not self._is_asked_for(name):
            self._leave_out(position, NotKept.IDENTIFYING)
        else:
            self.kept.append(column)

    def _reason_in_name(self, name: str) -> NotKept | None:
        if not name or self._is_asked_for(name):
            return None
        if _identifies_by_name(name):
            return NotKept.IDENTIFYING
        if self._layout.has_counts and counts.is_statistic(name):
            return NotKept.STATISTIC
        return None

    def _is_asked_for(self, name: str) -> bool:
        return values.key(name) in self._kept_keys

    def _leave_out(self, position: int, reason: NotKept) -> None:
        self.left_out[reason].append(self._layout.names[position] or f"column {position + 1}")


def _identifies_by_name(name: str) -> bool:
    return is_identifying(name) or values.key(name) == _YEAR_OF_BIRTH


def _typed(position: int, name: str, tally: Tally, conventions: Conventions) -> OtherColumn:
    """Type a column by its distinct texts. Raises `InputError` if they can be read in two ways."""
    raw_texts = list(tally.n_rows_of_text)
    texts = [_without_blank(values.clean(text)) for text in raw_texts]
    column = typed_column(name, [_as_measurement(name, text) for text in texts], conventions)
    has_known_value = any(column.values)
    if column.sql_type is SqlType.VARCHAR or not has_known_value:
        column = Column(name, SqlType.VARCHAR, [None if _is_empty(text) else text for text in texts])
    value_of_text = dict(zip(raw_texts, column.values, strict=True))

    n_words_dropped = 0
    for raw_text, text in zip(raw_texts, texts, strict=True):
        if value_of_text[raw_text] is None and not _is_empty(text):
            n_words_dropped += tally.n_rows_of_text[raw_text]
    sample = replace(column, values=[value_of_text[text] for text in tally.sample])
    return OtherColumn(
        position=position,
        name=name,
        sql_type=column.sql_type if has_known_value else None,
        is_identifying=_identifies_by_name(name) or identifies(sample),
        value_of_text=value_of_text,
        n_words_dropped=n_words_dropped,
    )


def _without_blank(text: str) -> str:
    return "" if labels.is_blank(text) else text


def _is_empty(text: str) -> bool:
    return values.is_missing(text) and text != "-"  # among words, it may be the opposite of +


def _as_measurement(name: str, text: str) -> str:
    """Spell a cell as it would be in a column of numbers. SEER pads those with zeros, and labels the unknown ones."""
    if labels.is_unknown(text):
        return ""
    if text in _CODES_OF_COLUMN.get(values.key(name), ()):
        return ""
    if _ZERO_PADDED.fullmatch(text):
        return str(int(text))
    return text
