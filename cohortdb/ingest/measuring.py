"""One file in, its measured structures out. Workers import this, so it imports no database or pandas."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from cohortdb.errors import InputError
from cohortdb.flags import Flag
from cohortdb.ingest.coordinates import (
    Answer,
    Job,
    MeasuredShape,
    Measurement,
    StructureJob,
    as_input_error,
    measure_coordinates,
    measure_stored_shape,
)
from cohortdb.ingest.errors import ClusterError, WorkerCrashError
from cohortdb.readers.rtstruct import Header, Roi
from cohortdb.roles import TUMOUR_ROLES, NameRules, Role, role_of, sounds_like_tumour

__all__ = ["MeasuredSet", "MeasuredShape", "MeasuredStructure", "Reader", "measure_file", "measure_stored_shape"]

Reader = Callable[[], tuple[Header, list[Roi]]]
"""Reads one file."""

_COUCH = re.compile("couch|table|tisch|rail", re.IGNORECASE)


@dataclass(frozen=True)
class MeasuredStructure:
    """All that is stored of one structure.

    `packed` is its outline, which is left out if it could be a face. Only a tumour has a `shape`.
    """

    roi_number: int
    roi_name: str
    interpreted_type: str | None
    role: Role
    frame_uid: str
    stated_volume_cm3: float | None
    contour_hash: str | None
    n_slices: int
    slice_spacing_mm: float | None
    spacing_source: str | None
    volume_cm3: float | None
    max_diameter_mm: float | None
    ibsi_diameter_mm: float | None
    flags: list[str]
    packed: bytes | None
    shape: MeasuredShape | None


@dataclass(frozen=True)
class MeasuredSet:
    """One measured file. `frames` holds the UIDs of its frames of reference."""

    header: Header
    frames: frozenset[str]
    structures: list[MeasuredStructure]


@dataclass(frozen=True)
class _JudgedRoi:
    """A structure as it was read, with the role that its name gives it."""

    roi: Roi
    role: Role


def measure_file(
    read: Reader, rules: NameRules, measure: Callable[[Job], Answer] = measure_coordinates
) -> MeasuredSet | InputError:
    """Read a file and measure its structures.

    `measure` is given coordinates alone, so it may send them to another machine.
    A fault of the file is returned and not raised: whatever one file holds, the others go on.
    """
    try:
        header, rois = read()
        frames: dict[str, list[_JudgedRoi]] = defaultdict(list)
        for roi in rois:
            role = role_of(roi.name, roi.interpreted_type, rules)
            frames[roi.frame_uid].append(_JudgedRoi(roi, role))

        job = [[_without_names(judged) for judged in frame] for frame in frames.values()]
        answer = measure(job)

        structures = []
        for frame, measurements in zip(frames.values(), answer, strict=True):
            for judged, measurement in zip(frame, measurements, strict=True):
                structures.append(_with_names(judged, measurement))
        return MeasuredSet(header, frozenset(frames), structures)
    except (ClusterError, WorkerCrashError):
        raise  # these say nothing about the file
    except Exception as error:
        return as_input_error(error)


def _without_names(judged: _JudgedRoi) -> StructureJob:
    roi = judged.roi
    return StructureJob(
        outline=roi.outline,
        stated_spacing_mm=roi.stated_spacing_mm,
        is_tumour=judged.role in TUMOUR_ROLES,
        is_body=judged.role is Role.BODY,
        could_be_body=judged.role is Role.OTHER and not sounds_like_tumour(roi.name),
        is_couch=bool(_COUCH.search(roi.name)),
    )


def _with_names(judged: _JudgedRoi, measurement: Measurement) -> MeasuredStructure:
    roi = judged.roi
    flags = measurement.flags | roi.flags
    if roi.is_xor:
        flags -= {Flag.OVERLAP}
    return MeasuredStructure(
        roi_number=roi.number,
        roi_name=roi.name,
        interpreted_type=roi.interpreted_type,
        role=judged.role,
        frame_uid=roi.frame_uid,
        stated_volume_cm3=roi.stated_volume_cm3,
        contour_hash=measurement.contour_hash,
        n_slices=measurement.n_slices,
        slice_spacing_mm=measurement.slice_spacing_mm,
        spacing_source=measurement.spacing_source,
        volume_cm3=measurement.volume_cm3,
        max_diameter_mm=measurement.max_diameter_mm,
        ibsi_diameter_mm=measurement.ibsi_diameter_mm,
        flags=sorted(flags),
        packed=measurement.packed,
        shape=measurement.shape,
    )
