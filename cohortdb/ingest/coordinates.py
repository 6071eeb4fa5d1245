"""The half of measuring that needs only coordinates.

A `Job` is all that a cluster is told about a file. It must never gain a name, an ID, a UID, a date or a path.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from cohortdb import geometry, metrics
from cohortdb.errors import InputError
from cohortdb.flags import Flag
from cohortdb.geometry.voxels import Voxels

HEAD_CM3 = 1500
"""A structure this large that surrounds the others is taken for the body, in whatever language it is named."""


@dataclass(frozen=True)
class StructureJob:
    """One structure's coordinates, and what its name implies for measuring it."""

    outline: geometry.Outline | Voxels
    stated_spacing_mm: float | None
    is_tumour: bool
    is_body: bool
    could_be_body: bool
    is_couch: bool


@dataclass(frozen=True)
class MeasuredShape:
    """The pieces and the ellipsoid of a tumour. `axes` is a 3 × 3 matrix, row by row."""

    n_pieces: int | None
    diameters_mm: list[float] | None
    centre_mm: list[float] | None
    axes: list[float] | None
    flags: list[str]
    metrics: str | None
    """The shape metrics, as JSON."""
    centroid_mm: list[float] | None = None


@dataclass(frozen=True)
class Measurement:
    """All that follows from one structure's coordinates."""

    contour_hash: str | None
    n_slices: int
    slice_spacing_mm: float | None
    spacing_source: str | None
    volume_cm3: float | None
    max_diameter_mm: float | None
    ibsi_diameter_mm: float | None
    flags: frozenset[str]
    packed: bytes | None
    shape: MeasuredShape | None


Job = list[list[StructureJob]]
"""The structures of one file, with one list for each frame of reference."""

Answer = list[list[Measurement]]
"""One measurement for each structure of a job, in the same order."""


def measure_coordinates(job: Job) -> Answer:
    """Measure every structure of a job, in this process."""
    return [_measure_frame(structures) for structures in job]


def measure_stored_shape(packed: bytes | None) -> MeasuredShape:
    """Measure the pieces and the ellipsoid of a packed outline.

    Ingest uses the packed outline too, so a GTV made by a later name rule gets the very same numbers.
    """
    if not packed:
        return MeasuredShape(
            n_pieces=None,
            diameters_mm=None,
            centre_mm=None,
            axes=None,
            flags=[Flag.NO_OUTLINE],
            metrics=None,
        )
    shape = geometry.measure_shape(geometry.Stack.unpack(packed))
    centroid_mm = shape.centroid_mm
    diameters_mm = None
    centre_mm = None
    axes = None
    if shape.ellipsoid:
        diameters_mm = shape.ellipsoid.diameters_mm.tolist()
        centre_mm = shape.ellipsoid.centre_mm.tolist()
        axes = shape.ellipsoid.axes.ravel().tolist()
    return MeasuredShape(
        n_pieces=shape.n_pieces,
        diameters_mm=diameters_mm,
        centre_mm=centre_mm,
        axes=axes,
        flags=sorted(shape.flags),
        metrics=json.dumps(metrics.measure_all(shape)),
        centroid_mm=None if centroid_mm is None else centroid_mm.tolist(),
    )


def as_input_error(error: Exception) -> InputError:
    """Give the reason why a file failed. An unforeseen error's own message could quote the patient's data."""
    if isinstance(error, InputError):
        return error
    return InputError(f"it is not a valid structure set or mask ({type(error).__name__}). Export it again")


def _measure_frame(structures: Sequence[StructureJob]) -> list[Measurement]:
    outlines = [structure.outline for structure in structures if isinstance(structure.outline, geometry.Outline)]
    if not outlines:
        return [_measure_voxels(structure) for structure in structures]
    spacings_mm = [structure.stated_spacing_mm for structure in structures]
    sizes = geometry.measure_frame(outlines, spacings_mm)
    in_patient = [size for structure, size in zip(structures, sizes, strict=True) if not structure.is_couch]
    measurements = []
    for structure, outline, size in zip(structures, outlines, sizes, strict=True):
        could_be_face = structure.is_body or (structure.could_be_body and _surrounds_the_rest(size, in_patient))
        measured_outline = size.stack.outline if size.stack else outline
        contour_hash = measured_outline.fingerprint if size.n_slices else None
        measurements.append(_measurement(structure, size, contour_hash, could_be_face=could_be_face))
    return measurements


def _measure_voxels(structure: StructureJob) -> Measurement:
    from cohortdb.geometry import tracing  # imports contourpy, which contours do not need

    voxels = structure.outline
    assert isinstance(voxels, Voxels)
    size = tracing.measure_voxels(voxels)
    contour_hash = None
    if size.n_slices:
        contour_hash = size.stack.outline.fingerprint if size.stack else tracing.fingerprint(voxels)
    # A mask often holds one structure alone, so nothing within it could show that it is the body.
    is_as_large_as_head = (size.volume_cm3 or 0) >= HEAD_CM3
    could_be_face = structure.is_body or (structure.could_be_body and is_as_large_as_head)
    return _measurement(structure, size, contour_hash, could_be_face=could_be_face)


def _measurement(
    structure: StructureJob, size: geometry.Size, contour_hash: str | None, *, could_be_face: bool
) -> Measurement:
    packed = size.stack.pack() if size.stack and not could_be_face else None
    return Measurement(
        contour_hash=contour_hash,
        n_slices=size.n_slices,
        slice_spacing_mm=size.slice_spacing_mm,
        spacing_source=size.spacing_source,
        volume_cm3=size.volume_cm3,
        max_diameter_mm=size.max_diameter_mm,
        ibsi_diameter_mm=size.ibsi_diameter_mm,
        flags=size.flags,
        packed=packed,
        shape=measure_stored_shape(packed) if size.n_slices and structure.is_tumour else None,
    )


def _surrounds_the_rest(size: geometry.Size, in_patient: Sequence[geometry.Size]) -> bool:
    """Tell whether a structure is as large as a head, with most of the much smaller ones within its bounds."""
    if not size.stack or not size.volume_cm3 or size.volume_cm3 < HEAD_CM3:
        return False
    low_mm, high_mm = size.stack.outline.bounds_mm
    n_smaller = 0
    n_inside = 0
    for other in in_patient:
        if other.stack and (other.volume_cm3 or 0) < size.volume_cm3 / 2:
            n_smaller += 1
            other_low_mm, other_high_mm = other.stack.outline.bounds_mm
            if (other_low_mm >= low_mm).all() and (other_high_mm <= high_mm).all():
                n_inside += 1
    return n_inside > n_smaller / 2
