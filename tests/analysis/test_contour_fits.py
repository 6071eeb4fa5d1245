import numpy as np
import pytest
import scipy.stats

from cohortdb import stats
from tests.builders import box, column, rows, write_cohort, write_set, write_text

STALE = "SELECT DISTINCT stale FROM fit_results WHERE cohort = '{}' AND quantity = 'diameter' AND variant IS NULL"


@pytest.fixture
def db(db):
    db.ingest(write_cohort("export", 60), dataset="contours")
    db.define("all", dataset="contours", single_gtv=True, max_mismatch=0.25)
    return db


def sizes(db, name, diameter="max_diameter_mm", volume="volume_cm3"):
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
    stored = {key[:3]: key[3:] for key in rows(db, f"{headline} AND model IN ('weibull', 'power_law')")}
    (k, _, scale), (k_v, _, scale_v) = (scipy.stats.weibull_min.fit(each, floc=0) for each in (diameters, volumes))
    x, y = np.log(diameters), np.log(6 * volumes / np.pi)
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
    assert {key: stored[key] for key in expected} == {
        key: (pytest.approx(value, rel=3e-4), unit) for key, (value, unit) in expected.items()
    }


def test_with_and_without_the_mismatch_filter(db):
    analysis = db.analyze("all")
    db.define("unfiltered", dataset="contours")
    k = scipy.stats.weibull_min.fit(sizes(db, "unfiltered")[0], floc=0)[0]
    assert analysis.estimate("diameter", "k", variant="unfiltered").value == pytest.approx(k, rel=1e-4)
    assert analysis.estimate("diameter", "k", variant="mismatch_0.25") == analysis.estimate("diameter", "k")
    assert db.cohort("unfiltered").n_members > analysis.cohort.n_members


@pytest.mark.parametrize("rule", [{"max_volume": 30}, {"min_size": 25}])
def test_the_fits_are_told_of_a_cut_on_either_size(db, rule):
    db.define("cut", dataset="contours", **rule)
    analysis, (diameters, volumes) = db.analyze("cut"), sizes(db, "cut")
    quantity, other, pair, cut = ("diameter", "volume", (diameters, volumes), stats.Cut(0, 30))
    if "min_size" in rule:
        quantity, other, pair, cut = other, quantity, pair[::-1], stats.Cut(2.5, np.inf)
    assert analysis.estimate(quantity, "k").value == pytest.approx(
        stats.JointModel(stats.Weibull, *pair, cut).fit().sizes.law.shape, rel=1e-3
    )
    assert analysis.estimate(other, "k").value == pytest.approx(
        stats.fit(stats.Weibull, stats.Sample.exact(pair[1], cut)).law.shape
    )


def test_too_few_or_all_alike_give_a_message_and_no_number(cli, db):
    db.ingest([write_set(f"same{n}", f"S{n}") for n in range(12)], dataset="same")
    db.define("few", dataset="contours", where="patient_id < 'PAT-004'")
    db.define("same", dataset="same")
    assert "too few" in cli("analyze few").out
    assert "could not be fitted" in cli("analyze same").out
    assert rows(db, "FROM fit_results WHERE cohort = 'few' OR method = 'likelihood'") == []
    assert cli("report few same").code == 0


def test_a_fit_is_stale_exactly_when_its_data_changed(db):
    db.ingest(write_text("sizes.csv", "size_mm,count\n10,9\n20,30\n30,28\n40,15\n60,6\n"), dataset="seer")
    db.define("seer", dataset="seer")
    db.analyze("all")
    borrowed = db.analyze("seer", m_from="all")
    sigma = db.analyze("all").estimate("volume_law", "sigma").value
    means = [borrowed.estimate("volume", "mean", variant=variant).value for variant in (None, "no_scatter")]
    assert means[0] / means[1] == pytest.approx(np.exp(sigma**2 / 2))
    db.ingest(write_set("several", "X", {"GTV 1": box(), "GTV 2": box(5)}), dataset="contours")
    assert db.status().stale_cohorts == []
    added = db.ingest(write_cohort("more", 5, first=60), dataset="contours")
    assert (column(db, STALE.format("all")), column(db, STALE.format("seer"))) == ([True], [True])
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
    assert (cli("analyze cut").code, cli("report cut").code) == (0, 0)
    assert rows(db, "FROM fit_results WHERE std_error > 2.5 * abs(value) OR NOT isfinite(value)") == []
