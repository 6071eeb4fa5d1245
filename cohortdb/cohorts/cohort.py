"""A cohort as it stands: its candidates, its members and the attrition between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.definition import Definition
from cohortdb.cohorts.queries import FITTED_VALUES, SIZE_RULES
from cohortdb.cohorts.rules import Rule
from cohortdb.display import Block, Note, Result, Table, counted, listed
from cohortdb.store import Connection

LARGE_CUT_SHARE = 0.10


@dataclass(frozen=True)
class Step:
    """What one rule did to those who passed the rules before it."""

    rule: Rule
    n_failed: int
    n_unknown: int
    n_left: int


@dataclass(frozen=True, repr=False, eq=False)
class Cohort(Result):
    """`candidates` has a row per patient, or per group of `n_cases` registry cases, and a column per rule."""

    name: str
    definition: Definition
    rules: Sequence[Rule]
    candidates: pd.DataFrame
    members_hash: str

    @classmethod
    def load(cls, connection: Connection, name: str) -> Self:
        queries = catalogue.find(connection, name)
        # Ordered by value, so that no result depends on names or on the order of arrival.
        order = f"{', '.join(FITTED_VALUES)}, pseudonym" if queries.definition.kind == "contours" else "ALL"
        candidates = connection.frame(f"FROM ({queries.candidates(connection)}) ORDER BY {order}")
        members_hash = connection.value("SELECT members_hash FROM cohorts WHERE cohort = ?", name)
        return cls(name, queries.definition, queries.rules, candidates, members_hash)

    @property
    def is_registry(self) -> bool:
        return self.definition.kind == "registry"

    @cached_property
    def members(self) -> pd.DataFrame:
        return self.without()

    @property
    def n_candidates(self) -> int:
        return self.count(self.candidates)

    @property
    def n_members(self) -> int:
        return self.count(self.members)

    def count(self, rows: pd.DataFrame) -> int:
        return int(rows["n_cases"].sum()) if self.is_registry else len(rows)

    def without(self, *keys: str) -> pd.DataFrame:
        """Those who would be members if these rules were dropped."""
        passes = [self.passes(rule) for rule in self.rules if rule.key not in keys]
        own = [name for name in self.candidates if not str(name).startswith(("passes_", "value_"))]
        return self.candidates.loc[np.all(passes, axis=0), own]

    def uncut(self) -> Self:
        """The cohort without its limits on size."""
        definition = replace(self.definition, min_size=None, max_size=None, min_volume=None, max_volume=None)
        return replace(self, definition=definition, rules=[rule for rule in self.rules if rule.key not in SIZE_RULES])

    def passes(self, rule: Rule) -> "pd.Series[bool]":
        return self.candidates[rule.column].fillna(False).astype(bool)

    @cached_property
    def stopped_by(self) -> list[Rule | None]:
        """For each candidate, the first rule that it does not pass."""
        passes = np.array([*(self.passes(rule) for rule in self.rules), np.zeros(len(self.candidates), dtype=bool)])
        return [[*self.rules, None][index] for index in passes.argmin(axis=0)]

    @cached_property
    def attrition(self) -> list[Step]:
        steps, is_left = [], pd.Series(True, index=self.candidates.index)
        for rule in self.rules:
            is_unknown, passes = self.candidates[rule.column].isna(), self.passes(rule)
            groups = (is_left & ~passes & ~is_unknown, is_left & is_unknown, is_left & passes)
            steps.append(Step(rule, *(self.count(self.candidates[group]) for group in groups)))
            is_left &= passes
        return [step for step in steps if step.n_failed or step.n_unknown or not step.rule.is_quiet]

    def cautions(self) -> list[str]:
        """What about the selection itself a reader should know."""
        n_uncut = self.uncut().n_members
        if n_uncut - self.n_members <= max(LARGE_CUT_SHARE * n_uncut, 4 * self.is_registry) or not self.n_members:
            return []
        return [
            f"The size limits remove {1 - self.n_members / n_uncut:.0%} of the tumours. The likelihood fits allow for "
            "that and describe tumours before the cut, so they rest partly on extrapolation; the paper's histogram "
            "fits do not allow for it. The paper's own cut removed only two dogs."
        ]

    def blocks(self) -> Iterator[Block]:
        noun = "case" if self.is_registry else "patient"
        yield f"Cohort {self.name}: {self.n_members:,} of {counted(self.n_candidates, noun)}."
        start = (f"In {', '.join(self.definition.datasets)}", None, None, self.n_candidates)
        rows = [(step.rule.label, step.n_failed, step.n_unknown, step.n_left) for step in self.attrition]
        yield Table(["rule", "failed", "unknown", "left"], [start, *rows])
        if not self.n_members:
            yield Note(self._why_empty())
            return
        if not self.is_registry:
            admitted = self.members["roi_name"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
            yield f"Structure names admitted: {listed([f'{name} ({n})' for name, n in admitted.items()], 40)}."
        yield Note(f"Next: cohortdb analyze {self.name}")

    def _why_empty(self) -> str:
        last = next((step for step in self.attrition if not step.n_left), None)
        if last is None or not self.n_candidates:
            return "Its datasets are empty."
        advice = {
            "gtv": " `cohortdb names` shows what the tumours might be called.",
            "cancer": " If the export's query fixed the cancer, ingest it again with --cancer." * bool(last.n_unknown),
            "age": " The unknown cases have no age, or only a band that reaches beyond it." * bool(last.n_unknown),
            "species": " If it is unknown, ingest the files again with --species.",
        }
        return f"Nobody is left after the rule '{last.rule.label}'.{advice.get(last.rule.key, '')}"
