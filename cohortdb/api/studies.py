"""Carrying out a study's plan, doing only what changed."""

from collections.abc import Callable
from functools import partial

from cohortdb.analysis import runs
from cohortdb.analysis.options import GrowthOptions, SizeOptions
from cohortdb.api.session import changing, session
from cohortdb.cohorts import catalogue
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.definition import Definition
from cohortdb.display import Progress
from cohortdb.errors import CohortDBError
from cohortdb.ingest import names
from cohortdb.ingest.roles import NameRules
from cohortdb.ingest.run import ingest
from cohortdb.reporting import document
from cohortdb.store import Connection
from cohortdb.study.outcome import StudyResult
from cohortdb.study.plan import Plan, PlannedReport, at

Step = tuple[str, str, set[str], Callable[[], bool]]
"""A kind, a subject, the cohorts that it needs, and the work, which says whether anything changed."""


def run_plan(plan: Plan, progress: Progress) -> StudyResult:
    _check(plan)
    with session(plan.database, write=True, create=True) as connection:
        # The file alone decides the name rules of its datasets, so that it gives the same numbers in any database.
        rules: dict[str, NameRules] = {options.dataset: [] for _, options in plan.sources}
        changed = {name: _set_names(connection, name, own) for name, own in (rules | dict(plan.name_rules)).items()}
        outcomes = [
            ("names", name, _said(is_new)) for name, is_new in changed.items() if is_new or name in plan.name_rules
        ]
        ingests = [
            ingest(connection, plan.database, partial(changing, connection, options.dataset), paths, options, progress)
            for paths, options in plan.sources
        ]
        steps, errors, broken = _steps(connection, plan), [], set[str]()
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


def _check(plan: Plan) -> None:
    if not plan.database.exists():
        plan.check_names([], [], [])
        return
    with session(plan.database) as connection:
        datasets, columns = (
            connection.column("SELECT DISTINCT dataset FROM imports"),
            connection.column("DESCRIBE clinical"),
        )
        plan.check_names(datasets, catalogue.names(connection), columns)


def _said(has_changed: bool) -> str:
    return "done" if has_changed else "unchanged"


def _steps(connection: Connection, plan: Plan) -> list[Step]:
    steps: list[Step] = [
        ("cohort", name, set(), partial(_define, connection, name, d)) for name, d in plan.cohorts.items()
    ]
    for kind, planned in (("analyze", plan.analyses), ("growth", plan.growths)):
        steps += [
            (kind, name, {name, each.m_from or name}, partial(_fit, connection, name, each))
            for name, each in planned.items()
        ]
    return steps + [
        ("report", each.output.name, set(each.cohorts), partial(_report, connection, each)) for each in plan.reports
    ]


def _set_names(connection: Connection, dataset: str, rules: NameRules) -> bool:
    if is_new := list(rules) != names.rules_of(connection, dataset):
        with changing(connection, dataset):
            names.set_rules(connection, dataset, rules)
    return is_new


def _define(connection: Connection, name: str, asked: Definition) -> bool:
    stored = catalogue.find(connection, name).definition if name in catalogue.names(connection) else None
    if is_new := catalogue.resolve(connection, asked) != stored:
        with connection.transaction():
            catalogue.define(connection, name, asked)
    return is_new


def _fit(connection: Connection, name: str, options: SizeOptions) -> bool:
    next_id, cohort = connection.next_id("fit_runs", "run_id"), Cohort.load(connection, name)
    with connection.transaction():
        if isinstance(options, GrowthOptions):
            runs.current_growth(connection, cohort, options)
        else:
            runs.current_analysis(connection, cohort, options)
    return connection.next_id("fit_runs", "run_id") > next_id


def _report(connection: Connection, report: PlannedReport) -> bool:
    return document.write(
        connection, report.cohorts, report.output, report.title, identified=report.identified, only_if_changed=True
    )
