"""Running an ingest between the steps that every write has."""

from collections.abc import Iterator
from contextlib import contextmanager

from cohortdb.api.session import Session, changing
from cohortdb.display import Progress
from cohortdb.ingest.run import Ingest


@contextmanager
def ingesting(session: Session, progress: Progress) -> Iterator[Ingest]:
    """Create the database if it is missing, and give an ingest into it."""
    session.database.create_if_missing()
    with session.write() as connection:  # a blocked ingest says so here, before it does any work
        ingest = Ingest(session.database, connection, changing, progress)
    yield ingest
    session.erase_leftovers()
