"""Distributions of size, and fits of them."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from cohortdb import stats
from cohortdb.errors import FitError
from cohortdb.stats import Cut, Sample, VolumeLaw, Weibull
from tests.stats.examples import DIAMETERS_CM, WEIBULL, formula, optimum


def test_weibull_formulas():
    assert WEIBULL.pdf(3) == formula(0.178592)
    assert WEIBULL.cdf(3) == formula(0.382445)
    assert WEIBULL.mean() == formula(4.00179)
    assert WEIBULL.quantile(0.5) == formula(3.67098)


def test_density_under_truncation():
    sample = Sample.exact(DIAMETERS_CM, Cut(1, 10))
    assert sample.expected_density(WEIBULL, np.array([3.0])) == formula([0.193994])


def test_histogram_error_bars():
    histogram = stats.Histogram(edges=[0, 0.5, 1], counts=[25, 125])
    assert histogram.density[0] == formula(0.333333)
    assert histogram.std_errors[0] == formula(0.0666667)


def test_a_histogram_has_fewer_bins_than_the_root_of_n():
    assert len(stats.Histogram.of(Sample.exact(np.arange(1, 101))).counts) == 9


@pytest.mark.parametrize("dtype", ["float64", "Float64", "double[pyarrow]", "object"])
def test_a_series_makes_a_sample(dtype):
    series = pd.Series(DIAMETERS_CM, index=range(50, 40, -1), dtype=dtype)
    assert Sample.exact(series).low.tolist() == DIAMETERS_CM.tolist()


def test_likelihood_of_exact_sizes():
    fit = stats.fit(Weibull, Sample.exact(DIAMETERS_CM))
    assert fit.estimates["lambda"].value == optimum(4.37801)
    assert fit.estimates["k"].value == optimum(2.01171)
    assert fit.estimates["lambda"].std_error == optimum(0.728808)
    assert fit.estimates["k"].std_error == optimum(0.482404)
    assert fit.log_likelihood == optimum(-20.4934)
    covariance = fit.optimum.covariance
    correlation = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    assert correlation == optimum(0.329157)


def test_likelihood_of_truncated_sizes():
    estimates = stats.fit(Weibull, Sample.exact(DIAMETERS_CM, Cut(1, 10))).estimates
    assert estimates["lambda"].value == optimum(4.03805)
    assert estimates["k"].value == optimum(1.53034)


def test_likelihood_of_bins():
    edges = [0, 1, 2, 3, 4, 5, 7, np.inf]
    estimates = stats.fit(Weibull, Sample.binned(edges[:-1], edges[1:], [6, 20, 27, 21, 12, 10, 4])).estimates
    assert estimates["lambda"].value == optimum(3.59126)
    assert estimates["k"].value == optimum(1.94777)
    assert estimates["lambda"].std_error == pytest.approx(0.1992, abs=1e-4)
    assert estimates["k"].std_error == pytest.approx(0.1649, abs=1e-4)


@pytest.mark.parametrize(("weighted", "scale", "shape"), [(True, 3.58137, 2.04363), (False, 3.45072, 2.08725)])
def test_the_papers_histogram_fit(weighted, scale, shape):
    histogram = stats.Histogram(np.arange(9.0), np.array([6.0, 20, 27, 21, 12, 8, 4, 2]))
    estimates = stats.fit_histogram(Weibull, histogram, weighted=weighted)
    assert estimates["lambda"].value == optimum(scale)
    assert estimates["k"].value == optimum(shape)


@pytest.mark.parametrize(
    ("family", "scipy_family"),
    [(Weibull, scipy.stats.weibull_min), (stats.Lognormal, scipy.stats.lognorm), (stats.Gamma, scipy.stats.gamma)],
)
@given(seed=st.integers(0, 1000), shape=st.floats(0.6, 6), scale=st.floats(0.01, 500))
def test_fits_agree_with_scipy(family, scipy_family, seed, shape, scale):
    sizes = scale * np.random.default_rng(seed).weibull(shape, 60)
    fit = stats.fit(family, Sample.exact(sizes))
    reference = scipy_family(*scipy_family.fit(sizes, floc=0))
    assert fit.log_likelihood == pytest.approx(reference.logpdf(sizes).sum(), abs=1e-3)
    assert fit.law.cdf(sizes) == pytest.approx(reference.cdf(sizes), abs=1e-3)
    assert fit.estimates["mean"].value == pytest.approx(reference.mean(), rel=5e-3)


def test_detection_limited_formulas():
    distribution = stats.DetectionLimited(v_bar=3.37, v_c=0.6)
    assert distribution.pdf(2) == formula(0.186214)
    assert distribution.cdf(2) == formula(0.352751)
    assert distribution.mean() == formula(3.87932)


def test_the_detection_limited_fit_recovers_simulated_parameters():
    random = np.random.default_rng(0)
    volumes = random.exponential(3.37, 30_000)
    is_detected = random.random(30_000) < 1 - np.exp(-volumes / 0.6)
    sample = Sample.exact(volumes[is_detected & (volumes < 10)], Cut(0, 10))
    estimates = stats.fit(stats.DetectionLimited, sample).estimates
    assert estimates["v_bar"].value == pytest.approx(3.37, rel=0.06)
    assert estimates["v_c"].value == pytest.approx(0.6, rel=0.06)


def test_tumour_control_probability():
    q = stats.surviving_per_cm3(
        clonogens_per_cm3=1e7, n_fractions=30, fraction_gy=2, alpha_per_gy=0.25, beta_per_gy2=0.025
    )
    assert q == formula(0.152300)
    assert stats.population_tcp([3.37], q) == formula(0.598547)
    assert stats.population_tcp(stats.Exponential(3.37), q) == formula(0.660829)
    assert stats.population_tcp(stats.DetectionLimited(3.37, 0.6), q) == formula(0.613259)
    assert stats.population_tcp(VolumeLaw(2.2).weibull(WEIBULL), q) == formula(0.346630)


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


def test_a_histogram_of_equal_small_sizes_cannot_be_fitted():
    histogram = stats.Histogram.of(Sample.exact([0.1] * 12))  # NumPy's bins start below zero here
    with pytest.raises(FitError, match="three different sizes"):
        stats.fit_histogram(Weibull, histogram)


def test_goodness_of_fit_matches_a_parametric_bootstrap():
    sizes = np.random.default_rng(3).gamma(3, size=120)
    sample = Sample.exact(sizes)
    goodness = stats.anderson_darling(stats.fit(stats.Lognormal, sample).law, sample)
    reference = scipy.stats.goodness_of_fit(scipy.stats.norm, np.log(sizes), statistic="ad", rng=0)
    assert goodness.statistic == pytest.approx(reference.statistic, rel=0.02)  # SciPy's σ divides by n - 1
    assert goodness.p_value == pytest.approx(reference.pvalue, abs=0.01)


def test_p_values_are_uniform_under_a_true_truncated_distribution():
    p_values = []
    for sizes in 4.5 * np.random.default_rng(0).weibull(1.8, (150, 100)):
        sample = Sample.exact(sizes[sizes < 8], Cut(0, 8))
        fit = stats.fit(Weibull, sample)
        p_values.append(stats.anderson_darling(fit.law, sample).p_value)
    assert scipy.stats.kstest(p_values, "uniform").pvalue > 0.05


def test_agreement():
    agreement = stats.agreement([11, 24.2, 30], [10, 20, 30])
    assert agreement.bias_percent == pytest.approx(10)
    assert agreement.high_percent == pytest.approx(100 * (1.1**2.959964 - 1))
