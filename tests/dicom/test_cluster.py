"""Measuring on a Dask cluster. Every cluster is started here, on 127.0.0.1."""

import logging
import os
import shutil
import signal
import subprocess
import time
import warnings
from pathlib import Path

import pytest

from cohortdb import CohortDB, CohortDBError
from cohortdb.ingest import pool
from cohortdb.readers.rtstruct import read_structure_set
from cohortdb.synthetic.rtstruct import structure_set
from tests.builders import assert_sound, box, column, contents, save, write_cohort, write_set
from tests.dicom.loopback import not_under_wine, recording_proxy, running_cluster, tls_settings
from tests.dicom.tasks import failures_of, task_of
from tests.masks.writers import box as box_mask
from tests.masks.writers import write_seg

dask = pytest.importorskip("dask")
pytestmark = not_under_wine
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")

N_PATIENTS = 30

# Scripts that a worker runs as it starts.
ANOTHER_PYTHON = """
import distributed.versions
def get_package_info(names, real=distributed.versions.get_package_info):
    return real(names) | {"python": "3.99.0.final.0"}
distributed.versions.get_package_info = get_package_info
"""
ANOTHER_COHORTDB = "import cohortdb; cohortdb.__version__ = '0.0.1'"
NO_COHORTDB = "import sys; sys.modules['cohortdb'] = None"
FAILS_ON_SEVERAL_STRUCTURES = """
import os
from cohortdb import geometry
def measure_frame(outlines, spacings_mm, real=geometry.measure_frame):
    if len(outlines) == 2:
        os._exit(1)
    if len(outlines) == 3:
        raise ZeroDivisionError
    return real(outlines, spacings_mm)
geometry.measure_frame = measure_frame
"""


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    """A cluster with one worker, which no test harms."""
    with running_cluster(tmp_path_factory.mktemp("healthy")) as started:
        started.add_workers()
        yield started


@pytest.fixture(scope="module")
def shared_scheduler(tmp_path_factory):
    # By default Dask lets a task kill four workers, which would take long to start.
    folder = tmp_path_factory.mktemp("scheduler")
    with running_cluster(folder, DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES="0") as started:
        yield started


@pytest.fixture
def cluster(shared_scheduler):
    """A cluster with no workers yet."""
    yield shared_scheduler
    shared_scheduler.remove_workers()


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = write_cohort(tmp_path_factory.mktemp("export"), N_PATIENTS)
    rois = {"GTV": box(), "GTVn": box(at=(40, 0)), "Body": box(200), "Unnamed": box(500), "Couch": box(at=(0, 400))}
    write_set(folder / "several.dcm", "SEVERAL", rois | {"Empty": []})
    write_seg(folder / "seg.dcm", {"GTV": box_mask()}, "MASKED")
    (folder / "broken.dcm").write_bytes((folder / "PAT-001/RS.dcm").read_bytes()[:900])
    return folder


@pytest.fixture(scope="module")
def local_contents(export, tmp_path_factory):
    """What a local ingest makes of the export."""
    local = CohortDB(tmp_path_factory.mktemp("local") / "local.duckdb")
    local.ingest(export, jobs=1)
    return contents(local)


def ingest_with_accident(db, export, cluster, accident):
    """Ingest on the cluster, and call `accident` once, after five files."""
    measured = []

    def progress(task, done, total):
        if task == "Measuring":
            measured.append(done)
            if len(measured) == 5:
                accident()

    return CohortDB(db.path, progress=progress).ingest(export, scheduler=cluster.address)


def test_only_coordinates_cross_the_network(db, healthy):
    db.ingest(write_set("first"))
    db.names(gtv="MarkerRule")
    rois = {"MarkerRule": box(at=(123.456, 0)), "MarkerOrgan": box(40)}
    dataset = structure_set("MarkerID", rois, PatientName="MarkerName", StudyDate="19870605")
    path = save("MarkerFolder/MarkerFile.dcm", dataset)
    with (
        recording_proxy(healthy.address) as (address, streams),
        dask.config.set({"distributed.comm.compression": None}),
    ):
        db.ingest(path, scheduler=address)
    traffic = b"".join(streams)
    frame_uid = dataset.StructureSetROISequence[0].ReferencedFrameOfReferenceUID
    private = ["Marker", "19870605", "DICM", dataset.SOPInstanceUID, frame_uid, str(Path.cwd())]
    leaked = [text for text in private if text.encode() in traffic]
    assert leaked == []
    _, rois_read = read_structure_set(path.read_bytes())
    tumour = rois_read[0]
    assert tumour.outline.points_mm.tobytes() in traffic
    assert column(db, "SELECT role FROM structures WHERE roi_name = 'MarkerRule'") == ["gtv"]


def test_a_cluster_gives_the_same_database(db, export, local_contents, healthy):
    db.ingest(export, scheduler=healthy.address.removeprefix("tcp://"))
    assert contents(db) == local_contents


def test_a_reader_can_hide_its_warnings_while_other_files_are_in_flight(healthy, recwarn):
    def read(data):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            time.sleep(0.02)
            warnings.warn("MarkerName", stacklevel=1)
        return read_structure_set(data)

    assert failures_of([task_of(key, read) for key in range(8)], scheduler=healthy.address) == {}
    assert [warning for warning in recwarn if "MarkerName" in str(warning.message)] == []


def test_a_cluster_that_loses_a_worker_gives_the_same_database(db, export, local_contents, cluster):
    cluster.add_workers(2)
    ingest_with_accident(db, export, cluster, cluster.workers[0].kill)
    assert cluster.workers[0].wait(5) != 0
    assert contents(db) == local_contents


@pytest.mark.parametrize("fate", ["killed", pytest.param("frozen", marks=posix_only)])
def test_losing_the_last_worker_ends_the_ingest_and_keeps_what_was_measured(
    db, export, local_contents, cluster, short_waits, fate
):
    def accident():
        if fate == "frozen":  # like a machine that loses its power, it closes no connection
            cluster.workers[0].send_signal(signal.SIGSTOP)
        else:
            cluster.remove_workers()

    cluster.add_workers()
    with pytest.raises(CohortDBError, match=r"No worker .* has answered"):
        ingest_with_accident(db, export, cluster, accident)
    assert 4 <= column(db, "SELECT count(*) FROM structure_sets")[0] < N_PATIENTS
    assert column(db, "SELECT path FROM source_files WHERE status = 'failed'") == []
    assert_sound(db)
    db.ingest(export, jobs=1)
    assert contents(db) == local_contents


def test_losing_the_scheduler_ends_the_ingest_without_a_traceback(db, export, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    with running_cluster(tmp_path) as doomed:
        doomed.add_workers()
        with pytest.raises(CohortDBError, match="Run the command again"):
            ingest_with_accident(db, export, doomed, doomed.scheduler.kill)
    assert "Traceback" not in caplog.text
    assert column(db, "SELECT count(*) FROM structure_sets")[0] >= 4


def test_a_scheduler_without_workers_is_refused(db, cluster, short_waits):
    with pytest.raises(CohortDBError, match="dask worker"):
        db.ingest(write_set("RS"), scheduler=cluster.address)


@pytest.mark.parametrize(
    ("script", "message"),
    [(ANOTHER_PYTHON, "Python 3.99"), (ANOTHER_COHORTDB, "cohortdb 0.0.1")],
    ids=["python", "cohortdb"],
)
def test_a_worker_with_other_software_is_refused_before_any_work(cluster, script, message):
    cluster.add_workers(script=script)
    with pytest.raises(CohortDBError, match=message), pool.open_pool(1, cluster.address):
        pass


@pytest.mark.parametrize(
    ("script", "message"),
    [(ANOTHER_COHORTDB, "cohortdb 0.0.1"), (NO_COHORTDB, "Install cohortdb")],
    ids=["other version", "not installed"],
)
def test_a_worker_that_joins_later_with_other_software_stops_the_ingest(db, export, cluster, script, message):
    def accident():
        cluster.remove_workers()
        cluster.add_workers(script=script)

    cluster.add_workers()
    with pytest.raises(CohortDBError, match=message):
        ingest_with_accident(db, export, cluster, accident)
    assert column(db, "SELECT path FROM source_files WHERE status = 'failed'") == []


def test_a_file_that_breaks_a_cluster_worker_fails_alone(cluster):
    cluster.add_workers(3, FAILS_ON_SEVERAL_STRUCTURES)
    tasks = [task_of(key) for key in range(12)]
    tasks[2] = task_of(2, n_structures=2)
    tasks[7] = task_of(7, n_structures=3)
    failures = failures_of(tasks, scheduler=cluster.address)
    assert list(failures) == [2, 7]
    assert "crashed" in failures[2]
    assert "not a valid structure set or mask (ZeroDivisionError)" in failures[7]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_tls_cluster_gives_the_same_database(db, export, local_contents, tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=dask -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), check=True, capture_output=True)
    settings = tls_settings(tmp_path / "cert.pem", tmp_path / "key.pem")
    environment = {}
    for name, path in settings.items():
        variable = "DASK_" + name.upper().replace(".", "__").replace("-", "_")
        environment[variable] = path
    with dask.config.set(settings), running_cluster(tmp_path, "tls", **environment) as secure:
        secure.add_workers()
        db.ingest(export, scheduler=secure.address)
    assert contents(db) == local_contents
