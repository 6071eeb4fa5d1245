"""Masks from their files to cohorts: their patients, their names, and what happens to them over time."""

import os
import shutil
from datetime import date

import numpy as np
import pytest

from cohortdb import CohortDBError
from tests.builders import assert_sound, column, rows
from tests.masks.writers import write_mha, write_nifti, write_nrrd, write_seg

STRUCTURES = "SELECT roi_number, roi_name, round(volume_cm3, 6) FROM structure_metrics ORDER BY ALL"
TUMOURS = "SELECT patient_id, round(volume_cm3, 6) FROM structure_metrics WHERE is_chosen ORDER BY 1"


def cuboids(*values, n_slices=5):
    """For each value, 10 × 10 voxels on some slices. With 1 × 1 × 2 mm voxels, five slices make 1 cm³."""
    array = np.zeros((12 * max(len(values), 1), 12, 9), np.uint8)
    for position, value in enumerate(values):
        array[12 * position + 1 : 12 * position + 11, 1:11, 1 : 1 + n_slices] = value
    return array


def write(path, array, **options):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    write_nifti(path, array, **options)
    return path


def test_every_format_gives_the_same_numbers(db):
    write("masks/nifti.nii.gz", cuboids(1))
    write_nrrd("masks/nrrd.nrrd", cuboids(1))
    write_mha("masks/mha.mha", cuboids(1))
    write_seg("masks/dicom_seg.dcm", {"GTV": cuboids(1)}, "unused")
    shutil.make_archive("masks", "zip", "masks")
    db.ingest("masks.zip", id_from="name", labels="1=GTV", jobs=2)
    query = "SELECT volume_cm3, max_diameter_mm, ibsi_diameter_mm, n_pieces FROM structure_metrics WHERE is_chosen"
    expected = (1, np.linalg.norm([10, 9, 8]), np.linalg.norm([9, 9, 10]), 1)
    assert rows(db, query) == [pytest.approx(expected)] * 4
    assert column(db, "SELECT DISTINCT measured_from FROM structure_metrics") == ["mask"]


def test_a_mask_waits_until_it_is_told_its_patient(db):
    write("masks/P1.nii.gz", cuboids(1))
    result = db.ingest("masks", dataset="kidney")
    assert result.files["other"] == 1
    assert "--id-from name" in result.messages[0]
    assert db.ingest("masks", id_from="name").dataset == "kidney"
    assert rows(db, "SELECT patient_id, roi_name, role FROM structure_metrics") == [("P1", "P1", "other")]


def test_an_image_is_other(db):
    write("masks/P1/image.nii.gz", np.random.default_rng(0).integers(-1000, 1000, (20, 20, 20), dtype=np.int16))
    write("masks/P1/GTV.nii.gz", cuboids(255))
    result = db.ingest("masks", id_from="folder")
    assert result.ok
    assert result.files["other"] == 1
    assert rows(db, TUMOURS) == [("P1", 1)]


def test_a_pattern_gives_the_patient_the_scan_and_the_structure(db):
    write("masks/north/P1_20210314_GTVp.nii.gz", cuboids(1))
    write("masks/north/P1_20200102_GTVp.nii.gz", cuboids(1, n_slices=3))
    write("masks/north/atlas.nii.gz", cuboids(1))
    result = db.ingest("masks", id_pattern=r"^north/(?P<patient>\w+?)_(?P<date>\d+)_(?P<structure>\w+)")
    assert result.files["other"] == 1
    chosen = rows(db, "SELECT patient_id, study_date, roi_name FROM structure_metrics WHERE is_chosen")
    assert chosen == [("P1", date(2020, 1, 2), "GTVp")]


def test_the_earliest_day_is_chosen(db):
    write("masks/P1_100.nii.gz", cuboids(1))
    write("masks/P1_20.nii.gz", cuboids(1, n_slices=3))
    db.ingest("masks", id_pattern=r"(?P<patient>P\d)_(?P<day>\d+)", labels="1=GTV")
    assert rows(db, TUMOURS) == [("P1", 0.6)]


def test_labels_name_values_and_unions_and_can_be_changed(db):
    write("masks/P1.nii.gz", cuboids(1, 2, 3, 7))
    db.ingest("masks", id_from="name")
    assert rows(db, STRUCTURES) == [(value, f"label_{value}", 1) for value in (1, 2, 3, 7)]
    db.ingest("masks", labels=["1+3=GTV", "2+3=Node", "1=Core"])  # one bit for each structure
    assert rows(db, STRUCTURES) == [(1, "Core", 1), (1, "GTV", 2), (2, "Node", 2), (7, "label_7", 1)]
    assert db.ingest("masks").files["unchanged"] == 1
    assert_sound(db)


def test_pieces_become_lesions(db):
    array = cuboids(1, 1)
    array[13:23, 1:11, 5] = 0
    array[0, 0, 7] = 1  # a speck of 0.002 cm³
    db.ingest(write("masks/P1.nii.gz", array), id_from="name", labels="1=GTV", split_pieces=True)
    assert rows(db, STRUCTURES) == [(1, "GTV", 0.8), (1, "GTV", 1)]
    assert rows(db, "SELECT volume_cm3, n_gtvs, n_pieces FROM structure_metrics WHERE is_chosen") == [
        (pytest.approx(1), 2, 1)
    ]


def test_patients_with_identical_masks_all_count(db):
    for name in ("P001", "P002"):
        write(f"masks/{name}.nii", cuboids())
    for name in ("P003", "P004"):
        write(f"masks/{name}.nii", cuboids(1))
    db.ingest("masks", id_from="name", labels="1=GTV")
    cohort = db.define("all")
    assert cohort.n_candidates == 4
    assert cohort.n_members == 2
    db.forget("P001")
    write("masks/P005.nii", cuboids())
    db.ingest("masks")
    assert column(db, "SELECT patient_id FROM patients ORDER BY 1") == ["P002", "P003", "P004", "P005"]


def test_moving_changes_nothing_and_corrections_replace(db):
    write("masks/P1.nii.gz", cuboids(1))
    write("masks/P2.nii.gz", cuboids(1, n_slices=3))
    db.ingest("masks", dataset="kidney", id_from="name", labels="1=GTV")
    os.rename("masks", "moved")
    assert db.ingest("moved").files["moved"] == 2
    write("moved/P1.nii.gz", cuboids(1, n_slices=4))
    os.rename("moved/P2.nii.gz", "moved/P3.nii.gz")
    db.ingest("moved")
    assert rows(db, TUMOURS) == [("P1", 0.8), ("P3", 0.6)]
    db.ingest("moved", id_pattern=r"P(?P<patient>\d)")
    assert rows(db, TUMOURS) == [("1", 0.8), ("3", 0.6)]
    db.ingest("moved", id_from="name")
    assert rows(db, TUMOURS) == [("P1", 0.8), ("P3", 0.6)]
    assert_sound(db)


def test_masks_of_several_scans_in_one_folder_are_not_one_patient(db):
    write("masks/P1.nii.gz", cuboids(1))
    write("masks/P2.nii.gz", cuboids(1), spacing_mm=(1, 1, 3))
    assert "may belong to another patient" in db.ingest("masks", id_from="folder").failures[0].reason


@pytest.mark.parametrize("name", ["segmentation", "GTV", "kidney_final"])
def test_a_file_name_that_patients_share_does_not_make_them_one(db, name):
    write(f"masks/P1/{name}.nii.gz", cuboids(1))
    write(f"masks/P2/{name}.nii.gz", cuboids(1, n_slices=3))
    for _ in range(2):
        result = db.ingest("masks", id_from="name", labels="1=GTV")
        assert "--id-from folder" in result.failures[0].reason
    db.ingest("masks", id_from="folder", labels="1=GTV")
    assert rows(db, TUMOURS) == [("P1", 1), ("P2", 0.6)]


def test_an_image_may_have_the_name_of_its_mask(db):
    write("study/images/P1.nii.gz", np.random.default_rng(0).integers(-1000, 1000, (20, 20, 20), dtype=np.int16))
    write("study/labels/P1.nii.gz", cuboids(1))
    assert db.ingest("study", id_from="name", labels="1=GTV").ok
    assert rows(db, TUMOURS) == [("P1", 1)]


def test_a_head_is_measured_but_not_stored(db):
    db.ingest(write("masks/P1.nii.gz", cuboids(1), spacing_mm=(15, 15, 30)), id_from="name")
    ((structure_id, volume_cm3),) = rows(db, "SELECT structure_id, volume_cm3 FROM structure_metrics")
    assert volume_cm3 == pytest.approx(3375)
    with pytest.raises(CohortDBError, match="No outline is stored"):
        db.outline(structure_id)


def test_the_outline_the_review_and_the_report(db):
    db.ingest(write("masks/PAT-001.nii.gz", cuboids(1)), id_from="name", labels="1=GTV")
    cohort = db.define("all")
    contours = db.outline(cohort.members.structure_id[0])
    assert [len(contour) for contour in contours] == [40] * 5
    assert np.ptp(np.concatenate(contours), axis=0) == pytest.approx([10, 10, 8])
    assert "PAT-001" not in db.report().read_text(encoding="utf-8")
    db.review("exclude", "PAT-001", reason="other")
    assert db.cohort("all").n_members == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": "GTV"}, "VALUE=NAME"),
        ({"labels": "0=GTV"}, "background"),
        ({"id_pattern": "P.*"}, "group for the patient"),
        ({"id_pattern": "(?P<patient>.)(?P<datum>.)"}, "Did you mean 'date'"),
        ({"id_pattern": "(?P<patient>.)", "id_from": "name"}, "not both"),
    ],
)
def test_mistaken_options(db, options, cause):
    with pytest.raises(CohortDBError, match=cause):
        db.ingest(".", **options)
