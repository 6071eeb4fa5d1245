"""A definition as a list of rules, each a SQL condition that is true, false or NULL. A new rule is one more entry."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cohortdb.cancers import CANCERS
from cohortdb.cohorts import conditions
from cohortdb.cohorts.definition import Definition, span_text
from cohortdb.cohorts.frozen import Frozen
from cohortdb.species import COMMON, UNKNOWN
from cohortdb.store import identifier, literal
from cohortdb.store.views import read_sql


@dataclass(frozen=True)
class Rule:
    """`value` is SQL for what the rule looks at. A quiet rule is shown only when it leaves someone out."""

    key: str
    label: str
    condition: str
    value: str = "NULL"
    is_quiet: bool = False
    masked_label: str | None = None

    @property
    def column(self) -> str:
        return f"passes_{self.key}"

    def shown(self, *, identified: bool) -> str:
        return self.label if identified else self.masked_label or self.label


def rules_of(definition: Definition) -> list[Rule]:
    own = list(_where_rules(definition))
    if definition.kind == "registry":
        return [*_same_file_rule(definition), *_registry_rules(definition, own)]
    has_gtv, *others = _contour_rules(definition, own)
    return [has_gtv, *_same_patient_rule(definition, [has_gtv, *others]), *others]


def frozen_rules(definition: Definition, frozen: Frozen) -> list[Rule]:
    """Give the rules that a cohort was frozen with. Their outcomes are stored, so they need no condition."""
    typed_by_user = [*_where_rules(definition), _species_rule(definition)]
    masked = {rule.key: rule.masked_label for rule in typed_by_user}
    return [
        Rule(rule.key, rule.label, "NULL", is_quiet=rule.is_quiet, masked_label=masked.get(rule.key))
        for rule in frozen.rules
    ]


def _same_patient_rule(d: Definition, rules: list[Rule]) -> Iterator[Rule]:
    """Count once a patient who is in several pooled datasets.

    The record that counts is one that a review excluded, else the one that passes most rules.
    """
    if len(d.datasets) > 1:
        n_passed = " + ".join(f"(({rule.condition}) IS TRUE)::INTEGER" for rule in rules)
        order = f"structure_metrics.review IS NOT DISTINCT FROM 'exclude' DESC, {n_passed} DESC, pooled.dataset"
        condition = f"row_number() OVER (PARTITION BY pooled.person ORDER BY {order}) = 1"
        yield Rule("counted_once", "Not counted in another dataset", condition, is_quiet=True)


def _same_file_rule(d: Definition) -> Iterator[Rule]:
    """Count once a registry file that is in several pooled datasets."""
    if len(d.datasets) > 1:
        datasets = ", ".join(map(literal, d.datasets))
        copies = read_sql(Path(__file__).with_name("pooled_copies.sql")).replace("$datasets", f"({datasets})")
        yield Rule("counted_once", "Not counted in another dataset", f"file_id NOT IN ({copies})", is_quiet=True)


def size_bounds_mm(definition: Definition) -> tuple[float, float]:
    """The continuous range of the whole millimetres that a registry cohort admits."""
    low, high = math.ceil(definition.min_size or 0), definition.largest_size_mm
    return low - 0.5 if low > 1 else 0.0, math.floor(high) + 0.5 if high else math.inf


def _contour_rules(d: Definition, where: list[Rule]) -> Iterator[Rule]:
    def at(key: str, label: str, column: str, test: str, *, is_quiet: bool = False) -> Rule:
        return Rule(key, label, f"structure_metrics.{column} {test}", f"structure_metrics.{column}", is_quiet)

    yield Rule("gtv", "Has a GTV", "structure_metrics.structure_id IS NOT NULL", "structure_metrics.roi_name")
    yield _species_rule(d)
    if d.years:
        first, last = d.years
        yield at(
            "years",
            f"Imaged in {span_text(d.years)}",
            "study_date",
            f"BETWEEN '{first:04}-01-01' AND '{last:04}-12-31'",
        )
    yield from where
    if d.single_gtv:
        value = "structure_metrics.n_gtvs || CASE WHEN has_gtv_union THEN ' and a union' ELSE '' END"
        yield Rule("single_gtv", "Single GTV", "structure_metrics.n_gtvs = 1 AND NOT has_gtv_union", value)
    if d.one_piece is not False:
        yield at("one_piece", "In one piece", "n_pieces", "= 1")
    yield at("review", "Not excluded in review", "review", "IS DISTINCT FROM 'exclude'", is_quiet=True)
    by_reference = d.volume == "reference"
    label = "Has a planning-system volume" if by_reference else "Has a volume"
    yield at("measured", label, "volume_cm3", "> 0", is_quiet=not by_reference)
    if d.max_mismatch is not None:
        label = f"Ellipsoid mismatch at most {100 * d.max_mismatch:g}%"
        yield at("mismatch", label, "ellipsoid_mismatch", f"<= {d.max_mismatch:.17e}")
    if d.min_size:
        yield at("min_size", f"Diameter at least {d.min_size:g} mm", "max_diameter_mm", f">= {d.min_size:.17e}")
    if d.max_size:
        yield at("max_size", f"Diameter at most {d.max_size:g} mm", "max_diameter_mm", f"<= {d.max_size:.17e}")
    if d.min_volume:
        yield at("min_volume", f"Volume at least {d.min_volume:g} cm³", "volume_cm3", f">= {d.min_volume:.17e}")
    if d.max_volume:
        yield at("max_volume", f"Volume under {d.max_volume:g} cm³", "volume_cm3", f"< {d.max_volume:.17e}")


def _species_rule(d: Definition) -> Rule:
    value, names = (f"coalesce(structure_metrics.species, '{UNKNOWN}')", d.species or (d.sole_species or UNKNOWN,))
    condition = f"{value} IN ({', '.join(map(literal, names))})"
    label, masked = (f"Species {' or '.join(each)}" for each in (names, [n if n in COMMON else "…" for n in names]))
    return Rule("species", label, condition, value, not d.species, masked)


def _registry_rules(d: Definition, where: list[Rule]) -> Iterator[Rule]:
    if d.cancer:
        condition = (
            f"CASE WHEN cancer = '{d.cancer}' THEN true WHEN possible_cancer IN ('{d.cancer}', "
            "'any') THEN NULL ELSE false END"
        )
        yield Rule("cancer", CANCERS[d.cancer].title, condition)
    if d.sex:
        yield Rule("sex", d.sex.capitalize(), f"sex = '{d.sex}'")
    if d.age:
        yield Rule("age", f"Aged {span_text(d.age)}", _within("age_low", "coalesce(age_high, 9999)", *d.age))
    if d.years:
        yield Rule("years", f"Diagnosed in {span_text(d.years)}", _within("year_low", "year_high", *d.years))
    yield from where
    usable = "size_low_mm < 988.5 AND coalesce(size_high_mm <= size_limit_mm + 0.5, true)"
    yield Rule("sized", "Has a usable size", f"nullif({usable}, false)")
    low, high = size_bounds_mm(d)
    if low:
        yield Rule("min_size", f"Size at least {math.ceil(low)} mm", _within("size_low_mm", "size_high_mm", low, None))
    if high < math.inf:
        # "Over 50 mm" lies within any limit that no plausible tumour exceeds.
        plausible = CANCERS[d.cancer].largest_plausible_mm if d.cancer else 200
        top = f"coalesce(size_high_mm, greatest(size_low_mm + 1, {plausible + 0.5}))"
        label = f"Size at most {math.floor(high)} mm" + ("" if d.max_size else " (the largest plausible)")
        yield Rule("max_size", label, _within("size_low_mm", top, None, high))


def _within(low: str, high: str, first: float | None, last: float | None) -> str:
    """True for a range inside the limits, false for one outside, and NULL for one that straddles them."""
    if first is None:  # sizes are continuous, so ranges that only touch are apart
        inside, outside = f"{high} <= {last}", f"{low} >= {last}"
    elif last is None:
        inside, outside = f"{low} >= {first}", f"{high} <= {first}"
    else:
        inside, outside = f"{low} >= {first} AND {high} <= {last}", f"{high} < {first} OR {low} > {last}"
    return f"CASE WHEN {inside} THEN true WHEN {outside} THEN false END"


def _where_rules(d: Definition) -> Iterator[Rule]:
    for number, condition in enumerate(d.where, 1):
        label, masked = (f"Where {conditions.readable(each)}" for each in (condition, conditions.masked(condition)))
        names = (
            []
            if re.search(r"(?i)\bSELECT\b|\b(clinical|structure_metrics)\.", condition)
            else conditions.column_names(condition)
        )
        shown = ", ".join(f"{literal(name + ' = ')} || coalesce({identifier(name)}::VARCHAR, 'NULL')" for name in names)
        value = f"concat_ws(', ', {shown})" if names else "NULL"
        yield Rule(f"where_{number}", label, f"({condition})::BOOLEAN", value, masked_label=masked)
