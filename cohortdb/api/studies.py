"""Carrying out a study's plan, doing only what changed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import select

from cohortdb import analyses
from cohortdb.api import analysing
from cohortdb.api.ingests import ingesting
from cohortdb.api.reports import write_report
from cohortdb.api.session import Session, changing
from cohortdb.cohorts import catalogue
from cohortdb.cohorts.definition import Definition
from cohortdb.curation import names
from cohortdb.display import Progress, no_progress
from cohortdb.errors import CohortDBError
from cohortdb.roles import NameRules
from cohortdb.store import name_rules
from cohortdb.store.models import Import
from cohortdb.study.checks import Existing, check_references
from cohortdb.study.outcome import Outcome, StepResult, StudyResult
from cohortdb.study.plan import Plan
from cohortdb.study.sections import at


@dataclass(frozen=True)
class _Step:
    """One definition, analysis or report of a study."""

    kind: str
    subject: str
    work: Callable[[], bool]
    """Does the step, and tells whether anything changed."""
    needs: frozenset[str] = frozenset()
    """The cohorts that it uses."""
    defines: str | None = None
    writes: Path | None = None


def run_plan(plan: Plan, progress: Progress) -> StudyResult:
    """Set the name rules, ingest, and then do each step. A step that fails stops only those that need it."""
    session = Session(plan.database)
    check_references(plan, _existing(session, plan))
    session.database.create_if_missing()
    results = list(_set_name_rules(session, plan))
    with ingesting(session, progress) as ingest:
        ingests = ingest.run_study(plan.sources)

    steps = list(_steps(session, plan))
    errors = []
    reports = []
    broken_cohorts: set[str] = set()
    for n_done, step in enumerate(steps, 1):
        try:
            outcome = Outcome.SKIPPED if step.needs & broken_cohorts else _do(plan, step)
        except CohortDBError as error:
            outcome = Outcome.FAILED
            errors.append(str(error))
        if step.defines and outcome is Outcome.FAILED:  # its old definition must not be reported
            broken_cohorts.add(step.defines)
        if step.writes and outcome in (Outcome.DONE, Outcome.UNCHANGED):
            reports.append(step.writes)
        results.append(StepResult(step.kind, step.subject, outcome))
        progress("Running the study", n_done, len(steps))
    return StudyResult(ingests, results, errors, reports)


def _existing(session: Session, plan: Plan) -> Existing:
    if not plan.database.exists():
        return Existing()
    with session.read() as connection:
        return Existing(
            datasets=connection.scalars(select(Import.dataset).distinct()),
            cohorts=catalogue.names(connection),
            clinical_columns=connection.column("DESCRIBE lesion_clinical"),
        )


def _set_name_rules(session: Session, plan: Plan) -> Iterator[StepResult]:
    """Give the study's datasets its rules and no others, so that it gives the same numbers in any database."""
    rules_of_dataset: dict[str, NameRules] = {dataset: [] for dataset in plan.datasets}
    rules_of_dataset.update(plan.name_rules)
    with session.write() as connection:
        for dataset, rules in rules_of_dataset.items():
            if names.distinct(rules) != name_rules.rules_of(connection, dataset):
                with changing(connection, dataset):
                    names.set_rules(connection, dataset, rules)
                yield StepResult("names", dataset, Outcome.DONE)
            elif dataset in plan.name_rules:
                yield StepResult("names", dataset, Outcome.UNCHANGED)


def _steps(session: Session, plan: Plan) -> Iterator[_Step]:
    for name, definition in plan.cohorts.items():
        yield _Step("cohort", name, partial(_define, session, name, definition), defines=name)
    for planned in plan.analyses:
        analysis = analyses.load(planned.analysis)
        fit = partial(analysing.run_if_changed, session, analysis, planned.cohort, planned.options)
        needs = frozenset([planned.cohort, *planned.options.named_cohorts().values()])
        yield _Step(planned.analysis, planned.cohort, fit, needs)
    for report in plan.reports:
        write = partial(write_report, session, report.cohorts, report, no_progress, only_if_changed=True)
        yield _Step("report", report.output.name, write, frozenset(report.cohorts), writes=report.output)


def _do(plan: Plan, step: _Step) -> Outcome:
    with at(plan.path, f"{step.kind}.{step.subject}"):
        return Outcome.DONE if step.work() else Outcome.UNCHANGED


def _define(session: Session, name: str, definition: Definition) -> bool:
    with session.write() as connection, connection.transaction():
        return catalogue.define(connection, name, definition)
