"""The views `clinical` and `lesion_clinical`, whose columns are whatever the user imported."""

from collections.abc import Sequence
from dataclasses import dataclass

from cohortdb.store.connection import Connection, identifier, literal
from cohortdb.store.views import View, part

KEY_MEANINGS = {
    "dataset": "The dataset that the table was ingested into.",
    "patient_id": "The patient's ID, spelt as in structure_metrics where they have contours.",
}
STRUCTURE_ID = "structure_id"

_IS_OF_PATIENT = "(lesion IS NULL AND scan_time IS NULL)"
_TURN = "precedence * 1000000000::BIGINT + reading_id"


def sole_value(column: str) -> str:
    """Give SQL for an aggregate: the value that all rows share. It is NULL if any row has another, or none."""
    return f"CASE WHEN count({column}) = count(*) AND min({column}) = max({column}) THEN min({column}) END"


# A column that a correction has emptied keeps its earlier type, so that the rules on it still work.
_COLUMNS = f"""
    SELECT arg_max(name, reading_id) FILTER (is_current), lower(name),
        coalesce(
            list(DISTINCT sql_type) FILTER (is_current AND sql_type IS NOT NULL),
            [coalesce(arg_max(sql_type, reading_id), 'VARCHAR')]
        ),
        bool_or(is_identifying), count(*) FILTER (is_current),
        bool_or(has_patient_cells IS NOT false) FILTER (is_current),
        bool_or(has_other_cells IS true) FILTER (is_current)
    FROM (
        SELECT *, reading_id IN (SELECT reading_id FROM {part("current_readings")}) AS is_current
        FROM clinical_columns JOIN readings USING (reading_id)
    )
    LEFT JOIN (
        SELECT reading_id, name, bool_or({_IS_OF_PATIENT}) AS has_patient_cells,
            bool_or(NOT {_IS_OF_PATIENT}) AS has_other_cells
        FROM clinical_values WHERE reading_id IN (SELECT reading_id FROM clinical_values WHERE NOT {_IS_OF_PATIENT})
        GROUP BY ALL
    ) USING (reading_id, name)
    GROUP BY lower(name) HAVING bool_or(is_current AND (len($1) = 0 OR dataset IN $1))
    ORDER BY min([reading_id, position]) FILTER (is_current)
"""
# Each patient's cells are gathered in one list. One aggregate for each column would take gigabytes for a wide table.
# Where several tables have a column, the value of highest precedence counts.
_ROWS = f"""
    WITH cells AS NOT MATERIALIZED (
        SELECT cells.dataset, coalesce(patients.patient_id, cells.patient_id) AS patient_id, number, is_shared, value,
            {_TURN} AS turn
        FROM clinical_values AS cells JOIN ({{columns}}) AS columns(key, number, is_shared) ON key = lower(name)
        LEFT JOIN patients USING (pseudonym)
        WHERE {_IS_OF_PATIENT} AND reading_id IN (SELECT reading_id FROM {part("current_readings")})
    )
    SELECT dataset, patient_id, list(number) AS numbers, list(value) AS texts FROM (
        SELECT dataset, patient_id, number, value FROM cells WHERE NOT is_shared
        UNION ALL SELECT dataset, patient_id, number, arg_max_null(value, turn) FROM cells WHERE is_shared GROUP BY ALL
    ) GROUP BY ALL
"""
# The most specific cell counts, then the one of highest precedence, then the one under the outline's own name.
# If two names of one lesion are left and disagree, the value is unknown.
_LESION_ROWS = f"""
    WITH best_cells AS (
        SELECT structure_id, number, value FROM clinical_values AS cells
        JOIN ({{columns}}) AS columns(key, number) ON key = lower(name)
        JOIN {part("clinical_matches")} AS found ON found.pseudonym = cells.pseudonym
            AND found.lesion IS NOT DISTINCT FROM cells.lesion AND found.scan_time IS NOT DISTINCT FROM cells.scan_time
        WHERE reading_id IN (SELECT reading_id FROM {part("current_readings")})
        QUALIFY 1 = rank() OVER (
            PARTITION BY structure_id, number
            ORDER BY cells.lesion IS NOT NULL AND cells.scan_time IS NOT NULL DESC, {_TURN} DESC,
                cells.lesion IS NOT DISTINCT FROM own_name DESC
        )
    )
    SELECT structure_id, list(number) AS numbers, list(value) AS texts FROM (
        SELECT structure_id, number, {sole_value("value")} AS value FROM best_cells GROUP BY structure_id, number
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
    is_of_patients: bool
    """Whether a table gives it for whole patients. Only then is it in the view `clinical`."""
    is_of_lesions: bool
    """Whether a table gives it for single lesions or visits."""

    @property
    def is_text(self) -> bool:
        return self.sql_type == "VARCHAR"


def clinical_columns(connection: Connection, datasets: Sequence[str] = ()) -> list[Column]:
    """List the columns of the clinical tables that count, in these datasets or in all."""
    rows = connection.rows(_COLUMNS, list(datasets))
    return [Column(name, key, _common_type(set(types)), *facts) for name, key, types, *facts in rows]


def clinical_views(connection: Connection) -> list[View]:
    """Build both views from today's columns, in the order in which to create them."""
    columns = clinical_columns(connection)
    return [_patient_view([column for column in columns if column.is_of_patients]), _lesion_view(columns)]


def _patient_view(columns: Sequence[Column]) -> View:
    selected = list(KEY_MEANINGS)
    numbered = []
    for number, column in enumerate(columns):
        selected.append(f"{_listed_value(number, column)} AS {identifier(column.name)}")
        numbered.append(f"({literal(column.key)}, {number}, {column.n_tables > 1})")
    query = _NO_ROWS
    if columns:
        rows = _ROWS.replace("{columns}", f"VALUES {', '.join(numbered)}")
        query = f"SELECT {', '.join(selected)} FROM ({rows}) AS cells"
    meanings = KEY_MEANINGS | {column.name: "Imported from a clinical table." for column in columns}
    return View("clinical", "One row per patient in an imported clinical table.", query, meanings)


def _lesion_view(columns: Sequence[Column]) -> View:
    selected = ["patients.dataset", "patients.patient_id", "outlines.structure_id"]
    meanings = KEY_MEANINGS | {STRUCTURE_ID: "The outline, as in structure_metrics."}
    numbered = []
    for number, column in enumerate(columns):
        if column.key == STRUCTURE_ID:
            continue
        value = f"clinical.{identifier(column.name)}" if column.is_of_patients else "NULL"
        if column.is_of_lesions:
            has_own = f"list_contains(cells.numbers, {number})"
            value = f"CASE WHEN {has_own} THEN {_listed_value(number, column)} ELSE {value} END"
            numbered.append(f"({literal(column.key)}, {number})")
        selected.append(f"{value} AS {identifier(column.name)}")
        meanings[column.name] = "Imported: the value for this lesion and scan or, if there is none, for the patient."
    query = f"""
        SELECT {", ".join(selected)} FROM lesion_outlines AS outlines JOIN patients USING (pseudonym)
        LEFT JOIN clinical ON clinical.dataset = patients.dataset AND clinical.patient_id = patients.patient_id
    """
    if numbered:
        rows = _LESION_ROWS.replace("{columns}", f"VALUES {', '.join(numbered)}")
        query += f"LEFT JOIN ({rows}) AS cells ON cells.structure_id = outlines.structure_id"
    return View("lesion_clinical", "One row per outline of a lesion, with all clinical columns.", query, meanings)


def _listed_value(number: int, column: Column) -> str:
    return f"cells.texts[list_position(cells.numbers, {number})]::{column.sql_type}"


def _common_type(types: set[str]) -> str:
    if len(types) == 1:
        return types.pop()
    if types == {"BIGINT", "DOUBLE"}:
        return "DOUBLE"
    return "VARCHAR"
