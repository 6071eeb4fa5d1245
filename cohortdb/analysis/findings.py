"""What a run's numbers mean, and what about them needs attention, in plain sentences."""

from collections.abc import Iterator

from cohortdb.analysis.growth_fits import EXACT, SIMULATED
from cohortdb.analysis.record import Key, Run
from cohortdb.analysis.samples import FEWEST_TO_FIT
from cohortdb.analysis.wording import MODELS, fit_name, number, text
from cohortdb.cohorts.cohort import Cohort

CLEAR_AIC_GAP = 4.0


def source_of(cohort: Cohort) -> str:
    return "registry" if cohort.is_registry else "contour"


def better_model(run: Run, quantity: str, source: str) -> tuple[str, float] | None:
    """The model that clearly beats the Weibull, with its lead in AIC."""
    fits = {m: run.fitted.get(Key(quantity, source, m)) for m in ("weibull", "lognormal", "gamma")}
    aics = {model: fit.aic for model, fit in fits.items() if fit and fit.aic is not None}
    best = min(aics, key=aics.__getitem__, default="")
    lead = aics["weibull"] - aics[best] if "weibull" in aics else 0
    return (best, lead) if lead > CLEAR_AIC_GAP else None


def verdict(run: Run, quantity: str, source: str) -> str:
    """Stands wherever the Weibull is shown."""
    if better := better_model(run, quantity, source):
        return (
            f"The {MODELS[better[0]]} law describes these {quantity}s better than the Weibull does "
            f"(its AIC is lower by {better[1]:,.0f}), so read k and λ as a summary, not as the true law."
        )
    p_value = run.get(Key(quantity, source), "p_value")
    if p_value and p_value.value is not None and p_value.value < 0.05:
        return (
            f"These {quantity}s depart from the Weibull law (goodness of fit p < 0.05), "
            "although no other model does clearly better."
        )
    return ""


def size_findings(cohort: Cohort, run: Run) -> Iterator[str]:
    if cohort.n_members < FEWEST_TO_FIT:
        state = "has too few members" if cohort.n_members else "is empty"
        yield f"The cohort {state}, so nothing was fitted: a fit takes at least {FEWEST_TO_FIT} tumours."
    source = source_of(cohort)
    diameter, derived = Key("diameter", source), Key("volume", source, method="derived")
    shape, scale, mean = (run.get(diameter, name) for name in ("k", "lambda", "mean"))
    if shape and scale and scale.value and mean and mean.value:
        yield (
            f"The Weibull fit of the largest diameters has shape k = {text(shape)} and scale λ = {text(scale)} cm, "
            f"which means an average diameter of {number(mean.value, 3)} cm."
        )
    if (m := run.get(Key("volume_law", source, "power_law", "log"), "m")) and m.value:
        yield (
            f"Volume grows as diameter to the power m = {text(m)}: a tumour twice as long has "
            f"{2**m.value:.1f} times the volume, where a sphere would have 8."
        )
    predicted = run.get(derived, "mean")
    if not cohort.is_registry and cohort.n_members:
        measured = f"The members' measured mean volume is {number(cohort.members['volume_cm3'].mean(), 3)} cm³"
        is_cut = cohort.n_members < cohort.uncut().n_members
        subject = (
            "For all tumours before the size cut, the diameters and m predict"
            if is_cut
            else "The diameters and m predict"
        )
        yield f"{measured}. {subject} {text(predicted)} cm³." if predicted else f"{measured}."
    elif predicted:
        law = run.details["laws"]["contour"]
        origin = (
            f" and scatter σ = {law['sigma']:.2f} from cohort {run.options['m_from']}" if run.options["m_from"] else ""
        )
        yield (
            f"With m = {law['m']:.3g}{origin}, the mean volume is {text(predicted)} cm³ "
            f"and the median {text(run.get(derived, 'median'))} cm³."
        )

    if in_plane := run.get(derived.but(variant="in_plane"), "mean"):
        yield f"If the registry's sizes were measured within one slice, the mean is {text(in_plane)} cm³ instead."
    if given := run.get(derived.but(variant="given_m"), "mean"):
        yield f"With the given m = {run.details['laws']['contour']['m']:.3g}, they predict {text(given)} cm³."


def size_cautions(cohort: Cohort, run: Run) -> Iterator[str]:
    source = source_of(cohort)
    yield from filter(None, (verdict(run, quantity, source) for quantity in ("diameter", "volume")))
    yield from cohort.cautions() if run.fitted else ()
    if (scale := run.get(Key("diameter", source), "lambda")) and scale.value is None:
        yield (
            "The volume cut hides too much of the distribution to determine λ: "
            f"it is {text(scale)} cm, and no mean follows."
        )
    if cohort.is_registry and run.options["m"] and run.get(Key("volume", source, method="derived"), "mean"):
        yield (
            "A bare m has no error and no scatter, so the mean volume is too low and its interval too narrow. "
            "--m-from carries both."
        )
    if (share := run.details.get("share_below_mu", 0)) > 0.1:
        yield (
            f"The fitted law puts {share:.0%} of diameters under 1 cm, "
            "where the volume law gives more than a sphere's volume."
        )
    if run.details.get("lost_m_from"):
        yield f"No volumes are derived any more, since cohort {run.details['lost_m_from']} can no longer supply m."
    if any(key[:4] == ["diameter", source, "weibull", "likelihood"] for key in run.details["failures"]):
        yield "The Weibull law could not be fitted to the diameters."


def failures(run: Run) -> list[str]:
    return [f"No {fit_name(Key(*key))}: {reason}." for *key, reason in run.details["failures"]]


def growth_findings(run: Run) -> Iterator[str]:
    model, unit = run.details["model"], run.details["r_units"]["headline"]
    yield (
        f"At age {model['age_y']:g}, with m = {model['m']:.3g} and α = {model['alpha']:.3g}, the growth rate is "
        f"r = {text(run.get(EXACT, 'r'))} {unit} and the detection volume V_C = {text(run.get(EXACT, 'v_c'))} cm³."
    )


def growth_cautions(run: Run) -> Iterator[str]:
    others = (
        run.get(EXACT.but(variant=variant), "r") for variant in run.details["sensitivity"] if "alpha" not in variant
    )
    if rates := [each.value for each in others if each and each.value]:
        yield (
            f"r is a parameter of this model, not a measured growth rate: other plausible values of m and c move it "
            f"from {number(min(rates), 2)} to {number(max(rates), 2)}, and its interval does not allow for that."
        )
    deviance, freedom = (run.fitted[EXACT].estimates[name].value or 1 for name in ("deviance", "degrees_of_freedom"))
    if deviance > 2 * freedom:
        yield (
            f"The growth model fits these diameters poorly (deviance {deviance:,.0f} on {freedom:g} "
            "degrees of freedom); its intervals are widened for that."
        )
    exact, simulated = (run.get(key, "r") for key in (EXACT, SIMULATED))
    if exact and simulated and abs((exact.value or 0) - (simulated.value or 0)) > 2 * (simulated.std_error or 0):
        yield "The two methods differ by more than the noise, since the Monte Carlo fit gives the tails less weight."
    ratios = [predicted / observed for _, predicted, observed in run.details["by_age"]]
    if ratios and max(ratios) > 1.25 * min(ratios):
        yield (
            "The growth model predicts a change of size with age that the data do not show, "
            "so it does not carry over to other ages."
        )
    yield from run.details["assumptions"]
