"""What `analyze` quotes first, and the volume law that one cohort lends to another."""

import numpy as np
import pandas as pd
import pytest

from cohortdb import CohortDB, CohortDBError
from cohortdb.analyses.analyze.own_sizes import share_text
from tests.builders import write_text

DOSE = {"fraction_gy": 2, "alpha_per_gy": 0.25, "beta_per_gy2": 0.025, "clonogens_per_cm3": 1e7}
RANDOM = np.random.default_rng(0)
DIAMETERS_CM = np.linspace(1, 8, 40)
VOLUMES_CM3 = 0.5 * np.pi / 6 * DIAMETERS_CM**3 * np.exp(0.05 * RANDOM.normal(size=40))  # one shape
COUNTS = {"10": 90, "20": 300, "30": 280, "40": 150, "60": 60, "999": 120}


def sizes_table(prefix, diameters_cm, volumes_cm3):
    patients = [f"{prefix}{number}" for number in range(len(diameters_cm))]
    return pd.DataFrame({"patient": patients, "diameter_cm": diameters_cm, "volume_cm3": volumes_cm3})


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("headline")
    db = CohortDB(folder / "cohort.duckdb")
    db.ingest(sizes_table("H", DIAMETERS_CM, VOLUMES_CM3), read_as="sizes", dataset="people", species="human")
    db.ingest(sizes_table("D", DIAMETERS_CM, VOLUMES_CM3), read_as="sizes", dataset="dogs", species="canine")
    lines = ["CS tumor size (2004-2015),Count", *(f"{code},{count}" for code, count in COUNTS.items())]
    db.ingest(write_text(folder / "seer.csv", "\n".join(lines)), dataset="seer", cancer="nsclc")
    for name in ("people", "dogs", "seer"):
        db.define(name, dataset=name)
    db.define("large", dataset="people", min_size=45)
    db.define("few", dataset="people", max_size=16)
    return db


def test_measured_tumours_open_with_their_own_sizes(study):
    sizes = study.analyze("people")
    assert sizes.estimate("diameter", "median").value == pytest.approx(4.5)
    assert sizes.estimate("volume", "mean").value == pytest.approx(VOLUMES_CM3.mean())
    assert sizes.tcp(n_fractions=30, **DOSE) == pytest.approx(np.exp(-1e7 * np.exp(-18) * VOLUMES_CM3).mean())
    lines = str(sizes).splitlines()
    assert lines[1].startswith("The median diameter is 4.500")
    assert len(lines) <= 16
    assert max(map(len, lines)) <= 100
    text = " ".join(sizes.findings)
    assert "twice as long has 8.0 times the volume" in text
    assert "is not the log-log slope. The fitted κ differs clearly from 1" in text
    assert "a coverage of only about 85%" in str(sizes.in_full())


def test_a_cohort_too_small_to_fit_has_a_headline(study):
    sizes = study.analyze("few")
    assert sizes.estimate("diameter", "mean").value == pytest.approx(DIAMETERS_CM[:4].mean())
    assert set(sizes.fits.model) == {"empirical"}


def test_a_registry_borrows_the_law_with_its_prefactor(study):
    sizes = study.analyze("seer", m_from="people")
    assert sizes.estimate("diameter", "unknown_share").value == pytest.approx(0.12)
    assert "unknown for 12%" in " ".join(sizes.findings)
    cubes = np.average([1, 8, 27, 64, 216], weights=list(COUNTS.values())[:-1])
    mean = sizes.estimate("volume", "mean", model="empirical", method="derived")
    assert mean.value == pytest.approx(0.5 * np.pi / 6 * cubes, rel=0.02)
    assert sizes.volumes().mean() == pytest.approx(mean.value)
    control = sizes.tcp_estimate(n_fractions=30, **DOSE)
    assert control.ci_low < sizes.tcp(n_fractions=30, **DOSE) < control.ci_high


@pytest.mark.parametrize(("lender", "reason"), [("dogs", "is canine, and seer is human"), ("large", "93% of the")])
def test_an_unlike_lender_is_refused_unless_asked_for(study, lender, reason):
    for analysis in (study.analyze, study.growth):
        with pytest.raises(CohortDBError, match=f"{reason}.*`extrapolate`"):
            analysis("seer", m_from=lender)
    assert "is extrapolated" in " ".join(study.analyze("seer", m_from=lender, extrapolate=True).cautions)


def test_more_unknown_sizes_make_the_headline_stale(db):
    header = "Year of diagnosis,CS tumor size (2004-2015),Count\n"
    db.ingest(write_text("first.csv", f"{header}2010,20,8\n"), cancer="nsclc")
    db.define("all")
    db.analyze("all")
    db.ingest(write_text("second.csv", f"{header}2011,999,2\n"), cancer="nsclc")
    assert db.status().stale_cohorts == ["all"]


def test_no_small_count_follows_from_a_share(study):
    registry = study.cohort("seer")
    texts = [share_text(registry, n / 50, 50) for n in (0, 1, 4, 8, 12, 47)]
    assert texts == ["none", "fewer than 5 cases", "fewer than 5 cases", "20%", "20%", "nearly all"]


def test_real_volumes_do_not_rest_on_the_weibull(db, real_data):
    db.ingest(real_data / "seer/size_tables/nsclc_resected.csv")
    db.define("resected")
    sizes = db.analyze("resected", m=2.2)
    assert sizes.estimate("volume", "median").value == pytest.approx(np.pi / 6 * 2.605**2.2, rel=1e-3)
    assert sizes.tcp(n_fractions=[25, 30], **DOSE) == pytest.approx([0.0269, 0.4817], abs=1e-4)
    assert sizes.tcp(n_fractions=25, model="weibull", **DOSE) == pytest.approx(0.0651, abs=1e-3)
