"""The model ln size = a + x'b + error, in which exp(b) is a ratio of geometric mean sizes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from cohortdb.errors import BadValueError, FitError
from cohortdb.stats.arrays import Floats
from cohortdb.stats.checks import as_known, as_sizes, check_same_length
from cohortdb.stats.clusters import Clusters
from cohortdb.stats.estimate import Estimate
from cohortdb.stats.sample import Sample, check_sample
from cohortdb.stats.sandwich import Layout, hotelling_test, ratio_by_student

_FEW_DEGREES_OF_FREEDOM = 6  # with fewer behind a slope, HC3 with n - p degrees of freedom covers under 93%
_MOST_STEPS = 100
_MOST_HALVINGS = 30
_CONVERGED_GAIN = 1e-7  # of ln L, as the next Newton step predicts it
_SMALLEST_SPREAD = 1e-3
_NO_SPREAD = "the recorded sizes are too coarse or too similar"


@dataclass(frozen=True, eq=False)
class LogLinearFit:
    """The slopes b, one for each column of the design, with robust errors."""

    slopes: Floats
    covariance: Floats
    """The sandwich with each patient's leverage allowed for: HC2, or CR2 if patients are shared."""
    layout: Layout
    hc3_covariance: Floats | None = None
    """For exact sizes that share no patient."""

    def ratio(self, term: int) -> Estimate:
        """Give exp(b) of one column, with its interval and p-value."""
        degrees_of_freedom = self.layout.degrees_of_freedom([term])
        if not degrees_of_freedom:
            raise FitError("the ratio would depend on a single patient")
        covariance = self.covariance
        if self.hc3_covariance is not None and degrees_of_freedom >= _FEW_DEGREES_OF_FREEDOM:
            covariance = self.hc3_covariance
            n_tumours, n_coefficients = self.layout.basis.shape
            degrees_of_freedom = n_tumours - n_coefficients
        std_error = float(np.sqrt(covariance[term, term]))
        return ratio_by_student(self.slopes[term], std_error, degrees_of_freedom)

    def overall_test(self, terms: Sequence[int]) -> Estimate:
        """Test that the ratios of several columns are all 1. The value is the F statistic."""
        covariance = self.covariance[np.ix_(terms, terms)]
        degrees_of_freedom = self.layout.degrees_of_freedom(terms)
        return hotelling_test(self.slopes[list(terms)], covariance, degrees_of_freedom)


def fit_log_linear(sizes: ArrayLike, design: ArrayLike, patients: ArrayLike | None = None) -> LogLinearFit:
    """Fit exact sizes by least squares. `design` has a row for each size, and no column for the intercept."""
    sizes = as_sizes("sizes", sizes)
    matrix = _as_design(design, sizes)
    clusters = Clusters.of(patients, len(sizes))
    layout = Layout.of(matrix, np.ones(len(sizes)), clusters)
    logs = np.log(sizes)
    coefficients = logs @ layout.basis
    residuals = (logs - layout.basis @ coefficients)[:, None]
    weights = layout.basis @ layout.to_slopes.T
    hc3_covariance = None
    if not layout.clusters.are_shared:
        hc3_covariance = layout.covariance(weights * layout.inflated(residuals, power=1))
    covariance = layout.covariance(weights * layout.inflated(residuals))
    return LogLinearFit(layout.to_slopes @ coefficients, covariance, layout, hc3_covariance)


def paired_ratio(sizes: ArrayLike, references: ArrayLike, patients: ArrayLike | None = None) -> Estimate:
    """Give the geometric mean of each size over its reference. With one pair per patient, this is the paired t test."""
    sizes = as_sizes("sizes", sizes)
    references = as_sizes("references", references)
    check_same_length(sizes=sizes, references=references)
    intercept_only = np.empty((len(sizes), 0))
    fit = fit_log_linear(sizes / references, intercept_only, patients)
    without_hc3 = LogLinearFit(fit.slopes, fit.covariance, fit.layout)
    return without_hc3.ratio(0)


def fit_binned_log_linear(sample: Sample, design: ArrayLike) -> LogLinearFit:
    """Fit binned sizes by the likelihood of a normal error. `design` has a row for each bin of the sample.

    A truncation is not modelled: the ratios describe the sizes that were admitted.
    """
    check_sample("sample", sample)
    if (sample.low == sample.high).any():
        raise BadValueError("`sample` must contain only bins. Use fit_log_linear for exact sizes.")
    matrix = _as_design(design, sample.low)
    clusters = Clusters.of(None, len(sample.low))
    layout = Layout.of(matrix, sample.count, clusters)
    likelihood = _BinnedLikelihood(sample, layout.basis)
    theta, point = likelihood.maximise()
    inverse_spread = theta[-1]
    coefficients = theta[:-1] / inverse_spread
    identity = np.eye(len(coefficients))
    jacobian = layout.to_slopes @ np.column_stack([identity, -coefficients]) / inverse_spread
    influences = point.scores @ np.linalg.solve(point.information, jacobian.T)
    covariance = layout.covariance(layout.inflated(influences))
    return LogLinearFit(layout.to_slopes @ coefficients, covariance, layout)


class _Point(NamedTuple):
    log_likelihood: float
    scores: Floats
    """The gradient for one case of each row."""
    information: Floats


class _BinnedLikelihood:
    """ln L as a function of theta = (b / s, 1 / s), in which it is concave. s is the error's standard deviation."""

    def __init__(self, sample: Sample, basis: Floats) -> None:
        self.sample = sample
        self.basis = basis
        self.has_low = sample.low > 0
        self.has_high = ~sample.is_open_ended
        # An edge that is absent has no density, so any finite number can stand for its logarithm.
        self.log_low = np.log(np.where(self.has_low, sample.low, 1))
        self.log_high = np.log(np.where(self.has_high, sample.high, 1))

    def maximise(self) -> tuple[Floats, _Point]:
        """Find the best theta by Newton's method, halving any step that goes too far."""
        theta = self._start()
        point = self._at(theta)
        for _ in range(_MOST_STEPS):
            gradient = self.sample.count @ point.scores
            step = np.linalg.pinv(point.information, hermitian=True) @ gradient
            if gradient @ step < _CONVERGED_GAIN:
                self._check_determined(point)
                return theta, point
            theta, point = self._advance(theta, point, step)
        raise FitError(_NO_SPREAD)

    def _start(self) -> Floats:
        """Fit the middles of the bins by least squares."""
        logs = np.log(self.sample.middles)
        coefficients = (self.sample.count * logs) @ self.basis
        residuals = logs - self.basis @ coefficients
        spread = np.sqrt(self.sample.mean(residuals**2))
        if not spread > _SMALLEST_SPREAD:
            raise FitError(_NO_SPREAD)
        return np.asarray(np.append(coefficients, 1) / spread)

    def _check_determined(self, point: _Point) -> None:
        """Refuse bins that say nothing about the spread, as when there are only "small" and "large"."""
        has_both_edges = self.has_low & self.has_high
        if not has_both_edges.any():
            raise FitError(_NO_SPREAD)
        smallest_eigenvalue = np.linalg.eigvalsh(point.information)[0]
        if smallest_eigenvalue <= 0:
            raise FitError(_NO_SPREAD)

    def _advance(self, theta: Floats, point: _Point, step: Floats) -> tuple[Floats, _Point]:
        for halvings in range(_MOST_HALVINGS):
            trial = theta + step / 2**halvings
            if trial[-1] > 0:
                trial_point = self._at(trial)
                if trial_point.log_likelihood > point.log_likelihood - _CONVERGED_GAIN:
                    return trial, trial_point
        raise FitError(_NO_SPREAD)

    def _at(self, theta: Floats) -> _Point:
        counts = self.sample.count
        centres = self.basis @ theta[:-1]
        z_low = theta[-1] * self.log_low - centres
        z_high = theta[-1] * self.log_high - centres
        lower_bound = np.where(self.has_low, z_low, -np.inf)
        upper_bound = np.where(self.has_high, z_high, np.inf)
        log_mass = _log_normal_mass(lower_bound, upper_bound)
        # The density at each edge, over the bin's mass.
        at_low = np.exp(np.where(self.has_low, _log_normal_density(z_low) - log_mass, -np.inf))
        at_high = np.exp(np.where(self.has_high, _log_normal_density(z_high) - log_mass, -np.inf))
        by_centre = at_low - at_high
        by_scale = at_high * self.log_high - at_low * self.log_low

        bend_low = z_low * at_low
        bend_high = z_high * at_high
        centre_centre = by_centre**2 + bend_high - bend_low
        centre_scale = by_centre * by_scale - bend_high * self.log_high + bend_low * self.log_low
        scale_scale = by_scale**2 + bend_high * self.log_high**2 - bend_low * self.log_low**2
        information = np.empty((len(theta), len(theta)))
        information[:-1, :-1] = (self.basis.T * (counts * centre_centre)) @ self.basis
        information[-1] = np.append((counts * centre_scale) @ self.basis, counts @ scale_scale)
        information[:, -1] = information[-1]
        scores = np.column_stack([self.basis * by_centre[:, None], by_scale])
        return _Point(float(counts @ log_mass), scores, information)


def _log_normal_density(z: Floats) -> Floats:
    return np.asarray(-(z**2 + np.log(2 * np.pi)) / 2)


def _log_normal_mass(low: Floats, high: Floats) -> Floats:
    """Compute ln(Φ(high) - Φ(low)). A bin above zero is mirrored, since Φ keeps its digits only below zero."""
    is_mirrored = low > 0
    log_upper = special.log_ndtr(np.where(is_mirrored, -low, high))
    log_lower = special.log_ndtr(np.where(is_mirrored, -high, low))
    return np.asarray(log_upper + np.log(-np.expm1(log_lower - log_upper)))


def _as_design(design: ArrayLike, sizes: Floats) -> Floats:
    matrix = as_known("design", design)
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or len(matrix) != len(sizes):
        raise BadValueError(f"`design` must have {len(sizes)} rows. Give one for each size or bin, in the same order.")
    return matrix
