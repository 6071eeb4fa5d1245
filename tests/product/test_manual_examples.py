"""The manual's commands, queries and code run, and give the answers that the demo's exports call for."""

import re
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import scipy.optimize
import scipy.stats

from cohortdb import CohortDB
from tests.builders import column, rows, write_text
from tests.product import demo_exports
from tests.product.test_manual import blocks
from tests.reports import pages

MISMATCH_LIMIT = 0.35


@pytest.fixture
def exports(demo):
    shutil.copytree(demo / "exports", "exports")


@pytest.fixture(scope="module")
def demo_db(demo):
    return CohortDB(demo / "cohort.duckdb")


@pytest.fixture(scope="module")
def lung(demo, demo_db):
    """The lung tumours. Only the ellipsoids' volumes come from cohortdb: the geometry tests check those."""
    tumours = demo_exports.read_lung(demo / "exports")
    tumours["mismatch"] = mismatch(demo_db, tumours.volume_cm3)
    return tumours


@pytest.fixture(scope="module")
def lung_members(lung):
    return lung[~lung.has_node & lung.is_one_piece & (lung.mismatch <= MISMATCH_LIMIT)]


@pytest.fixture(scope="module")
def dogs(demo, demo_db):
    tumours = demo_exports.read_dogs(demo / "exports")
    tumours["mismatch"] = mismatch(demo_db, tumours.reference_volume_cm3)
    return tumours


@pytest.fixture(scope="module")
def dog_members(dogs):
    return dogs[(dogs.mismatch <= MISMATCH_LIMIT) & (dogs.reference_volume_cm3 < 10)]


@pytest.fixture(scope="module")
def cases(demo):
    return demo_exports.read_cases(demo / "exports")


def mismatch(db, volumes_cm3):
    """Give each ellipsoid's difference from a volume, as a share of that volume. The index is the patient ID."""
    ellipsoids_cm3 = db.sql("FROM structure_metrics WHERE is_chosen").set_index("patient_id").ellipsoid_volume_cm3
    return (ellipsoids_cm3[volumes_cm3.index] / volumes_cm3 - 1).abs()


def members_of(cases, cancer):
    return cases[cases.is_member & (cases.cancer == cancer)]


def weibull(sizes_mm):
    """Fit the shape k and the scale λ (cm) with SciPy."""
    k, _, scale_cm = scipy.stats.weibull_min.fit(sizes_mm.dropna() / 10, floc=0)
    return [k, scale_cm]


def heaped_weibull(sizes_mm):
    """Fit k and λ (cm) with SciPy to sizes of which some share was rounded to 5 mm, as the demo's are."""
    sizes_mm, counts = np.unique(sizes_mm.dropna(), return_counts=True)

    def cost(parameters):
        k, scale_cm, share = parameters
        law = scipy.stats.weibull_min(k, scale=10 * scale_cm)
        in_1_mm = law.sf(np.where(sizes_mm == 1, 0, sizes_mm - 0.5)) - law.sf(sizes_mm + 0.5)
        in_5_mm = law.sf(np.where(sizes_mm == 5, 0, sizes_mm - 2.5)) - law.sf(sizes_mm + 2.5)
        return -counts @ np.log((1 - share) * in_1_mm + share * in_5_mm * (sizes_mm % 5 == 0))

    return list(scipy.optimize.minimize(cost, [1.6, 3, 0.4], method="Nelder-Mead").x[:2])


# Commands


def run_page(cli, page):
    """Run the commands of a page in order. Give what each one prints, with single spaces, by its arguments."""
    printed = {}
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("cohortdb "):
            arguments = line.removeprefix("cohortdb ")
            outcome = cli(arguments)
            meets_broken_file = "exports/lung " in line
            assert outcome.code == (1 if meets_broken_file else 0), (line, outcome.err)
            assert outcome.out, line
            printed[arguments] = " ".join(outcome.out.split())
    assert printed
    return printed


def starting_with(start, texts):
    """Give the value of the one key that starts in this way."""
    (key,) = [key for key in texts if key.startswith(start)]
    return texts[key]


def printed_weibull(text):
    """Read the shape k and the scale λ (cm) from what `analyze` prints."""
    sentence = re.search(r"diameters gives k = ([\d.]+) \(.*?\), λ = ([\d.]+)", text)
    return [float(number) for number in sentence.groups()]


def reported_members(file_name):
    """Read the number of members of each cohort from a report."""
    page = pages.own_part(Path(file_name))
    return [attrition[-1].n_left for attrition in pages.attritions(page)]


def test_the_readmes_commands(cli, exports, lung_members):
    printed = run_page(cli, "README.md")
    n_members = len(lung_members)
    assert "200 ingested, 1 failed" in starting_with("ingest", printed)
    assert f"{n_members} of 200 patients" in starting_with("cohort define", printed)
    assert printed_weibull(printed["analyze paper"]) == pytest.approx(weibull(lung_members.max_diameter_mm), rel=1e-3)
    count, median_cm3 = starting_with("sql", printed).split()[-2:]
    assert int(count) == n_members
    assert float(median_cm3) == pytest.approx(lung_members.volume_cm3.median(), rel=1e-5)
    assert f"The median volume is {float(median_cm3):#.4g}" in printed["analyze paper"]
    assert reported_members("paper.html") == [n_members]


def test_the_tutorials_commands(cli, db, exports, lung, lung_members, dogs, dog_members, cases):
    printed = run_page(cli, "docs/tutorial.md")

    for line in "".join(blocks("docs/tutorial.md", "text")).splitlines():
        assert " ".join(line.split()) in " ".join(printed.values()), "the tutorial shows other output"
    assert "RS.half-copied.dcm" in printed["status"]
    assert f"GTV-2 node gtv {lung.has_node.sum()} " in printed["names --dataset lung"]
    n_misnamed = (dogs.roi_name == "Meningeom").sum()
    assert f"Meningeom gtv {n_misnamed} " in starting_with("names --dataset canine", printed)

    assert f" {len(lung_members)} of 200 patients" in starting_with("cohort define lung", printed)
    assert f" {len(dog_members)} of 96 patients" in starting_with("cohort define canine", printed)
    assert "SYN-LUNG-003" in lung_members.index
    assert "is in cohort lung" in starting_with("cohort why", printed)
    stage_3 = lung[(lung.Stage == "III") & ~lung.has_node & lung.is_one_piece]
    assert f" {len(stage_3)} of 200 patients" in starting_with("cohort define stage_3", printed)

    assert printed_weibull(printed["analyze lung"]) == pytest.approx(weibull(lung_members.max_diameter_mm), rel=1e-3)
    nsclc = members_of(cases, "nsclc")
    assert f" {len(nsclc):,} of 80,000 cases" in starting_with("cohort define nsclc ", printed)
    nsclc_fit = printed_weibull(starting_with("analyze nsclc", printed))
    assert nsclc_fit == pytest.approx(heaped_weibull(nsclc.size_mm), rel=0.01)
    n_aged_70 = (nsclc.age == 70).sum()
    assert f" {n_aged_70:,} of 80,000 cases" in starting_with("cohort define nsclc_70", printed)
    assert "At age 70" in starting_with("growth", printed)

    n_lung, n_dogs, n_nsclc, n_nsclc_70 = reported_members("study.html")
    assert n_lung == len(lung_members)
    assert n_dogs == len(dog_members)
    # The two registry cohorts share cases, but no small count follows from their exact numbers.
    assert n_nsclc == len(nsclc)
    assert n_nsclc_70 == n_aged_70

    remaining = lung_members.drop(index="SYN-LUNG-003")
    headline = f"lung@submitted had {len(lung_members)} members, and lung has {len(remaining)}."
    assert headline in starting_with("cohort diff", printed)
    assert "study.html" in starting_with("forget", printed)
    frozen = column(db, 'SELECT patient_id FROM "cohort_lung@submitted"')
    assert set(frozen) == set(lung_members.index) - {"SYN-LUNG-002"}


def test_the_aria_pages_commands(cli, db, exports, dogs):
    printed = run_page(cli, "docs/aria.md")
    n_misnamed = (dogs.roi_name == "Meningeom").sum()
    assert f"Meningeom other {n_misnamed} {n_misnamed} likely miss" in starting_with("names", printed)
    assert "96 rows read, 96 matched" in starting_with("ingest exports/canine_volumes.csv", printed)
    members = dogs[(dogs.roi_name == "GTV") & (dogs.mismatch <= MISMATCH_LIMIT)]
    assert f" {len(members)} of 96 patients" in starting_with("cohort define", printed)
    volumes_cm3 = dict(rows(db, "SELECT patient_id, volume_cm3 FROM cohort_eclipse"))
    assert volumes_cm3 == pytest.approx(members.reference_volume_cm3.to_dict())


def test_the_seer_pages_commands(cli, exports, cases):
    printed = run_page(cli, "docs/seer.md")
    n_breast = (cases.cancer == "breast").sum()
    assert f"breast {n_breast:,}," in starting_with("ingest", printed)
    members = members_of(cases, "breast")
    assert f" {len(members):,} of 80,000 cases" in starting_with("cohort define breast", printed)
    assert printed_weibull(printed["analyze breast"]) == pytest.approx(heaped_weibull(members.size_mm), rel=0.01)


def test_the_review_pages_commands(cli, db, demo):
    db.ingest([demo / f"exports/lung/SYN-LUNG-00{number}" for number in range(1, 10)])
    printed = run_page(cli, "docs/review.md")
    assert "SYN-LUNG-005 is excluded" in starting_with("review exclude", printed)
    reviews = rows(db, "SELECT patient_id, review FROM structure_metrics WHERE review IS NOT NULL")
    assert sorted(reviews) == [("SYN-LUNG-004", "accept"), ("SYN-LUNG-007", "accept")]
    chosen = rows(db, "SELECT patient_id, roi_name FROM structure_metrics WHERE 'chosen_in_review' IN flags")
    assert chosen == [("SYN-LUNG-006", "GTV-1")]


def test_the_commands_on_lesions(cli, db, demo):
    shutil.copytree(demo / "exports/brain", "exports/brain")
    printed = run_page(cli, "docs/lesions.md")
    n_lesions = sum(len(pydicom.dcmread(path).StructureSetROISequence) for path in Path("exports").rglob("RS.1.dcm"))
    assert f"{n_lesions} of {n_lesions} lesions, in 20 patients" in starting_with("cohort define metastases", printed)
    assert "20 of 20 patients" in starting_with("cohort define burden", printed)
    assert column(db, "SELECT DISTINCT count(*) FROM lesions GROUP BY lesion_id") == [3]
    assert reported_members("metastases.html") == [n_lesions]


def test_the_commands_on_analyses(cli, db, demo, lung_members):
    shutil.copy(demo / "cohort.duckdb", db.path)
    printed = run_page(cli, "docs/analyses.md")
    assert f" N {len(lung_members)} " in starting_with("describe", printed)
    paired = rows(
        db,
        "SELECT value FROM fit_results WHERE variant = 'cohort=last' AND quantity = 'volume' AND parameter = 'ratio'",
    )
    ratios = """
        SELECT arg_max(volume_cm3, day) / arg_min(volume_cm3, day) FROM lesions
        WHERE dataset = 'synthetic_brain' GROUP BY lesion_id
    """
    assert paired == [(pytest.approx(scipy.stats.gmean(column(db, ratios))),)]


# Queries


@pytest.fixture(scope="module")
def answers(demo_db):
    """The answer to each query of the SQL page, by the comment above the query."""
    answers = {}
    for query in blocks("docs/sql.md", "sql")[0].split(";")[:-1]:
        comment = query.strip().splitlines()[0].removeprefix("-- ")
        answers[comment] = demo_db.sql(query)
    return answers


def test_every_documented_query_has_an_answer(answers):
    assert len(answers) == 12
    for comment, answer in answers.items():
        assert len(answer) > 0, comment


def test_the_query_for_members(answers, lung_members):
    answer = starting_with("The members", answers)
    expected = lung_members.sort_values("volume_cm3", ascending=False)
    assert answer.patient_id.tolist() == expected.index.tolist()
    assert answer.volume_cm3.tolist() == pytest.approx(expected.volume_cm3.tolist())
    assert answer.max_diameter_mm.tolist() == pytest.approx(expected.max_diameter_mm.tolist())


def test_the_query_for_quartiles(answers, lung_members):
    count, quartiles_cm3 = starting_with("Quartiles", answers).iloc[0]
    assert count == len(lung_members)
    assert list(quartiles_cm3) == pytest.approx(np.quantile(lung_members.volume_cm3, [0.25, 0.5, 0.75]))


def test_the_query_by_a_clinical_column(answers, lung_members):
    answer = starting_with("Volume by", answers).set_index("Stage")
    volumes_by_stage = lung_members.groupby("Stage").volume_cm3
    assert answer["count_star()"].to_dict() == volumes_by_stage.size().to_dict()
    assert answer["median(volume_cm3)"].to_dict() == pytest.approx(volumes_by_stage.median().to_dict())


def test_the_queries_for_flags(answers, lung):
    with_gap = lung.index[lung.has_gap].tolist()
    counts = starting_with("How often each flag", answers).set_index("flag")["count_star()"]
    assert counts["gap"] == len(with_gap)
    answer = starting_with("Tumours with a missing slice", answers).sort_values("patient_id")
    assert answer.patient_id.tolist() == with_gap
    assert [Path(path).parent.name for path in answer.source_path] == with_gap


def test_the_query_for_the_mismatch_limit(answers, demo_db, lung, dogs):
    mismatches = [*lung.mismatch.dropna(), *mismatch(demo_db, dogs.volume_cm3).dropna()]
    mismatches.sort(key=lambda value: abs(value - MISMATCH_LIMIT))
    assert starting_with("Tumours nearest", answers).ellipsoid_mismatch.tolist() == pytest.approx(mismatches[:10])


def test_the_query_for_several_gtvs(answers, lung):
    answer = starting_with("Patients with several", answers).query("patient_id.str.contains('LUNG')")
    assert sorted(answer.patient_id) == lung.index[lung.has_node].tolist()
    for names in answer["list(roi_name)"]:
        assert sorted(names) == ["GTV-1", "GTV-2 node"]


def test_the_query_for_the_planning_systems_volumes(answers, dog_members):
    ratios = dog_members.volume_cm3 / dog_members.reference_volume_cm3
    assert starting_with("Measured volumes", answers).iat[0, 0] == pytest.approx(ratios.median())


def test_the_query_for_failed_files(answers):
    answer = starting_with("Files that failed", answers)
    assert [Path(path).name for path in answer.path] == ["RS.half-copied.dcm"]
    assert "incomplete" in answer.reason[0]


@pytest.mark.parametrize("cancer", ["breast", "nsclc"])
def test_the_query_for_size_statuses(answers, cases, cancer):
    answer = starting_with("Registry cases", answers)
    counts = answer[answer.cancer == cancer].set_index("size_status")["sum(n_cases)"]
    codes = cases.code[cases.cancer == cancer]
    assert counts.sum() == len(codes)
    assert counts["unknown"] == (codes == demo_exports.UNKNOWN_CODE).sum()
    assert counts["no_mass"] == (codes == demo_exports.NO_MASS_CODE).sum()


def test_the_query_for_sizes_by_decade(answers, cases):
    members = members_of(cases, "nsclc")
    means_mm = members.size_mm.groupby(members.year // 10 * 10).mean()
    answer = starting_with("Mean recorded size", answers)
    assert answer.decade.tolist() == means_mm.index.tolist()
    assert answer.iloc[:, 1].tolist() == pytest.approx(means_mm.tolist())


def test_the_query_for_fits(answers, lung_members):
    answer = starting_with("The Weibull fits", answers)
    of_lung = answer[(answer.cohort == "lung") & (answer.source == "contour")]
    values = of_lung.set_index("parameter").value
    assert values[["k", "lambda"]].tolist() == pytest.approx(weibull(lung_members.max_diameter_mm), rel=1e-3)
    assert not answer.stale.any()


# Python


def test_documented_python_and_study_file(db, exports):
    exec("\n".join(blocks("docs/python.md", "python")), {})
    db.run(write_text("study.toml", blocks("docs/study-file.md", "toml")[0]))
    assert column(db, "SELECT DISTINCT cohort FROM fit_results ORDER BY 1") == ["nsclc_70", "paper"]
