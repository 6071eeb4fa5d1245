"""The names of the growth fits, and what is stored beside their estimates."""

from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel

from cohortdb import stats
from cohortdb.fitting.keys import POWER_LAW, Key, Method, Quantity, Source

EXACT = Key(Quantity.GROWTH, Source.REGISTRY, POWER_LAW)
SIMULATED = EXACT.replace(method=Method.MONTE_CARLO)
NORMAL_M = "normal_m"
"""The variant in which m varies between tumours."""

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
    """The mean diameter of five years of age."""

    age_y: int
    predicted_cm: float
    observed_cm: float


class GrowthDetails(BaseModel, frozen=True):
    model: stats.GrowthModel
    assumptions: list[str]
    sigma_m: float | None = None
    sensitivity: dict[WhatIf, str]
    """The label of each changed assumption."""
    by_age: list[AgeGroup]
