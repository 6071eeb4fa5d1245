"""What a user asks of a cohort."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, TypeVar

from pydantic import create_model

from cohortdb.cancers import CANCERS, largest_plausible_mm
from cohortdb.cohorts.criteria import Cancer, Site
from cohortdb.cohorts.rule import Criterion, KindName
from cohortdb.errors import UsageError
from cohortdb.options import Option, Options, Several, one_of
from cohortdb.spelling import spelt

CriterionT = TypeVar("CriterionT", bound=Criterion)

_HELP_HEADINGS: dict[KindName | None, str] = {
    KindName.CONTOURS: "Rules for contours",
    KindName.REGISTRY: "Rules for registry cases",
}


class _DatasetAndKind(Options):
    dataset: Annotated[Several, Option("The dataset. Repeat it to combine datasets.", "NAME")] = ()
    kind: Annotated[
        KindName | None,
        one_of(KindName),
        Option("Needed only if the dataset has both, and no rule shows which.", "contours|registry"),
    ] = None

    @classmethod
    def group_of(cls, keyword: str) -> str | None:
        for criterion in Criterion.registered:
            if keyword in criterion.options():
                return _HELP_HEADINGS.get(criterion.only_kind())
        return None


def _every_option() -> dict[str, Any]:
    fields = {}
    for criterion in Criterion.registered:
        for keyword in criterion.options():
            field = criterion.model_fields[keyword]
            fields[keyword] = (field.annotation, field)
    return fields


CohortOptions = create_model("CohortOptions", __base__=_DatasetAndKind, **_every_option())
"""All options of `cohort define`: the dataset, the kind, and those of every criterion."""


@dataclass(frozen=True)
class Definition:
    """A cohort's datasets and criteria. `definition[SizeLimits].max_size` gives one criterion's option."""

    datasets: tuple[str, ...]
    kind: KindName | None
    criteria: tuple[Criterion, ...]
    plausible_size_mm: float | None
    """The upper size limit of a registry cohort that sets none itself. None if no cancer or site gives one."""

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Self:
        """Check a user's options."""
        options = CohortOptions.parse(given)
        definition = cls._from_values(options.dataset, options.kind, dict(options))
        if len(definition.kinds_asked()) > 1:
            keywords = []
            for criterion in definition.criteria:
                if criterion.only_kind():
                    keywords += criterion.given()
            raise UsageError(
                "A cohort contains either contours or registry cases, so these options cannot be combined: "
                f"{', '.join(map(spelt, keywords))}."
            )
        return definition

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read a stored definition."""
        stored = json.loads(text)
        return cls._from_values(tuple(stored["datasets"]), KindName(stored["kind"]), stored)

    def to_json(self) -> str:
        """Write the definition as it is stored."""
        stored: dict[str, object] = {"datasets": self.datasets, "kind": self.kind}
        for criterion in self.criteria:
            stored |= criterion.model_dump(mode="json")
        return json.dumps(stored)

    def __getitem__(self, wanted: type[CriterionT]) -> CriterionT:
        return next(criterion for criterion in self.criteria if isinstance(criterion, wanted))

    def with_criterion(self, new: Criterion) -> Self:
        """Give a copy in which one criterion has other options."""
        criteria = tuple(new if type(old) is type(new) else old for old in self.criteria)
        return replace(self, criteria=criteria)

    def kinds_asked(self) -> set[KindName]:
        """Give the kinds of cohort that the options require. An option that suits both requires neither."""
        kinds = {self.kind} if self.kind else set()
        for criterion in self.criteria:
            only_kind = criterion.only_kind()
            if only_kind and criterion.given():
                kinds.add(only_kind)
        return kinds

    @classmethod
    def _from_values(cls, datasets: tuple[str, ...], kind: KindName | None, values: Mapping[str, object]) -> Self:
        criteria = []
        for criterion in Criterion.registered:
            # A definition that was stored before a criterion existed has that criterion's defaults.
            criterion_values = {keyword: values[keyword] for keyword in criterion.model_fields if keyword in values}
            criteria.append(criterion.model_validate(criterion_values))
        definition = cls(datasets, kind, tuple(criteria), plausible_size_mm=None)
        cancer = definition[Cancer].cancer
        if cancer:
            return replace(definition, plausible_size_mm=CANCERS[cancer].largest_plausible_mm)
        sites = definition[Site].codes
        if sites:
            return replace(definition, plausible_size_mm=largest_plausible_mm(sites))
        return definition


def check_name(name: str) -> str:
    """Refuse a name that could not be part of a view's name."""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise UsageError(
            f"'{name}' is not a valid cohort name. Use lower-case letters, digits and _, starting with a letter."
        )
    return name
