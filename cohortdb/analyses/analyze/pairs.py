"""The diameter and the volume of each measured tumour, with the truncation that the cohort's rules made."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cohortdb import stats
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.criteria import VolumeLimits
from cohortdb.cohorts.samples import MM_PER_CM, diameter_limits_mm
from cohortdb.fitting.keys import Quantity, Source
from cohortdb.fitting.recorder import check_enough
from cohortdb.stats import Cut, Floats, Sample


class Columns(NamedTuple):
    """The columns that hold one source's sizes."""

    diameter_mm: str
    volume_cm3: str


COLUMNS = {
    Source.CONTOUR: Columns("max_diameter_mm", "volume_cm3"),
    Source.TABLE: Columns("max_diameter_mm", "volume_cm3"),
    Source.ELLIPSOID: Columns("ellipsoid_a_mm", "ellipsoid_volume_cm3"),
}


def patients_of(cohort: Cohort) -> stats.Clusters:
    """Give the patient of each member of a cohort of measured tumours."""
    return stats.Clusters.of(cohort.members["pseudonym"].to_numpy(), len(cohort.members))


def as_recorded_mm(rows: pd.DataFrame) -> "pd.Series[float]":
    """Give each tumour's diameter as a clinic would record it: the largest within a slice, or the one in its table."""
    return rows["max_in_plane_diameter_mm"].astype(float).fillna(rows["max_diameter_mm"].astype(float))


@dataclass(frozen=True, eq=False)
class Pairs:
    """The largest diameters and the volumes of the same tumours."""

    diameters_cm: Floats
    volumes_cm3: Floats
    diameter_cut: Cut
    volume_cut: Cut
    patients: NDArray[np.intp] | None
    """Each tumour's patient, or None if no patient has more than one."""

    @classmethod
    def of(
        cls, cohort: Cohort, source: Source, rows: pd.DataFrame | None = None, *, needs: Quantity | None = None
    ) -> Self:
        """Take the sizes of a cohort's members, or of some other rows of its candidates.

        A tumour needs both sizes, unless `needs` names one. The other is then NaN where a table does not give it. That
        cannot happen to a size with a limit, so a joint model always has both.
        """
        limits_mm = diameter_limits_mm(cohort)
        return cls._within_limits(cohort, cohort.members if rows is None else rows, COLUMNS[source], limits_mm, needs)

    @classmethod
    def in_plane(cls, cohort: Cohort) -> Self:
        """Take the members' largest diameters within one slice, on which no rule sets a limit."""
        return cls._within_limits(cohort, cohort.members, Columns("max_in_plane_diameter_mm", "volume_cm3"), Cut())

    @classmethod
    def as_recorded(cls, cohort: Cohort) -> Self:
        """Take the members' diameters as a clinic would record them."""
        if cohort.is_from_tables:
            return cls.of(cohort, Source.TABLE)
        rows = cohort.members.assign(as_recorded_mm=as_recorded_mm(cohort.members))
        return cls._within_limits(cohort, rows, Columns("as_recorded_mm", "volume_cm3"), Cut())

    @classmethod
    def _within_limits(
        cls, cohort: Cohort, rows: pd.DataFrame, columns: Columns, limits_mm: Cut, needs: Quantity | None = None
    ) -> Self:
        # An ellipsoid can lie outside the limits that its contour passed. It is left out, so that the truncation holds.
        volume_limits = cohort.definition[VolumeLimits]
        volume_cut = Cut(volume_limits.min_volume or 0, volume_limits.max_volume or np.inf)
        diameters_mm = rows[columns.diameter_mm].to_numpy(dtype=float, na_value=np.nan)
        volumes_cm3 = rows[columns.volume_cm3].to_numpy(dtype=float, na_value=np.nan)
        is_kept = np.ones(len(rows), dtype=bool)
        if needs is not Quantity.VOLUME or not limits_mm.is_open:
            is_kept &= (diameters_mm >= limits_mm.low) & (diameters_mm <= limits_mm.high)
        if needs is not Quantity.DIAMETER or not volume_cut.is_open:
            is_kept &= (volumes_cm3 >= volume_cut.low) & (volumes_cm3 <= volume_cut.high)
        n_kept = int(is_kept.sum())
        check_enough(n_kept)
        clusters = stats.Clusters.of(rows["pseudonym"].to_numpy()[is_kept], n_kept)
        patients = None
        if clusters.are_shared:
            clusters.check_enough()
            patients = clusters.numbers
        diameter_cut = Cut(limits_mm.low / MM_PER_CM, limits_mm.high / MM_PER_CM)
        return cls(diameters_mm[is_kept] / MM_PER_CM, volumes_cm3[is_kept], diameter_cut, volume_cut, patients)

    @property
    def n(self) -> int:
        """The number of tumours."""
        return len(self.diameters_cm)

    def sample(self, quantity: str) -> Sample:
        """Give the diameters or the volumes alone."""
        if quantity == Quantity.DIAMETER:
            return Sample.exact(self.diameters_cm, self.diameter_cut)
        return Sample.exact(self.volumes_cm3, self.volume_cut)

    def fit(self, family: type[stats.Family], quantity: str) -> stats.Fit:
        """Fit the diameters or the volumes, without regard to the other size."""
        return stats.fit(family, self.sample(quantity), self.patients)

    def joint_model(
        self, family: type[stats.Family], quantity: str, *, free_prefactor: bool = True
    ) -> stats.JointModel | None:
        """Give the joint model for fitting one size. None if the other size has no limit, so that none is needed."""
        other_cut = self.volume_cut if quantity == Quantity.DIAMETER else self.diameter_cut
        if other_cut.is_open:
            return None
        fitted = self.sample(quantity)
        other = self.sample(Quantity.VOLUME if quantity == Quantity.DIAMETER else Quantity.DIAMETER)
        # These sizes are exact, so `low` holds the sizes themselves.
        return stats.JointModel(
            family,
            x=fitted.low,
            y=other.low,
            y_cut=other.cut,
            x_cut=fitted.cut,
            free_prefactor=free_prefactor,
            patients=self.patients,
        )

    def volume_law(self, *, free_prefactor: bool = False, profile: bool = True) -> stats.VolumeLaw:
        """Fit the volume law in log space, allowing for any limit on the volume.

        With such a limit, `profile` gives m a profile-likelihood interval, which is slower.
        """
        model = self.joint_model(stats.Weibull, Quantity.DIAMETER, free_prefactor=free_prefactor)
        if model is None:
            return stats.fit_volume_law(
                self.diameters_cm, self.volumes_cm3, free_prefactor=free_prefactor, patients=self.patients
            )
        if profile:
            return model.best_line()
        return model.fit().line
