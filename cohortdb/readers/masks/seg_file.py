"""Reading the part of a DICOM SEG that comes before its pixels."""

import struct
from dataclasses import dataclass, replace

from pydicom import Dataset
from pydicom.uid import DeflatedExplicitVRLittleEndian

from cohortdb.errors import InputError
from cohortdb.readers import attributes, limits, rtstruct, tags
from cohortdb.readers.elements import Item, TopLevel
from cohortdb.readers.masks import streams

# Nothing outside this list reaches pydicom, let alone the database.
_DECODED_TAGS = (
    *rtstruct.HEADER_TAGS,
    tags.CONTENT_DATE,
    tags.CONTENT_TIME,
    tags.SERIES_DESCRIPTION,
    tags.FRAME_OF_REFERENCE_UID,
    tags.DIMENSION_ORGANIZATION_TYPE,
    tags.SAMPLES_PER_PIXEL,
    tags.NUMBER_OF_FRAMES,
    tags.ROWS,
    tags.COLUMNS,
    tags.BITS_ALLOCATED,
    tags.PIXEL_REPRESENTATION,
    tags.SEGMENTATION_TYPE,
    tags.SEGMENT_SEQUENCE,
    tags.MAXIMUM_FRACTIONAL_VALUE,
    tags.CONTENT_LABEL,
    tags.APPROVAL_STATUS,
)
_PATHS_TO_IMAGES = (
    (tags.REFERENCED_SERIES_SEQUENCE, tags.REFERENCED_INSTANCE_SEQUENCE),
    (tags.SOURCE_IMAGE_SEQUENCE,),
    (tags.SHARED_FUNCTIONAL_GROUPS_SEQUENCE, tags.DERIVATION_IMAGE_SEQUENCE, tags.SOURCE_IMAGE_SEQUENCE),
    (tags.PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, tags.DERIVATION_IMAGE_SEQUENCE, tags.SOURCE_IMAGE_SEQUENCE),
)
_ENTERED_SEQUENCES = frozenset(
    {
        tags.PIXEL_MEASURES_SEQUENCE,
        tags.PLANE_ORIENTATION_SEQUENCE,
        tags.PLANE_POSITION_SEQUENCE,
        tags.SEGMENT_IDENTIFICATION_SEQUENCE,
    }
).union(*_PATHS_TO_IMAGES)
_MOST_FALSE_PIXEL_TAGS = 8
"""The bytes of the tag can also stand in an icon, or by chance in a private value."""


@dataclass(frozen=True)
class SegFile:
    """A segmentation whose attributes have been read, and whose pixels come next."""

    transfer_syntax: str
    encoding: rtstruct.Encoding
    body: bytes
    top_level: Item
    dataset: Dataset
    rest: streams.Stream
    """This starts just after the tag of Pixel Data."""

    @property
    def byte_order(self) -> str:
        """The byte order, as NumPy and struct write it."""
        return _byte_order(self.encoding)

    def header(self) -> rtstruct.Header:
        """Say whose segmentation it is, and when and on what it was made."""
        modality = rtstruct.modality_of(self.body, self.top_level, _PATHS_TO_IMAGES)
        label = attributes.text(self.dataset, "SeriesDescription") or attributes.text(self.dataset, "ContentLabel")
        return replace(
            rtstruct.header_of(self.dataset, modality),
            edited_at=attributes.date_and_time(self.dataset, "ContentDate", "ContentTime"),
            label=rtstruct.without_names(label, self.dataset),
        )

    def frame_groups(self, n_frames: int) -> list[Item]:
        """Give each frame's own functional groups. They are empty if the file has none."""
        groups: list[Item] = self.top_level.get(tags.PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE) or [{}] * n_frames
        if len(groups) != n_frames:
            raise streams.damaged("the number of frames that it describes differs from its Number of Frames")
        return groups

    def statements(self, frame: Item, sequence_tag: int, tag: int) -> list[bytes]:
        """Give what a frame's own groups state for an attribute, and then what the shared groups state."""
        values = []
        for groups in (frame, *self.top_level.get(tags.SHARED_FUNCTIONAL_GROUPS_SEQUENCE, [])):
            for item in groups.get(sequence_tag, []):
                value = self.body[item.get(tag, slice(0))]
                if value:
                    values.append(value)
        return values

    def unsigned(self, value: bytes) -> int:
        """Decode a value whose representation is US."""
        (number,) = struct.unpack(f"{self.byte_order}H", value)
        return int(number)

    def padding_value(self) -> int | None:
        """Give the value of the pixels that are outside every segment, if one is stated."""
        value = self.body[self.top_level.get(tags.PIXEL_PADDING_VALUE, slice(0))]
        return self.unsigned(value) if value else None


def read_attributes(file: streams.Stream) -> SegFile:
    """Read up to the pixels, in any transfer syntax, with or without the preamble."""
    transfer_syntax, first_bytes = rtstruct.split_file_meta(file.read(streams.BLOCK_BYTES))
    stream: streams.Stream = streams.Resumed(first_bytes, file)
    if transfer_syntax == DeflatedExplicitVRLittleEndian:
        stream = streams.Inflated(stream, is_bare=True)

    data = bytearray(stream.read(streams.BLOCK_BYTES))
    encoding = rtstruct.Encoding.of(bytes(data))
    pixel_tag = struct.pack(f"{_byte_order(encoding)}HH", *divmod(tags.PIXEL_DATA, 2**16))
    position = 0
    for _ in range(_MOST_FALSE_PIXEL_TAGS):
        position = _read_until(pixel_tag, data, position, stream)
        body = bytes(data[:position])
        position += len(pixel_tag)
        top_level = _walk_if_whole(body, encoding)
        if top_level:
            dataset = encoding.decode(body, top_level, _DECODED_TAGS)
            rest = streams.Resumed(bytes(data[position:]), stream)
            return SegFile(transfer_syntax, encoding, body, top_level.values, dataset, rest)
    raise streams.damaged()


def _byte_order(encoding: rtstruct.Encoding) -> str:
    return "<" if encoding.little_endian else ">"


def _read_until(wanted: bytes, data: bytearray, start: int, stream: streams.Stream) -> int:
    """Add to the data until it holds these bytes at or after `start`. Give their position."""
    while True:
        position = data.find(wanted, start)
        if position >= 0:
            return position
        if len(data) > limits.MAX_MASK_HEADER_BYTES:
            raise limits.too_large("its header", limits.MAX_MASK_HEADER_BYTES)
        more = stream.read(streams.BLOCK_BYTES)
        if not more:
            raise streams.damaged("its pixels cannot be found, so it is damaged or incomplete")
        start = max(start, len(data) - len(wanted))
        data += more


def _walk_if_whole(body: bytes, encoding: rtstruct.Encoding) -> TopLevel | None:
    """Find the elements, or give None if the bytes end within one."""
    try:
        return encoding.walk(body, _ENTERED_SEQUENCES)
    except InputError:
        return None
