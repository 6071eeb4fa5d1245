"""Carrying out a study's plan, doing only what changed."""

from collections.abc import Callable
from functools import partial

from cohortdb.analysis import runs
from cohortdb.analysis.options import GrowthOptions, SizeOptions
from cohortdb.api.ingests import ingesting
from cohortdb.api.reports import write_report
from cohortdb.api.session import Session, changing
from cohortdb.cohorts import catalogue
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.definition import Definition
from cohortdb.curation import names
from cohortdb.display import Progress, no_progress
from cohortdb.errors import CohortDBError
from cohortdb.ingest.options import DEFAULT_DATASET
from cohortdb.ingest.run import Request
from cohortdb.roles import NameRules
from cohortdb.store import Connection, name_rules
from cohortdb.store.models import FitRun
from cohortdb.study.outcome import StudyResult
from cohortdb.study.plan import Plan, PlannedReport, at

Step = tuple[str, str, set[str], Callable[[], bool]]
"""A kind, a subject, the cohorts that it needs, and the work, which says whether anything changed."""


def run_plan(plan: Plan, progress: Progress) -> StudyResult:
    session = Session(plan.database)
    _check(session, plan)
    session.database.create_if_missing()
    with session.write() as connection:
        # The file alone decides the name rules of its datasets, so that it gives the same numbers in any database.
        rules: dict[str, NameRules] = {options.dataset or DEFAULT_DATASET: [] for _, options in plan.sources}
        changed = {name: _set_names(connection, name, own) for name, own in (rules | dict(plan.name_rules)).items()}
    outcomes = [("names", name, _said(is_new)) for name, is_new in changed.items() if is_new or name in plan.name_rules]
    with ingesting(session, progress) as ingest:
        ingests = ingest.run_study([Request(paths, options) for paths, options in plan.sources])
    steps, errors, broken = _steps(session, plan), [], set[str]()
    for number, (kind, subject, needs, work) in enumerate(steps, 1):
        outcome = "skipped"
        try:
            with at(plan.path, f"{kind}.{subject}"):
                outcome = outcome if needs & broken else _said(work())
        except CohortDBError as error:
            outcome = "failed"
            errors.append(str(error))
            broken |= {subject} if kind == "cohort" else set()  # its old definition must not be reported
        outcomes.append((kind, subject, outcome))
        progress("Running the study", number, len(steps))
    of_reports = (outcome for kind, _, outcome in outcomes if kind == "report")
    written = [
        each.output for each, said in zip(plan.reports, of_reports, strict=True) if said in ("done", "unchanged")
    ]
    return StudyResult(ingests, outcomes, errors, written)


def _check(session: Session, plan: Plan) -> None:
    if not plan.database.exists():
        plan.check_names([], [], [])
        return
    with session.read() as connection:
        datasets, columns = (
            connection.column("SELECT DISTINCT dataset FROM imports"),
            connection.column("DESCRIBE clinical"),
        )
        plan.check_names(datasets, catalogue.names(connection), columns)


def _said(has_changed: bool) -> str:
    return "done" if has_changed else "unchanged"


def _steps(session: Session, plan: Plan) -> list[Step]:
    steps: list[Step] = [
        ("cohort", name, set(), partial(_define, session, name, d)) for name, d in plan.cohorts.items()
    ]
    for kind, planned in (("analyze", plan.analyses), ("growth", plan.growths)):
        steps += [
            (kind, name, {name, each.m_from or name}, partial(_fit, session, name, each))
            for name, each in planned.items()
        ]
    return steps + [
        ("report", each.output.name, set(each.cohorts), partial(_report, session, each)) for each in plan.reports
    ]


def _set_names(connection: Connection, dataset: str, rules: NameRules) -> bool:
    if is_new := names.distinct(rules) != name_rules.rules_of(connection, dataset):
        with changing(connection, dataset):
            names.set_rules(connection, dataset, rules)
    return is_new


def _define(session: Session, name: str, asked: Definition) -> bool:
    with session.write() as connection, connection.transaction():
        stored = catalogue.find(connection, name).definition if name in catalogue.names(connection) else None
        is_new = catalogue.resolve(connection, asked) != stored
        if is_new:
            catalogue.define(connection, name, asked)
    return is_new


def _fit(session: Session, name: str, options: SizeOptions) -> bool:
    with session.write() as connection, connection.transaction():
        next_id = connection.next_id(FitRun.run_id)
        cohort = Cohort.load(connection, name)
        if isinstance(options, GrowthOptions):
            runs.current_growth(connection, cohort, options)
        else:
            runs.current_analysis(connection, cohort, options)
        return connection.next_id(FitRun.run_id) > next_id


def _report(session: Session, report: PlannedReport) -> bool:
    return write_report(
        session,
        report.cohorts,
        report.output,
        report.title,
        no_progress,
        identified=report.identified,
        only_if_changed=True,
    )
