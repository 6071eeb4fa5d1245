"""Times each command, with its peak memory, at the usual size of its input and at ten times that.

    python -m benchmarks.scale [FOLDER]

Memory is that of the largest single process, and needs Linux or macOS.
"""

import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import inputs
from cohortdb.display import Table
from cohortdb.synthetic import rtstruct

# A child starts with its parent's peak, so the parent must be a small process.
PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
CONTOURS = [
    "ingest {files}",
    "ingest {files}",
    "status",
    "names --gtv Heart --not-gtv Heart",
    "cohort define all --max-mismatch 0.35 --max-volume 200",
    "cohort freeze all v1",
    "review exclude SYN-00007 --reason other",
    "cohort diff all v1",
    "cohort why all SYN-00007",
    "analyze all",
    "report all -o {work}/scale.html",
    "sql 'FROM structure_metrics' -o {work}/scale.xlsx",
    "forget SYN-00009 --yes",
    "imports undo 1",
]
REGISTRY = [
    "ingest {files}",
    "cohort define nsclc --cancer nsclc --age 70",
    "analyze nsclc --m 2.2",
    "growth nsclc",
    "report nsclc -o {work}/scale.html",
    "sql 'FROM registry_cases' -o {work}/scale.parquet",
    "imports undo 1",
]


@inputs.kept
def sphere(path, n_points):
    """The hardest shape for the diameter: every point is nearly the end of a longest chord."""
    n_slices = round(np.sqrt(n_points) / 3)
    random, contours = np.random.default_rng(0), []
    for z in np.linspace(-99, 99, n_slices):
        angle = np.linspace(0, 2 * np.pi, n_points // n_slices, endpoint=False) + random.uniform(0, 7)
        radius = np.sqrt(100**2 - z**2)
        contours.append(np.column_stack([radius * np.cos(angle), radius * np.sin(angle), np.full(len(angle), z)]))
    path.write_bytes(rtstruct.encode(rtstruct.structure_set("SPHERE", {"GTV": contours})))


@inputs.kept
def islands(path, n):
    corners = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]])
    contours = [corners + np.array([3 * (i % 32), 3 * (i // 32), z]) for i in range(n) for z in (0, 2, 4)]
    path.write_bytes(rtstruct.encode(rtstruct.structure_set("ISLANDS", {"GTV": contours})))


def run(line, database):
    command, start = [sys.executable, "-m", "cohortdb", *shlex.split(line), "--db", database], time.perf_counter()
    peak = subprocess.run([sys.executable, "-c", PEAK_MEMORY, *command], check=True, capture_output=True).stdout
    return round(time.perf_counter() - start, 1), round(int(peak) / (1e6 if sys.platform == "darwin" else 1e3))


def main(work):
    work.mkdir(parents=True, exist_ok=True)
    cases = {
        "500 and 5,000 patients": (
            CONTOURS,
            [inputs.structure_sets(work / f"lung_{n}", n) for n in (500, 5000)],
        ),
        "1 and 10 million registry rows": (
            REGISTRY,
            [inputs.listing(work / f"seer_{n}.csv", n) for n in (10**6, 10**7)],
        ),
        "A sphere of 100,000 and a million points": (
            CONTOURS[:1],
            [sphere(work / f"sphere_{n}", n) for n in (10**5, 10**6)],
        ),
        "Slices of 100 and 1,000 islands": (CONTOURS[:1], [islands(work / f"islands_{n}", n) for n in (100, 1000)]),
    }
    for title, (lines, sizes) in cases.items():
        columns, database = [], work / "scale.duckdb"
        for files in sizes:
            database.unlink(missing_ok=True)
            columns.append([run(line.format(files=files, work=work), database) for line in lines])
        rows = [[line.partition(" -")[0], *usual, *large] for line, usual, large in zip(lines, *columns, strict=True)]
        print(Table(["command", "seconds", "MB", "seconds, 10×", "MB, 10×"], rows, title), end="\n\n", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else Path(tempfile.gettempdir(), "cohortdb-benchmarks")))
