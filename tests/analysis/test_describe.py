"""Table 1, and what all analyses of columns share: staleness, topics, freezing and the study file."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest

from cohortdb import CohortDBError
from cohortdb.cohorts.size_words import stands_for_size
from cohortdb.cohorts.variables import Variable
from tests.builders import column, rows, write_text
from tests.reports import pages

MEDIANS = (
    "SELECT variant, round(value, 6) FROM fit_results WHERE parameter = 'median' AND model = 'empirical' ORDER BY 1"
)


def write_sizes(stage_of_last="II"):
    """Stage I has 10 to 14 mm and one unknown size, stage II has 20 to 25 mm, and one patient has no stage."""
    lines = ["ID,Diameter [mm],Stage,Age,Remark"]
    lines += [f"A{n},{10 + n},I,{50 + n},fine" for n in range(5)] + ["A5,,I,70,fine"]
    lines += [f"B{n},{20 + n},II,{60 + n},fine" for n in range(5)] + [f"B5,25,{stage_of_last},,aunt of Dr Quist"]
    return write_text("sizes.csv", "\n".join([*lines, "C0,40,unknown,80,fine"]))


@pytest.fixture
def small(db):
    db.ingest(write_sizes(), read_as="sizes")
    db.define("all")
    return db


def test_table_one(small, cli):
    table = small.describe("all", by="stage", column=["Age", "Remark"]).table
    assert table.columns == ["Stage", "All", "I", "II", "Unknown"]
    cells = {row[0]: row[1:] for row in table.rows}
    assert cells["N"] == ["12", "5", "6", "1"]
    assert cells["Diameter (cm)"][1] == "1.20 (1.10 to 1.30)"
    assert cells["Diameter: unknown"] == ["1", "1", "0", "0"]
    assert cells["Age"][2] == "62 (61 to 63)"
    assert cells["Age: unknown"] == ["1", "0", "1", "0"]
    assert cells["Remark: fine"] == ["11 (92%)", "5 (100%)", "5 (83%)", "1 (100%)"]
    assert rows(small, MEDIANS) == [("Stage=I", 1.2), ("Stage=II", 2.25), (None, 2.05)]

    printed = csv.DictReader(io.StringIO(cli("describe all --by Stage --format csv").out.lstrip("\ufeff")))
    shares = {row["variant"]: float(row["value"]) for row in printed if row["parameter"] == "unknown_share"}
    assert shares == pytest.approx({"": 1 / 13, "Stage=I": 1 / 6, "Stage=II": 0})
    assert "Did you mean 'Stage'" in cli("describe all --by Stag").err
    assert "different for nearly every member" in cli("describe all --column patient_id").err


def test_results_stand_side_by_side_and_go_stale_with_their_own_columns(small, cli):
    small.describe("all", by="Stage")
    small.describe("all", by="Remark", column="Remark")
    small.freeze("all", "v1")
    small.ingest(write_sizes(stage_of_last="I"))
    stale = "SELECT DISTINCT cohort, split_part(variant, '=', 1) FROM fit_results WHERE stale AND variant NOT NULL"
    assert rows(small, stale) == [("all", "Stage")]

    page = pages.own_part(small.report("all", "all@v1"))
    assert page.count("<h3>Table 1, by Stage</h3>") == 2
    assert page.count("<h3>Table 1, by Remark</h3>") == 2
    assert "Quist" not in page
    medians = (
        "SELECT round(value, 6) FROM fit_results WHERE variant = 'Stage=I' AND parameter = 'median' ORDER BY cohort"
    )
    assert column(small, medians) == [1.25, 1.2]

    assert cli("describe all --by stage --drop").code == 0
    assert column(small, medians) == [1.2]


def test_a_result_goes_with_a_column_that_is_erased(small):
    small.describe("all", by="Remark")
    without_remarks = re.sub(r"(?m),[^,]*$", "", write_sizes().read_text(encoding="utf-8"))
    small.ingest(write_text("sizes.csv", without_remarks))
    assert b"Quist" not in small.path.read_bytes()


def test_a_study_file_can_repeat_an_analysis(db):
    write_sizes()
    study = """
        [[source]]
        path = "sizes.csv"
        as = "sizes"
        [cohort.all]
        [[describe.all]]
        by = "Stage"
        [[describe.all]]
        column = "Age"
    """
    assert db.run(write_text("study.toml", study)).ok
    assert db.run("study.toml").ok
    assert column(db, "SELECT count(*) FROM fit_runs WHERE kind = 'describe'") == [2]
    with pytest.raises(CohortDBError, match="the same result"):
        db.run(write_text("study.toml", study + "[[describe.all]]"))


def test_a_registrys_table_leaves_no_small_count(db):
    random = np.random.default_rng(0)
    n = 400
    cases = pd.DataFrame(
        {
            "Size (mm)": random.integers(5, 90, n).astype(float),
            "T stage": random.choice(["T1", "T2", "T3", "T4"], n, p=[0.5, 0.4, 0.093, 0.007]),
            "Race": random.choice(["a", "b", "c", "d", "Unknown"], n, p=[0.6, 0.3, 0.07, 0.02, 0.01]),
        }
    )
    cases.loc[:2, "Size (mm)"] = np.nan
    cases.to_csv("cases.csv", index=False)
    assert db.ingest("cases.csv", columns={"diameter_mm": "Size (mm)"}).ok
    db.define("all")
    result = db.describe("all", by="T stage", column="Race")
    assert "defined partly or wholly by size" in result.cautions[0]
    expected = cases.dropna()["T stage"].value_counts().sort_index().tolist()
    assert [int(cell) for cell in result.table.rows[0][2:]] == expected
    assert 0 < expected[-1] < 5

    (table,) = [table for table in pages.inside("table", pages.own_part(db.report())) if "Race: a" in table]
    shown = {}
    for row in pages.inside("tr", table)[1:]:
        label, *cells = map(pages.text_of, pages.inside("td", row))
        if label == "N" or label.startswith("Race"):
            shown[label] = [pages.counts_in(cell)[0] for cell in cells]
    counts = np.array(list(shown.values()))
    assert counts[0, 0] == sum(expected)
    assert counts[0, 1:].tolist() == [5 * round(n / 5) for n in expected[:2]]  # T3 and T4 are left out together
    assert not (counts[1:] % 5).any()
    assert "withheld" in table  # the three unknown sizes
    assert "selects by T stage" in " ".join(str(db.define("early", where="\"T stage\" = 'T1'")).split())


@pytest.mark.parametrize(
    ("n_of_substage", "expected"),
    [({"IIIA": 50, "IIIB": 3, "IA": 21}, "about 55 "), ({"IIIA": 41, "IIIB": 12, "IA": 21}, "53 ")],
)
def test_a_registrys_groups_are_rounded_if_a_small_one_would_follow_from_another_column(db, n_of_substage, expected):
    lines = ["size_mm,Stage,Substage"]
    for substage, n in n_of_substage.items():
        lines += [f"{20 + number},{substage[:-1]},{substage}" for number in range(n)]
    db.ingest(write_text("cases.csv", "\n".join(lines)))
    db.define("all")
    db.describe("all", column=["Stage", "Substage"])
    (row,) = [row for row in pages.inside("tr", pages.own_part(db.report())) if "Stage: III<" in row]
    assert pages.text_of(pages.inside("td", row)[1]).startswith(expected)


def test_lung1(db, real_data):
    db.ingest(real_data / "lung1/single_gtv_sizes.csv", read_as="sizes")
    db.define("all")
    fits = db.describe("all").fits.set_index(["quantity", "parameter"])["value"]
    assert fits["diameter"][["q1", "median", "q3"]].tolist() == pytest.approx([4.148, 7.353, 9.425], rel=1e-4)
    assert fits["volume"][["q1", "median", "q3"]].tolist() == pytest.approx([8.880, 39.49, 99.23], abs=5e-3)
    assert fits["volume"]["geometric_mean"] == pytest.approx(29.84, abs=5e-3)


def test_levels_go_by_number_and_ignore_letter_case_and_words_for_unknown():
    texts = ["T10", "T2", "t2", "T2", "None", "Unknown", "UNK Stage", "not collected", "Blank(s)", None]
    variable = Variable.of("x", pd.Series(texts))
    assert variable.levels() == ["None", "T2", "T10"]
    assert variable.values.isna().sum() == 5


@pytest.mark.parametrize(
    ("expected", "names"),
    [
        (True, "T|cT|pT stage|clinical.T.Stage|Derived AJCC T, 7th ed (2010-2015)|Tstage|tumor_size|volume_cm3"),
        (False, "Stage|Overall.Stage|Clinical.N.Stage|T_weeks|CT scanner|Age|ellipsoid_mismatch|Node size"),
    ],
)
def test_columns_that_stand_for_size(expected, names):
    for name in names.split("|"):
        assert stands_for_size(name) is expected, name
