"""The growth model on a registry cohort: both fits, what they rest on, and a check against other ages."""

from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from cohortdb import stats
from cohortdb.analysis.curves import Picture
from cohortdb.analysis.options import GrowthOptions
from cohortdb.analysis.record import Details, Key, Recorder
from cohortdb.analysis.samples import check_enough, registry_sample
from cohortdb.cohorts.cohort import Cohort
from cohortdb.errors import CohortDBError, FitError, UsageError
from cohortdb.stats import Estimate, GrowthModel, Incidence
from cohortdb.stats.growth import DEFAULT_INCIDENCE, M_RANGE
from cohortdb.stats.growth_fit import fitted_range, mean_diameter_cm
from cohortdb.stats.histogram import registry_edges_cm

EXACT = Key("growth", "registry", "power_law")
SIMULATED = EXACT.but(method="monte_carlo")
WIDEST_AGE_SPAN_Y = 5
_FEWEST_PER_AGE = 30


def fit_growth(recorder: Recorder, cohort: Cohort, options: GrowthOptions, law: stats.VolumeLaw | None) -> None:
    model, assumptions = _model(cohort, options, law)
    check_enough(cohort.n_members)
    sample, uncut = registry_sample(cohort), registry_sample(cohort.uncut())
    recorder.details |= {"model": asdict(model), "assumptions": assumptions, "r_units": {"headline": _r_unit(model)}}
    exact = _fit_both(recorder, model, sample, uncut, options, None)
    spread = law and law.estimates.get("sigma_m")
    if sigma_m := options.sigma_m or (spread.value if spread else None):
        recorder.details["sigma_m"] = sigma_m
        with recorder.attempt(EXACT.but(variant="normal_m")):
            _fit_both(recorder, replace(model, sigma_m=sigma_m), sample, uncut, options, "normal_m")
    recorder.details["sensitivity"] = {}
    for variant, (label, other) in _alternatives(model).items():
        recorder.details["sensitivity"][variant], recorder.details["r_units"][variant] = label, _r_unit(other)
        with recorder.attempt(EXACT.but(variant=variant)) as key:
            fit = stats.fit_growth(other, sample, uncut=uncut)  # a what-if, whose intervals would only distract
            _add(recorder, key, replace(fit, r=Estimate(fit.r.value), v_c=Estimate(fit.v_c.value)))
    recorder.details["by_age"] = _by_age(cohort, model, exact)
    _describe_simulation(recorder, model, exact, fitted_range(sample), options)


def stored_model(details: Details) -> GrowthModel:
    return GrowthModel(**details["model"] | {"incidence": Incidence(**details["model"]["incidence"])})


def _fit_both(
    recorder: Recorder,
    model: GrowthModel,
    sample: stats.Sample,
    uncut: stats.Sample,
    options: GrowthOptions,
    variant: str | None,
) -> stats.GrowthFit:
    exact = stats.fit_growth(model, sample, uncut=uncut)
    _add(recorder, EXACT.but(variant=variant), exact)
    with recorder.attempt(SIMULATED.but(variant=variant)) as key:
        _add(
            recorder,
            key,
            stats.fit_growth_by_simulation(
                model, sample, exact.point, uncut=uncut, n=options.tumours, seed=options.seed
            ),
        )
    return exact


def _add(recorder: Recorder, key: Key, fit: stats.GrowthFit) -> None:
    extras = {"latency": fit.latency_y, "deviance": fit.deviance, "degrees_of_freedom": fit.degrees_of_freedom}
    recorder.add(key, {"r": fit.r, "v_c": fit.v_c} | {name: Estimate(x) for name, x in extras.items()}, fit.n)


def _r_unit(model: GrowthModel) -> str:
    power = round(3 * (1 - model.alpha), 3)
    return {0: "1/year", 1: "cm/year"}.get(power, f"cm^{power:g}/year")  # type: ignore[call-overload,no-any-return]


def _model(cohort: Cohort, options: GrowthOptions, law: stats.VolumeLaw | None) -> tuple[GrowthModel, list[str]]:
    cancer, assumptions = cohort.definition.cancer, []
    default = DEFAULT_INCIDENCE.get(cancer or "nsclc")
    if options.b and options.c:
        incidence = Incidence(options.b, options.c)
    elif default is None:
        raise UsageError(f"There is no default incidence curve for {cancer}. Give its parameters with --b and --c.")
    else:
        incidence = Incidence(options.b or default.b, options.c or default.c)
        assumptions.append(
            "The default incidence parameters b and c are cohortdb's own fit to SEER counts, not Shuryak's table."
        )
        assumptions += [] if cancer else ["The cohort names no cancer, so it gets the values for lung cancer."]
    if law is None and cancer not in (None, "nsclc"):
        raise UsageError(f"There is no published m for {cancer}. Give one with --m, or a contour cohort with --m-from.")
    assumptions += [] if law else ["m is 2.2, from the value published for NSCLC; --m or --m-from sets another."]
    m = float(law.m) if law else GrowthModel.m
    if not M_RANGE[0] <= m <= M_RANGE[1]:
        raise UsageError(f"The growth model needs an m from 1 to 3, and this one is {m:.3g}.")
    return GrowthModel(
        _age_y(cohort, options.age), m, 0.0, options.alpha, incidence, options.lag, options.v0
    ), assumptions


def _age_y(cohort: Cohort, given: float | None) -> float:
    known = cohort.members.dropna(subset="age_low")
    if given is None and cohort.count(known) < cohort.n_members:
        raise UsageError(f"Cohort {cohort.name} has cases of unknown age. Say what age they are with --age.")
    if known.empty:
        return given or GrowthModel.age_y
    low, high = known["age_low"].min(), known["age_high"].astype(float).fillna(np.inf).max()
    if high - low + 1 > WIDEST_AGE_SPAN_Y:
        ages = f"{low} and over" if np.isinf(high) else f"{low} to {high:g}"
        raise CohortDBError(
            f"The growth model describes one age, and cohort {cohort.name} spans {ages}. "
            f"Define a cohort of at most {WIDEST_AGE_SPAN_Y} years, with --age 70 or --age 68-72."
        )
    if given is not None and not low <= given <= high:
        raise UsageError(f"--age {given:g} is outside the cohort's own ages, {low} to {high:g}.")
    return float(given or (low + high) / 2)


def _alternatives(model: GrowthModel) -> dict[str, tuple[str, GrowthModel]]:
    b, c = model.incidence.b, model.incidence.c
    alphas = (
        (0.6, 0.75) if model.alpha == GrowthModel.alpha else (max(model.alpha - 0.07, 0), min(model.alpha + 0.07, 1))
    )
    ms = (model.m - 0.25, model.m + 0.25)
    return {
        **{f"m_{side}": (f"m = {m:.2f}", replace(model, m=m)) for side, m in zip(("lower", "higher"), ms, strict=True)},
        **{
            f"alpha_{side}": (f"α = {a:.2f}", replace(model, alpha=a))
            for side, a in zip(("lower", "higher"), alphas, strict=True)
        },
        "c_halved": ("c halved, same peak age", replace(model, incidence=Incidence(b / 2, c / 2))),
        "c_doubled": ("c doubled, same peak age", replace(model, incidence=Incidence(2 * b, 2 * c))),
    }


def _by_age(cohort: Cohort, model: GrowthModel, fit: stats.GrowthFit) -> list[list[float]]:
    """Age, predicted and observed mean diameter, for each five years that the data hold enough cases of."""
    cells = cohort.without("age").dropna(subset=["age_low", "age_high"])
    first = cells["age_low"] // 5 * 5
    rows = []
    for _, group in cells[cells["age_high"] < first + 5].groupby(first):
        if cohort.count(group) >= _FEWEST_PER_AGE:
            with suppress(FitError):
                rows.append(_at_age(cohort, group, model, fit))
    return [row for row in rows if np.isfinite(row).all()] if len(rows) > 1 else []


def _at_age(cohort: Cohort, group: pd.DataFrame, model: GrowthModel, fit: stats.GrowthFit) -> list[float]:
    sample = fitted_range(registry_sample(cohort, group))
    age_y = float(np.average((group["age_low"] + group["age_high"]).to_numpy(float) / 2, weights=group["n_cases"]))
    with np.errstate(invalid="ignore"):
        predicted = mean_diameter_cm(replace(model, age_y=age_y), *fit.point, fit.latency_y, sample.cut)
    return [round(age_y), predicted, sample.mean()]


def _describe_simulation(
    recorder: Recorder, model: GrowthModel, exact: stats.GrowthFit, observed: stats.Sample, options: GrowthOptions
) -> None:
    """The paper's Figure 9: tumours simulated at the fitted values, with Weibull fits to them and to the data."""
    tumours = stats.Draws.seeded(model, options.tumours, options.seed).tumours(*exact.point, exact.latency_y)
    cut, edges, law = observed.cut, registry_edges_cm(observed), stats.VolumeLaw(model.m)
    diameters = tumours["max_diameter_cm"]
    diameters = diameters[(diameters > cut.low) & (diameters <= cut.high)]
    with recorder.attempt(Key("diameter", "simulation")):
        check_enough(len(diameters))
        volumes = stats.Sample.exact(law.volume_cm3(diameters), stats.Cut(*law.volume_cm3(np.array(cut))))
        pictures = {
            Key("diameter", "registry", variant="growth_range"): Picture(observed, stats.Histogram.of(observed, edges)),
            Key("diameter", "simulation"): Picture(
                s := stats.Sample.exact(diameters, cut), stats.Histogram.of(s, edges)
            ),
            Key("volume", "simulation"): Picture(volumes, stats.Histogram.of(volumes)),
        }
        fits = {key: stats.fit(stats.Weibull, picture.sample) for key, picture in pictures.items()}
        derived = stats.derive_volumes(fits[Key("diameter", "simulation")], law)
        recorder.add(Key("volume", "simulation", method="derived"), derived, volumes.n)
        pictures[Key("volume", "simulation")].add_law(
            "derived", stats.Weibull(derived["lambda"].value, derived["k"].value)
        )
        for key, picture in pictures.items():
            recorder.add(key, fits[key].estimates, fits[key].n)
            picture.add_law("weibull", fits[key].law)
            picture.store(recorder, key)
