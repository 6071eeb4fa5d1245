"""Nobody counts twice, and an option that is left out next month changes nothing."""

import os
import shutil

import pytest

from cohortdb.errors import UsageError
from tests.builders import box, column, ellipsoid, rows, write_cohort, write_set, write_text

PATIENTS = "SELECT DISTINCT dataset, patient_id FROM structure_metrics ORDER BY ALL"


@pytest.fixture
def pooled(db):
    """Two datasets that share 12 of their 15 patients."""
    db.ingest(write_cohort("all", 15), dataset="all")
    db.ingest(write_cohort("some", 12), dataset="some")


def test_a_patient_in_two_pooled_datasets_counts_once(db, pooled):
    cohort = db.define("pooled", dataset=["all", "some"])
    assert cohort.n_members == 15
    assert column(db, "SELECT count(DISTINCT patient_id) FROM cohort_pooled") == [15]
    assert {step.rule.label: step.n_failed for step in cohort.attrition}["Not counted in another dataset"] == 12


def test_the_record_that_passes_the_rules_is_the_one_that_counts(db, pooled):
    db.ingest(write_text("age.csv", "ID,Age\nPAT-001,70\n"), dataset="some", read_as="clinical")
    db.define("old", dataset=["all", "some"], where="Age > 60")
    assert rows(db, "SELECT dataset, patient_id FROM cohort_old") == [("some", "PAT-001")]


@pytest.mark.parametrize("dataset", ["all", "some"])
def test_an_excluded_patient_does_not_come_in_through_the_other_dataset(db, pooled, dataset):
    db.review("exclude", "PAT-001", dataset=dataset, reason="other")
    assert db.define("pooled", dataset=["all", "some"]).n_members == 14


def test_the_same_id_with_another_outline_is_another_patient(db, pooled):
    db.ingest(write_set("stranger", "PAT-001", {"GTV": ellipsoid()}), dataset="other")
    assert db.define("pooled", dataset=["all", "other"]).n_members == 16


def test_two_hospitals_patients_with_one_id_are_not_merged(db):
    write_set("export/a", "12345", IssuerOfPatientID="HOSPITAL_A")
    write_set("export/b", "12345", IssuerOfPatientID="HOSPITAL_B")
    write_set("export/c", "12345", StudyDate="20300101")
    (failure,) = db.ingest("export", dataset="a").failures
    assert "Issuer of Patient ID" in failure.reason
    assert "--dataset" in failure.reason
    assert db.ingest(failure.path, dataset="b").ok
    assert db.define("pooled", dataset=["a", "b"]).n_members == 2
    assert b"HOSPITAL_A" not in db.path.read_bytes().upper()


@pytest.mark.parametrize("next_month", ["january", "february"])
def test_new_patients_get_the_species_that_was_declared(cli, db, next_month):
    write_cohort("january", 2)
    cli("ingest january --dataset lung --species human")
    db.define("all")
    write_cohort(next_month, 1, first=2)
    assert "--species human, for 1 new patient" in cli(f"ingest {next_month} --dataset lung").out
    assert db.cohort("all").n_members == 3


def test_a_remembered_species_does_not_overrule_a_tag(db):
    db.ingest(write_cohort("export", 1), species="human")
    write_set("export/dog", "REX", PatientSpeciesDescription="Dog")
    assert db.ingest("export").ok
    assert column(db, "SELECT species FROM structure_metrics ORDER BY patient_id") == ["human", "canine"]


@pytest.mark.parametrize("path", ["export", "export/PAT-003", "renamed", "copied", "."])
def test_a_path_keeps_its_dataset_and_its_forgotten_patient_stays_out(cli, db, path):
    db.ingest(write_cohort("export", 2), dataset="lung")
    db.forget("PAT-001")
    write_cohort("export", 1, first=2)
    if path == "renamed":
        os.rename("export", path)
    if path == "copied":
        shutil.copytree("export", path, copy_function=shutil.copyfile)
    assert "Reused from earlier ingests: --dataset lung" in cli("ingest", path).out
    assert rows(db, PATIENTS) == [("lung", "PAT-002"), ("lung", "PAT-003")]


def test_a_forgotten_patient_does_not_land_in_the_default_dataset(db):
    db.ingest(write_set("january/RS", "MRN1001"), dataset="lung")
    db.forget("MRN1001")
    assert db.ingest(write_set("february/RS", "MRN1001", {"GTV": box(10)})).files["withheld"] == 1
    assert rows(db, PATIENTS) == []


def test_each_path_of_one_command_keeps_its_own_dataset(db):
    db.ingest(write_set("exports/lung/a", "P1"), dataset="lung")
    db.ingest(write_set("exports/dogs/a", "D1").parent, dataset="dogs")
    write_set("exports/dogs/b", "D2")
    with pytest.raises(UsageError, match="dogs and lung"):
        db.ingest("exports")
    assert db.ingest("exports/lung", "exports/dogs").dataset == "lung and dogs"
    assert rows(db, PATIENTS) == [("dogs", "D1"), ("dogs", "D2"), ("lung", "P1")]


@pytest.mark.parametrize("path", ["export", "export/dog2", "."])
def test_ids_still_come_from_the_folders(db, path):
    write_set("export/dog1/2020/RS", "Anonymous")
    db.ingest("export", id_from="folder")
    write_set("export/dog2/2021/RS", "Anonymous", {"GTV": box(10)})
    assert db.ingest(path).ok
    assert rows(db, PATIENTS) == [("default", "dog1"), ("default", "dog2")]


def test_a_corrected_table_keeps_its_options_and_lends_them_to_no_other_file(cli, db):
    db.ingest(write_set("export/RS", "P1").parent, dataset="lung")
    write_text("export/clinical.csv", "ID,Age,Owner\nP1,5,Smith\n")
    cli("ingest export/clinical.csv --as clinical --keep-column Owner")
    write_text("export/clinical.csv", "ID,Age,Owner\nP1,6,Smith\n")
    write_text("export/volumes.csv", "ID,ROI,Volume\nP1,GTV,4.1\n")
    assert '--as clinical --keep-column "Owner"' in cli("ingest export").out
    assert rows(db, "FROM clinical") == [("lung", "P1", 6, "Smith")]
    assert column(db, "SELECT reference_volume_cm3 FROM structure_metrics") == [4.1]


def test_a_corrected_registry_file_keeps_its_cancer(db):
    db.ingest(write_text("sizes.csv", "size_mm,count\n20,7\n"), cancer="liver")
    db.ingest(write_text("sizes.csv", "size_mm,count\n20,8\n"))
    assert rows(db, "SELECT cancer, n_cases FROM registry_cases") == [("liver", 8)]


def test_undo_takes_a_mistaken_dataset_back(db):
    db.ingest(write_cohort("export", 1), dataset="lung")
    db.undo(db.ingest("export", dataset="lnug").import_id)
    assert db.ingest("export").dataset == "lung"
