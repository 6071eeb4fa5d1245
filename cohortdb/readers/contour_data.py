"""Contour Data text to coordinates, a whole structure at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cohortdb.errors import InputError
from cohortdb.geometry.outline import Floats, Ints, Outline
from cohortdb.readers.elements import Item, raw_value
from cohortdb.readers.limits import MAX_CONTOURS, MAX_COORDINATE_MM, MAX_POINTS

_TYPE, _COUNT, _DATA = 0x30060042, 0x30060046, 0x30060050
_SHORTEST_POINT = 6  # bytes
_FLAG_OF_TYPE = {b"POINT": "points", b"OPEN_PLANAR": "open_contour", b"OPEN_NONPLANAR": "open_contour"}
_CLOSED_TYPES = {b"CLOSED_PLANAR", b"CLOSEDPLANAR_XOR"}


def check_count(body: bytes, contours: list[Item]) -> None:
    """Refuses more contours or points than the limits, before any is converted."""
    if len(contours) > MAX_CONTOURS:
        raise InputError(f"it has more than the limit of {MAX_CONTOURS:,} contours")
    if len(body) > MAX_POINTS * _SHORTEST_POINT and body.count(b"\\") > 3 * MAX_POINTS:
        raise InputError(f"it has more than the limit of {MAX_POINTS:,} contour points")


def read_outline(body: bytes, contours: list[Item], roi_number: int) -> tuple[Outline, set[str]]:
    """The closed contours among these items, and flags for the others."""
    texts, stated, kinds = [], [], set()
    for contour in contours:
        kind = raw_value(body, contour, _TYPE).upper()
        kinds.add(kind)
        if kind not in _FLAG_OF_TYPE:
            text = raw_value(body, contour, _DATA).removesuffix(b"\\")
            digits = raw_value(body, contour, _COUNT)
            count = int(digits) if digits.isdigit() else 0
            if text:
                texts.append(text)
                stated.append(count)
            elif count > 2:
                raise _missing_points(roi_number)
    flags = {_FLAG_OF_TYPE.get(kind, "assumed_closed") for kind in kinds - _CLOSED_TYPES}
    if not texts:
        return Outline.of([]), flags
    values, n_values = _numbers(texts, roi_number)
    # Some writers count values rather than points, or count a closing point that they leave out.
    if (n_values % 3).any() or ((n_values // 3 + 1 < stated) & (n_values != stated)).any():
        raise _missing_points(roi_number)
    return Outline(values.reshape(-1, 3), n_values // 3), flags


def _missing_points(roi_number: int) -> InputError:
    return InputError(f"a contour of ROI {roi_number} has lost some of its coordinates. Export it again")


def _numbers(texts: list[bytes], roi_number: int) -> tuple[Floats, Ints]:
    """All the numbers, and how many each text holds. Arrow buffers are used directly: `pa.array` imports pandas."""
    ends = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    joined = b"".join(texts)
    strings = pa.StringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(joined))
    lists = pc.split_pattern(strings, "\\")
    words = pc.ascii_trim_whitespace(lists.values) if b" " in joined else lists.values
    try:
        values = np.frombuffer(pc.cast(words, pa.float64()).buffers()[1], dtype=np.float64, count=len(words))
    except (pa.ArrowInvalid, UnicodeDecodeError):
        raise InputError(f"ROI {roi_number} has a coordinate that is not a number. Export it again") from None
    if not -MAX_COORDINATE_MM <= values.min() <= values.max() <= MAX_COORDINATE_MM:
        raise InputError(f"ROI {roi_number} has a coordinate that is not finite, or is over 100 m from the origin")
    offsets = np.frombuffer(lists.buffers()[1], dtype=np.int32, count=len(texts) + 1)
    return values, np.diff(offsets).astype(np.int64)
