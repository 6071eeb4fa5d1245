"""Public files from many writers, against the answers of two independent routes."""

import csv
from collections import defaultdict

import pydicom
import pytest

from cohortdb.flags import Flag
from cohortdb.readers.dicom import STRUCTURE_SET_CLASS, storage_class
from cohortdb.readers.rtstruct import read_structure_set
from cohortdb.readers.source import Source
from cohortdb.roles import CodedType
from tests.masks.reading import centres_mm, read, volumes_cm3


def check_file(path, rows):
    mask = read(path)
    if not rows[0]["voxels"]:
        assert mask.grid is None
        assert mask.flags == {Flag.NO_GEOMETRY}
        return
    rows = [row for row in rows if row["segment_or_label"]]
    assert not mask.flags, path
    assert [segment.voxels.count for segment in mask.segments] == [int(row["voxels"]) for row in rows], path
    assert volumes_cm3(mask) == pytest.approx([float(row["volume_cm3"]) for row in rows], rel=1e-4), path
    if path.name.endswith((".dcm", ".seg.nrrd")):
        assert [segment.name for segment in mask.segments] == [row["name"] for row in rows]
    if not path.name.endswith(".seg.nrrd"):
        assert [str(segment.number) for segment in mask.segments] == [row["segment_or_label"] for row in rows]


@pytest.mark.parametrize("is_jpeg_2000", [False, True])
def test_every_expected_count_and_volume_holds(real_data, is_jpeg_2000):
    if is_jpeg_2000:
        pytest.importorskip("openjpeg")
    rows_by_file = defaultdict(list)
    with open(real_data / "masks/expected.csv", newline="") as file:
        for row in csv.DictReader(file):
            if ("j2k" in row["file"]) == is_jpeg_2000:
                rows_by_file[row["file"]].append(row)
    assert rows_by_file
    for name, rows in rows_by_file.items():
        check_file(real_data / "masks" / name, rows)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("seg/dcmqi_23x38.dcm", "nrrd/dcmqi_23x38.nrrd"),
        ("seg/dcmqi_labelmap_gap.dcm", "nrrd/dcmqi_labelmap_gap.nrrd"),
        ("seg/pydicom_liver_expb.dcm", "seg/pydicom_liver_rle.dcm"),
        ("mha/lung1.mha", "pyradiomics/lung1.nrrd"),
    ],
)
def test_twins_put_their_voxels_in_the_same_places(real_data, first, second):
    (first_segment,) = read(real_data / "masks" / first).segments
    (second_segment,) = read(real_data / "masks" / second).segments
    assert centres_mm(first_segment) == centres_mm(second_segment)


def test_a_primary_tumour_is_told_from_a_node(real_data):
    mask = read(real_data / "masks/seg/headneck_0024.dcm")
    assert [segment.coded_type for segment in mask.segments] == [CodedType.NEOPLASM, CodedType.SECONDARY]
    assert mask.header.modality == "PT"


def test_a_structure_set_has_its_label_too(real_data):
    paths = (path for path in sorted(real_data.rglob("*.dcm")) if "masks" not in path.relative_to(real_data).parts)
    path = next(path for path in paths if storage_class(Source.at(path).head(4096)) == STRUCTURE_SET_CLASS)
    header, _ = read_structure_set(path.read_bytes())
    assert header.label == pydicom.dcmread(path, force=True).StructureSetLabel
