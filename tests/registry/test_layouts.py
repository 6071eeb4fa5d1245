"""The same 49 invented tumours in every layout, against their decoding as worked out from SEER's code tables."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.builders import ROOT, column, rows
from tests.tables.failures import failure_reason

LAYOUTS = ROOT / "tests/data/seer"
KEYS = ["patient_id", "record_number"]
EXPECTED = pd.read_csv(LAYOUTS / "expected.csv", dtype={"size_code": str, "over_time_recode": str}, index_col=KEYS)
DECODED = [
    "sex",
    "year",
    "site",
    "histology",
    "behaviour",
    "size_item",
    "size_code",
    "size_status",
    "size_mm",
    "size_low_mm",
    "size_high_mm",
]


def ingest_cases(db, *paths, **options):
    """Ingest files that must not fail, and give all the cases in the order of EXPECTED."""
    assert db.ingest(*paths, **options).failures == []
    cases = db.sql("FROM registry_cases").astype({"patient_id": int})
    return cases.set_index(KEYS).sort_index()


def plain(table):
    """Convert a table or a column to lists, with None for a missing value."""
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "top_age", "last_year"),
    [
        ("listing_comma.csv", 90, 2016),
        ("listing_tab_quoted.txt", 85, 2016),
        ("listing_tab_noheader.txt", 100, 2016),
        ("listing_semicolon.txt", 90, 2016),
        ("listing_gzip.gz", 90, 2016),
        ("listing_old_names.csv", 120, 2015),
        ("listing_unformatted.txt", 85, 2016),
        ("resaved_excel.xlsx", 90, 2016),
        ("resaved_excel.csv", 90, 2016),
        ("resaved_r.csv", 90, 2016),
        ("fixed_nov2018.TXT", 120, 2016),
        ("fixed_nov17.TXT", 120, 2015),
    ],
)
def test_every_listing(db, name, top_age, last_year):
    ours = ingest_cases(db, LAYOUTS / name)
    expected = EXPECTED[EXPECTED.year <= last_year]
    assert plain(ours[[*DECODED, "cancer"]]) == plain(expected[[*DECODED, "cohort"]])
    assert plain(ours.age_low) == plain(np.minimum(expected.age, top_age))
    assert plain(ours.age_high) == plain(expected.age.where(expected.age < top_age))


def test_the_over_time_recode_and_age_bands(db):
    ours = ingest_cases(db, LAYOUTS / "listing_overtime_only.csv")
    dated = EXPECTED.year >= 1988
    assert plain(ours.size_code[dated]) == plain(EXPECTED.over_time_recode[dated])
    codes = pd.to_numeric(EXPECTED.over_time_recode, errors="coerce")
    assert plain(ours.size_mm) == plain(codes.where(codes.between(1, 400)))
    # Breast cancer counts only over the age of 15, which the band 15-19 leaves undecided.
    teenagers = ours.loc[[99000012, 99000013]]
    assert plain(teenagers.age_low) == [15, 15]
    assert plain(teenagers.age_high) == [19, 19]
    assert plain(teenagers.cancer) == [None, None]
    assert plain(teenagers.possible_cancer) == ["breast", "breast"]
    assert plain(ours.cancer.drop(99000013)) == plain(EXPECTED.cohort.drop(99000013))
    assert plain(ours.size_limit_mm[[99000001, 99000018, 99000020]]) == [90, 150, 100]


@pytest.mark.parametrize(("name", "factor"), [("frequency_labels.csv", 1), ("frequency_numeric_x1000.txt", 1000)])
def test_frequency_tables_count_no_total_twice(db, name, factor):
    db.ingest(LAYOUTS / name, cancer="nsclc")
    expected = pd.read_csv(LAYOUTS / "expected_frequency.csv", dtype={"over_time_recode": str})
    cases_by_code = (
        "SELECT size_code, sum(n_cases) FROM registry_cases WHERE cancer = 'nsclc' "
        "AND sex IS NOT NULL GROUP BY 1 ORDER BY 1"
    )
    assert rows(db, cases_by_code) == list(zip(expected.over_time_recode, expected["count"] * factor, strict=True))
    assert rows(db, "SELECT sum(n_cases) FROM registry_cases") == [(13 * factor,)]


def test_a_table_whose_query_fixed_the_cancer(db):
    undeclared = db.ingest(LAYOUTS / "derived_breast_ieee.csv")
    assert "--cancer" in undeclared.notes[0]
    assert db.define("breast", cancer="breast").attrition[0].n_unknown == 5
    assert db.ingest(LAYOUTS / "derived_breast_ieee.csv", cancer="breast").ok
    exact = EXPECTED[(EXPECTED.cohort == "breast") & EXPECTED.size_mm.notna()]
    expected = sorted(zip(exact.age, exact.size_mm, strict=True))
    assert rows(db, "SELECT age_low, size_mm FROM cohort_breast ORDER BY ALL") == expected
    assert column(db, "SELECT DISTINCT sex FROM cohort_breast") == ["female"]


def test_a_dictionary_and_a_sas_program_are_found_in_a_zip_and_a_parent_folder(db):
    with zipfile.ZipFile("export.zip", "w") as archive:
        for name in ("listing_tab_noheader.txt", "listing_tab_noheader.dic"):
            archive.write(LAYOUTS / name, f"seer/{name}")
    Path("incidence/yr1975").mkdir(parents=True)
    lines = (LAYOUTS / "fixed_nov17.TXT").read_text().splitlines()
    Path("incidence/yr1975/OTHER.TXT").write_text("".join(f"{line[:300]}\n" for line in lines))
    assert "sas" in failure_reason(db.ingest("incidence", dataset="fixed"))

    program = (LAYOUTS / "fixed_nov17.sas").read_text()
    Path("incidence/read.seer.research.sas").write_text(program.replace("362", "300"))
    assert len(ingest_cases(db, "export.zip")) == 49
    assert len(ingest_cases(db, "incidence", dataset="fixed")) == 49 + 42


def test_what_cannot_be_read_without_its_dictionary_is_refused(db):
    shutil.copy(LAYOUTS / "listing_tab_noheader.txt", "stale.txt")
    shutil.copy(LAYOUTS / "listing_comma.dic", "stale.dic")
    numeric = (LAYOUTS / "frequency_numeric_x1000.txt").read_text()
    Path("numeric.txt").write_text(f"Sex\tTumor Size Over Time Recode (1988+)\tCount\n{numeric}")
    failures = db.ingest("stale.txt", "numeric.txt").failures
    numeric_reason, stale_reason = [reason for _, reason in failures]
    assert "numbers of groupings" in numeric_reason
    assert "dictionary names 14" in stale_reason
    assert rows(db, "FROM registry_records") == []
