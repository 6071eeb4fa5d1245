"""The growth model on a registry cohort: both fits, what they rest on, and a check against other ages."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cohortdb import stats
from cohortdb.analyses.analyze.details import Diameter
from cohortdb.analyses.analyze.keys import Curve
from cohortdb.analyses.analyze.lending import checked_loan
from cohortdb.analyses.analyze.options import volume_laws
from cohortdb.analyses.analyze.shared_fits import weibull_of
from cohortdb.analyses.growth import details
from cohortdb.analyses.growth.details import EXACT, NORMAL_M, SIMULATED, AgeGroup, GrowthDetails, WhatIf
from cohortdb.analyses.growth.model import assumptions, growth_model
from cohortdb.analyses.growth.options import GrowthOptions
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.rule import RuleKey
from cohortdb.cohorts.samples import recorded_diameters
from cohortdb.errors import FitError
from cohortdb.fitting.analysis import Request
from cohortdb.fitting.fit_plots import FitPlot
from cohortdb.fitting.keys import Key, Method
from cohortdb.fitting.recorder import Recorder, check_enough
from cohortdb.stats import Estimate, GrowthModel, Incidence

_AGE_GROUP_Y = 5
_FEWEST_PER_AGE_GROUP = 30
_M_STEP = 0.25
_ALPHA_STEP = 0.07
_USUAL_ALPHAS = (0.6, 0.75)


@dataclass(frozen=True)
class _Alternative:
    label: str
    model: GrowthModel


def fit_growth(request: Request[GrowthOptions], recorder: Recorder) -> GrowthDetails:
    """Record every growth fit."""
    cohort = request.cohort
    options = request.options
    law = volume_laws(request).get(Diameter.LARGEST)
    loan = checked_loan(request)
    model = growth_model(cohort, options, law)
    check_enough(cohort.n_members)
    m_error = float(np.sqrt(law.covariance[0, 0])) if law else 0.0
    fitter = _Fitter(recorder, cohort.diameters(), cohort.without_size_limits().diameters(), options, m_error)
    exact = fitter.fit_both_ways(model, variant=None)

    sigma_m = options.sigma_m
    if sigma_m is None:
        sigma_m = _sigma_m_of(law)
    if sigma_m:  # with a spread of 0, m is constant, and that is fitted already
        with recorder.attempt(EXACT.replace(variant=NORMAL_M)):
            fitter.fit_both_ways(replace(model, sigma_m=sigma_m), NORMAL_M)
    alternatives = _alternatives(model)
    for variant, alternative in alternatives.items():
        fitter.fit_without_intervals(alternative.model, variant)
    by_age = _check_other_ages(cohort, model, exact)
    with recorder.attempt(details.SIMULATED_DIAMETERS):
        fitter.describe_simulation(model, exact)
    return GrowthDetails(
        model=model,
        assumptions=assumptions(cohort, options, law),
        sigma_m=sigma_m,
        sensitivity={variant: alternative.label for variant, alternative in alternatives.items()},
        by_age=by_age,
        loan=loan,
    )


@dataclass(frozen=True)
class _Fitter:
    """Fits models to one cohort's diameters."""

    recorder: Recorder
    sample: stats.Sample
    untruncated: stats.Sample
    """The diameters without the cohort's size limits."""
    options: GrowthOptions
    m_error: float
    """The standard error of a fitted m, or 0."""

    def fit_both_ways(self, model: GrowthModel, variant: str | None) -> stats.GrowthFit:
        """Fit by likelihood and by simulation, and give the likelihood fit."""
        exact = stats.fit_growth(model, self.sample, uncut=self.untruncated)
        self._record(EXACT.replace(variant=variant), model, self._with_error_of_m(model, exact))
        with self.recorder.attempt(SIMULATED.replace(variant=variant)) as key:
            simulated = stats.fit_growth_by_simulation(
                model, self.sample, exact.point, uncut=self.untruncated, n=self.options.tumours, seed=self.options.seed
            )
            self._record(key, model, simulated)
        return exact

    def fit_without_intervals(self, model: GrowthModel, variant: WhatIf) -> None:
        """Fit under a changed assumption. Its intervals would only distract from the change."""
        with self.recorder.attempt(EXACT.replace(variant=variant)) as key:
            fit = stats.fit_growth(model, self.sample, uncut=self.untruncated)
            self._record(key, model, replace(fit, r=Estimate(fit.r.value), v_c=Estimate(fit.v_c.value)))

    def describe_simulation(self, model: GrowthModel, exact: stats.GrowthFit) -> None:
        """Simulate tumours at the fitted values, and fit Weibulls to them and to the data (the paper's Figure 9)."""
        observed = stats.fitted_range(self.sample)
        truncation = observed.cut
        draws = stats.Draws.seeded(model, self.options.tumours, self.options.seed)
        diameters_cm = draws.tumours(*exact.point, exact.latency_y)["max_diameter_cm"]
        diameters_cm = diameters_cm[(diameters_cm > truncation.low) & (diameters_cm <= truncation.high)]
        check_enough(len(diameters_cm))

        law = stats.VolumeLaw(model.m)
        edges_cm = stats.registry_edges_cm(observed)
        diameters = stats.Sample.exact(diameters_cm, truncation)
        volume_truncation = stats.Cut(*law.volume_cm3(np.array(truncation)))
        volumes = stats.Sample.exact(law.volume_cm3(diameters_cm), volume_truncation)
        plots = {
            details.OBSERVED_DIAMETERS: FitPlot(observed, stats.Histogram.of(observed, edges_cm)),
            details.SIMULATED_DIAMETERS: FitPlot(diameters, stats.Histogram.of(diameters, edges_cm)),
            details.SIMULATED_VOLUMES: FitPlot(volumes, stats.Histogram.of(volumes)),
        }
        fits = {key: stats.fit(stats.Weibull, plot.sample) for key, plot in plots.items()}
        derived = stats.derive_volumes(fits[details.SIMULATED_DIAMETERS], law)
        self.recorder.add(details.SIMULATED_VOLUMES.replace(method=Method.DERIVED), derived, volumes.n)
        plots[details.SIMULATED_VOLUMES].add_curve(Curve.DERIVED, weibull_of(derived))
        for key, plot in plots.items():
            self.recorder.add(key, fits[key].estimates, fits[key].n)
            plot.add_curve(stats.Weibull.name, fits[key].law)
            self.recorder.add_plot(key, plot)

    def _with_error_of_m(self, model: GrowthModel, fit: stats.GrowthFit) -> stats.GrowthFit:
        """Widen the intervals by how far r and V_C move when m moves by one standard error."""
        if not self.m_error:
            return fit
        step = self.m_error if model.m < np.mean(stats.M_RANGE) else -self.m_error  # stays within the range
        moved = stats.fit_growth(replace(model, m=model.m + step), self.sample, uncut=self.untruncated)
        r_shift, v_c_shift = np.log(moved.point) - np.log(fit.point)
        return replace(fit, r=_widened(fit.r, r_shift), v_c=_widened(fit.v_c, v_c_shift))

    def _record(self, key: Key, model: GrowthModel, fit: stats.GrowthFit) -> None:
        estimates = {
            "r": fit.r,
            "v_c": fit.v_c,
            "latency": Estimate(fit.latency_y),
            "deviance": Estimate(fit.deviance),
            "degrees_of_freedom": Estimate(fit.degrees_of_freedom),
        }
        self.recorder.add(key, estimates, fit.n, units={"r": _unit_of_r(model), "v_c": "cm³", "latency": "years"})


def _widened(estimate: Estimate, log_error: float) -> Estimate:
    """Add an independent error to that of an estimate's logarithm."""
    if estimate.value is None or estimate.std_error is None:
        return estimate
    return Estimate.from_log(np.log(estimate.value), float(np.hypot(estimate.std_error / estimate.value, log_error)))


def _sigma_m_of(law: stats.VolumeLaw | None) -> float | None:
    if law and "sigma_m" in law.estimates:
        return law.estimates["sigma_m"].value
    return None


def _unit_of_r(model: GrowthModel) -> str:
    power_of_cm = round(3 * (1 - model.alpha), 3)
    if power_of_cm == 0:
        return "1/year"
    if power_of_cm == 1:
        return "cm/year"
    return f"cm^{power_of_cm:g}/year"


def _alternatives(model: GrowthModel) -> dict[WhatIf, _Alternative]:
    """Change one assumption at a time, by about as much as it is uncertain."""

    def with_m(m: float) -> _Alternative:
        return _Alternative(f"m = {m:.2f}", replace(model, m=m))

    def with_alpha(alpha: float) -> _Alternative:
        return _Alternative(f"α = {alpha:.2f}", replace(model, alpha=alpha))

    def with_c_times(factor: float, label: str) -> _Alternative:
        incidence = Incidence(factor * model.incidence.b, factor * model.incidence.c)
        return _Alternative(f"{label}, same peak age", replace(model, incidence=incidence))

    lower_alpha, higher_alpha = _USUAL_ALPHAS
    if model.alpha != GrowthModel.alpha:  # the user has set another α than the default
        lower_alpha = max(model.alpha - _ALPHA_STEP, 0)
        higher_alpha = min(model.alpha + _ALPHA_STEP, 1)
    return {
        WhatIf.M_LOWER: with_m(model.m - _M_STEP),
        WhatIf.M_HIGHER: with_m(model.m + _M_STEP),
        WhatIf.ALPHA_LOWER: with_alpha(lower_alpha),
        WhatIf.ALPHA_HIGHER: with_alpha(higher_alpha),
        WhatIf.C_HALVED: with_c_times(0.5, "c halved"),
        WhatIf.C_DOUBLED: with_c_times(2, "c doubled"),
    }


def _check_other_ages(cohort: Cohort, model: GrowthModel, fit: stats.GrowthFit) -> list[AgeGroup]:
    """Predict the mean diameter in each five-year age group that has enough cases."""
    cases = cohort.without(RuleKey.AGE).dropna(subset=["age_low", "age_high"])
    group_start_y = cases["age_low"] // _AGE_GROUP_Y * _AGE_GROUP_Y
    within_one_group = cases[cases["age_high"] < group_start_y + _AGE_GROUP_Y]
    groups = []
    for _, rows in within_one_group.groupby(group_start_y):
        if cohort.kind.count(rows) >= _FEWEST_PER_AGE_GROUP:
            with suppress(FitError):
                groups.append(_at_age(cohort, rows, model, fit))
    if len(groups) < 2:
        return []
    return [group for group in groups if np.isfinite(group).all()]


def _at_age(cohort: Cohort, rows: pd.DataFrame, model: GrowthModel, fit: stats.GrowthFit) -> AgeGroup:
    sample = stats.fitted_range(recorded_diameters(cohort, rows))
    ages_y = (rows["age_low"] + rows["age_high"]).to_numpy(float) / 2
    age_y = float(np.average(ages_y, weights=rows["n_cases"]))
    predicted_cm = stats.mean_diameter_cm(replace(model, age_y=age_y), *fit.point, fit.latency_y, sample.cut)
    return AgeGroup(round(age_y), predicted_cm, sample.mean())
