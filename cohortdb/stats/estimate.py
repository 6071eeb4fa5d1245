"""An estimated value with its uncertainty, and how it is written."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

Z_95 = 1.959964
"""A 95% interval reaches this many standard errors to each side."""

LARGEST_LOG_ERROR = 2.5
"""Above this standard error of ln x, x is undetermined: its 95% interval would span a factor of 18,000."""

# Numbers outside this range are written with an exponent.
_SMALLEST_PLAIN_NUMBER = 1e-4
_LARGEST_PLAIN_NUMBER = 1e7

# An interval narrower than this share of its upper end gets one more digit.
_NARROW_INTERVAL = 0.05

_SMALLEST_P_VALUE = 0.001


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and 95% interval. What the data do not give is None."""

    value: float | None
    std_error: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    """For an effect such as a ratio: of the test that there is none."""

    @classmethod
    def normal(cls, value: float, std_error: float, z: float = Z_95) -> Self:
        """Make an estimate with the interval value ± z × std_error."""
        half_width = z * std_error
        return cls(float(value), float(std_error), float(value - half_width), float(value + half_width))

    @classmethod
    def from_log(cls, log_value: float, log_error: float) -> Self:
        """Make an estimate of x from ln x and the standard error of ln x.

        The interval is symmetric on the log scale. The estimate has no value if the error is unknown or too large.
        """
        if math.isnan(log_error) or log_error > LARGEST_LOG_ERROR:
            return cls(None)
        value = float(np.exp(log_value))
        if log_error == 0:
            return cls(value)
        factor = float(np.exp(Z_95 * log_error))
        return cls(value, value * float(log_error), value / factor, value * factor)

    @property
    def interval_text(self) -> str:
        """The uncertainty in words: "2.07 to 3.15", "over 2.07", "under 3.15", "± 0.27" or nothing."""
        if self.ci_low is not None and self.ci_high is not None:
            is_narrow = self.ci_high - self.ci_low < _NARROW_INTERVAL * abs(self.ci_high)
            digits = 4 if is_narrow else 3
            return f"{significant(self.ci_low, digits)} to {significant(self.ci_high, digits)}"
        if self.ci_low is not None:
            return f"over {significant(self.ci_low, digits=3)}"
        if self.ci_high is not None:
            return f"under {significant(self.ci_high, digits=3)}"
        if self.std_error:
            return f"± {significant(self.std_error, digits=2)}"
        return ""

    def __str__(self) -> str:
        """Write the value and its uncertainty, such as "2.552 (2.07 to 3.15)"."""
        if self.value is None:
            return self.interval_text
        value_text = significant(self.value)
        if self.ci_low is not None or self.ci_high is not None:
            return f"{value_text} ({self.interval_text})"
        if self.std_error:
            return f"{value_text} {self.interval_text}"
        return value_text


def significant(value: float, digits: int = 4) -> str:
    """Write a number to so many significant digits, with an exponent only if it is very small or very large."""
    if not _SMALLEST_PLAIN_NUMBER <= abs(value) < _LARGEST_PLAIN_NUMBER:
        return f"{value:.{digits - 1}g}"
    exponent = math.floor(math.log10(abs(value)))
    decimals = max(digits - 1 - exponent, 0)
    return f"{value:.{decimals}f}"


def p_value_text(p_value: float | None) -> str:
    """Write a p-value, such as "0.032" or "< 0.001"."""
    if p_value is None:
        return ""
    if p_value < _SMALLEST_P_VALUE:
        return f"< {_SMALLEST_P_VALUE}"
    return significant(p_value, digits=2)


def p_clause(p_value: float) -> str:
    """Write a p-value for a sentence, such as "p = 0.032" or "p < 0.001"."""
    sign = "" if p_value < _SMALLEST_P_VALUE else "= "
    return f"p {sign}{p_value_text(p_value)}"
