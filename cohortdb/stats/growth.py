"""The growth model, stated once: when a tumour starts, how it grows, and whether it is found."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from cohortdb.stats.distributions import Floats, Real, detected
from cohortdb.stats.sample import Sample
from cohortdb.stats.volume import VolumeLaw

M_RANGE = (1.0, 3.0)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_M_NODES, _M_WEIGHTS = np.polynomial.legendre.leggauss(32)


@dataclass(frozen=True)
class Incidence:
    """The age at which a malignant cell arises, after Shuryak et al.; b is per year and c per year²."""

    b: float
    c: float

    @property
    def peak_y(self) -> float:
        return self.b / (2 * self.c)

    def rate(self, age_y: Real, a: float) -> Real:
        """Eq. 15."""
        return a / self.b * np.expm1(self.b * age_y) * np.exp(-self.c * age_y**2)

    def pdf(self, age_y: Real) -> Real:
        """Eq. 16, in a form that cannot overflow."""
        bell = np.sqrt(self.c / np.pi) * np.exp(-self.c * (age_y - self.peak_y) ** 2)
        return bell * np.expm1(-self.b * np.maximum(age_y, 0)) / np.expm1(-(self.b**2) / (4 * self.c))

    def quantile(self, share: Floats) -> Floats:
        ages = np.linspace(0, self.peak_y + 8 / np.sqrt(2 * self.c), 8001)
        density = self.pdf(ages)
        cumulative = np.cumsum(density) - density / 2
        return np.interp(share, cumulative / cumulative[-1], ages)


# Fitted for cohortdb to SEER 17 counts of 2006-2015, ages 40-84. They are not Shuryak's published values.
DEFAULT_INCIDENCE = {"nsclc": Incidence(0.3464, 0.002317), "breast": Incidence(0.1316, 0.000959)}


@dataclass(frozen=True)
class GrowthModel:
    """What is assumed rather than fitted. r is in cm^(3(1-α)) per year, and V_C in cm³."""

    age_y: float = 70.0
    m: float = 2.2
    sigma_m: float = 0.0
    alpha: float = 2 / 3
    incidence: Incidence = DEFAULT_INCIDENCE["nsclc"]
    lag_y: float = 10.0
    v0_cm3: float = 1e-9

    def volume_cm3(self, time_y: Real, r: Real) -> Real:
        """Eq. 18."""
        if self.alpha == 1:
            return self.v0_cm3 * np.exp(r * time_y)
        power = 1 - self.alpha
        return (self.v0_cm3**power + power * r * time_y) ** (1 / power)

    def time_y(self, volume_cm3: Real, r: Real) -> Real:
        """Eq. 18 solved for the time."""
        if self.alpha == 1:
            return np.log(np.maximum(volume_cm3, self.v0_cm3) / self.v0_cm3) / r
        power = 1 - self.alpha
        return (volume_cm3**power - self.v0_cm3**power) / (power * r)

    def doubling_time_y(self, volume_cm3: Real, r: Real) -> Real:
        return np.log(2) * volume_cm3 ** (1 - self.alpha) / r

    def latency_y(self, diameters_cm: Sample, r: Real) -> Real:
        """L: the mean time that the observed tumours took to grow."""
        return diameters_cm.mean(self.time_y(VolumeLaw(self.m).volume_cm3(diameters_cm.middles), 1.0)) / r

    def clock_now_y(self, latency_y: Real) -> Real:
        """T + Δ. A tumour that has grown for s years arose at T + Δ - s on the incidence model's clock."""
        return self.age_y + latency_y - self.lag_y

    def longest_growth_y(self, latency_y: Real) -> Real:
        return np.minimum(self.age_y, self.clock_now_y(latency_y))

    def masses(self, edges_cm: Floats, r: Real, v_c_cm3: Real, latency_y: Real) -> Real:
        """The share of all draws that is found with a diameter in each bin: what the simulation converges to."""
        exponents, weights = self._exponents()
        r, v_c_cm3, latency_y = (np.asarray(each)[..., None, None] for each in (r, v_c_cm3, latency_y))
        volumes = VolumeLaw(exponents[:, None]).volume_cm3(edges_cm)[..., None]
        times = np.clip(self.time_y(volumes, r[..., None]), 0, self.longest_growth_y(latency_y)[..., None])
        half = np.diff(times, axis=-2) / 2
        grown = times[..., :-1, :] + half * (1 + _NODES)
        arose = self.incidence.pdf(self.clock_now_y(latency_y)[..., None] - grown)
        found = detected(self.volume_cm3(grown, r[..., None]), v_c_cm3[..., None])
        return weights @ ((half * arose * found) @ _WEIGHTS)

    def _exponents(self) -> tuple[Floats, Floats]:
        if not self.sigma_m:
            return np.array([self.m]), np.ones(1)
        low, high = np.clip([self.m - 6 * self.sigma_m, self.m + 6 * self.sigma_m], *M_RANGE)
        exponents = low + (high - low) * (1 + _M_NODES) / 2
        weights = _M_WEIGHTS * np.exp(-(((exponents - self.m) / self.sigma_m) ** 2) / 2)
        return exponents, weights / weights.sum()


@dataclass(frozen=True, eq=False)
class Draws:
    """The random numbers of a simulation. Kept throughout a fit, they make its objective repeatable."""

    model: GrowthModel
    clock_y: Floats
    luck: Floats
    m: Floats

    @classmethod
    def seeded(cls, model: GrowthModel, n: int, seed: int) -> Self:
        clock, luck, shape = np.random.default_rng(seed).random((3, n))
        m = np.full(n, model.m)
        if model.sigma_m:
            low, high = special.ndtr((np.array(M_RANGE) - model.m) / model.sigma_m)
            m += model.sigma_m * special.ndtri(low + shape * (high - low))
        return cls(model, model.incidence.quantile(clock), luck, m)

    def tumours(self, r: float, v_c_cm3: float, latency_y: float) -> dict[str, Floats]:
        """The tumours that are found at the model's age, as columns."""
        grown = self.model.clock_now_y(latency_y) - self.clock_y
        exists = np.flatnonzero((grown > 0) & (grown < self.model.longest_growth_y(latency_y)))
        volumes = self.model.volume_cm3(grown[exists], r)
        is_found = self.luck[exists] < detected(volumes, v_c_cm3)
        found, law = exists[is_found], VolumeLaw(self.m[exists[is_found]])
        return {
            "growth_time_y": grown[found],
            "m": law.m,
            "volume_cm3": volumes[is_found],
            "max_diameter_cm": law.diameter_cm(volumes[is_found]),
        }
