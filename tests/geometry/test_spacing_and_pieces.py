import numpy as np
import pytest

from cohortdb import geometry
from cohortdb.geometry import Outline
from tests.builders import box, polygon, square, turned

THIN_THEN_THICK = (0, 2, 4, 6, 8, 10, 15, 20, 25)


def in_frame(*structures):
    return geometry.measure_frame([Outline.of(each) for each in structures], [None] * len(structures))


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
    assert (size.volume_cm3, size.flags) == (pytest.approx(0.4 * length_mm, rel=1e-3), flags)


def test_wide_gaps_are_missing_slices_if_another_structure_has_planes_in_them():
    tumour, _ = in_frame(box(planes=(0, 2, 4, 6, 10, 14)), box(100, range(-10, 30, 2)))
    assert (tumour.volume_cm3, tumour.flags) == (pytest.approx(0.4 * 12), {"gap"})


def test_a_small_structure_takes_the_thickness_where_it_lies():
    sizes = in_frame(box(100, THIN_THEN_THICK), box(planes=[20]), box(planes=[2]), box(planes=[15, 20]))
    assert [size.volume_cm3 for size in sizes[1:]] == pytest.approx([2.0, 0.8, 4.0])


def test_a_structure_drawn_on_every_other_slice_keeps_its_own_spacing():
    tumour, _ = in_frame(box(planes=(0, 4, 8, 12)), box(100, range(-10, 30, 2)))
    assert (tumour.volume_cm3, tumour.spacing_source, tumour.flags) == (
        pytest.approx(6.4),
        "own_planes",
        {"skipped_slices"},
    )


def test_spacing_is_never_borrowed_across_orientations():
    sagittal, _ = in_frame(turned(box(planes=[0]), "y", 90), box())
    assert (sagittal.volume_cm3, "no_spacing" in sagittal.flags) == (None, True)


@pytest.mark.parametrize("offset_mm", [0.01, 0.5, 1.0])
def test_a_speck_off_its_plane_does_not_become_the_spacing(offset_mm):
    assert geometry.measure([*box(), square(1, 4 + offset_mm, (15, 0))]).volume_cm3 == pytest.approx(4.002, abs=1e-4)


@pytest.mark.parametrize(("axis", "degrees"), [("x", 90), ("y", 90), ("x", 3)])
def test_any_orientation_with_rounded_coordinates(axis, degrees):
    size = geometry.measure([each.round(2) for each in turned(box(), axis, degrees)])
    assert (size.volume_cm3, size.flags) == (pytest.approx(4, rel=2e-3), {"not_axial"})


def test_contours_on_crossing_planes_have_no_volume():
    size = geometry.measure(box() + turned(box(planes=[0]), "x", 90))
    assert (size.volume_cm3, size.flags) == (None, {"not_planar"})


@pytest.mark.parametrize(
    ("extra", "area_mm2", "flag"),
    [
        (lambda z: np.roll(square(20, z)[::-1], 1, axis=0), 400, "duplicate_contour"),
        (lambda z: square(20, z) + np.array([0.01, 0, 0]), 400, "duplicate_contour"),
        (lambda z: square(20, z, (10, 0)), 400, "overlap"),
        (lambda z: square(10, z, (2, 0)), 300, "holes"),
        (lambda z: polygon([(30, 0), (40, 10), (40, 0), (30, 10)], z), 450, "self_crossing"),
    ],
)
def test_a_second_contour_on_each_plane(extra, area_mm2, flag):
    size = geometry.measure(box() + [extra(z) for z in range(0, 10, 2)])
    assert size.volume_cm3 == pytest.approx(area_mm2 / 100)
    assert flag in size.flags


def test_a_figure_of_eight_alone_is_measured():
    assert geometry.measure(
        [polygon([(0, 0), (10, 10), (10, 0), (0, 10)], z) for z in (0, 2)]
    ).volume_cm3 == pytest.approx(0.2)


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
    assert (shape.n_pieces, shape.flags - {"no_ellipsoid"}) == (n_pieces, flags)


@pytest.mark.parametrize(("tumour", "body_step"), [(range(7), 3), (range(6), 5), (range(0, 15, 3), 3)])
def test_a_coarser_or_finer_structure_is_no_change_of_thickness(tumour, body_step):
    size, *_ = in_frame(box(10, tumour), box(100, range(-30, 60, body_step)), box(5, range(15, 22)))
    assert (size.volume_cm3, size.flags) == (pytest.approx(len(tumour) * tumour.step / 10), set())


def test_a_spacing_from_a_single_gap_is_flagged():
    assert geometry.measure(box(planes=(0, 30))).flags == {"uncertain_spacing"}
