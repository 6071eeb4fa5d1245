"""Slice spacing, odd contours and pieces, on boxes whose volumes are known in closed form."""

import numpy as np
import pytest
import shapely

from cohortdb import geometry
from cohortdb.geometry import Outline
from tests.builders import PLANES, box, polygon, square, turned

THIN_THEN_THICK = (0, 2, 4, 6, 8, 10, 15, 20, 25)

CM3_PER_MM = 0.4
"""The volume in each mm of the length of a box with the default side."""


def in_frame(*structures):
    """Measure structures together, with no stated spacing."""
    outlines = [Outline.of(contours) for contours in structures]
    return geometry.measure_frame(outlines, [None] * len(outlines))


@pytest.mark.parametrize(
    ("planes", "length_mm", "flags"),
    [
        ((0, 2, 4, 8, 10), 10, {"gap"}),
        ((0, 2, 4, 8, 10, 12, 16, 18), 16, {"gap"}),
        ((0, 2, 8), 6, {"gap", "uncertain_spacing"}),
        ((0, 2, 4, 6, 46, 86), 12, {"gap"}),
        ((6, 14, 8, 12, 10), 10, set()),
        ((0.02, 1.97, 4.03, 5.99, 8.02), 10, set()),
        (np.round(np.arange(17) * 0.625, 1), 10.625, set()),
        (np.arange(20) * 0.1, 2, set()),
        (THIN_THEN_THICK, 1 + 25 + 2.5, {"uneven_spacing"}),
        ((0, 5, 10, 15, 18.5, 20.5, 22.5, 24.5), 2.5 + 24.5 + 1, {"uneven_spacing"}),
        ((0, 2, 4, 8, 10, 12, 17, 22), 6 + 5 + 12.5, {"uneven_spacing", "gap"}),
    ],
)
def test_the_length_that_a_stack_stands_for(planes, length_mm, flags):
    size = geometry.measure(box(planes=planes))
    assert size.volume_cm3 == pytest.approx(CM3_PER_MM * length_mm, rel=1e-3)
    assert size.flags == flags


def test_wide_gaps_are_missing_slices_if_another_structure_has_planes_in_them():
    tumour, _ = in_frame(box(planes=(0, 2, 4, 6, 10, 14)), box(100, range(-10, 30, 2)))
    assert tumour.volume_cm3 == pytest.approx(CM3_PER_MM * 12)
    assert tumour.flags == {"gap"}


def test_a_small_structure_takes_the_thickness_where_it_lies():
    sizes = in_frame(box(100, THIN_THEN_THICK), box(planes=[20]), box(planes=[2]), box(planes=[15, 20]))
    assert [size.volume_cm3 for size in sizes[1:]] == pytest.approx([2.0, 0.8, 4.0])


def test_a_structure_drawn_on_every_other_slice_keeps_its_own_spacing():
    tumour, _ = in_frame(box(planes=(0, 4, 8, 12)), box(100, range(-10, 30, 2)))
    assert tumour.volume_cm3 == pytest.approx(6.4)
    assert tumour.spacing_source == "own_planes"
    assert tumour.flags == {"skipped_slices"}


def test_spacing_is_never_borrowed_across_orientations():
    sagittal, _ = in_frame(turned(box(planes=[0]), "y", 90), box())
    assert sagittal.volume_cm3 is None
    assert "no_spacing" in sagittal.flags


@pytest.mark.parametrize("offset_mm", [0.01, 0.5, 1.0])
def test_a_speck_off_its_plane_does_not_become_the_spacing(offset_mm):
    speck = square(1, 4 + offset_mm, at=(15, 0))
    assert geometry.measure([*box(), speck]).volume_cm3 == pytest.approx(4.002, abs=1e-4)


@pytest.mark.parametrize(("axis", "degrees"), [("x", 90), ("y", 90), ("x", 3)])
def test_any_orientation_with_rounded_coordinates(axis, degrees):
    size = geometry.measure([contour.round(2) for contour in turned(box(), axis, degrees)])
    assert size.volume_cm3 == pytest.approx(4, rel=2e-3)
    assert size.flags == {"not_axial"}


def test_contours_on_crossing_planes_have_no_volume():
    size = geometry.measure(box() + turned(box(planes=[0]), "x", 90))
    assert size.volume_cm3 is None
    assert size.flags == {"not_planar"}


@pytest.mark.parametrize(
    ("extra", "area_mm2", "flag"),
    [
        (lambda z: np.roll(square(20, z)[::-1], 1, axis=0), 400, "duplicate_contour"),
        (lambda z: square(20, z) + np.array([0.01, 0, 0]), 400, "duplicate_contour"),
        (lambda z: square(20, z, (10, 0)), 400, "overlap"),
        (lambda z: square(10, z, (2, 0)), 300, "holes"),
        (lambda z: polygon([(30, 0), (40, 10), (40, 0), (30, 10)], z), 450, "self_crossing"),
    ],
    ids=["exact copy", "near copy", "overlap", "hole", "figure of eight"],
)
def test_a_second_contour_on_each_plane(extra, area_mm2, flag):
    size = geometry.measure(box() + [extra(z) for z in PLANES])
    assert size.volume_cm3 == pytest.approx(area_mm2 / 100)
    assert flag in size.flags


def test_a_figure_of_eight_alone_is_measured():
    contours = [polygon([(0, 0), (10, 10), (10, 0), (0, 10)], z) for z in (0, 2)]
    assert geometry.measure(contours).volume_cm3 == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("extra", "n_pieces", "flags"),
    [
        ([], 1, set()),
        (box(10, at=(30, 0)), 2, {"several_pieces"}),
        (box(planes=(12, 14)), 2, {"several_pieces"}),
        ([square(1, 4, (12, 0))], 1, {"speck"}),
        ([square(1, 4, (40, 0))], 2, {"speck", "several_pieces"}),
        ([*box(10, at=(30, 0)), square(50, 10, (15, 0))], 1, set()),
    ],
    ids=["one", "side by side", "across a gap", "near speck", "far speck", "joined on one slice"],
)
def test_pieces(extra, n_pieces, flags):
    shape = geometry.measure_shape(geometry.measure(box() + extra).stack)
    assert shape.n_pieces == n_pieces
    assert shape.flags - {"no_ellipsoid"} == flags


def test_a_shape_keeps_its_stack_and_the_region_on_each_plane():
    narrow_top = square(4, 10, at=(5, -3))
    stack = geometry.measure([narrow_top, *box(), *box(10)]).stack
    shape = geometry.measure_shape(stack)
    assert shape.stack is stack
    assert shapely.area(shape.regions).tolist() == [300] * 5 + [16]
    assert shape.regions[-1].bounds == (3, -5, 7, -1)


def test_the_regions_of_a_tilted_tube_give_the_area_of_its_walls():
    tube = turned(box() + box(10), "x", 30)
    shape = geometry.measure_shape(geometry.measure(tube).stack)
    wall_mm2 = shapely.length(shape.regions) @ shape.stack.slabs.thickness_mm
    assert wall_mm2 == pytest.approx((4 * 20 + 4 * 10) * 10)


@pytest.mark.parametrize(("planes", "body_step_mm"), [(range(7), 3), (range(6), 5), (range(0, 15, 3), 3)])
def test_a_coarser_or_finer_structure_is_no_change_of_thickness(planes, body_step_mm):
    size, *_ = in_frame(box(10, planes), box(100, range(-30, 60, body_step_mm)), box(5, range(15, 22)))
    length_mm = len(planes) * planes.step
    assert size.volume_cm3 == pytest.approx(length_mm / 10)
    assert size.flags == set()


def test_a_spacing_from_a_single_gap_is_flagged():
    assert geometry.measure(box(planes=(0, 30))).flags == {"uncertain_spacing"}
