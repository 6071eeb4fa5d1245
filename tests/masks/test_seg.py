"""DICOM SEG. The numbered cases are faults that were reported in other programs."""

from copy import deepcopy
from datetime import date, datetime

import numpy as np
import pytest
from pydicom import uid
from pydicom.pixels import get_encoder, pack_bits

from cohortdb.errors import InputError
from cohortdb.flags import Flag
from cohortdb.roles import CodedType
from tests.masks.reading import as_set, centres_mm, expected_mm, read, volumes_cm3
from tests.masks.writers import box, code, item, save, segmentation, write_seg

ONE_CM3 = pytest.approx([1.0])


def reread(dataset):
    return read(save("m.dcm", dataset))


def measures(dataset):
    return dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]


def box_at(positions_mm, stated_mm=2, thickness_mm=2):
    """Make the box with its five frames at these positions, or at these heights."""
    dataset = segmentation({"GTV": box()})
    measures(dataset).SpacingBetweenSlices = stated_mm
    measures(dataset).SliceThickness = thickness_mm
    for frame, position in zip(dataset.PerFrameFunctionalGroupsSequence, positions_mm, strict=True):
        point = [0, 0, position] if np.isscalar(position) else position
        frame.PlanePositionSequence[0].ImagePositionPatient = [round(float(number), 6) for number in point]
    return dataset


def test_case_1_the_spacing_counts_and_not_the_thickness():
    assert volumes_cm3(reread(box_at([0, 2, 4, 6, 8], thickness_mm=1))) == ONE_CM3


def test_case_2_pixel_spacing_gives_the_rows_first():
    dataset = segmentation({"line": box(size=(11, 1, 1))})
    measures(dataset).PixelSpacing = [0.5, 2]
    points = np.array(list(centres_mm(reread(dataset).segments[0])))
    assert np.ptp(points, axis=0).tolist() == [20, 0, 0]


def test_case_3_omitted_frames_are_empty():
    array = box()
    array[:, :, [2, 4]] = 0
    mask = read(write_seg("m.dcm", {"GTV": array}, "P1"))
    assert volumes_cm3(mask) == pytest.approx([0.6])
    assert centres_mm(mask.segments[0]) == expected_mm(array)


def test_case_4_segments_share_slices():
    assert volumes_cm3(read(write_seg("m.dcm", dict.fromkeys("abcd", box()), "P1"))) == pytest.approx([1] * 4)


def test_case_5_positions_give_the_order():
    (segment,) = reread(box_at([8, 2, 10, 4, 6], stated_mm=-2)).segments
    assert centres_mm(segment) == expected_mm(box())
    assert segment.voxels.runs.tolist() == sorted(segment.voxels.runs.tolist())


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ExplicitVRLittleEndian,
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
    ],
)
def test_case_6_bits_run_on_across_rows_and_frames(syntax):
    array = np.random.default_rng(1).random((23, 37, 7)) < 0.3
    dataset = segmentation({"GTV": array})
    dataset.file_meta.TransferSyntaxUID = syntax
    if syntax == uid.ExplicitVRBigEndian:
        dataset.add_new("PixelData", "OW", np.frombuffer(dataset.PixelData, "u2").byteswap().tobytes())
    assert centres_mm(reread(dataset).segments[0]) == expected_mm(array)


@pytest.mark.parametrize("n_segments", [2, 4])
def test_case_7_padding_after_each_segment_is_refused(n_segments):
    full = np.ones((10, 10, 5), np.uint8)
    dataset = segmentation(dict.fromkeys("abcd"[:n_segments], full))
    dataset.PixelData = pack_bits(full.ravel(), pad=False) * n_segments
    with pytest.raises(InputError, match="longer than its frames need"):
        reread(dataset)


def test_a_fraction_counts_from_half_the_maximum():
    array = box(value=127) + box(size=(5, 5, 2))
    assert volumes_cm3(reread(segmentation({"GTV": array}, kind="FRACTIONAL"))) == pytest.approx([0.1])
    assert volumes_cm3(reread(segmentation({"GTV": array}, kind="FRACTIONAL", MaximumFractionalValue=254))) == ONE_CM3


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
@pytest.mark.parametrize("n_bits", [8, 16])
def test_a_label_map_in_each_compression(syntax, n_bits):
    shape = (40, 36, 8)
    arrays = {"a": box(shape=shape), "none": box(shape=shape, value=0), "b": box((2, 3, 4), (12, 3, 2), shape)}
    dataset = segmentation(arrays, kind="LABELMAP", BitsAllocated=n_bits, BitsStored=n_bits, HighBit=n_bits - 1)
    dataset.PixelData = np.frombuffer(dataset.PixelData, "u1").astype(f"<u{n_bits // 8}").tobytes()
    if syntax:
        if not get_encoder(syntax).is_available:
            pytest.skip("no encoder is installed")
        dataset.compress(syntax)
    mask = reread(dataset)
    assert volumes_cm3(mask) == pytest.approx([1, 0, 0.048])
    assert centres_mm(mask.segments[2]) == expected_mm(arrays["b"])


def test_padding_is_no_segment_and_an_undescribed_value_is_refused():
    dataset = segmentation({"GTV": box()}, kind="LABELMAP")
    dataset.PixelData = dataset.PixelData.replace(b"\0", b"\5")
    with pytest.raises(InputError, match="does not describe"):
        reread(dataset)
    dataset.add_new("PixelPaddingValue", "US", 5)
    assert volumes_cm3(reread(dataset)) == ONE_CM3


@pytest.mark.parametrize(
    "positions_mm",
    [
        [(0, 0.3 * index, 2 * index) for index in range(5)],  # a tilted gantry
        [(0, 0, 0), (-3, 1, 2), (4, -20, 4), (0, 0, 6), (1, 1, 12)],  # each frame cropped by itself
    ],
)
def test_frames_may_be_shifted_in_their_planes(positions_mm):
    (segment,) = reread(box_at(positions_mm)).segments
    in_frame_mm = np.argwhere(box()[:, :, 1:2])
    assert centres_mm(segment) == as_set(np.vstack([in_frame_mm + position for position in positions_mm]))
    assert segment.voxels.runs.min() >= 0


def test_oblique_frames():
    dataset = box_at(np.outer(range(5), [0, -1.6, 1.2]))
    dataset.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0].ImageOrientationPatient = [
        1,
        0,
        0,
        0,
        0.6,
        0.8,
    ]
    steps_mm = [[1, 0, 0], [0, 0.6, 0.8], [0, -1.6, 1.2]]
    assert centres_mm(reread(dataset).segments[0]) == as_set(np.argwhere(box()[:, :, 1:]) @ steps_mm)


@pytest.mark.parametrize(
    ("heights_mm", "stated_mm", "flags", "volume_cm3"),
    [
        ([0, 2, 4, 10, 12], None, set(), 1),
        ([0, 0.63, 1.25, 1.88, 2.5], 0.625, set(), 0.3125),
        ([0, 4, 8, 12, 16], None, {Flag.UNCERTAIN_SPACING}, 2),
        ([0, 3, 6, 9, 12], 2, {Flag.TWO_VOXEL_SIZES}, None),
        ([0, 2, 4, 6, 8], 5, {Flag.TWO_VOXEL_SIZES}, None),
        ([0, 2.04, 4.08, 6.12, 8.16], 2, {Flag.TWO_VOXEL_SIZES}, None),
    ],
)
def test_the_spacing_is_checked_against_the_positions(heights_mm, stated_mm, flags, volume_cm3):
    mask = reread(box_at(heights_mm, stated_mm))
    assert mask.flags == flags
    if volume_cm3:
        assert volumes_cm3(mask) == pytest.approx([volume_cm3])
    else:
        assert mask.grid is None


@pytest.mark.parametrize(
    ("positions_mm", "cause"),
    [
        ([0, 2, 4, 7, 10], "unevenly spaced"),
        ([0, 2, 2, 4, 6], "same position"),
        ([0, 2, (0.5, 0, 4), 6, 8], "a fraction of a pixel"),
    ],
)
@pytest.mark.parametrize("stated_mm", [2, None])
def test_frames_off_any_grid_are_refused(positions_mm, cause, stated_mm):
    with pytest.raises(InputError, match=cause):
        reread(box_at(positions_mm, stated_mm))


def test_a_frame_that_contradicts_the_shared_size_gives_no_size():
    dataset = segmentation({"GTV": box()})
    other = deepcopy(measures(dataset))
    other.PixelSpacing = [2, 2]
    dataset.PerFrameFunctionalGroupsSequence[1].PixelMeasuresSequence = [other]
    assert reread(dataset).flags == {Flag.TWO_VOXEL_SIZES}


def test_the_pixels_of_an_icon_are_passed_over():
    icon = item()
    icon.add_new("PixelData", "OB", b"\xff" * 150)
    assert volumes_cm3(reread(segmentation({"GTV": box()}, IconImageSequence=[icon]))) == ONE_CM3


def test_the_header():
    attributes = {"StudyDate": "20200131", "ContentDate": "20200203", "ContentTime": "1430", "ContentLabel": "SEG"}
    mask = read(write_seg("m.dcm", {"Läsion": box()}, "P7", SeriesDescription="Reader 2", **attributes))
    assert mask.header.patient_id == "P7"
    assert mask.header.study_date == date(2020, 1, 31)
    assert mask.header.edited_at == datetime(2020, 2, 3, 14, 30)
    assert mask.header.modality == "CT"
    assert mask.header.label == "Reader 2"
    assert mask.frame_uid == "1.2.3.4"
    assert mask.segments[0].name == "Läsion"


@pytest.mark.parametrize(
    ("type_code", "region", "expected"),
    [
        (("4147007", "SCT", "Mass"), None, CodedType.NEOPLASM),
        (("M-80003", "SRT", "Neoplasm, Primary"), None, CodedType.NEOPLASM),
        (("14799000", "SCT", "Neoplasm, Secondary"), None, CodedType.SECONDARY),
        (("52988006", "SCT", "Lesion"), ("62683002", "SCT", "Mediastinal lymph node"), CodedType.SECONDARY),
        (("39937001", "SCT", "Skin"), None, CodedType.EXTERNAL),
        (("59441001", "SCT", "Lymph node"), None, None),
        (("4147007", "99LOCAL", "Something"), None, None),
    ],
)
def test_coded_types(type_code, region, expected):
    dataset = segmentation({"a": box()}, codes={"a": type_code})
    if region:
        dataset.SegmentSequence[0].AnatomicRegionSequence = code(*region)
    assert reread(dataset).segments[0].coded_type == expected
