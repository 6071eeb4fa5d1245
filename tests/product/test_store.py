import gzip
import os
import re
import sqlite3
from pathlib import Path

import duckdb
import pytest
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from cohortdb import CohortDB, CohortDBError
from cohortdb.store.database import REVISION, Database
from cohortdb.store.schema import create
from tests.builders import ROOT, assert_sound, column, rows, write_set


def test_alembic_upgrades_checks_and_downgrades(db):
    config = Config(ROOT / "alembic.ini")
    command.upgrade(config, "head")
    command.check(config)
    assert column(db, "FROM cohortdb_version") == [REVISION]
    assert ScriptDirectory.from_config(config).get_current_head() == REVISION
    assert db.ingest(write_set("RS")).ok
    command.check(config)
    command.downgrade(config, "base")
    assert column(db, "SELECT table_name FROM duckdb_tables()") == ["cohortdb_version"]
    assert db.status().datasets.rows == []  # it upgrades itself when opened


def test_a_new_database_has_the_tables_that_the_migrations_make(db):
    command.upgrade(Config(ROOT / "alembic.ini"), "head")
    new = CohortDB("new.duckdb")
    create(new.path, REVISION)
    for query in (
        "SELECT table_name, column_name, data_type, is_nullable, column_default FROM duckdb_columns()",
        "SELECT table_name, constraint_type, constraint_column_names FROM duckdb_constraints()",
        "SELECT index_name FROM duckdb_indexes()",
        "SELECT name, name = 'secret' AND len(value) = 64 FROM settings",
        "FROM cohortdb_version",
    ):
        assert rows(new, f"{query} ORDER BY ALL") == rows(db, f"{query} ORDER BY ALL")


def test_a_new_database_is_made_in_its_own_folder(db, monkeypatch):
    """On Windows, a file keeps the access list of the folder in which it was made."""
    made_in = []
    link = os.link

    def note_and_link(draft, path):
        made_in.append(draft.parent)
        link(draft, path)

    monkeypatch.setattr(os, "link", note_and_link)
    Database(db.path).create_if_missing()
    assert made_in == [db.path.parent]
    assert list(db.path.parent.iterdir()) == [db.path]


def documented_meanings(view):
    """Read the meaning of each column of a view from the manual."""
    manual = (ROOT / "docs/sql.md").read_text(encoding="utf-8")
    section = manual.split(f"### {view}\n")[1].split("###")[0]
    return dict(re.findall(r"(?m)^\| `(\w+)` \| (.*) \|$", section))


def stored_meanings(db, view):
    """Read the comment on each column of a view, as any DuckDB client can."""
    return dict(rows(db, f"SELECT column_name, comment FROM duckdb_columns() WHERE table_name = '{view}'"))


def test_every_column_of_every_view_has_a_meaning(db):
    db.ingest(write_set("RS"))
    db.define("all")
    schema = db.schema().frame
    assert set(schema.view) == {
        "structure_metrics",
        "registry_cases",
        "cohort_all",
        "lesions",
        "lesion_clinical",
        "clinical",
        "source_files",
        "fit_results",
    }
    assert schema.meaning.str.len().min() > 10
    for view, columns in schema.groupby("view"):
        assert columns["column"].tolist() == db.sql(f"FROM {view}").columns.tolist()
        assert columns.set_index("column").meaning.to_dict() == stored_meanings(db, view)
        assert columns.meaning.is_unique, view
    for view in ("structure_metrics", "registry_cases", "source_files", "fit_results"):
        assert stored_meanings(db, view) == documented_meanings(view)
    for view in ("cohort_all", "lesions"):
        assert stored_meanings(db, view) == documented_meanings("structure_metrics") | documented_meanings("lesions")
    # The manual is generated from the same comments, so check here that they sit on the right columns.
    assert "largest distance" in stored_meanings(db, "structure_metrics")["max_diameter_mm"]
    assert "sum(n_cases)" in stored_meanings(db, "registry_cases")["n_cases"]
    assert "lower end" in stored_meanings(db, "fit_results")["ci_low"]
    assert "duplicate" in stored_meanings(db, "source_files")["status"]


def test_a_cohort_is_not_stored_as_a_table(db):
    db.ingest(write_set("RS"))
    db.define("all")
    assert column(db, "SELECT table_name FROM duckdb_tables() WHERE starts_with(table_name, 'cohort_')") == []


def test_views_made_by_another_version_are_rebuilt(db):
    db.ingest(write_set("RS"))
    with duckdb.connect(db.path) as connection:
        connection.execute("DROP VIEW structure_metrics; UPDATE settings SET value = 'old' WHERE name = 'views'")
    assert db.sql("FROM structure_metrics").volume_cm3.tolist() == [4]


@pytest.mark.parametrize("kind", ["newer", "duckdb", "sqlite", "csv", "empty"])
def test_a_file_that_is_not_ours_to_open_is_left_untouched(db, kind):
    if kind == "newer":
        db.ingest(write_set("RS"))
        with duckdb.connect(db.path) as connection:
            connection.execute("UPDATE cohortdb_version SET version_num = '9999'")
    elif kind == "duckdb":
        with duckdb.connect(db.path) as connection:
            connection.execute("CREATE TABLE t (x INT)")
    elif kind == "sqlite":
        connection = sqlite3.connect(db.path)
        connection.execute("CREATE TABLE t (x)")
        connection.close()
    elif kind == "csv":
        db.path.write_text("a,b\n1,2\n")
    else:
        db.path.touch()
    before = db.path.read_bytes()
    with pytest.raises(CohortDBError, match="left untouched"):
        db.ingest(write_set("RS"))
    assert db.path.read_bytes() == before


def test_a_database_from_version_0_1_opens_whole(db):
    """Never regenerate this file. It holds boxes of known size, a registry table, a review and a frozen cohort."""
    db.path.write_bytes(gzip.decompress((ROOT / "tests/data/database-0.1.duckdb.gz").read_bytes()))
    volumes = db.sql("SELECT volume_cm3 FROM structure_metrics WHERE is_chosen ORDER BY patient_id").volume_cm3
    assert volumes.tolist() == pytest.approx([side**2 / 100 for side in range(10, 22)])
    assert db.cohort("boxes").n_members == 10
    assert db.cohort("boxes@v1").n_members == 11
    assert db.cohort("nsclc").n_members == 5
    change = db.diff("boxes", "v1").frame.iloc[0]
    assert change.patient_id == "BOX-11"
    assert change.cause == "review"
    assert column(db, "SELECT sum(n_cases) FROM registry_cases") == [49]
    tumours = "FROM clinical JOIN structure_metrics USING (patient_id) WHERE is_chosen"
    assert column(db, f"SELECT sum(Age) {tumours}") == [786]
    assert column(db, f"SELECT max(reference_volume_cm3) {tumours}") == [3.9]
    frozen_fit = (
        "FROM fit_results WHERE cohort = 'boxes@v1' AND model = 'exponential' "
        "AND method = 'histogram' AND source = 'contour'"
    )
    mean_cm3 = sum(side**2 for side in range(11, 22)) / 1100
    assert column(db, f"SELECT value {frozen_fit}") == [pytest.approx(mean_cm3)]
    assert column(db, f"SELECT stale {frozen_fit}") == [True]  # `analyze` has changed since
    db.names("contours", gtv="Mass")  # measured from the stored outline
    assert column(db, "SELECT DISTINCT round(ellipsoid_a_mm, 2) FROM structure_metrics WHERE roi_name = 'Mass'") == [40]
    assert db.report("boxes@v1", "nsclc") == Path("report.html").absolute()
    assert_sound(db)


def test_many_small_ingests_share_their_row_groups_and_lose_nothing(db):
    for number in range(12):
        db.ingest(write_set(f"RS{number}", f"P{number}"), dataset="lung")
    assert column(db, "SELECT count(DISTINCT row_group_id) FROM pragma_storage_info('contours')")[0] <= 8
    assert column(db, "SELECT count(*) FROM contours JOIN structure_metrics USING (structure_id)") == [12]
