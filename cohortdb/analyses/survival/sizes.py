"""The members' sizes as Cox's model and the curves take them. A registry's size can be a range."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cohortdb.cohorts.categories import FEWEST_IN_CATEGORY
from cohortdb.fitting.keys import Quantity
from cohortdb.stats import Floats

NO_GROUP = -1
WIDEST_RANGE = 2.5
"""A range stands for one size only if its upper end is at most this many times its lower end."""

_N_GROUPS = 3
_ROUNDING_MM = 0.5  # "20 mm" reaches to 20.5, and "2 to 3 cm" starts at 20


@dataclass(frozen=True, eq=False)
class Sizes:
    """One quantity for each row of a member table, in mm or cm³. The two ends of a measured size are equal."""

    quantity: Quantity
    low: Floats
    """NaN if the size is unknown."""
    high: Floats
    """Infinite for "at least"."""

    @classmethod
    def all_of(cls, rows: pd.DataFrame) -> list[Self]:
        """Read each quantity that some member has."""

        def read(name: str) -> Floats:
            return np.where(rows["has_size"].fillna(False), rows[name].to_numpy(float, na_value=np.nan), np.nan)

        if "size_low_mm" in rows:
            high_mm = read("size_high_mm")
            return [cls(Quantity.DIAMETER, read("size_low_mm"), np.where(np.isnan(high_mm), np.inf, high_mm))]
        found = []
        for quantity, name in ((Quantity.DIAMETER, "max_diameter_mm"), (Quantity.VOLUME, "volume_cm3")):
            values = read(name)
            values[values <= 0] = np.nan
            if not np.isnan(values).all():
                found.append(cls(quantity, values, values))
        return found

    @property
    def is_known(self) -> NDArray[np.bool_]:
        """Whether anything is known of each size."""
        return ~np.isnan(self.low)

    @property
    def is_range(self) -> NDArray[np.bool_]:
        """Whether each size is known less well than to a whole millimetre. "1 mm" starts at 0."""
        return self.high - np.maximum(self.low, _ROUNDING_MM) > 2 * _ROUNDING_MM

    def doublings(self) -> Floats:
        """Give log₂ of each size. A narrow range stands at its geometric middle, and a wide or open one is NaN."""
        values = np.where(self.high > self.low, self.high - _ROUNDING_MM, self.high)
        is_range = self.is_range
        is_narrow = is_range & (self.high <= WIDEST_RANGE * self.low)
        values[is_range] = np.nan
        values[is_narrow] = np.sqrt(self.low[is_narrow] * self.high[is_narrow])
        return np.log2(np.where(self.is_known, values, np.nan))

    def cuts(self, n_cases: Floats) -> list[float]:
        """Find the sizes that come nearest to making thirds. Like sizes stay together, so there can be fewer groups."""
        is_counted = self.is_known & (n_cases > 0)
        ends, position = np.unique(self.high[is_counted], return_inverse=True)
        n_up_to = np.cumsum(np.bincount(position, n_cases[is_counted]))
        cuts: list[float] = []
        for third in range(1, _N_GROUPS):
            # The last end would leave nobody above it.
            distances = np.abs(n_up_to[:-1] - n_up_to[-1] * third / _N_GROUPS)
            if len(distances):
                candidate = sorted({*cuts, float(ends[distances.argmin()])})
                n_in_group = np.bincount(self.groups(candidate) + 1, n_cases, len(candidate) + 2)[1:]
                if n_in_group.min() >= FEWEST_IN_CATEGORY:
                    cuts = candidate
        return cuts

    def groups(self, cuts: list[float]) -> NDArray[np.intp]:
        """Number each row's group from 0. A size that is unknown, or a range that lies across a cut, has `NO_GROUP`."""
        margin = np.where(self.is_range, _ROUNDING_MM, 0)
        of_low = np.searchsorted(cuts, np.nextafter(self.low + margin, self.high))
        of_high = np.searchsorted(cuts, self.high - margin)
        return np.where(self.is_known & (of_low == of_high), of_high, NO_GROUP)
