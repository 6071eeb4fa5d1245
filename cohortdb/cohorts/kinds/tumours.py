"""Cohorts of measured tumours: one candidate for each patient, or for each lesion."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import sqlalchemy as sa

from cohortdb.cohorts import age_and_sex, conditions
from cohortdb.cohorts.columns import as_sql, tumour
from cohortdb.cohorts.criteria import Age, HasVolume, LesionChoice, Sex, Species, Where
from cohortdb.cohorts.definition import Definition
from cohortdb.cohorts.frozen import Frozen
from cohortdb.cohorts.kinds import clinical_values, measuring_text
from cohortdb.cohorts.kinds.base import CohortKind
from cohortdb.cohorts.kinds.tumour_rows import CHOICE_TYPES, LESION_TYPES, tumour_rows
from cohortdb.cohorts.member_table import COURSE
from cohortdb.cohorts.rule import SIZE_RULES, KindName, Rule, RuleKey, Unit
from cohortdb.cohorts.selection import Selection
from cohortdb.display import counted, joined, listed
from cohortdb.errors import UsageError
from cohortdb.file_kinds import FileKind, MeasuredFrom
from cohortdb.flags import Flag
from cohortdb.readers.decisions import Verdict
from cohortdb.species import UNKNOWN
from cohortdb.spelling import spelt
from cohortdb.store import Connection, identifier, literal
from cohortdb.store.views import View, fixed_views, part, read_sql
from cohortdb.store.views.clinical import clinical_columns

if TYPE_CHECKING:
    import pandas as pd

    from cohortdb.cohorts.cohort import Cohort
    from cohortdb.stats import Sample

_NAMES_SHOWN = 40


class TumourKind(CohortKind):
    name = KindName.CONTOURS
    file_kind = FileKind.CONTOURS
    data_noun = "contours"
    member_noun = "contoured tumour"

    base_view = "structure_metrics"
    where_views = ("structure_metrics", "clinical", "lesion_clinical")
    qualified_columns: ClassVar[Mapping[str, str]] = dict.fromkeys(LESION_TYPES, "lesions")
    has_patients = True
    keeps_live_snapshot = False
    smallest_count_shown = 1

    fitted_columns = (
        "contour_hash",
        "volume_cm3",
        "contour_volume_cm3",
        "reference_volume_cm3",
        "max_diameter_mm",
        "max_in_plane_diameter_mm",
        "ellipsoid_a_mm",
        "ellipsoid_b_mm",
        "ellipsoid_c_mm",
    )
    context_columns = ("patient_id", "species", "measured_from")
    rules_that_fits_ignore = (RuleKey.MISMATCH, *SIZE_RULES)
    rule_of_having_size = RuleKey.MEASURED
    row_columns = (
        "dataset",
        "pseudonym",
        "lesion_id",
        "scan_number",
        "structure_id",
        "roi_name",
        *context_columns,
        *fitted_columns,
    )
    weight = "1"
    # The hash of a table's row is keyed, so it would give another order in another database.
    order = ", ".join(
        ["CASE WHEN measured_from = 'table' THEN '' ELSE contour_hash END", *fitted_columns[1:], "pseudonym"]
    )

    def candidate_noun(self, definition: Definition) -> str:
        return "lesion" if definition[LesionChoice].unit is Unit.LESION else "patient"

    def rules(self, definition: Definition) -> list[Rule]:
        rules = [rule for criterion in definition.criteria for rule in criterion.for_tumours(definition)]
        if len(definition.datasets) > 1:
            rules.insert(1, _counted_once(rules))
        return rules

    def completed(self, connection: Connection, definition: Definition) -> Definition:
        """Keep the cohort to the one species that its datasets hold, unless it names its species.

        Also find the clinical columns of its age and sex, so that a later table cannot change which are meant.
        """
        _refuse_where_that_chooses(definition)
        definition = _with_columns_of_age_and_sex(connection, definition)
        if definition[Species].species:
            return definition
        held = connection.column(_species_in(definition))
        if len(held) > 1:
            raise UsageError(
                f"The patients are of several species. Name one, or combine them with {spelt('species', held)}."
            )
        return definition.with_criterion(Species(sole_species=held[0] if held else UNKNOWN))

    def adapted(self, connection: Connection, selection: Selection) -> Definition:
        """Keep a cohort from being emptied when its whole dataset is given a species, or when that is undone."""
        definition = selection.definition
        sole_species = definition[Species].sole_species
        if sole_species:
            held = connection.column(selection.once(_species_in(definition)))
            if len(held) == 1 and UNKNOWN in (held[0], sole_species):
                return definition.with_criterion(Species(sole_species=held[0]))
        return definition

    def can_change_with(self, definition: Definition, dataset: str) -> bool:
        return True  # review decisions can be ingested into any dataset

    def live_candidates(self, connection: Connection, selection: Selection) -> str:
        joined = f"""
            ({selection.once(patients_of(selection))}) AS pooled
            LEFT JOIN ({tumour_rows(selection)}) AS structure_metrics USING (dataset, patient_id, pseudonym)
        """
        return f"""
            SELECT dataset, patient_id, pseudonym,
                structure_metrics.* EXCLUDE (dataset, patient_id, pseudonym, lesions, lesion_choice),
                unnest(structure_metrics.lesions),
                {", ".join(f"lesion_choice.{name}" for name in CHOICE_TYPES)},
                {outcomes_from(connection, selection, joined)}
        """

    def member_columns(self, connection: Connection, selection: Selection) -> dict[str, str]:
        """An imported column comes before one of ours with the same name."""
        if selection.frozen:
            imported = list(selection.frozen.clinical_columns or ())
        else:
            imported = [column.name for column in clinical_columns(connection, selection.definition.datasets)]
        columns = {name: f"clinical.{identifier(name)}" for name in imported}
        own = {name: identifier(name) for name in (*fixed_views()["lesions"].columns, "n_lesions", "n_scans")}
        own |= {"year": "year(study_date)", COURSE: "course"}
        return columns | {name: sql for name, sql in own.items() if name not in columns}

    def candidates_with(self, connection: Connection, selection: Selection, names: Sequence[str]) -> str:
        if not names:
            return selection.candidates(connection)
        return clinical_values.candidates_with_clinical(connection, selection, names)

    def candidate_types(self, connection: Connection, selection: Selection) -> dict[str, str]:
        assert selection.frozen
        types = _column_types(connection) | selection.frozen.columns  # a column that is new since then is NULL
        return types | {rule.value_column: "VARCHAR" for rule in selection.rules}

    def snapshot_rows(self, connection: Connection, selection: Selection, frozen: Frozen | None) -> str:
        assert frozen
        candidates = clinical_values.candidates_with_clinical(connection, selection, frozen.clinical_columns or ())
        return f"""
            SELECT pseudonym, to_json(struct_pack(*COLUMNS(* EXCLUDE (clinical)))) AS row_values,
                to_json(clinical) AS clinical_values
            FROM ({candidates})
        """

    def freeze(self, connection: Connection, selection: Selection) -> Frozen:
        """Keep the clinical columns too. One that looks identifying is kept only if a rule uses it."""
        used = {name.lower() for name in _names_used(selection.definition)}
        clinical_types = {}
        identifying = []
        for column in clinical_columns(connection, selection.definition.datasets):
            if not column.is_identifying or column.key in used:
                clinical_types[column.name] = column.sql_type
            if column.is_identifying and column.key in used:
                identifying.append(column.name)
        rules = super().freeze(connection, selection).rules
        return Frozen(
            rules=rules,
            columns=_column_types(connection),
            clinical_columns=clinical_types,
            identifying_columns=identifying,
        )

    def views(self, connection: Connection, selection: Selection) -> Iterator[View]:
        columns = fixed_views()["lesions"].columns  # those of structure_metrics come first
        members = f"SELECT {', '.join(columns)} FROM ({selection.candidates(connection)}) WHERE {selection.passes()}"
        yield replace(self._members_view(selection, members), columns=columns)
        if selection.frozen and selection.frozen.clinical_columns:
            yield clinical_values.frozen_view(selection)

    def count(self, rows: "pd.DataFrame") -> int:
        return len(rows)

    def diameters(self, cohort: "Cohort") -> "Sample":
        from cohortdb.cohorts import samples  # imports SciPy

        return samples.measured_diameters(cohort)

    def remarks(self, cohort: "Cohort") -> Iterator[str]:
        counts = cohort.members["roi_name"].value_counts().sort_index()
        most_common_first = counts.sort_values(ascending=False, kind="stable")
        names = [f"{name} ({n})" for name, n in most_common_first.items()]
        yield f"Structure names of the members: {listed(names, _NAMES_SHOWN)}."
        left_aside = list(self.left_aside(cohort))
        if left_aside:
            options = (
                f"To choose others, use {spelt('unit')} or {spelt('scan')}. `cohortdb kinetics` follows each lesion "
                "over time."
            )
            yield "\n".join([*left_aside, options])
        masks = cohort.candidates[cohort.candidates["measured_from"] == MeasuredFrom.MASK]
        if (masks["n_pieces"] > 1).any():
            yield (
                "Some masks are in several pieces. If these are separate tumours, ingest the masks again with "
                f"{spelt('split_pieces')}."
            )
        yield from self.cautions(cohort)

    def left_aside(self, cohort: "Cohort") -> Iterator[str]:
        return measuring_text.left_aside(cohort)

    def cautions(self, cohort: "Cohort") -> Iterator[str]:
        yield from super().cautions(cohort)
        yield from measuring_text.cautions_about_tables(cohort)
        if cohort.definition[HasVolume].is_by_reference:
            n_rounded = sum(Flag.REFERENCE_ROUNDED in flags for flags in cohort.members["flags"])
            if n_rounded:
                yield (
                    f"For {counted(n_rounded, 'member')}, the planning system's volume has so few digits that its "
                    "error can exceed 10%. Export more decimals, or use the volumes of the contours."
                )

    def methods(self, cohorts: Sequence["Cohort"]) -> Iterator[str]:
        yield from measuring_text.choosing(cohorts)
        yield from measuring_text.measuring(cohorts)
        by_reference = [cohort.title for cohort in cohorts if cohort.definition[HasVolume].is_by_reference]
        if by_reference:
            yield f"In {joined(by_reference)}, the planning system's volumes were used instead."


def _with_columns_of_age_and_sex(connection: Connection, definition: Definition) -> Definition:
    if definition[Sex].sex:
        columns = age_and_sex.find_columns(connection, age_and_sex.SEX, definition.datasets)
        definition = definition.with_criterion(Sex(sex=definition[Sex].sex, sex_columns=columns))
    if definition[Age].age:
        columns = age_and_sex.find_columns(connection, age_and_sex.AGE, definition.datasets)
        definition = definition.with_criterion(Age(age=definition[Age].age, age_columns=columns))
    return definition


def _names_used(definition: Definition) -> list[str]:
    """List the names in a cohort's rules that can be those of clinical columns."""
    names = [*definition[Sex].sex_columns, *definition[Age].age_columns]
    for condition in definition[Where].where:
        names += conditions.column_names(condition)
    return names


def outcomes_from(connection: Connection, selection: Selection, joined: str) -> str:
    """Give the end of a SELECT: each rule's outcome and value, from a join of `pooled` and `structure_metrics`."""
    outcomes = []
    for rule in selection.rules:
        outcomes.append(f"{as_sql(rule.condition)} AS {rule.column}")
        outcomes.append(f"{as_sql(rule.value)}::VARCHAR AS {rule.value_column}")
    clinical = clinical_values.join_for_rules(connection, selection, _names_used(selection.definition))
    return f"{', '.join(outcomes)} FROM {joined} {clinical}"


def patients_of(selection: Selection) -> str:
    """Give SQL for the patients of a cohort's datasets. If there are several datasets, each also has a `person`."""
    datasets = selection.definition.datasets
    if len(datasets) == 1:
        return f"FROM {part('current_patients')} WHERE {selection.in_datasets}"
    query = read_sql(Path(__file__).with_name("pooled_patients.sql"))
    return query.replace("$datasets", f"({', '.join(map(literal, datasets))})")


def _counted_once(rules: Sequence[Rule]) -> Rule:
    """Make the rule that counts once a patient who is in several pooled datasets.

    The record that counts is one that a review excluded, or else the one that passes most rules.
    """
    n_passed = sum((sa.case((rule.condition, 1), else_=0) for rule in rules), start=sa.literal(0))
    is_excluded = sa.case((tumour.review == Verdict.EXCLUDE.value, 1), else_=0)
    record = sa.literal_column("pooled.pseudonym", sa.String)
    names = (sa.literal_column("pooled.dataset", sa.String), sa.literal_column("pooled.patient_id", sa.String))
    order = (is_excluded.desc(), n_passed.desc(), *names)
    first_record = sa.func.first_value(record).over(partition_by=sa.literal_column("pooled.person"), order_by=order)
    return Rule("counted_once", "Not counted in another dataset", record == first_record, is_quiet=True)


def _refuse_where_that_chooses(definition: Definition) -> None:
    """Refuse a `where` that asks for a structure, a set or a scan. It would see only those that were chosen already."""
    choice = definition[LesionChoice]
    keyword_of_column = {"set_label": "set", "lesions.scan_number": "scan", "lesions.day": "scan"}
    if choice.unit is not Unit.LESION:
        keyword_of_column |= {"roi_name": "structure", "roi_number": "structure"}
    for condition in definition[Where].where:
        for name in conditions.columns_asked_for(condition):
            keyword = keyword_of_column.get(name.casefold().removeprefix("structure_metrics."))
            if keyword and keyword not in choice.given():
                raise UsageError(
                    f"A {spelt('where')} on {name} would test only the {keyword} that was already chosen, and leave "
                    f"out the other patients. Use {spelt(keyword)}, which chooses among all of them."
                )


def _species_in(definition: Definition) -> str:
    """Give SQL for the species of the patients who have a tumour."""
    return f"""
        SELECT DISTINCT coalesce(known_species, {literal(UNKNOWN)})
        FROM {part("patient_species")} JOIN patients USING (pseudonym)
        WHERE dataset IN ({", ".join(map(literal, definition.datasets))})
            AND pseudonym IN (SELECT pseudonym FROM lesion_outlines WHERE is_chosen)
        ORDER BY 1
    """


def _column_types(connection: Connection) -> dict[str, str]:
    types = {name: sql_type for name, sql_type, *_ in connection.rows("DESCRIBE structure_metrics")}
    return types | LESION_TYPES | CHOICE_TYPES
