"""The columns of an export that are kept rather than decoded, and files that an earlier version read without them."""

import os
from datetime import date

import pytest

from cohortdb.errors import UsageError
from cohortdb.ingest.tables.registry import RegistryReader
from cohortdb.readers import seer, sheets
from cohortdb.readers.seer import listing_text
from cohortdb.readers.source import Source
from tests.builders import assert_sound, column, rows, write_text

EXPORT = """\
Patient ID,Tumor Size Summary (2016+),Survival months,Stage,Dose,Seen,Surname,Site,Clinical tumour size,
1,020,0009,I,1.5,2020-03-14,Ansorge,left,19,x
2,030,0012,II,2,2020-04-15,Brandis,left,33,
3,040,0100,Unknown,Blank(s),,Cordero,right,41,
4,050,Unknown,Blank(s),2,,Dufresne,right,52,
"""
TOTAL = "SELECT sum(n_cases) FROM registry_cases"


def cases(first_id, n):
    lines = [f"{first_id + number},2010,341,20,I\n" for number in range(n)]
    return "Patient ID,Year of diagnosis,Primary Site,size_mm,Stage\n" + "".join(lines)


def test_they_are_typed_listed_and_open_to_a_where(db):
    summary = db.ingest(write_text("export.csv", EXPORT)).messages[0]
    assert rows(db, 'SELECT "Survival months", Stage, Dose, Seen, Site_2 FROM registry_cases ORDER BY patient_id') == [
        (9, "I", 1.5, date(2020, 3, 14), "left"),
        (12, "II", 2, date(2020, 4, 15), "left"),
        (100, "Unknown", None, None, "right"),
        (None, None, 2, None, "right"),
    ]
    assert "became NULL: Survival months (1)." in summary
    assert "imports one): Surname." in summary
    assert "no name: column 10." in summary
    assert b"Ansorge" not in db.path.read_bytes()

    assert db.define("long", where="\"Survival months\" > '10'").attrition[0].n_unknown == 1
    assert column(db, "SELECT Stage FROM cohort_long ORDER BY 1") == ["II", "Unknown"]
    with pytest.raises(UsageError, match="max_size"):
        db.define("small", where='"clinical tumour size" < 30')


def test_the_codes_among_the_counts_of_nodes_are_no_counts(db):
    header = "Tumor Size Summary (2016+),Regional nodes positive (1988+),Regional nodes examined (1988+),Weight\n"
    db.ingest(write_text("export.csv", header + "020,02,14,98\n030,98,00,99\n040,97,96,95\n"))
    query = 'SELECT "Regional nodes positive (1988+)", "Regional nodes examined (1988+)", Weight FROM registry_cases'
    assert rows(db, f"{query} ORDER BY size_mm") == [(2, 14, 98), (None, 0, 99), (None, None, 95)]


def test_the_over_time_recode_needs_a_site(db):
    export = write_text("export.csv", "Year of diagnosis,Tumor Size Over Time Recode (1988+)\n2010,020\n2011,030\n")
    assert "has no site" in db.ingest(export).failures[0].reason
    assert db.ingest(export, cancer="thyroid").ok
    assert column(db, "SELECT count(size_limit_mm) FROM registry_cases") == [2]


def test_an_identifying_column_is_kept_on_request_and_erased_afterwards(db):
    db.ingest(write_text("export.csv", EXPORT), keep_columns="surname")
    assert column(db, "SELECT min(Surname) FROM registry_cases") == ["Ansorge"]
    assert "erased from the earlier file: Surname" in repr(db.ingest("export.csv", keep_columns=""))
    assert b"Ansorge" not in db.path.read_bytes()
    assert column(db, TOTAL) == [4]


@pytest.mark.parametrize("most_bytes_held", [10**9, 0], ids=["held in memory", "read twice"])
def test_the_last_chunk_counts_for_the_type(db, monkeypatch, most_bytes_held):
    monkeypatch.setattr(sheets, "_CHUNK_BYTES", 2000)
    monkeypatch.setattr(listing_text, "_MOST_BYTES_HELD", most_bytes_held)
    db.ingest(write_text("export.csv", "size_mm,Dose\n" + "20,1\n" * 2000 + "20,0.5\n"))
    assert column(db, "SELECT sum(Dose) FROM registry_cases") == [2000.5]


def test_more_labels_than_one_or_two_bytes_can_number_stay_in_their_rows(db):
    lines = "".join(f"{n % 255 + 1},{n % 255},{n % 256},{n % 257},{n + 0.5}\n" for n in range(2**16 + 1))
    layout = seer.find_layout(sheets.read_sheets(Source.at(write_text("export.csv", "size_mm,A,B,C,D\n" + lines))), {})
    (chunk,) = layout.chunks(range(5))
    cells_by_row = zip(*(column.to_pylist() for column in chunk.columns), strict=True)
    assert [",".join(cells) for cells in cells_by_row] == lines.split()


def test_views_follow_the_columns_of_the_files_that_count(db):
    db.ingest(write_text("a.csv", cases(1000, 3)), dataset="a")
    db.define("a")
    later = db.ingest(write_text("b.csv", "size_mm,Grade,STAGE\n20,2,III\n"), dataset="b")
    assert rows(db, "SELECT DISTINCT Stage, Grade FROM registry_cases ORDER BY 1") == [("I", None), ("III", 2)]
    assert column(db, "SELECT count(Grade) FROM cohort_a") == [0]
    db.undo(later.import_id)
    assert "Grade" not in db.sql("FROM cohort_a").columns
    assert_sound(db)


def test_what_is_left_of_a_total_has_no_label(db):
    table = "Race,size_mm,Count,Population\nAll races,20,10,900\nWhite,20,5,500\nBlack,20,3,300\n"
    assert "not facts about its cases: Population" in repr(db.ingest(write_text("counts.csv", table)))
    assert rows(db, "SELECT Race, n_cases FROM registry_cases ORDER BY 2") == [(None, 2), ("Black", 3), ("White", 5)]


def test_a_study_file_can_name_them(db):
    write_text("a.csv", cases(1000, 3))
    db.run(write_text("study.toml", "[[source]]\npath = 'a.csv'\n[cohort.early]\nwhere = \"Stage = 'I'\"\n"))
    assert db.cohort("early").n_members == 3


@pytest.fixture
def read_by_version_1(db, monkeypatch):
    """Ingests seer/a.csv with 10 cases, and then seer/b.csv with 12 under a choice."""

    def ingest(choice):
        os.mkdir("seer")
        with monkeypatch.context() as patch:
            patch.setattr(RegistryReader, "version", 1)
            db.ingest(write_text("seer/a.csv", cases(1000, 10)))
            db.ingest(write_text("seer/b.csv", cases(2000, 12)), **{choice: True})

    return ingest


@pytest.mark.parametrize(
    ("choice", "total", "other_choice", "other_total"), [("append", 22, "replace", 12), ("replace", 12, "append", 22)]
)
def test_files_that_are_read_again_keep_their_choice(db, read_by_version_1, choice, total, other_choice, other_total):
    read_by_version_1(choice)
    again = db.ingest("seer", **{other_choice: True})
    assert again.files["updated"] == 2
    assert column(db, TOTAL) == [total]
    db.undo(again.import_id)
    assert column(db, TOTAL) == [total]
    db.ingest("seer")
    assert column(db, TOTAL) == [total]
    db.ingest("seer/b.csv", **{other_choice: True})
    assert column(db, TOTAL) == [other_total]


def test_a_new_release_replaces_files_that_are_read_again_with_it(db, read_by_version_1):
    read_by_version_1("append")
    write_text("seer/c.csv", cases(3000, 30))
    assert db.ingest("seer", replace=True).ok
    assert column(db, TOTAL) == [30]


def test_their_content_decides_their_type_and_whether_they_identify(db):
    lines = [f"2010,341,20,{7300412 + 13 * n},{'not done' if n == 3 else n % 5}\n" for n in range(12)]
    header = "Year of diagnosis,Primary Site,Tumor Size,Key,Nodes\n"
    db.ingest(write_text("cases.csv", header + "".join(lines)))
    assert "Key" not in column(db, "DESCRIBE registry_cases")
    assert column(db, "SELECT sum(Nodes) FROM registry_cases") == [sum(n % 5 for n in range(12)) - 3]
