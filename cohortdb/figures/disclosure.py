"""What a report may show: no registry count from 1 to 4 may be printed, or follow from a subtraction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Self

import numpy as np

from cohortdb.cancers import CANCERS
from cohortdb.cohorts.categories import FEWEST_IN_CATEGORY
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.criteria import Cancer, SizeLimits
from cohortdb.display import Numbers
from cohortdb.figures import subtraction
from cohortdb.stats import Histogram, registry_edges_cm

_MOST_COHORTS_CHECKED = 4
"""More cohorts that share cases allow so many sums that some would always be small."""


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
    """Whether the counts of groups are rounded. They are if cohorts can share cases, which invites subtraction."""
    rounds_totals: bool = False
    """Whether N, the attrition and the histogram are rounded too. They are only if they would give a count away."""
    is_for_others: bool = True

    @classmethod
    def among(cls, cohort: Cohort, everyone: Sequence[Cohort], *, identified: bool) -> Self:
        """Work out what may be shown of one of a report's cohorts."""
        if cohort.kind.smallest_count_shown == 1:
            return cls(cohort, identified, shares_dataset=False, rounds=False)
        unrounded = []
        for linked in _linked_by_cases(cohort, everyone):
            shares_dataset = any(other is not linked and _shares_dataset(linked, other) for other in everyone)
            unrounded.append(cls(linked, identified, shares_dataset, rounds=False))
        if len(unrounded) == 1:
            return unrounded[0]
        return replace(unrounded[0], rounds=True, rounds_totals=_give_a_count_away(unrounded))

    @classmethod
    def of_own_screen(cls, cohort: Cohort) -> Self:
        """Show everything, as the terminal does to the user who holds the data."""
        return cls(cohort, identified=True, shares_dataset=False, rounds=False, is_for_others=False)

    @property
    def for_totals(self) -> Self:
        """The same for the counts of N, the attrition and the histogram, which may be exact where groups are not."""
        return replace(self, rounds=self.rounds_totals)

    @property
    def rounded(self) -> Self:
        """The same, with a registry's counts of groups always rounded."""
        return replace(self, rounds=self.hides_small_counts)

    def for_columns(self, counts_by_column: Sequence[Sequence[int]]) -> Self:
        """Round the groups' counts if a small one could follow from the groups of another column.

        Stage III with 53 cases and stage IIIA with 50 would reveal 3 of stage IIIB, even if that group is not shown.
        """
        has_small_group = any(self._is_small(n) for counts in counts_by_column for n in counts)
        column_pairs = combinations(counts_by_column, 2)
        if has_small_group or any(subtraction.of_counts(pair, self.smallest_count) for pair in column_pairs):
            return self.rounded
        return self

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

    def parts(self, counts: Sequence[int]) -> list[int | None]:
        """Give the parts of a total that is shown. Small ones are None, and so are enough others to hide them.

        Parts are hidden, smallest first, until there are at least two and their sum could itself be shown.
        """
        hidden = [position for position, n in enumerate(counts) if self._is_small(n)]
        others = sorted(
            (position for position, n in enumerate(counts) if n >= self.smallest_count), key=counts.__getitem__
        )
        while hidden and others and (len(hidden) < 2 or self._is_small(sum(counts[position] for position in hidden))):
            hidden.append(others.pop(0))
        return [None if position in hidden else self.count(n) for position, n in enumerate(self.blurred(counts))]

    def blurred(self, counts: Sequence[int]) -> list[int]:
        """Keep an exact N from undoing the rounding of its parts.

        If N is 24 and both parts read 10, each must be 12. The largest is then rounded the other way.
        """
        blurred = list(counts)
        if not self.rounds or self.rounds_totals or not counts or sum(counts) != self.cohort.n_members:
            return blurred
        errors = {n - (self.count(n) or 0) for n in counts if n}
        largest_error = self.smallest_count // 2
        largest = blurred.index(max(blurred))
        if errors == {largest_error}:
            blurred[largest] += 1
        elif errors == {-largest_error}:
            blurred[largest] -= 1
        return blurred

    def level(self, text: str, n: float) -> str:
        """Give a group's label. A value that few share may be a name or a date, so it is hidden."""
        if self.identified or n >= FEWEST_IN_CATEGORY:
            return text
        return "a rare value"

    @property
    def members_text(self) -> str:
        """The number of members, as `count_text` gives it."""
        return self.for_totals.count_text(self.cohort.n_members)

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
        if self.rounds_totals or self._is_small(self.cohort.n_members):
            return self.members_text
        return self.cohort.n_members

    def attrition(self) -> list[Stage]:
        """Give the lines of the attrition. Each leaves out either nobody, or enough to be shown."""
        merged = self._merged_steps()
        stages = [Stage("; ".join(merged[0].labels), self.for_totals.count(merged[0].n_left))]
        for before, steps in pairwise(merged):
            stages.append(self.for_totals._stage(before, steps))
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
        count = self.for_totals.count
        shown_counts = [count(n) or 0 for n in np.diff(n_below[kept_edges])]
        return Histogram(histogram.edges[kept_edges], np.array(shown_counts, dtype=float), count(n_open) or 0)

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


def _linked_by_cases(cohort: Cohort, everyone: Sequence[Cohort]) -> list[Cohort]:
    """List a cohort, and then those that can share cases with it or with another in the list."""
    linked = [cohort]
    for known in linked:  # the list grows meanwhile
        others = [other for other in everyone if not any(other is listed for listed in linked)]
        linked += [other for other in others if _may_share_cases(known, other)]
    return linked


def _give_a_count_away(unrounded: Sequence[Disclosure]) -> bool:
    """Tell whether a small count would follow from these cohorts' exact attritions and histograms."""
    if len(unrounded) > _MOST_COHORTS_CHECKED:
        return True
    definitions = [disclosure.cohort.definition for disclosure in unrounded]
    size_limits = {definition[SizeLimits].recorded_range_mm(definition.plausible_size_mm) for definition in definitions}
    counts_by_cohort = []
    histograms = []
    for disclosure in unrounded:
        counts = _counts_in(disclosure.attrition())
        if disclosure.count(disclosure.cohort.n_members):
            sample = disclosure.cohort.diameters()
            histogram = disclosure.histogram(Histogram.of(sample, registry_edges_cm(sample)))
            histograms.append(histogram)
            if len(size_limits) > 1:
                counts |= subtraction.ends_of(histogram)
        counts_by_cohort.append(counts)
    smallest_count = unrounded[0].smallest_count
    if subtraction.of_counts(counts_by_cohort, smallest_count):
        return True
    return subtraction.of_histograms(histograms, smallest_count)


def _counts_in(stages: Sequence[Stage]) -> set[int]:
    """Give the counts that an attrition shows, and those that follow from it."""
    totals = []
    for stage in stages:
        if stage.n_left is not None:
            totals.append(stage.n_left)
            if stage.n_unknown and stage.n_out:  # with those who are unknown, and with those who failed
                totals += [stage.n_left + stage.n_unknown, stage.n_left + stage.n_out - stage.n_unknown]
    return {abs(first - second) for first, second in combinations([0, *totals], 2)}


def _shares_dataset(cohort: Cohort, other: Cohort) -> bool:
    return other.kind is cohort.kind and bool(set(other.definition.datasets) & set(cohort.definition.datasets))


def _may_share_cases(cohort: Cohort, other: Cohort) -> bool:
    """Tell whether two cohorts can have a case in common. Different datasets can come from the same registry."""
    if other.kind is not cohort.kind:
        return False
    own_cancer = cohort.definition[Cancer].cancer
    other_cancer = other.definition[Cancer].cancer
    if own_cancer is None or other_cancer is None:
        return True
    return CANCERS[own_cancer].overlaps(CANCERS[other_cancer])
