"""What a user is told about a wrong scheduler address, or wrong TLS settings."""

import socket
from pathlib import Path

import pytest

from cohortdb import CohortDBError
from cohortdb.errors import UsageError
from cohortdb.ingest import pool
from tests.builders import write_set
from tests.dicom.loopback import not_under_wine, tls_settings
from tests.dicom.tasks import failures_of

dask = pytest.importorskip("dask")


@pytest.fixture
def unused_port():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize(
    "address",
    [
        "tls://",
        "127.0.0.1",
        "tcp://127.0.0.1:port",
        "tcp://127.0.0.1:99999",
        "tcp://[::1",
        "tcp:/127.0.0.1:{port}",
        "http://127.0.0.1:{port}",
        "tcp://127.0.0.1:{port}/status",
    ],
)
def test_a_malformed_address_is_explained(address, unused_port):
    with pytest.raises(UsageError, match="tcp://HOST:PORT"), pool.open_pool(1, address.format(port=unused_port)):
        pass


@not_under_wine
def test_an_address_where_nothing_listens_is_explained(unused_port, short_waits):
    with pytest.raises(CohortDBError, match="No Dask scheduler"), pool.open_pool(1, f"tcp://127.0.0.1:{unused_port}"):
        pass


def test_tls_without_settings_says_what_to_set(cli, unused_port):
    outcome = cli(f"ingest --scheduler tls://127.0.0.1:{unused_port}", write_set("RS"))
    assert outcome.code == 1
    assert "DASK_DISTRIBUTED__COMM__TLS__CA_FILE" in outcome.err


@pytest.mark.parametrize("name", ["missing.pem", "text.pem"])
def test_tls_with_an_unusable_certificate_says_what_to_set(unused_port, name):
    Path("text.pem").write_text("not a certificate")
    address = f"tls://127.0.0.1:{unused_port}"
    with dask.config.set(tls_settings(name, name)), pytest.raises(CohortDBError, match="TLS__CA_FILE"):
        failures_of([], scheduler=address)


def test_tcp_is_refused_where_dask_requires_encryption(unused_port):
    with dask.config.set({"distributed.comm.require-encryption": True}), pytest.raises(CohortDBError, match="tls://"):
        failures_of([], scheduler=f"tcp://127.0.0.1:{unused_port}")
