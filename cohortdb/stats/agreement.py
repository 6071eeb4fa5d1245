"""How well two measurements of the same tumours agree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cohortdb.errors import BadValueError
from cohortdb.stats.checks import as_sizes, check_same_length
from cohortdb.stats.estimate import Z_95


@dataclass(frozen=True)
class Agreement:
    """Bias and 95% limits of agreement, in percent of the reference."""

    n: int
    bias_percent: float
    low_percent: float
    high_percent: float


def agreement(values: ArrayLike, references: ArrayLike) -> Agreement:
    """Compare two measurements of each tumour by Bland and Altman's method.

    The method is applied to log ratios, because the differences grow with the size.
    """
    values = as_sizes("values", values)
    references = as_sizes("references", references)
    check_same_length(values=values, references=references)
    if len(values) < 2:
        raise BadValueError("Limits of agreement need at least two tumours. Give more sizes.")
    log_ratios = np.log(values / references)
    bias = log_ratios.mean()
    half_width = Z_95 * log_ratios.std(ddof=1)
    return Agreement(
        n=len(log_ratios),
        bias_percent=_percent(bias),
        low_percent=_percent(bias - half_width),
        high_percent=_percent(bias + half_width),
    )


def _percent(log_ratio: float) -> float:
    return float(100 * np.expm1(log_ratio))
