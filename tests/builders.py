"""Shapes with known answers, and files made of them. All of it is synthetic."""

import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
from scipy.spatial.transform import Rotation

from cohortdb.store.models import Base
from cohortdb.store.orphans import orphan_clauses
from cohortdb.synthetic import phantoms, rtstruct

ROOT = Path(__file__).parents[1]
PLANES = (0, 2, 4, 6, 8)
# The corners of a box lie on a cylinder, which is no ellipsoid.
OWN_FLAGS = "list_filter(flags, lambda flag: flag <> 'no_ellipsoid')"


def polygon(corners, z):
    return np.array([[x, y, z] for x, y in corners], dtype=float)


def square(side, z, at=(0, 0)):
    return polygon(np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * side / 2 + at, z)


def box(side=20, planes=PLANES, at=(0, 0)):
    """By default 4.000 cm³, with a largest diameter of 29.394 mm."""
    return [square(side, z, at) for z in planes]


def ellipsoid(diameters=(40, 30, 20), at=(0, 0, 0), spacing=2):
    return phantoms.lump(np.random.default_rng(0), diameters, at, spacing, roughness=0, is_tilted=False)


def turned(contours, axis, degrees):
    return [Rotation.from_euler(axis, degrees, degrees=True).apply(each) for each in contours]


def save(path, dataset, *syntax):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(rtstruct.encode(dataset, *syntax))
    return path


def write_set(path, patient_id="P1", rois=None, **elements):
    return save(path, rtstruct.structure_set(patient_id, rois or {"GTV": box()}, **elements))


def write_cohort(folder, n, first=0, **elements):
    """Patients PAT-001 and on, each in a folder, with Weibull diameters."""
    for number in range(first + 1, first + n + 1):
        random = np.random.default_rng(number)
        tumour = phantoms.tumour(random, 15 + 30 * random.weibull(2), 2.6, [0, 0, 0], 2, 24)
        write_set(
            f"{folder}/PAT-{number:03}/RS.dcm",
            f"PAT-{number:03}",
            {"GTV": tumour},
            **{"StudyDate": "20200101", **elements},
        )
    return Path(folder)


def write_text(path, text):
    Path(path).write_text(text, encoding="utf-8", newline="")
    return Path(path)


def rows(db, query):
    """As plain tuples, with None for NULL."""
    with duckdb.connect(db.path, read_only=True) as connection:
        return connection.execute(query).fetchall()


def column(db, query):
    return [row[0] for row in rows(db, query)]


def contents(db):
    """All that an ingest decides, without what differs by design: pseudonyms, and the numbers of imports."""
    queries = [
        "SELECT * EXCLUDE (pseudonym) FROM structure_metrics",
        "SELECT * EXCLUDE (import_id) FROM source_files",
        "SELECT * EXCLUDE (file_id) FROM registry_cases",
        "SELECT * EXCLUDE (pseudonym, issuer_digest) FROM structure_sets",
        "SELECT structure_id, md5(packed) FROM contours",
        "SELECT cohort, members_hash, n_members FROM cohorts",
    ]
    return [rows(db, f"{query} ORDER BY ALL") for query in queries]


def assert_sound(db):
    assert [clause for clause in orphan_clauses() if rows(db, f"SELECT 1 {clause}")] == []
    assert set(column(db, "SELECT table_name FROM duckdb_tables()")) == {*Base.metadata.tables, "cohortdb_version"}


def start(*arguments, **options):
    """The command line in a process of its own."""
    command = [sys.executable, "-m", "cohortdb", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
