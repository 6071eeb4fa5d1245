"""Making a DataFrame readable as a table, without writing it to a disk."""

import hashlib

import pandas as pd

from cohortdb.errors import UsageError
from cohortdb.readers.source import FRAME_PREFIX, Source

_DIGITS_IN_NAME = 16


def frame_source(frame: pd.DataFrame) -> Source:
    """Give a frame as a CSV file in memory. It is named by its content, so no frame is saved over another."""
    if frame.columns.nlevels > 1:
        raise UsageError("The DataFrame has several levels of column names. Give each column one name.")
    index_columns = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if index_columns:
        frame = frame.reset_index(index_columns)
    # A row must stay on one line, and a lone surrogate cannot be written.
    lines = frame.to_csv(index=False, lineterminator="\0")
    text = " ".join(lines.splitlines()).replace("\0", "\n")
    data = text.encode("utf-8-sig", errors="replace")
    name = f"{FRAME_PREFIX}{hashlib.sha256(data).hexdigest()[:_DIGITS_IN_NAME]}>"
    return Source(name, len(data), modified_ns=0, data=data)
