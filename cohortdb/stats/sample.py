"""Observed sizes: exact or in bins, and perhaps truncated."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.checks import as_floats, as_not_negative, as_sizes, check_broadcast, check_column, check_type
from cohortdb.stats.distributions import Distribution, check_distribution

_CUT_ADVICE = "Give both limits, such as stats.Cut(0, 8), or stats.Cut(1, numpy.inf) for no upper limit."


class Cut(NamedTuple):
    """A truncation: only sizes from `low` to `high` were admitted to the sample."""

    low: Real = 0.0
    high: Real = np.inf

    @property
    def is_open(self) -> bool:
        """Whether every size is admitted."""
        has_no_lower_limit = np.all(self.low == 0)
        has_no_upper_limit = np.all(np.isinf(self.high))
        return bool(has_no_lower_limit and has_no_upper_limit)


UNCUT = Cut()


@dataclass(frozen=True, eq=False)
class Sample:
    """Observed sizes, as columns of one length. Make one with `exact` or `binned`.

    A row stands for `count` sizes in the bin (low, high]. Where `low` equals `high`, the size is exact.
    Each row has its own truncation, from `cut_low` to `cut_high`.
    """

    low: Floats
    high: Floats
    count: Floats
    cut_low: Floats
    cut_high: Floats

    @classmethod
    def exact(cls, sizes: ArrayLike, cut: Cut = UNCUT) -> Self:
        """Make a sample from a list, array or Series with one size for each tumour."""
        sizes = as_sizes("sizes", sizes)
        return cls.binned(sizes, sizes, 1, cut)

    @classmethod
    def binned(cls, low: ArrayLike, high: ArrayLike, count: ArrayLike, cut: Cut = UNCUT) -> Self:
        """Make a sample from the number of sizes in each bin. Empty bins are left out.

        An infinite `high` means "at least `low`". The limits of `cut` may be arrays, with a value for each bin.
        """
        if not isinstance(cut, (tuple, list)) or len(cut) != 2:
            raise BadValueError(f"`cut` must have a lower and an upper limit. {_CUT_ADVICE}")
        columns = {
            "low": as_floats("low", low),
            "high": as_floats("high", high),
            "count": as_not_negative("count", count),
            "cut.low": as_floats("cut.low", cut[0]),
            "cut.high": as_floats("cut.high", cut[1]),
        }
        check_broadcast(**columns)
        table = np.array(np.broadcast_arrays(*columns.values()))
        all_bins = cls(*table)
        check_column("low", all_bins.low)
        sample = all_bins.select(all_bins.count != 0)
        sample._check_bins()
        sample._check_truncation()
        return sample

    @property
    def n(self) -> int:
        """The number of sizes."""
        return round(float(self.count.sum()))

    @property
    def is_exact(self) -> bool:
        """Whether each row is the exact size of one tumour."""
        has_no_width = self.low == self.high
        is_one_tumour = self.count == 1
        return bool((has_no_width & is_one_tumour).all())

    @property
    def is_open_ended(self) -> NDArray[np.bool_]:
        """For each row, whether its size is known only as "at least `low`"."""
        return np.isinf(self.high)

    @property
    def middles(self) -> Floats:
        """One size for each row: the middle of its bin, or the lower edge of an open-ended bin."""
        return np.where(self.is_open_ended, self.low, (self.low + self.high) / 2)

    @property
    def cut(self) -> Cut:
        """The widest range that any row was admitted from."""
        return Cut(float(self.cut_low.min()), float(self.cut_high.max()))

    def mean(self, values: Floats | None = None) -> float:
        """Average the sizes, or one given value for each row, weighted by the counts."""
        if values is None:
            values = self.middles
        return float(np.average(values, weights=self.count))

    def select(self, keep: NDArray[np.bool_]) -> Self:
        """Keep the rows where `keep` is true."""
        return type(self)(self.low[keep], self.high[keep], self.count[keep], self.cut_low[keep], self.cut_high[keep])

    def exact_rows(self) -> Self:
        """Keep the rows whose size is known exactly."""
        return self.select(self.low == self.high)

    def closed_bins(self) -> Self:
        """Keep the rows that are bins with an upper edge."""
        return self.select((self.low < self.high) & ~self.is_open_ended)

    def cuts(self) -> tuple[Cut, Floats]:
        """List the distinct truncations, as one `Cut` of arrays, and the number of sizes admitted under each."""
        order = np.lexsort((self.cut_high, self.cut_low))
        low = self.cut_low[order]
        high = self.cut_high[order]
        differs_from_previous = (low[1:] != low[:-1]) | (high[1:] != high[:-1])
        first_rows = np.flatnonzero(np.r_[True, differs_from_previous])
        n_admitted = np.add.reduceat(self.count[order], first_rows)
        return Cut(low[first_rows], high[first_rows]), n_admitted

    def expected_density(self, law: Distribution, sizes: Floats) -> Floats:
        """Compute the density that a distribution has at these sizes, once it is truncated as this sample was."""
        check_distribution("law", law)
        sizes = as_floats("sizes", sizes)
        check_column("sizes", sizes)
        cuts, n_admitted = self.cuts()
        is_admitted = (sizes[:, None] >= cuts.low) & (sizes[:, None] <= cuts.high)
        n_before_truncation = n_admitted / law.mass(cuts.low, cuts.high)
        n_at_each_size = is_admitted @ n_before_truncation
        return np.asarray(law.pdf(sizes) * n_at_each_size / n_admitted.sum())

    def _check_bins(self) -> None:
        if len(self.count) == 0 or np.isinf(self.count).any():
            raise BadValueError("`count` must be finite, and above zero in some bin. Give the number of sizes in each.")
        has_valid_low = np.isfinite(self.low) & (self.low >= 0)
        has_valid_high = (self.high >= self.low) & (self.high > 0)
        is_valid = has_valid_low & has_valid_high
        if not is_valid.all():
            row = is_valid.argmin()
            raise BadValueError(
                f"The bin from {self.low[row]:g} to {self.high[row]:g} is not a range of positive sizes. "
                'Give the lower edge first, and use numpy.inf as the upper edge for "at least".'
            )

    def _check_truncation(self) -> None:
        has_valid_limits = (self.cut_low >= 0) & (self.cut_low <= self.cut_high)
        if not has_valid_limits.all():
            raise BadValueError(f"The limits of `cut` must be numbers with 0 ≤ low ≤ high. {_CUT_ADVICE}")
        starts_inside = self.low >= self.cut_low
        ends_inside = self.high <= self.cut_high
        ends_at_the_limit = self.is_open_ended & (self.low < self.cut_high)
        is_inside = starts_inside & (ends_inside | ends_at_the_limit)
        if not is_inside.all():
            row = is_inside.argmin()
            raise BadValueError(
                f"Every size or bin must lie within the truncation limits, but the one at {self.middles[row]:g} is "
                f"outside {self.cut_low[row]:g} to {self.cut_high[row]:g}. Leave such sizes out, or widen `cut`."
            )


def check_sample(name: str, value: object) -> None:
    """Refuse anything but a `Sample`."""
    check_type(name, value, Sample, "Use stats.Sample.exact(sizes), or stats.Sample.binned(low, high, count) for bins.")


def check_cut(name: str, value: Cut) -> None:
    """Refuse anything but a `Cut` that is the same for all tumours."""
    check_type(name, value, Cut, _CUT_ADVICE)
    for limit in value:
        if as_not_negative(name, limit).ndim > 0:
            raise BadValueError(f"The limits of `{name}` must be single numbers. {_CUT_ADVICE}")
    if value.low > value.high:
        raise BadValueError(f"The limits of `{name}` are in the wrong order. Give the lower one first.")
