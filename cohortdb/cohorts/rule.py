"""What a cohort's rules are made of."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar

import sqlalchemy as sa

from cohortdb.cohorts.columns import Condition
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.options import Options

if TYPE_CHECKING:
    from cohortdb.cohorts.definition import Definition


class KindName(StrEnum):
    """What a cohort is made of. The values are stored."""

    CONTOURS = "contours"
    REGISTRY = "registry"


class Unit(StrEnum):
    """What one member of a cohort of measured tumours is. The values are stored."""

    PATIENT = "patient"
    LESION = "lesion"
    TOTAL = "total"


class RuleKey(StrEnum):
    """The keys of the rules that other code asks for. Any other rule just has a word of its own."""

    GTV = "gtv"
    SET = "set"
    STRUCTURE = "structure"
    SCAN = "scan"
    PRESENT = "present"
    SPECIES = "species"
    AGE = "age"
    ONE_PIECE = "one_piece"
    MEASURED = "measured"
    SIZED = "sized"
    MISMATCH = "mismatch"
    MIN_SIZE = "min_size"
    MAX_SIZE = "max_size"
    MIN_VOLUME = "min_volume"
    MAX_VOLUME = "max_volume"


CHOICE_RULES = (RuleKey.GTV, RuleKey.SET, RuleKey.STRUCTURE, RuleKey.SCAN)
"""The rules that say why a patient has no tumour in a cohort."""
SIZE_RULES = (RuleKey.MIN_SIZE, RuleKey.MAX_SIZE, RuleKey.MIN_VOLUME, RuleKey.MAX_VOLUME)


@dataclass(frozen=True, eq=False)
class Rule:
    """One line of the attrition. Its key is stored with frozen cohorts."""

    key: str
    label: str
    condition: Condition
    value: sa.ColumnElement[Any] = field(default_factory=sa.null)
    """What the rule looks at, which `cohort why` shows."""
    is_quiet: bool = False
    """A quiet rule is shown only when it leaves someone out."""
    masked_label: str | None = None
    """The label in a report that must identify nobody, if that differs. `masking` shows more where it can."""
    advice: str = ""
    """What to try if nobody is left after this rule."""

    @property
    def column(self) -> str:
        """The candidates' column that holds this rule's outcome."""
        return f"passes_{self.key}"

    @property
    def value_column(self) -> str:
        return f"value_{self.key}"

    def shown(self, *, identified: bool) -> str:
        """Give the label for a report."""
        if identified or self.masked_label is None:
            return self.label
        return self.masked_label


def as_they_apply(rules: Sequence[Rule], measured_from: Collection[str]) -> Sequence[Rule]:
    """Word the rules for tumours that were measured in these ways. A table's row has no pieces, and needs one size."""
    if MeasuredFrom.TABLE not in measured_from:
        return rules
    worded = []
    for rule in rules:
        if rule.key == RuleKey.MEASURED and rule.is_quiet:  # otherwise it asks for the planning system's volume
            worded.append(replace(rule, label="Has a size"))
        elif rule.key != RuleKey.ONE_PIECE or len(measured_from) > 1:
            worded.append(rule)
    return worded


class Criterion(Options):
    """Options of `cohort define`, with the rules that they make. Defining a subclass registers it.

    A criterion applies to the kinds of cohort whose method it has. Its fields are stored as JSON, so their names and
    meanings must outlast releases.
    """

    registered: ClassVar[list[type["Criterion"]]] = []
    """In the order of their definition, which is that of the attrition."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        Criterion.registered.append(cls)

    def for_tumours(self, definition: "Definition") -> Iterator[Rule]:
        """Give the rules for a cohort of measured tumours."""
        yield from ()

    def for_registry(self, definition: "Definition") -> Iterator[Rule]:
        """Give the rules for a cohort of registry cases."""
        yield from ()

    @classmethod
    def only_kind(cls) -> KindName | None:
        """Give the kind of cohort that this criterion is for, or None if it suits both."""
        is_for_tumours = cls.for_tumours is not Criterion.for_tumours
        is_for_registry = cls.for_registry is not Criterion.for_registry
        if is_for_tumours == is_for_registry:
            return None
        return KindName.CONTOURS if is_for_tumours else KindName.REGISTRY

    def given(self) -> list[str]:
        """List the options that are not at their defaults."""
        fields = type(self).model_fields
        return [keyword for keyword in self.options() if getattr(self, keyword) != fields[keyword].default]
