"""Running analyses. The database is free while they fit, and is locked only to store the result."""

from collections.abc import Mapping
from contextlib import suppress

from cohortdb import analyses
from cohortdb.api.session import Session
from cohortdb.cohorts import catalogue
from cohortdb.errors import CohortDBError, StoreError
from cohortdb.fitting import storing
from cohortdb.fitting.analysis import AnalysisT, AnyAnalysis
from cohortdb.fitting.run import latest_run
from cohortdb.options import Options
from cohortdb.store import Connection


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
        draft = storing.make_draft(analysis, request)
        with session.write() as connection, connection.transaction():
            if storing.is_still_valid(connection, draft):
                storing.store(connection, draft)
                run = latest_run(connection, cohort, analysis.kind)
                assert run
                return analysis(request.cohort, run)


def run_if_changed(session: Session, analysis: type[AnyAnalysis], cohort: str, options: Options) -> bool:
    """Run an analysis unless its newest run is current and has these options. Tells whether it ran."""
    with session.read() as connection:
        run = latest_run(connection, cohort, analysis.kind)
    if run and storing.is_current(analysis, run) and analysis.options_model.parse(run.stored_options) == options:
        return False
    run_analysis(session, analysis, cohort, options)
    return True


def outdated(connection: Connection, cohort: str) -> list[type[AnyAnalysis]]:
    """List the analyses whose newest run is stale, or that every cohort gets and this one lacks."""
    catalogue.find(connection, cohort)
    found = []
    for analysis in analyses.load_all().values():
        run = latest_run(connection, cohort, analysis.kind)
        is_outdated = not storing.is_current(analysis, run) if run else analysis.is_always_run
        if is_outdated:
            found.append(analysis)
    return found


def repeat(session: Session, analysis: type[AnyAnalysis], cohort: str) -> None:
    """Run an analysis with the options of its newest run.

    If that fails, one that every cohort gets is run without the other cohorts that it named. Any other stays stale.
    """
    with session.read() as connection:
        run = latest_run(connection, cohort, analysis.kind)
    model = analysis.options_model
    stored = run.stored_options if run else {}
    known = {keyword: value for keyword, value in stored.items() if keyword in model.options()}
    if not analysis.is_always_run:
        with suppress(CohortDBError):
            run_analysis(session, analysis, cohort, model.parse(known))
        return
    options = model.parse(known)
    try:
        run_analysis(session, analysis, cohort, options)
    except StoreError:
        raise
    except CohortDBError:
        lost_inputs = options.named_cohorts()
        run_analysis(session, analysis, cohort, model.parse(known | dict.fromkeys(lost_inputs)), lost_inputs)
