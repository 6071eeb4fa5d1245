"""What a query may and may not do."""

import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from cohortdb.errors import CohortDBError
from cohortdb.store import Connection, formats
from cohortdb.store.query import run_query
from tests.builders import box, column, write_set, write_text

pytestmark = [pytest.mark.filterwarnings("error::UserWarning"), pytest.mark.usefixtures("one_patient")]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM patients",
        "COPY patients TO 'leak.csv'",
        "COPY patients TO 'cohort.duckdb' (FORMAT csv)",
        "WITH step AS (COPY patients TO 'cohort.duckdb' (FORMAT csv)) SELECT 1",
        "EXPLAIN ANALYZE COPY patients TO 'cohort.duckdb' (FORMAT csv)",
        "CREATE TABLE t (x INT)",
        "FROM 'RS.csv'",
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
    write_text("RS.csv", "x\n1\n")
    outcome = cli("sql -o out.json", query)
    assert outcome.code == 1
    assert outcome.err.startswith("Error: ")
    assert sorted(os.listdir()) == ["RS.csv", "cohort.duckdb"]
    assert column(db, "SELECT count(*) FROM patients") == [1]


@pytest.mark.parametrize("target", ["cohort.duckdb", "RS.csv"])
def test_output_never_overwrites_the_database_or_a_source(cli, db, target):
    db.ingest(write_set("RS.csv"))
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
    assert outcome.code == 1
    assert "no database" in outcome.err
    assert not Path("typo.duckdb").exists()


def test_results_show_themselves_in_a_notebook_and_hold_no_lock(db):
    db.ingest(write_set("other", "<b>", {"GTV<i>": box()}))
    cohort = db.define("all")
    assert "GTV&lt;i&gt; (1)" in cohort._repr_html_()
    assert "GTV<i> (1)" in repr(cohort)
    assert column(db, "SELECT count(*) FROM cohort_all") == [2]
    points = db.figures("all")["all/volume_law_contour"].data[0]
    assert sorted(points.y) == [3, 4]


def test_a_plain_query_loads_no_heavy_library():
    script = """
import atexit, sys
atexit.register(lambda: print(*sys.modules))
from cohortdb.cli import main
main()
"""
    query = "SELECT *, now() FROM structure_metrics"
    done = subprocess.run([sys.executable, "-c", script, "sql", query], capture_output=True, text=True, check=True)
    loaded = done.stdout.split()
    for library in ("numpy", "pandas", "pyarrow", "sqlalchemy"):
        assert library not in loaded


# Parameters and plans


def test_parameters(db):
    assert db.sql("SELECT ? + ?", [1, 2]).iat[0, 0] == 3
    assert db.sql("SELECT $text, current_date", {"text": "it's"}).iat[0, 0] == "it's"
    db.export("SELECT x * $k AS y FROM t", "y.csv", parameters={"k": 3}, tables={"t": pd.DataFrame({"x": [2]})})
    assert Path("y.csv").read_text() == "y\n6\n"


@pytest.mark.parametrize("parameters", [None, [1, 2], {"x": 1}, "a", 1, [object()]])
def test_wrong_parameters_fail_in_words(db, parameters):
    with pytest.raises(CohortDBError):
        db.sql("SELECT ?", parameters)


@pytest.mark.parametrize("start", ["EXPLAIN", "explain analyze", "/* é */ EXPLAIN (ANALYZE)"])
def test_a_plan_is_printed_line_by_line(cli, start):
    plan = cli("sql", f"{start} SELECT * FROM patients").out
    assert "patients" in plan
    assert max(map(len, plan.splitlines())) < 100


# A connection that could write


@pytest.fixture
def notebook():
    """A connection with every right, as in a user's own notebook."""
    with duckdb.connect("notebook.duckdb") as driver:
        driver.execute("CREATE TABLE t AS SELECT 1 AS x, 'a' AS k")
        driver.execute("CREATE SEQUENCE counter")
        driver.execute("CREATE VIEW counting AS SELECT nextval('counter')")
        yield Connection(driver.cursor())


def fetch(connection, query):
    with run_query(connection, query) as answer:
        return formats.to_frame(answer)


@pytest.mark.parametrize("start", ["", "EXPLAIN ANALYZE ", "EXPLAIN (ANALYZE, FORMAT json) "])
def test_nothing_is_written_through_a_connection_that_could(notebook, start):
    writes = [
        "CREATE TABLE u (x INT)",
        "CREATE TEMP VIEW t AS SELECT 2",
        "CREATE TABLE u AS PIVOT t ON k USING sum(x)",
        "COPY t TO 'leak.csv'",
        "COPY (PIVOT t ON k USING sum(x)) TO 'leak.csv'",
        "WITH s AS (COPY t TO 'leak.csv') SELECT 1",
        "WITH s AS MATERIALIZED /* é */ (\N{NO-BREAK SPACE}copy t TO 'leak.csv') PIVOT t ON k USING sum(x)",
        "WITH s AS (DELETE FROM t RETURNING *) FROM s",
        "WITH s AS (SELECT 1) DELETE FROM t",
        "WITH s AS (PIVOT t ON k USING sum(x)) DELETE FROM t",
        "SELECT 1; COMMIT; DELETE FROM t",
        "SELECT nextval('counter')",
        "FROM counting",
        "CHECKPOINT",
        "CALL checkpoint()",
        'FROM system.main."CheckPoint" /**/ ()',
        "FROM query('FROM checkpoint()')",
        "FROM enable_logging(storage = 'file', storage_path = 'log')",
        "PRAGMA enable_profiling",
        "SET threads = 1",
        "ATTACH 'other.duckdb'",
        "EXPORT DATABASE 'copy'",
    ]
    sizes_bytes = {path: path.stat().st_size for path in Path().iterdir()}
    for query in writes:
        with pytest.raises(CohortDBError, match=r"can only select|one query|syntax error at or near \"(ATTACH|EXPORT)"):
            fetch(notebook, start + query)
    assert {path: path.stat().st_size for path in Path().iterdir()} == sizes_bytes
    assert notebook.rows("FROM t") == [(1, "a")]
    assert notebook.value("SELECT nextval('counter')") == 1


@pytest.mark.parametrize(
    ("query", "first_cell"),
    [
        ("PIVOT t ON k USING sum(x)", 1),
        ("UNPIVOT t ON x", "a"),
        ("DESCRIBE t", "x"),
        ("; SELECT 'é;\N{NO-BREAK SPACE}';;", "é;\N{NO-BREAK SPACE}"),
        ("SUMMARIZE t", "x"),
        ("SHOW TABLES", "counting"),
        ("(SELECT 'AS (COPY' AS copy); -- checkpoint()", "AS (COPY"),
        ("EXPLAIN ANALYZE PIVOT t ON k USING sum(x)", "analyzed_plan"),
        ("EXPLAIN (SELECT 1)", "physical_plan"),
    ],
)
def test_every_kind_of_query_works_and_leaves_nothing_behind(notebook, query, first_cell):
    assert fetch(notebook, query).iat[0, 0] == first_cell
    assert notebook.rows("FROM duckdb_types() WHERE NOT internal") == []
    notebook.execute("DELETE FROM t")  # no read-only transaction is left open
