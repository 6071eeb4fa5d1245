"""A user's --where: checked, and masked for reports, on DuckDB's own parse of it."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from cohortdb.errors import NotFoundError, UsageError
from cohortdb.store import Connection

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


def checked(connection: Connection, condition: str, columns: Collection[str] | None) -> str:
    """The condition as DuckDB spells it: one expression, without comments, that reads only our views."""
    tree = _parse(connection, condition)
    volatile = connection.column(
        "SELECT DISTINCT function_name FROM duckdb_functions() WHERE stability <> 'CONSISTENT'"
    )
    for node in _nodes(_expression(tree)):
        if node.get("type") == "BASE_TABLE" and node["table_name"].casefold() not in _READABLE:
            raise UsageError(f"A --where can read only {', '.join(_READABLE)}.")
        if node.get("type") in ("TABLE_FUNCTION", "STAR", "POSITIONAL_REFERENCE", "VALUE_PARAMETER"):
            raise UsageError("A --where must name its columns, and cannot read files.")
        if node.get("function_name") in volatile:
            raise UsageError(f"A --where cannot use {node['function_name']}(): the cohort would change by itself.")
    for name in column_names(connection, condition):
        for pattern, rule in _SIZE_COLUMNS.items():
            if re.fullmatch(pattern, name.casefold()):
                raise UsageError(f"A --where on {name} would cut the sizes without the fits knowing. Use {rule}.")
        if columns is not None and name.casefold() not in {each.casefold() for each in columns}:
            if dotted := [each for each in columns if "." in each and each.casefold() in condition.casefold()]:
                raise UsageError(f'A name with dots needs double quotes: "{dotted[0]}".')
            advice = "A name with spaces needs double quotes, and text needs single ones."
            raise UsageError(f"{NotFoundError('column', name, columns)} {advice}")
    return _spell(connection, tree)


def column_names(connection: Connection, condition: str) -> list[str]:
    nodes = _nodes(_expression(_parse(connection, condition)))
    return list(dict.fromkeys(node["column_names"][-1] for node in nodes if node.get("type") == "COLUMN_REF"))


def masked(connection: Connection, condition: str) -> str:
    """Without its strings, nor any number that could be an ID or a date."""
    tree = _parse(connection, condition)
    hides_all = any(map(_IDENTIFYING.search, column_names(connection, condition)))
    for node in _nodes(_expression(tree)):
        if node.get("type") == "VALUE_CONSTANT" and not node["value"]["is_null"]:
            value = node["value"]
            is_truth = value["value"] in ("t", "f")  # TRUE and FALSE are parsed as casts of these
            if not is_truth and (hides_all or value["type"]["id"] == "VARCHAR" or len(str(value["value"])) > 4):
                node["value"] = {"type": {"id": "VARCHAR", "type_info": None}, "is_null": False, "value": "…"}
    return _spell(connection, tree)


def readable(condition: str) -> str:
    """Without the brackets and casts that DuckDB's spelling adds."""
    plain = condition.replace("CAST('t' AS BOOLEAN)", "true").replace("CAST('f' AS BOOLEAN)", "false")
    plain = plain.replace(" !~~ ", " NOT LIKE ").replace(" ~~* ", " ILIKE ").replace(" ~~ ", " LIKE ")
    return plain[1:-1] if plain.startswith("(") and plain.endswith(")") else plain


def _parse(connection: Connection, condition: str) -> Node:
    if len(condition) > MAX_LENGTH:
        raise UsageError(f"A --where can have up to {MAX_LENGTH:,} characters. Put long lists in a clinical table.")
    try:
        tree: Node = json.loads(connection.value("SELECT json_serialize_sql(?::VARCHAR)", _PREFIX + condition))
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


def _spell(connection: Connection, tree: Node) -> str:
    return str(connection.value("SELECT json_deserialize_sql(?::JSON)", json.dumps(tree))).removeprefix(_PREFIX)


def _nodes(tree: object) -> Iterator[Node]:
    pending = [tree]
    while pending:
        if isinstance(item := pending.pop(), dict):
            yield item
            pending += reversed(item.values())
        elif isinstance(item, list):
            pending += reversed(item)
