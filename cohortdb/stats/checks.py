"""Checks of what a user passes in. Each raises `BadValueError`, and `name` is the argument that its message names."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from cohortdb.errors import BadValueError
from cohortdb.stats.arrays import Floats, Real


def check_type(name: str, value: object, wanted: type, advice: str) -> None:
    """Refuse a value that is not of the wanted type. `advice` is a sentence that says how to get one."""
    if not isinstance(value, wanted):
        raise BadValueError(f"`{name}` must be of type {wanted.__name__}, but it is {kind_of(value)}. {advice}")


def kind_of(value: object) -> str:
    """Say what kind of thing a value is, for an error message."""
    if value is None:
        return "None"
    if isinstance(value, str):
        return "text"
    if isinstance(value, type):
        return f"the class {value.__name__}"
    return f"of type {type(value).__name__}"


def is_from_numpy(value: object) -> bool:
    """Tell whether a value is a NumPy array or scalar.

    Models do not check such parameters, because an optimiser must be free to try values that overflow.
    """
    return isinstance(value, (np.ndarray, np.generic))


def as_floats(name: str, values: object) -> Floats:
    """Convert a number, list, array or Series to an array. Missing values become NaN."""
    try:
        array = np.asarray(values)
        if _holds_numbers(array):
            return np.asarray(array, dtype=float)
    except (TypeError, ValueError):
        pass
    raise BadValueError(
        f"`{name}` must contain only numbers. Convert text with pandas.to_numeric, and leave out missing values."
    )


def as_known(name: str, values: object) -> Floats:
    """Convert to an array of numbers of which none is missing."""
    numbers = as_floats(name, values)
    if np.isnan(numbers).any():
        raise BadValueError(f"`{name}` has a missing value (NaN or None). Give a number, or leave that row out.")
    return numbers


def as_not_negative(name: str, values: object) -> Floats:
    """Convert to an array of numbers that are zero or more."""
    numbers = as_known(name, values)
    if (numbers < 0).any():
        raise BadValueError(f"`{name}` cannot be negative. Correct the value {numbers.min():g}.")
    return numbers


def as_positive(name: str, values: object) -> Floats:
    """Convert to an array of finite numbers above zero."""
    numbers = as_known(name, values)
    wrong = numbers[(numbers <= 0) | np.isinf(numbers)]
    if wrong.size:
        raise BadValueError(f"`{name}` must be positive and finite. Correct the value {wrong[0]:g}.")
    return numbers


def as_sizes(name: str, values: object) -> Floats:
    """Convert to one column of positive sizes."""
    sizes = as_positive(name, values)
    check_column(name, sizes)
    return sizes


def number_labels(name: str, values: object, n: int) -> NDArray[np.intp]:
    """Convert a column of n labels to numbers from 0, in the order in which the labels first appear."""
    labels = np.asarray(values, dtype=object)
    if labels.shape != (n,):
        raise BadValueError(f"`{name}` must be one column of {n} labels. Give one for each size, in the same order.")
    number_of: dict[object, int] = {}
    numbers = []
    for label in labels:
        if not _is_label(label):
            raise BadValueError(f"`{name}` contains {label!r}. Give a text or a number for each size.")
        if label not in number_of:
            number_of[label] = len(number_of)
        numbers.append(number_of[label])
    return np.array(numbers, dtype=np.intp)


def check_column(name: str, numbers: Floats) -> None:
    """Refuse a single number, a table and an empty list."""
    if numbers.ndim != 1:
        raise BadValueError(f"`{name}` must be one column of numbers. Give a list, a 1-D array or a Series.")
    if numbers.size == 0:
        raise BadValueError(f"`{name}` is empty. Check the selection that made it.")


def check_same_length(**columns: Floats) -> None:
    """Refuse columns that cannot describe the same tumours."""
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        listing = " and ".join(f"`{name}` has {len(column)}" for name, column in columns.items())
        raise BadValueError(f"The lengths differ: {listing} values. Give one value for each tumour, in the same order.")


def check_broadcast(**arrays: Real) -> None:
    """Refuse arrays whose shapes NumPy cannot combine."""
    try:
        np.broadcast(*arrays.values())
    except ValueError:
        shapes = {name: np.shape(array) for name, array in arrays.items()}
        listing = ", ".join(f"`{name}` {shape}" for name, shape in shapes.items() if shape)
        raise BadValueError(f"The shapes differ: {listing}. Give single numbers, or lists of one length.") from None


def check_whole_number(name: str, value: object, least: int) -> None:
    """Refuse anything but an integer of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise BadValueError(f"`{name}` cannot be {value!r}. Give a whole number (an int) of at least {least}.")


def _is_label(value: object) -> bool:
    if isinstance(value, float):
        return bool(np.isfinite(value))
    return isinstance(value, (str, Integral))


def _holds_numbers(array: Real) -> bool:
    """Rule out text, dates and true-or-false values, which NumPy would convert without complaint."""
    if array.dtype == object:
        return not any(isinstance(value, (str, bytes, bool)) for value in array.flat)
    return array.dtype.kind in "iuf"  # signed integer, unsigned integer or float
