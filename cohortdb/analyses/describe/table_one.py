"""Laying out Table 1. In a report, rare values and a registry's small counts are merged with others, or left out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cohortdb.analyses.describe.details import Category, DescribeDetails, Group, Level, Number, Quartiles
from cohortdb.display import Numbers, Table, column_label
from cohortdb.figures.cells import as_numbers, quartiles_cell
from cohortdb.figures.disclosure import Disclosure
from cohortdb.stats import Estimate
from cohortdb.stats.estimate import significant

_WITHHELD = "withheld"
Row = list[str]


def table(details: DescribeDetails, disclosure: Disclosure) -> Table:
    """Make Table 1, with a column for all the members and one for each group that may be shown."""
    disclosure = disclosure.for_columns(_counts_by_column(details))
    layout = _Layout(details.groups, shown_groups(details, disclosure), disclosure)
    n_of_groups = disclosure.blurred([group.n for group in layout.of_shown(details.groups)[1:]])
    rows = [["N", disclosure.members_text, *map(disclosure.count_text, n_of_groups)]]
    if details.groups[0].n_patients < details.groups[0].n:
        rows.append(
            ["Patients", *(disclosure.count_text(group.n_patients) for group in layout.of_shown(details.groups))]
        )
    for described in (*details.sizes, *details.columns):
        rows += layout.number_rows(described) if isinstance(described, Number) else layout.category_rows(described)
    headings = [heading(details, position) for position in layout.shown]
    title = "Medians (quartiles), and counts (% of those known)"
    if len(layout.shown) < len(details.groups):
        title += ". Some small groups are included only in the column All"
    if details.groups[0].n_patients < details.groups[0].n:
        title += ". Each lesion counts once, also for its patient's values"
    if not disclosure.cohort.kind.has_patients:
        title += ". Medians and quartiles of diameter are interpolated, because many sizes are rounded to 5 mm"
    return Table([column_label(details.by or ""), *headings], rows, title)


def _counts_by_column(details: DescribeDetails) -> list[list[int]]:
    counts = [[group.n for group in details.groups[1:]]]
    for column in details.columns:
        if isinstance(column, Category):
            counts.append([level.counts[0] for level in column.levels])
    return counts


def shown_groups(details: DescribeDetails, disclosure: Disclosure) -> list[int]:
    """Give the positions of the groups that may be shown. The first is that of all the members."""
    counts = disclosure.parts([group.n for group in details.groups[1:]])
    positions = [0]
    for position, (group, count) in enumerate(zip(details.groups[1:], counts, strict=True), 1):
        is_rare = group.level is not None and disclosure.level(group.level, group.n_patients) != group.level
        if count is not None and not is_rare:
            positions.append(position)
    return positions


def heading(details: DescribeDetails, position: int) -> str:
    """Name a group."""
    group = details.groups[position]
    if position == 0:
        return "All"
    return "Unknown" if group.level is None else group.level


def quartiles_text(quartiles: Quartiles) -> str:
    """Write a median with its quartiles, such as "2.61 (1.78 to 3.95)"."""
    if not quartiles.n_known:
        return ""
    text = f"{value_text(quartiles.median)} ({value_text(quartiles.q1)} to {value_text(quartiles.q3)})"
    return quartiles_cell(text, quartiles.q1, quartiles.median, quartiles.q3)


def value_text(estimate: Estimate) -> str:
    """Write a value to three digits, but a whole number in full, or else its lower bound."""
    if estimate.value is None:
        return estimate.interval_text
    return f"{estimate.value:.0f}" if estimate.value.is_integer() else significant(estimate.value, 3)


@dataclass(frozen=True)
class _Layout:
    groups: Sequence[Group]
    shown: Sequence[int]
    disclosure: Disclosure

    def of_shown(self, groups: Sequence[Group]) -> list[Group]:
        return [groups[position] for position in self.shown]

    def number_rows(self, number: Number) -> Iterator[Row]:
        cells = []
        for position in self.shown:
            quartiles = number.groups[position]
            cells.append(_WITHHELD if self.disclosure.count(quartiles.n_known) is None else quartiles_text(quartiles))
        yield [column_label(number.label), *cells]
        n_unknown = [quartiles.n_unknown for quartiles in number.groups]
        if not n_unknown[0]:
            return
        # These are rounded, since the attrition may add a few other cases to them.
        if self._is_safe(n_unknown) and self._is_safe([quartiles.n_known for quartiles in number.groups]):
            yield [
                f"{column_label(number.name)}: unknown",
                *(self.disclosure.rounded.count_text(n_unknown[position]) for position in self.shown),
            ]
        else:
            yield [f"{column_label(number.name)}: unknown", *[_WITHHELD] * len(self.shown)]

    def category_rows(self, category: Category) -> Iterator[Row]:
        shown_levels, merged = self._merge_rare(category.levels)
        counts_of = {level.text or "unknown": level.counts for level in shown_levels}
        merges_unknown = any(level.text is None for level in merged)
        if merged:
            counts_of["other values, or unknown" if merges_unknown else "other values"] = self._total(merged)
        n_known = self._total([level for level in category.levels if level.text is not None])
        n_in_all = self.disclosure.blurred([counts[0] for counts in counts_of.values()])
        counts_of = {text: [n, *counts[1:]] for n, (text, counts) in zip(n_in_all, counts_of.items(), strict=True)}
        for text, counts in counts_of.items():
            has_shares = text != "unknown" and not merges_unknown  # a share would give away the number of unknowns
            cells = [self._cell(counts[position], n_known[position] if has_shares else 0) for position in self.shown]
            yield [f"{column_label(category.name)}: {text}", *cells]

    def _merge_rare(self, levels: Sequence[Level]) -> tuple[list[Level], list[Level]]:
        """Split levels into those that are shown and those that are merged, so that no row has a small count."""
        merged = []
        for level in levels:
            is_rare = level.text is not None and self.disclosure.level(level.text, level.n_patients) != level.text
            if is_rare or not self._is_safe(level.counts):
                merged.append(level)
        shown = [level for level in levels if level not in merged]
        while merged and shown and not self._is_safe(self._total(merged)):
            smallest = min(shown, key=lambda level: level.counts[0])
            shown.remove(smallest)
            merged.append(smallest)
        return shown, merged

    def _is_safe(self, counts: Sequence[int]) -> bool:
        """Tell whether a row's counts may be shown, and so may the rest that they leave for hidden groups."""
        shown = [counts[position] for position in self.shown]
        rest = [counts[0] - sum(shown[1:])] if len(self.groups) > 1 else []
        return all(self.disclosure.count(n) is not None for n in (*shown, *rest))

    def _total(self, levels: Sequence[Level]) -> list[int]:
        return [sum(level.counts[position] for level in levels) for position in range(len(self.groups))]

    def _cell(self, n: int, n_known: int) -> str:
        text = self.disclosure.count_text(n)
        shown_n = self.disclosure.count(n)
        shown_known = self.disclosure.count(n_known)
        if shown_n is None or not shown_known:
            return text
        percent = 100 * shown_n / shown_known
        return Numbers(
            f"{text} ({math.floor(percent + 0.5)}%)", {"": shown_n, "%": round(percent, 1)}, as_numbers(text).remark
        )
