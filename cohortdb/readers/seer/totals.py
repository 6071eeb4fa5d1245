"""Tables of counts, in which totals look like any other row and must not be counted again."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.seer import fields
from cohortdb.readers.seer.layout import Layout
from cohortdb.readers.seer.site_headings import HEADINGS
from cohortdb.readers.tables import Chunk

Span = tuple[float, float]
_EVERYTHING: Span = (-np.inf, np.inf)
_NEVER_COUNTED_FROM_ZERO = ("sex", "year_low", "site", "site_group", "eod", "cs", "summary", "over_time")


@dataclass
class _Cell:
    line: int
    texts: list[str]
    count: int
    is_hidden: bool = False
    is_total: bool = False

    def label(self, columns: list[int]) -> str:
        return "-".join(self.texts[position] for position in columns)


def without_totals(layout: Layout, variables: Mapping[int, fields.Field], left_out: Counter[str]) -> Chunk:
    """The known columns. A total keeps only the cases that none of its parts has, and is dropped if that is none."""
    by_output = {each.outputs[0]: position for position, each in variables.items()}
    count = by_output["n_cases"]
    cells = _cells(layout, variables[count], count, left_out)
    if not layout.has_seer_codes:
        _refuse_positions(layout, cells, [by_output[name] for name in _NEVER_COUNTED_FROM_ZERO if name in by_output])
    groupings = _groupings(layout, cells, variables.keys() - {count}, count)
    size_bin = [by_output["size_from"], by_output["size_to"]] if "size_to" in by_output else []
    for cell in cells if size_bin else ():
        if values.is_missing(cell.texts[size_bin[0]]) and not values.is_missing(cell.texts[size_bin[1]]):
            raise InputError(f"the bin on line {cell.line} has an end but no start")
    for columns in [[position] for position in groupings if position not in size_bin] + [size_bin] * bool(size_bin):
        _subtract(cells, columns, [each for each in groupings if each not in columns], layout.names[columns[0]])
    for position in groupings:
        _refuse_stray_total(cells, position, {at: variables.get(at) for at in groupings if at != position})
    for cell in cells:
        cell.texts[count] = str(cell.count)
        if not cell.count:
            left_out[
                "a total of other rows" if cell.is_total else "count not shown" if cell.is_hidden else "no cases"
            ] += 1
    kept = [cell for cell in cells if cell.count]
    texts = [pa.array([cell.texts[position] for cell in kept], pa.string()) for position in variables]
    return Chunk(texts, np.array([cell.line for cell in kept], dtype=np.int64), 1.0)


def _cells(layout: Layout, counter: fields.Field, position: int, left_out: Counter[str]) -> list[_Cell]:
    cells: list[_Cell] = []
    for line, row in layout.table.rows():
        if not any(map(values.is_number, row)) and not cells and not re.search(r"[\d~^*]", row[position]):
            left_out["empty or a remark"] += 1  # a row of units
            continue
        try:
            texts = [
                layout.labels[n][text] if n in layout.labels else text
                for n, text in zip(layout.names, row, strict=True)
            ]
        except KeyError:
            raise InputError(f"line {line} has a grouping that its dictionary lacks. Export both again") from None
        try:
            (count,) = counter.read(row[position])
        except ValueError:
            raise InputError(f"the count on line {line} is not a whole number") from None
        if values.is_missing(row[position]) and not layout.has_seer_codes:
            raise InputError(f"line {line} has no count. Write 0 if it has no cases")
        cells.append(_Cell(line, texts, int(count or 0), is_hidden=count is None))
    return cells


def _refuse_positions(layout: Layout, cells: list[_Cell], positions: list[int]) -> None:
    for position in positions:
        labels = {cell.texts[position] for cell in cells}
        if len(labels) > 1 and labels == set(map(str, range(len(labels)))):
            raise InputError(
                f"'{layout.names[position]}' holds the positions of groupings. Put the export's .dic beside it"
            )


def _groupings(layout: Layout, cells: list[_Cell], known: Collection[int], count: int) -> list[int]:
    """The known columns, and as many others as it takes to tell rows apart. A row number or a percentage is none."""
    groupings = list(known)
    labels = {
        at: {cell.texts[at] for cell in cells} for at in range(len(layout.names)) if at != count and at not in known
    }

    def n_distinct(columns: list[int]) -> int:
        return len({cell.label(columns) for cell in cells})

    for position in sorted(labels, key=lambda at: (any(map(values.is_number, labels[at])), len(labels[at]))):
        is_statistic = fields.STATISTICS.fullmatch(values.key(layout.names[position]))
        is_row_number = len(labels[position]) == len(cells) and all(map(values.is_number, labels[position]))
        if not is_statistic and not is_row_number and n_distinct([*groupings, position]) > n_distinct(groupings):
            groupings.append(position)
    return groupings


def _subtract(cells: list[_Cell], columns: list[int], others: list[int], name: str) -> None:
    """Among rows that differ only in these columns, takes from each total what its parts have."""
    by_others = defaultdict(list)
    for cell in cells:
        by_others[cell.label(others)].append((cell.label(columns), cell))
    groups = list(by_others.values())
    spans = {label: _span(label) for label in {cell.label(columns) for cell in cells}}
    if unnamed := _unnamed_total(groups, spans):
        spans[unnamed] = _EVERYTHING
    parts = {label: _parts(label, spans) for label in spans}
    for group in groups:
        for label, total in sorted((pair for pair in group if parts[pair[0]]), key=lambda pair: len(parts[pair[0]])):
            own = [cell for other, cell in group if other in parts[label]]
            total.is_total |= bool(own)
            total.is_hidden |= any(cell.is_hidden for cell in own)  # what is left of it would be the hidden count
            total.count = 0 if total.is_hidden else total.count - sum(cell.count for cell in own)
            if total.count < 0:
                raise InputError(f"line {total.line} overlaps other rows in '{name}' without being their total")
        _refuse_overlap([(span, label) for label, cell in group if cell.count and (span := spans[label])], name)


def _refuse_stray_total(cells: list[_Cell], position: int, others: Mapping[int, fields.Field | None]) -> None:
    """A total that found no parts would be kept as cases, though they may stand under another spelling."""

    def meaning(at: int, text: str) -> object:
        with suppress(ValueError):
            if variable := others[at]:
                return variable.read(text)
        return values.key(text)

    def meanings(cell: _Cell) -> tuple[object, ...]:
        return tuple(meaning(at, cell.texts[at]) for at in others)

    counted = [cell for cell in cells if cell.count and not cell.is_total]
    totals = {meanings(cell): cell for cell in counted if fields.is_total(cell.texts[position])}
    for cell in counted if totals else ():
        if not fields.is_total(cell.texts[position]) and (total := totals.get(meanings(cell))):
            raise InputError(
                f"line {total.line} seems to be a total that includes line {cell.line}, but their other labels are "
                "spelt differently. Spell them alike, or delete the total"
            )


def _span(label: str) -> Span | None:
    """The range that a label such as 1992-2020, 70-74 years or 85+ covers."""
    if fields.is_total(label.strip("-")):
        return _EVERYTHING
    with suppress(ValueError):
        if found := re.fullmatch(r"([\d.]+)(?: ?[-–] ?([\d.]*)|(\+))?(?: years?| ?mm)?", label):
            is_open = found[3] or found[2] == ""
            return float(found[1]), np.inf if is_open else float(found[2] or found[1])
    return None


def _unnamed_total(groups: list[list[tuple[str, _Cell]]], spans: Mapping[str, Span | None]) -> str | None:
    """A worded label, such as "SEER 17", that equals the sum of several others in each of many groups."""
    shown = (group for group in groups if not any(cell.is_hidden for _, cell in group))
    sums = [counts for group in shown if (counts := Counter({label: cell.count for label, cell in group})).total()]
    if len(spans) < 3 or len(sums) < 3 or _EVERYTHING in spans.values():
        return None
    worded = (label for label, span in spans.items() if span is None)
    return next((label for label in worded if all(2 * each[label] == each.total() for each in sums)), None)


def _parts(label: str, spans: Mapping[str, Span | None]) -> set[str]:
    """The labels that this one includes."""
    span = spans[label]
    if span == _EVERYTHING:
        return {other for other, its in spans.items() if its != _EVERYTHING}
    if pattern := HEADINGS.get(values.key(label)):
        return {other for other in spans if other != label and re.fullmatch(pattern, values.key(other))}
    if not span or span[0] == span[1]:
        return set()
    return {other for other, its in spans.items() if its and its != span and span[0] <= its[0] and its[1] <= span[1]}


def _refuse_overlap(ranges: list[tuple[Span, str]], name: str) -> None:
    wide = [(span, label) for span, label in ranges if span[0] < span[1]]
    for ((low, high), one), ((other_low, other_high), other) in product(wide, wide):
        if low < other_low <= high < other_high:
            raise InputError(f"the ranges {one} and {other} of '{name}' overlap. Both ends of a range are included")
