"""What is measured on tumours only: pieces, the in-plane diameter and the ellipsoid."""

from dataclasses import dataclass

import numpy as np
import shapely

from cohortdb.geometry import ellipsoid
from cohortdb.geometry.diameter import max_diameter
from cohortdb.geometry.ellipsoid import Ellipsoid
from cohortdb.geometry.outline import Bools, Floats, Ints
from cohortdb.geometry.sections import Geometries, Sections
from cohortdb.geometry.stack import Stack

SPECK_SHARE = 0.01
"""A piece with less of the volume than this is a speck."""

SPECK_REACH_MM = 1.0
"""A speck counts as a piece if it lengthens the diameter by more than this."""

ELLIPSOID_PLANES_NEEDED = 3
"""Two parallel sections do not determine a quadric."""


@dataclass(frozen=True, eq=False)
class Shape:
    """The form of one tumour."""

    n_pieces: int
    max_in_plane_diameter_mm: float
    ellipsoid: Ellipsoid | None
    flags: frozenset[str]


def measure_shape(stack: Stack, method: ellipsoid.Method = "recommended") -> Shape:
    n_planes = len(stack.planes.heights_mm)
    sections = Sections(stack.outline, stack.basis, stack.planes.of_contour)
    regions = np.array([sections.region(plane)[0] for plane in range(n_planes)])
    shares, n_pieces = _pieces(stack, regions)
    has_planes = n_planes >= ELLIPSOID_PLANES_NEEDED
    fitted = ellipsoid.fit(stack.outline, stack.basis, method) if has_planes else None
    oddities = {
        "several_pieces": n_pieces > 1,
        "speck": (shares[1:] < SPECK_SHARE).any(),
        "too_few_slices": not has_planes,
        "no_ellipsoid": has_planes and fitted is None,
    }
    flags = frozenset(flag for flag, is_so in oddities.items() if is_so)
    return Shape(n_pieces, _in_plane_diameter_mm(regions), fitted, flags)


def _in_plane_diameter_mm(regions: Geometries) -> float:
    left, bottom, right, top = np.nan_to_num(shapely.bounds(regions)).T
    bounds = np.hypot(right - left, top - bottom)
    best = 0.0
    for plane in np.argsort(-bounds):
        if bounds[plane] > best:
            best = max(best, max_diameter(shapely.get_coordinates(regions[plane])))
    return best


def _pieces(stack: Stack, regions: Geometries) -> tuple[Floats, int]:
    parts, plane = shapely.get_parts(regions, return_index=True)
    has_area = shapely.area(parts) > 0
    parts, plane = parts[has_area], plane[has_area]
    if not len(parts):  # thinner than the micrometre to which outlines are stored
        return np.ones(1), 1
    piece = _connect(parts, plane, stack)
    volumes = np.bincount(piece, shapely.area(parts) * np.nan_to_num(stack.slabs.thickness_mm, nan=1)[plane])
    shares = volumes / volumes.sum()
    counts = (shares >= SPECK_SHARE) | (shares == shares.max())
    n_pieces = int(counts.sum())
    if not counts.all():
        xy, part = shapely.get_coordinates(shapely.convex_hull(parts), return_index=True)
        n_pieces += _far_specks(np.column_stack([xy, stack.planes.heights_mm[plane[part]]]), piece[part], counts)
    return np.sort(shares)[::-1], n_pieces


def _connect(parts: Geometries, plane: Ints, stack: Stack) -> Ints:
    """Numbers the groups of parts that overlap from one slice to the next."""
    parent = list(range(len(parts)))

    def root(part: int) -> int:
        while parent[part] != part:
            parent[part] = parent[parent[part]]
            part = parent[part]
        return part

    starts = np.searchsorted(plane, np.arange(len(stack.planes.heights_mm) + 1))
    for index in np.flatnonzero(stack.slabs.joined):
        first, middle, last = starts[index : index + 3]
        pairs = shapely.STRtree(parts[middle:last]).query(parts[first:middle], predicate="intersects")
        below, above = pairs[0] + first, pairs[1] + middle
        overlaps = ~shapely.touches(parts[below], parts[above])
        for this, that in zip(below[overlaps].tolist(), above[overlaps].tolist(), strict=True):
            parent[root(that)] = root(this)
    return np.unique([root(part) for part in range(len(parts))], return_inverse=True)[1]


def _far_specks(points_mm: Floats, piece: Ints, counts: Bools) -> int:
    """How many specks lengthen the diameter of the pieces that count."""
    main = points_mm[counts[piece]]
    limit = max_diameter(main) + SPECK_REACH_MM
    if max_diameter(points_mm) <= limit:
        return 0
    return sum(max_diameter(np.vstack([main, points_mm[piece == speck]])) > limit for speck in np.flatnonzero(~counts))
