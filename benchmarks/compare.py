"""Runs cohortdb and its peers side by side on generated inputs, and prints the ratios.

    python -m benchmarks.compare [dicom slices seer fits commands] [--work FOLDER]

The peers are installed into an environment of their own. Commands are timed whole, from a new process.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import timeit
import venv
from pathlib import Path

import numpy as np

from benchmarks import inputs
from cohortdb import stats
from cohortdb.display import Table
from cohortdb.ingest.pool import n_cores

PEERS = Path(__file__).with_name("peers")


def seconds(*command, fresh=None, repeats=3):
    """The best wall time. `fresh` is a database to delete before each run."""
    times = []
    for _ in range(repeats):
        if fresh:
            fresh.unlink(missing_ok=True)
        start = time.perf_counter()
        subprocess.run([*map(str, command)], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def ours(database, *arguments, is_fresh=False, repeats=3):
    command = (sys.executable, "-m", "cohortdb", *arguments, "--db", database)
    return seconds(*command, fresh=database if is_fresh else None, repeats=repeats)


def importing(modules):
    return seconds(sys.executable, "-c", f"import {modules}", repeats=5)


def peer_python(work):
    python = work / "peers" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    if not python.parent.exists():
        venv.create(work / "peers", with_pip=True)
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "-r", PEERS / "requirements.txt"], check=True, capture_output=True
    )
    return python


def dicom(work):
    files, database = inputs.structure_sets(work / "lung_422", 422), work / "dicom.duckdb"
    peer = seconds(peer_python(work), PEERS / "dicompyler_volumes.py", files, repeats=1)
    yield (
        "ingest of 422 structure sets, --jobs 1",
        ours(database, "ingest", files, "--jobs", 1, is_fresh=True),
        "dicompyler-core",
        peer,
    )
    first = ours(database, "ingest", files, is_fresh=True)
    yield f"the same on {n_cores()} cores", first, "dicompyler-core", peer
    again = ours(database, "ingest", files)
    yield "the same again, unchanged", again, "the first run", first
    yield "the same again, unchanged", again, "status", ours(database, "status")


def slices(work):
    files, database = inputs.sets_among_slices(work / "among_ct", 100, 20_000), work / "slices.duckdb"
    peer = seconds(sys.executable, PEERS / "pydicom_headers.py", files)
    yield "100 sets among 20,000 slices", ours(database, "ingest", files, is_fresh=True), "pydicom headers", peer
    times = []
    for _ in range(3):
        ours(
            database, "ingest", inputs.structure_sets(work / "lung_1", 1), "--dataset", "old", is_fresh=True, repeats=1
        )
        times.append(ours(database, "ingest", files, repeats=1))
    yield "the same into an existing database", min(times), "pydicom headers", peer


def seer(work):
    listing, database = inputs.listing(work / "seer_3000000.csv", 3_000_000), work / "seer.duckdb"
    peer = seconds(sys.executable, PEERS / "pandas_seer.py", listing, database, fresh=database)
    yield "ingest of 3 million SEER rows", ours(database, "ingest", listing, is_fresh=True), "pandas script", peer


def fits(work):
    edges = np.arange(4.5, 151) / 10
    sizes = 4.5 * np.random.default_rng(0).weibull(1.8, 20_000)
    counts, cut = np.histogram(sizes, edges)[0], stats.Cut(edges[0], edges[-1])
    low, high, counts = edges[:-1][counts > 0], edges[1:][counts > 0], counts[counts > 0]

    def fit():
        return stats.fit(stats.Weibull, stats.Sample.binned(low, high, counts, cut))

    def best(function):
        return min(timeit.repeat(function, number=1, repeat=10))

    bins = json.dumps({"low": low.tolist(), "high": high.tolist(), "count": counts.tolist(), "cut": cut})
    answer = subprocess.run(
        [peer_python(work), PEERS / "surpyval_fit.py"], input=bins, text=True, check=True, capture_output=True
    )
    peer, *parameters = json.loads(answer.stdout)
    np.testing.assert_allclose([fit().law.scale, fit().law.shape], parameters, rtol=1e-3)
    yield "truncated interval Weibull fit", best(fit), "SurPyval", peer
    sample, model = stats.Sample.binned(low, high, counts, cut), stats.GrowthModel()
    start = stats.fit_growth(model, sample).point
    yield "growth fit, exact", best(lambda: stats.fit_growth(model, sample)), "", None
    yield (
        "growth fit, Monte Carlo, with 8 repeats",
        best(lambda: stats.fit_growth_by_simulation(model, sample, start)),
        "",
        None,
    )


def commands(work):
    database = work / "commands.duckdb"
    ours(database, "ingest", inputs.structure_sets(work / "tumours_1000", 1000, False), is_fresh=True, repeats=1)
    ours(database, "cohort", "define", "everyone", "--any-pieces", repeats=1)
    help_s = seconds(sys.executable, "-m", "cohortdb", "--help", repeats=5)
    yield "--help", help_s, "import typer, rich", importing("typer, rich.console, rich.table")
    stack, lmfit = importing("duckdb_sqlalchemy, pandas"), importing("lmfit")
    yield "sql", ours(database, "sql", "SELECT count(*) FROM cohort_everyone"), "import the dialect, pandas", stack
    yield "status", ours(database, "status"), "import the dialect, pandas", stack
    yield "analyze, 1,000 tumours", ours(database, "analyze", "everyone"), "import lmfit", lmfit
    yield "report, 1,000 tumours", ours(database, "report", "-o", work / "report.html"), "import lmfit", lmfit


def main():
    pairs = {each.__name__: each for each in (dicom, slices, seer, fits, commands)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(pairs))
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "cohortdb-benchmarks"))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    rows = [
        [task, round(own, 4), peer, theirs and round(theirs, 4), theirs and round(theirs / own, 2)]
        for name in arguments.names
        for task, own, peer, theirs in pairs[name](arguments.work)
    ]
    print(Table(["work", "seconds", "against", "seconds", "times as fast"], rows))


if __name__ == "__main__":
    main()
