"""Kaplan-Meier curves as they are stored: small for any number of cases, and safe to show."""

import math
from itertools import pairwise

import numpy as np

from cohortdb import stats
from cohortdb.analyses.survival.details import Curve
from cohortdb.fitting.keys import Quantity
from cohortdb.stats.estimate import significant

_MOST_STEPS = 400
_MOST_CENSOR_MARKS = 150
_MOST_INTERVALS = 6
_FEWEST_FOR_THIRD_DECIMAL = 2000
_ROUND_STEPS = (1, 2, 5, 10)
_UNITS = {Quantity.DIAMETER: "mm", Quantity.VOLUME: "cm³"}


def curve_of(table: stats.LifeTable, batch_size: int) -> Curve:
    """Give the corners of a curve. With a batch size above 1, it shows nothing of a smaller number of cases."""
    censored_times = table.times[table.n_censored > 0].tolist()
    if batch_size > 1 or len(censored_times) > _MOST_CENSOR_MARKS:
        censored_times = []
    ends = table.batch_ends(batch_size)
    times = table.times[ends]
    survival = table.survival[ends]
    # A step that is too small to see is drawn with the next one.
    is_corner = np.diff(np.floor((1 - survival) * _MOST_STEPS), prepend=0) > 0
    is_corner[-1:] = True
    n_decimals = 4
    if batch_size > 1:  # further digits would tell the exact numbers at risk
        n_decimals = 2 if table.n_at_risk[0] < _FEWEST_FOR_THIRD_DECIMAL else 3
    return Curve(
        times=[0, *times[is_corner].tolist()],
        survival=[1, *survival[is_corner].round(n_decimals).tolist()],
        censored_times=censored_times,
    )


def tick_times(cases: stats.SurvivalTimes) -> list[float]:
    """Choose a few round times, from 0, at which to count those at risk."""
    longest = float(cases.times.max())
    if not longest:
        return [0]
    power = 10.0 ** math.floor(math.log10(longest / _MOST_INTERVALS))
    step = next(factor * power for factor in _ROUND_STEPS if longest < factor * power * (_MOST_INTERVALS + 1))
    return [float(f"{number * step:.6g}") for number in range(int(longest / step) + 1)]


def group_labels(quantity: Quantity, cuts: list[float], *, is_recorded: bool) -> list[str]:
    """Name the groups between the cuts. A registry's sizes are whole millimetres."""
    if not cuts:
        return ["All sizes"]
    unit = _UNITS[quantity]
    texts = [str(math.floor(cut)) if is_recorded else significant(cut, digits=3) for cut in cuts]
    between = [f"Over {low} to {high} {unit}" for low, high in pairwise(texts)]
    return [f"Up to {texts[0]} {unit}", *between, f"Over {texts[-1]} {unit}"]
