"""Figures of a contour cohort in which each point is a tumour, and those of the mismatch filter."""

import numpy as np
import pandas as pd

from cohortdb.analysis import tables
from cohortdb.analysis.record import Key
from cohortdb.analysis.samples import COLUMNS
from cohortdb.analysis.wording import text
from cohortdb.reporting import plots
from cohortdb.reporting.parts import Figure, Subject
from cohortdb.stats import VolumeLaw
from cohortdb.stats.volume import SPHERE


def _columns(rows: pd.DataFrame, *names: str) -> tuple[np.ndarray, np.ndarray, list[str]]:
    known = rows.dropna(subset=list(names))
    return known[names[0]].to_numpy(float), known[names[1]].to_numpy(float), known["pseudonym"].tolist()


def volume_law_figure(subject: Subject, quantity: str, source: str) -> list[Figure]:
    """Volume, or the product of the minor axes, against the largest diameter."""
    diameters_mm, volumes, pseudonyms = _columns(subject.cohort.members, *COLUMNS[source])
    if not pseudonyms:
        return []
    diameters, is_minor = diameters_mm / 10, quantity == "minor_axes"
    ends = np.array([diameters.min(), diameters.max()])
    values = volumes / (SPHERE * diameters if is_minor else 1)
    data, captions = [plots.points(diameters, values, pseudonyms, source, f"{source.capitalize()}s")], []
    for method, kind in (("log", "law"), ("linear", "linear")):
        if m := subject.run.get(Key(quantity, source, "power_law", method), "m"):
            data.append(
                plots.curve(kind, ends, VolumeLaw(m.value).volume_cm3(ends) / (SPHERE * ends if is_minor else 1))
            )
            captions.append(f"{method.capitalize()} fit: m = {text(m)}.")
    y_title = "Product of minor diameters (cm²)" if is_minor else "Volume (cm³)"
    layout = plots.layout("Largest diameter (cm)", y_title, x=plots.log_axis(diameters), y=plots.log_axis(values))
    title = "Minor axes against the largest" if is_minor else f"Volume against diameter, {source}s"
    return [
        Figure(f"{subject.name}/{quantity}_{source}", title, " ".join(captions), data, layout, "5" if is_minor else "4")
    ]


def ellipsoid_figure(subject: Subject, quantity: str) -> list[Figure]:
    cohort, is_volume = subject.cohort, quantity == "volume"
    names, scale = [COLUMNS[source][is_volume] for source in ("contour", "ellipsoid")], 1 if is_volume else 10
    groups = {"Members": cohort.members, "Left out": cohort.candidates.drop(cohort.members.index)}
    columns = {label: each for label, rows in groups.items() if (each := _columns(rows, *names))[2]}
    if not columns:
        return []
    everything = np.concatenate([np.r_[x, y] for x, y, _ in columns.values()]) / scale
    ends = np.array([everything.min() / 1.2, everything.max() * 1.2])
    data = [plots.guide(plots.numbers(ends), plots.numbers(ends), "Equal")]
    if is_volume and (limit := cohort.definition.max_mismatch):
        factors = [factor for factor in (1 + limit, 1 - limit) if factor > 0]
        data += [
            plots.guide(plots.numbers(ends), plots.numbers(ends * f), f"± {limit:.0%}" * (f > 1), "dot")
            for f in factors
        ]
    data += [
        plots.points(x / scale, y / scale, who, "ellipsoid", label, hollow=label != "Members")
        for label, (x, y, who) in columns.items()
    ]
    unit, axis = "cm³" if is_volume else "cm", plots.log_axis(everything)
    own = "Planning system's" if is_volume and cohort.definition.volume == "reference" else "Contour"
    layout = plots.layout(f"{own} {quantity} ({unit})", f"Ellipsoid {quantity} ({unit})", x=axis, y=axis)
    title = f"Ellipsoid against contour: {quantity}"
    return [
        Figure(
            f"{subject.name}/ellipsoid_{quantity}",
            title,
            "A point leads to its tumour's card.",
            data,
            layout,
            "2" if is_volume else "3",
        )
    ]


def reference_figure(subject: Subject) -> list[Figure]:
    theirs, ours, pseudonyms = _columns(subject.cohort.members, "reference_volume_cm3", "contour_volume_cm3")
    found = subject.run.details.get("agreement", {}).get("reference_volume")
    if not found:
        return []
    ends = plots.numbers([theirs.min() / 1.2, theirs.max() * 1.2])
    lines = (
        ("bias_percent", "Bias", "solid"),
        ("low_percent", "Limits of agreement", "dot"),
        ("high_percent", "", "dot"),
    )
    data = [plots.guide(ends, [found[key]] * 2, name, dash) for key, name, dash in lines]
    differences = 100 * (ours / theirs - 1)
    data.append(plots.points(theirs, differences, pseudonyms, "contour", "Members") | {"showlegend": False})
    layout = plots.layout(
        "Planning system's volume (cm³)",
        "Our volume minus theirs (%)",
        x=plots.log_axis(theirs),
        y=plots.roomy_axis([*differences, found["low_percent"], found["high_percent"]]),
    )
    caption = "Planning systems round off the end slices, which matters most in small tumours."
    return [Figure(f"{subject.name}/reference", "Agreement with the planning system", caption, data, layout)]


def threshold_figures(subject: Subject) -> list[Figure]:
    run, figures = subject.run, []
    for parameter, title in (("k", "Shape k"), ("lambda", "Scale λ (cm)"), ("m", "Exponent m")):
        data, ends = [], []
        for source in ("contour", "ellipsoid"):
            keys = tables.threshold_keys(run, source)
            if parameter == "m":
                keys = {
                    label: Key("volume_law", source, "power_law", "log", key.variant) for label, key in keys.items()
                }
            if estimates := {label: found for label, key in keys.items() if (found := run.get(key, parameter))}:
                data.append(plots.intervals(estimates, source, f"{source.capitalize()}s") | {"offsetgroup": source})
                ends += [end for each in estimates.values() for end in (each.ci_low, each.ci_high) if end is not None]
        if ends:
            layout = plots.layout(
                "Mismatch limit",
                title,
                x={"type": "category", "showgrid": False},
                y=plots.roomy_axis(ends),
                scattermode="group",
                scattergap=0.55,
            )
            figures.append(Figure(f"{subject.name}/threshold_{parameter}", title, "", data, layout))
    return figures
