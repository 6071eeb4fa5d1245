"""Volume and largest diameter, measured for all the structures of a frame of reference together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cohortdb.flags import Flag
from cohortdb.geometry.diameter import max_diameter
from cohortdb.geometry.outline import MM3_PER_CM3, Floats, Outline, cleaned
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
from cohortdb.geometry.scan_gaps import find_scan_gaps, reach_across
from cohortdb.geometry.sections import Sections
from cohortdb.geometry.spacing import (
    MISSING_SLICE,
    Scan,
    Slabs,
    Spacing,
    SpacingSource,
    choose_spacing,
    confirmed_gap,
    find_slabs,
)
from cohortdb.geometry.stack import Stack

# A contour counts as flat if its warp is at most half the spacing. That limit is kept between these two.
_LEAST_WARP_LIMIT_MM = 2 * JITTER_MM
_GREATEST_WARP_LIMIT_MM = 1.0

_NO_AREA_MM2 = 1e-9
"""A structure with less area than this on every plane is empty."""

_UNEVEN_SHARE = 0.05
"""Slices are uneven if their thicknesses differ by more than this share of the first."""

AXIAL_COSINE = 0.9999
"""Planes are axial if the cosine between their normal and the z axis is at least this (0.8°)."""

SPACING_DECIMALS = 6
"""The spacing in mm is rounded, so that it shows as 3 and not as 2.9999999999999996."""


@dataclass(frozen=True, eq=False)
class Size:
    """What is measured on every structure. A value that cannot be known is None, and a flag says why."""

    flags: frozenset[Flag]
    n_slices: int = 0
    slice_spacing_mm: float | None = None
    spacing_source: SpacingSource | None = None
    volume_cm3: float | None = None
    max_diameter_mm: float | None = None
    stack: Stack | None = None
    ibsi_diameter_mm: float | None = None
    """Only voxels have one."""


@dataclass(frozen=True, eq=False)
class _ParallelGroup:
    """The indices of structures whose planes are parallel, and the normal that they share."""

    normal: Floats
    members: list[int]


def measure_frame(outlines: Sequence[Outline], stated_spacings_mm: Sequence[float | None]) -> list[Size]:
    """Measure each structure of one frame of reference, given the slice spacing that its file states, if any.

    A structure with few planes takes its spacing from the structures that are parallel to it.
    """
    clean_outlines = []
    cleaning_flags = []
    for outline in outlines:
        clean_outline, flags = cleaned(outline)
        clean_outlines.append(clean_outline)
        cleaning_flags.append(flags)

    # A structure with no contours is in no group, and stays empty.
    sizes = [Size(frozenset(flags | {Flag.EMPTY})) for flags in cleaning_flags]
    for group in _group_by_orientation(clean_outlines):
        basis = basis_for(group.normal)
        planes_of = {index: find_planes(clean_outlines[index], group.normal) for index in group.members}
        scan = Scan([planes.heights_mm for planes in planes_of.values()])
        members = [clean_outlines[index] for index in group.members]
        scan_gaps_mm = find_scan_gaps(members, list(planes_of.values()), basis, scan)
        for index, planes in planes_of.items():
            size = _measure(clean_outlines[index], basis, planes, scan, scan_gaps_mm, stated_spacings_mm[index])
            sizes[index] = replace(size, flags=size.flags | cleaning_flags[index])
    return sizes


def _group_by_orientation(outlines: Sequence[Outline]) -> list[_ParallelGroup]:
    """Group the parallel structures. Each group takes the most exact normal: that of its member with most points."""
    most_points_first = sorted(range(len(outlines)), key=lambda index: len(outlines[index].points_mm), reverse=True)
    groups: list[_ParallelGroup] = []
    for index in most_points_first:
        outline = outlines[index]
        if len(outline.counts) == 0:
            continue
        normal = normal_of(outline)
        for group in groups:
            if shares_normal(outline, normal, group.normal):
                group.members.append(index)
                break
        else:  # it is parallel to no group so far
            groups.append(_ParallelGroup(normal, [index]))
    return groups


def _measure(
    outline: Outline, basis: Floats, planes: Planes, scan: Scan, scan_gaps_mm: Floats, stated_spacing_mm: float | None
) -> Size:
    normal = basis[2]
    diameter_mm = max_diameter(outline.columns_mm.T)  # this layout of the points saves a copy
    spacing = choose_spacing(planes.heights_mm, scan, stated_spacing_mm)
    n_planes_drawn = len(planes.heights_mm)
    if warp_mm(outline, normal) > _warp_limit_mm(spacing):
        return Size(frozenset({Flag.NOT_PLANAR}), n_slices=n_planes_drawn, max_diameter_mm=diameter_mm)

    stack = _build_stack(outline, basis, planes, scan, spacing)
    areas_mm2, flags = Sections(outline, basis, stack.planes.of_contour).areas_mm2()
    if areas_mm2.max() < _NO_AREA_MM2:
        return Size(frozenset({Flag.DEGENERATE_CONTOUR, Flag.EMPTY}))

    n_slices = len(stack.planes.heights_mm)
    if n_slices == 1:
        flags.add(Flag.ONE_SLICE)
    if n_slices < n_planes_drawn:
        flags.add(Flag.OFF_PLANE)
    if normal[2] < AXIAL_COSINE:
        flags.add(Flag.NOT_AXIAL)

    if spacing is None:
        flags.add(Flag.NO_SPACING)
        return Size(frozenset(flags), n_slices=n_slices, max_diameter_mm=diameter_mm, stack=stack)

    flags |= _spacing_flags(stack, scan, spacing.source)
    spacing_mm = float(stack.slabs.thickness_mm.mean())
    if spacing.source is not SpacingSource.PIXEL_PLANES:  # a pixel plane without a contour is empty
        wider_slabs = reach_across(stack.slabs, scan.index_of(stack.planes.heights_mm), scan_gaps_mm)
        if wider_slabs:
            stack = replace(stack, slabs=wider_slabs)
            flags.add(Flag.SCAN_GAP)
    if not stack.slabs.joined.all():
        flags.add(Flag.GAP)
    return Size(
        flags=frozenset(flags),
        n_slices=n_slices,
        slice_spacing_mm=round(spacing_mm, SPACING_DECIMALS),
        spacing_source=spacing.source,
        volume_cm3=float(areas_mm2 @ stack.slabs.thickness_mm) / MM3_PER_CM3,
        max_diameter_mm=diameter_mm,
        stack=stack,
    )


def _warp_limit_mm(spacing: Spacing | None) -> float:
    if spacing is None:
        return _LEAST_WARP_LIMIT_MM
    return max(_LEAST_WARP_LIMIT_MM, min(spacing.mm / 2, _GREATEST_WARP_LIMIT_MM))


def _build_stack(outline: Outline, basis: Floats, planes: Planes, scan: Scan, spacing: Spacing | None) -> Stack:
    if spacing is None:  # only a structure on a single plane can lack a spacing
        unknown_slab = Slabs(thickness_mm=np.full(1, np.nan), joined=np.zeros(0, dtype=bool))
        return Stack(outline, basis, planes, unknown_slab)
    normal = basis[2]
    contour_areas_mm2 = np.abs(outline.area_vectors_mm2 @ normal)
    planes = absorb_strays(planes, contour_areas_mm2, spacing.mm)
    return Stack(outline, basis, planes, find_slabs(planes.heights_mm, spacing, scan))


def _spacing_flags(stack: Stack, scan: Scan, source: SpacingSource) -> set[Flag]:
    thickness_mm = stack.slabs.thickness_mm
    flags = set()
    if np.ptp(thickness_mm) > _UNEVEN_SHARE * thickness_mm[0]:
        flags.add(Flag.UNEVEN_SPACING)
    if source is SpacingSource.FRAME and confirmed_gap(scan.gaps_mm) is None:
        flags.add(Flag.UNCERTAIN_SPACING)
    if source is SpacingSource.OWN_PLANES:
        scan_gap_mm = scan.mean_gap_mm(stack.planes.heights_mm)
        if thickness_mm.min() > MISSING_SLICE * scan_gap_mm:
            flags.add(Flag.SKIPPED_SLICES)
    return flags
