"""A study that version 0.1 wrote. Never regenerate its two files: the database, and what that version showed of it."""

import gzip
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest

from tests.builders import ROOT, assert_sound, box, column, rows, start, write_cohort, write_set, write_text

SHOWN = json.loads(gzip.decompress((ROOT / "tests/data/study-0.1.json.gz").read_bytes()))


@pytest.fixture
def db(db):
    db.path.write_bytes(gzip.decompress((ROOT / "tests/data/study-0.1.duckdb.gz").read_bytes()))
    return db


def assert_whole(db):
    db.status()
    for view, before in SHOWN["views"].items():
        columns = ", ".join(f'"{name}"' for name in before[0])
        after = [json.loads(row) for row in column(db, f'SELECT to_json(t) FROM (SELECT {columns} FROM "{view}") AS t')]
        for row in after:
            if row.get("dataset") == "edits" and "flags" in row:
                row["flags"].remove("tied_revisions")  # version 0.1 settled these ties without a word
        expected = before
        if view == "fit_results":  # the values stay, but the analyses have changed since
            expected = [row | {"stale": True} for row in before]
        assert sorted(after, key=repr) == sorted(expected, key=repr), view


def test_every_value_is_as_it_was(db):
    assert_whole(db)
    for name, attrition in SHOWN["attrition"].items():
        steps = [[step.rule.label, step.n_failed, step.n_unknown, step.n_left] for step in db.cohort(name).attrition]
        assert steps == attrition
    assert_sound(db)


def test_a_fit_that_is_not_stale_is_what_todays_code_gives(db):
    """If this fails, the statistics have changed: raise the version of that analysis."""
    query = "SELECT * EXCLUDE (run_id, aic) FROM fit_results WHERE cohort = 'lung' AND NOT stale"
    stored = db.sql(query)
    db.analyze("lung")
    if len(stored):
        assert db.sql(query).value.tolist() == pytest.approx(stored.value.tolist(), rel=1e-4, nan_ok=True)


def test_the_forgotten_patient_stays_out_in_any_letter_case(db):
    write_cohort("later", 1, first=15)
    write_set("later/other", "pat-016")
    assert db.ingest("later", dataset="lung").files["withheld"] == 2
    assert db.ingest("later").files["withheld"] == 2


def test_its_frozen_fits_keep_their_m_and_its_rules_are_known_again(db):
    before = db.sql("SELECT * EXCLUDE (stale) FROM fit_results WHERE cohort = 'nsclc@v1'")
    where = ["Age > 50 AND true", "year(study_date) > 2000 AND if(Stage LIKE 'I%', true, false)"]
    limits = {"max_mismatch": 0.9, "min_size": 5, "max_volume": 5000}
    db.define("lung", dataset="lung", single_gtv=True, years="2019+", where=where, **limits)
    assert "Rule" not in repr(db.diff("lung", "v1"))
    db.define("lung", dataset="lung", where="patient_id > 'PAT-004'")
    assert db.sql("SELECT * EXCLUDE (stale) FROM fit_results WHERE cohort = 'nsclc@v1'").equals(before)

    # Today's analysis still takes m from the tumours as they were frozen: k_V is k / m.
    def m_of(fits):
        shapes = fits.query("source == 'registry' and parameter == 'k' and variant.isna()").set_index("method").value
        return shapes["likelihood"] / shapes["derived"]

    assert m_of(db.analyze("nsclc@v1", m_from="lung", extrapolate=True).fits) == pytest.approx(m_of(before))
    db.define("lung", dataset="lung")
    assert column(db, "SELECT DISTINCT stale FROM fit_results WHERE cohort = 'nsclc@v1' AND model = 'empirical'") == [
        False
    ]


def test_its_imports_can_be_undone_and_its_tables_corrected(db):
    imports = db.imports().frame
    db.undo(imports[imports.path.str.endswith("seer_copy.csv")].import_id.item())
    db.undo(imports[imports.path.str.endswith("seer_new.csv")].import_id.item())
    assert rows(db, "SELECT year, count(*) FROM registry_cases GROUP BY 1 ORDER BY 1") == [
        (2009, 30),
        (2010, 30),
        (2011, 20),
    ]
    db.ingest(write_text("volumes.csv", "ID,ROI,Volume\nPAT-001,GTV,44.1\nPAT-002,GTV,8\n"), dataset="lung")
    references = "SELECT reference_volume_cm3 FROM structure_metrics WHERE patient_id IN ('PAT-001', 'PAT-002')"
    assert column(db, f"{references} ORDER BY patient_id") == [4.41, 8]


def test_at_the_next_ingest_the_later_edits_count_and_the_summary_says_so(db):
    volumes = "SELECT volume_cm3 FROM structure_metrics WHERE dataset = 'edits'"
    assert 4 in db.sql(volumes).volume_cm3.tolist()
    write_set("edits/0", "EDIT-0", {"GTV": box(10)}, SOPInstanceUID="1.2.3", StructureSetDate="20200101")
    assert "Version 0.1 used the earlier outline" in repr(db.ingest("edits"))
    assert column(db, volumes) == [1] * 4


def has_written(name):
    return lambda: Path("cohort.duckdb.rewrite", name).exists()


@pytest.mark.parametrize(
    "has_come",
    [
        has_written("draft.duckdb"),
        has_written("draft.duckdb.wal"),
        has_written("fresh.duckdb"),
        Path("cohort.duckdb.wal").exists,
    ],
    ids=["copying", "migrating", "copying back", "making the views"],
)
def test_killing_the_upgrade_loses_nothing(db, has_come):
    process = start("status")
    while process.poll() is None and not has_come():
        time.sleep(0.0005)
    process.kill()
    process.communicate()
    assert_whole(db)


@pytest.mark.parametrize("version", ["1.4.5", "1.5.6"])
@pytest.mark.skipif(sys.version_info >= (3, 15), reason="those releases of DuckDB have no wheel for this Python")
def test_every_view_opens_in_an_older_duckdb(db, version):
    install = ["uv", "pip", "install", "-q", "--python", sys.executable, "--target", "older", f"duckdb=={version}"]
    subprocess.run([sys.executable, "-m", *install], check=True)
    db.define("pooled", dataset=["lung", "edits"], species=["human", "unknown"], where="if(Age > 52, true, false)")
    db.define("reference", dataset="lung", volume="reference", single_gtv=True)
    db.freeze("pooled", "v1")
    script = """if True:
        import duckdb
        connection = duckdb.connect("cohort.duckdb", read_only=True)
        for (view,) in connection.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal ORDER BY 1").fetchall():
            print(view, sorted(map(repr, connection.sql(f'FROM "{view}"').fetchall())))
        print(duckdb.__version__)
    """
    older, ours = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | extra, text=True).splitlines()
        for extra in ({"PYTHONPATH": "older"}, {})
    )
    assert older.pop() == version
    assert ours.pop() == duckdb.__version__
    assert older == ours
