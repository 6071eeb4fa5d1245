"""Shapes with known answers, and files made of them. All of it is synthetic."""

import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
from pydicom import uid
from scipy.spatial.transform import Rotation

from cohortdb.store.models import Base
from cohortdb.store.orphans import orphan_clauses
from cohortdb.synthetic import phantoms, rtstruct

ROOT = Path(__file__).parents[1]

PLANES = (0, 2, 4, 6, 8)
"""The heights of a box's planes in mm, unless others are given."""

OWN_FLAGS = "list_filter(flags, lambda flag: flag <> 'no_ellipsoid')"
"""SQL for the flags other than no_ellipsoid. Every box has that one, because its corners lie on a cylinder."""


def polygon(corners, z):
    """Make one contour from (x, y) corners and a height, all in mm."""
    return np.array([[x, y, z] for x, y in corners], dtype=float)


def square(side, z, at=(0, 0)):
    """Make one square contour, with its centre at `at`."""
    directions = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    return polygon(directions * side / 2 + at, z)


def circle(radius, z, n_points):
    """Make one round contour about the z axis."""
    angles = np.linspace(0, 2 * np.pi, n_points, endpoint=False)
    return polygon(radius * np.column_stack([np.cos(angles), np.sin(angles)]), z)


def box(side=20, planes=PLANES, at=(0, 0)):
    """Make a square on each plane. By default the box has 4.000 cm³, and a largest diameter of 29.394 mm."""
    return [square(side, z, at) for z in planes]


def ellipsoid(diameters=(40, 30, 20), at=(0, 0, 0), spacing=2):
    """Make the contours of a smooth ellipsoid, with its diameters along x, y and z."""
    return phantoms.lump(np.random.default_rng(0), diameters, at, spacing, roughness=0, is_tilted=False)


def turned(contours, axis, degrees):
    """Rotate contours about the x, y or z axis."""
    rotation = Rotation.from_euler(axis, degrees, degrees=True)
    return [rotation.apply(contour) for contour in contours]


def set_undefined_lengths(dataset, is_undefined):
    """Choose whether sequences and their items are written with an end marker in place of a length."""
    for element in dataset.iterall():
        if element.VR == "SQ":
            element.is_undefined_length = is_undefined
            for item in element.value:
                item.is_undefined_length_sequence_item = is_undefined


def save(path, dataset, syntax=uid.ImplicitVRLittleEndian):
    """Write a DICOM file, and any folders that it needs. Return its path."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(rtstruct.encode(dataset, syntax))
    return path


def write_set(path, patient_id="P1", rois=None, **elements):
    """Write a structure set, by default with one box named GTV. Return its path."""
    if not rois:
        rois = {"GTV": box()}
    return save(path, rtstruct.structure_set(patient_id, rois, **elements))


def write_cohort(folder, n, first=0, **elements):
    """Write n patients with Weibull diameters, each in a folder: PAT-001 and on, after skipping `first` of them."""
    elements = {"StudyDate": "20200101"} | elements
    for number in range(first + 1, first + n + 1):
        patient_id = f"PAT-{number:03}"
        random = np.random.default_rng(number)
        diameter_mm = 15 + 30 * random.weibull(2)
        tumour = phantoms.tumour(random, diameter_mm, m=2.6, centre_mm=[0, 0, 0], spacing_mm=2, n_points=24)
        write_set(f"{folder}/{patient_id}/RS.dcm", patient_id, {"GTV": tumour}, **elements)
    return Path(folder)


def write_text(path, text):
    """Write UTF-8 text with its line ends unchanged. Return the path."""
    Path(path).write_text(text, encoding="utf-8", newline="")
    return Path(path)


def rows(db, query):
    """Run a query, and give its rows as plain tuples, with None for NULL."""
    with duckdb.connect(db.path, read_only=True) as connection:
        return connection.execute(query).fetchall()


def column(db, query):
    """Run a query, and give its first column as a list."""
    return [row[0] for row in rows(db, query)]


def contents(db):
    """Give all that an ingest decides. Leave out what differs by design: pseudonyms, and the numbers of imports."""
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
    """Check that no row has lost its parent, and that the database has the expected tables and no others."""
    for clause in orphan_clauses():
        assert rows(db, f"SELECT 1 {clause}") == [], clause
    tables = set(column(db, "SELECT table_name FROM duckdb_tables()"))
    assert tables == {*Base.metadata.tables, "cohortdb_version"}


def start(*arguments, **options):
    """Start the command line in a process of its own."""
    command = [sys.executable, "-m", "cohortdb", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
