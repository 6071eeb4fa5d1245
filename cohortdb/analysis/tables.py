"""A run's estimates as tables. Brackets hold 95% intervals."""

from collections.abc import Iterable, Mapping, Sequence

from cohortdb.analysis.growth_fits import EXACT, SIMULATED
from cohortdb.analysis.record import Key, Run
from cohortdb.analysis.wording import MODELS, SYMBOLS, number, p_text, text
from cohortdb.display import Table
from cohortdb.stats.distributions import FAMILIES

_UNITS = {"diameter": "cm", "volume": "cm³"}
_SOURCES = {"contour": "Contours", "ellipsoid": "Ellipsoids", "registry": ""}


def _rows(run: Run, keys: Iterable[tuple[Sequence[str], Key]], parameters: Sequence[str]) -> list[list[object]]:
    return [[*labels, *(text(run.get(key, each)) for each in parameters)] for labels, key in keys if key in run.fitted]


def _by_source(run: Run, title: str, columns: Mapping[str, str], fits: Mapping[str, Key]) -> Table:
    """A row for each fit of each source that the run has. `columns` maps parameters to headings."""
    keys = [([name, label], key.but(source=source)) for source, name in _SOURCES.items() for label, key in fits.items()]
    return Table(["Data", "Fit", *columns.values()], _rows(run, keys, list(columns)), title).without_blank_columns()


def weibull(run: Run, quantity: str) -> Table:
    key, unit, index = Key(quantity, ""), _UNITS[quantity], "_V" * (quantity == "volume")
    derived = key.but(method="derived")
    fits = {
        "Likelihood": key,
        "Histogram, weighted (paper)": key.but(method="histogram"),
        "Histogram, unweighted (paper)": key.but(method="histogram", variant="unweighted"),
        "Derived (mean, median with scatter)": derived,
        "Derived, in-plane m": derived.but(variant="in_plane"),
        "Derived, given m": derived.but(variant="given_m"),
        "Derived, no scatter (Eq. 11, 12)": derived.but(variant="no_scatter"),
        "Derived from the histogram (paper)": derived.but(variant="paper"),
    }
    columns = {"k": f"k{index}", "lambda": f"λ{index} ({unit})", "mean": f"Mean ({unit})"}
    return _by_source(run, f"Weibull law of {quantity}s", columns | {"median": f"Median ({unit})"}, fits)


def models(run: Run, quantity: str) -> Table:
    rows = []
    for source, name in _SOURCES.items():
        fits = {model: run.fitted[key] for model in FAMILIES if (key := Key(quantity, source, model)) in run.fitted}
        best = min((fit.aic for fit in fits.values() if fit.aic is not None), default=0)
        for model, fit in fits.items():
            values = {
                SYMBOLS.get(p, p): each.value for p, each in fit.estimates.items() if p in FAMILIES[model].parameters
            }
            parameters = ", ".join(f"{p} = {number(value)}" for p, value in values.items() if value is not None)
            excess = "" if fit.aic is None else f"{fit.aic - best:,.1f}"
            rows.append([name, MODELS[model], parameters, excess, p_text(fit.estimates.get("p_value"))])
    columns = ["Data", "Model", f"Parameters ({_UNITS[quantity]})", "ΔAIC", "Goodness of fit, p"]
    return Table(columns, rows, f"Models of {quantity} compared (lower AIC is better)").without_blank_columns()


def volume_law(run: Run) -> Table:
    key = Key("volume_law", "", "power_law", "log")
    fits = {
        "Log space": key,
        "Log space, free prefactor": key.but(variant="free_prefactor"),
        "Log space, in-plane diameter": key.but(variant="in_plane"),
        "Linear (paper)": key.but(method="linear"),
        "Minor axes, linear (paper)": key.but(quantity="minor_axes", method="linear"),
    }
    return _by_source(run, "Volume law V = κ (π/6) d^m", {"m": "m", "sigma": "Scatter σ", "kappa": "κ"}, fits)


def exponentials(run: Run) -> Table:
    key = Key("volume", "", "exponential")
    limited = key.but(model="detection_limited")
    fits = {
        "Exponential, likelihood": key,
        "Exponential at the measured mean (paper)": key.but(method="histogram"),
        "Exponential, derived with m = k": key.but(method="derived", variant="m_equals_k"),
        "Detection-limited, likelihood": limited,
        "Detection-limited, histogram (paper)": limited.but(method="histogram"),
        "No law: Eq. 6 on each size": key.but(model="power_law", method="derived", variant="plug_in"),
    }
    columns = {"mean": "Mean (cm³)", "v_bar": "V̄ (cm³)", "v_c": "V_C (cm³)"}
    return _by_source(run, "Other laws of volume", columns, fits)


def agreement(run: Run) -> Table:
    names = {
        "ellipsoid_volume": "Ellipsoid against contour volume",
        "ellipsoid_diameter": "Ellipsoid against contour diameter",
        "reference_volume": "Our volume against the planning system's",
    }
    rows = [
        [
            names[name],
            each["n"],
            f"{each['bias_percent']:+.1f}%",
            f"{each['low_percent']:+.1f}% to {each['high_percent']:+.1f}%",
        ]
        for name, each in run.details.get("agreement", {}).items()
    ]
    return Table(["Comparison", "N", "Bias", "95% limits of agreement"], rows, "Agreement")


def threshold_keys(run: Run, source: str) -> dict[str, Key]:
    """The diameter fits at other mismatch limits, by label."""
    keys = (key for key in run.fitted if key[:2] == ("diameter", source) and key.method == "likelihood" and key.variant)
    return {"none" if k.variant == "unfiltered" else f"{float(str(k.variant).partition('_')[2]):.0%}": k for k in keys}


def thresholds(run: Run) -> Table:
    rows = []
    for label, key in threshold_keys(run, "contour").items():
        m = run.get(Key("volume_law", "contour", "power_law", "log", key.variant), "m")
        rows.append([label, run.fitted[key].n, text(run.get(key, "k")), text(run.get(key, "lambda")), text(m)])
    return Table(["Mismatch limit", "N", "k", "λ (cm)", "m"], rows, "What the mismatch filter does")


def growth(run: Run) -> Table:
    spread = f"m normal, σ = {run.details.get('sigma_m', 0):.2f}"
    keys = [
        (["Likelihood, exact", "constant m"], EXACT),
        (["Monte Carlo (paper)", "constant m"], SIMULATED),
        (["Likelihood, exact", spread], EXACT.but(variant="normal_m")),
        (["Monte Carlo (paper)", spread], SIMULATED.but(variant="normal_m")),
    ]
    columns = ["Fit", "Shape", f"r ({run.details['r_units']['headline']})", "V_C (cm³)", "Latency (years)"]
    return Table(columns, _rows(run, keys, ["r", "v_c", "latency"]), "Growth model (± is Monte Carlo noise)")


def growth_sensitivity(run: Run) -> Table:
    units = run.details["r_units"]
    labels = {None: "as fitted", **run.details["sensitivity"]}
    keys = [([label, units[variant or "headline"]], EXACT.but(variant=variant)) for variant, label in labels.items()]
    rows = [[label, r, unit, *rest] for label, unit, r, *rest in _rows(run, keys, ["r", "v_c", "deviance"])]
    return Table(["Assumption", "r", "Unit of r", "V_C (cm³)", "Deviance"], rows, "How r depends on the assumptions")


def growth_by_age(run: Run) -> Table:
    rows = [[age, number(predicted, 3), number(observed, 3)] for age, predicted, observed in run.details["by_age"]]
    return Table(["Age", "Predicted (cm)", "Observed (cm)"], rows, "Mean diameter by age")
