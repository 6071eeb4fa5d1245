"""Dice coefficients against closed forms."""

import numpy as np
import pytest

from cohortdb import geometry
from cohortdb.geometry.overlap import Solid
from tests.builders import box, ellipsoid, turned


def overlap(one, other):
    return Solid(geometry.measure(one).stack).overlap(Solid(geometry.measure(other).stack))


@pytest.mark.parametrize(
    ("other", "dice", "share_of_smaller"),
    [
        (box(), 1, 1),
        (box(at=(10, 0)), 0.5, 0.5),
        (box(planes=(4, 6, 8, 10, 12)), 0.6, 0.6),
        (box(planes=(1, 3, 5, 7, 9)), 0.9, 0.9),
        (box(10), 0.4, 1),
        (box(at=(20, 0)), 0, 0),
        (box(40) + box(30), 0, 0),
    ],
    ids=["same", "half aside", "two slices up", "half a slice up", "inside", "touching", "in its hole"],
)
def test_boxes(other, dice, share_of_smaller):
    assert overlap(box(), other) == pytest.approx((dice, share_of_smaller))
    assert overlap(other, box()) == pytest.approx((dice, share_of_smaller))


@pytest.mark.parametrize("degrees", [0, 30, 90])
@pytest.mark.parametrize("distance_mm", [5, 14, 25])
def test_spheres_that_are_sliced_in_other_directions(degrees, distance_mm):
    radius_mm = 20
    sphere = ellipsoid((40, 40, 40))
    other = [contour + np.array([distance_mm, 0, 0]) for contour in turned(sphere, "x", degrees)]
    lens_share = (4 * radius_mm + distance_mm) * (2 * radius_mm - distance_mm) ** 2 / (16 * radius_mm**3)
    assert overlap(sphere, other).dice == pytest.approx(lens_share, abs=0.01)
