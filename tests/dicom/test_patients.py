"""Whose structure set a file is, and which of a patient's structures is the tumour."""

import shutil
from itertools import permutations

import pytest
from pydicom import uid

from cohortdb import CohortDBError
from cohortdb.roles import role_of
from cohortdb.synthetic.rtstruct import item, structure_set
from tests.builders import OWN_FLAGS, assert_sound, box, column, contents, ellipsoid, rows, save, write_set

CHOSEN = "SELECT round(volume_cm3, 3) FROM structure_metrics WHERE is_chosen ORDER BY dataset, patient_id"


def ingest_in_every_order(db, files):
    """Ingest the files one at a time, into a new dataset for each order."""
    for number, order in enumerate(permutations(files)):
        for path in order:
            db.ingest(path, dataset=f"order{number}")


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ({"StructureSetDate": "20200101", "StructureSetTime": "2359"}, {"StructureSetDate": "20200102"}),
        (
            {"StructureSetDate": "20200101", "StructureSetTime": "100000.1"},
            {"StructureSetDate": "2020.01.01", "StructureSetTime": "10:00:00.2"},
        ),
        ({"InstanceCreationDate": "20200101"}, {"InstanceCreationDate": "20200102"}),
        ({"StructureSetDate": "00000000"}, {"StructureSetDate": "19990101"}),
    ],
)
@pytest.mark.filterwarnings("ignore:Invalid value")
def test_the_later_revision_counts_whichever_arrives_first(db, older, newer):
    older_file = write_set("a", rois={"GTV": box(20)}, SOPInstanceUID="1.2.3", **older)
    newer_file = write_set("b", rois={"GTV": box(10)}, SOPInstanceUID="1.2.3", **newer)
    ingest_in_every_order(db, [older_file, newer_file])
    assert column(db, "SELECT volume_cm3 FROM structure_metrics") == [1, 1]
    assert column(db, "SELECT count(*) FROM structure_sets") == [4]


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        ({"StudyDate": "20200301"}, {"StudyDate": "20200101"}),
        ({}, {"StudyDate": "20200101"}),
        ({"StudyDate": "20190101", "ApprovalStatus": "REJECTED"}, {"StudyDate": "20200101"}),
        ({"StructureSetDate": "20200301"}, {"StructureSetDate": "20200101", "ApprovalStatus": "APPROVED"}),
        ({"StructureSetDate": "20200101"}, {"StructureSetDate": "20200301"}),
    ],
)
def test_the_set_that_is_chosen(db, loser, winner):
    winning_rois = {"GTV 1": box(5, at=(50, 0)), "GTV 2": box(10)}
    db.ingest(write_set("a", rois={"GTV": box(12)}, **loser), write_set("b", rois=winning_rois, **winner))
    [(volume_cm3, n_gtvs, flags)] = rows(
        db, f"SELECT volume_cm3, n_gtvs, {OWN_FLAGS} FROM structure_metrics WHERE is_chosen"
    )
    assert volume_cm3 == 1
    assert n_gtvs == 2
    assert set(flags) <= {"rival_outlines", "not_linked"}


def test_ct_comes_before_an_earlier_mr_and_an_empty_gtv_is_no_gtv(db):
    mr = structure_set("P1", {"GTV": box(30)}, StudyDate="20200101")
    image = mr.ROIContourSequence[0].ContourSequence[0].ContourImageSequence[0]  # all the contours share it
    image.ReferencedSOPClassUID = uid.MRImageStorage
    db.ingest(
        save("mr", mr),
        write_set("empty", rois={"GTV": []}, StudyDate="20200102"),
        write_set("ct", StudyDate="20200103"),
    )
    assert column(db, CHOSEN) == [4]


def test_a_tie_is_flagged_and_not_settled_by_arrival(db):
    files = [write_set(f"f{side}", rois={"GTV": box(side)}, SOPInstanceUID=f"1.2.{side}") for side in (18, 20)]
    ingest_in_every_order(db, files)
    first, second = rows(db, f"SELECT volume_cm3, {OWN_FLAGS} FROM structure_metrics WHERE is_chosen")
    assert first == second
    _, flags = first
    assert flags == ["rival_outlines", "tied_sets"]


def test_the_same_gtv_under_two_ids_is_flagged(db):
    db.ingest(write_set("a", "P1"), write_set("b", "P2"), write_set("c", "P3", {"GTV": box(10)}))
    flagged = "SELECT patient_id FROM structure_metrics WHERE 'same_gtv_in_other_patient' IN flags ORDER BY 1"
    assert column(db, flagged) == ["P1", "P2"]


@pytest.mark.parametrize("placeholder", ["", "Anonymous", "ANON", "000000", "Patient ID", "n/a", "xxxx"])
def test_placeholder_ids_never_merge_strangers(db, placeholder):
    for name in ("dog1", "dog2"):
        write_set(f"export/{name}/2020/RTSTRUCT/RS", placeholder, SeriesDescription=name)
    failures = db.ingest("export").failures
    assert len(failures) == 2
    for _, reason in failures:
        assert "--id-from folder" in reason
    assert db.ingest("export", id_from="folder").ok
    assert column(db, "SELECT patient_id FROM structure_metrics ORDER BY 1") == ["dog1", "dog2"]


def test_one_flat_folder_does_not_make_one_patient(db):
    for day in ("20200101", "20200102"):
        write_set(f"january/{day}", "Anonymous", StudyDate=day)
    _, reason = db.ingest("january", id_from="folder").failures[0]
    assert "one folder per patient" in reason


def test_species_from_the_tag_or_given_later_and_undone(db):
    write_set("export/a", "P1", PatientSpeciesCodeSequence=[item(CodeMeaning="Canis lupus familiaris (organism)")])
    write_set("export/b", "P2")
    species = "SELECT species FROM structure_metrics ORDER BY patient_id"
    db.ingest("export")
    assert column(db, species) == ["canine", None]
    wrong = db.ingest("export", species="human")
    _, reason = wrong.failures[0]
    assert "two different species" in reason
    assert column(db, species) == ["canine", "human"]
    assert column(db, "SELECT status FROM source_files") == ["ingested", "ingested"]
    db.undo(wrong.import_id)
    assert db.ingest("export", species="Dog").ok
    assert column(db, species) == ["canine", "canine"]


def test_undo_restores_what_was_there(db):
    db.ingest(write_set("old", SOPInstanceUID="1.2", StructureSetDate="20200101"))
    db.define("all")
    before = contents(db)
    write_set("old", rois={"GTV": box(10)}, SOPInstanceUID="1.2", StructureSetDate="20200202")
    mistake = db.ingest("old", write_set("new", "P2"))
    assert column(db, CHOSEN) == [1, 4]
    db.undo(mistake.import_id)
    assert contents(db) == before
    assert db.imports().frame.import_id.tolist() == [1]
    assert_sound(db)
    with pytest.raises(CohortDBError, match="no import 7"):
        db.undo(7)


def test_a_later_copy_outlasts_the_undoing_of_its_original(db):
    db.ingest(write_set("a"))
    db.ingest(shutil.copy("a", "b"))
    db.undo(1)
    assert column(db, "SELECT parse_filename(source_path) FROM structure_metrics") == ["b"]
    assert column(db, "SELECT status FROM source_files") == ["ingested"]


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("gtv", "GTV|gtv-1|GTVp|_GTV|*GTV 2|GTV_CT1|GTV_Mass|gtv-pre-op|GTV_5040|GTV-03|GTV_wall|GTV_T1+C"),
        ("node", "GTVn|GTV_N1|gtv_lnn|GTV node|gtv_4r|gtv_supraclav"),
        ("union", "GTV_ALL|gtv-sum|gtv-ntotal|GTVtotal|GTV1+2|GTVp+n"),
        ("other", "GTV+5mm|GTV + 5|GTV1+3mm|GTV_5mm|GTV_Edema|GTV-PTV"),
        ("other", "Lungs-GTV|BRAIN - GTV|IGTV|PTV|Tumor pancreas body|Femoral head"),
        ("body", "BODY|External|Patient|Skin|Körper|Body-PTV"),
    ],
)
def test_roles(role, names):
    for name in names.split("|"):
        assert role_of(name, None, []) == role, name


def test_a_name_rule_needs_no_second_ingest_and_no_files(db):
    shape = ellipsoid()
    db.ingest(write_set("export/a", "P1", {"TV": shape, "PTV": box(90), "TV+5mm": box(70), "TV_old": box(60)}))
    db.ingest(write_set("export/b", "P2", {"GTV": shape}))
    shutil.rmtree("export")
    assert db.names().frame.hint[0] == "likely miss"
    db.define("all", single_gtv=True)
    db.names(gtv="tv", not_gtv="old$")
    one, other = rows(
        db, "SELECT ellipsoid_a_mm, ellipsoid_mismatch, n_pieces, max_in_plane_diameter_mm FROM cohort_all"
    )
    assert one == other
    ellipsoid_a_mm = one[0]
    assert ellipsoid_a_mm == pytest.approx(40, rel=1e-4)
    db.names(reset=True)
    assert column(db, "SELECT patient_id FROM cohort_all") == ["P2"]


def test_monthly_folders_are_not_taken_for_patients(db):
    for name in ("P1", "P2"):
        write_set(f"export/january/{name}/RS", name)
    _, reason = db.ingest("export", id_from="folder").failures[0]
    assert "another Patient ID" in reason


def test_a_gtv_whose_outline_was_withheld_is_measured_at_the_next_ingest(db):
    db.ingest(write_set("RS", rois={"Geschwulst": ellipsoid((200, 150, 120)), "Necrosis": box()}))
    db.names(gtv="Geschwulst")
    diameter = "SELECT round(ellipsoid_a_mm) FROM structure_metrics WHERE is_chosen"
    flags = "SELECT flags FROM structure_metrics WHERE is_chosen"
    assert column(db, diameter) == [None]
    assert column(db, flags) == [["no_outline"]]
    assert db.ingest("RS").files["updated"] == 1
    assert db.ingest("RS").files["unchanged"] == 1
    assert column(db, diameter) == [200]
    assert column(db, flags) == [[]]
