"""--age and --sex on measured tumours, from the clinical table."""

import duckdb
import pandas as pd
import pytest

from cohortdb import CohortDBError
from cohortdb.cohorts import age_and_sex
from cohortdb.cohorts.columns import as_sql
from cohortdb.cohorts.spans import Span
from tests.builders import write_text
from tests.registry.test_layouts import LAYOUTS

CELL = age_and_sex.cell_of(["default"], ["Cell"])


def outcomes(condition, cells):
    query = f"SELECT Cell, {as_sql(condition)} FROM (SELECT unnest(?) AS Cell) AS clinical"
    return dict(duckdb.connect().execute(query, [list(cells)]).fetchall())


def test_ages():
    expected = {"70.6": True, "70,99": True, "60": True, "065Y": True, "60-69": True}
    expected |= {"59.9": False, "71": False, ">89": False, "90+": False}
    expected |= dict.fromkeys(["70-74", ">65", "999", "-1", "unknown", "65 months", None])
    assert outcomes(age_and_sex.is_aged(CELL, Span(60, 70)), expected) == expected


def test_sexes():
    expected = dict.fromkeys(["M", "male", "Männlich", "male neutered", "Castrated Male", "MN", "Rüde"], True)
    expected |= dict.fromkeys(["F", "w", "FEMALE", "weiblich", "female (spayed)", "FS", "Féminin"], False)
    expected |= dict.fromkeys(["unknown", "U", "1", "neutered", "M/F", "divers", None])
    assert outcomes(age_and_sex.has_sex(CELL, "male"), expected) == expected


def test_each_dataset_has_its_own_column_and_doubt_is_refused(db):
    tables = {
        "a": "Age at diagnosis,gender,Age at death\nA1,10,70.6,M,80\nA2,11,70,F,80\nA3,12,,M,80\n",
        "b": "Alter (Jahre),Geschlecht\nB1,13,70,männlich\nB2,14,71,männlich\n",
        "codes": "Age,Sex\nC1,15,25000,1\nC2,16,26000,2\n",
        "spanish": "Age,Age at scan,Sexo\nD1,17,60,61,M\nD2,18,60,61,H\n",
        "none": "Age (months)\nE1,19,60\n",
    }
    for dataset, text in tables.items():
        db.ingest(write_text(f"{dataset}.csv", f"ID,diameter_mm,{text}"), read_as="sizes", dataset=dataset)
    cohort = db.define("c", dataset=["a", "b"], age=70, sex="male")
    assert sorted(cohort.members["patient_id"]) == ["A1", "B1"]
    assert "Aged 70 (column Age at diagnosis or Alter (Jahre))" in str(cohort)
    assert (cohort.attrition[-1].n_failed, cohort.attrition[-1].n_unknown) == (1, 1)
    for dataset, option, cause in [
        ("codes", {"sex": "male"}, "contains 1, 2, not male and female"),
        ("codes", {"age": 70}, "not ages in years"),
        ("spanish", {"age": 60}, "could mean 'Age' or 'Age at scan'"),
        ("spanish", {"sex": "male"}, "contains h"),
        ("none", {"age": 60}, "none has none"),
    ]:
        with pytest.raises(CohortDBError, match=cause):
            db.define("c", dataset=dataset, **option)

    db.ingest(LAYOUTS / "listing_comma.csv", dataset="a")
    with pytest.raises(CohortDBError, match="both contours and registry cases"):
        db.define("either", dataset="a", sex="male")
    assert db.define("cases", dataset="a", sex="male", kind="registry").kind.name == "registry"
    assert db.define("tumours", dataset="a", sex="male", kind="contours").n_members == 2


def test_the_advised_rule_has_quotes_that_windows_understands_and_it_works(db, cli):
    db.ingest(write_text("sizes.csv", "ID,diameter_mm,Age,Sex\nA,10,60,1\nB,11,75,2\nC,12,80,2\n"), read_as="sizes")
    advice = '--where "Sex = 1"'
    assert advice in cli("cohort define c --sex male").err
    assert "1 of 3" in cli(f"cohort define c {advice}").out
    assert "2 of 3" in cli(f'cohort define c --where "{age_and_sex.AGE.example}"').out


def test_lung1(db, real_data):
    db.ingest(real_data / "lung1/single_gtv_sizes.csv", read_as="sizes")
    db.ingest(real_data / "lung1/clinical.csv", read_as="clinical")
    table = pd.read_csv(real_data / "lung1/clinical.csv")
    wanted = table[(table["gender"] == "female") & (table["age"] >= 60) & (table["age"] < 71)]
    cohort = db.define("c", age="60-70", sex="female")
    assert set(cohort.members["patient_id"]) == set(wanted["PatientID"]) & set(cohort.candidates["patient_id"])
