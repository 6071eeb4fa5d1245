"""The kinds of plot, and the colours that mean the same in all of them (Okabe and Ito's palette)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cohortdb.reporting.parts import Json
from cohortdb.stats import Estimate, Histogram

INK, GREY = "#1b2733", "#7b8794"
DATA = {"contour": "#0072b2", "ellipsoid": "#e69f00", "registry": "#5f7385", "simulation": "#56b4e9"}
CURVES = {
    "weibull": ("Weibull", INK, "solid"),
    "histogram": ("Paper's fit", "#d55e00", "dash"),
    "lognormal": ("Lognormal", "#009e73", "solid"),
    "gamma": ("Gamma", "#cc79a7", "dot"),
    "derived": ("Derived", "#6a3d9a", "dashdot"),
    "exponential": ("Exponential", GREY, "dash"),
    "detection_limited": ("Detection-limited", "#8c6d31", "dot"),
    "simulated": ("Weibull, simulated", DATA["simulation"], "dash"),
    "law": ("Log fit", INK, "solid"),
    "linear": ("Paper's fit", "#d55e00", "dash"),
}


_LEGEND = {"y": 1, "yanchor": "top", "bgcolor": "rgba(255,255,255,0.7)", "font": {"size": 11}, "tracegroupgap": 0}


def numbers(values: ArrayLike) -> list[float]:
    return [float(f"{value:.5g}") for value in np.asarray(values, dtype=float)]


def layout(x_title: str, y_title: str, *, x: Json | None = None, y: Json | None = None, **more: Any) -> Json:
    axis = {
        "gridcolor": "#eceff3",
        "linecolor": "#b8c1cc",
        "ticks": "outside",
        "tickcolor": "#b8c1cc",
        "zeroline": False,
        "automargin": True,
    }
    return {
        "font": {"family": "Inter, 'Segoe UI', Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 56, "r": 12, "t": 8, "b": 44},
        "paper_bgcolor": "#fff",
        "plot_bgcolor": "#fff",
        "hovermode": "closest",
        "legend": _LEGEND | {"x": 0.01, "xanchor": "left"},
        "xaxis": axis | {"title": {"text": x_title, "standoff": 6}} | (x or {}),
        "yaxis": axis | {"title": {"text": y_title, "standoff": 6}} | (y or {}),
        **more,
    }


def log_axis(values: ArrayLike) -> Json:
    """Ticks at round numbers, written in full."""
    low, high = np.log10([np.min(values) / 1.25, np.max(values) * 1.25])
    steps = (
        (1,)
        if high - low > 3
        else (1, 3)
        if high - low > 1.8
        else (1, 2, 5)
        if high - low > 0.9
        else (1, 1.5, 2, 3, 5, 7)
    )
    ticks = numbers([step * 10.0**power for power in range(int(np.floor(low)), int(high) + 2) for step in steps])
    return {"type": "log", "range": [low, high], "tickvals": ticks, "ticktext": [f"{tick:g}" for tick in ticks]}


def roomy_axis(values: ArrayLike) -> Json:
    """With space above the values for a legend."""
    low, high = np.min(values), np.max(values)
    return {"range": numbers([low - 0.1 * (high - low), high + 0.45 * (high - low)])}


def curve(kind: str, x: ArrayLike, y: ArrayLike, **more: Any) -> Json:
    name, colour, dash = CURVES[kind]
    line = {"color": colour, "dash": dash, "width": 2}
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": numbers(x),
        "y": numbers(y),
        "line": line,
        "hoverinfo": "name",
        **more,
    }


def guide(x: ArrayLike, y: ArrayLike, name: str = "", dash: str = "solid") -> Json:
    line = {"color": GREY, "width": 1, "dash": dash}
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": x,
        "y": y,
        "line": line,
        "hoverinfo": "skip",
        "showlegend": bool(name),
    }


def bars(histogram: Histogram, source: str, name: str) -> Json:
    """Densities with bars of two standard errors."""
    edges = histogram.edges
    return {
        "type": "bar",
        "name": name,
        "x": numbers(histogram.centres),
        "y": numbers(histogram.density),
        "width": numbers(np.diff(edges)),
        "marker": {"color": DATA[source] + "55", "line": {"color": "#fff", "width": 1}},
        "error_y": {"array": numbers(2 * histogram.std_errors), "color": DATA[source], "thickness": 1, "width": 2},
        "hovertext": [
            f"{low:.4g} to {high:.4g}: {n:,.0f}"
            for low, high, n in zip(edges, edges[1:], histogram.counts, strict=False)
        ],
        "hoverinfo": "text",
    }


def density_layout(histogram: Histogram, quantity: str, x_top: float | None = None, peak: float = 0) -> Json:
    unit, title = ("cm", "Largest diameter") if quantity == "diameter" else ("cm³", "Volume")
    top = float((histogram.density + 2 * histogram.std_errors).max())
    top = 1.1 * np.clip(peak, top, 1.4 * top)  # a density of volumes can be infinite at zero
    x = {"range": [0, x_top or 1.05 * histogram.edges[-1]], "showgrid": False}
    legend = _LEGEND | {"x": 1, "xanchor": "right"}
    return layout(f"{title} ({unit})", f"Density (per {unit})", x=x, y={"range": [0, top]}, legend=legend)


def points(
    x: ArrayLike, y: ArrayLike, pseudonyms: Sequence[str], source: str, name: str, *, hollow: bool = False
) -> Json:
    """Each point carries its pseudonym, by which the page finds its card."""
    marker = {"color": GREY, "symbol": "circle-open"} if hollow else {"color": DATA[source], "opacity": 0.7}
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": numbers(x),
        "y": numbers(y),
        "customdata": list(pseudonyms),
        "marker": marker | {"size": 7 if len(pseudonyms) < 300 else 5},
        "hovertemplate": "%{customdata}: %{x:.3g}, %{y:.3g}<extra></extra>",
    }


def intervals(estimates: Mapping[str, Estimate], source: str, name: str) -> Json:
    values = [each.value or 0 for each in estimates.values()]
    above, below = (
        [abs((getattr(each, end) or value) - value) for each, value in zip(estimates.values(), values, strict=True)]
        for end in ("ci_high", "ci_low")
    )
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": list(estimates),
        "y": numbers(values),
        "marker": {"color": DATA[source], "size": 7},
        "error_y": {
            "array": numbers(above),
            "arrayminus": numbers(below),
            "color": DATA[source],
            "thickness": 1.2,
            "width": 0,
        },
    }
