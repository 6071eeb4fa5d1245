import shutil

import numpy as np
import pytest
import scipy.stats

from cohortdb import CohortDB, stats
from tests.builders import box, column, rows, write_cohort, write_set, write_text

STALE = "SELECT DISTINCT stale FROM fit_results WHERE cohort = '{}' AND quantity = 'diameter' AND variant IS NULL"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contours")
    db = CohortDB(folder / "cohort.duckdb")
    db.ingest(write_cohort(folder / "export", 60), dataset="contours")
    db.define("all", dataset="contours", single_gtv=True, max_mismatch=0.25)
    return db.path


@pytest.fixture
def db(db, original):
    """Sixty patients and the cohort `all`, in a copy that the test may change."""
    shutil.copy(original, db.path)
    return db


def sizes(db, name, diameter="max_diameter_mm", volume="volume_cm3"):
    """Give a cohort's diameters in cm, and its volumes in cm³."""
    return np.array(rows(db, f"SELECT {diameter} / 10, {volume} FROM cohort_{name}")).T


@pytest.mark.parametrize(
    ("source", "columns"), [("contour", ()), ("ellipsoid", ("ellipsoid_a_mm", "ellipsoid_volume_cm3"))]
)
def test_the_stored_fits_agree_with_scipy_and_closed_forms(db, source, columns):
    db.analyze("all")
    diameters, volumes = sizes(db, "all", *columns)
    headline = (
        "SELECT quantity, method, parameter, value, unit FROM fit_results "
        f"WHERE source = '{source}' AND variant IS NULL"
    )
    stored = {}
    for quantity, method, parameter, value, unit in rows(db, f"{headline} AND model IN ('weibull', 'power_law')"):
        stored[quantity, method, parameter] = (value, unit)
    k, _, scale = scipy.stats.weibull_min.fit(diameters, floc=0)
    k_v, _, scale_v = scipy.stats.weibull_min.fit(volumes, floc=0)
    x = np.log(diameters)
    y = np.log(6 * volumes / np.pi)
    m = x @ y / (x @ x)
    expected = {
        ("diameter", "likelihood", "k"): (k, None),
        ("diameter", "likelihood", "lambda"): (scale, "cm"),
        ("volume", "likelihood", "k"): (k_v, None),
        ("volume", "likelihood", "lambda"): (scale_v, "cm³"),
        ("volume_law", "log", "m"): (m, None),
        ("volume", "derived", "k"): (k / m, None),
        ("volume", "derived", "lambda"): (np.pi / 6 * scale**m, "cm³"),
    }
    for key, (value, unit) in expected.items():
        stored_value, stored_unit = stored[key]
        assert stored_value == pytest.approx(value, rel=3e-4), key
        assert stored_unit == unit, key


def test_with_and_without_the_mismatch_filter(db):
    analysis = db.analyze("all")
    db.define("unfiltered", dataset="contours")
    diameters, _ = sizes(db, "unfiltered")
    k, _, _ = scipy.stats.weibull_min.fit(diameters, floc=0)
    assert analysis.estimate("diameter", "k", variant="unfiltered").value == pytest.approx(k, rel=1e-4)
    assert analysis.estimate("diameter", "k", variant="mismatch_0.25") == analysis.estimate("diameter", "k")
    assert db.cohort("unfiltered").n_members > analysis.cohort.n_members


@pytest.mark.parametrize(
    ("rule", "limited", "other", "cut"),
    [
        ({"max_volume": 30}, "volume", "diameter", stats.Cut(0, 30)),
        ({"min_size": 25}, "diameter", "volume", stats.Cut(2.5, np.inf)),
    ],
)
def test_the_fits_are_told_of_a_cut_on_either_size(db, rule, limited, other, cut):
    db.define("cut", dataset="contours", **rule)
    analysis = db.analyze("cut")
    diameters, volumes = sizes(db, "cut")
    values = {"diameter": diameters, "volume": volumes}
    joint_fit = stats.JointModel(stats.Weibull, values[other], values[limited], cut).fit()
    truncated_fit = stats.fit(stats.Weibull, stats.Sample.exact(values[limited], cut))
    assert analysis.estimate(other, "k").value == pytest.approx(joint_fit.sizes.law.shape, rel=1e-3)
    assert analysis.estimate(limited, "k").value == pytest.approx(truncated_fit.law.shape)


def test_too_few_or_all_alike_give_a_message_and_no_number(cli, db):
    db.ingest([write_set(f"same{n}", f"S{n}") for n in range(12)], dataset="same")
    db.define("few", dataset="contours", where="patient_id < 'PAT-004'")
    db.define("same", dataset="same")
    assert "too few" in cli("analyze few").out
    assert "could not be fitted" in cli("analyze same").out
    assert rows(db, "FROM fit_results WHERE cohort = 'few' AND model != 'empirical' OR method = 'likelihood'") == []
    assert cli("report few same").code == 0


def test_a_fit_is_stale_exactly_when_its_data_changed(db):
    db.ingest(write_text("sizes.csv", "size_mm,count\n10,9\n20,30\n30,28\n40,15\n60,6\n"), dataset="seer")
    db.define("seer", dataset="seer")
    db.analyze("all")
    borrowed = db.analyze("seer", m_from="all")
    sigma = db.analyze("all").estimate("volume_law", "sigma").value
    mean = borrowed.estimate("volume", "mean", model="weibull").value
    mean_without_scatter = borrowed.estimate("volume", "mean", variant="no_scatter").value
    assert mean / mean_without_scatter == pytest.approx(np.exp(sigma**2 / 2))
    db.ingest(write_set("several", "X", {"GTV 1": box(), "GTV 2": box(5)}), dataset="contours")
    assert db.status().stale_cohorts == []
    added = db.ingest(write_cohort("more", 5, first=60), dataset="contours")
    assert column(db, STALE.format("all")) == [True]
    assert column(db, STALE.format("seer")) == [True]
    db.undo(added.import_id)
    assert db.status().stale_cohorts == []
    db.review("exclude", db.cohort("all").members.patient_id.iloc[0], reason="other")
    assert db.status().stale_cohorts == ["all", "seer"]
    db.report()
    assert rows(db, "FROM fit_results WHERE stale") == []


@pytest.mark.parametrize(
    "rules", ["--min-volume 8 --max-volume 25", "--min-size 30 --max-volume 25", "--max-volume 4", "--min-size 50"]
)
def test_a_deep_cut_gives_bounds_or_reasons_and_never_a_wild_value(cli, db, rules):
    cli(f"cohort define cut --dataset contours {rules}")
    assert cli("analyze cut").code == 0
    assert cli("report cut").code == 0
    assert rows(db, "FROM fit_results WHERE std_error > 2.5 * abs(value) OR NOT isfinite(value)") == []
