"""Reading a DICOM Segmentation (PS3.3 C.8.20): binary, fractional or a label map."""

from collections.abc import Iterator
from enum import StrEnum

import numpy as np
from pydicom import Dataset

from cohortdb.errors import InputError
from cohortdb.geometry.voxels import Runs, Voxels, merged
from cohortdb.readers import attributes, limits, tags
from cohortdb.readers.elements import Item
from cohortdb.readers.masks import seg_codes, seg_pixels, streams
from cohortdb.readers.masks.runs import RunStore, Stretches, by_value, stretches_of
from cohortdb.readers.masks.seg_file import SegFile, read_attributes
from cohortdb.readers.masks.seg_grid import FramePlaces, place_frames
from cohortdb.readers.masks.seg_pixels import FrameFormat
from cohortdb.readers.masks.segments import Mask, Segment
from cohortdb.readers.source import Source

_Declarations = dict[int, Dataset]
"""The items of the Segment Sequence, by number."""


class _Kind(StrEnum):
    BINARY = "BINARY"
    FRACTIONAL = "FRACTIONAL"
    LABEL_MAP = "LABELMAP"


def read(source: Source) -> Mask:
    """Read a segmentation in any transfer syntax. Raises `InputError` for any fault."""
    with streams.opened(source) as stream:
        file = read_attributes(stream)
        form = FrameFormat.of(file.dataset)
        kind = _kind(file.dataset)
        declarations = _declarations(file.dataset)
        frames = file.frame_groups(form.n_frames)
        places = place_frames(file, frames)

        if kind is _Kind.LABEL_MAP:
            _check_no_repeats(places, [0] * form.n_frames)
            background = _background_values(file, declarations)
            declarations = {number: item for number, item in declarations.items() if number not in background}
            labelled_runs = _label_map_runs(file, form, places, background)
        else:
            numbers = _segment_numbers(file, frames, declarations)
            _check_no_repeats(places, numbers)
            labelled_runs = _segment_runs(file, form, places, numbers, kind)

        store = RunStore()
        for number, runs in labelled_runs:
            if number not in declarations:
                raise streams.damaged("it has voxels of a segment that it does not describe")
            store.add(number, runs)
        streams.drain(stream)

        segments = []
        for number, item in sorted(declarations.items()):
            voxels = Voxels(merged(store.take(number)), places.grid)
            name = attributes.text(item, "SegmentLabel") or None
            segments.append(Segment(number, voxels, name, seg_codes.coded_type(item)))
        frame_uid = attributes.text(file.dataset, "FrameOfReferenceUID")
        return Mask(segments, places.grid, places.flags, file.header(), frame_uid)


def _kind(dataset: Dataset) -> _Kind:
    try:
        return _Kind(attributes.text(dataset, "SegmentationType").upper())
    except ValueError:
        raise streams.damaged("its type of segmentation is not binary, fractional or a label map") from None


def _declarations(dataset: Dataset) -> _Declarations:
    items = dataset.SegmentSequence
    limits.check_count(len(items), limits.MAX_LABELS, "segments")
    declarations = {int(item.SegmentNumber): item for item in items}
    if len(declarations) < len(items):
        raise InputError("two of its segments share a number, so their voxels cannot be distinguished")
    return declarations


def _background_values(file: SegFile, declarations: _Declarations) -> set[int]:
    values = {number for number, item in declarations.items() if seg_codes.is_background(item)}
    if 0 not in declarations:
        values.add(0)
    padding = file.padding_value()
    if padding is not None:
        values.add(padding)
    return values


def _segment_numbers(file: SegFile, frames: list[Item], declarations: _Declarations) -> list[int]:
    """Give the number of each frame's segment."""
    declared = list(declarations)
    is_tiled = attributes.text(file.dataset, "DimensionOrganizationType") == "TILED_FULL"
    numbers = []
    for index, frame in enumerate(frames):
        values = file.statements(frame, tags.SEGMENT_IDENTIFICATION_SEQUENCE, tags.REFERENCED_SEGMENT_NUMBER)
        if values:
            numbers.append(file.unsigned(values[0]))
        elif is_tiled or len(declared) == 1:  # tiles come segment by segment
            numbers.append(declared[index * len(declared) // len(frames)])
        else:
            raise streams.damaged("one of its frames does not say which segment it belongs to")
    return numbers


def _check_no_repeats(places: FramePlaces, numbers: list[int]) -> None:
    distinct = np.unique(np.column_stack([numbers, places.corners]), axis=0)
    if len(distinct) < len(numbers):
        raise InputError(
            "two frames of one segment have the same position, as in a time series. Export each time point separately"
        )


def _placed(stretches: Stretches, form: FrameFormat, places: FramePlaces, frame_index: int) -> Runs:
    slice_index, row, column = places.corners[frame_index]
    runs = stretches.as_runs(form.n_rows, form.n_columns)
    runs += (slice_index, row, column, column)
    return runs


def _label_map_runs(
    file: SegFile, form: FrameFormat, places: FramePlaces, background: set[int]
) -> Iterator[tuple[int, Runs]]:
    """Give the runs of each value in each frame."""
    for index, pixels in enumerate(seg_pixels.frames(file, form)):
        if pixels is None:
            if 0 in background:
                continue
            pixels = np.zeros(form.n_pixels, np.uint8)
        stretches = stretches_of(pixels, form.n_columns, with_zeros=0 not in background)
        stretches = stretches.where(~np.isin(stretches.values, list(background)))
        yield from by_value(_placed(stretches, form, places, index), stretches.values)


def _segment_runs(
    file: SegFile, form: FrameFormat, places: FramePlaces, numbers: list[int], kind: _Kind
) -> Iterator[tuple[int, Runs]]:
    """Give the segment and the runs of each frame. A fractional voxel counts at half the maximum or more."""
    maximum = int(file.dataset.MaximumFractionalValue) if kind is _Kind.FRACTIONAL else None
    for index, pixels in enumerate(seg_pixels.frames(file, form)):
        if pixels is None:
            continue
        if maximum is not None:
            if pixels.max() > maximum:
                raise streams.damaged("it has a fraction above the maximum that it states")
            pixels = pixels >= max(1, (maximum + 1) // 2)
        stretches = stretches_of(pixels, form.n_columns)
        if (stretches.values != stretches.values[:1]).any():
            raise streams.damaged("its type is binary, but it has several values")
        yield numbers[index], _placed(stretches, form, places, index)
