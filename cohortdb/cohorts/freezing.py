"""Freezing a cohort: its rules, its rows, its fits, and the other cohorts that those fits use.

A fit can use another cohort, its "input", as `analyze nsclc --m-from lung` does. Freezing nsclc as `nsclc@v1` then
also freezes lung, as the hidden "kept copy" `lung@nsclc@v1`. So later changes to lung cannot change the frozen fits.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import func, select, update

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.frozen import Frozen
from cohortdb.cohorts.selection import Selection
from cohortdb.errors import CohortDBError, UsageError
from cohortdb.store import Connection, now
from cohortdb.store.models import FitParameter, FitRun, RunColumns, RunInput, StoredCohort


def freeze(connection: Connection, name: str, label: str) -> str:
    """Keep a cohort as it is now, with its newest fits. Gives the frozen cohort's name."""
    live = catalogue.find_live(connection, name)
    frozen_name = f"{name}@{label}"
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", label, re.ASCII):
        raise UsageError(f"'{label}' is not a valid label. Use letters, digits, dots, dashes and underscores.")
    if frozen_name.casefold() in map(str.casefold, catalogue.names(connection)):
        raise CohortDBError(f"{frozen_name} exists, and a frozen cohort never changes. Choose another label.")
    _freeze_as(connection, live, frozen_name)
    _copy_newest_runs(connection, name, frozen_name)
    freeze_inputs(connection)
    return frozen_name


def input_for(connection: Connection, cohort: str, other: str) -> str:
    """Name the cohort to load when a fit of `cohort` asks for `other`: its kept copy if there is one, else `other`."""
    kept_copy = catalogue.kept_copy_name(other, cohort)
    if catalogue.is_frozen(cohort) and catalogue.exists(connection, kept_copy):
        return kept_copy
    return other


def freeze_inputs(connection: Connection) -> None:
    """Make a kept copy of each live cohort that a frozen cohort's fits use, and point those fits to it."""
    inputs = select(FitRun.run_id, FitRun.cohort, RunInput.cohort).join_from(FitRun, RunInput)
    is_frozen = FitRun.cohort.contains("@")
    for run_id, cohort, other in connection.fetch(inputs.where(is_frozen)):
        if catalogue.is_frozen(other) or not catalogue.exists(connection, other):
            continue
        kept_copy = catalogue.kept_copy_name(other, cohort)
        if not catalogue.exists(connection, kept_copy):
            _freeze_as(connection, catalogue.find(connection, other), kept_copy)
        run_input = update(RunInput).where(RunInput.run_id == run_id, RunInput.cohort == other)
        connection.run(run_input.values(cohort=kept_copy))


@contextmanager
def counting_erased(connection: Connection) -> Iterator[None]:
    """Record how many members each frozen cohort loses within this block."""
    frozen_cohorts = select(StoredCohort).where(StoredCohort.frozen.is_not(None))
    n_before = {stored.cohort: stored.n_members for stored in connection.load(frozen_cohorts)}
    yield
    for stored in connection.load(frozen_cohorts):
        assert stored.frozen
        frozen = Frozen.model_validate_json(stored.frozen)
        n_erased = frozen.n_erased + n_before[stored.cohort] - stored.n_members
        its_row = update(StoredCohort).where(StoredCohort.cohort == stored.cohort)
        connection.run(its_row.values(frozen=frozen.model_copy(update={"n_erased": n_erased}).model_dump_json()))


def _freeze_as(connection: Connection, live: Selection, name: str) -> None:
    """Store a frozen copy of a live cohort's rules and rows under this name."""
    frozen = live.kind.freeze(connection, live)
    if catalogue.is_kept_copy(name):  # it is hidden, so a user could not drop it to erase its clinical values
        frozen = frozen.model_copy(update={"clinical_columns": None})
    stored = StoredCohort(
        cohort=name,
        definition=live.stored.definition,
        members_hash="",  # `refresh` fills in this and the count
        n_members=0,
        frozen_at=now(),
        frozen=frozen.model_dump_json(),
    )
    connection.add([stored])
    live.store_snapshot(connection, name, frozen)
    catalogue.refresh(connection, catalogue.find(connection, name), with_views=True)


def _copy_newest_runs(connection: Connection, name: str, frozen_name: str) -> None:
    """Copy the newest run of each analysis and topic to the frozen cohort, with its estimates and inputs."""
    newest_ids = select(func.max(FitRun.run_id)).where(FitRun.cohort == name).group_by(FitRun.kind, FitRun.topic)
    newest_ids = newest_ids.correlate(None)  # as a subquery, it must read the table itself, not the outer query's row
    for run in connection.load(select(FitRun).where(FitRun.run_id.in_(newest_ids)).order_by(FitRun.run_id)):
        parameters = connection.load(select(FitParameter).where(FitParameter.run_id == run.run_id))
        inputs = connection.load(select(RunInput).where(RunInput.run_id == run.run_id))
        is_unchanged = RunColumns.hash_now.is_not_distinct_from(RunColumns.hash_then)
        changed_columns = connection.load(select(RunColumns).where(RunColumns.run_id == run.run_id, ~is_unchanged))
        for columns in changed_columns:  # a stale run stays stale. No later write can change a frozen one's columns
            columns.cohort = ""
        # Changing a loaded record leaves the stored one as it is, so adding it again makes a copy.
        run.run_id = connection.next_id(FitRun.run_id)
        run.cohort = frozen_name
        connection.add([run])
        for records in (parameters, inputs, changed_columns):
            for record in records:
                record.run_id = run.run_id
            connection.add(records)
