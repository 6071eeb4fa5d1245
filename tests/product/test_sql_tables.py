"""Queries that join the user's own tables."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

from cohortdb import CohortDB
from cohortdb.errors import CohortDBError, UsageError
from tests.builders import write_set, write_text

pytestmark = [pytest.mark.filterwarnings("error::UserWarning"), pytest.mark.usefixtures("one_patient")]


DOSES = "SELECT patient_id, dose_gy FROM structure_metrics JOIN doses USING (patient_id) ORDER BY patient_id"


@pytest.fixture(scope="module")
def patients_original(tmp_path_factory, one_patient_original):
    folder = tmp_path_factory.mktemp("patients")
    original = CohortDB(shutil.copy(one_patient_original, folder))
    original.ingest([write_set(folder / f"{patient_id}.dcm", patient_id) for patient_id in ("007", "7", "12", "P9")])
    return original.path


@pytest.fixture
def patients(db, one_patient, patients_original):
    """Add the patients 007, 7, 12 and P9 to the test's database."""
    shutil.copy(patients_original, db.path)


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
