"""Converting the text of Contour Data to coordinates, a whole structure at a time."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortdb.errors import InputError
from cohortdb.flags import Flag
from cohortdb.geometry.outline import Floats, Ints, Outline
from cohortdb.readers import tags
from cohortdb.readers.elements import Item, raw_value
from cohortdb.readers.limits import MAX_CONTOURS, MAX_COORDINATE_MM, MAX_POINTS

_VALUES_PER_POINT = 3
_SHORTEST_POINT_BYTES = 6
"""Three digits, each with its separator."""
_FEWEST_POLYGON_POINTS = 3

_POINT_TYPE = b"POINT"
_OPEN_TYPES = {b"OPEN_PLANAR", b"OPEN_NONPLANAR"}
_XOR_TYPE = b"CLOSEDPLANAR_XOR"
_CLOSED_TYPES = {b"CLOSED_PLANAR", _XOR_TYPE}
_SKIPPED_TYPES = {_POINT_TYPE, *_OPEN_TYPES}


@dataclass(frozen=True)
class FlaggedOutline:
    """A structure's closed contours, with flags for its contours of any other type."""

    outline: Outline
    flags: frozenset[Flag]
    is_xor: bool


def check_count(body: bytes, n_contours: int) -> None:
    """Refuse a file with more contours or points than the limits, before any is converted."""
    if n_contours > MAX_CONTOURS:
        raise InputError(f"it has more than the limit of {MAX_CONTOURS:,} contours")
    if len(body) <= MAX_POINTS * _SHORTEST_POINT_BYTES:  # too small to be worth counting
        return
    n_separators = body.count(b"\\")
    if n_separators > _VALUES_PER_POINT * MAX_POINTS:
        raise InputError(f"it has more than the limit of {MAX_POINTS:,} contour points")


def read_outline(body: bytes, contours: list[Item], roi_number: int) -> FlaggedOutline:
    """Read the items of one structure's Contour Sequence. Points and open contours are skipped."""
    geometric_types = set()
    texts = []
    stated_counts = []
    for contour in contours:
        geometric_type = raw_value(body, contour, tags.CONTOUR_GEOMETRIC_TYPE).upper()
        geometric_types.add(geometric_type)
        if geometric_type in _SKIPPED_TYPES:
            continue
        text = raw_value(body, contour, tags.CONTOUR_DATA).removesuffix(b"\\")
        digits = raw_value(body, contour, tags.NUMBER_OF_CONTOUR_POINTS)
        stated_count = int(digits) if digits.isdigit() else 0
        if text:
            texts.append(text)
            stated_counts.append(stated_count)
        elif stated_count >= _FEWEST_POLYGON_POINTS:
            raise _lost_coordinates(roi_number)

    flags = frozenset(map(_flag_of_type, geometric_types - _CLOSED_TYPES))
    is_xor = geometric_types - _SKIPPED_TYPES == {_XOR_TYPE}
    return FlaggedOutline(_parse_outline(texts, stated_counts, roi_number), flags, is_xor)


def _flag_of_type(geometric_type: bytes) -> Flag:
    if geometric_type == _POINT_TYPE:
        return Flag.POINTS
    if geometric_type in _OPEN_TYPES:
        return Flag.OPEN_CONTOUR
    return Flag.ASSUMED_CLOSED


def _parse_outline(texts: list[bytes], stated_counts: list[int], roi_number: int) -> Outline:
    """Convert one text for each contour, and check it against the number of points that the file states."""
    if not texts:
        return Outline.of([])
    joined = b"".join(texts)
    words_by_contour = pc.split_pattern(_as_strings(joined, texts), "\\")
    words = words_by_contour.values
    if b" " in joined:
        words = pc.ascii_trim_whitespace(words)
    coordinates_mm = _parse_coordinates(words, roi_number)

    n_values = _list_lengths(words_by_contour)
    n_points = n_values // _VALUES_PER_POINT
    has_partial_point = n_values % _VALUES_PER_POINT != 0
    # Some writers count a closing point that they leave out. Others count values rather than points.
    has_too_few_points = (n_points + 1 < stated_counts) & (n_values != stated_counts)
    if has_partial_point.any() or has_too_few_points.any():
        raise _lost_coordinates(roi_number)
    return Outline(coordinates_mm.reshape(-1, _VALUES_PER_POINT), n_points)


def _lost_coordinates(roi_number: int) -> InputError:
    return InputError(f"a contour of ROI {roi_number} has missing coordinates. Export it again")


# The functions below use Arrow's buffers directly, because its usual conversions import pandas, which is slow.


def _as_strings(joined: bytes, texts: list[bytes]) -> pa.StringArray:
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(joined))


def _parse_coordinates(words: pa.StringArray, roi_number: int) -> Floats:
    try:
        numbers = pc.cast(words, pa.float64())
    except (pa.ArrowInvalid, UnicodeDecodeError):
        raise InputError(f"ROI {roi_number} has a coordinate that is not a number. Export it again") from None
    _, value_buffer = numbers.buffers()
    coordinates_mm = np.frombuffer(value_buffer, dtype=np.float64, count=len(words))
    if not -MAX_COORDINATE_MM <= coordinates_mm.min() <= coordinates_mm.max() <= MAX_COORDINATE_MM:
        raise InputError(f"ROI {roi_number} has a coordinate that is not finite, or is over 100 m from the origin")
    return coordinates_mm


def _list_lengths(lists: pa.ListArray) -> Ints:
    offset_buffer = lists.buffers()[1]
    offsets = np.frombuffer(offset_buffer, dtype=np.int32, count=len(lists) + 1)
    return np.diff(offsets).astype(np.int64)
