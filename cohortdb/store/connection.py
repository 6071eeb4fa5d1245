"""An open database: queries, typed records, bulk inserts and transactions."""

import hmac
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

import duckdb

from cohortdb.display import Table
from cohortdb.store import files

if TYPE_CHECKING:
    import pandas as pd
    import sqlalchemy as sa
    from sqlalchemy.orm import InstrumentedAttribute

    from cohortdb.store.models import Base

RecordT = TypeVar("RecordT", bound="Base")
ValueT = TypeVar("ValueT")
ColumnsT = TypeVarTuple("ColumnsT")


class Setting(StrEnum):
    """A fact that a database keeps about itself."""

    SECRET = "secret"
    """The key of its pseudonyms and other keyed hashes."""
    CODE = "views"
    """A hash of the code that made its views and judged its cohorts."""
    SHAPE_METRICS = "shape_metrics"
    """The names and versions of the shape metrics that were measured on the stored tumours."""
    LAST_CHANGE = "last_change"
    """A new token at every change of the data. It tells a long ingest that another program has written."""
    HOLDS_ERASED_BYTES = "holds_erased_bytes"
    """Not empty while values that had to be erased may still be in the file's free space."""


def identifier(name: str) -> str:
    """Quote a column or view name for SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Quote a string for the places where SQL takes no parameter, such as a view."""
    return "'" + text.replace("'", "''") + "'"


def now() -> datetime:
    """Give the time in UTC, as it is stored."""
    return datetime.now(UTC).replace(tzinfo=None)


class Connection:
    """One caller's use of the database.

    Bookkeeping goes through SQLAlchemy statements: `fetch`, `scalars`, `load`, `run` and `add`. Analytic queries are
    SQL text with `?` parameters, so that a command that only reads need not import SQLAlchemy.
    """

    def __init__(self, driver: duckdb.DuckDBPyConnection, path: Path = Path(), *, is_writable: bool = False) -> None:
        self.driver = driver
        self.path = path
        self.is_writable = is_writable

    def execute(self, sql: str, *parameters: object) -> None:
        self.driver.execute(sql, parameters)

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.driver.execute(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def value(self, sql: str, *parameters: object) -> Any:
        """Give the first cell of the result, or None if there is no row."""
        return next(iter(self.column(sql, *parameters)), None)

    def table(self, sql: str, *parameters: object) -> Table:
        rows = self.rows(sql, *parameters)
        return Table([column[0] for column in self.driver.description], rows)

    def records(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        table = self.table(sql, *parameters)
        return [dict(zip(table.columns, row, strict=True)) for row in table.rows]

    def frame(self, sql: str, *parameters: object) -> "pd.DataFrame":
        return self.driver.execute(sql, parameters).df()

    def fetch(self, statement: "sa.Select[*ColumnsT]") -> list[tuple[*ColumnsT]]:
        """Give the rows of a SELECT, as tuples of its columns' Python types."""
        from cohortdb.store import compiling

        sql, parameters = compiling.compiled(statement)
        return compiling.typed(statement, self.rows(sql, *parameters))

    def scalars(self, statement: "sa.Select[ValueT]") -> list[ValueT]:
        """Give the values of a SELECT of one column."""
        return [value for (value,) in self.fetch(statement)]

    def load(self, statement: "sa.Select[RecordT]") -> list[RecordT]:
        """Give the rows of `select(Model)` as records of that model."""
        model = statement.column_descriptions[0]["entity"]
        names = statement.selected_columns.keys()
        return [model(**dict(zip(names, row, strict=True))) for row in self.fetch(statement)]

    def run(self, statement: "sa.Insert | sa.Update | sa.Delete") -> None:
        """Carry out an INSERT, UPDATE or DELETE."""
        from cohortdb.store import compiling

        sql, parameters = compiling.compiled(statement)
        self.execute(sql, *parameters)

    def add(self, records: "Sequence[Base]") -> None:
        """Insert records of one model, all in one statement."""
        if not records:
            return
        table = records[0].__table__
        names = table.columns.keys()
        rows = [{name: vars(record).get(name) for name in names} for record in records]
        self.run_on_rows(f"INSERT INTO {table} BY NAME SELECT * FROM new_rows", rows)

    def run_on_rows(self, sql: str, rows: Sequence[Mapping[str, object]]) -> None:
        """Run a statement that reads these rows from `new_rows`, unless there are none."""
        if not rows:
            return
        # Each column goes as one list. An Arrow table would be no faster, and making one imports pandas.
        names = list(rows[0])
        columns = ", ".join(f"unnest(?) AS {identifier(name)}" for name in names)
        lists = [[row[name] for row in rows] for name in names]
        self.execute(f"WITH new_rows AS (SELECT {columns}) {sql}", *lists)

    def next_id(self, key: "InstrumentedAttribute[int]") -> int:
        """Give the next free value of an integer key. It stays free only until this transaction ends."""
        return int(self.value(f"SELECT coalesce(max({key.name}), 0) + 1 FROM {key.table}"))

    def setting(self, name: Setting) -> str:
        return str(self.value("SELECT value FROM settings WHERE name = ?", name) or "")

    def set(self, name: Setting, value: str) -> None:
        self.execute("UPDATE settings SET value = ? WHERE name = ?", value, name)

    @contextmanager
    def staged(self, name: str, table: object) -> Iterator[None]:
        """Let SQL read an Arrow table or a DataFrame under a name."""
        self.driver.register(name, table)
        try:
            yield
        finally:
            with suppress(duckdb.Error):  # an aborted transaction refuses this, and must not hide its cause
                self.driver.unregister(name)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Write all or nothing. Never catch a database error inside: DuckDB has then discarded the transaction."""
        files.prepare_log(self.path)
        self.driver.begin()
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):
                self.driver.rollback()
            raise
        self.driver.commit()

    def digest(self, *parts: str) -> bytes:
        """Hash text under this database's secret: stable here, and meaningless to whoever lacks the file."""
        return self.hasher.digest(*parts)

    @cached_property
    def hasher(self) -> "Hasher":
        return Hasher(bytes.fromhex(self.setting(Setting.SECRET)))


class Hasher:
    """Makes a database's keyed hashes, also after its connection is closed."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def digest(self, *parts: str) -> bytes:
        return hmac.digest(self._secret, "\0".join(parts).encode(errors="surrogatepass"), "sha256")
