"""What `analyze` claims beyond a size limit, and the k that it quotes for a small cohort."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from cohortdb import CohortDBError
from tests.builders import write_text
from tests.stats.test_heaping import SIZES_MM, expected_counts

SHARES = (np.arange(80) + 0.5) / 80
DIAMETERS_CM = scipy.stats.weibull_min(2.2, scale=4).ppf(SHARES)


def ingest_counts(db, counts, dataset):
    table = pd.DataFrame({"size_mm": SIZES_MM, "count": counts.round().astype(int)})
    db.ingest(write_text(f"{dataset}.csv", table[table["count"] > 0].to_csv(index=False)), dataset=dataset)


def ingest_tumours(db, diameters_cm, name):
    scatter = np.exp(0.3 * np.random.default_rng(0).normal(size=len(diameters_cm)))
    table = pd.DataFrame({"diameter_mm": 10 * diameters_cm, "volume_cm3": np.pi / 6 * diameters_cm**2.4 * scatter})
    table.index = [f"{name}{number}" for number in table.index]
    db.ingest(write_text(f"{name}.csv", table.to_csv(index_label="patient_id")), read_as="sizes")


def claims_about_all_tumours(analysis):
    """List the Weibull's rows that speak of more than the members. The paper's histogram fits are its own."""
    fits = analysis.fits.query("model == 'weibull' and method != 'histogram'")
    return fits[(fits.variant != "members_only") | fits.parameter.isin(["mean", "median"])]


def test_a_registrys_fit_stands_or_falls_with_the_removed_cases(db):
    counts = expected_counts(n=100_000)
    ingest_counts(db, counts, "true")
    db.define("true", dataset="true", min_size=10, max_size=50)
    analysis = db.analyze("true")
    assert analysis.estimate("diameter", "k").value == pytest.approx(1.8, rel=0.002)
    assert analysis.estimate("diameter", "rounded_to_10_mm").value == pytest.approx(0.2, abs=0.002)

    counts[:19] = 0
    ingest_counts(db, counts, "none_below")
    db.define("none_below", dataset="none_below", min_size=20)
    assert "could not be checked" in " ".join(db.analyze("none_below").cautions)

    counts[14] = 3
    ingest_counts(db, counts, "three_below")
    db.define("three_below", dataset="three_below", min_size=20)
    analysis = db.analyze("three_below", m=2.2)
    assert claims_about_all_tumours(analysis).empty
    assert "m_equals_k" not in analysis.fits.variant.tolist()
    fitted_percent = 100 * expected_counts(n=1)[:19].sum()
    assert f"predicts {fitted_percent:.0f}% of tumours below" in " ".join(analysis.findings)
    assert analysis.estimate("diameter", "k", variant="members_only").value == pytest.approx(1.8, rel=0.01)
    with pytest.raises(CohortDBError, match="contradict"):
        analysis.estimate("volume", "mean", model="weibull")
    assert "wrong outside the size limits" in db.report("three_below").read_text(encoding="utf-8")


def test_the_real_liver_table_from_20_mm(db, real_data):
    db.ingest(real_data / "seer/size_tables/liver_hcc.csv", cancer="liver")
    db.define("liver", cancer="liver", min_size=20)
    analysis = db.analyze("liver")
    assert claims_about_all_tumours(analysis).empty
    assert "k = " not in repr(analysis)


def test_tumours_beyond_a_limit_make_a_fit_stale_and_can_contradict_it(db):
    ingest_tumours(db, DIAMETERS_CM, "first")
    db.define("small", max_volume=25)
    assert db.analyze("small").estimate("diameter", "k").value == pytest.approx(2.2, rel=0.1)
    ingest_tumours(db, 12 + DIAMETERS_CM, "large")
    assert db.status().stale_cohorts == ["small"]
    ingest_tumours(db, 13 + np.tile(DIAMETERS_CM, 5), "larger")
    db.define("small", max_volume=150)
    analysis = db.analyze("small")
    assert claims_about_all_tumours(analysis).empty
    assert "above the size limit, but the data have clearly more" in " ".join(analysis.findings)


def test_a_small_cohort_quotes_the_corrected_k(db):
    diameters_cm = DIAMETERS_CM[4::8]
    ingest_tumours(db, diameters_cm, "ten")
    db.define("ten")
    analysis = db.analyze("ten")
    plain_k, _, _ = scipy.stats.weibull_min.fit(diameters_cm, floc=0)
    assert analysis.estimate("diameter", "k").value == pytest.approx(plain_k, rel=1e-4)
    k = analysis.estimate("diameter", "k", variant="bias_corrected")
    assert k.value == pytest.approx(plain_k / 1.17, rel=0.01)  # the mean of the ratio, in simulations of ten sizes
    assert f"k = {k}" in " ".join(analysis.findings)
    m = analysis.estimate("volume_law", "m").value
    k_v = analysis.estimate("volume", "k", method="derived", variant="bias_corrected")
    assert k_v.value == pytest.approx(k.value / m)
