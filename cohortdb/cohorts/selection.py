"""The SQL behind a stored cohort. Its candidates are everyone in its datasets, each with the outcome of every rule."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import sqlalchemy as sa

from cohortdb.cohorts.definition import Definition
from cohortdb.cohorts.frozen import Frozen
from cohortdb.cohorts.rule import SIZE_RULES, Rule, RuleKey, Unit
from cohortdb.store import Connection, literal
from cohortdb.store.models import StoredCohort
from cohortdb.store.shared_queries import SharedQueries

if TYPE_CHECKING:
    from cohortdb.cohorts.kinds.base import CohortKind

_OPTIONS_THAT_FITS_USE = ("min_size", "max_size", "min_volume", "max_volume", "cancer", "max_mismatch", "volume")


@dataclass(frozen=True)
class Summary:
    """A hash of all that a cohort's fits use, and the number of its members."""

    members_hash: str
    n_members: int


@dataclass(frozen=True)
class Selection:
    """A stored cohort with its rules. A frozen one has the rules that it was frozen with."""

    name: str
    kind: "CohortKind"
    definition: Definition
    rules: Sequence[Rule]
    frozen: Frozen | None
    stored: StoredCohort
    shared: SharedQueries | None = None
    """Given while many cohorts are hashed, which mostly start from the same rows. Never for the SQL of a view."""

    @classmethod
    def of(cls, stored: StoredCohort, definition: Definition, kind: "CohortKind") -> Self:
        """Make the selection of a stored cohort, with today's rules or its frozen ones."""
        rules = kind.rules(definition)
        if stored.frozen is None:
            return cls(stored.cohort, kind, definition, rules, None, stored)
        frozen = Frozen.model_validate_json(stored.frozen)
        masked_labels = {rule.key: rule.masked_label for rule in rules}
        # Their outcomes are stored, so they need no condition.
        frozen_rules = [
            Rule(rule.key, rule.label, sa.null(), is_quiet=rule.is_quiet, masked_label=masked_labels.get(rule.key))
            for rule in frozen.rules
        ]
        definition = replace(definition, plausible_size_mm=frozen.plausible_size_mm)
        return cls(stored.cohort, kind, definition, frozen_rules, frozen, stored)

    def once(self, query: str) -> str:
        """Mark a part of the cohort's SQL that other cohorts may have too."""
        return self.shared.once(query) if self.shared else query

    def candidates(self, connection: Connection) -> str:
        """Give SQL for one row per patient, per lesion, or per group of like registry cases."""
        if not self.frozen and not self.kind.keeps_live_snapshot:
            return self.kind.live_candidates(connection, self)
        types = self.kind.candidate_types(connection, self)
        types |= {rule.column: "BOOLEAN" for rule in self.rules}
        return (
            f"SELECT unnest(json_transform(row_values, {literal(json.dumps(types))})) "
            f"FROM snapshot_rows WHERE cohort = {literal(self.name)}"
        )

    def passes(self, ignored: Collection[str] = ()) -> str:
        """Give SQL for whether a candidate passes every rule whose key is not ignored."""
        return " AND ".join(f"{rule.column} IS TRUE" for rule in self.rules if rule.key not in ignored)

    @property
    def lacks_only_a_size(self) -> str:
        """SQL for whether a candidate has no usable size, and passes every rule that can be judged without one."""
        needing_size = (self.kind.rule_of_having_size, *SIZE_RULES, RuleKey.ONE_PIECE, RuleKey.MISMATCH)
        return f"(passes_{self.kind.rule_of_having_size} IS NOT TRUE AND {self.passes(needing_size) or 'true'})"

    @property
    def in_datasets(self) -> str:
        """SQL for whether a row belongs to one of the cohort's datasets."""
        return f"dataset IN ({', '.join(map(literal, self.definition.datasets))})"

    def store_snapshot(self, connection: Connection, name: str, frozen: Frozen | None = None) -> None:
        """Store the candidates as they are now, under the name of this cohort or of its frozen copy."""
        connection.execute("DELETE FROM snapshot_rows WHERE cohort = ?", name)
        connection.execute(
            "INSERT INTO snapshot_rows BY NAME SELECT ? AS cohort, row_number() OVER () AS position, * "
            f"FROM ({self.kind.snapshot_rows(connection, self, frozen)})",
            name,
        )

    def summary(self, connection: Connection) -> Summary:
        """Count the members, and hash all values that fits use. Some fits drop a rule, so non-members count too."""
        is_member = self.passes()
        # Spelt out, since DuckDB's own JSON for a row changes between releases, which would make all fits stale.
        hashed_values = (*self.kind.fitted_columns, *self.kind.context_columns, is_member)
        fields = [f"""'"":' || coalesce(to_json({value})::VARCHAR, 'null')""" for value in hashed_values]
        rows = f"""
            SELECT '{{' || concat_ws(',', {", ".join(fields)}) || '}}' AS item,
                CASE WHEN {is_member} THEN {self.kind.weight} ELSE 0 END AS n
            FROM ({self.candidates(connection)})
            WHERE {self.passes(self.kind.rules_that_fits_ignore)} OR {self.lacks_only_a_size}
        """
        stored_options = json.loads(self.stored.definition)
        used_options = [stored_options[keyword] for keyword in _OPTIONS_THAT_FITS_USE]
        if stored_options.get("site"):  # the sites set the size at which the fits are truncated
            used_options.append(self.definition.plausible_size_mm)
        if stored_options.get("unit", Unit.PATIENT) != Unit.PATIENT:
            used_options.append(stored_options["unit"])
        options = json.dumps(used_options)
        query = f"SELECT sha256(concat(?, string_agg(item, '' ORDER BY item))), coalesce(sum(n), 0) FROM ({rows})"
        (row,) = connection.rows(query, options)
        return Summary(*row)
