"""Growth that is measured between scans: each lesion's rate, and the median of a cohort."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats
from cohortdb.stats.checks import as_known, as_sizes, check_column, check_same_length, check_whole_number, number_labels
from cohortdb.stats.clusters import FEWEST_PATIENTS, Clusters
from cohortdb.stats.estimate import Estimate

DAYS_PER_YEAR = 365.25

_SMALLEST_SLOPE = 1e-12  # per day; less is the rounding error of a lesion that has not changed
_N_RESAMPLES = 2000


@dataclass(frozen=True, eq=False)
class Courses:
    """The sizes of some lesions over time, one row per measurement, in order of lesion and day. Make one with `of`."""

    lesion: NDArray[np.intp]
    """Each row's lesion, counted from 0."""
    day: Floats
    volume_cm3: Floats

    @classmethod
    def of(cls, lesions: ArrayLike, days: ArrayLike, volumes_cm3: ArrayLike) -> Self:
        """Take a label, a day and a positive volume for each measurement. Each lesion needs two different days.

        Results for each lesion come in the order in which the labels first appear.
        """
        volumes = as_sizes("volumes_cm3", volumes_cm3)
        day = as_known("days", days)
        check_column("days", day)
        check_same_length(days=day, volumes_cm3=volumes)
        numbers = number_labels("lesions", lesions, len(day))
        order = np.lexsort((day, numbers))
        courses = cls(numbers[order], day[order], volumes[order])
        if not np.isfinite(day).all() or (courses.n_days < 2).any():
            raise BadValueError("Each lesion needs sizes on at least two different days. Leave the others out.")
        return courses

    @cached_property
    def first_rows(self) -> NDArray[np.intp]:
        """The row at which each lesion starts."""
        return np.flatnonzero(np.diff(self.lesion, prepend=-1))

    @cached_property
    def n_sizes(self) -> NDArray[np.intp]:
        """The number of rows of each lesion."""
        return np.bincount(self.lesion)

    @property
    def n_days(self) -> Floats:
        """The number of different days on which each lesion was measured."""
        is_new_day = np.diff(self.day, prepend=np.nan) != 0
        is_new_day[self.first_rows] = True
        return self.sums(is_new_day.astype(float))

    def select(self, keep: NDArray[np.bool_]) -> Self:
        """Keep the lesions for which `keep` is true."""
        rows = keep[self.lesion]
        new_numbers = np.cumsum(keep) - 1
        return type(self)(new_numbers[self.lesion[rows]], self.day[rows], self.volume_cm3[rows])

    def sums(self, values: Floats) -> Floats:
        """Add up the rows' values within each lesion."""
        return np.add.reduceat(values, self.first_rows)

    def centred(self, values: Floats) -> Floats:
        """Subtract from each row's value the mean of its lesion."""
        return np.asarray(values - (self.sums(values) / self.n_sizes)[self.lesion])

    def rates_per_day(self) -> Floats:
        """Fit each lesion's specific growth rate, the slope of ln V."""
        return self._slopes(np.log(self.volume_cm3))

    def r_cm_per_year(self) -> Floats:
        """Fit each lesion's r of dV/dt = r V^(2/3), which is the slope of 3 V^(1/3)."""
        return DAYS_PER_YEAR * self._slopes(3 * np.cbrt(self.volume_cm3))

    def _slopes(self, values: Floats) -> Floats:
        days = self.centred(self.day)
        slopes = self.sums(days * self.centred(values)) / self.sums(days**2)
        return np.where(np.abs(slopes) < _SMALLEST_SLOPE, 0.0, slopes)


def median_over_patients(values: ArrayLike, patients: ArrayLike | None = None, seed: int = 0) -> Estimate:
    """Estimate the median of one value per lesion. Its interval resamples patients, and needs at least ten."""
    numbers = as_known("values", values)
    check_column("values", numbers)
    check_whole_number("seed", seed, least=0)
    median = float(np.median(numbers))
    # Patients are numbered in the order of the values, so that their labels cannot change the draws.
    order = np.argsort(numbers, kind="stable")
    clusters = Clusters.of(Clusters.of(patients, len(numbers)).numbers[order], len(numbers))
    n_patients = clusters.n_patients
    if n_patients < FEWEST_PATIENTS:
        return Estimate(median)

    ordered = numbers[order]
    random = np.random.default_rng(seed)
    medians = np.empty(_N_RESAMPLES)
    for resample in range(_N_RESAMPLES):
        times_drawn = np.bincount(random.integers(n_patients, size=n_patients), minlength=n_patients)
        ranks = np.cumsum(times_drawn[clusters.numbers])
        middle_ranks = [(ranks[-1] + 1) // 2, ranks[-1] // 2 + 1]  # the same twice, if the count is odd
        medians[resample] = ordered[np.searchsorted(ranks, middle_ranks)].mean()
    # Plain percentiles are too narrow for few patients, so they are moved out as far as Student's t is.
    tail = special.ndtr(-clusters.student_t_95)
    low, high = np.quantile(medians, [tail, 1 - tail])
    return Estimate(median, float(medians.std(ddof=1)), float(low), float(high))


def doubling_time(rate: Estimate) -> Estimate:
    """Turn a growth rate into ln 2 / rate. What does not grow never doubles, so a value or an end can be None."""
    return Estimate(_time_to_double(rate.value), None, _time_to_double(rate.ci_high), _time_to_double(rate.ci_low))


def halving_time(rate: Estimate) -> Estimate:
    """Turn a negative growth rate into the time in which the volume halves."""
    value, low, high = (None if end is None else -end for end in (rate.value, rate.ci_high, rate.ci_low))
    return doubling_time(Estimate(value, None, low, high))


def _time_to_double(rate: float | None) -> float | None:
    if rate is None or rate <= 0:
        return None
    return float(np.log(2) / rate)
