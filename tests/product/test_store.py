import gzip
import sqlite3
from pathlib import Path

import duckdb
import pytest
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from cohortdb import CohortDBError
from cohortdb.store.database import REVISION
from tests.builders import ROOT, assert_sound, column, rows, write_set


def test_alembic_upgrades_checks_and_downgrades(db):
    config = Config(ROOT / "alembic.ini")
    command.upgrade(config, "head")
    command.check(config)
    assert column(db, "FROM cohortdb_version") == [ScriptDirectory.from_config(config).get_current_head()] == [REVISION]
    assert db.ingest(write_set("RS")).ok
    command.check(config)
    command.downgrade(config, "base")
    assert column(db, "SELECT table_name FROM duckdb_tables()") == ["cohortdb_version"]
    assert db.status().datasets.rows == []  # it upgrades itself when opened


def test_every_column_of_every_view_has_a_meaning(db):
    db.ingest(write_set("RS"))
    db.define("all")
    schema = db.schema().frame
    assert set(schema.view) == {
        "structure_metrics",
        "registry_cases",
        "cohort_all",
        "clinical",
        "source_files",
        "fit_results",
    }
    assert schema.meaning.str.len().min() > 10
    assert not [name for name in column(db, "SELECT table_name FROM duckdb_tables()") if name.startswith("cohort_")]


def test_views_made_by_another_version_are_rebuilt(db):
    db.ingest(write_set("RS"))
    with duckdb.connect(db.path) as connection:
        connection.execute("DROP VIEW structure_metrics; UPDATE settings SET value = 'old' WHERE name = 'views'")
    assert db.sql("FROM structure_metrics").volume_cm3.tolist() == [4]


@pytest.mark.parametrize("kind", ["newer", "duckdb", "sqlite", "csv", "empty"])
def test_a_file_that_is_not_ours_to_open_is_left_untouched(db, kind):
    if kind == "newer":
        db.ingest(write_set("RS"))
    if kind in ("newer", "duckdb"):
        with duckdb.connect(db.path) as connection:
            connection.execute(
                "UPDATE cohortdb_version SET version_num = '9999'" if kind == "newer" else "CREATE TABLE t (x INT)"
            )
    elif kind == "sqlite":
        sqlite3.connect(db.path).execute("CREATE TABLE t (x)").connection.close()
    else:
        db.path.write_text("a,b\n1,2\n" * (kind == "csv"))
    before = db.path.read_bytes()
    with pytest.raises(CohortDBError, match="left untouched"):
        db.ingest(write_set("RS"))
    assert db.path.read_bytes() == before


def test_a_database_from_version_0_1_opens_whole(db):
    """Never regenerate this file. It holds boxes of known size, a registry table, a review and a frozen cohort."""
    db.path.write_bytes(gzip.decompress((ROOT / "tests/data/database-0.1.duckdb.gz").read_bytes()))
    volumes = db.sql("SELECT volume_cm3 FROM structure_metrics WHERE is_chosen ORDER BY patient_id").volume_cm3
    assert volumes.tolist() == pytest.approx([side**2 / 100 for side in range(10, 22)])
    assert (db.cohort("boxes").n_members, db.cohort("boxes@v1").n_members, db.cohort("nsclc").n_members) == (10, 11, 5)
    assert db.diff("boxes", "v1").table.rows[0][::3] == ("BOX-11", "review")
    assert rows(db, "SELECT sum(n_cases) FROM registry_cases") == [(49,)]
    assert rows(
        db,
        "SELECT sum(Age), max(reference_volume_cm3) FROM clinical "
        "JOIN structure_metrics USING (patient_id) WHERE is_chosen",
    ) == [(786, 3.9)]
    frozen = (
        "SELECT value, stale FROM fit_results WHERE cohort = 'boxes@v1' AND model = 'exponential' "
        "AND method = 'histogram' AND source = 'contour'"
    )
    assert rows(db, frozen) == [(pytest.approx(sum(side**2 for side in range(11, 22)) / 1100), False)]
    db.names("contours", gtv="Mass")  # measured from the stored outline
    assert column(db, "SELECT DISTINCT round(ellipsoid_a_mm, 2) FROM structure_metrics WHERE roi_name = 'Mass'") == [40]
    assert db.report("boxes@v1", "nsclc") == Path("report.html").absolute()
    assert_sound(db)
