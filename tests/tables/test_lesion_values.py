"""Clinical values of single lesions and visits: which outlines they reach, and what a cohort sees of them."""

import pytest

from cohortdb import CohortDBError
from tests.builders import assert_sound, box, column, rows, write_set, write_text

SIZES = (
    "ID,Lesion,Day,diameter_mm,Age,Site,Response\n"
    "A,big,0,30,61,liver,SD\nA,small,0,10,61,lung,SD\nA,big,90,20,61,liver,PR\nA,small,90,15,61,lung,PD\n"
    "MARKER-1,one,0,25,70,lung,SD\nMARKER-1,two,0,12,70,lung,SD\n"
)


def load(db, text, name, read_as="clinical", **options):
    return db.ingest(write_text(name, text), read_as=read_as, **options)


def values(db, name):
    joined = "lesion_clinical JOIN structure_metrics USING (structure_id, patient_id)"
    return rows(db, f"SELECT patient_id, roi_name, {name} FROM {joined} ORDER BY patient_id, study_date, roi_name")


def members(db, where, **options):
    found = db.define("c", where=where, **options).members
    return sorted(zip(found["patient_id"], found["max_diameter_mm"], strict=True))


def test_names_and_times_reach_only_their_own_outlines(db):
    far = box(10, at=(80, 0))
    db.ingest(
        [
            write_set("a1", "A", {"GTV1": box(), "GTV1_rival": box(19), "GTV2": far}, StudyDate="20200101"),
            write_set("a2", "A", {"GTV1": box(22), "GTV2": box(12, at=(80, 0))}, StudyDate="20200131"),
            write_set("b1", "B", {"GTV": box(18)}, StudyDate="20200101"),
            write_set("b2", "B", {"GTV": box(8, at=(80, 0))}, StudyDate="20200101", SOPInstanceUID="1.2.3"),
        ]
    )
    lesions = load(db, "ID,Lesion,Age,Cut\nA,gtv1_RIVAL,61,x\nA,GTV9,61,\nA,,61,y\nB,GTV,70,x\n", "lesions.csv")
    assert "match no lesion or scan: A (no lesion named), A (gtv9), B (gtv)." in lesions.messages[0]
    assert rows(db, "SELECT * EXCLUDE (dataset) FROM clinical ORDER BY 1") == [("A", 61), ("B", 70)]
    assert [cut for *_, cut in values(db, "Cut")] == ["x", "x", None, "x", None, None, None]

    dates = load(db, "ID,Date,KPS\nA,2020-01-01,90\nA,2020-01-30,80\nA,,10\n", "dates.csv")
    assert "match no lesion or scan: A (no time given), A (2020-01-30)." in dates.messages[0]
    load(db, "ID,Day,KPS\nA,30,70\nA,60,60\n", "days.csv")
    load(db, "ID,KPS\nA,50\nB,40\n", "patients.csv")
    assert [kps for *_, kps in values(db, "KPS")] == [90, 90, 90, 70, 70, 40, 40]
    assert column(db, "SELECT KPS FROM clinical ORDER BY patient_id") == [50, 40]

    later = load(db, "ID,Date,KPS\nA,2020-01-01,100\nA,2020-01-30,80\n", "later.csv")
    assert "It changes 1 value of" in later.messages[0]
    assert values(db, "KPS")[0] == ("A", "GTV1", 100)
    db.undo(later.import_id)
    assert values(db, "KPS")[0] == ("A", "GTV1", 90)


def test_a_cohort_sees_freezes_and_compares_its_members_own_values(db):
    load(db, SIZES, "sizes.csv", "sizes")
    assert members(db, "Site = 'lung'") == [("MARKER-1", 25)]
    assert members(db, "clinical.Response = 'PD'", unit="lesion", scan="last") == [("A", 15)]
    assert members(db, "Site IS NULL AND Age = 61", unit="total") == [("A", 40)]
    assert members(db, "Site = 'lung'", unit="total", structure="small|one") == [("A", 10), ("MARKER-1", 25)]
    of_patient = "patient_id IN (SELECT patient_id FROM clinical WHERE Age < 65)"
    assert members(db, f"Site = 'lung' AND {of_patient}", unit="lesion") == [("A", 10)]

    db.define("c", unit="lesion")
    db.freeze("c", "v1")
    load(db, SIZES.replace("10,61,lung", "10,61,bone").replace("PR", "CR"), "sizes.csv", "sizes")
    assert [(row.patient_id, row.change) for row in db.diff("c", "v1").table.rows] == [("A", "changed")]
    assert "Site" in db.diff("c", "v1").table.rows[0].detail
    db.forget("MARKER-1")
    kept = 'SELECT roi_name, Site, Age FROM "cohort_c@v1" JOIN "clinical_c@v1" USING (structure_id) ORDER BY 1'
    assert rows(db, kept) == [("big", "liver", 61), ("small", "lung", 61)]
    assert b"marker" not in db.path.read_bytes().lower()
    assert_sound(db)


def test_a_cohorts_view_follows_a_column_that_comes_to_vary(db):
    load(db, "ID,Lesion,diameter_mm\nA,1,30\nA,2,10\n", "sizes.csv", "sizes")
    load(db, "ID,Lesion,Site\nA,1,lung\nA,2,lung\n", "sites.csv")
    db.define("c", unit="lesion", where="Site = 'lung'")
    load(db, "ID,Lesion,Site\nA,1,bone\nA,2,lung\n", "sites.csv")
    assert column(db, "SELECT roi_name FROM cohort_c") == ["2"]
    with pytest.raises(CohortDBError, match="is text"):
        db.define("c", where="Site > '5'")
    load(db, "ID,Lesions,Pseudonym,Age\nA,2,x,61\n", "counts.csv")
    assert members(db, "Lesions = 2", age=61, scan="last") == [("A", 30)]
    assert members(db, "Age = 61 AND lesions.is_primary") == [("A", 30)]
