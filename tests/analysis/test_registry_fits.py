import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.special

from cohortdb import CohortDB, CohortDBError, stats
from tests.builders import column, write_cohort, write_text
from tests.stats.test_growth import simulate

UNKNOWN_CODE = 999
RANDOM = np.random.default_rng(0)
SIZES_MM = np.maximum(45 * RANDOM.weibull(1.8, 400_000), 1).round().astype(int)


def weibull(analysis, **which_fit):
    """Give the shape k and the scale λ (cm) of the diameters."""
    return [analysis.estimate("diameter", name, **which_fit).value for name in ("k", "lambda")]


def binned(sizes_mm, width_mm, last_mm=999):
    """Write a table of counts in bins of one width. A bin that starts at `last_mm` has no upper end."""
    bin_numbers = (np.minimum(sizes_mm, last_mm) - 1) // width_mm
    starts_mm, counts = np.unique(bin_numbers * width_mm + 1, return_counts=True)
    ends_mm = pd.Series(starts_mm + width_mm - 1).where(starts_mm < last_mm)
    table = pd.DataFrame({"from_mm": starts_mm, "to_mm": ends_mm, "count": counts})
    return write_text("sizes.csv", table.to_csv(index=False))


def grown_sizes_mm(n_cases):
    """Draw diameters from the growth model at age 70, in whole mm."""
    sizes_mm = 10 * simulate(n_cases).low
    return sizes_mm.round().clip(1).astype(int)


@pytest.mark.parametrize("width_mm", [1, 5])
def test_a_cut_sample_gives_back_its_law(db, width_mm):
    db.ingest(binned(SIZES_MM, width_mm))
    db.define("cut", min_size=15, max_size=70)
    analysis = db.analyze("cut")
    assert weibull(analysis) == pytest.approx([1.8, 4.5], rel=0.012)
    assert "size limits remove" in " ".join(analysis.cautions)


def test_the_over_time_recode_is_truncated_at_each_subsites_limit(db):
    sizes, counts = np.unique(SIZES_MM, return_counts=True)
    lines = ["Primary Site,Tumor Size Over Time Recode (1988+),Count"]
    for site, limit_mm in ((502, 80), (504, 90), (509, 150)):
        codes = np.where(sizes <= limit_mm, sizes, UNKNOWN_CODE)
        lines += [f"{site},{code},{count}" for code, count in zip(codes, counts, strict=True)]
    db.ingest(write_text("t.csv", "\n".join(lines)), cancer="breast")
    db.define("breast", cancer="breast")
    assert weibull(db.analyze("breast")) == pytest.approx([1.8, 4.5], rel=0.004)


def test_coarse_codes_and_special_codes_do_not_bias_a_cut_listing(db):
    sizes = SIZES_MM[:60_000]
    whole_cm = (sizes + RANDOM.uniform(-0.5, 0.5, len(sizes))) // 10
    # The codes 991 to 995 mean "less than 1 cm" to "less than 5 cm", and 996 means "more than 5 cm".
    vague_codes = np.where(sizes < 50, 991 + whole_cm, 996).astype(int)
    codes = sizes.copy()
    codes[::3] = vague_codes[::3]
    codes[::51] = 989  # "989 mm or larger"
    codes[::50] = UNKNOWN_CODE
    listing = pd.DataFrame({"Primary Site": 220, "CS tumor size (2004-2015)": codes})
    db.ingest(write_text("t.csv", listing.to_csv(index=False)), cancer="liver")
    for rules in ({}, {"min_size": 15, "max_size": 70}):
        db.define("liver", cancer="liver", **rules)
        assert weibull(db.analyze("liver")) == pytest.approx([1.8, 4.5], rel=0.025)


def test_a_given_m_turns_diameters_into_volumes(db):
    db.ingest(binned(SIZES_MM, 1))
    db.define("all")
    analysis = db.analyze("all", m=2.2)
    shape, scale = weibull(analysis)
    mean = np.pi / 6 * scale**2.2 * scipy.special.gamma(1 + 2.2 / shape)
    assert mean == pytest.approx(15.9766, rel=0.01)
    assert analysis.estimate("volume", "mean", model="weibull").value == pytest.approx(mean)
    plug_in = analysis.estimate("volume", "mean", model="power_law", variant="plug_in")
    assert plug_in.value == pytest.approx(mean, rel=0.005)
    doses = {"n_fractions": [0, 30], "fraction_gy": 2, "alpha_per_gy": 0.25, "beta_per_gy2": 0.025}
    assert analysis.tcp(clonogens_per_cm3=1e7, **doses) == pytest.approx([0, 0.34663], abs=0.003)


def test_the_real_size_tables(db, real_data):
    for expected in pd.read_csv(real_data / "seer/expected_fits.csv").itertuples():
        name = expected.file.removesuffix(".csv")
        db.ingest(real_data / "seer/size_tables" / expected.file, dataset=name)
        assert db.define(name, dataset=name).n_members == expected.n
        analysis = db.analyze(name)
        # The expected values are those of the plain likelihood. It is the main fit only of the table in 5 mm bins.
        variant = None if name == "nsclc_n2_age_70_74" else "no_heaping"
        assert weibull(analysis, variant=variant) == pytest.approx([expected.k, expected.lambda_cm], rel=1e-3)
        plain_fits = analysis.fits.query("variant == 'no_heaping'") if variant else analysis.fits
        aic = plain_fits.groupby("model").aic.first()
        lognormal_excess = expected.aic_lognormal_minus_weibull
        gamma_excess = expected.aic_gamma_minus_weibull
        assert aic["lognormal"] - aic["weibull"] == pytest.approx(lognormal_excess, abs=0.1)
        assert aic["gamma"] - aic["weibull"] == pytest.approx(gamma_excess, abs=0.1)
        is_lognormal_best = lognormal_excess < min(gamma_excess, 0)
        assert ("lognormal distribution fits" in repr(analysis)) == is_lognormal_best


def test_growth_on_a_real_table(db, real_data):
    db.ingest(real_data / "seer/size_tables/nsclc_n2_age_70_74.csv")
    db.define("n2")
    growth = db.growth("n2", age=70, m=2.2)
    assert round(growth.r.value, 3) == 0.372
    assert round(growth.v_c.value, 1) == 2.0
    simulated = growth.fits.set_index(["method", "parameter"]).sort_index().loc["monte_carlo"]
    margin = 2 * simulated.std_error["r"]
    assert abs(simulated.value["r"] - 0.372) < margin
    assert margin < 0.08
    assert "not the values of Shuryak" in " ".join(growth.cautions)
    assert "values for lung cancer" in repr(growth)
    assert "m = 2.45" in repr(growth)


@pytest.fixture(scope="module")
def by_age_original(tmp_path_factory):
    """Cases drawn from the growth model at 70, and the same sizes at other ages."""
    sizes_mm = grown_sizes_mm(60_000)
    ages = ["55 years", "70 years", "70 years", "71 years", "85+ years"]
    listing = pd.DataFrame({"Age at diagnosis": np.resize(ages, len(sizes_mm)), "Tumor Size": sizes_mm})
    folder = tmp_path_factory.mktemp("by_age")
    db = CohortDB(folder / "cohort.duckdb")
    db.ingest(write_text(folder / "ages.csv", listing.to_csv(index=False)), cancer="nsclc")
    return db.path


@pytest.fixture
def by_age(db, by_age_original):
    shutil.copy(by_age_original, db.path)
    return db


def test_a_spread_of_zero_means_a_constant_m(by_age):
    by_age.ingest(write_cohort("export", 12), dataset="contours")
    by_age.define("contours", dataset="contours")
    by_age.define("seventy", dataset="default", cancer="nsclc", age=70)
    growth = by_age.growth("seventy", m_from="contours", sigma_m=0, extrapolate=True)
    assert "normal_m" not in growth.fits.variant.tolist()

    # The error of the lent m is added to that of r.
    m = by_age.analyze("contours").estimate("volume_law", "m")
    sample = growth.cohort.diameters()
    model = growth.details.model
    rates = [stats.fit_growth(replace(model, m=m.value + z * m.std_error), sample).r for z in (-1, 0, 1)]
    from_m = np.log(rates[2].value / rates[0].value) / 2
    expected = np.hypot(from_m, rates[1].std_error / rates[1].value)
    assert growth.r.std_error / growth.r.value == pytest.approx(expected, rel=0.05)


def test_growth_takes_its_age_from_the_cohort(by_age):
    by_age.define("seventy", cancer="nsclc", age=70)
    growth = by_age.growth("seventy", sigma_m=0.1)
    assert growth.r.value == pytest.approx(0.36, rel=0.12)
    assert growth.v_c.value == pytest.approx(0.6, rel=0.12)
    young, old = growth.details.by_age
    _, predicted_young_cm, observed_young_cm = young
    _, predicted_old_cm, _ = old
    assert predicted_young_cm < 0.8 * predicted_old_cm
    assert observed_young_cm == pytest.approx(predicted_old_cm, rel=0.05)
    tumours = growth.tumours()
    assert tumours.max_diameter_cm.mean() == pytest.approx(observed_young_cm, rel=0.06)
    spheroids_cm3 = np.pi / 6 * tumours.max_diameter_cm * tumours.minor_diameter_cm**2
    assert tumours.volume_cm3.to_numpy() == pytest.approx(spheroids_cm3)
    units = column(by_age, "SELECT unit FROM fit_results WHERE parameter = 'r' AND variant = 'normal_m'")
    assert set(units) == {"cm/year"}
    assert tumours.equals(by_age.growth("seventy").tumours())


@pytest.mark.parametrize(
    ("age", "options", "cause"),
    [
        (None, {"age": 70}, "includes ages 55 and over"),
        ("85+", {}, "includes ages 85 and over"),
        ("55-70", {}, "includes ages 55 to 70"),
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


def test_growth_has_defaults_for_the_lung_and_for_no_other_site(db):
    sizes_mm = grown_sizes_mm(40_000)
    listing = pd.DataFrame({"Primary Site": np.resize(["C34.1", "C64.9"], len(sizes_mm)), "Tumor Size": sizes_mm})
    db.ingest(write_text("cases.csv", listing.to_csv(index=False)))
    db.define("lung", site="C34")
    assert db.growth("lung", age=70, tumours=1000).r.value == pytest.approx(0.36, rel=0.05)

    db.define("kidney", site="C64")
    with pytest.raises(CohortDBError, match="no default incidence curve for site C64"):
        db.growth("kidney", age=70)
    with pytest.raises(CohortDBError, match="no published m for site C64"):
        db.growth("kidney", age=70, b=0.35, c=0.0028)

    db.define("both")
    with pytest.raises(CohortDBError, match="no default incidence curve for several cancers"):
        db.growth("both", age=70)


@pytest.mark.parametrize("cancer", [None, "nsclc"])
def test_an_open_last_bin(db, cancer):
    db.ingest(binned(SIZES_MM, 5, last_mm=51), cancer=cancer)
    db.define("all", cancer=cancer)
    analysis = db.analyze("all", m=2.2)
    assert weibull(analysis) == pytest.approx([1.8, 4.5], rel=0.01)
    assert weibull(analysis, method="histogram") == pytest.approx([1.8, 4.5], rel=0.02)
    assert "plug_in" not in analysis.fits.variant.tolist()
    bars = db.figures("all")["all/diameter_registry"].data[0]
    assert max(bars.y) == pytest.approx(0.179, abs=0.004)


def test_one_absurd_size_does_not_stop_the_fit(db):
    db.ingest(binned(np.r_[SIZES_MM // 2 + 1, 920], 1))
    db.define("all")
    assert weibull(db.analyze("all")) == pytest.approx([1.8, 2.3], rel=0.05)


@pytest.mark.parametrize(("width_mm", "rules"), [(1, {"max_size": 50}), (1, {"min_size": 15}), (10, {})])
def test_growth_is_not_biased_by_a_cut_or_by_coarse_bins(db, width_mm, rules):
    db.ingest(binned(grown_sizes_mm(200_000), width_mm))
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
