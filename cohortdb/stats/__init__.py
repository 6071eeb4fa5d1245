"""Size distributions, the diameter-volume relation and growth.

Sizes are arrays in cm and cm³. Results cannot be changed.
"""

from cohortdb.stats.admission import admitted_density
from cohortdb.stats.agreement import Agreement, agreement
from cohortdb.stats.arrays import Floats, Real
from cohortdb.stats.clusters import FEWEST_PATIENTS, Clusters
from cohortdb.stats.control import population_tcp, surviving_per_cm3
from cohortdb.stats.cox import CoxFit, fit_cox
from cohortdb.stats.derived import derive_volumes, derive_volumes_uncorrelated
from cohortdb.stats.distributions import FAMILIES, Distribution, Family, Parameter, Scattered, families_for_diameters
from cohortdb.stats.estimate import Estimate
from cohortdb.stats.families import DetectionLimited, Exponential, Gamma, Lognormal, Weibull
from cohortdb.stats.goodness import anderson_darling
from cohortdb.stats.growth import DEFAULT_INCIDENCE, M_RANGE, GrowthModel, Incidence, mean_diameter_cm
from cohortdb.stats.growth_exponent import GrowthExponent, fit_growth_exponent
from cohortdb.stats.growth_fit import LARGEST_CM, GrowthFit, fit_growth, fitted_range
from cohortdb.stats.growth_simulation import Draws, fit_growth_by_simulation
from cohortdb.stats.heaping import HeapedFit, fit_heaped, shows_heaping
from cohortdb.stats.histogram import Histogram, registry_edges_cm
from cohortdb.stats.histogram_fit import fit_histogram
from cohortdb.stats.joint import JointFit, JointModel
from cohortdb.stats.kinetics import Courses, doubling_time, halving_time, median_over_patients
from cohortdb.stats.likelihood import Fit, fit
from cohortdb.stats.log_linear import LogLinearFit, fit_binned_log_linear, fit_log_linear, paired_ratio
from cohortdb.stats.model_free import ModelFree
from cohortdb.stats.model_free_volumes import ModelFreeVolumes
from cohortdb.stats.sample import Cut, Sample
from cohortdb.stats.small_samples import fit_weibull_unbiased
from cohortdb.stats.summary import observed, observed_cdf
from cohortdb.stats.survival import LifeTable, SurvivalTimes, log_rank
from cohortdb.stats.volume import SPHERE, VolumeLaw, fit_exponent_linear, fit_volume_law

__all__ = [
    "DEFAULT_INCIDENCE",
    "FAMILIES",
    "FEWEST_PATIENTS",
    "LARGEST_CM",
    "M_RANGE",
    "SPHERE",
    "Agreement",
    "Clusters",
    "Courses",
    "CoxFit",
    "Cut",
    "DetectionLimited",
    "Distribution",
    "Draws",
    "Estimate",
    "Exponential",
    "Family",
    "Fit",
    "Floats",
    "Gamma",
    "GrowthExponent",
    "GrowthFit",
    "GrowthModel",
    "HeapedFit",
    "Histogram",
    "Incidence",
    "JointFit",
    "JointModel",
    "LifeTable",
    "LogLinearFit",
    "Lognormal",
    "ModelFree",
    "ModelFreeVolumes",
    "Parameter",
    "Real",
    "Sample",
    "Scattered",
    "SurvivalTimes",
    "VolumeLaw",
    "Weibull",
    "admitted_density",
    "agreement",
    "anderson_darling",
    "derive_volumes",
    "derive_volumes_uncorrelated",
    "doubling_time",
    "families_for_diameters",
    "fit",
    "fit_binned_log_linear",
    "fit_cox",
    "fit_exponent_linear",
    "fit_growth",
    "fit_growth_by_simulation",
    "fit_growth_exponent",
    "fit_heaped",
    "fit_histogram",
    "fit_log_linear",
    "fit_volume_law",
    "fit_weibull_unbiased",
    "fitted_range",
    "halving_time",
    "log_rank",
    "mean_diameter_cm",
    "median_over_patients",
    "observed",
    "observed_cdf",
    "paired_ratio",
    "population_tcp",
    "registry_edges_cm",
    "shows_heaping",
    "surviving_per_cm3",
]
