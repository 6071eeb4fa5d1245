"""Which outlines are one lesion, and how lesions are followed. All patients are in one database, for speed."""

from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cohortdb import CohortDB
from cohortdb.synthetic.rtstruct import structure_set
from tests.builders import box, column, rows, save, write_text
from tests.masks.writers import box as box_mask
from tests.masks.writers import write_nrrd

LEFT = (-60, 0)
RIGHT = (60, 0)
ABOVE = (0, 60)


def scan(rois, date="20200101", frame="1.1", **elements):
    return rois, frame, {"StudyDate": date} | elements


def later(rois, frame="1.1"):
    return scan(rois, "20200410", frame)


PATIENTS = {
    "node": [scan({"GTVp": box(20), "GTVn": box(30, at=RIGHT)})],
    "only_node": [scan({"GTVn": box(30)})],
    "twice": [scan({"GTV": box(), "GTV (1)": box()})],
    "file_each": [scan({"GTV": box(10, at=LEFT)}), scan({"GTV": box(40, at=RIGHT)})],
    "observers": [scan({"GTV": box(22)}), scan({"GTV b": box(20)}, ApprovalStatus="APPROVED"), scan({"GTV": box(18)})],
    "half": [scan({"GTV 1": box(), "GTV 2": box(at=(10, 0))})],
    "under_half": [scan({"GTV 1": box(), "GTV 2": box(at=(12.5, 0))})],
    "draft": [scan({"GTV": box(40)}), scan({"GTV": box(20)}, ApprovalStatus="APPROVED")],
    "rejected": [scan({"GTV": box(40, at=LEFT)}, ApprovalStatus="REJECTED"), scan({"GTV": box(20)})],
    "two_frames": [
        scan({"GTV CT": box(20)}, ApprovalStatus="APPROVED"),
        scan({"GTV MR": box(22, at=LEFT)}, frame="1.2"),
    ],
    "unmatched_frames": [
        scan({"GTV a": box(20), "GTV b": box(10, at=RIGHT)}, ApprovalStatus="APPROVED"),
        scan({"GTV x": box(22, at=LEFT), "GTV y": box(12, at=ABOVE)}, frame="1.2"),
    ],
    "by_name": [
        scan({"GTV 1": box(20), "GTV 2": box(10, at=RIGHT)}),
        later({"gtv 2": box(12), "gtv 1": box(22, at=RIGHT)}, "1.2"),
    ],
    "swapped": [
        scan({"GTV 1": box(20), "GTV 2": box(10, at=RIGHT)}),
        later({"GTV 2": box(22), "GTV 1": box(12, at=RIGHT)}),
    ],
    "by_place": [
        scan({"GTV a": box(20), "GTV b": box(10, at=RIGHT)}),
        later({"GTV x": box(30, at=RIGHT), "GTV y": box(8), "GTV z": box(6, at=LEFT)}),
    ],
    "other_frame": [
        scan({"GTV a": box(20), "GTV b": box(10, at=RIGHT)}),
        later({"GTV x": box(22), "GTV y": box(12, at=RIGHT)}, "1.2"),
    ],
    "only": [scan({"GTV a": box(20)}), later({"GTV x": box(30, at=LEFT)}, "1.2")],
    "primary_then_node": [scan({"GTVp": box(20)}), later({"GTVn": box(30, at=LEFT)})],
    "merged": [scan({"GTV a": box(10, at=(-8, 0)), "GTV b": box(12, at=(8, 0))}), later({"GTV x": box(30)})],
    "missed_once": [
        scan({"GTV 1": box(20), "GTV 2": box(10, at=RIGHT)}),
        later({"GTV 1": box(22)}, "1.2"),
        scan({"GTV 1": box(24), "GTV 2": box(14, at=RIGHT)}, "20210101", "1.3"),
    ],
}


def write_scan(path, patient_id, rois, frame, elements):
    dataset = structure_set(patient_id, rois, SeriesDescription=path.name, **elements)
    for roi in dataset.StructureSetROISequence:
        roi.ReferencedFrameOfReferenceUID = frame
    save(path, dataset)


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linking")
    for patient_id, scans in PATIENTS.items():
        for number, (rois, frame, elements) in enumerate(scans):
            write_scan(folder / "exports" / patient_id / str(number), patient_id, rois, frame, elements)
    db = CohortDB(folder / "cohort.duckdb")
    assert db.ingest(folder / "exports").ok
    return db


def courses(db, patient_id):
    """Give each lesion as a dict from the scan's number to the side of its box, which is 10 mm high."""
    query = f"""
        SELECT map(list(scan_number), list(round(sqrt(100 * volume_cm3)))) FROM lesions
        WHERE patient_id = '{patient_id}' GROUP BY lesion_id ORDER BY min(scan_number), arg_min(volume_cm3, scan_number)
    """
    return column(db, query)


def flagged(db, patient_id, flag):
    return column(
        db, f"SELECT roi_name FROM lesions WHERE patient_id = '{patient_id}' AND '{flag}' IN flags ORDER BY 1"
    )


@pytest.mark.parametrize(
    ("patient_id", "expected"),
    {
        "twice": [{1: 20}],
        "file_each": [{1: 10}, {1: 40}],
        "observers": [{1: 20}],
        "half": [{1: 20}],
        "under_half": [{1: 20}, {1: 20}],
        "rejected": [{1: 20}],
        "two_frames": [{1: 20}],
        "unmatched_frames": [{1: 10}, {1: 20}, {2: 12}, {2: 22}],
        "by_name": [{1: 10, 2: 12}, {1: 20, 2: 22}],
        "by_place": [{1: 10, 2: 30}, {1: 20, 2: 8}, {2: 6}],
        "other_frame": [{1: 10}, {1: 20}, {2: 12}, {2: 22}],
        "only": [{1: 20, 2: 30}],
        "primary_then_node": [{1: 20}, {2: 30}],
        "merged": [{1: 10}, {1: 12}, {2: 30}],
        "missed_once": [{1: 10, 3: 14}, {1: 20, 2: 22, 3: 24}],
    }.items(),
)
def test_lesions_and_their_links(linked, patient_id, expected):
    assert courses(linked, patient_id) == expected


@pytest.mark.parametrize(
    ("patient_id", "volume_cm3", "n_gtvs"),
    [("node", 4, 2), ("only_node", 9, 1), ("twice", 4, 1), ("file_each", 16, 2), ("observers", 4, 1), ("draft", 4, 2)],
)
def test_the_patients_tumour(linked, patient_id, volume_cm3, n_gtvs):
    query = (
        f"SELECT round(volume_cm3, 6), n_gtvs FROM structure_metrics WHERE is_chosen AND patient_id = '{patient_id}'"
    )
    assert rows(linked, query) == [(volume_cm3, n_gtvs)]


def test_flags(linked):
    assert flagged(linked, "observers", "rival_outlines") == ["GTV b"]
    assert flagged(linked, "twice", "rival_outlines") == []
    assert flagged(linked, "under_half", "overlaps_other_lesion") == ["GTV 1", "GTV 2"]
    assert flagged(linked, "by_place", "not_linked") == ["GTV z"]
    assert flagged(linked, "merged", "not_linked") == ["GTV a", "GTV b", "GTV x"]
    assert flagged(linked, "swapped", "link_in_doubt") == ["GTV 1", "GTV 1", "GTV 2", "GTV 2"]
    assert flagged(linked, "by_name", "link_in_doubt") == []
    assert flagged(linked, "missed_once", "not_linked") == []


def test_days_and_primaries(linked):
    assert column(linked, "SELECT DISTINCT day FROM lesions WHERE patient_id = 'missed_once' ORDER BY 1") == [
        0,
        100,
        366,
    ]
    assert column(linked, "SELECT roi_name FROM lesions WHERE patient_id = 'node' AND is_primary") == ["GTVp"]


def test_a_tables_names_link_its_lesions_and_nothing_else_does(db):
    text = "ID,Lesion,Day,Diameter [mm]\nA,x,-7,10\nA,y,-7,20\nA,X,30,0\nA,y,30,25\nB,x,0,10\nB,z,9,12\n"
    db.ingest(write_text("sizes.csv", text), read_as="sizes")
    query = "SELECT list((day, max_diameter_mm) ORDER BY day) FROM lesions GROUP BY patient_id, lesion_id ORDER BY 1"
    assert column(db, query) == [[(0, 10)], [(0, 10), (37, 0)], [(0, 20), (37, 25)], [(9, 12)]]


def test_masks_that_are_cropped_to_their_lesions_are_one_scan(db, tmp_path):
    folder = tmp_path / "masks" / "P1"
    folder.mkdir(parents=True)
    write_nrrd(folder / "GTV_a.nrrd", box_mask())
    write_nrrd(folder / "GTV_b.nrrd", box_mask(), fields={"space origin": [500.0, 0, 0]})
    db.ingest("masks", id_from="folder")
    assert rows(db, "SELECT scan_number, n_gtvs FROM lesions") == [(1, 2), (1, 2)]


PLACES = [(0, 0), (4, 0), (13, 0), (60, 0), (60, 5), (-60, 0)]
OUTLINES = st.tuples(st.sampled_from([12, 20, 26]), st.sampled_from(PLACES))
FILES = st.tuples(
    st.sampled_from(["20200101", "20200601", "20210101"]),
    st.sampled_from(["1.1", "1.2"]),
    st.dictionaries(st.sampled_from("abcd"), OUTLINES, min_size=1, max_size=3),
)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("renaming")
    return folder, CohortDB(folder / "cohort.duckdb"), count()


@settings(max_examples=6)
@given(st.lists(st.lists(FILES, min_size=2, max_size=5), min_size=8, max_size=8), st.randoms(use_true_random=False))
def test_renaming_and_reordering_never_change_the_links(shared, patients, random):
    """Names are changed one for one, so whatever was linked by its name still is."""
    folder, db, numbers = shared
    run = f"run{next(numbers)}"
    for number, files in enumerate(patients):
        new_name_of = dict(zip("abcd", random.sample("wxyz", 4), strict=True))
        new_files = []
        for date, frame, outlines in random.sample(files, len(files)):
            reordered = random.sample(list(outlines.items()), len(outlines))
            new_files.append((date, frame, {new_name_of[name]: outline for name, outline in reordered}))
        for patient_id, own_files in {f"before{number}": files, f"after{number}": new_files}.items():
            for position, (date, frame, outlines) in enumerate(own_files):
                rois = {f"GTV {name}": box(side, at=at) for name, (side, at) in outlines.items()}
                write_scan(folder / run / f"{patient_id}-{position}", patient_id, rois, frame, {"StudyDate": date})
    assert db.ingest(folder / run, dataset=run).ok
    query = f"""
        SELECT patient_id, list_sort(list(outlines)) FROM (
            SELECT patient_id, list_sort(list((scan_number, contour_hash))) AS outlines
            FROM structure_metrics JOIN lesion_outlines USING (structure_id) WHERE dataset = '{run}'
            GROUP BY patient_id, lesion_id
        ) GROUP BY patient_id
    """
    lesions_of = dict(rows(db, query))
    for number in range(len(patients)):
        assert lesions_of[f"before{number}"] == lesions_of[f"after{number}"]
