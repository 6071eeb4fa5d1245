"""`report --files`: a manuscript's tables, supplement and folder."""

import csv
import io
import math
import re

import pytest

from cohortdb import CohortDBError
from cohortdb.display import Numbers, Table
from cohortdb.reporting import files
from cohortdb.reporting.figure_files import FiguresUnavailable
from cohortdb.reporting.table_files import csv_text
from cohortdb.stats import Estimate
from tests.builders import write_text

DIAMETERS_MM = [12, 15, 19, 20, 24, 27, 31, 36, 42, 50, 63]


@pytest.fixture(autouse=True)
def without_the_extra(monkeypatch):
    def refuse(figures):
        raise FiguresUnavailable("Install the extra.")

    monkeypatch.setattr(files, "figure_files", refuse)


@pytest.fixture
def study(db, tmp_path):
    """Eleven patients, aged 50 to 60. Six are women."""
    sizes = ["patient,diameter_mm", *(f"ID{n},{size}" for n, size in enumerate(DIAMETERS_MM))]
    clinical = ["patient,age,sex", *(f"ID{n},{50 + n},{('female', 'male')[n % 2]}" for n in range(11))]
    db.ingest(write_text(tmp_path / "sizes.csv", "\n".join(sizes)), read_as="sizes")
    db.ingest(write_text(tmp_path / "clinical.csv", "\n".join(clinical)), read_as="clinical")
    db.define("lung")
    return db


def write(db, folder, **options):
    db.report("lung", output=folder.with_suffix(".html"), files=folder, **options)
    return folder


def records(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def read(path):
    return records(path.read_text("utf-8"))


def test_estimates_and_bounds_are_numbers_and_text_stays_text():
    rows = [
        ["=1+1", Estimate(-1234.5, ci_low=-2000.0, ci_high=-0.25), Numbers("< 0.001", 0.0004)],
        ["B", "reference", ""],
    ]
    first, second = records(csv_text(Table(["Group", "Change (cm³)", "p"], rows)))
    assert first == {
        "Group": "'=1+1",
        "Change (cm³)": "-1234.5",
        "Change (cm³), 95% from": "-2000",
        "Change (cm³), 95% to": "-0.25",
        "Change (cm³), remark": "",
        "p": "0.0004",
    }
    assert (second["Change (cm³)"], second["Change (cm³), remark"]) == ("", "reference")


def test_table_1_needs_no_describe(study, tmp_path):
    folder = write(study, tmp_path / "files")
    row_of = {row[""]: row for row in read(folder / "lung_table_1_medians.csv")}
    assert row_of["N"]["All"] == "11"
    assert row_of["Diameter (cm)"]["All, median"] == "2.7"
    assert row_of["Age"]["All, median"] == "55"
    assert row_of["Sex: female"]["All"] == "6"
    assert (folder / files.MISSING_FIGURES).read_text() == "Install the extra.\n"


def test_the_supplement_keeps_each_patients_values_together_and_is_never_identified(study, tmp_path):
    study.describe("lung", column=["age"])
    folder = write(study, tmp_path / "files", identified=True)
    data = read(folder / "lung_data.csv")
    pairs = sorted((float(row["max_diameter_mm"]), float(row["age"])) for row in data)
    assert pairs == list(zip(DIAMETERS_MM, range(50, 61), strict=True))
    assert [row["Column"] for row in read(folder / "data_dictionary.csv")] == list(data[0])
    assert not [path.name for path in folder.iterdir() if "ID10" in path.read_text("utf-8")]
    (*_, geometric_mean, _) = read(next(folder.glob("lung_*sizes_in_full_median.csv")))
    expected_cm = math.prod(DIAMETERS_MM) ** (1 / 11) / 10
    assert float(geometric_mean["Diameter (cm)"]) == pytest.approx(expected_cm, rel=1e-4)


def test_a_later_run_deletes_only_its_own_outdated_files(study, tmp_path):
    study.compare("lung", by="sex")
    folder = write(study, tmp_path / "files")
    assert list(folder.glob("lung_comparison*"))
    write_text(folder / "draft.txt", "mine")
    study.drop_result("compare", "lung", by="sex")
    write(study, folder)
    listed = {row["File written by cohortdb"] for row in read(folder / files.CONTENTS)}
    assert {path.name for path in folder.iterdir()} == listed | {"draft.txt", files.CONTENTS}
    assert not list(folder.glob("lung_comparison*"))


@pytest.mark.parametrize("name", ["contents.csv", "methods.txt"])
def test_a_file_of_the_users_own_is_not_overwritten(study, tmp_path, name):
    (tmp_path / "files").mkdir()
    own = write_text(tmp_path / "files" / name, "my own")
    with pytest.raises(CohortDBError, match=name):
        write(study, own.parent)
    assert own.read_text() == "my own"


def test_an_edited_file_is_neither_overwritten_nor_deleted(study, tmp_path):
    study.compare("lung", by="sex")
    folder = write(study, tmp_path / "files")
    outdated = write_text(next(folder.glob("lung_comparison*")), "my table")
    study.drop_result("compare", "lung", by="sex")
    write(study, folder)
    assert outdated.read_text() == "my table"
    methods = write_text(folder / "methods.txt", "my words")
    with pytest.raises(CohortDBError, match=r"methods\.txt was edited"):
        write(study, folder)
    assert methods.read_text() == "my words"


def test_a_manuscripts_tables_start_with_table_1_name_the_paper_and_explain_their_brackets(study, tmp_path):
    page = (write(study, tmp_path / "files") / "tables.html").read_text("utf-8")
    captions = re.findall(r"<p>.*?</p>", page)
    assert "Table 1" in captions[0]
    assert "95%" not in captions[0]  # its brackets hold quartiles
    assert all("95%" in caption for caption in captions if "Weibull" in caption)
    assert "Radonic et al." in page
    assert "paper" not in page
