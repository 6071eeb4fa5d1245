import gc
import os
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from cohortdb import CohortDB
from cohortdb.cli import main

REAL_DATA = os.environ.get("COHORTDB_TEST_DATA") and Path(os.environ["COHORTDB_TEST_DATA"]).resolve()

gc.set_threshold(100_000)  # as the command line does, since looking for garbage takes much of a short test

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real files, which never enter the repository."""
    if not REAL_DATA:
        pytest.skip("COHORTDB_TEST_DATA is not set")
    return REAL_DATA


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test works in an empty folder, on the default database there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COHORTDB_DB", raising=False)


@pytest.fixture
def db(tmp_path):
    return CohortDB(tmp_path / "cohort.duckdb")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs a command line, as a shell would split it, in this process."""

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*shlex.split(line), *map(str, more)])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's folder after its first run. Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("demo") / "study"
    CohortDB.demo(folder)
    return folder
