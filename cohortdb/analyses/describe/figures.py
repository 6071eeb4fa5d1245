"""The median and quartiles of size in each group."""

from cohortdb.analyses.describe.details import DescribeDetails
from cohortdb.analyses.describe.table_one import heading, shown_groups
from cohortdb.display import column_label
from cohortdb.figures import plots
from cohortdb.figures.disclosure import Disclosure
from cohortdb.figures.parts import Figure
from cohortdb.stats import Estimate

_LETTERS_IN_A_LINE = 16


def quartiles_figure(details: DescribeDetails, disclosure: Disclosure, name: str) -> Figure | None:
    """Draw each group's median with its quartiles. A group whose upper quartile is only a bound is left out."""
    size = details.sizes[0]
    labels = []
    estimates = {}
    for position in shown_groups(details, disclosure):
        quartiles = size.groups[position]
        if quartiles.q3.value is not None and disclosure.count(quartiles.n_known):
            estimates[str(position)] = Estimate(quartiles.median.value, None, quartiles.q1.value, quartiles.q3.value)
            labels.append(plots.wrapped(heading(details, position), _LETTERS_IN_A_LINE, n_lines=3))
    if len(estimates) < 2:
        return None
    groups_axis = {"type": "category", "tickvals": list(estimates), "ticktext": labels, "showgrid": False}
    return Figure(
        name=f"{disclosure.cohort.name}-{name}",
        title=f"{size.name} by {column_label(details.by or '')}",
        caption="Each point is a median, and its bar runs from the lower to the upper quartile.",
        data=[plots.intervals(estimates, "contour", "Median") | {"hoverinfo": "y"}],
        layout=plots.layout(
            plots.column_title(details.by or ""),
            size.label,
            x=groups_axis,
            y={"rangemode": "tozero"},
            meta=plots.width_for(labels),
        ),
    )
