"""Running an ingest between the steps that every write has."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cohortdb.api.session import Session, changing
from cohortdb.calls import as_path
from cohortdb.display import Progress
from cohortdb.errors import UsageError
from cohortdb.ingest.options import IngestOptions, ReadAs
from cohortdb.ingest.run import Ingest, Request
from cohortdb.ingest.survey import check_exists


def request_for(inputs: Iterable[object], options: IngestOptions) -> Request:
    """Check the paths and DataFrames that a user gave, before anything is written."""
    pandas = sys.modules.get("pandas")  # whoever has a DataFrame has imported it, and the others are spared that
    roots = []
    frames = {}
    for given in inputs:
        if pandas and isinstance(given, pandas.DataFrame):
            from cohortdb.readers.frames import frame_source

            if not options.read_as:
                raise UsageError(f"Say what the DataFrame contains with read_as: {', '.join(ReadAs)}.")
            source = frame_source(given)
            root = Path(source.name)
            frames[root] = source
        else:
            root = check_exists(as_path("paths", given).resolve())
        roots.append(root)
    if not roots:
        raise UsageError("Name a file, folder or zip to ingest.")
    return Request(roots, options, frames)


@contextmanager
def ingesting(session: Session, progress: Progress) -> Iterator[Ingest]:
    """Create the database if it is missing, and give an ingest into it."""
    session.database.create_if_missing()
    with session.write() as connection:  # a blocked ingest says so here, before it does any work
        ingest = Ingest(session.database, connection, changing, progress)
    yield ingest
    session.erase_leftovers()
