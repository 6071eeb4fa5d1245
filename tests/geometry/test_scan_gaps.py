"""Slices that the scan itself lacks, and the gaps that only look so. A box of 20 mm has 0.4 cm³ in each mm."""

import pytest

from cohortdb import geometry
from cohortdb.geometry import Outline
from tests.builders import box, turned

SCAN = [z for z in range(-30, 52, 3) if z != 9]
TUMOUR = (0, 3, 6, 12, 15, 18)
BODY = box(200, SCAN)


def first_of(*structures, stated_mm=None):
    """Measure structures together, and give the size of the first."""
    return geometry.measure_frame([Outline.of(contours) for contours in structures], [stated_mm] * len(structures))[0]


@pytest.mark.parametrize(
    ("planes", "witness", "length_mm"),
    [
        (TUMOUR, BODY, 21),
        (TUMOUR, box(8, SCAN, at=(0, 60)), 21),
        ((6, 12), BODY, 9),
        ((0, 3, 6, 18, 21), box(200, (-6, -3, 0, 3, 6, 18, 21, 24, 27)), 24),
        ((0, 3, 9, 12, 18, 21), box(200, (-9, -6, -3, 0, 3, 9, 12, 18, 21, 24, 27)), 24),
    ],
    ids=["body", "spinal cord", "two slices", "three lacking", "two gaps"],
)
def test_a_tumour_stays_whole_where_the_scan_lacks_slices(planes, witness, length_mm):
    size = first_of(box(planes=planes), witness)
    assert size.volume_cm3 == pytest.approx(0.4 * length_mm)
    assert size.slice_spacing_mm == 3
    assert size.flags == {"scan_gap"}
    assert geometry.measure_shape(size.stack).n_pieces == 1


def test_in_any_orientation_and_for_the_witness_too():
    assert first_of(turned(box(planes=TUMOUR), "x", 30), turned(BODY, "x", 30)).volume_cm3 == pytest.approx(8.4)
    assert first_of(BODY, box(planes=TUMOUR)).volume_cm3 == pytest.approx(40 * 84)


def test_an_end_slice_beside_the_gap_reaches_halfway_on_that_side_only():
    assert first_of(box(planes=(0, 3, 6)), box(planes=TUMOUR), BODY).volume_cm3 == pytest.approx(0.4 * 10.5)


def test_two_tumours_that_lie_apart_on_the_two_sides_stay_two():
    size = first_of(box(planes=(0, 3, 6), at=(-40, 0)) + box(planes=(12, 15, 18), at=(40, 0)), BODY)
    assert geometry.measure_shape(size.stack).n_pieces == 2


@pytest.mark.parametrize(
    "others",
    [
        [box(planes=TUMOUR)],
        [box(30, TUMOUR), box(40, TUMOUR)],
        [box(26, (-3, *range(0, 24, 3)))],
        [box(planes=TUMOUR) + box(10, (-9, -6, -3, 21, 24), at=(50, 0))],
        [box(60, range(-30, 9, 3), at=(-60, 0)) + box(60, range(12, 52, 3), at=(60, 0))],
        [box(200, range(-30, 52, 6))],
        [BODY, box(5, [9], at=(60, 0))],
    ],
    ids=["copy", "flat margins", "full margin", "union", "two organs", "sparse body", "a plane in the gap"],
)
def test_a_real_gap_stays(others):
    size = first_of(box(planes=TUMOUR), *others)
    assert size.volume_cm3 == pytest.approx(7.2)
    assert size.flags == {"gap"}
    assert geometry.measure_shape(size.stack).n_pieces == 2


def test_a_very_wide_gap_or_an_empty_pixel_plane_is_not_bridged():
    planes = (0, 3, 6, 30, 33, 36)
    assert first_of(box(planes=planes), box(200, (-3, *planes, 39))).flags == {"gap"}
    assert first_of(box(planes=TUMOUR), BODY, stated_mm=3).flags == {"gap"}
