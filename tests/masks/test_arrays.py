"""NIfTI, NRRD and MHA. The numbered cases are faults that were reported in other programs."""

import gzip
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import pytest

from cohortdb.errors import InputError, NotAMaskError
from cohortdb.flags import Flag
from cohortdb.readers import limits
from cohortdb.readers.masks import signatures
from cohortdb.readers.source import Source, close_archives
from tests.masks.reading import READERS, as_set, centres_mm, expected_mm, read, volumes_cm3
from tests.masks.writers import box, write_mha, write_nifti, write_nrrd, write_seg_nrrd

WRITERS = {"m.nii": write_nifti, "m.nii.gz": write_nifti, "m.nrrd": write_nrrd, "m.mha": write_mha}
every_format = pytest.mark.parametrize("name", WRITERS)
ONE_CM3 = pytest.approx([1.0])


def written(name, array, *spacing_mm):
    return read(WRITERS[name](name, array, *spacing_mm))


@every_format
@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f4", "f8"])
def test_each_value_is_a_segment_in_its_place(name, dtype):
    array = np.zeros((70, 61, 90), dtype)  # more than one block
    array[:, 50:, 58:64] = np.random.default_rng(1).choice([0, 2, 7], (70, 11, 6))
    mask = written(name, array, (0.5, 0.75, 3))
    assert [segment.number for segment in mask.segments] == [2, 7]
    for segment in mask.segments:
        assert centres_mm(segment) == expected_mm(array == segment.number, (0.5, 0.75, 3))
        assert segment.voxels.runs.tolist() == sorted(segment.voxels.runs.tolist())


@every_format
def test_an_empty_mask_has_no_segments(name):
    assert not written(name, box(value=0)).segments


def test_case_8_an_sform_that_contradicts_pixdim_gives_no_size():
    mask = read(write_nifti("m.nii", box(), pixdim=[1] * 8))
    assert mask.grid is None
    assert mask.flags == {Flag.TWO_VOXEL_SIZES}


def test_case_9_an_unused_qform_is_ignored():
    mask = read(write_nifti("m.nii", box(), qform_code=0, quatern_b=7, qoffset_x=np.nan))
    assert volumes_cm3(mask) == ONE_CM3
    assert not mask.flags


def test_case_10_a_mirrored_sform_has_a_positive_volume():
    assert volumes_cm3(read(write_nifti("m.nii", box(), srow_x=[1, 0, 0, 0]))) == ONE_CM3


@pytest.mark.parametrize(("unit_code", "spacing"), [(3, (1000, 1000, 2000)), (1, (0.001, 0.001, 0.002))])
def test_case_11_units_are_converted(unit_code, spacing):
    assert volumes_cm3(read(write_nifti("m.nii", box(), spacing, xyzt_units=unit_code))) == ONE_CM3


@pytest.mark.parametrize("third_size", [2, 5**0.5])
def test_case_12_a_sheared_sform_is_measured_by_its_determinant(third_size):
    path = write_nifti("m.nii", box(), srow_y=[0, -1, 1, 0], pixdim=[1, 1, 1, third_size, 1, 1, 1, 1])
    assert volumes_cm3(read(path)) == ONE_CM3


@every_format
@pytest.mark.parametrize(("value", "number"), [(0.00392, 1), (255, 255), (0.9999999, 1)])
def test_case_13_a_lone_value_is_one_segment(name, value, number):
    mask = written(name, box(value=value, dtype="f4"))
    assert volumes_cm3(mask) == ONE_CM3
    assert mask.segments[0].number == number


@every_format
@pytest.mark.parametrize(
    ("values", "sign"),
    [
        (np.arange(3000, dtype="i2"), "different values"),
        (np.array([-1000, 40], "i2"), "negative"),
        (np.arange(200, dtype="u1"), "voxel to voxel"),
        (np.array([0, 0.25, 1], "f4"), "whole numbers"),
    ],
)
def test_case_14_an_image_is_no_mask(name, values, sign):
    with pytest.raises(NotAMaskError, match=sign):
        written(name, np.random.default_rng(1).choice(values, (30, 30, 10)))


def test_case_15_the_layers_of_a_seg_nrrd_may_overlap():
    arrays = {"Läsion": box(), "nothing": box(value=0), "core": box(size=(5, 5, 2))}
    mask = read(write_seg_nrrd("m.seg.nrrd", arrays, fields={"Segment0_Name": "Lxxsion", "encoding": "raw"}))
    assert [segment.number for segment in mask.segments] == [1, 2, 3]
    assert volumes_cm3(mask) == pytest.approx([1, 0, 0.1])

    path = Path("m.seg.nrrd")
    path.write_bytes(path.read_bytes().replace(b"Lxxsion", "Läsion".encode()))
    assert [segment.name for segment in read(path).segments] == list(arrays)


def test_a_value_that_a_seg_nrrd_does_not_name_is_refused():
    with pytest.raises(InputError, match="none of the segments"):
        read(write_seg_nrrd("m.nrrd", {"a": box()}, fields={"Segment0_LabelValue": "2"}))


def test_an_image_is_known_before_its_end():
    path = write_nifti("m.nii", np.random.default_rng(1).integers(0, 200, (128, 128, 64), "u1"))
    path.write_bytes(path.read_bytes()[:400_000])
    with pytest.raises(NotAMaskError):
        read(path)


def test_an_atlas_of_many_touching_labels_is_a_mask():
    atlas = np.arange(1, 513, dtype="i2").reshape(8, 8, 8).repeat(3, 0).repeat(3, 1).repeat(3, 2)
    assert [segment.voxels.count for segment in written("m.nii", atlas).segments] == [27] * 512


@pytest.mark.parametrize("image_class", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("stored_as", ["u1", "i2", "f4"])
def test_labels_survive_the_scaling_of_nibabel(image_class, stored_as):
    array = box(dtype="f8") + box(size=(5, 5, 2))
    image = image_class(array, np.diag([1, 1, 2, 1]), image_class.header_class(endianness=">"))
    image.set_data_dtype(stored_as)
    image.to_filename("m.nii")
    assert {segment.number: segment.voxels.count for segment in read("m.nii").segments} == {1: 450, 2: 50}


def test_nan_is_background():
    assert volumes_cm3(written("m.nii", np.where(box(), 1, np.nan))) == ONE_CM3


def test_oblique_grids_are_in_lps():
    steps = np.array([[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, -2]])
    expected = as_set(np.argwhere(box()) @ steps + [5, 6, 7])
    affine = np.eye(4)
    affine[:3] = np.column_stack([steps.T, [5, 6, 7]]) * [[-1], [-1], [1]]
    image = nibabel.Nifti1Image(box(), None)
    image.set_qform(affine, code=1)
    image.to_filename("m.nii")
    write_nrrd(
        "m.nrrd", box(), fields={"space": "RAS", "space directions": affine[:3, :3].T, "space origin": affine[:3, 3]}
    )
    write_mha("m.mha", box(), TransformMatrix="0.6 0.8 0 -0.8 0.6 0 0 0 -1", Offset="5 6 7")
    for name in ("m.nii", "m.nrrd", "m.mha"):
        assert centres_mm(read(name).segments[0]) == expected


@pytest.mark.parametrize(
    "write",
    [
        lambda: write_nrrd("m", box(dtype=">i2"), fields={"encoding": "raw"}),
        lambda: write_nrrd("m", box(), fields={"encoding": "bzip2"}),
        lambda: write_nrrd("m", box(), fields={"encoding": "ascii"}),
        lambda: write_nrrd("m", box(), (0.1, 0.1, 0.2), {"space units": ["cm"] * 3}),
        lambda: write_nrrd("m", box(), fields={"space directions": None, "spacings": [1, 1, 2]}),
        lambda: write_mha("m", box(dtype=">i2"), compress=False),
        lambda: write_mha("m", box(), (1000, 1000, 2000), DistanceUnits="um"),
        lambda: write_nifti("m.nii", box()[..., np.newaxis]),
        lambda: write_nifti("m.nii", box(), qform_code=0, sform_code=0),
    ],
)
def test_other_ways_to_write_the_box(write):
    assert volumes_cm3(read(write())) == ONE_CM3


@pytest.mark.parametrize(
    ("write", "flag"),
    [
        (lambda: write_nifti("m.nii", box()[:, :, 2]), Flag.NO_GEOMETRY),
        (lambda: write_nifti("m.nii", box(), sform_code=0, pixdim=[0] * 8), Flag.NO_GEOMETRY),
        (lambda: write_nifti("m.nii", box(), (1, 1, 1), sform_code=0, qform_code=0, xyzt_units=0), Flag.NO_GEOMETRY),
        (lambda: write_nrrd("m", box(), fields={"space directions": None}), Flag.NO_GEOMETRY),
        (lambda: write_mha("m", box(), ElementSpacing=None), Flag.NO_GEOMETRY),
        (lambda: write_mha("m", box(), (1, 1, 0)), Flag.NO_GEOMETRY),
        (lambda: write_nifti("m.nii", box(), pixdim=[1, 2, 1, 1, 1, 1, 1, 1]), Flag.TWO_VOXEL_SIZES),
        (lambda: write_nrrd("m", box(), fields={"spacings": [1, 1, 1]}), Flag.TWO_VOXEL_SIZES),
        (lambda: write_mha("m", box(), ElementSize="1 1 1"), Flag.TWO_VOXEL_SIZES),
        (lambda: write_mha("m", box(), TransformMatrix="1 0 0 0 1 0 0 0 2"), Flag.TWO_VOXEL_SIZES),
    ],
)
def test_without_one_voxel_size_there_is_no_grid(write, flag):
    mask = read(write())
    assert mask.grid is None
    assert mask.flags == {flag}
    assert mask.segments[0].voxels.count > 0


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda: write_nrrd("m.nhdr", box()), "as one file"),
        (lambda: write_mha("m.mhd", box(), ElementDataFile="m.raw"), "as one file"),
        (lambda: write_nifti("m.hdr", box(), magic=b"ni1"), "as one file"),
        (lambda: write_nifti("m.nii", np.stack([box(), box()], axis=3)), "several volumes"),
        (lambda: write_nifti("m.nii", box(), dim=[3, 16, 15, 3, 1, 1, 1, 1]), "more voxels than"),
        (lambda: write_nifti("m.nii", box(), xyzt_units=1), "unit of length"),
        (lambda: write_mha("m", box(), DimSize="9000 9000 9000"), "limit of 10,000,000,000 voxels"),
        (lambda: write_mha("m", box(), ElementNumberOfChannels=3), "colours"),
    ],
)
def test_refusals_give_their_cause(write, cause):
    with pytest.raises(InputError, match=cause):
        read(write())


def test_too_many_runs_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RUNS", 49)
    with pytest.raises(InputError, match="49 runs"):
        written("m.nii", box())


def test_a_large_mask_in_a_zip_is_read_in_little_memory():
    header = write_nifti("m.nii", box(), dim=[3, 512, 512, 400, 1, 1, 1, 1]).read_bytes()[:352]
    with zipfile.ZipFile("m.zip", "w", zipfile.ZIP_DEFLATED) as archive, archive.open("m.nii", "w") as member:
        member.write(header + b"\1" * 500)
        member.write(bytes(512 * 512 * 400 - 500))
    (source,) = Source.at(Path("m.zip").resolve()).members()
    tracemalloc.start()
    try:
        mask = read(source)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        close_archives()
    assert volumes_cm3(mask) == ONE_CM3
    assert peak_bytes < 10 * limits.MEGABYTE


@every_format
def test_any_format_may_be_gzipped(name):
    path = WRITERS[name](name.removesuffix(".gz"), box())
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert volumes_cm3(read(path)) == ONE_CM3


@pytest.mark.parametrize("head", [b"", b"patient,size\n1,2\n", b"name = study\n", bytes(4096)])
def test_other_files_are_no_masks(head):
    assert not any(is_format(head) for is_format in READERS)


def test_signatures_import_nothing_heavy():
    script = f"import sys, {signatures.__name__}; print({{'numpy', 'nibabel', 'pydicom'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
