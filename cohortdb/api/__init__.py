"""The verbs of cohortdb, for Python. The command line only parses, calls these and prints."""

from cohortdb.api.verbs import CohortDB

__all__ = ["CohortDB"]
