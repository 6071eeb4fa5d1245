"""Heaped sizes, few sizes, and what fits predict beyond their limits."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from cohortdb import stats
from cohortdb.errors import BadValueError
from cohortdb.stats import Cut, Sample, Weibull
from cohortdb.stats.beyond_limits import Extrapolation, Side

TRUE_MM = scipy.stats.weibull_min(1.8, scale=45)
SIZES_MM = np.arange(1, 401)
WEIGHTS = (0.5, 0.3, 0.2)


def expected_counts(weights=WEIGHTS, true_mm=TRUE_MM, n=16_000):
    """Give the expected number of cases that are recorded as each of SIZES_MM."""
    shares = np.zeros(len(SIZES_MM))
    for grid, weight in zip((1, 5, 10), weights, strict=True):
        low = np.where(grid == SIZES_MM, 0, SIZES_MM - grid / 2)
        shares += weight * (SIZES_MM % grid == 0) * (true_mm.sf(low) - true_mm.sf(SIZES_MM + grid / 2))
    return n * shares


def recorded(from_mm, to_mm, counts, smallest_mm=1, largest_mm=np.inf):
    """Make the sample of a table's rows that lie within the limits."""
    is_admitted = (from_mm >= smallest_mm) & (to_mm <= largest_mm)
    low_cm = np.where(from_mm == 1, 0, from_mm - 0.5) / 10
    cut = Cut(0 if smallest_mm == 1 else (smallest_mm - 0.5) / 10, (largest_mm + 0.5) / 10)
    return Sample.binned(low_cm, (to_mm + 0.5) / 10, counts * is_admitted, cut)


def real_table(real_data, name, **limits):
    table = pd.read_csv(real_data / f"seer/size_tables/{name}.csv")
    return recorded(*table.to_numpy().T, **limits)


@pytest.mark.parametrize("weights", [WEIGHTS, (1, 0, 0), (0.6, 0.4, 0), (0, 0.5, 0.5), (0, 0, 1)])
@pytest.mark.parametrize("limits", [{}, {"smallest_mm": 10}, {"largest_mm": 50}, {"smallest_mm": 13, "largest_mm": 77}])
def test_heaped_sizes_give_back_their_law_and_weights(weights, limits):
    fit = stats.fit_heaped(Weibull, recorded(SIZES_MM, SIZES_MM, expected_counts(weights), **limits))
    assert [fit.law.shape, fit.law.scale] == pytest.approx([1.8, 4.5], rel=1e-3)
    assert list(fit.weights.values()) == pytest.approx(weights, abs=1e-3)


def test_heaps_at_a_limit_bias_the_plain_fit():
    # The expected values are means over simulated cohorts, so they carry some noise.
    from_10_mm = recorded(SIZES_MM, SIZES_MM, expected_counts(), smallest_mm=10)
    to_50_mm = recorded(SIZES_MM, SIZES_MM, expected_counts(), largest_mm=50)
    assert stats.fit(Weibull, from_10_mm).law.shape == pytest.approx(1.712, abs=0.005)
    assert stats.fit(Weibull, to_50_mm).law.scale == pytest.approx(5.16, abs=0.03)


@pytest.mark.parametrize(("limits", "name", "truth"), [((10, np.inf), "k", 1.8), ((1, 50), "lambda", 4.5)])
def test_the_intervals_of_heaped_and_cut_sizes_cover(limits, name, truth):
    n_covered = 0
    for counts in np.random.default_rng(0).poisson(expected_counts(), (100, len(SIZES_MM))):
        estimate = stats.fit_heaped(Weibull, recorded(SIZES_MM, SIZES_MM, counts, *limits)).estimates[name]
        n_covered += estimate.ci_low < truth < estimate.ci_high
    assert 90 <= n_covered <= 99


@pytest.mark.parametrize(
    ("family", "true_mm"),
    [(stats.Lognormal, scipy.stats.lognorm(0.6, scale=27)), (stats.Gamma, scipy.stats.gamma(3, scale=10))],
)
def test_single_millimetres_mix_with_a_coarse_table_and_range_codes(family, true_mm):
    counts = expected_counts(true_mm=true_mm)
    listing = recorded(SIZES_MM, SIZES_MM, counts, smallest_mm=10)
    table = recorded(SIZES_MM[::10], SIZES_MM[9::10], counts.reshape(-1, 10).sum(axis=1), smallest_mm=11)
    edges_cm = np.array([1, 2, 3, 4, 5, np.inf])
    codes = Sample.binned(edges_cm[:-1], edges_cm[1:], 9000 * np.diff(true_mm.cdf(10 * edges_cm)), Cut(1, np.inf))
    mixed = Sample(*np.hstack([list(vars(sample).values()) for sample in (listing, table, codes)]))
    fit = stats.fit_heaped(family, mixed)
    assert fit.law.cdf(edges_cm) == pytest.approx(true_mm.cdf(10 * edges_cm), abs=1e-4)
    assert list(fit.weights.values()) == pytest.approx(WEIGHTS, abs=1e-3)


@pytest.mark.parametrize("sample", [Sample.exact([1, 1.5, 2]), recorded(SIZES_MM[::5], SIZES_MM[4::5], 1)])
def test_heaping_needs_single_millimetres(sample):
    assert not stats.shows_heaping(sample)
    with pytest.raises(BadValueError, match="single millimetres"):
        stats.fit_heaped(Weibull, sample)


@pytest.mark.parametrize(
    ("name", "k_and_lambda", "weights"),
    [("nsclc_resected", [1.7603, 3.5395], [0.662, 0.338, 0]), ("liver_hcc", [1.5761, 6.7393], [0.705, 0.162, 0.133])],
)
def test_heaping_in_real_tables(real_data, name, k_and_lambda, weights):
    fit = stats.fit_heaped(Weibull, real_table(real_data, name))
    assert [fit.law.shape, fit.law.scale] == pytest.approx(k_and_lambda, abs=1e-4)
    assert list(fit.weights.values()) == pytest.approx(weights, abs=5e-4)


def test_no_model_of_heaping_rescues_a_wrong_distribution(real_data):
    sample = real_table(real_data, "nsclc_resected", smallest_mm=10)
    plain = stats.fit(Weibull, sample).law
    assert plain.shape == pytest.approx(1.375, abs=5e-4)
    assert plain.cdf(1) == pytest.approx(0.20, abs=0.005)
    contradiction = Extrapolation.of_sample(Weibull, sample).contradiction(sample.n, {Side.BELOW: 16_181 - sample.n})
    assert contradiction.predicted_share > 4 * contradiction.true_share


@pytest.mark.parametrize(
    ("n", "factor", "is_contradicted"),
    [(16_000, 1, False), (1e6, 1.2, False), (16_000, 2, True), (16_000, 0.5, True), (60, 2, False), (16_000, 0, False)],
)
def test_a_contradiction_exceeds_both_chance_and_a_quarter(n, factor, is_contradicted):
    counts = expected_counts(n=n)
    sample = recorded(SIZES_MM, SIZES_MM, counts, smallest_mm=10)
    n_removed = {Side.BELOW: factor * counts[:9].sum()}
    contradiction = Extrapolation.of_sample(Weibull, sample).contradiction(sample.n, n_removed)
    assert (contradiction is not None) == is_contradicted
    if is_contradicted:
        assert contradiction.predicted_share == pytest.approx(counts[:9].sum() / n, rel=1e-3)


def test_the_corrected_k_of_ten_sizes_is_unbiased_and_its_interval_covers():
    cohorts = np.random.default_rng(0).weibull(2.2, (400, 10))
    shapes = [stats.fit_weibull_unbiased(Sample.exact(sizes)).estimates["k"] for sizes in cohorts]
    assert np.mean([k.value for k in shapes]) == pytest.approx(2.2, rel=0.04)
    assert 0.92 <= np.mean([k.ci_low < 2.2 < k.ci_high for k in shapes]) <= 0.98


def test_the_bias_under_a_cut_is_not_known():
    with pytest.raises(BadValueError, match="no truncation"):
        stats.fit_weibull_unbiased(Sample.exact([1, 2, 3, 5], Cut(0, 8)))
