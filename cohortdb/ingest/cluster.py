"""Measuring coordinates on a Dask cluster."""

import asyncio
import logging
import operator
import pickle
import pkgutil
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from cohortdb import __version__
from cohortdb.errors import InputError, UsageError
from cohortdb.ingest.cluster_worker import Versions, measure_pickled, software_versions
from cohortdb.ingest.coordinates import Answer, Job
from cohortdb.ingest.errors import ClusterError, WorkerCrashError

try:
    import dask.config
    import dask.task_spec
    import distributed
except ImportError:
    raise ClusterError(
        """--scheduler needs Dask. To install it, run `pip install ".[cluster]"` in cohortdb's folder."""
    ) from None

CONNECT_WAIT_S = 10
FIRST_WORKER_WAIT_S = 30
SILENCE_LIMIT_S = 10
"""The cluster is lost when no worker has been heard for this long. A crashed worker restarts in less."""

_CLOSE_WAIT_S = 2
_POLL_S = 0.25
_HIGHEST_PORT = 65535
_ADDRESS = re.compile(r"((?P<scheme>tcp|tls)://)?(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>[0-9]{1,5})/?")
_TLS_ADVICE = (
    "Set DASK_DISTRIBUTED__COMM__TLS__CA_FILE, DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and "
    "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY to the PEM files of the cluster's certificate authority, your "
    "certificate and your key."
)
_HOW_TO_FINISH = "The measurements so far are saved. Run the command again to finish."

# Most of Dask has no type hints.
_distributed: Any = distributed


@contextmanager
def open_cluster(address: str) -> Iterator["Cluster"]:
    """Connect to a scheduler, and check that its workers would give the same numbers as this machine."""
    address = _full_address(address)
    with _quiet_log("distributed"), _quiet_log("distributed.client"):
        cluster = Cluster(_connect(address), address)
        try:
            cluster.check_workers()
            yield cluster
        finally:
            cluster.close()


class Cluster:
    """A connection to a scheduler. Several threads may call `measure` at once."""

    def __init__(self, client: Any, address: str) -> None:
        self.n_threads = 1
        self._client = client
        self._address = address
        self._versions = software_versions()
        self._stopped = threading.Event()
        self._deadline_s = time.monotonic() + FIRST_WORKER_WAIT_S
        self._listening = asyncio.run_coroutine_threadsafe(self._listen_for_workers(), client.loop.asyncio_loop)

    def check_workers(self) -> None:
        """Wait for a worker, and raise `ClusterError` unless all have the same software as this machine."""
        with self._explaining_errors():
            self._call(self._client.wait_for_workers, 1)

            # Dask answers this by itself, so it is safe to ask of any Python.
            reports = self._call(self._client.get_versions)
            ours = _dask_versions(reports["client"])
            _require_same("The scheduler", _dask_versions(reports["scheduler"]), ours)
            for worker, report in reports["workers"].items():
                _require_same(f"The worker at {worker}", _dask_versions(report), ours)

            for worker, versions in self._call(self._client.run, software_versions).items():
                _require_same(f"The worker at {worker}", versions, self._versions)

            threads_by_worker = self._call(self._client.nthreads)
            self.n_threads = max(1, sum(threads_by_worker.values()))

    def measure(self, job: Job) -> Answer:
        """Measure a job on a worker, and wait for the answer."""
        # The worker finds the function by its name, as a step of the task. If the function itself were sent,
        # a worker without cohortdb would die on reading the message, and the file would be blamed.
        name = f"{measure_pickled.__module__}:{measure_pickled.__name__}"
        function = dask.task_spec.Task(None, pkgutil.resolve_name, name)
        with self._explaining_errors():
            future = self._client.submit(operator.call, function, self._versions, pickle.dumps(job), pure=False)
            try:
                # `gather` could wait too, but it logs tracebacks if it is given up while it waits.
                self._wait_for(future)
                versions, pickled_outcome = self._call(self._client.gather, future)
            finally:
                future.release()

        # Every answer is checked, because workers can join at any time.
        _require_same("A worker that joined later", versions, self._versions)
        outcome: Answer | InputError = pickle.loads(pickled_outcome)
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def stop_waiting(self) -> None:
        """Release the threads that wait in `measure`."""
        self._stopped.set()

    def close(self) -> None:
        """Disconnect from the scheduler, which then drops the jobs that are left."""
        self._listening.cancel()
        with suppress(OSError):  # a lost scheduler does not answer
            self._client.close(timeout=_CLOSE_WAIT_S)

    def _call(self, method: Callable[..., Any], *arguments: object) -> Any:
        """Call a method of Dask's client, and return its result unless the cluster is lost first."""

        async def call() -> Any:
            return await method(*arguments)

        pending = asyncio.run_coroutine_threadsafe(call(), self._client.loop.asyncio_loop)
        self._wait_for(pending)
        return pending.result()

    def _wait_for(self, future: Any) -> None:
        """Wait for a future, but only while the cluster is alive. Dask by itself would wait for ever."""
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        while not done.wait(_POLL_S):
            if self._stopped.is_set() or time.monotonic() > self._deadline_s:
                raise ClusterError(
                    f"No worker of the scheduler at {self._address} has answered in time. Check the scheduler, "
                    f"and start a worker with `dask worker {self._address}`. {_HOW_TO_FINISH}"
                )

    async def _listen_for_workers(self) -> None:
        """Put off the deadline whenever a worker has sent the scheduler a heartbeat.

        Counting workers is not enough: the scheduler lists one that has lost its power for minutes more.
        """
        known: set[float] = set()
        while True:
            with suppress(OSError):  # a lost scheduler is silent too
                identity = await self._client.scheduler.identity(n_workers=-1)
                heartbeats = {worker["last_seen"] for worker in identity["workers"].values()}
                if heartbeats - known:
                    self._deadline_s = time.monotonic() + SILENCE_LIMIT_S
                known = heartbeats
            await asyncio.sleep(_POLL_S)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turn Dask's errors into ours, so that none is taken for the fault of a file."""
        try:
            yield
        except ClusterError:
            raise
        except _distributed.KilledWorker as error:
            raise WorkerCrashError from error
        except ImportError as error:
            raise ClusterError(
                f"A worker of the scheduler at {self._address} cannot start measuring ({error}). "
                f"Install cohortdb {__version__} on every worker."
            ) from error
        except Exception as error:
            raise ClusterError(
                f"Lost the connection to the scheduler at {self._address}, or one of its workers failed "
                f"({type(error).__name__}). {_HOW_TO_FINISH}"
            ) from error


@contextmanager
def _quiet_log(name: str) -> Iterator[None]:
    """Silence one of Dask's logs. It prints tracebacks for a lost connection, which our own error explains."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _full_address(address: str) -> str:
    """Check an address, and give it Dask's default scheme if it has none."""
    found = _ADDRESS.fullmatch(address.strip())
    if not found or not 0 < int(found["port"]) <= _HIGHEST_PORT:
        raise UsageError(
            f"--scheduler cannot be '{address}'. Write tcp://HOST:PORT or tls://HOST:PORT. The usual port is 8786."
        )
    scheme = found["scheme"] or dask.config.get("distributed.comm.default-scheme")
    return f"{scheme}://{found['host']}:{found['port']}"


def _connect(address: str) -> Any:
    """Open Dask's client, or say why that is not possible."""
    security = _security_for(address)
    try:
        with warnings.catch_warnings():
            # The versions that matter are checked next, with a clearer message.
            warnings.simplefilter("ignore", _distributed.versions.VersionMismatchWarning)
            return _distributed.Client(address, security=security, timeout=CONNECT_WAIT_S, set_as_default=False)
    except Exception as error:  # what Dask raises depends on what it finds at that port
        if address.startswith("tls://"):
            advice = "Check that it runs with TLS, and that the same authority signed its certificate and yours."
        else:
            advice = "Start one with `dask scheduler`. If it runs with TLS, write tls:// in its address."
        raise ClusterError(f"No Dask scheduler answers at {address}. {advice}") from error


def _security_for(address: str) -> Any:
    """Load Dask's TLS settings, and check that they suit the address."""
    try:
        security = _distributed.Security()
        ssl_context = security.get_connection_args("client")["ssl_context"]
    except (OSError, TypeError, ValueError) as error:
        raise ClusterError(f"Dask's TLS settings cannot be used ({error}). {_TLS_ADVICE}") from error
    is_encrypted = address.startswith("tls://")
    if is_encrypted and ssl_context is None:
        raise ClusterError(f"A tls:// address needs certificates. {_TLS_ADVICE}")
    if security.require_encryption and not is_encrypted:
        raise ClusterError("Dask's settings require encryption. Give --scheduler an address that starts with tls://.")
    return security


def _dask_versions(report: dict[str, Any]) -> Versions:
    """Pick from Dask's report on one machine the versions that must agree for Dask itself to work."""
    packages = report["packages"]
    major_and_minor = packages["python"].split(".")[:2]
    return {"Python": ".".join(major_and_minor), "distributed": packages["distributed"]}


def _require_same(who: str, theirs: Versions, ours: Versions) -> None:
    """Raise `ClusterError`, naming each difference, unless the versions agree."""
    if theirs == ours:
        return
    names = [name for name in ours | theirs if theirs.get(name) != ours.get(name)]
    their_list = ", ".join(f"{name} {theirs.get(name, 'unknown')}" for name in names)
    our_list = ", ".join(f"{name} {ours.get(name, 'unknown')}" for name in names)
    raise ClusterError(
        f"{who} has {their_list}, but this machine has {our_list}. "
        "Install the same versions on every machine, and run the command again."
    )
