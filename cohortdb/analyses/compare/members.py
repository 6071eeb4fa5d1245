"""The rows that are compared, and the groups that they fall into."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cohortdb import stats
from cohortdb.analyses.compare.details import COHORT
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.member_table import MemberTable
from cohortdb.cohorts.samples import MM_PER_CM
from cohortdb.cohorts.variables import Variable
from cohortdb.display import cell_text
from cohortdb.errors import UsageError
from cohortdb.fitting.keys import Quantity

Chosen = NDArray[np.bool_]
"""A mark for each row."""

_MOST_GRADES = 6  # a number with at most so many whole values is also compared as groups
_MOST_BANDS = 10
_CASES_IN_BAND = 15


@dataclass(frozen=True, eq=False)
class OrderedGroups(Variable):
    """Groups that have an order of their own."""

    order: Sequence[str]

    @classmethod
    def numbered(cls, name: str, numbers: "pd.Series[float]", labels: Sequence[str]) -> Self:
        """Make the groups from each row's position among the labels."""
        return cls(name, numbers.map(dict(enumerate(labels))).astype(object), is_number=False, order=labels)

    def levels(self) -> list[str]:
        return list(self.order)


@dataclass(frozen=True, eq=False)
class Members:
    """The rows of one or two member tables. `cohort_number` says whose a row is, and `person` who was measured."""

    cohorts: Sequence[Cohort]
    rows: pd.DataFrame
    by: Variable
    adjusters: Sequence[Variable]

    @classmethod
    def of_one(cls, cohort: Cohort, table: MemberTable, by: str, adjust: Sequence[str]) -> Self:
        """Take a cohort that a column divides."""
        rows = table.rows.assign(cohort_number=0, person=table.rows.get("pseudonym"))
        return cls([cohort], rows, table.variable(by), [table.variable(name) for name in adjust])

    @classmethod
    def of_two(
        cls, cohorts: Sequence[Cohort], tables: Sequence[MemberTable], names: Sequence[str], adjust: Sequence[str]
    ) -> Self:
        """Take two cohorts, each as one group."""
        frames = [table.rows.assign(cohort_number=number) for number, table in enumerate(tables)]
        rows = pd.concat(frames, ignore_index=True)
        rows["person"] = rows.get("pseudonym")
        by = OrderedGroups.numbered(COHORT, rows["cohort_number"], names)
        return cls(cohorts, rows, by, [_of_both(tables, name) for name in adjust])

    @property
    def is_registry(self) -> bool:
        """Whether a row stands for several cases, whose sizes are in a bin."""
        return not self.cohorts[0].kind.has_patients

    @property
    def is_member(self) -> Chosen:
        """The rows that have a size of any kind."""
        return self.rows["has_size"].to_numpy(bool, na_value=False)

    def quantities(self) -> list[Quantity]:
        """List the kinds of size that some members have."""
        if self.is_registry:
            return [Quantity.DIAMETER]
        return [quantity for quantity in (Quantity.DIAMETER, Quantity.VOLUME) if self.has(quantity).any()]

    def has(self, quantity: Quantity) -> Chosen:
        """Mark the members for whom this kind of size is known."""
        if self.is_registry:
            return self.is_member
        return self.is_member & (self.exact_sizes(quantity) > 0)

    def exact_sizes(self, quantity: Quantity) -> stats.Floats:
        """Give each measured tumour's size in cm or cm³."""
        if quantity is Quantity.VOLUME:
            return self.rows["volume_cm3"].to_numpy(float)
        return (self.rows["max_diameter_mm"] / MM_PER_CM).to_numpy(float)

    def sample(self, quantity: Quantity, is_chosen: Chosen) -> stats.Sample:
        """Give the sizes of some rows, in their order."""
        if self.is_registry:
            return _binned(self.rows[is_chosen])
        return stats.Sample.exact(self.exact_sizes(quantity)[is_chosen])

    def pooled_bins(self, is_chosen: Chosen) -> stats.Sample:
        """Give the sizes of some registry rows, with one row for each bin."""
        by_bin = self.rows[is_chosen].groupby(["size_low_mm", "size_high_mm"], dropna=False, as_index=False)
        return _binned(by_bin[["n_cases"]].sum())

    def patients(self, is_chosen: Chosen) -> NDArray[np.object_]:
        """Give the patient of each of some measured tumours."""
        return self.rows["person"].to_numpy(object)[is_chosen]

    def count(self, is_chosen: Chosen) -> int:
        """Count the tumours or cases of some rows."""
        return int(self.rows["n_cases"].to_numpy()[is_chosen].sum())

    def count_patients(self, is_chosen: Chosen) -> int:
        """Count the patients of some rows. Each registry case is one."""
        if self.is_registry:
            return self.count(is_chosen)
        return len(set(self.patients(is_chosen)))

    @property
    def is_by_grade(self) -> bool:
        """Whether the column is a number with a few whole values."""
        if not self.by.is_number:
            return False
        values = self.by.values.dropna().unique()
        return len(values) <= _MOST_GRADES and _are_whole(values)

    def groups(self) -> Variable:
        """Give the groups that are shown: the column's own, or bands of a number with about equal counts."""
        if not self.by.is_number or self.is_by_grade:
            return self.by.as_text()
        is_known = self.is_member & self.by.values.notna().to_numpy()
        counts = self.rows["n_cases"][is_known].groupby(self.by.values[is_known]).sum()
        values = counts.index.to_numpy(float)
        n_bands = int(np.clip(counts.sum() // _CASES_IN_BAND, 2, _MOST_BANDS))
        share_below_middle = (counts.cumsum() - counts / 2).to_numpy() / counts.sum()
        cuts = values[1:][np.diff(np.floor(share_below_middle * n_bands)) > 0]
        if not len(cuts):
            return self.by.as_text()
        if not _are_whole(values):
            cuts = _rounded(cuts, values)
        numbers = pd.Series(np.searchsorted(cuts, self.by.values, side="right")).where(self.by.values.notna())
        return OrderedGroups.numbered(self.by.name, numbers, _band_labels(cuts, is_whole=_are_whole(values)))


def _binned(rows: pd.DataFrame) -> stats.Sample:
    high_mm = rows["size_high_mm"].fillna(np.inf)
    return stats.Sample.binned(rows["size_low_mm"] / MM_PER_CM, high_mm / MM_PER_CM, rows["n_cases"])


def _of_both(tables: Sequence[MemberTable], name: str) -> Variable:
    first, other = (table.variable(name) for table in tables)
    if first.is_number != other.is_number:
        raise UsageError(
            f"{first.name} is a number in one cohort, and text in the other. Write it in the same way in both."
        )
    return Variable.of(first.name, pd.concat([first.values, other.values], ignore_index=True))


def _are_whole(values: stats.Floats) -> bool:
    return bool((values == np.round(values)).all())


def _rounded(cuts: stats.Floats, values: stats.Floats) -> stats.Floats:
    """Round the edges of bands, so that none is a patient's own value or date."""
    lower, upper = np.quantile(values, [0.25, 0.75])
    return np.unique(cuts.round(1 - int(np.floor(np.log10(upper - lower)))))


def _band_labels(cuts: stats.Floats, *, is_whole: bool) -> list[str]:
    labels = [f"under {cell_text(float(cuts[0]))}"]
    for low, high in pairwise(cuts.tolist()):
        if not is_whole:
            labels.append(f"{cell_text(low)} to under {cell_text(high)}")
        elif high - low == 1:
            labels.append(cell_text(low))
        else:
            labels.append(f"{cell_text(low)} to {cell_text(high - 1)}")
    return [*labels, f"{cell_text(float(cuts[-1]))} or more"]
