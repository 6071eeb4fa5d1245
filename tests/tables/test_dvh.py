"""DVH exports. The texts are invented, after the layouts of each planning system."""

import pytest

from tests.builders import box, column, rows, write_set, write_text
from tests.tables.failures import failure_reason

MONACO = (
    "Patient ID: 1~P1 | Plan Name: A | Resolution: 0.10(cm) | Dose Units: cGy | Volume Units: cm³\n\n"
    "Structure Name |     Dose |     Volume\n"
    "GTV 1     0.0     3.900\nGTV 1     1.0     3.900\nGTV 1     2.0     0.000\n2020-01-01-Wed  10:00:00\n"
)
EXPORTS = {
    "Eclipse in French": (
        "\ufeffNom du patient : Test\nID du patient : P1\nType : Histogramme dose-volume cumulatif\n\nPlan: A\n\n"
        "Structure: GTV 1\nPlan: A\nVolume [cm³]: 3,9\n\nDose [Gy] Volume [%]\n0 100\n"
    ),
    "Eclipse in German": (
        "Patientenname : Test\nPatienten-ID : P1\n\nPlan: A\nDosis [Gy]: 60\n\n"
        "Struktur: GTV 1\nVolumen [cm³]: 3,900\nVolumen über 50% [cm³]: 2,000\n"
    ),
    "Eclipse in Japanese": "患者名 : Test\n患者番号 : P1\n\n計画: A\n\n輪郭: GTV 1\n計画: A\n体積 [cm³]: 3.9\n",
    "RayStation": "#PatientName:Test\n#PatientId:P1\n#RoiName:GTV 1\n#RoiVolume:3.9\n#Dose unit: cGy\n0.000\t100.000\n",
    "Monaco": MONACO,
    "Monaco with old Mac line ends": MONACO.replace("\n", "\r"),
}


@pytest.fixture
def db(db):
    db.ingest(write_set("contours", "P1", {"GTV 1": box(20)}))
    return db


@pytest.mark.parametrize("system", EXPORTS)
def test_each_planning_system(db, system):
    db.ingest(write_text("dvh.txt", EXPORTS[system]))
    assert rows(db, "SELECT reference_volume_cm3, reference_source FROM structure_metrics") == [(3.9, "dvh")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(MONACO.replace("cm³", "%"), "percent"), (MONACO.replace("0.0     3.900", "0.0     0.000"), "cumulative")],
)
def test_a_monaco_export_without_whole_volumes_is_refused(db, text, cause):
    assert cause in failure_reason(db.ingest(write_text("dvh.txt", text)))


@pytest.mark.parametrize(("stated", "flag"), [("0.1", "reference_rounded"), ("0.100", "reference_differs")])
def test_rounding_is_allowed_for(db, stated, flag):
    db.ingest(write_set("small", "P2", {"GTV": box(14**0.5)}), dataset="small")
    assert column(db, "SELECT volume_cm3 FROM structure_metrics WHERE dataset = 'small'") == [pytest.approx(0.14, 1e-3)]
    db.ingest(write_text("dvh.txt", f"Patient ID: P2\nStructure: GTV\nVolume [cm³]: {stated}\n"), dataset="small")
    (flags,) = column(db, "SELECT flags FROM structure_metrics WHERE dataset = 'small'")
    assert [name for name in flags if name.startswith("reference")] == [flag]


def test_a_coarse_volume_is_not_fitted_without_a_word(db):
    db.ingest(write_text("dvh.txt", "Patient ID: P1\nStructure: GTV 1\nVolume [cm³]: 0.1\n"))
    assert "has so few digits" in repr(db.define("theirs", volume="reference"))
    assert "has so few digits" in db.analyze("theirs").cautions[0]
