"""Ingesting a registry export."""

import sys

import duckdb

from benchmarks import inputs
from benchmarks.timing import PEERS, Comparison, time_cohortdb, time_command

# Before 2004, a few small codes are no sizes at some sites. The pandas script does not know that.
ANSWERS = """
    SELECT cancer, "Grade", count(*), sum("Survival months"), sum(size_mm) FILTER (year >= 2004)
    FROM {table} GROUP BY ALL ORDER BY ALL
"""


def answers(database, table):
    """Total the cases, their survival and their sizes, by cancer and grade."""
    with duckdb.connect(database, read_only=True) as connection:
        return connection.execute(ANSWERS.format(table=table)).fetchall()


def seer(work, n_rows=3_000_000):
    """Compare the ingest of a SEER listing with a pandas script. Both keep all its columns."""
    listing = inputs.listing(work / f"seer_{n_rows}.csv", n_rows)
    database = work / "seer.duckdb"
    peer_s = time_command(sys.executable, PEERS / "pandas_seer.py", listing, database, delete_first=database)
    peer_answers = answers(database, "registry")
    ingest_s = time_cohortdb(database, "ingest", listing, is_fresh=True)
    assert answers(database, "registry_cases") == peer_answers
    yield Comparison(f"ingest of {n_rows:,} SEER rows", ingest_s, "pandas script", peer_s)
