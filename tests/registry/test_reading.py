"""Registry files as people really save them: untidy, damaged, with totals, or overlapping."""

import gzip
import shutil
from itertools import product
from pathlib import Path

import pytest

from cohortdb.readers import sheets
from cohortdb.synthetic import seer
from tests.builders import assert_sound, column, rows, write_text
from tests.registry.test_layouts import LAYOUTS
from tests.tables.failures import failure_reason

LISTING = (LAYOUTS / "resaved_excel.csv").read_text(encoding="utf-8-sig")
HEADER, _, BODY = LISTING.partition("\n")
CASE_LINES = BODY.splitlines()
CASES = """
    SELECT * EXCLUDE (dataset, file_id) REPLACE (lower("Sequence number") AS "Sequence number")
    FROM registry_cases WHERE dataset = '{}' ORDER BY ALL
"""
TOTAL = "SELECT sum(n_cases) FROM registry_cases"
SAVED_AS = {
    "title": lambda: f"Lung study,,,,\n\n{LISTING}".encode(),
    "footnote": lambda: f"{LISTING}\n,,,\nSource: SEER Research Data\n".encode(),
    "totals row": lambda: f"{LISTING}Total,50,,,,98000,,,400000,,,,\n".encode(),
    "empty rows": lambda: LISTING.replace("\n", "\n\n   \n", 3).encode(),
    "utf-16": lambda: LISTING.encode("utf-16"),
    "cp1252": lambda: LISTING.replace("C34.1-", "C34.1–").encode("cp1252"),
    "old mac": lambda: LISTING.replace("\n", "\r").encode(),
    "upper case": lambda: LISTING.upper().encode(),
    "spaces": lambda: LISTING.replace(",F", ", F").replace(',"C', ', "C').encode(),
    "floats": lambda: LISTING.replace(",18,", ",18.0,").replace("99000001,", "99000001.0,").encode(),
    "line break in a cell": lambda: LISTING.replace("Breast, NOS", "Breast,\nNOS", 1).encode(),
}


def write_lines(path, lines):
    return write_text(path, "\n".join(lines))


def write_cases_with(path, text):
    """Write the header, and those lines of the listing that contain a text."""
    lines = [line for line in CASE_LINES if text in line]
    return write_lines(path, [HEADER, *lines])


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_listing_as_people_save_it(db, way):
    Path("saved").write_bytes(SAVED_AS[way]())
    db.ingest(LAYOUTS / "resaved_excel.csv", dataset="clean")
    assert db.ingest("saved", dataset="saved").failures == []
    assert rows(db, CASES.format("saved")) == rows(db, CASES.format("clean"))


@pytest.mark.parametrize(
    "bad", ["SECRET,1,2", "SECRET line", CASE_LINES[0].replace("8500", "SECRET"), '1,1,"SECRET,,,,,,,,,,']
)
def test_an_unreadable_line_is_reported_by_its_number_alone(cli, db, bad):
    lines = LISTING.splitlines()
    write_lines("listing.csv", [*lines[:20], bad, *lines[20:]])
    outcome = cli("ingest listing.csv")
    assert outcome.code == 1
    assert "line 21 " in outcome.err
    assert "SECRET" not in outcome.out + outcome.err
    assert "50 rows read, 49 kept; left out: 1 unreadable" in outcome.out
    assert column(db, TOTAL) == [49]


def test_line_numbers_hold_across_chunks(db, monkeypatch):
    monkeypatch.setattr(sheets, "_CHUNK_BYTES", 50_000)
    seer.write_listing(Path("listing.csv"), 2000)
    lines = Path("listing.csv").read_text().splitlines()
    write_lines("listing.csv", [*lines[:300], "", *lines[300:1500], "1,2", *lines[1500:]])
    assert failure_reason(db.ingest("listing.csv")).startswith("line 1502 ")
    assert column(db, TOTAL) == [2000]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LISTING.replace('"', "").encode(), "quotes"),
        (LISTING.replace(",8500,", ",3,").encode(), "Histologic Type"),
        (gzip.compress((LISTING + BODY * 200).encode())[:-300], "damaged or incomplete"),
        (HEADER.encode(), "no cases"),
        (b"Age,Tumor Size\n50,2.5\n60,3.1\n", "Tumor Size"),
        (b"from_mm,to_mm,count\n0,5,10\n5,10,20\n", "overlap"),
        (b"from_mm,to_mm,count\n1,10,3\n5,5,20\n", "overlap"),
        (b"size_mm,count\n10,3\n20,many\n30,1\n", "line 3"),
        (b"from_mm,to_mm\n1,5\n6,10\n", "count"),
        (b"from_mm,to_mm,count\n,5,3\n6,10,4\n", "no start"),
        (b"size_mm,count\n10,3\n20,\n30,1\n", "line 3"),
    ],
)
def test_a_failed_file_leaves_nothing_behind(db, content, cause):
    Path("file").write_bytes(content)
    assert cause in failure_reason(db.ingest("file"))
    assert rows(db, "FROM registry_records") == []
    assert column(db, "SELECT status FROM source_files") == ["failed"]


def test_no_code_in_a_plain_table_becomes_millimetres(db):
    db.ingest(write_text("sizes.csv", "size_mm,count\n0,1\n1,2\n25,3\n888,4\n989,5\n990,6\n993,7\n999,8\nTotal,36\n"))
    measured = rows(db, "SELECT size_low_mm, size_high_mm, n_cases FROM registry_cases WHERE size_mm IS NOT NULL")
    assert measured == [(0, 1.5, 2), (24.5, 25.5, 3)]
    cohort = db.define("sizes")
    assert cohort.n_candidates == 36
    assert cohort.n_members == 5


@pytest.mark.parametrize(
    ("groupings", "counts", "expected"),
    [
        (["Year of diagnosis", "2004-2006", "2004", "2005", "2006"], [6, 1, 2, 3], 6),
        (["Year of diagnosis", "2004-2006", "2004"], [6, 1], 6),
        (["Sex", "Male and female"], [6], 6),
        (["Race", "All races", "White", "Black"], [7, 4, 3], 7),
        (["Registry", "SEER 9", "Iowa", "Utah"], [7, 4, 3], 7),
        (["Age recode with <1 year olds", "70-79 years", "70-74 years", "75-79 years", "85+ years"], [5, 2, 3, 1], 6),
        (
            ["Site recode ICD-O-3/WHO 2008", "All Sites", "Respiratory System", "Lung and Bronchus", "Larynx"],
            [5, 5, 4, 1],
            5,
        ),
        (["Site recode ICD-O-3/WHO 2008", "Breast", "Liver and Intrahepatic Bile Duct"], [5, 2], 7),
        (["Year of diagnosis", "2004-2005", "2005-2006", "2004", "2005", "2006"], [3, 5, 1, 2, 3], 6),
        (["Sex", "Male and female", "Male", "Female"], [9, "^", 6], 6),
    ],
)
def test_totals_that_look_like_groupings(db, groupings, counts, expected):
    name, *labels = groupings
    size_codes = ("010", "020", "030", "040")
    lines = [f"{name},CS tumor size (2004-2015),Count,Population"]
    for label, count in zip(labels, counts, strict=True):
        lines += [f"{label},{code},{count},1000" for code in size_codes]
    assert db.ingest(write_lines("table.csv", lines)).ok
    assert column(db, TOTAL) == [len(size_codes) * expected]


def test_overlapping_files_wait_for_replace_or_append_and_can_be_undone(db):
    db.ingest(write_text("first.csv", LISTING))
    lung = write_cases_with("lung.csv", "C34")
    assert "--replace" in failure_reason(db.ingest(lung))
    assert db.ingest(shutil.copy("first.csv", "copy.csv")).files["duplicate"] == 1
    assert column(db, TOTAL) == [49]
    appended = db.ingest(lung, append=True)
    assert column(db, TOTAL) == [49 + 15]
    db.undo(appended.import_id)
    replaced = db.ingest(lung, replace=True)
    assert column(db, "SELECT count(*) FROM registry_cases") == [49]
    assert column(db, "SELECT count(DISTINCT file_id) FROM registry_cases") == [2]
    db.undo(replaced.import_id)
    db.undo(1)
    assert column(db, TOTAL) == [49]  # the copy still holds them
    assert_sound(db)


def test_other_years_do_not_overlap(db):
    assert db.ingest(write_cases_with("1990s.csv", "years,199")).ok
    assert db.ingest(write_cases_with("2010s.csv", "years,201")).ok
    assert column(db, "SELECT count(DISTINCT file_id) FROM registry_cases") == [2]


def test_signs_of_a_narrow_query(db):
    header = "Sex,Year of diagnosis,Primary Site,ICD-O-3 Hist/behav,CS tumor size (2004-2015)\n"
    result = db.ingest(write_text("m.csv", header + "1,2010,700,9530/3,020\n" * 1200 + "2,2018,700,9530/3,Blank(s)\n"))
    notes = "\n".join(result.notes)
    assert "2016 on" in notes
    assert "sex" in notes
    assert "malignant" in notes
    assert "filtered" in notes
    assert column(db, "SELECT DISTINCT sex FROM registry_cases") == [None]


@pytest.mark.parametrize("extra", ["X", "Column %"])
def test_a_row_number_a_percentage_or_one_hidden_count_does_not_bring_totals_back(db, extra):
    n_cases = 450
    cases_per_mm = {"SEER 3": 3, "Iowa": 1, "Utah": 2}
    lines = [f"{extra},Registry,CS tumor size (2004-2015),Count"]
    for row_number, (size_mm, registry) in enumerate(product(range(10, 60, 10), cases_per_mm)):
        count = cases_per_mm[registry] * size_mm
        extra_value = row_number if extra == "X" else 100 * count / n_cases
        is_hidden = registry == "Iowa" and size_mm == 10
        shown_count = "^" if is_hidden else count
        lines.append(f"{extra_value:.4g},{registry},{size_mm},{shown_count}")
    db.ingest(write_lines("table.csv", lines))
    assert column(db, TOTAL) == [n_cases - 10]


def test_two_spellings_of_one_variable(db):
    text = "Primary Site,Primary Site - labeled,CS tumor size (2004+)\n341,C34.1-Upper lobe,020\n"
    db.ingest(write_text("listing.csv", text))
    assert rows(db, "SELECT site, size_mm FROM registry_cases") == [("C341", 20)]


@pytest.mark.parametrize("spelling", ["25", "025 (millimetres)"])
def test_a_total_spelt_unlike_its_parts_is_not_counted_again(db, spelling):
    table = "Sex,Tumor Size Over Time Recode (1988+),Count\nMale and female,{},5\nMale,025,2\nFemale,025,3\n"
    Path("unlike.csv").write_text(table.format(spelling))
    reason = failure_reason(db.ingest("unlike.csv"))
    assert "line 2 seems to be a total that includes line 3" in reason
    Path("alike.csv").write_text(table.format("025"))
    db.ingest("alike.csv", cancer="breast")
    assert column(db, TOTAL) == [5]


def test_two_labels_that_could_each_be_the_total_are_refused(db):
    counts = {"Breast": 1, "Liver": 1, "Brain": 0}
    lines = [f"{site},{size},{n}\n" for size in (10, 20, 30) for site, n in counts.items()]
    result = db.ingest(write_text("counts.csv", "Site recode ICD-O-3/WHO 2008,Tumor Size,Count\n" + "".join(lines)))
    assert "'Breast' and 'Liver' have the same counts" in result.failures[0].reason
