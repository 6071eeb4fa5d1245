import json

import pytest

from cohortdb import CohortDBError
from tests.builders import box, column, ellipsoid, rows, write_set, write_text

MEMBERS = "SELECT patient_id FROM cohort_all ORDER BY 1"


@pytest.fixture
def db(db):
    write_set("export/a", "P1", {"GTV": box(), "Mass": ellipsoid()}, SOPInstanceUID="1.1", StudyDate="20200101")
    write_set("export/b", "P2", {"GTV": box() + box(at=(50, 0))})
    db.ingest("export")
    db.define("all")
    return db


def write_decision(pseudonym, contour, decision):
    """Write a file of one decision, as a report saves it. Return its path."""
    entry = {"pseudonym": pseudonym, "contour": contour, "decision": decision, "decided_at": "2027-01-01T00:00:00Z"}
    return write_text("d.json", json.dumps({"format": "cohortdb-decisions-1", "decisions": [entry]}))


def test_an_exclusion_belongs_to_its_contour(cli, db):
    assert cli("review exclude P1").code == 2
    assert cli("review exclude P1 --reason 'contour error'").code == 0
    assert "Not excluded in review" in cli("cohort show all").out
    db.undo(1)
    db.ingest(write_set("again", "P1", {"GTV renamed": box()[::-1]}, SOPInstanceUID="1.1"))
    assert column(db, MEMBERS) == []
    db.ingest(write_set("edited", "P1", {"GTV": box(21)}, SOPInstanceUID="1.1", StructureSetDate="20300101"))
    assert column(db, "SELECT review FROM cohort_all") == [None]
    assert column(db, "SELECT 'review_reopened' IN flags FROM cohort_all") == [True]


def test_an_acceptance_overrides_no_rule(cli, db):
    (pseudonym,) = column(db, "SELECT pseudonym FROM patients WHERE patient_id = 'P2'")
    assert cli(f"review accept {pseudonym.lower()} --reason 'two lobes, says Dr X'").code == 0
    reviews = rows(db, "SELECT review, review_category FROM structure_metrics WHERE patient_id = 'P2'")
    assert reviews == [("accept", "other")]
    assert column(db, MEMBERS) == ["P1"]


def test_choosing_and_clearing(cli, db):
    assert "Did you mean 'Mass'" in cli("review choose P1 Mas").err
    cli("review choose P1 mass")
    assert column(db, "SELECT roi_name FROM cohort_all") == ["Mass"]
    assert column(db, "SELECT round(ellipsoid_a_mm, 2) FROM cohort_all") == [40]
    assert column(db, "SELECT flags FROM cohort_all") == [["chosen_in_review", "overlaps_other_lesion"]]
    cli("review exclude P1 --reason other")
    cli("review clear P1")
    assert column(db, "SELECT roi_name FROM cohort_all") == ["GTV"]
    assert column(db, "SELECT review FROM cohort_all") == [None]


def test_choosing_in_another_set_takes_its_structure_id(db):
    db.ingest(write_set("replan", "P1", {"GTV": box(10)}, StudyDate="20200301"))
    with pytest.raises(CohortDBError, match="several structures"):
        db.review("choose", "P1", structure="GTV")
    (structure_id,) = column(db, "SELECT structure_id FROM structure_metrics WHERE volume_cm3 = 1")
    db.review("choose", "P1", structure=structure_id)
    assert column(db, "SELECT volume_cm3 FROM cohort_all") == [1]


def test_an_id_in_two_datasets_needs_the_dataset(cli, db):
    db.ingest("export", dataset="other")
    assert cli("review accept P1").code == 2
    assert cli("review accept P1 --dataset other").code == 0
    assert column(db, "SELECT dataset FROM structure_metrics WHERE review = 'accept'") == ["other"]


@pytest.mark.parametrize(
    ("decision", "cause"), [("exclude", "none of its patients"), ("explode", "damaged after the report saved it")]
)
def test_decisions_from_elsewhere_are_refused(db, decision, cause):
    ingested = db.ingest(write_decision("P-X", "0", decision))
    _, reason = ingested.failures[0]
    assert cause in reason


def test_diff_gives_each_change_its_cause(db):
    db.freeze("all", "v1")
    db.define("all", one_piece=False)
    db.review("choose", "P1", structure="Mass")
    changes = db.diff("all", "v1").frame
    assert changes.patient_id.tolist() == ["P2", "P1"]
    assert changes.cause.tolist() == ["changed rule", "review"]
    db.review("clear", "P1")
    db.names(not_gtv="GTV")
    changes = db.diff("all", "v1").frame
    assert changes.patient_id.tolist() == ["P1"]
    assert changes.change.tolist() == ["left"]
    assert changes.cause.tolist() == ["changed rule"]
    db.undo(1)
    assert db.diff("all", "v1").frame.cause.tolist() == ["import undone"]
    with pytest.raises(CohortDBError, match="never changes"):
        db.freeze("all", "v1")
    db.drop("all")
    assert column(db, 'SELECT volume_cm3 FROM "cohort_all@v1"') == [4]


def test_decisions_make_fits_stale_whichever_dataset_they_are_ingested_into(db):
    (pseudonym,) = column(db, "SELECT pseudonym FROM cohort_all")
    (contour,) = column(db, "SELECT contour_hash FROM cohort_all")
    before = column(db, "SELECT members_hash FROM cohorts")
    db.ingest(write_decision(pseudonym, contour, "exclude"), dataset="other")
    assert db.cohorts().frame.members.tolist() == [0]
    assert column(db, "SELECT members_hash FROM cohorts") != before
