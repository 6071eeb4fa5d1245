from dataclasses import replace

import numpy as np
import pytest
import scipy.stats

from cohortdb import stats
from cohortdb.stats import Cut, Draws, GrowthModel, Sample
from cohortdb.stats.distributions import detected
from cohortdb.stats.growth_fit import mean_diameter_cm
from tests.stats.test_sizes import D, formula

MODEL = GrowthModel()
EDGES = np.array([0.0, 1, 2, 3, 4, 6, 8, 10, 15])


def test_incidence():
    curve = MODEL.incidence
    assert (curve.rate(60, a=3.243e-9), curve.pdf(60), curve.pdf(70)) == formula(0.00237251, 0.0164025, 0.0257732)


def test_growth_law():
    exponential = replace(MODEL, alpha=1)
    assert (MODEL.volume_cm3(18, 0.36), MODEL.time_y(10, 0.36), exponential.time_y(10, 0.36)) == formula(
        10.0917, 17.9453, 63.9607
    )
    assert (exponential.volume_cm3(63.960696, 0.36),) == formula(10)
    doubling = MODEL.doubling_time_y(stats.VolumeLaw(2.2).volume_cm3(3), 0.36)
    assert (detected(1, 0.6), doubling, MODEL.latency_y(Sample.exact(D), 0.36)) == formula(0.811124, 3.47332, 17.5979)


def test_share_found_mean_and_density():
    found = MODEL.masses(np.linspace(0, 30, 301), 0.36, 0.6, 18).sum()
    density = MODEL.masses(np.array([2.9995, 3.0005]), 0.36, 0.6, 18)[0] / 0.001 / found
    assert (found, mean_diameter_cm(MODEL, 0.36, 0.6, 18, Cut(0, 25)), density) == formula(0.419550, 3.69856, 0.172485)


@pytest.mark.parametrize(
    ("sigma_m", "total", "shares"),
    [
        (0, 0.418616, (0.0745636, 0.223452, 0.199282, 0.149712, 0.189226, 0.0940737, 0.0429293, 0.0267611)),
        (0.2, 0.416723, (0.0749022, 0.225000, 0.199983, 0.149084, 0.185296, 0.0909777, 0.0427914, 0.0319650)),
    ],
)
def test_the_exact_form_and_the_simulation_that_converges_to_it(sigma_m, total, shares):
    model = replace(MODEL, sigma_m=sigma_m)
    masses = model.masses(EDGES, 0.36, 0.6, 18)
    assert (masses.sum(), *masses / masses.sum()) == formula(total, *shares)
    n = 2_000_000
    counts = np.histogram(Draws.seeded(model, n, 0).tumours(0.36, 0.6, 18)["max_diameter_cm"], EDGES)[0]
    assert scipy.stats.chisquare([*counts, n - counts.sum()], n * np.r_[masses, 1 - masses.sum()]).pvalue > 0.01


def simulate(n_draws):
    """Diameters at the paper's r and V_C, with the latency that they themselves imply."""
    draws, latency_y = Draws.seeded(MODEL, n_draws, 99), 18.0
    for _ in range(12):
        diameters = draws.tumours(0.36, 0.6, latency_y)["max_diameter_cm"]
        sample = Sample.exact(diameters[diameters < 15.25], Cut(0, 15.25))
        latency_y = MODEL.latency_y(sample, 0.36)
    return sample


@pytest.fixture(scope="module")
def simulated():
    return simulate(100_000)


@pytest.mark.parametrize("start", [(0.5, 1.0), (0.2, 0.2), (1.0, 1.0), (0.3, 3.0)])
def test_both_fits_give_back_the_papers_values(simulated, start):
    exact = stats.fit_growth(MODEL, simulated, start)
    assert exact.r.ci_low < 0.36 < exact.r.ci_high
    assert exact.point == pytest.approx((0.36, 0.6), rel=0.05)
    by_simulation = stats.fit_growth_by_simulation(MODEL, simulated, start)
    assert by_simulation.r.value == pytest.approx(0.36, abs=0.04)  # the paper's own errors
    assert by_simulation.v_c.value == pytest.approx(0.6, abs=0.15)
    assert 0.003 < by_simulation.r.std_error < 0.03
