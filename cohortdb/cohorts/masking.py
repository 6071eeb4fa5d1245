"""A cohort's rules as a report shows them to others. The data decide which values are masked, not a column's name."""

import operator
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

import pandas as pd

from cohortdb.cohorts import catalogue, conditions
from cohortdb.cohorts.categories import Compare, Threshold, Values
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.conditions import MASK, Node
from cohortdb.cohorts.criteria import LesionChoice, Species, Where, where_key, where_label
from cohortdb.cohorts.member_table import NAMES_OF_SOMEONE
from cohortdb.cohorts.rule import RuleKey
from cohortdb.cohorts.selection import Selection
from cohortdb.species import COMMON
from cohortdb.store import Connection, identifier
from cohortdb.store.views.registry import registry_view

_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM")
_LISTS = ("COMPARE_IN", "COMPARE_NOT_IN")
_RANGES = ("COMPARE_BETWEEN", "COMPARE_NOT_BETWEEN")
_ORDERINGS = {
    "COMPARE_LESSTHAN": (operator.lt, operator.gt),
    "COMPARE_LESSTHANOREQUALTO": (operator.le, operator.ge),
    "COMPARE_GREATERTHAN": (operator.gt, operator.lt),
    "COMPARE_GREATERTHANOREQUALTO": (operator.ge, operator.le),
}
"""Each with the column on its left, and on its right."""
_SEARCHES = ("~~", "!~~", "~~*", "!~~*", "regexp_matches", "regexp_full_match", "contains", "starts_with", "ends_with")
_LIST_SEARCHES = ("list_contains", "array_contains")
_KEEPING_THE_VALUE = ("lower", "upper", "trim")
_NEVER_SHOWN = set(NAMES_OF_SOMEONE) - {"flags"}

_TAG_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
"""With no digits and no vowels, a tag is taken neither for an ID nor for a word."""
_TAG_LENGTH = 4


def for_others(connection: Connection, cohort: Cohort) -> Cohort:
    """Give the cohort with masked labels that show its categories. Rules that differ never get the same label."""
    selection = catalogue.find(connection, cohort.name)
    labels = dict(_labels(_Data(connection, selection), selection))
    rules = []
    for rule in cohort.rules:
        label = labels.get(rule.key, rule.masked_label)
        if label and MASK in label:
            label += f" (masked: {_tag(connection, rule.label)})"
        rules.append(replace(rule, masked_label=label))
    return replace(cohort, rules=rules)


def _tag(connection: Connection, label: str) -> str:
    """Make a short name for a rule. It is keyed, so nobody can find an ID from it by trying them all."""
    digest = connection.digest("rule", label)
    return "".join(_TAG_LETTERS[byte % len(_TAG_LETTERS)] for byte in digest[:_TAG_LENGTH])


class _Data:
    """The values of a cohort's candidates. Each column is read once."""

    def __init__(self, connection: Connection, selection: Selection) -> None:
        self._connection = connection
        self._selection = selection
        self._values: dict[tuple[str, bool], Values] = {}

    def of_structures(self, column: str) -> Values:
        """Give a column for all GTVs of the datasets, and not only for those that the cohort chose."""
        query = f"""
            SELECT DISTINCT dataset, patient_id AS who, 1 AS n, {column} AS value FROM structure_metrics
            WHERE {self._selection.in_datasets} AND role = 'gtv'
        """
        return Values(self._connection.frame(query))

    def of(self, node: Node) -> Values | None:
        """Give the values of one side of a comparison. None unless that is a column, or the year of one."""
        node = _unwrapped(node)
        takes_year = node.get("function_name") == "year"
        if takes_year:
            node = node["children"][0]
        if node["type"] != "COLUMN_REF":
            return None
        key = (node["column_names"][-1].casefold(), takes_year)
        if key not in self._values:
            rows = self._rows(key[0])
            if rows is None or pd.api.types.is_datetime64_any_dtype(rows["value"]) != takes_year:
                return None
            if takes_year:
                rows["value"] = rows["value"].dt.year
            self._values[key] = Values(rows)
        return self._values[key]

    def _rows(self, name: str) -> pd.DataFrame | None:
        connection = self._connection
        selection = self._selection
        if name in _NEVER_SHOWN:
            return None
        if not selection.kind.has_patients:  # a frozen one keeps no columns, so today's cases decide for it too
            if name not in map(str.casefold, registry_view(connection).columns):
                return None
            return connection.frame(f"""
                SELECT *, row_number() OVER () AS who FROM (
                    SELECT dataset, sum(n_cases)::BIGINT AS n, {identifier(name)} AS value
                    FROM registry_cases WHERE {selection.in_datasets} GROUP BY ALL
                )
            """)
        for own_name, sql in selection.kind.member_columns(connection, selection).items():
            if own_name.casefold() == name:
                candidates = selection.kind.candidates_with(connection, selection, [own_name])
                value = f"unnest({sql})" if name == "flags" else sql
                query = f"SELECT DISTINCT dataset, patient_id AS who, 1 AS n, {value} AS value FROM ({candidates})"
                return connection.frame(query)
        return None


def _labels(data: _Data, selection: Selection) -> Iterator[tuple[str, str]]:
    """Give the key and the label of each rule in which the data allow more to be shown."""
    definition = selection.definition
    label_of = {rule.key: rule.label for rule in selection.rules}
    choice = definition[LesionChoice]
    if choice.set and data.of_structures("set_label").has_words_of(choice.set):
        yield RuleKey.SET, label_of[RuleKey.SET]
    if choice.structure and data.of_structures("roi_name").has_words_of(choice.structure):
        yield RuleKey.STRUCTURE, label_of[RuleKey.STRUCTURE]
    uncommon_species = [name for name in definition[Species].names if name not in COMMON]
    if uncommon_species:
        yield RuleKey.SPECIES, definition[Species].label(data.of_structures("species").is_category)

    trees = [conditions.parse(condition) for condition in definition[Where].where]
    shown = list(_constants_to_show(data, trees))
    for number, tree in enumerate(trees, 1):
        yield where_key(number), where_label(conditions.masked(tree, shown))


def _constants_to_show(data: _Data, trees: list[Node]) -> Iterator[Node]:
    """Find the constants that are categories, or harmless thresholds."""
    thresholds_on: dict[Values, list[tuple[Node, Threshold]]] = defaultdict(list)
    for node in (node for tree in trees for node in conditions.own_nodes(tree)):
        for subject, constant, compare in _comparisons(node):
            text = _text_of(constant)
            values = None if text is None else data.of(subject)
            if text is None or values is None:
                continue
            is_pattern = node.get("function_name") in _SEARCHES
            if values.is_category(text) or (is_pattern and values.has_words_of(text)):
                yield constant
            if compare and _is_number(constant):
                thresholds_on[values].append((constant, Threshold(compare, float(text))))
    for values, pairs in thresholds_on.items():
        thresholds = [threshold for _, threshold in pairs]
        yield from (constant for constant, threshold in pairs if values.is_harmless(threshold.number, thresholds))


def _comparisons(node: Node) -> Iterator[tuple[Node, Node, Compare | None]]:
    """Give each pair of sides that a node compares, with the comparison if it is one by size."""
    kind = node.get("type")
    if not isinstance(kind, str):  # in a constant's value, it is the type of that
        return
    if kind in _EQUALITIES or kind in _ORDERINGS:
        forward, backward = _ORDERINGS.get(kind, (None, None))
        yield node["left"], node["right"], forward
        yield node["right"], node["left"], backward
    elif kind in _RANGES:
        yield node["input"], node["lower"], operator.ge
        yield node["input"], node["upper"], operator.le
    elif kind in _LISTS or kind == "OPERATOR_COALESCE" or node.get("function_name") in _SEARCHES + _LIST_SEARCHES:
        subject, *others = node["children"]
        yield from ((subject, other, None) for other in others)


def _unwrapped(node: Node) -> Node:
    """Look through what leaves a value as it is, apart from its type or its spelling."""
    if node["type"] == "OPERATOR_CAST":
        return _unwrapped(node["child"])
    if node["type"] == "OPERATOR_COALESCE" or node.get("function_name") in _KEEPING_THE_VALUE:
        return _unwrapped(node["children"][0])
    return node


def _text_of(node: Node) -> str | None:
    """Give a plain constant as text. None for anything else."""
    if node["type"] != "VALUE_CONSTANT" or node["value"]["is_null"]:
        return None
    value = node["value"]["value"]
    if not isinstance(value, str | int | float):
        return None
    sql_type = node["value"]["type"]
    if sql_type["id"] == "DECIMAL":  # DuckDB holds its digits as a whole number
        return f"{Decimal(value).scaleb(-sql_type['type_info']['scale']):f}"
    return str(value)


def _is_number(constant: Node) -> bool:
    return isinstance(constant["value"]["value"], int | float)
