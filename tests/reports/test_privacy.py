import itertools
import re

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cohortdb import CohortDB
from cohortdb.figures.disclosure import Disclosure
from tests.builders import ellipsoid, write_cohort, write_set, write_text
from tests.registry.test_layouts import LAYOUTS
from tests.reports import pages

SMALL_COUNTS = {1, 2, 3, 4}
CELLS = list(itertools.product(("Female", "Male"), (50, 70), (10, 30, 999)))
"""The sex, the age and the size code of each cell of a registry table. The code 999 means an unknown size."""


def test_the_default_report_identifies_nobody(db):
    write_cohort("secret_folder", 12, StudyDate="20190417", PatientSpeciesDescription="Dog")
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
    db.define("all", where=conditions, species=["dog", "rexanimal"])
    db.review("exclude", "PAT-004", reason="PAT-004 is Mrs Jones", note="see PAT-005")
    page = pages.own_part(db.report(output="default.html"))
    identified_page = pages.own_part(db.report(identified=True, output="identified.html"))
    for secret in ("PAT-0", "88776655", "Smith", "secret_folder", "2019-04-17", "rexanimal", "!= 1987"):
        assert secret not in page
        assert secret in identified_page
    for secret in ("Jones", "987654321", str(db.path.parent)):
        assert secret not in page
    assert "default-src 'none'" in page


def differences(counts):
    """Give the counts themselves, and all that follow from subtracting one from another."""
    return {abs(first - second) for first, second in itertools.combinations([0, *counts], 2)}


def assert_no_small_count_in_stages(stages):
    totals = [stage.n_left for stage in stages if stage.n_left is not None]
    assert not differences(totals) & SMALL_COUNTS
    for stage in stages:
        assert stage.n_out not in SMALL_COUNTS
        if stage.n_unknown is not None:
            n_failed = stage.n_out - stage.n_unknown
            assert stage.n_unknown not in SMALL_COUNTS
            assert n_failed not in SMALL_COUNTS


def counts_of_bars(bars):
    """Read a histogram's counts from its hover text. Check that its heights and error bars tell no more."""
    counts = [pages.counts_in(text.partition(":")[2])[0] for text in bars["hovertext"]]
    shares = np.multiply(bars["y"], bars["width"])
    assert shares * sum(counts) == pytest.approx(counts, abs=0.01)
    for count, height, error in zip(counts, bars["y"], bars["error_y"]["array"], strict=True):
        # An error bar of two standard errors is 2 / √count times the height.
        assert error * np.sqrt(count) == pytest.approx(2 * height, rel=1e-3)
    return counts


def assert_no_small_count_in_page(page, n_cohorts):
    """Check the attrition, the tables, the captions and the figures' data, alone and against one another."""
    attritions = pages.attritions(page)
    assert len(attritions) == n_cohorts
    stages = list(itertools.chain(*attritions))
    assert_no_small_count_in_stages(stages)

    totals = [stage.n_left for stage in stages]
    texts = pages.table_cells(page, "N")
    texts += pages.table_cells(page, "Left after each rule")
    texts += re.findall(r"N = ([^.]+)\.", page)
    texts += re.findall(r"(?i)(?:fewer than )?[\d,]+ registry cases?", page)
    for text in texts:
        totals += pages.counts_in(text)
    for bars in pages.histograms(page):
        counts = counts_of_bars(bars)
        assert not set(counts) & SMALL_COUNTS
        totals.append(sum(counts))
    assert not differences(totals) & SMALL_COUNTS


@given(counts=st.lists(st.integers(0, 12), min_size=len(CELLS), max_size=len(CELLS)), has_twin=st.booleans())
@example(counts=[0, 0, 0, 9, 8, 1, 0, 0, 0, 0, 0, 0], has_twin=True)  # the two cohorts differ by one case
def test_no_small_registry_count_is_shown_or_left_to_subtraction(tmp_path_factory, counts, has_twin):
    lines = [f"{sex},{age},{size},{count}" for (sex, age, size), count in zip(CELLS, counts, strict=True)]
    folder = tmp_path_factory.mktemp("counts")
    db = CohortDB(folder / "counts.duckdb")
    db.ingest(write_text(folder / "t.csv", "\n".join(["Sex,Age,Tumor Size,Count", *lines, "Male,20,20,1"])))
    cohorts = [db.define("women", sex="female", age=70)]
    if has_twin:
        cohorts.append(db.define("all"))
    stages = []
    for cohort in cohorts:
        stages += Disclosure.among(cohort, cohorts, identified=False).attrition()
    assert_no_small_count_in_stages(stages)
    assert_no_small_count_in_page(pages.own_part(db.report()), len(cohorts))


@pytest.fixture
def registry(db):
    """172 cases, of which 7 have no size. Of the others, 130 are women aged 70, and 3 are younger women."""
    women_aged_70 = {3: 1, 10: 41, 15: 3, 20: 61, 30: 22, 60: 2, 999: 7}
    lines = [f"Female,70,{size},{count}" for size, count in women_aged_70.items()]
    lines += ["Female,50,20,3", "Male,50,30,32"]
    db.ingest(write_text("t.csv", "\n".join(["Sex,Age,Tumor Size,Count", *lines])))
    db.define("aged_70", sex="female", age=70)
    return db


def test_the_page_merges_a_small_step_and_thin_bins(registry):
    page = pages.own_part(registry.report())
    (attrition,) = pages.attritions(page)
    assert [stage.n_left for stage in attrition] == [172, 137, 130, 130]  # the last rule is the plausible size
    assert [stage.n_out for stage in attrition] == [0, 32 + 3, 7, 0]
    assert [stage.n_unknown for stage in attrition] == [0, 0, 7, 0]
    assert pages.table_cells(page, "N") == ["130"]
    (bars,) = pages.histograms(page)
    assert counts_of_bars(bars) == [1 + 41 + 3, 61, 22 + 2]
    assert_no_small_count_in_page(page, n_cohorts=1)


def test_the_page_rounds_two_cohorts_that_differ_by_three_cases(registry):
    registry.define("women", sex="female")
    page = pages.own_part(registry.report("aged_70", "women"))
    assert set(pages.table_cells(page, "N")) == {"about 130", "about 135"}
    assert pages.table_cells(page, "Left after each rule") == ["170 → 135 → 130", "170 → 140 → 135"]
    aged_70, women = pages.histograms(page)
    assert counts_of_bars(aged_70) == [45, 60, 25]
    assert counts_of_bars(women) == [45, 65, 25]
    assert_no_small_count_in_page(page, n_cohorts=2)


def test_registry_histograms_merge_thin_bins_and_add_up(db):
    db.ingest(write_text("t.csv", "size_mm,count\n3,1\n10,40\n15,3\n20,60\n30,22\n45,2\n60,1\n140,1\n"))
    db.define("all")
    page = pages.own_part(db.report())
    bars = pages.embedded(page)["figures"]["all/diameter_registry"]["data"][0]
    counts = np.array(bars["y"]) * bars["width"] * 130
    assert counts == pytest.approx([44, 60, 26], abs=0.01)


def test_a_tiny_registry_cohort_shows_no_count_and_no_row(db):
    db.ingest(LAYOUTS / "listing_comma.csv")
    db.define("liver", cancer="liver")
    page = pages.own_part(db.report())
    assert "fewer than 5" in page
    assert pages.embedded(page)["figures"] == {}
    assert pages.embedded(page)["cards"] == {}
    assert "990000" not in page
    assert_no_small_count_in_page(page, n_cohorts=1)
