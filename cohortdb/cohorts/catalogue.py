"""Storing, freezing and dropping cohorts, and keeping their views and hashes current."""

import re
from dataclasses import replace

import duckdb

from cohortdb.cohorts import conditions
from cohortdb.cohorts.definition import Definition, check_name
from cohortdb.cohorts.queries import Queries
from cohortdb.cohorts.rules import rules_of
from cohortdb.errors import CohortDBError, NotFoundError, UsageError
from cohortdb.species import UNKNOWN
from cohortdb.store import Connection, identifier, lookup, now


def names(connection: Connection) -> list[str]:
    return connection.column("SELECT cohort FROM cohorts ORDER BY cohort")


def find(connection: Connection, name: str) -> Queries:
    text = connection.value("SELECT definition FROM cohorts WHERE cohort = ?", name)
    if text is None:
        raise NotFoundError("cohort", name, names(connection), "`cohortdb cohort define NAME` makes one.")
    definition = Definition.from_json(text)
    return Queries(name, definition, rules_of(connection, definition))


def define(connection: Connection, name: str, asked: Definition) -> None:
    """Stores or replaces a cohort. Its earlier fits stay, and are stale if its members changed."""
    connection.execute(
        "INSERT INTO cohorts VALUES (?, ?, '', 0, NULL) ON CONFLICT DO UPDATE SET definition = excluded.definition",
        check_name(name),
        resolve(connection, asked).to_json(),
    )
    refresh(connection, name)


def resolve(connection: Connection, asked: Definition) -> Definition:
    """Fills in what the data leave no doubt about."""
    datasets = lookup.datasets(connection, asked.datasets)
    kind = _kind(connection, asked, datasets)
    views = ("structure_metrics", "clinical") if kind == "contours" else ("registry_cases",)
    columns = [row[0] for view in views for row in connection.rows(f"DESCRIBE {view}")]
    where = tuple(conditions.checked(connection, each, columns) for each in asked.where)
    resolved = replace(asked, datasets=datasets, kind=kind, where=where)
    return _with_species(connection, resolved) if kind == "contours" else resolved


def freeze(connection: Connection, name: str, label: str) -> str:
    live, frozen = find(connection, check_name(name)), f"{name}@{label}"
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", label, re.ASCII):
        raise UsageError(f"'{label}' cannot be a label: use letters, digits, dots, dashes and underscores.")
    if frozen.casefold() in map(str.casefold, names(connection)):
        raise CohortDBError(f"{frozen} exists, and a frozen cohort never changes. Choose another label.")
    connection.execute("INSERT INTO cohorts VALUES (?, ?, '', 0, ?)", frozen, live.definition.to_json(), now())
    find(connection, frozen).take_snapshot(connection)
    refresh(connection, frozen)
    return frozen


def drop(connection: Connection, name: str) -> None:
    """Removes the cohort with its fits. Its frozen copies are cohorts of their own, and stay."""
    from cohortdb.store.orphans import delete_orphans

    find(connection, name)
    # Fits that borrowed its m keep that m, and are as current as they were.
    connection.execute(
        "UPDATE fit_runs SET m_cohort = NULL, m_members_hash = NULL "
        "WHERE (m_cohort, m_members_hash) IN (SELECT (cohort, members_hash) FROM cohorts WHERE cohort = ?)",
        name,
    )
    connection.execute("DELETE FROM cohorts WHERE cohort = ?", name)
    connection.execute(f"DROP VIEW IF EXISTS {identifier('cohort_' + name)}")
    delete_orphans(connection)


def refresh(connection: Connection, name: str) -> None:
    """Writes the cohort's view, hash and count."""
    queries = find(connection, name)
    try:
        if queries.has_snapshot and not queries.is_frozen:
            queries.take_snapshot(connection)
        if view := queries.view(connection):
            view.create(connection)
        summary = queries.summary(connection)
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        cause = str(error).split("\n\nLINE")[0]
        raise CohortDBError(f"The --where of cohort {name} would fail, so nothing was changed. {cause}") from None
    connection.execute("UPDATE cohorts SET members_hash = ?, n_members = ? WHERE cohort = ?", *summary, name)


def refresh_all(connection: Connection, dataset: str | None) -> None:
    """Refreshes the cohorts that a write to one dataset can have changed, or all of them.

    Reviews and a --where reach across datasets, so only a plain registry cohort of another one is sure to be the same.
    """
    for name, text in connection.rows("SELECT cohort, definition FROM cohorts"):
        definition, is_frozen = Definition.from_json(text), "@" in name
        if definition.sole_species and not is_frozen:
            _follow_species(connection, name, definition)
        is_apart = definition.kind == "registry" and not definition.where and dataset not in definition.datasets
        if dataset is None or not (is_frozen or is_apart):
            refresh(connection, name)


def _follow_species(connection: Connection, name: str, definition: Definition) -> None:
    """Giving a whole dataset its species later, or undoing that, must not empty its cohorts."""
    held = _species_in(connection, definition)
    if len(held) == 1 and held != [definition.sole_species] and UNKNOWN in (*held, definition.sole_species):
        text = replace(definition, sole_species=held[0]).to_json()
        connection.execute("UPDATE cohorts SET definition = ? WHERE cohort = ?", text, name)


def _kind(connection: Connection, asked: Definition, datasets: tuple[str, ...]) -> str:
    held = set(
        connection.column(
            "SELECT DISTINCT kind FROM sightings JOIN imports USING (import_id) "
            "WHERE dataset IN ? AND kind IN ('contours', 'registry')",
            list(datasets),
        )
    )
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
        options = " ".join(f"--species {each}" for each in held)
        raise UsageError(f"The patients are of several species. Name one, or pool them with {options}.")
    return replace(definition, sole_species=held[0] if held else UNKNOWN)
