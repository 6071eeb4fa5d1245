"""Every flag in the manual is really set, by a small synthetic file or a short history."""

import numpy as np
import pytest

from cohortdb.flags import Flag
from cohortdb.synthetic.rtstruct import structure_set
from tests.builders import box, circle, column, ellipsoid, polygon, save, square, turned, write_set, write_text
from tests.masks.writers import box as box_mask
from tests.masks.writers import write_mha, write_nrrd

STRUCTURES = {
    Flag.DEGENERATE_CONTOUR: {"GTV": [*box(), np.array([[90.0, 90, 4]])]},
    Flag.DUPLICATE_CONTOUR: {"GTV": [*box(), square(20, 4)]},
    Flag.EMPTY: {"GTV": []},
    Flag.GAP: {"GTV": box(planes=(0, 2, 4, 8, 10))},
    Flag.HOLES: {"GTV": box() + box(10)},
    Flag.NO_ELLIPSOID: {"GTV": [circle(10, z, n_points=30) for z in range(0, 30, 2)]},
    Flag.NO_OUTLINE: {"GTV": box() + turned(box(planes=[0]), "x", 90)},
    Flag.NO_SPACING: {"GTV": box(planes=[0])},
    Flag.NODAL_NAME: {"GTV node": box()},
    Flag.NOT_AXIAL: {"GTV": turned(box(), "x", 30)},
    Flag.NOT_PLANAR: {"GTV": box() + turned(box(planes=[0]), "x", 90)},
    Flag.OFF_PLANE: {"GTV": [*box(), square(1, 4.5, at=(15, 0))]},
    Flag.ONE_SLICE: {"GTV": box(planes=[4]), "Heart": box(50)},
    Flag.OVERLAPS_OTHER_LESION: {"GTV 1": box(), "GTV 2": box(at=(15, 0))},
    Flag.RIVAL_OUTLINES: {"GTV CT": box(), "GTV PET": box(18)},
    Flag.OVERLAP: {"GTV": box() + box(at=(10, 0))},
    Flag.SCAN_GAP: {"GTV": box(planes=(0, 2, 6, 8)), "Lung": box(50, (-2, 0, 2, 6, 8, 10))},
    Flag.SELF_CROSSING: {"GTV": [*box(), polygon([(30, 0), (40, 10), (40, 0), (30, 10)], 4)]},
    Flag.SEVERAL_PIECES: {"GTV": box() + box(10, at=(30, 0))},
    Flag.SKIPPED_SLICES: {"GTV": box(planes=(0, 4, 8, 12)), "Heart": box(50, range(-10, 30, 2))},
    Flag.SPECK: {"GTV": [*box(), square(1, 4, at=(12, 0))]},
    Flag.TOO_FEW_SLICES: {"GTV": box(planes=(0, 2))},
    Flag.UNCERTAIN_SPACING: {"GTV": box(planes=(0, 30))},
    Flag.UNEVEN_SPACING: {"GTV": box(planes=(0, 2, 4, 6, 8, 10, 15, 20, 25))},
}
"""Structure sets whose first structure has the flag."""

GEOMETRIC_TYPES = {
    Flag.ASSUMED_CLOSED: "",
    Flag.OPEN_CONTOUR: "OPEN_PLANAR",
    Flag.POINTS: "POINT",
}
"""The Contour Geometric Types that give the flag."""


def choose_another_structure(db):
    db.ingest(write_set("RS", rois={"Mass": box(), "GTV": box(10)}))
    db.review("choose", "P1", structure="Mass")


def state_twice_the_volume(db):
    dataset = structure_set("P1", {"GTV": box()})
    dataset.StructureSetROISequence[0].ROIVolume = 8
    db.ingest(save("RS", dataset))


def state_a_whole_volume(db):
    db.ingest(write_set("RS"), write_text("volumes.csv", "ID,ROI,Volume\nP1,GTV,4\n"))


def edit_after_a_review(db):
    db.ingest(write_set("first", SOPInstanceUID="1.2", StructureSetDate="20200101"))
    db.review("accept", "P1")
    db.ingest(write_set("edited", rois={"GTV": box(21)}, SOPInstanceUID="1.2", StructureSetDate="20200202"))


def disagree_in_a_review(db):
    db.ingest(write_set("RS"))
    db.review("exclude", "P1", reason="other", reviewer="first")
    db.review("accept", "P1", reviewer="second")


def give_two_patients_one_gtv(db):
    db.ingest(write_set("a", "P1"), write_set("b", "P2"))


def bring_two_versions_of_one_set(db):
    small = write_set("small", rois={"GTV": box(10)}, SOPInstanceUID="1.2")
    large = write_set("large", rois={"GTV": box(20)}, SOPInstanceUID="1.2")
    db.ingest(small, large)


def bring_two_sets_with_no_dates(db):
    small = write_set("small", rois={"GTV": box(18)}, SOPInstanceUID="1.2")
    large = write_set("large", rois={"GTV": box(20)}, SOPInstanceUID="1.3")
    db.ingest(small, large)


def convert_a_mask_with_rt_utils(db):
    db.ingest(write_set("RS", ManufacturerModelName="rt-utils"))


def leave_an_roi_undeclared(db):
    dataset = structure_set("P1", {"Heart": box(50), "GTV": box()})
    del dataset.StructureSetROISequence[0]
    db.ingest(save("RS", dataset))


def ingest_a_flat_mask(db):
    write_nrrd("P1.nrrd", box_mask()[:, :, 2], spacing_mm=(1, 1))
    db.ingest("P1.nrrd", id_from="name")


def ingest_a_mask_with_two_voxel_sizes(db):
    write_mha("P1.mha", box_mask(), ElementSize="1 1 1")
    db.ingest("P1.mha", id_from="name")


def follow_up_with(*names):
    def history(db):
        frame = {"ReferencedFrameOfReferenceUID": "1.2"}
        for date, own_names in {"20200101": ("GTV 1", "GTV 2"), "20200601": names}.items():
            dataset = structure_set("P1", dict(zip(own_names, [box(), box(at=(50, 0))], strict=False)), StudyDate=date)
            for roi in dataset.StructureSetROISequence:
                roi.update(frame)
            save(f"scans/{date}", dataset)
        db.ingest("scans")

    return history


def ingest_sizes(text):
    return lambda db: db.ingest(write_text("sizes.csv", f"ID,Lesion,Diameter [mm]\n{text}"), read_as="sizes")


HISTORIES = {
    Flag.LINK_IN_DOUBT: follow_up_with("GTV 2", "GTV 1"),
    Flag.NOT_LINKED: follow_up_with("GTV 2"),
    Flag.MAY_NOT_BE_LARGEST: ingest_sizes("A,1,20\nA,2,\n"),
    Flag.ROWS_DISAGREE: ingest_sizes("A,1,20\nA,1,30\n" + "".join(f"B{n},1,20\n" for n in range(12))),
    Flag.VANISHED: ingest_sizes("A,1,0\n"),
    Flag.NO_GEOMETRY: ingest_a_flat_mask,
    Flag.TWO_VOXEL_SIZES: ingest_a_mask_with_two_voxel_sizes,
    Flag.CHOSEN_IN_REVIEW: choose_another_structure,
    Flag.PIXEL_CENTRES: convert_a_mask_with_rt_utils,
    Flag.REFERENCE_DIFFERS: state_twice_the_volume,
    Flag.REFERENCE_ROUNDED: state_a_whole_volume,
    Flag.REVIEW_DISPUTED: disagree_in_a_review,
    Flag.REVIEW_REOPENED: edit_after_a_review,
    Flag.SAME_GTV_IN_OTHER_PATIENT: give_two_patients_one_gtv,
    Flag.TIED_REVISIONS: bring_two_versions_of_one_set,
    Flag.TIED_SETS: bring_two_sets_with_no_dates,
    Flag.UNDECLARED_ROI: leave_an_roi_undeclared,
}
"""What a user does to a database so that the first structure of a set has the flag."""


def stored_flags(db):
    """Give the flags of the first structure of each set. A stored text that is no `Flag` raises an error."""
    texts = column(db, "SELECT unnest(flags) FROM structure_metrics WHERE roi_number = 1")
    return {Flag(text) for text in texts}


@pytest.mark.parametrize("flag", Flag)
def test_every_flag_is_set_and_stored(db, flag):
    if flag in STRUCTURES:
        db.ingest(write_set("RS", rois=STRUCTURES[flag]))
    elif flag in GEOMETRIC_TYPES:
        dataset = structure_set("P1", {"GTV": box()})
        dataset.ROIContourSequence[0].ContourSequence[0].ContourGeometricType = GEOMETRIC_TYPES[flag]
        db.ingest(save("RS", dataset))
    else:
        assert flag in HISTORIES, "a new flag needs an example in this file"
        HISTORIES[flag](db)
    assert flag in stored_flags(db)


def test_an_ordinary_tumour_has_no_flag(db):
    db.ingest(write_set("RS", rois={"GTV": ellipsoid()}))
    assert column(db, "SELECT flags FROM structure_metrics") == [[]]


@pytest.mark.parametrize("n_structures", [1, 2], ids=["one row", "several rows"])
def test_flags_and_the_source_of_the_spacing_are_stored_as_plain_text(db, n_structures):
    rois = {f"GTV{number}": box(planes=(0, 2, 4, 8, 10)) for number in range(n_structures)}
    db.ingest(write_set("RS", rois=rois))
    assert column(db, "SELECT DISTINCT flags FROM geometry_metrics") == [["gap"]]
    assert column(db, "SELECT DISTINCT spacing_source FROM geometry_metrics") == ["own_planes"]
    assert column(db, "SELECT DISTINCT flags FROM ellipsoid_fits") == [["no_ellipsoid", "several_pieces"]]


def test_every_flag_is_declared_in_full():
    for name, flag in Flag.__members__.items():
        assert flag == name.lower()
        assert flag.concern in (0, 1, 2, 3)
        assert flag.meaning.endswith(".")
