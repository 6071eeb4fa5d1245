"""A site's name rules, and the overview of what counts as a GTV."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from sqlalchemy import delete, func, select, update

from cohortdb import metrics
from cohortdb.display import Block, Listing, Note, Table
from cohortdb.errors import UsageError
from cohortdb.options import Option, Options, Several
from cohortdb.readers.decisions import Verdict
from cohortdb.roles import LIKE_A_TUMOUR, TUMOUR_ROLES, NameRule, NameRules, role_of
from cohortdb.species import species_name
from cohortdb.spelling import flag
from cohortdb.store import Connection, name_rules
from cohortdb.store.connection import Setting
from cohortdb.store.models import (
    Contours,
    EllipsoidFit,
    ListedScan,
    Patient,
    ReviewOutcome,
    Sighting,
    StoredNameRule,
    Structure,
    StructureSet,
)

_OUTLINES_AT_ONCE = 500
_NAMES = """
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
"""


class NameOptions(Options):
    """The rules that `names` stores."""

    gtv: Annotated[Several, Option("Count names that start with this as GTVs.", "REGEX")] = ()
    node: Annotated[
        Several, Option("Count GTVs that contain this, and names that start with it, as lymph nodes.", "REGEX")
    ] = ()
    not_gtv: Annotated[Several, Option("Never count names that contain this as GTVs.", "REGEX")] = ()
    reset: Annotated[bool, Option("Remove the dataset's earlier rules.")] = False

    def rules(self) -> list[NameRule]:
        """Give the rules in the order in which they apply, so that `not_gtv` wins."""
        rules = [NameRule(check_pattern(pattern), is_gtv=True) for pattern in self.gtv]
        rules += [NameRule(check_pattern(pattern), is_gtv=True, is_node=True) for pattern in self.node]
        return rules + [NameRule(check_pattern(pattern), is_gtv=False) for pattern in self.not_gtv]


@dataclass(frozen=True, repr=False)
class Names(Listing):
    """Each structure name with its role, likely misses first, and the rules in force."""

    rules: Sequence[StoredNameRule]

    def blocks(self) -> Iterator[Block]:
        yield from super().blocks()
        if self.rules:
            rows = [(rule.dataset, flag(_option_of(rule)), rule.pattern) for rule in self.rules]
            yield Table(["dataset", "rule", "pattern"], rows, "Name rules (the last one that matches applies)")
        yield Note(
            "To count a name as a GTV, use `cohortdb names --gtv REGEX`. To leave one out, use `--not-gtv REGEX`. To "
            "mark lymph nodes, use `--node REGEX`."
        )


def _option_of(rule: StoredNameRule) -> str:
    if rule.is_node:
        return "node"
    if rule.is_gtv:
        return "gtv"
    return "not_gtv"


def check_pattern(pattern: str) -> str:
    """Refuse a pattern that is no regular expression, or that matches everything."""
    try:
        if re.match(pattern, ""):
            raise UsageError(f"The pattern '{pattern}' matches every name.")
    except re.error as error:
        raise UsageError(f"'{pattern}' is not a regular expression: {error}.") from None
    return pattern


def distinct(rules: NameRules) -> NameRules:
    """Keep only the last of each repeated rule."""
    newest_first = dict.fromkeys(reversed(rules))
    return list(reversed(newest_first))


def set_rules(connection: Connection, dataset: str, rules: NameRules) -> None:
    """Replace a dataset's rules, and judge every name again."""
    name_rules.replace_rules(connection, dataset, distinct(rules))
    _judge_names(connection, dataset, rules)


def judge_again(connection: Connection) -> None:
    """Bring the stored roles and species in line with this code, which may know more names than the last."""
    for dataset in connection.scalars(select(Patient.dataset).distinct()):
        _judge_names(connection, dataset, name_rules.rules_of(connection, dataset))
    measure_new_gtvs(connection)
    for column in (StructureSet.species, Sighting.species):
        for stored in connection.scalars(select(column).distinct()):
            if stored and species_name(stored) != stored:
                connection.run(update(column.class_).where(column == stored).values(species=species_name(stored)))


def _judge_names(connection: Connection, dataset: str, rules: NameRules) -> None:
    facts = (Structure.roi_name, Structure.interpreted_type, Structure.role)
    groups = (
        select(*facts, func.array_agg(Structure.structure_id))
        .join(StructureSet)
        .join(Patient)
        .where(Patient.dataset == dataset)
        .group_by(*facts)
    )
    changed = []
    for roi_name, interpreted_type, old_role, structure_ids in connection.fetch(groups):
        role = role_of(roi_name, interpreted_type, rules)
        if role is not old_role:
            changed += [{"id": structure_id, "new_role": role} for structure_id in structure_ids]
    connection.run_on_rows("UPDATE structures SET role = new_role FROM new_rows WHERE structure_id = id", changed)


def measure_new_gtvs(connection: Connection) -> None:
    """Measure the shape of the structures that a name rule or a review has made GTVs."""
    chosen = select(ReviewOutcome.contour_hash).where(ReviewOutcome.verdict == Verdict.CHOOSE)
    missing = connection.scalars(
        select(Structure.structure_id)
        .where(Structure.contour_hash.is_not(None))
        .where(Structure.structure_set_id.not_in(select(ListedScan.structure_set_id)))
        .where(Structure.structure_id.not_in(select(EllipsoidFit.structure_id)))
        .where(Structure.role.in_(TUMOUR_ROLES) | Structure.contour_hash.in_(chosen))
    )
    if not missing:
        return
    from cohortdb.ingest.measuring import measure_stored_shape  # imports the geometry

    for start in range(0, len(missing), _OUTLINES_AT_ONCE):
        structure_ids = missing[start : start + _OUTLINES_AT_ONCE]
        query = select(Contours.structure_id, Contours.packed).where(Contours.structure_id.in_(structure_ids))
        outlines = dict(connection.fetch(query))
        connection.add(
            [
                EllipsoidFit(structure_id=structure_id, **vars(measure_stored_shape(outlines.get(structure_id))))
                for structure_id in structure_ids
            ]
        )


def measure_changed_metrics(connection: Connection) -> None:
    """Measure all stored GTVs again, if a shape metric was added or changed since they were measured."""
    if connection.setting(Setting.SHAPE_METRICS) != metrics.signature():
        connection.run(delete(EllipsoidFit))
        measure_new_gtvs(connection)
        connection.set(Setting.SHAPE_METRICS, metrics.signature())


def list_names(connection: Connection, datasets: Sequence[str]) -> Names:
    """List the structure names of these datasets, or of all."""
    table = connection.table(_NAMES, list(datasets), LIKE_A_TUMOUR)
    rules = connection.load(select(StoredNameRule).order_by(StoredNameRule.dataset, StoredNameRule.rule_id))
    if datasets:
        rules = [rule for rule in rules if rule.dataset in datasets]
    return Names(table, "There are no structures yet.", rules)
