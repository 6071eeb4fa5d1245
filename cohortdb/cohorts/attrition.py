"""How many candidates each rule leaves out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from cohortdb.cohorts.rule import Rule
from cohortdb.display import Block, Result, Table


@dataclass(frozen=True)
class Step:
    """What one rule did to the candidates who passed the rules before it.

    Those who fail it are left out, and so are those for whom its outcome is unknown. `n_left` are those who remain.
    """

    rule: Rule
    n_failed: int
    n_unknown: int
    n_left: int


@dataclass(frozen=True, repr=False)
class Attrition(Result):
    """The steps from a cohort's candidates to its members. It shows as a table, and can be used as a list of steps."""

    start_label: str
    """The label of the first line, such as "In lung1"."""
    n_candidates: int
    steps: Sequence[Step]

    @property
    def table(self) -> Table:
        """One line for the candidates, and one for each step."""
        rows: list[Sequence[object]] = [(self.start_label, None, None, self.n_candidates)]
        rows += [(step.rule.label, step.n_failed, step.n_unknown, step.n_left) for step in self.steps]
        return Table(["rule", "failed", "unknown", "left"], rows)

    @property
    def frame(self) -> pd.DataFrame:
        """The table as a data frame, with whole numbers for counts."""
        return self.table.frame().astype({"failed": "Int64", "unknown": "Int64"})

    def blocks(self) -> Iterator[Block]:
        yield self.table

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, position: int) -> Step:
        return self.steps[position]
