"""Several threads and programs at one database."""

import os
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

from cohortdb import CohortDB, CohortDBError
from cohortdb.ingest import contours
from cohortdb.ingest.tables import registry
from cohortdb.readers import sheets
from cohortdb.store import Database, locks
from cohortdb.synthetic import seer
from tests.builders import assert_sound, column, rows, start, write_cohort, write_set

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX terminals and modes")
N_PATIENTS = "SELECT count(*) AS n FROM structure_metrics"


@pytest.fixture
def db(db):
    db.ingest(write_cohort("export", 12))
    db.define("all")
    db.analyze("all")
    return db


@contextmanager
def held_by_another_program(*, read_only):
    script = f"import duckdb; held = duckdb.connect('cohort.duckdb', read_only={read_only}); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        try:
            yield holder
        finally:
            holder.communicate(b"\n")


def can_be_written_by_another_program():
    command = [sys.executable, "-c", "import duckdb; duckdb.connect('cohort.duckdb')"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("read_only", [False, True])
def test_a_notebooks_connection_keeps_its_lock_and_can_be_read_beside(db, read_only):
    with duckdb.connect(db.path, read_only=read_only) as notebook:
        assert db.status().datasets.frame().patients.tolist() == [12]
        assert db.sql(N_PATIENTS).n.tolist() == [12]
        assert db.report().exists()
        with pytest.raises(CohortDBError, match="this Python process"):
            db.ingest(".")
        CohortDB("other.duckdb").ingest(".")
        assert not can_be_written_by_another_program()
        assert notebook.sql(N_PATIENTS).fetchall() == [(12,)]
    assert can_be_written_by_another_program()


def test_threads_read_and_write_at_once_and_leave_the_umask_alone(db):
    umask = os.umask(0o022)
    calls = [db.status, lambda: db.sql(N_PATIENTS), db.report, lambda: db.review("accept", "PAT-001")] * 5
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda call: call(), calls))
    assert os.umask(umask) in (0o022, 0)  # Windows keeps none
    assert column(db, "SELECT count(DISTINCT review_id) FROM reviews") == [5]


def test_a_report_beside_a_reader_is_still_named_by_forget(cli, db):
    with held_by_another_program(read_only=True):
        assert [cli(line).code for line in ("status", "sql 'SELECT 1'", "report -o sent.html")] == [0, 0, 0]
    assert [Path(path).name for path in db.forget("PAT-001").reports] == ["sent.html"]
    assert [path.name for path in Path().glob("cohort.duckdb*")] == ["cohort.duckdb"]


def test_a_blocked_writer_says_who_holds_the_file_before_it_gives_up(cli, db, monkeypatch):
    monkeypatch.setattr(locks, "WAIT_S", 0.5)
    with held_by_another_program(read_only=True) as holder:
        outcome = cli("ingest export")
    waiting, error = outcome.err.splitlines()
    assert waiting.startswith("Waiting")
    assert error.startswith("Error")
    assert os.name == "nt" or f"PID {holder.pid}" in waiting
    assert outcome.code == 1


@posix_only
def test_on_a_terminal_a_blocked_writer_waits(db):
    ours, theirs = os.openpty()
    script = "from cohortdb.store import locks; locks.WAIT_S = 0; from cohortdb.cli import main; main()"
    with held_by_another_program(read_only=False):
        writer = subprocess.Popen([sys.executable, "-c", script, "review", "accept", "PAT-001"], stderr=theirs)
        assert b"Waiting" in os.read(ours, 1000)
        time.sleep(0.3)
        assert writer.poll() is None
    assert writer.wait(60) == 0


@pytest.fixture
def small_turns(monkeypatch):
    monkeypatch.setattr(contours, "BATCH_BYTES", 1)
    monkeypatch.setattr(registry, "_CELLS_AT_ONCE", 1)
    monkeypatch.setattr(sheets, "_CHUNK_BYTES", 100_000)
    monkeypatch.setattr("cohortdb.ingest.job.LONGEST_TURN_S", 0)


def test_another_program_reads_while_an_ingest_runs_and_sees_no_half_of_a_file(db, small_turns):
    write_cohort("more", 3, first=12)
    seer.write_listing(Path("more/listing.csv"), 2000)
    query = "SELECT (SELECT count(*) FROM cohort_all), count(*) FROM registry_cases"
    answers = {}

    def ask(task, done, total):
        if done and done != total and task != "Finding files" and len(answers.setdefault(task, [])) < 2:
            answers[task].append(start("sql", query, "--format", "csv").communicate()[0].split()[-1])

    CohortDB(db.path, progress=ask).ingest("more", jobs=1)
    assert answers == {"Measuring": ["12,0", "13,0"], "Reading listing.csv": ["15,0", "15,0"]}
    assert rows(db, query) == [(15, 2000)]


def test_two_ingests_at_once_both_land(db, small_turns):
    folders = [write_cohort("one", 8, first=12), write_cohort("two", 8, first=16)]
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda folder: db.ingest(folder, jobs=1), folders))
    assert {result.import_id for result in results} == {2, 3}
    assert db.cohort("all").n_members == 24
    assert_sound(db)


def test_a_patient_who_is_forgotten_during_an_ingest_stays_out(db, small_turns):
    write_cohort("more", 3, first=12)
    write_set("more/z", "PAT-001", StudyDate="20300101")
    forgotten = []

    def forget_once(task, done, total):
        if task == "Measuring" and not forgotten:
            forgotten.append(db.forget("PAT-001"))

    assert CohortDB(db.path, progress=forget_once).ingest("more", jobs=1).files["withheld"] == 1
    assert rows(db, "FROM patients WHERE patient_id = 'PAT-001'") == []


@posix_only
def test_the_log_is_as_private_as_the_database(db):
    with Database(db.path).write() as connection:
        with connection.transaction():
            connection.execute("DELETE FROM reviews; UPDATE cohorts SET n_members = 0")
        assert stat.S_IMODE(os.stat("cohort.duckdb.wal").st_mode) == 0o600
