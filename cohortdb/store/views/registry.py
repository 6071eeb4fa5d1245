"""The `registry_cases` view, with the other columns of the exports after its own."""

from collections import defaultdict
from dataclasses import dataclass, replace

from cohortdb.store.connection import Connection, identifier
from cohortdb.store.views import View, fixed_views, part

_PLACE_OF_OTHER_COLUMNS = "-- The exports' other columns come here."
_COLUMNS = f"""
    SELECT reading_id, position, name, sql_type FROM registry_columns
    WHERE reading_id IN (SELECT reading_id FROM {part("current_readings")})
    ORDER BY reading_id, position
"""


@dataclass(frozen=True)
class ExportedColumn:
    """A column that one or more registry files have, under one name in any letter case."""

    name: str
    position_in_reading: dict[int, int]
    """Where its value is in each reading's `other_values`, counted from 1."""
    sql_types: frozenset[str]

    @property
    def sql_type(self) -> str:
        """The type that holds the values of all those files."""
        if len(self.sql_types) == 1:
            return next(iter(self.sql_types))
        if self.sql_types == {"BIGINT", "DOUBLE"}:
            return "DOUBLE"
        return "VARCHAR"


def exported_columns(connection: Connection) -> list[ExportedColumn]:
    """List the other columns of the registry files that count."""
    rows_of_key = defaultdict(list)
    for row in connection.records(_COLUMNS):
        rows_of_key[row["name"].lower()].append(row)
    columns = []
    for rows in rows_of_key.values():
        positions = {row["reading_id"]: row["position"] for row in rows}
        sql_types = frozenset(row["sql_type"] for row in rows if row["sql_type"])
        columns.append(ExportedColumn(rows[0]["name"], positions, sql_types))
    return columns


def registry_view(connection: Connection) -> View:
    """Build the view from today's columns. A case has NULL in a column that its own file lacks."""
    view = fixed_views()["registry_cases"]
    meanings = dict(view.columns)
    selected = []
    for column in exported_columns(connection):
        choices = [
            f"WHEN {reading_id} THEN cases.other_values[{position}]"
            for reading_id, position in column.position_in_reading.items()
        ]
        text = f"CASE cases.reading_id {' '.join(choices)} END"
        # The cast fails only for a word such as "Unknown", from a file that has nothing else in the column.
        selected.append(f", TRY_CAST({text} AS {column.sql_type}) AS {identifier(column.name)}")
        meanings[column.name] = "Kept from a registry export."
    query = view.query.replace(_PLACE_OF_OTHER_COLUMNS, "\n".join(selected))
    return replace(view, query=query, columns=meanings)


def update_registry_view(connection: Connection) -> bool:
    """Make the view again, and tell whether that changed the names or types of its columns."""
    columns_before = connection.rows("DESCRIBE registry_cases")
    registry_view(connection).create(connection)
    return connection.rows("DESCRIBE registry_cases") != columns_before
