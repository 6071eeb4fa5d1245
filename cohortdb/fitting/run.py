"""A stored run of an analysis, and reading it back."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError
from sqlalchemy import select

from cohortdb.fitting.fit_plots import FitPlotData
from cohortdb.fitting.keys import Key
from cohortdb.fitting.recorder import Failure, Fitted, plot_name
from cohortdb.stats import Estimate
from cohortdb.store import Connection
from cohortdb.store.models import FitParameter, FitRun
from cohortdb.store.views import part


class CommonDetails(BaseModel, frozen=True):
    """The part of `fit_runs.details` that every analysis has."""

    failures: list[Failure] = []
    plots: dict[str, FitPlotData] = {}


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """One analysis of one cohort, as it is stored."""

    run_id: int
    parameters: Sequence[FitParameter]
    fitted: Mapping[Key, Fitted]
    failures: Sequence[Failure]
    plots: Mapping[str, FitPlotData]
    stored_options: Mapping[str, Any]
    stored_details: Mapping[str, Any]
    seed: int
    versions: Mapping[str, str]
    is_stale: bool

    def get(self, key: Key, parameter: str) -> Estimate | None:
        """Give one estimate, or None if the run has none."""
        if key not in self.fitted:
            return None
        return self.fitted[key].estimates.get(parameter)

    def value(self, key: Key, parameter: str) -> float | None:
        """Give one estimate's value, or None if the run has none."""
        estimate = self.get(key, parameter)
        return estimate.value if estimate else None

    def plot(self, key: Key) -> FitPlotData | None:
        """Give the plot of a key's quantity and source."""
        return self.plots.get(plot_name(key))


def latest_runs(connection: Connection, cohort: str, kind: str) -> dict[str, Run]:
    """Read the newest run of one analysis of a cohort on each topic, in the order of the topics."""
    query = f"""
        SELECT coalesce(topic, ''), run_id, stale FROM {part("judged_runs")}
        WHERE cohort = ? AND kind = ? AND is_newest ORDER BY 1
    """
    rows = connection.rows(query, cohort, kind)
    return {topic: _read_run(connection, run_id, is_stale=is_stale) for topic, run_id, is_stale in rows}


def _read_run(connection: Connection, run_id: int, *, is_stale: bool) -> Run:
    (stored,) = connection.load(select(FitRun).where(FitRun.run_id == run_id))
    parameters = connection.load(
        select(FitParameter).where(FitParameter.run_id == run_id).order_by(FitParameter.position)
    )
    details = json.loads(stored.details)
    try:
        common = CommonDetails.model_validate(details)
    except ValidationError:
        common = CommonDetails()
        is_stale = True
    return Run(
        run_id=run_id,
        parameters=parameters,
        fitted=_by_fit(parameters),
        failures=common.failures,
        plots=common.plots,
        stored_options=json.loads(stored.options),
        stored_details=details,
        seed=stored.seed,
        versions=json.loads(stored.versions),
        is_stale=is_stale,
    )


def _by_fit(parameters: Sequence[FitParameter]) -> dict[Key, Fitted]:
    rows_of_fit = defaultdict(list)
    for row in parameters:
        rows_of_fit[Key(row.quantity, row.source, row.model, row.method, row.variant)].append(row)
    fitted = {}
    for key, rows in rows_of_fit.items():
        estimates = {
            row.parameter: Estimate(row.value, row.std_error, row.ci_low, row.ci_high, row.p_value) for row in rows
        }
        units = {row.parameter: row.unit for row in rows if row.unit}
        fitted[key] = Fitted(estimates, units, rows[0].n, rows[0].aic)
    return fitted
