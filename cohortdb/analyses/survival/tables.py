"""Survival as tables. With a `Disclosure` they are for a report, and without one their counts are exact."""

from typing import TYPE_CHECKING

from cohortdb.analyses.survival import keys
from cohortdb.analyses.survival.findings import median_text
from cohortdb.display import Numbers, Table
from cohortdb.figures.cells import p_value_cell
from cohortdb.figures.disclosure import Disclosure
from cohortdb.stats import Estimate
from cohortdb.stats.estimate import p_clause

if TYPE_CHECKING:
    from cohortdb.analyses.survival import Survival


def hazard_ratios(survival: "Survival", disclosure: Disclosure | None = None) -> Table:
    """Tabulate each of Cox's models, with the members and events behind it."""
    rows = []
    for model in survival.details.models:
        ratio = survival.run.get(model.key, "hazard_ratio")
        row: list[object] = [model.key.quantity.capitalize()]
        row.append(", ".join(survival.details.adjustments) if model.key.variant else None)
        row += [ratio, p_value_cell(ratio.p_value)] if ratio else ["not given", None]
        rows.append([*row, *_members_and_events(model.n, model.n_events, disclosure)])
    columns = ["Doubling of", "Adjusted for", "Hazard ratio", "p", "N", "Events"]
    return Table(columns, rows, "Hazard ratio per doubling of size (95% intervals)").without_blank_columns()


def groups(survival: "Survival", disclosure: Disclosure | None = None) -> Table:
    """Tabulate the median survival of each group of size, and of all members."""
    details = survival.details

    def row(label: str, group_number: int | None, n: int, n_events: int) -> list[object]:
        key = keys.median_time(details.quantity, survival.source, group_number)
        median = survival.run.get(key, "median_time") or Estimate(None)  # one that is not reached is not stored
        return [label, *_members_and_events(n, n_events, disclosure), _median_cell(median)]

    rows = []
    if len(details.groups) > 1:
        rows = [row(group.label, number, group.n, group.n_events) for number, group in enumerate(details.groups, 1)]
    rows.append(row("All", None, details.n_followed, details.n_events))
    title = f"Survival by {details.quantity}"
    if survival.log_rank_p_value is not None:
        title += f" (log-rank {p_clause(survival.log_rank_p_value)})"
    unit = survival.options.time_unit
    median = f"Median time ({unit})" if unit else f"Median {details.time_column}"
    return Table([details.quantity.capitalize(), "N", "Events", median], rows, title)


def _median_cell(median: Estimate) -> Numbers:
    parts = {"": median.value, "95% from": median.ci_low, "95% to": median.ci_high}
    return Numbers(median_text(median), parts, "not reached" if median.value is None else "")


def left_out(survival: "Survival", disclosure: Disclosure | None = None) -> Table:
    """Count those who are missing from all results, or from some."""
    rows = [[reason, _count_cell(n, disclosure)] for reason, n in survival.details.n_left_out.items()]
    return Table(["Reason", "N"], rows, "Left out")


def at_risk(survival: "Survival") -> Table:
    """Count those who were still followed at some round times. A report has these under its curves."""
    details = survival.details
    columns = [details.quantity.capitalize(), *(f"{time:g}" for time in details.tick_times)]
    rows = [[group.label, *group.n_at_risk] for group in details.groups]
    return Table(columns, rows, f"Number at risk, by {details.time_column}")


def _count_cell(n: int, disclosure: Disclosure | None) -> int | str:
    """Give a count as it may be shown."""
    if disclosure is None or not disclosure.hides_small_counts:
        return n
    return disclosure.count_text(n)


def _members_and_events(n: int, n_events: int, disclosure: Disclosure | None) -> list[int | str]:
    return [_count_cell(n, disclosure), _count_cell(n_events, disclosure)]
