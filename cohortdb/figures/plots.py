"""The traces, axes and layouts that figures are put together from, as Plotly's plain data."""

import html
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cohortdb.display import column_label
from cohortdb.figures.parts import Json
from cohortdb.figures.styles import DATA_COLOURS, GREY, INK, Line
from cohortdb.stats import Estimate, Histogram

TWO_COLUMNS = {"columns": 2}
"""As a layout's `meta`, this makes the figure's files two columns wide."""

# Above the plot, where it can cover no data.
_LEGEND = {
    "orientation": "h",
    "x": 0,
    "y": 1.01,
    "yanchor": "bottom",
    "maxheight": 0.45,
    "traceorder": "normal",
    "font": {"size": 11},
}
_AXIS = {
    "gridcolor": "#eceff3",
    "linecolor": "#b8c1cc",
    "ticks": "outside",
    "tickcolor": "#b8c1cc",
    "zeroline": False,
    "automargin": True,
    "exponentformat": "none",
}
_LETTERS_IN_A_COLUMN = 40
_MANY_POINTS = 300
_SHARE_IN_VIEW = 0.995
_MOST_IN_FIRST_BAR = 0.75  # with a larger share, the other bars show only on a logarithmic axis
# Margins around the data, as factors.
_X_MARGIN = 1.05
_Y_MARGIN = 1.1
_LOG_MARGIN = 1.25
_BELOW_LOWEST_BAR = 5
_HIGHEST_PEAK_OVER_BARS = 1.4  # a density of volumes can be infinite at zero
_ROOM = 0.1  # on each side of the data, as a share of their range


def numbers(values: ArrayLike) -> list[float]:
    """Round values to five significant digits, which keeps a report small."""
    return [float(f"{value:.5g}") for value in np.asarray(values, dtype=float)]


def as_text(label: str) -> str:
    """Keep Plotly from taking a user's text for markup."""
    return html.escape(label, quote=False)


def wrapped(label: str, n_letters: int, n_lines: int) -> str:
    """Break a user's text into a few short lines. What does not fit in them is cut off."""
    lines = textwrap.wrap(label, n_letters, max_lines=n_lines, placeholder="…")
    return "<br>".join(map(as_text, lines))


def width_for(labels: Sequence[str]) -> Json:
    """Give a layout's `meta`: two columns, if one is too narrow for these labels."""
    if sum(map(len, labels)) > _LETTERS_IN_A_COLUMN:
        return TWO_COLUMNS
    return {}


def column_title(column: str) -> str:
    """Write a column's name as the title of an axis or a legend."""
    return as_text(column_label(column))


def titled_legend(title: str) -> Json:
    """Make a legend that says what its entries are levels of."""
    return _LEGEND | {"title": {"text": title, "side": "top", "font": {"size": 11}}}


def layout(x_title: str, y_title: str, *, x: Json | None = None, y: Json | None = None, **more: Any) -> Json:
    """Make a layout. `x` and `y` hold further settings of the two axes."""
    return {
        "font": {"family": "Inter, 'Segoe UI', Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 56, "r": 12, "t": 8, "b": 44},
        "paper_bgcolor": "#fff",
        "plot_bgcolor": "#fff",
        "hovermode": "closest",
        "legend": _LEGEND,
        "xaxis": _AXIS | {"title": {"text": x_title, "standoff": 6}} | (x or {}),
        "yaxis": _AXIS | {"title": {"text": y_title, "standoff": 6}} | (y or {}),
        **more,
    }


def density_layout(histogram: Histogram, title: str, unit: str, *, crops_tail: bool, peak: float = 0) -> Json:
    """Make the layout of a histogram with curves whose highest point is `peak`.

    `crops_tail` leaves out a long, thin tail, which would squeeze all else into a corner.
    """
    bars_top = float((histogram.density + 2 * histogram.std_errors).max())
    y_end = _Y_MARGIN * np.clip(peak, bars_top, _HIGHEST_PEAK_OVER_BARS * bars_top)
    x_end = _X_MARGIN * histogram.edges[-1]
    if crops_tail:
        share_below = np.cumsum(histogram.counts) / histogram.counts.sum()
        x_end = float(histogram.edges[1:][np.searchsorted(share_below, _SHARE_IN_VIEW)])
    y_axis = {"range": [0, y_end]}
    if histogram.counts[0] > _MOST_IN_FIRST_BAR * histogram.counts.sum():
        lowest_bar = histogram.density[histogram.density > 0].min()
        y_axis = log_axis([lowest_bar / _BELOW_LOWEST_BAR, max(y_end, peak)])
    return layout(
        f"{title} ({unit})",
        f"Density (per {unit})",
        x={"range": [0, x_end], "showgrid": False},
        y=y_axis,
    )


def log_axis(values: ArrayLike) -> Json:
    """Make a logarithmic axis for these values, with ticks at round numbers."""
    low = math.log10(np.min(values) / _LOG_MARGIN)
    high = math.log10(np.max(values) * _LOG_MARGIN)
    ticks = []
    for power in range(math.floor(low), int(high) + 2):
        ticks += numbers([step * 10.0**power for step in _ticks_per_decade(high - low)])
    labels = [np.format_float_positional(tick, trim="-") for tick in ticks]
    return {"type": "log", "range": [low, high], "tickvals": ticks, "ticktext": labels}


def _ticks_per_decade(n_decades: float) -> tuple[float, ...]:
    if n_decades > 3:
        return (1,)
    if n_decades > 1.8:
        return (1, 3)
    if n_decades > 1.1:
        return (1, 2, 5)
    return (1, 1.5, 2, 3, 5, 7)


def linear_axis(values: ArrayLike) -> Json:
    """Make an axis that spans just these values."""
    room = _ROOM * np.ptp(values)
    return {"range": numbers([np.min(values) - room, np.max(values) + room])}


def curve(line: Line, x: ArrayLike, y: ArrayLike, **more: Any) -> Json:
    """Make a line through some points."""
    return {
        "type": "scatter",
        "mode": "lines",
        "name": line.label,
        "x": numbers(x),
        "y": numbers(y),
        "line": {"color": line.colour, "dash": line.dash, "width": 2},
        "hoverinfo": "name",
        **more,
    }


def guide(x: ArrayLike, y: ArrayLike, name: str = "", dash: str = "solid") -> Json:
    """Make a thin grey line to read the data against. Without a name, it is not in the legend."""
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": numbers(x),
        "y": numbers(y),
        "line": {"color": GREY, "width": 1, "dash": dash},
        "hoverinfo": "skip",
        "showlegend": bool(name),
    }


def bars(histogram: Histogram, source: str, name: str) -> Json:
    """Make the bars of a histogram's densities, with error bars of two standard errors."""
    colour = DATA_COLOURS[source]
    bins = zip(histogram.edges[:-1], histogram.edges[1:], histogram.counts, strict=True)
    return {
        "type": "bar",
        "name": name,
        "x": numbers(histogram.centres),
        "y": numbers(histogram.density),
        "width": numbers(np.diff(histogram.edges)),
        "marker": {"color": colour + "55", "line": {"color": "#fff", "width": 1}},
        "error_y": {"array": numbers(2 * histogram.std_errors), "color": colour, "thickness": 1, "width": 2},
        "hovertext": [f"{low:.4g} to {high:.4g}: {n:,.0f}" for low, high, n in bins],
        "hoverinfo": "text",
    }


def points(
    x: ArrayLike, y: ArrayLike, pseudonyms: Sequence[str], source: str, name: str, *, hollow: bool = False
) -> Json:
    """Make one point for each tumour. It carries its pseudonym, by which the page finds its card."""
    marker: Json = {"color": DATA_COLOURS[source], "opacity": 0.7}
    if hollow:
        marker = {"color": GREY, "symbol": "circle-open"}
    marker["size"] = 7 if len(pseudonyms) < _MANY_POINTS else 5
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": numbers(x),
        "y": numbers(y),
        "customdata": list(pseudonyms),
        "marker": marker,
        "hovertemplate": "%{customdata}: %{x:.3g}, %{y:.3g}<extra></extra>",
    }


def intervals(estimates: Mapping[str, Estimate], source: str, name: str) -> Json:
    """Make a point with its 95% interval for each labelled estimate."""
    values = []
    above = []
    below = []
    for estimate in estimates.values():
        value = estimate.value or 0
        values.append(value)
        above.append(abs((estimate.ci_high or value) - value))
        below.append(abs((estimate.ci_low or value) - value))
    colour = DATA_COLOURS[source]
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": list(estimates),
        "y": numbers(values),
        "marker": {"color": colour, "size": 7},
        "error_y": {
            "array": numbers(above),
            "arrayminus": numbers(below),
            "color": colour,
            "thickness": 1.2,
            "width": 0,
        },
    }
