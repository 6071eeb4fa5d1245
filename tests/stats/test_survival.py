"""Kaplan-Meier curves, the log-rank test and Cox's model, against statsmodels and published results."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

from cohortdb import stats
from cohortdb.errors import FitError

# Freireich's leukaemia trial, in weeks. A negative time is censored.
TREATED = [6, 6, 6, -6, 7, -9, 10, -10, -11, 13, 16, -17, -19, -20, 22, 23, -25, -32, -32, -34, -35]
PLACEBO = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]


def signed(times):
    return stats.SurvivalTimes.of(np.abs(times), np.array(times) > 0)


@pytest.fixture(scope="module")
def grouped():
    """Rows of 1 to 6 like cases with heavily tied times, and the same with a row for each case."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"x": random.normal(size=60), "age": random.normal(2000, 9, 60), "n": random.integers(1, 7, 60)}
    )
    rows["time"] = np.floor(random.exponential(4 * np.exp(-0.5 * rows.x)))
    rows["event"] = random.random(60) < 0.7
    rows["group"] = np.digitize(rows.x, [-0.2, 0.1])
    return stats.SurvivalTimes.of(rows.time, rows.event, rows.n), rows, rows.loc[rows.index.repeat(rows.n)]


def test_the_leukaemia_trial_gives_its_textbook_results():
    treated = signed(TREATED).life_table()
    assert treated.survival[treated.n_events > 0] == pytest.approx(
        [0.857, 0.807, 0.753, 0.69, 0.627, 0.538, 0.448], abs=5e-4
    )
    assert treated.at_risk([0, 6, 6.5, 35, 36]).tolist() == [21, 21, 17, 1, 0]
    assert treated.median() == stats.Estimate(23, None, 13, None)
    placebo = signed(PLACEBO).life_table()
    assert placebo.median() == stats.Estimate(8, None, 4, 11)
    assert stats.log_rank([treated, placebo]).chi_square == pytest.approx(16.79, abs=0.005)
    ratio = stats.fit_cox(signed(TREATED + PLACEBO), np.repeat([[0.0], [1.0]], 21, axis=0)).hazard_ratio
    assert np.log(ratio.value) == pytest.approx(1.572, abs=5e-4)
    assert ratio.std_error / ratio.value == pytest.approx(0.412, abs=5e-4)


def test_without_censoring_the_median_is_the_usual_one():
    assert signed([1, 2, 4, 9]).life_table().median().value == 3
    assert signed([1, -2, -4, -9]).life_table().median().value is None


def test_a_row_of_several_cases_gives_what_statsmodels_gives_for_separate_rows(grouped):
    cases, rows, single = grouped
    assert (single.time == 0).sum() > 10
    expected = PHReg(single.time, single[["x", "age"]] - [0, 2000], single.event, ties="efron").fit()
    ratio = stats.fit_cox(cases, rows[["x", "age"]].to_numpy()).hazard_ratio
    assert np.log([ratio.ci_low, ratio.ci_high]) == pytest.approx(expected.conf_int()[0], rel=1e-4)
    assert ratio.p_value == pytest.approx(expected.pvalues[0], rel=1e-2)

    table = cases.life_table()
    assert table.survival[table.n_events > 0] == pytest.approx(SurvfuncRight(single.time, single.event).surv_prob)
    test = stats.log_rank([cases.where((rows.group == group).to_numpy()).life_table() for group in range(3)])
    assert (test.chi_square, test.p_value) == pytest.approx(survdiff(single.time, single.event, single.group))


def test_a_small_log_rank_test_has_the_p_value_of_all_permutations():
    times = np.array([1, 2, 2, -3, 4, 5, 6, 7, 8, 9, 10])

    def chi_square(chosen):
        return survdiff(np.abs(times), times > 0, np.isin(np.arange(11), chosen))[0]

    observed = chi_square([0, 1, 5])
    exact = np.mean([chi_square(chosen) >= observed - 1e-9 for chosen in combinations(range(11), 3)])
    test = stats.log_rank([signed(times[[0, 1, 5]]).life_table(), signed(np.delete(times, [0, 1, 5])).life_table()])
    assert test.p_value == pytest.approx(exact, abs=0.01)


def test_an_adjustment_without_events_leaves_the_ratio_of_the_others(grouped):
    cases, rows, single = grouped
    is_spared = ~rows.event & (rows.index < 20)
    others = single[~is_spared[single.index].to_numpy()]
    expected = PHReg(others.time, others[["x"]], others.event, ties="efron").fit()
    ratio = stats.fit_cox(cases, np.column_stack([rows.x, is_spared])).hazard_ratio
    assert np.log([ratio.ci_low, ratio.ci_high]) == pytest.approx(expected.conf_int()[0], rel=1e-4)


@pytest.mark.parametrize(
    ("n", "columns", "reason"),
    [
        (9, [np.cos], "at least 10 events"),
        (14, [np.cos, np.sin, np.tan], "3 terms need at least 15 events"),
        (20, [np.ones_like], "same value"),
        (20, [np.cos, np.cos], "is determined by"),
        (20, [np.log], "in order of size"),
        (20, [lambda times: times > 10], "in order of size"),
        (20, [np.cos, np.negative], "determine|converge|in order of size"),
    ],
)
def test_a_ratio_that_the_data_cannot_give_is_refused(n, columns, reason):
    times = np.arange(1.0, n + 1)
    with pytest.raises(FitError, match=reason):
        stats.fit_cox(signed(times), np.column_stack([column(times) for column in columns]).astype(float))


def test_an_effect_that_ends_is_called_not_proportional():
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 1))
    steady = random.exponential(np.exp(-0.5 * x[:, 0]))
    ending = np.where(steady < 0.6, steady, 0.6 + random.exponential(size=2000))
    assert not stats.fit_cox(signed(steady), x).is_clearly_not_proportional
    fit = stats.fit_cox(signed(ending), x)
    assert fit.is_clearly_not_proportional
    assert np.log(fit.early_over_late.value) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("n", [5, 7, 23, 400])
def test_each_batch_has_five_events_and_five_at_risk(n):
    random = np.random.default_rng(n)
    table = stats.SurvivalTimes.of(random.integers(0, 60, n), random.random(n) < 0.8).life_table()
    ends = table.batch_ends(5)
    n_events = np.diff(np.cumsum(table.n_events)[ends], prepend=0)
    assert ((n_events >= 5) | (n_events == 0)).all()
    assert (table.n_at_risk[ends] >= 5).all()
    assert table.n_events[table.n_at_risk >= 5].sum() - n_events.sum() < 5
