"""Everyday commands."""

import sys

from benchmarks import inputs
from benchmarks.timing import Comparison, time_cohortdb, time_command, time_import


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
