import gzip
import shutil
from pathlib import Path

import pytest

from cohortdb.readers import sheets
from cohortdb.synthetic import seer
from tests.builders import assert_sound, column, rows, write_text
from tests.registry.test_layouts import LAYOUTS

LISTING = (LAYOUTS / "resaved_excel.csv").read_text(encoding="utf-8-sig")
HEADER, _, BODY = LISTING.partition("\n")
CASES = "SELECT * EXCLUDE (dataset, file_id) FROM registry_cases WHERE dataset = '{}' ORDER BY ALL"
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


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_listing_as_people_save_it(db, way):
    Path("saved").write_bytes(SAVED_AS[way]())
    db.ingest(LAYOUTS / "resaved_excel.csv", dataset="clean")
    assert db.ingest("saved", dataset="saved").failures == []
    assert rows(db, CASES.format("saved")) == rows(db, CASES.format("clean"))


@pytest.mark.parametrize(
    "bad", ["SECRET,1,2", "SECRET line", BODY.partition("\n")[0].replace("8500", "SECRET"), '1,1,"SECRET,,,,,,,,,,']
)
def test_an_unreadable_line_is_reported_by_its_number_alone(cli, db, bad):
    lines = LISTING.splitlines()
    write_text("listing.csv", "\n".join([*lines[:20], bad, *lines[20:]]))
    outcome = cli("ingest listing.csv")
    assert (outcome.code, "line 21 " in outcome.err, "SECRET" in outcome.out + outcome.err) == (1, True, False)
    assert "50 rows read, 49 kept; left out: 1 unreadable" in outcome.out
    assert column(db, TOTAL) == [49]


def test_line_numbers_hold_across_chunks(db, monkeypatch):
    monkeypatch.setattr(sheets, "_CHUNK_BYTES", 50_000)
    seer.write_listing(Path("listing.csv"), 2000)
    lines = Path("listing.csv").read_text().splitlines()
    write_text("listing.csv", "\n".join([*lines[:300], "", *lines[300:1500], "1,2", *lines[1500:]]))
    assert db.ingest("listing.csv").failures[0][1].startswith("line 1502 ")
    assert column(db, TOTAL) == [2000]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LISTING.replace('"', "").encode(), "quotes"),
        (LISTING.replace(",8500,", ",3,").encode(), "Histologic Type"),
        (gzip.compress((LISTING + BODY * 200).encode())[:-300], "cut short"),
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
    assert cause in db.ingest("file").failures[0][1]
    assert (rows(db, "FROM registry_records"), column(db, "SELECT status FROM source_files")) == ([], ["failed"])


def test_no_code_in_a_plain_table_becomes_millimetres(db):
    db.ingest(write_text("sizes.csv", "size_mm,count\n0,1\n1,2\n25,3\n888,4\n989,5\n990,6\n993,7\n999,8\nTotal,36\n"))
    assert rows(db, "SELECT size_low_mm, size_high_mm, n_cases FROM registry_cases WHERE size_mm IS NOT NULL") == [
        (0, 1.5, 2),
        (24.5, 25.5, 3),
    ]
    cohort = db.define("sizes")
    assert (cohort.n_candidates, cohort.n_members) == (36, 5)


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
    lines = [
        f"{label},0{size},{count},1000"
        for label, count in zip(labels, counts, strict=True)
        for size in (10, 20, 30, 40)
    ]
    assert db.ingest(
        write_text("table.csv", "\n".join([f"{name},CS tumor size (2004-2015),Count,Population", *lines]))
    ).ok
    assert column(db, TOTAL) == [4 * expected]


def test_overlapping_files_wait_for_replace_or_append_and_can_be_undone(db):
    db.ingest(write_text("first.csv", LISTING))
    lung = write_text("lung.csv", "\n".join([HEADER, *(line for line in BODY.splitlines() if "C34" in line)]))
    assert "--replace" in db.ingest(lung).failures[0][1]
    assert db.ingest(shutil.copy("first.csv", "copy.csv")).files["duplicate"] == 1
    assert column(db, TOTAL) == [49]
    appended = db.ingest(lung, append=True)
    assert column(db, TOTAL) == [49 + 15]
    db.undo(appended.import_id)
    replaced = db.ingest(lung, replace=True)
    assert rows(db, "SELECT count(*), count(DISTINCT file_id) FROM registry_cases") == [(49, 2)]
    db.undo(replaced.import_id)
    db.undo(1)
    assert column(db, TOTAL) == [49]  # the copy still holds them
    assert_sound(db)


def test_other_years_do_not_overlap(db):
    for years in ("199", "201"):
        text = "\n".join([HEADER, *(line for line in BODY.splitlines() if f"years,{years}" in line)])
        assert db.ingest(write_text(f"{years}.csv", text)).ok
    assert column(db, "SELECT count(DISTINCT file_id) FROM registry_cases") == [2]


def test_signs_of_a_narrow_query(db):
    header = "Sex,Year of diagnosis,Primary Site,ICD-O-3 Hist/behav,CS tumor size (2004-2015)\n"
    result = db.ingest(write_text("m.csv", header + "1,2010,700,9530/3,020\n" * 1200 + "2,2018,700,9530/3,Blank(s)\n"))
    assert [any(word in note for note in result.notes) for word in ("2016 on", "sex", "malignant", "filtered")] == [
        True
    ] * 4
    assert column(db, "SELECT DISTINCT sex FROM registry_cases") == [None]


@pytest.mark.parametrize("extra", ["X", "Column %"])
def test_a_row_number_a_percentage_or_one_hidden_count_does_not_bring_totals_back(db, extra):
    cells = [
        (name, size, n * size) for size in range(10, 60, 10) for name, n in (("SEER 3", 3), ("Iowa", 1), ("Utah", 2))
    ]
    lines = [
        f"{at if extra == 'X' else n / 4.5:.4g},{name},{size},{'^' if at == 1 else n}"
        for at, (name, size, n) in enumerate(cells)
    ]
    db.ingest(write_text("table.csv", "\n".join([f"{extra},Registry,CS tumor size (2004-2015),Count", *lines])))
    assert column(db, TOTAL) == [450 - 10]


def test_two_spellings_of_one_variable(db):
    db.ingest(
        write_text("t.csv", "Primary Site,Primary Site - labeled,CS tumor size (2004+)\n341,C34.1-Upper lobe,020\n")
    )
    assert rows(db, "SELECT site, size_mm FROM registry_cases") == [("C341", 20)]


@pytest.mark.parametrize("spelling", ["25", "025 (millimetres)"])
def test_a_total_spelt_unlike_its_parts_is_not_counted_again(db, spelling):
    table = "Sex,Tumor Size Over Time Recode (1988+),Count\nMale and female,{},5\nMale,025,2\nFemale,025,3\n"
    Path("unlike.csv").write_text(table.format(spelling))
    ((_, reason),) = db.ingest("unlike.csv").failures
    assert "line 2 seems to be a total that includes line 3" in reason
    Path("alike.csv").write_text(table.format("025"))
    db.ingest("alike.csv")
    assert column(db, "SELECT sum(n_cases) FROM registry_cases") == [5]
