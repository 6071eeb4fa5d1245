"""The fits that a contour cohort gets, for its contours and for their ellipsoids alike."""

from contextlib import suppress
from dataclasses import asdict
from functools import partial

import numpy as np

from cohortdb import stats
from cohortdb.analysis.curves import Picture
from cohortdb.analysis.derived import add_derived, add_papers_derived
from cohortdb.analysis.record import Key, Recorder
from cohortdb.analysis.samples import Pairs
from cohortdb.cohorts.cohort import Cohort
from cohortdb.errors import FitError
from cohortdb.stats import Estimate
from cohortdb.stats.distributions import COMPARED, Family
from cohortdb.stats.joint import admitted_density
from cohortdb.stats.volume import SPHERE

SOURCES = ("contour", "ellipsoid")
THRESHOLDS = (0.1, 0.15, 0.2, 0.25, 0.35, 0.5)
_AGREEMENTS = {
    "ellipsoid_volume": ["ellipsoid_volume_cm3", "volume_cm3"],
    "ellipsoid_diameter": ["ellipsoid_a_mm", "max_diameter_mm"],
    "reference_volume": ["contour_volume_cm3", "reference_volume_cm3"],
}


def fit_contours(recorder: Recorder, cohort: Cohort, given_law: stats.VolumeLaw | None, seed: int) -> None:
    for source in SOURCES:
        with recorder.attempt(Key("diameter", source)):
            _SourceFits(recorder, Pairs.of(cohort.members, cohort.definition, source), source, seed).run(given_law)
        _fit_across_thresholds(recorder, cohort, source)
    with recorder.attempt(Key("volume_law", "contour", "power_law", "log", "in_plane")) as key:
        pairs = Pairs.of(cohort.members, cohort.definition, "in_plane")
        recorder.add(key, pairs.volume_law().estimates, pairs.n)
    compared = {name: cohort.members[columns].dropna().to_numpy(float).T for name, columns in _AGREEMENTS.items()}
    recorder.details["agreement"] = {
        name: asdict(stats.agreement(*pair)) for name, pair in compared.items() if len(pair[0]) > 2
    }


class _SourceFits:
    def __init__(self, recorder: Recorder, pairs: Pairs, source: str, seed: int) -> None:
        self.recorder, self.pairs, self.seed = recorder, pairs, seed
        self.diameter, self.volume = Key("diameter", source), Key("volume", source)
        samples = {key: pairs.sample(key.quantity) for key in (self.diameter, self.volume)}
        self.pictures = {key: Picture(sample, stats.Histogram.of(sample)) for key, sample in samples.items()}

    def run(self, given_law: stats.VolumeLaw | None) -> None:
        fits = {(key, family): self._fit(key, family) for key in self.pictures for family in COMPARED}
        for family in (stats.Exponential, stats.DetectionLimited):
            self._fit(self.volume, family)
        for key, picture in self.pictures.items():
            picture.fit_the_papers_way(self.recorder, key)
        self._fit_exponentials_the_papers_way()
        self._derive(fits[self.diameter, stats.Weibull], self._fit_laws(), given_law)
        for key, picture in self.pictures.items():
            picture.store(self.recorder, key)

    def _fit(self, of: Key, family: type[Family]) -> stats.Fit | None:
        picture, model = self.pictures[of], self.pairs.joint(family, of.quantity)
        with self.recorder.attempt(of.but(model=family.name)) as key:
            if model is None:
                fit = stats.fit(family, picture.sample)
                statistic, p_value = stats.anderson_darling(fit.law, picture.sample, self.seed)
                tests = {"anderson_darling": Estimate(statistic), "p_value": Estimate(p_value)}
                self.recorder.add(key, {**fit.estimates, **tests}, fit.n, fit.aic)
                picture.add_law(family.name, fit.law)
                return fit
            is_profiled = key == self.diameter
            if is_profiled:
                sizes, volumes = model.profile()
                self.recorder.add(key, sizes, self.pairs.n)
                self.recorder.add(self.volume.but(method="derived"), volumes, self.pairs.n)
                if sizes["lambda"].value is None:
                    return None
            joint = model.fit()
            self.recorder.add(
                key, {**joint.sizes.estimates, **(sizes if is_profiled else {})}, self.pairs.n, joint.sizes.aic
            )
            picture.densities[family.name] = partial(
                admitted_density, joint.sizes.law, joint.line, model.y_cut, model.x_cut
            )
            return joint.sizes
        return None

    def _fit_exponentials_the_papers_way(self) -> None:
        """Both take the sample's mean for V̄, whatever the cut."""
        picture, n = self.pictures[self.volume], self.pairs.n
        mean = Estimate.normal(self.pairs.volumes.mean(), self.pairs.volumes.std(ddof=1) / np.sqrt(n))
        self.recorder.add(self.volume.but(model="exponential", method="histogram"), {"mean": mean}, n)
        with self.recorder.attempt(self.volume.but(model="detection_limited", method="histogram")) as key:
            found = stats.fit_histogram(
                stats.DetectionLimited, picture.histogram, fixed={"v_bar": picture.sample.mean()}
            )
            self.recorder.add(key, {"v_bar": Estimate(mean.value), **found}, n)

    def _fit_laws(self) -> stats.VolumeLaw | None:
        pairs, law, key = self.pairs, None, Key("volume_law", self.volume.source, "power_law", "log")
        with self.recorder.attempt(key):
            law = pairs.volume_law()
            self.recorder.add(key, law.estimates, pairs.n)
        with self.recorder.attempt(key.but(variant="free_prefactor")) as own:
            self.recorder.add(own, pairs.volume_law(free_prefactor=True).estimates, pairs.n)
        with self.recorder.attempt(key.but(method="linear")) as own:
            self.recorder.add(own, {"m": stats.fit_exponent_linear(pairs.diameters, pairs.volumes)}, pairs.n)
        if key.source == "ellipsoid":
            if law:  # in log space Eq. 23 is Eq. 6 divided by the diameter
                self.recorder.add(key.but(quantity="minor_axes"), {"m": law.estimates["m"]}, pairs.n)
            with self.recorder.attempt(key.but(quantity="minor_axes", method="linear")) as own:
                products = pairs.volumes / (SPHERE * pairs.diameters)
                self.recorder.add(
                    own, {"m": stats.fit_exponent_linear(pairs.diameters, products, minor_axes=True)}, pairs.n
                )
        return law

    def _derive(self, diameters: stats.Fit | None, law: stats.VolumeLaw | None, given: stats.VolumeLaw | None) -> None:
        key = self.volume.but(method="derived")
        if diameters and law and self.pairs.volume_cut.is_open:  # under a volume cut the joint fit has derived them
            add_derived(self.recorder, key, diameters, law)
        if diameters and given:
            self.recorder.add(key.but(variant="given_m"), stats.derive_volumes(diameters, given), diameters.n)
        if linear := self.recorder.fitted.get(Key("volume_law", key.source, "power_law", "linear")):
            add_papers_derived(self.recorder, key, linear.estimates["m"])
        derived = self.recorder.fitted[key].estimates if key in self.recorder.fitted else {}
        if "lambda" in derived and derived["lambda"].value and derived["k"].value and self.pairs.diameter_cut.is_open:
            self.pictures[self.volume].add_law("derived", stats.Weibull(derived["lambda"].value, derived["k"].value))


def _fit_across_thresholds(recorder: Recorder, cohort: Cohort, source: str) -> None:
    """k, λ and m had the mismatch limit been another, or absent."""
    everyone = cohort.without("mismatch")
    groups = {f"mismatch_{limit:g}": everyone[everyone["ellipsoid_mismatch"] <= limit] for limit in THRESHOLDS}
    for variant, rows in (groups | {"unfiltered": everyone}).items():
        with suppress(FitError):  # a threshold that leaves too few is no fault of the cohort's
            pairs = Pairs.of(rows, cohort.definition, source)
            model = pairs.joint(stats.Weibull, "diameter")
            fit = model.fit().sizes if model else stats.fit(stats.Weibull, pairs.sample("diameter"))
            recorder.add(
                Key("diameter", source, variant=variant), {p: fit.estimates[p] for p in ("lambda", "k")}, pairs.n
            )
            m = pairs.volume_law(profile=False).estimates["m"]
            recorder.add(Key("volume_law", source, "power_law", "log", variant), {"m": m}, pairs.n)
