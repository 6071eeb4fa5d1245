"""The fits of a registry cohort's diameters."""

from cohortdb import stats
from cohortdb.analyses.analyze import keys, registry_volumes, shared_fits
from cohortdb.analyses.analyze.keys import HEAPING_PARAMETERS, Variant
from cohortdb.analyses.analyze.options import VolumeLaws
from cohortdb.cohorts.cohort import Cohort
from cohortdb.fitting.fit_plots import FitPlot
from cohortdb.fitting.keys import Key, Source
from cohortdb.fitting.recorder import Recorder

_DIAMETER = keys.diameter(Source.REGISTRY)


def fit_registry(recorder: Recorder, cohort: Cohort, laws: VolumeLaws) -> None:
    """Fit the diameters, and derive volumes if there is a volume law."""
    sample = cohort.diameters()
    plot = FitPlot(sample, stats.Histogram.of(sample, stats.registry_edges_cm(sample)))
    has_heaping = stats.shows_heaping(sample)
    fit_and_record = _fit_with_heaping if has_heaping else _fit_plainly
    fits = {}
    for family in stats.families_for_diameters():
        with recorder.attempt(_DIAMETER.replace(model=family.name)) as key:
            fits[family] = fit_and_record(recorder, key, sample)
            plot.add_curve(family.name, fits[family].law)
    if has_heaping:
        for family in stats.families_for_diameters():
            with recorder.attempt(_DIAMETER.replace(model=family.name, variant=Variant.NO_HEAPING)) as key:
                _fit_plainly(recorder, key, sample)
    shared_fits.fit_histogram(recorder, plot, _DIAMETER)
    recorder.add_plot(_DIAMETER, plot)

    registry_volumes.derive_from_weibull(recorder, plot, fits.get(stats.Weibull), laws)


def _fit_plainly(recorder: Recorder, key: Key, sample: stats.Sample) -> stats.Fit:
    """Record the fit that takes each recorded size as the interval around it."""
    fit = stats.fit(stats.FAMILIES[key.model], sample)
    recorder.add(key, fit.estimates, fit.n, fit.aic)
    return fit


def _fit_with_heaping(recorder: Recorder, key: Key, sample: stats.Sample) -> stats.Fit:
    """Record the fit that allows for rounding to 5 or 10 mm, with the shares that were so rounded."""
    fit = stats.fit_heaped(stats.FAMILIES[key.model], sample)
    shares = {name: stats.Estimate(fit.weights[grid_mm]) for grid_mm, name in HEAPING_PARAMETERS.items()}
    recorder.add(key, {**fit.estimates, **shares}, fit.n, fit.aic)
    return fit
