"""Turning SQLAlchemy statements into SQL for DuckDB's own driver, and its rows into the models' types."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect

# Standard SQL is enough for bookkeeping, and the DuckDB dialect takes half a second to import.
DIALECT = DefaultDialect(paramstyle="qmark")


def compiled(statement: sa.ClauseElement) -> tuple[str, list[object]]:
    """Give a statement's SQL, and the values of its `?` parameters."""
    compiler: Any = statement.compile(dialect=DIALECT)
    expanded = compiler.construct_expanded_state()
    return expanded.statement, list(expanded.positional_parameters)


def typed(statement: "sa.Select[*tuple[Any, ...]]", rows: list[tuple[Any, ...]]) -> list[Any]:
    """Convert the text in a SELECT's enum columns into the enums' members."""
    types = [column.type for column in statement.selected_columns]
    for position, column_type in enumerate(types):
        if isinstance(column_type, sa.TypeDecorator):
            convert = column_type.process_result_value
            rows = [(*row[:position], convert(row[position], DIALECT), *row[position + 1 :]) for row in rows]
    return rows
