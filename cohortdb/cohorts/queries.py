"""The SQL behind a cohort. Its candidates are everyone in its datasets, each with the outcome of every rule."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cohortdb.cohorts import conditions
from cohortdb.cohorts.definition import Definition
from cohortdb.cohorts.frozen import Frozen, FrozenRule
from cohortdb.cohorts.rules import Rule
from cohortdb.store import Connection, identifier, literal
from cohortdb.store.views import View, fixed_views, part, read_sql
from cohortdb.store.views.clinical import KEY_MEANINGS, clinical_columns

SIZE_RULES = ("min_size", "max_size", "min_volume", "max_volume")
FITTED_VALUES: tuple[str, ...] = (
    "contour_hash", "volume_cm3", "contour_volume_cm3", "reference_volume_cm3", "max_diameter_mm",
    "max_in_plane_diameter_mm", "ellipsoid_a_mm", "ellipsoid_b_mm", "ellipsoid_c_mm",
)  # fmt: skip
_CELL_TYPES = {
    "binning": "INTEGER",
    "size_low_mm": "DOUBLE",
    "size_high_mm": "DOUBLE",
    "size_limit_mm": "DOUBLE",
    "age_low": "SMALLINT",
    "age_high": "SMALLINT",
}
_CELL_TOTALS = {"n_cases": "BIGINT", "first_year": "SMALLINT", "last_year": "SMALLINT"}


@dataclass(frozen=True)
class Queries:
    name: str
    definition: Definition
    rules: Sequence[Rule]
    frozen: Frozen | None = None

    @property
    def is_frozen(self) -> bool:
        return self.frozen is not None

    @property
    def has_snapshot(self) -> bool:
        return self.is_frozen or self.definition.kind == "registry"

    @property
    def base(self) -> View:
        return fixed_views()["structure_metrics" if self.definition.kind == "contours" else "registry_cases"]

    def candidates(self, connection: Connection) -> str:
        """One row per patient, or per group of like registry cases."""
        return self._from_snapshot(connection) if self.has_snapshot else self._patients()

    def freeze(self, connection: Connection) -> Frozen:
        """Describe today's rules and columns. An identifying column is kept only if a rule uses it."""
        rules = [FrozenRule(key=rule.key, label=rule.label, is_quiet=rule.is_quiet) for rule in self.rules]
        if self.definition.kind == "registry":
            return Frozen(rules=rules, largest_size_mm=self.definition.largest_size_mm)
        used = {name.lower() for where in self.definition.where for name in conditions.column_names(where)}
        clinical = {
            column.name: column.sql_type
            for column in clinical_columns(connection, self.definition.datasets)
            if not column.is_identifying or column.key in used
        }
        return Frozen(rules=rules, columns=_column_types(connection), clinical_columns=clinical)

    def take_snapshot(self, connection: Connection, clinical_columns: Sequence[str] = ()) -> None:
        """Store the candidates as they are now, with their values in these clinical columns."""
        if self.definition.kind == "contours":
            rows = f"""
                SELECT pseudonym, to_json(candidate) AS row_values, clinical_values
                FROM ({self._patients()}) AS candidate
                LEFT JOIN ({clinical_as_json(clinical_columns)}) USING (dataset, patient_id)
            """
        else:
            rows = f"SELECT to_json(candidate) AS row_values FROM ({self._cells()}) AS candidate"
        connection.execute("DELETE FROM snapshot_rows WHERE cohort = ?", self.name)
        connection.execute(
            f"INSERT INTO snapshot_rows BY NAME SELECT ? AS cohort, row_number() OVER () AS position, * FROM ({rows})",
            self.name,
        )

    def views(self, connection: Connection) -> Iterator[View]:
        """Give the cohort's views. A frozen registry cohort keeps counts rather than cases, so it has none."""
        meaning = f"One row per member of the cohort, with the columns of {self.base.name}."
        if self.definition.kind == "contours":
            query = f"SELECT {', '.join(self.base.columns)} FROM ({self.candidates(connection)}) WHERE {self._passes()}"
            yield View(f"cohort_{self.name}", meaning, query, self.base.columns)
        elif not self.frozen:
            passes = " AND ".join(f"({rule.condition})" for rule in self.rules)
            query = f"SELECT * FROM registry_cases WHERE {self._in_datasets()} AND {passes}"
            yield View(f"cohort_{self.name}", meaning, query, self.base.columns)
        if self.frozen and self.frozen.clinical_columns:
            columns = self.frozen.clinical_columns
            query = (
                "SELECT row_values ->> 'dataset' AS dataset, row_values ->> 'patient_id' AS patient_id, "
                f"unnest(json_transform(clinical_values, {literal(json.dumps(columns))})) "
                f"FROM snapshot_rows WHERE cohort = {literal(self.name)} AND clinical_values IS NOT NULL"
            )
            meanings = KEY_MEANINGS | dict.fromkeys(columns, "The clinical value when the cohort was frozen.")
            yield View(f"clinical_{self.name}", "One row per candidate in a clinical table.", query, meanings)

    def summary(self, connection: Connection) -> tuple[str, int]:
        """A hash of all that the fits use, and the number of members.

        Beside the members, the fits look at those whom only the mismatch or the age rule leaves out.
        """
        if self.definition.kind == "contours":
            values, weight, is_used = FITTED_VALUES, "1", self._passes("mismatch")
        else:
            values, weight, is_used = ((*list(_CELL_TYPES)[1:], "n_cases"), "n_cases", self._passes("age", *SIZE_RULES))
        # Spelt out, since DuckDB's own JSON for a row changes between releases, which would make all fits stale.
        fields = [f"""'"":' || coalesce(to_json({value})::VARCHAR, 'null')""" for value in (*values, self._passes())]
        ((digest, n_members),) = connection.rows(
            f"SELECT sha256(concat(?, string_agg(item, '' ORDER BY item))), coalesce(sum(n), 0) FROM ("
            f"  SELECT '{{' || concat_ws(',', {', '.join(fields)}) || '}}' AS item, "
            f"if({self._passes()}, {weight}, 0) AS n"
            f"  FROM ({self.candidates(connection)}) WHERE {is_used})",
            json.dumps([getattr(self.definition, name) for name in (*SIZE_RULES, "cancer", "max_mismatch", "volume")]),
        )
        return digest, n_members

    def _passes(self, *ignored: str) -> str:
        return " AND ".join(f"{rule.column} IS TRUE" for rule in self.rules if rule.key not in ignored)

    def _in_datasets(self) -> str:
        return f"dataset IN ({', '.join(map(literal, self.definition.datasets))})"

    def _everyone(self) -> str:
        if len(self.definition.datasets) == 1:
            return f"FROM {part('current_patients')} WHERE {self._in_datasets()}"
        datasets = ", ".join(map(literal, self.definition.datasets))
        return read_sql(Path(__file__).with_name("pooled_patients.sql")).replace("$datasets", f"({datasets})")

    def _patients(self) -> str:
        by_reference = (
            "REPLACE (reference_volume_cm3 AS volume_cm3, "
            "abs(ellipsoid_volume_cm3 - reference_volume_cm3) / reference_volume_cm3 AS ellipsoid_mismatch)"
        )
        outcomes = ", ".join(f"{r.condition} AS {r.column}, ({r.value})::VARCHAR AS value_{r.key}" for r in self.rules)
        return f"""
            SELECT dataset, patient_id, pseudonym, structure_metrics.* EXCLUDE (dataset, patient_id, pseudonym),
                {outcomes}
            FROM ({self._everyone()}) AS pooled
            LEFT JOIN (
                SELECT * {by_reference if self.definition.volume == "reference" else ""}
                FROM structure_metrics WHERE is_chosen
            ) AS structure_metrics USING (dataset, patient_id, pseudonym)
            {"LEFT JOIN clinical USING (dataset, patient_id)" if self.definition.where else ""}
        """

    def _cells(self) -> str:
        """Sizes and ages are kept only where a fit can use them, so that millions of cases make few rows.

        `binning` tells apart the ways in which sizes were grouped: each table, whole millimetres, and coarse codes.
        """
        outcomes = ", ".join(f"{rule.condition} AS {rule.column}" for rule in self.rules)
        details = ", ".join(f"if({self._passes('age', *SIZE_RULES)}, {name}, NULL) AS {name}" for name in _CELL_TYPES)
        return f"""
            SELECT {details}, {", ".join(rule.column for rule in self.rules)},
                sum(n_cases)::BIGINT AS n_cases, min(year_low) AS first_year, max(year_high) AS last_year
            FROM (
                SELECT *, {outcomes},
                    CASE WHEN size_item = 'table' THEN file_id WHEN size_status = 'exact' THEN 0 ELSE -1 END AS binning
                FROM registry_cases WHERE {self._in_datasets()}
            ) GROUP BY ALL
        """

    def _from_snapshot(self, connection: Connection) -> str:
        types = _CELL_TYPES | _CELL_TOTALS
        if self.definition.kind == "contours":
            assert self.frozen
            types = _column_types(connection) | self.frozen.columns  # a column that is new since then is NULL
            types |= {f"value_{rule.key}": "VARCHAR" for rule in self.rules}
        structure = json.dumps(types | {rule.column: "BOOLEAN" for rule in self.rules})
        return (
            f"SELECT unnest(json_transform(row_values, {literal(structure)})) "
            f"FROM snapshot_rows WHERE cohort = {literal(self.name)}"
        )


def clinical_as_json(columns: Sequence[str]) -> str:
    """Give SQL for each patient's values in these clinical columns, as one JSON object."""
    values = f"to_json(struct_pack({', '.join(map(identifier, columns))}))" if columns else "NULL"
    return f"SELECT dataset, patient_id, {values}::VARCHAR AS clinical_values FROM clinical"


def _column_types(connection: Connection) -> dict[str, str]:
    return {name: sql_type for name, sql_type, *_ in connection.rows("DESCRIBE structure_metrics")}
