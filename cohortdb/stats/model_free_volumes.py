"""The members' volumes and tumour control, derived from their own diameters with no fitted distribution."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from cohortdb.errors import BadValueError, FitError
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.checks import as_not_negative
from cohortdb.stats.clusters import Clusters
from cohortdb.stats.distributions import Distribution
from cohortdb.stats.estimate import Z_95, Estimate
from cohortdb.stats.model_free import HEAP_STEP_CM, ExactSizes, ModelFree
from cohortdb.stats.sample import Sample, check_sample
from cohortdb.stats.summary import FEWEST_FOR_SKEWED_MEAN, QUARTILES, is_blurred
from cohortdb.stats.volume import SPHERE, VolumeLaw, check_volume_law

FEWEST_FOR_INTERVALS = 150
"""With fewer patients than this, the intervals would cover less than 92%."""

_FEWEST_EACH_WAY = 5  # an interval for a share takes this many patients' worth both within it and beyond it
_NO_SCATTER = 0.03  # σ/m, the scatter in units of ln d, below which there is as good as none
_COARSE_HEAP_STEP_CM = 1.0
_HEAP_SHIFT_CM = 0.05  # how far heaps at that step typically move a quantile of diameter
_NEGLIGIBLE_SHARE = 1e-3  # an open-ended bin may leave a probability this uncertain
_SMALLEST_TAIL = 1e-12
_LARGEST_LOG_VOLUME = 60.0  # where the search for a quantile starts
_STEP = 1e-5  # of the numerical derivatives

_Z, _Z_WEIGHTS = np.polynomial.hermite_e.hermegauss(48)
_Z_WEIGHTS /= _Z_WEIGHTS.sum()

AtNodes = Callable[[VolumeLaw], Floats]
"""A function's values at the nodes of the diameters, under a diameter-volume relation."""


@dataclass(frozen=True, eq=False)
class ModelFreeVolumes(Distribution):
    """The distribution of volumes in cm³ that is derived from the members' diameters. Make one with `of` or `measured`.

    Intervals include the sampling error and that of a fitted relation. They are left out where they are unreliable.
    """

    diameters: ModelFree | ExactSizes
    law: VolumeLaw

    @classmethod
    def of(cls, diameters: Sample, law: VolumeLaw, patients: ArrayLike | None = None) -> Self:
        """Apply a diameter-volume relation to diameters in cm. `patients` has a label for each exact size."""
        check_sample("diameters", diameters)
        check_volume_law("law", law)
        if diameters.is_exact:
            return cls(ExactSizes(diameters.low, Clusters.of(patients, diameters.n)), law)
        return cls(ModelFree.of(diameters), law)

    @classmethod
    def measured(cls, volumes_cm3: ArrayLike, patients: ArrayLike | None = None) -> Self:
        """Take measured volumes as they are."""
        return cls.of(Sample.exact(volumes_cm3), VolumeLaw(m=1, kappa=1 / SPHERE), patients)

    def cdf(self, x: Real) -> Real:
        """Compute P(V ≤ x). It is NaN where it depends on an open-ended bin."""
        if not self._has_scatter:
            return self.diameters.smooth_cdf(np.asarray(self.law.diameter_cm(np.asarray(x))))
        below = self._shares_below(x, self.law)
        return np.where(self._from_open_top(below) > _NEGLIGIBLE_SHARE, np.nan, self.diameters.average(below))

    def log_pdf(self, x: Real) -> Real:
        """Compute the logarithm of the density."""
        if not self._has_scatter and isinstance(self.diameters, ExactSizes):
            raise FitError('Exact sizes have no density. Use a fitted distribution, such as model="weibull".')
        x = np.asarray(x)
        with np.errstate(divide="ignore"):
            return np.log((self.cdf(x * (1 + _STEP)) - self.cdf(x * (1 - _STEP))) / (2 * _STEP * x))

    def mean(self) -> Real:
        """Compute the mean volume. Raise `FitError` if an open-ended bin leaves only a bound."""
        mean = self.mean_estimate()
        if mean.value is None:
            raise FitError(
                f'Some sizes are known only as "at least", so the mean volume is only known to be {mean} cm³.'
            )
        return mean.value

    def quantile(self, share: Real) -> Real:
        """Find the volume below which this share lies. It is NaN where it depends on an open-ended bin."""
        return np.asarray(np.vectorize(self._quantile, otypes=[float])(as_not_negative("share", share)))[()]

    def estimates(self) -> dict[str, Estimate]:
        """Estimate `mean`, `q1`, `median` and `q3`."""
        quartiles = {name: self.quantile_estimate(share) for name, share in QUARTILES.items()}
        return {"mean": self.mean_estimate(), **quartiles}

    def mean_estimate(self) -> Estimate:
        """Estimate the mean volume. With an open-ended bin, only `ci_low` is given, which is a lower bound."""

        def mean_volumes(law: VolumeLaw) -> Floats:
            return np.asarray(law.volume_cm3(self.diameters.nodes) * np.exp(law.sigma**2 / 2))

        if isinstance(self.diameters, ModelFree) and self.diameters.is_open.any():
            least_cm3 = self.diameters.least_average(self.law.volume_cm3) * np.exp(self.law.sigma**2 / 2)
            return Estimate(None, ci_low=float(least_cm3))
        mean = float(self.diameters.average(mean_volumes(self.law)))
        log_error = self._std_error(mean_volumes) / mean
        if self.diameters.n_patients < FEWEST_FOR_SKEWED_MEAN or self._is_blurred(log_error):
            return Estimate(mean)
        return _with_log_error(mean, log_error)

    def quantile_estimate(self, share: float) -> Estimate:
        """Estimate a quantile. If it depends on an open-ended bin, only `ci_low` is given, which is a lower bound."""
        value = float(self.quantile(share))
        if np.isnan(value):
            return Estimate(None, ci_low=self._least_quantile(share))
        if not self._has_scatter or not self._has_enough_for(share):
            return Estimate(value)
        from_heaps = self._log_error_from_heaps(value)
        # Heaps ripple the density too. It is averaged over their step, as far as the scatter has not done that.
        reach = max(from_heaps * _COARSE_HEAP_STEP_CM / _HEAP_SHIFT_CM, _STEP)
        below = self.diameters.average(self._shares_below(value * np.exp([-reach, reach]), self.law))
        density_of_log = float(below[1] - below[0]) / (2 * reach)
        if density_of_log <= 0:
            return Estimate(value)
        log_error = self._std_error(lambda law: self._shares_below(value, law)) / density_of_log
        if self._is_blurred(log_error) or from_heaps > log_error:
            return Estimate(value)
        return _with_log_error(value, float(np.hypot(log_error, from_heaps)))

    def tcp_estimate(self, q_per_cm3: float) -> Estimate:
        """Estimate the mean of exp(-qV), the population's tumour control probability.

        If it depends on an open-ended bin it has no value, and its interval contains all possible values.
        """
        q = float(as_not_negative("q_per_cm3", q_per_cm3))

        def controls(law: VolumeLaw) -> Floats:
            volumes_cm3 = np.asarray(law.volume_cm3(self.diameters.nodes))[..., None] * np.exp(law.sigma * _Z)
            return np.asarray(np.exp(-q * volumes_cm3) @ _Z_WEIGHTS)

        most = float(self.diameters.average(controls(self.law)))
        from_open_top = float(self._from_open_top(controls(self.law)))
        std_error = self._std_error(controls)
        low = max(most - from_open_top - Z_95 * std_error, 0.0)
        high = min(most + Z_95 * std_error, 1.0)
        if from_open_top > _NEGLIGIBLE_SHARE:
            return Estimate(None, ci_low=low, ci_high=high)
        if not self._has_enough_for(most) or std_error == 0:
            return Estimate(most)
        # The error is put as the change of all volumes that would move the control as far.
        slope = float(self.diameters.average(controls(_changed(self.law, np.array([0, -_STEP, 0])))) - most) / _STEP
        if slope <= 0 or self._is_blurred(std_error / slope):
            return Estimate(most)
        return Estimate(most, std_error, low, high)

    @property
    def _has_scatter(self) -> bool:
        return bool(self.law.sigma > _NO_SCATTER * abs(self.law.m))

    def _least_quantile(self, share: float) -> float:
        """Find a quantile, with the sizes of an open-ended bin at its lower edge."""
        if not 0 <= share <= 1:
            raise BadValueError("`share` must lie between 0 and 1. Divide a percentage by 100.")
        if not self._has_scatter:
            return float(self.law.volume_cm3(np.fmin(self.diameters.quantile(share), self.diameters.open_from)))

        def excess(log_volume: float) -> float:
            below = self._shares_below(np.exp(log_volume), self.law)
            return float(self.diameters.average(below) - np.clip(share, _SMALLEST_TAIL, 1 - _SMALLEST_TAIL))

        return float(np.exp(optimize.brentq(excess, -_LARGEST_LOG_VOLUME, _LARGEST_LOG_VOLUME)))

    def _quantile(self, share: float) -> float:
        least_cm3 = self._least_quantile(share)
        known = self.cdf(least_cm3) if self._has_scatter else self.diameters.quantile(share)
        return np.nan if np.isnan(known) else least_cm3

    def _shares_below(self, volumes_cm3: Real, law: VolumeLaw) -> Floats:
        """Compute P(V ≤ v) at each node, for each v."""
        with np.errstate(divide="ignore", invalid="ignore"):
            log_ratios = np.log(np.asarray(volumes_cm3)[..., None, None] / law.volume_cm3(self.diameters.nodes))
            return np.asarray(special.ndtr(log_ratios / law.sigma))

    def _from_open_top(self, at_nodes: Floats) -> Floats:
        """Compute the part of an average that an open-ended bin adds, if all its sizes are at its lower edge."""
        return self.diameters.average(at_nodes * self.diameters.is_open[:, None])

    def _std_error(self, at_nodes: AtNodes) -> float:
        """Compute the standard error of an average: that of sampling, and that of the law by the delta method."""
        variance = self.diameters.std_error(at_nodes(self.law)) ** 2
        covariance = self.law.covariance
        if covariance.any():
            rises = [at_nodes(_changed(self.law, step)) - at_nodes(self.law) for step in _STEP * np.eye(3)]
            gradient = self.diameters.average(np.array(rises)) / _STEP
            variance = variance + gradient @ covariance @ gradient
        return float(np.sqrt(variance))

    def _has_enough_for(self, share: float) -> bool:
        n = self.diameters.n_patients
        return n >= FEWEST_FOR_INTERVALS and n * min(share, 1 - share) >= _FEWEST_EACH_WAY

    def _is_blurred(self, log_error: float) -> bool:
        if isinstance(self.diameters, ExactSizes):
            return False
        return is_blurred(self.diameters, log_error / abs(float(self.law.m)), least_width_cm=HEAP_STEP_CM / 2)

    def _log_error_from_heaps(self, volume_cm3: float) -> float:
        """Compute how far heaps may move the logarithm of a quantile. Scatter damps them, as it would any wave."""
        if isinstance(self.diameters, ExactSizes):
            return 0
        diameter_cm = self.law.diameter_cm(volume_cm3)
        scatter_cm = diameter_cm * self.law.sigma / self.law.m
        damping = np.exp(-2 * (np.pi * scatter_cm / _COARSE_HEAP_STEP_CM) ** 2)
        return float(self.law.m * damping * _HEAP_SHIFT_CM / diameter_cm)


def _changed(law: VolumeLaw, step: Floats) -> VolumeLaw:
    """Move a law by a step in m, ln κ and σ."""
    return replace(law, m=law.m + step[0], kappa=law.kappa * np.exp(step[1]), sigma=law.sigma + step[2])


def _with_log_error(value: float, log_error: float) -> Estimate:
    estimate = Estimate.from_log(np.log(value), log_error)
    return Estimate(value) if estimate.value is None else estimate
