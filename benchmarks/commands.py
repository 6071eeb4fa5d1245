"""Everyday commands."""

import sys
from typing import NamedTuple

from benchmarks import inputs
from benchmarks.timing import REPEATS, Comparison, time_call, time_cohortdb, time_command, time_import
from cohortdb import CohortDB

UNITS = ("patient", "lesion", "total")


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


def cohorts(work):
    """Compare a review in a database of 50 cohorts with one in a database of a single cohort."""
    files = inputs.structure_sets(work / "tumours_1000", 1000, with_organs=False)
    database = work / "cohorts.duckdb"
    time_cohortdb(database, "ingest", files, is_fresh=True, repeats=1)
    db = CohortDB(database)
    patient_ids = (f"SYN-{number:05}" for number in range(1000))
    db.define("cohort_0", max_mismatch=0.35)
    alone = _time_review(db, patient_ids)
    for number in range(1, 50):
        db.define(f"cohort_{number}", unit=UNITS[number % len(UNITS)], max_volume=10 + number)
    among_many = _time_review(db, patient_ids)
    yield Comparison("review with 50 cohorts", among_many.command_s, "with one", alone.command_s)
    yield Comparison("the same in Python", among_many.call_s, "with one", alone.call_s)


class ReviewTimes(NamedTuple):
    """The time of a review as a whole command, and as a call in a running Python."""

    command_s: float
    call_s: float


def _time_review(db, patient_ids):
    """Exclude another patient each time, so that each review changes the cohorts."""
    arguments = ("review", "exclude", "--reason", "other")
    command_s = min(time_cohortdb(db.path, *arguments, next(patient_ids), repeats=1) for _ in range(REPEATS))
    call_s = time_call(lambda: db.review("exclude", next(patient_ids), reason="other"))
    return ReviewTimes(command_s, call_s)


def small_ingests(work):
    """Compare the size of a database after 300 ingests of one file with that after one ingest of them all."""
    for noun, with_organs in (("tumours alone", False), ("tumours and organs", True)):
        files = inputs.structure_sets(work / f"300 {noun}", 300, with_organs=with_organs)
        at_once_mb = _size_after([files], work / "at_once.duckdb")
        one_by_one_mb = _size_after(sorted(files.iterdir()), work / "one_by_one.duckdb")
        yield Comparison(f"MB after 300 ingests, {noun}", one_by_one_mb, "one ingest", at_once_mb)


def _size_after(paths, database):
    database.unlink(missing_ok=True)
    for path in paths:
        CohortDB(database).ingest(path, dataset="lung")
    return database.stat().st_size / 1e6
