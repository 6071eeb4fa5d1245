"""The members' own distribution, which needs no fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats

from cohortdb import stats


def size_table(real_data, name, more_rows=()):
    table = pd.read_csv(real_data / f"seer/size_tables/{name}.csv")
    low_cm = np.where(table.from_mm == 1, 0, table.from_mm - 0.5) / 10
    rows = [*zip(low_cm, (table.to_mm + 0.5) / 10, table["count"], strict=True), *more_rows]
    return stats.Sample.binned(*np.transpose(rows))


def test_overlapping_rows_give_turnbulls_estimate(real_data):
    coarse = [(0, 1, 50), (1, 2, 200), (2, 3, 150), (3, 4, 100), (4, 5, 50), (5, np.inf, 100)]
    sample = size_table(real_data, "breast_node_positive", coarse)
    diameters = stats.ModelFree.of(sample)
    shares = diameters.cdf(np.array([1.25, 1.75, 2.75, 4.25, 5.25]))
    assert shares == pytest.approx([0.12624, 0.29225, 0.58673, 0.79920, 0.86605], abs=1e-5)
    assert sample.count @ np.log(diameters.holds @ diameters.mass) == pytest.approx(-16489.591, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "expected_cm"),
    [
        ("nsclc_resected", [1.784, 2.605, 3.945]),
        ("breast_node_positive", [1.623, 2.413, 3.794]),
        ("liver_hcc", [2.927, 4.811, 8.068]),
    ],
)
def test_quartiles_are_read_between_the_heaps_and_have_no_interval(real_data, name, expected_cm):
    estimates = stats.observed(size_table(real_data, name))
    quartiles = [estimates[name] for name in ("q1", "median", "q3")]
    assert [quartile.value for quartile in quartiles] == pytest.approx(expected_cm, abs=6e-4)
    assert not any(quartile.interval_text for quartile in quartiles)


def test_the_error_allows_for_what_a_coarse_row_hides():
    # 100 cases are only known to lie in the first two cells. So p1 = p12 × r, of two independent binomial shares.
    diameters = stats.ModelFree.of(stats.Sample.binned([0, 1, 0, 2], [1, 2, 2, 3], [30, 70, 100, 200]))
    in_first_cell = (diameters.nodes < 1).astype(float)
    assert diameters.average(in_first_cell) == pytest.approx(0.5 * 0.3)
    variance = 0.3**2 * 0.5 * 0.5 / 400 + 0.5**2 * 0.3 * 0.7 / 100
    assert diameters.std_error(in_first_cell) == pytest.approx(np.sqrt(variance))


def test_an_open_top_gives_only_bounds():
    sample = stats.Sample.binned([0, 2, 4, 9], [2, 4, np.inf, 10], [20, 40, 39, 1])
    estimates = stats.observed(sample)
    assert estimates["median"].value == pytest.approx(3.5)
    assert estimates["q3"] == stats.Estimate(None, ci_low=4)
    assert estimates["mean"].value is None
    assert estimates["mean"].ci_low == pytest.approx(0.4 * 2 + 0.39 * 4 + 0.01 * 9)
    assert stats.observed_cdf(sample, [1, 4, 5]) == pytest.approx([0.1, 0.6, np.nan], nan_ok=True)


def test_a_few_exact_sizes_have_values_but_no_intervals():
    sample = stats.Sample.exact([8, 1, 4, 2])
    estimates = stats.observed(sample)
    expected = {"mean": 3.75, "geometric_mean": 8**0.5, "q1": 1.75, "median": 3, "q3": 5}
    assert {name: estimate.value for name, estimate in estimates.items()} == pytest.approx(expected)
    assert not any(estimate.interval_text for estimate in estimates.values())
    assert stats.observed_cdf(sample, [0.5, 2, 9]) == pytest.approx([0, 0.5, 1])
    assert stats.observed(stats.Sample.exact([3]))["median"].value == 3


def test_intervals_of_exact_sizes_match_the_textbook():
    sizes = np.exp(np.random.default_rng(0).normal(size=30))
    estimates = stats.observed(stats.Sample.exact(sizes))
    expected = np.exp(scipy_stats.ttest_1samp(np.log(sizes), 0).confidence_interval())
    assert [estimates["geometric_mean"].ci_low, estimates["geometric_mean"].ci_high] == pytest.approx(expected)
    # Of 30 sizes, the 10th to the 21st cover the median 95.7% of the time, and the 11th to the 20th 90.1%.
    ranked = np.sort(sizes)
    assert ranked[9] < estimates["median"].ci_low < ranked[10]
    assert ranked[19] < estimates["median"].ci_high < ranked[20]


def test_copies_of_a_patients_tumour_do_not_narrow_an_interval():
    sizes = np.exp(np.random.default_rng(1).normal(size=1000))
    once = stats.observed(stats.Sample.exact(sizes))
    copied = stats.observed(stats.Sample.exact(np.repeat(sizes, 4)), patients=np.repeat(np.arange(1000), 4))
    for name, estimate in once.items():
        assert copied[name].ci_low == pytest.approx(estimate.ci_low, rel=0.03)
        assert copied[name].ci_high == pytest.approx(estimate.ci_high, rel=0.03)
