"""The members' own sizes, as every analysis records them: with no fitted distribution, and with the unknown share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from cohortdb import stats
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.samples import MM_PER_CM, recorded_diameters
from cohortdb.fitting.keys import EMPIRICAL, SIZE_UNITS, Key, Method, Quantity, source_of
from cohortdb.fitting.recorder import Recorder
from cohortdb.stats import Estimate

UNKNOWN_SHARE = "unknown_share"

_COLUMNS = {Quantity.DIAMETER: "max_diameter_mm", Quantity.VOLUME: "volume_cm3"}


def quantities(rows: pd.DataFrame) -> list[Quantity]:
    """List the sizes that any row of a member table has. A registry has only diameters."""
    if "size_low_mm" in rows:
        return [Quantity.DIAMETER]
    return [quantity for quantity, column in _COLUMNS.items() if (rows.loc[rows["has_size"], column] > 0).any()]


@dataclass(frozen=True)
class Sizes:
    """The diameters in cm, or the volumes in cm³, of some rows of a member table."""

    key: Key
    estimates: Mapping[str, Estimate]
    """Empty if no size is known."""
    n_known: int
    n_unknown: int

    @classmethod
    def of(cls, cohort: Cohort, rows: pd.DataFrame, quantity: str) -> Self:
        """Summarise one size. A row that lacks it is counted as unknown."""
        known = rows[rows["has_size"]]
        estimates: dict[str, Estimate] = {}
        if cohort.kind.has_patients:
            column = _COLUMNS[Quantity(quantity)]
            known = known[known[column] > 0]
            sizes = known[column].to_numpy(float) / (MM_PER_CM if quantity == Quantity.DIAMETER else 1)
            if len(known):
                estimates = stats.observed(stats.Sample.exact(sizes), known["pseudonym"].to_numpy())
        elif len(known):
            estimates = stats.observed(recorded_diameters(cohort, known))
        n_known = int(known["n_cases"].sum())
        key = Key(quantity, source_of(cohort), EMPIRICAL, Method.OBSERVED)
        return cls(key, estimates, n_known, int(rows["n_cases"].sum()) - n_known)

    def record(self, recorder: Recorder, variant: str | None = None) -> None:
        """Record the estimates, with the share of unknown sizes."""
        if self.n_known or self.n_unknown:
            unknown_share = Estimate(self.n_unknown / (self.n_known + self.n_unknown))
            units = dict.fromkeys(self.estimates, SIZE_UNITS[self.key.quantity])
            estimates = {**self.estimates, UNKNOWN_SHARE: unknown_share}
            recorder.add(self.key.replace(variant=variant), estimates, self.n_known, units=units)
