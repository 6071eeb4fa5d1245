"""Running analyses. The database is free while they fit, and is locked only to store the result."""

from collections.abc import Mapping
from typing import NamedTuple

from cohortdb import analyses
from cohortdb.api.session import Session
from cohortdb.cohorts import catalogue
from cohortdb.errors import CohortDBError, StoreError
from cohortdb.fitting import storing
from cohortdb.fitting.analysis import AnalysisT, AnyAnalysis
from cohortdb.fitting.run import latest_runs
from cohortdb.options import Options
from cohortdb.store import Connection
from cohortdb.store.connection import Setting


def run_analysis(
    session: Session,
    analysis: type[AnalysisT],
    cohort: str,
    options: Options,
    lost_inputs: Mapping[str, str] | None = None,
) -> AnalysisT:
    """Fit and store. If another program changes the cohort meanwhile, fit again."""
    while True:
        with session.read() as connection:
            request = storing.load_request(connection, analysis, cohort, options, lost_inputs)
            last_change = connection.setting(Setting.LAST_CHANGE)
        draft = storing.make_draft(analysis, request)
        with session.write() as connection, connection.transaction():
            has_new_data = connection.setting(Setting.LAST_CHANGE) != last_change
            if storing.is_still_valid(connection, draft, has_new_data=has_new_data):
                storing.store(connection, draft)
                run = latest_runs(connection, cohort, analysis.kind)[analysis.topic(options)]
                return analysis(request.cohort, run)


def run_if_changed(session: Session, analysis: type[AnyAnalysis], cohort: str, options: Options) -> bool:
    """Run an analysis unless its newest run is current and has these options. Tells whether it ran."""
    with session.read() as connection:
        run = latest_runs(connection, cohort, analysis.kind).get(analysis.topic(options))
    if run and storing.is_current(analysis, run) and analysis.options_model.parse(run.stored_options) == options:
        return False
    run_analysis(session, analysis, cohort, options)
    return True


class Outdated(NamedTuple):
    """A result that is stale, or that every cohort gets and this one lacks."""

    cohort: str
    analysis: type[AnyAnalysis]
    topic: str = ""


def outdated(connection: Connection, cohort: str) -> list[Outdated]:
    """List a cohort's results that are to be made again, or for the first time."""
    catalogue.find(connection, cohort)
    found = []
    for analysis in analyses.load_all().values():
        runs = latest_runs(connection, cohort, analysis.kind)
        if not runs and analysis.is_always_run:
            found.append(Outdated(cohort, analysis))
        for topic, run in runs.items():
            if not storing.is_current(analysis, run):
                found.append(Outdated(cohort, analysis, topic))
    return found


def repeat(session: Session, result: Outdated) -> None:
    """Run an analysis with the options of its newest run.

    If that fails, one that every cohort gets is run without the other cohorts that it named. Any other stays stale.
    """
    cohort, analysis, topic = result
    with session.read() as connection:
        run = latest_runs(connection, cohort, analysis.kind).get(topic)
    model = analysis.options_model
    stored = run.stored_options if run else {}
    known = {keyword: value for keyword, value in stored.items() if keyword in model.options()}
    try:
        run_analysis(session, analysis, cohort, model.parse(known))
    except StoreError:
        raise
    except CohortDBError:
        if analysis.is_always_run:
            lost_inputs = model.parse(known).named_cohorts()
            run_analysis(session, analysis, cohort, model.parse(known | dict.fromkeys(lost_inputs)), lost_inputs)
