import gc
import itertools
import os
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from cohortdb import CohortDB
from cohortdb.api.session import Session
from cohortdb.cli import main
from cohortdb.store import schema

REAL_DATA = os.environ.get("COHORTDB_TEST_DATA") and Path(os.environ["COHORTDB_TEST_DATA"]).resolve()
N_EMPTY_DATABASES = 5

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


@pytest.fixture(scope="session", autouse=True)
def _ready_made_databases(tmp_path_factory):
    """Start each new database as a copy of an empty one, which saves making the same views a thousand times.

    The copies take turns, so that the databases of one test have different secrets.
    """
    folder = tmp_path_factory.mktemp("empty")
    sessions = [Session(folder / f"{number}.duckdb") for number in range(N_EMPTY_DATABASES)]
    for session in sessions:
        session.database.create_if_missing()
        with session.write():
            pass
    originals = itertools.cycle(session.database.path for session in sessions)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "create", lambda path, revision: shutil.copyfile(next(originals), path))
        yield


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
    """The demo's folder after its first run. All workers share it, so tests that change it work on a copy."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    folder = shared / "demo"
    with FileLock(shared / "demo.lock"):
        if not folder.exists():
            CohortDB.demo(folder)
    return folder
