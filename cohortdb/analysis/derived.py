"""The volume distribution that follows from fitted diameters and an exponent m."""

from dataclasses import replace

import numpy as np

from cohortdb import stats
from cohortdb.analysis.record import Key, Recorder
from cohortdb.stats import Estimate
from cohortdb.stats.volume import SPHERE


def add_derived(recorder: Recorder, key: Key, diameters: stats.Fit, law: stats.VolumeLaw) -> None:
    """The headline carries the scatter about Eq. 6; `no_scatter` is the bare Eq. 11 and 12."""
    bare = replace(law, sigma=0.0, estimates={name: each for name, each in law.estimates.items() if name == "m"})
    recorder.add(key, stats.derive_volumes(diameters, law), diameters.n)
    recorder.add(key.but(variant="no_scatter"), stats.derive_volumes(diameters, bare), diameters.n)
    # The journal version of the paper takes m = k, which makes the volumes exponential.
    mean = diameters.optimum.positive(lambda theta: np.log(SPHERE) + np.exp(theta[1]) * theta[0])
    recorder.add(key.but(model="exponential", variant="m_equals_k"), {"mean": mean}, diameters.n)


def add_papers_derived(recorder: Recorder, key: Key, m: Estimate) -> None:
    """The paper's whole chain: the histogram fit, its m, and errors without correlations."""
    if fit := recorder.fitted.get(Key("diameter", key.source, method="histogram")):
        derived = stats.derive_volumes_uncorrelated(fit.estimates["lambda"], fit.estimates["k"], m)
        recorder.add(key.but(variant="paper"), derived, fit.n)
