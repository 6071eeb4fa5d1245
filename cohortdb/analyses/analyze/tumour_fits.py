"""The fits that measured tumours get, for their contours and for their ellipsoids alike."""

from contextlib import suppress
from functools import partial

import numpy as np

from cohortdb import stats
from cohortdb.analyses.analyze import keys, shared_fits
from cohortdb.analyses.analyze.details import Comparison, Diameter
from cohortdb.analyses.analyze.keys import MISMATCH_LIMITS, TUMOUR_SOURCES, Curve, Variant
from cohortdb.analyses.analyze.options import VolumeLaws
from cohortdb.analyses.analyze.pairs import Pairs
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.rule import RuleKey
from cohortdb.errors import FitError
from cohortdb.fitting.fit_plots import FitPlot
from cohortdb.fitting.keys import Key, Method, Quantity, Source
from cohortdb.fitting.recorder import Recorder
from cohortdb.stats import SPHERE, Estimate, Family

_FEWEST_TO_COMPARE = 3
_COMPARED_COLUMNS = {
    Comparison.ELLIPSOID_VOLUME: ("ellipsoid_volume_cm3", "volume_cm3"),
    Comparison.ELLIPSOID_DIAMETER: ("ellipsoid_a_mm", "max_diameter_mm"),
    Comparison.REFERENCE_VOLUME: ("contour_volume_cm3", "reference_volume_cm3"),
}


def fit_tumours(recorder: Recorder, cohort: Cohort, laws: VolumeLaws, seed: int) -> dict[Comparison, stats.Agreement]:
    """Record every fit, and give the agreement between the ways of measuring."""
    for source in TUMOUR_SOURCES:
        with recorder.attempt(keys.diameter(source)):
            _SourceFits(recorder, Pairs.of(cohort, source), source, seed).fit_all(laws.get(Diameter.LARGEST))
        _refit_at_mismatch_limits(recorder, cohort, source)
    with recorder.attempt(keys.volume_law(Source.CONTOUR).replace(variant=Variant.IN_PLANE)) as key:
        pairs = Pairs.in_plane(cohort)
        recorder.add(key, pairs.volume_law().estimates, pairs.n)
    return _agreements(cohort)


class _SourceFits:
    """The fits of the contours' sizes, or of the ellipsoids'."""

    def __init__(self, recorder: Recorder, pairs: Pairs, source: Source, seed: int) -> None:
        self._recorder = recorder
        self._pairs = pairs
        self._source = source
        self._seed = seed
        self._diameter = keys.diameter(source)
        self._volume = keys.volume(source)
        self._plots: dict[str, FitPlot] = {}
        for quantity in (Quantity.DIAMETER, Quantity.VOLUME):
            sample = pairs.sample(quantity)
            self._plots[quantity] = FitPlot(sample, stats.Histogram.of(sample))

    def fit_all(self, given_law: stats.VolumeLaw | None) -> None:
        diameter_fits = {family: self._fit(self._diameter, family) for family in stats.families_for_diameters()}
        for family in stats.FAMILIES.values():
            self._fit(self._volume, family)
        for key in (self._diameter, self._volume):
            shared_fits.fit_histogram(self._recorder, self._plots[key.quantity], key)
        self._fit_exponentials_as_the_paper()
        own_law = self._fit_volume_laws()
        self._derive_volumes(diameter_fits[stats.Weibull], own_law, given_law)
        for key in (self._diameter, self._volume):
            self._recorder.add_plot(key, self._plots[key.quantity])

    def _fit(self, of: Key, family: type[Family]) -> stats.Fit | None:
        """Fit one distribution to one size by likelihood. Gives None if that fails."""
        model = self._pairs.joint_model(family, of.quantity)
        with self._recorder.attempt(of.replace(model=family.name)) as key:
            if model:
                return self._fit_jointly(key, model)
            return self._fit_alone(key, family)
        return None

    def _fit_alone(self, key: Key, family: type[Family]) -> stats.Fit:
        plot = self._plots[key.quantity]
        fit = stats.fit(family, plot.sample)
        statistic, p_value = stats.anderson_darling(fit.law, plot.sample, self._seed)
        goodness = {"anderson_darling": Estimate(statistic), "p_value": Estimate(p_value)}
        self._recorder.add(key, {**fit.estimates, **goodness}, fit.n, fit.aic)
        plot.add_curve(family.name, fit.law)
        return fit

    def _fit_jointly(self, key: Key, model: stats.JointModel) -> stats.Fit | None:
        """Fit one size together with the other, on which the cohort has a limit."""
        n = self._pairs.n
        profiled: dict[str, Estimate] = {}
        if key == self._diameter:
            profile = model.profile()
            profiled = dict(profile.diameters)
            self._recorder.add(key, profiled, n)
            self._recorder.add(keys.derived_volume(self._source), profile.volumes, n)
            if profiled["lambda"].value is None:  # the limit hides too much for a best fit to exist
                return None
        joint = model.fit()
        self._recorder.add(key, {**joint.sizes.estimates, **profiled}, n, joint.sizes.aic)
        density = partial(stats.admitted_density, joint.sizes.law, joint.line, model.y_cut, model.x_cut)
        self._plots[key.quantity].densities[key.model] = density
        return joint.sizes

    def _fit_exponentials_as_the_paper(self) -> None:
        """Record the two exponential models with the sample's mean for V̄, whatever the truncation."""
        plot = self._plots[Quantity.VOLUME]
        volumes_cm3 = self._pairs.volumes_cm3
        n = self._pairs.n
        key = self._volume.replace(method=Method.HISTOGRAM)
        mean = Estimate.normal(volumes_cm3.mean(), volumes_cm3.std(ddof=1) / np.sqrt(n))
        self._recorder.add(key.replace(model=stats.Exponential.name), {"mean": mean}, n)
        with self._recorder.attempt(key.replace(model=stats.DetectionLimited.name)) as limited:
            found = stats.fit_histogram(stats.DetectionLimited, plot.histogram, fixed={"v_bar": plot.sample.mean()})
            self._recorder.add(limited, {"v_bar": Estimate(mean.value), **found}, n)

    def _fit_volume_laws(self) -> stats.VolumeLaw | None:
        """Fit Eq. 6 in each way, and give the fit in log space if it succeeds."""
        recorder = self._recorder
        pairs = self._pairs
        key = keys.volume_law(self._source)
        law = None
        with recorder.attempt(key):
            law = pairs.volume_law()
            recorder.add(key, law.estimates, pairs.n)
        with recorder.attempt(key.replace(variant=Variant.FREE_PREFACTOR)) as free:
            recorder.add(free, pairs.volume_law(free_prefactor=True).estimates, pairs.n)
        with recorder.attempt(key.replace(method=Method.LINEAR)) as linear:
            recorder.add(linear, {"m": stats.fit_exponent_linear(pairs.diameters_cm, pairs.volumes_cm3)}, pairs.n)
        if self._source is Source.ELLIPSOID:
            self._fit_minor_axes(law)
        return law

    def _fit_minor_axes(self, law: stats.VolumeLaw | None) -> None:
        """Fit Eq. 23, which relates the product of the two minor axes to the largest."""
        pairs = self._pairs
        key = keys.volume_law(self._source).replace(quantity=Quantity.MINOR_AXES)
        if law:  # in log space, Eq. 23 is Eq. 6 divided by the diameter
            self._recorder.add(key, {"m": law.estimates["m"]}, pairs.n)
        with self._recorder.attempt(key.replace(method=Method.LINEAR)) as linear:
            products_cm2 = pairs.volumes_cm3 / (SPHERE * pairs.diameters_cm)
            m = stats.fit_exponent_linear(pairs.diameters_cm, products_cm2, minor_axes=True)
            self._recorder.add(linear, {"m": m}, pairs.n)

    def _derive_volumes(
        self, diameters: stats.Fit | None, own_law: stats.VolumeLaw | None, given_law: stats.VolumeLaw | None
    ) -> None:
        recorder = self._recorder
        key = keys.derived_volume(self._source)
        if diameters and own_law and self._pairs.volume_cut.is_open:  # otherwise the joint fit has derived them
            shared_fits.derive_volumes(recorder, self._source, diameters, own_law)
        if diameters and given_law:
            recorder.add(key.replace(variant=Variant.GIVEN_M), stats.derive_volumes(diameters, given_law), diameters.n)
        linear_law = recorder.fitted.get(keys.volume_law(self._source).replace(method=Method.LINEAR))
        if linear_law:
            shared_fits.derive_volumes_as_the_paper(recorder, self._source, linear_law.estimates["m"])
        derived = recorder.fitted.get(key)
        if derived and self._pairs.diameter_cut.is_open:
            scale = derived.estimates.get("lambda")
            if scale and scale.value and derived.estimates["k"].value:
                self._plots[Quantity.VOLUME].add_curve(Curve.DERIVED, shared_fits.weibull_of(derived.estimates))


def _refit_at_mismatch_limits(recorder: Recorder, cohort: Cohort, source: Source) -> None:
    """Refit k, λ and m at each mismatch limit, and with no limit."""
    of_any_mismatch = cohort.without(RuleKey.MISMATCH)
    for limit in MISMATCH_LIMITS:
        rows = of_any_mismatch
        if limit.share is not None:
            rows = rows[rows["ellipsoid_mismatch"] <= limit.share]
        with suppress(FitError):  # a limit that leaves too few is no fault of the cohort's
            pairs = Pairs.of(cohort, source, rows)
            model = pairs.joint_model(stats.Weibull, Quantity.DIAMETER)
            fit = model.fit().sizes if model else stats.fit(stats.Weibull, pairs.sample(Quantity.DIAMETER))
            estimates = {name: fit.estimates[name] for name in stats.Weibull.parameter_names()}
            recorder.add(keys.diameter(source).replace(variant=limit.variant), estimates, pairs.n)
            m = pairs.volume_law(profile=False).estimates["m"]
            recorder.add(keys.volume_law(source).replace(variant=limit.variant), {"m": m}, pairs.n)


def _agreements(cohort: Cohort) -> dict[Comparison, stats.Agreement]:
    agreements = {}
    for comparison, (column, reference_column) in _COMPARED_COLUMNS.items():
        rows = cohort.members.dropna(subset=[column, reference_column])
        if len(rows) >= _FEWEST_TO_COMPARE:
            agreements[comparison] = stats.agreement(
                rows[column].to_numpy(float), rows[reference_column].to_numpy(float)
            )
    return agreements
