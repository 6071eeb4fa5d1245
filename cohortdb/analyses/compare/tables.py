"""A comparison as tables. With a `Disclosure`, they are fit for a report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cohortdb.analyses.compare.details import Form, Group, Sizes, Summary
from cohortdb.display import Table, column_label
from cohortdb.figures.cells import p_value_cell, quartiles_cell
from cohortdb.figures.disclosure import Disclosure
from cohortdb.fitting.keys import SIZE_UNITS
from cohortdb.stats import Estimate
from cohortdb.stats.estimate import significant

if TYPE_CHECKING:
    from cohortdb.analyses.compare import Compare

_WITHHELD = "withheld"


def groups(result: "Compare", sizes: Sizes, disclosure: Disclosure | None = None) -> Table:
    """Tabulate each group's counts, median and ratio."""
    details = result.details
    shown = list(sizes.groups)
    if sizes.ungrouped.n_patients:
        shown.append(sizes.ungrouped)
    n_with_size = _count_cells(result, [group.n_with_size for group in shown], disclosure)
    # The attrition may add a few other cases to the unknown sizes, so those are always rounded.
    n_unknown_size = _count_cells(result, [group.n_unknown_size for group in shown], disclosure and disclosure.rounded)
    # The number used can differ from the number with a size by only a few cases.
    may_show_used = not (disclosure and disclosure.hides_small_counts)
    shows_used = may_show_used and any(group.n_used != group.n_with_size for group in sizes.groups)

    ratios = result.ratios(sizes)
    rows = []
    for group, n, n_unknown in zip(shown, n_with_size, n_unknown_size, strict=True):
        ratio_cells = _ratio_cells(ratios.get(group.label))
        if group.label == sizes.reference:
            ratio_cells = ["reference", ""]
        n_used = group.n_used if shows_used else None
        label = _label(result, sizes, group, disclosure)
        rows.append([label, n, n_unknown, n_used, _median_text(group.summary), *ratio_cells])
    if details.form is Form.TREND:
        rows.append(["Per unit", None, None, None, None, *_ratio_cells(result.ratio(quantity=sizes.quantity))])
    overall_p_value = result.overall_p_value(sizes.quantity)
    if overall_p_value is not None:
        rows.append(["Overall", None, None, None, None, None, p_value_cell(overall_p_value)])

    columns = [
        "Cohort" if result.options.other else column_label(details.column),
        "N",
        "Size unknown",
        "Paired" if details.form is Form.PAIRS else "Used",
        f"Median, {SIZE_UNITS[sizes.quantity]} (quartiles)",
        "Adjusted ratio" if details.adjusted_for else "Ratio",
        "p",
    ]
    title = f"{sizes.quantity.capitalize()}, with ratios of geometric means (95% intervals)"
    return Table(columns, rows, title).without_blank_columns()


def left_out(result: "Compare", disclosure: Disclosure | None = None) -> Table:
    """Count the members that the ratios do not use, apart from those that the groups' table shows."""
    details = result.details
    counts = {f"{name} is unknown": n for name, n in details.n_unknown.items()}
    counts["Outside another group's size limit"] = details.n_beyond_limits
    if details.form is Form.PAIRS and details.pairing:
        first, other = (details.label(group.label) for group in details.sizes[0].groups)
        counts[f"In {first}, not paired"] = details.pairing.n_only_first
        counts[f"In {other}, not paired"] = details.pairing.n_only_other
        counts["The same measurement in both"] = details.pairing.n_identical
    rows = [[reason, _rounded_cell(n, disclosure)] for reason, n in counts.items() if n]
    return Table(["Reason", "N"], rows, "Left out of the ratios")


def _label(result: "Compare", sizes: Sizes, group: Group, disclosure: Disclosure | None) -> str:
    if disclosure is None or result.options.other or group is sizes.ungrouped:
        return result.details.label(group.label)
    return disclosure.level(group.label, group.n_patients)


def _count_cells(result: "Compare", counts: Sequence[int], disclosure: Disclosure | None) -> Sequence[int | str]:
    if disclosure is None or not disclosure.hides_small_counts:
        return counts
    if result.options.other:
        first, other = counts
        return [disclosure.count_text(first), _rounded_cell(other, disclosure)]
    disclosure = disclosure.for_columns([counts])
    return [_WITHHELD if n is None else disclosure.count_text(n) for n in disclosure.parts(counts)]


def _rounded_cell(n: int, disclosure: Disclosure | None) -> int | str:
    """Round a registry count that could be subtracted from one elsewhere in the report."""
    if disclosure is None or not disclosure.hides_small_counts or not n:
        return n
    return disclosure.rounded.count_text(n)


def _ratio_cells(ratio: Estimate | None) -> list[object]:
    if ratio is None:
        return ["", ""]
    return [ratio, p_value_cell(ratio.p_value)]


def _median_text(summary: Summary | None) -> str:
    if summary is None:
        return ""
    text = f"{_size_text(summary.median)} ({_size_text(summary.q1)} to {_size_text(summary.q3)})"
    return quartiles_cell(text, summary.q1, summary.median, summary.q3)


def _size_text(size: Estimate) -> str:
    return size.interval_text if size.value is None else significant(size.value, digits=3)
