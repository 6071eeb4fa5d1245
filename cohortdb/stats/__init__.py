"""Size distributions, the volume law and growth: arrays in cm and cm³ in, frozen results out."""

from cohortdb.stats.agreement import Agreement, agreement
from cohortdb.stats.control import population_tcp, surviving_per_cm3
from cohortdb.stats.distributions import (
    DetectionLimited,
    Distribution,
    Exponential,
    Gamma,
    Lognormal,
    Scattered,
    Weibull,
)
from cohortdb.stats.goodness import anderson_darling
from cohortdb.stats.growth import Draws, GrowthModel, Incidence
from cohortdb.stats.growth_fit import GrowthFit, fit_growth, fit_growth_by_simulation
from cohortdb.stats.histogram import Histogram, fit_histogram
from cohortdb.stats.joint import JointFit, JointModel, fit_joint
from cohortdb.stats.likelihood import Fit, fit
from cohortdb.stats.optimise import Estimate
from cohortdb.stats.sample import Cut, Sample
from cohortdb.stats.volume import (
    VolumeLaw,
    derive_volumes,
    derive_volumes_uncorrelated,
    fit_exponent_linear,
    fit_volume_law,
)

__all__ = [
    "Agreement",
    "Cut",
    "DetectionLimited",
    "Distribution",
    "Draws",
    "Estimate",
    "Exponential",
    "Fit",
    "Gamma",
    "GrowthFit",
    "GrowthModel",
    "Histogram",
    "Incidence",
    "JointFit",
    "JointModel",
    "Lognormal",
    "Sample",
    "Scattered",
    "VolumeLaw",
    "Weibull",
    "agreement",
    "anderson_darling",
    "derive_volumes",
    "derive_volumes_uncorrelated",
    "fit",
    "fit_exponent_linear",
    "fit_growth",
    "fit_growth_by_simulation",
    "fit_histogram",
    "fit_joint",
    "fit_volume_law",
    "population_tcp",
    "surviving_per_cm3",
]
