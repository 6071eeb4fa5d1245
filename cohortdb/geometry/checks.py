"""Checking the arguments that a user gives to `geometry`. Each message says what to give instead."""

import math
from collections.abc import Mapping
from enum import StrEnum
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cohortdb.errors import BadValueError

ChoiceT = TypeVar("ChoiceT", bound=StrEnum)

_GIVE_CONTOURS = "Give a list with one (n, 3) array of x, y and z in mm for each contour."
_GIVE_POINTS = "Give one array of shape (n, 2) or (n, 3), with a row for each point."


def checked_contours(contours: object) -> list[NDArray[np.float64]]:
    """Convert each contour to an (n, 3) array of finite numbers. Skip the contours that have no points."""
    if not np.iterable(contours) or isinstance(contours, str | bytes | Mapping):
        raise BadValueError(f"contours cannot be of type {type(contours).__name__}. {_GIVE_CONTOURS}")
    arrays = []
    for index, contour in enumerate(contours):
        name = f"contours[{index}]"
        array = _checked_coordinates(name, contour, _GIVE_CONTOURS)
        if array.size == 0:
            continue
        if array.shape == (3,):
            raise BadValueError(f"{name} is one point. {_GIVE_CONTOURS} For a single contour, write [contour].")
        if array.ndim != 2 or array.shape[1] != 3:
            raise BadValueError(f"{name} has shape {array.shape}. {_GIVE_CONTOURS}")
        arrays.append(array)
    return arrays


def require_points(points_mm: NDArray[np.float64]) -> None:
    """Refuse a structure whose contours have no points at all."""
    if len(points_mm) == 0:
        raise BadValueError(f"contours has no points. {_GIVE_CONTOURS}")


def checked_points(points: object) -> NDArray[np.float64]:
    """Convert points to an (n, 2) or (n, 3) array of finite numbers, with at least one row."""
    array = _checked_coordinates("points", points, _GIVE_POINTS)
    if array.size == 0:
        raise BadValueError(f"points is empty. {_GIVE_POINTS}")
    if array.ndim != 2 or array.shape[1] not in (2, 3):
        raise BadValueError(f"points has shape {array.shape}. {_GIVE_POINTS}")
    return array


def checked_spacing(spacing_mm: object) -> float:
    """Convert a slice spacing to a finite number above 0."""
    number = _as_floats(spacing_mm)
    if number is None or number.ndim != 0 or not 0 < number < math.inf:
        raise BadValueError(f"spacing_mm cannot be {spacing_mm!r}. Give one number above 0, or leave it out.")
    return float(number)


def checked_choice(name: str, text: str, choices: type[ChoiceT]) -> ChoiceT:
    """Convert text to the member of an enum that has this value."""
    try:
        return choices(text)
    except ValueError:
        listed = " or ".join(f"'{choice}'" for choice in choices)
        raise BadValueError(f"{name} cannot be {text!r}. Give {listed}.") from None


def _checked_coordinates(name: str, values: object, advice: str) -> NDArray[np.float64]:
    array = _as_floats(values)
    if array is None:
        raise BadValueError(f"{name} must contain only numbers, in rows of equal length. {advice}")
    if not np.isfinite(array).all():
        raise BadValueError(f"{name} has a value that is missing (NaN) or infinite. Give only finite coordinates.")
    return array


def _as_floats(values: object) -> NDArray[np.float64] | None:
    """Convert real numbers to an array. Return None for anything else, even for text such as "1.5"."""
    try:
        array = np.asarray(values)
        if _holds_numbers(array):
            return array.astype(float, copy=False)
    except (TypeError, ValueError):
        pass
    return None


def _holds_numbers(array: NDArray[np.generic]) -> bool:
    if array.dtype == object:  # such as a DataFrame with nullable columns
        return not any(isinstance(value, str | bytes) for value in array.flat)
    return array.dtype.kind in "iuf"  # signed integers, unsigned integers or floats
