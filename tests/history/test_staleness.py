"""A stored result is either stale, or what a new database would give."""

import numpy as np
import pytest
import scipy.optimize
import scipy.stats

from tests.builders import column, rows, write_text

DIAMETERS_MM = np.arange(12, 60, 4)


def write_lesions(swapped=()):
    """Each patient has lesions a and b, which grow by a tenth. For some, their names are swapped in the second scan."""
    lines = ["patient,lesion,day,diameter_mm"]
    for number, small_mm in enumerate(DIAMETERS_MM):
        small, large = "ba" if number in swapped else "ab"
        lines += [f"P{number},a,0,{small_mm}", f"P{number},b,0,{2 * small_mm}"]
        lines += [f"P{number},{small},90,{1.1 * small_mm}", f"P{number},{large},90,{2.2 * small_mm}"]
    return write_text("lesions.csv", "\n".join(lines))


def write_tumours(name, m=2.5, n=None):
    lines = ["patient,diameter_mm,volume_cm3,age,overall,dead,free,relapsed"]
    for number, diameter_mm in enumerate(DIAMETERS_MM[:n]):
        volume_cm3 = np.pi / 6 * (diameter_mm / 10) ** m * (1 + number % 2 / 10)
        lines.append(f"{name}{number},{diameter_mm},{volume_cm3},{50 + number % 5},{number % 5},1,{number % 7},1")
    return write_text(f"{name}.csv", "\n".join(lines))


def stale(db, cohort):
    return column(db, f"SELECT DISTINCT stale FROM fit_results WHERE cohort = '{cohort}'")


@pytest.fixture
def with_m(db):
    """The cohort `cases` has taken its m from the cohort `measured`."""
    db.ingest(write_tumours("A"), read_as="sizes", dataset="a")
    db.ingest(write_text("cases.csv", "size_mm,count\n14,20\n23,40\n31,30\n44,10\n"), dataset="registry")
    db.define("measured", dataset="a")
    db.define("cases", dataset="registry")
    db.analyze("cases", m_from="measured")
    assert stale(db, "cases") == [False]
    return db


def test_a_corrected_link_makes_a_paired_comparison_stale(db):
    db.ingest(write_lesions(swapped=[0, 1]), read_as="sizes")
    db.define("first", unit="lesion")
    db.define("last", unit="lesion", scan="last")
    assert db.compare("first", "last").limits_of_agreement()[0] < 1
    db.ingest(write_lesions())
    assert stale(db, "first") == [True]


def test_a_species_that_is_given_later_makes_the_use_of_its_m_stale(with_m):
    with_m.ingest("A.csv", species="canine")
    assert stale(with_m, "cases") == [True]


def test_another_cohort_under_a_dropped_name_makes_results_stale_unless_they_are_frozen(with_m):
    with_m.freeze("cases", "v1")
    with_m.drop("measured")
    with_m.ingest(write_tumours("B", m=2), read_as="sizes", dataset="b")
    with_m.define("measured", dataset="b")
    assert stale(with_m, "cases") == [True]
    assert stale(with_m, "cases@v1") == [False]


def test_a_frozen_comparison_stays_when_the_other_cohort_changes(db):
    db.ingest(write_tumours("A"), read_as="sizes", dataset="a")
    db.ingest(write_tumours("B", n=11), read_as="sizes", dataset="b")
    db.define("a", dataset="a")
    db.define("b", dataset="b")
    db.freeze("a", "v1")
    db.compare("a@v1", "b", adjust="age")
    db.ingest(write_tumours("B"))
    assert stale(db, "a@v1") == [False]


def test_two_kinds_of_survival_are_both_listed(db):
    db.ingest(write_tumours("A"), read_as="sizes")
    db.define("all")
    overall = db.survival("all", time="overall", event="dead").hazard_ratio.value
    free = db.survival("all", time="free", event="relapsed").hazard_ratio.value
    query = "SELECT topic, value FROM fit_results WHERE parameter = 'hazard_ratio' AND quantity = 'diameter' ORDER BY 1"
    assert rows(db, query) == [("free, relapsed", free), ("overall, dead", overall)]


def test_a_limit_on_whole_millimetres_truncates_halfway_to_the_next_size(db):
    sizes_mm = np.ceil(scipy.stats.weibull_min.ppf(np.linspace(0.01, 0.99, 200), 2, scale=20) - 0.5)
    lines = [f"P{number},{size_mm}" for number, size_mm in enumerate(sizes_mm)]
    db.ingest(write_text("sizes.csv", "\n".join(["patient,diameter_mm", *lines])), read_as="sizes")
    db.define("measurable", min_size=10)

    def cost(parameters):
        weibull = scipy.stats.weibull_min(parameters[0], scale=parameters[1])
        return -np.sum(weibull.logpdf(sizes_mm[sizes_mm >= 10]) - weibull.logsf(9.5))

    k, _ = scipy.optimize.minimize(cost, [2, 20], method="Nelder-Mead").x
    assert db.analyze("measurable").estimate("diameter", "k").value == pytest.approx(k, rel=1e-3)
