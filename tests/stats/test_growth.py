"""The growth model, and both fits of it."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.integrate
import scipy.stats

from cohortdb import stats
from cohortdb.stats import Cut, Draws, GrowthModel, Sample
from cohortdb.stats.families import detection_probability
from tests.stats.examples import DIAMETERS_CM, formula

MODEL = GrowthModel()
EDGES_CM = np.array([0.0, 1, 2, 3, 4, 6, 8, 10, 15])

# The paper's values.
R = 0.36
V_C_CM3 = 0.6
LATENCY_Y = 18.0


def incidence_rate(age_y):
    """Compute Eq. 15 as it is written."""
    a = 3.243e-9
    b = MODEL.incidence.b
    c = MODEL.incidence.c
    return a / b * np.expm1(b * age_y) * np.exp(-c * age_y**2)


def test_the_density_of_onset():
    assert MODEL.incidence.pdf(60) == formula(0.0164025)
    assert MODEL.incidence.pdf(70) == formula(0.0257732)


def test_the_density_of_onset_is_the_normalised_incidence_rate():
    assert incidence_rate(60) == formula(0.00237251)
    total, _ = scipy.integrate.quad(incidence_rate, 0, 250)
    assert MODEL.incidence.pdf(60) == formula(incidence_rate(60) / total)


def test_power_law_growth():
    assert MODEL.volume_cm3(18, R) == formula(10.0917)
    assert MODEL.time_y(10, R) == formula(17.9453)


def test_exponential_growth():
    model = replace(MODEL, alpha=1)
    assert model.time_y(10, R) == formula(63.9607)
    assert model.volume_cm3(63.960696, R) == formula(10)


def test_doubling_time():
    time_y = MODEL.time_y(stats.VolumeLaw(2.2).volume_cm3(3), R)
    step_y = 0.001
    volume_ratio = MODEL.volume_cm3(time_y + step_y / 2, R) / MODEL.volume_cm3(time_y - step_y / 2, R)
    assert step_y / np.log2(volume_ratio) == formula(3.47332)


def test_detection():
    assert detection_probability(1, V_C_CM3) == formula(0.811124)


def test_latency():
    assert MODEL.latency_y(Sample.exact(DIAMETERS_CM), R) == formula(17.5979)


def test_the_detected_diameters():
    share_detected = MODEL.masses(np.linspace(0, 30, 301), R, V_C_CM3, LATENCY_Y).sum()
    assert share_detected == formula(0.419550)
    share_near_3_cm = MODEL.masses(np.array([2.9995, 3.0005]), R, V_C_CM3, LATENCY_Y)[0]
    assert share_near_3_cm / 0.001 / share_detected == formula(0.172485)
    assert stats.mean_diameter_cm(MODEL, R, V_C_CM3, LATENCY_Y, Cut(0, 25)) == formula(3.69856)


@pytest.mark.parametrize(
    ("sigma_m", "total", "shares"),
    [
        (0, 0.418616, (0.0745636, 0.223452, 0.199282, 0.149712, 0.189226, 0.0940737, 0.0429293, 0.0267611)),
        (0.2, 0.416723, (0.0749022, 0.225000, 0.199983, 0.149084, 0.185296, 0.0909777, 0.0427914, 0.0319650)),
    ],
)
def test_the_exact_form_and_the_simulation_that_converges_to_it(sigma_m, total, shares):
    model = replace(MODEL, sigma_m=sigma_m)
    masses = model.masses(EDGES_CM, R, V_C_CM3, LATENCY_Y)
    assert masses.sum() == formula(total)
    assert masses / masses.sum() == formula(shares)

    n = 2_000_000
    tumours = Draws.seeded(model, n, seed=0).tumours(R, V_C_CM3, LATENCY_Y)
    counts, _ = np.histogram(tumours["max_diameter_cm"], EDGES_CM)
    observed = np.append(counts, n - counts.sum())
    expected = n * np.append(masses, 1 - masses.sum())
    assert scipy.stats.chisquare(observed, expected).pvalue > 0.01


def simulate(n_draws):
    """Simulate diameters at the paper's r and V_C, with the latency that they themselves imply."""
    draws = Draws.seeded(MODEL, n_draws, seed=99)
    latency_y = LATENCY_Y
    for _ in range(12):
        diameters = draws.tumours(R, V_C_CM3, latency_y)["max_diameter_cm"]
        sample = Sample.exact(diameters[diameters < 15.25], Cut(0, 15.25))
        latency_y = MODEL.latency_y(sample, R)
    return sample


@pytest.fixture(scope="module")
def simulated():
    return simulate(100_000)


@pytest.mark.parametrize("start", [(0.5, 1.0), (0.2, 0.2), (1.0, 1.0), (0.3, 3.0)])
def test_both_fits_give_back_the_papers_values(simulated, start):
    exact = stats.fit_growth(MODEL, simulated, start)
    assert exact.r.ci_low < R < exact.r.ci_high
    assert exact.point == pytest.approx((R, V_C_CM3), rel=0.05)

    by_simulation = stats.fit_growth_by_simulation(MODEL, simulated, start)
    assert by_simulation.r.value == pytest.approx(R, abs=0.04)  # the paper's own errors
    assert by_simulation.v_c.value == pytest.approx(V_C_CM3, abs=0.15)
    assert 0.003 < by_simulation.r.std_error < 0.03
