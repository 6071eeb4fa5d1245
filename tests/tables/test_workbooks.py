"""Workbooks as hospitals keep them: several sheets, merged cells, and older formats."""

import zipfile

import pytest
import xlsxwriter

from tests.builders import ROOT, column, rows, write_set
from tests.tables.failures import failure_reason

REFERENCES = "SELECT reference_volume_cm3 FROM structure_metrics ORDER BY patient_id, roi_name"


@pytest.fixture
def db(db):
    db.ingest([write_set(name, name) for name in ("P1", "P2")])
    return db


def write_workbook(sheets):
    with xlsxwriter.Workbook("table.xlsx") as workbook:
        for name, lines in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, cells in enumerate(lines):
                sheet.write_row(number, 0, cells)
    return "table.xlsx"


def write_ods(rows_xml):
    names = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    sheet = f'<table:table table:name="A">{rows_xml}</table:table>'
    body = f"<office:body><office:spreadsheet>{sheet}</office:spreadsheet></office:body>"
    with zipfile.ZipFile("table.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:document-content {names}>{body}</office:document-content>")
    return "table.ods"


def ods_cell(text, attributes=""):
    return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'


def test_a_sheet_per_centre(db):
    sheets = {
        "Centre A": [["Patient #", "Age"], ["P1", 50]],
        "Centre B": [["Age", "Patient #"], [60, "P2"]],
        "Legend": [["Column", "Meaning"], ["Age", "At diagnosis"]],
    }
    db.ingest(write_workbook(sheets), read_as="clinical")
    found = rows(db, "SELECT patient_id, Age, Sheet FROM clinical ORDER BY 1")
    assert found == [("P1", 50, "Centre A"), ("P2", 60, "Centre B")]


def test_a_sheet_per_subject(db):
    sheets = {"Baseline": [["ID", "Age"], ["P1", 50]], "Outcome": [["ID", "Age", "Days"], ["P1", 50, 700]]}
    db.ingest(write_workbook(sheets), read_as="clinical")
    assert rows(db, "FROM clinical") == [("default", "P1", 50, 700)]
    sheets["Outcome"][1][1] = 52
    assert "different values of 'Age'" in failure_reason(db.ingest(write_workbook(sheets)))


def test_merged_cells(db):
    with xlsxwriter.Workbook("table.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("A1:D1", "Our patients")
        sheet.merge_range("A2:A3", "Centre")
        sheet.merge_range("B2:B3", "ID")
        sheet.merge_range("C2:D2", "Tumour")
        sheet.write_row("C3", ["Stage", "Grade"])
        sheet.merge_range("A4:A5", "North")
        sheet.write_row("B4", ["P1", "I", 2])
        sheet.write_row("B5", ["P2", "II", 3])
    db.ingest("table.xlsx", read_as="clinical")
    found = rows(db, "SELECT patient_id, Centre, Stage, Grade FROM clinical ORDER BY 1")
    assert found == [("P1", "North", "I", 2), ("P2", "North", "II", 3)]


def test_volumes_on_several_sheets(db):
    header = ["ID", "ROI", "Volume"]
    db.ingest(write_workbook({"A": [header, ["P1", "GTV", 4.1]], "B": [header, ["P2", "GTV", 4.2]]}))
    assert column(db, REFERENCES) == [4.1, 4.2]


def test_ods_with_a_merged_cell(db):
    lines = [
        ods_cell("ID") + ods_cell("ROI") + ods_cell("Volume"),
        ods_cell("P1") + ods_cell("GTV", 'table:number-rows-spanned="2"') + ods_cell("4.1"),
        ods_cell("P2") + "<table:covered-table-cell/>" + ods_cell("4.2"),
    ]
    db.ingest(write_ods("".join(f"<table:table-row>{line}</table:table-row>" for line in lines)))
    assert column(db, REFERENCES) == [4.1, 4.2]


def test_an_ods_sheet_of_too_many_cells_is_refused(db):
    cell = ods_cell("x", 'table:number-columns-repeated="1000"')
    path = write_ods(f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>')
    assert "cells" in failure_reason(db.ingest(path))


def test_xls(db):
    db.ingest(write_set("third", "PT001"), ROOT / "tests/data/volumes.xls")  # one invented row: PT001, GTV, 4.1
    assert column(db, REFERENCES) == [None, None, 4.1]


def test_a_first_row_that_repeats_a_columns_name_is_a_patient(db):
    db.ingest(write_workbook({"A": [["ID", "Dead"], ["P1", "Dead"], ["P2", "Alive"]]}), read_as="clinical")
    assert rows(db, "SELECT patient_id, Dead FROM clinical ORDER BY 1") == [("P1", "Dead"), ("P2", "Alive")]
