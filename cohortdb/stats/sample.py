"""Observed sizes: exact or in bins, and admitted only within a range."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cohortdb.stats.distributions import Distribution, Floats, Real


class Cut(NamedTuple):
    """The range outside which a size would not have been admitted."""

    low: Real = 0.0
    high: Real = np.inf

    @property
    def is_open(self) -> bool:
        return bool(np.all(self.low == 0) and np.all(np.isinf(self.high)))


UNCUT = Cut()


@dataclass(frozen=True, eq=False)
class Sample:
    """Each row is `count` sizes in (low, high], or exactly `low` where the two are equal, with its own cut."""

    low: Floats
    high: Floats
    count: Floats
    cut_low: Floats
    cut_high: Floats

    @classmethod
    def exact(cls, sizes: ArrayLike, cut: Cut = UNCUT) -> Self:
        return cls.binned(sizes, sizes, 1, cut)

    @classmethod
    def binned(cls, low: ArrayLike, high: ArrayLike, count: ArrayLike, cut: Cut = UNCUT) -> Self:
        """`high` may be infinite, for "at least". The cut may differ from row to row."""
        columns = np.array(np.broadcast_arrays(low, high, count, *cut), dtype=float)
        lows, highs, counts, cut_low, cut_high = columns[:, columns[2] != 0]
        is_inside = (
            (cut_low >= 0)
            & (cut_low <= lows)
            & (lows <= highs)
            & ((highs <= cut_high) | np.isinf(highs) & (lows < cut_high))
        )
        if not (is_inside & (highs > 0) & np.isfinite(lows) & (counts > 0)).all():
            raise ValueError("sizes and counts must be positive, and every size or bin must lie within the cut")
        return cls(lows, highs, counts, cut_low, cut_high)

    @property
    def n(self) -> int:
        return round(float(self.count.sum()))

    @property
    def middles(self) -> Floats:
        """A size to stand for each row."""
        return np.where(np.isinf(self.high), self.low, (self.low + self.high) / 2)

    @property
    def cut(self) -> Cut:
        """The widest range that any row was admitted from."""
        return Cut(float(self.cut_low.min()), float(self.cut_high.max()))

    def mean(self, values: Floats | None = None) -> float:
        """The mean size, or the mean of one value per row."""
        return float(np.average(self.middles if values is None else values, weights=self.count))

    def select(self, keep: NDArray[np.bool_]) -> Self:
        return type(self)(self.low[keep], self.high[keep], self.count[keep], self.cut_low[keep], self.cut_high[keep])

    def cuts(self) -> tuple[Cut, Floats]:
        """The distinct cuts, and how many sizes were admitted under each."""
        order = np.lexsort((self.cut_high, self.cut_low))
        low, high = self.cut_low[order], self.cut_high[order]
        starts = np.flatnonzero(np.r_[True, (low[1:] != low[:-1]) | (high[1:] != high[:-1])])
        return Cut(low[starts], high[starts]), np.add.reduceat(self.count[order], starts)

    def expected_density(self, law: Distribution, sizes: Floats) -> Floats:
        """The density that a law gives to the admitted sizes."""
        (low, high), counts = self.cuts()
        is_inside = (sizes[:, None] >= low) & (sizes[:, None] <= high)
        return np.asarray(law.pdf(sizes) * (is_inside @ (counts / law.mass(low, high))) / counts.sum())
