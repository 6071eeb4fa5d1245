"""Storing, freezing and dropping cohorts, and keeping their views and hashes current."""

import re
from dataclasses import replace

import duckdb
from sqlalchemy import delete, func, select, update

from cohortdb.cohorts import conditions
from cohortdb.cohorts.definition import Definition, check_name
from cohortdb.cohorts.frozen import Frozen
from cohortdb.cohorts.queries import Queries
from cohortdb.cohorts.rules import frozen_rules, rules_of
from cohortdb.errors import CohortDBError, NotFoundError, UsageError
from cohortdb.file_kinds import FileKind
from cohortdb.species import UNKNOWN
from cohortdb.store import Connection, identifier, lookup, now
from cohortdb.store.connection import Setting
from cohortdb.store.models import FitParameter, FitRun, Reading, StoredCohort
from cohortdb.store.orphans import delete_orphans


def names(connection: Connection) -> list[str]:
    """List the cohorts that a user can name."""
    query = select(StoredCohort.cohort).where(StoredCohort.cohort.not_like("%@%@%"))
    return connection.scalars(query.order_by(StoredCohort.cohort))


def find(connection: Connection, name: str) -> Queries:
    """Give a cohort's rules and SQL. A frozen one has the rules that it was frozen with."""
    stored = _stored(connection, name)
    if stored is None:
        raise NotFoundError("cohort", name, names(connection), "`cohortdb cohort define NAME` makes one.")
    definition = Definition.from_json(stored.definition)
    if stored.frozen is None:
        return Queries(name, definition, rules_of(definition))
    frozen = Frozen.model_validate_json(stored.frozen)
    definition = replace(definition, frozen_largest_size_mm=(frozen.largest_size_mm,))
    return Queries(name, definition, frozen_rules(definition, frozen), frozen)


def define(connection: Connection, name: str, asked: Definition) -> None:
    """Store or replace a cohort. Its earlier fits stay, and are stale if its members changed."""
    definition = resolve(connection, asked).to_json()
    if _stored(connection, check_name(name)):
        _update(connection, name, definition=definition)
    else:
        connection.add([StoredCohort(cohort=name, definition=definition, members_hash="", n_members=0)])
    refresh(connection, name, with_views=True)


def resolve(connection: Connection, asked: Definition) -> Definition:
    """Fill in what the data leave no doubt about."""
    datasets = lookup.datasets(connection, asked.datasets)
    kind = _kind(connection, asked, datasets)
    views = ("structure_metrics", "clinical") if kind == "contours" else ("registry_cases",)
    columns = [column for view in views for column in connection.column(f"DESCRIBE {view}")]
    where = tuple(conditions.checked(condition, columns) for condition in asked.where)
    resolved = replace(asked, datasets=datasets, kind=kind, where=where)
    return _with_species(connection, resolved) if kind == "contours" else resolved


def freeze(connection: Connection, name: str, label: str) -> str:
    """Keep a cohort as it is now, with its newest fits. Gives the frozen cohort's name."""
    live = find(connection, check_name(name))
    frozen_name = f"{name}@{label}"
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", label, re.ASCII):
        raise UsageError(f"'{label}' cannot be a label: use letters, digits, dots, dashes and underscores.")
    if frozen_name.casefold() in map(str.casefold, names(connection)):
        raise CohortDBError(f"{frozen_name} exists, and a frozen cohort never changes. Choose another label.")
    _freeze_as(connection, live, frozen_name)
    _copy_newest_runs(connection, name, frozen_name)
    freeze_m_sources(connection)
    return frozen_name


def m_source_for(connection: Connection, cohort: str, m_from: str) -> str:
    """Give the cohort that supplies m. A frozen cohort keeps the copy of it that it first used."""
    kept = _kept_for(cohort, m_from)
    return kept if _stored(connection, kept) else m_from


def freeze_m_sources(connection: Connection) -> None:
    """Give each frozen cohort its own frozen copy of any live cohort that its fits take m from."""
    borrows_live = FitRun.cohort.like("%@%") & FitRun.m_cohort.not_like("%@%")
    for cohort, m_cohort in connection.fetch(select(FitRun.cohort, FitRun.m_cohort).where(borrows_live).distinct()):
        assert m_cohort
        if not _stored(connection, m_cohort):
            continue
        kept = _kept_for(cohort, m_cohort)
        if not _stored(connection, kept):
            _freeze_as(connection, find(connection, m_cohort), kept)
        connection.run(update(FitRun).where(FitRun.cohort == cohort, FitRun.m_cohort == m_cohort).values(m_cohort=kept))


def drop(connection: Connection, name: str) -> None:
    """Remove a cohort with its fits. Its frozen copies are cohorts of their own, and stay."""
    find(connection, name)
    # Fits that borrowed its m keep that m, and are as current as they were.
    members_hash = select(StoredCohort.members_hash).where(StoredCohort.cohort == name).scalar_subquery()
    borrowers = update(FitRun).where(FitRun.m_cohort == name, FitRun.m_members_hash == members_hash)
    connection.run(borrowers.values(m_cohort=None, m_members_hash=None))
    connection.run(delete(StoredCohort).where(StoredCohort.cohort == name))
    if "@" in name:
        connection.run(delete(StoredCohort).where(func.ends_with(StoredCohort.cohort, _kept_for(name, ""))))
        connection.execute(f"DROP VIEW IF EXISTS {identifier('clinical_' + name)}")
        connection.set(Setting.HOLDS_ERASED_BYTES, "yes")  # it may have held the last copy of a clinical column
    connection.execute(f"DROP VIEW IF EXISTS {identifier('cohort_' + name)}")
    delete_orphans(connection)


def refresh(connection: Connection, name: str, *, with_views: bool) -> None:
    """Write a cohort's hash and count, and if asked its views."""
    queries = find(connection, name)
    try:
        if queries.has_snapshot and not queries.frozen:
            queries.take_snapshot(connection)
        if with_views and name.count("@") < 2:
            for view in queries.views(connection):
                view.create(connection)
        members_hash, n_members = queries.summary(connection)
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        cause = str(error).split("\n\nLINE")[0]
        raise CohortDBError(f"The --where of cohort {name} would fail, so nothing was changed. {cause}") from None
    _update(connection, name, members_hash=members_hash, n_members=n_members)


def refresh_all(connection: Connection, dataset: str | None) -> None:
    """Refresh the cohorts that a write to one dataset can have changed, or else all of them with their views.

    Reviews and a --where reach across datasets, so only a plain registry cohort of another one is sure to be the same.
    """
    for stored in connection.load(select(StoredCohort)):
        definition = Definition.from_json(stored.definition)
        has_new_species = not stored.frozen and _follow_species(connection, stored.cohort, definition)
        is_apart = definition.kind == "registry" and not definition.where and dataset not in definition.datasets
        if dataset is None or not (stored.frozen or is_apart):
            refresh(connection, stored.cohort, with_views=dataset is None or has_new_species)


def _stored(connection: Connection, name: str) -> StoredCohort | None:
    return next(iter(connection.load(select(StoredCohort).where(StoredCohort.cohort == name))), None)


def _update(connection: Connection, name: str, **values: object) -> None:
    connection.run(update(StoredCohort).where(StoredCohort.cohort == name).values(**values))


def _kept_for(frozen_name: str, m_from: str) -> str:
    """Name the copy of a cohort that is kept for a frozen one. No user can make a name with two @."""
    return f"{m_from}@{frozen_name}"


def _freeze_as(connection: Connection, live: Queries, name: str) -> None:
    frozen = live.freeze(connection)
    if name.count("@") > 1:  # an unlisted copy, which only gives m
        frozen = frozen.model_copy(update={"clinical_columns": None})
    stored = StoredCohort(
        cohort=name,
        definition=live.definition.to_json(),
        members_hash="",
        n_members=0,
        frozen_at=now(),
        frozen=frozen.model_dump_json(),
    )
    connection.add([stored])
    replace(live, name=name).take_snapshot(connection, list(frozen.clinical_columns or ()))
    refresh(connection, name, with_views=True)


def _copy_newest_runs(connection: Connection, name: str, frozen_name: str) -> None:
    newest = select(func.max(FitRun.run_id)).where(FitRun.cohort == name).group_by(FitRun.kind).correlate(None)
    for run in connection.load(select(FitRun).where(FitRun.run_id.in_(newest)).order_by(FitRun.run_id)):
        parameters = connection.load(select(FitParameter).where(FitParameter.run_id == run.run_id))
        run.run_id = connection.next_id(FitRun.run_id)
        run.cohort = frozen_name
        for parameter in parameters:
            parameter.run_id = run.run_id
        connection.add([run])
        connection.add(parameters)


def _follow_species(connection: Connection, name: str, definition: Definition) -> bool:
    """Keep a cohort from being emptied when its whole dataset gets a species, or loses it. True if it had to."""
    if not definition.sole_species:
        return False
    held = _species_in(connection, definition)
    if len(held) != 1 or held[0] == definition.sole_species or UNKNOWN not in (held[0], definition.sole_species):
        return False
    _update(connection, name, definition=replace(definition, sole_species=held[0]).to_json())
    return True


def _kind(connection: Connection, asked: Definition, datasets: tuple[str, ...]) -> str:
    has_tumours = Reading.kind.in_([FileKind.CONTOURS, FileKind.REGISTRY])
    query = select(Reading.kind).where(Reading.dataset.in_(datasets), has_tumours).distinct()
    held = {kind.value for kind in connection.scalars(query)}
    kinds = asked.kinds_asked() or held
    if len(kinds) > 1:
        raise UsageError("There are both contours and registry cases. Add --kind contours or --kind registry.")
    if not kinds <= held:
        wanted = "contours" if "contours" in kinds else "registry cases"
        raise UsageError(f"Those rules are for {wanted}, and there are none in {' or '.join(datasets)}.")
    return kinds.pop()


def _species_in(connection: Connection, definition: Definition) -> list[str]:
    query = "SELECT DISTINCT coalesce(species, ?) FROM structure_metrics WHERE is_chosen AND dataset IN ? ORDER BY 1"
    return connection.column(query, UNKNOWN, list(definition.datasets))


def _with_species(connection: Connection, definition: Definition) -> Definition:
    if definition.species:
        return definition
    held = _species_in(connection, definition)
    if len(held) > 1:
        options = " ".join(f"--species {species}" for species in held)
        raise UsageError(f"The patients are of several species. Name one, or pool them with {options}.")
    return replace(definition, sole_species=held[0] if held else UNKNOWN)
