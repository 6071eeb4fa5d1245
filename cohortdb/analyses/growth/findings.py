"""A growth fit in sentences: what it found, what needs attention, and how it was done."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cohortdb.analyses.analyze import lending
from cohortdb.analyses.growth.details import EXACT, SIMULATED, WhatIf
from cohortdb.literature import Work
from cohortdb.stats import LARGEST_CM
from cohortdb.stats.estimate import significant

if TYPE_CHECKING:
    from cohortdb.analyses.growth import Growth

# With another α, r has another unit, and cannot be compared.
_WITH_SAME_UNIT = (WhatIf.M_LOWER, WhatIf.M_HIGHER, WhatIf.C_HALVED, WhatIf.C_DOUBLED)
_LARGE_DRIFT_WITH_AGE = 1.25
_NOISE_IN_STD_ERRORS = 2


def finding(growth: "Growth") -> str:
    """State the fitted values with the assumptions that they rest on."""
    model = growth.details.model
    fit = growth.run.fitted[EXACT]
    doubt = ", in a model that fits these diameters poorly" if growth.fits_poorly else ""
    return (
        f"At age {model.age_y:g}, with m = {model.m:.3g} and α = {model.alpha:.3g}, the growth rate is "
        f"r = {fit.estimates.get('r', 'undetermined')} {fit.units.get('r', '')} and the detection volume "
        f"V_C = {fit.estimates.get('v_c', 'undetermined')} cm³{doubt}."
    )


def cautions(growth: "Growth") -> Iterator[str]:
    """Say what a reader must know before quoting r."""
    run = growth.run
    rates = [run.value(EXACT.replace(variant=variant), "r") for variant in _WITH_SAME_UNIT]
    known_rates = [rate for rate in rates if rate]
    loan = growth.details.loan
    if loan:
        yield from lending.cautions(loan)
    if known_rates:
        allowance = "includes only the uncertainty of the fitted m" if loan else "does not include that uncertainty"
        yield (
            "r is a parameter of this model, not a measured growth rate. With other plausible values of m and c, it "
            f"ranges from {significant(min(known_rates), 2)} to {significant(max(known_rates), 2)}, and its interval "
            f"{allowance}."
        )
    deviance = run.value(EXACT, "deviance") or 0
    degrees_of_freedom = run.value(EXACT, "degrees_of_freedom") or 1
    if growth.fits_poorly:
        yield (
            f"The growth model fits these diameters poorly (deviance {deviance:,.0f} on {degrees_of_freedom:g} "
            "degrees of freedom). Its intervals are widened to allow for that."
        )
    if _methods_disagree(growth):
        yield (
            "The two methods differ by more than the simulation noise, because the Monte Carlo fit gives the tails "
            "less weight."
        )
    ratios = [group.predicted_cm / group.observed_cm for group in growth.details.by_age]
    if ratios and max(ratios) > _LARGE_DRIFT_WITH_AGE * min(ratios):
        yield (
            "The growth model predicts a change of size with age that the data do not show, so it does not apply to "
            "other ages."
        )
    yield from growth.details.assumptions


def method(growth: "Growth") -> str:
    """Describe the model and the two fits, for the methods paragraph."""
    model = growth.details.model
    error = ", and the intervals include its uncertainty" if growth.details.loan else ""
    return (
        f"For {growth.cohort.title}, the growth model of Radonic et al. {Work.RADONIC} was fitted. Tumours grew as "
        f"dV/dt = r V^α with α = {model.alpha:.3g} from {model.v0_cm3:g} cm³, arose by the incidence model of Shuryak "
        f"et al. (b = {model.incidence.b:g} per year, c = {model.incidence.c:g} per year², lag {model.lag_y:g} years) "
        f"and were detected at age {model.age_y:g} with probability 1 − exp(−V/V_C); m was {model.m:.3g}{error}. r "
        f"and V_C were fitted to diameters up to {LARGEST_CM:g} cm by the likelihood of the model's exact form, and "
        f"by a simulation of {growth.options.tumours:,} tumours."
    )


def _methods_disagree(growth: "Growth") -> bool:
    exact = growth.run.get(EXACT, "r")
    simulated = growth.run.get(SIMULATED, "r")
    if not exact or not simulated:
        return False
    difference = abs((exact.value or 0) - (simulated.value or 0))
    return difference > _NOISE_IN_STD_ERRORS * (simulated.std_error or 0)
