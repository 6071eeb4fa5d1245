"""Intervals for lesions that share a patient."""

from functools import partial

import numpy as np
import pytest
import scipy.optimize
import scipy.stats

from benchmarks.interval_coverage import DIAMETERS, VOLUME_LAW, covered, simulate, simulate_lesions
from cohortdb import stats
from cohortdb.errors import BadValueError, FitError
from cohortdb.stats import Cut, JointModel, Sample, Weibull

DIAMETERS_CM, VOLUMES_CM3, PATIENTS = simulate_lesions(40, 0.7, np.inf, seed=0)


def test_intervals_cover_the_truth_where_lesions_are_alike():
    cohorts = [covered(partial(simulate_lesions, 25, 0.7), np.inf, seed) for seed in range(400)]
    for name in ("k", "λ", "mean", "m"):
        assert 0.92 <= np.mean([cohort[name] for cohort in cohorts]) <= 0.98, name


def test_the_errors_are_those_of_really_leaving_each_patient_out():
    def values(keep):
        k, _, scale = scipy.stats.weibull_min.fit(DIAMETERS_CM[keep], floc=0)
        m, log_prefactor = np.polyfit(np.log(DIAMETERS_CM[keep]), np.log(VOLUMES_CM3[keep]), 1)
        return np.log(k), np.log(scale), m, log_prefactor

    shifts = np.array([values(np.not_equal(PATIENTS, patient)) for patient in range(40)]) - values(PATIENTS >= 0)
    counts = np.bincount(PATIENTS)
    widening = scipy.stats.t.ppf(0.975, counts.sum() ** 2 / (counts @ counts) - 1) / 1.959964
    expected = widening * np.sqrt(39 / 40 * (shifts**2).sum(axis=0))
    fit = stats.fit(Weibull, Sample.exact(DIAMETERS_CM), PATIENTS).estimates
    law = stats.fit_volume_law(DIAMETERS_CM, VOLUMES_CM3, free_prefactor=True, patients=PATIENTS).estimates
    errors = [estimate.std_error / estimate.value for estimate in (fit["k"], fit["lambda"], law["kappa"])]
    errors.insert(2, law["m"].std_error)
    assert errors == pytest.approx(expected, rel=0.08)


def test_one_lesion_per_patient_changes_nothing():
    sample = Sample.exact(DIAMETERS_CM)
    own_patients = [f"P-{number}" for number in range(sample.n)]
    assert stats.fit(Weibull, sample, own_patients).estimates == stats.fit(Weibull, sample).estimates
    law = partial(stats.fit_volume_law, DIAMETERS_CM, VOLUMES_CM3)
    assert law(patients=own_patients).estimates == law().estimates


@pytest.mark.parametrize("limit_cm3", [60, 6])
def test_copies_of_a_lesion_do_not_narrow_a_profile_interval(limit_cm3):
    admitted = np.flatnonzero(limit_cm3 > VOLUMES_CM3)

    def shape(copies):
        rows = np.tile(admitted, copies)
        model = JointModel(Weibull, DIAMETERS_CM[rows], VOLUMES_CM3[rows], Cut(0, limit_cm3), patients=PATIENTS[rows])
        k = model.profile().diameters["k"]
        return k.ci_low, k.ci_high

    assert shape(3) == pytest.approx(shape(1), rel=1e-3)


def test_a_profile_interval_ends_where_the_likelihood_has_fallen_by_1_92():
    """With a deep cut, the likelihood is nearly flat at large λ. The search must not get stuck there."""
    limit_cm3 = float(VOLUME_LAW.volumes(DIAMETERS).quantile(0.97))
    model = JointModel(Weibull, *simulate(67, limit_cm3, seed=8), Cut(0, limit_cm3))
    best = model.fit().sizes.optimum
    log_k = np.log(model.profile().diameters["k"].ci_low)

    def cost(others):
        return model.cost(np.insert(others, 1, log_k)[:, None, None])[0]

    lowest = scipy.optimize.minimize(cost, np.delete(best.theta, 1), method="Nelder-Mead")
    assert lowest.fun - best.cost == pytest.approx(1.92, abs=0.01)


def test_too_few_patients_and_wrong_labels_are_refused():
    sample = Sample.exact(DIAMETERS_CM)
    with pytest.raises(FitError, match="at least 10 patients"):
        stats.fit(Weibull, sample, PATIENTS % 9)
    with pytest.raises(BadValueError, match="one column"):
        stats.fit(Weibull, sample, PATIENTS[1:])
    with pytest.raises(BadValueError, match="contains None"):
        stats.fit(Weibull, sample, [None] * sample.n)
