"""Reading the frames of a DICOM SEG one at a time, in any transfer syntax."""

import io
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels.decoders.base import get_decoder

from cohortdb.errors import InputError
from cohortdb.readers import limits, tags
from cohortdb.readers.masks import streams
from cohortdb.readers.masks.seg_file import SegFile

Pixels = NDArray[Any]
"""One frame, with its rows laid end to end."""

_UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM_HEADER = struct.Struct("<HHL")
_DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
_UNCOMPRESSED_FRAMES = "1.2.840.10008.1.2.1.98"
_RLE_HEADER = struct.Struct("<16L")
_RLE_NO_OPERATION = 128
_JPEG_2000_START = b"\xff\x4f\xff\x51"
_JPEG_2000_SIZES = struct.Struct(">8x4L")
_MOST_FRAGMENTS = 10 * limits.MAX_FRAMES


@dataclass(frozen=True)
class FrameFormat:
    """How many frames there are, and how large."""

    n_frames: int
    n_rows: int
    n_columns: int
    bits_per_pixel: int

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Read the format, and refuse one that is past the limits."""
        form = cls(int(dataset.get("NumberOfFrames", 1)), dataset.Rows, dataset.Columns, dataset.BitsAllocated)
        if min(form.n_frames, form.n_rows, form.n_columns) < 1:
            raise streams.damaged("it has no frames, or they have no size")
        if form.bits_per_pixel not in (1, 8, 16) or dataset.get("SamplesPerPixel", 1) != 1:
            raise streams.damaged("its pixels are not single numbers of 1, 8 or 16 bits")
        limits.check_count(form.n_frames, limits.MAX_FRAMES, "frames")
        limits.check_count(form.n_pixels, limits.MAX_FRAME_VOXELS, "voxels in one frame")
        limits.check_count(form.n_frames * form.n_pixels, limits.MAX_MASK_VOXELS, "voxels")
        return form

    @property
    def n_pixels(self) -> int:
        """The number in one frame."""
        return self.n_rows * self.n_columns

    def n_bytes(self, n_frames: int = 1) -> int:
        """Give the bytes that so many frames need. Bits run on from one frame to the next."""
        return math.ceil(n_frames * self.n_pixels * self.bits_per_pixel / 8)


def frames(file: SegFile, form: FrameFormat) -> Iterator[Pixels | None]:
    """Give each frame in the file's order. None may stand for one that is all zeros."""
    representation = b"OW"
    if not file.encoding.implicit:
        representation = streams.read_exactly(file.rest, 4)[:2]
    (n_bytes,) = struct.unpack(f"{file.byte_order}L", streams.read_exactly(file.rest, 4))

    if n_bytes == _UNDEFINED_LENGTH:
        for packed in _compressed_frames(file.rest, form):
            yield _decompress(packed, file.transfer_syntax, form)
    else:
        _check_length(n_bytes, form)
        has_swapped_bytes = file.byte_order == ">" and (representation == b"OW" or form.bits_per_pixel == 16)
        yield from _native_frames(_Swapped(file.rest) if has_swapped_bytes else file.rest, n_bytes, form)
    _check_no_more_pixels(file)


def _check_no_more_pixels(file: SegFile) -> None:
    """Only padding or further elements, such as a signature, may follow."""
    rest = file.rest.read(streams.BLOCK_BYTES)
    if not streams.is_blank(rest[:2]):
        (group,) = struct.unpack_from(f"{file.byte_order}H", rest)
        if not tags.PIXEL_DATA >> 16 <= group < tags.MARKER_GROUP:
            raise _too_long()
    streams.drain(file.rest)


def _too_long() -> InputError:
    return InputError(
        "its pixel data is longer than its frames need, so they may be shifted. Export it with another program"
    )


def _check_length(n_bytes: int, form: FrameFormat) -> None:
    needed_bytes = form.n_bytes(form.n_frames)
    if n_bytes < needed_bytes:
        raise streams.damaged("its pixel data is shorter than its frames need")
    if n_bytes > needed_bytes + needed_bytes % 2:
        raise _too_long()


class _Swapped:
    """A stream of big-endian words, given as little-endian ones."""

    def __init__(self, words: streams.Stream) -> None:
        self._words = words
        self._spare_byte = b""

    def read(self, n_bytes: int, /) -> bytes:
        n_words = math.ceil((n_bytes - len(self._spare_byte)) / 2)
        words = np.frombuffer(self._words.read(2 * n_words), np.uint16)
        data = self._spare_byte + words.byteswap().tobytes()
        self._spare_byte = data[n_bytes:]
        return data[:n_bytes]


def _native_frames(stream: streams.Stream, n_bytes: int, form: FrameFormat) -> Iterator[Pixels | None]:
    bits_per_frame = form.n_pixels * form.bits_per_pixel
    data = b""
    first_bit = 0
    for index in range(form.n_frames):
        shared_byte = data[-1:] if first_bit else b""
        data = shared_byte + streams.read_exactly(stream, form.n_bytes(index + 1) - form.n_bytes(index))
        yield _unpack(data, form, first_bit)
        first_bit = (first_bit + bits_per_frame) % 8

    padding = streams.read_exactly(stream, n_bytes - form.n_bytes(form.n_frames))
    has_spare_bits_set = first_bit > 0 and data[-1] >> first_bit > 0
    could_be_shifted = form.n_frames > 1 and bits_per_frame % 8 > 0
    if could_be_shifted and (has_spare_bits_set or any(padding)):  # a writer padded between the frames
        raise _too_long()


def _unpack(data: bytes, form: FrameFormat, first_bit: int = 0) -> Pixels | None:
    if streams.is_blank(data):
        return None
    if form.bits_per_pixel == 1:
        bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
        return bits[first_bit : first_bit + form.n_pixels]
    return np.frombuffer(data, f"<u{form.bits_per_pixel // 8}", count=form.n_pixels)


def _compressed_frames(stream: streams.Stream, form: FrameFormat) -> list[bytes]:
    """Read the items of encapsulated pixel data (PS3.5 section A.4), and join those of each frame."""
    items = []
    total_bytes = 0
    while True:
        group, number, n_bytes = _ITEM_HEADER.unpack(streams.read_exactly(stream, _ITEM_HEADER.size))
        tag = group << 16 | number
        if tag == tags.SEQUENCE_END:
            break
        if tag != tags.ITEM:
            raise streams.damaged()
        total_bytes += n_bytes
        if total_bytes > limits.MAX_COMPRESSED_FRAMES_BYTES:
            raise limits.too_large("its compressed pixel data", limits.MAX_COMPRESSED_FRAMES_BYTES)
        items.append(streams.read_exactly(stream, n_bytes))
        limits.check_count(len(items), _MOST_FRAGMENTS, "fragments of pixel data")

    packed_frames = items[1:]  # the first item is a table of offsets
    if len(packed_frames) > form.n_frames:
        item_tag = divmod(tags.ITEM, 2**16)
        data = b"".join(_ITEM_HEADER.pack(*item_tag, len(item)) + item for item in items)
        packed_frames = list(generate_frames(data, number_of_frames=form.n_frames))
    if len(packed_frames) != form.n_frames:
        raise streams.damaged("the number of frames that it contains differs from its Number of Frames")
    return packed_frames


def _decompress(packed: bytes, transfer_syntax: str, form: FrameFormat) -> Pixels | None:
    if transfer_syntax == uid.RLELossless:
        return _unpack_whole(_decode_rle(packed, form), form)
    if transfer_syntax == _DEFLATED_FRAMES:
        too_many_bytes = max(form.n_bytes(), form.n_pixels) + 2
        return _unpack_whole(streams.Inflated(io.BytesIO(packed), is_bare=True).read(too_many_bytes), form)
    if transfer_syntax == _UNCOMPRESSED_FRAMES:
        return _unpack_whole(packed, form)
    return _decode_jpeg(packed, transfer_syntax, form)


def _unpack_whole(data: bytes, form: FrameFormat) -> Pixels | None:
    """Unpack a frame that was compressed by itself. One byte of padding may follow it."""
    if len(data) - form.n_bytes() in (0, 1):
        return _unpack(data, form)
    if form.bits_per_pixel == 1 and len(data) - form.n_pixels in (0, 1):  # some writers give each bit a byte
        return np.frombuffer(data, np.uint8, count=form.n_pixels)
    raise streams.damaged("one of its frames does not have the size that it states")


def _decode_rle(packed: bytes, form: FrameFormat) -> bytes:
    """Decode a frame (PS3.5 annex G). pydicom does not do this for pixels of one bit."""
    n_planes, *offsets = _RLE_HEADER.unpack_from(packed)
    if n_planes != math.ceil(form.bits_per_pixel / 8) or offsets[0] != _RLE_HEADER.size:
        raise streams.damaged()
    if n_planes == 1:
        return _expand(packed[offsets[0] :], form.n_pixels)
    high_bytes = _expand(packed[offsets[0] : offsets[1]], form.n_pixels)
    low_bytes = _expand(packed[offsets[1] :], form.n_pixels)
    planes = [np.frombuffer(plane, np.uint8, count=form.n_pixels) for plane in (low_bytes, high_bytes)]
    return np.column_stack(planes).tobytes()


def _expand(packed: bytes, most_bytes: int) -> bytes:
    """Undo PackBits, in which a count says how many bytes to copy, or how often to repeat one."""
    data = bytearray()
    position = 0
    while position < len(packed):
        count = packed[position]
        position += 1
        if count < _RLE_NO_OPERATION:
            data += packed[position : position + count + 1]
            position += count + 1
        elif count > _RLE_NO_OPERATION:
            data += packed[position : position + 1] * (257 - count)
            position += 1
        if len(data) > most_bytes + 1:
            raise streams.damaged("one of its frames does not have the size that it states")
    return bytes(data)


def _decode_jpeg(packed: bytes, transfer_syntax: str, form: FrameFormat) -> Pixels:
    try:
        decoder: Any = get_decoder(transfer_syntax)  # pydicom gives its options the wrong type
    except NotImplementedError:
        raise InputError("its pixels are compressed in a way that cannot be read. Export it uncompressed") from None
    if not decoder.is_available:
        raise InputError(
            "its pixels are compressed as JPEG, which needs more packages. "
            """To install them, run `pip install ".[jpeg]"` in cohortdb's folder"""
        )
    if packed.startswith(_JPEG_2000_START):  # the decoder would take as much memory as damaged sizes ask for
        right, bottom, left, top = _JPEG_2000_SIZES.unpack_from(packed)
        if (bottom - top, right - left) != (form.n_rows, form.n_columns):
            raise streams.damaged("one of its frames does not have the size that it states")

    n_bits = max(form.bits_per_pixel, 8)
    pixels, _ = decoder.as_array(
        encapsulate([packed]),
        rows=form.n_rows,
        columns=form.n_columns,
        number_of_frames=1,
        samples_per_pixel=1,
        bits_allocated=n_bits,
        bits_stored=n_bits,
        pixel_representation=0,
        photometric_interpretation="MONOCHROME2",
    )
    return np.asarray(pixels).reshape(form.n_pixels)
