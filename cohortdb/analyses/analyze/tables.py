"""A run's estimates as tables."""

from collections.abc import Mapping

from cohortdb import stats
from cohortdb.analyses.analyze import keys
from cohortdb.analyses.analyze.details import Comparison, SizeDetails
from cohortdb.analyses.analyze.keys import MISMATCH_LIMITS, Variant
from cohortdb.display import Numbers, Table
from cohortdb.figures.cells import p_value_cell
from cohortdb.fitting.keys import POWER_LAW, SIZE_UNITS, Key, Method, Quantity, Source
from cohortdb.fitting.recorder import Fitted
from cohortdb.fitting.run import Run
from cohortdb.literature import PAPER
from cohortdb.stats.estimate import significant

_ANY_SOURCE = ""  # `_by_source` puts each source in its place
_SOURCE_LABELS = {Source.CONTOUR: "Contours", Source.ELLIPSOID: "Ellipsoids", Source.TABLE: "", Source.REGISTRY: ""}
_COMPARISON_LABELS = {
    Comparison.ELLIPSOID_VOLUME: "Ellipsoid versus contour volume",
    Comparison.ELLIPSOID_DIAMETER: "Ellipsoid versus contour diameter",
    Comparison.REFERENCE_VOLUME: "cohortdb versus planning system volume",
}
_PAPERS_COVERAGE = "in simulations, the intervals of histogram fits have a coverage of only about 85%"


def weibull(run: Run, quantity: Quantity) -> Table:
    """Tabulate each way of finding the Weibull distribution of one size."""
    likelihood = Key(quantity, _ANY_SOURCE)
    histogram = likelihood.replace(method=Method.HISTOGRAM)
    derived = likelihood.replace(method=Method.DERIVED)
    fits = {
        "Likelihood": likelihood,
        "Likelihood, k corrected for bias": likelihood.replace(variant=Variant.BIAS_CORRECTED),
        "Likelihood, ignoring heaping": likelihood.replace(variant=Variant.NO_HEAPING),
        "Members only: wrong outside the limits": likelihood.replace(variant=Variant.MEMBERS_ONLY),
        f"Histogram, weighted ({PAPER})": histogram,
        f"Histogram, unweighted ({PAPER})": histogram.replace(variant=Variant.UNWEIGHTED),
        "Derived (mean, median with scatter)": derived,
        "Derived, k corrected for bias": derived.replace(variant=Variant.BIAS_CORRECTED),
        "Derived, in-plane m": derived.replace(variant=Variant.IN_PLANE),
        "Derived, given m": derived.replace(variant=Variant.GIVEN_M),
        f"Derived, no scatter ({PAPER})": derived.replace(variant=Variant.NO_SCATTER),
        f"Derived from the histogram ({PAPER})": derived.replace(variant=Variant.PAPER),
    }
    unit = SIZE_UNITS[quantity]
    subscript = "_V" if quantity is Quantity.VOLUME else ""
    headings = {
        "k": f"k{subscript}",
        "lambda": f"λ{subscript} ({unit})",
        "mean": f"Mean ({unit})",
        "median": f"Median ({unit})",
    }
    return _by_source(run, f"Weibull distribution of {quantity}s ({_PAPERS_COVERAGE})", headings, fits)


def models(run: Run, quantity: Quantity) -> Table:
    """Tabulate the likelihood fit of every distribution, with how well it fits."""
    rows = []
    for source, label in _SOURCE_LABELS.items():
        fits = {}
        for family in stats.FAMILIES.values():
            key = keys.of_members(run.fitted, Key(quantity, source, family.name))
            if key in run.fitted:
                fits[key] = run.fitted[key]
        lowest_aic = min((fit.aic for fit in fits.values() if fit.aic is not None), default=0)
        for key, fit in fits.items():
            family = stats.FAMILIES[key.model]
            model = f"{family.label}, members only" if key.variant == Variant.MEMBERS_ONLY else family.label
            aic_excess = "" if fit.aic is None else Numbers(f"{fit.aic - lowest_aic:,.1f}", fit.aic - lowest_aic)
            rows.append(
                [label, model, _parameters_text(family, fit), aic_excess, p_value_cell(run.value(key, "p_value"))]
            )
    columns = ["Data", "Model", f"Parameters (sizes in {SIZE_UNITS[quantity]})", "ΔAIC", "Goodness of fit, p"]
    return Table(columns, rows, f"Models of {quantity} compared (lower AIC is better)").without_blank_columns()


def volume_law(run: Run) -> Table:
    """Tabulate each fit of the volume law."""
    log_space = keys.volume_law(_ANY_SOURCE)
    linear = log_space.replace(method=Method.LINEAR)
    fits = {
        "Log space, κ = 1": log_space,
        "Log space, free prefactor": log_space.replace(variant=Variant.FREE_PREFACTOR),
        "Log space, in-plane diameter": log_space.replace(variant=Variant.IN_PLANE),
        f"Linear ({PAPER})": linear,
        f"Minor axes, linear ({PAPER})": linear.replace(quantity=Quantity.MINOR_AXES),
    }
    headings = {"m": "m", "sigma": "Scatter σ", "kappa": "κ"}
    return _by_source(run, "Diameter-volume relation, V = κ (π/6) d^m", headings, fits)


def other_volume_models(run: Run) -> Table:
    """Tabulate the paper's two exponential models of volume, and the mean that needs no model."""
    exponential = Key(Quantity.VOLUME, _ANY_SOURCE, stats.Exponential.name)
    limited = exponential.replace(model=stats.DetectionLimited.name)
    derived = exponential.replace(method=Method.DERIVED)
    fits = {
        "Exponential, likelihood": exponential,
        f"Exponential at the measured mean ({PAPER})": exponential.replace(method=Method.HISTOGRAM),
        "Exponential, derived with m = k": derived.replace(variant=Variant.M_EQUALS_K),
        "Detection-limited, likelihood": limited,
        f"Detection-limited, histogram ({PAPER})": limited.replace(method=Method.HISTOGRAM),
        "No distribution: (π/6) d^m of each diameter": derived.replace(model=POWER_LAW, variant=Variant.PLUG_IN),
    }
    headings = {"mean": "Mean (cm³)", "v_bar": "V̄ (cm³)", "v_c": "V_C (cm³)"}
    return _by_source(run, "Other distributions of volume", headings, fits)


def agreement(details: SizeDetails) -> Table:
    """Tabulate how well the ways of measuring agree."""
    rows = []
    for comparison, difference in details.agreement.items():
        bias = Numbers(f"{difference.bias_percent:+.1f}%", {"%": difference.bias_percent})
        ends = {"from, %": difference.low_percent, "to, %": difference.high_percent}
        limits = Numbers(" to ".join(f"{end:+.1f}%" for end in ends.values()), ends)
        rows.append([_COMPARISON_LABELS[comparison], difference.n, bias, limits])
    return Table(
        ["Comparison", "N", "Bias", "95% limits of agreement"],
        rows,
        "Bias and limits (N: the members that have both measurements)",
    )


def mismatch_limits(run: Run) -> Table:
    """Tabulate the contours' main fits at each limit on the mismatch."""
    rows = []
    for limit in MISMATCH_LIMITS:
        fit = run.fitted.get(keys.diameter(Source.CONTOUR).replace(variant=limit.variant))
        if fit:
            m = run.get(keys.volume_law(Source.CONTOUR).replace(variant=limit.variant), "m")
            rows.append([limit.label, fit.n, fit.estimates.get("k"), fit.estimates.get("lambda"), m])
    return Table(
        ["Mismatch limit", "N", "k", "λ (cm)", "m"],
        rows,
        "What the mismatch filter does (N: the tumours that would be members at each limit)",
    )


def _by_source(run: Run, title: str, headings: Mapping[str, str], fits: Mapping[str, Key]) -> Table:
    """Make a row for each of these fits that the run has, for each source, and a column for each parameter."""
    rows = []
    for source, source_label in _SOURCE_LABELS.items():
        for label, key in fits.items():
            fit = run.fitted.get(key.replace(source=source))
            if fit:
                rows.append([source_label, label, *(fit.estimates.get(parameter) for parameter in headings)])
    return Table(["Data", "Fit", *headings.values()], rows, title).without_blank_columns()


def _parameters_text(family: type[stats.Family], fit: Fitted) -> str:
    values = {}
    for parameter in family.parameters:
        estimate = fit.estimates.get(parameter.name)
        if estimate and estimate.value is not None:
            values[parameter.symbol] = estimate.value
    return Numbers(", ".join(f"{symbol} = {significant(value)}" for symbol, value in values.items()), values)
