"""From diameters to volumes, with and without truncation."""

import numpy as np
import pytest

from cohortdb import stats
from cohortdb.stats import Cut, Estimate, JointModel, Sample, VolumeLaw, Weibull
from cohortdb.stats.admission import admitted_share
from tests.stats.examples import DIAMETERS_CM, VOLUMES_CM3, WEIBULL, formula, optimum


def test_volume_law_formulas():
    law = VolumeLaw(2.2)
    assert law.volume_cm3(3) == formula(5.87037)
    assert law.minor_diameter_cm(3) == formula(1.93318)
    assert law.diameter_cm(10) == formula(3.82185)


def test_weibull_diameters_give_weibull_volumes():
    volumes = VolumeLaw(2.2).weibull(WEIBULL)
    assert volumes.scale == formula(14.3241)
    assert volumes.shape == formula(0.818182)
    assert volumes.mean() == formula(15.9766)
    assert volumes.quantile(0.5) == formula(9.15207)
    assert volumes.pdf(10) == formula(0.0289398)
    assert volumes.cdf(10) == formula(0.525390)
    assert VolumeLaw(2.2, mu_cm=2).weibull(WEIBULL).scale == formula(24.9396)
    assert VolumeLaw(1.8).weibull(WEIBULL).scale == formula(7.84840)


def test_the_papers_error_propagation():
    derived = stats.derive_volumes_uncorrelated(Estimate(4.5, 0.2), Estimate(1.8, 0.1), Estimate(2.2, 0.05))
    assert derived["lambda"].std_error == formula(1.76692)
    assert derived["k"].std_error == formula(0.0491110)


def test_scatter():
    volumes = VolumeLaw(2.2, sigma=0.35).volumes(WEIBULL)
    assert volumes.mean() == formula(16.9857)
    assert volumes.cdf(10) == formula(0.528721)
    assert volumes.pdf(10) == pytest.approx((volumes.cdf(10.001) - volumes.cdf(9.999)) / 0.002)


def test_fitting_the_exponent():
    law = stats.fit_volume_law(DIAMETERS_CM, VOLUMES_CM3)
    assert law.m == formula(2.22285)
    assert law.estimates["m"].std_error == formula(0.0365316)
    assert law.sigma == formula(0.153124)


def test_fitting_the_exponent_with_a_free_prefactor():
    law = stats.fit_volume_law(DIAMETERS_CM, VOLUMES_CM3, free_prefactor=True)
    assert law.m == optimum(2.24660)
    assert law.kappa == optimum(0.966059)


def test_fitting_the_exponent_without_logarithms():
    assert stats.fit_exponent_linear(DIAMETERS_CM, VOLUMES_CM3).value == optimum(2.25373)


def test_fitting_the_exponent_to_the_minor_axes():
    noise = 1e-4 * (-1) ** np.arange(10)
    products_cm2 = DIAMETERS_CM**1.4 + noise
    assert stats.fit_exponent_linear(DIAMETERS_CM, products_cm2, minor_axes=True).value == optimum(2.4)


def test_lung1_gives_the_published_values(lung1):
    diameters, volumes = lung1
    fit = stats.fit(Weibull, Sample.exact(diameters))
    law = stats.fit_volume_law(diameters, volumes)
    assert fit.law.shape == pytest.approx(2.201, abs=6e-4)
    assert law.m == pytest.approx(2.237, abs=6e-4)
    assert law.sigma == pytest.approx(0.663, abs=6e-4)
    assert law.estimates["sigma_m"].value == pytest.approx(0.345, abs=6e-4)
    assert stats.derive_volumes(fit, law)["mean"].value == pytest.approx(70.3, abs=0.06)


def truncated_model(diameters, volumes, limit_cm3, **options):
    """Make the joint model of the tumours whose volume is under the limit."""
    is_admitted = volumes < limit_cm3
    return JointModel(Weibull, diameters[is_admitted], volumes[is_admitted], Cut(0, limit_cm3), **options)


def test_lung1_truncated_by_volume(lung1):
    fit = truncated_model(*lung1, limit_cm3=150).fit()
    assert fit.sizes.law.scale == optimum(7.92356)
    assert fit.sizes.law.shape == optimum(2.26586)
    assert fit.line.m == optimum(2.70305)
    assert fit.line.sigma == optimum(0.67574)
    assert fit.line.kappa == optimum(0.41757)
    assert admitted_share(fit.sizes.law, fit.line, Cut(0, 150), Cut()).item() == optimum(0.85080)


def test_lung1_truncated_by_volume_with_a_fixed_prefactor(lung1):
    fit = truncated_model(*lung1, limit_cm3=150, free_prefactor=False).fit()
    assert fit.line.m == optimum(2.21046)


def simulate_pairs(n, seed):
    """Simulate diameters with λ = 4 cm and k = 2.2, and their volumes with m = 2.4 and σ = 0.35."""
    random = np.random.default_rng(seed)
    diameters = 4 * random.weibull(2.2, n)
    volumes = np.pi / 6 * diameters**2.4 * np.exp(0.35 * random.normal(size=n))
    return diameters, volumes


def test_the_joint_fit_undoes_the_truncation_of_both_sizes():
    diameters, volumes = simulate_pairs(200_000, seed=1)
    is_admitted = (volumes > 1) & (volumes < 18) & (diameters < 4.8)
    volume_cut = Cut(1, 18)
    diameter_cut = Cut(0, 4.8)
    share = admitted_share(Weibull(4, 2.2), VolumeLaw(2.4, 0.35), volume_cut, diameter_cut)
    assert share == pytest.approx(is_admitted.mean(), abs=0.003)
    fit = JointModel(Weibull, diameters[is_admitted], volumes[is_admitted], volume_cut, diameter_cut).fit()
    assert fit.sizes.law.scale == pytest.approx(4, rel=0.03)
    assert fit.sizes.law.shape == pytest.approx(2.2, rel=0.03)
    assert fit.line.m == pytest.approx(2.4, rel=0.03)


def width(estimate):
    """Measure the width of the 95% interval."""
    return estimate.ci_high - estimate.ci_low


def test_profile_intervals_approach_those_from_the_curvature_in_a_large_sample():
    model = truncated_model(*simulate_pairs(5000, seed=1), limit_cm3=50)
    fit = model.fit()
    assert width(model.profile().diameters["lambda"]) == pytest.approx(width(fit.sizes.estimates["lambda"]), rel=0.02)
    assert width(model.best_line().estimates["m"]) == pytest.approx(width(fit.line.estimates["m"]), rel=0.02)


def test_a_deep_truncation_gives_only_a_lower_bound():
    profile = truncated_model(*simulate_pairs(1500, seed=2), limit_cm3=0.5).profile()
    scale = profile.diameters["lambda"]
    shape = profile.diameters["k"]
    assert scale.value is None
    assert scale.ci_high is None
    assert 0.5 < scale.ci_low < 4
    assert shape.ci_low < 2.2 < shape.ci_high
    assert list(profile.volumes) == ["k"]
