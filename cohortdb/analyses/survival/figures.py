"""Kaplan-Meier curves, with the numbers at risk under them."""

from typing import TYPE_CHECKING

import numpy as np

from cohortdb.analyses.survival.details import Group, SurvivalDetails
from cohortdb.figures import plots, styles
from cohortdb.figures.disclosure import Disclosure
from cohortdb.figures.parts import Figure, Json
from cohortdb.stats.estimate import p_clause

if TYPE_CHECKING:
    from cohortdb.analyses.survival import Survival

_STYLES = (("#0072b2", "solid"), ("#009e73", "5px,2px"), ("#d55e00", "2px,2px"))
_ROOM_AT_SIDES = 0.07  # of the time axis, for the first and the last number at risk
# The heights that the two panels take, as shares of the figure.
_CURVES_PANEL = [0.33, 1]
_AT_RISK_PANEL = [0, 0.15]


def curves(survival: "Survival", disclosure: Disclosure) -> Figure:
    """Draw the share without the event against time, for each group of size."""
    details = survival.details
    data = []
    for group, (colour, dash) in zip(details.groups, _STYLES, strict=False):
        data += _curve(group, styles.Line(group.label, colour, dash), is_batched=disclosure.hides_small_counts)
        data.append(_numbers_at_risk(group, details, colour, disclosure))

    captions = ["Kaplan-Meier estimates."]
    if survival.log_rank_p_value is not None:
        captions.append(f"Log-rank {p_clause(survival.log_rank_p_value)}.")
    if any(group.curve.censored_times for group in details.groups):
        captions.append("A tick marks a censored patient.")
    if disclosure.hides_small_counts:
        n = disclosure.smallest_count
        captions.append(
            f"To hide small counts, the estimates are drawn only after every {n} or more events, and the numbers at "
            "risk are rounded."
        )
    return Figure(
        name=f"{survival.cohort.name}/survival_{survival.run.run_id}",
        title=f"Survival by {details.quantity}",
        caption=" ".join(captions),
        data=data,
        layout=_layout(details, survival.options.time_unit),
    )


def _curve(group: Group, line: styles.Line, *, is_batched: bool) -> list[Json]:
    curve = group.curve
    steps = plots.curve(line, curve.times, curve.survival, legendgroup=group.label)
    # The events of a batch took place between two corners, so a step would hold the curve too high.
    steps["line"]["shape"] = "linear" if is_batched else "hv"
    if not curve.censored_times:
        return [steps]
    corners = np.searchsorted(curve.times, curve.censored_times, side="right") - 1
    ticks = {
        "type": "scatter",
        "mode": "markers",
        "name": f"{group.label}, censored",
        "x": plots.numbers(curve.censored_times),
        "y": plots.numbers(np.array(curve.survival)[corners]),
        "marker": {"symbol": "line-ns-open", "size": 7, "color": line.colour},
        "legendgroup": group.label,
        "showlegend": False,
        "hoverinfo": "skip",
    }
    return [steps, ticks]


def _numbers_at_risk(group: Group, details: SurvivalDetails, colour: str, disclosure: Disclosure) -> Json:
    return {
        "type": "scatter",
        "mode": "text",
        "name": f"{group.label}, at risk",
        "x": details.tick_times,
        "y": [group.label] * len(details.tick_times),
        "text": [_at_risk_text(n, disclosure) for n in group.n_at_risk],
        "textfont": {"color": colour, "size": 11},
        "yaxis": "y2",
        "cliponaxis": False,
        "showlegend": False,
        "hoverinfo": "skip",
    }


def _at_risk_text(n: int, disclosure: Disclosure) -> str:
    if disclosure.hides_small_counts:
        n = max(n, 1)  # a zero after "<5" would tell that a few cases ended in between
    shown = disclosure.count(n)
    if shown is None:
        return f"<{disclosure.smallest_count}"
    return str(shown)


def _layout(details: SurvivalDetails, time_unit: str | None) -> Json:
    time_title = plots.column_title(details.time_column)
    if time_unit:
        time_title = f"Time ({plots.as_text(time_unit)})"
    longest = max(details.tick_times[-1], *(group.curve.times[-1] for group in details.groups)) or 1
    x_range = plots.numbers([-_ROOM_AT_SIDES * longest, (1 + _ROOM_AT_SIDES) * longest])
    heading = {"text": "Number at risk", "showarrow": False, "font": {"size": 11}}
    heading |= {
        "xref": "paper",
        "x": 0,
        "xanchor": "right",
        "yref": "paper",
        "y": _AT_RISK_PANEL[1],
        "yanchor": "bottom",
    }
    return plots.layout(
        time_title,
        "Share without the event",
        x={"range": x_range, "tickvals": details.tick_times, "showgrid": False},
        y={"range": [0, 1.03], "domain": _CURVES_PANEL, "tickformat": ".0%", "dtick": 0.25},
        yaxis2={
            "domain": _AT_RISK_PANEL,
            "type": "category",
            "range": [len(details.groups) - 0.5, -0.5],
            "dtick": 1,
            "tickfont": {"size": 11},
            "showgrid": False,
            "fixedrange": True,
            "automargin": True,
        },
        margin={"l": 100, "r": 12, "t": 8, "b": 8},
        legend=plots.titled_legend(details.quantity.capitalize()),
        meta=plots.TWO_COLUMNS,
        annotations=[heading],
    )
