"""Each member's course, and a waterfall of the changes."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from cohortdb.analyses.kinetics.follow_up import Lesion, Outcome
from cohortdb.figures import plots, styles
from cohortdb.figures.parts import Figure, Json

if TYPE_CHECKING:
    from cohortdb.analyses.kinetics import Kinetics

_COLOURS = {
    Outcome.GREW: "#d55e00",
    Outcome.UNCHANGED: styles.GREY,
    Outcome.SHRANK: "#0072b2",
    Outcome.VANISHED: "#009e73",
}
_MOST_COURSES = 150
_MOST_BARS = 400
_VANISHED_BELOW = 3  # zero is drawn this factor below the smallest size
_PERCENTILE_IN_VIEW = 95  # a few huge rises would flatten all other bars
_MARGIN = 1.05


def courses(kinetics: "Kinetics") -> Figure | None:
    """Draw each member's volume against time, as a multiple of its first."""
    follow_up = kinetics.follow_up
    drawable = [row for row in _by_change(kinetics) if _has_line(follow_up.lesions[row])]
    rows = _evenly(drawable, _MOST_COURSES)
    if not rows:
        return None
    ratios = []
    for row in rows:
        sizes = follow_up.lesions[row].sizes
        ratios += [size.volume_cm3 / sizes[0].volume_cm3 for size in sizes]
    zero_level = min(ratios) / _VANISHED_BELOW

    labels = kinetics.cohort.member_labels.tolist()
    data = []
    for outcome in _COLOURS:
        lesions = [(labels[row], follow_up.lesions[row]) for row in rows if follow_up.outcomes[row] is outcome]
        if lesions:
            data.append(_lines(outcome, lesions, zero_level))
    captions = [_selection_text(len(rows), len(drawable))]
    if follow_up.counts[Outcome.VANISHED]:
        ratios.append(zero_level)
        captions.append("A cross at the bottom marks a size of zero.")
    if any(follow_up.lesions[row].is_from_diameters for row in rows):
        captions.append("Where there are only diameters, volume is taken as proportional to d³.")
    return Figure(
        name=f"{kinetics.cohort.name}/kinetics_courses",
        title=f"The course of each {kinetics.noun}",
        caption=" ".join(captions).strip(),
        data=data,
        layout=plots.layout("Days since the first size", "Volume / first volume", y=plots.log_axis(ratios)),
    )


def waterfall(kinetics: "Kinetics") -> Figure | None:
    """Draw each member's change from its first size to its last, the largest rise first."""
    follow_up = kinetics.follow_up
    followed = _by_change(kinetics)
    rows = _evenly(followed, _MOST_BARS)
    if not rows:
        return None
    ratios = np.array([follow_up.lesions[row].volume_ratio for row in rows])
    captions = [
        _selection_text(len(rows), len(followed)),
        "The colour shows the trend of all sizes, so it can differ from the direction of the bar.",
    ]
    quantity = "volume"
    if all(follow_up.lesions[row].is_from_diameters for row in followed if follow_up.has_rate[row]):
        quantity = "diameter" if follow_up.n_rates else "size"
        ratios = np.cbrt(ratios)
    changes_percent = 100 * (ratios - 1)
    top_percent = _MARGIN * max(np.percentile(changes_percent, _PERCENTILE_IN_VIEW, method="higher"), 100)
    if changes_percent.max() > top_percent:
        captions.append("The highest bars extend beyond the axis.")

    labels = kinetics.cohort.member_labels.tolist()
    positions_of = defaultdict(list)
    for position, row in enumerate(rows):
        positions_of[follow_up.outcomes[row]].append(position)
    data = []
    for outcome, colour in _COLOURS.items():
        positions = positions_of[outcome]
        if positions:
            data.append(
                {
                    "type": "bar",
                    "name": outcome.label,
                    "x": positions,
                    "y": plots.numbers(changes_percent[positions]),
                    "width": 1,
                    "marker": {"color": colour, "line": {"width": 0}},
                    "hovertext": [labels[rows[position]] for position in positions],
                    "hovertemplate": "%{hovertext}: %{y:+.0f}%<extra></extra>",
                }
            )
    return Figure(
        name=f"{kinetics.cohort.name}/kinetics_waterfall",
        title="Change from the first size to the last",
        caption=" ".join(captions).strip(),
        data=data,
        layout=plots.layout(
            f"{kinetics.noun.capitalize()}s, in order of change",
            f"Change in {quantity} (%)",
            x={"showticklabels": False, "ticks": "", "showgrid": False},
            y={"range": [-100 * _MARGIN, float(top_percent)], "zeroline": True, "zerolinecolor": styles.GREY},
            barmode="overlay",
        ),
    )


def _lines(outcome: Outcome, lesions: list[tuple[str, Lesion]], zero_level: float) -> Json:
    """Draw the labelled courses of one outcome as one trace, which is far smaller than a trace for each."""
    days: list[float | None] = []
    ratios: list[float | None] = []
    labels = []
    marker_sizes = []
    for label, lesion in lesions:
        first = lesion.sizes[0]
        points = [(size.day - first.day, size.volume_cm3 / first.volume_cm3) for size in lesion.sizes]
        marker_sizes += [0] * len(points)
        if lesion.vanished_day is not None:
            points.append((lesion.vanished_day - first.day, zero_level))
            marker_sizes.append(7)
        # None breaks the line between two lesions.
        days += [*plots.numbers([day for day, _ in points]), None]
        ratios += [*plots.numbers([ratio for _, ratio in points]), None]
        labels += [label] * (len(points) + 1)
        marker_sizes.append(0)
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": outcome.label,
        "x": days,
        "y": ratios,
        "line": {"color": _COLOURS[outcome] + "99", "width": 1},
        "marker": {"color": _COLOURS[outcome], "symbol": "x", "size": marker_sizes, "line": {"width": 0}},
        "hovertext": labels,
        "hovertemplate": "%{hovertext}: day %{x}<extra></extra>",
    }


def _has_line(lesion: Lesion) -> bool:
    return lesion.has_rate or (bool(lesion.sizes) and lesion.vanished_day is not None)


def _by_change(kinetics: "Kinetics") -> list[int]:
    """List the positions of the members that were followed, the largest rise first."""
    ratios = np.array([lesion.volume_ratio for lesion in kinetics.follow_up.lesions])
    return [row for row in np.argsort(-ratios, kind="stable").tolist() if not np.isnan(ratios[row])]


def _evenly(rows: list[int], at_most: int) -> list[int]:
    """Thin a list out evenly, keeping both ends."""
    if len(rows) <= at_most:
        return rows
    return [rows[position] for position in np.linspace(0, len(rows) - 1, at_most).round().astype(int)]


def _selection_text(n_drawn: int, n_all: int) -> str:
    if n_drawn == n_all:
        return ""
    return f"{n_drawn} of {n_all:,} are drawn, chosen evenly from the largest increase to the largest decrease."
