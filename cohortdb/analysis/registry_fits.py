"""The fits that a registry cohort gets."""

from collections.abc import Mapping

import numpy as np

from cohortdb import stats
from cohortdb.analysis.curves import Picture
from cohortdb.analysis.derived import add_derived, add_papers_derived
from cohortdb.analysis.record import Key, Recorder
from cohortdb.analysis.samples import registry_sample
from cohortdb.cohorts.cohort import Cohort
from cohortdb.stats import Estimate
from cohortdb.stats.distributions import COMPARED
from cohortdb.stats.histogram import registry_edges_cm

DIAMETER = Key("diameter", "registry")
VOLUME = Key("volume", "registry", method="derived")


def fit_registry(recorder: Recorder, cohort: Cohort, laws: Mapping[str, stats.VolumeLaw]) -> None:
    """`laws` holds the volume law for the largest diameter and, if it is known, for the in-plane one."""
    sample, fits = registry_sample(cohort), {}
    picture = Picture(sample, stats.Histogram.of(sample, registry_edges_cm(sample)))
    for family in COMPARED:
        with recorder.attempt(DIAMETER.but(model=family.name)) as key:
            fits[family.name] = fit = stats.fit(family, sample)
            recorder.add(key, fit.estimates, fit.n, fit.aic)
            picture.add_law(family.name, fit.law)
    picture.fit_the_papers_way(recorder, DIAMETER)
    picture.store(recorder, DIAMETER)
    if "contour" not in laws or "weibull" not in fits:
        return
    law = laws["contour"]
    add_derived(recorder, VOLUME, fits["weibull"], law)
    add_papers_derived(recorder, VOLUME, law.estimates.get("m", Estimate(law.m)))
    if "in_plane" in laws:
        recorder.add(VOLUME.but(variant="in_plane"), stats.derive_volumes(fits["weibull"], laws["in_plane"]), sample.n)
    # Eq. 6 on each recorded size needs no law of diameters, so it checks the Weibull's part in the mean.
    plug_in = sample.mean(law.volume_cm3(sample.middles)) * np.exp(law.sigma**2 / 2)
    if picture.histogram.n_open < 0.002 * sample.n:  # the largest sizes make up most of the mean
        recorder.add(VOLUME.but(model="power_law", variant="plug_in"), {"mean": Estimate(float(plug_in))}, sample.n)
    recorder.details["share_below_mu"] = float(fits["weibull"].law.cdf(law.mu_cm))
