"""The names of the growth fits, and what is stored beside their estimates."""

from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel

from cohortdb import stats
from cohortdb.analyses.analyze.details import Loan
from cohortdb.fitting.keys import POWER_LAW, Key, Method, Quantity, Source

EXACT = Key(Quantity.GROWTH, Source.REGISTRY, POWER_LAW)
"""The likelihood fit of r and V_C, which needs no simulation."""
SIMULATED = EXACT.replace(method=Method.MONTE_CARLO)
"""The paper's Monte Carlo fit of r and V_C."""
NORMAL_M = "normal_m"
"""The variant in which m varies between tumours."""

# The Weibull fits that compare the data with tumours simulated at the EXACT fit's values, over the same sizes.
OBSERVED_DIAMETERS = Key(Quantity.DIAMETER, Source.REGISTRY, variant="growth_range")
SIMULATED_DIAMETERS = Key(Quantity.DIAMETER, Source.SIMULATION)
SIMULATED_VOLUMES = Key(Quantity.VOLUME, Source.SIMULATION)


class WhatIf(StrEnum):
    """The variants in which one assumption is changed."""

    M_LOWER = "m_lower"
    M_HIGHER = "m_higher"
    ALPHA_LOWER = "alpha_lower"
    ALPHA_HIGHER = "alpha_higher"
    C_HALVED = "c_halved"
    C_DOUBLED = "c_doubled"


class AgeGroup(NamedTuple):
    """The mean diameter of the cases in one five-year age group. `age_y` is their mean age."""

    age_y: int
    predicted_cm: float
    observed_cm: float


class GrowthDetails(BaseModel, frozen=True):
    """What a growth analysis stores beside its estimates."""

    model: stats.GrowthModel
    assumptions: list[str]
    """Sentences that say which of the model's values are defaults."""
    sigma_m: float | None = None
    """The standard deviation of m in the NORMAL_M variant, if that was tried."""
    sensitivity: dict[WhatIf, str]
    """The label of each changed assumption, such as "c halved"."""
    by_age: list[AgeGroup]
    loan: Loan | None = None
    """How the cohort compares with that of --m-from. The intervals then hold the error of m."""
