"""Clinical tables: their types, their patients, and the columns that stay out."""

from datetime import date

import pytest

from tests.builders import column, rows, write_set, write_text
from tests.tables.failures import failure_reason


@pytest.fixture
def db(db):
    db.ingest([write_set(name, name) for name in ("007", "012", "12", "P9")])
    return db


def load(db, text, name="clinical.csv", **options):
    return db.ingest(write_text(name, text), read_as="clinical", **options)


@pytest.mark.parametrize(
    "day", ["2020-01-31", "31.01.2020", "31/01/2020", "1/31/2020", "31 Jan 2020", "2020-01-31 00:00:00"]
)
def test_columns_are_typed(db, day):
    load(db, f"Patient ID;Age;Dose;Stage;Start;Code\n007;61;60,5;IIIb;{day};01\nP9;NA;;I;;02\n")
    assert rows(db, "FROM clinical ORDER BY 2") == [
        ("default", "007", 61, 60.5, "IIIb", date(2020, 1, 31), "01"),
        ("default", "P9", None, None, "I", None, "02"),
    ]


def test_lost_zeros_are_recognised_only_where_that_is_unambiguous(db):
    message = load(db, "ID,Age\n7,50\n0012,60\nP8,70\n").messages[0]
    assert column(db, "SELECT patient_id FROM clinical ORDER BY Age") == ["007", "0012", "P8"]
    assert "7 as 007" in message
    assert "without contours: 0012, P8." in message
    assert "not in the table: 012, 12, P9." in message


def test_identifying_columns_are_left_out_unless_asked_for(db):
    text = (
        "ID,Last Name,DateOfBirth,DOB,Street,Owner,Birth weight,Drug name\n007,MARKER,1950-01-01,1950-01-01,x,y,3,z\n"
    )
    load(db, text)
    assert column(db, "DESCRIBE clinical")[2:] == ["Birth weight", "Drug name"]
    assert b"MARKER" not in db.path.read_bytes()
    db.ingest("clinical.csv", read_as="clinical", keep_columns="dob")
    assert "DOB" in column(db, "DESCRIBE clinical")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ID,Age\n007,50\nP9,60\n007,51\n", "lines 2 and 4"),
        ("ID,Start\n007,01/02/2020\n", "day first"),
        ("ID,Age,AGE\n007,1,2\n", "taken"),
        ("Who,Age\n007,50\n", "patient ID column"),
        ("ID,Age\n007,50\n,60\n", "line 3"),
    ],
)
def test_what_is_unclear_is_refused(db, text, cause):
    assert cause in failure_reason(load(db, text))
    assert rows(db, "FROM clinical") == []


def test_a_corrected_table_updates_the_cohorts_that_use_it(db):
    load(db, "ID,Age,Stage\n007,50,I\nP9,80,II\n")
    load(db, 'ID,"Smoker; ""x"""\n007,yes\n', "second.csv")
    cohort = db.define("old", where="age > 60")
    assert cohort.members.patient_id.tolist() == ["P9"]
    assert cohort.attrition[1].n_failed == 1
    assert cohort.attrition[1].n_unknown == 2

    load(db, "ID,Age\n007,70.5\n")
    assert rows(db, "FROM clinical") == [("default", "007", "yes", 70.5)]
    assert column(db, "SELECT patient_id FROM cohort_old") == ["007"]
    assert "cohort old" in failure_reason(load(db, "ID,Years\n007,70\n"))
    assert column(db, "SELECT patient_id FROM cohort_old") == ["007"]


@pytest.mark.parametrize("text", ["榔罢践拷" * 9, "33 ℃, 1½ m²", "Доте 👩‍🔬"])
def test_text_stays_as_it_was_and_other_columns_settle_a_separator(db, text):
    load(db, f'ID,Remark,Days,Age\n007,"{text}","2,165",78.75\n')
    assert column(db, "SELECT Remark FROM clinical") == [text]
    assert column(db, "SELECT Days FROM clinical") == [2165]
