"""Measuring in other processes on this machine."""

import os
import subprocess
import sys

import pytest

from cohortdb.ingest import pool
from tests.dicom.tasks import failures_of, task_of


def crash(data):
    os._exit(1)


@pytest.mark.filterwarnings("ignore")
def test_a_crashed_worker_fails_its_own_file_alone():
    tasks = [task_of(key) for key in range(15)]
    tasks[2] = task_of(2, crash)
    failures = failures_of(tasks, jobs=2)
    assert list(failures) == [2]
    assert "crashed" in failures[2]


def test_files_are_not_read_far_ahead(monkeypatch):
    tasks = iter([task_of(key) for key in range(10)])
    monkeypatch.setattr(pool, "BYTES_IN_FLIGHT", 1)
    with pool.open_pool(1, None) as workers:
        next(workers.measure(tasks))
    assert next(tasks).key == 1


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("pool", {"numpy", "pydicom", "distributed"}), ("measuring", {"duckdb", "sqlalchemy", "pandas"})],
)
def test_imports_stay_light(module, unwanted):
    script = f"import sys, cohortdb.ingest.{module}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert unwanted.intersection(imported) == set()
