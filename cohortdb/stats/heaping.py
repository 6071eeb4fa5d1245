"""Fitting recorded sizes that are often rounded (heaping).

Each size was rounded to a grid of 1, 5 or 10 mm, and a size that would round to zero was recorded as one step of
its grid. The grids' weights are fitted with the distribution. Sizes are in cm.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.distributions import Family, check_family
from cohortdb.stats.likelihood import CountedBins, Fit, counted_bins, first_guess, fit_at
from cohortdb.stats.optimise import Function, Optimum, descend, minimise
from cohortdb.stats.sample import Cut, Sample, check_sample

GRIDS_MM = (1, 5, 10)

_MM_PER_CM = 10
_EDGE_TOLERANCE_MM = 1e-6
_FEWEST_SINGLE_MILLIMETRES = 3
_SMALLEST_FIRST_WEIGHT = 0.01  # the descent could not move away from zero
_FEWEST_CASES_OF_A_GRID = 0.1  # a grid that accounts for fewer has the weight zero


@dataclass(frozen=True, eq=False)
class HeapedFit(Fit):
    """A fit to rounded sizes. Its `optimum` has only the family's parameters, whose errors allow for the weights'."""

    weights: Mapping[int, float]
    """The share of sizes that were rounded to each grid, by its step in mm."""

    @property
    def aic(self) -> float:
        """Akaike's information criterion. A weight of zero counts too, so that all families get the same penalty."""
        return self.optimum.aic + 2 * (len(GRIDS_MM) - 1)


def shows_heaping(sample: Sample) -> bool:
    """Tell whether three or more sizes are recorded in single millimetres, with a multiple of 5 mm among them."""
    sizes_mm, _ = _single_millimetres(sample)
    return len(np.unique(sizes_mm)) >= _FEWEST_SINGLE_MILLIMETRES and bool((sizes_mm % 5 == 0).any())


def fit_heaped(family: type[Family], sample: Sample) -> HeapedFit:
    """Fit a family to recorded sizes in cm, by maximum likelihood, together with their rounding to 1, 5 or 10 mm.

    A bin's edge at a half millimetre lies between two recorded sizes: 12 mm is (1.15, 1.25], and 11 to 20 mm is
    (1.05, 2.05]. Any other edge is one of true size, as in the code for "1 to 2 cm". The same applies to a
    truncation limit.
    """
    check_family(family)
    check_sample("sample", sample)
    if not shows_heaping(sample) or (sample.low == sample.high).any():
        raise BadValueError(
            "A fit of heaping needs bins of single millimetres, such as 1.45 to 1.55 cm, and no exact sizes. "
            "Use stats.fit where stats.shows_heaping(sample) is false."
        )
    model = _Model.around(family, _first_weights(sample))
    bins = counted_bins(sample)
    lowest = descend(model.cost(bins), model.theta(first_guess(family, sample)))

    # Near a weight of zero the cost can be flat, which would pass for a fit that the data cannot determine.
    weights = model.weights_at(lowest.theta)
    used = {grid_mm: weight for grid_mm, weight in weights.items() if weight * sample.n > _FEWEST_CASES_OF_A_GRID}
    model = _Model.around(family, used)
    n_own = len(family.parameters)
    optimum = minimise(model.cost(bins), model.theta(lowest.theta[:n_own]))

    own = Optimum(optimum.theta[:n_own], optimum.cost, optimum.covariance[:n_own, :n_own])
    fit = fit_at(family, own, sample.n)
    weights = dict.fromkeys(GRIDS_MM, 0.0) | model.weights_at(optimum.theta)
    return HeapedFit(fit.law, fit.estimates, fit.n, own, weights)


def heaped_cost(family: type[Family], sample: Sample, weights: Mapping[int, float]) -> Function:
    """Make the negative log-likelihood of a family's parameters alone, with the grids' weights fixed."""
    bins = counted_bins(sample)
    recorded = _RecordedBins(bins.low, bins.high, tuple(weights))
    held = np.reshape(list(weights.values()), (-1, 1, 1))
    return lambda theta: -recorded.log_mass(family.from_logs(theta), held) @ bins.n


def recorded_mass(distribution: Family, recorded: Cut, weights: Mapping[int, float]) -> Real:
    """Compute the probability that a size is recorded within a range, given the weight of each grid."""
    mass: Real = 0.0
    for grid_mm, weight in weights.items():
        low_cm = _true_edges_cm(np.asarray(recorded.low), grid_mm)
        high_cm = _true_edges_cm(np.asarray(recorded.high), grid_mm)
        mass = mass + weight * distribution.mass(low_cm, high_cm)
    return mass


class _RecordedBins:
    """Bins of recorded size, and the ranges of true size that each grid rounds into them."""

    def __init__(self, low_cm: Floats, high_cm: Floats, grids_mm: tuple[int, ...]) -> None:
        edges_cm = np.array([low_cm, high_cm])[..., None]  # the grids get a last axis of their own
        true_low_cm, true_high_cm = _true_edges_cm(edges_cm, np.array(grids_mm))
        # Most bins hold no multiple of 5 mm, so only the ranges that exist are listed, bin by bin.
        self._bins, self._grids = np.nonzero(true_low_cm < true_high_cm)
        self._low_cm = true_low_cm[self._bins, self._grids]
        self._high_cm = true_high_cm[self._bins, self._grids]
        self._first_ranges = np.searchsorted(self._bins, np.arange(len(low_cm)))

    def log_mass(self, distribution: Family, weights: Floats) -> Floats:
        """Compute the logarithm of each bin's probability. `weights` has the shape (grids, trial points or 1, 1)."""
        log_masses = np.asarray(distribution.log_mass(self._low_cm, self._high_cm))
        # Taking out the largest term keeps the probability of a very large size from rounding to zero.
        largest = np.maximum.reduceat(log_masses, self._first_ranges, axis=-1)
        terms = np.exp(log_masses - largest[..., self._bins]) * weights[self._grids, :, 0].T
        return np.asarray(largest + np.log(np.add.reduceat(terms, self._first_ranges, axis=-1)))


@dataclass(frozen=True)
class _Model:
    """A family with some grids, of which the first has the largest weight.

    `theta` holds the logarithms of the family's parameters, and then the square root of each other grid's weight
    over the first's. So a weight of zero is an ordinary point, which the descent can reach.
    """

    family: type[Family]
    first_weights: dict[int, float]

    @classmethod
    def around(cls, family: type[Family], weights: Mapping[int, float]) -> Self:
        heaviest_first = sorted(weights, key=lambda grid_mm: -weights[grid_mm])
        return cls(family, {grid_mm: weights[grid_mm] for grid_mm in heaviest_first})

    def theta(self, logs: Floats) -> Floats:
        heaviest, *others = self.first_weights.values()
        return np.append(logs, np.sqrt(np.array(others) / heaviest))

    def weights_at(self, theta: Floats) -> dict[int, float]:
        return dict(zip(self.first_weights, self._weights(theta).tolist(), strict=True))

    def cost(self, bins: CountedBins) -> Function:
        recorded = _RecordedBins(bins.low, bins.high, tuple(self.first_weights))

        def cost(theta: Floats) -> Real:
            distribution = self.family.from_logs(theta[: len(self.family.parameters)])
            return -recorded.log_mass(distribution, self._weights(theta)) @ bins.n

        return cost

    def _weights(self, theta: Floats) -> Floats:
        ratios = np.concatenate([np.ones_like(theta[:1]), theta[len(self.family.parameters) :] ** 2])
        return np.asarray(ratios / ratios.sum(axis=0))


def _true_edges_cm(edges_cm: Floats, grid_mm: Real) -> Floats:
    """Give the true size at which sizes that are rounded to a grid pass each edge."""
    last_mm = np.floor(edges_cm * _MM_PER_CM)
    last_step_mm = np.floor(last_mm / grid_mm) * grid_mm
    true_mm = np.where(last_step_mm > 0, last_step_mm + grid_mm / 2, 0)
    return np.where(_is_half_millimetre(edges_cm), true_mm / _MM_PER_CM, edges_cm)


def _is_half_millimetre(edges_cm: Floats) -> NDArray[np.bool_]:
    fractions_mm, _ = np.modf(edges_cm * _MM_PER_CM)
    return np.asarray(np.abs(fractions_mm - 0.5) < _EDGE_TOLERANCE_MM)


def _single_millimetres(sample: Sample) -> tuple[Floats, Floats]:
    """Give the sizes in mm that are recorded as one whole millimetre, and their counts."""
    widths_mm = (sample.high - sample.low) * _MM_PER_CM
    is_single = _is_half_millimetre(sample.high) & (np.abs(widths_mm - 1) < _EDGE_TOLERANCE_MM)
    return np.floor(sample.high[is_single] * _MM_PER_CM), sample.count[is_single]


def _first_weights(sample: Sample) -> dict[int, float]:
    """Guess the weights from the last digits, which would be even without heaping."""
    sizes_mm, counts = _single_millimetres(sample)
    digit_shares = np.bincount((sizes_mm % 10).astype(int), counts, minlength=10) / counts.sum()
    usual_share = (1 - digit_shares[0] - digit_shares[5]) / 8
    weights = {1: 10 * usual_share, 5: 2 * (digit_shares[5] - usual_share), 10: digit_shares[0] - digit_shares[5]}
    return {grid_mm: max(float(weight), _SMALLEST_FIRST_WEIGHT) for grid_mm, weight in weights.items()}
