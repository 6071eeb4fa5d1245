"""The SQL behind a cohort. Its candidates are everyone in its datasets, each with the outcome of every rule."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from cohortdb.cohorts.definition import Definition
from cohortdb.cohorts.rules import Rule
from cohortdb.store import Connection, literal
from cohortdb.store.views import View, fixed_views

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

    @property
    def is_frozen(self) -> bool:
        return "@" in self.name

    @property
    def has_snapshot(self) -> bool:
        return self.is_frozen or self.definition.kind == "registry"

    @property
    def base(self) -> View:
        return fixed_views()["structure_metrics" if self.definition.kind == "contours" else "registry_cases"]

    def candidates(self, connection: Connection) -> str:
        """One row per patient, or per group of like registry cases."""
        return self._from_snapshot(connection) if self.has_snapshot else self._patients()

    def take_snapshot(self, connection: Connection) -> None:
        """Stores the candidates as they are now."""
        pseudonym, query = (
            ("pseudonym", self._patients()) if self.definition.kind == "contours" else ("NULL", self._cells())
        )
        connection.execute("DELETE FROM snapshot_rows WHERE cohort = ?", self.name)
        connection.execute(
            f"INSERT INTO snapshot_rows SELECT ?, row_number() OVER (), {pseudonym}, "
            f"to_json(candidate) FROM ({query}) AS candidate",
            self.name,
        )

    def view(self, connection: Connection) -> View | None:
        """A frozen registry cohort keeps counts rather than cases, so it has no view."""
        if self.definition.kind == "contours":
            query = f"SELECT {', '.join(self.base.columns)} FROM ({self.candidates(connection)}) WHERE {self._passes()}"
        elif self.is_frozen:
            return None
        else:
            conditions = " AND ".join(f"({rule.condition})" for rule in self.rules)
            query = f"SELECT * FROM registry_cases WHERE {self._in_datasets()} AND {conditions}"
        meaning = f"One row per member of the cohort, with the columns of {self.base.name}."
        return View(f"cohort_{self.name}", meaning, query, self.base.columns)

    def summary(self, connection: Connection) -> tuple[str, int]:
        """A hash of all that the fits use, and the number of members.

        Beside the members, the fits look at those whom only the mismatch or the age rule leaves out.
        """
        if self.definition.kind == "contours":
            values, weight, is_used = FITTED_VALUES, "1", self._passes("mismatch")
        else:
            values, weight, is_used = ((*list(_CELL_TYPES)[1:], "n_cases"), "n_cases", self._passes("age", *SIZE_RULES))
        ((digest, n_members),) = connection.rows(
            f"SELECT sha256(concat(?, string_agg(item, '' ORDER BY item))), coalesce(sum(n), 0) FROM ("
            f"  SELECT to_json(row({', '.join(values)}, {self._passes()}))::VARCHAR AS item, "
            f"if({self._passes()}, {weight}, 0) AS n"
            f"  FROM ({self.candidates(connection)}) WHERE {is_used})",
            json.dumps([getattr(self.definition, name) for name in (*SIZE_RULES, "cancer", "max_mismatch", "volume")]),
        )
        return digest, n_members

    def _passes(self, *ignored: str) -> str:
        return " AND ".join(f"{rule.column} IS TRUE" for rule in self.rules if rule.key not in ignored)

    def _in_datasets(self) -> str:
        return f"dataset IN ({', '.join(map(literal, self.definition.datasets))})"

    def _patients(self) -> str:
        by_reference = (
            "REPLACE (reference_volume_cm3 AS volume_cm3, "
            "abs(ellipsoid_volume_cm3 - reference_volume_cm3) / reference_volume_cm3 AS ellipsoid_mismatch)"
        )
        outcomes = ", ".join(f"{r.condition} AS {r.column}, ({r.value})::VARCHAR AS value_{r.key}" for r in self.rules)
        return f"""
            SELECT dataset, patient_id, pseudonym, structure_metrics.* EXCLUDE (dataset, patient_id, pseudonym),
                {outcomes}
            FROM (FROM patients WHERE {self._in_datasets()})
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
            types = {name: kind for name, kind, *_ in connection.rows("DESCRIBE structure_metrics")}
            types |= {f"value_{rule.key}": "VARCHAR" for rule in self.rules}
        structure = json.dumps(types | {rule.column: "BOOLEAN" for rule in self.rules})
        return (
            f"SELECT unnest(json_transform(row_values, {literal(structure)})) "
            f"FROM snapshot_rows WHERE cohort = {literal(self.name)}"
        )
