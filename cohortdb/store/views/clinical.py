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
        bool_or(is_identifying), count(*) FILTER (is_current)
    FROM (
        SELECT *, reading_id IN (SELECT reading_id FROM {part("current_readings")}) AS is_current
        FROM clinical_columns JOIN readings USING (reading_id)
    )
    GROUP BY lower(name) HAVING bool_or(is_current AND (len($1) = 0 OR dataset IN $1))
    ORDER BY min([reading_id, position]) FILTER (is_current)
"""
# Each patient's cells are gathered in one list. One aggregate for each column would take gigabytes for a wide table.
# Where several tables have a column, the value of highest precedence counts.
_ROWS = f"""
    WITH cells AS NOT MATERIALIZED (
        SELECT cells.dataset, coalesce(patients.patient_id, cells.patient_id) AS patient_id, number, is_shared, value,
            precedence * 1000000000::BIGINT + reading_id AS turn
        FROM clinical_values AS cells JOIN ({{columns}}) AS columns(key, number, is_shared) ON key = lower(name)
        LEFT JOIN patients USING (pseudonym)
        WHERE reading_id IN (SELECT reading_id FROM {part("current_readings")})
    )
    SELECT dataset, patient_id, list(number) AS numbers, list(value) AS texts FROM (
        SELECT dataset, patient_id, number, value FROM cells WHERE NOT is_shared
        UNION ALL SELECT dataset, patient_id, number, arg_max_null(value, turn) FROM cells WHERE is_shared GROUP BY ALL
    ) GROUP BY ALL
"""
_NO_ROWS = "SELECT dataset, patient_id FROM clinical_values WHERE false"


@dataclass(frozen=True)
class Column:
    """An imported column. `key` is its name in lower case, by which the tables that have it are put together."""

    name: str
    key: str
    sql_type: str
    is_identifying: bool
    n_tables: int

    @property
    def is_text(self) -> bool:
        return self.sql_type == "VARCHAR"


def clinical_columns(connection: Connection, datasets: Sequence[str] = ()) -> list[Column]:
    """List the columns of the clinical tables that count, in these datasets or in all."""
    return [
        Column(name, key, _common_type(set(types)), is_identifying, n_tables)
        for name, key, types, is_identifying, n_tables in connection.rows(_COLUMNS, list(datasets))
    ]


def clinical_view(connection: Connection) -> View:
    """Build the view from today's columns."""
    columns = clinical_columns(connection)
    selected = list(KEY_MEANINGS)
    numbered = []
    for number, column in enumerate(columns):
        selected.append(f"texts[list_position(numbers, {number})]::{column.sql_type} AS {identifier(column.name)}")
        numbered.append(f"({literal(column.key)}, {number}, {column.n_tables > 1})")
    query = _NO_ROWS
    if columns:
        rows = _ROWS.replace("{columns}", f"VALUES {', '.join(numbered)}")
        query = f"SELECT {', '.join(selected)} FROM ({rows}) AS patient_cells"
    meanings = KEY_MEANINGS | {column.name: "Imported from a clinical table." for column in columns}
    return View("clinical", "One row per patient in an imported clinical table.", query, meanings)


def _common_type(types: set[str]) -> str:
    if len(types) == 1:
        return types.pop()
    if types == {"BIGINT", "DOUBLE"}:
        return "DOUBLE"
    return "VARCHAR"
