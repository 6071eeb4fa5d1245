"""`compare`, on measured tumours and on registries."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats

from cohortdb import CohortDB, CohortDBError
from cohortdb.cohorts.variables import Variable
from cohortdb.errors import FitError, UsageError
from cohortdb.fitting.covariates import design_of
from tests.builders import rows, write_text
from tests.reports import pages

N_PATIENTS = 30
N_FOLLOWED = 20


def interval(estimate):
    return [estimate.value, estimate.ci_low, estimate.ci_high]


def geometric_mean_ratio(sizes, references):
    return pytest.approx(scipy_stats.gmean(sizes) / scipy_stats.gmean(references), rel=1e-6)


def test_a_design_counts_unknowns_and_refuses_terms_that_add_nothing():
    stage = Variable.of("stage", pd.Series(["T10", "T2", "Unknown", "T2", "T1", "T1"]))
    age = Variable.of("age", pd.Series([50, 60, None, None, 70, 72]))
    is_wanted = [True, True, True, True, True, False]
    design = design_of([stage], is_wanted, [1, 1, 7, 3, 1, 1])
    assert [term.name for term in design.terms] == ["stage=T2", "stage=T10"]
    assert design.matrix.tolist() == [[0, 1], [1, 0], [1, 0], [0, 0]]
    assert design_of([stage, age], [True] * 6, [1, 1, 7, 3, 1, 1]).n_unknown == {"stage": 7, "age": 3}
    with pytest.raises(FitError, match="age is determined by stage"):
        design_of([stage, age], is_wanted, [1] * 6)
    with pytest.raises(FitError, match="same value"):
        design_of([stage], [False, True, False, True, False, False], [1] * 6)
    with pytest.raises(UsageError, match="named twice"):
        design_of([age, age], is_wanted, [1] * 6)


def test_lung1_gives_the_ratios_of_statsmodels(db, real_data):
    db.ingest(real_data / "lung1/single_gtv_sizes.csv", read_as="sizes", dataset="lung1")
    db.ingest(real_data / "lung1/clinical.csv", read_as="clinical", dataset="lung1")
    db.define("lung1")
    db.compare("lung1", by="overall.stage")
    db.compare("lung1", by="gender")
    db.compare("lung1", by="gender", adjust="age")
    expected = {
        ("volume", "Overall.Stage=II", 90): [2.156, 0.758, 6.13],
        ("diameter", "Overall.Stage=II", 90): [1.391, 0.960, 2.018],
        ("volume", "Overall.Stage=IIIb", 90): [3.483, 1.765, 6.873],
        ("diameter", "Overall.Stage=IIIb", 90): [1.752, 1.422, 2.159],
        ("volume", "gender=male", 90): [0.830, 0.364, 1.889],
        ("diameter", "gender=male", 90): [0.936, 0.700, 1.250],
        ("volume", "gender=male | age", 87): [0.638, 0.279, 1.457],
        ("diameter", "gender=male | age", 87): [0.869, 0.651, 1.160],
    }
    query = """
        SELECT quantity, variant, n, value, ci_low, ci_high FROM fit_results
        WHERE model = 'log_linear' AND method = 'robust' AND parameter = 'ratio' AND source = 'table'
    """
    stored = {tuple(row[:3]): list(row[3:]) for row in rows(db, query)}
    for key, numbers in expected.items():
        assert stored[key] == pytest.approx(numbers, abs=5e-4, rel=2e-4)


@pytest.fixture(scope="module")
def lesions():
    """Two lesions for each patient. Some patients have a second scan, at which one lesion has vanished."""
    random = np.random.default_rng(0)
    first = pd.DataFrame(itertools.product(range(N_PATIENTS), "ab"), columns=["number", "lesion"])
    first["diameter_mm"] = random.lognormal(3, 0.5, N_PATIENTS)[first.number] * np.where(first.lesion == "a", 2, 1)
    later = first[first.number < N_FOLLOWED].assign(day=90)
    later["diameter_mm"] *= random.lognormal(-0.2, 0.05, len(later))
    later.loc[1, "diameter_mm"] = 0
    table = pd.concat([first.assign(day=0), later], ignore_index=True).round(2)
    return table.assign(patient="N" + table.number.astype(str))


@pytest.fixture(scope="module")
def measured(tmp_path_factory, lesions):
    db = CohortDB(tmp_path_factory.mktemp("measured") / "cohort.duckdb")
    db.ingest(lesions.drop(columns="number"), read_as="sizes", dataset="trial")
    patients = pd.DataFrame({"patient": lesions.patient.unique()})
    patients["arm"] = ["Aardvark", "Aardvark", "Unknown", *"BCD" * 9]
    patients["grade"] = np.arange(N_PATIENTS) // 10
    db.ingest(patients, read_as="clinical", dataset="trial")
    db.define("first", dataset="trial", unit="lesion")
    db.define("last", dataset="trial", unit="lesion", scan="last")
    db.define("largest", dataset="trial")
    return db


def test_a_thin_group_is_counted_but_is_neither_the_reference_nor_named_in_a_report(measured, lesions):
    result = measured.compare("first", by="arm")
    first = lesions.query("day == 0 and number >= 3")
    of_arm = [first.diameter_mm[first.number % 3 == arm] for arm in range(3)]
    assert result.ratio("C").value == geometric_mean_ratio(of_arm[1], of_arm[0])
    table = next(iter(result.tables()))
    assert table.column("Arm") == ["Aardvark", "B", "C", "D", "Unknown", "Overall"]
    assert table.column("N")[:5] == [4, 18, 18, 18, 2]
    # A patient's two lesions are in a fixed ratio, so together they say no more than one.
    assert result.ratio("C").std_error == pytest.approx(
        measured.compare("largest", by="arm").ratio("C").std_error, 0.07
    )

    graded = measured.compare("first", by="grade")
    assert graded.ratio().value == pytest.approx(np.sqrt(graded.ratio("2").value))  # for three equal groups
    measured.compare("first", "last")
    page = pages.own_part(measured.report("first"))
    assert "Aardvark" not in page
    for text in ("Comparison by Arm", "Diameter by grade", "Bland-Altman plot of diameter", "clustered by patient"):
        assert text in page


def test_scans_are_paired_by_lesion_and_a_lone_scan_is_no_pair(measured, lesions):
    result = measured.compare("first", "last")
    both = lesions.pivot(index=["number", "lesion"], columns="day", values="diameter_mm")
    both = both[both[90] > 0]
    assert result.ratio().value == geometric_mean_ratio(both[90], both[0])
    logs = np.log(both[90] / both[0])
    assert result.limits_of_agreement() == pytest.approx(
        np.exp(scipy_stats.norm.interval(0.95, logs.mean(), logs.std()))
    )
    assert set(zip(result.fits.method, result.fits.variant, result.fits.n, strict=True)) == {
        ("paired", "cohort=last", 39)
    }
    assert list(result.tables())[-1].rows == [
        ["In first, not paired", 1],
        ["The same measurement in both", 20],
    ]
    with pytest.raises(UsageError, match="its own control"):
        measured.compare("first", "last", adjust="grade")


def test_shared_members_are_not_independent_and_limits_become_common(measured, lesions):
    nested = measured.compare("first", "largest")
    assert nested.ratio().value == pytest.approx(np.sqrt(2), rel=1e-3)
    assert nested.ratio().std_error < 0.001  # within each patient the ratio is fixed
    measured.define("small", dataset="trial", unit="lesion", max_size=40, where="grade = 0")
    measured.define("others", dataset="trial", unit="lesion", where="grade > 0")
    result = measured.compare("small", "others")
    within = lesions.query("day == 0 and diameter_mm <= 40")
    assert result.ratio().value == geometric_mean_ratio(
        within.diameter_mm[within.number >= 10], within.diameter_mm[within.number < 10]
    )
    assert "only diameters of up to 40 mm" in str(result)


def test_equal_ids_in_two_datasets_are_one_patient_only_on_evidence(db, lesions):
    largest = lesions.query("day == 0 and lesion == 'a'")[["patient", "diameter_mm"]]
    noise = np.random.default_rng(1).lognormal(0.1, 0.05, N_PATIENTS)
    datasets = {"largest": largest.diameter_mm, "reread": largest.diameter_mm * noise, "elsewhere": 30 * noise**5}
    for name, sizes_mm in datasets.items():
        db.ingest(largest.assign(diameter_mm=sizes_mm), read_as="sizes", dataset=name)
        db.define(name, dataset=name)
    assert db.compare("largest", "reread").ratio().p_value == pytest.approx(
        scipy_stats.ttest_1samp(np.log(noise), 0).pvalue, rel=1e-3
    )
    with pytest.raises(UsageError, match="share 30 patient IDs"):
        db.compare("largest", "elsewhere")
    assert set(db.compare("largest", "elsewhere", other_patients=True).fits.method) == {"robust"}


@pytest.mark.parametrize("options", [{}, {"by": "arm", "other": "last"}, {"other": "first"}])
def test_it_takes_one_column_or_one_other_cohort(measured, options):
    with pytest.raises(UsageError):
        measured.compare("first", **options)


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """Sizes grow by 2% a year, and men's are 1.25 times women's. A few cases lack a size, a grade or company."""
    random = np.random.default_rng(0)
    n_cases = 3000
    years = random.integers(2004, 2016, n_cases)
    is_male = random.random(n_cases) < 0.5
    sizes_mm = random.lognormal(3, 0.5, n_cases) * 1.02 ** (years - 2010) * np.where(is_male, 1.25, 1)
    codes = sizes_mm.round().astype(int)
    codes[100:103] = 999
    cases = pd.DataFrame(
        {
            "Sex": np.where(is_male, "Male", "Female"),
            "Year of diagnosis": years,
            "Primary Site - labeled": "C34.1-Upper lobe, lung",
            "CS tumor size (2004-2015)": [f"{code:03}" for code in codes],
            "Grade": ["Anaplastic"] * 3 + ["Unknown"] * 2 + [*random.choice(["G1", "G2", "G3"], n_cases - 5)],
        }
    )
    folder = tmp_path_factory.mktemp("registry")
    cases.to_csv(folder / "cases.csv", index=False)
    db = CohortDB(folder / "cohort.duckdb")
    db.ingest(folder / "cases.csv", dataset="seer")
    db.define("everyone")
    return db, cases.assign(size_mm=codes).query("size_mm < 999")


def test_a_registry_report_shows_no_small_count(registry):
    db, cases = registry
    trend = db.compare("everyone", by="year", adjust=["sex", "Grade"])
    assert trend.ratio().ci_low < 1.02 < trend.ratio().ci_high
    by_grade = db.compare("everyone", by="Grade", adjust="sex")
    assert next(iter(by_grade.tables())).rows[0][:2] == ["Anaplastic", 3]
    page = pages.own_part(db.report("everyone"))
    assert "Anaplastic" not in page
    n_shown = 0
    for table in pages.inside("table", page):
        for heading, total in (("N", len(cases)), ("Size unknown", 3)):
            counts = pages.counts_in(" ".join(pages.table_cells(f"<table>{table}</table>", heading)))
            n_shown += len(counts)
            assert not {*counts, total - sum(counts)} & {1, 2, 3, 4} or (counts.count(0) == len(counts) and total == 3)
    assert n_shown > 10
    assert not pages.table_cells(page, "Used")


def test_registry_cohorts_must_share_no_case_and_get_one_limit(registry):
    db, cases = registry
    db.define("women", sex="female", max_size=30)
    db.define("men", sex="male")
    result = db.compare("women", "men")
    within = cases.query("size_mm <= 30")
    expected = scipy_stats.gmean(within.size_mm[within.Sex == "Male"]) / scipy_stats.gmean(
        within.size_mm[within.Sex == "Female"]
    )
    assert result.ratio().value == pytest.approx(expected, rel=2e-3)
    assert "only diameters of up to 30 mm" in str(result)
    with pytest.raises(UsageError, match="may share cases"):
        db.compare("everyone", "men")
    db.ingest(pd.DataFrame({"patient": ["A", "B"], "diameter_mm": [20, 30]}), read_as="sizes", dataset="ours")
    db.define("ours", dataset="ours")
    with pytest.raises(UsageError, match="methods of measurement"):
        db.compare("ours", "men")


def test_sites_with_the_same_sizes_do_not_differ_by_the_limits_of_their_recode(db):
    sites = ["C02.1-Border of tongue", "C34.1-Upper lobe, lung"]  # kept up to 70 mm and 150 mm
    codes = [f"{size_mm:03}" for size_mm in range(5, 121)]
    columns = ["Primary Site - labeled", "Tumor Size Over Time Recode (1988+)"]
    cases = pd.DataFrame(itertools.product(sites, codes), columns=columns)
    cases.assign(**{"Year of diagnosis": 2010}).to_csv("cases.csv", index=False)
    db.ingest("cases.csv")
    db.define("both")
    result = db.compare("both", by="site")
    assert result.ratio("C341").value == pytest.approx(1)
    assert list(result.tables())[-1].rows == [["Outside another group's size limit", 50]]


def test_the_reference_group_can_be_chosen_and_the_summary_quotes_the_clearest_difference(db):
    sizes_of_stage = {
        "Distant": [2, 20, 200, 80, 320],
        "Localized": [10, 11, 12, 13, 14],
        "Regional": [20, 22, 24, 26, 28],
        "Unstaged": [30],
    }
    lines = [f"{stage}{size},{size},{stage}" for stage, sizes in sizes_of_stage.items() for size in sizes]
    db.ingest(write_text("sizes.csv", "\n".join(["patient,diameter_mm,Summary stage", *lines])), read_as="sizes")
    db.define("all")
    result = db.compare("all", by="Summary stage", reference="localized")
    assert result.ratio("Regional").value == pytest.approx(2)
    assert result.ratio("Distant").value > 2
    assert "for Regional it is 2.000" in result.findings[0]
    with pytest.raises(FitError, match="reference group needs"):
        db.compare("all", by="Summary stage", reference="Unstaged")
    with pytest.raises(CohortDBError, match="Did you mean 'Summary stage'"):
        db.compare("all", by="stage")
