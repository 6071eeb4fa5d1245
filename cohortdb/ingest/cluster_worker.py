"""What runs on the workers of a cluster.

These functions take and return only built-in types. A worker with other software can then still say what it has.
"""

import pickle
import sys

import numpy
import pyarrow
import shapely

import cohortdb
from cohortdb import metrics
from cohortdb.errors import InputError
from cohortdb.ingest.coordinates import Answer, as_input_error, measure_coordinates
from cohortdb.ingest.outline_readers import signature

Versions = dict[str, str]
"""The version of each piece of software, by its name."""


def software_versions() -> Versions:
    """List the versions, in this process, of all that can change a stored measurement."""
    return {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "cohortdb": cohortdb.__version__,
        "cohortdb's readers": signature(),
        "cohortdb's shape metrics": metrics.signature(),
        "numpy": numpy.__version__,
        "pyarrow": pyarrow.__version__,
        "shapely": shapely.__version__,
    }


def measure_pickled(expected: Versions, pickled_job: bytes) -> tuple[Versions, bytes]:
    """Measure a job, and return this worker's versions with the pickled `Answer` or `InputError`.

    A worker whose versions are not the expected ones measures nothing.
    """
    versions = software_versions()
    if versions != expected:
        return versions, b""
    job = pickle.loads(pickled_job)
    outcome: Answer | InputError
    try:
        outcome = measure_coordinates(job)
    except Exception as error:
        outcome = as_input_error(error)
    return versions, pickle.dumps(outcome)
