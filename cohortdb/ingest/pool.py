"""Measuring many files: in this process, on all cores, or on a Dask cluster.

An ingest that finds nothing new imports this module too, so NumPy and pydicom are imported only when measuring starts.
"""

from __future__ import annotations

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from cohortdb.errors import InputError
from cohortdb.ingest.errors import WorkerCrashError
from cohortdb.runtime import tune_process

if TYPE_CHECKING:
    from cohortdb.ingest.cluster import Cluster
    from cohortdb.ingest.measuring import MeasuredSet, Reader
    from cohortdb.roles import NameRules

    Outcome = MeasuredSet | InputError

KeyT = TypeVar("KeyT")

BYTES_IN_FLIGHT = 256 << 20
_FILES_PER_WORKER = 16
"""Enough to keep a worker busy while this process stores a batch."""
_FILES_PER_CLUSTER_THREAD = 4
_MAX_FILES_ON_CLUSTER = 256
"""Every file on a cluster has a local thread that waits for it."""

_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Task(Generic[KeyT]):
    """One file to measure. The `key` stays in this process, and comes back with the outcome."""

    key: KeyT
    read: Reader
    n_bytes: int
    """What `read` holds in memory until it is called."""
    rules: NameRules


@dataclass(frozen=True)
class _InFlight(Generic[KeyT]):
    """A file that was started, and whose outcome has not been handed on."""

    task: Task[KeyT]
    future: Future[Outcome]


class Pool:
    """Measures several files at a time. `start` begins to measure one, and does not wait for it."""

    def __init__(self, start: Callable[[Task[Any]], Future[Outcome]], max_files: int) -> None:
        self._start = start
        self._max_files = max_files

    def measure(self, files: Iterable[Task[KeyT]]) -> Iterator[tuple[KeyT, Outcome]]:
        """Yield each file's key and outcome, in the order given.

        The order keeps the database from depending on which worker finished first.
        Raises `ClusterError` if the cluster is lost. The outcomes that were yielded before are good.
        """
        in_flight: deque[_InFlight[KeyT]] = deque()
        try:
            for task in files:
                in_flight.append(_InFlight(task, self._start(task)))
                while self._is_full(in_flight):
                    yield self._finish_oldest(in_flight)
            while in_flight:
                yield self._finish_oldest(in_flight)
        finally:
            for file in in_flight:  # after an error or Ctrl-C, nobody should wait for these
                file.future.cancel()

    def _is_full(self, in_flight: deque[_InFlight[KeyT]]) -> bool:
        n_bytes = sum(file.task.n_bytes for file in in_flight)
        return len(in_flight) >= self._max_files or n_bytes > BYTES_IN_FLIGHT

    def _finish_oldest(self, in_flight: deque[_InFlight[KeyT]]) -> tuple[KeyT, Outcome]:
        oldest = in_flight.popleft()
        future = oldest.future
        if _has_crashed(future):
            # A crash takes other files with it. Only a file that also crashes alone is at fault.
            wait([file.future for file in in_flight])
            future = self._start(oldest.task)
        if _has_crashed(future):
            return oldest.task.key, InputError(
                "the process that measured it crashed, perhaps because there was not enough memory"
            )
        return oldest.task.key, future.result()


@contextmanager
def open_pool(jobs: int, scheduler: str | None) -> Iterator[Pool]:
    """Open a pool on the Dask cluster at `scheduler`, or else with `jobs` workers on this machine."""
    if scheduler:
        from cohortdb.ingest.cluster import open_cluster

        with open_cluster(scheduler) as cluster, ThreadPoolExecutor(_MAX_FILES_ON_CLUSTER) as threads:
            max_files = min(_FILES_PER_CLUSTER_THREAD * cluster.n_threads, _MAX_FILES_ON_CLUSTER)
            try:
                yield Pool(partial(_start_on_cluster, threads, cluster), max_files)
            finally:
                cluster.stop_waiting()  # after an error or Ctrl-C, some threads still wait for answers
    elif jobs == 1:
        with ThreadPoolExecutor(1) as thread:
            yield Pool(partial(_start_locally, thread), _FILES_PER_WORKER)
    else:
        yield Pool(partial(_start_in_process, jobs), _FILES_PER_WORKER * jobs)


def n_cores() -> int:
    """Count the cores that this process may use."""
    import loky

    return int(loky.cpu_count())


def _has_crashed(future: Future[Outcome]) -> bool:
    """Wait for a file, and tell whether its worker died."""
    return isinstance(future.exception(), BrokenExecutor | WorkerCrashError)


def _start_locally(executor: Executor, task: Task[Any]) -> Future[Outcome]:
    from cohortdb.ingest.measuring import measure_file

    try:
        return executor.submit(measure_file, task.read, task.rules)
    except BrokenExecutor as error:
        crashed: Future[Outcome] = Future()
        crashed.set_exception(error)
        return crashed


def _start_in_process(jobs: int, task: Task[Any]) -> Future[Outcome]:
    # Unlike the standard pool, loky does not run the caller's script again in each worker.
    import loky

    # This gives the same executor each time, or a new one after a crash.
    executor = loky.get_reusable_executor(jobs, initializer=_prepare_worker, env=_ONE_THREAD)
    return _start_locally(executor, task)


def _start_on_cluster(threads: Executor, cluster: Cluster, task: Task[Any]) -> Future[Outcome]:
    from cohortdb.ingest.coordinates import as_input_error
    from cohortdb.ingest.measuring import measure_file

    # The file is read here and not in its thread. A reader hides pydicom's warnings, which quote the patient's data,
    # with `warnings.catch_warnings`. Any other thread that uses it at the same time can undo that.
    try:
        contents = task.read()
    except Exception as error:
        failed: Future[Outcome] = Future()
        failed.set_result(as_input_error(error))
        return failed
    return threads.submit(measure_file, lambda: contents, task.rules, cluster.measure)


def _prepare_worker() -> None:
    tune_process()
    _follow_parent()


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end the worker if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
