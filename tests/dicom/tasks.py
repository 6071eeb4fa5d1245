"""Small tasks for a pool of workers."""

from functools import partial

from cohortdb.errors import InputError
from cohortdb.ingest import pool
from cohortdb.readers.rtstruct import read_structure_set
from cohortdb.synthetic.rtstruct import encode, structure_set
from tests.builders import box


def task_of(key, read=read_structure_set, n_structures=1):
    """Make the task of reading and measuring one structure set of boxes."""
    rois = {f"GTV{number}": box() for number in range(n_structures)}
    data = encode(structure_set("P1", rois))
    return pool.Task(key, partial(read, data), len(data), [])


def failures_of(tasks, jobs=1, scheduler=None):
    """Run the tasks, check that they come back in order, and give the reason for each failure by its key."""
    with pool.open_pool(jobs, scheduler) as workers:
        outcomes = list(workers.measure(tasks))
    assert [key for key, _ in outcomes] == [task.key for task in tasks]
    return {key: str(outcome) for key, outcome in outcomes if isinstance(outcome, InputError)}
