"""The options of `cohort define`, each with the rules that it makes, in the order of the attrition.

To add one, write one more `Criterion`. It becomes an option of the command, of Python and of the study file.
"""

import math
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Self

import sqlalchemy as sa
from pydantic import AfterValidator, BeforeValidator, NonNegativeFloat, model_validator

from cohortdb.cancers import CANCERS, LARGEST_PLAUSIBLE_MM, PAPERS_CANCERS
from cohortdb.cancers.codes import Codes, parse_histologies, parse_sites
from cohortdb.cohorts import age_and_sex, cancer_rules, conditions, option_checks
from cohortdb.cohorts.columns import IS_FROM_TABLE, case, choice, tumour
from cohortdb.cohorts.rule import Criterion, Rule, RuleKey, Unit
from cohortdb.cohorts.spans import OPEN_END, OptionalSpan, unless_straddling
from cohortdb.errors import UsageError
from cohortdb.lesions.choice import NamedScan
from cohortdb.options import Option, Several, one_of
from cohortdb.readers.decisions import Verdict
from cohortdb.species import COMMON, UNKNOWN
from cohortdb.spelling import spelt

if TYPE_CHECKING:
    from cohortdb.cohorts.definition import Definition

_LARGEST_SIZE_CODE_MM = 988.5
_USUAL_PLAUSIBLE_MM = 200
_DECLARE_THE_CANCER = "If the export's query selected one cancer, ingest the file again with --cancer."
_LARGEST_MISMATCH = 5
"""A larger one was surely meant in percent."""


class Title(Criterion):
    title: Annotated[str | None, Option("The cohort's name in reports.", "TEXT")] = None


NamePattern = Annotated[str | None, AfterValidator(conditions.checked_pattern)]


class LesionChoice(Criterion):
    unit: Annotated[
        Unit,
        one_of(Unit),
        Option("A member is a patient's largest lesion, each lesion, or the sum of all.", "patient|lesion|total"),
    ] = Unit.PATIENT
    scan: Annotated[
        str, BeforeValidator(option_checks.checked_scan), Option("Which of a patient's scans to use.", "first|last|N")
    ] = "first"
    structure: Annotated[NamePattern, Option("Choose only among GTVs whose name contains this.", "REGEX")] = None
    set: Annotated[NamePattern, Option("Choose only among sets whose label contains this.", "REGEX")] = None

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        advice = "The tumours may have other names. `cohortdb names` lists the names."
        yield Rule(RuleKey.GTV, "Has a GTV", choice("has_set").is_not(None), tumour.roi_name, advice=advice)
        if self.set:
            yield Rule(
                RuleKey.SET,
                f"In a set labelled {self.set}",
                choice("has_set"),
                tumour.set_label,
                masked_label="In a set labelled …",
                advice="`set_label` in structure_metrics has the labels.",
            )
        if self.structure:
            yield Rule(
                RuleKey.STRUCTURE,
                f"Named {self.structure}",
                choice("has_structure"),
                tumour.roi_name,
                masked_label="Named …",
                advice="It chooses among GTVs. `cohortdb names` lists those, and can add others.",
            )
        if self.scan != NamedScan.FIRST:
            label = "At the last scan" if self.scan == NamedScan.LAST else f"At scan {self.scan}"
            scan_number: sa.ColumnElement[int] = sa.literal_column("structure_metrics.lesions.scan_number")
            yield Rule(RuleKey.SCAN, label, tumour.structure_id.is_not(None), scan_number)
        yield Rule(RuleKey.PRESENT, "Has not vanished", ~choice("has_gone"), is_quiet=True)


class Species(Criterion):
    species: Annotated[
        Several,
        AfterValidator(option_checks.species_names),
        Option("Only this species. Repeat it to combine species.", "NAME"),
    ] = ()
    sole_species: str | None = None
    """The one species that the datasets held when none was named. Another that arrives is not pooled."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.species or (self.sole_species or UNKNOWN,)

    def label(self, may_be_shown: Callable[[str], bool]) -> str:
        """Word the rule. A name that is not a common one is masked, unless it may be shown."""
        names = [name if name in COMMON or may_be_shown(name) else conditions.MASK for name in self.names]
        return f"Species {' or '.join(names)}"

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        species = sa.func.coalesce(tumour.species, UNKNOWN)
        yield Rule(
            RuleKey.SPECIES,
            self.label(lambda name: True),
            species.in_(self.names),
            species,
            is_quiet=not self.species,
            masked_label=self.label(lambda name: False),
            advice="If the species is unknown, ingest the files again with --species.",
        )


class Cancer(Criterion):
    cancer: Annotated[
        str | None,
        BeforeValidator(option_checks.cancer_name),
        Option(f"{', '.join(PAPERS_CANCERS)}, or a group of SEER's site recode, such as thyroid.", "NAME"),
    ] = None

    def for_registry(self, definition: "Definition") -> Iterator[Rule]:
        if self.cancer:
            cancer = CANCERS[self.cancer]
            yield Rule("cancer", cancer.title, cancer_rules.has_cancer(cancer), advice=_DECLARE_THE_CANCER)


class Site(Criterion):
    site: Annotated[
        Several,
        AfterValidator(option_checks.checked_sites),
        Option("Only this site, such as C64, C34.1 or C18-C20; repeatable.", "CODE"),
    ] = ()

    @property
    def codes(self) -> Codes:
        return Codes.union(map(parse_sites, self.site))

    def for_registry(self, definition: "Definition") -> Iterator[Rule]:
        if self.site:
            label = f"Site {' or '.join(self.site)}"
            yield Rule("site", label, cancer_rules.has_site(self.codes), advice=_DECLARE_THE_CANCER)


class Histology(Criterion):
    histology: Annotated[
        tuple[str, ...],
        BeforeValidator(option_checks.checked_histologies),
        Option("Only this histology, such as 8140 or 8010-8576; repeatable.", "CODE"),
    ] = ()

    def for_registry(self, definition: "Definition") -> Iterator[Rule]:
        if self.histology:
            codes = Codes.union(map(parse_histologies, self.histology))
            yield Rule("histology", f"Histology {' or '.join(self.histology)}", cancer_rules.has_histology(codes))


class Sex(Criterion):
    sex: Annotated[str | None, one_of(["female", "male"]), Option("Only this sex.", "female|male")] = None
    sex_columns: tuple[str, ...] = ()
    """For measured tumours, the clinical column that was found in each dataset."""

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        if self.sex:
            cell = age_and_sex.cell_of(definition.datasets, self.sex_columns)
            label = f"{self.sex.capitalize()} {age_and_sex.source_text(self.sex_columns)}"
            yield Rule("sex", label, age_and_sex.has_sex(cell, self.sex), cell)

    def for_registry(self, definition: "Definition") -> Iterator[Rule]:
        if self.sex:
            yield Rule("sex", self.sex.capitalize(), case.sex == self.sex)


class Age(Criterion):
    age: Annotated[OptionalSpan, Option("Only these ages, such as 70 or 68-72.", "YEARS")] = None
    age_columns: tuple[str, ...] = ()
    """For measured tumours, the clinical column that was found in each dataset."""

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        if self.age:
            cell = age_and_sex.cell_of(definition.datasets, self.age_columns)
            label = f"Aged {self.age} {age_and_sex.source_text(self.age_columns)}"
            yield Rule(RuleKey.AGE, label, age_and_sex.is_aged(cell, self.age), cell)

    def for_registry(self, definition: "Definition") -> Iterator[Rule]:
        if self.age:
            condition = self.age.holds(case.age_low, sa.func.coalesce(case.age_high, OPEN_END))
            advice = "A case is unknown if it has no age, or only an age group that extends beyond these ages."
            yield Rule(RuleKey.AGE, f"Aged {self.age}", condition, advice=advice)


class Years(Criterion):
    years: Annotated[OptionalSpan, Option("The years of the scan or the diagnosis, such as 2010-2015.", "RANGE")] = None

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        if self.years:
            condition = sa.func.year(tumour.study_date).between(self.years.first, self.years.last)
            yield Rule("years", f"Imaged in {self.years}", condition, tumour.study_date)

    def for_registry(self, definition: "Definition") -> Iterator[Rule]:
        if self.years:
            yield Rule("years", f"Diagnosed in {self.years}", self.years.holds(case.year_low, case.year_high))


class Where(Criterion):
    where: Annotated[Several, Option("A condition on any column except a size; repeatable.", "SQL")] = ()

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        for number, condition in enumerate(self.where, 1):
            # A clinical column can be named Lesions, as is the source of `lesions.day`.
            yield _where_rule(number, condition, conditions.with_view(condition, "lesions", "clinical"))

    def for_registry(self, definition: "Definition") -> Iterator[Rule]:
        for number, condition in enumerate(self.where, 1):
            yield _where_rule(number, condition, condition)


def where_key(number: int) -> str:
    """Give the key of a cohort's first, second or later `where`."""
    return f"where_{number}"


def where_label(condition: str) -> str:
    """Word a `where` for the attrition."""
    return f"Where {conditions.readable(condition)}"


def _where_rule(number: int, condition: str, sql: str) -> Rule:
    return Rule(
        where_key(number),
        where_label(condition),
        sa.literal_column(f"({sql})::BOOLEAN"),
        sa.literal_column(conditions.values_shown(sql)),
        masked_label=where_label(conditions.masked(conditions.parse(condition))),
    )


class SingleGtv(Criterion):
    single_gtv: Annotated[bool, Option("Only patients with one GTV, and no union of several GTVs.")] = False

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        if self.single_gtv:
            condition = (tumour.n_gtvs == 1) & ~tumour.has_gtv_union
            value = sa.func.concat(tumour.n_gtvs, sa.case((tumour.has_gtv_union, " and a union")))
            yield Rule("single_gtv", "Single GTV", condition, value)


class OnePiece(Criterion):
    one_piece: Annotated[
        bool | None, Option("Only tumours in one piece. This is the default.", opposite="any_pieces")
    ] = None

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        if self.one_piece is not False:
            yield Rule(RuleKey.ONE_PIECE, "In one piece", IS_FROM_TABLE | (tumour.n_pieces == 1), tumour.n_pieces)


class NotExcluded(Criterion):
    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        condition = tumour.review.is_distinct_from(Verdict.EXCLUDE.value)
        yield Rule("review", "Not excluded in review", condition, tumour.review, is_quiet=True)


class VolumeSource(StrEnum):
    CONTOUR = "contour"
    REFERENCE = "reference"


class HasVolume(Criterion):
    volume: Annotated[
        VolumeSource | None,
        one_of(VolumeSource),
        Option("Use the volumes of the contours, or those of the planning system.", "contour|reference"),
    ] = None

    @property
    def is_by_reference(self) -> bool:
        return self.volume is VolumeSource.REFERENCE

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        label = "Has a planning-system volume" if self.is_by_reference else "Has a volume"
        size = tumour.volume_cm3
        if not self.is_by_reference:  # a table may give only a diameter
            size = sa.func.coalesce(size, sa.case((IS_FROM_TABLE, tumour.max_diameter_mm)))
        yield Rule(RuleKey.MEASURED, label, size > 0, size, is_quiet=not self.is_by_reference)


class HasUsableSize(Criterion):
    def for_registry(self, definition: "Definition") -> Iterator[Rule]:
        is_within_recode_limit = sa.func.coalesce(case.size_high_mm <= case.size_limit_mm + 0.5, sa.true())
        is_usable = (case.size_low_mm < _LARGEST_SIZE_CODE_MM) & is_within_recode_limit
        # A size that cannot be used is unknown: the tumour has one, but the registry does not tell it.
        advice = "`size_status` in registry_cases says why. Melanomas, lymphomas and leukaemias are given no size."
        yield Rule(RuleKey.SIZED, "Has a usable size", sa.case((is_usable, sa.true())), advice=advice)


class Mismatch(Criterion):
    max_mismatch: Annotated[
        NonNegativeFloat | None, Option("The largest ellipsoid mismatch allowed, such as 0.35 for 35%.", "SHARE")
    ] = None

    @model_validator(mode="after")
    def _is_a_share(self) -> Self:
        if self.max_mismatch and self.max_mismatch > _LARGEST_MISMATCH:
            raise UsageError(f"{spelt('max_mismatch')} is a fraction: write 0.35 for 35%.")
        return self

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        if self.max_mismatch is not None:
            label = f"Ellipsoid mismatch at most {100 * self.max_mismatch:g}%"
            mismatch = tumour.ellipsoid_mismatch
            advice = "The mismatch is unknown without an ellipsoid, for example in a table of sizes."
            yield Rule(RuleKey.MISMATCH, label, mismatch <= self.max_mismatch, mismatch, advice=advice)


class SizeLimits(Criterion):
    min_size: Annotated[NonNegativeFloat | None, Option("The largest diameter must be at least this.", "MM")] = None
    max_size: Annotated[NonNegativeFloat | None, Option("The largest diameter must be at most this.", "MM")] = None

    @model_validator(mode="after")
    def _admit_something(self) -> Self:
        option_checks.check_limits(self.min_size, self.max_size)
        return self

    def recorded_range_mm(self, plausible_mm: float | None) -> tuple[float, float]:
        """Give the continuous range of the whole millimetres that a registry cohort admits."""
        smallest_mm = math.ceil(self.min_size or 0)
        largest_mm = self.max_size or plausible_mm
        low_mm = smallest_mm - 0.5 if smallest_mm > 1 else 0.0
        high_mm = math.floor(largest_mm) + 0.5 if largest_mm else math.inf
        return low_mm, high_mm

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        diameter = tumour.max_diameter_mm
        if self.min_size:
            yield Rule(RuleKey.MIN_SIZE, f"Diameter at least {self.min_size:g} mm", diameter >= self.min_size, diameter)
        if self.max_size:
            yield Rule(RuleKey.MAX_SIZE, f"Diameter at most {self.max_size:g} mm", diameter <= self.max_size, diameter)

    def for_registry(self, definition: "Definition") -> Iterator[Rule]:
        # Sizes are continuous, so a range that only touches a limit lies wholly on one side of it.
        low_mm, high_mm = self.recorded_range_mm(definition.plausible_size_mm)
        if low_mm:
            condition = unless_straddling(case.size_low_mm >= low_mm, case.size_high_mm <= low_mm)
            yield Rule(RuleKey.MIN_SIZE, f"Size at least {math.ceil(low_mm)} mm", condition)
        if high_mm < math.inf:
            # "Over 50 mm" lies within any limit that no plausible tumour exceeds.
            plausible_mm = definition.plausible_size_mm or _USUAL_PLAUSIBLE_MM
            top_mm = sa.func.coalesce(case.size_high_mm, sa.func.greatest(case.size_low_mm + 1, plausible_mm + 0.5))
            label = f"Size at most {math.floor(high_mm)} mm"
            if not self.max_size:
                label += " (the largest plausible)"
            yield Rule(RuleKey.MAX_SIZE, label, unless_straddling(top_mm <= high_mm, case.size_low_mm >= high_mm))
        else:
            # This only removes mistakes. It hides no real tumours, so the fits do not take it as a truncation.
            label = f"Size at most {LARGEST_PLAUSIBLE_MM} mm (the largest plausible)"
            yield Rule(RuleKey.MAX_SIZE, label, case.size_low_mm < LARGEST_PLAUSIBLE_MM + 0.5)


class VolumeLimits(Criterion):
    min_volume: Annotated[NonNegativeFloat | None, Option("The volume must be at least this.", "CM3")] = None
    max_volume: Annotated[NonNegativeFloat | None, Option("The volume must be below this.", "CM3")] = None

    @model_validator(mode="after")
    def _admit_something(self) -> Self:
        option_checks.check_limits(self.min_volume, self.max_volume)
        return self

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        volume = tumour.volume_cm3
        if self.min_volume:
            label = f"Volume at least {self.min_volume:g} cm³"
            yield Rule(RuleKey.MIN_VOLUME, label, volume >= self.min_volume, volume)
        if self.max_volume:
            yield Rule(RuleKey.MAX_VOLUME, f"Volume under {self.max_volume:g} cm³", volume < self.max_volume, volume)
