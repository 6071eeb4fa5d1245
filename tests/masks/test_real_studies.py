"""Real masks through the whole ingest, against values from independent code."""

from importlib.util import find_spec

import pandas as pd
import pytest

from tests.builders import column

MEASURES = "volume_cm3, max_diameter_mm, ellipsoid_mismatch"


def test_volume_and_ibsi_diameter_of_every_segment(db, real_data):
    folder = real_data / "masks"
    expected = pd.read_csv(folder / "expected.csv", dtype={"segment_or_label": str})
    if not find_spec("openjpeg"):
        expected = expected[~expected.file.str.contains("j2k")]
    assert db.ingest(sorted({folder / name for name in expected.file}), id_pattern="(?P<patient>.+)").failures == []
    measured = db.sql("FROM structure_metrics")
    for row in expected.itertuples():
        of_file = measured[measured.patient_id == row.file.rpartition("/")[2]]
        if pd.isna(row.voxels):
            assert of_file.volume_cm3.isna().all(), row.file
            assert {"no_geometry" in flags for flags in of_file["flags"]} == {True}, row.file
            continue
        if row.voxels == 0:
            assert 0 in of_file.n_slices.tolist(), row.file
            continue
        if row.file.endswith(".seg.nrrd"):
            (found,) = of_file[of_file.roi_name == row.name].itertuples()
        else:
            (found,) = of_file[of_file.roi_number == int(row.segment_or_label)].itertuples()
        assert found.volume_cm3 == pytest.approx(row.volume_cm3, rel=1e-3, nan_ok=True), row.file
        assert found.ibsi_diameter_mm == pytest.approx(row.diameter_mesh_mm, abs=0.02, nan_ok=True), row.file


def test_forty_kidneys_have_41_tumours(db, real_data):
    db.ingest(real_data / "masks/kits19", id_from="name", labels="2=GTV", split_pieces=True)
    assert column(db, "SELECT count(*) FROM structure_metrics WHERE role = 'gtv' AND volume_cm3 > 0") == [41]


def test_sarcomas_as_masks_and_as_contours(db, real_data):
    db.ingest(real_data / "sarcoma", dataset="contours")
    db.ingest(real_data / "masks/sarcoma", dataset="masks", id_pattern=r"(?P<patient>STS_\d+)_CT", labels="1=GTV")
    query = f"SELECT patient_id, {MEASURES} FROM structure_metrics WHERE is_chosen AND dataset = ?"
    contours = db.sql(query, ["contours"]).set_index("patient_id")
    masks = db.sql(query, ["masks"]).set_index("patient_id").loc[contours.index]
    assert len(contours) >= 50
    assert masks.volume_cm3.tolist() == pytest.approx(contours.volume_cm3.tolist(), rel=0.005)
    assert masks.max_diameter_mm.tolist() == pytest.approx(contours.max_diameter_mm.tolist(), abs=0.2)
    assert masks.ellipsoid_mismatch.tolist() == pytest.approx(
        contours.ellipsoid_mismatch.tolist(), abs=0.02, nan_ok=True
    )
