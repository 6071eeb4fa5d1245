"""Time each command, with its peak memory, at the usual size of its input and at ten times that.

    python -m benchmarks.scale [NAME ...] [--work FOLDER]

Memory is that of the largest single process, and needs Linux or macOS.
"""

import shlex
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np

from benchmarks import inputs
from benchmarks.timing import command_line
from cohortdb.display import Table
from cohortdb.synthetic import rtstruct

# A child starts with its parent's peak, so the parent must be a small process.
PRINT_PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
PEAK_UNITS_PER_MB = 1e6 if sys.platform == "darwin" else 1e3  # macOS counts bytes, and Linux kilobytes

INGEST = "ingest {files}"
CONTOUR_COMMANDS = [
    INGEST,
    INGEST,  # again, with nothing changed
    "status",
    "names --gtv Heart --not-gtv Heart",
    "cohort define all --max-mismatch 0.35 --max-volume 200",
    "cohort freeze all v1",
    "review exclude SYN-00007 --reason other",
    "cohort diff all v1",
    "cohort why all SYN-00007",
    "analyze all",
    "report all -o {work}/scale.html",
    "report all -o {work}/scale.html --files {work}/scale_files",
    "sql 'FROM structure_metrics' -o {work}/scale.xlsx",
    "forget SYN-00009 --yes",
    "imports undo 1",
]
REGISTRY_COMMANDS = [
    INGEST,
    "cohort define nsclc --cancer nsclc --age 70",
    "analyze nsclc --m 2.2",
    "growth nsclc",
    "describe nsclc --by sex",
    "compare nsclc --by sex --adjust year",
    "report nsclc -o {work}/scale.html",
    "sql 'FROM registry_cases' -o {work}/scale.parquet",
    "imports undo 1",
]
LESION_COMMANDS = [
    "ingest {files} --as sizes",
    "cohort define all --unit lesion",
    "cohort freeze all v1",
    "review exclude P7 --reason other",
    "cohort diff all v1",
    "analyze all",
    "describe all --by stage --column age",
    "compare all --by stage --adjust age",
    "cohort define totals --unit total",
    "survival totals --time survival_days --event dead --adjust age",
    "kinetics all",
    "report -o {work}/scale.html",
    "report -o {work}/scale.html --files {work}/scale_files",
    "forget P9 --yes",
]
STUDY_COMMANDS = [
    "run {files}",
    "run {files}",  # again, with nothing changed
    "status",
    "review exclude SYN-00007 --reason other",
    "report -o {work}/scale.html",
    "report -o {work}/scale.html --files {work}/scale_files",
]


class Cost(NamedTuple):
    """The wall time and the peak memory of one command."""

    seconds: float
    megabytes: int


def write_gtv(path, patient_id, contours):
    """Write a structure set with a single GTV."""
    path.write_bytes(rtstruct.encode(rtstruct.structure_set(patient_id, {"GTV": contours})))


@inputs.kept
def sphere(path, n_points):
    """Write a sphere. It is the hardest shape for the diameter: every point is nearly the end of a longest chord."""
    random = np.random.default_rng(0)
    n_slices = round(np.sqrt(n_points) / 3)
    even_angles = np.linspace(0, 2 * np.pi, n_points // n_slices, endpoint=False)
    contours = []
    for z_mm in np.linspace(-99, 99, n_slices):
        angles = even_angles + random.uniform(0, 7)
        radius_mm = np.sqrt(100**2 - z_mm**2)
        x_mm = radius_mm * np.cos(angles)
        y_mm = radius_mm * np.sin(angles)
        contours.append(np.column_stack([x_mm, y_mm, np.full(len(angles), z_mm)]))
    write_gtv(path, "SPHERE", contours)


@inputs.kept
def islands(path, n_islands):
    """Write three slices, each with this many small squares in rows of 32."""
    square_mm = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]])
    contours = []
    for island in range(n_islands):
        row, column = divmod(island, 32)
        for z_mm in (0, 2, 4):
            contours.append(square_mm + np.array([3 * column, 3 * row, z_mm]))
    write_gtv(path, "ISLANDS", contours)


@inputs.kept
def lesion_table(path, n_lesions):
    """Write a table of growing lesions: two for each patient, each measured on three days."""
    random = np.random.default_rng(0)
    lines = ["patient,lesion,day,diameter_mm,volume_cm3,stage,age,survival_days,dead"]
    for patient in range(n_lesions // 2):
        stage = random.choice(["I", "II", "III"])
        clinical = f"{stage},{random.integers(40, 90)},{random.integers(1, 3000)},{random.integers(2)}"
        for lesion in (1, 2):
            first_mm = 5 + 40 * random.weibull(2)
            for day in (0, 60, 120):
                diameter_mm = first_mm * np.exp(day / 600 + random.normal(0, 0.03))
                volume_cm3 = np.pi / 6 * (diameter_mm / 10) ** 2.5 * random.lognormal(0, 0.2)
                lines.append(f"P{patient},{lesion},{day},{diameter_mm:.2f},{volume_cm3:.4f},{clinical}")
    path.write_text("\n".join(lines))


def study_file(path, files, n_cohorts):
    """Write a study with many cohorts of the same patients."""
    tables = [f"[[source]]\npath = '{files}'"]
    tables += [f"[cohort.under_{limit_cm3}]\nmax_volume = {limit_cm3}" for limit_cm3 in range(50, 50 + n_cohorts)]
    path.write_text("\n".join(tables))
    return path


def cost_of(line, database):
    """Run one cohortdb command line in a new process."""
    command = [sys.executable, "-m", "cohortdb", *shlex.split(line), "--db", database]
    start_s = time.perf_counter()
    finished = subprocess.run([sys.executable, "-c", PRINT_PEAK_MEMORY, *command], check=True, capture_output=True)
    seconds = time.perf_counter() - start_s
    megabytes = int(finished.stdout) / PEAK_UNITS_PER_MB
    return Cost(round(seconds, 1), round(megabytes))


def costs_of(lines, files, work):
    """Run command lines one after another, on a new database."""
    database = work / "scale.duckdb"
    database.unlink(missing_ok=True)
    return [cost_of(line.format(files=files, work=work), database) for line in lines]


def print_costs(title, lines, usual_files, large_files, work):
    """Print a table of what each command costs on the usual input and on the large one."""
    usual_costs = costs_of(lines, usual_files, work)
    large_costs = costs_of(lines, large_files, work)
    rows = []
    for line, usual, large in zip(lines, usual_costs, large_costs, strict=True):
        without_options = line.partition(" -")[0]
        if "--files" in line:
            without_options += " --files"
        rows.append([without_options, usual.seconds, usual.megabytes, large.seconds, large.megabytes])
    print(Table(["command", "seconds", "MB", "seconds, 10×", "MB, 10×"], rows, title), end="\n\n", flush=True)


def patients(work):
    """Scale the number of contoured patients."""
    usual = inputs.structure_sets(work / "lung_500", 500)
    large = inputs.structure_sets(work / "lung_5000", 5000)
    print_costs("500 and 5,000 patients", CONTOUR_COMMANDS, usual, large, work)


def lesions(work):
    """Scale the number of lesions in a table."""
    usual = lesion_table(work / "lesions_5000.csv", 5000)
    large = lesion_table(work / "lesions_50000.csv", 50_000)
    print_costs("5,000 and 50,000 lesions, each in three scans", LESION_COMMANDS, usual, large, work)


def cohorts(work):
    """Scale the number of cohorts in a study."""
    files = inputs.structure_sets(work / "tumours_200", 200, with_organs=False)
    usual = study_file(work / "cohorts_10.toml", files, 10)
    large = study_file(work / "cohorts_100.toml", files, 100)
    print_costs("10 and 100 cohorts of 200 patients", STUDY_COMMANDS, usual, large, work)


def registry(work):
    """Scale the number of registry rows."""
    usual = inputs.listing(work / "seer_1000000.csv", 1_000_000)
    large = inputs.listing(work / "seer_10000000.csv", 10_000_000)
    print_costs("1 and 10 million registry rows", REGISTRY_COMMANDS, usual, large, work)


def shapes(work):
    """Scale the detail of one structure."""
    usual = sphere(work / "sphere_100000", 100_000)
    large = sphere(work / "sphere_1000000", 1_000_000)
    print_costs("A sphere of 100,000 and a million points", [INGEST], usual, large, work)

    usual = islands(work / "islands_100", 100)
    large = islands(work / "islands_1000", 1000)
    print_costs("Slices of 100 and 1,000 islands", [INGEST], usual, large, work)


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (patients, lesions, cohorts, registry, shapes)}


def main():
    """Print a table for each kind of input that the command line names, or for all."""
    arguments = command_line(__doc__, BENCHMARKS)
    for name in arguments.names:
        BENCHMARKS[name](arguments.work)


if __name__ == "__main__":
    main()
