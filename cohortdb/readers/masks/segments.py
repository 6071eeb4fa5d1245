"""What every reader of masks gives."""

from collections.abc import Sequence
from dataclasses import dataclass

from cohortdb.flags import Flag
from cohortdb.geometry.voxels import Grid, Voxels
from cohortdb.readers.rtstruct import Header
from cohortdb.roles import CodedType


@dataclass(frozen=True)
class Segment:
    """One value of a mask, or one segment of a DICOM SEG or a .seg.nrrd."""

    number: int
    voxels: Voxels
    name: str | None = None
    coded_type: CodedType | None = None


@dataclass(frozen=True)
class Mask:
    """The segments of one file, all on one grid."""

    segments: Sequence[Segment]
    grid: Grid | None
    flags: frozenset[Flag] = frozenset()
    """These apply to every segment."""
    header: Header | None = None
    """Only DICOM has one."""
    frame_uid: str = ""
