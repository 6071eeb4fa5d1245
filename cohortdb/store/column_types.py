"""Which columns a DataFrame or a Parquet file can hold exactly. The others are turned into text.

Left to itself, DuckDB gives an infinite time as a year near 294,247, a month as 30 days, and a BIT as raw bytes.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import cast

import duckdb
from duckdb.sqltypes import DuckDBPyType

from cohortdb.store.connection import identifier
from cohortdb.store.query import Answer


@dataclass(frozen=True)
class Limits:
    """What a format can hold exactly. Types are known by their IDs."""

    conditions: Mapping[str, str]
    """For each type, the SQL condition under which a value `{x}` fits. A type that is not listed never fits."""
    not_nested: Collection[str] = ()
    """The types that fit as a column, but not inside a list, map or struct."""


_ALWAYS = "true"
_NEVER = "false"

INTEGER_TYPES = {"tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger", "ubigint"}
_PLAIN_TYPES = INTEGER_TYPES | {"null", "boolean", "float", "double", "varchar", "enum", "blob", "uuid"}
_IN_PYTHONS_YEARS = "isfinite({x}) AND year({x}) BETWEEN 1 AND 9999"

_SHARED_CONDITIONS = {
    **dict.fromkeys(_PLAIN_TYPES, _ALWAYS),
    "date": _IN_PYTHONS_YEARS,
    "timestamp": _IN_PYTHONS_YEARS,
    "timestamp_s": _IN_PYTHONS_YEARS,
    "timestamp_ms": _IN_PYTHONS_YEARS,
    "timestamp with time zone": _IN_PYTHONS_YEARS,
    "timestamp_ns": "isfinite({x})",
    "time": "{x} < TIME '24:00:00'",
}
_PARQUET_CONDITIONS = {
    **_SHARED_CONDITIONS,
    "decimal": _ALWAYS,
    "hugeint": "TRY_CAST({x} AS DECIMAL(38, 0)) IS NOT NULL",
}
_FRAME_CONDITIONS = {
    **_SHARED_CONDITIONS,
    # These two become floats, which must read back as the same number.
    "decimal": "TRY_CAST({x}::DOUBLE::VARCHAR AS {type}) IS NOT DISTINCT FROM {x}",
    "hugeint": f"{{x}} BETWEEN -{2**53} AND {2**53}",
    # A Timedelta has no months, and Python's ends near 100 million days.
    "interval": "year({x}) = 0 AND month({x}) = 0 AND abs(epoch({x})) < 8e12",
}
PARQUET_LIMITS = Limits(_PARQUET_CONDITIONS)
# Nested in a DataFrame, an enum would lose its labels and a time its zone.
FRAME_LIMITS = Limits(_FRAME_CONDITIONS, not_nested=("enum", "timestamp with time zone"))


def within_limits(answer: Answer, limits: Limits) -> duckdb.DuckDBPyRelation:
    """Gives the rows under unique names, with a column as text if any of its values is beyond the limits."""
    relation = answer.relation
    conditions = [_fits(f"#{number}", sql_type, limits) for number, sql_type in enumerate(relation.types, 1)]
    if not set(conditions) <= {_ALWAYS, _NEVER}:
        relation = relation.materialize()  # so that the rows that are checked are the rows that are written

    columns = []
    for number, (name, condition) in enumerate(zip(answer.names, conditions, strict=True), 1):
        if _holds_for_all(relation, condition):
            columns.append(f"#{number} AS {identifier(name)}")
        else:
            columns.append(f"#{number}::VARCHAR AS {identifier(name)}")
    return relation.project(", ".join(columns))


def _holds_for_all(relation: duckdb.DuckDBPyRelation, condition: str) -> bool:
    if condition in (_ALWAYS, _NEVER):
        return condition == _ALWAYS
    misfits = relation.filter(f"NOT ({condition})").limit(1).fetchall()
    return not misfits


def _fits(value: str, sql_type: DuckDBPyType, limits: Limits) -> str:
    """Writes the SQL condition under which a value, and all that is nested in it, fits. NULL counts as fitting."""
    if sql_type.id in ("list", "array"):
        (item_type,) = inner_types(sql_type)
        return _items_fit(value, item_type, limits)
    if sql_type.id == "map":
        key_type, item_type = inner_types(sql_type)
        keys_fit = _items_fit(f"map_keys({value})", key_type, limits)
        items_fit = _items_fit(f"map_values({value})", item_type, limits)
        return _all_of([keys_fit, items_fit])
    if sql_type.id in ("struct", "tuple") and sql_type.children:
        fields = enumerate(inner_types(sql_type), 1)
        return _all_of([_part_fits(f"struct_extract_at({value}, {number})", field, limits) for number, field in fields])

    condition = limits.conditions.get(sql_type.id, _NEVER)
    if condition in (_ALWAYS, _NEVER):
        return condition
    return f"({value} IS NULL OR {condition.format(x=value, type=sql_type)})"


def _part_fits(part: str, sql_type: DuckDBPyType, limits: Limits) -> str:
    if sql_type.id in limits.not_nested:
        return _NEVER
    return _fits(part, sql_type, limits)


def _items_fit(items: str, item_type: DuckDBPyType, limits: Limits) -> str:
    condition = _part_fits("item", item_type, limits)
    if condition in (_ALWAYS, _NEVER):
        return condition
    return f"list_bool_and(list_transform({items}, lambda item: {condition}))"


def _all_of(conditions: list[str]) -> str:
    if _NEVER in conditions:
        return _NEVER
    if set(conditions) == {_ALWAYS}:
        return _ALWAYS
    return " AND ".join(conditions)


def inner_types(sql_type: DuckDBPyType) -> list[DuckDBPyType]:
    """Lists the types of a list's items, a map's keys and values, or a struct's fields."""
    children = cast("list[tuple[str, object]]", sql_type.children)
    return [child for _, child in children if isinstance(child, DuckDBPyType)]  # an array also lists its size
