"""Ratios of typical size, against closed forms and general-purpose code."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize
from scipy import stats as scipy_stats

from cohortdb import stats
from cohortdb.errors import BadValueError, FitError
from tests.stats.examples import DIAMETERS_CM, VOLUMES_CM3, formula, optimum


def test_two_registry_tables_give_the_ratio_of_survreg(real_data):
    folder = real_data / "seer/size_tables"
    tables = [pd.read_csv(folder / f"{name}.csv") for name in ("nsclc_resected", "nsclc_n2_age_70_74")]
    bins = pd.concat(tables, keys=[0, 1]).query("count > 0")
    low_mm = np.where(bins.from_mm > 1, bins.from_mm - 0.5, 0)
    sample = stats.Sample.binned(low_mm / 10, (bins.to_mm + 0.5) / 10, bins["count"])
    ratio = stats.fit_binned_log_linear(sample, bins.index.get_level_values(0)).ratio(0)
    assert np.log(ratio.value) == pytest.approx(0.32110, abs=5e-6)
    # survreg has no correction for leverage, which adds 1 part in 2n for a group of n.
    assert ratio.std_error / ratio.value == pytest.approx(0.01971 * (1 + 0.5 / tables[1]["count"].sum()), abs=5e-6)
    assert [ratio.value, ratio.ci_low, ratio.ci_high] == pytest.approx([1.379, 1.326, 1.433], abs=5e-4)


def test_coarse_and_open_bins_give_the_maximum_and_the_sandwich_of_numerical_derivatives():
    low = np.tile([0, 1, 2, 4], 3)
    high = np.tile([1, 2, 4, np.inf], 3)
    years = np.repeat([2000, 2001, 2004], 4)
    counts = 1000 * np.array([30, 40, 20, 10, 25, 30, 35, 15, 5, 30, 30, 40])

    def log_masses(theta):
        law = scipy_stats.lognorm(np.exp(theta[2]), scale=np.exp(theta[0] + theta[1] * (years - 2000)))
        return np.log(law.cdf(high) - law.cdf(low))

    def scores(theta):
        return np.array([(log_masses(theta + step) - log_masses(theta - step)) / 2e-4 for step in 1e-4 * np.eye(3)])

    theta = optimize.root(lambda theta: scores(theta) @ counts, [0.5, 0.1, 0]).x
    hessian = np.array([(scores(theta + step) - scores(theta - step)) @ counts / 2e-4 for step in 1e-4 * np.eye(3)])
    influences = np.linalg.solve(hessian, scores(theta))
    ratio = stats.fit_binned_log_linear(stats.Sample.binned(low, high, counts), years).ratio(0)
    assert np.log(ratio.value) == optimum(theta[1])
    assert ratio.std_error / ratio.value == optimum(np.sqrt(influences[1] ** 2 @ counts))


def test_a_small_group_gets_welchs_error_and_about_its_own_degrees_of_freedom():
    sizes = np.r_[DIAMETERS_CM[:5], np.tile(DIAMETERS_CM, 1000)]
    is_small = np.arange(len(sizes)) < 5
    ratio = stats.fit_log_linear(sizes, is_small.astype(int)).ratio(0)
    welch = scipy_stats.ttest_ind(np.log(sizes[is_small]), np.log(sizes[~is_small]), equal_var=False)
    assert np.log(ratio.value) / (ratio.std_error / ratio.value) == formula(welch.statistic)
    assert ratio.p_value == pytest.approx(welch.pvalue, rel=0.02)


def test_shared_patients_get_the_cr2_covariance_of_its_definition():
    random = np.random.default_rng(0)
    patients = random.integers(0, 12, 40)
    design = np.c_[np.ones(40), patients % 2, random.normal(size=40)]
    logs = random.normal(size=40)
    weights = np.linalg.pinv(design)
    residual_maker = np.eye(40) - design @ weights
    expected = np.zeros((3, 3))
    for patient in set(patients):
        own = patients == patient
        inflation = linalg.inv(linalg.sqrtm(residual_maker[np.ix_(own, own)]))
        influence = weights[:, own] @ inflation @ (residual_maker @ logs)[own]
        expected += np.outer(influence, influence)
    assert stats.fit_log_linear(np.exp(logs), design[:, 1:], patients).covariance == formula(expected[1:, 1:])


def test_pairs_give_the_paired_t_test_and_copies_of_a_lesion_add_nothing():
    test = scipy_stats.ttest_rel(np.log(VOLUMES_CM3), np.log(DIAMETERS_CM))
    once = stats.paired_ratio(VOLUMES_CM3, DIAMETERS_CM)
    thrice = stats.paired_ratio(np.tile(VOLUMES_CM3, 3), np.tile(DIAMETERS_CM, 3), np.tile(np.arange(10), 3))
    for ratio in (once, thrice):
        assert ratio.p_value == formula(test.pvalue)
        assert [ratio.ci_low, ratio.ci_high] == formula(np.exp(test.confidence_interval()))
    assert stats.paired_ratio(2 * DIAMETERS_CM, DIAMETERS_CM).ci_low is None


def test_the_overall_test_of_large_groups_is_welchs_and_ignores_the_reference():
    groups = np.arange(3000) % 3
    logs = np.random.default_rng(1).normal(0.05 * groups, 1 + groups)
    first, last = (
        stats.fit_log_linear(np.exp(logs), np.eye(3)[groups][:, others]).overall_test([0, 1])
        for others in ([1, 2], [0, 1])
    )
    assert first.p_value == formula(last.p_value)
    welch = scipy_stats.alexandergovern(*(logs[groups == group] for group in range(3)))
    assert first.p_value == pytest.approx(welch.pvalue, rel=0.01)


def test_what_the_data_cannot_determine_is_refused():
    fit = stats.fit_log_linear(DIAMETERS_CM, np.c_[np.arange(10) % 2, np.arange(10) == 0].astype(float))
    assert fit.ratio(0).ci_low
    with pytest.raises(FitError, match="single patient"):
        fit.ratio(1)
    small_or_large = stats.Sample.binned([0, 2, 0, 2], [2, np.inf, 2, np.inf], [30, 20, 20, 30])
    with pytest.raises(FitError, match="too coarse"):
        stats.fit_binned_log_linear(small_or_large, [0, 0, 1, 1])
    with pytest.raises(BadValueError, match="10 rows"):
        stats.fit_log_linear(DIAMETERS_CM, [0, 1])
