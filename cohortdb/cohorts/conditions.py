"""A user's --where: checked, and masked for reports, on DuckDB's own parse of it."""

import json
import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

import duckdb

from cohortdb.errors import NotFoundError, UsageError
from cohortdb.store import Connection
from cohortdb.store.driver import CONFIG

Node = dict[str, Any]

MAX_LENGTH = 100_000
_PREFIX = "SELECT 1 WHERE "
_BY_VOLUME, _BY_SIZE = "--min-volume or --max-volume", "--min-size or --max-size"
_SIZE_COLUMNS = {
    r"(contour_|ellipsoid_|reference_)?volume_cm3": _BY_VOLUME,
    r"max_(in_plane_)?diameter_mm|ellipsoid_[abc]_mm|size_(mm|low_mm|high_mm|code)": _BY_SIZE,
    r"n_slices|n_cases": _BY_SIZE,
}
_READABLE = ("structure_metrics", "registry_cases", "clinical", "source_files")
_IDENTIFYING = re.compile(r"(?i)(^|[\W_])(id|mrn|path|number)$|date|birth|dob|edited")

# Those with a form that is always consistent, such as year(), vary only with the time zone of a value that has one.
_CHANGING_FUNCTIONS = """
    SELECT function_name FROM duckdb_functions() GROUP BY function_name HAVING bool_and(stability <> 'CONSISTENT')
"""


def checked(condition: str, columns: Collection[str] | None) -> str:
    """The condition as DuckDB spells it: one expression, without comments, that reads only our views."""
    tree = _parse(condition)
    volatile = _parser().column(_CHANGING_FUNCTIONS)
    for node in _nodes(_expression(tree)):
        if node.get("type") == "BASE_TABLE" and node["table_name"].casefold() not in _READABLE:
            raise UsageError(f"A --where can read only {', '.join(_READABLE)}.")
        if node.get("type") in ("TABLE_FUNCTION", "STAR", "POSITIONAL_REFERENCE", "VALUE_PARAMETER"):
            raise UsageError("A --where must name its columns, and cannot read files.")
        if node.get("function_name") in volatile or _is_age_today(node):
            raise UsageError(f"A --where cannot use {node['function_name']}(): the cohort would change by itself.")
        _spell_if_as_case(node)
    _check_columns(condition, columns)
    return _spell(tree)


def _check_columns(condition: str, columns: Collection[str] | None) -> None:
    for name in column_names(condition):
        for pattern, rule in _SIZE_COLUMNS.items():
            if re.fullmatch(pattern, name.casefold()):
                raise UsageError(f"A --where on {name} would cut the sizes without the fits knowing. Use {rule}.")
        if columns is not None and name.casefold() not in {each.casefold() for each in columns}:
            if dotted := [each for each in columns if "." in each and each.casefold() in condition.casefold()]:
                raise UsageError(f'A name with dots needs double quotes: "{dotted[0]}".')
            advice = "A name with spaces needs double quotes, and text needs single ones."
            raise UsageError(f"{NotFoundError('column', name, columns)} {advice}")


def column_names(condition: str) -> list[str]:
    nodes = _nodes(_expression(_parse(condition)))
    return list(dict.fromkeys(node["column_names"][-1] for node in nodes if node.get("type") == "COLUMN_REF"))


def masked(condition: str) -> str:
    """Without its strings, nor any number that could be an ID or a date."""
    tree = _parse(condition)
    hides_all = any(map(_IDENTIFYING.search, column_names(condition)))
    for node in _nodes(_expression(tree)):
        if node.get("type") == "VALUE_CONSTANT" and not node["value"]["is_null"]:
            value = node["value"]["value"]
            is_truth = isinstance(value, bool) or value in ("t", "f")  # version 0.1 stored TRUE as a cast of 't'
            is_short_number = isinstance(value, int | float) and len(str(value)) <= 4
            if not is_truth and (hides_all or not is_short_number):
                node["value"] = {"type": {"id": "VARCHAR", "type_info": None}, "is_null": False, "value": "…"}
    return _spell(tree)


def readable(condition: str) -> str:
    """Without the brackets and casts that DuckDB's spelling adds."""
    plain = condition.replace("CAST('t' AS BOOLEAN)", "true").replace("CAST('f' AS BOOLEAN)", "false")
    plain = plain.replace(" !~~ ", " NOT LIKE ").replace(" ~~* ", " ILIKE ").replace(" ~~ ", " LIKE ")
    return plain[1:-1] if plain.startswith("(") and plain.endswith(")") else plain


def _is_age_today(node: Node) -> bool:
    """Tell whether a node is age() of one date, which counts up to today."""
    return node.get("function_name") == "age" and len(node["children"]) == 1


def _spell_if_as_case(node: Node) -> None:
    """Turn if(a, b, c) into CASE, since a view with if() does not open in DuckDB 1.4 and 1.5."""
    if node.get("function_name") == "if" and len(node["children"]) == 3:
        condition, then, otherwise = node["children"]
        node.clear()
        node["class"] = "CASE"
        node["type"] = "CASE_EXPR"
        node["case_checks"] = [{"when_expr": condition, "then_expr": then}]
        node["else_expr"] = otherwise


def _parser() -> Connection:
    return Connection(_empty_database().cursor())


@cache
def _empty_database() -> duckdb.DuckDBPyConnection:
    """Open a database to parse in. With our storage version, its trees have one form in every release of DuckDB."""
    return duckdb.connect(config=CONFIG)


def _parse(condition: str) -> Node:
    if len(condition) > MAX_LENGTH:
        raise UsageError(f"A --where can have up to {MAX_LENGTH:,} characters. Put long lists in a clinical table.")
    try:
        tree: Node = json.loads(_parser().value("SELECT json_serialize_sql(?::VARCHAR)", _PREFIX + condition))
    except RecursionError:
        raise UsageError("That --where is nested too deeply.") from None
    if tree["error"] and tree["error_type"] == "parser":
        raise UsageError(f'--where "{condition}" is not a SQL condition: {tree["error_message"]}.')
    statements = [each["node"] for each in tree.get("statements", [])]
    extras = ("modifiers", "group_expressions", "group_sets", "having", "qualify", "sample")
    if len(statements) != 1 or statements[0]["type"] != "SELECT_NODE" or any(map(statements[0].get, extras)):
        raise UsageError(f'--where "{condition}" must be a single condition.')
    return tree


def _expression(tree: Node) -> Node:
    expression: Node = tree["statements"][0]["node"]["where_clause"]
    return expression


def _spell(tree: Node) -> str:
    return str(_parser().value("SELECT json_deserialize_sql(?::JSON)", json.dumps(tree))).removeprefix(_PREFIX)


def _nodes(tree: object) -> Iterator[Node]:
    pending = [tree]
    while pending:
        if isinstance(item := pending.pop(), dict):
            yield item
            pending += reversed(item.values())
        elif isinstance(item, list):
            pending += reversed(item)
