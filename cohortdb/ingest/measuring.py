"""A worker's whole job: the bytes of a structure set in, its rows out. It imports no database and no pandas."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from cohortdb import geometry
from cohortdb.errors import InputError
from cohortdb.ingest.roles import TUMOUR_ROLES, NameRules, role_of, sounds_like_tumour
from cohortdb.readers.rtstruct import Header, Roi, read_structure_set

Row = dict[str, Any]

HEAD_CM3 = 1500
"""A structure this large that surrounds the others is taken for the body, in whatever language it is named."""

_COUCH = re.compile("couch|table|tisch|rail", re.IGNORECASE)


@dataclass(frozen=True)
class MeasuredStructure:
    """One row for each table, without its keys."""

    structure: Row
    metrics: Row
    packed: bytes | None
    shape: Row | None


@dataclass(frozen=True)
class MeasuredSet:
    header: Header
    frames: frozenset[str]
    structures: list[MeasuredStructure]


def measure_file(data: bytes, rules: NameRules) -> MeasuredSet | InputError:
    """Returns its error rather than raising it: whatever one file holds, the others go on."""
    try:
        header, rois = read_structure_set(data)
        frames = defaultdict(list)
        for roi in rois:
            frames[roi.frame_uid].append(roi)
        structures = [each for members in frames.values() for each in _measure_frame(members, rules)]
        return MeasuredSet(header, frozenset(frames), structures)
    except InputError as error:
        return error
    except Exception as error:  # its message could quote the patient's data
        return InputError(f"it is not a valid structure set ({type(error).__name__}). Export it again")


def shape_row(packed: bytes | None) -> Row:
    """Always from the stored outline, so that a GTV made by a later name rule gets the very same numbers."""
    shape = geometry.measure_shape(geometry.Stack.unpack(packed)) if packed else None
    ellipsoid = shape.ellipsoid if shape else None
    return {
        "n_pieces": shape and shape.n_pieces,
        "max_in_plane_diameter_mm": shape and shape.max_in_plane_diameter_mm,
        "diameters_mm": ellipsoid and ellipsoid.diameters_mm.tolist(),
        "centre_mm": ellipsoid and ellipsoid.centre_mm.tolist(),
        "axes": ellipsoid and ellipsoid.axes.ravel().tolist(),
        "flags": sorted(shape.flags) if shape else ["no_outline"],
    }


def _measure_frame(rois: list[Roi], rules: NameRules) -> list[MeasuredStructure]:
    sizes = geometry.measure_frame([roi.outline for roi in rois], [roi.stated_spacing_mm for roi in rois])
    in_patient = [size for roi, size in zip(rois, sizes, strict=True) if not _COUCH.search(roi.name)]
    measured = []
    for roi, size in zip(rois, sizes, strict=True):
        role = role_of(roi.name, roi.interpreted_type, rules)
        is_unnamed = role == "other" and not sounds_like_tumour(roi.name)
        could_be_face = role == "body" or (is_unnamed and _surrounds_the_rest(size, in_patient))
        packed = size.stack.pack() if size.stack and not could_be_face else None
        outline = size.stack.outline if size.stack else roi.outline
        structure = {
            "roi_number": roi.number,
            "roi_name": roi.name,
            "interpreted_type": roi.interpreted_type,
            "role": role,
            "stated_volume_cm3": roi.stated_volume_cm3,
            "contour_hash": outline.fingerprint if size.n_slices else None,
        }
        metrics = {
            "n_slices": size.n_slices,
            "slice_spacing_mm": size.slice_spacing_mm,
            "spacing_source": size.spacing_source,
            "volume_cm3": size.volume_cm3,
            "max_diameter_mm": size.max_diameter_mm,
            "flags": sorted(size.flags | roi.flags),
        }
        shape = shape_row(packed) if role in TUMOUR_ROLES and size.n_slices else None
        measured.append(MeasuredStructure(structure, metrics, packed, shape))
    return measured


def _surrounds_the_rest(size: geometry.Size, everything: list[geometry.Size]) -> bool:
    """Whether it is as large as a head, with most of the much smaller structures within its bounds."""
    if not size.stack or not size.volume_cm3 or size.volume_cm3 < HEAD_CM3:
        return False
    low, high = size.stack.outline.bounds_mm
    smaller = (
        each.stack.outline.bounds_mm
        for each in everything
        if each.stack and (each.volume_cm3 or 0) < size.volume_cm3 / 2
    )
    is_inside = [((its_low >= low) & (its_high <= high)).all() for its_low, its_high in smaller]
    return 2 * sum(map(bool, is_inside)) > len(is_inside)
