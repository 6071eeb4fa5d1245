"""Survival times, Kaplan-Meier curves and the log-rank test. A row can stand for several identical cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from cohortdb.errors import FitError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.estimate import Z_95, Estimate

FEWEST_EVENTS = 10
"""With fewer events, neither a test nor a hazard ratio can be trusted."""

FEWEST_FOR_CHI_SQUARE = 100
"""With fewer cases, the χ² distribution makes the log-rank test reject too often, so its p-value is by permutation."""
N_PERMUTATIONS = 9999

_TOLERANCE = 1e-9  # numbers that differ by less are equal but for rounding


@dataclass(frozen=True, eq=False)
class SurvivalTimes:
    """For each row: when its follow-up ended, whether by the event, and how many cases it stands for."""

    times: Floats
    has_event: NDArray[np.bool_]
    n_cases: Floats

    @classmethod
    def of(cls, times: ArrayLike, has_event: ArrayLike, n_cases: ArrayLike = 1) -> Self:
        """Make the record from any arrays. By default each row is one case."""
        times = np.asarray(times, dtype=float)
        return cls(times, np.asarray(has_event, dtype=bool), np.ones(len(times)) * np.asarray(n_cases))

    @property
    def n(self) -> int:
        """The number of cases."""
        return int(self.n_cases.sum())

    @property
    def n_events(self) -> int:
        """The number of cases that had the event."""
        return int(self.n_cases[self.has_event].sum())

    def where(self, rows: NDArray[np.bool_ | np.intp]) -> Self:
        """Give the rows that a mask or a list of positions picks."""
        return type(self)(self.times[rows], self.has_event[rows], self.n_cases[rows])

    def life_table(self) -> "LifeTable":
        """Count the cases and the events at each time."""
        times, position = np.unique(self.times, return_inverse=True)
        n_ending = np.bincount(position, self.n_cases).astype(float)
        n_events = np.bincount(position, self.n_cases * self.has_event).astype(float)
        return LifeTable(times, sum_from_end(n_ending), n_events)


@dataclass(frozen=True, eq=False)
class LifeTable:
    """The counts at each time at which a follow-up ended. A case that is censored at a time is still at risk then."""

    times: Floats
    n_at_risk: Floats
    n_events: Floats

    @property
    def n_censored(self) -> Floats:
        """The cases whose follow-up ended at each time without the event."""
        n_later: Floats = np.append(self.n_at_risk[1:], 0)
        return self.n_at_risk - self.n_events - n_later

    @property
    def survival(self) -> Floats:
        """Kaplan and Meier's share without the event, just after each time."""
        return np.cumprod(1 - self.n_events / np.maximum(self.n_at_risk, 1), dtype=np.float64)

    def at_risk(self, times: ArrayLike) -> Floats:
        """Count the cases that were followed at least until each of these times."""
        return np.append(self.n_at_risk, 0)[np.searchsorted(self.times, np.asarray(times))]

    def median(self) -> Estimate:
        """Give the time at which survival falls to one half. The value or a limit is None if it is not reached.

        The interval is Brookmeyer and Crowley's, from Greenwood's variance on the scale of ln(-ln S).
        """
        survival = self.survival
        with np.errstate(divide="ignore", invalid="ignore"):  # there are no limits where survival is 0 or 1
            variance = np.cumsum(self.n_events / (self.n_at_risk * (self.n_at_risk - self.n_events)))
            power = np.exp(Z_95 * np.sqrt(variance) / -np.log(survival))
            lower = np.where(survival > 0, survival**power, 0)
            upper = survival ** (1 / power)
        return Estimate(self._halfway(survival), None, self._halfway(lower), self._halfway(upper))

    def batch_ends(self, size: int) -> list[int]:
        """Give the rows at which a curve can be shown without revealing a count below `size`.

        Each has at least so many events since the one before, and so many cases at risk. The last row with enough at
        risk is included if the curve is flat up to it.
        """
        n_rows = int((self.n_at_risk >= size).sum())
        ends = []
        n_waiting = 0
        for row in range(n_rows):
            n_waiting += self.n_events[row]
            is_flat_end = row == n_rows - 1 and not n_waiting
            if n_waiting >= size or is_flat_end:
                ends.append(row)
                n_waiting = 0
        return ends

    def _halfway(self, curve: Floats) -> float | None:
        """Find where a curve falls to one half. If it rests there between two events, take the middle."""
        reached = self.times[curve <= 0.5 + _TOLERANCE]
        passed = self.times[curve < 0.5 - _TOLERANCE]
        if not len(reached):
            return None
        if not len(passed):
            return float(reached[0])
        return float(reached[0] + passed[0]) / 2


@dataclass(frozen=True)
class LogRank:
    """A test of whether some groups have the same survival."""

    chi_square: float
    degrees_of_freedom: int
    p_value: float


def log_rank(groups: Sequence[LifeTable]) -> LogRank:
    """Test whether the groups have the same survival, with the variance that allows for tied times."""
    times = np.unique(np.concatenate([group.times for group in groups]))
    at_risk = np.array([group.at_risk(times) for group in groups])
    events = np.zeros_like(at_risk)
    for row, group in enumerate(groups):
        events[row, np.searchsorted(times, group.times)] = group.n_events
    pooled = LifeTable(times, at_risk.sum(axis=0), events.sum(axis=0))
    check_enough_events(round(events.sum()))

    chi_square, degrees_of_freedom = _chi_square(pooled, at_risk, events.sum(axis=1))
    if not degrees_of_freedom:
        raise FitError("the events do not distinguish the groups")
    if pooled.n_at_risk[0] < FEWEST_FOR_CHI_SQUARE:
        by_chance = _permuted_chi_squares(pooled, at_risk[:, 0])
        p_value = (1 + np.sum(by_chance >= chi_square - _TOLERANCE)) / (1 + N_PERMUTATIONS)
    else:
        p_value = special.chdtrc(degrees_of_freedom, chi_square)
    return LogRank(float(chi_square), int(degrees_of_freedom), float(p_value))


def _chi_square(pooled: LifeTable, at_risk: Floats, n_events: Floats) -> tuple[Real, Real]:
    """Give χ² and its degrees of freedom. `at_risk` is by group and time, perhaps after an axis of permutations."""
    shares = at_risk / pooled.n_at_risk
    excess = n_events - shares @ pooled.n_events
    spread = pooled.n_events * (pooled.n_at_risk - pooled.n_events) / np.maximum(pooled.n_at_risk - 1, 1)
    covariance = (shares @ spread)[..., np.newaxis] * np.eye(n_events.shape[-1])
    covariance -= (shares * spread) @ shares.swapaxes(-1, -2)
    # One direction has no variance, since the excesses add up to zero. Nor has a group that no event finds at risk.
    variances, directions = np.linalg.eigh(covariance)
    is_informative = variances > _TOLERANCE * (1 + spread.sum())
    along = np.einsum("...g,...gd->...d", excess, directions)
    return (along**2 / np.where(is_informative, variances, np.inf)).sum(axis=-1), is_informative.sum(axis=-1)


def _permuted_chi_squares(pooled: LifeTable, group_sizes: Floats) -> Floats:
    """Deal the cases out at random to groups of these sizes, many times. The draws are always the same."""
    counts = np.concatenate([pooled.n_events, pooled.n_censored]).round().astype(int)
    time_of_case = np.repeat(np.tile(pooled.times, 2), counts)
    has_event = np.arange(len(time_of_case)) < pooled.n_events.sum()
    groups = np.arange(len(group_sizes))
    group_of_case = np.repeat(groups, group_sizes.round().astype(int))
    dealt = np.random.default_rng(0).permuted(np.tile(group_of_case, (N_PERMUTATIONS, 1)), axis=1)
    is_in_group = (dealt[:, np.newaxis] == groups[:, np.newaxis]).astype(float)
    is_at_risk = (time_of_case[:, np.newaxis] >= pooled.times).astype(float)
    chi_squares: Floats = _chi_square(pooled, np.tensordot(is_in_group, is_at_risk, 1), is_in_group @ has_event)[0]
    return chi_squares


def check_enough_events(n_events: int) -> None:
    """Refuse to draw a conclusion from too few events."""
    if n_events < FEWEST_EVENTS:
        raise FitError(f"the analysis needs at least {FEWEST_EVENTS} events")


def sum_from_end(values: Floats) -> Floats:
    """Add up each value and all that follow it, along the last axis."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]
