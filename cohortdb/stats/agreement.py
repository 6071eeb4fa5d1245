"""How well two measurements of the same tumours agree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cohortdb.stats.optimise import Z_95


@dataclass(frozen=True)
class Agreement:
    """Bias and 95% limits of agreement, in percent of the reference."""

    n: int
    bias_percent: float
    low_percent: float
    high_percent: float


def agreement(values: ArrayLike, references: ArrayLike) -> Agreement:
    """Bland and Altman's method on log ratios, since the differences grow with the size."""
    ratios = np.log(np.asarray(values, dtype=float) / np.asarray(references, dtype=float))
    logs = ratios.mean() + Z_95 * ratios.std(ddof=1) * np.array([0, -1, 1])
    return Agreement(len(ratios), *(100 * np.expm1(logs)).tolist())
