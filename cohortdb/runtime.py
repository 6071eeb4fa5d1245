"""Tuning Python in the processes that are cohortdb's own: a command, or a worker. A user's script is left alone."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""With Python's own 700, a short command spends a fifth of its time looking for garbage."""

_REUSED_BYTES = 30 << 20


def tune_process() -> None:
    """Spend less time on managing memory."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # spares the search for garbage when the process ends
    # Once a large block has been freed, Linux's allocator keeps that much for reuse.
    # Until then it asks the system again for each array of coordinates.
    bytes(_REUSED_BYTES)
