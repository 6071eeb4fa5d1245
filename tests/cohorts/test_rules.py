import operator
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortdb import CohortDB, CohortDBError
from cohortdb.errors import UsageError
from tests.builders import box, column, ellipsoid, rows, write_cohort, write_set
from tests.registry.test_layouts import EXPECTED, LAYOUTS


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Thirty patients, some with two GTVs, a union, two pieces, two slices or no GTV; and the 49 registry cases."""
    folder = write_cohort(tmp_path_factory.mktemp("mixed"), 24)
    odd = [
        {"GTV 1": ellipsoid(), "GTV 2": box(5)},
        {"GTV": ellipsoid((30, 20, 20)), "GTV_ALL": box(90)},
        {"GTV": ellipsoid((30, 25, 20)), "GTV 2": []},
        {"GTV": box() + box(at=(50, 0))},
        {"GTV": box(planes=(0, 2))},
        {"PTV": box()},
    ]
    for number, rois in enumerate(odd):
        write_set(folder / f"odd{number}", f"ODD-{number}", rois)
    db = CohortDB(folder / "mixed.duckdb")
    db.ingest(folder, dataset="contours")
    db.ingest(LAYOUTS / "listing_comma.csv", dataset="seer")
    return db


def maybe(values):
    return st.none() | values


def is_member(tumour, rules):
    """Apply the rules to one tumour of `mixed`, in plain Python."""
    if rules["single_gtv"] and tumour.patient_id in ("ODD-0", "ODD-1"):
        return False
    if rules["one_piece"] is not False and tumour.n_pieces != 1:
        return False
    limits = [
        (tumour.ellipsoid_mismatch, operator.le, rules["max_mismatch"]),
        (tumour.volume_cm3, operator.ge, rules["min_volume"]),
        (tumour.volume_cm3, operator.lt, rules["max_volume"]),
        (tumour.max_diameter_mm, operator.ge, rules["min_size"]),
        (tumour.max_diameter_mm, operator.le, rules["max_size"]),
    ]
    return all(compare(value, limit) for value, compare, limit in limits if limit is not None)


@given(
    st.fixed_dictionaries(
        {
            "single_gtv": st.booleans(),
            "one_piece": maybe(st.booleans()),
            "max_mismatch": maybe(st.floats(0, 0.5)),
            "min_volume": maybe(st.floats(0, 4)),
            "max_volume": maybe(st.floats(4, 40)),
            "min_size": maybe(st.floats(0, 30)),
            "max_size": maybe(st.floats(30, 60)),
        }
    )
)
def test_the_sql_agrees_with_plain_python_and_the_attrition_adds_up(mixed, rules):
    tumours = mixed.sql("FROM structure_metrics WHERE is_chosen").itertuples()
    expected = sorted(tumour.patient_id for tumour in tumours if is_member(tumour, rules))
    cohort = mixed.define("random", dataset="contours", **rules)
    assert column(mixed, "SELECT patient_id FROM cohort_random ORDER BY 1") == expected
    assert sorted(cohort.members.patient_id) == expected
    n_left_out = sum(step.n_failed + step.n_unknown for step in cohort.attrition)
    assert n_left_out + len(expected) == 30


def test_limits_that_fall_on_a_value(db):
    db.ingest(write_set("RS"))
    assert db.define("c", max_volume=4).n_members == 0
    assert db.define("c", min_volume=4).n_members == 1


@pytest.mark.parametrize("cancer", ["breast", "nsclc", "meningioma", "nasopharynx", "liver"])
def test_a_cancers_members_have_usable_and_plausible_sizes(mixed, cancer):
    expected = EXPECTED[(EXPECTED.cohort == cancer) & (EXPECTED.size_low_mm <= 200)]
    cohort = mixed.define(cancer, dataset="seer", cancer=cancer)
    assert "largest plausible" in cohort.attrition[-1].rule.label
    members = rows(mixed, f"SELECT patient_id::INT, record_number FROM cohort_{cancer} ORDER BY 1")
    assert members == expected.index.tolist()


def test_a_band_cannot_answer_for_one_age(db):
    db.ingest(LAYOUTS / "listing_overtime_only.csv")
    lung = EXPECTED[EXPECTED.cohort == "nsclc"]
    n_in_band = lung.age.between(70, 74).sum()
    one_age = db.define("c", cancer="nsclc", age=70).attrition[1]
    assert one_age.n_left == 0
    assert one_age.n_unknown == n_in_band
    whole_band = db.define("c", cancer="nsclc", age="70-74").attrition[1]
    assert whole_band.n_left == n_in_band
    assert whole_band.n_unknown == 0


def test_sex_years_and_conditions_on_a_registry(mixed):
    cohort = mixed.define("some", dataset="seer", sex="Male", years="2004-2010", where="site LIKE 'C34%'", min_size=40)
    assert column(mixed, "SELECT size_mm FROM cohort_some") == [55]
    assert cohort.n_members == 1


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ("volume_cm3 < 10", "`max_volume`"),
        ('sqrt("MAX_DIAMETER_MM") < 5', "`max_size`"),
        ("patient_id IN (SELECT patient_id FROM structure_metrics WHERE ellipsoid_a_mm > 3)", "`max_size`"),
        ("COLUMNS('vol.*') < 10", "name its columns"),
        ("structure_metrics['volume_cm3'] < 10", "no column"),
        ("roi_nam = 'GTV'", "roi_name"),
        ("true; DROP TABLE patients", "single"),
        ("true UNION SELECT 2", "single"),
        ("true) OR (true", "not a SQL condition"),
        ("EXISTS (SELECT 1 FROM read_text('secret.txt'))", "cannot read files"),
        ("EXISTS (SELECT 1 FROM 'secret.csv')", "can read only"),
        ("random() < 0.5", "could change although the data do not"),
    ],
)
def test_conditions_that_are_refused(mixed, condition, advice):
    with pytest.raises(UsageError, match=advice):
        mixed.define("refused", dataset="contours", where=condition)


def test_a_condition_that_fails_on_the_data_stores_nothing(mixed):
    with pytest.raises(CohortDBError, match="nothing was changed"):
        mixed.define("broken", dataset="contours", where="patient_id > 5 -- comment")
    assert "broken" not in mixed.cohorts().frame.cohort.tolist()


@pytest.mark.parametrize(
    "options",
    [
        "Paper",
        "a",
        "a --dataset seer --single-gtv",
        "a --dataset seer --cancer lung",
        "a --dataset seer --age old",
        "a --single-gtv --age 70",
        "a --max-mismatch 35",
        "a --min-size 50 --max-size 5",
        "a --max-volume nan",
        "a --dataset seer --dataset contours",
    ],
)
def test_wrong_usage(cli, mixed, options):
    outcome = cli(f"cohort define {options} --db", mixed.path)
    assert outcome.code == 2
    assert outcome.out == ""
    assert outcome.err.startswith("Error: ")


def test_species_are_pooled_only_when_named(db):
    db.ingest(write_set("a", "P1"))
    db.define("first")
    db.ingest("a", species="human")
    db.ingest(write_set("b", "P2"), species="unknown")
    db.ingest(write_set("c", "P3", PatientSpeciesDescription="Dog"))
    assert column(db, "SELECT patient_id FROM cohort_first") == ["P1"]
    with pytest.raises(UsageError, match=r"species=\['canine', 'human', 'unknown'\]"):
        db.define("all")
    assert db.define("pooled", species=["dog", "unknown"]).n_members == 2


def test_why_names_the_tumour_and_each_outcome(cli, mixed):
    mixed.define("paper", dataset="contours", single_gtv=True, max_mismatch=0.35, where="n_gtvs < 9")
    several = mixed.why("paper", "ODD-0")
    assert ("Single GTV", "fail", "2") in several.table.rows
    assert ("Where n_gtvs < 9", "pass", "n_gtvs = 2") in several.table.rows
    assert "Tumour: GTV 1" in repr(several)
    flat = mixed.why("paper", "ODD-4")
    _, last_outcome, _ = flat.table.rows[-1]
    assert last_outcome == "unknown"
    without_gtv = mixed.why("paper", "ODD-5")
    assert without_gtv.table.rows == [("Has a GTV", "fail", "")]
    assert without_gtv.is_member is False
    assert cli("cohort why paper NOBODY --db", mixed.path).code == 1


@pytest.mark.parametrize("command", ["", "cohort", "cohort define", "ingest", "imports undo"])
def test_help_shows_no_python_types(cli, command):
    shown = cli(f"{command} --help").out
    assert "Usage" in shown
    assert not re.search(r"<\w+.*>", shown)
