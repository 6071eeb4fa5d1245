"""A cohort's members as the arrays that the fits take, with the cuts that its rules made."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cohortdb import stats
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.definition import Definition
from cohortdb.cohorts.queries import SIZE_RULES
from cohortdb.cohorts.rules import size_bounds_mm
from cohortdb.errors import FitError
from cohortdb.stats import Cut, Sample
from cohortdb.stats.distributions import Floats

FEWEST_TO_FIT = 10
COLUMNS = {
    "contour": ["max_diameter_mm", "volume_cm3"],
    "ellipsoid": ["ellipsoid_a_mm", "ellipsoid_volume_cm3"],
    "in_plane": ["max_in_plane_diameter_mm", "volume_cm3"],
}


def check_enough(n: int) -> None:
    if n < FEWEST_TO_FIT:
        raise FitError(f"it takes at least {FEWEST_TO_FIT} tumours")


@dataclass(frozen=True, eq=False)
class Pairs:
    """The largest diameter (cm) and the volume (cm³) of each tumour."""

    diameters: Floats
    volumes: Floats
    diameter_cut: Cut
    volume_cut: Cut

    @classmethod
    def of(cls, rows: pd.DataFrame, definition: Definition, source: str) -> Self:
        """An ellipsoid that falls outside the cohort's limits is left out, so that the same truncation holds."""
        d = definition
        low_mm, high_mm = (0, np.inf) if source == "in_plane" else (d.min_size or 0, d.max_size or np.inf)
        volume_cut = Cut(d.min_volume or 0, d.max_volume or np.inf)
        diameters_mm, volumes = rows[COLUMNS[source]].to_numpy(dtype=float, na_value=np.nan).T
        kept = (
            (diameters_mm >= low_mm)
            & (diameters_mm <= high_mm)
            & (volumes >= volume_cut.low)
            & (volumes <= volume_cut.high)
        )
        check_enough(int(kept.sum()))
        return cls(diameters_mm[kept] / 10, volumes[kept], Cut(low_mm / 10, high_mm / 10), volume_cut)

    @property
    def n(self) -> int:
        return len(self.diameters)

    def sample(self, quantity: str) -> Sample:
        if quantity == "diameter":
            return Sample.exact(self.diameters, self.diameter_cut)
        return Sample.exact(self.volumes, self.volume_cut)

    def joint(
        self, family: type[stats.distributions.Family], quantity: str, *, free_prefactor: bool = True
    ) -> stats.JointModel | None:
        """The model to fit if the cohort was cut by the other size; None if it was not."""
        own, other = (self.sample(each) for each in (quantity, "volume" if quantity == "diameter" else "diameter"))
        return (
            None
            if other.cut.is_open
            else stats.JointModel(family, own.low, other.low, other.cut, own.cut, free_prefactor)
        )

    def volume_law(self, *, free_prefactor: bool = False, profile: bool = True) -> stats.VolumeLaw:
        """Eq. 6 in log space, allowing for a volume cut."""
        if model := self.joint(stats.Weibull, "diameter", free_prefactor=free_prefactor):
            return model.best_line() if profile else model.fit().line
        return stats.fit_volume_law(self.diameters, self.volumes, free_prefactor=free_prefactor)


def registry_sample(cohort: Cohort, rows: pd.DataFrame | None = None) -> Sample:
    """Diameters in cm. Each row's cut moves inward to the edge of any bin of its kind that straddles the limit."""
    low_mm, high_mm = size_bounds_mm(cohort.definition)
    bins = cohort.without("age", *SIZE_RULES).fillna({"size_high_mm": np.inf})
    cells = (cohort.members if rows is None else rows).fillna({"size_high_mm": np.inf, "size_limit_mm": np.inf})
    keys = ["binning", "size_low_mm", "size_high_mm", "size_limit_mm"]
    cells = cells.groupby(keys, as_index=False)[["n_cases"]].sum()
    left_out = bins[~bins.index.isin(cohort.without("age").index)]

    def edge(limit: float, column: str, extreme: str) -> Floats:
        straddling = left_out[(left_out["size_low_mm"] < limit) & (left_out["size_high_mm"] > limit)]
        edges = straddling.groupby("binning")[column].agg(extreme).reindex(cells["binning"])
        return edges.fillna(limit).to_numpy(float)

    low, high, limit = cells[keys[1:]].to_numpy(dtype=float).T
    cut_low = np.minimum(edge(low_mm, "size_high_mm", "max"), low)
    cut_high = np.maximum(
        np.minimum(edge(high_mm, "size_low_mm", "min"), limit + 0.5), np.where(np.isinf(high), low + 1, high)
    )
    return Sample.binned(low / 10, high / 10, cells["n_cases"].to_numpy(float), Cut(cut_low / 10, cut_high / 10))
