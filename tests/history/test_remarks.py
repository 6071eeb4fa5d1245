"""What an ingest, `kinetics` and `diff` point out about data that are missing or out of date."""

from pathlib import Path

from tests.builders import box, column, write_set, write_text


def words(result):
    return " ".join(repr(result).split())


def test_a_lesion_that_is_missing_later_is_pointed_out_until_a_table_says_that_it_has_gone(db):
    for patient_id in ("A", "B"):
        write_set(f"sets/{patient_id}1", patient_id, {"GTV1": box(), "GTV2": box(at=(50, 0))}, StudyDate="20200101")
    write_set("sets/A2", "A", {"GTV1": box(30), "GTV2": []}, StudyDate="20200401")
    write_set("sets/B2", "B", {"GTV1": box(30), "GTV2": box(24, at=(50, 0))}, StudyDate="20200401")
    assert "A GTV is empty in a later scan of A." in words(db.ingest("sets"))
    db.define("all", unit="lesion")
    assert "has no size for 1 lesion" in words(db.kinetics("all"))

    db.ingest(write_text("gone.csv", "patient,lesion,date,volume_cm3\nA,GTV2,2020-04-01,0\n"), read_as="sizes")
    kinetics = db.kinetics("all")
    assert "has no size for" not in words(kinetics)
    assert kinetics.lesions().query("outcome == 'vanished'").roi_name.tolist() == ["GTV2"]


def test_a_skipped_table_and_a_dataset_with_its_earlier_version_are_named(db):
    Path("exports").mkdir()
    write_set("exports/RS", "A")
    table = write_text("exports/clinic.csv", "Patient ID,Stage,Length\nA,II,30\n")
    assert "Skipped: clinic.csv" in words(db.ingest("exports", dataset="drawn"))
    db.ingest(table, dataset="drawn", read_as="clinical")
    db.ingest(table, dataset="listed", read_as="sizes", columns={"diameter_mm": "Length"})

    write_text(table, "Patient ID,Stage,Length\nA,III,45\n")
    assert "listed still uses an earlier version of clinic.csv" in words(db.ingest("exports"))
    assert "earlier version" not in words(db.ingest(table, dataset="listed"))
    assert column(db, "SELECT max_diameter_mm FROM lesions WHERE dataset = 'listed'") == [45]


def test_a_frozen_cohort_counts_the_members_that_were_forgotten(db):
    db.ingest(write_text("sizes.csv", "patient,lesion,diameter_mm\nAAA,x,10\nAAA,y,20\nBBB,x,30\n"), read_as="sizes")
    db.define("all", unit="lesion")
    db.freeze("all", "v1")
    db.forget("AAA")
    assert "do not include 2 members that `forget` erased" in words(db.diff("all", "v1"))
