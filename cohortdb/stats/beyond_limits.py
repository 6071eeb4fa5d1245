"""Checking what a truncated fit predicts beyond its limits against the tumours that the limits removed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
from scipy import special

from cohortdb.stats.admission import admitted_share
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.distributions import Family
from cohortdb.stats.heaping import fit_heaped, heaped_cost, recorded_mass, shows_heaping
from cohortdb.stats.joint import JointModel
from cohortdb.stats.likelihood import first_guess, negative_log_likelihood
from cohortdb.stats.optimise import Function, descend
from cohortdb.stats.sample import UNCUT, Cut, Sample

_SIGNIFICANCE = 0.05
_TOLERATED_DIFFERENCE = 0.25  # as a part of the true share
_SMALLEST_ODDS = 1e-300  # zero has no logarithm


class Side(StrEnum):
    """Where a removed tumour lies."""

    BELOW = "below"
    ABOVE = "above"


@dataclass(frozen=True)
class Contradiction:
    """A side on which a fit predicts a wrong share of all tumours."""

    side: Side
    predicted_share: float
    true_share: float


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """What a fit to the admitted tumours says about the others."""

    cost: Function
    start: Floats
    odds: Callable[[Floats, Side], Real]
    """The number of tumours on one side for each that was admitted, at k trial points."""

    @classmethod
    def of_sample(cls, family: type[Family], sample: Sample, possible: Cut = UNCUT) -> Self:
        """Extrapolate one size, with its heaping if it shows any.

        `possible` is the range that could have been recorded without the limits, for each row or for all.
        """
        lowest = np.minimum(possible.low, sample.cut_low)
        highest = np.maximum(possible.high, sample.cut_high)
        ranges = {Side.BELOW: Cut(lowest, sample.cut_low), Side.ABOVE: Cut(sample.cut_high, highest)}
        weights = {1: 1.0}  # this grid moves no edge
        cost = negative_log_likelihood(family, sample)
        if shows_heaping(sample):
            weights = dict(fit_heaped(family, sample).weights)
            cost = heaped_cost(family, sample, weights)

        def odds(theta: Floats, side: Side) -> Real:
            distribution = family.from_logs(theta)
            beyond = recorded_mass(distribution, ranges[side], weights)
            admitted = recorded_mass(distribution, Cut(sample.cut_low, sample.cut_high), weights)
            return np.asarray((beyond / admitted) @ sample.count / sample.count.sum())

        return cls(cost, first_guess(family, sample), odds)

    @classmethod
    def of_pairs(cls, model: JointModel) -> Self:
        """Extrapolate a joint fit. A tumour's side is that of its x, or that of its y if x was admitted."""
        x_ranges = {Side.BELOW: Cut(0, model.x_cut.low), Side.ABOVE: Cut(model.x_cut.high, np.inf)}
        y_ranges = {Side.BELOW: Cut(0, model.y_cut.low), Side.ABOVE: Cut(model.y_cut.high, np.inf)}

        def odds(theta: Floats, side: Side) -> Real:
            distribution = model.family.from_logs(theta[: len(model.family.parameters)])
            line = model.line(theta)
            beyond = distribution.mass(*x_ranges[side])
            beyond = beyond + admitted_share(distribution, line, y_ranges[side], model.x_cut)
            return np.ravel(beyond / admitted_share(distribution, line, model.y_cut, model.x_cut))

        return cls(model.cost, model.start(), odds)

    def predicted_share(self, side: Side) -> float:
        """Give the share of all tumours that the best fit puts on one side."""
        theta = descend(self.cost, self.start).theta[:, None, None]
        with np.errstate(all="ignore"):
            odds = {other: np.ravel(self.odds(theta, other))[0] for other in Side}
        return float(odds[side] / (1 + sum(odds.values())))

    def contradiction(
        self, n_admitted: float, n_removed: Mapping[Side, float], design_effect: float = 1
    ) -> Contradiction | None:
        """Find a side whose predicted share is wrong by more than chance, and by more than a quarter.

        Chance is judged by a likelihood ratio, which asks how much worse the best fit gets if it must also explain
        the counts. A side without tumours proves nothing, since the data may already have been truncated there.
        """
        sides = [side for side in Side if n_removed.get(side)]
        if not sides:
            return None
        counts = np.array([n_admitted, *(n_removed[side] for side in sides)])
        true_shares = counts / counts.sum()

        def shares(theta: Floats) -> Floats:
            odds = np.maximum([self.odds(theta, side) for side in sides], _SMALLEST_ODDS)
            return np.asarray(np.insert(odds, 0, 1, axis=0) / (1 + odds.sum(axis=0)))

        def cost_with_counts(theta: Floats) -> Real:
            return self.cost(theta) + counts @ np.log(true_shares[:, None] / shares(theta))

        best = descend(self.cost, self.start)
        cost_rise = max(descend(cost_with_counts, self.start).value - best.value, 0)
        if special.chdtrc(len(sides), 2 * cost_rise / design_effect) >= _SIGNIFICANCE:
            return None
        with np.errstate(all="ignore"):
            predicted_shares = shares(best.theta[:, None, None])[:, 0]
        differences = np.abs(predicted_shares / true_shares - 1)[1:]
        worst = int(differences.argmax())
        if differences[worst] <= _TOLERATED_DIFFERENCE:
            return None
        return Contradiction(sides[worst], float(predicted_shares[1 + worst]), float(true_shares[1 + worst]))
