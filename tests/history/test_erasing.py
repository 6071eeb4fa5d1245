"""What is forgotten or taken out is gone from the tables and from the file's bytes."""

import os
import stat
from pathlib import Path

import duckdb
import pytest

from tests.builders import column, ellipsoid, rows, write_cohort, write_set, write_text

CLINICAL = "ID,Age,Owner,Remark\nPAT-001,50,OWNERMARK,REMARKMARK\nPAT-002,60,Jones,none yet\n"
STUDY = "[[source]]\npath = 'clinical.csv'\nas = 'clinical'\n"


@pytest.fixture
def db(db):
    db.ingest(write_cohort("export", 3))
    return db


def is_stored(db, text):
    """Looks into the bytes, and into the tables too, since DuckDB compresses text."""
    tables = [rows(db, f"FROM {table}") for table in column(db, "SELECT table_name FROM duckdb_tables()")]
    files = b"".join(path.read_bytes() for path in Path().glob("cohort.duckdb*"))
    return text.lower().encode() in files.lower() + repr(tables).lower().encode()


@pytest.mark.parametrize("typed", ["PAT-001", "pat-001"])
def test_forget_finds_the_id_in_any_letter_case(db, typed):
    db.ingest(write_text("clinical.csv", "ID,Remark\npat-001,none\nPAT-002,twin of Pat-001\n"), read_as="clinical")
    db.ingest(write_text("Pat-001 volumes.csv", "ID,ROI,Volume\nPat-001,GTV,3\nPAT-002,GTV,4\n"))
    db.ingest(write_set("replan", "pat-001", {"GTV": ellipsoid()}))
    db.review("accept", "PAT-002", note="compare with pAt-001")
    db.define("all", where="lower(patient_id) <> 'pat-001'")
    db.freeze("all", "v1")
    db.report(output="pat-001.html")
    db.forget(typed)
    assert not is_stored(db, "PAT-001")
    db.ingest(write_set("later", "Pat-001", {"GTV": ellipsoid((30, 20, 20))}), "Pat-001 volumes.csv")
    assert not is_stored(db, "PAT-001")
    assert column(db, "SELECT reference_volume_cm3 FROM cohort_all ORDER BY patient_id") == [4, None]


@pytest.mark.parametrize("table", ["ID,Age\nPAT-001,70\nPAT-002,\n", "ID,Age\nPAT-001,70\n"])
def test_forget_works_when_the_patient_held_the_only_value_of_a_where_column(db, table):
    db.ingest(write_text("clinical.csv", table), read_as="clinical")
    db.define("old", where="Age > 60")
    db.forget("PAT-001")
    assert db.cohort("old").n_members == 0
    assert db.ingest(write_text("clinical.csv", "ID,Age\nPAT-002,\n")).ok


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_forget_keeps_the_files_mode(db):
    db.path.chmod(0o660)
    db.forget("PAT-001")
    assert stat.S_IMODE(db.path.stat().st_mode) == 0o660


def test_an_undone_column_is_erased(db):
    mistake = db.ingest(write_text("clinical.csv", CLINICAL), read_as="clinical", keep_columns="Owner")
    assert is_stored(db, "OWNERMARK")
    db.undo(mistake.import_id)
    assert not is_stored(db, "OWNERMARK")
    assert not is_stored(db, "REMARKMARK")


def test_a_column_that_was_corrected_away_is_erased_from_every_edition(db):
    for age in (50, 51):
        db.ingest(write_text("clinical.csv", CLINICAL.replace("50", str(age))), read_as="clinical")
    corrected = db.ingest(write_text("clinical.csv", "ID,Age\nPAT-001,52\n"))
    assert "erased from the earlier table: Remark" in corrected.messages[-1]
    assert not is_stored(db, "REMARKMARK")
    db.undo(corrected.import_id)
    db.ingest(write_text("clinical.csv", CLINICAL.replace("50", "51")))
    assert column(db, "SELECT Remark FROM clinical WHERE Age = 51") == ["REMARKMARK"]


@pytest.mark.parametrize("way", ["study", "shell"])
def test_a_column_that_was_taken_out_of_keep_columns_is_erased(cli, db, way):
    write_text("clinical.csv", CLINICAL)
    db.run(write_text("study.toml", STUDY + "keep_columns = ['Owner']\n"))
    db.define("all")
    db.freeze("all", "v1")
    assert is_stored(db, "OWNERMARK")
    if way == "study":
        db.run(write_text("study.toml", STUDY))
    else:
        cli("ingest clinical.csv --keep-column ''")
    assert not is_stored(db, "OWNERMARK")
    assert column(db, "SELECT Age FROM clinical ORDER BY 1") == [50, 60]


def test_the_users_own_tables_outlast_a_rewrite(db):
    with duckdb.connect(db.path) as connection:
        connection.execute("CREATE TABLE mine AS SELECT 7 AS x; CREATE VIEW my_view AS FROM mine, structure_metrics")
    db.forget("PAT-001")
    assert column(db, "SELECT x FROM my_view") == [7, 7]


def test_a_blanked_mention_does_not_return_with_a_corrected_table(db):
    db.ingest(write_text("clinical.csv", "ID,Age,Remark\nPAT-002,60,twin of PAT-001\n"), read_as="clinical")
    db.forget("PAT-001")
    db.ingest(write_text("clinical.csv", "ID,Age,Remark\nPAT-002,61,twin of PAT-001\n"))
    assert rows(db, "SELECT Age, Remark FROM clinical") == [(61, "twin of [forgotten]")]


def test_forget_blanks_the_id_in_the_frozen_paths_of_others(db):
    db.ingest(write_set("PAT-001 to PAT-009/a", "PAT-009", {"GTV": ellipsoid((9, 8, 7))}))
    db.define("all")
    db.freeze("all", "v1")
    db.forget("PAT-001")
    assert not is_stored(db, "PAT-001")


def test_dropping_a_frozen_cohort_erases_the_last_copy_of_a_column(db):
    db.ingest(write_text("clinical.csv", CLINICAL), read_as="clinical")
    db.define("all")
    db.freeze("all", "v1")
    db.ingest(write_text("clinical.csv", "ID,Age\nPAT-001,50\nPAT-002,60\n"))
    db.drop("all@v1")
    assert not is_stored(db, "REMARKMARK")


def test_a_column_that_is_no_longer_kept_is_erased_from_a_table_that_has_vanished(db):
    db.ingest(write_text("clinical.csv", CLINICAL), read_as="clinical", keep_columns="Owner")
    os.remove("clinical.csv")
    db.ingest(write_text("clinical_2.csv", CLINICAL.replace("50", "51")), read_as="clinical")
    assert not is_stored(db, "OWNERMARK")
