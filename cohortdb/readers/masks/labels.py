"""Telling labels from the grey values of an image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cohortdb.errors import InputError, NotAMaskError
from cohortdb.geometry.outline import Floats
from cohortdb.readers import limits
from cohortdb.readers.masks.runs import Stretches

_LARGEST_LABEL = 2**31 - 1
_FLOAT_ROUNDING = 1e-5
_LARGEST_SCALING_ERROR = 0.02

# An image has many values, and most of its runs are thin and lie between two others.
_FEWEST_VALUES_OF_IMAGE = 9
_THIN_RUN_VOXELS = 2
_SHARE_OF_THIN_RUNS_IN_IMAGE = 0.5
_RUNS_TO_JUDGE_A_PART = 50_000
_RUNS_TO_JUDGE_THE_WHOLE = 200


def not_a_mask(sign: str) -> NotAMaskError:
    """Make the error for an image."""
    return NotAMaskError(f"it is an image and not a mask, since it has {sign}")


@dataclass(frozen=True)
class Scaling:
    """A voxel's value is its stored number times the slope, plus the intercept."""

    slope: float = 1.0
    intercept: float = 0.0

    def apply(self, stored: NDArray[Any]) -> Floats:
        """Give the values. NaN is background, and a whole number that storing has blurred is made whole again."""
        values = stored.astype(np.float64)
        is_float = stored.dtype.kind == "f"
        if self == Scaling() and not is_float:
            return values
        values = values * self.slope + self.intercept
        values[np.isnan(values)] = 0
        whole = np.rint(values)
        if is_float:
            tolerance = _FLOAT_ROUNDING * np.minimum(np.abs(whole), 1)
        else:
            half_step = abs(self.slope) / 2
            tolerance = np.minimum(half_step + _FLOAT_ROUNDING * np.abs(whole), _LARGEST_SCALING_ERROR)
        return np.where(np.abs(values - whole) <= tolerance, whole, values)


class ImageDetector:
    """Watches the values of a file while it is read, and raises `NotAMaskError` as soon as they show an image."""

    def __init__(self) -> None:
        self._values: set[float] = set()
        self._n_runs = 0
        self._n_thin_runs = 0

    def watch(self, labelled: Stretches) -> None:
        """Take in the next runs whose value is not zero."""
        distinct = set(np.unique(labelled.values).tolist())
        if not distinct <= self._values:
            self._values |= distinct
            self._check_values()

        touches_next = labelled.stops[:-1] == labelled.starts[1:]
        is_between_others = touches_next[:-1] & touches_next[1:]
        is_thin = labelled.stops - labelled.starts <= _THIN_RUN_VOXELS
        self._n_thin_runs += int(np.count_nonzero(is_between_others & is_thin[1:-1]))
        self._n_runs += len(labelled.starts)
        self._check_noise(_RUNS_TO_JUDGE_A_PART)

    def finish(self) -> None:
        """Judge the whole file."""
        self._check_noise(_RUNS_TO_JUDGE_THE_WHOLE)

    def _check_values(self) -> None:
        if min(self._values) < 0:
            raise not_a_mask("negative values")
        if len(self._values) > limits.MAX_LABELS:
            raise not_a_mask(f"more than {limits.MAX_LABELS:,} different values")
        if len(self._values) > 1 and not all(value.is_integer() for value in self._values):
            raise not_a_mask("several values that are not all whole numbers")
        if max(self._values) > _LARGEST_LABEL:
            raise InputError(f"it has a value above the limit of {_LARGEST_LABEL:,} for a label")

    def _check_noise(self, fewest_runs: int) -> None:
        if len(self._values) < _FEWEST_VALUES_OF_IMAGE or self._n_runs < fewest_runs:
            return
        if self._n_thin_runs > _SHARE_OF_THIN_RUNS_IN_IMAGE * self._n_runs:
            raise not_a_mask("values that change from voxel to voxel")


def label_of(value: float) -> int:
    """Give the number of a value's segment. A value that is not whole is the only one in its file."""
    return int(value) if value.is_integer() else 1
