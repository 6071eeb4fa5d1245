"""A strict walk over the framing of a DICOM data set (PS3.5 section 7).

pydicom forgives a truncated file, which would then pass as a smaller tumour, and it spends most of an ingest
building an object for each contour. This checks every length and finds the contours; pydicom decodes the rest.

The walker's methods run for every element of a file, so they pass bare numbers and tuples rather than records.
"""

import struct
from dataclasses import dataclass
from typing import Any

from cohortdb.errors import InputError
from cohortdb.readers.tags import ITEM, ITEM_END, MARKER_GROUP, PIXEL_DATA, SEQUENCE_END

Item = dict[int, Any]
"""Values by tag: a list of items for a sequence that was entered, or else the slice of bytes that holds the value."""

MAX_NESTING = 32

_HEADER_BYTES = 8
_LONG_LENGTH_BYTES = 4
_UNDEFINED_LENGTH = 0xFFFFFFFF
_NO_BYTES = slice(0)
_LONG_VRS = frozenset({b"OB", b"OD", b"OF", b"OL", b"OV", b"OW", b"SQ", b"SV", b"UC", b"UN", b"UR", b"UT", b"UV"})
"""The value representations (VRs) whose length follows the header, in four more bytes."""
_BYTE_VRS = (b"OB", b"OW")


@dataclass(frozen=True)
class TopLevel:
    """The elements of a data set that are in no sequence."""

    values: Item
    spans: dict[int, slice]
    """The bytes of each whole element, header included, by tag."""


def damaged(offset: int) -> InputError:
    """Make the error for a file whose framing breaks at this byte."""
    return InputError(f"it is damaged or incomplete near byte {offset:,}. Export or copy it again")


def raw_value(data: bytes, item: Item, tag: int) -> bytes:
    """Give an element's bytes without their padding. They are empty if the item lacks the element."""
    span: slice = item.get(tag, _NO_BYTES)
    return data[span].strip(b" \0")


class Walker:
    """Walks one buffer in one encoding, and enters the sequences whose tags are given."""

    def __init__(self, data: bytes, sequences: frozenset[int], *, implicit: bool, little_endian: bool) -> None:
        self._data = data
        self._sequences = sequences
        self._is_explicit = not implicit
        byte_order = "<" if little_endian else ">"
        self._unpack_tag_and_length = struct.Struct(f"{byte_order}HHL").unpack_from
        self._unpack_vr_and_short_length = struct.Struct(f"{byte_order}4x2sH").unpack_from
        self._unpack_long_length = struct.Struct(f"{byte_order}L").unpack_from

    def walk(self) -> TopLevel:
        """Find all the elements. Raises `InputError` if any length does not fit."""
        n_bytes = len(self._data)
        end_of_content = n_bytes
        if self._data.endswith(b"\0\0"):
            # Some media pad a file with zeros. Padding can only follow a complete element.
            end_of_content = len(self._data.rstrip(b"\0"))

        values: Item = {}
        spans: dict[int, slice] = {}
        start = 0
        while start < end_of_content:
            try:
                tag, end = self._read_element(values, start, n_bytes, depth=0)
            except struct.error:
                raise damaged(n_bytes) from None
            is_marker = tag >= ITEM
            if is_marker or tag in spans:
                raise damaged(start)
            spans[tag] = slice(start, end)
            start = end
        return TopLevel(values, spans)

    def _read_element(self, item: Item, start: int, limit: int, depth: int) -> tuple[int, int]:
        """Add the element at `start` to an item. Give its tag, and the position after it."""
        group, number, length = self._unpack_tag_and_length(self._data, start)
        tag = group << 16 | number
        position = start + _HEADER_BYTES
        content_walker = self
        vr = b""

        if self._is_explicit and group != MARKER_GROUP:
            vr, short_length = self._unpack_vr_and_short_length(self._data, start)
            if vr in _LONG_VRS:
                (length,) = self._unpack_long_length(self._data, position)
                position += _LONG_LENGTH_BYTES
                if vr == b"UN":  # its content is implicit little endian (PS3.5 section 6.2.2)
                    content_walker = Walker(self._data, self._sequences, implicit=True, little_endian=True)
            elif vr.isalpha() and vr.isupper():  # some writers leave out the VR inside sequences
                length = short_length

        if length == _UNDEFINED_LENGTH:
            if tag == PIXEL_DATA or vr in _BYTE_VRS:
                item[tag] = _NO_BYTES
                return tag, content_walker._skip_fragments(position, limit)
            item[tag], end = content_walker._read_sequence(position, limit, depth + 1, needs_end_marker=True)
            return tag, end

        end = position + length
        if end > limit:
            raise damaged(position)
        if tag in self._sequences:
            item[tag], _ = content_walker._read_sequence(position, end, depth + 1, needs_end_marker=False)
        else:
            item[tag] = slice(position, end)
        return tag, end

    def _skip_fragments(self, position: int, limit: int) -> int:
        """Give the position after encapsulated pixels, such as an icon's. Their items hold bytes (PS3.5 A.4)."""
        while position + _HEADER_BYTES <= limit:
            group, number, length = self._unpack_tag_and_length(self._data, position)
            tag = group << 16 | number
            position += _HEADER_BYTES
            if tag == SEQUENCE_END:
                return position
            if tag != ITEM:
                raise damaged(position)
            position += length
        raise damaged(limit)

    def _read_sequence(self, position: int, limit: int, depth: int, needs_end_marker: bool) -> tuple[list[Item], int]:
        """Give the items of a sequence, and the position after it."""
        if depth > MAX_NESTING:
            raise InputError(f"its sequences are nested deeper than the limit of {MAX_NESTING}")
        items: list[Item] = []
        while position < limit:
            group, number, length = self._unpack_tag_and_length(self._data, position)
            tag = group << 16 | number
            position += _HEADER_BYTES
            if tag == SEQUENCE_END and (needs_end_marker or position == limit):
                return items, position
            if tag != ITEM:
                raise damaged(position)
            item: Item = {}
            position = self._read_item(item, position, length, limit, depth)
            items.append(item)
        if needs_end_marker:
            raise damaged(position)
        return items, position

    def _read_item(self, item: Item, position: int, length: int, limit: int, depth: int) -> int:
        """Fill an empty item with its elements. Give the position after it."""
        needs_end_marker = length == _UNDEFINED_LENGTH
        end = limit if needs_end_marker else position + length
        if end > limit:
            raise damaged(position)

        n_elements = 0
        while position < end:
            tag, position = self._read_element(item, position, end, depth)
            n_elements += 1
            # A repeated tag, or the start of another item, means that two items have run together.
            if n_elements != len(item) or tag == ITEM:
                raise damaged(position)
            if tag == ITEM_END:
                if needs_end_marker:
                    return position
                break
        if needs_end_marker or position != end:
            raise damaged(position)
        return position
