"""The command line: parse, call `CohortDB`, print."""

from cohortdb.cli.app import main, make_app

__all__ = ["main", "make_app"]
