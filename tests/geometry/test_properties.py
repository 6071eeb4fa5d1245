"""Properties that hold for any tumour, and fast methods against slow and obvious ones."""

from itertools import product

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from cohortdb import geometry
from cohortdb.synthetic import phantoms
from tests.builders import polygon

seeds = st.integers(0, 10_000)


def lumpy(seed):
    """Make a rough tumour with a hole in it and an island beside it."""
    random = np.random.default_rng(seed)
    main = phantoms.lump(random, random.uniform(30, 70, 3), [0, 0, 0], 2.5, roughness=0.12)
    hole = phantoms.lump(random, [6, 6, 9], [0, 0, 0], 2.5, n_points=12)
    island = phantoms.lump(random, [14, 14, 14], [70, 0, 0], 2.5, n_points=12)
    return main + hole + island


def measure_as_stored(contours):
    """Measure the size, and then the shape of the packed outline, as ingest does."""
    size = geometry.measure(contours)
    stored = geometry.Stack.unpack(size.stack.pack())
    return size, geometry.measure_shape(stored)


def lengths_mm(size, shape):
    """Give every measurement that grows in proportion to the tumour."""
    cube_side_mm = 10 * size.volume_cm3 ** (1 / 3)
    return np.array([cube_side_mm, size.max_diameter_mm, shape.max_in_plane_diameter_mm, *shape.ellipsoid.diameters_mm])


def assert_same_measurements(contours, other_contours, rel):
    size, shape = measure_as_stored(contours)
    other_size, other_shape = measure_as_stored(other_contours)
    assert lengths_mm(other_size, other_shape) == pytest.approx(lengths_mm(size, shape), rel=rel)
    assert other_shape.n_pieces == shape.n_pieces


@given(seeds)
def test_rigid_motion_changes_nothing(seed):
    contours = lumpy(seed)
    random = np.random.default_rng(seed)
    rotation = Rotation.random(rng=random)
    shift_mm = random.uniform(-500, 500, 3)
    moved = [rotation.apply(contour) + shift_mm for contour in contours]
    assert_same_measurements(contours, moved, rel=2e-4)


@given(seeds)
def test_winding_start_vertex_contour_order_and_a_closing_point_change_nothing(seed):
    contours = lumpy(seed)
    random = np.random.default_rng(seed)
    redrawn = []
    for index, contour in enumerate(contours):
        direction = random.choice([1, -1])
        points = np.roll(contour[::direction], random.integers(10), axis=0)
        if index % 2 == 1:
            points = np.vstack([points, points[:1]])
        redrawn.append(points)
    shuffled = [redrawn[index] for index in random.permutation(len(redrawn))]
    assert_same_measurements(contours, shuffled, rel=1e-7)
    assert geometry.Outline.of(shuffled).fingerprint == geometry.Outline.of(contours).fingerprint


@given(seeds, st.floats(0.04, 8))
def test_scaling_the_contours_scales_every_length(seed, factor):
    contours = lumpy(seed)
    scaled = [contour * factor for contour in contours]
    expected_mm = lengths_mm(*measure_as_stored(contours)) * factor
    assert lengths_mm(*measure_as_stored(scaled)) == pytest.approx(expected_mm, rel=2e-3)


@given(seeds, st.integers(2, 3000), st.sampled_from(["ball", "sphere", "circle", "line", "grid", "two clusters"]))
def test_the_fast_diameter_equals_brute_force(seed, n_points, form):
    ball = np.random.default_rng(seed).normal(size=(n_points, 3))
    disc = ball[:, :2]
    x = ball[:, :1]
    forms = {
        "ball": ball,
        "sphere": ball / np.linalg.norm(ball, axis=1, keepdims=True),
        "circle": disc / np.linalg.norm(disc, axis=1, keepdims=True),
        "line": x * [1, 2, 3],
        "grid": ball.round(),
        "two clusters": ball * 1e-3 + np.sign(x),
    }
    points = forms[form]
    assert geometry.max_diameter(points + 100) == pytest.approx(pdist(points).max(), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_diameter_of_points_in_contour_order_is_that_of_the_farthest_pair(seed):
    random = np.random.default_rng(seed)
    contours = phantoms.lump(random, random.uniform(50, 60, 3), [0, 0, 0], 3, roughness=0.02 * seed, n_points=120)
    points_mm = np.vstack(contours)
    assert geometry.max_diameter(points_mm) == pytest.approx(pdist(points_mm).max(), rel=1e-12)


def even_odd_area_mm2(rings, side_mm, n_pixels=400):
    """Measure an area on a square grid. A pixel is inside if a ray from it crosses an odd number of edges."""
    pixel_mm = side_mm / n_pixels
    x, y = (np.mgrid[0:n_pixels, 0:n_pixels] + 0.5) * pixel_mm
    is_inside = np.zeros(x.shape, dtype=bool)
    for ring in rings:
        for (x0, y0), (x1, y1) in zip(ring, np.roll(ring, -1, axis=0), strict=True):
            is_level_with_edge = (y0 > y) != (y1 > y)
            edge_x = x0 + (y - y0) * (x1 - x0) / (y1 - y0)
            is_inside ^= is_level_with_edge & (x < edge_x)
    return is_inside.sum() * pixel_mm**2


@given(seeds, st.integers(1, 3))
def test_tangled_contours_count_by_their_even_odd_area(seed, n_contours):
    rings = np.random.default_rng(seed).uniform(0, 30, (n_contours, 7, 2))
    # In a slice of 1000 mm, each mm² of area is one cm³.
    size = geometry.measure([polygon(ring, 0) for ring in rings], spacing_mm=1000)
    assert size.volume_cm3 == pytest.approx(even_odd_area_mm2(rings, side_mm=30), abs=0.6)


@given(seeds)
def test_the_in_plane_diameter_is_the_largest_within_any_slice(seed):
    contours = lumpy(seed)
    points = np.vstack(contours)
    heights = points[:, 2]
    diameters_mm = [pdist(points[heights == z]).max() for z in np.unique(heights)]
    _, shape = measure_as_stored(contours)
    assert shape.max_in_plane_diameter_mm == pytest.approx(max(diameters_mm), abs=0.003)


def test_a_slice_of_many_islands():
    discs = [shapely.Point(3 * row, 3 * column).buffer(1) for row, column in product(range(30), repeat=2)]
    size = geometry.measure([polygon(disc.exterior.coords, 0) for disc in discs], spacing_mm=1)
    assert size.volume_cm3 == pytest.approx(900 * discs[0].area / 1000)
