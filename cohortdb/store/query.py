"""Running a user's query so that it changes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import duckdb

from cohortdb.errors import CohortDBError, UsageError
from cohortdb.store.connection import Connection
from cohortdb.store.statements import ONLY_SELECT, StatementKind, check_statement

Parameters = Sequence[object] | Mapping[str, object]
"""A list of values for `?`, or a dict of values for `$name`."""


@dataclass(frozen=True)
class Answer:
    """The rows of a query. They can be fetched only inside the `run_query` block that gave them."""

    relation: duckdb.DuckDBPyRelation
    kind: StatementKind

    @property
    def names(self) -> list[str]:
        """The names of the columns, no two alike."""
        return unique_names(self.relation.columns)


@contextmanager
def run_query(
    connection: Connection,
    query: str,
    parameters: Parameters | None = None,
    tables: Mapping[str, object] | None = None,
) -> Iterator[Answer]:
    """Runs one query, which can also read `tables`: Arrow tables, by name.

    The query cannot write, even on a connection that can. That connection must not be in a transaction.
    What goes wrong while the query runs, or while its rows are fetched, is raised as a `CohortDBError`.
    """
    values = _bindable(parameters)
    try:
        statement = check_statement(connection, query)
        with ExitStack() as stack:
            for name, table in (tables or {}).items():
                _check_name_is_free(connection, name)
                stack.enter_context(connection.staged(name, table))
            stack.enter_context(_read_only_transaction(connection))
            yield Answer(connection.driver.sql(statement.sql, params=values), statement.kind)
    except duckdb.Error as error:
        raise CohortDBError(f"{error}\n{_advice(error)}") from None


def unique_names(names: Sequence[str]) -> list[str]:
    """Adds _1, _2 and so on to each name that repeats an earlier one. As in SQL, letter case does not count."""
    reserved = {name.casefold() for name in names}
    seen = set()
    unique = []
    for name in names:
        new_name = name
        if name.casefold() in seen:
            number = 0
            while new_name.casefold() in reserved:
                number += 1
                new_name = f"{name}_{number}"
            reserved.add(new_name.casefold())
        seen.add(name.casefold())
        unique.append(new_name)
    return unique


def _bindable(parameters: Parameters | None) -> list[object] | dict[str, object] | None:
    """Turns parameters into the list or dict that DuckDB takes."""
    if parameters is None:
        return None
    if isinstance(parameters, Mapping):
        return dict(parameters)
    if isinstance(parameters, Sequence) and not isinstance(parameters, str | bytes):
        return list(parameters)
    raise UsageError("Give the parameters as a list for ?, or as a dict for $name. One value needs a list too.")


def _check_name_is_free(connection: Connection, name: str) -> None:
    """Refuses the name of a table or view: the views that use that name would read the user's table instead."""
    taken = connection.column(
        "SELECT lower(table_name) FROM information_schema.tables WHERE table_catalog IN (current_database(), 'temp')"
    )
    if name.lower() in taken:
        raise UsageError(
            f"The database has its own table or view '{name}'. Give your table another name, such as my_{name}."
        )


@contextmanager
def _read_only_transaction(connection: Connection) -> Iterator[None]:
    """Makes DuckDB refuse every change to a database, and drops whatever temporary things were made."""
    connection.execute("BEGIN TRANSACTION READ ONLY")
    try:
        yield
    finally:
        with suppress(duckdb.Error):  # a failure here must not hide the query's own error
            connection.execute("ROLLBACK")


def _advice(error: duckdb.Error) -> str:
    if isinstance(error, duckdb.PermissionException) or "read-only" in str(error):
        return ONLY_SELECT
    if isinstance(error, duckdb.ConversionException):
        return "To compare a number with text such as patient_id, write CAST(number AS VARCHAR)."
    return "`cohortdb schema` lists the views and columns."
