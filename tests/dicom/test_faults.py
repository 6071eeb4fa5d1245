import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from pydicom import uid

from cohortdb import CohortDB
from cohortdb.errors import InputError
from cohortdb.ingest.measuring import measure_file
from cohortdb.readers import contour_data
from cohortdb.readers.rtstruct import read_structure_set
from cohortdb.synthetic import seer
from cohortdb.synthetic.rtstruct import encode, structure_set
from tests.builders import assert_sound, box, column, contents, start, write_cohort, write_set

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")
SYNTAXES = [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian]


def valid(syntax, undefined_lengths):
    dataset = structure_set("P1", {"GTV": box(), "Heart": box(40)}, ApprovalStatus="APPROVED")
    for element in dataset.iterall():
        if element.VR == "SQ":
            element.is_undefined_length = undefined_lengths
            for each in element.value:
                each.is_undefined_length_sequence_item = undefined_lengths
    return encode(dataset, syntax)


def volumes(data):
    outcome = measure_file(data, read_structure_set, [])
    return None if isinstance(outcome, InputError) else [each.volume_cm3 for each in outcome.structures]


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("undefined_lengths", [False, True])
def test_a_file_cut_short_anywhere_never_passes_as_a_smaller_tumour(syntax, undefined_lengths):
    data = valid(syntax, undefined_lengths)
    cuts = [cut for end in range(len(data)) for cut in (data[:end], data[:end].ljust(len(data), b"\0"))]
    assert {str(volumes(cut)) for cut in cuts} <= {"None", "[4.0, 16.0]"}
    assert volumes(data) == [4, 16]


def test_random_damage_gives_reasons_and_never_a_traceback(db):
    random, originals = np.random.default_rng(0), [valid(each, flag) for each in SYNTAXES for flag in (False, True)]
    os.mkdir("export")
    for number in range(400):
        data = bytearray(originals[number % 6])
        for at in random.integers(len(data), size=random.integers(1, 6)):
            data[at : at + random.integers(3)] = random.bytes(random.integers(3)) if number % 4 else random.bytes(1)
        Path(f"export/{number}").write_bytes(data)
    result = db.ingest("export")
    assert sum(result.files.values()) == column(db, "SELECT count(*) FROM source_files")[0] == 400
    assert result.files["failed"] > 200
    assert column(db, "SELECT count(*) FROM structure_metrics WHERE NOT isfinite(volume_cm3) OR volume_cm3 <= 0") == [0]
    assert_sound(db)


@pytest.mark.parametrize("text", [b"nan", b"inf", b"1e9", b"abc", b"1,5", b"1\\5"])
def test_a_bad_coordinate_fails_that_file_and_the_rest_land(cli, db, text):
    write_set("export/good", "P1")
    bad = write_set("export/bad", "P2")
    bad.write_bytes(bad.read_bytes().replace(b"-10\\-10\\4", text + b"\\-10\\4"))
    outcome = cli("ingest export")
    assert (outcome.code, "bad: " in outcome.err, "ROI 1" in outcome.err) == (1, True, True)
    assert column(db, "SELECT patient_id FROM structure_metrics") == ["P1"]


def test_limits(db, monkeypatch):
    head = write_set("many_points").read_bytes()
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("RS", head + bytes(60_000_000))
    with open("huge", "wb") as file:
        file.write(head)
        file.truncate(3_000_000_000)
    Path("deep").write_bytes(head + b"\x09\x40\x10\x00\xff\xff\xff\xff\xfe\xff\x00\xe0\xff\xff\xff\xff" * 5000)
    monkeypatch.setattr(contour_data, "MAX_POINTS", 10)
    reasons = [reason for _, reason in db.ingest("bomb.zip", "deep", "huge", "many_points", jobs=1).failures]
    assert [
        word in reason for word, reason in zip(("packed size", "nest", "250 MB", "points"), reasons, strict=True)
    ] == [True] * 4


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """An export, and what an uninterrupted ingest makes of it."""
    folder = write_cohort(tmp_path_factory.mktemp("export"), 120)
    seer.write_listing(folder / "listing.csv", 30_000)
    (folder / "broken.dcm").write_bytes((folder / "PAT-001/RS.dcm").read_bytes()[:900])
    whole = CohortDB(tmp_path_factory.mktemp("whole") / "whole.duckdb")
    whole.ingest(folder)
    return folder, contents(whole)


def in_small_batches(*arguments, **options):
    script = (
        "from cohortdb.ingest import contours; contours.BATCH_BYTES = 20_000; from cohortdb.cli import main; main()"
    )
    return subprocess.Popen(
        [sys.executable, "-c", script, *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options
    )


@posix_only
@pytest.mark.parametrize(
    ("stop", "log_bytes"),
    [("SIGKILL", -1), ("SIGKILL", 1), ("SIGKILL", 60_000), ("SIGKILL", 200_000), ("SIGINT", 60_000)],
)
def test_an_ingest_that_is_stopped_at_any_moment_is_finished_by_the_next(db, export, stop, log_bytes):
    process, log = in_small_batches("ingest", export[0], "--jobs", 2, start_new_session=True), Path("cohort.duckdb.wal")
    while process.poll() is None and not (
        os.listdir() if log_bytes < 0 else log.exists() and log.stat().st_size >= log_bytes
    ):
        time.sleep(0.002)
    os.killpg(process.pid, getattr(signal, stop))
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode in (-9, 130)
    db.ingest(export[0])
    assert contents(db) == export[1]
    assert_sound(db)


@posix_only
def test_a_full_disk_leaves_a_sound_database(db, export):
    import resource

    db.ingest(export[0] / "PAT-001")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    process = in_small_batches("ingest", export[0], "--jobs", 1, preexec_fn=limit)
    message = process.communicate()[1]
    assert (process.returncode, "Traceback" in message, "disk has room" in message) == (1, False, True)
    db.ingest(export[0])
    assert contents(db) == export[1]


def test_a_script_needs_no_main_guard():
    write_cohort("export", 3)
    Path("script.py").write_text(
        "import cohortdb\nprint(cohortdb.CohortDB().ingest('export', jobs=2).files['ingested'])"
    )
    assert subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True).stdout == "3\n"


def test_wrong_paths_and_empty_folders(cli):
    os.mkdir("exports")
    missing = cli("ingest exprots")
    assert (missing.code, "Did you mean" in missing.err, os.listdir()) == (1, True, ["exports"])
    empty = start("ingest", "exports")
    assert ("No structure set" in empty.communicate()[1], empty.returncode) == (True, 1)
