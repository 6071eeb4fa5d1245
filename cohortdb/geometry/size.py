"""Volume and largest diameter, measured for all the structures of a frame of reference together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cohortdb.geometry.diameter import max_diameter
from cohortdb.geometry.outline import Floats, Outline, cleaned
from cohortdb.geometry.planes import (
    JITTER_MM,
    Planes,
    absorb_strays,
    basis_for,
    find_planes,
    normal_of,
    shares_normal,
    warp_mm,
)
from cohortdb.geometry.sections import Sections
from cohortdb.geometry.spacing import Scan, Slabs, choose_spacing, slabs, usual_gap
from cohortdb.geometry.stack import Stack


@dataclass(frozen=True, eq=False)
class Size:
    """What is measured on every structure. What cannot be known is None, and a flag says why."""

    flags: frozenset[str]
    n_slices: int = 0
    slice_spacing_mm: float | None = None
    spacing_source: str | None = None
    volume_cm3: float | None = None
    max_diameter_mm: float | None = None
    stack: Stack | None = None


def measure_frame(outlines: Sequence[Outline], stated_spacings_mm: Sequence[float | None]) -> list[Size]:
    """The size of each structure. One with few planes borrows its spacing from those parallel to it."""
    clean = [cleaned(outline) for outline in outlines]
    sizes = [Size(frozenset(flags | {"empty"})) for _, flags in clean]
    for normal, members in _by_orientation([outline for outline, _ in clean]):
        planes = [find_planes(clean[index][0], normal) for index in members]
        scan = Scan([each.heights_mm for each in planes])
        basis = basis_for(normal)
        for index, own in zip(members, planes, strict=True):
            sizes[index] = _measure(*clean[index], basis, own, scan, stated_spacings_mm[index])
    return sizes


def _by_orientation(outlines: Sequence[Outline]) -> list[tuple[Floats, list[int]]]:
    """Groups parallel structures under the normal of the one with most points, which knows it best."""
    groups: list[tuple[Floats, list[int]]] = []
    for index, outline in sorted(enumerate(outlines), key=lambda pair: -len(pair[1].points_mm)):
        if len(outline.counts):
            own = normal_of(outline)
            members = next((them for normal, them in groups if shares_normal(outline, own, normal)), None)
            if members is None:
                groups.append((own, members := []))
            members.append(index)
    return groups


def _measure(
    outline: Outline, flags: set[str], basis: Floats, planes: Planes, scan: Scan, stated_mm: float | None
) -> Size:
    normal = basis[2]
    diameter_mm = max_diameter(outline.columns_mm.T)
    spacing_mm, source = choose_spacing(planes.heights_mm, scan, stated_mm)
    if warp_mm(outline, normal) > max(2 * JITTER_MM, min((spacing_mm or 0) / 2, 1.0)):
        return Size(frozenset(flags | {"not_planar"}), len(planes.heights_mm), max_diameter_mm=diameter_mm)
    n_found = len(planes.heights_mm)
    if spacing_mm is None:
        slices = Slabs(np.full(1, np.nan), np.zeros(0, dtype=bool))
    else:
        planes = absorb_strays(planes, np.abs(outline.area_vectors_mm2 @ normal), spacing_mm)
        slices = slabs(planes.heights_mm, spacing_mm, None if source == "pixel_planes" else scan)
    areas_mm2, found = Sections(outline, basis, planes.of_contour).areas_mm2()
    if areas_mm2.max() < 1e-9:
        return Size(frozenset(flags | {"degenerate_contour", "empty"}))
    thickness = slices.thickness_mm
    oddities = {
        "no_spacing": spacing_mm is None,
        "uncertain_spacing": source == "frame" and not usual_gap(scan.gaps_mm, at_least=2),
        "one_slice": len(thickness) == 1,
        "gap": not slices.joined.all(),
        "uneven_spacing": np.ptp(thickness) > 0.05 * thickness[0],
        "off_plane": len(thickness) < n_found,
        "skipped_slices": source == "own_planes" and thickness.min() > 1.5 * _scan_gap_mm(scan, planes),
        "not_axial": normal[2] < 0.9999,
    }
    return Size(
        flags=frozenset(flags | found | {flag for flag, is_so in oddities.items() if is_so}),
        n_slices=len(thickness),
        slice_spacing_mm=spacing_mm and round(float(thickness.mean()), 6),
        spacing_source=source,
        volume_cm3=spacing_mm and float(areas_mm2 @ thickness) / 1000,
        max_diameter_mm=diameter_mm,
        stack=Stack(outline, basis, planes, slices),
    )


def _scan_gap_mm(scan: Scan, planes: Planes) -> float:
    """The mean gap between the planes of all structures, over the length of this one."""
    first, last = scan.index_of(planes.heights_mm[[0, -1]])
    return float(np.ptp(planes.heights_mm) / max(last - first, 1))
