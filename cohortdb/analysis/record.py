"""Collecting the estimates of a run, storing them, and reading them back."""

import json
import math
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from importlib.metadata import version
from typing import Any, NamedTuple

from sqlalchemy import delete

from cohortdb import __version__
from cohortdb.cohorts import catalogue
from cohortdb.cohorts.cohort import Cohort
from cohortdb.errors import FitError
from cohortdb.stats import Estimate
from cohortdb.stats.distributions import FAMILIES
from cohortdb.store import Connection, now
from cohortdb.store.models import AnalysisVersion, FitParameter, FitRun
from cohortdb.store.views import part

Details = dict[str, Any]

VERSIONS = {"sizes": f"1 ({', '.join(FAMILIES)})", "growth": "1"}
"""Raise an analysis's number when its results or its stored details change. Its earlier runs are then stale."""

_SIZE_UNITS = {"diameter": "cm", "volume": "cm³"}
_OTHER_UNITS = {"v_c": "cm³", "latency": "years"}


class Key(NamedTuple):
    """One fit, as `fit_results` names it."""

    quantity: str
    source: str
    model: str = "weibull"
    method: str = "likelihood"
    variant: str | None = None

    def but(self, **changes: Any) -> "Key":
        return self._replace(**changes)


@dataclass(frozen=True)
class Fitted:
    """The estimates of one fit by parameter, the number of tumours behind them, and the fit's AIC."""

    estimates: Mapping[str, Estimate]
    n: int
    aic: float | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """A stored run. `details` holds what is not a parameter: curves, agreement, assumptions and failed fits."""

    run_id: int
    fitted: Mapping[Key, Fitted]
    details: Details
    options: Details
    seed: int
    versions: Mapping[str, str]
    is_stale: bool

    def get(self, key: Key, parameter: str) -> Estimate | None:
        return self.fitted[key].estimates.get(parameter) if key in self.fitted else None


@dataclass
class Recorder:
    """A run in the making."""

    fitted: dict[Key, Fitted] = field(default_factory=dict)
    details: Details = field(default_factory=lambda: {"failures": []})

    def add(self, key: Key, estimates: Mapping[str, Estimate], n: int, aic: float | None = None) -> None:
        self.fitted[key] = Fitted(estimates, n, aic)

    @contextmanager
    def attempt(self, key: Key) -> Iterator[Key]:
        """A fit that fails leaves its reason, and no value."""
        try:
            yield key
        except FitError as error:
            self.details["failures"].append([*key, str(error)])

    def save(
        self, connection: Connection, cohort: Cohort, kind: str, options: Details, seed: int, lender: Cohort | None
    ) -> Run:
        run_id = connection.next_id(FitRun.run_id)
        versions = {"cohortdb": __version__, "python": platform.python_version()}
        versions |= {name: version(name) for name in ("numpy", "scipy", "lmfit", "duckdb", "pydicom", "shapely")}
        run: dict[str, Any] = {
            "run_id": run_id,
            "cohort": cohort.name,
            "kind": kind,
            "definition": cohort.definition.to_json(),
            "members_hash": cohort.members_hash,
            "m_cohort": lender and lender.name,
            "m_members_hash": lender and lender.members_hash,
            "options": json.dumps(options),
            "seed": seed,
            "versions": json.dumps(versions),
            "details": json.dumps(self.details),
            "created_at": now(),
            "version": VERSIONS[kind],
        }
        connection.add([FitRun(**run)])
        rows = parameter_rows(self.fitted, self.details)
        connection.add([FitParameter(**row, run_id=run_id, position=n) for n, row in enumerate(rows)])
        store_versions(connection)
        catalogue.freeze_m_sources(connection)
        return _read(connection, run | {"stale": False})


def parameter_rows(fitted: Mapping[Key, Fitted], details: Details) -> list[dict[str, Any]]:
    return [
        key._asdict()
        | {"parameter": name}
        | _finite(estimate)
        | {"unit": _unit(key, name, details), "n": fit.n, "aic": fit.aic}
        for key, fit in fitted.items()
        for name, estimate in fit.estimates.items()
        if any(each is not None for each in _finite(estimate).values())
    ]


def store_versions(connection: Connection) -> None:
    """Record today's version of each analysis, by which the views judge the runs."""
    connection.run(delete(AnalysisVersion))
    for kind, number in VERSIONS.items():
        connection.add([AnalysisVersion(kind=kind, version=number)])


def latest(connection: Connection, cohort: str, kind: str) -> Run | None:
    query = f"FROM {part('judged_runs')} WHERE cohort = ? AND kind = ? ORDER BY run_id DESC LIMIT 1"
    runs = connection.records(query, cohort, kind)
    return _read(connection, runs[0]) if runs else None


def _read(connection: Connection, run: Mapping[str, Any]) -> Run:
    fitted: dict[Key, Fitted] = {}
    for row in connection.records("FROM fit_parameters WHERE run_id = ? ORDER BY position", run["run_id"]):
        key = Key(*(row[name] for name in Key._fields))
        fit = fitted.get(key, Fitted({}, row["n"], row["aic"]))
        estimate = Estimate(*(row[each.name] for each in fields(Estimate)))
        fitted[key] = replace(fit, estimates={**fit.estimates, row["parameter"]: estimate})
    details, options, versions = (json.loads(run[name]) for name in ("details", "options", "versions"))
    return Run(run["run_id"], fitted, details, options, run["seed"], versions, run["stale"])


def _finite(estimate: Estimate) -> dict[str, float | None]:
    return {name: x if x is not None and math.isfinite(x) else None for name, x in asdict(estimate).items()}


def _unit(key: Key, parameter: str, details: Details) -> str | None:
    if parameter == "r":
        return str(details["r_units"].get(key.variant, details["r_units"]["headline"]))
    sized: Sequence[str] = FAMILIES[key.model].sized if key.model in FAMILIES else ()
    return _SIZE_UNITS[key.quantity] if parameter in (*sized, "mean", "median") else _OTHER_UNITS.get(parameter)
