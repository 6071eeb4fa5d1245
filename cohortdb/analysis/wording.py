"""How estimates and fits are written, alike in the terminal and in reports."""

import math

from cohortdb.analysis.record import Key
from cohortdb.stats import Estimate

MODELS = {
    "weibull": "Weibull",
    "lognormal": "lognormal",
    "gamma": "gamma",
    "exponential": "exponential",
    "detection_limited": "detection-limited exponential",
    "power_law": "power law",
}
SYMBOLS = {"lambda": "λ", "sigma": "σ", "kappa": "κ", "v_bar": "V̄", "v_c": "V_C", "sigma_m": "σ_m"}


def number(value: float, digits: int = 4) -> str:
    """To so many significant digits, without an exponent unless it is extreme."""
    if not value or not 1e-4 <= abs(value) < 1e7:
        return f"{value:.{digits - 1}g}"
    return f"{value:.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def interval(estimate: Estimate) -> str:
    """The 95% interval, or the Monte Carlo noise where that is all there is."""
    low, high = estimate.ci_low, estimate.ci_high
    if low is not None and high is not None:
        digits = 4 if high - low < 0.05 * abs(high) else 3
        return f"{number(low, digits)} to {number(high, digits)}"
    if low is not None or high is not None:
        return f"over {number(low, 3)}" if low is not None else f"under {number(high or 0, 3)}"
    return f"± {number(estimate.std_error, 2)}" if estimate.std_error else ""


def text(estimate: Estimate | None) -> str:
    """Such as "2.552 (2.07 to 3.15)"."""
    if estimate is None:
        return ""
    if estimate.value is None:
        return interval(estimate)
    spread = interval(estimate)
    return f"{number(estimate.value)} {spread if spread.startswith('±') else f'({spread})' if spread else ''}".strip()


def p_text(estimate: Estimate | None) -> str:
    if estimate is None or estimate.value is None:
        return ""
    return "< 0.001" if estimate.value < 0.001 else f"{estimate.value:.2g}"


def fit_name(key: Key) -> str:
    """Such as "the gamma fit of ellipsoid volume (histogram)"."""
    how = ", ".join(each.replace("_", " ") for each in (key.method, key.variant) if each and each != "likelihood")
    subject = f"{key.source} {key.quantity}".replace("_", " ").removeprefix("registry ")
    return f"{MODELS[key.model]} fit of {subject}" + (f" ({how})" if how else "")
