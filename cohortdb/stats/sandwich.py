"""Errors of a regression that assume neither a distribution nor equal variances, and are valid in small samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from cohortdb.errors import FitError
from cohortdb.stats.arrays import Floats
from cohortdb.stats.clusters import Clusters
from cohortdb.stats.estimate import Estimate

_FULL_LEVERAGE = 1 - 1e-8  # a patient with this leverage alone decides a term, and leaves no residual
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class Layout:
    """A design with an intercept, in coordinates where its columns are orthonormal."""

    basis: Floats
    to_slopes: Floats
    """Turns coefficients of the basis into those of the design's own columns."""
    counts: Floats
    clusters: Clusters

    @classmethod
    def of(cls, design: Floats, counts: Floats, clusters: Clusters) -> Self:
        """Lay out a design that has no intercept yet. Rows that stand for several cases must share no patient."""
        centred = np.column_stack([np.ones(len(design)), design - np.average(design, axis=0, weights=counts)])
        try:
            to_coefficients = np.linalg.inv(np.linalg.cholesky((centred.T * counts) @ centred)).T
        except np.linalg.LinAlgError:
            raise FitError("one of its terms is constant, or is determined by the others") from None
        to_slopes = to_coefficients[1:] if design.shape[1] else to_coefficients
        return cls(centred @ to_coefficients, to_slopes, counts, clusters)

    def inflated(self, values: Floats, power: float = 0.5) -> Floats:
        """Multiply each patient's rows by (I - H)^-power, where H is the patient's block of the hat matrix.

        This undoes the shrinking of residuals by the fit. A power of 1/2 gives HC2 or CR2, and 1 gives HC3.
        """
        if not self.clusters.are_shared:
            return np.asarray(values * _inflation(np.einsum("np,np->n", self.basis, self.basis), power)[:, None])
        result = np.empty_like(values)
        for rows in self._rows_of_patients():
            leverages, axes = np.linalg.eigh(self.basis[rows] @ self.basis[rows].swapaxes(1, 2))
            result[rows] = (axes * _inflation(leverages, power)[:, None]) @ axes.swapaxes(1, 2) @ values[rows]
        return result

    def covariance(self, influences: Floats) -> Floats:
        """Add up the squares of each patient's influence on the slopes, given that of each row."""
        if not self.clusters.are_shared:
            return np.asarray((influences.T * self.counts) @ influences)
        of_patients = np.array([np.bincount(self.clusters.numbers, weights=column) for column in influences.T])
        return np.asarray(of_patients @ of_patients.T)

    def degrees_of_freedom(self, terms: Sequence[int]) -> float:
        """Approximate the degrees of freedom of the covariance of some slopes, by Satterthwaite's matching of moments.

        For the mean of n tumours it is n - 1. It is zero if a single patient decides one of the slopes.
        """
        directions, _ = np.linalg.qr(self.to_slopes[list(terms)].T)
        weights = self.basis @ directions
        inflated = self.inflated(weights)
        kept_share = self.counts @ np.einsum("nq,nq->n", weights, self.inflated(weights, power=0))
        if len(terms) - kept_share > _NEGLIGIBLE:
            return 0.0
        if not self.clusters.are_shared:
            variance = 2 * self.counts @ np.einsum("nq,nq->n", weights, inflated) ** 2
        else:
            variance = 0.0
            for rows in self._rows_of_patients():
                shares = weights[rows].swapaxes(1, 2) @ inflated[rows]
                variance += np.sum(shares**2) + np.sum(np.trace(shares, axis1=1, axis2=2) ** 2)
        return float(len(terms) * (len(terms) + 1) / variance)

    def _rows_of_patients(self) -> Iterator[NDArray[np.intp]]:
        """For each number of tumours, give the rows of the patients who have so many: one patient on each line."""
        numbers = self.clusters.numbers
        by_patient = np.argsort(numbers, kind="stable")
        n_tumours = np.bincount(numbers)[numbers[by_patient]]
        for n in np.unique(n_tumours):
            yield by_patient[n_tumours == n].reshape(-1, n)


def ratio_by_student(log_ratio: float, log_error: float, degrees_of_freedom: float) -> Estimate:
    """Give a ratio with Student's interval and its p-value against 1. Without an error, it has only a value."""
    ratio = float(np.exp(log_ratio))
    if log_error < _NEGLIGIBLE:
        return Estimate(ratio)
    factor = float(np.exp(special.stdtrit(degrees_of_freedom, 0.975) * log_error))
    p_value = float(2 * special.stdtr(degrees_of_freedom, -abs(log_ratio) / log_error))
    return Estimate(ratio, ratio * log_error, ratio / factor, ratio * factor, p_value)


def hotelling_test(slopes: Floats, covariance: Floats, degrees_of_freedom: float) -> Estimate:
    """Test that several slopes are all zero. The value is the F statistic."""
    n_slopes = len(slopes)
    denominator = degrees_of_freedom - n_slopes + 1
    if denominator < 1 or np.linalg.matrix_rank(covariance) < n_slopes:
        raise FitError("the groups are too many and too small")
    wald = slopes @ np.linalg.solve(covariance, slopes)
    f_statistic = float(wald * denominator / (degrees_of_freedom * n_slopes))
    return Estimate(f_statistic, p_value=float(special.fdtrc(n_slopes, denominator, f_statistic)))


def _inflation(leverages: Floats, power: float) -> Floats:
    has_residual = leverages < _FULL_LEVERAGE
    return np.where(has_residual, np.where(has_residual, 1 - leverages, 1) ** -power, 0)
