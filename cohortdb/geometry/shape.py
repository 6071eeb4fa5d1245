"""What is measured only on tumours: the pieces, the largest diameter within a slice, and the ellipsoid."""

from dataclasses import dataclass

import numpy as np
import shapely

from cohortdb.flags import Flag
from cohortdb.geometry import ellipsoid
from cohortdb.geometry.diameter import max_diameter
from cohortdb.geometry.ellipsoid import Ellipsoid, Method
from cohortdb.geometry.outline import Floats
from cohortdb.geometry.pieces import count_pieces
from cohortdb.geometry.sections import Geometries, Sections
from cohortdb.geometry.stack import Stack

ELLIPSOID_PLANES_NEEDED = 3
"""Two parallel sections do not determine a quadric."""


@dataclass(frozen=True, eq=False)
class Shape:
    """The form of one tumour.

    A further metric needs only a small function of a `Shape`. For example, the area of the slices' side walls
    in mm² is `shapely.length(shape.regions) @ shape.stack.slabs.thickness_mm`.
    """

    n_pieces: int
    max_in_plane_diameter_mm: float
    ellipsoid: Ellipsoid | None
    flags: frozenset[Flag]
    stack: Stack
    """The stack that was measured."""
    regions: Geometries
    """The shapely region on each plane of `stack`, lowest first. Holes are cut out, and a region can be empty.

    x and y are in mm, along the first two rows of `stack.basis`. On axial planes they are the patient's x and y.
    """

    @property
    def centroid_mm(self) -> Floats | None:
        """The centre of mass in patient coordinates, or None if the regions have no area."""
        weights = shapely.area(self.regions) * np.nan_to_num(self.stack.slabs.thickness_mm, nan=1)
        has_area = weights > 0
        if not has_area.any():
            return None
        xy_mm = shapely.get_coordinates(shapely.centroid(self.regions[has_area]))
        centres_mm = np.column_stack([xy_mm, self.stack.planes.heights_mm[has_area]])
        return np.asarray(np.average(centres_mm, axis=0, weights=weights[has_area]) @ self.stack.basis)


def measure_shape(stack: Stack, method: Method = Method.RECOMMENDED) -> Shape:
    """Measure the shape of a tumour. `method` says how its ellipsoid is fitted."""
    regions = regions_of(stack)
    flags = set()

    pieces = count_pieces(stack, regions)
    if pieces.n_pieces > 1:
        flags.add(Flag.SEVERAL_PIECES)
    if pieces.has_speck:
        flags.add(Flag.SPECK)

    fitted = None
    if len(regions) < ELLIPSOID_PLANES_NEEDED:
        flags.add(Flag.TOO_FEW_SLICES)
    else:
        fitted = ellipsoid.fit(stack.outline, stack.basis, method)
        if fitted is None:
            flags.add(Flag.NO_ELLIPSOID)

    return Shape(
        n_pieces=pieces.n_pieces,
        max_in_plane_diameter_mm=_max_in_plane_diameter_mm(regions),
        ellipsoid=fitted,
        flags=frozenset(flags),
        stack=stack,
        regions=regions,
    )


def regions_of(stack: Stack) -> Geometries:
    """Build the region on each plane of a stack, lowest first."""
    return Sections(stack.outline, stack.basis, stack.planes.of_contour).regions()


def _max_in_plane_diameter_mm(regions: Geometries) -> float:
    # No diameter is longer than the diagonal of the box around its region, so most regions can be skipped.
    left, bottom, right, top = np.nan_to_num(shapely.bounds(regions)).T
    diagonals_mm = np.hypot(right - left, top - bottom)
    largest_mm = 0.0
    for plane in np.argsort(-diagonals_mm):
        if diagonals_mm[plane] > largest_mm:
            diameter_mm = max_diameter(shapely.get_coordinates(regions[plane]))
            largest_mm = max(largest_mm, diameter_mm)
    return largest_mm
