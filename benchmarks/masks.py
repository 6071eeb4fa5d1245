"""Ingesting masks. These are real ones, so they are not generated but read from `COHORTDB_TEST_DATA`."""

import csv
import math
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np

from benchmarks.timing import PEERS, Comparison, peer_python, time_cohortdb, time_command
from cohortdb import CohortDB
from cohortdb.ingest.pool import n_cores

N_COPIES = 4
TUMOUR_LABEL = 2
VOLUME_TOLERANCE = 1e-5
"""NIfTI states the size of a voxel twice, each time to seven digits."""


class Collection(NamedTuple):
    """Some public masks: where they are within the test data, and which of their values is the tumour."""

    pattern: str
    n_masks: int
    tumour_label: int


COLLECTIONS = [
    Collection("masks/sarcoma/STS_*_CT.nii.gz", 51, tumour_label=1),
    Collection("masks/kits19/case_*.nii.gz", 40, tumour_label=2),
]
NEEDS = (
    "The benchmark of masks needs real ones. Set COHORTDB_TEST_DATA to a folder that holds the 51 CT masks of "
    "Soft-tissue-Sarcoma as masks/sarcoma/STS_*_CT.nii.gz, and 40 masks of KiTS19 as masks/kits19/case_*.nii.gz."
)


def masks(work):
    """Compare the ingest of masks with SimpleITK's volume and Feret diameter of their tumours."""
    originals = find_originals()
    if not originals:
        print(f"Skipped. {NEEDS}")
        return
    n_masks = N_COPIES * len(originals)
    files = copies(originals, work / f"masks_{n_masks}")
    database = work / "masks.duckdb"
    peer_table = work / "simpleitk.csv"
    cores = n_cores()

    peer = (peer_python(work), PEERS / "simpleitk_sizes.py", files, TUMOUR_LABEL, cores, peer_table)
    peer_s = time_command(*peer, repeats=1)
    options = ("--id-from", "name", "--label", f"{TUMOUR_LABEL}=GTV", "--jobs", cores)
    ingest_s = time_cohortdb(database, "ingest", files, *options, is_fresh=True)
    check_volumes(database, peer_table, n_masks)
    yield Comparison(f"ingest of {n_masks} masks on {cores} cores", ingest_s, f"SimpleITK on {cores} cores", peer_s)


def find_originals():
    """Give each real mask's path with the value of its tumour, or nothing unless all are there."""
    data = os.environ.get("COHORTDB_TEST_DATA")
    if not data:
        return {}
    originals = {}
    for collection in COLLECTIONS:
        paths = sorted(Path(data).glob(collection.pattern))
        if len(paths) != collection.n_masks:
            return {}
        originals |= dict.fromkeys(paths, collection.tumour_label)
    return originals


def copies(originals, folder):
    """Copy the masks, with one value for all tumours. Each copy is moved, so that no two have the same content."""
    if folder.exists():
        return folder
    unfinished = folder.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    for path, tumour_label in originals.items():
        image = nibabel.load(path)
        values = np.array(image.dataobj)
        values[values == tumour_label] = TUMOUR_LABEL
        for number in range(N_COPIES):
            moved = image.affine.copy()
            moved[:3, 3] += number
            nibabel.save(nibabel.Nifti1Image(values, moved, image.header), unfinished / f"{number}_{path.name}")
    return unfinished.rename(folder)


def check_volumes(database, peer_table, n_masks):
    """Stop unless both sides measured every tumour, and found the same volume."""
    query = "SELECT patient_id, volume_cm3, contour_hash FROM structure_metrics WHERE role = 'gtv'"
    tumours = CohortDB(database).sql(query)
    with peer_table.open(newline="") as file:
        peer_cm3 = {row["mask"]: float(row["volume_cm3"]) for row in csv.DictReader(file)}
    if not tumours.contour_hash.nunique() == len(tumours) == len(peer_cm3) == n_masks:
        raise SystemExit(f"cohortdb and SimpleITK did not both measure {n_masks} different tumours.")
    for tumour in tumours.itertuples():
        if not math.isclose(tumour.volume_cm3, peer_cm3[tumour.patient_id], rel_tol=VOLUME_TOLERANCE):
            raise SystemExit(f"cohortdb and SimpleITK disagree on the volume of {tumour.patient_id}.")
