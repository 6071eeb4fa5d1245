"""Clinical tables: their types, their patients, and the columns that stay out."""

from datetime import date
from pathlib import Path

import pytest

from cohortdb import CohortDBError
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
        ("ID,Age,AGE\n007,1,2\n", "already in use"),
        ("Who,Age\nnobody,50\n", "patient ID column"),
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


@pytest.mark.parametrize("word", ["Not Collected", "unknown", "k.A.", "pending"])
def test_a_word_among_numbers_or_dates_is_null_and_is_counted(db, word):
    text = f"Patient ID,Pack Years,PET Date\n007,5,3/25/1994\n012,100,{word}\nP9,{word},11/30/1993\n"
    assert f"1 in Pack Years ({word})" in load(db, text).messages[0]
    assert column(db, 'SELECT "PET Date" FROM clinical ORDER BY 1') == [date(1993, 11, 30), date(1994, 3, 25), None]
    assert db.define("heavy", where="\"Pack Years\" > '20'").members.patient_id.tolist() == ["012"]


@pytest.mark.parametrize(
    "day",
    [
        "3/14/19",
        "14/3/19",
        "14.03.19",
        "2019-03-14 10:30",
        "3/14/2019 1:05:00 PM",
        "14-Mar-19",
        "March 14, 2019",
        "2019-03-14T10:30:00Z",
        "20190314",
        "43538",
        "43538.5",
    ],
)
def test_spellings_of_a_date(db, day):
    load(db, f'ID,Start date\n007,"{day}"\n')
    assert column(db, 'SELECT "Start date" FROM clinical') == [date(2019, 3, 14)]


def test_another_column_settles_the_order_of_a_date(db):
    load(db, "ID,Start,End\n007,01/02/2020,25/03/2020\n")
    assert column(db, "SELECT Start FROM clinical") == [date(2020, 2, 1)]


def test_a_minus_beside_a_plus_is_a_value(db):
    load(db, "ID,HER2,Dose\n007,+,60\nP9,-,-\n")
    assert rows(db, "SELECT HER2, Dose FROM clinical ORDER BY patient_id") == [("+", 60), ("-", None)]


@pytest.mark.parametrize("condition", ["Age > '50'", "'50' <= Age", "Age BETWEEN '50' AND '70'", "Age > 50"])
def test_numbers_never_compare_as_text(db, condition):
    assert "Age (>89)" in load(db, "ID,Age\n007,9\n012,60\nP9,>89\n").messages[0]
    with pytest.raises(CohortDBError, match=r"(?i)text|VARCHAR"):
        db.define("old", where=condition)


def test_a_table_that_would_make_a_cohort_compare_text_is_refused(db):
    load(db, "ID,Age\n007,9\n012,60\n")
    db.define("old", where="Age > '50'")
    assert "cohort old" in failure_reason(load(db, "ID,Age\n007,9\n012,60\nP9,>89\n"))
    assert column(db, "SELECT patient_id FROM cohort_old") == ["012"]


@pytest.mark.parametrize(
    "text",
    [
        "TCIA code,Age\n007,50\nP9,60\n",
        "Our cohort\n\nNo.,Age,Who\n7,50,007\n12,60,P9\n",
        "Patient ID,Age,Study code\n555001,50,007\n555002,60,P9\n",
        "ID,Age\n007,50\nP9,60\nMean,55\nSD,7.07\n",
        "ID,Sex,Age\n007,F,50\nP9,M,60\n,Median,55\n",
    ],
)
def test_the_patients_are_found_by_their_ids(db, text):
    load(db, text)
    assert rows(db, "SELECT patient_id, Age FROM clinical ORDER BY 1") == [("007", 50), ("P9", 60)]
    assert "Patient ID" not in column(db, "DESCRIBE clinical")


def test_the_patients_column_can_be_named_and_is_remembered(db):
    assert "--column patient=NAME" in failure_reason(load(db, "Twin,Who,Age\nP9,007,50\n007,P9,60\n"))
    assert "Did you mean 'Who'" in failure_reason(db.ingest("clinical.csv", read_as="clinical", columns="patient=Wo"))
    db.ingest("clinical.csv", read_as="clinical", columns={"patient": "Who"})
    db.ingest(write_text("clinical.csv", "Twin,Who,Age\nP9,007,51\n007,P9,60\n"))
    assert rows(db, "SELECT patient_id, Age FROM clinical ORDER BY 1") == [("007", 51), ("P9", 60)]


def test_columns_that_identify_by_their_name_or_their_content(db):
    header = "ID,Hospital Number,Geb.-Datum,Besitzer,Who,Key,Day 0,Start,Stage,Energy\n"
    lines = [
        f"Q{n},1,x,x,Person {n},{7300412 + 13 * n},{1941 + 4 * n}-03-01,2020-03-{n + 1},I,{3**n * 100_000}\n"
        for n in range(10)
    ]
    message = load(db, header + "".join(lines)).messages[0]
    assert column(db, "DESCRIBE clinical")[2:] == ["Start", "Stage", "Energy"]
    assert "Hospital Number, Geb.-Datum, Besitzer, Who, Key, Day 0." in message
    db.ingest("clinical.csv", keep_columns="Who")
    assert "Who" in column(db, "DESCRIBE clinical")


@pytest.mark.parametrize(
    ("encoding", "site"),
    [
        ("cp1252", "Métastase hépatique"),
        ("cp1250", "płuco lewe, wątroba"),
        ("cp932", "右肺上葉のがん"),
        ("utf-16", "Größe"),
    ],
)
def test_an_encoding_is_found_even_late_in_the_file_and_is_named(db, encoding, site):
    filler = "".join(f"Q{n};{'lung ' * 60}\n" for n in range(1000))
    Path("clinical.csv").write_bytes(f"ID;Site\n{filler}007;{site}\n".encode(encoding))
    result = db.ingest("clinical.csv", read_as="clinical")
    assert f"was read as {encoding}" in result.messages[1]
    assert column(db, "SELECT Site FROM clinical WHERE patient_id = '007'") == [site]


def test_the_encoding_can_be_named_and_bytes_that_it_lacks_are_an_error(db):
    Path("clinical.csv").write_bytes("ID,Site\n007,Größe\n".encode("cp850"))
    assert "not utf-8" in failure_reason(db.ingest("clinical.csv", read_as="clinical", encoding="utf-8"))
    db.ingest("clinical.csv", read_as="clinical", encoding="cp850")
    assert column(db, "SELECT Site FROM clinical") == ["Größe"]


def test_a_wide_table(db):
    names = [f"Feature {n}" for n in range(300)]
    load(db, f"ID,{','.join(names)}\n007,{','.join(map(str, range(300)))}\n")
    assert rows(db, "SELECT * EXCLUDE (dataset, patient_id) FROM clinical") == [tuple(range(300))]
