"""Ingesting structure sets. If `COHORTDB_TEST_DATA` holds real ones, copies of those are timed too."""

import csv
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.peers import plastimatch_masks
from benchmarks.timing import PEERS, REPEATS, Comparison, peer_python, time_cohortdb, time_command
from cohortdb import CohortDB
from cohortdb.ingest.pool import n_cores

N_SETS = 422
N_SETS_AMONG_SLICES = 100
N_SLICES = 20_000

VOLUME_TOLERANCE = 0.06
FEWEST_SLICES = 20
"""dicompyler-core counts only half of the first and the last slice, so shorter structures are not compared."""
N_SETS_TO_COUNT = 3
"""The voxels of plastimatch are counted in this many sets, and that is not timed."""


def collections(work):
    """Give the words for each collection of structure sets, and its folder."""
    yield f"{N_SETS} synthetic sets", inputs.structure_sets(work / f"lung_{N_SETS}", N_SETS)
    if "COHORTDB_TEST_DATA" not in os.environ:
        return
    originals = sorted(Path(os.environ["COHORTDB_TEST_DATA"]).glob("lung1/contours/*.dcm"))
    if originals:
        copies = inputs.real_copies(work / f"lung_{N_SETS}_real", N_SETS, originals)
        yield f"{N_SETS} copies of {len(originals)} real sets", copies


def dicom(work):
    """Compare the ingest of structure sets with dicompyler-core's volumes."""
    database = work / "dicom.duckdb"
    peer_table = work / "dicompyler.csv"
    peer = "dicompyler-core on 1 core"
    for sets, files in collections(work):
        peer_s = time_command(peer_python(work), PEERS / "dicompyler_volumes.py", files, peer_table, repeats=1)

        with one_core() as cores:
            one_core_s = time_cohortdb(database, "ingest", files, "--jobs", 1, is_fresh=True)
        yield Comparison(f"{sets} on {cores}", one_core_s, peer, peer_s)

        all_cores_s = time_cohortdb(database, "ingest", files, is_fresh=True)
        check_volumes(database, dicompyler_volumes(peer_table), N_SETS)
        yield Comparison(f"{sets} on {n_cores()} cores", all_cores_s, peer, peer_s)

        again_s = time_cohortdb(database, "ingest", files)
        yield Comparison("the same again, unchanged", again_s, "the first run", all_cores_s)
    yield Comparison("the same again, unchanged", again_s, "status", time_cohortdb(database, "status"))


def plastimatch(work):
    """Compare the ingest of structure sets with rasterising them in plastimatch."""
    if not shutil.which("plastimatch"):
        print("Skipped. Install plastimatch first, for example with `apt install plastimatch`.")
        return
    database = work / "dicom.duckdb"
    cores = n_cores()
    for sets, files in collections(work):
        peer_s = time_command(sys.executable, PEERS / "plastimatch_masks.py", files, cores, repeats=1)
        ingest_s = time_cohortdb(database, "ingest", files, is_fresh=True)
        check_volumes(database, plastimatch_volumes(files), N_SETS_TO_COUNT)
        yield Comparison(f"{sets} on {cores} cores", ingest_s, f"plastimatch on {cores} cores", peer_s)


def slices(work):
    """Compare an ingest among many CT slices with reading every header in pydicom."""
    files = inputs.sets_among_slices(work / "among_ct", N_SETS_AMONG_SLICES, N_SLICES)
    database = work / "slices.duckdb"
    peer_list = work / "pydicom.txt"
    peer = "pydicom headers on 1 core"
    peer_s = time_command(sys.executable, PEERS / "pydicom_headers.py", files, peer_list)

    sets = f"{N_SETS_AMONG_SLICES} sets among {N_SLICES:,} slices"
    with one_core() as cores:
        one_core_s = time_cohortdb(database, "ingest", files, is_fresh=True)
    yield Comparison(f"{sets} on {cores}", one_core_s, peer, peer_s)

    fresh_s = time_cohortdb(database, "ingest", files, is_fresh=True)
    found = CohortDB(database).sql("SELECT DISTINCT source_path FROM structure_metrics").source_path
    assert sorted(found) == sorted(peer_list.read_text().splitlines())
    yield Comparison(f"{sets} on {n_cores()} cores", fresh_s, peer, peer_s)

    one_patient = inputs.structure_sets(work / "lung_1", 1)
    times_s = []
    for _ in range(REPEATS):
        time_cohortdb(database, "ingest", one_patient, "--dataset", "old", is_fresh=True, repeats=1)
        times_s.append(time_cohortdb(database, "ingest", files, repeats=1))
    yield Comparison("the same into an existing database", min(times_s), peer, peer_s)


@contextmanager
def one_core():
    """Keep the commands that start in this block on one core, if the system can. Gives words for what they have."""
    if not hasattr(os, "sched_setaffinity"):
        yield f"{n_cores()} cores, since this system cannot limit them"
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield "1 core"
    finally:
        os.sched_setaffinity(0, cores)


def dicompyler_volumes(table):
    """Read the peer's volumes in cm³, by file name and structure name."""
    with table.open(newline="") as file:
        return {(file_name, name): float(volume_cm3) for file_name, name, volume_cm3 in csv.reader(file)}


def plastimatch_volumes(files):
    """Count the peer's voxels in the first few files. Gives cm³, by file name and structure name."""
    volumes_cm3 = {}
    for path in sorted(files.iterdir())[:N_SETS_TO_COUNT]:
        with tempfile.TemporaryDirectory() as folder:
            plastimatch_masks.rasterise(path, folder)
            header_bytes, _, voxel_bytes = Path(folder, plastimatch_masks.IMAGE).read_bytes().partition(b"LOCAL\n")
            names = Path(folder, plastimatch_masks.NAMES).read_text().splitlines()
        header = dict(line.split(" = ") for line in header_bytes.decode().splitlines())
        voxel_cm3 = np.array(header["ElementSpacing"].split(), dtype=float).prod() / 1000
        voxels = np.frombuffer(voxel_bytes, np.uint8).reshape(-1, int(header["ElementNumberOfChannels"]))
        for line in names:
            number, _colour, name = line.split("|")
            byte, bit = divmod(int(number), 8)
            volumes_cm3[path.name, name] = np.count_nonzero(voxels[:, byte] & (1 << bit)) * voxel_cm3
    return volumes_cm3


def check_volumes(database, peer_volumes_cm3, n_sets):
    """Stop unless the peer has measured this many sets, and its volumes agree with ours."""
    file_names = {file_name for file_name, _ in peer_volumes_cm3}
    assert len(file_names) == n_sets
    query = "SELECT parse_filename(source_path) AS file_name, * FROM structure_metrics WHERE n_slices >= ?"
    ours = CohortDB(database).sql(query, [FEWEST_SLICES])
    ours = ours[ours.file_name.isin(file_names)]
    assert set(ours.file_name) == file_names
    theirs_cm3 = [peer_volumes_cm3[structure.file_name, structure.roi_name] for structure in ours.itertuples()]
    np.testing.assert_allclose(theirs_cm3, ours.volume_cm3, rtol=VOLUME_TOLERANCE)
