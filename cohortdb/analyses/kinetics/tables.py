"""Growth between scans as tables."""

from typing import TYPE_CHECKING

from cohortdb.analyses.growth import Growth
from cohortdb.analyses.growth.details import EXACT
from cohortdb.analyses.kinetics import keys
from cohortdb.analyses.kinetics.fits import UNITS
from cohortdb.display import Table
from cohortdb.fitting.analysis import Page

if TYPE_CHECKING:
    from cohortdb.analyses.kinetics import Kinetics

_ESTIMATES = (
    ("Median growth rate", keys.exponential, "growth_rate"),
    ("Doubling time", keys.exponential, "doubling_time"),
    ("Halving time", keys.exponential, "halving_time"),
    ("Median r, for α = 2/3", keys.power_law, "r"),
    ("Exponent α", keys.power_law, "alpha"),
)


def outcomes(kinetics: "Kinetics") -> Table:
    """Count every member by what became of it."""
    n_members = kinetics.cohort.n_members
    rows = [[outcome.label, n, round(100 * n / n_members, 1)] for outcome, n in kinetics.follow_up.counts.items()]
    return Table(["Outcome", "N", "Share (%)"], rows, f"Outcome of each {kinetics.noun}")


def estimates(kinetics: "Kinetics") -> Table:
    """Tabulate the cohort's rates, with the number of members behind each."""
    rows = []
    for label, key_of, parameter in _ESTIMATES:
        key = key_of(kinetics.source)
        estimate = kinetics.run.get(key, parameter)
        if estimate:
            n = kinetics.run.value(key, f"n_for_{parameter}") or kinetics.run.fitted[key].n
            rows.append([label, estimate, UNITS.get(parameter), int(n)])
    title = "Growth between scans"
    if any(n != kinetics.cohort.n_members for *_, n in rows):
        title += f" (N: those of the {kinetics.cohort.n_members:,} members with enough measured scans for the estimate)"
    return Table(["Quantity", "Estimate", "Unit", "N"], rows, title)


def beside_inferred(kinetics: "Kinetics", page: Page) -> Table:
    """Set the measured r beside each r that `growth` inferred in this report. It is empty without both."""
    measured = kinetics.run.get(keys.power_law(kinetics.source), "r")
    growths = [result for result in page.all_results if isinstance(result, Growth)]
    rows = []
    if measured and growths:
        rows.append([kinetics.cohort.name, "Measured between scans", measured, UNITS["r"], round(2 / 3, 3)])
        for growth in growths:
            unit = growth.run.fitted[EXACT].units.get("r")
            alpha = round(growth.details.model.alpha, 3)
            how = "Inferred from a registry"
            if growth.fits_poorly:
                how += ", by a model that fits poorly"
            rows.append([growth.cohort.name, how, growth.run.get(EXACT, "r"), unit, alpha])
    title = "Measured and inferred r (comparable only for untreated tumours of one kind, at the same α)"
    return Table(["Cohort", "How", "r", "Unit", "For α"], rows, title)
