"""What was frozen stays: through new data, new definitions and new versions of the code."""

import pytest

from tests.builders import assert_sound, column, rows, write_cohort, write_text
from tests.changed_copy import ChangedCopy

NUMBERS = "SELECT * EXCLUDE (cohort, run_id) FROM fit_results WHERE cohort = '{}' ORDER BY ALL"


@pytest.fixture
def db(db):
    db.ingest(write_cohort("export", 30), dataset="lung")
    db.define("lung", dataset="lung")
    return db


def later_version(module, addition, *arguments):
    """Run a command with a copy of cohortdb that has some more code at the end of one module."""
    return ChangedCopy({f"cohortdb/{module}": addition}).python("-m", "cohortdb", *arguments)


def test_a_new_rule_in_the_code_changes_the_live_cohort_and_not_the_frozen_one(db):
    db.freeze("lung", "v1")
    addition = (
        "class New(Criterion):\n"
        "    def for_tumours(self, definition):\n"
        "        yield Rule('new', 'A new rule', tumour.patient_id < 'PAT-011')"
    )
    shown = later_version("cohorts/criteria.py", addition, "cohort", "show", "lung@v1")
    assert "30 of 30" in shown
    assert "A new rule" not in shown
    assert column(db, "SELECT count(*) FROM cohort_lung") == [10]
    assert column(db, 'SELECT count(*) FROM "cohort_lung@v1"') == [30]


def test_fits_are_stale_when_the_statistics_change(db):
    db.analyze("lung")
    addition = "Sizes.version += ' and a fix'"
    assert "stale" in later_version("analyses/analyze/__init__.py", addition, "status")
    assert column(db, "SELECT DISTINCT stale FROM fit_results") == [True]
    later_version("analyses/analyze/__init__.py", addition, "report")
    assert column(db, "SELECT DISTINCT stale FROM fit_results") == [False]


@pytest.mark.parametrize("is_analysed_first", [True, False])
def test_a_frozen_cohorts_fits_keep_their_m_when_its_source_is_redefined(db, is_analysed_first):
    db.ingest(write_text("sizes.csv", "size_mm,count\n10,9\n20,30\n30,28\n40,15\n60,6\n"), dataset="seer")
    db.define("seer", dataset="seer")
    if is_analysed_first:
        db.analyze("seer", m_from="lung")
    db.freeze("seer", "v1")
    if not is_analysed_first:
        db.analyze("seer@v1", m_from="lung")
    submitted = rows(db, NUMBERS.format("seer@v1"))
    assert "volume" in {row[0] for row in submitted}
    db.define("lung", dataset="lung", where="patient_id < 'PAT-016'")
    db.report("seer@v1")
    assert rows(db, NUMBERS.format("seer@v1")) == submitted
    db.drop("lung")
    db.analyze("seer@v1", m_from="lung")
    assert rows(db, NUMBERS.format("seer@v1")) == submitted
    db.forget("PAT-001")
    assert "seer@v1" in db.status().stale_cohorts
    db.drop("seer@v1")
    assert column(db, "SELECT cohort FROM cohorts") == ["seer"]
    assert_sound(db)


def test_clinical_values_are_frozen_and_diff_names_those_that_changed(db):
    options = {"dataset": "lung", "read_as": "clinical"}
    db.ingest(write_text("clinical.csv", "ID,Age,Stage\nPAT-001,50,I\nPAT-002,60,II\n"), **options)
    db.freeze("lung", "v1")
    db.ingest(write_text("clinical.csv", "ID,Age,Stage,Dose\nPAT-001,50.0,III,3\nPAT-002,60,II,2.5\n"), **options)
    frozen = 'SELECT patient_id, Age, Stage FROM "clinical_lung@v1" ORDER BY 1'
    assert rows(db, frozen) == [("PAT-001", 50, "I"), ("PAT-002", 60, "II")]
    changes = db.diff("lung", "v1").frame.drop(columns="pseudonym")
    assert changes.to_numpy().tolist() == [["PAT-001", "changed", "new data", "Stage"]]
