"""The `clinical` view, whose columns are whatever the user imported."""

from cohortdb.store.connection import Connection, identifier, literal
from cohortdb.store.views import View

# A corrected file replaces the one at its path. Across files, the newest value for a patient and column counts.
_CELLS = """
    FROM clinical_values SEMI JOIN (
        SELECT max(file_id) AS file_id FROM sightings JOIN imports USING (import_id)
        WHERE kind = 'clinical' GROUP BY dataset, path
    ) USING (file_id)
"""


def clinical_view(connection: Connection) -> View:
    columns = connection.rows(
        f"SELECT arg_max(name, file_id), lower(name), list(DISTINCT sql_type) FILTER (value IS NOT NULL) {_CELLS} "
        "GROUP BY lower(name) ORDER BY min([file_id, position])"
    )
    selected = "".join(
        ", (arg_max_null(value, file_id) FILTER (lower(name) = "
        f"{literal(key)}))::{_common(types)} AS {identifier(name)}"
        for name, key, types in columns
    )
    query = (
        f"SELECT cells.dataset, coalesce(patients.patient_id, cells.patient_id) AS patient_id{selected} "
        f"FROM ({_CELLS}) AS cells LEFT JOIN patients USING (pseudonym) GROUP BY 1, 2"
    )
    meanings = {
        "dataset": "The label that the table was ingested under.",
        "patient_id": "The patient's ID, spelt as in structure_metrics where they have contours.",
    }
    imported = {name: "Imported from a clinical table." for name, *_ in columns}
    return View("clinical", "One row per patient in an imported clinical table.", query, meanings | imported)


def _common(types: list[str] | None) -> str:
    kinds = set(types or ["VARCHAR"])
    return kinds.pop() if len(kinds) == 1 else "DOUBLE" if kinds == {"BIGINT", "DOUBLE"} else "VARCHAR"
