"""Reading a mask in ITK's MetaImage format."""

from typing import IO, Any

import numpy as np

from cohortdb.flags import Flag
from cohortdb.geometry.outline import Floats
from cohortdb.readers.masks import arrays, grids, streams
from cohortdb.readers.masks.labels import not_a_mask
from cohortdb.readers.masks.segments import Mask
from cohortdb.readers.source import Source

_Header = dict[str, str]

_LAST_FIELD = "ElementDataFile"
_TYPE_CODES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_CHANNELS_OF_COLOUR = (3, 4)


def read(source: Source) -> Mask:
    """Read a .mha. Raises `NotAMaskError` for an image, and `InputError` for any other fault."""
    with streams.opened(source) as file:
        header = _read_header(file)
        layout = _layout(header)
        placement = _placement(header, n_axes=len(layout.sizes))
        mask = arrays.read_plain(_voxel_stream(file, header), layout, placement)
        streams.drain(file)
        return mask


def _read_header(file: IO[bytes]) -> _Header:
    """Read up to the first voxel."""
    header: _Header = {}
    for line in filter(None, streams.header_lines(file)):
        name, equals_sign, value = (part.strip() for part in line.partition("="))
        if not equals_sign:  # ITK copies other formats' notes into the header, line breaks and all
            continue
        if header.setdefault(name, value) != value:
            raise streams.damaged("its header gives two values for one field")
        if name == _LAST_FIELD:
            break
    if header[_LAST_FIELD].upper() != "LOCAL":
        raise streams.detached(".mha")
    return header


def _layout(header: _Header) -> arrays.Layout:
    sizes = [int(size) for size in header["DimSize"].split()]
    if len(sizes) != int(header["NDims"]):
        raise streams.damaged("its header gives different numbers of axes")
    n_channels = int(header.get("ElementNumberOfChannels", 1))
    if n_channels in _CHANNELS_OF_COLOUR:
        raise not_a_mask("colours")
    return arrays.Layout(sizes, _dtype(header), n_channels)


def _dtype(header: _Header) -> np.dtype[Any]:
    if _is_text(header):
        return streams.WrittenNumbers.DTYPE
    code = _TYPE_CODES.get(header["ElementType"].removesuffix("_ARRAY"))
    if code is None:
        raise streams.damaged("its voxel type is not known")
    is_big_endian = _is_true(header, "BinaryDataByteOrderMSB") or _is_true(header, "ElementByteOrderMSB")
    byte_order = ">" if is_big_endian else "<"
    return np.dtype(byte_order + code)


def _is_true(header: _Header, name: str) -> bool:
    return header.get(name, "").startswith(("T", "t", "1"))


def _is_text(header: _Header) -> bool:
    return "BinaryData" in header and not _is_true(header, "BinaryData")


def _voxel_stream(file: IO[bytes], header: _Header) -> streams.Stream:
    if _is_text(header):
        return streams.WrittenNumbers(file)
    if not _is_true(header, "CompressedData"):
        return file
    signature = file.read(len(streams.GZIP_SIGNATURE))
    packed = streams.Resumed(signature, file)
    if signature == streams.GZIP_SIGNATURE:
        return streams.gunzipped(packed)
    return streams.Inflated(packed, is_bare=False)


def _placement(header: _Header, n_axes: int) -> grids.Placement:
    spacing = _numbers(header, "ElementSpacing", "ElementSize")
    if n_axes < 3 or spacing is None:
        return Flag.NO_GEOMETRY
    spacing = spacing.reshape(n_axes)[:3]
    directions = _numbers(header, "TransformMatrix", "Rotation", "Orientation")
    if directions is None:
        directions = np.eye(n_axes)
    steps = directions.reshape(n_axes, n_axes)[:3, :3] * spacing[:, np.newaxis]

    if grids.contradicts(spacing, steps):  # the matrix scales as well as turns
        return Flag.TWO_VOXEL_SIZES
    sizes = _numbers(header, "ElementSize")
    if sizes is not None and grids.contradicts(sizes[:3], steps):
        return Flag.TWO_VOXEL_SIZES

    origin = _numbers(header, "Offset", "Position", "Origin")
    if origin is None:
        origin = np.zeros(3)
    mm_per_unit = grids.mm_per_unit(header.get("DistanceUnits", ""))
    return grids.placed(origin[:3] * mm_per_unit, steps * mm_per_unit)


def _numbers(header: _Header, *names: str) -> Floats | None:
    """Give the numbers in the first of these fields that the header has."""
    for name in names:
        if name in header:
            return np.array([float(word) for word in header[name].split()])
    return None
