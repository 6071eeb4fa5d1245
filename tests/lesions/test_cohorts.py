"""--unit, --scan, --structure and --set, with all that a cohort can do. A box's volume is its side squared / 100."""

import shutil

import pytest

from cohortdb import CohortDB, CohortDBError
from tests.builders import box, column, rows, write_set, write_text
from tests.reports import pages

RIGHT = (60, 0)
LEFT = (-60, 0)


def write(path, patient_id, rois, date="20200101", label="Plan", **elements):
    return write_set(path, patient_id, rois, StudyDate=date, StructureSetLabel=label, **elements)


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    folder = tmp_path_factory.mktemp("units")
    exports = folder / "exports"
    three = {"GTV1": box(30), "GTV2": box(20, at=RIGHT), "GTVn": box(40, at=LEFT)}
    write(exports / "a1", "A", three, ApprovalStatus="APPROVED")
    write(exports / "a1b", "A", {"GTV1": box(28)}, label="Observer B")
    write(exports / "a2", "A", {"GTV1": box(10), "GTV2": box(50, at=RIGHT), "GTVn": box(40, at=LEFT)}, "20200410")
    write(exports / "b1", "B", {"GTV1": box(10), "GTV2": box(25, at=RIGHT)})
    write(exports / "c1", "C", {"GTV1": box(15)})
    write(exports / "d1", "D", {"Heart": box(50)})
    CohortDB(folder / "cohort.duckdb").ingest(exports)
    return folder / "cohort.duckdb"


@pytest.fixture
def db(ingested):
    return CohortDB(shutil.copy(ingested, "cohort.duckdb"))


def volumes(cohort):
    members = cohort.members.sort_values(["patient_id", "volume_cm3"])
    return list(zip(members["patient_id"], members["volume_cm3"].round(6), strict=True))


def attrition(cohort):
    return {
        step.rule.label: step.n_failed + step.n_unknown for step in cohort.attrition if step.n_failed + step.n_unknown
    }


@pytest.mark.parametrize(
    ("rules", "members", "left_out"),
    [
        ({}, [("A", 9), ("B", 6.25), ("C", 2.25)], {}),
        ({"unit": "lesion"}, [("A", 4), ("A", 9), ("A", 16), ("B", 1), ("B", 6.25), ("C", 2.25)], {}),
        ({"unit": "total"}, [("A", 29), ("B", 7.25), ("C", 2.25)], {}),
        ({"scan": "last"}, [("A", 25), ("B", 6.25), ("C", 2.25)], {}),
        ({"scan": 2, "unit": "total"}, [("A", 42)], {"At scan 2": 2}),
        ({"structure": "gtv2"}, [("A", 4), ("B", 6.25)], {"Named gtv2": 1}),
        ({"structure": r"GTV\d", "unit": "total"}, [("A", 13), ("B", 7.25), ("C", 2.25)], {}),
        ({"set": "observer b"}, [("A", 7.84)], {"In a set labelled observer b": 2}),
        ({"single_gtv": True, "unit": "lesion"}, [("C", 2.25)], {"Single GTV": 5}),
        ({"unit": "total", "max_volume": 10}, [("B", 7.25), ("C", 2.25)], {"Volume under 10 cm³": 1}),
        ({"unit": "lesion", "where": "NOT is_primary"}, [("A", 16)], {"Where NOT lesions.is_primary": 5}),
        ({"scan": "last", "where": "day > 90"}, [("A", 25)], {'Where lesions."day" > 90': 2}),
    ],
    ids=str,
)
def test_members_and_attrition(db, rules, members, left_out):
    cohort = db.define("some", **rules)
    assert volumes(cohort) == members
    assert attrition(cohort) == {"Has a GTV": 1} | left_out
    assert column(db, "SELECT count(*) FROM cohort_some") == [len(members)]


def test_a_total_adds_the_diameters_and_has_no_ellipsoid(db):
    db.define("burden", unit="total")
    [(diameter_mm, ellipsoid_mm)] = rows(
        db, "SELECT max_diameter_mm, ellipsoid_a_mm FROM cohort_burden WHERE patient_id = 'B'"
    )
    assert diameter_mm == pytest.approx((2 * 10**2 + 8**2) ** 0.5 + (2 * 25**2 + 8**2) ** 0.5)
    assert ellipsoid_mm is None


def test_a_cohort_counts_what_it_leaves_aside(db):
    text = str(db.define("largest"))
    assert "3 other lesions of 2 patients" in text
    assert "the other scans of 1 patient" in text
    text = str(db.define("every", unit="lesion"))
    assert "6 of 6 lesions, in 3 patients" in text
    assert "with 1 patient without a lesion" in text
    assert "other lesion" not in text


def test_each_member_has_its_course(db):
    def courses(**rules):
        members = db.define("some", where="patient_id = 'A'", **rules).members.sort_values("volume_cm3")
        return [[(size["day"], round(size["volume_cm3"], 6)) for size in course] for course in members["course"]]

    assert courses() == [[(0, 9), (100, 1)]]
    assert courses(unit="lesion") == [[(0, 4), (100, 25)], [(0, 9), (100, 1)], [(0, 16), (100, 16)]]
    assert courses(unit="total") == [[(0, 29), (100, 42)]]
    assert courses(set="Observer") == [[(0, 7.84)]]


def test_a_where_that_can_only_mean_another_rule_is_pointed_to_it(cli, db):
    for where, option in {
        "roi_name = 'GTV2'": "--structure",
        "lower(roi_name) LIKE 'gtv2%' AND modality = 'CT'": "--structure",
        "set_label IN ('Observer B')": "--set",
        "scan_number = 2": "--scan",
        "day > 30": "--scan",
    }.items():
        assert f"Use {option}," in cli("cohort define some --where", where).err
    assert db.define("some", where="roi_name <> 'GTV2'").n_members == 2
    assert db.define("some", unit="lesion", where="roi_name = 'GTV2'").n_members == 2
    assert "not a regular expression" in cli("cohort define some --structure (").err
    assert "first, last, or" in cli("cohort define some --scan 0").err


def test_a_clinical_column_named_day_stays_itself(db):
    db.define("late", scan="last", where="day > 90")
    assert db.ingest(write_text("clinical.csv", "ID,Day\nA,1\nB,200\n"), read_as="clinical").ok
    assert column(db, "SELECT patient_id FROM cohort_late") == ["A"]
    assert volumes(db.define("clinical", where="day > 90")) == [("B", 6.25)]


def test_a_lesion_that_has_gone_is_counted_and_no_earlier_scan_stands_in(db):
    text = "ID,Lesion,Day,Diameter [mm]\nX,1,0,10\nX,2,0,20\nX,1,50,0\nX,2,50,15\nY,1,0,30\nY,1,50,0\n"
    db.ingest(write_text("sizes.csv", text), read_as="sizes", dataset="table")
    for unit, n_gone in {"patient": 1, "lesion": 2, "total": 1}.items():
        cohort = db.define("last", dataset="table", scan="last", unit=unit)
        assert cohort.members["max_diameter_mm"].tolist() == [15]
        assert attrition(cohort) == {"Has not vanished": n_gone}


def test_why(db):
    db.define("small", unit="lesion", max_volume=10)
    why = db.why("small", "A")
    assert "has 2 of 3 lesions" in why.headline
    assert why.frame.query("outcome == 'fail'")["lesion"].tolist() == ["GTVn"]
    assert why.gtvs.column("lesion") == [1, 1, 2, 3, 1, 2, 3]
    db.define("second", scan=2, unit="total")
    assert "Total of 3 lesions" in db.why("second", "A").headline
    assert db.why("second", "B").frame["outcome"].tolist() == ["pass", "fail"]


def test_a_review_is_about_one_lesion(cli, db):
    for unit in ("patient", "lesion", "total"):
        db.define(unit, unit=unit)
    assert cli("review exclude B --structure GTV1 --reason contour_error").code == 0
    assert [db.cohort(unit).n_members for unit in ("patient", "lesion", "total")] == [3, 5, 2]
    assert column(db, "SELECT count(*) FROM lesions WHERE 'review_reopened' IN flags") == [0]


def test_freezing_and_diff(db):
    for unit in ("patient", "lesion", "total"):
        db.define(unit, unit=unit)
        db.freeze(unit, "v1")
    frozen = db.cohort("lesion@v1")
    assert frozen.members_hash == db.cohort("lesion").members_hash
    write("edit", "B", {"GTV2": box(25, at=RIGHT), "GTV1": box(12), "GTV3": box(5, at=LEFT)}, ApprovalStatus="APPROVED")
    db.ingest("edit")
    assert volumes(db.cohort("lesion@v1")) == volumes(frozen)

    def changes(unit):
        return db.diff(unit, "v1").frame[["patient_id", "change", "cause", "detail"]].to_numpy().tolist()

    assert changes("patient") == []
    assert changes("lesion") == [
        ["B", "came", "new contour", "GTV3"],
        ["B", "changed", "new contour", "GTV1: volume 1 to 1.44 cm³"],
    ]
    assert changes("total") == [["B", "changed", "new contour", "volume 7.25 to 7.94 cm³"]]
    db.define("patient", unit="lesion")
    assert {cause for patient_id, _, cause, _ in changes("patient") if patient_id == "A"} == {"changed rule"}


def test_the_lesions_of_a_patient_in_two_pooled_datasets_count_once(db, ingested):
    db.ingest(ingested.parent / "exports" / "b1", dataset="copy")
    cohort = db.define("pooled", dataset=["default", "copy"], unit="lesion")
    assert cohort.n_members == 6
    assert attrition(cohort)["Not counted in another dataset"] == 2


def test_the_report_has_a_card_for_each_lesion_and_says_what_was_done(db):
    db.define("every", unit="lesion", title="All <b>lesions</b>")
    db.define("largest", structure="GTV[12]")
    page = pages.own_part(db.report())
    labels = [card["label"] for card in pages.embedded(page)["cards"]["every"]]
    assert len(set(labels)) == 6
    assert "All &lt;b&gt;lesions&lt;/b&gt;, each lesion was counted separately" in page
    assert "3 other lesions of 2 patients" in page
    assert "GTV[12]" not in page


def test_these_rules_are_not_for_a_registry(db):
    with pytest.raises(CohortDBError, match="cannot be combined"):
        db.define("mixed", unit="lesion", cancer="liver")
