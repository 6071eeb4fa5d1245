"""What a report may show: no registry count from 1 to 4, whether printed or left to subtraction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cohortdb.cohorts.cohort import Cohort
from cohortdb.stats import Histogram

SMALLEST_COUNT = 5


@dataclass(frozen=True)
class Stage:
    """A line of the attrition. A count that may not be shown is None."""

    label: str
    n_left: int | None
    n_out: int | None = None
    n_unknown: int | None = None


def _is_small(count: float) -> bool:
    return 0 < count < SMALLEST_COUNT


@dataclass(frozen=True)
class Disclosure:
    """One cohort's counts, as they may appear beside the other cohorts of a report."""

    cohort: Cohort
    identified: bool
    shares_dataset: bool
    """Then the dataset's total is withheld, since the cases in none of the cohorts could be few."""
    rounds: bool
    """Cohorts that can share cases could be subtracted from each other, so their counts are rounded."""

    @classmethod
    def among(cls, cohort: Cohort, everyone: Sequence[Cohort], *, identified: bool) -> Self:
        own = cohort.definition
        others = (
            each.definition for each in everyone if each is not cohort and each.is_registry and cohort.is_registry
        )
        cancers = [other.cancer for other in others if set(other.datasets) & set(own.datasets)]
        return cls(
            cohort, identified, bool(cancers), any(None in (own.cancer, each) or each == own.cancer for each in cancers)
        )

    def count(self, n: float) -> int | None:
        if self.cohort.is_registry and _is_small(n):
            return None
        return SMALLEST_COUNT * round(n / SMALLEST_COUNT) if self.rounds else round(n)

    @property
    def members_text(self) -> str:
        count = self.count(self.cohort.n_members)
        return f"fewer than {SMALLEST_COUNT}" if count is None else "about " * self.rounds + f"{count:,}"

    def attrition(self) -> list[Stage]:
        """Steps are merged with the next until each leaves out either nobody or enough to show."""
        cohort = self.cohort
        labels = [f"In {', '.join(cohort.definition.datasets)}"]
        labels += [step.rule.shown(identified=self.identified) for step in cohort.attrition]
        left = [cohort.n_candidates, *(step.n_left for step in cohort.attrition)]
        unknown = [0, *(step.n_unknown for step in cohort.attrition)]
        ends = [len(left) - 1]
        first = 1 if self.shares_dataset and cohort.definition.cancer else 0
        for index in range(len(left) - 2, first - 1, -1):
            if not cohort.is_registry or not (_is_small(left[index] - left[ends[0]]) or _is_small(left[index])):
                ends.insert(0, index)
        stages: list[Stage] = []
        for start, end in zip([-1, *ends], ends, strict=False):
            label, n_left = "; ".join(labels[start + 1 : end + 1]), self.count(left[end])
            before = stages[-1].n_left if stages else None
            if before is None or n_left is None:
                stages.append(Stage(label, n_left))
                continue
            n_unknown = sum(unknown[start + 1 : end + 1])
            is_safe = not cohort.is_registry or not (
                _is_small(n_unknown) or _is_small(left[start] - left[end] - n_unknown)
            )
            shown = before - n_left if n_unknown == left[start] - left[end] else self.count(n_unknown)
            stages.append(Stage(label, n_left, before - n_left, shown if is_safe else None))
        return stages

    def histogram(self, histogram: Histogram) -> Histogram:
        """For a registry, with thin bins merged into their neighbours."""
        if not self.cohort.is_registry:
            return histogram
        counts = histogram.counts.copy()
        n_open = 0 if _is_small(histogram.n_open) else histogram.n_open
        counts[-1] += histogram.n_open - n_open
        below = np.r_[0, np.cumsum(counts)].round()
        kept = [len(counts)]
        for index in range(len(counts) - 1, 0, -1):
            if min(below[kept[0]] - below[index], below[index]) >= SMALLEST_COUNT:
                kept.insert(0, index)
        merged = np.diff(below[[0, *kept]])
        return Histogram(
            histogram.edges[[0, *kept]],
            np.array([self.count(each) or 0 for each in merged], dtype=float),
            self.count(n_open) or 0,
        )
