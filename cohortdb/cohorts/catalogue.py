"""Storing and dropping cohorts, and keeping their views and hashes current."""

from collections.abc import Collection
from dataclasses import replace

import duckdb
from sqlalchemy import delete, func, select, update

from cohortdb.cohorts import conditions, member_table
from cohortdb.cohorts.criteria import Age, Sex, Where
from cohortdb.cohorts.definition import Definition, check_name
from cohortdb.cohorts.kinds import KINDS, CohortKind
from cohortdb.cohorts.selection import Selection, Summary
from cohortdb.errors import CohortDBError, NotFoundError, UsageError
from cohortdb.file_kinds import FileKind
from cohortdb.spelling import spelt
from cohortdb.store import Connection, identifier, lookup
from cohortdb.store.connection import Setting
from cohortdb.store.models import FitParameter, FitRun, Reading, RunColumns, RunInput, StoredCohort
from cohortdb.store.orphans import delete_orphans
from cohortdb.store.shared_queries import sharing
from cohortdb.store.views import fixed_views


def names(connection: Connection) -> list[str]:
    """List the cohorts that a user can name."""
    every_name = connection.scalars(select(StoredCohort.cohort).order_by(StoredCohort.cohort))
    return [name for name in every_name if not is_kept_copy(name)]


def is_frozen(name: str) -> bool:
    """Tell whether a name is that of a frozen cohort: NAME@LABEL."""
    return "@" in name


def kept_copy_name(name: str, frozen_name: str) -> str:
    """Name the hidden copy of a cohort that is kept for the fits of a frozen one, such as `lung@nsclc@v1`."""
    return f"{name}@{frozen_name}"


def is_kept_copy(name: str) -> bool:
    """Tell whether a name was made by `kept_copy_name`."""
    return name.count("@") > 1  # no user can make such a name


def exists(connection: Connection, name: str) -> bool:
    """Tell whether a cohort of this name is stored."""
    return bool(connection.scalars(select(StoredCohort.cohort).where(StoredCohort.cohort == name)))


def find(connection: Connection, name: str) -> Selection:
    """Give a stored cohort with its rules."""
    matches = connection.load(select(StoredCohort).where(StoredCohort.cohort == name))
    if not matches:
        raise NotFoundError("cohort", name, names(connection), "`cohortdb cohort define NAME` makes one.")
    return _selection(matches[0])


def _selection(stored: StoredCohort) -> Selection:
    definition = Definition.from_json(stored.definition)
    assert definition.kind
    return Selection.of(stored, definition, KINDS[definition.kind])


def find_live(connection: Connection, name: str) -> Selection:
    """Give a cohort that is not a frozen one."""
    if is_frozen(name):
        raise UsageError(f"{name} is frozen already. Name the live cohort, without the @ and the label.")
    return find(connection, name)


def define(connection: Connection, name: str, asked: Definition) -> bool:
    """Store or replace a cohort, and tell whether that changed it. Its earlier fits stay, and may now be stale."""
    check_name(name)
    definition = _resolve(connection, asked)
    if not exists(connection, name):
        connection.add([StoredCohort(cohort=name, definition=definition.to_json(), members_hash="", n_members=0)])
    elif find(connection, name).definition == definition:
        return False
    else:
        _update(connection, name, definition=definition.to_json())
    refresh(connection, find(connection, name), with_views=True)
    return True


def drop(connection: Connection, name: str) -> None:
    """Remove a cohort with its fits. Its frozen copies are cohorts of their own, and stay."""
    members_hash = find(connection, name).stored.members_hash
    # Other cohorts' results that used it become stale. Frozen ones stay as they are, so they forget that they used it.
    is_frozen_run = RunInput.run_id.in_(select(FitRun.run_id).where(FitRun.cohort.contains("@")))
    connection.run(
        delete(RunInput).where(RunInput.cohort == name, RunInput.members_hash == members_hash, is_frozen_run)
    )
    connection.run(delete(StoredCohort).where(StoredCohort.cohort == name))
    connection.execute(f"DROP VIEW IF EXISTS {identifier('cohort_' + name)}")
    if is_frozen(name):
        ending_of_kept_copies = kept_copy_name("", name)
        connection.run(delete(StoredCohort).where(func.ends_with(StoredCohort.cohort, ending_of_kept_copies)))
        connection.execute(f"DROP VIEW IF EXISTS {identifier('clinical_' + name)}")
        connection.set(Setting.HOLDS_ERASED_BYTES, "yes")  # it may have held the last copy of a clinical column
    delete_orphans(connection)


def refresh(connection: Connection, selection: Selection, *, with_views: bool) -> None:
    """Write a cohort's hash and count, and if asked its views."""
    try:
        if selection.kind.keeps_live_snapshot and not selection.frozen:
            selection.store_snapshot(connection, selection.name)
        if with_views and not is_kept_copy(selection.name):
            for view in selection.kind.views(connection, replace(selection, shared=None)):
                view.create(connection)
        summary = selection.summary(connection)
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        cause = str(error).split("\n\nLINE")[0]
        keywords = [keyword for rule in (Where, Age, Sex) for keyword in selection.definition[rule].given()]
        options = " or ".join(map(spelt, keywords or ["where"]))
        raise CohortDBError(
            f"The {options} of cohort {selection.name} would fail, so nothing was changed. {cause}"
        ) from None
    if summary != Summary(selection.stored.members_hash, selection.stored.n_members):
        _update(connection, selection.name, members_hash=summary.members_hash, n_members=summary.n_members)
    _rehash_columns_of_runs(connection, selection)


def refresh_all(connection: Connection, dataset: str | None) -> None:
    """Refresh the live cohorts that a write to one dataset can have changed.

    If the dataset is None, refresh every cohort, with its views.
    """
    with sharing(connection) as shared:
        for stored in connection.load(select(StoredCohort)):
            if dataset is not None and is_frozen(stored.cohort):
                continue
            selection = replace(_selection(stored), shared=shared)
            if dataset is not None and not selection.kind.can_change_with(selection.definition, dataset):
                continue
            is_adapted = not selection.frozen and _adapt(connection, selection)
            if is_adapted:
                selection = replace(find(connection, stored.cohort), shared=shared)
            refresh(connection, selection, with_views=dataset is None or is_adapted)


def check_still_comparable(connection: Connection, new_text_columns: Collection[str]) -> None:
    """Refuse a write that has turned into text a column that a live cohort compares by size."""
    for name in names(connection):
        if not is_frozen(name):
            for condition in find(connection, name).definition[Where].where:
                try:
                    conditions.refuse_order_as_text(condition, new_text_columns)
                except UsageError as error:
                    raise CohortDBError(
                        f"The {spelt('where')} of cohort {name} would no longer work. {error}"
                    ) from None


def _rehash_columns_of_runs(connection: Connection, selection: Selection) -> None:
    """Hash the columns that the cohort's runs used. A run is stale when those differ from what they were.

    If a column is gone, so are its runs: they hold some of its values, which may have had to be erased.
    """
    for names in connection.column("SELECT DISTINCT names FROM run_columns WHERE cohort = ?", selection.name):
        hash_now = member_table.table_hash(connection, selection, names)
        update_hashes = "UPDATE run_columns SET hash_now = ? WHERE cohort = ? AND names = ? RETURNING run_id"
        run_ids = connection.column(update_hashes, hash_now, selection.name, names)
        if hash_now is None:
            delete_runs(connection, run_ids)


def delete_runs(connection: Connection, run_ids: Collection[int]) -> None:
    """Delete runs, with their estimates."""
    if run_ids:
        for model in (FitRun, FitParameter, RunInput, RunColumns):
            connection.run(delete(model).where(model.run_id.in_(run_ids)))


def _adapt(connection: Connection, selection: Selection) -> bool:
    """Bring a definition up to date with the data, and tell whether that changed it."""
    adapted = selection.kind.adapted(connection, selection)
    if adapted == selection.definition:
        return False
    _update(connection, selection.name, definition=adapted.to_json())
    return True


def _update(connection: Connection, name: str, **values: object) -> None:
    connection.run(update(StoredCohort).where(StoredCohort.cohort == name).values(**values))


def _resolve(connection: Connection, asked: Definition) -> Definition:
    """Check a definition against the data, and fill in its datasets and kind where only one choice is possible."""
    datasets = lookup.datasets(connection, asked.datasets)
    kind = _kind(connection, asked, datasets)
    types: dict[str, str] = {}
    for view in kind.where_views:
        types |= {name: sql_type for name, sql_type, *_ in connection.rows(f"DESCRIBE {view}")}
    where = tuple(conditions.checked(condition, types, kind.qualified_columns) for condition in asked[Where].where)
    imported = types.keys() - fixed_views()[kind.base_view].columns.keys()
    for condition in where:
        conditions.refuse_order_as_text(condition, [name for name in imported if types[name] == "VARCHAR"])
    definition = replace(asked, datasets=datasets, kind=kind.name).with_criterion(Where(where=where))
    return kind.completed(connection, definition)


def _kind(connection: Connection, asked: Definition, datasets: tuple[str, ...]) -> CohortKind:
    """Choose the kind of cohort that the options ask for, or else the only kind that the datasets hold."""
    file_kinds = connection.scalars(select(Reading.kind).where(Reading.dataset.in_(datasets)).distinct())
    if FileKind.SIZES in file_kinds:  # its lesions are stored as contours are
        file_kinds = [*file_kinds, FileKind.CONTOURS]
    held = [kind for kind in KINDS.values() if kind.file_kind in file_kinds]
    wanted = [KINDS[name] for name in asked.kinds_asked()] or held
    if len(wanted) > 1:
        choices = " or ".join(spelt("kind", kind.name.value) for kind in wanted)
        raise UsageError(f"There are both contours and registry cases. Add {choices}.")
    if wanted[0] not in held:
        raise UsageError(f"Those rules are for {wanted[0].data_noun}, and there are none in {' or '.join(datasets)}.")
    return wanted[0]
