"""A comparison's figures: the groups' distributions, a forest plot, a trend, and Bland and Altman's plot."""

from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from cohortdb.analyses.compare.details import Form, Sizes
from cohortdb.figures import plots, styles
from cohortdb.figures.parts import Figure, Json
from cohortdb.fitting.keys import SIZE_UNITS
from cohortdb.stats import Estimate

if TYPE_CHECKING:
    from cohortdb.analyses.compare import Compare

_COLOURS = (styles.INK, "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6d31")
_DASHES = ("solid", "4px,2px", "1.5px,1.5px", "6px,2px,1.5px,2px")  # to tell curves apart in grey print
_LETTERS_IN_A_LINE = 28
_NARROW_RANGE = 2.5  # over a smaller factor, a logarithmic axis would have too few round ticks


def figures(result: "Compare", sizes: Sizes) -> Iterator[Figure | None]:
    """Draw the figures of one kind of size."""
    form = result.details.form
    if form is Form.TREND:
        yield _trend(result, sizes)
    if sizes.reference is not None:
        yield _distributions(result, sizes)
    if form is Form.PAIRS:
        yield _bland_altman(result, sizes)
    elif form is not Form.TREND:
        yield _forest(result, sizes)


def _distributions(result: "Compare", sizes: Sizes) -> Figure | None:
    drawable = [group for group in sizes.groups if group.summary and len(group.summary.curve) > 1]
    largest = sorted(drawable, key=lambda group: -group.n_with_size)[: len(_COLOURS)]
    drawn = [group for group in drawable if group in largest]
    if len(drawn) < 2:
        return None
    data = []
    all_sizes: list[float] = []
    for group, colour, dash in zip(drawn, _COLOURS, cycle(_DASHES), strict=False):
        assert group.summary
        group_sizes, shares = np.transpose(group.summary.curve)
        data.append(plots.curve(styles.Line(_label(result, group.label), colour, dash), group_sizes, 100 * shares))
        all_sizes += group_sizes.tolist()
    caption = "A curve further to the right means larger tumours."
    if result.details.adjusted_for:
        caption += " The curves are not adjusted."
    if len(drawn) < len(sizes.groups):
        caption += " Only the larger groups are drawn."
    layout = plots.layout(_size_title(sizes), "Share up to this size (%)", x=_axis(all_sizes), y={"range": [0, 100]})
    layout["legend"] = plots.titled_legend(_groups_title(result))
    layout["meta"] = plots.width_for([curve["name"] for curve in data])
    return Figure(_name(result, sizes, "distributions"), f"{_quantity(sizes)} of each group", caption, data, layout)


def _forest(result: "Compare", sizes: Sizes) -> Figure | None:
    ratios = result.ratios(sizes)
    if not ratios or sizes.reference is None:
        return None
    ratios = {sizes.reference: Estimate(1.0)} | ratios
    trace = plots.intervals(ratios, result.details.source, "Ratio")
    positions = list(range(len(ratios)))
    sideways = trace | {"x": trace["y"], "y": positions, "error_x": trace["error_y"], "error_y": {"visible": False}}
    ends = [len(ratios) - 0.5, -0.5]
    labels = [_label(result, level) for level in ratios]
    layout = plots.layout(
        f"{_quantity(sizes)} ratio (95% CI)",
        _groups_title(result),
        x=_axis([number for ratio in ratios.values() for number in _numbers_of(ratio)]),
        y={"range": ends, "tickvals": positions, "ticktext": labels, "showgrid": False},
        showlegend=False,
        meta=plots.width_for(labels),
    )
    return Figure(
        _name(result, sizes, "forest"),
        f"{_quantity(sizes)} relative to {result.details.label(sizes.reference)}",
        f"Ratios of geometric means, with 95% intervals.{_adjustment(result, 'They are')}",
        [plots.guide([1, 1], ends), sideways | {"hoverinfo": "x"}],
        layout,
    )


def _trend(result: "Compare", sizes: Sizes) -> Figure | None:
    groups = [group for group in sizes.groups if group.summary and group.summary.geometric_mean.value]
    if len(groups) < 2:
        return None
    means = {group.label: group.summary.geometric_mean for group in groups if group.summary}
    positions = np.array([group.position for group in groups], dtype=float)
    weights = [group.n_with_size for group in groups]
    log_centre = np.average(np.log([mean.value or 1 for mean in means.values()]), weights=weights)
    slope = np.log(result.ratio(quantity=sizes.quantity).value or 1)
    line = np.exp(log_centre + slope * (positions - np.average(positions, weights=weights)))
    data = [
        plots.curve(styles.Line("Trend", _COLOURS[1]), positions, line),
        plots.intervals(means, result.details.source, "Geometric mean") | {"x": plots.numbers(positions)},
    ]
    all_sizes = [*line, *(number for mean in means.values() for number in _numbers_of(mean))]
    return Figure(
        _name(result, sizes, "trend"),
        f"{_quantity(sizes)} by {result.details.column}",
        "Each point is a group's geometric mean, with a 95% interval where it is reliable. The line is fitted to the "
        f"individual tumours.{_adjustment(result, 'Only the line is')}",
        data,
        plots.layout(_groups_title(result), _size_title(sizes), y=_axis(all_sizes), showlegend=False),
    )


def _bland_altman(result: "Compare", sizes: Sizes) -> Figure:
    first, other = (group.label for group in sizes.groups)
    means, ratios = np.transpose(sizes.pairs)
    ends = [means.min(), means.max()]
    ratio = result.ratio(other, quantity=sizes.quantity).value or 1
    limits = result.limits_of_agreement(sizes.quantity)
    data = [
        {
            "type": "scatter",
            "mode": "markers",
            "x": plots.numbers(means),
            "y": plots.numbers(ratios),
            "marker": {"color": styles.DATA_COLOURS[result.details.source], "opacity": 0.7, "size": 6},
            "hovertemplate": "%{x:.3g}, %{y:.3g}<extra></extra>",
        },
        plots.guide(ends, [1, 1]),
        plots.curve(styles.Line("Typical ratio", _COLOURS[1]), ends, [ratio, ratio]),
        *(plots.curve(styles.Line("Limit of agreement", _COLOURS[1], "dash"), ends, [limit] * 2) for limit in limits),
    ]
    caption = (
        "Each point is a pair. The solid line is the typical ratio, and the dashed lines are the 95% limits of "
        "agreement."
    )
    if len(means) < sizes.n_used:
        caption += f" {len(means):,} of {sizes.n_used:,} pairs are drawn."
    layout = plots.layout(
        f"Geometric mean of the pair ({SIZE_UNITS[sizes.quantity]})",
        f"{_label(result, other)} / {_label(result, first)}",
        x=_axis(ends),
        y=_axis([*ratios, *limits, 1]),
        showlegend=False,
    )
    return Figure(_name(result, sizes, "agreement"), f"Bland-Altman plot of {sizes.quantity}", caption, data, layout)


def _axis(values: list[float]) -> Json:
    if max(values) < _NARROW_RANGE * min(values):
        return {}
    return plots.log_axis(values)


def _numbers_of(estimate: Estimate) -> list[float]:
    return [number for number in (estimate.value, estimate.ci_low, estimate.ci_high) if number]


def _label(result: "Compare", level: str) -> str:
    return plots.wrapped(result.details.label(level), _LETTERS_IN_A_LINE, n_lines=2)


def _adjustment(result: "Compare", opening: str) -> str:
    if not result.details.adjusted_for:
        return ""
    return f" {opening} adjusted for {' and '.join(result.details.adjusted_for)}."


def _groups_title(result: "Compare") -> str:
    return plots.column_title(result.details.column)


def _quantity(sizes: Sizes) -> str:
    return sizes.quantity.capitalize()


def _size_title(sizes: Sizes) -> str:
    return f"{_quantity(sizes)} ({SIZE_UNITS[sizes.quantity]})"


def _name(result: "Compare", sizes: Sizes, kind: str) -> str:
    return f"{result.cohort.name}/compare_{result.run.run_id}_{sizes.quantity}_{kind}"
