import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortdb import CohortDB
from cohortdb.figures.disclosure import Disclosure
from tests.builders import ellipsoid, write_cohort, write_set, write_text
from tests.registry.test_layouts import LAYOUTS


def own_part(path):
    """The page without Plotly's code."""
    return path.read_text(encoding="utf-8").partition("<script>")[0]


def embedded(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', own_part(path))[1])


def test_the_default_report_identifies_nobody(db):
    write_cohort("secret_folder", 12, StudyDate="20190417", PatientSpeciesDescription="Rexanimal")
    write_set(
        "secret_folder/x",
        "88776655",
        {"GTV Smith": ellipsoid()},
        SOPInstanceUID="1.2.987654321",
        PatientSpeciesDescription="Rexanimal",
    )
    db.ingest("secret_folder")
    conditions = [
        "patient_id NOT IN ('PAT-001', $$PAT-002$$) /* PAT-003 */",
        "try_cast(patient_id AS INT) IS DISTINCT FROM 88776655",
        "year(study_date) <> 1987",
    ]
    db.define("all", where=conditions, species="rexanimal")
    db.review("exclude", "PAT-004", reason="PAT-004 is Mrs Jones", note="see PAT-005")
    secrets = ["PAT-0", "88776655", "Smith", "secret_folder", "2019-04-17", "rexanimal", "<> 1987".replace("<>", "!=")]
    page, identified = (own_part(db.report(identified=flag, output=f"{flag}.html")) for flag in (False, True))
    assert [secret for secret in [*secrets, "Jones", "987654321", str(db.path.parent)] if secret in page] == []
    assert [secret for secret in secrets if secret not in identified] == []
    assert "default-src 'none'" in page


@given(st.lists(st.integers(0, 12), min_size=12, max_size=12), st.booleans())
def test_no_small_registry_count_is_shown_or_left_to_subtraction(tmp_path_factory, counts, has_twin):
    cells = [(sex, age, size) for sex in ("Female", "Male") for age in (50, 70) for size in (10, 30, 999)]
    lines = [f"{sex},{age},{size},{count}" for (sex, age, size), count in zip(cells, counts, strict=True)]
    folder = tmp_path_factory.mktemp("counts")
    db = CohortDB(folder / "counts.duckdb")
    db.ingest(write_text(folder / "t.csv", "\n".join(["Sex,Age,Tumor Size,Count", *lines, "Male,20,20,1"])))
    cohorts = [db.define("women", sex="female", age=70), *([db.define("all")] if has_twin else [])]
    stages = [stage for each in cohorts for stage in Disclosure.among(each, cohorts, identified=False).attrition()]
    shown = np.array([0, *(stage.n_left for stage in stages if stage.n_left is not None)])
    split = [(each.n_unknown, each.n_out - each.n_unknown) for each in stages if each.n_unknown is not None]
    assert not {*np.abs(shown[:, None] - shown).ravel(), *np.ravel(split)} & {1, 2, 3, 4}


def test_registry_histograms_merge_thin_bins_and_add_up(db):
    db.ingest(write_text("t.csv", "size_mm,count\n3,1\n10,40\n15,3\n20,60\n30,22\n45,2\n60,1\n140,1\n"))
    db.define("all")
    bars = embedded(db.report())["figures"]["all/diameter_registry"]["data"][0]
    counts = np.array(bars["y"]) * bars["width"] * 130
    assert counts == pytest.approx([44, 60, 26], abs=0.01)


def test_a_tiny_registry_cohort_shows_no_count_and_no_row(db):
    db.ingest(LAYOUTS / "listing_comma.csv")
    db.define("liver", cancer="liver")
    path = db.report()
    assert "fewer than 5" in own_part(path)
    assert (embedded(path)["figures"], embedded(path)["cards"], "990000" in own_part(path)) == ({}, {}, False)
