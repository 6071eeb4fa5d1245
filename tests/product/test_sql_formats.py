"""The formats in which a query's answer is written."""

import csv
import io
import json
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from pyarrow import parquet
from python_calamine import CalamineWorkbook

from cohortdb.errors import CohortDBError

pytestmark = [pytest.mark.filterwarnings("error::UserWarning"), pytest.mark.usefixtures("one_patient")]

QUERY = "SELECT patient_id, -volume_cm3 AS v, study_date, flags, 'nan'::DOUBLE AS x FROM structure_metrics"


def written(db, query, format):
    """Export a query to a file in memory, ready to be read."""
    file = io.BytesIO()
    db.export(query, file, format)
    file.seek(0)
    return file


def parquet_rows(db, query):
    return parquet.read_table(written(db, query, "parquet")).to_pylist()


def sheet_rows(db, query):
    workbook = CalamineWorkbook.from_filelike(written(db, query, "xlsx"))
    return workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()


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
    for ending in ("csv", "xlsx", "parquet"):
        assert cli(f"sql -o out.{ending}", QUERY).code == 0
    csv_row = list(csv.reader(Path("out.csv").read_text().splitlines()))[1]
    assert csv_row[:2] == ["'=1+1", "-3.0"]
    sheet = CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    sheet_row = sheet.to_python()[1]
    assert sheet_row[:2] == ["=1+1", -3]
    assert pd.read_parquet("out.parquet").patient_id.tolist() == ["=1+1"]


def test_columns_of_one_name_are_all_kept(db):
    query = "SELECT 1 AS a, 2 AS a, 3 AS a_1"
    expected = [{"a": 1, "a_2": 2, "a_1": 3}]
    assert json.load(written(db, query, "json")) == expected
    assert parquet_rows(db, query) == expected
    assert db.sql(query).to_dict("records") == expected


def test_every_type_goes_into_every_format_without_pytz(db, monkeypatch):
    monkeypatch.setitem(sys.modules, "pytz", None)
    query = "SELECT *, now(), {'a': [1]}::VARIANT, '[1]'::JSON, NULL FROM test_all_types()"
    assert len(written(db, query, "table").readlines()) == 5
    csv_text = io.TextIOWrapper(written(db, query, "csv"), "utf-8")
    assert len(list(csv.DictReader(csv_text))) == 3
    assert len(json.load(written(db, query, "json"), parse_constant=pytest.fail)) == 3
    assert len(parquet_rows(db, query)) == 3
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
    csv_lines = written(db, query, "csv").read().decode().splitlines()
    assert csv_lines[1].split(",") == texts
    json_row = json.load(written(db, query, "json"))[0]
    assert list(json_row.values()) == texts
    parquet_row = parquet_rows(db, query)[0]
    assert list(parquet_row.values()) == texts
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
    table = parquet.read_table(written(db, f"SELECT {value}", "parquet"))
    assert table.column(0).to_pylist() == [in_parquet]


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
