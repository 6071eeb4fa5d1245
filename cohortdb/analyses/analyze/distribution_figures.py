"""Histograms with their fitted distributions, and Q-Q plots."""

from collections.abc import Iterator

import numpy as np

from cohortdb import stats
from cohortdb.analyses.analyze import findings, keys
from cohortdb.analyses.analyze.details import SizeDetails
from cohortdb.analyses.analyze.keys import Curve
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.rule import Unit
from cohortdb.figures import plots, styles
from cohortdb.figures.disclosure import Disclosure
from cohortdb.figures.parts import Figure, Json
from cohortdb.fitting.fit_plots import FitPlotData
from cohortdb.fitting.keys import SIZE_UNITS, Key, Quantity, Source
from cohortdb.fitting.run import Run

AXIS_TITLES: dict[str, str] = {Quantity.DIAMETER: "Largest diameter", Quantity.VOLUME: "Volume"}
_TITLES_OF_SUMS: dict[str, str] = {Quantity.DIAMETER: "Sum of diameters", Quantity.VOLUME: "Total volume"}
_FEWEST_TO_DRAW = 5
_SHOWN_AT_FIRST: dict[str, set[str]] = {
    Quantity.DIAMETER: {stats.Weibull.name, Curve.PAPERS_FIT},
    Quantity.VOLUME: {stats.Weibull.name, Curve.DERIVED, stats.Exponential.name, stats.DetectionLimited.name},
}


def histogram_figure(run: Run, key: Key, disclosure: Disclosure) -> Figure | None:
    """Draw the sizes of one quantity and source, under the curves that were fitted to them."""
    plot = run.plot(key)
    if not plot or sum(plot.counts) < _FEWEST_TO_DRAW:
        return None
    histogram = disclosure.histogram(plot.histogram)
    shown = set(_SHOWN_AT_FIRST[key.quantity])
    better = findings.better_model(run, key)
    if better:
        shown.add(better.family.name)
    peaks = [max(densities) for name, densities in plot.curves.items() if name in shown]
    peak = max(peaks, default=0)

    is_registry = key.source == Source.REGISTRY
    if is_registry:
        title = disclosure.cohort.title
        n_text = disclosure.members_text
        papers_figure = "1"
    else:
        title = f"{key.quantity.capitalize()}s of the {keys.plural_of(key.source)}"
        n_text = _n_text(round(histogram.counts.sum()), key, disclosure.cohort)
        papers_figure = "6" if key.quantity == Quantity.DIAMETER else "7, 8"
    bars = plots.bars(histogram, key.source, "Cases" if is_registry else keys.plural_of(key.source).capitalize())
    if SizeDetails.model_validate(run.stored_details).shares_patients:
        del bars["error_y"]  # Poisson errors take the lesions as independent
    axis_title = AXIS_TITLES[key.quantity]
    if disclosure.cohort.unit is Unit.TOTAL:
        axis_title = _TITLES_OF_SUMS[key.quantity]
        title = f"{axis_title} per patient"
    layout = plots.density_layout(histogram, axis_title, SIZE_UNITS[key.quantity], crops_tail=is_registry, peak=peak)
    return Figure(
        name=f"{disclosure.cohort.name}/{key.quantity}_{key.source}",
        title=title,
        caption=" ".join([f"N = {n_text}.", *findings.doubts_about(run, key)]),
        data=[bars, *_curves(plot, shown)],
        layout=layout,
        paper=papers_figure,
    )


def quantile_figure(run: Run, key: Key, disclosure: Disclosure) -> Figure | None:
    """Draw the observed quantiles against those of each compared distribution."""
    plot = run.plot(key)
    if not plot or not plot.quantiles:
        return None
    observed = plot.observed or _quantiles_of_bins(disclosure.histogram(plot.histogram), plot.shares)
    traces = []
    for name, expected in plot.quantiles.items():
        line = styles.line_of_family(name)
        marker = {"color": line.colour, "symbol": line.symbol, "size": 6}
        traces.append(plots.curve(line, expected[: len(observed)], observed, mode="markers", marker=marker))
    values = np.concatenate([observed, *plot.quantiles.values()])
    ends = [values.min(), values.max()]
    axis = plots.log_axis(values)
    unit = SIZE_UNITS[key.quantity]
    return Figure(
        name=f"{disclosure.cohort.name}/{key.quantity}_quantiles",
        title=f"Q-Q plot of the {key.quantity}s",
        caption="If a distribution fits, its points lie on the line.",
        data=[plots.guide(ends, ends), *traces],
        layout=plots.layout(f"Fitted quantile ({unit})", f"Observed quantile ({unit})", x=axis, y=axis),
    )


def _n_text(n: int, key: Key, cohort: Cohort) -> str:
    """Give the number of tumours that are drawn, and say why any members are not."""
    if n == cohort.n_members:
        return f"{n:,}"
    column = "ellipsoid_a_mm"
    lacked = "ellipsoid"
    if key.source != Source.ELLIPSOID:
        column = "max_diameter_mm" if key.quantity == Quantity.DIAMETER else "volume_cm3"
        lacked = key.quantity
    n_known = int(cohort.members[column].count())
    reasons = []
    if n_known < cohort.n_members:
        reasons.append(f"{cohort.n_members - n_known:,} with no {lacked}")
    if n < n_known:
        reasons.append(f"{n_known - n:,} whose ellipsoid is outside the size limits")
    return f"{n:,} of the {cohort.n_members:,} members, without {' and '.join(reasons)}"


def _curves(plot: FitPlotData, shown: set[str]) -> Iterator[Json]:
    lines = {name: styles.line_of_family(name) for name in stats.FAMILIES}
    lines |= {Curve.PAPERS_FIT: styles.PAPERS_FIT, Curve.DERIVED: styles.DERIVED}
    for name, line in lines.items():
        if name in plot.curves:
            yield plots.curve(line, plot.x, plot.curves[name], visible=True if name in shown else "legendonly")


def _quantiles_of_bins(histogram: stats.Histogram, shares: list[float]) -> list[float]:
    """Read quantiles off the histogram that may be shown, so that they tell no more than it does."""
    share_below = np.append(0, np.cumsum(histogram.density * np.diff(histogram.edges)))
    within_bins = [share for share in shares if share < share_below[-1]]
    return list(np.interp(within_bins, share_below, histogram.edges))
