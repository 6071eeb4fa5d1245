"""A user's mistake raises an error that says what to do."""

import numpy as np
import pandas as pd
import pytest

from cohortdb import CohortDBError, stats
from cohortdb.stats import Cut, Estimate, GrowthModel, Histogram, JointModel, Sample, VolumeLaw, Weibull
from tests.stats.examples import DIAMETERS_CM, VOLUMES_CM3, WEIBULL

SAMPLE = Sample.exact(DIAMETERS_CM)
HISTOGRAM = Histogram([0, 1, 2, 3, 4], [5, 9, 7, 2])
MODEL = GrowthModel()
VOLUME_CUT = Cut(0, 100)
START = (0.36, 0.6)
DOSE = {"clonogens_per_cm3": 1e7, "alpha_per_gy": 0.25, "beta_per_gy2": 0.025}


def assert_refused(call, message):
    """Check that a call raises our own error, which is also a ValueError."""
    with pytest.raises(CohortDBError, match=message) as raised:
        call()
    assert isinstance(raised.value, ValueError)


@pytest.mark.parametrize("sizes", [pd.Series(DIAMETERS_CM), DIAMETERS_CM, list(DIAMETERS_CM)])
@pytest.mark.parametrize(
    "function",
    [
        lambda sizes: stats.fit(Weibull, sizes),
        lambda sizes: stats.anderson_darling(WEIBULL, sizes),
        lambda sizes: stats.fit_histogram(Weibull, sizes),
        lambda sizes: stats.fit_growth(MODEL, sizes),
        lambda sizes: stats.fit_growth(MODEL, SAMPLE, uncut=sizes),
        lambda sizes: stats.fit_growth_by_simulation(MODEL, sizes, START),
        lambda sizes: MODEL.latency_y(sizes, 0.36),
        Histogram.of,
        stats.registry_edges_cm,
        stats.fitted_range,
    ],
)
def test_plain_sizes_in_place_of_a_sample(function, sizes):
    assert_refused(lambda: function(sizes), r"Sample\.exact")


@pytest.mark.parametrize(
    ("family", "message"),
    [
        ("weibull", r"stats\.FAMILIES\[name\]"),
        (WEIBULL, "Give Weibull itself"),
        (stats.Scattered, "Choose from Weibull"),
        (stats.Family, "Choose from Weibull"),
    ],
)
@pytest.mark.parametrize(
    "function",
    [
        lambda family: stats.fit(family, SAMPLE),
        lambda family: stats.fit_histogram(family, HISTOGRAM),
        lambda family: JointModel(family, DIAMETERS_CM, VOLUMES_CM3, VOLUME_CUT),
    ],
)
def test_something_else_in_place_of_a_family(function, family, message):
    assert_refused(lambda: function(family), message)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ([1, -2, 3], "Correct the value -2"),
        ([1, 0, 3], "positive"),
        ([1, np.inf, 3], "finite"),
        ([1, np.nan, 3], "missing"),
        ([1, None, 3], "missing"),
        (pd.Series([1, None, 3], dtype="Int64"), "missing"),
        (["1", "2", "3"], "to_numeric"),
        (pd.Series(["1 cm", "2 cm", "3 cm"]), "to_numeric"),
        ([True, True, True], "only numbers"),
        ([], "empty"),
        (pd.DataFrame({"diameter": [1, 2, 3], "volume": [1, 4, 9]}), "one column"),
    ],
)
@pytest.mark.parametrize(
    "function",
    [
        Sample.exact,
        lambda sizes: stats.fit_volume_law(sizes, [1, 2, 3]),
        lambda sizes: stats.fit_volume_law([1, 2, 3], sizes),
        lambda sizes: stats.fit_exponent_linear(sizes, [1, 2, 3]),
        lambda sizes: stats.agreement([1, 2, 3], sizes),
        lambda sizes: stats.population_tcp(sizes, 0.15),
        lambda sizes: JointModel(Weibull, sizes, [1, 2, 3], VOLUME_CUT),
    ],
)
def test_values_that_are_not_sizes(function, sizes, message):
    assert_refused(lambda: function(sizes), message)


@pytest.mark.parametrize(
    "function",
    [
        stats.fit_volume_law,
        stats.fit_exponent_linear,
        stats.agreement,
        lambda x, y: JointModel(Weibull, x, y, VOLUME_CUT),
    ],
)
def test_columns_of_unequal_length(function):
    assert_refused(lambda: function(DIAMETERS_CM, VOLUMES_CM3[:1]), "one value for each tumour")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Sample.exact(DIAMETERS_CM, Cut(0, 5)), "within the truncation limits"),
        (lambda: Sample.exact(DIAMETERS_CM, Cut(10, 0)), "low ≤ high"),
        (lambda: Sample.exact(DIAMETERS_CM, Cut(1, None)), "numpy.inf"),
        (lambda: Sample.exact(DIAMETERS_CM, 10), "Give both limits"),
        (lambda: Sample.binned([0, 1, 2], [1, 2], [5, 5]), "lists of one length"),
        (lambda: Sample.binned([1, 2], [0, 1], [5, 5]), "lower edge first"),
        (lambda: Sample.binned([0, 1], [1, np.nan], [5, 5]), "numpy.inf"),
        (lambda: Sample.binned([0, 1], [1, 2], [5, -5]), "negative"),
        (lambda: Sample.binned([0, 1], [1, 2], [0, 0]), "above zero in some bin"),
        (lambda: Histogram([0, 1, 2], [5, 5, 5]), "one count for each bin"),
        (lambda: Histogram.of(SAMPLE, 10), "rising order"),
        (lambda: stats.fit_histogram(Weibull, HISTOGRAM, fixed={"lamda": 2}), "Did you mean 'lambda'"),
        (lambda: stats.fit_histogram(Weibull, HISTOGRAM, fixed={"lambda": 2, "k": 2}), "at least one"),
        (lambda: Weibull(-4.5, 1.8), "`scale` must be positive"),
        (lambda: Weibull(Estimate(4.5), 1.8), "only numbers"),
        (lambda: WEIBULL.quantile(50), "percentage"),
        (lambda: stats.anderson_darling(stats.fit(Weibull, SAMPLE), SAMPLE), "the `law` of a fit"),
        (lambda: stats.anderson_darling(WEIBULL, Sample.binned([0, 1], [1, 2], [5, 5])), "exact size"),
        (lambda: stats.agreement([1], [1]), "at least two"),
        (lambda: VolumeLaw("2.2"), "only numbers"),
        (lambda: VolumeLaw(2.2).volumes(stats.Gamma(2, 2)), "must be of type Weibull"),
        (lambda: stats.derive_volumes(WEIBULL, VolumeLaw(2.2)), r"result of stats\.fit"),
        (lambda: stats.derive_volumes(stats.fit(stats.Gamma, SAMPLE), VolumeLaw(2.2)), "only from a Weibull fit"),
        (lambda: stats.derive_volumes(stats.fit(Weibull, SAMPLE), 2.2), r"VolumeLaw\(m\)"),
        (lambda: stats.derive_volumes_uncorrelated(4.5, 1.8, 2.2), r"stats\.Estimate"),
        (lambda: JointModel(Weibull, DIAMETERS_CM, VOLUMES_CM3, Cut(0, 50)), "widen `y_cut`"),
        (lambda: JointModel(Weibull, DIAMETERS_CM, VOLUMES_CM3, 100), "Give both limits"),
        (lambda: JointModel(stats.Gamma, DIAMETERS_CM, VOLUMES_CM3, VOLUME_CUT).profile(), r"call fit\(\)"),
        (lambda: stats.population_tcp(stats.fit(Weibull, SAMPLE), 0.15), r"fit\.law"),
        (lambda: stats.population_tcp(WEIBULL, -1), "negative"),
        (lambda: stats.surviving_per_cm3(n_fractions=30, fraction_gy=-2, **DOSE), "negative"),
        (lambda: stats.surviving_per_cm3(n_fractions=[1, 2, 3], fraction_gy=[2, 3], **DOSE), "lists of one length"),
        (lambda: GrowthModel(alpha=2), "between 0 and 1"),
        (lambda: GrowthModel(incidence="breast"), "DEFAULT_INCIDENCE"),
        (lambda: stats.Incidence(0.3, 0), "positive"),
        (lambda: stats.fit_growth(GrowthModel, SAMPLE), r"GrowthModel\(\)"),
        (lambda: stats.fit_growth(MODEL, SAMPLE, start=0.36), "two positive numbers"),
        (lambda: stats.fit_growth_by_simulation(MODEL, SAMPLE, START, n=1e4), "whole number"),
        (lambda: stats.Draws.seeded(MODEL, 100, seed=-1), "at least 0"),
        (lambda: stats.Draws.seeded(MODEL, 100, seed=0).tumours(Estimate(0.36), 0.6, 18), "`point`"),
        (lambda: stats.mean_diameter_cm(MODEL, 0.36, 0.6, 18, Cut()), "finite upper limit"),
    ],
)
def test_other_mistakes(call, message):
    assert_refused(call, message)
