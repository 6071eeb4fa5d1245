"""Deciding whether a user's SQL only reads.

A statement's type is not enough. `WITH x AS (COPY ... TO ...) SELECT 1` and `FROM checkpoint()` are both SELECTs,
and a PIVOT has the same type as a COPY of that PIVOT. So the words are checked too, as DuckDB splits them.
"""

from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

import duckdb

from cohortdb.errors import CohortDBError, UsageError
from cohortdb.store.connection import Connection

ONLY_SELECT = (
    "A query can only select. It cannot change data or open files. Use --table NAME=FILE to read a file, and -o FILE "
    "to save the rows."
)

_QUERY_TYPES = (duckdb.StatementType.SELECT, duckdb.StatementType.MULTI)  # a PIVOT first makes a temporary type
_QUERY_STARTS = {
    "(", "select", "from", "with", "values", "table", "describe", "desc", "summarize", "show",
    "pivot", "pivot_wider", "unpivot", "pivot_longer",
}  # fmt: skip
_WRITING_VERBS = {"copy", "insert", "update", "delete", "merge", "truncate"}
_WRITING_FUNCTIONS = {"nextval", "setval", "write_log"}

# Other table functions read files, change settings or run SQL of their own. Extensions add more of them.
_HARMLESS_TABLE_FUNCTIONS = {
    "generate_series", "range", "repeat", "repeat_row", "unnest", "json_each", "json_tree", "query_table", "summary",
    "icu_calendar_names", "pg_timezone_names", "test_all_types", "test_vector_types",
}  # fmt: skip
_CATALOGUE_PREFIXES = ("duckdb_", "pragma_")


class StatementKind(StrEnum):
    """What a statement gives: rows of data, or the plan of a query."""

    QUERY = "query"
    EXPLAIN = "explain"


@dataclass(frozen=True)
class Statement:
    """One statement that only reads, without a closing semicolon."""

    sql: str
    kind: StatementKind


def check_statement(connection: Connection, sql: str) -> Statement:
    """Raises `CohortDBError` unless the SQL is one query, or the EXPLAIN of one. The SQL is not run."""
    statements = connection.driver.extract_statements(sql)
    if not statements:
        raise UsageError("The query is empty. Try: SELECT * FROM structure_metrics")
    if len(statements) > 1:
        raise CohortDBError("Give one query at a time. `WITH name AS (...)` names a step of a longer query.")
    statement = statements[0]

    # DuckDB's copy of the text has had unusual spaces made plain, as they are when it runs.
    text = _without_semicolons(statement.query)
    words = _words(text)
    kind = StatementKind.QUERY
    if words[0] == "explain":
        kind = StatementKind.EXPLAIN
        words = _without_explain(words)
    elif statement.type not in _QUERY_TYPES:
        raise CohortDBError(ONLY_SELECT)

    if words[0] not in _QUERY_STARTS or _has_writing_step(words):
        raise CohortDBError(ONLY_SELECT)
    _check_functions(connection, words)
    return Statement(text, kind)


def columns_equated_with(column: str, sql: str) -> set[str]:
    """Finds the names that stand across an `=` from a column, in lower case and without their tables."""
    names: list[str] = []
    for word in _words(sql):
        if names[-1:] == ["."]:
            del names[-2:]  # the table and its dot
        names.append(word)

    found = set()
    for left, operator, right in zip(names, names[1:], names[2:], strict=False):
        if operator == "=" and left == column:
            found.add(right)
        if operator == "=" and right == column:
            found.add(left)
    return found


def _without_semicolons(sql: str) -> str:
    """Blanks the semicolons around a statement, so that it can stand inside another one."""
    encoded = bytearray(sql.encode())
    for start, _ in duckdb.tokenize(sql):
        if encoded.startswith(b";", start):
            encoded[start] = ord(" ")
    return encoded.decode()


def _words(sql: str) -> list[str]:
    """Splits SQL into tokens, in lower case, without comments and without the quotes around names."""
    encoded = sql.encode()  # DuckDB counts positions in bytes
    tokens = duckdb.tokenize(sql)
    starts = [start for start, _ in tokens]
    ends = [*starts[1:], len(encoded)]
    words = []
    for (start, token_type), end in zip(tokens, ends, strict=False):
        if token_type != duckdb.token_type.comment:
            word = encoded[start:end].decode()
            words.append(word.strip().strip('"').casefold())
    return words


def _without_explain(words: list[str]) -> list[str]:
    """Removes EXPLAIN, ANALYZE and options such as `(FORMAT json)` from the start of a statement."""
    rest = words[1:]
    if rest[0] in ("analyze", "analyse"):
        rest = rest[1:]
    if rest[0] == "(" and rest[1] not in _QUERY_STARTS:
        rest = rest[rest.index(")") + 1 :]
    return rest


def _has_writing_step(words: list[str]) -> bool:
    """Says whether a step of a WITH clause writes, as in `WITH step AS (COPY ...)`."""
    for before, bracket, verb in zip(words, words[1:], words[2:], strict=False):
        if before in ("as", "materialized") and bracket == "(" and verb in _WRITING_VERBS:
            return True
    return False


def _check_functions(connection: Connection, words: list[str]) -> None:
    """Refuses a call of any function that could do more than give values."""
    called = {name for name, following in pairwise(words) if following == "("}
    table_functions = connection.column(
        "SELECT lower(function_name) FROM system.main.duckdb_functions() WHERE function_type = 'table'"
    )
    refused = set(_WRITING_FUNCTIONS)
    for name in table_functions:
        if name not in _HARMLESS_TABLE_FUNCTIONS and not name.startswith(_CATALOGUE_PREFIXES):
            refused.add(name)
    if called & refused:
        raise CohortDBError(f"{min(called & refused)}() is not allowed. {ONLY_SELECT}")
