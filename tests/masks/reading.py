"""Reading a mask with the reader that its first bytes call for."""

import numpy as np

from cohortdb.readers.masks import mha, nifti, nrrd, seg, signatures
from cohortdb.readers.source import Source

READERS = {
    signatures.is_nifti: nifti.read,
    signatures.is_nrrd: nrrd.read,
    signatures.is_mha: mha.read,
    signatures.is_seg: seg.read,
}


def read(path):
    source = path if isinstance(path, Source) else Source.at(path)
    head = source.head(4096)
    (reader,) = [reader for is_format, reader in READERS.items() if is_format(head)]
    return reader(source)


def volumes_cm3(mask):
    return [segment.voxels.count * mask.grid.voxel_cm3 for segment in mask.segments]


def centres_mm(segment):
    """Give the centres of a segment's voxels, as a set."""
    indices = []
    for slice_index, row, start, stop in segment.voxels.runs.tolist():
        indices += [(slice_index, row, column) for column in range(start, stop)]
    return as_set(segment.voxels.grid.position_mm(np.array(indices, float)))


def expected_mm(array_xyz, spacing_mm=(1, 1, 2)):
    """Give the centres of an array's voxels, where the writers put them."""
    return as_set(np.argwhere(array_xyz) * spacing_mm)


def as_set(points_mm):
    return set(map(tuple, np.round(points_mm, 3).tolist()))
