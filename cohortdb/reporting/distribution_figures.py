"""Histograms with their fitted laws, and Q-Q plots."""

import numpy as np

from cohortdb.analysis import findings
from cohortdb.reporting import plots
from cohortdb.reporting.disclosure import SMALLEST_COUNT
from cohortdb.reporting.parts import Figure, Json, Subject
from cohortdb.stats import Histogram

_NAMES = {"contour": "Contours", "ellipsoid": "Ellipsoids", "registry": "Cases", "simulation": "Simulated"}
_PAPER = {
    "diameter/registry": "1",
    "diameter/contour": "6",
    "diameter/ellipsoid": "6",
    "volume/contour": "7, 8",
    "volume/ellipsoid": "7, 8",
}
_SHOWN = {
    "diameter": ("weibull", "histogram"),
    "volume": ("weibull", "derived", "exponential", "detection_limited"),
}


def _histogram(picture: Json) -> Histogram:
    return Histogram(np.array(picture["edges"]), np.array(picture["counts"]), picture["n_open"])


def _visible_end(histogram: Histogram) -> float:
    """A registry's long, thin tail would squeeze all else into a corner."""
    share = np.cumsum(histogram.counts) / histogram.counts.sum()
    return float(histogram.edges[1:][np.searchsorted(share, 0.995)])


def histogram_figure(subject: Subject, quantity: str, source: str) -> list[Figure]:
    picture = subject.run.details.get("pictures", {}).get(key := f"{quantity}/{source}")
    if not picture or sum(picture["counts"]) < SMALLEST_COUNT:
        return []
    histogram, is_registry = subject.disclosure.histogram(_histogram(picture)), source == "registry"
    shown = {*_SHOWN[quantity], *(findings.better_model(subject.run, quantity, source) or ())[:1]}
    peak = max((max(y) for kind, y in picture["curves"].items() if kind in shown), default=0)
    curves = [
        plots.curve(kind, picture["x"], picture["curves"][kind], visible=kind in shown or "legendonly")
        for kind in plots.CURVES
        if kind in picture["curves"]
    ]
    title = subject.name if is_registry else f"{quantity.capitalize()}s of the {source}s"
    caption = f"N = {subject.disclosure.members_text}." if is_registry else f"N = {histogram.counts.sum():.0f}."
    return [
        Figure(
            f"{subject.name}/{quantity}_{source}",
            title,
            f"{caption} {findings.verdict(subject.run, quantity, source)}",
            [plots.bars(histogram, source, _NAMES[source]) | {"showlegend": False}, *curves],
            plots.density_layout(histogram, quantity, _visible_end(histogram) if is_registry else None, peak),
            _PAPER[key],
        )
    ]


def quantile_figure(subject: Subject, quantity: str, source: str) -> list[Figure]:
    picture = subject.run.details.get("pictures", {}).get(f"{quantity}/{source}")
    if not picture or not picture["quantiles"]:
        return []
    observed, shares = picture["observed"], picture["shares"]
    if observed is None:  # from the merged bins, so that it tells no more than they do
        histogram = subject.disclosure.histogram(_histogram(picture))
        below = np.r_[0, np.cumsum(histogram.density * np.diff(histogram.edges))]
        observed = np.interp([share for share in shares if share < below[-1]], below, histogram.edges)
    symbols = {"weibull": "circle", "lognormal": "diamond-open", "gamma": "cross-thin-open"}
    data = [
        plots.curve(
            kind,
            expected[: len(observed)],
            observed,
            mode="markers",
            marker={"color": plots.CURVES[kind][1], "symbol": symbols[kind], "size": 6},
        )
        for kind, expected in picture["quantiles"].items()
    ]
    everything = np.r_[observed, *picture["quantiles"].values()]
    axis, unit = plots.log_axis(everything), "cm" if quantity == "diameter" else "cm³"
    ends = plots.numbers([everything.min(), everything.max()])
    return [
        Figure(
            f"{subject.name}/{quantity}_quantiles",
            f"Q-Q plot of the {quantity}s",
            "The points of a law that fits lie on the line.",
            [plots.guide(ends, ends), *data],
            plots.layout(f"Fitted quantile ({unit})", f"Observed quantile ({unit})", x=axis, y=axis),
        )
    ]


def growth_figures(subject: Subject) -> list[Figure]:
    pictures = subject.growth.run.details.get("pictures") if subject.growth else None
    if not subject.growth or not pictures:
        return []
    observed, diameters, volumes = (
        pictures[key] for key in ("diameter/registry", "diameter/simulation", "volume/simulation")
    )
    # The cohort's own histogram, since a second one over a narrower range could be subtracted from it.
    histogram, simulated = (
        subject.disclosure.histogram(_histogram(subject.run.details["pictures"]["diameter/registry"])),
        _histogram(diameters),
    )
    steps = {"line": {"color": plots.DATA["simulation"], "shape": "hv", "width": 2}, "name": "Simulated"}
    figures = [
        Figure(
            f"{subject.name}/growth_diameters",
            "Observed and simulated diameters",
            f"Simulated at the likelihood fit's r and V_C. {findings.verdict(subject.run, 'diameter', 'registry')}",
            [
                plots.bars(histogram, "registry", "Observed"),
                plots.curve("weibull", observed["x"], observed["curves"]["weibull"], name="Weibull, observed"),
                plots.curve("simulated", simulated.edges, np.r_[simulated.density, 0]) | steps,
                plots.curve("simulated", diameters["x"], diameters["curves"]["weibull"]),
            ],
            plots.density_layout(histogram, "diameter", _visible_end(histogram), simulated.density.max()),
            "9A",
        ),
        Figure(
            f"{subject.name}/growth_volumes",
            "Simulated volumes",
            "With a Weibull law fitted to them, and the one derived from the simulated diameters.",
            [
                plots.bars(_histogram(volumes), "simulation", "Simulated"),
                *(plots.curve(kind, volumes["x"], y) for kind, y in volumes["curves"].items()),
            ],
            plots.density_layout(_histogram(volumes), "volume", _visible_end(_histogram(volumes))),
            "9B",
        ),
    ]
    if by_age := subject.growth.run.details["by_age"]:
        ages, predicted, seen = np.array(by_age).T
        marked = {"mode": "lines+markers", "hoverinfo": "x+y"}
        data = [
            plots.curve("law", ages, seen, name="Observed", line={"color": plots.DATA["registry"]}, **marked),
            plots.curve("simulated", ages, predicted, name="Predicted", **marked),
        ]
        layout = plots.layout("Age (years)", "Mean diameter (cm)", y={"rangemode": "tozero"})
        figures.append(
            Figure(
                f"{subject.name}/growth_by_age",
                "Mean diameter by age",
                "The model was fitted at one age only.",
                data,
                layout,
            )
        )
    return figures
