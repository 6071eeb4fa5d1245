"""The `clinical` view, whose columns are whatever the user imported."""

from collections.abc import Sequence
from dataclasses import dataclass

from cohortdb.store.connection import Connection, identifier, literal
from cohortdb.store.views import View, part

KEY_MEANINGS = {
    "dataset": "The label that the table was ingested under.",
    "patient_id": "The patient's ID, spelt as in structure_metrics where they have contours.",
}

# A column that a correction has emptied keeps its earlier type, so that the rules on it still work.
_COLUMNS = f"""
    SELECT arg_max(name, reading_id) FILTER (is_current), lower(name),
        coalesce(
            list(DISTINCT sql_type) FILTER (is_current AND sql_type IS NOT NULL),
            [coalesce(arg_max(sql_type, reading_id), 'VARCHAR')]
        ),
        bool_or(is_identifying)
    FROM (
        SELECT *, reading_id IN (SELECT reading_id FROM {part("current_readings")}) AS is_current
        FROM clinical_columns JOIN readings USING (reading_id)
    )
    GROUP BY lower(name) HAVING bool_or(is_current AND (len($1) = 0 OR dataset IN $1))
    ORDER BY min([reading_id, position]) FILTER (is_current)
"""


@dataclass(frozen=True)
class Column:
    """An imported column. `key` is its name in lower case, by which the tables that have it are put together."""

    name: str
    key: str
    sql_type: str
    is_identifying: bool


def clinical_columns(connection: Connection, datasets: Sequence[str] = ()) -> list[Column]:
    """List the columns of the clinical tables that count, in these datasets or in all."""
    return [
        Column(name, key, _common_type(set(types)), is_identifying)
        for name, key, types, is_identifying in connection.rows(_COLUMNS, list(datasets))
    ]


def clinical_view(connection: Connection) -> View:
    """Build the view from today's columns. Where tables disagree, the value of highest precedence counts."""
    selected = ["cells.dataset", "coalesce(patients.patient_id, cells.patient_id) AS patient_id"]
    meanings = dict(KEY_MEANINGS)
    for column in clinical_columns(connection):
        value = f"arg_max_null(value, turn) FILTER (lower(name) = {literal(column.key)})"
        selected.append(f"({value})::{column.sql_type} AS {identifier(column.name)}")
        meanings[column.name] = "Imported from a clinical table."
    query = f"""
        SELECT {", ".join(selected)}
        FROM (
            SELECT *, precedence * 1000000000::BIGINT + reading_id AS turn FROM clinical_values
            WHERE reading_id IN (SELECT reading_id FROM {part("current_readings")})
        ) AS cells
        LEFT JOIN patients USING (pseudonym) GROUP BY 1, 2
    """
    return View("clinical", "One row per patient in an imported clinical table.", query, meanings)


def _common_type(types: set[str]) -> str:
    if len(types) == 1:
        return types.pop()
    if types == {"BIGINT", "DOUBLE"}:
        return "DOUBLE"
    return "VARCHAR"
