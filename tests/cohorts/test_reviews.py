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


def test_an_exclusion_belongs_to_its_contour(cli, db):
    assert cli("review exclude P1").code == 2
    assert cli("review exclude P1 --reason 'contour error'").code == 0
    assert "Not excluded in review" in cli("cohort show all").out
    db.undo(1)
    db.ingest(write_set("again", "P1", {"GTV renamed": box()[::-1]}, SOPInstanceUID="1.1"))
    assert column(db, MEMBERS) == []
    db.ingest(write_set("edited", "P1", {"GTV": box(21)}, SOPInstanceUID="1.1", StructureSetDate="20300101"))
    assert rows(db, "SELECT review, 'review_reopened' IN flags FROM cohort_all") == [(None, True)]


def test_an_acceptance_overrides_no_rule(cli, db):
    (pseudonym,) = column(db, "SELECT pseudonym FROM patients WHERE patient_id = 'P2'")
    assert cli(f"review accept {pseudonym.lower()} --reason 'two lobes, says Dr X'").code == 0
    assert rows(db, "SELECT review, review_category FROM structure_metrics WHERE patient_id = 'P2'") == [
        ("accept", "other")
    ]
    assert column(db, MEMBERS) == ["P1"]


def test_choosing_and_clearing(cli, db):
    assert "Did you mean 'Mass'" in cli("review choose P1 Mas").err
    cli("review choose P1 mass")
    assert rows(db, "SELECT roi_name, round(ellipsoid_a_mm, 2), flags FROM cohort_all") == [
        ("Mass", 40, ["chosen_in_review"])
    ]
    cli("review exclude P1 --reason other")
    cli("review clear P1")
    assert rows(db, "SELECT roi_name, review FROM cohort_all") == [("GTV", None)]


def test_choosing_in_another_set_takes_its_structure_id(db):
    db.ingest(write_set("replan", "P1", {"GTV": box(10)}, StudyDate="20200301"))
    with pytest.raises(CohortDBError, match="several structures"):
        db.review("choose", "P1", structure="GTV")
    db.review(
        "choose", "P1", structure=column(db, "SELECT structure_id FROM structure_metrics WHERE volume_cm3 = 1")[0]
    )
    assert column(db, "SELECT volume_cm3 FROM cohort_all") == [1]


def test_an_id_in_two_datasets_needs_the_dataset(cli, db):
    db.ingest("export", dataset="other")
    assert (cli("review accept P1").code, cli("review accept P1 --dataset other").code) == (2, 0)
    assert column(db, "SELECT dataset FROM structure_metrics WHERE review = 'accept'") == ["other"]


@pytest.mark.parametrize(
    ("decision", "cause"), [("exclude", "none of its patients"), ("explode", "not as the report saved it")]
)
def test_decisions_from_elsewhere_are_refused(db, decision, cause):
    entry = f'{{"pseudonym": "P-X", "contour": "0", "decision": "{decision}", "decided_at": "2027-01-01T00:00:00Z"}}'
    assert (
        cause
        in db.ingest(write_text("d.json", f'{{"format": "cohortdb-decisions-1", "decisions": [{entry}]}}')).failures[0][
            1
        ]
    )


def test_diff_gives_each_change_its_cause(db):
    db.freeze("all", "v1")
    db.define("all", one_piece=False)
    db.review("choose", "P1", structure="Mass")
    assert [row[::3] for row in db.diff("all", "v1").table.rows] == [("P2", "changed rule"), ("P1", "review")]
    db.review("clear", "P1")
    db.names(not_gtv="GTV")
    assert [(row[0], *row[2:4]) for row in db.diff("all", "v1").table.rows] == [("P1", "left", "changed rule")]
    db.undo(1)
    assert db.diff("all", "v1").frame.cause.tolist() == ["import undone"]
    with pytest.raises(CohortDBError, match="never changes"):
        db.freeze("all", "v1")
    db.drop("all")
    assert column(db, 'SELECT volume_cm3 FROM "cohort_all@v1"') == [4]


def test_decisions_make_fits_stale_whichever_dataset_they_are_ingested_into(db):
    ((pseudonym, contour),) = rows(db, "SELECT pseudonym, contour_hash FROM cohort_all")
    entry = {"pseudonym": pseudonym, "contour": contour, "decision": "exclude", "decided_at": "2027-01-01T00:00:00Z"}
    before = column(db, "SELECT members_hash FROM cohorts")
    db.ingest(
        write_text("d.json", json.dumps({"format": "cohortdb-decisions-1", "decisions": [entry]})), dataset="other"
    )
    assert db.cohorts().frame.members.tolist() == [0]
    assert column(db, "SELECT members_hash FROM cohorts") != before
