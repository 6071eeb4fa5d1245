"""Run cohortdb and its peers side by side on generated inputs, and print the ratios.

    python -m benchmarks.compare [dicom slices seer fits commands] [--work FOLDER]

The peers are installed into an environment of their own. Commands are timed whole, from a new process.
"""

import argparse
import json
import subprocess
import sys
import time
import timeit
import venv
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import inputs
from cohortdb import stats
from cohortdb.display import Table
from cohortdb.ingest.pool import n_cores

PEERS = Path(__file__).with_name("peers")
REPEATS = 3


class Comparison(NamedTuple):
    """Our time for a task, and the time that it is compared with, if any."""

    task: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None

    def row(self):
        """Give the cells of the printed table."""
        if self.peer_seconds is None:
            return [self.task, round(self.seconds, 4), self.peer, None, None]
        times_as_fast = self.peer_seconds / self.seconds
        return [self.task, round(self.seconds, 4), self.peer, round(self.peer_seconds, 4), round(times_as_fast, 2)]


def time_command(*command, delete_first=None, repeats=REPEATS):
    """Give a command's best wall time in seconds. `delete_first` is a database to delete before each run."""
    times_s = []
    for _ in range(repeats):
        if delete_first:
            delete_first.unlink(missing_ok=True)
        start_s = time.perf_counter()
        subprocess.run([*map(str, command)], check=True, capture_output=True)
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)


def time_cohortdb(database, *arguments, is_fresh=False, repeats=REPEATS):
    """Give the best wall time of a cohortdb command. With `is_fresh`, each run starts without a database."""
    command = (sys.executable, "-m", "cohortdb", *arguments, "--db", database)
    delete_first = database if is_fresh else None
    return time_command(*command, delete_first=delete_first, repeats=repeats)


def time_import(modules):
    """Give the best wall time of a Python process that only imports these modules."""
    return time_command(sys.executable, "-c", f"import {modules}", repeats=5)


def time_call(function):
    """Give the best time of a function, called in this process."""
    return min(timeit.repeat(function, number=1, repeat=10))


def peer_python(work):
    """Install the peers into their environment, and give the path of its Python."""
    environment = work / "peers"
    programs = environment / "bin"
    if sys.platform == "win32":
        programs = environment / "Scripts"
    if not programs.exists():
        venv.create(environment, with_pip=True)
    python = programs / "python"
    install = [python, "-m", "pip", "install", "-q", "-r", PEERS / "requirements.txt"]
    subprocess.run(install, check=True, capture_output=True)
    return python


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


def seer(work):
    """Compare the ingest of a SEER listing with a pandas script."""
    listing = inputs.listing(work / "seer_3000000.csv", 3_000_000)
    database = work / "seer.duckdb"
    peer_s = time_command(sys.executable, PEERS / "pandas_seer.py", listing, database, delete_first=database)
    ingest_s = time_cohortdb(database, "ingest", listing, is_fresh=True)
    yield Comparison("ingest of 3 million SEER rows", ingest_s, "pandas script", peer_s)


def fits(work):
    """Compare a Weibull fit to binned sizes with SurPyval's, and time the growth fits."""
    sizes_cm = 4.5 * np.random.default_rng(0).weibull(1.8, 20_000)
    edges_cm = np.arange(4.5, 151) / 10
    all_counts, _ = np.histogram(sizes_cm, edges_cm)
    has_cases = all_counts > 0
    low_cm = edges_cm[:-1][has_cases]
    high_cm = edges_cm[1:][has_cases]
    counts = all_counts[has_cases]
    truncation = stats.Cut(edges_cm[0], edges_cm[-1])

    def fit_weibull():
        return stats.fit(stats.Weibull, stats.Sample.binned(low_cm, high_cm, counts, truncation))

    bins = {
        "low": low_cm.tolist(),
        "high": high_cm.tolist(),
        "count": counts.tolist(),
        "truncation": [edges_cm[0], edges_cm[-1]],
    }
    command = [peer_python(work), PEERS / "surpyval_fit.py"]
    answer = subprocess.run(command, input=json.dumps(bins), text=True, check=True, capture_output=True)
    peer = json.loads(answer.stdout)
    weibull = fit_weibull().law
    np.testing.assert_allclose([weibull.scale, weibull.shape], [peer["scale"], peer["shape"]], rtol=1e-3)
    yield Comparison("truncated interval Weibull fit", time_call(fit_weibull), "SurPyval", peer["seconds"])

    sample = stats.Sample.binned(low_cm, high_cm, counts, truncation)
    model = stats.GrowthModel()
    start = stats.fit_growth(model, sample).point
    exact_s = time_call(lambda: stats.fit_growth(model, sample))
    yield Comparison("growth fit, exact", exact_s)
    simulated_s = time_call(lambda: stats.fit_growth_by_simulation(model, sample, start))
    yield Comparison("growth fit, Monte Carlo, with 8 repeats", simulated_s)


def commands(work):
    """Compare commands with the time that it takes only to import the libraries that they need."""
    files = inputs.structure_sets(work / "tumours_1000", 1000, with_organs=False)
    database = work / "commands.duckdb"
    time_cohortdb(database, "ingest", files, is_fresh=True, repeats=1)
    time_cohortdb(database, "cohort", "define", "everyone", "--any-pieces", repeats=1)

    help_s = time_command(sys.executable, "-m", "cohortdb", "--help", repeats=5)
    yield Comparison("--help", help_s, "import typer, rich", time_import("typer, rich.console, rich.table"))

    dialect_s = time_import("duckdb_sqlalchemy, pandas")
    sql_s = time_cohortdb(database, "sql", "SELECT count(*) FROM cohort_everyone")
    status_s = time_cohortdb(database, "status")
    yield Comparison("sql", sql_s, "import the dialect, pandas", dialect_s)
    yield Comparison("status", status_s, "import the dialect, pandas", dialect_s)

    lmfit_s = time_import("lmfit")
    analyze_s = time_cohortdb(database, "analyze", "everyone")
    report_s = time_cohortdb(database, "report", "-o", work / "report.html")
    yield Comparison("analyze, 1,000 tumours", analyze_s, "import lmfit", lmfit_s)
    yield Comparison("report, 1,000 tumours", report_s, "import lmfit", lmfit_s)


BENCHMARKS = {"dicom": dicom, "slices": slices, "seer": seer, "fits": fits, "commands": commands}


def main():
    """Run the benchmarks that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(BENCHMARKS))
    parser.add_argument("--work", type=Path, default=inputs.DEFAULT_FOLDER)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in arguments.names:
        benchmark = BENCHMARKS[name]
        rows += [comparison.row() for comparison in benchmark(arguments.work)]
    print(Table(["work", "seconds", "against", "seconds", "times as fast"], rows))


if __name__ == "__main__":
    main()
