"""Volumes and tumour control from the members' own diameters. Quadrature and simulation gave the figures."""

import numpy as np
import pandas as pd
import pytest

from cohortdb import CohortDBError, stats
from tests.stats.test_observed import size_table

Q_50_GY = 1e7 * np.exp(-15)
Q_60_GY = 1e7 * np.exp(-18)


def numbers(estimate):
    return [estimate.value, estimate.ci_low, estimate.ci_high]


@pytest.mark.parametrize(
    ("name", "mean_cm3", "controls"),
    [
        ("nsclc_resected", [9.799, 9.567, 10.04], [0.0269, 0.4817]),
        ("breast_node_positive", [9.987, 9.459, 10.54], [0.0433, 0.5143]),
        ("liver_hcc", [44.10, 43.10, 45.13], [0.0086, 0.2313]),
        ("nasopharynx", [12.59, 12.07, 13.12], [0.0133, 0.3186]),
        ("nsclc_n2_age_70_74", [19.89, 18.28, 21.66], [0.0156, 0.3246]),
    ],
)
def test_a_bare_exponent(real_data, name, mean_cm3, controls):
    volumes = stats.ModelFreeVolumes.of(size_table(real_data, name), stats.VolumeLaw(2.2))
    assert numbers(volumes.mean_estimate()) == pytest.approx(mean_cm3, rel=5e-4)
    assert [volumes.tcp_estimate(q).value for q in (Q_50_GY, Q_60_GY)] == pytest.approx(controls, abs=6e-5)
    assert not volumes.quantile_estimate(0.5).interval_text  # it depends on the heaps


@pytest.mark.parametrize(
    ("name", "mean_cm3", "median_cm3", "top_cm3", "control"),
    [
        ("nsclc_resected", 12.99, [4.516, 4.419, 4.615], 52.89, [0.4721, 0.4677, 0.4765]),
        ("breast_node_positive", 13.28, [3.825, 3.652, 4.007], 56.97, [0.5032, 0.4941, 0.5124]),
        ("liver_hcc", 60.04, [17.73, 17.22, 18.25], 261.6, [0.2353, 0.2312, 0.2394]),
        ("nasopharynx", 16.66, [9.100, 8.687, 9.533], 57.28, [0.3233, 0.3126, 0.3341]),
        ("nsclc_n2_age_70_74", 26.67, [9.639, 8.734, 10.64], 107.2, [0.3252, 0.3079, 0.3424]),
    ],
)
def test_a_law_with_scatter(real_data, name, mean_cm3, median_cm3, top_cm3, control):
    volumes = stats.ModelFreeVolumes.of(size_table(real_data, name), stats.VolumeLaw(2.2375, sigma=0.6628))
    assert [volumes.mean(), volumes.quantile(0.95)] == pytest.approx([mean_cm3, top_cm3], rel=5e-4)
    assert numbers(volumes.quantile_estimate(0.5)) == pytest.approx(median_cm3, rel=5e-4)
    assert numbers(volumes.tcp_estimate(Q_60_GY)) == pytest.approx(control, abs=6e-5)


@pytest.fixture
def lung1(real_data):
    sizes = pd.read_csv(real_data / "lung1/single_gtv_sizes.csv")
    return sizes.max_diameter_mm.to_numpy() / 10, sizes.volume_cm3.to_numpy()


@pytest.mark.parametrize(
    ("free_prefactor", "mean_cm3", "median_cm3"),
    [(False, [12.99, 11.32, 14.92], [4.516, 4.203, 4.852]), (True, [11.41, 9.857, 13.21], [2.984, 2.316, 3.844])],
)
def test_the_error_of_a_fitted_law_is_carried(real_data, lung1, free_prefactor, mean_cm3, median_cm3):
    law = stats.fit_volume_law(*lung1, free_prefactor=free_prefactor)
    estimates = stats.ModelFreeVolumes.of(size_table(real_data, "nsclc_resected"), law).estimates()
    assert numbers(estimates["mean"]) == pytest.approx(mean_cm3, rel=1e-3)
    assert numbers(estimates["median"]) == pytest.approx(median_cm3, rel=1e-3)


def test_a_free_prefactor_predicts_small_tumours_better_but_does_not_extrapolate(lung1):
    diameters_cm, volumes_cm3 = lung1
    is_small = diameters_cm <= 5
    small = stats.Sample.exact(diameters_cm[is_small])
    means_cm3 = []
    for lends in (np.ones_like(is_small), ~is_small):
        for is_free in (False, True):
            law = stats.fit_volume_law(diameters_cm[lends], volumes_cm3[lends], free_prefactor=is_free)
            means_cm3.append(stats.ModelFreeVolumes.of(small, law).mean())
    assert means_cm3 == pytest.approx([10.90, 8.172, 11.95, 11.77], rel=1e-3)
    assert stats.ModelFreeVolumes.measured(volumes_cm3[is_small]).mean() == pytest.approx(6.883, rel=1e-3)


@pytest.mark.parametrize(
    ("diameter", "expected_law", "ratios"),
    [
        ("max_diameter_mm", [2.756, 0.715, 0.252], [0.60, 0.54]),
        ("max_in_plane_diameter_mm", [2.801, 0.899, 0.242], [0.80, 0.75]),
    ],
)
def test_the_in_plane_law_suits_recorded_kidney_sizes_better(real_data, diameter, expected_law, ratios):
    folder = real_data / "masks/kits19"
    tumours = pd.read_csv(folder / "largest_tumour.csv").merge(pd.read_csv(folder / "clinical.csv"))
    law = stats.fit_volume_law(tumours[diameter] / 10, tumours.volume_cm3, free_prefactor=True)
    assert [law.m, law.kappa, law.sigma] == pytest.approx(expected_law, abs=1e-3)
    recorded = stats.Sample.exact(tumours.radiographic_size)
    typical = np.exp(np.mean(np.log(law.volume_cm3(recorded.low) / tumours.volume_cm3)))
    mean = stats.ModelFreeVolumes.of(recorded, law).mean() / tumours.volume_cm3.mean()
    assert [typical, mean] == pytest.approx(ratios, abs=0.006)


def test_an_open_top_gives_only_bounds():
    # With V = d, the closed half is uniform from 0 to 2.
    sample = stats.Sample.binned([0, 2], [2, np.inf], [500, 500])
    volumes = stats.ModelFreeVolumes.of(sample, stats.VolumeLaw(1, kappa=1 / stats.SPHERE))
    estimates = volumes.estimates()
    assert numbers(estimates["mean"]) == [None, pytest.approx(1), None]
    assert numbers(estimates["q3"]) == [None, pytest.approx(2), None]
    assert volumes.quantile([0.25, 0.75]) == pytest.approx([1, np.nan], nan_ok=True)
    with pytest.raises(CohortDBError, match=r"over 1\.00 cm³"):
        volumes.mean()
    assert volumes.tcp_estimate(5).value == pytest.approx((1 - np.exp(-10)) / 20, abs=1e-4)
    control = volumes.tcp_estimate(0.5)
    assert control.value is None
    assert control.ci_low < (1 - np.exp(-1)) / 2 < (1 - np.exp(-1)) / 2 + np.exp(-1) / 2 < control.ci_high


def test_scatter_about_one_diameter_is_lognormal():
    volumes = stats.ModelFreeVolumes.of(stats.Sample.exact([2.0]), stats.VolumeLaw(3, sigma=0.5))
    expected = stats.Lognormal(8 * stats.SPHERE, 0.5)
    sizes_cm3 = np.array([1.0, 4.0, 9.0])
    assert volumes.cdf(sizes_cm3) == pytest.approx(expected.cdf(sizes_cm3))
    assert volumes.pdf(sizes_cm3) == pytest.approx(expected.pdf(sizes_cm3))
    assert volumes.tcp_estimate(0.3).value == pytest.approx(stats.population_tcp(expected, 0.3))
