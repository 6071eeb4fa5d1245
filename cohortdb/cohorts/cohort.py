"""A cohort as it stands: its candidates, its members and the attrition between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import pandas as pd

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.attrition import Attrition, Step
from cohortdb.cohorts.criteria import LesionChoice, SizeLimits, Title, VolumeLimits
from cohortdb.cohorts.definition import Definition
from cohortdb.cohorts.kinds import CohortKind
from cohortdb.cohorts.rule import SIZE_RULES, Rule, Unit, as_they_apply
from cohortdb.display import Block, Note, Result, counted
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.store import Connection

if TYPE_CHECKING:
    from cohortdb.stats import Sample

_RULE_COLUMN_PREFIXES = ("passes_", "value_")


@dataclass(frozen=True, repr=False, eq=False)
class Cohort(Result):
    """A cohort's rows. Each is a patient, a lesion, or a group of `n_cases` registry cases."""

    name: str
    kind: CohortKind
    definition: Definition
    rules: Sequence[Rule]
    candidates: pd.DataFrame
    """Everyone in its datasets, with a column for each rule's outcome."""
    members_hash: str
    """A hash of all that its fits use. They are stale when it changes."""

    @classmethod
    def load(cls, connection: Connection, name: str) -> Self:
        """Read a stored cohort, with all its candidates."""
        selection = catalogue.find(connection, name)
        candidates = connection.frame(f"FROM ({selection.candidates(connection)}) ORDER BY {selection.kind.order}")
        return cls(
            name=name,
            kind=selection.kind,
            definition=selection.definition,
            rules=as_they_apply(selection.rules, _measured_from(candidates)),
            candidates=candidates,
            members_hash=selection.stored.members_hash,
        )

    @property
    def cohort_name(self) -> str:
        """The name again. Functions that take a cohort's name look for this, so they also take the cohort itself."""
        return self.name

    @property
    def title(self) -> str:
        """Its name in reports. A frozen cohort's title ends in its label."""
        title = self.definition[Title].title
        _, _, label = self.name.partition("@")
        if title and label:
            return f"{title} ({label})"
        return title or self.name

    @property
    def unit(self) -> Unit:
        """What one member is. A registry's case counts as a patient."""
        return self.definition[LesionChoice].unit

    @cached_property
    def labels(self) -> "pd.Series[str]":
        """What a report calls each candidate: the pseudonym, and for a lesion its number by size within the patient."""
        pseudonyms = self.candidates["pseudonym"]
        if self.unit is not Unit.LESION:
            return pseudonyms
        largest_first = self.candidates.sort_values(["volume_cm3", "max_diameter_mm"], ascending=False, kind="stable")
        numbers = largest_first.groupby("pseudonym").cumcount().sort_index() + 1
        return pseudonyms + " #" + numbers.astype(str)

    @property
    def member_labels(self) -> "pd.Series[str]":
        """The labels of the members."""
        return self.labels.loc[self.members.index]

    @cached_property
    def members(self) -> pd.DataFrame:
        """The candidates who pass every rule."""
        return self.without()  # with no rule dropped

    @property
    def n_candidates(self) -> int:
        """The number of patients, lesions or cases in its datasets."""
        return self.kind.count(self.candidates)

    @property
    def n_members(self) -> int:
        """The number of patients, lesions or cases that pass every rule."""
        return self.kind.count(self.members)

    @property
    def n_patients(self) -> int:
        """The number of patients that the members belong to."""
        return self.members["pseudonym"].nunique() if self.unit is Unit.LESION else self.n_members

    @cached_property
    def measured_from(self) -> set[MeasuredFrom]:
        """What the members were measured on, or the candidates if there are none. It is empty for a registry."""
        return _measured_from(self.members) or _measured_from(self.candidates)

    @property
    def is_from_tables(self) -> bool:
        """Whether all its sizes come from tables, so that it has no outlines."""
        return self.measured_from == {MeasuredFrom.TABLE}

    def diameters(self) -> "Sample":
        """Give the members' largest diameters in cm, as a sample for `cohortdb.stats`."""
        return self.kind.diameters(self)

    def without(self, *rule_keys: str) -> pd.DataFrame:
        """Give those who would be members if these rules were dropped."""
        is_member = pd.Series(True, index=self.candidates.index)
        for rule in self.rules:
            if rule.key not in rule_keys:
                is_member &= self._passes(rule)
        columns = [name for name in self.candidates if not str(name).startswith(_RULE_COLUMN_PREFIXES)]
        return self.candidates.loc[is_member, columns]

    def without_size_limits(self) -> Self:
        """Give the cohort as it would be with no limit on diameter or volume."""
        definition = self.definition.with_criterion(SizeLimits()).with_criterion(VolumeLimits())
        rules = [rule for rule in self.rules if rule.key not in SIZE_RULES]
        return replace(self, definition=definition, rules=rules)

    @cached_property
    def stopped_by(self) -> list[Rule | None]:
        """For each candidate, the first rule that they do not pass. None for a member."""
        first_failed: list[Rule | None] = [None] * len(self.candidates)
        for rule in reversed(self.rules):  # so that an earlier rule overwrites a later one
            for position, passes in enumerate(self._passes(rule)):
                if not passes:
                    first_failed[position] = rule
        return first_failed

    @cached_property
    def attrition(self) -> Attrition:
        """How many candidates each rule leaves out. Each is counted under the first rule that they do not pass."""
        steps = []
        remains = pd.Series(True, index=self.candidates.index)
        for rule in self.rules:
            passes = self._passes(rule)
            is_unknown = self.candidates[rule.column].isna()
            n_failed = self._count(remains & ~passes & ~is_unknown)
            n_unknown = self._count(remains & is_unknown)
            remains &= passes
            if n_failed or n_unknown or not rule.is_quiet:
                steps.append(Step(rule, n_failed, n_unknown, self._count(remains)))
        start_label = f"In {', '.join(self.definition.datasets)}"
        if self._n_without_lesion:
            start_label += f", with {counted(self._n_without_lesion, 'patient')} without a lesion"
        return Attrition(start_label, self.n_candidates, steps)

    def blocks(self) -> Iterator[Block]:
        candidates = counted(self.n_candidates - self._n_without_lesion, self.kind.candidate_noun(self.definition))
        if self.unit is Unit.LESION:
            candidates += f", in {counted(self.n_patients, 'patient')}"
        yield f"Cohort {self.name}: {self.n_members:,} of {candidates}."
        yield self.attrition.table
        if self.n_members:
            yield from self.kind.remarks(self)
            yield Note(f"Next: cohortdb analyze {self.name}")
        else:
            yield Note(self._why_empty())

    @property
    def _n_without_lesion(self) -> int:
        """In a cohort of lesions, a patient who has none still has a row, so that the attrition counts them."""
        if self.unit is not Unit.LESION:
            return 0
        return int(self.candidates["structure_id"].isna().sum())

    def _passes(self, rule: Rule) -> "pd.Series[bool]":
        """Tell which candidates pass a rule. An unknown outcome does not pass."""
        return self.candidates[rule.column].fillna(False).astype(bool)

    def _count(self, is_chosen: "pd.Series[bool]") -> int:
        return self.kind.count(self.candidates[is_chosen])

    def _why_empty(self) -> str:
        if self.n_candidates:
            for step in self.attrition:
                if not step.n_left:
                    return f"Nobody is left after the rule '{step.rule.label}'. {step.rule.advice}".strip()
        return "Its datasets are empty."


def _measured_from(rows: pd.DataFrame) -> set[MeasuredFrom]:
    if "measured_from" not in rows:
        return set()
    # Version 0.1 knew only contours, so the rows that it froze do not say.
    of_tumours = rows.loc[rows["structure_id"].notna(), "measured_from"]
    return set(map(MeasuredFrom, of_tumours.fillna(MeasuredFrom.CONTOUR.value).unique()))
