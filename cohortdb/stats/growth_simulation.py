"""Simulating the growth model tumour by tumour, and fitting r and V_C to such a simulation."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from cohortdb.errors import FitError
from cohortdb.stats.arrays import Floats
from cohortdb.stats.checks import check_whole_number
from cohortdb.stats.estimate import Estimate
from cohortdb.stats.families import detection_probability
from cohortdb.stats.growth import M_RANGE, GrowthModel, check_fitted_values, check_model
from cohortdb.stats.growth_fit import GrowthFit, check_start, fitted_range, latency_sample
from cohortdb.stats.histogram import Histogram, registry_edges_cm
from cohortdb.stats.sample import Sample
from cohortdb.stats.volume import VolumeLaw

N_TUMOURS = 10_000
_N_NOISE_REPEATS = 8

# The Nelder-Mead search in (ln r, ln V_C). SciPy's default simplex would be flat where a logarithm is zero.
_SIMPLEX = np.array([[0, 0], [0.15, 0], [0, 0.5]])
_SIMPLEX_SCALES = (1.0, 0.3)  # a simplex can collapse too early, so the search runs again with a smaller one
_LOG_TOLERANCE = 5e-3
_MOST_EVALUATIONS = 600


@dataclass(frozen=True, eq=False)
class Draws:
    """The random numbers of a simulation, one of each kind for each tumour.

    A fit keeps them throughout, so that the same r and V_C always give the same tumours.
    """

    model: GrowthModel
    clock_y: Floats
    """When the tumour arose, on the incidence model's clock."""
    detection_draw: Floats
    """Uniform from 0 to 1. The tumour is detected if this is below its probability of detection."""
    m: Floats
    """The tumour's exponent in the diameter-volume relation."""

    @classmethod
    def seeded(cls, model: GrowthModel, n: int, seed: int) -> Self:
        """Draw the random numbers for `n` tumours."""
        check_model(model)
        check_whole_number("n", n, least=1)
        check_whole_number("seed", seed, least=0)
        random = np.random.default_rng(seed)
        onset_draw = random.random(n)
        detection_draw = random.random(n)
        exponent_draw = random.random(n)
        return cls(model, model.incidence.quantile(onset_draw), detection_draw, _exponents(model, exponent_draw))

    def tumours(self, r: float, v_c_cm3: float, latency_y: float) -> dict[str, Floats]:
        """Grow the tumours, and keep those that are detected at the model's age.

        The result has the columns `growth_time_y`, `m`, `volume_cm3` and `max_diameter_cm`.
        """
        check_fitted_values(r=r, v_c_cm3=v_c_cm3, latency_y=latency_y)
        growth_times_y = self.model.clock_now_y(latency_y) - self.clock_y
        has_started = (growth_times_y > 0) & (growth_times_y < self.model.longest_growth_y(latency_y))
        started = np.flatnonzero(has_started)
        volumes_cm3 = self.model.volume_cm3(growth_times_y[started], r)
        is_detected = self.detection_draw[started] < detection_probability(volumes_cm3, v_c_cm3)
        detected = started[is_detected]
        detected_volumes_cm3 = volumes_cm3[is_detected]
        exponents = self.m[detected]
        return {
            "growth_time_y": growth_times_y[detected],
            "m": exponents,
            "volume_cm3": detected_volumes_cm3,
            "max_diameter_cm": VolumeLaw(exponents).diameter_cm(detected_volumes_cm3),
        }


def fit_growth_by_simulation(
    model: GrowthModel,
    diameters_cm: Sample,
    start: tuple[float, float],
    *,
    uncut: Sample | None = None,
    n: int = N_TUMOURS,
    seed: int = 0,
) -> GrowthFit:
    """Fit r and V_C as Radonic et al. do (Eq. 22): match the histogram of `n` simulated tumours to the data's.

    `start` and `uncut` are as for `fit_growth`. The errors are the spread of refits with other random numbers.
    """
    check_start(start)
    draws = Draws.seeded(model, n, seed)
    sample = fitted_range(diameters_cm)
    latency_at_unit_rate = float(model.latency_y(latency_sample(diameters_cm, uncut), r=1.0))
    best_logs = _match_histograms(sample, latency_at_unit_rate, draws, np.log(start))

    refits = []
    for repeat in range(1, _N_NOISE_REPEATS + 1):
        other_draws = Draws.seeded(model, n, seed + repeat)
        refit_logs = _match_histograms(sample, latency_at_unit_rate, other_draws, best_logs)
        refits.append(np.exp(refit_logs))

    r, v_c_cm3 = np.exp(best_logs).tolist()
    r_noise, v_c_noise = np.std(refits, axis=0, ddof=1).tolist()
    return GrowthFit(Estimate(r, r_noise), Estimate(v_c_cm3, v_c_noise), latency_at_unit_rate / r, sample.n)


def _exponents(model: GrowthModel, uniform_draws: Floats) -> Floats:
    """Turn uniform random numbers into exponents m from a normal distribution, truncated to `M_RANGE`."""
    if model.sigma_m == 0:
        return np.full(len(uniform_draws), model.m)
    low_share, high_share = special.ndtr((np.array(M_RANGE) - model.m) / model.sigma_m)
    z = special.ndtri(low_share + uniform_draws * (high_share - low_share))
    return np.asarray(model.m + model.sigma_m * z)


def _match_histograms(sample: Sample, latency_at_unit_rate: float, draws: Draws, start: Floats) -> Floats:
    """Find the (ln r, ln V_C) at which the simulated histogram is nearest to the observed one, by least squares."""
    import lmfit  # takes a second, which the likelihood fits need not pay

    observed = Histogram.of(sample, registry_edges_cm(sample))
    observed_density = observed.density
    widths_cm = np.diff(observed.edges)
    cuts, n_admitted = sample.cuts()
    centres_cm = observed.centres[:, None]
    is_admitted = (centres_cm > cuts.low) & (centres_cm < cuts.high)  # a column for each truncation

    def residuals(logs: lmfit.Parameters) -> Floats:
        r, v_c_cm3 = np.exp([logs["r"].value, logs["v_c"].value])
        tumours = draws.tumours(r, v_c_cm3, latency_at_unit_rate / r)
        counts, _ = np.histogram(tumours["max_diameter_cm"], observed.edges)
        # Under each truncation, the simulated counts are scaled to the observed total.
        scale_factors = n_admitted / np.maximum(counts @ is_admitted, 1)
        shares = counts * (is_admitted @ scale_factors) / n_admitted.sum()
        return np.asarray(shares / widths_cm - observed_density)

    # Counts change in steps, so a method that follows the gradient would never move.
    best_logs = start
    for scale in _SIMPLEX_SCALES:
        with np.errstate(over="ignore"):
            result = lmfit.minimize(
                residuals,
                lmfit.create_params(r=float(best_logs[0]), v_c=float(best_logs[1])),
                method="nelder",
                calc_covar=False,
                max_nfev=_MOST_EVALUATIONS,
                options={"initial_simplex": best_logs + scale * _SIMPLEX, "xatol": _LOG_TOLERANCE, "fatol": np.inf},
            )
        best_logs = np.array([result.params["r"].value, result.params["v_c"].value])
    chi_square_without_tumours = observed_density @ observed_density
    if not result.success or result.chisqr >= chi_square_without_tumours:
        raise FitError("the simulation did not converge")
    return best_logs
