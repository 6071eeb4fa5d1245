"""Damaged files, limits, and ingests that are stopped halfway."""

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
from cohortdb.store import Database
from cohortdb.synthetic import seer
from cohortdb.synthetic.rtstruct import encode, structure_set
from tests.builders import assert_sound, box, column, contents, set_undefined_lengths, start, write_cohort, write_set

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")
SYNTAXES = [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian]


def valid_file(syntax, undefined_lengths):
    """Give the bytes of a structure set with boxes of 4 and 16 cm³."""
    dataset = structure_set("P1", {"GTV": box(), "Heart": box(40)}, ApprovalStatus="APPROVED")
    set_undefined_lengths(dataset, undefined_lengths)
    return encode(dataset, syntax)


def volumes_cm3(data):
    """Measure the structures of a file. Give None if it is refused."""
    outcome = measure_file(lambda: read_structure_set(data), [])
    if isinstance(outcome, InputError):
        return None
    return [structure.volume_cm3 for structure in outcome.structures]


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("undefined_lengths", [False, True])
def test_a_file_cut_short_anywhere_never_passes_as_a_smaller_tumour(syntax, undefined_lengths):
    data = valid_file(syntax, undefined_lengths)
    assert volumes_cm3(data) == [4, 16]
    for end in range(len(data)):
        truncated = data[:end]
        filled_with_zeros = truncated.ljust(len(data), b"\0")
        assert volumes_cm3(truncated) in (None, [4, 16]), end
        assert volumes_cm3(filled_with_zeros) in (None, [4, 16]), end


def damaged(original, random, inserts_one_byte):
    """Replace up to two bytes at each of up to five places, by one random byte or else by up to two."""
    data = bytearray(original)
    n_places = random.integers(1, 6)
    for place in random.integers(len(data), size=n_places):
        n_inserted = 1 if inserts_one_byte else random.integers(3)
        inserted = random.bytes(n_inserted)
        n_removed = random.integers(3)
        data[place : place + n_removed] = inserted
    return data


def test_random_damage_gives_reasons_and_never_a_traceback(db):
    random = np.random.default_rng(0)
    originals = []
    for syntax in SYNTAXES:
        originals.append(valid_file(syntax, undefined_lengths=False))
        originals.append(valid_file(syntax, undefined_lengths=True))
    os.mkdir("export")
    for number in range(400):
        original = originals[number % len(originals)]
        Path(f"export/{number}").write_bytes(damaged(original, random, inserts_one_byte=number % 4 == 0))

    result = db.ingest("export")
    assert sum(result.files.values()) == 400
    assert column(db, "SELECT count(*) FROM source_files") == [400]
    assert result.files["failed"] > 200
    assert column(db, "SELECT count(*) FROM structure_metrics WHERE NOT isfinite(volume_cm3) OR volume_cm3 <= 0") == [0]
    assert_sound(db)


@pytest.mark.parametrize("text", [b"nan", b"inf", b"1e9", b"abc", b"1,5", b"1\\5"])
def test_a_bad_coordinate_fails_that_file_and_the_rest_land(cli, db, text):
    write_set("export/good", "P1")
    bad = write_set("export/bad", "P2")
    bad.write_bytes(bad.read_bytes().replace(b"-10\\-10\\4", text + b"\\-10\\4"))
    outcome = cli("ingest export")
    assert outcome.code == 1
    assert "bad: " in outcome.err
    assert "ROI 1" in outcome.err
    assert column(db, "SELECT patient_id FROM structure_metrics") == ["P1"]


def test_limits(db, monkeypatch):
    head = write_set("many_points").read_bytes()
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("RS", head + bytes(60_000_000))
    with open("huge", "wb") as file:
        file.write(head)
        file.truncate(3_000_000_000)
    sequence_start = b"\x09\x40\x10\x00\xff\xff\xff\xff"
    item_start = b"\xfe\xff\x00\xe0\xff\xff\xff\xff"
    Path("deep").write_bytes(head + (sequence_start + item_start) * 5000)
    monkeypatch.setattr(contour_data, "MAX_POINTS", 10)

    failures = db.ingest("bomb.zip", "deep", "huge", "many_points", jobs=1).failures
    expected_words = ["packed size", "nest", "250 MB", "points"]
    for (_, reason), word in zip(failures, expected_words, strict=True):
        assert word in reason


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """A folder with structure sets, a SEER listing and a broken file."""
    folder = write_cohort(tmp_path_factory.mktemp("export"), 120)
    seer.write_listing(folder / "listing.csv", 30_000)
    (folder / "broken.dcm").write_bytes((folder / "PAT-001/RS.dcm").read_bytes()[:900])
    return folder


@pytest.fixture(scope="module")
def whole_contents(export, tmp_path_factory):
    """What an uninterrupted ingest makes of the export."""
    whole = CohortDB(tmp_path_factory.mktemp("whole") / "whole.duckdb")
    whole.ingest(export)
    return contents(whole)


def start_with_small_batches(*arguments, **options):
    """Start the command line in a process of its own, in which an ingest commits often."""
    script = (
        # If a script started the tests with &, they and their children ignore Ctrl-C.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from cohortdb.ingest import contours; contours.BATCH_BYTES = 20_000; from cohortdb.cli import main; main()"
    )
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def has_written(log_bytes):
    """Tell whether the database's log has this many bytes. With None, tell whether there is any file at all."""
    if log_bytes is None:
        return bool(os.listdir())
    log = Path("cohort.duckdb.wal")
    return log.exists() and log.stat().st_size >= log_bytes


@posix_only
@pytest.mark.parametrize(
    ("signal_name", "log_bytes"),
    [("SIGKILL", None), ("SIGKILL", 1), ("SIGKILL", 60_000), ("SIGKILL", 200_000), ("SIGINT", 60_000)],
)
def test_an_ingest_that_is_stopped_at_any_moment_is_finished_by_the_next(
    db, export, whole_contents, signal_name, log_bytes
):
    process = start_with_small_batches("ingest", export, "--jobs", 2, start_new_session=True)
    while process.poll() is None and not has_written(log_bytes):
        time.sleep(0.002)
    os.killpg(process.pid, getattr(signal, signal_name))
    _, message = process.communicate()
    assert "Traceback" not in message
    assert process.returncode in (-signal.SIGKILL, 128 + signal.SIGINT)

    db.ingest(export)
    assert contents(db) == whole_contents
    assert_sound(db)


def test_ctrl_c_while_duckdb_reads_a_table_is_no_error_of_the_database(db):
    class InterruptedTable:
        def __arrow_c_stream__(self, requested_schema=None):
            raise KeyboardInterrupt

    def read_table():
        with database.write() as connection, connection.staged("new_rows", InterruptedTable()):
            connection.rows("FROM new_rows")

    database = Database(db.path)
    database.create_if_missing()
    with pytest.raises(KeyboardInterrupt):
        read_table()


@posix_only
def test_a_full_disk_leaves_a_sound_database(db, export, whole_contents):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    db.ingest(export / "PAT-001")
    process = start_with_small_batches("ingest", export, "--jobs", 1, preexec_fn=limit_file_size)
    _, message = process.communicate()
    assert process.returncode == 1
    assert "Traceback" not in message
    assert "disk has room" in message

    db.ingest(export)
    assert contents(db) == whole_contents


def test_a_script_needs_no_main_guard():
    write_cohort("export", 3)
    script = "import cohortdb\nprint(cohortdb.CohortDB().ingest('export', jobs=2).files['ingested'])"
    Path("script.py").write_text(script)
    finished = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert finished.stdout == "3\n"


def test_a_wrong_path_gets_a_suggestion_and_makes_no_database(cli):
    os.mkdir("exports")
    outcome = cli("ingest exprots")
    assert outcome.code == 1
    assert "Did you mean" in outcome.err
    assert os.listdir() == ["exports"]


def test_an_empty_folder_is_an_error():
    os.mkdir("exports")
    process = start("ingest", "exports")
    _, message = process.communicate()
    assert process.returncode == 1
    assert "No structure set" in message
