"""A strict walk over the framing of a DICOM data set (PS3.5 section 7).

pydicom forgives a truncated file, which would then pass as a smaller tumour, and it spends most of an ingest
building an object for each contour. This checks every length and finds the contours; pydicom decodes the rest.
"""

import struct
from typing import Any

from cohortdb.errors import InputError

Item = dict[int, Any]
"""By tag: a list of items for a sequence that was entered, otherwise the slice of the bytes holding the value."""

MAX_NESTING = 32

_NOTHING = slice(0)
_UNDEFINED = 0xFFFFFFFF
_ITEM, _ITEM_END, _SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_LONG_VRS = frozenset(vr.encode() for vr in "OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())  # noqa: SIM905


def damaged(offset: int) -> InputError:
    return InputError(f"it is damaged or cut short near byte {offset:,}. Export or copy it again")


def raw_value(data: bytes, item: Item, tag: int) -> bytes:
    """An element's bytes without their padding; empty if the item lacks it."""
    span: slice = item.get(tag, _NOTHING)
    return data[span].strip(b" \0")


class Walker:
    """Walks one buffer in one encoding, entering the sequences whose tags are given."""

    def __init__(self, data: bytes, sequences: frozenset[int], *, implicit: bool, little_endian: bool) -> None:
        order = "<" if little_endian else ">"
        self._data, self._sequences, self._implicit = data, sequences, implicit
        self._plain = struct.Struct(f"{order}HHL").unpack_from
        self._short = struct.Struct(f"{order}H").unpack_from
        self._long = struct.Struct(f"{order}L").unpack_from

    def walk(self) -> tuple[Item, dict[int, slice]]:
        """The top-level values, and the span of each whole top-level element."""
        spans: dict[int, slice] = {}
        # Some media pad a file with zeros. Padding can only follow a complete element.
        end_of_content = len(self._data.rstrip(b"\0")) if self._data.endswith(b"\0" * 2) else len(self._data)
        values: Item = {}
        position = 0
        try:
            while position < end_of_content:
                start = position
                tag, position = self._element(values, position, len(self._data), 0)
                if tag in spans or tag >= _ITEM:
                    raise damaged(start)
                spans[tag] = slice(start, position)
        except struct.error:
            raise damaged(len(self._data)) from None
        return values, spans

    def _element(self, into: Item, position: int, limit: int, depth: int) -> tuple[int, int]:
        data = self._data
        group, number, length = self._plain(data, position)
        tag = group << 16 | number
        position += 8
        walker = self
        if not self._implicit and group != 0xFFFE:
            vr = data[position - 4 : position - 2]
            if vr in _LONG_VRS:
                (length,) = self._long(data, position)
                position += 4
                if vr == b"UN":  # PS3.5 6.2.2: its content is implicit little endian
                    walker = Walker(data, self._sequences, implicit=True, little_endian=True)
            elif vr.isalpha() and vr.isupper():  # some writers fall back to implicit inside sequences
                (length,) = self._short(data, position - 2)
        if length == _UNDEFINED:
            into[tag], end = walker._items(position, limit, depth + 1, is_delimited=True)
            return tag, end
        end = position + length
        if end > limit:
            raise damaged(position)
        into[tag] = walker._items(position, end, depth + 1)[0] if tag in self._sequences else slice(position, end)
        return tag, end

    def _items(self, position: int, limit: int, depth: int, *, is_delimited: bool = False) -> tuple[list[Item], int]:
        if depth > MAX_NESTING:
            raise InputError(f"its sequences nest deeper than the limit of {MAX_NESTING}")
        items: list[Item] = []
        while position < limit:
            group, number, length = self._plain(self._data, position)
            position += 8
            if group << 16 | number == _SEQUENCE_END and (is_delimited or position == limit):
                return items, position
            if group << 16 | number != _ITEM or (length != _UNDEFINED and position + length > limit):
                raise damaged(position)
            item: Item = {}
            items.append(item)
            end = limit if length == _UNDEFINED else position + length
            tag = n_elements = 0
            while position < end and tag != _ITEM_END:
                tag, position = self._element(item, position, end, depth)
                n_elements += 1
                if n_elements != len(item) or tag == _ITEM:  # a repeated tag: two items have run together
                    raise damaged(position)
            if (tag != _ITEM_END) if length == _UNDEFINED else (position != end):
                raise damaged(position)
        if is_delimited:
            raise damaged(position)
        return items, position
