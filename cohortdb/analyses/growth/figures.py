"""The figures of a growth fit."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cohortdb import stats
from cohortdb.analyses.analyze import Sizes, keys
from cohortdb.analyses.analyze.findings import doubts_about
from cohortdb.analyses.analyze.keys import Curve
from cohortdb.analyses.growth import details
from cohortdb.figures import plots, styles
from cohortdb.figures.parts import Figure
from cohortdb.fitting.analysis import Page
from cohortdb.fitting.keys import Source

if TYPE_CHECKING:
    from cohortdb.analyses.growth import Growth

_WEIBULL = styles.line_of_family(stats.Weibull.name)
_SIMULATED = styles.Line("Weibull, simulated", styles.DATA_COLOURS[Source.SIMULATION], "dash")


def diameters(growth: "Growth", page: Page) -> Figure | None:
    """Draw the simulated diameters over the observed ones."""
    sizes_run = page.result(Sizes).run
    diameter_key = keys.diameter(Source.REGISTRY)
    # The bars repeat the size analysis's histogram. Subtracting two different histograms could reveal a small count.
    cohort_plot = sizes_run.plot(diameter_key)
    observed = growth.run.plot(details.OBSERVED_DIAMETERS)
    simulated = growth.run.plot(details.SIMULATED_DIAMETERS)
    if not cohort_plot or not observed or not simulated:
        return None
    histogram = page.disclosure.histogram(cohort_plot.histogram)
    simulated_density = simulated.histogram.density
    step_heights = np.append(simulated_density, 0)  # one for each edge, so that the line ends on the axis
    steps = plots.curve(styles.Line("Simulated", _SIMULATED.colour), simulated.edges, step_heights)
    steps["line"]["shape"] = "hv"  # Plotly's name for steps: horizontal, then vertical
    return Figure(
        name=f"{growth.cohort.name}/growth_diameters",
        title="Observed and simulated diameters",
        caption=" ".join(
            ["The simulation uses r and V_C from the likelihood fit.", *doubts_about(sizes_run, diameter_key)]
        ),
        data=[
            plots.bars(histogram, Source.REGISTRY, "Observed"),
            plots.curve(replace(_WEIBULL, label="Weibull, observed"), observed.x, observed.curves[stats.Weibull.name]),
            steps,
            plots.curve(_SIMULATED, simulated.x, simulated.curves[stats.Weibull.name]),
        ],
        layout=plots.density_layout(histogram, "Largest diameter", "cm", crops_tail=True, peak=simulated_density.max()),
        paper="9A",
    )


def volumes(growth: "Growth") -> Figure | None:
    """Draw the simulated volumes."""
    plot = growth.run.plot(details.SIMULATED_VOLUMES)
    if not plot:
        return None
    return Figure(
        name=f"{growth.cohort.name}/growth_volumes",
        title="Simulated volumes",
        caption="One Weibull distribution is fitted to these volumes, and one is derived from the simulated diameters.",
        data=[
            plots.bars(plot.histogram, Source.SIMULATION, "Simulated"),
            plots.curve(styles.DERIVED, plot.x, plot.curves[Curve.DERIVED]),
            plots.curve(_WEIBULL, plot.x, plot.curves[stats.Weibull.name]),
        ],
        layout=plots.density_layout(plot.histogram, "Volume", "cm³", crops_tail=True),
        paper="9B",
    )


def by_age(growth: "Growth") -> Figure | None:
    """Draw the predicted and the observed mean diameter against age."""
    if not growth.details.by_age:
        return None
    ages_y = [group.age_y for group in growth.details.by_age]
    predicted_cm = [group.predicted_cm for group in growth.details.by_age]
    observed_cm = [group.observed_cm for group in growth.details.by_age]
    observed = styles.Line("Observed", styles.DATA_COLOURS[Source.REGISTRY])
    predicted = replace(_SIMULATED, label="Predicted")
    return Figure(
        name=f"{growth.cohort.name}/growth_by_age",
        title="Mean diameter by age",
        caption="The model was fitted at one age only.",
        data=[
            plots.curve(observed, ages_y, observed_cm, mode="lines+markers", hoverinfo="x+y"),
            plots.curve(predicted, ages_y, predicted_cm, mode="lines+markers", hoverinfo="x+y"),
        ],
        layout=plots.layout("Age (years)", "Mean diameter (cm)", y={"rangemode": "tozero"}),
    )
