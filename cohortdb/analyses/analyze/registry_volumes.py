"""The volumes that follow from a registry cohort's diameters and a volume law."""

from dataclasses import replace

import numpy as np

from cohortdb import stats
from cohortdb.analyses.analyze import keys, shared_fits
from cohortdb.analyses.analyze.details import Diameter
from cohortdb.analyses.analyze.keys import Variant
from cohortdb.analyses.analyze.options import VolumeLaws
from cohortdb.fitting.fit_plots import FitPlot
from cohortdb.fitting.keys import POWER_LAW, Source
from cohortdb.fitting.recorder import Recorder
from cohortdb.stats import Estimate

_VOLUME = keys.derived_volume(Source.REGISTRY)
_NEGLIGIBLE_OPEN_SHARE = 0.002
"""The largest sizes dominate a mean volume. So there is no plug-in mean if this share is known only as "at least"."""
_LARGE_OPEN_SHARE = 0.02
"""With more than this in an open top bin, much of a fitted mean volume would be a guess."""


def derive_from_weibull(recorder: Recorder, plot: FitPlot, weibull: stats.Fit | None, laws: VolumeLaws) -> None:
    """Derive volumes from the Weibull fit of the diameters, if there is one and a volume law."""
    sample = plot.sample
    law = laws.get(Diameter.LARGEST)
    if weibull is None or law is None:
        return
    shared_fits.derive_volumes(recorder, Source.REGISTRY, weibull, law)
    shared_fits.derive_volumes_as_the_paper(recorder, Source.REGISTRY, law.estimates.get("m", Estimate(law.m)))
    if Diameter.IN_PLANE in laws:
        in_plane = stats.derive_volumes(weibull, laws[Diameter.IN_PLANE])
        recorder.add(_VOLUME.replace(variant=Variant.IN_PLANE), in_plane, sample.n)
    if plot.histogram.n_open < _NEGLIGIBLE_OPEN_SHARE * sample.n:
        _add_plug_in_mean(recorder, sample, law)
    if _share_in_open_top(sample) > _LARGE_OPEN_SHARE:
        _bound_mean_volumes(recorder, sample, weibull, laws)


def _share_in_open_top(sample: stats.Sample) -> float:
    """Give the share of sizes that are known only as "at least", where too few others show what lies above."""
    is_open = sample.is_open_ended
    n_in_top = 0.0
    for edge_cm in np.unique(sample.low[is_open]):
        n_open = sample.count[is_open & (sample.low == edge_cm)].sum()
        n_known_above = sample.count[~is_open & (sample.low >= edge_cm)].sum()
        if n_open > n_known_above:
            n_in_top += n_open
    return n_in_top / sample.n


def _bound_mean_volumes(recorder: Recorder, sample: stats.Sample, weibull: stats.Fit, laws: VolumeLaws) -> None:
    """Replace each derived mean by the least that it can be: with every size at the lower edge of its bin."""
    law = laws[Diameter.LARGEST]
    without_scatter = replace(law, sigma=0.0)
    law_of_variant = {
        None: law,
        Variant.IN_PLANE: laws.get(Diameter.IN_PLANE, law),
        Variant.NO_SCATTER: without_scatter,
        Variant.PAPER: stats.VolumeLaw(m=law.m),
        Variant.M_EQUALS_K: stats.VolumeLaw(m=float(np.exp(weibull.optimum.theta[1]))),
    }
    # The means describe the tumours below a smallest size too, and those may have next to no volume.
    share_admitted = 1 - float(weibull.law.cdf(sample.cut.low))
    for variant, its_law in law_of_variant.items():
        members_cm3 = sample.mean(np.asarray(its_law.volume_cm3(sample.low))) * np.exp(its_law.sigma**2 / 2)
        bound = Estimate(None, ci_low=float(share_admitted * members_cm3))
        for key, fitted in recorder.fitted.items():
            if key.quantity == _VOLUME.quantity and key.variant == variant:
                recorder.fitted[key] = replace(fitted, estimates={**fitted.estimates, "mean": bound})


def _add_plug_in_mean(recorder: Recorder, sample: stats.Sample, law: stats.VolumeLaw) -> None:
    """Average the volume law over the recorded sizes. That needs no distribution, so it checks the Weibull's mean."""
    mean_cm3 = sample.mean(law.volume_cm3(sample.middles)) * np.exp(law.sigma**2 / 2)
    key = _VOLUME.replace(model=POWER_LAW, variant=Variant.PLUG_IN)
    recorder.add(key, {"mean": Estimate(float(mean_cm3))}, sample.n)
