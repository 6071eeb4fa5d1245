"""The fits of measured tumours. With outlines, each is made twice: to their own sizes, and to their ellipsoids'.

Equation numbers are the paper's (arXiv:2303.10791). Its Eq. 6 is the volume law, V = (π/6) d^m.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import numpy as np

from cohortdb import stats
from cohortdb.analyses.analyze import keys, shared_fits
from cohortdb.analyses.analyze.details import Comparison, Diameter
from cohortdb.analyses.analyze.keys import MISMATCH_LIMITS, Curve, Variant
from cohortdb.analyses.analyze.options import VolumeLaws
from cohortdb.analyses.analyze.pairs import COLUMNS, Pairs, patients_of
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.rule import RuleKey, Unit
from cohortdb.errors import FitError
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.fitting.fit_plots import FitPlot
from cohortdb.fitting.keys import Key, Method, Quantity, Source, source_of
from cohortdb.fitting.recorder import Recorder
from cohortdb.stats import SPHERE, Estimate, Family

FEWEST_WITHOUT_BIAS = 100
"""With fewer tumours, k is also given without its bias. With more, that is under 1.4%, a sixth of its error."""

_SIZES = (Quantity.DIAMETER, Quantity.VOLUME)
_FEWEST_TO_COMPARE = 3
_COMPARED_COLUMNS = {
    Comparison.ELLIPSOID_VOLUME: ("ellipsoid_volume_cm3", "volume_cm3"),
    Comparison.ELLIPSOID_DIAMETER: ("ellipsoid_a_mm", "max_diameter_mm"),
    Comparison.REFERENCE_VOLUME: ("contour_volume_cm3", "reference_volume_cm3"),
}


def fit_tumours(recorder: Recorder, cohort: Cohort, laws: VolumeLaws, seed: int) -> dict[Comparison, stats.Agreement]:
    """Record every fit, and give the agreement between the ways of measuring."""
    given_law = laws.get(Diameter.LARGEST)
    _fit_source(recorder, cohort, source_of(cohort), given_law, seed)
    if cohort.unit is Unit.TOTAL:
        return {}
    if not cohort.is_from_tables:
        _refit_at_mismatch_limits(recorder, cohort, Source.CONTOUR)
        _fit_source(recorder, cohort, Source.ELLIPSOID, given_law, seed)
        _refit_at_mismatch_limits(recorder, cohort, Source.ELLIPSOID)
        with recorder.attempt(keys.volume_law(Source.CONTOUR).replace(variant=Variant.IN_PLANE)) as key:
            pairs = Pairs.in_plane(cohort)
            recorder.add(key, pairs.volume_law().estimates, pairs.n)
    if patients_of(cohort).are_shared:
        for key in filter(keys.is_the_papers, recorder.fitted):
            recorder.withhold_errors(key)
    return _agreements(cohort)


def _fit_source(
    recorder: Recorder, cohort: Cohort, source: Source, given_law: stats.VolumeLaw | None, seed: int
) -> None:
    with recorder.attempt(keys.diameter(source)):
        _SourceFits(recorder, _tumours_by_quantity(recorder, cohort, source), source, seed).fit_all(given_law)


def _tumours_by_quantity(recorder: Recorder, cohort: Cohort, source: Source) -> dict[str, Pairs]:
    """Give the tumours for the fits of diameter, of volume and of the volume law. These differ if a table has gaps.

    A quantity with too few tumours is left out. That is recorded as a failure, unless no member has it at all.
    Sums over lesions have no volume law.
    """
    has_gaps = source is not Source.ELLIPSOID and MeasuredFrom.TABLE in cohort.measured_from
    are_sums = cohort.unit is Unit.TOTAL
    if not has_gaps and not are_sums:
        return dict.fromkeys((*_SIZES, Quantity.VOLUME_LAW), Pairs.of(cohort, source))
    tumours: dict[str, Pairs] = {}
    for quantity, column in zip(_SIZES, COLUMNS[source], strict=True):
        if cohort.members[column].notna().any():
            with recorder.attempt(Key(quantity, source)):
                tumours[quantity] = Pairs.of(cohort, source, needs=quantity)
    if len(tumours) == len(_SIZES) and not are_sums:
        with recorder.attempt(keys.volume_law(source)):
            tumours[Quantity.VOLUME_LAW] = Pairs.of(cohort, source)
    return tumours


class _SourceFits:
    """The fits of the contours' sizes, of the ellipsoids', or of those in tables."""

    def __init__(self, recorder: Recorder, tumours: Mapping[str, Pairs], source: Source, seed: int) -> None:
        self._recorder = recorder
        self._tumours = tumours
        self._source = source
        self._seed = seed
        self._diameter_key = keys.diameter(source)
        self._volume_key = keys.volume(source)
        self._plots: dict[str, FitPlot] = {}
        for quantity in _SIZES:
            if quantity in tumours:
                sample = tumours[quantity].sample(quantity)
                self._plots[quantity] = FitPlot(sample, stats.Histogram.of(sample))

    def fit_all(self, given_law: stats.VolumeLaw | None) -> None:
        """Record every fit and plot. `given_law` is the volume law of --m or --m-from, if there is one."""
        has_diameters = Quantity.DIAMETER in self._tumours
        has_volumes = Quantity.VOLUME in self._tumours
        diameter_fits = {}
        if has_diameters:
            diameter_fits = {family: self._fit(self._diameter_key, family) for family in stats.families_for_diameters()}
        if has_volumes:
            for family in stats.FAMILIES.values():
                self._fit(self._volume_key, family)
        for quantity, plot in self._plots.items():
            shared_fits.fit_histogram(self._recorder, plot, Key(quantity, self._source))
        if has_volumes:
            self._fit_exponentials_as_the_paper()
        fitted_law = None
        if Quantity.VOLUME_LAW in self._tumours:
            fitted_law = self._fit_volume_laws()
        if has_diameters:
            self._derive_volumes(diameter_fits[stats.Weibull], fitted_law, given_law)
        self._correct_bias(Quantity.DIAMETER, fitted_law)
        self._correct_bias(Quantity.VOLUME, fitted_law)
        if has_diameters and has_volumes:
            self._add_derived_curve()
        for quantity, plot in self._plots.items():
            self._recorder.add_plot(Key(quantity, self._source), plot)

    def _fit(self, size_key: Key, family: type[Family]) -> stats.Fit | None:
        """Fit one distribution to the diameters or to the volumes, by likelihood. Gives None if that fails."""
        model = self._tumours[size_key.quantity].joint_model(family, size_key.quantity)
        with self._recorder.attempt(size_key.replace(model=family.name)) as key:
            if model:
                return self._fit_jointly(key, model)
            return self._fit_alone(key, family)
        return None  # `attempt` has caught a FitError, and recorded it

    def _fit_alone(self, key: Key, family: type[Family]) -> stats.Fit:
        """Fit one size without regard to the other, and test the goodness of fit."""
        plot = self._plots[key.quantity]
        pairs = self._tumours[key.quantity]
        fit = pairs.fit(family, key.quantity)
        statistic, p_value = stats.anderson_darling(fit.law, plot.sample, self._seed)
        goodness = {"anderson_darling": Estimate(statistic)}
        if pairs.patients is None:  # the test takes the tumours as independent
            goodness["p_value"] = Estimate(p_value)
        self._recorder.add(key, {**fit.estimates, **goodness}, fit.n, fit.aic)
        plot.add_curve(family.name, fit.law)
        return fit

    def _fit_jointly(self, key: Key, model: stats.JointModel) -> stats.Fit | None:
        """Fit diameters and volumes together, since a limit on one of them also thins out the other.

        The Weibull fit of the diameters also gets profile-likelihood intervals, and gives the derived volumes.
        """
        n = self._tumours[key.quantity].n
        profiled: dict[str, Estimate] = {}
        if key == self._diameter_key:
            profile = model.profile()
            profiled = dict(profile.diameters)
            self._recorder.add(key, profiled, n)
            if Quantity.VOLUME_LAW in self._tumours:
                self._recorder.add(keys.derived_volume(self._source), profile.volumes, n)
            if profiled["lambda"].value is None:  # the limit hides too much for a best fit to exist
                return None
        joint = model.fit()
        estimates = {**joint.sizes.estimates, **profiled}  # where both have a parameter, the profiled one is kept
        self._recorder.add(key, estimates, n, joint.sizes.aic)
        density = partial(stats.admitted_density, joint.sizes.law, joint.line, model.y_cut, model.x_cut)
        self._plots[key.quantity].densities[key.model] = density
        return joint.sizes

    def _fit_exponentials_as_the_paper(self) -> None:
        """Record the exponential and the detection-limited model. V̄ is the sample's mean, ignoring any truncation."""
        plot = self._plots[Quantity.VOLUME]
        volumes_cm3 = self._tumours[Quantity.VOLUME].volumes_cm3
        n = len(volumes_cm3)
        key = self._volume_key.replace(method=Method.HISTOGRAM)
        mean = Estimate.normal(volumes_cm3.mean(), volumes_cm3.std(ddof=1) / np.sqrt(n))
        self._recorder.add(key.replace(model=stats.Exponential.name), {"mean": mean}, n)
        with self._recorder.attempt(key.replace(model=stats.DetectionLimited.name)) as limited_key:
            fixed = {"v_bar": plot.sample.mean()}
            estimates = stats.fit_histogram(stats.DetectionLimited, plot.histogram, fixed=fixed)
            self._recorder.add(limited_key, {"v_bar": Estimate(mean.value), **estimates}, n)

    def _fit_volume_laws(self) -> stats.VolumeLaw | None:
        """Fit the volume law in log space, with a free prefactor, and in linear space. Give the first, or None."""
        recorder = self._recorder
        pairs = self._tumours[Quantity.VOLUME_LAW]
        key = keys.volume_law(self._source)
        law = None
        with recorder.attempt(key):
            law = pairs.volume_law()
            recorder.add(key, law.estimates, pairs.n)
        with recorder.attempt(key.replace(variant=Variant.FREE_PREFACTOR)) as free_key:
            recorder.add(free_key, pairs.volume_law(free_prefactor=True).estimates, pairs.n)
        with recorder.attempt(key.replace(method=Method.LINEAR)) as linear_key:
            m = stats.fit_exponent_linear(pairs.diameters_cm, pairs.volumes_cm3)
            recorder.add(linear_key, {"m": m}, pairs.n)
        if self._source is Source.ELLIPSOID:
            self._fit_minor_axes(law)
        return law

    def _fit_minor_axes(self, law: stats.VolumeLaw | None) -> None:
        """Fit Eq. 23, which relates the product of the two minor axes to the largest."""
        pairs = self._tumours[Quantity.VOLUME_LAW]
        key = keys.volume_law(self._source).replace(quantity=Quantity.MINOR_AXES)
        if law:  # in log space, Eq. 23 is Eq. 6 divided by the diameter
            self._recorder.add(key, {"m": law.estimates["m"]}, pairs.n)
        with self._recorder.attempt(key.replace(method=Method.LINEAR)) as linear_key:
            products_cm2 = pairs.volumes_cm3 / (SPHERE * pairs.diameters_cm)
            m = stats.fit_exponent_linear(pairs.diameters_cm, products_cm2, minor_axes=True)
            self._recorder.add(linear_key, {"m": m}, pairs.n)

    def _derive_volumes(
        self, diameters: stats.Fit | None, fitted_law: stats.VolumeLaw | None, given_law: stats.VolumeLaw | None
    ) -> None:
        """Derive the distribution of volumes from that of the diameters, with each volume law."""
        recorder = self._recorder
        key = keys.derived_volume(self._source)
        # With a volume limit, the joint fit has already derived them.
        has_volume_limit = not self._tumours[Quantity.DIAMETER].volume_cut.is_open
        if diameters and fitted_law and not has_volume_limit:
            shared_fits.derive_volumes(recorder, self._source, diameters, fitted_law)
        if diameters and given_law:
            recorder.add(key.replace(variant=Variant.GIVEN_M), stats.derive_volumes(diameters, given_law), diameters.n)
        linear_law = recorder.fitted.get(keys.volume_law(self._source).replace(method=Method.LINEAR))
        if linear_law:
            shared_fits.derive_volumes_as_the_paper(recorder, self._source, linear_law.estimates["m"])

    def _correct_bias(self, quantity: str, fitted_law: stats.VolumeLaw | None) -> None:
        """Repeat a small cohort's Weibull fit with an unbiased k. Limits or shared patients make the bias unknown."""
        key = Key(quantity, self._source)
        if key not in self._recorder.fitted:
            return
        pairs = self._tumours[quantity]
        is_plain = pairs.diameter_cut.is_open and pairs.volume_cut.is_open and pairs.patients is None
        if not is_plain or pairs.n >= FEWEST_WITHOUT_BIAS:
            return
        fit = stats.fit_weibull_unbiased(pairs.sample(quantity))
        self._recorder.add(key.replace(variant=Variant.BIAS_CORRECTED), fit.estimates, fit.n)
        if quantity == Quantity.DIAMETER and fitted_law:
            derived_key = keys.derived_volume(self._source).replace(variant=Variant.BIAS_CORRECTED)
            self._recorder.add(derived_key, stats.derive_volumes(fit, fitted_law), fit.n)

    def _add_derived_curve(self) -> None:
        """Draw the derived volumes over the measured ones, unless a limit on the diameter has thinned those out."""
        derived = self._recorder.fitted.get(keys.derived_volume(self._source))
        if not derived or not self._tumours[Quantity.DIAMETER].diameter_cut.is_open:
            return
        scale = derived.estimates.get("lambda")
        if scale and scale.value and derived.estimates["k"].value:
            self._plots[Quantity.VOLUME].add_curve(Curve.DERIVED, shared_fits.weibull_of(derived.estimates))


def _refit_at_mismatch_limits(recorder: Recorder, cohort: Cohort, source: Source) -> None:
    """Refit k, λ and m at each mismatch limit, and with no limit."""
    unfiltered_rows = cohort.without(RuleKey.MISMATCH)
    for limit in MISMATCH_LIMITS:
        rows = unfiltered_rows
        if limit.share is not None:
            rows = rows[rows["ellipsoid_mismatch"] <= limit.share]
        with suppress(FitError):  # a strict limit can leave too few tumours, which is not worth reporting
            diameters = Pairs.of(cohort, source, rows, needs=Quantity.DIAMETER)
            fit = _fit_weibull_diameters(diameters)
            estimates = {name: fit.estimates[name] for name in stats.Weibull.parameter_names()}
            recorder.add(keys.diameter(source).replace(variant=limit.variant), estimates, diameters.n)
            pairs = Pairs.of(cohort, source, rows)
            m = pairs.volume_law(profile=False).estimates["m"]
            recorder.add(keys.volume_law(source).replace(variant=limit.variant), {"m": m}, pairs.n)


def _fit_weibull_diameters(pairs: Pairs) -> stats.Fit:
    model = pairs.joint_model(stats.Weibull, Quantity.DIAMETER)
    if model:
        return model.fit().sizes
    return pairs.fit(stats.Weibull, Quantity.DIAMETER)


def _agreements(cohort: Cohort) -> dict[Comparison, stats.Agreement]:
    """Compare each two ways of measuring, over the members who have both."""
    agreements = {}
    for comparison, (column, reference_column) in _COMPARED_COLUMNS.items():
        rows = cohort.members.dropna(subset=[column, reference_column])
        if len(rows) >= _FEWEST_TO_COMPARE:
            agreements[comparison] = stats.agreement(
                rows[column].to_numpy(float), rows[reference_column].to_numpy(float)
            )
    return agreements
