"""What can go wrong with the workers, as opposed to the files that they measure."""

from cohortdb.errors import CohortDBError


class ClusterError(CohortDBError):
    """A cluster that cannot be used, or that was lost. No file is at fault, and what was measured so far is good."""


class WorkerCrashError(Exception):
    """A cluster's worker died while it held a file. That file may be the cause, or another one."""
