"""Checking the datasets, cohorts and columns that a study file refers to, before anything is written."""

from collections.abc import Collection
from dataclasses import dataclass

from cohortdb.cohorts import conditions
from cohortdb.cohorts.criteria import Where
from cohortdb.cohorts.rule import KindName
from cohortdb.errors import CohortDBError, NotFoundError
from cohortdb.ingest.options import ReadAs
from cohortdb.store.views import fixed_views
from cohortdb.study.plan import Plan
from cohortdb.study.sections import at


@dataclass(frozen=True)
class Existing:
    """What the database has before the study runs."""

    datasets: Collection[str] = ()
    cohorts: Collection[str] = ()
    clinical_columns: Collection[str] = ()


def check_references(plan: Plan, existing: Existing) -> None:
    """Refuse a name that neither the database nor the file itself provides."""
    _check_datasets(plan, {*existing.datasets, *plan.datasets})
    _check_cohorts(plan, {*existing.cohorts, *plan.cohorts})
    _check_conditions(plan, existing.clinical_columns)


def _check_datasets(plan: Plan, known: Collection[str]) -> None:
    for dataset in plan.name_rules:
        with at(plan.path, f"names.{dataset}"):
            _require("dataset", dataset, known)
    for name, definition in plan.cohorts.items():
        with at(plan.path, f"cohort.{name}.dataset"):
            if not definition.datasets and len(known) > 1:
                raise CohortDBError(f"Name one of these datasets: {', '.join(sorted(known))}.")
            for dataset in definition.datasets:
                _require("dataset", dataset, known)


def _check_cohorts(plan: Plan, known: Collection[str]) -> None:
    for planned in plan.analyses:
        place = f"{planned.analysis}.{planned.cohort}"
        with at(plan.path, place):
            _require("cohort", planned.cohort, known)
        for keyword, other in planned.options.named_cohorts().items():
            with at(plan.path, f"{place}.{keyword}"):
                _require("cohort", other, known)
    for report in plan.reports:
        with at(plan.path, "report.cohorts"):
            for cohort in report.cohorts:
                _require("cohort", cohort, known)


def _check_conditions(plan: Plan, clinical_columns: Collection[str]) -> None:
    columns = _known_columns(plan, clinical_columns)
    for name, definition in plan.cohorts.items():
        with at(plan.path, f"cohort.{name}.where"):
            may_be_of_registry = KindName.CONTOURS not in definition.kinds_asked()  # then an export adds columns
            for condition in definition[Where].where:
                conditions.checked(condition, None if may_be_of_registry else columns)


def _known_columns(plan: Plan, clinical_columns: Collection[str]) -> list[str] | None:
    """List the columns that a condition may use. None if the study reads a table that can add any."""
    if any(source.options.read_as in (ReadAs.CLINICAL, ReadAs.SIZES) for source in plan.sources):
        return None
    columns = list(clinical_columns)
    for view in fixed_views().values():
        columns += view.columns
    return columns


def _require(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise NotFoundError(what, name, known)
