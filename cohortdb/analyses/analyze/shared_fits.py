"""The fits of measured tumours and registry cases alike: the paper's histogram fit, and the derived volumes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cohortdb import stats
from cohortdb.analyses.analyze import keys
from cohortdb.analyses.analyze.keys import Curve, Variant
from cohortdb.fitting.fit_plots import FitPlot
from cohortdb.fitting.keys import Key, Method
from cohortdb.fitting.recorder import Recorder
from cohortdb.stats import SPHERE, Estimate


def fit_histogram(recorder: Recorder, plot: FitPlot, key: Key) -> None:
    """Fit a Weibull to the histogram as the paper does, weighted and unweighted. Both ignore any truncation."""
    with recorder.attempt(key.replace(method=Method.HISTOGRAM)) as weighted_key:
        estimates = stats.fit_histogram(stats.Weibull, plot.histogram)
        recorder.add(weighted_key, estimates, plot.sample.n)
        plot.densities[Curve.PAPERS_FIT] = weibull_of(estimates).pdf
    with recorder.attempt(key.replace(method=Method.HISTOGRAM, variant=Variant.UNWEIGHTED)) as unweighted_key:
        estimates = stats.fit_histogram(stats.Weibull, plot.histogram, weighted=False)
        recorder.add(unweighted_key, estimates, plot.sample.n)


def derive_volumes(recorder: Recorder, source: str, diameters: stats.Fit, law: stats.VolumeLaw) -> None:
    """Derive the volumes from fitted diameters: with the scatter about the volume law, without it, and with m = k."""
    key = keys.derived_volume(source)
    recorder.add(key, stats.derive_volumes(diameters, law), diameters.n)

    only_m = {name: estimate for name, estimate in law.estimates.items() if name == "m"}
    without_scatter = replace(law, sigma=0.0, estimates=only_m)
    recorder.add(key.replace(variant=Variant.NO_SCATTER), stats.derive_volumes(diameters, without_scatter), diameters.n)

    # The journal version of the paper takes m = k, which makes the volumes exponential.
    def log_mean_volume(logs: stats.Floats) -> stats.Real:
        log_lambda, log_k = logs
        return np.asarray(np.log(SPHERE) + np.exp(log_k) * log_lambda)

    exponential = key.replace(model=stats.Exponential.name, variant=Variant.M_EQUALS_K)
    recorder.add(exponential, {"mean": diameters.optimum.positive(log_mean_volume)}, diameters.n)


def derive_volumes_as_the_paper(recorder: Recorder, source: str, m: Estimate) -> None:
    """Derive the volumes from the histogram fit, with errors that ignore correlations."""
    fit = recorder.fitted.get(keys.diameter(source).replace(method=Method.HISTOGRAM))
    if fit:
        derived = stats.derive_volumes_uncorrelated(fit.estimates["lambda"], fit.estimates["k"], m)
        recorder.add(keys.derived_volume(source).replace(variant=Variant.PAPER), derived, fit.n)


def weibull_of(estimates: Mapping[str, Estimate]) -> stats.Weibull:
    """Make the Weibull distribution of some estimates. It is NaN throughout if one of them has no value."""
    scale = np.float64(estimates["lambda"].value or np.nan)
    shape = np.float64(estimates["k"].value or np.nan)
    return stats.Weibull(scale, shape)
