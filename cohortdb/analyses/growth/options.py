"""The options of `growth`."""

from typing import Annotated

from cohortdb.analyses.analyze.options import SizeOptions
from cohortdb.options import Option, between


class GrowthOptions(SizeOptions):
    """The values that the growth model assumes. Only r and V_C are fitted."""

    age: Annotated[
        float | None, between(1, 120), Option("The age of the cases, if the cohort does not give it.", "YEARS")
    ] = None
    sigma_m: Annotated[
        float | None, between(0, 1), Option("Also fit with a normally distributed m of this SD.", "SD")
    ] = None
    alpha: Annotated[float, between(0, 1), Option("The exponent of dV/dt = r V^α.", "A")] = 2 / 3
    b: Annotated[float | None, between(1e-4, 10), Option("The incidence curve's b, per year.", "B")] = None
    c: Annotated[float | None, between(1e-6, 1), Option("The incidence curve's c, per year².", "C")] = None
    lag: Annotated[float, between(0, 60), Option("The lag that the incidence curve assumes.", "YEARS")] = 10.0
    v0: Annotated[float, between(1e-15, 0.01), Option("The volume of the first cell.", "CM3")] = 1e-9
    tumours: Annotated[int, between(1000, 2_000_000), Option("The number of tumours to simulate.", "N")] = 10_000
