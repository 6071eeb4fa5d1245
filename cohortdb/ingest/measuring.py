"""A worker's whole job: the bytes of a structure set in, its rows out. It imports no database and no pandas."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from cohortdb import geometry
from cohortdb.errors import InputError
from cohortdb.ingest.roles import TUMOUR_ROLES, NameRules, role_of
from cohortdb.readers.rtstruct import Header, Roi, read_structure_set

Row = dict[str, Any]

HEAD_CM3 = 1500
"""A structure this large that surrounds all the others is taken for the body, whatever its name."""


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
    envelope, measured = _envelope(sizes), []
    for roi, size in zip(rois, sizes, strict=True):
        role = role_of(roi.name, roi.interpreted_type, rules)
        could_be_face = role == "body" or (size is envelope and role == "other")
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


def _envelope(sizes: list[geometry.Size]) -> geometry.Size | None:
    """The structure that surrounds most others and is several times their size, if there is one."""
    drawn = sorted((size for size in sizes if size.volume_cm3), key=lambda size: -(size.volume_cm3 or 0))
    volumes = [size.volume_cm3 or 0 for size in drawn]
    if len(drawn) < 2 or volumes[0] < max(HEAD_CM3, 1.5 * volumes[1]):
        return None
    outer, *inner = (size.stack.outline.columns_mm for size in drawn if size.stack)
    low, high = outer.min(axis=1), outer.max(axis=1)
    is_inside = [((each.min(axis=1) >= low) & (each.max(axis=1) <= high)).all() for each in inner]
    return drawn[0] if np.mean(is_inside) > 0.7 else None
