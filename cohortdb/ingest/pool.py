"""Running one function over many files: in this process, on all cores, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from cohortdb.errors import CohortDBError, InputError

KeyT = TypeVar("KeyT")
ResultT = TypeVar("ResultT")

BYTES_IN_FLIGHT = 256 << 20
_FILES_PER_WORKER = 4
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_CRASHED = InputError("the process that measured it crashed, perhaps for lack of memory")


@dataclass(frozen=True)
class Pool:
    """`executor` gives a working executor, a new one if the last was broken by a crash."""

    executor: Callable[[], Executor]
    n_workers: int
    lost_task: tuple[type[Exception], ...] = ()

    def map(
        self, function: Callable[[bytes], ResultT], files: Iterable[tuple[KeyT, bytes]]
    ) -> Iterator[tuple[KeyT, ResultT | InputError]]:
        """Results in the order of the files, so that the database does not depend on who finished first."""
        flying: deque[tuple[KeyT, bytes, Future[ResultT]]] = deque()
        executor = self.executor()

        def land() -> Iterator[tuple[KeyT, ResultT | InputError]]:
            nonlocal executor
            if not isinstance(flying[0][2].exception(), BrokenExecutor):
                key, _, future = flying.popleft()
                yield key, self._result(future)
                return
            while flying:  # a crash fails every file in flight, so each is tried alone to find the one at fault
                key, data, _ = flying.popleft()
                yield key, self._result(self.executor().submit(function, data))
            executor = self.executor()

        for key, data in files:
            flying.append((key, data, _submit(executor, function, data)))
            while flying and (
                len(flying) >= _FILES_PER_WORKER * self.n_workers
                or sum(len(each[1]) for each in flying) > BYTES_IN_FLIGHT
            ):
                yield from land()
        while flying:
            yield from land()

    def _result(self, future: Future[ResultT]) -> ResultT | InputError:
        return _CRASHED if isinstance(future.exception(), (BrokenExecutor, *self.lost_task)) else future.result()


def _submit(executor: Executor, function: Callable[[bytes], ResultT], data: bytes) -> Future[ResultT]:
    try:
        return executor.submit(function, data)
    except BrokenExecutor as error:
        failed: Future[ResultT] = Future()
        failed.set_exception(error)
        return failed


@contextmanager
def open_pool(jobs: int, scheduler: str | None) -> Iterator[Pool]:
    if scheduler:
        with _cluster(scheduler) as pool:
            yield pool
    elif jobs == 1:
        with ThreadPoolExecutor(1) as thread:
            yield Pool(lambda: thread, 1)
    else:
        # Unlike the standard pool, loky does not run the caller's script again in each worker.
        import loky

        yield Pool(lambda: loky.get_reusable_executor(jobs, initializer=_follow_parent, env=_ONE_THREAD), jobs)


def n_cores() -> int:
    import loky

    return int(loky.cpu_count())


def _follow_parent() -> None:
    """Leaves Ctrl-C to the parent, and ends the worker if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError:
        raise CohortDBError("--scheduler needs Dask: install cohortdb with its `cluster` extra.") from None
    from cohortdb import __version__

    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CohortDBError(f"No Dask scheduler answers at {address}. Start one with `dask scheduler`.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=30)
            versions = set(client.run(lambda: __import__("cohortdb").__version__).values())
        except (TimeoutError, ImportError):
            versions = set()
        if versions != {__version__}:
            raise CohortDBError(
                f"The scheduler at {address} needs workers, each with cohortdb {__version__} installed."
            )
        executor = client.get_executor(pure=False)
        try:
            yield Pool(lambda: executor, sum(client.nthreads().values()), (dask.KilledWorker,))
        except (CancelledError, dask.comm.CommClosedError) as error:
            raise CohortDBError(f"Lost the scheduler at {address}. Run the command again to finish.") from error
