"""How estimates are written."""

import pytest

from cohortdb.stats import Estimate
from cohortdb.stats.estimate import significant


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (2.5, "2.500"),
        (-0.0123456, "-0.01235"),
        (123456.7, "123457"),
        (0, "0"),
        (1.234e-5, "1.23e-05"),
        (1.234e7, "1.23e+07"),
    ],
)
def test_significant_digits(value, text):
    assert significant(value) == text


@pytest.mark.parametrize(
    ("estimate", "interval_text", "text"),
    [
        (Estimate(2.5523, 0.27, 2.071, 3.149), "2.07 to 3.15", "2.552 (2.07 to 3.15)"),
        (Estimate(2.5523, 0.01, 2.5327, 2.5719), "2.533 to 2.572", "2.552 (2.533 to 2.572)"),
        (Estimate(2.5523, 0.27, ci_high=3.149), "under 3.15", "2.552 (under 3.15)"),
        (Estimate(None, ci_low=2.071), "over 2.07", "over 2.07"),
        (Estimate(2.5523, 0.271), "± 0.27", "2.552 ± 0.27"),
        (Estimate(2.5523), "", "2.552"),
        (Estimate(None), "", ""),
    ],
)
def test_an_estimate_as_text(estimate, interval_text, text):
    assert estimate.interval_text == interval_text
    assert str(estimate) == text
