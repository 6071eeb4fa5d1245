"""The fits of a registry cohort's diameters."""

from cohortdb import stats
from cohortdb.analyses.analyze import keys, registry_volumes, shared_fits
from cohortdb.analyses.analyze.options import VolumeLaws
from cohortdb.cohorts.cohort import Cohort
from cohortdb.fitting.fit_plots import FitPlot
from cohortdb.fitting.keys import Source
from cohortdb.fitting.recorder import Recorder

_DIAMETER = keys.diameter(Source.REGISTRY)


def fit_registry(recorder: Recorder, cohort: Cohort, laws: VolumeLaws) -> float:
    """Fit the diameters, and derive volumes if there is a volume law.

    Gives the fitted share of diameters under 1 cm if volumes were derived, and otherwise 0.
    """
    sample = cohort.diameters()
    plot = FitPlot(sample, stats.Histogram.of(sample, stats.registry_edges_cm(sample)))
    fits = {}
    for family in stats.families_for_diameters():
        with recorder.attempt(_DIAMETER.replace(model=family.name)) as key:
            fit = stats.fit(family, sample)
            fits[family] = fit
            recorder.add(key, fit.estimates, fit.n, fit.aic)
            plot.add_curve(family.name, fit.law)
    shared_fits.fit_histogram(recorder, plot, _DIAMETER)
    recorder.add_plot(_DIAMETER, plot)

    return registry_volumes.derive_from_weibull(recorder, plot, fits.get(stats.Weibull), laws)
