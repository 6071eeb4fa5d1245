"""A user's `where`: checked, and masked for reports, on DuckDB's own parse of it."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import duckdb

from cohortdb.errors import NotFoundError, UsageError
from cohortdb.metrics import METRICS, Size
from cohortdb.readers.dates import is_date
from cohortdb.readers.values import is_number
from cohortdb.spelling import spelt
from cohortdb.store import Connection, identifier, literal
from cohortdb.store.driver import CONFIG

Node = dict[str, Any]
"""A part of DuckDB's parse tree."""

MAX_LENGTH = 100_000
MASK = "…"
_PREFIX = "SELECT 1 WHERE "
_READABLE_VIEWS = ("structure_metrics", "lesions", "registry_cases", "clinical", "lesion_clinical", "source_files")
_FORBIDDEN_NODES = ("TABLE_FUNCTION", "STAR", "POSITIONAL_REFERENCE", "VALUE_PARAMETER")
_ORDERINGS = (
    "COMPARE_LESSTHAN",
    "COMPARE_LESSTHANOREQUALTO",
    "COMPARE_GREATERTHAN",
    "COMPARE_GREATERTHANOREQUALTO",
    "COMPARE_BETWEEN",
    "COMPARE_NOT_BETWEEN",
)
_NEGATIONS = ("COMPARE_NOTEQUAL", "COMPARE_NOT_IN", "COMPARE_DISTINCT_FROM", "OPERATOR_NOT", "OPERATOR_IS_NOT_NULL")
_OTHER_CLAUSES = ("modifiers", "group_expressions", "group_sets", "having", "qualify", "sample")
_REGISTRY_SIZES = ("size_mm", "size_low_mm", "size_high_mm", "size_code", "n_cases")

_PLAIN_SPELLINGS = {
    "CAST('t' AS BOOLEAN)": "true",
    "CAST('f' AS BOOLEAN)": "false",
    " !~~ ": " NOT LIKE ",
    " ~~* ": " ILIKE ",
    " ~~ ": " LIKE ",
}
# Those with a form that is always consistent, such as year(), vary only with the time zone of a value that has one.
_CHANGING_FUNCTIONS = """
    SELECT function_name FROM duckdb_functions() GROUP BY function_name HAVING bool_and(stability <> 'CONSISTENT')
"""


def checked(condition: str, columns: Collection[str] | None, qualified: Mapping[str, str] | None = None) -> str:
    """Check a condition, and give it as DuckDB spells it: one expression, without comments, on our views alone.

    `columns` are the names that it may use, or None if those are not known yet. `qualified` gives further names with
    their views. These are written out as VIEW.NAME, so that a column that is imported later cannot clash with them.
    """
    tree = parse(condition)
    qualified = qualified or {}
    taken = {name.casefold() for name in columns or ()}
    _qualify(tree, {name: view for name, view in qualified.items() if name not in taken})
    changing_functions = _parser().column(_CHANGING_FUNCTIONS)
    for node in _nodes(tree):
        if node.get("type") == "BASE_TABLE" and node["table_name"].casefold() not in _READABLE_VIEWS:
            raise UsageError(f"A {spelt('where')} can read only {', '.join(_READABLE_VIEWS)}.")
        if node.get("type") in _FORBIDDEN_NODES:
            raise UsageError(f"A {spelt('where')} must name its columns, and cannot read files.")
        if node.get("function_name") in changing_functions or _is_age_today(node):
            function = node["function_name"]
            raise UsageError(
                f"A {spelt('where')} cannot use {function}(): the cohort could change although the data do not."
            )
        _spell_if_as_case(node)
    for name in column_names(condition):
        _refuse_size(name)
        if columns is not None:
            _check_exists(name, [*columns, *qualified], condition)
    return _spell(tree)


def column_names(condition: str) -> list[str]:
    """List the columns that a condition uses."""
    names = [node["column_names"][-1] for node in _nodes(parse(condition)) if node.get("type") == "COLUMN_REF"]
    return list(dict.fromkeys(names))


def with_view(condition: str, name: str, view: str) -> str:
    """Write one column of a condition as VIEW.NAME."""
    if name not in condition.casefold():
        return condition
    tree = parse(condition)
    _qualify(tree, {name: view})
    return _spell(tree)


def columns_asked_for(condition: str) -> Iterator[str]:
    """Give each column, with its view if that is written, of which a condition demands certain values.

    That is a part between ANDs which has no other column. One that only rules values out, as with <> or NOT, is none.
    """
    pending = [parse(condition)["statements"][0]["node"]["where_clause"]]
    while pending:
        part = pending.pop()
        if part["type"] == "CONJUNCTION_AND":
            pending += part["children"]
            continue
        nodes = list(_nodes_below(part))
        names = {".".join(node["column_names"]) for node in nodes if node.get("type") == "COLUMN_REF"}
        rules_out = any(node.get("type") in _NEGATIONS or node.get("function_name", "")[:1] == "!" for node in nodes)
        has_subquery = any(node.get("type") == "SUBQUERY" for node in nodes)
        if len(names) == 1 and not rules_out and not has_subquery:
            yield names.pop()


def checked_pattern(pattern: str | None) -> str | None:
    """Refuse a regular expression that DuckDB cannot use."""
    try:
        _parser().value("SELECT regexp_matches('', ?)", pattern)
    except duckdb.Error as error:
        raise ValueError(f"'{pattern}' is not a regular expression: {str(error).partition(': ')[2]}") from None
    return pattern or None


def refuse_order_as_text(condition: str, text_columns: Collection[str]) -> None:
    """Refuse a condition such as Age > '50' on a column of text, where '9' would come after '50'."""
    is_text = {name.casefold() for name in text_columns}
    for node in _nodes(parse(condition)):
        if node.get("type") not in _ORDERINGS:
            continue
        sides = [node[side] for side in ("left", "right", "input", "lower", "upper") if side in node]
        names = [side["column_names"][-1] for side in sides if side["type"] == "COLUMN_REF"]
        constants = [str(side["value"].get("value")) for side in sides if side["type"] == "VALUE_CONSTANT"]
        for name in names:
            if name.casefold() in is_text and any(is_number(text) or is_date(text) for text in constants):
                raise UsageError(
                    f"The column '{name}' is text, because some of its cells are neither numbers nor dates. So it "
                    "cannot be compared with < or >. Correct those cells, or list the values that you want with IN."
                )


def values_shown(condition: str) -> str:
    """Give SQL for text such as "Age = 61", with the value of each column that a condition uses."""
    has_other_tables = re.search(r"(?i)\bSELECT\b|\b(clinical|structure_metrics|lesions)\.", condition)
    names = column_names(condition)
    if has_other_tables or not names:
        return "NULL"
    parts = [f"{literal(name + ' = ')} || coalesce({identifier(name)}::VARCHAR, 'NULL')" for name in names]
    return f"concat_ws(', ', {', '.join(parts)})"


def masked(tree: Node, shown: Iterable[Node] = ()) -> str:
    """Spell a parsed condition with its constants masked, apart from these nodes of it. This changes the tree."""
    shown_ids = set(map(id, shown))
    for node in _nodes(tree):
        if node.get("type") == "VALUE_CONSTANT" and not node["value"]["is_null"] and id(node) not in shown_ids:
            value = node["value"]["value"]
            is_truth = isinstance(value, bool) or value in ("t", "f")  # version 0.1 stored TRUE as a cast of 't'
            if not is_truth and value != "":
                node["value"] = {"type": {"id": "VARCHAR", "type_info": None}, "is_null": False, "value": MASK}
    return _spell(tree).replace(f"'{MASK}'", MASK)


def own_nodes(tree: Node) -> list[Node]:
    """List a condition's nodes without those in its subqueries, whose columns belong to their own tables."""
    subqueries = [node["subquery"] for node in _nodes(tree) if node.get("type") == "SUBQUERY"]
    in_subquery = {id(node) for subquery in subqueries for node in _nodes_below(subquery)}
    return [node for node in _nodes(tree) if id(node) not in in_subquery]


def readable(condition: str) -> str:
    """Take out the brackets and casts that DuckDB's spelling adds."""
    for duckdbs, plain in _PLAIN_SPELLINGS.items():
        condition = condition.replace(duckdbs, plain)
    if condition.startswith("(") and condition.endswith(")"):
        return condition[1:-1]
    return condition


def _qualify(tree: Node, view_of_column: Mapping[str, str]) -> None:
    """Write these columns as VIEW.NAME. Those in a subquery stay."""
    for node in own_nodes(tree):
        if node.get("type") == "COLUMN_REF":
            name = ".".join(node["column_names"]).casefold()
            if name in view_of_column:
                node["column_names"] = [view_of_column[name], name]


def _refuse_size(name: str) -> None:
    sizes = {metric.name: metric.size for metric in METRICS} | dict.fromkeys(_REGISTRY_SIZES, Size.LIKE_DIAMETER)
    size = sizes.get(name.casefold(), Size.NO)
    if size is not Size.NO:
        raise UsageError(
            f"A {spelt('where')} on {name} would truncate the sizes, and the fits could not correct for that. Use "
            f"{' or '.join(map(spelt, size.value))}."
        )


def _check_exists(name: str, columns: Collection[str], condition: str) -> None:
    if name.casefold() in map(str.casefold, columns):
        return
    for column in columns:
        if "." in column and column.casefold() in condition.casefold():
            raise UsageError(f'A name with dots needs double quotes: "{column}".')
    advice = "A name with spaces needs double quotes, and a text value needs single quotes."
    raise UsageError(f"{NotFoundError('column', name, columns)} {advice}")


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


def parse(condition: str) -> Node:
    """Parse a condition, as the WHERE of a query that has nothing else."""
    option = spelt("where")
    if len(condition) > MAX_LENGTH:
        raise UsageError(f"A {option} can have up to {MAX_LENGTH:,} characters. Put long lists in a clinical table.")
    try:
        tree: Node = json.loads(_parser().value("SELECT json_serialize_sql(?::VARCHAR)", _PREFIX + condition))
    except RecursionError:
        raise UsageError(f"That {option} is nested too deeply.") from None
    if tree["error"] and tree["error_type"] == "parser":
        raise UsageError(f'{option} "{condition}" is not a SQL condition: {tree["error_message"]}.')
    queries = [statement["node"] for statement in tree.get("statements", [])]
    if len(queries) != 1 or queries[0]["type"] != "SELECT_NODE" or any(map(queries[0].get, _OTHER_CLAUSES)):
        raise UsageError(f'{option} "{condition}" must be a single condition.')
    return tree


def _spell(tree: Node) -> str:
    query = _parser().value("SELECT json_deserialize_sql(?::JSON)", json.dumps(tree))
    return str(query).removeprefix(_PREFIX)


def _nodes(tree: Node) -> Iterator[Node]:
    """Go through every node of the condition, in the order of its text."""
    return _nodes_below(tree["statements"][0]["node"]["where_clause"])


def _nodes_below(top: Node) -> Iterator[Node]:
    pending: list[Any] = [top]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending += reversed(item.values())
        elif isinstance(item, list):
            pending += reversed(item)
