"""Reading the array of voxels in a NIfTI, NRRD or MHA file, block by block."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cohortdb.errors import InputError
from cohortdb.geometry.voxels import Runs, Voxels, merged
from cohortdb.readers import limits
from cohortdb.readers.masks import grids, streams
from cohortdb.readers.masks.labels import ImageDetector, Scaling, label_of
from cohortdb.readers.masks.runs import RunStore, Stretches, by_value, stretches_of
from cohortdb.readers.masks.segments import Mask, Segment

_LARGEST_NUMBER_BYTES = 8
_MOST_VALUES_IN_ROW = 2**22


@dataclass(frozen=True)
class Layout:
    """How the voxels are stored."""

    sizes: Sequence[int]
    """The numbers of columns, rows and slices. Any further axes count whole volumes."""
    dtype: np.dtype[Any]
    n_channels: int = 1
    """How many values each voxel has. They are stored side by side."""
    scaling: Scaling = field(default_factory=Scaling)

    def __post_init__(self) -> None:
        if not self.sizes or min(*self.sizes, self.n_channels) < 1:
            raise streams.damaged("its header gives no size, or a size below 1")
        if self.dtype.kind not in "iuf" or self.dtype.itemsize > _LARGEST_NUMBER_BYTES:
            raise InputError("its voxel type is not used for masks. Save the mask with whole numbers")
        n_values = math.prod(self.sizes) * self.n_channels
        limits.check_count(n_values, limits.MAX_MASK_VOXELS, "voxels")
        limits.check_count(max(self.sizes), limits.MAX_MASK_SIDE_VOXELS, "voxels along one side")
        limits.check_count(self.sizes[0] * self.n_channels, _MOST_VALUES_IN_ROW, "values in one row")
        if n_values * self.dtype.itemsize > limits.MAX_MASK_BYTES:
            raise limits.too_large("its unpacked content", limits.MAX_MASK_BYTES)

    @property
    def n_layers(self) -> int:
        """How many values there are for each place in space."""
        return self.n_channels * math.prod(self.sizes[3:])


class Block(NamedTuple):
    """The runs whose value is not zero, in some rows of one layer."""

    layer: int
    stretches: Stretches
    runs: Runs


def read_plain(stream: streams.Stream, layout: Layout, placement: grids.Placement) -> Mask:
    """Read an array in which each value is a segment."""
    detector = ImageDetector()
    store = RunStore()
    for block in labelled_blocks(stream, layout):
        detector.watch(block.stretches)
        for value, runs in by_value(block.runs, block.stretches.values):
            store.add(label_of(value), runs)
    detector.finish()
    if layout.n_layers > 1:  # only now, so that a series of images is set aside and does not fail
        raise InputError("it contains several volumes, such as times or channels. Save each in a separate file")

    grid, flags = grids.grid_and_flags(placement)
    segments = []
    for label in store.labels():
        runs = store.take(label)
        if layout.dtype.kind == "f" or layout.scaling != Scaling():  # several stored numbers may be one label
            runs = merged(runs)
        segments.append(Segment(label, Voxels(runs, grid)))
    return Mask(segments, grid, flags)


def labelled_blocks(stream: streams.Stream, layout: Layout) -> Iterator[Block]:
    """Read all the voxels, and check that the stream ends with them."""
    n_columns, n_rows, n_slices = (*layout.sizes, 1, 1)[:3]
    rows_in_volume = n_rows * n_slices
    row_bytes = n_columns * layout.n_channels * layout.dtype.itemsize
    rows_in_block = max(1, streams.BLOCK_BYTES // row_bytes)
    is_zero_background = layout.scaling.intercept == 0
    n_volumes = math.prod(layout.sizes[3:])
    limits.check_count(layout.n_layers, limits.MAX_MASK_SIDE_VOXELS, "volumes")

    for volume in range(n_volumes):
        for first_row in range(0, rows_in_volume, rows_in_block):
            data = streams.read_exactly(stream, row_bytes * min(rows_in_block, rows_in_volume - first_row))
            if is_zero_background and streams.is_blank(data):
                continue
            channels = np.frombuffer(data, layout.dtype).reshape(-1, layout.n_channels)
            for channel, stored in enumerate(channels.T):
                stretches = stretches_of(np.ascontiguousarray(stored), n_columns, with_zeros=not is_zero_background)
                stretches = stretches._replace(values=layout.scaling.apply(stretches.values))
                if not stretches.values.all():
                    stretches = stretches.where(stretches.values != 0)
                layer = volume * layout.n_channels + channel
                yield Block(layer, stretches, stretches.as_runs(n_rows, n_columns, first_row))
    streams.check_ended(stream)
