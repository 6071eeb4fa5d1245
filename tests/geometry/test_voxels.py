"""Voxels against SciPy's labelling, brute force and closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from scipy.spatial.distance import pdist

from cohortdb import geometry
from cohortdb.geometry.tracing import measure_voxels
from cohortdb.geometry.voxel_pieces import split
from cohortdb.geometry.voxels import Grid, Voxels, sliced_across

MASKS = arrays(bool, array_shapes(min_dims=3, max_dims=3, max_side=6), fill=st.nothing()).filter(np.any)
SPACINGS_MM = st.permutations([0.7, 1.0, 2.5])


def runs_of(is_filled):
    """Find the runs in a block of slices, given as an array of slices, rows and columns."""
    changes = np.diff(is_filled, axis=2, prepend=False, append=False)
    slices, rows, columns = np.nonzero(changes)
    return np.column_stack([slices[::2], rows[::2], columns[::2], columns[1::2]]).astype(np.int32)


def voxels_of(mask, spacings_mm=(2, 1, 1)):
    """The slices lie along z, the rows along y and the columns along x."""
    return Voxels(runs_of(mask), Grid(np.array([5.0, -3.0, 40.0]), np.diag(spacings_mm)[:, ::-1].astype(float)))


def exposed_faces(mask, axes):
    """Give the index of each exposed face's centre, across some axes."""
    faces = []
    for axis in axes:
        centres = np.argwhere(np.diff(mask, axis=axis, prepend=False, append=False)).astype(float)
        centres[:, axis] -= 0.5
        faces.append(centres)
    return np.concatenate(faces)


@given(MASKS, SPACINGS_MM)
def test_volume_and_diameters(mask, spacings_mm):
    size = measure_voxels(voxels_of(mask, spacings_mm))
    in_plane_axes = [axis for axis in range(3) if spacings_mm[axis] != 2.5]
    assert size.volume_cm3 == pytest.approx(mask.sum() * 0.7 * 2.5 / 1000)
    assert size.ibsi_diameter_mm == pytest.approx(pdist(exposed_faces(mask, range(3)) * spacings_mm).max())
    assert size.max_diameter_mm == pytest.approx(pdist(exposed_faces(mask, in_plane_axes) * spacings_mm).max())
    assert len(size.stack.outline.points_mm) == len(exposed_faces(mask, in_plane_axes))


@given(MASKS, SPACINGS_MM)
def test_pieces_join_at_corners(mask, spacings_mm):
    labels, n_pieces = ndimage.label(mask, np.ones((3, 3, 3)))
    voxels = voxels_of(mask, spacings_mm)
    assert [piece.count for piece in split(voxels, 0, 999)] == sorted(np.bincount(labels.ravel())[1:], reverse=True)
    stack = geometry.Stack.unpack(measure_voxels(voxels).stack.pack())
    assert len(set(stack.piece_of_contour)) == n_pieces


@given(MASKS, st.data())
def test_a_union_has_each_voxel_once(mask, data):
    other = data.draw(arrays(bool, mask.shape))
    union = Voxels.union([voxels_of(mask), voxels_of(other)], None)
    assert union.runs.tolist() == runs_of(mask | other).tolist()


@given(MASKS, st.integers(0, 2))
def test_slicing_across_another_axis(mask, axis):
    assert sliced_across(runs_of(mask), axis).tolist() == runs_of(np.moveaxis(mask, axis, 0)).tolist()


@pytest.mark.parametrize("spacings_mm", [(2, 1, 1), (1, 2, 1), (1, 1, 2)])
def test_thousands_of_scattered_voxels_are_traced_in_place_and_by_piece(spacings_mm):
    mask = np.random.default_rng(1).random((30, 35, 40)) < 0.1
    mask[10:20] = mask[:, 10:20] = mask[:, :, 10:20] = False
    mask = np.tile(mask, (2, 1, 1))
    voxels = voxels_of(mask, spacings_mm)
    stack = measure_voxels(voxels).stack
    indices = (stack.outline.points_mm - voxels.grid.origin_mm)[:, ::-1] / spacings_mm
    faces = exposed_faces(mask, [axis for axis in range(3) if spacings_mm[axis] == 1])
    assert sorted(indices.tolist()) == sorted(faces.tolist())

    labels, n_pieces = ndimage.label(np.pad(mask, 1), np.ones((3, 3, 3)))
    label_before = labels[*np.floor(indices + 1).astype(int).T]
    label_after = labels[*np.ceil(indices + 1).astype(int).T]
    piece_of_point = np.repeat(stack.piece_of_contour, stack.outline.counts)
    assert len(set(zip(piece_of_point, label_before + label_after, strict=True))) == n_pieces
    assert len(set(piece_of_point)) == n_pieces


def test_only_the_specks_that_lengthen_the_diameter_are_pieces():
    mask = np.zeros((40, 40, 40), bool)
    mask[*np.random.default_rng(2).integers(0, 20, (3, 150)) * 2] = True  # no two of them touch
    mask[13:26, 9:30, 5:34] = False
    faces_of_specks = [exposed_faces(np.ones((1, 1, 1), bool), [1, 2]) + voxel for voxel in np.argwhere(mask)]
    mask[14:25, 10:29, 6:33] = True
    corners = [(z, y, x) for z in (14, 24) for y in (10, 28) for x in (6, 32)]
    box = np.concatenate([exposed_faces(np.ones((1, 1, 1), bool), [1, 2]) + corner for corner in corners])
    n_far = sum(pdist(np.vstack([box, faces])).max() > pdist(box).max() + 1 for faces in faces_of_specks)
    assert 0 < n_far < len(faces_of_specks)
    assert geometry.measure_shape(measure_voxels(voxels_of(mask, (1, 1, 1))).stack).n_pieces == 1 + n_far


def test_a_diagonal_line_is_one_piece():
    mask = np.zeros((5, 5, 5), bool)
    mask[range(5), range(5), range(5)] = True
    assert geometry.measure_shape(measure_voxels(voxels_of(mask)).stack).n_pieces == 1


def test_an_ellipsoid_of_voxels():
    z, y, x = np.ogrid[-30:31:2, -30:31, -40:41]
    size = measure_voxels(voxels_of((x / 30) ** 2 + (y / 20) ** 2 + (z / 15) ** 2 <= 1))
    shape = geometry.measure_shape(size.stack)
    assert shape.ellipsoid.diameters_mm == pytest.approx([60, 40, 30], rel=0.02)
    assert shape.centroid_mm == pytest.approx([45, 27, 70], abs=1e-3)
    assert size.flags == set()


def test_a_hole_is_flagged_and_is_no_piece():
    mask = np.ones((3, 7, 7), bool)
    mask[:, 3, 3] = False
    size = measure_voxels(voxels_of(mask))
    assert size.flags == {"holes"}
    assert geometry.measure_shape(size.stack).n_pieces == 1


def test_equal_spacings_give_axial_slices():
    grid = Grid(np.zeros(3), np.eye(3))  # the columns run from foot to head
    size = measure_voxels(Voxels(runs_of(np.ones((2, 3, 4), bool)), grid))
    assert size.n_slices == 4
    assert size.flags == set()
