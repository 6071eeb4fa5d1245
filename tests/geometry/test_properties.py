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
    """A rough tumour with a hole in it and an island beside it."""
    random = np.random.default_rng(seed)
    main = phantoms.lump(random, random.uniform(30, 70, 3), [0, 0, 0], 2.5, roughness=0.12)
    hole = phantoms.lump(random, [6, 6, 9], [0, 0, 0], 2.5, n_points=12)
    return main + hole + phantoms.lump(random, [14, 14, 14], [70, 0, 0], 2.5, n_points=12)


def measured(contours):
    size = geometry.measure(contours)
    shape = geometry.measure_shape(geometry.Stack.unpack(size.stack.pack()))
    return np.r_[
        size.volume_cm3 ** (1 / 3),
        size.max_diameter_mm,
        shape.max_in_plane_diameter_mm,
        shape.ellipsoid.diameters_mm,
        shape.n_pieces,
    ]


@given(seeds)
def test_rigid_motion_changes_nothing(seed):
    contours, random = lumpy(seed), np.random.default_rng(seed)
    rotation, shift = Rotation.random(rng=random), random.uniform(-500, 500, 3)
    assert measured([rotation.apply(each) + shift for each in contours]) == pytest.approx(measured(contours), rel=2e-4)


@given(seeds)
def test_winding_start_vertex_contour_order_and_a_closing_point_change_nothing(seed):
    contours, random = lumpy(seed), np.random.default_rng(seed)
    restarted = [np.roll(each[:: random.choice([1, -1])], random.integers(10), axis=0) for each in contours]
    shuffled = [
        np.vstack([restarted[i], restarted[i][:1]]) if i % 2 else restarted[i]
        for i in random.permutation(len(contours))
    ]
    assert measured(shuffled) == pytest.approx(measured(contours), rel=1e-7)
    assert geometry.Outline.of(shuffled).fingerprint == geometry.Outline.of(contours).fingerprint


@given(seeds, st.floats(0.04, 8))
def test_scaling_scales(seed, factor):
    contours = lumpy(seed)
    assert measured([each * factor for each in contours])[:-1] == pytest.approx(
        measured(contours)[:-1] * factor, rel=2e-3
    )


@given(seeds, st.integers(2, 3000), st.sampled_from(["ball", "sphere", "circle", "line", "grid", "two clusters"]))
def test_the_fast_diameter_equals_brute_force(seed, n, form):
    points = np.random.default_rng(seed).normal(size=(n, 3))
    points = {
        "ball": points,
        "sphere": points / np.linalg.norm(points, axis=1, keepdims=True),
        "circle": points[:, :2] / np.linalg.norm(points[:, :2], axis=1, keepdims=True),
        "line": points[:, :1] * [1, 2, 3],
        "grid": points.round(),
        "two clusters": points * 1e-3 + np.sign(points[:, :1]),
    }[form]
    assert geometry.max_diameter(points + 100) == pytest.approx(pdist(points).max(), rel=1e-9, abs=1e-12)


@given(seeds, st.integers(1, 3))
def test_tangled_contours_count_by_their_even_odd_area(seed, n_contours):
    rings = np.random.default_rng(seed).uniform(0, 30, (n_contours, 7, 2))
    x, y = (np.mgrid[0:400, 0:400].reshape(2, -1) + 0.5) * 30 / 400
    crossings = 0
    for (x0, y0), (x1, y1) in zip(rings.reshape(-1, 2), np.roll(rings, -1, axis=1).reshape(-1, 2), strict=True):
        crossings += ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    size = geometry.measure([polygon(ring, 0) for ring in rings], spacing_mm=1000)
    assert size.volume_cm3 == pytest.approx(np.mean(crossings % 2) * 900, abs=0.6)


@given(seeds)
def test_the_in_plane_diameter_is_the_largest_within_any_slice(seed):
    contours = lumpy(seed)
    points = np.vstack(contours)
    expected = max(pdist(points[points[:, 2] == z]).max() for z in np.unique(points[:, 2]))
    assert measured(contours)[2] == pytest.approx(expected, abs=0.003)


def test_a_slice_of_many_islands():
    islands = [polygon(shapely.Point(3 * i, 3 * j).buffer(1).exterior.coords, 0) for i in range(30) for j in range(30)]
    size = geometry.measure(islands, spacing_mm=1)
    assert size.volume_cm3 == pytest.approx(0.9 * shapely.Point(0, 0).buffer(1).area)
