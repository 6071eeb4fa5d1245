"""`kinetics`, and `analyze` where a member is a lesion or a sum of lesions."""

import numpy as np
import pandas as pd
import pytest

from cohortdb import CohortDB, stats
from cohortdb.analyses.kinetics.follow_up import FollowUp
from cohortdb.errors import FitError, UsageError
from tests.builders import rows, write_text

LN_2 = np.log(2)

# A course of (day, volume, diameter), its outcome, and its rate per day.
COURSES = [
    ([(0, 1, 10), (10, 2, 10)], "grew", LN_2 / 10),
    ([(0, 2, 20), (10, 2, 30), (30, 2, 40)], "unchanged", 0),
    ([(0, 99, 20), (30, None, 10)], "shrank", -LN_2 / 10),
    ([(0, 1, None), (0, 4, None), (10, 4, None), (None, 50, None)], "grew", LN_2 / 10),
    ([(0, 1, None), (5, 0, None), (10, 2, None)], "grew", LN_2 / 10),
    ([(0, 1, None), (10, 2, None), (20, 0, None), (30, None, None)], "vanished", LN_2 / 10),
    ([(0, 1, 10), (None, None, 0)], "vanished", np.nan),
    ([(0, 1, None), (10, None, 20)], "not_comparable", np.nan),
    ([(0, 1, None), (0, 2, None)], "not_comparable", np.nan),
    ([(None, 1, None), (None, 2, None)], "not_comparable", np.nan),
    ([(0, 1, 10)], "no_later_scan", np.nan),
]


def test_each_course_has_one_outcome_and_one_way_of_measuring():
    scans, outcomes, rates = zip(*COURSES, strict=True)
    fields = ("day", "volume_cm3", "diameter_mm")
    courses = [[dict(zip(fields, scan, strict=True)) for scan in course] for course in scans]
    follow_up = FollowUp(pd.DataFrame({"course": courses, "pseudonym": "P-1"}))
    assert follow_up.outcomes == list(outcomes)
    assert follow_up.rates_per_day == pytest.approx(rates, nan_ok=True)
    assert follow_up.n_rates_from_diameters == 1
    assert sum(lesion.has_come_back for lesion in follow_up.lesions) == 1
    assert follow_up.n_vanished_without_rate == 1


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Twenty patients with three alike lesions, each of which halves its volume in 100 days. One vanishes."""
    random = np.random.default_rng(0)
    lines = ["patient,lesion,day,diameter_mm,volume_cm3"]
    for patient in range(20):
        typical_mm = random.uniform(10, 40)
        for lesion in "abc":
            diameter_mm = typical_mm * random.uniform(0.9, 1.1)
            volume_cm3 = 0.5 * (diameter_mm / 10) ** 2.5 * random.uniform(0.8, 1.2)
            for day in (0, 100, 200):
                share = 0 if (patient, lesion) == (0, "a") and day else 2 ** (-day / 100)
                lines.append(f"PAT-{patient},{lesion},{day},{diameter_mm * share ** (1 / 3)},{volume_cm3 * share}")
    folder = tmp_path_factory.mktemp("lesions")
    (folder / "sizes.csv").write_text("\n".join(lines))
    db = CohortDB(folder / "cohort.duckdb")
    roles = {name: name for name in lines[0].split(",")}
    db.ingest(folder / "sizes.csv", dataset="mets", read_as="sizes", column=roles)
    db.define("lesions", dataset="mets", unit="lesion")
    db.define("sums", dataset="mets", unit="total")
    return db


def test_shrinking_lesions_have_a_halving_time(study):
    kinetics = study.kinetics("lesions")
    stored = dict(
        rows(study, "SELECT parameter, value FROM fit_results WHERE quantity = 'kinetics' AND cohort = 'lesions'")
    )
    assert "doubling_time" not in stored
    assert stored["halving_time"] == pytest.approx(100)
    assert stored["alpha"] == pytest.approx(1, abs=1e-3)
    assert (stored["n_shrank"], stored["n_vanished"], stored["n_grew"]) == (59, 1, 0)
    lesions = kinetics.lesions()
    assert lesions.loc[lesions["outcome"] == "vanished", "patient_id"].tolist() == ["PAT-0"]
    assert lesions["doubling_time_days"].dropna().tolist() == pytest.approx([-100] * 59)
    assert "leave out 1 lesion that vanished" in repr(kinetics)


def test_every_interval_allows_for_shared_patients_or_is_withheld(study):
    sizes = study.analyze("lesions")
    members = sizes.cohort.members
    sample = stats.Sample.exact(members["max_diameter_mm"] / 10)
    independent = stats.fit(stats.Weibull, sample).estimates["lambda"]
    # Three nearly equal lesions say little more than one.
    assert sizes.estimate("diameter", "lambda").std_error > 1.5 * independent.std_error
    fits = sizes.fits
    assert "p_value" not in set(fits["parameter"])
    of_the_paper = fits[fits["method"].isin(["histogram", "linear"]) | (fits["variant"] == "paper")]
    assert len(of_the_paper)
    assert of_the_paper[["std_error", "ci_low", "ci_high"]].isna().all(axis=None)
    assert "The 60 lesions belong to 20 patients" in repr(sizes)


def test_sums_have_no_volume_law(study):
    fits = study.analyze("sums", m=2.5).fits
    assert set(fits["quantity"]) == {"diameter", "volume"}
    assert "derived" not in set(fits["method"])
    assert not {"r", "alpha"} & set(study.kinetics("sums").fits["parameter"])
    with pytest.raises(UsageError, match="sums over lesions"):
        study.analyze("lesions", m_from="sums")


def test_the_report_sets_the_measured_r_beside_the_inferred(study):
    table = write_text("sizes.csv", "size_mm,count\n10,90\n20,300\n30,280\n40,150\n60,60\n")
    study.ingest(table, dataset="seer")
    study.define("seer", dataset="seer")
    inferred = study.growth("seer", age=70, tumours=1000).r
    study.kinetics("lesions")
    page = study.report("lesions", "sums", "seer").read_text(encoding="utf-8")
    section = page[page.index("Measured between scans") :]
    assert inferred.interval_text in section[: section.index("</table>")]
    for text in ("Treated lesions do not show natural growth", "kinetics_waterfall", "kinetics_courses", "jackknife"):
        assert text in page
    assert "PAT-" not in page
    with pytest.raises(UsageError, match="registry cohort"):
        study.kinetics("seer")


def test_a_cohort_of_last_scans_cannot_be_followed(study):
    study.define("last", dataset="mets", scan="last")
    with pytest.raises(FitError, match="No member of cohort last has a later scan"):
        study.kinetics("last")


def test_the_mouse_tumours_give_the_check_values(db, real_data):
    roles = {"patient": "ID", "day": "Time", "volume_mm3": "Observation"}
    db.ingest(real_data / "serial/mouse_breast.tsv", dataset="mice", read_as="sizes", column=roles)
    db.define("mice", dataset="mice")
    kinetics = db.kinetics("mice")
    assert kinetics.lesions()["outcome"].tolist() == ["grew"] * 66
    assert kinetics.doubling_time.value == pytest.approx(6.058, abs=5e-4)
    assert kinetics.r.value == pytest.approx(33.25, abs=5e-3)
    alpha = kinetics.alpha
    assert (alpha.value, alpha.ci_low, alpha.ci_high) == pytest.approx((0.489, 0.434, 0.545), abs=5e-4)
