"""Reading a clinical table with several rows for a patient: its keys, and what each column belongs to."""

import pytest

from cohortdb.errors import InputError
from cohortdb.readers.clinical import read_clinical
from cohortdb.readers.column_roles import parse_named_columns
from cohortdb.readers.sheets import read_sheets
from cohortdb.readers.source import Source
from tests.builders import write_text


def read(text, *columns):
    sheets = read_sheets(Source.at(write_text("clinical.csv", text)), None)
    return read_clinical(sheets, (), parse_named_columns(columns))


def levels(text, *columns):
    return {keyed.column.name: keyed.level for keyed in read(text, *columns).columns}


@pytest.mark.parametrize(
    ("cells", "level"),
    [
        ("61,61.0,70,70,,,55", "patient"),
        ("61,,70,,,,55", "patient"),  # merged cells
        (",,,,,,", "patient"),
        ("61,,70,70,,,55", "lesion"),
        ("61,unknown,70,,80,,55", "lesion"),
        (",x,,,,,", "lesion"),
        ("x,,,,,,", "lesion"),
        ("x,,x,,x,,x", "lesion"),  # the index lesion
        ("surgery,,,,,,biopsy", "lesion"),
        (",,,,,,x", "lesion"),
    ],
)
def test_a_column_belongs_to_the_patient_only_if_the_rows_show_it(cells, level):
    keys = ["A,1", "A,2", "B,1", "B,2", "C,1", "C,2", "D,1"]
    lines = [f"{key},{cell}\n" for key, cell in zip(keys, cells.split(","), strict=True)]
    assert levels("ID,Lesion,Value\n" + "".join(lines)) == {"Value": level}


def test_lesions_and_visits():
    table = read(
        "ID,Lesion,Scan date,Age,Site,KPS,Response\n"
        "A,KARACİĞER,31.01.2020,61,liver,90,SD\nA,2.0,31.01.2020,,lung,90,SD\n"
        "A,karaciğer,30.06.2020,,liver,70,PR\nA,2,30.06.2020,,lung,70,PD\n"
        "B,1,31.01.2020,70,bone,80,SD\nB,1,,,bone,60,PD\n"
    )
    cells = {keyed.column.name: dict(zip(keyed.keys, keyed.column.values, strict=True)) for keyed in table.columns}
    assert cells["Age"] == {("A", None, None): "61", ("B", None, None): "70"}
    assert cells["Site"] == {("A", "karaciğer", None): "liver", ("A", "2", None): "lung", ("B", "1", None): "bone"}
    assert cells["KPS"] == {
        ("A", None, "2020-01-31"): "90",
        ("A", None, "2020-06-30"): "70",
        ("B", None, "2020-01-31"): "80",
        ("B", None, ""): "60",
    }
    assert cells["Response"]["A", "2", "2020-06-30"] == "PD"


def test_a_key_is_taken_only_if_it_is_needed_or_named():
    once = "ID,Lesion,Date,Grade\nA,1,2020-01-31,2\n"
    assert levels(once) == dict.fromkeys(["Lesion", "Date", "Grade"], "patient")
    assert levels(once, "structure=Lesion") == dict.fromkeys(["Date", "Grade"], "lesion")
    assert levels(once + "A,2,2020-02-28,3\n") == dict.fromkeys(["Date", "Grade"], "lesion")
    assert levels("ID,Date,T,PSA\nA,2020-01-31,0,4\nA,2020-02-28,28,5\n", "day=T") == {"Date": "visit", "PSA": "visit"}


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("ID,Met,Grade\nA,1,2\nA,2,3\n", (), "lines 2 and 3 have the same patient. .* --column lesion=NAME"),
        ("ID,Lesion,Grade\nA,gtv,2\nA,GTV,3\n", (), "same patient and lesion"),
        ("ID,Met,Grade\nA,1,2\n", ("lesion=Mets",), "no column 'Mets'"),
        ("ID,Date,Grade\nA,baseline,2\nA,later,3\n", (), "line 2.* not a date"),
        ("ID,Date,Scan date,Grade\nA,1,2,3\nA,4,5,6\n", (), "could each give the date"),
    ],
)
def test_rows_that_cannot_be_told_apart_are_refused(text, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(text, *columns)


def test_repeating_a_name_does_not_hide_it():
    lines = [f"P{letter},{lesion},Mr {letter},Mr {letter}\n" for letter in "ABCDEFGH" for lesion in (1, 2, 3)]
    text = "ID,Lesion,Who,Mistyped\n" + "".join(lines) + "PA,4,Mr A,Mr. A\n"
    assert read(text).left_out == ["Who", "Mistyped"]
