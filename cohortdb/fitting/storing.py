"""The steps of running an analysis: load its cohorts, fit without the database, and store the run."""

import json
import math
import platform
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError
from sqlalchemy import delete, func, select

from cohortdb import __version__
from cohortdb.cohorts import catalogue, freezing
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.member_table import MemberTable, table_hash
from cohortdb.fitting.analysis import AnyAnalysis, Request
from cohortdb.fitting.recorder import Recorder
from cohortdb.fitting.run import CommonDetails, Run
from cohortdb.options import Options
from cohortdb.store import Connection, now
from cohortdb.store.models import AnalysisVersion, FitParameter, FitRun, RunColumns, RunInput

_LIBRARIES = ("numpy", "scipy", "lmfit", "duckdb", "pydicom", "shapely")


@dataclass(frozen=True)
class Draft:
    """A run that is made but not yet stored."""

    analysis: type[AnyAnalysis]
    request: Request[Any]
    recorder: Recorder
    details: BaseModel


def load_request(
    connection: Connection,
    analysis: type[AnyAnalysis],
    name: str,
    options: Options,
    lost_inputs: Mapping[str, str] | None = None,
) -> Request[Any]:
    """Load a cohort, and the others that the options name."""
    cohort = Cohort.load(connection, name)
    analysis.check(cohort)
    inputs = {}
    for keyword, other in options.named_cohorts().items():
        inputs[keyword] = Cohort.load(connection, freezing.input_for(connection, name, other))
    tables = {}
    names = analysis.columns(options)
    if names is not None:
        names = list(dict.fromkeys(names))
        for used in (cohort, *inputs.values()):
            tables[used.name] = MemberTable.load(connection, catalogue.find(connection, used.name), names)
    return Request(cohort, options, inputs, lost_inputs or {}, tables)


def make_draft(analysis: type[AnyAnalysis], request: Request[Any]) -> Draft:
    """Do the fits."""
    recorder = Recorder()
    with np.errstate(all="ignore"):  # a value that overflows is not finite, and is never stored
        details = analysis.fit(request, recorder)
    return Draft(analysis, request, recorder, details)


def is_still_valid(connection: Connection, draft: Draft, *, has_new_data: bool) -> bool:
    """Tell whether the draft's cohorts are as they were when it was made."""
    for cohort in (draft.request.cohort, *draft.request.inputs.values()):
        selection = catalogue.find(connection, cohort.name)
        if selection.stored.members_hash != cohort.members_hash:
            return False
        table = draft.request.tables.get(cohort.name)
        if table and has_new_data and table.table_hash != table_hash(connection, selection, list(table.columns)):
            return False
    return True


def store(connection: Connection, draft: Draft) -> None:
    """Store a draft as the newest run of its analysis."""
    cohort = draft.request.cohort
    options = draft.request.options.model_dump()
    common = CommonDetails(failures=draft.recorder.failures, plots=draft.recorder.plots)
    run_id = connection.next_id(FitRun.run_id)
    tables = _tables_to_watch(draft.request)
    if tables:
        # Earlier runs would have to be hashed at every write, and would keep values of a column that is erased.
        drop_runs(connection, cohort.name, draft.analysis, draft.request.options)
    run = FitRun(
        run_id=run_id,
        cohort=cohort.name,
        kind=draft.analysis.kind,
        definition=cohort.definition.to_json(),
        members_hash=cohort.members_hash,
        options=json.dumps(options),
        seed=options.get("seed", 0),
        versions=json.dumps(_software_versions()),
        details=json.dumps(common.model_dump() | draft.details.model_dump()),
        created_at=now(),
        version=draft.analysis.version,
        topic=draft.analysis.topic(draft.request.options) or None,
    )
    connection.add([run])
    connection.add(list(_parameters(run.run_id, draft.recorder)))
    for role, other in draft.request.inputs.items():
        connection.add([RunInput(run_id=run.run_id, role=role, cohort=other.name, members_hash=other.members_hash)])
    for name, table in tables.items():
        if not catalogue.is_frozen(name) and not catalogue.is_frozen(cohort.name):
            hashes = {"hash_then": table.table_hash, "hash_now": table.table_hash}
            connection.add([RunColumns(run_id=run.run_id, cohort=name, names=list(table.columns), **hashes)])
    store_version(connection, draft.analysis)
    freezing.freeze_inputs(connection)


def _tables_to_watch(request: Request[Any]) -> Mapping[str, MemberTable]:
    """Give the tables from which a run takes more than the sizes: other columns, or the pairs between two cohorts."""
    return {name: table for name, table in request.tables.items() if table.columns or request.inputs}


def drop_runs(connection: Connection, cohort: str, analysis: type[AnyAnalysis], options: Options) -> bool:
    """Delete a cohort's runs of the topic that these options give. Tells whether there were any."""
    has_topic = func.coalesce(FitRun.topic, "") == analysis.topic(options)
    run_ids = connection.scalars(
        select(FitRun.run_id).where(FitRun.cohort == cohort, FitRun.kind == analysis.kind, has_topic)
    )
    catalogue.delete_runs(connection, run_ids)
    return bool(run_ids)


def store_version(connection: Connection, analysis: type[AnyAnalysis]) -> None:
    """Record today's version of an analysis, by which the views judge its runs."""
    connection.run(delete(AnalysisVersion).where(AnalysisVersion.kind == analysis.kind))
    connection.add([AnalysisVersion(kind=analysis.kind, version=analysis.version)])


def is_current(analysis: type[AnyAnalysis], run: Run) -> bool:
    """Tell whether a run can be shown: it is not stale, and today's code can read all of it."""
    if run.is_stale:
        return False
    try:
        analysis.options_model.model_validate(run.stored_options)
        analysis.details_model.model_validate(run.stored_details)
    except ValidationError:
        return False
    return True


def _software_versions() -> dict[str, str]:
    versions = {"cohortdb": __version__, "python": platform.python_version()}
    return versions | {library: version(library) for library in _LIBRARIES}


def _parameters(run_id: int, recorder: Recorder) -> Iterator[FitParameter]:
    """Give a row for each estimate that holds a finite number."""
    position = 0
    for key, fit in recorder.fitted.items():
        for name, estimate in fit.estimates.items():
            numbers = [_if_finite(number) for number in astuple(estimate)]
            if all(number is None for number in numbers):
                continue
            value, std_error, ci_low, ci_high, p_value = numbers
            yield FitParameter(
                run_id=run_id,
                position=position,
                quantity=key.quantity,
                source=key.source,
                model=key.model,
                method=key.method,
                variant=key.variant,
                parameter=name,
                value=value,
                std_error=std_error,
                ci_low=ci_low,
                ci_high=ci_high,
                unit=fit.units.get(name),
                n=fit.n,
                aic=fit.aic,
                p_value=p_value,
            )
            position += 1


def _if_finite(number: float | None) -> float | None:
    if number is None or not math.isfinite(number):
        return None
    return float(number)
