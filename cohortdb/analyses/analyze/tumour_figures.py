"""Figures in which each point is a tumour, and those of the mismatch filter."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cohortdb.analyses.analyze import keys
from cohortdb.analyses.analyze.details import Comparison
from cohortdb.analyses.analyze.keys import MISMATCH_LIMITS, TUMOUR_SOURCES
from cohortdb.analyses.analyze.pairs import COLUMNS
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.criteria import HasVolume, Mismatch
from cohortdb.cohorts.samples import MM_PER_CM
from cohortdb.figures import plots, styles
from cohortdb.figures.parts import Figure, Json
from cohortdb.fitting.keys import POWER_LAW, SIZE_UNITS, Key, Method, Quantity, Source
from cohortdb.stats import SPHERE, Floats, Real, VolumeLaw

if TYPE_CHECKING:
    import pandas as pd

    from cohortdb.analyses.analyze import Sizes

_MARGIN = 1.2  # guide lines reach beyond the data by this factor
_LAW_LINES = {
    Method.LOG: styles.Line("Log fit", styles.INK),
    Method.LINEAR: replace(styles.PAPERS_FIT, label="Linear fit"),
}


class _Points:
    """The tumours that have a value in both of two columns."""

    def __init__(self, cohort: Cohort, rows: "pd.DataFrame", x_column: str, y_column: str) -> None:
        known = rows.dropna(subset=[x_column, y_column])
        self.x: Floats = known[x_column].to_numpy(float)
        self.y: Floats = known[y_column].to_numpy(float)
        self.labels: list[str] = cohort.labels.loc[known.index].tolist()


def volume_law_figure(sizes: "Sizes", quantity: Quantity, source: Source) -> Figure | None:
    """Draw the volume, or the product of the minor axes, against the largest diameter."""
    points = _Points(sizes.cohort, sizes.cohort.members, *COLUMNS[source])
    if not points.labels:
        return None
    is_minor_axes = quantity is Quantity.MINOR_AXES

    def y_values(diameters_cm: Floats, volumes_cm3: Real) -> Real:
        if is_minor_axes:  # V = (π/6) a b c, so b c = V / ((π/6) a)
            return volumes_cm3 / (SPHERE * diameters_cm)
        return volumes_cm3

    diameters_cm = points.x / MM_PER_CM
    values = y_values(diameters_cm, points.y)
    ends_cm = np.array([diameters_cm.min(), diameters_cm.max()])
    data = [plots.points(diameters_cm, values, points.labels, source, keys.plural_of(source).capitalize())]
    captions = []
    for method, line in _LAW_LINES.items():
        m = sizes.run.get(Key(quantity, source, POWER_LAW, method), "m")
        if m and m.value is not None:
            end_volumes_cm3 = VolumeLaw(m.value).volume_cm3(ends_cm)
            data.append(plots.curve(line, ends_cm, y_values(ends_cm, end_volumes_cm3)))
            captions.append(f"{method.capitalize()} fit: m = {m}.")
    y_title = "Product of minor diameters (cm²)" if is_minor_axes else "Volume (cm³)"
    y_axis = plots.log_axis([y for trace in data for y in trace["y"]])
    return Figure(
        name=f"{sizes.cohort.name}/{quantity}_{source}",
        title="Minor axes versus the largest" if is_minor_axes else f"Volume versus diameter, {keys.plural_of(source)}",
        caption=" ".join(captions),
        data=data,
        layout=plots.layout("Largest diameter (cm)", y_title, x=plots.log_axis(diameters_cm), y=y_axis),
        paper="5" if is_minor_axes else "4",
    )


def ellipsoid_figure(cohort: Cohort, quantity: Quantity) -> Figure | None:
    """Draw each candidate's ellipsoid against its contour, by volume or by diameter."""
    is_volume = quantity is Quantity.VOLUME
    if is_volume:
        columns = [COLUMNS[source].volume_cm3 for source in TUMOUR_SOURCES]
        unit_divisor = 1
    else:
        columns = [COLUMNS[source].diameter_mm for source in TUMOUR_SOURCES]
        unit_divisor = MM_PER_CM
    members = _Points(cohort, cohort.members, *columns)
    left_out = _Points(cohort, cohort.candidates.drop(cohort.members.index), *columns)
    values = np.concatenate([members.x, members.y, left_out.x, left_out.y]) / unit_divisor
    if not len(values):
        return None

    ends = np.array([values.min() / _MARGIN, values.max() * _MARGIN])
    data = [plots.guide(ends, ends, "Equal")]
    if is_volume:
        data += _mismatch_guides(cohort, ends)
    for label, points in (("Included", members), ("Excluded", left_out)):
        if points.labels:
            x = points.x / unit_divisor
            y = points.y / unit_divisor
            data.append(plots.points(x, y, points.labels, Source.ELLIPSOID, label, hollow=points is left_out))

    unit = SIZE_UNITS[quantity]
    axis = plots.log_axis(values)
    whose = "Planning system's" if is_volume and cohort.definition[HasVolume].is_by_reference else "Contour"
    return Figure(
        name=f"{cohort.name}/ellipsoid_{quantity}",
        title=f"Ellipsoid versus contour: {quantity}",
        caption="Each point is a tumour.",
        data=data,
        layout=plots.layout(f"{whose} {quantity} ({unit})", f"Ellipsoid {quantity} ({unit})", x=axis, y=axis),
        paper="2" if is_volume else "3",
    )


def _mismatch_guides(cohort: Cohort, ends: Floats) -> Iterator[Json]:
    limit = cohort.definition[Mismatch].max_mismatch
    if limit:
        yield plots.guide(ends, ends * (1 + limit), f"± {limit:.0%}", "dot")
        if limit < 1:
            yield plots.guide(ends, ends * (1 - limit), dash="dot")


def reference_figure(sizes: "Sizes") -> Figure | None:
    """Draw how far our volumes differ from the planning system's."""
    agreement = sizes.details.agreement.get(Comparison.REFERENCE_VOLUME)
    if not agreement:
        return None
    points = _Points(sizes.cohort, sizes.cohort.members, "reference_volume_cm3", "contour_volume_cm3")
    differences_percent = 100 * (points.y / points.x - 1)
    ends = [points.x.min() / _MARGIN, points.x.max() * _MARGIN]
    members = plots.points(points.x, differences_percent, points.labels, Source.CONTOUR, "Members")
    return Figure(
        name=f"{sizes.cohort.name}/reference",
        title="Agreement with the planning system",
        caption=(
            "The difference is the contour's volume minus the planning system's. Planning systems round off the end "
            "slices, which matters most in small tumours."
        ),
        data=[
            plots.guide(ends, [agreement.bias_percent] * 2, "Bias"),
            plots.guide(ends, [agreement.low_percent] * 2, "Limits of agreement", "dot"),
            plots.guide(ends, [agreement.high_percent] * 2, dash="dot"),
            members | {"showlegend": False},
        ],
        layout=plots.layout(
            "Planning system's volume (cm³)",
            "Difference in volume (%)",
            x=plots.log_axis(points.x),
        ),
    )


def mismatch_limit_figure(sizes: "Sizes", parameter: str, title: str) -> Figure | None:
    """Draw k, λ or m at each limit on the mismatch."""
    data = []
    interval_ends = []
    for source in TUMOUR_SOURCES:
        key = keys.volume_law(source) if parameter == "m" else keys.diameter(source)
        estimates = {}
        for limit in MISMATCH_LIMITS:
            estimate = sizes.run.get(key.replace(variant=limit.variant), parameter)
            if estimate:
                estimates[limit.label] = estimate
                interval_ends += [end for end in (estimate.ci_low, estimate.ci_high) if end is not None]
        if estimates:
            data.append(plots.intervals(estimates, source, f"{source.capitalize()}s") | {"offsetgroup": str(source)})
    if not interval_ends:
        return None
    layout = plots.layout(
        "Mismatch limit",
        title,
        x={"type": "category", "showgrid": False},
        y=plots.linear_axis(interval_ends),
        scattermode="group",
        scattergap=0.55,
    )
    return Figure(f"{sizes.cohort.name}/threshold_{parameter}", title, "Error bars show 95% intervals.", data, layout)
