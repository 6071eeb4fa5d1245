"""Real exports against an independent implementation and published values."""

import pandas as pd
import pytest

from cohortdb import CohortDB
from cohortdb.geometry import Stack
from cohortdb.reporting.drawings import load_drawings
from cohortdb.roles import role_of
from cohortdb.store import Database
from tests.builders import column, rows
from tests.reports.drawings import STATED_TOLERANCE, largest_error_mm

# XiO repeated this lung's contours up to 25 times on a plane, each copy rounded differently. The table's
# 1736.9 cm³ lets the copies cancel, which erases eight slices. Counted once, they give the volume of the same
# lung in the collection's later export, which the table also has.
REPEATED_LUNG = ("vendors/xio_revisions/all_rois.dcm", "Lung L")
SAME_LUNG_LATER = ("lung1/contours/LUNG1-002.dcm", "Lung-Left")

TOLERANCES = {
    "volume_cm3": {"rel": 0.005},
    "max_diameter_mm": {"abs": 0.01},
    "n_slices": {"abs": 0},
    "slice_spacing_mm": {"abs": 0.001},
    "ellipsoid_mismatch": {"abs": 0.001},
    "ellipsoid_a_mm": {"rel": 0.01},
    "ellipsoid_b_mm": {"rel": 0.01},
    "ellipsoid_c_mm": {"rel": 0.01},
}


@pytest.fixture(scope="module")
def real(real_data, tmp_path_factory):
    """A database of the real structure sets."""
    db = CohortDB(tmp_path_factory.mktemp("real") / "real.duckdb")
    db.ingest(real_data / "sarcoma", dataset="sarcoma")
    db.ingest(real_data / "lung1/contours", dataset="lung1")
    db.ingest(real_data / "vendors", dataset="vendors")
    db.ingest(real_data / "vendors/xio_revisions/gtv_only.dcm", dataset="older revision")
    return db


@pytest.fixture(scope="module")
def ours(real, real_data):
    """Our measurements, by file and ROI name."""
    table = real.sql("FROM structure_metrics")
    table["file"] = table.source_path.str.removeprefix(f"{real_data}/")
    return table.set_index(["file", "roi_name"]).sort_index()


def test_every_structure_matches_the_independent_implementation(ours, real_data):
    expected = pd.read_csv(real_data / "expected_geometry.csv", index_col=["file", "roi_name"]).sort_index()
    expected.loc[REPEATED_LUNG, "volume_cm3"] = expected.loc[SAME_LUNG_LATER, "volume_cm3"]
    for name, tolerance in TOLERANCES.items():
        known = expected[name].dropna()
        assert ours.loc[known.index, name].to_dict() == pytest.approx(known.to_dict(), **tolerance), name
    for key, note in expected.note.dropna().items():
        flags = ours.loc[[key], "flags"].item()
        assert any(note in flag for flag in flags), key


def test_published_values(ours, real_data):
    for published in pd.read_csv(real_data / "published_values.csv").itertuples():
        measured = ours.loc[[(published.file, published.roi)], published.quantity].item()
        assert measured == pytest.approx(published.value, abs=published.tolerance), published


def test_only_rt_utils_draws_through_pixel_centres_and_no_scan_lacks_a_slice(real):
    flagged = "SELECT DISTINCT parse_filename(source_path) FROM structure_metrics WHERE '{}' IN flags"
    assert column(real, flagged.format("pixel_centres")) == ["rtutils_one_slice.dcm"]
    assert column(real, flagged.format("scan_gap")) == []


def test_only_two_vendor_files_fail(real):
    failed = rows(real, "SELECT parse_filename(path), reason FROM source_files WHERE status = 'failed' ORDER BY 1")
    assert [name for name, _ in failed] == ["damaged_line_ends.dcm", "philips_no_contours.dcm"]
    assert "--id-from folder" in dict(failed)["philips_no_contours.dcm"]
    assert column(real, "SELECT count(*) FROM source_files WHERE dataset = 'vendors'") == [71]


def test_the_sarcoma_study(real):
    assert real.define("strict", dataset="sarcoma", single_gtv=True, max_mismatch=0.22).n_members == 45
    assert real.define("small", dataset="sarcoma", max_volume=10).n_members == 0
    assert "is empty" in repr(real.analyze("small"))
    assert real.define("paper", dataset="sarcoma", single_gtv=True, one_piece=True, max_mismatch=0.35).n_members == 50
    analysis = real.analyze("paper")
    assert analysis.estimate("diameter", "k").value == pytest.approx(2.552, rel=5e-4)
    assert analysis.estimate("diameter", "lambda").value == pytest.approx(15.27, rel=5e-4)
    assert analysis.estimate("volume", "k").value == pytest.approx(1.032, rel=5e-4)
    assert analysis.estimate("volume", "lambda").value == pytest.approx(471.4, rel=5e-4)
    assert analysis.estimate("volume_law", "m").value == pytest.approx(2.486, rel=5e-4)


def test_the_papers_176_patients_with_a_single_gtv(real_data):
    names_by_patient = pd.read_csv(real_data / "lung1/gtv_names.csv").gtv_roi_names.str.split("[;|]")
    n_single = 0
    for names in names_by_patient:
        roles = [role_of(name, None, []) for name in names]
        if roles in (["gtv"], ["node"]):
            n_single += 1
    assert n_single == 176


def test_the_clinical_table_joins(real, real_data):
    assert real.ingest(real_data / "lung1/clinical.csv", dataset="lung1", read_as="clinical").ok
    joined = (
        'SELECT patient_id, age, "Overall.Stage" FROM structure_metrics '
        "JOIN clinical USING (dataset, patient_id) WHERE is_chosen"
    )
    assert rows(real, f"{joined} ORDER BY 1")[:2] == [("LUNG1-001", 78.7515, "IIIb"), ("LUNG1-002", 83.8001, "I")]
    assert real.define("old", dataset="lung1", where="age > 80").members.patient_id.tolist() == ["LUNG1-002"]


def test_an_eclipse_dvh_export(real, real_data):
    real.ingest(real_data / "tables/eclipse_dvh_export.dvh", dataset="dvh")
    volumes = dict(rows(real, "SELECT roi_name, volume_cm3 FROM reference_volumes WHERE patient_id = '1111111111'"))
    assert volumes["LIVER"] == 1635.9
    assert volumes["LEFT_KIDNEY"] == 195.7
    assert volumes["DUODENUM"] == 34.2


def test_every_sarcoma_is_drawn_within_the_stated_tolerance(real):
    tumours = real.sql("FROM structure_metrics WHERE dataset = 'sarcoma' AND role = 'gtv' AND n_slices > 0")
    with Database(real.path).read() as connection:
        drawings = load_drawings(connection, [[contour_hash] for contour_hash in tumours.contour_hash])
        packed = dict(connection.driver.execute("SELECT structure_id, packed FROM contours").fetchall())
    assert tumours.patient_id.nunique() > 40
    for tumour in tumours.itertuples():
        stack = Stack.unpack(packed[tumour.structure_id])
        contours = [contour @ stack.basis.T for contour in stack.outline.contours()]
        assert largest_error_mm(drawings[tumour.contour_hash], contours) < STATED_TOLERANCE * tumour.max_diameter_mm
