import csv
import io
import json
import os
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pytest
import xlsxwriter
from pyarrow import parquet
from python_calamine import CalamineWorkbook

from cohortdb.errors import CohortDBError, UsageError
from cohortdb.store import Connection, formats
from cohortdb.store.query import run_query
from tests.builders import box, column, write_set, write_text

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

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
    outcome = cli("sql -o out.json", query)
    assert outcome.code == 1
    assert outcome.err.startswith("Error: ")
    assert sorted(os.listdir()) == ["RS.csv", "cohort.duckdb"]
    assert column(db, "SELECT count(*) FROM patients") == [1]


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


def test_a_plain_query_loads_no_heavy_library():
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from cohortdb.cli import main; main()"
    query = "SELECT *, now() FROM structure_metrics"
    done = subprocess.run([sys.executable, "-c", script, "sql", query], capture_output=True, text=True, check=True)
    assert {"numpy", "pandas", "pyarrow", "sqlalchemy"} & set(done.stdout.split()) == set()


# The user's own tables

DOSES = "SELECT patient_id, dose_gy FROM structure_metrics JOIN doses USING (patient_id) ORDER BY patient_id"


@pytest.fixture
def patients(db):
    db.ingest([write_set(f"{patient_id}.dcm", patient_id) for patient_id in ("007", "7", "12", "P9")])


@pytest.mark.parametrize(
    "text",
    [
        "patient_id,dose_gy\n007,2.5\n12,60\n",
        "patient_id;dose_gy\r\n007;2,5\r\n12;60\r\n",
        "Doses, as planned\n\npatient_id\tdose_gy\n\tGy\n007\t2.5\n12\t60\n",
    ],
)
@pytest.mark.parametrize("option", ["doses=doses.csv", "doses.csv"])
def test_a_csv_file_joins_by_ids_with_leading_zeros(cli, patients, text, option):
    write_text("doses.csv", text)
    assert cli(f"sql --format csv --table {option}", DOSES).out == "patient_id,dose_gy\n007,2.5\n12,60.0\n"


@pytest.mark.parametrize("id_name", ["patient_id", "Animal"])
@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "frame", "floats", "index"])
def test_ids_that_are_all_digits_join_although_other_ids_are_not(db, patients, kind, id_name):
    frame = pd.DataFrame({id_name: [7, 12], "dose_gy": [2.5, 60]})
    frame.to_csv("d.csv", index=False)
    frame.to_excel("d.xlsx", index=False)
    frame.to_parquet("d.parquet")
    frames = {"frame": frame, "floats": frame.astype(float), "index": frame.set_index(id_name)}
    query = f"SELECT s.patient_id, dose_gy FROM structure_metrics s JOIN doses d ON d.{id_name} = s.patient_id"
    joined = db.sql(query, tables={"doses": frames.get(kind, f"d.{kind}")})
    assert sorted(joined.values.tolist()) == [["12", 60], ["7", 2.5]]


def test_a_decimal_after_many_integers_is_not_rounded(db):
    write_text("late.csv", "dose_gy\n" + "1\n" * 100_000 + "2.6\n")
    frame = pd.DataFrame({"dose_gy": [1] * 100_000 + [2.6]}, dtype=object)
    assert db.sql("SELECT max(dose_gy) FROM t", tables={"t": "late.csv"}).iat[0, 0] == 2.6
    assert db.sql("SELECT max(dose_gy) FROM t", tables={"t": frame}).iat[0, 0] == 2.6


def test_columns_get_types_and_names_without_an_id_column(db):
    write_text("t.csv", ",day,code,n,n,\n0,31.01.2020,01,1,NA,\n1,01.02.2020,02,2,1.5,\n")
    described = db.sql("DESCRIBE t", tables={"t": "t.csv"})
    assert described.column_name.tolist() == ["column_1", "day", "code", "n", "n_1"]
    assert described.column_type.tolist() == ["BIGINT", "DATE", "VARCHAR", "BIGINT", "DOUBLE"]


def test_a_frame_with_mixed_values_gives_text_and_is_left_unchanged(db):
    frame = pd.DataFrame({"id": [1, 2], "stage": [1, "2a"], "month": pd.period_range("2020-01", periods=2, freq="M")})
    rows = db.sql("FROM t", tables={"t": frame}).values.tolist()
    assert rows == [["1", "1", "2020-01"], ["2", "2a", "2020-02"]]
    assert frame.id.tolist() == [1, 2]


def test_several_tables_whose_file_names_are_odd(cli):
    write_text("dose=high.v2.csv", "id\n1\n")
    write_text("b=c.csv", "id\n1\n")
    query = 'FROM "dose=high.v2" JOIN b USING (id)'
    assert cli("sql --format csv --table dose=high.v2.csv --table b=b=c.csv", query).out == "id\n1\n"


@pytest.mark.parametrize("name", ["patients", "Structure_Metrics", "clinical", "cohort_all"])
def test_a_table_cannot_hide_one_of_the_databases_own(db, name):
    db.define("all")
    with pytest.raises(UsageError, match="another name"):
        db.sql("SELECT 1", tables={name: pd.DataFrame({"x": [1]})})


@pytest.mark.parametrize("options", ["--table a=t.csv --table A=t.csv", "--table =t.csv", "--table a="])
def test_a_table_needs_a_name_of_its_own_and_a_file(cli, options):
    write_text("t.csv", "x\n1\n")
    assert cli(f"sql 'SELECT 1' {options}").code == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "(No such file|File not found)"),
        (b"", "no table"),
        (b"id,x\n1,2\n2,3,4\n3,4\n", "line 3"),
        (b"id,day\n1,01/02/2024\n", "day first"),
        (b"PK\3\4 broken", "zip"),
        (b"PAR1 broken", "Parquet"),
    ],
)
def test_an_unreadable_table_is_named_with_its_cause(db, content, cause):
    if content is not None:
        Path("bad.csv").write_bytes(content)
    with pytest.raises(CohortDBError, match=f"bad.csv.*{cause}"):
        db.sql("FROM t", tables={"t": "bad.csv"})


def test_a_workbook_with_two_tables_is_refused(db):
    with xlsxwriter.Workbook("two.xlsx") as workbook:
        workbook.add_worksheet("old").write_row(0, 0, ["id", "x"])
        workbook.add_worksheet("new").write_row(0, 0, ["id", "x"])
    with pytest.raises(CohortDBError, match="'old' and 'new'"):
        db.sql("FROM t", tables={"t": "two.xlsx"})


@pytest.mark.parametrize("target", ["doses.csv", "link.csv", "new/../doses.csv"])
def test_output_never_overwrites_a_table(cli, target):
    table = write_text("doses.csv", "x\n1\n")
    os.link(table, "link.csv")
    assert cli(f"sql 'SELECT 2' --table doses.csv -o {target}").code == 1
    assert table.read_text() == "x\n1\n"


@pytest.mark.parametrize("query", ["FROM 'other.csv'", "FROM read_csv('other.csv')", "COPY t TO 't.csv'"])
def test_naming_one_file_opens_no_other(cli, query):
    write_text("t.csv", "x\n1\n")
    write_text("other.csv", "x\n1\n")
    assert "can only select" in cli("sql --table t.csv", query).err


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


# Formats


def written(db, query, format):
    file = io.BytesIO()
    db.export(query, file, format)
    file.seek(0)
    return file


def sheet_rows(db, query):
    workbook = CalamineWorkbook.from_filelike(written(db, query, "xlsx"))
    return workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_columns_of_one_name_are_all_kept(db):
    query = "SELECT 1 AS a, 2 AS a, 3 AS a_1"
    expected = [{"a": 1, "a_2": 2, "a_1": 3}]
    assert json.load(written(db, query, "json")) == expected
    assert parquet.read_table(written(db, query, "parquet")).to_pylist() == expected
    assert db.sql(query).to_dict("records") == expected


def test_every_type_goes_into_every_format_without_pytz(db, monkeypatch):
    monkeypatch.setitem(sys.modules, "pytz", None)
    query = "SELECT *, now(), {'a': [1]}::VARIANT, '[1]'::JSON, NULL FROM test_all_types()"
    assert len(written(db, query, "table").readlines()) == 5
    assert len(list(csv.DictReader(io.TextIOWrapper(written(db, query, "csv"), "utf-8")))) == 3
    assert len(json.load(written(db, query, "json"), parse_constant=pytest.fail)) == 3
    assert len(parquet.read_table(written(db, query, "parquet")).to_pylist()) == 3
    assert len(sheet_rows(db, query)) == 4
    assert len(db.sql(query).to_string().splitlines()) == 4


def test_values_that_python_or_arrow_would_change_are_text_everywhere(db):
    types = {
        "infinity": "DATE",
        "0044-03-15 (BC) 12:00:00": "TIMESTAMP",
        "1 month": "INTERVAL",
        "10101": "BIT",
        "24:00:00": "TIME",
        "12:00:00+02": "TIMETZ",
    }
    texts = list(types)
    query = "SELECT " + ", ".join(f"'{text}'::{sql_type}" for text, sql_type in types.items())
    assert written(db, query, "csv").read().decode().splitlines()[1].split(",") == texts
    assert list(json.load(written(db, query, "json"))[0].values()) == texts
    assert list(parquet.read_table(written(db, query, "parquet")).to_pylist()[0].values()) == texts
    assert sheet_rows(db, query)[1] == texts
    assert db.sql(query).values.tolist() == [texts]


@pytest.mark.parametrize(
    ("value", "in_frame", "in_parquet"),
    [
        ("DATE '2020-01-31'", pd.Timestamp(2020, 1, 31), date(2020, 1, 31)),
        ("INTERVAL 3 DAY", pd.Timedelta(days=3), "3 days"),
        ("5::HUGEINT", 5, 5),
        (f"{2**53 + 1}::HUGEINT", str(2**53 + 1), 2**53 + 1),
        (f"{2**127 - 1}::HUGEINT", str(2**127 - 1), str(2**127 - 1)),
        ("2.6", 2.6, Decimal("2.6")),
        ("0.12345678901234567891", "0.12345678901234567891", Decimal("0.12345678901234567891")),
        ("{'a': ['infinity'::DATE]}", "{'a': [infinity]}", "{'a': [infinity]}"),
        ("['b'::ENUM('a', 'b')]", "[b]", ["b"]),
        ("union_value(n := 2)", "2", "2"),
    ],
)
def test_a_column_keeps_its_type_where_that_is_exact(db, value, in_frame, in_parquet):
    assert db.sql(f"SELECT {value}").iat[0, 0] == in_frame
    assert parquet.read_table(written(db, f"SELECT {value}", "parquet"))[0].to_pylist() == [in_parquet]


def test_json_is_valid_and_exact_at_any_depth(db):
    query = "SELECT {'a': ['nan'::DOUBLE, '-inf'::DOUBLE], 'b': 'NaN \"inf', 'c': 0.12345678901234567891} AS nan"
    (row,) = json.load(written(db, query, "json"), parse_float=Decimal)
    assert row == {"nan": {"a": [None, "-Infinity"], "b": 'NaN "inf', "c": Decimal("0.12345678901234567891")}}


def test_csv_keeps_cells_and_items_apart(db):
    query = "SELECT 'a' || chr(13) || 'b', ['a', 'b, c', NULL], 0.1::FLOAT"
    text = io.TextIOWrapper(written(db, query, "csv"), "utf-8", newline="")
    assert list(csv.reader(text))[1] == ["a\rb", "a, 'b, c', NULL", "0.1"]


def test_a_table_rounds_the_numbers_in_a_list(cli):
    assert cli("sql", "SELECT [1 / 3, 2] AS x").out.splitlines()[-1] == "0.333333, 2"


def test_a_table_tells_nan_from_null(cli):
    assert cli("sql", "SELECT 'nan'::DOUBLE AS x").out.split()[-1] == "NaN"


def test_xlsx_has_text_where_excel_would_change_a_value(db):
    expected = {
        "999999999999999": 999_999_999_999_999,
        "9007199254740993": "9007199254740993",
        "0.12345678901234567891": "0.12345678901234567891",
        "'inf'::DOUBLE": "inf",
        "DATE '1899-12-31'": "1899-12-31",
        "DATE '2020-01-31'": date(2020, 1, 31),
        "TIMESTAMP '2020-01-31 12:30:00'": datetime(2020, 1, 31, 12, 30),
        "TIMESTAMP '2020-01-31 12:30:00.000001'": "2020-01-31 12:30:00.000001",
        "[1.23456789::DOUBLE, 2]": "1.23456789, 2.0",
        "'<r>a & b</r>'": "<r>a & b</r>",
        "repeat('x', 32767)": "x" * 32_767,
    }
    assert sheet_rows(db, "SELECT " + ", ".join(expected))[1] == list(expected.values())


@pytest.mark.parametrize(
    ("query", "limit"),
    [
        ("SELECT repeat('x', 32768)", "32,767"),
        ("SELECT range(10000)", "32,767"),
        ("SELECT " + ", ".join(f"1 AS c{number}" for number in range(16_385)), "16,384"),
    ],
    ids=["text", "list", "columns"],
)
def test_xlsx_refuses_what_it_would_cut(db, query, limit):
    with pytest.raises(CohortDBError, match=limit):
        db.export(query, "out.xlsx")
    assert not Path("out.xlsx").exists()


def test_an_error_after_many_rows_leaves_no_file(db):
    query = "SELECT if(range < 2000000, '1', 'a')::INT FROM range(2000001)"
    with pytest.raises(CohortDBError, match="Could not convert"):
        db.export(query, "out.parquet")
    assert not Path("out.parquet").exists()
