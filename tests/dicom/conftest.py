import pytest


@pytest.fixture
def short_waits(monkeypatch):
    """Make ingest give up quickly on a cluster that does not answer."""
    monkeypatch.setattr("cohortdb.ingest.cluster.CONNECT_WAIT_S", 0.5)
    monkeypatch.setattr("cohortdb.ingest.cluster.FIRST_WORKER_WAIT_S", 0.5)
    monkeypatch.setattr("cohortdb.ingest.cluster.SILENCE_LIMIT_S", 2)
