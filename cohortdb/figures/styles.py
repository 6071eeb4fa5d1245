"""The colours and lines that mean the same in all plots. Most are from Okabe and Ito's palette."""

from dataclasses import dataclass

from cohortdb import stats

INK = "#1b2733"
GREY = "#7b8794"
DATA_COLOURS = {
    "contour": "#0072b2",
    "table": "#0072b2",
    "ellipsoid": "#e69f00",
    "registry": "#5f7385",
    "simulation": "#56b4e9",
}


@dataclass(frozen=True)
class Line:
    """How a curve is drawn. `symbol` is its marker in a plot of points."""

    label: str
    colour: str
    dash: str = "solid"
    symbol: str = "circle"


PAPERS_FIT = Line("Histogram fit", "#d55e00", "dash")
DERIVED = Line("From diameters", "#6a3d9a", "dashdot")

# Size distributions take these in the order of their definition.
_FAMILY_STYLES = (
    (INK, "solid", "circle"),
    ("#009e73", "solid", "diamond-open"),
    ("#cc79a7", "dot", "cross-thin-open"),
    (GREY, "dash", "square-open"),
    ("#8c6d31", "dot", "triangle-up-open"),
    ("#56b4e9", "longdash", "x-thin-open"),
    ("#b2182b", "longdashdot", "triangle-down-open"),
)


def line_of_family(name: str) -> Line:
    """Give the line of a size distribution."""
    position = list(stats.FAMILIES).index(name)
    colour, dash, symbol = _FAMILY_STYLES[position % len(_FAMILY_STYLES)]
    return Line(name.replace("_", "-").capitalize(), colour, dash, symbol)
