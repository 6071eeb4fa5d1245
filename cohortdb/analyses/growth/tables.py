"""A growth run's estimates as tables."""

from typing import TYPE_CHECKING

from cohortdb.analyses.growth.details import EXACT, NORMAL_M, SIMULATED
from cohortdb.display import Numbers, Table
from cohortdb.literature import PAPER
from cohortdb.stats.estimate import significant

if TYPE_CHECKING:
    from cohortdb.analyses.growth import Growth


def fits(growth: "Growth") -> Table:
    """Tabulate both fits, with one m for all tumours and with m varying."""
    shapes = {None: "constant m", NORMAL_M: f"m normal, σ = {growth.details.sigma_m or 0:.2f}"}
    methods = {"Likelihood, exact": EXACT, f"Monte Carlo ({PAPER})": SIMULATED}
    rows = []
    for variant, shape in shapes.items():
        for method, key in methods.items():
            fit = growth.run.fitted.get(key.replace(variant=variant))
            if fit:
                rows.append([method, shape, *(fit.estimates.get(name) for name in ("r", "v_c", "latency"))])
    unit_of_r = growth.run.fitted[EXACT].units.get("r", "")
    columns = ["Fit", "Shape", f"r ({unit_of_r})", "V_C (cm³)", "Latency (years)"]
    return Table(columns, rows, f"Growth model{_doubt(growth)} (± is Monte Carlo noise)")


def sensitivity(growth: "Growth") -> Table:
    """Tabulate the fit under each changed assumption."""
    rows = []
    for variant, label in [(None, "as fitted"), *growth.details.sensitivity.items()]:
        fit = growth.run.fitted.get(EXACT.replace(variant=variant))
        if fit:
            estimates = fit.estimates
            rows.append(
                [label, estimates.get("r"), fit.units.get("r"), estimates.get("v_c"), estimates.get("deviance")]
            )
    return Table(
        ["Assumption", "r", "Unit of r", "V_C (cm³)", "Deviance"],
        rows,
        f"How r depends on the assumptions of the model{_doubt(growth)}",
    )


def by_age(growth: "Growth") -> Table:
    """Tabulate the predicted and the observed mean diameter at each age."""
    rows = [
        [group.age_y, *(Numbers(significant(cm, 3), cm) for cm in (group.predicted_cm, group.observed_cm))]
        for group in growth.details.by_age
    ]
    return Table(["Age", "Predicted (cm)", "Observed (cm)"], rows, "Mean diameter by age")


def _doubt(growth: "Growth") -> str:
    return ", which fits these diameters poorly" if growth.fits_poorly else ""
