"""Ingesting a registry export."""

import sys

from benchmarks import inputs
from benchmarks.timing import PEERS, Comparison, time_cohortdb, time_command


def seer(work):
    """Compare the ingest of a SEER listing with a pandas script."""
    listing = inputs.listing(work / "seer_3000000.csv", 3_000_000)
    database = work / "seer.duckdb"
    peer_s = time_command(sys.executable, PEERS / "pandas_seer.py", listing, database, delete_first=database)
    ingest_s = time_cohortdb(database, "ingest", listing, is_fresh=True)
    yield Comparison("ingest of 3 million SEER rows", ingest_s, "pandas script", peer_s)
