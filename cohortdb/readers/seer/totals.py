"""Tables of counts, in which totals look like any other row and must not be counted again."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.seer import fields
from cohortdb.readers.seer.layout import Layout
from cohortdb.readers.tables import Chunk

Span = tuple[float, float]
_EVERYTHING: Span = (-np.inf, np.inf)


@dataclass
class _Cell:
    line: int
    texts: list[str]
    count: int


def without_totals(layout: Layout, variables: Mapping[int, fields.Field], left_out: Counter[str]) -> Chunk:
    """The known columns. A total keeps only the cases that none of its parts has, and is dropped if that is none."""
    by_output = {each.outputs[0]: position for position, each in variables.items()}
    count = by_output["n_cases"]
    cells = _cells(layout, variables[count], count, left_out)
    _refuse_positions(layout, cells, [by_output[item] for item in fields.SIZE_ITEMS[:-1] if item in by_output])
    if "site_group" in by_output:
        cells = _without_headings(cells, by_output["site_group"], left_out)
    groupings = [
        position
        for position, name in enumerate(layout.names)
        if position != count and not fields.STATISTICS.fullmatch(values.key(name))
    ]
    size_bin = [by_output["size_from"], by_output["size_to"]] if {"size_from", "size_to"} <= by_output.keys() else []
    for cell in cells if size_bin else ():
        if values.is_missing(cell.texts[size_bin[0]]) and not values.is_missing(cell.texts[size_bin[1]]):
            raise InputError(f"the bin on line {cell.line} has an end but no start")
    for columns in [[position] for position in groupings if position not in size_bin] + [size_bin] * bool(size_bin):
        others = [position for position in groupings if position not in columns]
        n_before = len(cells)
        cells = _subtract(cells, columns, others, layout.names[columns[0]], bool(left_out["count not shown"]))
        left_out["a total of other rows"] += n_before - len(cells)
    left_out["no cases"] += sum(not cell.count for cell in cells)
    cells = [cell for cell in cells if cell.count]
    for cell in cells:
        cell.texts[count] = str(cell.count)
    texts = [pa.array([cell.texts[position] for cell in cells], pa.string()) for position in variables]
    return Chunk(texts, np.array([cell.line for cell in cells], dtype=np.int64), 1.0)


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
        if count is not None:
            cells.append(_Cell(line, texts, int(count)))
        elif values.is_missing(row[position]) and not layout.has_seer_codes:
            raise InputError(f"line {line} has no count. Write 0 if it has no cases")
        else:
            left_out["count not shown"] += 1
    return cells


def _refuse_positions(layout: Layout, cells: list[_Cell], sizes: list[int]) -> None:
    for position in sizes:
        labels = {cell.texts[position] for cell in cells}
        if len(labels) > 1 and labels == set(map(str, range(len(labels)))):
            raise InputError(
                f"'{layout.names[position]}' holds the positions of groupings, "
                "not sizes. Put the export's .dic beside it"
            )


def _without_headings(cells: list[_Cell], position: int, left_out: Counter[str]) -> list[_Cell]:
    names = {values.key(cell.texts[position]) for cell in cells if not fields.is_total(cell.texts[position])}
    if names <= fields.SUBTOTALS:
        return cells
    kept = [cell for cell in cells if values.key(cell.texts[position]) not in fields.SUBTOTALS]
    left_out["a total of other rows"] += len(cells) - len(kept)
    return kept


def _subtract(cells: list[_Cell], columns: list[int], others: list[int], name: str, some_hidden: bool) -> list[_Cell]:
    def label(cell: _Cell) -> str:
        return "-".join(cell.texts[position] for position in columns)

    groups = defaultdict(list)
    for cell in cells:
        groups[tuple(cell.texts[position] for position in others)].append(cell)
    spans = {text: _span(text) for text in set(map(label, cells))}
    sums = [Counter({label(cell): cell.count for cell in group}) for group in groups.values()]
    if (unnamed := _unnamed_total(sums, spans)) is not None:
        spans[unnamed] = _EVERYTHING
    parts = _parts(spans, name)
    dropped = set()
    for group in groups.values():
        for total in sorted((cell for cell in group if parts[label(cell)]), key=lambda cell: len(parts[label(cell)])):
            total.count -= sum(cell.count for cell in group if label(cell) in parts[label(total)])
            if total.count < 0 and not some_hidden:
                raise InputError(f"line {total.line} overlaps other rows in '{name}' without being their total")
            if total.count <= 0 or some_hidden:
                total.count = 0
                dropped.add(total.line)
    return [cell for cell in cells if cell.line not in dropped]


def _span(label: str) -> Span | None:
    """The range that a label such as 1992-2020, 70-74 years or 85+ covers."""
    if fields.is_total(label.strip("-")):
        return _EVERYTHING
    with suppress(ValueError):
        if found := re.fullmatch(r"([\d.]+)(?: ?[-–] ?([\d.]*)|(\+))?(?: years?| ?mm)?", label):
            is_open = found[3] or found[2] == ""
            return float(found[1]), np.inf if is_open else float(found[2] or found[1])
    return None


def _unnamed_total(sums: list[Counter[str]], spans: Mapping[str, Span | None]) -> str | None:
    """A worded label, such as "SEER 17", that equals the sum of several others in each of many groups."""
    if len(spans) < 3 or sum(map(bool, (each.total() for each in sums))) < 4 or _EVERYTHING in spans.values():
        return None
    worded = (text for text, span in spans.items() if span is None)
    return next((text for text in worded if all(2 * each[text] == each.total() for each in sums)), None)


def _parts(spans: Mapping[str, Span | None], name: str) -> dict[str, set[str]]:
    """For each label, those that it includes."""
    parts: dict[str, set[str]] = {text: set() for text in spans}
    for text, span in spans.items():
        if span == _EVERYTHING:
            parts[text] = {other for other, its in spans.items() if its != _EVERYTHING}
        elif span and span[0] < span[1]:
            for other, its in spans.items():
                if its and its != span and span[0] <= its[0] and its[1] <= span[1]:
                    parts[text].add(other)
                elif its and span[0] < its[0] <= span[1] < its[1]:
                    raise InputError(
                        f"the ranges {text} and {other} of '{name}' overlap. Both ends of a range are included"
                    )
    return parts
