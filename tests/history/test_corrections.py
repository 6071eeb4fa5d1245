"""Moving files changes nothing, and a corrected file replaces what it corrects."""

import os
import shutil
import zipfile
from pathlib import Path

import duckdb
import pytest

from cohortdb import CohortDB
from cohortdb.ingest import outline_readers, tables
from cohortdb.ingest.outline_readers import OutlineReader
from tests.builders import assert_sound, box, column, rows, write_set, write_text
from tests.dicom.test_finding import write_ct_slice

REFERENCES = "SELECT reference_volume_cm3 FROM structure_metrics ORDER BY patient_id"
VOLUMES = "SELECT round(volume_cm3, 3) FROM structure_metrics WHERE is_chosen ORDER BY patient_id"
SAME_EXPORT = {"SOPInstanceUID": "1.2.3", "StructureSetDate": "20200101", "StudyDate": "20200101"}


def write_volumes(path, **volumes):
    return write_text(path, "ID,ROI,Volume\n" + "".join(f"{name},GTV,{value}\n" for name, value in volumes.items()))


@pytest.fixture
def export(db):
    write_set("export/a", "P1", {"GTV": box(21)})
    write_set("export/b", "P2", {"GTV": box(10)})
    db.ingest("export")


@pytest.mark.parametrize("relocate", [os.rename, shutil.copytree])
def test_a_correction_by_a_second_table_outlasts_a_rename_or_a_copy(db, export, relocate):
    db.ingest(write_volumes("export/volumes.csv", P1=44.1, P2=1.1))
    corrected = db.ingest(write_volumes("export/correction.csv", P1=4.41))
    assert "It changes 1 value of" in corrected.messages[0]
    relocate("export", "renamed")
    assert db.ingest("renamed").files["ingested"] == 0
    assert column(db, REFERENCES) == [4.41, 1.1]


def test_a_renamed_folder_is_no_new_import_and_its_paths_follow(db, export):
    write_ct_slice("export/ct")
    Path("export/broken.dcm").write_bytes(Path("export/a").read_bytes()[:700])
    db.ingest("export")
    os.rename("export", "renamed")
    result = db.ingest("renamed")
    assert result.import_id is None
    assert result.files["moved"] == 2
    assert {Path(path).parent.name for path in column(db, "SELECT path FROM source_files")} == {"renamed"}
    assert {Path(path).parent.name for path in column(db, "SELECT source_path FROM structure_metrics")} == {"renamed"}


def test_a_value_that_a_corrected_table_only_repeats_does_not_undo_a_later_table(db, export):
    db.ingest(write_volumes("volumes.csv", P1=44.1))
    db.ingest(write_volumes("correction.csv", P1=4.41))
    extended = db.ingest(write_volumes("volumes.csv", P1=44.1, P2=1.1))
    assert column(db, REFERENCES) == [4.41, 1.1]
    assert "correction.csv is still used" in extended.messages[0]
    db.ingest(write_volumes("volumes.csv", P1=4.5, P2=1.1))
    assert column(db, REFERENCES) == [4.5, 1.1]


def test_of_two_tables_in_one_folder_the_one_saved_later_counts(db, export):
    write_volumes("export/a_correction.csv", P1=4.41)
    os.utime(write_volumes("export/volumes.csv", P1=44.1), (1e9, 1e9))
    db.ingest("export")
    assert column(db, REFERENCES) == [4.41, None]


@pytest.mark.parametrize("is_ingested_between", [True, False])
def test_after_a_rename_a_corrected_clinical_table_replaces_its_predecessor(db, export, is_ingested_between):
    db.ingest(write_text("export/clinical.csv", "ID,Age,Stage\nP1,50,I\nP2,60,II\n"), read_as="clinical")
    os.rename("export", "renamed")
    if is_ingested_between:
        db.ingest("renamed")
    write_text("renamed/clinical.csv", "ID,Age\nP1,51\n")
    db.ingest("renamed")
    assert rows(db, "FROM clinical") == [("default", "P1", 51)]


def test_a_table_that_was_moved_aside_is_not_replaced_by_the_next_at_its_path(db, export):
    db.ingest(write_volumes("export/volumes.csv", P1=4.4))
    os.rename("export/volumes.csv", "export/z_january.csv")
    write_volumes("export/volumes.csv", P2=1.1)
    db.ingest("export")
    assert column(db, REFERENCES) == [4.4, 1.1]


def test_a_deleted_table_of_other_patients_is_not_replaced_by_its_namesake(db, export):
    for month, volumes in (("january", {"P1": 4.4}), ("february", {"P2": 1.1})):
        os.mkdir(month)
        db.ingest(write_volumes(f"{month}/volumes.csv", **volumes))
        shutil.rmtree(month)
    assert column(db, REFERENCES) == [4.4, 1.1]


def test_an_old_edition_changes_nothing_as_a_copy_and_counts_again_once_restored(db, export):
    db.ingest(write_volumes("volumes.csv", P1=44.1))
    shutil.copy("volumes.csv", "backup.csv")
    correction = db.ingest(write_volumes("volumes.csv", P1=4.41))
    assert f"imports undo {correction.import_id}" in db.ingest("backup.csv").notes[0]
    assert column(db, REFERENCES) == [4.41, None]
    restored = db.ingest(shutil.copy("backup.csv", "volumes.csv"))
    assert column(db, REFERENCES) == [44.1, None]
    db.undo(restored.import_id)
    assert column(db, REFERENCES) == [4.41, None]


def test_undoing_a_correction_in_the_middle_leaves_the_last(db, export):
    imports = [db.ingest(write_volumes("volumes.csv", **given)) for given in ({"P2": 1.1}, {"P1": 4.2}, {"P1": 4.3})]
    db.undo(imports[1].import_id)
    assert column(db, REFERENCES) == [4.3, None]
    db.undo(imports[2].import_id)
    assert column(db, REFERENCES) == [None, 1.1]
    assert_sound(db)


def test_a_table_in_a_renamed_zip_is_still_corrected(db, export):
    def write_zip(name, text):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("volumes.csv", f"ID,ROI,Volume\n{text}")
        return name

    db.ingest(write_zip("one.zip", "P1,GTV,44.1\nP2,GTV,1.1\n"))
    os.rename("one.zip", "two.zip")
    assert db.ingest("two.zip").files["moved"] == 1
    db.ingest(write_zip("two.zip", "P1,GTV,4.41\n"))
    assert column(db, REFERENCES) == [4.41, None]


@pytest.mark.parametrize("second_folder", ["first", "second"])
def test_of_twenty_edited_exports_with_the_same_uid_and_dates_the_later_ingest_counts(db, second_folder):
    for folder, side in (("first", 20), (second_folder, 10)):
        for number in range(20):
            write_set(f"{folder}/{number}", f"P{number}", {"GTV": box(side, at=(number, 0))}, **SAME_EXPORT)
        db.ingest(folder)
    db.ingest("first")
    assert column(db, VOLUMES) == [1] * 20
    assert rows(db, "FROM structure_metrics WHERE 'tied_revisions' IN flags") == []


def test_a_tie_within_one_ingest_is_flagged_and_does_not_depend_on_the_names(db):
    for dataset, sides in (("one", (10, 20)), ("two", (20, 10))):
        for name, side in zip("ab", sides, strict=True):
            write_set(f"{dataset}/{name}", rois={"GTV": box(side)}, **SAME_EXPORT)
        db.ingest(dataset, dataset=dataset)
    first, second = rows(db, "SELECT volume_cm3, 'tied_revisions' IN flags FROM structure_metrics")
    assert first == second
    assert first[1]


@pytest.mark.parametrize(
    ("patient_id", "elements", "side", "expected"),
    [
        ("P1", {"SOPInstanceUID": "1.2.4"}, 10, [("P1", 1)]),
        ("P1", {"StructureSetDate": "20190101"}, 10, [("P1", 1)]),
        ("P01", {}, 20, [("P01", 4)]),
        ("P1", {"SOPInstanceUID": "1.2.4", "StudyDate": "20210101"}, 10, [("P1", 1), ("P1", 4)]),
        ("P2", {"SOPInstanceUID": "1.2.4"}, 10, [("P1", 4), ("P2", 1)]),
    ],
    ids=["new UID", "older edit", "ID put right", "another scan", "another patient"],
)
def test_a_structure_set_written_over_another_replaces_it_only_if_it_is_the_same_scan(
    db, patient_id, elements, side, expected
):
    db.ingest(write_set("RS", "P1", **SAME_EXPORT))
    db.ingest(write_set("RS", patient_id, {"GTV": box(side)}, **SAME_EXPORT | elements))
    assert rows(db, "SELECT patient_id, volume_cm3 FROM structure_metrics ORDER BY ALL") == expected
    assert db.define("all").n_candidates == len({patient for patient, _ in expected})


def test_a_study_that_lists_its_volumes_first_gives_what_a_new_database_does(db):
    study = write_text(
        "study.toml",
        "[[source]]\npath = 'volumes.csv'\n[[source]]\npath = 'export'\n[cohort.all]\nvolume = 'reference'\n",
    )
    for month, side in (("20200101", 20), ("20200201", 10)):
        write_set(f"export/{month}", "P1", {"GTV": box(side)}, SOPInstanceUID="1.2", StructureSetDate=month)
        write_volumes("volumes.csv", P1=side**2 / 100 + 0.1)
        db.run(study)
    new = CohortDB("new.duckdb")
    new.run(study)
    for database in (db, new):
        assert column(database, "SELECT volume_cm3 FROM cohort_all") == [1.1]


def test_in_a_study_a_later_source_counts_over_an_earlier_one_that_changes(db, export):
    study = write_text("study.toml", "[[source]]\npath = 'volumes.csv'\n[[source]]\npath = 'correction.csv'\n")
    write_volumes("correction.csv", P1=4.41)
    for volume in (44.1, 45):
        write_volumes("volumes.csv", P1=volume)
        db.run(study)
        assert column(db, REFERENCES) == [4.41, None]


def test_where_every_inode_number_is_zero(db, monkeypatch):
    real_stat = os.stat

    def stat_without_inode(*arguments, **options):
        status = real_stat(*arguments, **options)
        times = {name: getattr(status, name) for name in ("st_atime_ns", "st_mtime_ns", "st_ctime_ns")}
        return os.stat_result((status.st_mode, 0, *status[2:]), times)

    write_set("RS")
    write_text("old.csv", "an earlier export")
    monkeypatch.setattr(os, "stat", stat_without_inode)
    assert db.ingest(".").files["ingested"] == 1
    assert column(db, "SELECT parse_filename(path) FROM source_files ORDER BY 1") == ["RS", "old.csv"]
    db.export("SELECT 1 AS one", "old.csv")
    assert Path("old.csv").read_text() == "one\n1\n"


def test_a_file_that_was_set_aside_is_read_when_a_reader_for_it_arrives(db, monkeypatch):
    write_ct_slice("export/slice")
    assert db.ingest("export").files["other"] == 1
    rtstruct = outline_readers.OUTLINE_READERS[0]
    content = write_set("elsewhere").read_bytes()
    newcomer = OutlineReader("slices", 1, lambda head: b"CT" in head, lambda _: rtstruct.read(content))
    monkeypatch.setattr(outline_readers, "OUTLINE_READERS", [rtstruct, newcomer])
    assert db.ingest("export", jobs=1).files["ingested"] == 1
    assert column(db, VOLUMES) == [4]


def test_a_table_is_read_again_by_a_newer_reader_and_keeps_its_place(db, export, monkeypatch):
    db.ingest(write_volumes("volumes.csv", P1=44.1))
    db.ingest(write_volumes("correction.csv", P1=4.41))
    monkeypatch.setattr(tables.VolumesReader, "version", 99)
    assert db.ingest("volumes.csv").files["updated"] == 1
    assert db.ingest("volumes.csv").files["unchanged"] == 1
    assert column(db, REFERENCES) == [4.41, None]


def test_correcting_a_table_leaves_alone_the_one_that_had_its_name_before(db, export):
    db.ingest(write_volumes("export/volumes.csv", P1=4.4))
    os.rename("export/volumes.csv", "export/archived.csv")
    write_volumes("export/volumes.csv", P2=1.1)
    db.ingest("export")
    db.ingest(write_volumes("export/volumes.csv", P2=1.25))
    assert column(db, REFERENCES) == [4.4, 1.25]


def test_a_value_that_is_repeated_under_an_id_without_its_zeros_is_not_new(db):
    db.ingest(write_set("a", "0012345"))
    db.ingest(write_text("clinical.csv", "ID,Stage,Dose\n0012345,I,60\n"), read_as="clinical")
    db.ingest(write_text("correction.csv", "ID,Stage\n0012345,III\n"), read_as="clinical")
    db.ingest(write_text("clinical.csv", "ID,Stage,Dose\n12345,I,66\n"))
    assert rows(db, "SELECT Stage, Dose FROM clinical") == [("III", 66)]


@pytest.mark.parametrize("folder", ["export", "renamed"])
def test_a_corrected_id_keeps_its_review_and_is_forgotten_whole(db, folder):
    write_set("export/a", "PAT-O03", **SAME_EXPORT)
    db.ingest("export")
    db.review("exclude", "PAT-O03", reason="other")
    os.rename("export", folder)
    write_set(f"{folder}/a", "PAT-003", **SAME_EXPORT)
    db.ingest(folder)
    assert rows(db, "SELECT patient_id, review FROM structure_metrics") == [("PAT-003", "exclude")]
    db.forget("PAT-003")
    assert column(db, "SELECT patient_id FROM patients") == []
    assert column(db, "SELECT decision FROM reviews") == []
    assert_sound(db)


def test_reordering_the_sources_of_a_study_changes_which_table_counts(db, export):
    write_volumes("a.csv", P1=44.1)
    write_volumes("b.csv", P1=4.41)
    for order, expected in (("ab", 4.41), ("ba", 44.1), ("ab", 4.41)):
        db.run(write_text("study.toml", "".join(f"[[source]]\npath = '{name}.csv'\n" for name in order)))
        assert column(db, REFERENCES) == [expected, None]


@pytest.mark.parametrize("take_out", [lambda db: db.forget("Case1"), lambda db: db.undo(1)])
def test_options_outlast_the_import_that_first_gave_them(db, take_out):
    write_set("export/Case1/a", "MRN1", {"GTV": box(11)})
    db.ingest("export", id_from="folder")
    write_set("export/Case2/a", "MRN2", {"GTV": box(12)})
    db.ingest("export")
    take_out(db)
    write_set("export/Case3/a", "MRN3", {"GTV": box(13)})
    db.ingest("export")
    assert column(db, "SELECT patient_id FROM patients ORDER BY 1")[-2:] == ["Case2", "Case3"]


@pytest.mark.parametrize(("id_from", "expected"), [("folder", ["Case1", "Case2"]), ("dicom", ["MRN1", "MRN2"])])
def test_ids_from_folders_are_recognised_where_no_options_were_stored(db, id_from, expected):
    write_set("export/Case1/a", "MRN1", {"GTV": box(11)}, **SAME_EXPORT)
    db.ingest("export", id_from=id_from)
    with duckdb.connect(db.path) as connection:
        connection.execute("DELETE FROM remembered_paths")  # as in a database of version 0.1
    write_set("export/Case1/a", "MRN1", {"GTV": box(21)}, **SAME_EXPORT)
    write_set("export/Case2/a", "MRN2", {"GTV": box(12)})
    db.ingest("export")
    assert column(db, "SELECT patient_id FROM structure_metrics ORDER BY 1") == expected
