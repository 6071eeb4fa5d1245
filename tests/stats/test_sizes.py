"""Check values are from an independent implementation of the same equations, or from SciPy."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from cohortdb import stats
from cohortdb.errors import FitError
from cohortdb.stats import Cut, Estimate, Sample, VolumeLaw, Weibull
from cohortdb.stats.joint import admitted_share

D = np.array([1.2, 1.9, 2.3, 2.8, 3.1, 3.6, 4.2, 5.0, 6.1, 8.4])
V = np.array([0.7, 2.6, 2.9, 6.0, 5.5, 10.4, 10.9, 21.0, 24.5, 66.0])
LAW = Weibull(4.5, 1.8)


def formula(*expected):
    return pytest.approx(expected, rel=1e-5)


def optimum(*expected):
    return pytest.approx(expected, rel=1e-4)


def values(estimates, *names):
    return tuple(estimates[name].value for name in names)


def errors(estimates, *names):
    return tuple(estimates[name].std_error for name in names)


@pytest.fixture(scope="module")
def lung1(real_data):
    table = pd.read_csv(real_data / "lung1/single_gtv_sizes.csv")
    return table.max_diameter_mm.to_numpy() / 10, table.volume_cm3.to_numpy()


def test_weibull_formulas():
    assert (LAW.pdf(3), LAW.cdf(3), LAW.mean(), LAW.quantile(0.5)) == formula(0.178592, 0.382445, 4.00179, 3.67098)
    assert tuple(Sample.exact(D, Cut(1, 10)).expected_density(LAW, np.array([3.0]))) == formula(0.193994)


def test_histogram_error_bars():
    histogram = stats.Histogram(np.array([0, 0.5, 1]), np.array([25.0, 125]))
    assert (histogram.density[0], histogram.std_errors[0]) == formula(0.333333, 0.0666667)
    assert len(stats.Histogram.of(Sample.exact(np.arange(1, 101))).counts) == 9


def test_likelihood_of_exact_sizes():
    found = stats.fit(Weibull, Sample.exact(D))
    covariance = found.optimum.covariance
    assert values(found.estimates, "lambda", "k") == optimum(4.37801, 2.01171)
    assert errors(found.estimates, "lambda", "k") == optimum(0.728808, 0.482404)
    assert (covariance[0, 1] / np.sqrt(np.diag(covariance).prod()), found.log_likelihood) == optimum(0.329157, -20.4934)


def test_likelihood_of_truncated_sizes():
    assert values(stats.fit(Weibull, Sample.exact(D, Cut(1, 10))).estimates, "lambda", "k") == optimum(4.03805, 1.53034)


def test_likelihood_of_bins():
    edges = [0, 1, 2, 3, 4, 5, 7, np.inf]
    found = stats.fit(Weibull, Sample.binned(edges[:-1], edges[1:], [6, 20, 27, 21, 12, 10, 4])).estimates
    assert values(found, "lambda", "k") == optimum(3.59126, 1.94777)
    assert errors(found, "lambda", "k") == pytest.approx((0.1992, 0.1649), abs=1e-4)


@pytest.mark.parametrize(("weighted", "expected"), [(True, (3.58137, 2.04363)), (False, (3.45072, 2.08725))])
def test_the_papers_histogram_fit(weighted, expected):
    histogram = stats.Histogram(np.arange(9.0), np.array([6.0, 20, 27, 21, 12, 8, 4, 2]))
    assert values(stats.fit_histogram(Weibull, histogram, weighted=weighted), "lambda", "k") == optimum(*expected)


@pytest.mark.parametrize(
    ("family", "peer"),
    [(Weibull, scipy.stats.weibull_min), (stats.Lognormal, scipy.stats.lognorm), (stats.Gamma, scipy.stats.gamma)],
)
@given(seed=st.integers(0, 1000), shape=st.floats(0.6, 6), scale=st.floats(0.01, 500))
def test_fits_agree_with_scipy(family, peer, seed, shape, scale):
    sizes = scale * np.random.default_rng(seed).weibull(shape, 60)
    found = stats.fit(family, Sample.exact(sizes))
    theirs = peer(*peer.fit(sizes, floc=0))
    assert found.log_likelihood == pytest.approx(theirs.logpdf(sizes).sum(), abs=1e-3)
    assert found.law.cdf(sizes) == pytest.approx(theirs.cdf(sizes), abs=1e-3)
    assert found.estimates["mean"].value == pytest.approx(theirs.mean(), rel=5e-3)


def test_volume_law_formulas():
    law = VolumeLaw(2.2)
    volumes = law.weibull(LAW)
    assert (law.volume_cm3(3), law.minor_diameter_cm(3), law.diameter_cm(10)) == formula(5.87037, 1.93318, 3.82185)
    assert (volumes.scale, volumes.shape, volumes.mean(), volumes.quantile(0.5)) == formula(
        14.3241, 0.818182, 15.9766, 9.15207
    )
    assert (volumes.pdf(10), volumes.cdf(10)) == formula(0.0289398, 0.525390)
    assert (VolumeLaw(2.2, mu_cm=2).weibull(LAW).scale, VolumeLaw(1.8).weibull(LAW).scale) == formula(24.9396, 7.84840)


def test_the_papers_error_propagation():
    derived = stats.derive_volumes_uncorrelated(Estimate(4.5, 0.2), Estimate(1.8, 0.1), Estimate(2.2, 0.05))
    assert errors(derived, "lambda", "k") == formula(1.76692, 0.0491110)


def test_scatter():
    volumes = VolumeLaw(2.2, sigma=0.35).volumes(LAW)
    assert (volumes.mean(), volumes.cdf(10)) == formula(16.9857, 0.528721)
    assert volumes.pdf(10) == pytest.approx((volumes.cdf(10.001) - volumes.cdf(9.999)) / 0.002)


def test_fitting_the_exponent():
    fixed, free = stats.fit_volume_law(D, V), stats.fit_volume_law(D, V, free_prefactor=True)
    assert (fixed.m, fixed.estimates["m"].std_error, fixed.sigma) == formula(2.22285, 0.0365316, 0.153124)
    assert (stats.fit_exponent_linear(D, V).value, free.m, free.kappa) == optimum(2.25373, 2.24660, 0.966059)
    assert stats.fit_exponent_linear(D, D**1.4 + 1e-4 * (-1) ** np.arange(10), minor_axes=True).value == pytest.approx(
        2.4, 1e-4
    )


def test_detection_limited_volumes():
    law = stats.DetectionLimited(3.37, 0.6)
    assert (law.pdf(2), law.cdf(2), law.mean()) == formula(0.186214, 0.352751, 3.87932)
    random = np.random.default_rng(0)
    volumes = random.exponential(3.37, 30_000)
    seen = volumes[(random.random(30_000) < 1 - np.exp(-volumes / 0.6)) & (volumes < 10)]
    found = stats.fit(stats.DetectionLimited, Sample.exact(seen, Cut(0, 10))).estimates
    assert values(found, "v_bar", "v_c") == pytest.approx((3.37, 0.6), rel=0.06)


def test_tumour_control_probability():
    q = stats.surviving_per_cm3(
        clonogens_per_cm3=1e7, n_fractions=30, fraction_gy=2, alpha_per_gy=0.25, beta_per_gy2=0.025
    )
    laws = ([3.37], stats.Exponential(3.37), stats.DetectionLimited(3.37, 0.6), VolumeLaw(2.2).weibull(LAW))
    assert (q, *(stats.population_tcp(law, q) for law in laws)) == formula(
        0.152300, 0.598547, 0.660829, 0.613259, 0.346630
    )


def test_lung1_gives_the_published_values(lung1):
    diameters, law = stats.fit(Weibull, Sample.exact(lung1[0])), stats.fit_volume_law(*lung1)
    assert (diameters.law.shape, law.m, law.sigma) == pytest.approx((2.201, 2.237, 0.663), abs=6e-4)
    assert law.estimates["sigma_m"].value == pytest.approx(0.345, abs=6e-4)
    assert stats.derive_volumes(diameters, law)["mean"].value == pytest.approx(70.3, abs=0.06)


def test_lung1_under_a_volume_cut(lung1):
    diameters, volumes = (column[lung1[1] < 150] for column in lung1)
    found = stats.fit_joint(Weibull, diameters, volumes, Cut(0, 150))
    law, line = found.sizes.law, found.line
    assert (law.scale, law.shape, line.m, line.sigma, line.kappa, found.admitted_share) == optimum(
        7.92356, 2.26586, 2.70305, 0.67574, 0.41757, 0.85080
    )
    assert (stats.fit_joint(Weibull, diameters, volumes, Cut(0, 150), free_prefactor=False).line.m,) == optimum(2.21046)


def simulate_pairs(n, seed):
    random = np.random.default_rng(seed)
    diameters = 4 * random.weibull(2.2, n)
    return diameters, np.pi / 6 * diameters**2.4 * np.exp(0.35 * random.normal(size=n))


def test_the_joint_fit_undoes_cuts_on_both_sizes():
    diameters, volumes = simulate_pairs(200_000, 1)
    kept = (volumes > 1) & (volumes < 18) & (diameters < 4.8)
    cuts = Cut(1, 18), Cut(0, 4.8)
    assert admitted_share(Weibull(4, 2.2), VolumeLaw(2.4, 0.35), *cuts) == pytest.approx(kept.mean(), abs=0.003)
    found = stats.fit_joint(Weibull, diameters[kept], volumes[kept], *cuts)
    assert (found.sizes.law.scale, found.sizes.law.shape, found.line.m) == pytest.approx((4, 2.2, 2.4), rel=0.03)


def test_profile_intervals_approach_those_from_the_curvature_in_a_large_sample():
    diameters, volumes = simulate_pairs(5000, 1)
    model = stats.JointModel(Weibull, diameters[volumes < 50], volumes[volumes < 50], Cut(0, 50))
    curved = model.fit()
    for profiled, expected in [
        (model.profile()[0]["lambda"], curved.sizes.estimates["lambda"]),
        (model.best_line().estimates["m"], curved.line.estimates["m"]),
    ]:
        assert profiled.ci_high - profiled.ci_low == pytest.approx(expected.ci_high - expected.ci_low, rel=0.02)


def test_a_deep_cut_gives_only_a_lower_bound():
    diameters, volumes = simulate_pairs(1500, 2)
    kept = volumes < 0.5
    sizes, derived = stats.JointModel(Weibull, diameters[kept], volumes[kept], Cut(0, 0.5)).profile()
    assert (sizes["lambda"].value, sizes["lambda"].ci_high, list(derived)) == (None, None, ["k"])
    assert 0.5 < sizes["lambda"].ci_low < 4
    assert sizes["k"].ci_low < 2.2 < sizes["k"].ci_high


@pytest.mark.parametrize(
    "sample",
    [
        Sample.exact([2.0] * 30),
        Sample.exact(np.linspace(0.01, 1, 50) ** 0.3, Cut(0, 1)),
        Sample.binned([0, 1], [1, 2], [5, 5]),
    ],
)
def test_what_the_data_cannot_determine_is_an_error(sample):
    with pytest.raises(FitError):
        stats.fit(Weibull, sample)


def test_sizes_outside_their_cut_are_refused():
    with pytest.raises(ValueError, match="within the cut"):
        Sample.exact(D, Cut(0, 5))


def test_goodness_of_fit_matches_a_parametric_bootstrap():
    sizes = np.random.default_rng(3).gamma(3, size=120)
    law = stats.fit(stats.Lognormal, Sample.exact(sizes)).law
    theirs = scipy.stats.goodness_of_fit(scipy.stats.norm, np.log(sizes), statistic="ad", rng=0)
    statistic, p_value = stats.anderson_darling(law, Sample.exact(sizes))
    assert statistic == pytest.approx(theirs.statistic, rel=0.02)  # SciPy's σ divides by n - 1
    assert p_value == pytest.approx(theirs.pvalue, abs=0.01)


def test_goodness_of_fit_is_uniform_under_a_true_truncated_law():
    random = np.random.default_rng(0)
    samples = (Sample.exact(sizes[sizes < 8], Cut(0, 8)) for sizes in 4.5 * random.weibull(1.8, (150, 100)))
    p_values = [stats.anderson_darling(stats.fit(Weibull, each).law, each)[1] for each in samples]
    assert scipy.stats.kstest(p_values, "uniform").pvalue > 0.05


def test_agreement():
    found = stats.agreement([11, 24.2, 30], [10, 20, 30])
    assert (found.bias_percent, found.high_percent) == pytest.approx((10, 100 * (1.1**2.959964 - 1)))
