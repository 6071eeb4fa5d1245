import io
import os
import shutil
import time
from pathlib import Path

import duckdb
import pytest

from cohortdb import CohortDB
from tests.builders import assert_sound, column, contents, ellipsoid, rows, start, write_cohort, write_set, write_text
from tests.dicom.test_finding import write_ct_slice

STUDY = """
[[source]]
path = "export"
dataset = "lung"

[[source]]
path = "clinical.csv"
dataset = "lung"
as = "clinical"

[cohort.paper]
single_gtv = true
where = ["Age >= 18", "patient_id <> 'PAT-009'"]

[[report]]
output = "out/paper.html"
"""
NUMBERS = "SELECT * EXCLUDE (cohort, run_id, stale) FROM fit_results WHERE cohort = '{}' ORDER BY ALL"


@pytest.fixture
def study():
    write_cohort("export/january", 20, SOPInstanceUID="1.2.3", StructureSetDate="20200105")
    lines = [f"PAT-{number:03},{50 + number}\n" for number in range(1, 25)]
    write_text("clinical.csv", "ID,Age\n" + "".join(lines))
    return write_text("study.toml", STUDY)


def traces(text):
    """Name the files beside the database that hold the text. Leave out the study's own inputs."""
    names = []
    for path in Path().rglob("*"):
        is_input = path.parts[0] in ("export", "clinical.csv", "study.toml")
        if path.is_file() and not is_input and text.encode() in path.read_bytes():
            names.append(path.name)
    return names


def outcomes(study_run):
    """Give the outcome of each step of a study."""
    return [outcome for _, _, outcome in study_run.steps]


def file_names(paths):
    return [Path(path).name for path in paths]


def cut_short(path):
    """Give the start of a file, as an interrupted copy would leave it."""
    return Path(path).read_bytes()[:600]


def test_a_study_lives_through_it_all(cli, db, study):
    assert cli("run study.toml").code == 0
    submitted = rows(db, NUMBERS.format("paper"))
    cli("cohort freeze paper submitted")
    assert set(outcomes(db.run(study))) == {"unchanged"}

    write_cohort("export/february", 2, first=20)
    write_set(
        "export/february/PAT-001/edited",
        "PAT-001",
        {"GTV": ellipsoid()},
        SOPInstanceUID="1.2.3",
        StructureSetDate="20200201",
    )
    write_set("export/february/PAT-002/replan", "PAT-002", {"GTV": ellipsoid((20, 20, 20))}, StudyDate="20200301")
    write_ct_slice("export/february/PAT-002/scan/slice")
    Path("export/february/PAT-002/broken.dcm").write_bytes(cut_short("export/february/PAT-002/replan"))
    assert cli("run study.toml").code == 1
    assert cli("run study.toml").code == 0  # the broken file is not new any more
    cli("review exclude PAT-003 --reason contour_error --note 'a copy of PAT-002'")
    changes = db.diff("paper", "submitted").frame[["patient_id", "change", "cause"]]
    assert list(changes.itertuples(index=False, name=None)) == [
        ("PAT-021", "came", "new patient"),
        ("PAT-022", "came", "new patient"),
        ("PAT-001", "changed", "new contour"),
        ("PAT-003", "left", "review"),
    ]
    assert cli("analyze paper@submitted").code == 0
    assert cli("report paper@submitted paper").code == 0
    assert rows(db, NUMBERS.format("paper@submitted")) == submitted
    assert rows(db, NUMBERS.format("paper")) != submitted

    forgotten = db.forget("PAT-002")
    assert forgotten.stale_cohorts == ["paper", "paper@submitted"]
    assert file_names(forgotten.reports) == ["paper.html", "report.html"]
    assert db.cohort("paper").n_members == 19
    assert db.cohort("paper@submitted").n_members == 18

    shutil.copytree("export/february/PAT-002", "export/march/unnamed")
    write_set("export/march/unnamed/new", "PAT-002", {"GTV": ellipsoid((25, 20, 20))}, StudyDate="20200401")
    write_cohort("export/march", 1, first=22)
    clinical = Path("clinical.csv")
    clinical.write_text(clinical.read_text() + "PAT-030,40\n")
    db.run(study)
    assert db.cohort("paper").n_members == 20
    assert traces("PAT-002") == []
    assert traces("unnamed") == []
    assert column(db, "SELECT path FROM source_files WHERE status IN ('other', 'failed')") == []
    assert db.schema().frame.meaning.notna().all()
    assert_sound(db)


def test_forgetting_reaches_conditions_and_tables_and_asks_first(cli, db, study, monkeypatch):
    db.run(study)
    db.ingest(write_text("export/PAT-009 volumes.csv", "ID,ROI,Volume\nPAT-009,GTV,3\nPAT-008,GTV,4\n"), dataset="lung")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert cli("forget PAT-009").code == 1
    assert traces("PAT-009") == ["cohort.duckdb"]
    assert cli("forget PAT-009 --yes").code == 0
    assert traces("PAT-009") == []
    assert column(db, "SELECT count(*) FROM cohort_paper") == [19]
    assert column(db, "SELECT sum(reference_volume_cm3) FROM cohort_paper") == [4]
    if os.name != "nt":
        assert db.path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("moment", ["draft.duckdb", "fresh.duckdb"])
def test_killing_a_forget_loses_nobody(db, study, moment):
    db.run(study)
    before = contents(db)
    process = start("forget", "PAT-005", "--yes")
    while process.poll() is None and not Path("cohort.duckdb.rewrite", moment).exists():
        time.sleep(0.001)
    process.kill()
    process.communicate()
    assert contents(db) == before
    db.forget("PAT-005")
    assert db.cohort("paper").n_members == 18
    assert traces("PAT-005") == []
    assert file_names(db.forget("PAT-006").reports) == ["paper.html"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("single_gtv", "singel_gtv", "cohort.paper.singel_gtv: There is no such key. Did you mean 'single_gtv'?"),
        ("single_gtv = true", "max_volume = 'ten'", "cohort.paper.max_volume: Input should be a valid number"),
        ("single_gtv = true", "max_mismatch = 35", "cohort.paper: max_mismatch is a fraction"),
        (
            "single_gtv = true",
            "dataset = 'lng'",
            "cohort.paper.dataset: There is no dataset 'lng'. Did you mean 'lung'?",
        ),
        ("Age >= 18", "volume_cm3 < 3", "cohort.paper.where: A where on volume_cm3"),
        ('path = "export"', 'path = "exprot"', "source 1: "),
        ('path = "export"', "", "source 1.path: This key is required."),
        ("[[report]]", "[report]", "report: Write [[report]]"),
        ("[[report]]", "[[reports]]", "Did you mean 'report'?"),
        (
            "[[report]]",
            "[analyze.paper]\nm_from = 'papr'\n[[report]]",
            "analyze.paper.m_from: There is no cohort 'papr'",
        ),
        ("[[report]]", "[names.lung]\ngtv = '('\n[[report]]", "names.lung: '(' is not a regular expression"),
        ('"export"', '"C:\\Users"', "not valid TOML"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(cli, study, old, new, message):
    write_text("study.toml", STUDY.replace(old, new))
    outcome = cli("run study.toml")
    assert outcome.code == 1, outcome.err
    assert message in outcome.err
    assert not Path("cohort.duckdb").exists()


def test_a_cohort_that_fails_is_not_reported_with_its_old_rules(db, study):
    db.run(study)
    write_text("study.toml", STUDY.replace("Age >= 18", "Weight > 3"))
    result = db.run(study)
    assert outcomes(result) == ["failed", "skipped", "skipped"]
    assert result.ok is False
    assert result.reports == []


def test_the_demo_repeats_the_paper(cli, demo):
    first = CohortDB(demo / "cohort.duckdb")
    quantities = column(first, "SELECT quantity FROM fit_results")
    assert set(quantities) == {"diameter", "volume", "volume_law", "minor_axes", "growth", "kinetics"}
    # The demo draws liver sizes from a Weibull distribution with k = 1.6 and λ = 6.5 cm.
    liver = (
        "SELECT value FROM fit_results WHERE cohort = 'liver' AND model = 'weibull' "
        "AND method = 'likelihood' AND variant IS NULL AND parameter IN ('k', 'lambda') ORDER BY parameter"
    )
    assert column(first, liver) == pytest.approx([1.6, 6.5], rel=0.03)
    assert "not empty" in cli("demo", demo).err


def test_a_file_that_failed_in_other_words_is_no_new_failure(cli, db, study):
    broken = write_set("export/broken")
    broken.write_bytes(cut_short(broken))
    assert cli("run study.toml").code == 1
    with duckdb.connect(db.path) as connection:
        connection.execute("UPDATE sightings SET reason = 'it is cut short' WHERE kind = 'failed'")
    assert cli("run study.toml").code == 0
    assert "incomplete" in column(db, "SELECT reason FROM source_files WHERE status = 'failed'")[0]


def test_a_forgotten_patient_does_not_come_back_by_way_of_a_path(db):
    for name in ("MRN1001", "MRN1002"):
        write_set(f"export/{name}/RS", "Anonymous", SeriesDescription=name)
    write_text("export/MRN1001/dvh.txt", "Patient ID : MRN1001\nStructure: GTV\nVolume [cc]: 4\n")
    db.ingest("export/MRN1001/RS")
    db.ingest("export", dataset="dogs", id_from="folder")
    db.forget("MRN1001")
    write_set("export/MRN1001/new", "A7")
    db.ingest("export", dataset="dogs")
    assert column(db, "SELECT patient_id FROM patients") == ["MRN1002"]
    assert traces("MRN1001") == []


def test_forgetting_spares_the_failures_of_others_and_reaches_someone_undone(db):
    write_cohort("export/january", 1)
    broken = write_set("export/february/other/RS")
    broken.write_bytes(cut_short(broken))
    write_cohort("export/february", 1, first=1)
    db.ingest("export")
    db.forget("PAT-002")
    assert len(db.ingest("export").failures) == 1
    assert len(db.status().failed_files.rows) == 1
    db.review("exclude", "PAT-001", reason="Mrs Smith withdrew")
    db.undo(1)
    db.forget("PAT-001")
    assert traces("Smith") == []
    assert traces("PAT-001") == []


def test_the_study_file_alone_sets_the_name_rules(db, study):
    db.run(study)
    db.names("lung", not_gtv="GTV")
    assert db.run(study).steps[0] == ("names", "lung", "done")
    assert db.cohort("paper").n_members == 19
