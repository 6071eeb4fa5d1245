"""Reading a mask in NRRD, with the names and layers of 3D Slicer's .seg.nrrd."""

import bz2
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from nrrd import read_header

from cohortdb.errors import InputError
from cohortdb.flags import Flag
from cohortdb.geometry.outline import Floats
from cohortdb.geometry.voxels import Voxels, merged
from cohortdb.readers import limits
from cohortdb.readers.masks import arrays, grids, streams
from cohortdb.readers.masks.labels import not_a_mask
from cohortdb.readers.masks.runs import RunStore, by_value
from cohortdb.readers.masks.segments import Mask, Segment
from cohortdb.readers.source import Source

_Header = dict[str, Any]

_TYPE_NAMES = {
    "i1": ("signed char", "int8"),
    "u1": ("uchar", "unsigned char", "uint8"),
    "i2": ("short", "short int", "signed short", "signed short int", "int16"),
    "u2": ("ushort", "unsigned short", "unsigned short int", "uint16"),
    "i4": ("int", "signed int", "int32"),
    "u4": ("uint", "unsigned int", "uint32"),
    "i8": ("longlong", "long long", "long long int", "signed long long", "signed long long int", "int64"),
    "u8": ("ulonglong", "unsigned long long", "unsigned long long int", "uint64"),
    "f4": ("float",),
    "f8": ("double",),
}
_BYTE_ORDERS = {"little": "<", "big": ">"}
_TEXT_ENCODINGS = ("ascii", "text", "txt")
_KINDS_IN_SPACE = ("domain", "space", "none", "???")
_SIGNS_TO_LPS = {
    **dict.fromkeys(("right-anterior-superior", "ras", "rast"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las", "last"), (1, -1, 1)),
}
_SEGMENT_FIELD = re.compile(r"Segment(\d+)_(?:ID|Name|Layer|LabelValue)")


@dataclass(frozen=True)
class _Declaration:
    """A segment in the header of a .seg.nrrd."""

    name: str | None
    layer: int
    value: int | None
    """None in older files, where a segment has a layer to itself."""


def read(source: Source) -> Mask:
    """Read a .nrrd or .seg.nrrd. Raises `NotAMaskError` for an image, and `InputError` for any other fault."""
    with streams.opened(source) as file:
        header: _Header = read_header(_header_lines(file))
        first_axis = _first_axis_in_space(header)
        layout = _layout(header, first_axis)
        placement = _placement(header, slice(first_axis, first_axis + 3))
        declarations = _declarations(header, layout.n_layers)

        stream = _voxel_stream(file, header)
        if declarations:
            mask = _read_declared(stream, layout, placement, declarations)
        else:
            mask = arrays.read_plain(stream, layout, placement)
        streams.drain(file)
        return mask


def _header_lines(file: IO[bytes]) -> Iterator[str]:
    """Give the lines up to the blank one that ends the header."""
    for line in itertools.takewhile(bool, streams.header_lines(file)):
        if line.lower().startswith(("data file:", "datafile:")):
            raise streams.detached(".nrrd")
        yield line


def _first_axis_in_space(header: _Header) -> int:
    """Give 1 if the fastest axis holds layers or channels, and else 0."""
    n_axes = header["dimension"]
    for field in ("sizes", "kinds", "space directions", "spacings"):
        if field in header and len(header[field]) != n_axes:
            raise streams.damaged("its header gives different numbers of axes")
    kinds = [kind.lower() for kind in header.get("kinds", [])]
    if any(kind.endswith("color") for kind in kinds):
        raise not_a_mask("colours")

    is_in_space = [True] * n_axes
    if "space directions" in header:
        is_in_space = np.isfinite(header["space directions"]).any(axis=1).tolist()
    elif kinds:
        is_in_space = [kind in _KINDS_IN_SPACE for kind in kinds]
    if not any(is_in_space):
        return 0
    first_axis = 0 if is_in_space[0] else 1
    if n_axes - first_axis > 3 and not all(is_in_space[first_axis : first_axis + 3]):
        raise InputError("its axis of layers is between its spatial axes. Save the mask with the layers first")
    return first_axis


def _layout(header: _Header, first_axis: int) -> arrays.Layout:
    sizes = header["sizes"].tolist()
    n_channels = sizes[0] if first_axis else 1
    return arrays.Layout(sizes[first_axis:], _dtype(header), n_channels)


def _dtype(header: _Header) -> np.dtype[Any]:
    if header["encoding"].lower() in _TEXT_ENCODINGS:
        return streams.WrittenNumbers.DTYPE
    type_name = header["type"].lower().removesuffix("_t")
    for code, names in _TYPE_NAMES.items():
        if type_name in names:
            dtype = np.dtype(code)
            if dtype.itemsize == 1:
                return dtype
            return np.dtype(_BYTE_ORDERS[header["endian"].lower()] + code)
    raise streams.damaged("its voxel type is not known")


def _voxel_stream(file: IO[bytes], header: _Header) -> streams.Stream:
    n_skipped_lines = header.get("line skip", header.get("lineskip", 0))
    n_skipped_bytes = header.get("byte skip") or header.get("byteskip", 0)
    for _ in itertools.islice(streams.header_lines(file), n_skipped_lines):
        pass

    encoding = header["encoding"].lower()
    stream: streams.Stream = file
    if encoding in ("gzip", "gz"):
        stream = streams.gunzipped(file)
    elif encoding in ("bzip2", "bz2"):
        stream = bz2.BZ2File(file)
    elif encoding not in ("raw", *_TEXT_ENCODINGS):
        raise InputError("its encoding is not raw, gzip, bzip2 or text. Save the mask with one of those")
    # A skip of -1 puts the voxels at the very end. It is read as none, and a longer file is refused.
    streams.skip(stream, n_skipped_bytes)
    if encoding in _TEXT_ENCODINGS:
        return streams.WrittenNumbers(stream)
    return stream


def _placement(header: _Header, axes: slice) -> grids.Placement:
    """Place the voxels by the space directions, or else by their size alone."""
    if len(header["sizes"][axes]) < 3:
        return Flag.NO_GEOMETRY
    sizes = header["spacings"][axes] if "spacings" in header else np.full(3, np.nan)
    space_units = header.get("space units", [])[:3]
    axis_units = header.get("units", [])[axes]
    sizes_mm = sizes * _mm_per_unit(axis_units if any(axis_units) else space_units)
    if "space directions" not in header:
        return grids.placed(np.zeros(3), np.diag(sizes_mm))

    directions = header["space directions"][axes, :3]
    if not grids.spans_space(directions):
        return Flag.NO_GEOMETRY
    space = header.get("space", "").lower().removesuffix("-time")
    to_lps_mm = _mm_per_unit(space_units or axis_units) * _SIGNS_TO_LPS.get(space, (1, 1, 1))
    steps_mm = directions * to_lps_mm
    if grids.contradicts(sizes_mm, steps_mm):
        return Flag.TWO_VOXEL_SIZES
    origin = header.get("space origin", np.zeros(3))[:3]
    return grids.placed(origin * to_lps_mm, steps_mm)


def _mm_per_unit(units: list[str]) -> Floats:
    return np.array([grids.mm_per_unit(unit) for unit in units or [""]])


def _declarations(header: _Header, n_layers: int) -> list[_Declaration]:
    """List the segments of a .seg.nrrd in the header's order. A plain mask has none."""
    matches = filter(None, map(_SEGMENT_FIELD.fullmatch, header))
    indices = dict.fromkeys(match[1] for match in matches)
    limits.check_count(len(indices), limits.MAX_LABELS, "segments")

    declarations = []
    for index in indices:
        value = header.get(f"Segment{index}_LabelValue")
        usual_layer = index if value is None else "0"
        declaration = _Declaration(
            name=header.get(f"Segment{index}_Name") or None,
            layer=int(header.get(f"Segment{index}_Layer") or usual_layer),
            value=None if value is None else int(value),
        )
        declarations.append(declaration)
    has_missing_layer = any(not 0 <= declaration.layer < n_layers for declaration in declarations)
    if has_missing_layer and np.prod(header["sizes"]) > 1:  # Slicer saves one voxel when nothing is drawn
        raise streams.damaged("one of its segments is in a layer that it does not have")
    return declarations


def _read_declared(
    stream: streams.Stream, layout: arrays.Layout, placement: grids.Placement, declarations: list[_Declaration]
) -> Mask:
    """Read an array in which a segment is one value in one layer."""
    numbers = {(declared.layer, declared.value): number for number, declared in enumerate(declarations, start=1)}
    if len(numbers) < len(declarations):
        raise InputError("two of its segments share a layer and a value, so their voxels cannot be distinguished")

    store = RunStore()
    for block in arrays.labelled_blocks(stream, layout):
        for value, runs in by_value(block.runs, block.stretches.values):
            number = numbers.get((block.layer, value)) or numbers.get((block.layer, None))
            if number is None or value < 0:
                raise streams.damaged("it has voxels whose value belongs to none of the segments that it names")
            store.add(number, runs)

    grid, flags = grids.grid_and_flags(placement)
    segments = []
    for number, declaration in enumerate(declarations, start=1):
        voxels = Voxels(merged(store.take(number)), grid)
        segments.append(Segment(number, voxels, declaration.name))
    return Mask(segments, grid, flags)
