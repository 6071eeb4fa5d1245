"""Ingesting structure sets."""

import sys

from benchmarks import inputs
from benchmarks.timing import PEERS, REPEATS, Comparison, peer_python, time_cohortdb, time_command
from cohortdb.ingest.pool import n_cores


def dicom(work):
    """Compare the ingest of structure sets with dicompyler-core's volumes."""
    files = inputs.structure_sets(work / "lung_422", 422)
    database = work / "dicom.duckdb"
    peer_s = time_command(peer_python(work), PEERS / "dicompyler_volumes.py", files, repeats=1)

    one_core_s = time_cohortdb(database, "ingest", files, "--jobs", 1, is_fresh=True)
    yield Comparison("ingest of 422 structure sets, --jobs 1", one_core_s, "dicompyler-core", peer_s)

    all_cores_s = time_cohortdb(database, "ingest", files, is_fresh=True)
    yield Comparison(f"the same on {n_cores()} cores", all_cores_s, "dicompyler-core", peer_s)

    again_s = time_cohortdb(database, "ingest", files)
    status_s = time_cohortdb(database, "status")
    yield Comparison("the same again, unchanged", again_s, "the first run", all_cores_s)
    yield Comparison("the same again, unchanged", again_s, "status", status_s)


def slices(work):
    """Compare an ingest among many CT slices with reading every header in pydicom."""
    files = inputs.sets_among_slices(work / "among_ct", 100, 20_000)
    database = work / "slices.duckdb"
    peer_s = time_command(sys.executable, PEERS / "pydicom_headers.py", files)

    fresh_s = time_cohortdb(database, "ingest", files, is_fresh=True)
    yield Comparison("100 sets among 20,000 slices", fresh_s, "pydicom headers", peer_s)

    one_patient = inputs.structure_sets(work / "lung_1", 1)
    times_s = []
    for _ in range(REPEATS):
        time_cohortdb(database, "ingest", one_patient, "--dataset", "old", is_fresh=True, repeats=1)
        times_s.append(time_cohortdb(database, "ingest", files, repeats=1))
    yield Comparison("the same into an existing database", min(times_s), "pydicom headers", peer_s)
