"""Queries that many others contain, and that run only once."""

from collections.abc import Iterator
from contextlib import contextmanager

from cohortdb.store.connection import Connection


class SharedQueries:
    """Keeps the rows of each query in a temporary table. The data that they read must not change meanwhile."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._table_of_query: dict[str, str] = {}

    def once(self, query: str) -> str:
        """Run the query unless it has run before, and give a quick one with the same rows."""
        if query not in self._table_of_query:
            table = f"shared_query_{len(self._table_of_query)}"
            self._connection.execute(f"CREATE OR REPLACE TEMPORARY TABLE {table} AS {query}")
            self._table_of_query[query] = table
        return f"FROM {self._table_of_query[query]}"

    def drop(self) -> None:
        """Free the memory of all the rows."""
        for table in self._table_of_query.values():
            self._connection.execute(f"DROP TABLE {table}")


@contextmanager
def sharing(connection: Connection) -> Iterator[SharedQueries]:
    """Share queries within a block. After an error, the end of the transaction drops their tables."""
    shared = SharedQueries(connection)
    yield shared
    shared.drop()
