"""Finding the totals in a table of counts. They look like any other row, but their cases must not count again."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.seer import labels
from cohortdb.readers.seer.site_recodes import Revision, is_heading_of
from cohortdb.readers.seer.variables import Variable

_JOINER = "-"
"""Joins the texts of several columns into one label, so that a bin from 5 to 9 reads as the range 5-9."""
_NUMBER_OR_RANGE = re.compile(r"(?P<low>[\d.]+)(?: ?[-–] ?(?P<high>[\d.]*)|(?P<plus>\+))?(?: years?| ?mm)?")

_LARGEST_SIZE_MM = 887
"""An open range of sizes ends here, so that it is not taken for a total of the codes above."""

# With less evidence than this, a count could equal the sum of the others by chance.
_FEWEST_LABELS_FOR_UNNAMED_TOTAL = 3
_FEWEST_GROUPS_FOR_UNNAMED_TOTAL = 3


@dataclass
class Cell:
    """One line of a table of counts."""

    line: int
    texts: list[str]
    count: int
    """For a total, this becomes the number of cases that none of its parts has."""
    is_hidden: bool = False
    """Whether the export withholds the count, as SEER does for small ones."""
    is_total: bool = False

    def label(self, columns: list[int]) -> str:
        """Join the texts of these columns."""
        return _JOINER.join([self.texts[position] for position in columns])


class _Span(NamedTuple):
    """The numbers that a label covers, with both ends included."""

    low: float
    high: float


class _Member(NamedTuple):
    """A cell of a group, with the label that tells it from the others there."""

    label: str
    cell: Cell


_Group = list[_Member]
"""The cells that differ in only one of the table's dimensions."""

_Spans = Mapping[str, _Span | None]
"""The span of each label of a dimension. A label in words has none."""

_EVERYTHING = _Span(-math.inf, math.inf)


def subtract_parts(
    cells: list[Cell], columns: list[int], other_columns: list[int], name: str, variable: Variable | None
) -> set[str]:
    """Subtract from each total the counts of its parts, along the dimension that has these columns and this name.

    Gives the labels that are totals.
    """
    group_of_other_labels = defaultdict(list)
    distinct_labels = set()
    for cell in cells:
        label = cell.label(columns)
        distinct_labels.add(label)
        group_of_other_labels[cell.label(other_columns)].append(_Member(label, cell))
    groups = list(group_of_other_labels.values())

    spans = {label: _span(label, variable) for label in distinct_labels}
    unnamed_total = _find_unnamed_total(groups, spans)
    if unnamed_total:
        spans[unnamed_total] = _EVERYTHING
    revision = variable.revision if variable else Revision.WHO_2008
    parts_of = {label: _parts(label, spans, revision) for label in spans}
    for group in groups:
        _subtract_in_group(group, parts_of, name)
        _refuse_overlap(group, spans, name)
    return {label for label, span in spans.items() if parts_of[label] or span == _EVERYTHING}


def _subtract_in_group(group: _Group, parts_of: Mapping[str, set[str]], name: str) -> None:
    totals = [member for member in group if parts_of[member.label]]
    # A subtotal must be reduced before it is itself subtracted from a wider total.
    totals.sort(key=lambda member: len(parts_of[member.label]))
    for label, total in totals:
        parts = [member.cell for member in group if member.label in parts_of[label]]
        if parts:
            total.is_total = True
        if any(part.is_hidden for part in parts):
            total.is_hidden = True  # what is left of the total would reveal the hidden count
        if total.is_hidden:
            total.count = 0
        else:
            total.count -= sum(part.count for part in parts)
        if total.count < 0:
            raise InputError(f"line {total.line} overlaps other rows in '{name}' but is not their total")


def _span(label: str, variable: Variable | None) -> _Span | None:
    """Give the numbers that a label such as 1992-2020, 70-74 years or 85+ covers."""
    if labels.is_total(label.strip(_JOINER)):
        return _EVERYTHING
    if variable and variable.is_plain_size:
        return _span_of_sizes(label, variable)
    match = _NUMBER_OR_RANGE.fullmatch(label)
    if not match:
        return None
    try:
        low = float(match["low"])
        if match["plus"] or match["high"] == "":
            return _Span(low, math.inf)
        if match["high"] is None:
            return _Span(low, low)
        return _Span(low, float(match["high"]))
    except ValueError:  # such as 1.2.3
        return None


def _span_of_sizes(label: str, variable: Variable) -> _Span | None:
    try:
        first_mm, last_mm = variable.read(label)
    except ValueError:
        return None
    if not isinstance(first_mm, int) or first_mm == labels.UNKNOWN_SIZE:
        return None
    if isinstance(last_mm, int):
        return _Span(first_mm, last_mm)
    return _Span(first_mm, _LARGEST_SIZE_MM)


def _find_unnamed_total(groups: list[_Group], spans: _Spans) -> str | None:
    """Find a label in words, such as "SEER 17", whose count is the sum of all the others in every group."""
    if len(spans) < _FEWEST_LABELS_FOR_UNNAMED_TOTAL or _EVERYTHING in spans.values():
        return None
    counts_of_groups = []
    for group in groups:
        if any(member.cell.is_hidden for member in group):
            continue
        counts = Counter({member.label: member.cell.count for member in group})
        if counts.total():
            counts_of_groups.append(counts)
    if len(counts_of_groups) < _FEWEST_GROUPS_FOR_UNNAMED_TOTAL:
        return None
    worded = sorted(label for label, span in spans.items() if span is None)
    totals = [label for label in worded if all(_is_sum_of_the_others(label, counts) for counts in counts_of_groups)]
    if len(totals) > 1:
        raise InputError(
            f"'{totals[0]}' and '{totals[1]}' have the same counts everywhere, so one may be a total of the others. "
            "Remove any total, or ingest the two from separate files"
        )
    return totals[0] if totals else None


def _is_sum_of_the_others(label: str, counts: Counter[str]) -> bool:
    return counts[label] == counts.total() - counts[label]


def _parts(label: str, spans: _Spans, revision: Revision) -> set[str]:
    """Give the other labels that this one includes."""
    span = spans[label]
    if span == _EVERYTHING:
        return {other for other in spans if spans[other] != _EVERYTHING}
    if span is None:
        return {other for other in spans if is_heading_of(label, other, revision)}
    if span.low == span.high:
        return set()
    parts = set()
    for other, other_span in spans.items():
        if other_span is None or other_span == span:
            continue
        if span.low <= other_span.low and other_span.high <= span.high:
            parts.add(other)
    return parts


def _refuse_overlap(group: _Group, spans: _Spans, name: str) -> None:
    """Refuse two ranges with cases that overlap, when neither includes the other."""
    ranges = {}
    for label, cell in group:
        span = spans[label]
        if cell.count and span and span.low < span.high:
            ranges[label] = span
    for first, second in product(ranges, repeat=2):
        if ranges[first].low < ranges[second].low <= ranges[first].high < ranges[second].high:
            raise InputError(f"the ranges {first} and {second} of '{name}' overlap. Both ends of a range are included")


def refuse_stray_total(cells: list[Cell], position: int, other_variables: Mapping[int, Variable | None]) -> None:
    """Refuse a total in this column that missed its parts, because their other labels are spelt differently.

    `other_variables` has the table's other groupings by position, with None for a variable that is not known.
    """
    stray_totals = {}
    ordinary_cells = []
    for cell in cells:
        if not cell.count or cell.is_total:
            continue
        if labels.is_total(cell.texts[position]):
            stray_totals[_meanings(cell, other_variables)] = cell
        else:
            ordinary_cells.append(cell)
    if not stray_totals:
        return
    for cell in ordinary_cells:
        total = stray_totals.get(_meanings(cell, other_variables))
        if total:
            raise InputError(
                f"line {total.line} seems to be a total that includes line {cell.line}, but their other labels are "
                "spelt differently. Use the same spelling, or delete the total"
            )


def _meanings(cell: Cell, variables: Mapping[int, Variable | None]) -> tuple[object, ...]:
    return tuple(_meaning(cell.texts[position], variable) for position, variable in variables.items())


def _meaning(text: str, variable: Variable | None) -> object:
    """Reduce a label to something that is equal for all its spellings."""
    if variable:
        with suppress(ValueError):
            return variable.read(text)
    return values.key(text)
