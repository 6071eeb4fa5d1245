"""Turning the segments of a mask into named structures, as a structure set has."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cohortdb.errors import InputError
from cohortdb.geometry.voxel_pieces import split
from cohortdb.geometry.voxels import Voxels
from cohortdb.readers.masks.named_values import Label
from cohortdb.readers.masks.segments import Mask, Segment
from cohortdb.readers.rtstruct import Header, Roi
from cohortdb.roles import TUMOUR_ROLES, NameRules, role_of

SMALLEST_LESION_CM3 = 0.01
MOST_LESIONS = 1000


@dataclass(frozen=True)
class Naming:
    """What is known of a mask from outside its file."""

    file_name: str
    """Without its endings."""
    structure: str | None
    """What --id-pattern found."""
    labels: Sequence[Label]
    splits_pieces: bool
    rules: NameRules


def structures_of(mask: Mask, naming: Naming) -> tuple[Header, list[Roi]]:
    """Give a mask's header and structures. Only a DICOM SEG names its patient."""
    frame_uid = mask.frame_uid or _name_of_grid(mask)
    rois = []
    for segment in _named_segments(mask, naming):
        assert segment.name is not None
        for voxels in _lesions(segment, naming):
            rois.append(
                Roi(segment.number, segment.name, segment.coded_type, frame_uid, None, None, voxels, mask.flags)
            )
    header = mask.header or Header("", None, None, None, None, None, None, None, None, label=naming.file_name)
    return header, rois


def _named_segments(mask: Mask, naming: Naming) -> Iterator[Segment]:
    """Give the user's labels, and then the segments that are part of none."""
    segments = {segment.number: segment for segment in mask.segments}
    for label in naming.labels:
        parts = [segments[value].voxels for value in label.values if value in segments]
        yield Segment(label.values[0], Voxels.union(parts, mask.grid), label.name)
    labelled = {value for label in naming.labels for value in label.values}
    lone_name = naming.structure or naming.file_name
    for segment in mask.segments:
        if segment.number not in labelled:
            is_lone = len(mask.segments) == 1
            if is_lone and naming.structure:
                yield replace(segment, name=naming.structure)
            else:
                yield replace(segment, name=segment.name or (lone_name if is_lone else f"label_{segment.number}"))
    if not mask.segments and not naming.labels:  # the patient still counts, as one without a tumour
        yield Segment(1, Voxels.union([], mask.grid), lone_name)


def _lesions(segment: Segment, naming: Naming) -> list[Voxels]:
    """Split a GTV into its pieces, if that was asked for. One that has only specks stays whole."""
    voxels = segment.voxels
    is_tumour = role_of(segment.name or "", segment.coded_type, naming.rules) in TUMOUR_ROLES
    if not (naming.splits_pieces and is_tumour and voxels.grid and voxels.count):
        return [voxels]
    pieces = split(voxels, SMALLEST_LESION_CM3, at_most=MOST_LESIONS + 1)
    if len(pieces) > MOST_LESIONS:
        raise InputError(f"a GTV has more than the limit of {MOST_LESIONS:,} pieces")
    return pieces or [voxels]


def _name_of_grid(mask: Mask) -> str:
    """Make up a frame of reference that masks share if they lie on the same grid."""
    if mask.grid is None:
        return ""
    numbers = [*mask.grid.origin_mm.round(2), *mask.grid.steps_mm.round(3).ravel()]
    return hashlib.sha256(repr([float(number) + 0.0 for number in numbers]).encode()).hexdigest()[:16]
