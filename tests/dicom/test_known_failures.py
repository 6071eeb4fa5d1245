"""Twenty faults reported against other tools, each on a synthetic file whose answer is known in closed form."""

import numpy as np
import pytest
from pydicom import uid
from pydicom.dataelem import DataElement

from cohortdb.synthetic.rtstruct import encode, item, structure_set
from tests.builders import OWN_FLAGS, PLANES, box, circle, ellipsoid, polygon, save, square, turned

BOX_DIAMETER_MM = pytest.approx(29.394, abs=1e-3)


def near(value):
    return pytest.approx(value, rel=1e-4)


@pytest.fixture
def measure(db, tmp_path):
    """Give a function that ingests a data set or its bytes, and returns a row for each structure."""

    def ingest(dataset):
        data = dataset if isinstance(dataset, bytes) else encode(dataset)
        (tmp_path / "file").write_bytes(data)
        assert db.ingest("file").failures == []
        table = db.sql(f"SELECT * REPLACE ({OWN_FLAGS} AS flags) FROM structure_metrics ORDER BY roi_number")
        with_none_for_null = table.astype(object).where(table.notna(), None)
        return list(with_none_for_null.itertuples())

    return ingest


def with_gtv(contours, decimals=4, **others):
    """Make a structure set with these contours as its GTV, and other structures by name."""
    return structure_set("P1", {"GTV": contours, **others}, decimals=decimals)


def contours_of(dataset, index=0):
    return dataset.ROIContourSequence[index].ContourSequence


def test_01_holes_in_any_winding_or_order_and_as_a_keyhole(measure):
    around_outside = [(-10, 0), (-10, -10), (10, -10), (10, 10), (-10, 10), (-10, 0)]
    around_hole = [(-5, 0), (-5, 5), (5, 5), (5, -5), (-5, -5), (-5, 0)]
    keyhole = [polygon(around_outside + around_hole, z) for z in PLANES]
    reversed_hole = [contour[::-1] for contour in box(10)]
    structures = measure(with_gtv(box() + box(10), Reversed=reversed_hole + box(), Keyhole=keyhole))
    assert len(structures) == 3
    for structure in structures:
        assert structure.volume_cm3 == near(3)
        assert list(structure.flags) == ["holes"]


def test_02_an_island_in_a_hole(measure):
    assert measure(with_gtv(box() + box(10) + box(4)))[0].volume_cm3 == near(3.16)


def test_03_exclusive_or(measure):
    dataset = with_gtv(box() + box(10))
    for contour in contours_of(dataset):
        contour.ContourGeometricType = "CLOSEDPLANAR_XOR"
    assert measure(dataset)[0].volume_cm3 == near(3)


def test_04_contours_are_paired_by_number(measure):
    dataset = with_gtv(box(), Empty=[], Small=box(10))
    dataset.ROIContourSequence = [dataset.ROIContourSequence[2], dataset.ROIContourSequence[0]]
    structures = measure(dataset)
    assert [structure.roi_name for structure in structures] == ["GTV", "Empty", "Small"]
    assert [structure.volume_cm3 for structure in structures] == [near(4), None, near(1)]


def test_05_no_contour_sequence(measure):
    dataset = with_gtv(box(), Other=box(10))
    del dataset.ROIContourSequence[0].ContourSequence
    tumour, other = measure(dataset)
    assert tumour.volume_cm3 is None
    assert list(tumour.flags) == ["empty"]
    assert other.volume_cm3 == near(1)
    assert list(other.flags) == []


def test_06_no_image_references(measure):
    dataset = with_gtv(box())
    for contour in contours_of(dataset):
        del contour.ContourImageSequence
    (tumour,) = measure(dataset)
    assert tumour.volume_cm3 == near(4)
    assert tumour.modality is None


def test_07_points(measure):
    stray_point = np.array([[90.0, 90, 4]])
    dataset = with_gtv([*box(), stray_point], Marker=[np.array([[1.0, 2, 3]])], Wire=box())
    contours_of(dataset, 1)[0].ContourGeometricType = "POINT"
    for contour in contours_of(dataset, 2):
        contour.ContourGeometricType = "OPEN_PLANAR"
    tumour, marker, wire = measure(dataset)
    assert tumour.volume_cm3 == near(4)
    assert tumour.max_diameter_mm == BOX_DIAMETER_MM
    assert list(tumour.flags) == ["degenerate_contour"]
    assert marker.volume_cm3 is None
    assert list(marker.flags) == ["empty", "points"]
    assert wire.volume_cm3 is None
    assert list(wire.flags) == ["empty", "open_contour"]


def test_08_oblique_planes(measure):
    (tumour,) = measure(with_gtv(turned(box(), "x", 30)))
    assert tumour.volume_cm3 == near(4)
    assert tumour.max_diameter_mm == BOX_DIAMETER_MM
    assert tumour.n_slices == 5


def test_09_rounded_positions(measure):
    (tumour,) = measure(with_gtv(box(planes=(0, 2.4992, 4.9983, 7.4975, 9.9966))))
    assert tumour.volume_cm3 == near(4.998)
    assert list(tumour.flags) == []


def test_10_one_plane_with_a_spacing_from_elsewhere(measure):
    tumour, _ = measure(with_gtv(box(planes=[4]), Organ=box(50)))
    assert tumour.volume_cm3 == near(0.8)
    assert tumour.spacing_source == "frame"


def test_10_one_plane_with_a_stated_spacing_or_none(measure):
    dataset = with_gtv(box(planes=[4]), Other=box(planes=[40]))
    dataset.ROIContourSequence[0].SourcePixelPlanesCharacteristicsSequence = [item(SpacingBetweenSlices=2)]
    tumour, other = measure(dataset)
    assert tumour.volume_cm3 == near(0.8)
    assert tumour.spacing_source == "pixel_planes"
    assert other.volume_cm3 is None
    assert other.spacing_source is None


def test_11_a_dose_grid_plays_no_part(db):
    save("export/RS", with_gtv(box()))
    dose = item(
        SOPClassUID=uid.RTDoseStorage, SOPInstanceUID="1.2.3", Modality="RTDOSE", ImagePositionPatient=[0, 0, 4]
    )
    save("export/RD", dose)
    assert db.ingest("export").files["other"] == 1
    assert db.sql("FROM structure_metrics").volume_cm3.tolist() == [near(4)]


def test_12_a_small_roi_wherever_it_lies(measure):
    places = {f"at {x}": box(4, (0, 2, 4), (x, x / 3)) for x in (0.3, 17.77, -250.49)}
    structures = measure(with_gtv(box(4, (0, 2, 4)), **places))
    assert [structure.volume_cm3 for structure in structures] == [near(0.096)] * 4


def test_13_end_slices_count_in_full(measure):
    assert measure(with_gtv(box()))[0].volume_cm3 == near(4)


def test_14_contour_data_over_64_kilobytes(measure):
    dataset = with_gtv([circle(20, z, n_points=4000) for z in PLANES], decimals=6)
    with pytest.warns(UserWarning, match="UN"):
        data = encode(dataset, uid.ExplicitVRLittleEndian)
    assert measure(data)[0].volume_cm3 == near(12.566)


def test_15_long_and_oddly_written_coordinates(measure):
    dataset = with_gtv(box())
    for contour, points in zip(contours_of(dataset), box(), strict=True):
        text = "\\".join(f" {coordinate:+.20E} " for coordinate in points.ravel())
        contour["ContourData"] = DataElement("ContourData", "OB", text.encode())
    assert measure(dataset)[0].volume_cm3 == near(4)


def test_16_no_preamble_or_file_meta(measure):
    data = encode(with_gtv(box()))
    first_tag = b"\x08\x00\x05\x00"  # Specific Character Set
    body = data[data.index(first_tag) :]
    assert measure(body)[0].volume_cm3 == near(4)


def test_17_no_geometric_type(measure):
    dataset = with_gtv(box(), Other=box(10))
    for contour in contours_of(dataset):
        del contour.ContourGeometricType
    tumour, other = measure(dataset)
    assert tumour.volume_cm3 == near(4)
    assert list(tumour.flags) == ["assumed_closed"]
    assert other.volume_cm3 == near(1)
    assert list(other.flags) == []


def test_18_a_tiny_hole(measure):
    assert measure(with_gtv([*box(), square(0.12, 4)]))[0].volume_cm3 == pytest.approx(3.9999712, abs=1e-7)


def test_19_the_ellipsoids_true_diameters(measure):
    (tumour,) = measure(with_gtv(ellipsoid((60, 40, 20))))
    assert tumour.ellipsoid_a_mm == near(60)
    assert tumour.ellipsoid_b_mm == near(40)
    assert tumour.ellipsoid_c_mm == near(20)
    ellipsoid_cm3 = np.pi / 6 * 6 * 4 * 2
    assert tumour.ellipsoid_mismatch == pytest.approx(abs(ellipsoid_cm3 / tumour.volume_cm3 - 1), abs=1e-3)


def test_20_two_frames_of_reference(measure):
    dataset = with_gtv(box(planes=[0]), Many=box(planes=range(0, 40, 2)), Few=box(planes=(0, 5, 10)))
    for index in (0, 2):
        dataset.StructureSetROISequence[index].ReferencedFrameOfReferenceUID = "1.2.3"
    assert [structure.slice_spacing_mm for structure in measure(dataset)] == [5, 2, 5]
