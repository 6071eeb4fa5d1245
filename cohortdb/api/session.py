"""One use of the database, and the step that every write ends in."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cohortdb.store import Connection, connect, views


@contextmanager
def session(path: Path, *, write: bool = False, create: bool = False) -> Iterator[Connection]:
    """The open database, with its views rebuilt if another version of cohortdb made them."""
    with connect(path, write=write, create=create) as connection:
        is_current = connection.value("SELECT value FROM settings WHERE name = 'views'") == views.version()
        if write and not is_current:
            with changing(connection):
                for view in views.fixed_views().values():
                    view.create(connection)
                connection.execute("UPDATE settings SET value = ? WHERE name = 'views'", views.version())
        if write or is_current:
            yield connection
            return
    with session(path, write=True):
        pass
    with connect(path) as connection:
        yield connection


@contextmanager
def changing(connection: Connection, dataset: str | None = None) -> Iterator[None]:
    """A transaction that ends by bringing up to date all that depends on the dataset, or on any."""
    from cohortdb.cohorts import catalogue
    from cohortdb.ingest.names import measure_new_gtvs
    from cohortdb.store.views.clinical import clinical_view

    with connection.transaction():
        yield
        measure_new_gtvs(connection)
        clinical_view(connection).create(connection)
        catalogue.refresh_all(connection, dataset)
