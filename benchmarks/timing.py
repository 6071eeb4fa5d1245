"""Timing whole commands, ours and the peers'."""

import argparse
import subprocess
import sys
import time
import timeit
import venv
from pathlib import Path
from typing import NamedTuple

from benchmarks import inputs

PEERS = Path(__file__).with_name("peers")
REPEATS = 3


class Comparison(NamedTuple):
    """Our time for a task, and the time that it is compared with, if any."""

    task: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None

    def row(self):
        """Give the cells of the printed table."""
        if self.peer_seconds is None:
            return [self.task, round(self.seconds, 4), self.peer, None, None]
        times_as_fast = self.peer_seconds / self.seconds
        return [self.task, round(self.seconds, 4), self.peer, round(self.peer_seconds, 4), round(times_as_fast, 2)]


def time_command(*command, delete_first=None, repeats=REPEATS):
    """Give a command's best wall time in seconds. `delete_first` is a database to delete before each run."""
    times_s = []
    for _ in range(repeats):
        if delete_first:
            delete_first.unlink(missing_ok=True)
        start_s = time.perf_counter()
        subprocess.run([*map(str, command)], check=True, capture_output=True)
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)


def time_cohortdb(database, *arguments, is_fresh=False, repeats=REPEATS):
    """Give the best wall time of a cohortdb command. With `is_fresh`, each run starts without a database."""
    command = (sys.executable, "-m", "cohortdb", *arguments, "--db", database)
    delete_first = database if is_fresh else None
    return time_command(*command, delete_first=delete_first, repeats=repeats)


def time_import(modules):
    """Give the best wall time of a Python process that only imports these modules."""
    return time_command(sys.executable, "-c", f"import {modules}", repeats=5)


def time_call(function):
    """Give the best time of a function, called in this process."""
    return min(timeit.repeat(function, number=1, repeat=10))


def peer_python(work):
    """Install the peers into their environment, and give the path of its Python."""
    environment = work / "peers"
    programs = environment / "bin"
    if sys.platform == "win32":
        programs = environment / "Scripts"
    if not programs.exists():
        venv.create(environment, with_pip=True)
    python = programs / "python"
    install = [python, "-m", "pip", "install", "-q", "-r", PEERS / "requirements.txt"]
    subprocess.run(install, check=True, capture_output=True)
    return python


def command_line(description, benchmarks):
    """Read which benchmarks to run, and the folder for their inputs."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(benchmarks), help=", ".join(benchmarks))
    parser.add_argument("--work", type=Path, default=inputs.DEFAULT_FOLDER)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    return arguments
