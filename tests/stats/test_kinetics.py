"""Growth between scans, from arrays."""

import numpy as np
import pytest

from cohortdb import stats
from cohortdb.errors import BadValueError, FitError
from cohortdb.stats import Courses, Estimate

LN_2 = np.log(2)


def power_law_courses(alpha, noise=0.0, copies=1):
    """Grow 20 lesions by dV/dt = r V^α, and measure each five times. Copies have the same errors."""
    random = np.random.default_rng(0)
    days = np.arange(5) * 100.0
    first_cm3 = random.uniform(0.5, 2, (20, 1))
    rates = random.uniform(0.002, 0.005, (20, 1))
    volumes_cm3 = first_cm3 * np.exp(rates * days)
    if alpha != 1:
        volumes_cm3 = first_cm3 * (1 + (1 - alpha) * rates * days) ** (1 / (1 - alpha))
    volumes_cm3 *= np.exp(noise * random.normal(size=volumes_cm3.shape))
    lesions = np.repeat(np.arange(20 * copies), 5)
    return Courses.of(lesions, np.tile(days, 20 * copies), np.tile(volumes_cm3.ravel(), copies))


def test_the_rates_are_slopes():
    courses = Courses.of(["b", "a", "b", "a", "c", "c", "c"], [365.25, 0, 0, 10, 1, 2, 4], [8, 4, 1, 2, 0.1, 0.1, 0.1])
    assert courses.rates_per_day() == pytest.approx([3 * LN_2 / 365.25, -LN_2 / 10, 0], abs=0)
    assert courses.r_cm_per_year()[0] == pytest.approx(3)
    with pytest.raises(BadValueError, match="two different days"):
        Courses.of([1, 1], [5, 5], [1, 2])


@pytest.mark.parametrize("alpha", [0, 2 / 3, 1, 1.3])
def test_exact_courses_give_their_exponent(alpha):
    assert stats.fit_growth_exponent(power_law_courses(alpha)).alpha.value == pytest.approx(alpha, abs=1e-4)


def test_copies_within_a_patient_do_not_narrow_the_intervals():
    def widths(copies):
        courses = power_law_courses(2 / 3, noise=0.05, copies=copies)
        patients = np.tile(np.arange(20), copies)
        alpha = stats.fit_growth_exponent(courses, patients).alpha
        rate = stats.median_over_patients(courses.rates_per_day(), patients)
        return alpha.ci_high - alpha.ci_low, rate.ci_high - rate.ci_low

    assert widths(9) == pytest.approx(widths(3), rel=1e-3)


def test_lesions_that_never_change_have_no_exponent():
    with pytest.raises(FitError, match="no best α"):
        stats.fit_growth_exponent(Courses.of(np.repeat(np.arange(12), 3), [0, 10, 30] * 12, [2.0] * 36))


def test_the_interval_of_a_median_is_near_the_binomial_one():
    # For 100 values, the 40th to the 61st hold the median with a probability of 96.5%.
    median = stats.median_over_patients(np.arange(1, 101))
    assert (median.value, median.ci_low, median.ci_high) == pytest.approx((50.5, 40, 61), abs=1.5)
    assert stats.median_over_patients(np.arange(18), np.arange(18) // 2) == Estimate(8.5)


def test_only_growth_has_a_doubling_time():
    assert stats.doubling_time(Estimate(LN_2, None, LN_2 / 2, 2 * LN_2)) == Estimate(1, None, 0.5, 2)
    assert stats.doubling_time(Estimate(LN_2, None, -LN_2, 2 * LN_2)) == Estimate(1, None, 0.5, None)
    assert stats.doubling_time(Estimate(0, None, -LN_2, 2 * LN_2)) == Estimate(None, None, 0.5, None)
    shrinking = Estimate(-LN_2, None, -2 * LN_2, -LN_2 / 2)
    assert stats.doubling_time(shrinking) == Estimate(None)
    assert stats.halving_time(shrinking) == Estimate(1, None, 0.5, 2)
