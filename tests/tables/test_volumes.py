"""A planning system's own volumes: reading them, and matching them to contours."""

import pytest
import xlsxwriter

from cohortdb.synthetic.rtstruct import structure_set
from tests.builders import box, column, ellipsoid, rows, save, write_set, write_text
from tests.tables.failures import failure_reason

REFERENCES = "SELECT reference_volume_cm3 FROM structure_metrics WHERE is_chosen ORDER BY patient_id"


@pytest.fixture
def db(db):
    db.ingest(write_set("a", "007", SOPInstanceUID="1.2"), write_set("b", "P2", {"GTV": box(10)}))
    return db


@pytest.mark.parametrize(
    "text",
    [
        "Patient ID,Structure,Volume\n007,GTV,3.9\nP2,GTV,1250.5\n",
        "sep=;\nExport of 1 May\n\nvolume [cm³];ROI Name;PATIENT_ID\n3,9;gtv;7\n;;\n1.250,5;GTV;P2\nTotal\n",
        'PatientID\tStructureId\tVolume (mm3)\n7.0\tGTV\t3900\nP2\tGTV\t"1,250,500"\n',
        "Patient ID;Structure;Volumen [cm3]\n007;GTV;3,9\nP2;GTV;1250,5\n",
        "Code,ROI,Volume [%],Volume [cc]\n007,GTV,100,3.9\nP2,GTV,100,1250.5\nMean,,100,627.2\n",
        "MRN,ROI,Volume\n,,mm³\n007,GTV,3.9e3\nP2,GTV,1250500\n",
        "Patient ID : 007\nStructure: GTV\nVolume [cm³]: 3,9\nPatient ID : P2\nStructure: GTV\nVolume [cc]: 1250,5\n",
    ],
)
def test_a_table_or_a_dvh_export(db, text):
    assert db.ingest(write_text("volumes", text)).failures == []
    assert column(db, REFERENCES) == pytest.approx([3.9, 1250.5])
    assert column(db, "SELECT patient_id FROM structure_metrics WHERE 'reference_differs' IN flags") == ["P2"]


def test_a_workbook(db):
    with xlsxwriter.Workbook("volumes.xlsx") as workbook:
        workbook.add_worksheet("Notes").write(0, 0, "From Eclipse")
        sheet = workbook.add_worksheet()
        sheet.write_row("B3", ["Patient", "Structure", "Volume"])
        sheet.write_row("B4", [7, "GTV", 3.912])
        sheet.write_row("B5", ["P2", "GTV", 0])
    db.ingest("volumes.xlsx")
    assert column(db, REFERENCES) == [3.912, None]


def test_one_stray_cell_far_away_is_refused_quickly(db):
    with xlsxwriter.Workbook("volumes.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "Patient")
        sheet.write(1_000_000, 16_000, "x")
    assert "cells" in failure_reason(db.ingest("volumes.xlsx"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ID;ROI;Volume\n007;GTV;1,250\n", "decimals or thousands"),
        ("ID;ROI;Volume\n007;GTV;1,25\nP2;GTV;1.25\n", "mixes"),
        ("ID,ROI,Volume\n007,GTV,about 4\n", "line 2"),
        ("ID,ROI,Volume\n007,GTV,3,9\n", "line 2"),
        ("ID,ROI,Volume\n,GTV,4\n", "no patient"),
        ("ID,ROI,Volume,Volume cc\n007,GTV,4,5\n", "more than one"),
        ("ID,ROI,Volume [%]\n007,GTV,40\n", "percent"),
        ("ID,ROI,Volume\n,,%\n007,GTV,40\n", "percent"),
        ("ID,ROI,Size\n007,GTV,4\n", "no header"),
    ],
)
def test_what_is_unclear_is_refused(db, text, cause):
    assert cause in failure_reason(db.ingest(write_text("volumes.csv", text), read_as="volumes"))
    assert column(db, REFERENCES) == [None, None]


def test_unmatched_and_ambiguous_rows_are_listed_and_never_guessed(db):
    db.ingest(write_set("replan", "P2", {"GTV": box(12)}, StudyDate="20300101"))
    text = "ID,ROI,Volume\n007,GTV,4\n007,GTV,5\nP2,GTV,1\nP3,GTV,2\n"
    message = db.ingest(write_text("volumes.csv", text)).messages[0]
    _, unmatched, several, disagreeing = message.splitlines()
    assert "line 5 (P3" in unmatched
    assert "line 4 (P2" in several
    assert "line 3 (007" in disagreeing

    db.ingest(write_set("late", "P3"))
    assert column(db, REFERENCES) == [None, None, 2]


def test_a_volume_lapses_when_its_contour_is_edited(db):
    db.ingest(write_text("january.csv", "ID,ROI,Volume\n007,GTV,4.1\n"))
    db.ingest(write_set("edited", "007", {"GTV": box(21)}, SOPInstanceUID="1.2", StructureSetDate="20300101"))
    db.ingest(write_text("february.csv", "ID,ROI,Volume\n007,GTV,4.1\nP2,GTV,1.1\n"))
    assert column(db, REFERENCES) == [None, 1.1]


def test_the_dicom_tag_is_the_last_resort_and_a_cohort_can_use_the_references(db):
    for name, stated_cm3 in (("P3", 10), ("P4", 0), ("P5", 5)):
        dataset = structure_set(name, {"GTV": ellipsoid()})
        dataset.StructureSetROISequence[0].ROIVolume = stated_cm3
        db.ingest(save(name, dataset))
    db.ingest(write_text("volumes.csv", "ID,ROI,Volume\nP5,GTV,12.5\n"))
    db.define("theirs", volume="reference")
    members = rows(
        db, "SELECT reference_source, volume_cm3, round(ellipsoid_mismatch, 3) FROM cohort_theirs ORDER BY patient_id"
    )
    assert members == [("dicom", 10, 0.257), ("table", 12.5, 0.005)]  # the ellipsoid has 4π cm³


def test_a_corrected_table_and_corrected_contours(db):
    wrong = db.ingest(write_set("wrong", "P3", {"GTV": box(5)}))
    db.ingest(write_text("volumes.csv", "ID,ROI,Volume\n007,GTV,4.1\nP2,GTV,1.1\nP3,GTV,2\n"))
    db.undo(wrong.import_id)
    db.ingest(write_set("right", "P3", {"GTV": box(14)}))
    assert column(db, REFERENCES) == [4.1, 1.1, 2]
    db.ingest(write_text("volumes.csv", "ID,ROI,Volume\n007,GTV,0\nP3,GTV,2\n"))
    assert column(db, REFERENCES) == [None, None, 2]


def test_columns_can_be_named(db):
    write_text("volumes.csv", "Who,Target,Size,Volume\n007,GTV,3900,1\n")
    db.ingest("volumes.csv", columns=["patient=Who", "structure=Target", "volume_mm3=Size"])
    assert column(db, REFERENCES) == [pytest.approx(3.9), None]
