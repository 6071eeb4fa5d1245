"""Tables of sizes: how they are read, and that their rows get all that a contour gets."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from cohortdb import CohortDBError
from tests.builders import assert_sound, column, rows, write_cohort, write_set, write_text

HEADER = "ID,Diameter [mm]\n"
TUMOURS = "SELECT patient_id, max_diameter_mm FROM structure_metrics WHERE is_chosen ORDER BY 1"


def load(db, text, name="sizes.csv", **options):
    return db.ingest(write_text(name, text), read_as="sizes", **options)


def tumours(n=60):
    random = np.random.default_rng(1)
    diameters_mm = 50 * random.weibull(2.2, n)
    volumes_cm3 = np.pi / 6 * (diameters_mm / 10) ** 2.4 * random.lognormal(0, 0.2, n)
    patient_ids = [f"CASE-{number:03}" for number in range(n)]
    return pd.DataFrame({"ID": patient_ids, "diameter_mm": diameters_mm, "volume_cm3": volumes_cm3})


def weibull_k(sizes, above=0):
    """Maximise the truncated likelihood with SciPy."""

    def cost(logs):
        distribution = stats.weibull_min(np.exp(logs[0]), scale=np.exp(logs[1]))
        return -np.sum(distribution.logpdf(sizes) - distribution.logsf(above))

    best = optimize.minimize(cost, [0, np.log(sizes.mean())], method="Nelder-Mead", options={"xatol": 1e-5})
    return pytest.approx(np.exp(best.x[0]), rel=1e-3)


def n_fitted(db):
    query = "SELECT DISTINCT quantity, n FROM fit_results WHERE method IN ('likelihood', 'log') AND variant IS NULL"
    return dict(rows(db, f"{query} AND source <> 'ellipsoid'"))


def report_text(db, cohort):
    db.report(cohort, output="report.html")
    return Path("report.html").read_text(encoding="utf-8")


def test_units_times_zeros_and_other_columns(db):
    result = load(
        db,
        "Patient;Lesion;Scan date;Size (cm);Volume (mm³);Stage;Response;Name\n"
        "A;liver;31.03.2020;1,1;500;II;new;MARKER\nA;lung;31.03.2020;2,5;;;new;MARKER\n"
        "A;Total;31.03.2020;3,6;;;;\nA;liver;01.09.2020;0;0;II;gone;MARKER\n"
        "B;liver;02.02.2020;0,3;0;I;new;X\nB;liver;02.02.2020;0,3;0;I;new;X\n"
        "C;liver;02.02.2020;1;;I;;Y\nC;liver;02.02.2020;2;;I;;Y\n",
    )
    sizes = "SELECT patient_id, roi_name, study_date, max_diameter_mm, volume_cm3, is_chosen, flags"
    assert rows(db, f"{sizes} FROM structure_metrics ORDER BY ALL") == [
        ("A", "liver", date(2020, 3, 31), 11, 0.5, False, []),
        ("A", "liver", date(2020, 9, 1), 0, 0, False, ["vanished"]),
        ("A", "lung", date(2020, 3, 31), 25, None, True, []),
        ("B", "liver", date(2020, 2, 2), 3, None, True, []),
        ("C", "liver", date(2020, 2, 2), None, None, True, ["rows_disagree"]),
    ]
    others = "SELECT Stage, Response FROM lesion_clinical JOIN structure_metrics USING (patient_id, structure_id)"
    assert rows(db, f"{others} ORDER BY patient_id, roi_name, study_date") == [
        ("II", "new"),
        ("II", "gone"),
        (None, "new"),
        ("I", "new"),
        ("I", None),
    ]
    assert "for each visit: Response (VARCHAR)." in str(result)
    assert "line 8 (10 mm) and line 9 (20 mm)" in result.messages[0]
    assert b"MARKER" not in db.path.read_bytes()
    cohort = db.define("all")
    assert sorted(cohort.members["patient_id"]) == ["A", "B"]
    assert "Has a size" in str(cohort)
    assert "piece" not in str(cohort)
    assert_sound(db)


def test_a_lesion_of_unknown_size_casts_doubt_on_the_choice(db):
    load(db, "ID,Lesion,Diameter,Volume [cm3]\n,,cm,-\nA,1,2,\nA,2,NE,\nB,1,2,3\nB,2,3,2\n")
    chosen = "SELECT max_diameter_mm, flags FROM structure_metrics WHERE is_chosen ORDER BY patient_id"
    assert rows(db, chosen) == [(20, ["may_not_be_largest"]), (20, [])]


def test_doubtful_tables_are_refused(db):
    causes = {
        "ID,Diameter\nA,12\n": "diameter_mm=Diameter",
        "ID,Volume\nA,12\n": "volume_cm3=Volume",
        HEADER + "A,<5\n": "line 2",
        HEADER + "A,12\nB,999\n": "line 3",
        HEADER + "A,-1\n": "line 2",
        HEADER + "A,1\nA,2\nB,3\nB,4\n": "lesion=NAME",
        "ID,diameter_mm,volume_cm3\nA,20,3000\n": "unit must be wrong",
        "ID,diameter_mm,diameter_cm\nA,20,3\n": "each contain diameters",
        "ID,Date,diameter_mm\nA,baseline,20\n": "not a date",
        "ID,Date,diameter_mm\nA,01/02/2020,20\n": "day first",
        "ID,Day,diameter_mm\nA,1.5,20\n": "whole number",
        "ID,Age\nA,50\n": "no header names",
    }
    paths = [write_text(f"{number:02}.csv", text) for number, text in enumerate(causes)]
    failures = db.ingest(paths, read_as="sizes").failures
    for failure, cause in zip(failures, causes.values(), strict=True):
        assert cause in failure.reason
    assert "no column 'Dya'" in load(db, HEADER + "A,1\n", columns="day=Dya").failures[0].reason


def test_pyradiomics_output_needs_no_options(db):
    load(
        db,
        "Image,Mask,diagnostics_Mask-original_Size,original_shape_Maximum3DDiameter,original_shape_MeshVolume,"
        "original_shape_VoxelVolume,original_shape_Sphericity\n"
        '/d/p1/ct.nii.gz,/d/p1/gtv.nii.gz,"(512, 512, 9)",30.5,7900.1,8000.0,0.7\n'
        'C:\\d\\p2.nrrd,C:\\d\\m2.seg.nrrd,"(512, 512, 9)",20.0,1900.1,2000.0,0.8\n',
    )
    sizes = "SELECT patient_id, roi_name, max_diameter_mm, volume_cm3 FROM structure_metrics ORDER BY 1"
    assert rows(db, sizes) == [("p1", "gtv", 30.5, 8), ("p2", "m2", 20, 2)]
    assert column(db, "DESCRIBE clinical")[2:] == ["original_shape_MeshVolume", "original_shape_Sphericity"]


def test_each_fit_uses_those_who_have_its_sizes(db):
    frame = tumours()
    frame.loc[:9, "diameter_mm"] = np.nan
    frame.loc[45:, "volume_cm3"] = np.nan
    db.ingest(frame, read_as="sizes")
    db.define("all")
    sizes = db.analyze("all")
    both = frame.dropna()
    log_d = np.log(both["diameter_mm"] / 10)
    log_v = np.log(both["volume_cm3"] / (np.pi / 6))
    assert sizes.estimate("diameter", "k").value == weibull_k(frame["diameter_mm"].dropna())
    assert sizes.estimate("volume", "k").value == weibull_k(frame["volume_cm3"].dropna())
    assert sizes.estimate("volume_law", "m").value == pytest.approx((log_d @ log_v) / (log_d @ log_d))
    assert n_fitted(db) == {"diameter": 50, "volume": 45, "volume_law": 35}
    assert column(db, "SELECT DISTINCT source FROM fit_results") == ["table"]
    assert "llipsoid" not in str(sizes)
    page = report_text(db, "all")
    assert "sizes were taken from tables" in page
    assert "Structure Sets" not in page
    assert "CASE-0" not in page

    db.define("all", min_size=25)
    large = frame[frame["diameter_mm"] >= 25]
    assert db.analyze("all").estimate("diameter", "k").value == weibull_k(large["diameter_mm"], above=25)
    assert n_fitted(db) == {"diameter": len(large), "volume": len(large.dropna()), "volume_law": len(large.dropna())}


@pytest.mark.parametrize(
    ("quantity", "size", "limit"), [("diameter", "diameter_mm", "min_size"), ("volume", "volume_cm3", "min_volume")]
)
def test_one_size_is_enough(db, quantity, size, limit):
    frame = tumours()[["ID", size]]
    db.ingest(frame, read_as="sizes")
    db.define("all", **{limit: 8})
    sizes = db.analyze("all")
    admitted = frame.loc[frame[size] >= 8, size]
    assert sizes.estimate(quantity, "k").value == weibull_k(admitted, above=8)
    assert n_fitted(db) == {quantity: len(admitted)}
    assert {failure.key.quantity for failure in sizes.run.failures} <= {quantity}
    assert " nan " not in str(sizes)
    assert f"Weibull fit of {quantity}s gives k" in report_text(db, "all")


def test_a_correction_replaces_reopens_and_can_be_undone(db):
    load(db, HEADER + "007,10\nB,20\nC,30\nD,40\n", species="dog")
    db.define("all")
    db.review("exclude", "007", reason="other")
    db.review("exclude", "B", reason="other")
    db.freeze("all", "v1")
    correction = db.ingest(write_text("sizes.csv", HEADER + "7,10\nB,21\nC,31.5\n"))
    assert rows(db, TUMOURS) == [("007", 10), ("B", 21), ("C", 31.5)]
    assert column(db, "SELECT DISTINCT species FROM structure_metrics") == ["canine"]
    assert rows(db, "SELECT patient_id, flags FROM cohort_all ORDER BY 1") == [("B", ["review_reopened"]), ("C", [])]
    changes = {row.patient_id: (row.change, row.cause) for row in db.diff("all", "v1").table.rows}
    assert changes["B"] == ("came", "new data")
    assert changes["C"] == ("changed", "new data")
    assert changes["D"][0] == "left"
    assert column(db, 'SELECT max_diameter_mm FROM "cohort_all@v1" ORDER BY 1') == [30, 40]
    db.undo(correction.import_id)
    assert rows(db, TUMOURS) == [("007", 10), ("B", 20), ("C", 30), ("D", 40)]
    assert_sound(db)


def test_a_later_table_revises_a_scan_and_a_repeat_is_not_news(db):
    header = "ID,Day,diameter_mm\n"
    load(db, header + "A,0,10\nB,0,20\n", "first.csv")
    assert "It changes 1 scan" in load(db, header + "A,0,11\nB,-5,18\n", "second.csv").messages[0]
    load(db, header + "A,0,10\nB,0,20\nC,0,30\n", "first.csv")
    assert rows(db, TUMOURS) == [("A", 11), ("B", 18), ("C", 30)]
    assert column(db, "SELECT count(*) FROM structure_metrics") == [4]


def test_a_later_source_of_a_study_counts(db):
    write_text("first.csv", "ID,diameter_mm,Age\nA,10,50\n")
    write_text("second.csv", HEADER + "A,11\n")
    write_text("ages.csv", "ID,Age\nA,60\n")
    kinds = {"first": "sizes", "second": "sizes", "ages": "clinical"}
    sources = [f'[[source]]\npath = "{name}.csv"\nas = "{kind}"\n' for name, kind in kinds.items()]
    db.run(write_text("study.toml", "".join(sources)))
    write_text("first.csv", "ID,diameter_mm,Age\nA,12.5,51\n")
    db.run("study.toml")
    assert rows(db, TUMOURS) == [("A", 11)]
    assert column(db, "SELECT Age FROM clinical") == [60]


def test_forgetting_erases_one_row_for_good(db):
    text = "ID,diameter_mm,Stage\nMARKER-1,10,I\nB,20,II\n"
    load(db, text)
    db.define("all")
    db.freeze("all", "v1")
    db.forget("MARKER-1")
    assert rows(db, TUMOURS) == [("B", 20)]
    load(db, text + "C,30,I\n")
    assert rows(db, TUMOURS) == [("B", 20), ("C", 30)]
    assert b"MARKER" not in db.path.read_bytes()
    assert_sound(db)


def test_pooling_counts_a_copy_once_but_not_a_coincidence(db):
    load(db, HEADER + "1,20\n2,30\n3,40\n", "a.csv", dataset="a")
    load(db, HEADER + "1,20\n2,30\n4,50\n", "copy.csv", dataset="copy")
    load(db, HEADER + "1,20\n2,35\n3,45\n", "other.csv", dataset="other")
    assert db.define("twice", dataset=["a", "copy"]).n_members == 4
    assert db.define("centres", dataset=["a", "other"]).n_members == 6


def test_frames_add_up_and_leave_no_file(db, tmp_path):
    first = pd.DataFrame({"ID": ["A", "B"], "diameter_mm": [10, 20], "Note": ["two\nlines", "ä"]}).set_index("ID")
    db.ingest(pd.DataFrame({"ID": ["A"], "Age": [50]}), read_as="clinical")
    db.ingest(first, read_as="sizes")
    db.ingest(pd.DataFrame({"ID": ["B", "C"], "diameter_mm": [21, 30]}), read_as="sizes")
    assert db.ingest(first, read_as="sizes").files["unchanged"] == 1
    db.ingest(pd.DataFrame({"ID": ["A"], "Structure": ["lesion"], "Volume": [0.4]}), read_as="volumes")
    assert rows(db, TUMOURS) == [("A", 10), ("B", 21), ("C", 30)]
    assert rows(db, "SELECT Age, Note FROM clinical ORDER BY patient_id") == [(50, "two lines"), (None, "ä")]
    assert column(db, "SELECT max(reference_volume_cm3) FROM structure_metrics") == [0.4]
    assert not list(tmp_path.glob("*.csv"))
    with pytest.raises(CohortDBError, match="read_as"):
        db.ingest(first)


def test_an_outline_comes_before_a_row_and_species_must_agree(db):
    db.ingest(write_set("a.dcm", "A"), species="human")
    assert "two different species" in load(db, HEADER + "A,500\n", species="dog").failures[0].reason
    load(db, "ID,Date,diameter_mm\nA,1990-01-01,500\nB,1990-01-01,20\n", "other.csv")
    chosen = "SELECT patient_id, measured_from, species FROM structure_metrics WHERE is_chosen ORDER BY 1"
    assert rows(db, chosen) == [("A", "contour", "human"), ("B", "table", "human")]
    assert not db.ingest(write_set("b.dcm", "B"), species="dog").ok


def test_tables_and_contours_are_fitted_together(db):
    write_cohort("contours", 12)
    db.ingest("contours")
    db.ingest(tumours(20)[["ID", "diameter_mm"]], read_as="sizes")
    db.define("all")
    assert "20 of the 32 members" in " ".join(db.analyze("all").cautions)
    assert n_fitted(db) == {"diameter": 32, "volume": 12, "volume_law": 12}
    assert column(db, "SELECT DISTINCT source FROM fit_results ORDER BY 1") == ["contour", "ellipsoid"]


def test_lung1(db, real_data):
    db.ingest(real_data / "lung1/single_gtv_sizes.csv", read_as="sizes")
    db.define("lung1")
    sizes = db.analyze("lung1")
    assert sizes.estimate("diameter", "k").value == pytest.approx(2.201, abs=5e-4)
    assert sizes.estimate("volume_law", "m").value == pytest.approx(2.237, abs=5e-4)


def test_repeated_scans_of_a_trial(db, real_data):
    path = real_data / "serial/laleh_lesion_diameters.csv"
    columns = ["patient=Pt_hashID", "day=T_days", "diameter_mm=Lesion_diam"]
    (message,) = db.ingest(path, read_as="sizes", columns=columns).messages
    table = pd.read_csv(path)
    repeats = [f"line {index + 2}" for index in table.index[table.duplicated()]]
    assert table.duplicated(["Pt_hashID", "T_days"]).sum() == 7 == len(repeats) + 1  # the seventh contradicts
    assert f"counted once: {', '.join(repeats)}." in message
    assert "unknown: line 7600 (12 mm) and line 7601 (41 mm)." in message
    assert "volume_mm3=Lesion_vol" in message
    scans = table.drop_duplicates(["Pt_hashID", "T_days"]).sort_values("T_days")
    flags = column(db, "SELECT unnest(flags) FROM structure_metrics")
    assert column(db, "SELECT count(*) FROM structure_metrics") == [len(scans)]
    assert flags.count("vanished") == (scans["Lesion_diam"] == 0).sum()
    assert flags.count("rows_disagree") == 1
    first_mm = scans[scans["Lesion_diam"] > 0].groupby("Pt_hashID")["Lesion_diam"].first()
    assert dict(rows(db, TUMOURS)) == first_mm.to_dict()


def test_an_id_that_lost_its_zeros_does_not_count_twice_when_the_contour_comes_later(db):
    table = load(db, HEADER + "7,20\n")
    assert "count twice" in db.ingest(write_set("contour", "007")).failures[0].reason
    db.undo(table.import_id)
    db.ingest("contour")
    load(db, HEADER + "7,20\n")
    assert column(db, "SELECT patient_id FROM patients") == ["007"]


def test_a_row_beside_a_gtv_is_a_tumour_only_by_a_name_rule(db):
    table = "Patient,Structure,Volume [cm3]\nA,GTV,4\nA,Heart,700\nA,Met,2\nB,Heart,650\nC,lung,9\n"
    notes = db.ingest(write_text("sizes.csv", table), read_as="sizes").notes
    assert "do not count as tumours: Heart, Met" in notes[-1]
    assert column(db, "SELECT volume_cm3 FROM lesions ORDER BY 1") == [4, 9]
    db.names(gtv="Met")
    assert column(db, "SELECT volume_cm3 FROM lesions ORDER BY 1") == [2, 4, 9]
