"""Reading why an ingest refused a table."""


def failure_reason(result):
    """Give the reason why an ingest's one failed file failed."""
    assert len(result.failures) == 1
    _, reason = result.failures[0]
    return reason
