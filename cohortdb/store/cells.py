"""The rows of a query as simple values, for the formats that have one cell for each value."""

import re
from collections.abc import Iterator
from decimal import Decimal

from duckdb.sqltypes import DuckDBPyType

from cohortdb.store.column_types import INTEGER_TYPES, inner_types
from cohortdb.store.connection import literal
from cohortdb.store.query import Answer

Cell = bool | int | float | Decimal | str | list[str | float | None] | None

_EXACT_IN_PYTHON = INTEGER_TYPES | {"boolean", "hugeint", "uhugeint", "double", "decimal"}
_NESTED_TYPES = {"list", "array", "map", "struct", "tuple"}
_PLAIN_ITEM = re.compile(r"[^\s,'\[\]]([^,]*[^\s,])?")


def cell_rows(answer: Answer, at_most: int | None = None) -> Iterator[tuple[Cell, ...]]:
    """Gives numbers as numbers, a flat list as a list, and all else as DuckDB writes it.

    Python's own types would not do: they have no infinite date, no month and no nanosecond.
    """
    columns = [_as_cell(f"#{number}", sql_type) for number, sql_type in enumerate(answer.relation.types, 1)]
    relation = answer.relation.project(", ".join(columns))
    if at_most is not None:
        relation = relation.limit(at_most)
    return relation.iter_rows()


def list_text(items: list[str | float | None], float_format: str = "") -> str:
    """Writes a list as `a, b`. An item is quoted as in SQL where it could be misread."""
    texts = []
    for item in items:
        if item is None:
            texts.append("NULL")
        elif isinstance(item, float):
            texts.append(format(item, float_format))
        elif item != "NULL" and _PLAIN_ITEM.fullmatch(item):
            texts.append(item)
        else:
            texts.append(literal(item))
    return ", ".join(texts)


def _as_cell(column: str, sql_type: DuckDBPyType) -> str:
    if sql_type.id in _EXACT_IN_PYTHON:
        return column
    if sql_type.id == "float":
        return f"{column}::VARCHAR::DOUBLE"  # 0.1 would otherwise become 0.10000000149
    if sql_type.id in ("list", "array"):
        (item_type,) = inner_types(sql_type)
        if item_type.id == "double":
            return f"{column}::DOUBLE[]"
        if item_type.id not in _NESTED_TYPES:
            return f"{column}::VARCHAR[]"
    return f"{column}::VARCHAR"
