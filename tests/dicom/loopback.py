"""Dask clusters for the tests, each started on 127.0.0.1. Without Dask, a test file that imports this is skipped."""

import ctypes
import json
import os
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import pytest

distributed = pytest.importorskip("distributed")

IS_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
not_under_wine = pytest.mark.skipif(IS_WINE, reason="Dask's connections hang under Wine")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class LoopbackCluster:
    """A scheduler and its workers, each in a process of its own."""

    def __init__(self, folder, environment):
        self.folder = folder
        self.environment = os.environ | environment
        self.processes = []
        self.workers = []

    def start(self, *arguments):
        """Run a dask command in a new process."""
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        process = subprocess.Popen(command, env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.processes.append(process)
        return process

    def start_scheduler(self, protocol):
        """Start the scheduler on a free port, and wait until it has written its address."""
        file = self.folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", 0, "--protocol", protocol, "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, count=1, script="pass"):
        """Start workers that run the script first, and wait until they have joined."""
        preload = self.folder / f"preload_{len(self.processes)}.py"
        preload.write_text(script)
        with distributed.Client(self.address, set_as_default=False) as client:
            before = set(client.nthreads())
            for _ in range(count):
                worker = self.start("worker", self.address, "--nthreads", 1, "--no-nanny", "--preload", preload)
                self.workers.append(worker)
            wait_until(lambda: len(set(client.nthreads()) - before) == count)

    def remove_workers(self):
        """Kill this cluster's workers."""
        while self.workers:
            worker = self.workers.pop()
            worker.kill()
            worker.wait()


def wait_until(is_ready):
    """Wait until the function returns true. Fail after a minute."""
    deadline = time.monotonic() + 60
    while not is_ready():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def running_cluster(folder, protocol="tcp", **environment):
    """Yield a cluster with a scheduler and no workers, and end all its processes afterwards."""
    cluster = LoopbackCluster(folder, environment)
    try:
        cluster.start_scheduler(protocol)
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


@contextmanager
def recording_proxy(address):
    """Yield another address for the scheduler, and a list that gets the bytes of each connection and direction."""
    scheduler_port = int(address.rpartition(":")[2])
    streams = []

    def relay(source, target):
        stream = bytearray()
        streams.append(stream)
        with suppress(OSError):
            while data := source.recv(1 << 16):
                stream += data
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", scheduler_port)) as scheduler:
                threading.Thread(target=relay, args=(self.request, scheduler), daemon=True).start()
                relay(scheduler, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"tcp://127.0.0.1:{server.server_address[1]}", streams
        finally:
            server.shutdown()


def tls_settings(certificate, key):
    """Give Dask's settings for a cluster in which every machine has the same certificate."""
    settings = {"distributed.comm.tls.ca-file": str(certificate)}
    for role in ("client", "scheduler", "worker"):
        settings[f"distributed.comm.tls.{role}.cert"] = str(certificate)
        settings[f"distributed.comm.tls.{role}.key"] = str(key)
    return settings
