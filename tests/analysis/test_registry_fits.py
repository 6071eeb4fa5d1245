import numpy as np
import pandas as pd
import pytest
import scipy.special

from cohortdb import CohortDBError
from tests.builders import column, write_text
from tests.stats.test_growth import simulate

RANDOM = np.random.default_rng(0)
SIZES_MM = np.maximum(45 * RANDOM.weibull(1.8, 400_000), 1).round().astype(int)


def weibull(analysis):
    return [analysis.estimate("diameter", name).value for name in ("k", "lambda")]


@pytest.mark.parametrize("width_mm", [1, 5])
def test_a_cut_sample_gives_back_its_law(db, width_mm):
    db.ingest(binned(SIZES_MM, width_mm))
    db.define("cut", min_size=15, max_size=70)
    analysis = db.analyze("cut")
    assert weibull(analysis) == pytest.approx([1.8, 4.5], rel=0.012)
    assert "size limits remove" in " ".join(analysis.cautions)


def test_the_over_time_recode_is_truncated_at_each_subsites_limit(db):
    sizes, counts = np.unique(SIZES_MM, return_counts=True)
    lines = [
        f"{site},{size if size <= limit else 999},{n}"
        for site, limit in ((502, 80), (504, 90), (509, 150))
        for size, n in zip(sizes, counts, strict=True)
    ]
    db.ingest(
        write_text("t.csv", "\n".join(["Primary Site,Tumor Size Over Time Recode (1988+),Count", *lines])),
        cancer="breast",
    )
    db.define("breast", cancer="breast")
    assert weibull(db.analyze("breast")) == pytest.approx([1.8, 4.5], rel=0.004)


def test_coarse_codes_and_special_codes_do_not_bias_a_cut_listing(db):
    sizes = SIZES_MM[:60_000]
    vague = np.where(sizes < 50, 991 + (sizes + RANDOM.uniform(-0.5, 0.5, len(sizes))) // 10, 996).astype(int)
    codes = np.select(
        [np.arange(len(sizes)) % 50 == 0, np.arange(len(sizes)) % 51 == 0, np.arange(len(sizes)) % 3 == 0],
        [999, 989, vague],
        sizes,
    )
    db.ingest(
        write_text(
            "t.csv", pd.DataFrame({"Primary Site": 220, "CS tumor size (2004-2015)": codes}).to_csv(index=False)
        ),
        cancer="liver",
    )
    for rules in ({}, {"min_size": 15, "max_size": 70}):
        db.define("liver", cancer="liver", **rules)
        assert weibull(db.analyze("liver")) == pytest.approx([1.8, 4.5], rel=0.025)


def test_a_given_m_turns_diameters_into_volumes(db):
    db.ingest(binned(SIZES_MM, 1))
    db.define("all")
    analysis = db.analyze("all", m=2.2)
    shape, scale = weibull(analysis)
    mean = np.pi / 6 * scale**2.2 * scipy.special.gamma(1 + 2.2 / shape)
    assert analysis.estimate("volume", "mean").value == pytest.approx(mean) == pytest.approx(15.9766, rel=0.01)
    assert analysis.estimate("volume", "mean", model="power_law", variant="plug_in").value == pytest.approx(
        mean, rel=0.005
    )
    doses = {"n_fractions": [0, 30], "fraction_gy": 2, "alpha_per_gy": 0.25, "beta_per_gy2": 0.025}
    assert analysis.tcp(clonogens_per_cm3=1e7, **doses) == pytest.approx([0, 0.34663], abs=0.003)


def test_the_real_size_tables(db, real_data):
    for each in pd.read_csv(real_data / "seer/expected_fits.csv").itertuples():
        name = each.file.removesuffix(".csv")
        db.ingest(real_data / "seer/size_tables" / each.file, dataset=name)
        assert db.define(name, dataset=name).n_members == each.n
        analysis = db.analyze(name)
        assert weibull(analysis) == pytest.approx([each.k, each.lambda_cm], rel=1e-3)
        aic = analysis.fits.groupby("model").aic.first()
        leads = [each.aic_lognormal_minus_weibull, each.aic_gamma_minus_weibull]
        assert (aic[["lognormal", "gamma"]] - aic["weibull"]).tolist() == pytest.approx(leads, abs=0.1)
        assert ("lognormal law describes" in repr(analysis)) == (leads[0] < min(leads[1], 0))


def test_growth_on_a_real_table(db, real_data):
    db.ingest(real_data / "seer/size_tables/nsclc_n2_age_70_74.csv")
    db.define("n2")
    growth = db.growth("n2", age=70, m=2.2)
    assert (round(growth.r.value, 3), round(growth.v_c.value, 1)) == (0.372, 2.0)
    simulated = growth.fits.set_index(["method", "parameter"]).sort_index().loc["monte_carlo"]
    assert abs(simulated.value["r"] - 0.372) < 2 * simulated.std_error["r"] < 0.08
    assert all(words in repr(growth) for words in ("not Shuryak's table", "values for lung cancer", "m = 2.45"))


@pytest.fixture
def by_age(db):
    """Cases drawn from the growth model at 70, and the same sizes at other ages."""
    sizes_mm = (10 * simulate(60_000).low).round().clip(1)
    ages = ["55 years", "70 years", "70 years", "71 years", "85+ years"]
    listing = pd.DataFrame({"Age at diagnosis": np.resize(ages, len(sizes_mm)), "Tumor Size": sizes_mm.astype(int)})
    db.ingest(write_text("ages.csv", listing.to_csv(index=False)), cancer="nsclc")
    return db


def test_growth_takes_its_age_from_the_cohort(by_age):
    by_age.define("seventy", cancer="nsclc", age=70)
    growth = by_age.growth("seventy", sigma_m=0.1)
    assert (growth.r.value, growth.v_c.value) == pytest.approx((0.36, 0.6), rel=0.12)
    (_, young, observed), (_, old, _) = growth.details.by_age
    assert young < 0.8 * old
    assert observed == pytest.approx(old, rel=0.05)
    tumours = growth.tumours()
    assert tumours.max_diameter_cm.mean() == pytest.approx(observed, rel=0.06)
    assert tumours.volume_cm3.to_numpy() == pytest.approx(
        np.pi / 6 * tumours.max_diameter_cm * tumours.minor_diameter_cm**2
    )
    assert set(column(by_age, "SELECT unit FROM fit_results WHERE parameter = 'r' AND variant = 'normal_m'")) == {
        "cm/year"
    }
    assert tumours.equals(by_age.growth("seventy").tumours())


@pytest.mark.parametrize(
    ("age", "options", "cause"),
    [
        (None, {"age": 70}, "spans 55 and over"),
        ("85+", {}, "spans 85 and over"),
        ("55-70", {}, "spans"),
        (70, {"age": 60}, "outside"),
        (70, {"alpha": 2}, "between"),
    ],
)
def test_growth_refuses_ages_that_it_cannot_describe(by_age, age, options, cause):
    by_age.define("some", cancer="nsclc", age=age)
    with pytest.raises(CohortDBError, match=cause):
        by_age.growth("some", **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "`b` and `c`"), ({"b": 0.35, "c": 0.0028}, "`m`"), ({"b": 0.35, "c": 0.0028, "m": 2.3}, "`age`")],
)
def test_growth_asks_for_what_has_no_default(db, options, cause):
    db.ingest(binned(SIZES_MM, 5), cancer="liver")
    db.define("liver", cancer="liver")
    with pytest.raises(CohortDBError, match=cause):
        db.growth("liver", **options)


def binned(sizes_mm, width_mm, last_mm=999):
    first, counts = np.unique((np.minimum(sizes_mm, last_mm) - 1) // width_mm * width_mm + 1, return_counts=True)
    ends = pd.Series(first + width_mm - 1).where(first < last_mm)
    return write_text("sizes.csv", pd.DataFrame({"from_mm": first, "to_mm": ends, "count": counts}).to_csv(index=False))


@pytest.mark.parametrize("cancer", [None, "nsclc"])
def test_an_open_last_bin(db, cancer):
    db.ingest(binned(SIZES_MM, 5, last_mm=51), cancer=cancer)
    db.define("all", cancer=cancer)
    analysis = db.analyze("all", m=2.2)
    papers = [analysis.estimate("diameter", name, method="histogram").value for name in ("k", "lambda")]
    assert (weibull(analysis), papers) == (pytest.approx([1.8, 4.5], rel=0.01), pytest.approx([1.8, 4.5], rel=0.02))
    assert "plug_in" not in analysis.fits.variant.tolist()
    assert max(db.figures("all")["all/diameter_registry"].data[0].y) == pytest.approx(0.179, abs=0.004)


def test_one_absurd_size_does_not_stop_the_fit(db):
    db.ingest(binned(np.r_[SIZES_MM // 2 + 1, 920], 1))
    db.define("all")
    assert weibull(db.analyze("all")) == pytest.approx([1.8, 2.3], rel=0.05)


@pytest.mark.parametrize(("width_mm", "rules"), [(1, {"max_size": 50}), (1, {"min_size": 15}), (10, {})])
def test_growth_is_not_biased_by_a_cut_or_by_coarse_bins(db, width_mm, rules):
    db.ingest(binned((10 * simulate(200_000).low).round().clip(1).astype(int), width_mm))
    db.define("some", **rules)
    growth = db.growth("some", age=70)
    assert growth.r.value == pytest.approx(0.36, rel=0.03)
    assert "poorly" not in repr(growth)


@pytest.mark.parametrize(
    "text", ["size_mm,count\n1,50\n", "from_mm,to_mm,count\n1,,50\n", "from_mm,to_mm,count\n1,5,2\n6,,50\n"]
)
def test_a_table_that_determines_nothing_still_gets_a_report(db, text):
    db.ingest(write_text("sizes.csv", text))
    db.define("all")
    assert "could not be fitted" in db.report().read_text(encoding="utf-8")
