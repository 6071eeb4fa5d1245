"""`survival`: its columns, its sizes, its results and its section of a report."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

from cohortdb import CohortDB, stats
from cohortdb.analyses.survival.curves import curve_of
from cohortdb.analyses.survival.options import SurvivalOptions
from cohortdb.analyses.survival.outcome import read_outcome
from cohortdb.analyses.survival.sizes import NO_GROUP, Sizes
from cohortdb.cohorts.member_table import MemberTable
from cohortdb.errors import FitError, UsageError
from cohortdb.figures.disclosure import Disclosure
from cohortdb.fitting.analysis import Page
from cohortdb.fitting.keys import Quantity
from cohortdb.synthetic import seer
from tests.builders import rows

STATUS = "Vital status recode (study cutoff used)"


def outcome_of(event, values, times=(0, 1, 2)):
    name = event.partition("=")[0]
    columns = {"time": pd.Series(times, name="time"), name: pd.Series(values, name=name)}
    table = MemberTable(pd.DataFrame({"n_cases": [5] * len(times)}), columns, "")
    return read_outcome(table, SurvivalOptions(time="time", event=event))


@pytest.mark.parametrize(
    ("event", "values"),
    [
        ("deadstatus.event", [1, 0, 0]),
        ("died", [True, False, False]),
        ("relapse", ["Yes", "no", "No"]),
        ("alive", ["Dead", "Alive", "alive"]),
        ("vital_status", ["dead", "censored", "censored"]),
        ("OS_STATUS", ["1:DECEASED", "0:LIVING", "0:LIVING"]),
        ("status=2.0", [2, 1, 1]),
        ("censored=FALSE", [False, True, True]),
        ("cause=lung", ["Lung", "Heart", "Alive"]),
    ],
)
def test_an_event_is_read_where_it_is_beyond_doubt(event, values):
    assert outcome_of(event, values).cases.has_event.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("event", "values", "message"),
    [
        ("status", [2, 1, 1], "It has 1, 2.*status=VALUE"),
        ("status", [2, 1, 0], "It has 0, 1, 2"),
        ("status", ["Dead", "Alive", "Lost"], "Which value"),
        *[(name, [1, 0, 0], "Which value") for name in ("Censored", "CNSR", "is_alive", STATUS, "event_free")],
        ("no_relapse", ["yes", "no", "no"], "Which value"),
        ("status=Died", ["Dead", "Alive", "Alive"], "No member has status = 'Died'. Its values are Alive, Dead"),
        ("died", [0, 0, 0], "No member had the event"),
        ("died", [1, None, None], "either 1 or unknown"),
        ("died", [None, None, None], "No member has a value"),
    ],
)
def test_an_event_is_never_guessed(event, values, message):
    with pytest.raises(UsageError, match=message):
        outcome_of(event, values)


@pytest.mark.parametrize(
    ("times", "message"),
    [([-1, 1, 2], "negative"), (["3", ">60", "2"], "text"), (pd.to_datetime(["2020-01-01"] * 3), "dates")],
)
def test_a_time_must_be_a_duration(times, message):
    with pytest.raises(UsageError, match=message):
        outcome_of("died", [1, 0, 0], times)


def test_nines_are_a_code_only_if_they_stand_out():
    coded = outcome_of("died", [1, 0, 0], [0, 400, 9999])
    assert coded.cases.times == pytest.approx([0, 400, np.nan], nan_ok=True)
    assert "code for unknown" in coded.cautions[0]
    assert outcome_of("died", [1, 0, 0], [0, 800, 999]).cases.times[2] == 999


def test_a_range_is_used_only_where_it_says_enough():
    low_mm, high_mm = np.transpose(
        [(0, 1.5), (19.5, 20.5), (20, 30), (0, 10), (30, 50), (50, np.inf), (np.nan, np.inf)]
    )
    sizes = Sizes(Quantity.DIAMETER, low_mm, high_mm)
    assert 2 ** sizes.doublings() == pytest.approx([1, 20, 600**0.5, np.nan, 1500**0.5, np.nan, np.nan], nan_ok=True)
    assert sizes.groups([20.5, 40.5]).tolist() == [0, 0, 1, 0, NO_GROUP, 2, NO_GROUP]


@pytest.mark.parametrize(
    ("n_cases", "cuts"), [([10, 10, 5, 5], [1, 2]), ([2, 90, 9, 0], [2]), ([0, 30, 0, 0], []), ([2, 2, 2, 2], [])]
)
def test_like_sizes_stay_together_and_no_group_is_tiny(n_cases, cuts):
    sizes_mm = np.arange(1.0, 5)
    assert Sizes(Quantity.DIAMETER, sizes_mm, sizes_mm).cuts(np.array(n_cases, float)) == cuts


def test_a_curve_of_many_cases_is_small_and_true():
    times = np.random.default_rng(0).exponential(size=100_000)
    curve = curve_of(stats.SurvivalTimes.of(times, times < 3).life_table(), batch_size=1)
    assert len(curve.model_dump_json()) < 15_000
    assert curve.survival[:-1] == pytest.approx(np.exp(-np.array(curve.times[:-1])), abs=0.005)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """An invented registry, and 40 patients with two lesions and two scans."""
    folder = tmp_path_factory.mktemp("survival")
    db = CohortDB(folder / "cohort.duckdb")
    seer.write_listing(folder / "listing.csv", 3000)
    db.ingest(folder / "listing.csv", dataset="seer")

    random = np.random.default_rng(0)
    patients = pd.DataFrame({"patient": [f"PAT-{number}" for number in range(40)], "mm": random.uniform(10, 60, 40)})
    patients["days"] = random.exponential(9000 / patients.mm).round()
    patients["died"] = (random.random(40) < 0.8).astype(float)
    patients["t_stage"] = np.where(patients.mm + random.normal(0, 9, 40) > 30, "T2", "T1")
    patients.loc[0, "days"] = np.nan
    patients.loc[[1, 2], "died"] = np.nan
    patients.loc[3, "t_stage"] = "Unknown"
    scans = [patients.assign(mm=patients.mm / lesion, lesion=lesion, day=day) for lesion in (1, 2) for day in (0, 9)]
    roles = {"patient": "patient", "lesion": "lesion", "day": "day", "diameter_mm": "mm"}
    db.ingest(pd.concat(scans)[list(roles.values())], dataset="own", read_as="sizes", column=roles)
    db.ingest(patients.drop(columns="mm"), dataset="own", read_as="clinical")
    db.define("own", dataset="own")
    return db, patients


def test_measured_tumours_agree_with_statsmodels_and_unknowns_are_counted(study):
    db, patients = study
    result = db.survival("own", time="days", event="died", adjust="t_stage")
    used = patients[4:]
    terms = np.column_stack([np.log2(used.mm), used.t_stage == "T2"])
    expected = PHReg(used.days, terms, used.died, ties="efron").fit()
    assert result.hazard_ratio.value == pytest.approx(np.exp(expected.params[0]), rel=1e-4)
    assert list(result.details.n_left_out.values()) == [1, 2, 1]
    assert [group.n for group in result.details.groups] == [12, 13, 12]
    assert any("defined partly or wholly by size" in caution for caution in result.cautions)
    query = "SELECT variant, n FROM fit_results WHERE cohort = 'own' AND parameter = 'hazard_ratio' AND p_value > 0"
    assert rows(db, query) == [(None, 37), (" | t_stage", 36)]
    assert "also adjusted for t_stage" in " ".join(result.methods([result]))


def test_survival_belongs_to_a_patient_from_the_first_scan_on(study):
    db, patients = study
    for rule, message in (
        ({"unit": "lesion"}, "one size for each patient"),
        ({"scan": "last"}, "how long the patient"),
    ):
        db.define("other", dataset="own", **rule)
        with pytest.raises(UsageError, match=message):
            db.survival("other", time="days", event="died")
    deaths_mm = np.sort(patients.dropna().query("died == 1").mm)
    db.define("other", dataset="own", scan=2, max_size=deaths_mm[8:10].mean())  # nine deaths
    result = db.survival("other", time="days", event="died")
    assert "immortal time" in repr(result)
    assert "at least 10 events" in repr(result)
    db.define("other", dataset="own", max_size=deaths_mm[3:5].mean())  # four deaths
    with pytest.raises(FitError, match="too few"):
        db.survival("other", time="days", event="died")


def test_a_registry_gives_the_true_ratio(study):
    db, _ = study
    db.define("all", dataset="seer")
    result = db.survival("all", time="Survival months", event=STATUS, adjust=["Summary stage"])
    assert result.hazard_ratio.ci_low < seer.HAZARD_RATIO_PER_DOUBLING < result.hazard_ratio.ci_high
    n_left_out = result.details.n_left_out
    assert result.details.n_followed + n_left_out["Size unknown"] + n_left_out["Survival months unknown"] == 3000


def test_a_report_shows_no_registry_count_from_1_to_4(study):
    db, _ = study
    cohort = db.define("rare", dataset="seer", cancer="nasopharynx")
    result = db.survival("rare", time="Survival months", event=STATUS, adjust=["Summary stage"])
    assert any(n < 5 for n in result.details.n_left_out.values())
    page = Page(cohort, [result], Disclosure.among(cohort, [cohort], identified=False), True, [])
    (section,) = result.sections(page)
    (figure,) = section.figures

    # Multiples of five have no difference from 1 to 4 either.
    counts = [text for trace in figure.data for text in trace.get("text", [])]
    for table in section.context["tables"]:
        counts += [cell for name in ("N", "Events") if name in table.columns for cell in table.column(name)]
    assert "<5" in counts
    assert all(int(count.removeprefix("about ")) % 5 == 0 for count in counts if count not in ("<5", "fewer than 5"))
    assert not re.search(r"\d", " ".join(section.context["notes"]))

    assert {trace["mode"] for trace in figure.data} == {"lines", "text"}
    curves = [trace for trace in figure.data if trace["mode"] == "lines"]
    for group, curve in zip(result.details.groups, curves, strict=True):
        assert 2 < len(curve["y"]) <= group.n_events // 5 + 2
        assert curve["y"] == np.round(curve["y"], 2).tolist()
        # Five events lower a curve by at least 5 / n, and rounding can hide 0.01 of that.
        drops = -np.diff(curve["y"])
        assert (drops[drops > 0] >= 5 / group.n - 0.01).all()
    assert json.dumps(figure.name) in db.report("rare").read_text(encoding="utf-8")


def real_cohort(db, sizes, clinical, patient):
    roles = {"patient": patient, "diameter_mm": "max_diameter_mm", "volume_cm3": "volume_cm3"}
    db.ingest(sizes, dataset="real", read_as="sizes", column=roles)
    db.ingest(clinical, dataset="real", read_as="clinical")
    db.define("real", dataset="real")


def test_lung1_gives_the_ratio_of_r_and_lifelines(db, real_data):
    real_cohort(db, real_data / "lung1/single_gtv_sizes.csv", real_data / "lung1/clinical.csv", "PatientID")
    result = db.survival("real", time="Survival.time", event="deadstatus.event")
    ratio = result.require(result.cox_key("volume", is_adjusted=False), "hazard_ratio")
    assert (ratio.value, ratio.ci_low, ratio.ci_high) == pytest.approx((1.212, 1.081, 1.360), abs=5e-4)
    assert (result.details.n_followed, result.details.n_events) == (90, 79)


def test_forty_kidney_tumours_give_curves_but_no_ratio(db, real_data):
    folder = real_data / "masks/kits19"
    real_cohort(db, folder / "largest_tumour.csv", folder / "clinical.csv", "case_id")
    result = db.survival("real", time="vital_days_after_surgery", event="vital_status")
    assert result.cautions == ["No hazard ratio or log-rank test is given: the analysis needs at least 10 events."]
    patients = pd.read_csv(folder / "largest_tumour.csv").merge(pd.read_csv(folder / "clinical.csv"))
    largest = patients.nlargest(13, "max_diameter_mm")
    expected = SurvfuncRight(largest.vital_days_after_surgery, largest.vital_status == "dead")
    assert result.details.groups[2].curve.survival[1:4] == pytest.approx(expected.surv_prob, abs=1e-4)


def test_a_registrys_curve_has_the_true_values_and_ends_before_the_events_that_it_cannot_show():
    times = np.arange(1.0, 31)
    has_event = (times % 2 == 1) & (times < 26)  # 13 events
    curve = curve_of(stats.SurvivalTimes.of(times, has_event).life_table(), batch_size=5)
    at_events = np.cumprod(1 - 1 / np.arange(30, 10, -2))
    assert curve.times == [0, 9, 19]
    assert curve.survival == [1, at_events[4].round(2), at_events[9].round(2)]
