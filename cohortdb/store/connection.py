"""An open database: queries, bulk inserts and transactions."""

import hmac
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import duckdb

from cohortdb.display import Table

if TYPE_CHECKING:
    import pandas as pd


def identifier(name: str) -> str:
    """A column or view name, quoted for SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """A string, quoted for the places where SQL takes no parameter, such as a view."""
    return "'" + text.replace("'", "''") + "'"


def now() -> datetime:
    """The time in UTC, as it is stored."""
    return datetime.now(UTC).replace(tzinfo=None)


class Connection:
    """Runs SQL with `?` parameters and fetches whole results."""

    def __init__(
        self, driver: duckdb.DuckDBPyConnection, usual_umask: int = 0o077, *, is_writable: bool = False
    ) -> None:
        self.driver, self.usual_umask, self.is_writable = driver, usual_umask, is_writable

    def execute(self, sql: str, *parameters: object) -> None:
        self.driver.execute(sql, parameters)

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.driver.execute(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def value(self, sql: str, *parameters: object) -> Any:
        """The first cell, or None if there is no row."""
        return next(iter(self.column(sql, *parameters)), None)

    def table(self, sql: str, *parameters: object) -> Table:
        rows = self.rows(sql, *parameters)
        return Table([column[0] for column in self.driver.description], rows)

    def records(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        table = self.table(sql, *parameters)
        return [dict(zip(table.columns, row, strict=True)) for row in table.rows]

    def frame(self, sql: str, *parameters: object) -> "pd.DataFrame":
        return self.driver.execute(sql, parameters).df()

    def insert(self, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        """Adds rows, which all have the same keys, in one statement."""
        self.update(f"INSERT INTO {table} BY NAME SELECT * FROM new_rows", rows)

    def update(self, sql: str, rows: Sequence[Mapping[str, object]]) -> None:
        """Runs a statement that reads these rows from `new_rows`, unless there are none."""
        if rows:
            import pyarrow as pa

            with self.staged("new_rows", pa.Table.from_pylist(rows)):
                self.execute(sql)

    def next_id(self, table: str, key: str) -> int:
        """The next free integer key. The file lock admits one writer, so nobody else can take it."""
        return int(self.value(f"SELECT coalesce(max({key}), 0) + 1 FROM {table}"))

    @contextmanager
    def staged(self, name: str, table: object) -> Iterator[None]:
        """Lets SQL read an Arrow table or a DataFrame under a name."""
        self.driver.register(name, table)
        try:
            yield
        finally:
            with suppress(duckdb.Error):  # an aborted transaction refuses this, and must not hide its cause
                self.driver.unregister(name)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Never catch a database error inside: DuckDB has then discarded the transaction."""
        self.driver.begin()
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):
                self.driver.rollback()
            raise
        self.driver.commit()

    def digest(self, *parts: str) -> bytes:
        """A hash under this database's secret: stable here, and meaningless to whoever lacks the file."""
        return hmac.digest(self._secret, "\0".join(parts).encode(errors="surrogatepass"), "sha256")

    @cached_property
    def _secret(self) -> bytes:
        return bytes.fromhex(self.value("SELECT value FROM settings WHERE name = 'secret'"))
