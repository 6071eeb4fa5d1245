import csv
import json
import os
from pathlib import Path

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from tests.builders import box, column, write_set

QUERY = "SELECT patient_id, -volume_cm3 AS v, study_date, flags, 'nan'::DOUBLE AS x FROM structure_metrics"


@pytest.fixture(autouse=True)
def db(db):
    db.ingest(write_set("RS.csv", "=1+1", {"GTV": box() + box(10)}, StudyDate="20200131"))
    return db


def test_formats_on_standard_output(cli):
    query = "sql 'SELECT roi_name, volume_cm3, NULL AS nothing FROM structure_metrics'"
    assert cli(query).out.split() == ["roi_name", "volume_cm3", "nothing", "-" * 8, "-" * 10, "-" * 7, "GTV", "3"]
    assert cli(f"{query} --format csv").out == "roi_name,volume_cm3,nothing\nGTV,3.0,\n"
    (row,) = json.loads(cli("sql --format json", QUERY).out)
    assert row == {
        "patient_id": "=1+1",
        "v": -3,
        "study_date": "2020-01-31",
        "flags": ["holes"],
        "x": None,
    }


def test_text_that_starts_like_a_formula_stays_text(cli):
    assert [cli(f"sql -o out.{ending}", QUERY).code for ending in ("csv", "xlsx", "parquet")] == [0, 0, 0]
    assert list(csv.reader(Path("out.csv").read_text().splitlines()))[1][:2] == ["'=1+1", "-3.0"]
    assert CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()[1][:2] == [
        "=1+1",
        -3,
    ]
    assert pd.read_parquet("out.parquet").patient_id.tolist() == ["=1+1"]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM patients",
        "COPY patients TO 'leak.csv'",
        "COPY patients TO 'cohort.duckdb' (FORMAT csv)",
        "CREATE TABLE t (x INT)",
        "FROM read_text('RS.csv')",
        "ATTACH 'other.duckdb'",
        "INSTALL httpfs",
        "SET enable_external_access = true",
        "SELECT volme_cm3 FROM structure_metrics",
        "SELEC 1",
        "SELECT 'a'::INT",
    ],
)
def test_a_query_cannot_write_or_read_files_and_fails_in_words(cli, db, query):
    outcome = cli("sql -o out.json", query)
    assert (outcome.code, outcome.err.startswith("Error: ")) == (1, True)
    assert (sorted(os.listdir()), column(db, "SELECT count(*) FROM patients")) == (["RS.csv", "cohort.duckdb"], [1])


@pytest.mark.parametrize("target", ["cohort.duckdb", "RS.csv"])
def test_output_never_overwrites_the_database_or_a_source(cli, target):
    before = Path(target).read_bytes()
    assert cli(f"sql 'SELECT 1' --format csv -o {target}").code == 1
    assert Path(target).read_bytes() == before


@pytest.mark.parametrize(
    "line", ["sql ''", "sql 'SELECT 1' --format xlsx", "sql 'SELECT 1' --format xml", "sql 'SELECT 1' -o out.doc"]
)
def test_wrong_usage(cli, line):
    assert cli(line).code == 2


@pytest.mark.parametrize(
    "line",
    [
        "status",
        "names",
        "schema",
        "sql 'SELECT 1'",
        "cohort list",
        "cohort define a",
        "analyze a",
        "report",
        "imports list",
        "forget x --yes",
    ],
)
def test_only_an_ingest_creates_a_database(cli, line):
    outcome = cli(f"{line} --db typo.duckdb")
    assert (outcome.code, "no database" in outcome.err, Path("typo.duckdb").exists()) == (1, True, False)


def test_results_show_themselves_in_a_notebook_and_hold_no_lock(db):
    db.ingest(write_set("other", "<b>", {"GTV<i>": box()}))
    cohort = db.define("all")
    assert "GTV&lt;i&gt; (1)" in cohort._repr_html_()
    assert "GTV<i> (1)" in repr(cohort)
    assert column(db, "SELECT count(*) FROM cohort_all") == [2]
    assert sorted(db.figures("all")["all/volume_law_contour"].data[0].y) == [3, 4]
