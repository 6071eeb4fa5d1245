"""Twenty faults reported against other tools, each on a synthetic file whose answer is known in closed form."""

import numpy as np
import pytest
from pydicom import uid
from pydicom.dataelem import DataElement

from cohortdb.synthetic.rtstruct import encode, item, structure_set
from tests.builders import OWN_FLAGS, PLANES, box, ellipsoid, polygon, save, square, turned

DIAMETER = pytest.approx(29.394, abs=1e-3)


def near(value):
    return pytest.approx(value, rel=1e-4)


@pytest.fixture
def measure(db, tmp_path):
    def ingest(dataset):
        (tmp_path / "file").write_bytes(dataset if isinstance(dataset, bytes) else encode(dataset))
        assert db.ingest("file").failures == []
        table = db.sql(f"SELECT * REPLACE ({OWN_FLAGS} AS flags) FROM structure_metrics ORDER BY roi_number").astype(
            object
        )
        return list(table.where(table.notna(), None).itertuples())

    return ingest


def made(contours, decimals=4, **others):
    return structure_set("P1", {"GTV": contours, **others}, decimals=decimals)


def contours_of(dataset, index=0):
    return dataset.ROIContourSequence[index].ContourSequence


def test_01_holes_in_any_winding_or_order_and_as_a_keyhole(measure):
    ring = [
        (-10, 0),
        (-10, -10),
        (10, -10),
        (10, 10),
        (-10, 10),
        (-10, 0),
        (-5, 0),
        (-5, 5),
        (5, 5),
        (5, -5),
        (-5, -5),
        (-5, 0),
    ]
    others = {"reversed": [each[::-1] for each in box(10)] + box(), "keyhole": [polygon(ring, z) for z in PLANES]}
    assert [(each.volume_cm3, list(each.flags)) for each in measure(made(box() + box(10), **others))] == [
        (near(3), ["holes"])
    ] * 3


def test_02_an_island_in_a_hole(measure):
    assert measure(made(box() + box(10) + box(4)))[0].volume_cm3 == near(3.16)


def test_03_exclusive_or(measure):
    dataset = made(box() + box(10))
    for contour in contours_of(dataset):
        contour.ContourGeometricType = "CLOSEDPLANAR_XOR"
    assert measure(dataset)[0].volume_cm3 == near(3)


def test_04_contours_are_paired_by_number(measure):
    dataset = made(box(), Empty=[], Small=box(10))
    dataset.ROIContourSequence = [dataset.ROIContourSequence[2], dataset.ROIContourSequence[0]]
    assert [(each.roi_name, each.volume_cm3) for each in measure(dataset)] == [
        ("GTV", near(4)),
        ("Empty", None),
        ("Small", near(1)),
    ]


def test_05_no_contour_sequence(measure):
    dataset = made(box(), Other=box(10))
    del dataset.ROIContourSequence[0].ContourSequence
    assert [(each.volume_cm3, list(each.flags)) for each in measure(dataset)] == [(None, ["empty"]), (near(1), [])]


def test_06_no_image_references(measure):
    dataset = made(box())
    for contour in contours_of(dataset):
        del contour.ContourImageSequence
    assert [(each.volume_cm3, each.modality) for each in measure(dataset)] == [(near(4), None)]


def test_07_points(measure):
    dataset = made([*box(), np.array([[90.0, 90, 4]])], Marker=[np.array([[1.0, 2, 3]])], Wire=box())
    contours_of(dataset, 1)[0].ContourGeometricType = "POINT"
    for contour in contours_of(dataset, 2):
        contour.ContourGeometricType = "OPEN_PLANAR"
    tumour, marker, wire = measure(dataset)
    assert (tumour.volume_cm3, tumour.max_diameter_mm, list(tumour.flags)) == (
        near(4),
        DIAMETER,
        ["degenerate_contour"],
    )
    assert (marker.volume_cm3, list(marker.flags)) == (None, ["empty", "points"])
    assert (wire.volume_cm3, list(wire.flags)) == (None, ["empty", "open_contour"])


def test_08_oblique_planes(measure):
    (tumour,) = measure(made(turned(box(), "x", 30)))
    assert (tumour.volume_cm3, tumour.max_diameter_mm, tumour.n_slices) == (near(4), DIAMETER, 5)


def test_09_rounded_positions(measure):
    (tumour,) = measure(made(box(planes=(0, 2.4992, 4.9983, 7.4975, 9.9966))))
    assert (tumour.volume_cm3, list(tumour.flags)) == (near(4.998), [])


def test_10_one_plane_with_a_spacing_from_elsewhere(measure):
    tumour, _ = measure(made(box(planes=[4]), Organ=box(50)))
    assert (tumour.volume_cm3, tumour.spacing_source) == (near(0.8), "frame")


def test_10_one_plane_with_a_stated_spacing_or_none(measure):
    dataset = made(box(planes=[4]), Other=box(planes=[40]))
    dataset.ROIContourSequence[0].SourcePixelPlanesCharacteristicsSequence = [item(SpacingBetweenSlices=2)]
    assert [(each.volume_cm3, each.spacing_source) for each in measure(dataset)] == [
        (near(0.8), "pixel_planes"),
        (None, None),
    ]


def test_11_a_dose_grid_plays_no_part(db):
    save("export/RS", made(box()))
    save(
        "export/RD",
        item(SOPClassUID=uid.RTDoseStorage, SOPInstanceUID="1.2.3", Modality="RTDOSE", ImagePositionPatient=[0, 0, 4]),
    )
    assert db.ingest("export").files["other"] == 1
    assert db.sql("FROM structure_metrics").volume_cm3.tolist() == [near(4)]


def test_12_a_small_roi_wherever_it_lies(measure):
    places = {f"at {x}": box(4, (0, 2, 4), (x, x / 3)) for x in (0.3, 17.77, -250.49)}
    assert [each.volume_cm3 for each in measure(made(box(4, (0, 2, 4)), **places))] == [near(0.096)] * 4


def test_13_end_slices_count_in_full(measure):
    assert measure(made(box()))[0].volume_cm3 == near(4)


def test_14_contour_data_over_64_kilobytes(measure):
    angle = np.arange(4000) * 2 * np.pi / 4000
    dataset = made([polygon(20 * np.column_stack([np.cos(angle), np.sin(angle)]), z) for z in PLANES], decimals=6)
    with pytest.warns(UserWarning, match="UN"):
        data = encode(dataset, uid.ExplicitVRLittleEndian)
    assert measure(data)[0].volume_cm3 == near(12.566)


def test_15_long_and_oddly_written_coordinates(measure):
    dataset = made(box())
    for contour, points in zip(contours_of(dataset), box(), strict=True):
        contour["ContourData"] = DataElement(
            "ContourData", "OB", "\\".join(f" {x:+.20E} " for x in points.ravel()).encode()
        )
    assert measure(dataset)[0].volume_cm3 == near(4)


def test_16_no_preamble_or_file_meta(measure):
    data = encode(made(box()))
    assert measure(data[data.index(b"\x08\x00\x05\x00") :])[0].volume_cm3 == near(4)


def test_17_no_geometric_type(measure):
    dataset = made(box(), Other=box(10))
    for contour in contours_of(dataset):
        del contour.ContourGeometricType
    assert [(each.volume_cm3, list(each.flags)) for each in measure(dataset)] == [
        (near(4), ["assumed_closed"]),
        (near(1), []),
    ]


def test_18_a_tiny_hole(measure):
    assert measure(made([*box(), square(0.12, 4)]))[0].volume_cm3 == pytest.approx(3.9999712, abs=1e-7)


def test_19_the_ellipsoids_true_diameters(measure):
    (tumour,) = measure(made(ellipsoid((60, 40, 20))))
    assert (tumour.ellipsoid_a_mm, tumour.ellipsoid_b_mm, tumour.ellipsoid_c_mm) == near((60, 40, 20))
    assert tumour.ellipsoid_mismatch == pytest.approx(abs(8 * np.pi / tumour.volume_cm3 - 1), abs=1e-3)


def test_20_two_frames_of_reference(measure):
    dataset = made(box(planes=[0]), Many=box(planes=range(0, 40, 2)), Few=box(planes=(0, 5, 10)))
    for index in (0, 2):
        dataset.StructureSetROISequence[index].ReferencedFrameOfReferenceUID = "1.2.3"
    assert [each.slice_spacing_mm for each in measure(dataset)] == [5, 2, 5]
