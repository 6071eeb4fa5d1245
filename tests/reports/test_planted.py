"""IDs, dates, free text and small counts are planted wherever they could enter. None may reach the page or a file."""

import csv
import io
import re

import numpy as np
import pytest

from cohortdb import CohortDB
from cohortdb.reporting import files
from tests.analysis.test_registry_fits import grown_sizes_mm
from tests.builders import ellipsoid, write_set, write_text
from tests.reports import pages
from tests.reports.test_privacy import SMALL_COUNTS, assert_no_small_count_in_stages

N_PATIENTS = 14
SECRETS = (
    *("ZQPAT", "zq_folder", "Zqsmith", "Zqjones", "zqlabel", "Zqreviewer", "zqnote", "zqrare", "zqremark", "zqpet"),
    *("zqcounty", "987654321", "4703", "4711", "88776655", "99000"),
    *("2004-03-", "200403", "2004, 3", "15.03.2004", "1961-02-", "2004.2"),
)
"""Letter case is ignored. 2004.2 is the day of the first scan, as a fraction of the year."""


def plant_in_contours(db, folder):
    clinical = ["patient,Biobank,Seen,Stage,Remark,Age,Days,Status"]
    for n in range(N_PATIENTS):
        patient = f"ZQPAT{88776655 + n}"
        for scan, date in enumerate((f"200403{10 + n}", f"200409{10 + n}")):
            diameters = np.array([24 + 2.1 * n, 20 + 1.3 * n, 16 + n]) * (1 + scan * (0.1 + n / 70))
            name = "GTV Zqsmith" if n == 0 else "GTV"
            write_set(
                folder / f"zq_folder/{patient}/{scan}.dcm",
                patient,
                {name: ellipsoid(diameters, spacing=4)},
                StudyDate=date,
                PatientName="Zqjones^Ann",
                PatientBirthDate="19610203",
                SOPInstanceUID=f"1.2.987654321.{n}.{scan}",
                StructureSetLabel=f"zqlabel{n}",
                PatientSpeciesDescription="Zqpet" if n == 0 else "Human",
            )
        stage = "zqrare" if n == 0 else ("I", "III")[n % 2]
        remark = "zqremark 15.03.2004" if n < 2 else "fine"
        status = "zqrare" if n == 0 else ("dead", "dead", "alive")[n % 3]
        days = 100 + 37 * (n * 5 % N_PATIENTS)
        clinical.append(f"{patient},{4701 + n},2004-03-{10 + n},{stage},{remark},{50 + n // 2},{days},{status}")
    db.ingest(folder / "zq_folder", dataset="clinic")
    db.ingest(write_text(folder / "zq_folder.csv", "\n".join(clinical)), dataset="clinic", read_as="clinical")
    db.review("accept", "ZQPAT88776657", reviewer="Zqreviewer", note="zqnote")
    conditions = [
        "Biobank NOT IN (4703, 4711) OR Stage = 'III' OR Stage = 'I'",
        "Seen <> make_date(2004, 3, 1) AND study_date > DATE '2004-03-01'",
        "Remark NOT LIKE '%Zqjones%' AND source_path LIKE '%zq_folder%' AND patient_id <> 'ZQPAT1'",
    ]
    db.define(
        "clinic",
        dataset="clinic",
        where=conditions,
        species=["human", "zqpet"],
        structure="GTV|Zqsmith",
        set="zqlabel\\d|zqlabel7",
    )
    db.describe("clinic", by="Stage", column=["Age", "Remark", "Status"])
    db.describe("clinic", by="Remark", column=["Stage"])
    db.compare("clinic", by="Stage", adjust="Age")
    db.survival("clinic", time="Days", event="Status=dead")
    db.kinetics("clinic")


def plant_in_registry(db, folder):
    """Of 600 cases, 2 are men, 3 live in a rare county, 1 has no size, and 4 are aged 71 and not 70."""
    lines = ["Patient ID,Sex,Age,Year of diagnosis,Tumor Size Summary (2016+),Area,Survival months,Vital status"]
    for n, size_mm in enumerate(np.random.default_rng(0).permutation(grown_sizes_mm(20_000))[:600]):
        sex = "Male" if n < 2 else "Female"
        area = "zqcounty" if 2 <= n < 5 else ("north", "south")[n % 2]
        size = 999 if n == 5 else size_mm
        age = 71 if 6 <= n < 10 else 70
        lines.append(f"{99000001 + n},{sex},{age},2017,{size:03},{area},{1 + n % 60},{('Dead', 'Alive')[n % 3 == 0]}")
    db.ingest(write_text(folder / "cases.csv", "\n".join(lines)), dataset="registry")
    db.define("cases", dataset="registry")
    db.define("women", dataset="registry", sex="female", age=70, where="Area <> 'zqcounty'")
    db.analyze("cases", m=2.3)
    db.describe("cases", by="Area", column=["sex"])
    db.describe("cases", by="sex", column=["Area"])
    db.compare("cases", by="Area")
    db.survival("cases", time="Survival months", event="Vital status=Dead")
    db.growth("women", m=2.3, tumours=1000)


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    """The page and each file, by name. Each figure's file is drawn from its data alone, so those stand in for it."""
    folder = tmp_path_factory.mktemp("planted")
    db = CohortDB(folder / "cohort.duckdb")
    plant_in_contours(db, folder)
    plant_in_registry(db, folder)
    db.freeze("clinic", "v1")

    def figures_as_text(figures):
        return [(f"{figure.name}.txt", repr(figure).encode()) for figure in figures]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "figure_files", figures_as_text)
        page = db.report("clinic", "clinic@v1", "cases", "women", output=folder / "report.html", files=folder / "files")
    return {"page": pages.own_part(page)} | {path.name: path.read_text("utf-8-sig") for path in folder.glob("files/*")}


def test_nothing_that_identifies_is_in_the_page_or_in_a_file(texts):
    assert {"methods.txt", "clinic_data.csv", "cases_flow_diagram.svg"} <= texts.keys()
    assert "Stage = 'III'" in pages.text_of(texts["page"])
    found = []
    for name, written in texts.items():
        text = written.casefold()
        for secret in SECRETS:
            # A number must start there, since the same digits occur by chance in hashes, drawings and estimates.
            start = r"(?<![\w.+/])" if secret[0].isdigit() else ""
            if secret.casefold() in text and re.search(start + re.escape(secret.casefold()), text):
                found.append((name, secret))
    assert found == []


def test_no_small_count_of_the_registry_is_in_the_page_or_in_a_file(texts):
    *_, of_cases, of_women = pages.attritions(texts["page"])
    assert_no_small_count_in_stages(of_cases + of_women)
    assert "cases_data.csv" not in texts
    counts = []
    for name, text in texts.items():
        if not name.startswith(("cases", "women", "overview_registry")):
            continue
        if name.endswith("flow_diagram.svg"):
            found = re.findall(r"([\d,]+)(?: registry| case| excluded|\))", pages.text_of(text))
            counts += [int(number.replace(",", "")) for number in found]
        elif name.endswith(".csv"):
            counts += counts_in_table(text)
    assert len(counts) > 20
    # Multiples of 5 leave no small count to any subtraction.
    assert not set(counts) & SMALL_COUNTS
    assert {count % 5 for count in counts} == {0}


def counts_in_table(text):
    """Give the whole numbers in a CSV file's columns of counts, and in Table 1's rows of counts."""
    headings, *rows = csv.reader(io.StringIO(text))
    counts = []
    for row in rows:
        is_row_of_counts = row[0] == "N" or ": " in row[0]
        for heading, cell in zip(headings, row, strict=True):
            is_count = heading in ("N", "Events", "Size unknown", "Used") or (is_row_of_counts and "%" not in heading)
            if is_count and cell.isdigit():
                counts.append(int(cell))
    return counts
