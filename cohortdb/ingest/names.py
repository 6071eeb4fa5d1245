"""A site's name rules, and the overview of what counts as a GTV."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cohortdb.display import Block, Listing, Note, Table
from cohortdb.errors import UsageError
from cohortdb.ingest.roles import LIKE_A_TUMOUR, NameRules, role_of
from cohortdb.store import Connection


@dataclass(frozen=True, repr=False)
class Names(Listing):
    """Each structure name with its role, likely misses first, and the rules in force."""

    rules: Sequence[tuple[str, str, bool]]

    def blocks(self) -> Iterator[Block]:
        yield from super().blocks()
        if self.rules:
            rows = [(dataset, "--gtv" if is_gtv else "--not-gtv", pattern) for dataset, pattern, is_gtv in self.rules]
            yield Table(["dataset", "rule", "pattern"], rows, "Name rules (the last one that matches wins)")
        yield Note("Make a name count with `cohortdb names --gtv REGEX`, or stop one counting with `--not-gtv REGEX`.")


def rules_of(connection: Connection, dataset: str) -> NameRules:
    return connection.rows("SELECT pattern, is_gtv FROM name_rules WHERE dataset = ? ORDER BY rule_id", dataset)


def check_pattern(pattern: str) -> str:
    try:
        if re.match(pattern, ""):
            raise UsageError(f"The pattern '{pattern}' matches every name.")
    except re.error as error:
        raise UsageError(f"'{pattern}' is not a regular expression: {error}.") from None
    return pattern


def set_rules(connection: Connection, dataset: str, rules: NameRules) -> None:
    """Replaces the dataset's rules, and judges every name again."""
    first_id, distinct = (connection.next_id("name_rules", "rule_id"), list(dict.fromkeys(reversed(rules)))[::-1])
    connection.execute("DELETE FROM name_rules WHERE dataset = ?", dataset)
    connection.insert(
        "name_rules",
        [
            {"rule_id": rule_id, "dataset": dataset, "pattern": check_pattern(pattern), "is_gtv": is_gtv}
            for rule_id, (pattern, is_gtv) in enumerate(distinct, first_id)
        ],
    )
    groups = connection.rows(
        "SELECT roi_name, interpreted_type, role, list(structure_id) FROM structures "
        "JOIN structure_sets USING (structure_set_id) JOIN patients USING (pseudonym) WHERE dataset = ? GROUP BY ALL",
        dataset,
    )
    judged = ((role_of(name, kind, distinct), role, ids) for name, kind, role, ids in groups)
    changed = [{"id": each, "new_role": new} for new, old, ids in judged if new != old for each in ids]
    connection.update("UPDATE structures SET role = new_role FROM new_rows WHERE structure_id = id", changed)


def measure_new_gtvs(connection: Connection) -> None:
    """Gives pieces and an ellipsoid to the structures that a name rule or a review has made GTVs."""
    missing = connection.column(
        "SELECT structure_id FROM structures WHERE contour_hash IS NOT NULL "
        "AND structure_id NOT IN (SELECT structure_id FROM ellipsoid_fits) "
        "AND (role IN ('gtv', 'node') OR contour_hash IN (SELECT contour_hash FROM reviews WHERE decision = 'choose'))"
    )
    for start in range(0, len(missing), 500):
        from cohortdb.ingest.measuring import shape_row

        query = (
            "SELECT structure_id, packed FROM (SELECT unnest(?) AS structure_id) "
            "LEFT JOIN contours USING (structure_id)"
        )
        outlines = connection.rows(query, missing[start : start + 500])
        connection.insert("ellipsoid_fits", [{"structure_id": key} | shape_row(packed) for key, packed in outlines])


def list_names(connection: Connection, datasets: Sequence[str]) -> Names:
    table = connection.table(
        """
        SELECT dataset, roi_name, role, count(DISTINCT pseudonym) AS n_patients, count(*) AS n_structures,
            string_agg(DISTINCT interpreted_type, ', ' ORDER BY interpreted_type) AS interpreted_type,
            CASE
                WHEN role = 'other' AND (regexp_matches(roi_name, $2) OR bool_or(interpreted_type = 'GTV'))
                    THEN if(bool_or(n_gtvs = 0), 'likely miss', 'looks like a GTV, but does not count')
                WHEN role = 'union' AND bool_or(n_gtvs = 0) THEN 'likely miss'
                WHEN bool_or('nodal_name' IN flags) THEN 'nodal'
                WHEN max(n_slices) = 0 THEN 'empty'
            END AS hint
        FROM structure_metrics WHERE len($1) = 0 OR dataset IN $1 GROUP BY dataset, roi_name, role
        ORDER BY hint = 'likely miss' IS TRUE DESC, hint LIKE 'looks%' IS TRUE DESC,
            list_position(['gtv', 'union', 'other', 'body'], role), n_patients DESC, roi_name, dataset
        """,
        list(datasets),
        LIKE_A_TUMOUR,
    )
    rules = connection.rows("SELECT dataset, pattern, is_gtv FROM name_rules ORDER BY dataset, rule_id")
    return Names(table, "There are no structures yet.", [rule for rule in rules if not datasets or rule[0] in datasets])
