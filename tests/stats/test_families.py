"""A family is declared once, by its class."""

from dataclasses import dataclass, fields

import numpy as np
import pytest
import scipy.stats
from scipy import special

from cohortdb import CohortDBError, stats
from cohortdb.stats import FAMILIES, Estimate, Family, Parameter, Sample


@pytest.fixture
def log_logistic():
    """A new family, which exists only during one test."""

    @dataclass(frozen=True)
    class LogLogistic(Family):
        name = "log_logistic"
        label = "log-logistic"
        parameters = (
            Parameter("median", "median", has_size_unit=True),
            Parameter("shape", "shape", has_size_unit=False),
        )

        median: stats.Real
        shape: stats.Real

        def log_pdf(self, x):
            log_odds = self.shape * np.log(x / self.median)
            return np.log(self.shape / x) + log_odds - 2 * np.logaddexp(0, log_odds)

        def cdf(self, x):
            with np.errstate(divide="ignore"):
                return special.expit(self.shape * np.log(x / self.median))

        def mean(self):
            return np.where(self.shape > 1, self.median / np.sinc(1 / self.shape), np.inf)

        @classmethod
        def guess(cls, mean_log, sd_log):
            return cls(np.exp(mean_log), np.pi / np.sqrt(3) / sd_log)

    yield LogLogistic
    del FAMILIES[LogLogistic.name]


def test_the_families_are_in_order_of_definition():
    assert list(FAMILIES) == ["weibull", "lognormal", "gamma", "exponential", "detection_limited"]


def test_the_exponentials_are_not_fitted_to_diameters():
    assert stats.families_for_diameters() == (stats.Weibull, stats.Lognormal, stats.Gamma)


@pytest.mark.parametrize("family", FAMILIES.values())
def test_a_change_of_unit_scales_only_the_parameters_that_have_one(family):
    assert len(family.parameters) == len(fields(family))
    sizes = np.random.default_rng(0).gamma(1.5, size=500)
    in_cm = stats.fit(family, Sample.exact(sizes)).estimates
    in_mm = stats.fit(family, Sample.exact(10 * sizes)).estimates
    for parameter in family.parameters:
        factor = 10 if parameter.has_size_unit else 1
        assert in_mm[parameter.name].value == pytest.approx(factor * in_cm[parameter.name].value, rel=1e-3)


def test_defining_a_family_registers_it(log_logistic):
    assert FAMILIES["log_logistic"] is log_logistic
    assert stats.families_for_diameters()[-1] is log_logistic


@pytest.mark.filterwarnings("error")
def test_a_new_family_can_be_fitted_and_tested(log_logistic):
    sizes = scipy.stats.fisk(3, scale=4).rvs(300, random_state=0)
    shape, _, median = scipy.stats.fisk.fit(sizes, floc=0)
    fit = stats.fit(log_logistic, Sample.exact(sizes))
    assert fit.estimates["median"].value == pytest.approx(median, rel=1e-3)
    assert fit.estimates["shape"].value == pytest.approx(shape, rel=1e-3)
    assert fit.estimates["mean"].value == pytest.approx(scipy.stats.fisk.mean(shape, scale=median), rel=1e-3)
    assert stats.anderson_darling(fit.law, Sample.exact(sizes)).p_value > 0.05


@pytest.mark.filterwarnings("error")
def test_an_infinite_mean_has_no_value(log_logistic):
    sizes = scipy.stats.fisk(0.7, scale=4).rvs(300, random_state=0)
    assert stats.fit(log_logistic, Sample.exact(sizes)).estimates["mean"] == Estimate(None)


def test_a_family_needs_a_name():
    with pytest.raises(CohortDBError, match="must set `name`"):

        class Nameless(stats.Weibull):
            pass


def test_a_family_cannot_take_the_name_of_another():
    with pytest.raises(CohortDBError, match="has the name 'weibull' already"):

        class Copy(stats.Weibull):
            name = "weibull"
            label = "copy"
            parameters = stats.Weibull.parameters

    assert FAMILIES["weibull"] is stats.Weibull
