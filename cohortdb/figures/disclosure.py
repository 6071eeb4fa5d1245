"""What a report may show: no registry count from 1 to 4 may be printed, or follow from a subtraction."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from cohortdb.cancers import CANCERS
from cohortdb.cohorts.categories import FEWEST_IN_CATEGORY
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.criteria import Cancer
from cohortdb.display import Numbers
from cohortdb.stats import Histogram


@dataclass(frozen=True)
class Stage:
    """A line of the attrition. A count that may not be shown is None."""

    label: str
    n_left: int | None
    n_out: int | None = None
    n_unknown: int | None = None


@dataclass(frozen=True)
class _Steps:
    """One or more steps of the attrition that are shown as one line."""

    labels: tuple[str, ...]
    n_left: int
    n_unknown: int


@dataclass(frozen=True)
class Disclosure:
    """One cohort's counts, as they may appear beside the other cohorts of a report."""

    cohort: Cohort
    identified: bool
    shares_dataset: bool
    """Whether another cohort uses its dataset. The total is then withheld, since few cases may be in neither."""
    rounds: bool
    """Whether counts are rounded. They are if cohorts can share cases, since one could be subtracted from another."""
    is_for_others: bool = True

    @classmethod
    def among(cls, cohort: Cohort, everyone: Sequence[Cohort], *, identified: bool) -> Self:
        """Work out what may be shown of one of a report's cohorts."""
        neighbours = []
        if cohort.kind.smallest_count_shown > 1:
            neighbours = [other for other in everyone if other is not cohort and _shares_dataset(cohort, other)]
        rounds = any(_may_share_cases(cohort, other) for other in neighbours)
        return cls(cohort, identified, shares_dataset=bool(neighbours), rounds=rounds)

    @classmethod
    def of_own_screen(cls, cohort: Cohort) -> Self:
        """Show everything, as the terminal does to the user who holds the data."""
        return cls(cohort, identified=True, shares_dataset=False, rounds=False, is_for_others=False)

    @property
    def smallest_count(self) -> int:
        """The smallest count above zero that may be shown."""
        return self.cohort.kind.smallest_count_shown if self.is_for_others else 1

    @property
    def hides_small_counts(self) -> bool:
        """Whether any count is too small to be shown."""
        return self.smallest_count > 1

    def count(self, n: float) -> int | None:
        """Give a count as it may be shown, or None if it may not."""
        if self._is_small(n):
            return None
        if self.rounds:
            return self.smallest_count * round(n / self.smallest_count)
        return round(n)

    def parts(self, counts: Sequence[float]) -> list[int | None]:
        """Give the parts of a total that is shown. Small ones are None, and so are enough others to hide them.

        Parts are hidden, smallest first, until there are at least two and their sum could itself be shown.
        """
        hidden = [position for position, n in enumerate(counts) if self._is_small(n)]
        others = sorted(
            (position for position, n in enumerate(counts) if n >= self.smallest_count), key=counts.__getitem__
        )
        while hidden and others and (len(hidden) < 2 or self._is_small(sum(counts[position] for position in hidden))):
            hidden.append(others.pop(0))
        return [None if position in hidden else self.count(n) for position, n in enumerate(counts)]

    def level(self, text: str, n: float) -> str:
        """Give a group's label. A value that few share may be a name or a date, so it is hidden."""
        if self.identified or n >= FEWEST_IN_CATEGORY:
            return text
        return "a rare value"

    @property
    def members_text(self) -> str:
        """The number of members, as `count_text` gives it."""
        return self.count_text(self.cohort.n_members)

    def count_text(self, n: float) -> str:
        """Write a count, such as "1,200", "about 1,200" or "fewer than 5"."""
        count = self.count(n)
        if count is None:
            return f"fewer than {self.smallest_count}"
        if self.rounds:
            return Numbers(f"about {count:,}", count, f"rounded to {self.smallest_count}")
        return Numbers(f"{count:,}", count)

    @property
    def members_cell(self) -> int | str:
        """The number of members for a table: a number if it is exact, and otherwise words."""
        if self.rounds or self._is_small(self.cohort.n_members):
            return self.members_text
        return self.cohort.n_members

    def attrition(self) -> list[Stage]:
        """Give the lines of the attrition. Each leaves out either nobody, or enough to be shown."""
        merged = self._merged_steps()
        stages = [Stage("; ".join(merged[0].labels), self.count(merged[0].n_left))]
        for before, steps in pairwise(merged):
            stages.append(self._stage(before, steps))
        return stages

    def histogram(self, histogram: Histogram) -> Histogram:
        """Merge each bin that is too thin to be shown with its neighbours."""
        if not self.hides_small_counts:
            return histogram
        counts = histogram.counts.copy()
        n_open = histogram.n_open
        if self._is_small(n_open):
            counts[-1] += n_open
            n_open = 0
        n_below = np.append(0, np.cumsum(counts)).round()
        # From the largest sizes down, keep an edge only if both its bin and all below it hold enough cases.
        kept_edges = [len(counts)]
        for edge in range(len(counts) - 1, 0, -1):
            n_in_bin = n_below[kept_edges[0]] - n_below[edge]
            if min(n_in_bin, n_below[edge]) >= self.smallest_count:
                kept_edges.insert(0, edge)
        kept_edges.insert(0, 0)
        shown_counts = [self.count(n) or 0 for n in np.diff(n_below[kept_edges])]
        return Histogram(histogram.edges[kept_edges], np.array(shown_counts, dtype=float), self.count(n_open) or 0)

    def _is_small(self, n: float) -> bool:
        return self.hides_small_counts and 0 < n < self.smallest_count

    def _merged_steps(self) -> list[_Steps]:
        """Merge each step whose count may not be shown into the one after it."""
        attrition = self.cohort.attrition
        steps = [_Steps((attrition.start_label,), attrition.n_candidates, 0)]
        for step in attrition:
            steps.append(_Steps((step.rule.shown(identified=self.identified),), step.n_left, step.n_unknown))
        hides_total = self.shares_dataset and bool(self.cohort.definition[Cancer].cancer)
        merged = [steps[-1]]
        for earlier in reversed(steps[:-1]):
            later = merged[0]
            is_hidden_total = hides_total and earlier is steps[0]
            if is_hidden_total or self._is_small(earlier.n_left) or self._is_small(earlier.n_left - later.n_left):
                merged[0] = _Steps(earlier.labels + later.labels, later.n_left, earlier.n_unknown + later.n_unknown)
            else:
                merged.insert(0, earlier)
        return merged

    def _stage(self, before: _Steps, steps: _Steps) -> Stage:
        """Make one line. Its unknowns are withheld if they, or the failures beside them, are too few."""
        label = "; ".join(steps.labels)
        shown_before = self.count(before.n_left)
        shown_left = self.count(steps.n_left)
        if shown_before is None or shown_left is None:
            return Stage(label, shown_left)
        shown_out = shown_before - shown_left
        n_failed = before.n_left - steps.n_left - steps.n_unknown
        if self._is_small(steps.n_unknown) or self._is_small(n_failed):
            return Stage(label, shown_left, shown_out)
        if not n_failed:
            return Stage(label, shown_left, shown_out, n_unknown=shown_out)
        return Stage(label, shown_left, shown_out, self.count(steps.n_unknown))


def _shares_dataset(cohort: Cohort, other: Cohort) -> bool:
    return other.kind is cohort.kind and bool(set(other.definition.datasets) & set(cohort.definition.datasets))


def _may_share_cases(cohort: Cohort, other: Cohort) -> bool:
    own_cancer = cohort.definition[Cancer].cancer
    other_cancer = other.definition[Cancer].cancer
    if own_cancer is None or other_cancer is None:
        return True
    return CANCERS[own_cancer].overlaps(CANCERS[other_cancer])
