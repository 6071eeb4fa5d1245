"""Finding structure sets among other files, reading them in any encoding, and storing only what is needed."""

import gzip
import os
import shutil
import zipfile
from pathlib import Path

import duckdb
import pytest
from pydicom import uid

from cohortdb.readers.source import Source
from cohortdb.synthetic.rtstruct import encode, item, structure_set
from tests.builders import box, column, contents, rows, save, set_undefined_lengths, write_set

STATUSES = "SELECT parse_filename(path), status FROM source_files ORDER BY 1"
FIRST_TAG = b"\x08\x00\x05\x00"  # Specific Character Set, which follows the file meta


def write_ct_slice(path):
    return save(path, item(SOPClassUID=uid.CTImageStorage, SOPInstanceUID="1.2.3", Modality="CT", PatientID="P1"))


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.DeflatedExplicitVRLittleEndian,
    ],
)
@pytest.mark.parametrize("undefined_lengths", [False, True])
def test_any_transfer_syntax(db, syntax, undefined_lengths):
    dataset = structure_set("P1", {"GTV": box()})
    set_undefined_lengths(dataset, undefined_lengths)
    db.ingest(save("RS", dataset, syntax))
    assert rows(db, "SELECT patient_id, roi_name, volume_cm3, modality FROM structure_metrics") == [
        ("P1", "GTV", 4, "CT")
    ]


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "GTV Rückenmark"),
        ("ISO_IR 144", "GTV опухоль"),
        ("GB18030", "GTV 肿瘤"),
        (["", "ISO 2022 IR 87"], "GTV 腫瘍"),
    ],
)
def test_any_character_set(db, character_set, name):
    db.ingest(write_set("RS", rois={name: box()}, SpecificCharacterSet=character_set))
    assert column(db, "SELECT roi_name FROM structure_metrics") == [name]


def test_a_wrong_file_meta_and_padding_are_forgiven(db):
    implicit = encode(structure_set("P1", {"GTV": box()}))
    explicit = encode(structure_set("P1", {"GTV": box()}), uid.ExplicitVRLittleEndian)
    explicit_meta = explicit[: explicit.index(FIRST_TAG)]
    implicit_body = implicit[implicit.index(FIRST_TAG) :]
    padding = bytes(500)
    Path("RS").write_bytes(explicit_meta + implicit_body + padding)
    db.ingest("RS")
    assert column(db, "SELECT volume_cm3 FROM structure_metrics") == [4]


def test_every_file_is_accounted_for(db):
    original = write_set("export/a/b [1]/no_extension", "P1")
    shutil.copy(original, "export/copy")
    write_ct_slice("export/a/ct")
    Path("export/notes.txt").write_text("Exported on Monday.\n")
    Path("export/picture.png").write_bytes(bytes(range(256)))
    Path("export/packed.gz").write_bytes(gzip.compress(encode(structure_set("P2", {"GTV": box()}))))
    with zipfile.ZipFile("inner.zip", "w", zipfile.ZIP_DEFLATED) as inner:
        inner.writestr("deep/in_inner", encode(structure_set("P3", {"GTV": box()})))
    with zipfile.ZipFile("export/outer", "w") as outer:
        outer.write("inner.zip")
        outer.writestr("cut_short", original.read_bytes()[:700])
    result = db.ingest("export")
    assert dict(rows(db, STATUSES)) == {
        "no_extension": "ingested",
        "packed.gz": "ingested",
        "in_inner": "ingested",
        "ct": "other",
        "notes.txt": "other",
        "picture.png": "other",
        "outer": "other",
        "inner.zip": "other",
        "copy": "duplicate",
        "cut_short": "failed",
    }
    assert sum(result.files.values()) == 10
    assert not result.ok


@pytest.mark.skipif(os.name == "nt", reason="needs links, pipes and names that are not text")
def test_link_loops_pipes_odd_names_and_the_database_itself(db):
    write_set(os.fsdecode(b"export/caf\xe9/RS"))
    os.symlink("..", "export/loop")
    os.symlink("nowhere", "export/dangling")
    os.mkfifo("export/pipe")
    assert db.ingest(".").ok
    assert dict(rows(db, STATUSES)) == {"RS": "ingested", "dangling": "other", "pipe": "other"}


def test_unchanged_files_are_not_read_again_and_change_nothing(db, monkeypatch):
    write_set("export/RS")
    write_ct_slice("export/ct")
    db.ingest("export")
    before = contents(db)
    with monkeypatch.context() as patch:
        for method in ("head", "read"):
            patch.setattr(Source, method, lambda *_: pytest.fail("an unchanged file was read"))
        again = db.ingest("export")
    assert again.files["unchanged"] == 1
    assert again.import_id is None

    os.utime("export/RS", (1, 1))
    assert db.ingest("export").import_id is None
    assert contents(db) == before


def test_an_older_geometry_is_measured_again(db):
    db.ingest(write_set("RS"))
    with duckdb.connect(db.path) as connection:
        connection.execute("UPDATE geometry_metrics SET volume_cm3 = 1; UPDATE readings SET reader_version = 0")
    assert db.ingest("RS").files["updated"] == 1
    assert column(db, "SELECT volume_cm3 FROM structure_metrics") == [4]


def test_identifying_fields_and_the_body_outline_are_never_stored(db):
    names = (
        "PatientName",
        "OtherPatientNames",
        "ResponsiblePerson",
        "ReferringPhysicianName",
        "OperatorsName",
        "ReviewerName",
    )
    texts = ("PatientAddress", "ResponsibleOrganization", "InstitutionName", "StructureSetLabel", "StudyDescription")
    rois = {"GTV": box(), "BODY": box(300), "Heart": box(50)}
    markers = dict.fromkeys(names + texts, "MARKERNAME")
    db.ingest(write_set("one", "P1", rois, PatientBirthDate="19310729", **markers))
    long_planes = range(-10, 30, 2)
    bodies_with_unknown_names = {"GTV": box(), "Umriss": box(300, long_planes), "Innen": box(290, long_planes)}
    db.ingest(write_set("two", "P2", bodies_with_unknown_names))

    tables = column(db, "SELECT table_name FROM duckdb_tables()")
    all_rows = [rows(db, f"FROM {table}") for table in tables]
    everything = db.path.read_bytes() + repr(all_rows).encode()
    for marker in (b"MARKERNAME", b"19310729", b"1931, 7, 29"):
        assert everything.count(marker) == 0, marker

    with_outline = column(db, "SELECT roi_name FROM structures JOIN contours USING (structure_id)")
    assert sorted(with_outline) == ["GTV", "GTV", "Heart"]
    if os.name != "nt":
        permissions_of_others = db.path.stat().st_mode & 0o077
        assert permissions_of_others == 0


def test_a_later_ingest_does_not_write_the_stored_outlines_again(db):
    query = "SELECT block_id, block_offset, count FROM pragma_storage_info('contours') WHERE segment_type = 'BLOB'"
    db.ingest(write_set("first", "P1", rois={"GTV": box(10)}))
    before = rows(db, query)
    db.ingest(write_set("second", "P2", rois={"GTV": box(20)}))
    assert rows(db, query)[:1] == before
    assert column(db, "SELECT count(DISTINCT structure_id) FROM contours") == [2]
