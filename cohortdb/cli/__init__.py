"""The command line: parse, call `CohortDB`, print."""

from cohortdb.cli.app import app, main

__all__ = ["app", "main"]
