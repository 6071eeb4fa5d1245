"""Using the database as today's code sees it, and the step that every change ends in."""

import hashlib
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from cohortdb import __version__
from cohortdb.store import Connection, Database, views
from cohortdb.store.connection import Setting
from cohortdb.store.merging import merge_if_wasteful

_PACKAGE = Path(__file__).parents[1]
_JUDGING_CODE = (
    "store/views/**/*",
    "cohorts/**/*",
    "lesions/*",
    "reviews/*",
    "analyses/**/*",
    "stats/*",
    "cancers/*",
    "metrics*",
    "roles*",
    "species*",
)
"""The code that decides what the views show, who is in a cohort, and which version each analysis has."""


class Session:
    """A database whose views, cohorts and analysis versions are first brought in line with this code."""

    def __init__(self, path: Path) -> None:
        self.database = Database(path)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Open the database beside other readers. Only the first use by a new version of cohortdb writes to it."""
        with self.database.read() as connection:
            if connection.setting(Setting.CODE) == _code_hash():
                yield connection
                return
        with self.write():
            pass
        with self.database.read() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Open the database alone. Afterwards, any bytes that had to be erased are gone from the file."""
        from cohortdb.store import written_reports

        with self.database.write() as connection:
            if connection.setting(Setting.CODE) != _code_hash():
                _catch_up(connection)
            written_reports.take_in_waiting(connection)
            yield connection
            must_erase = connection.setting(Setting.HOLDS_ERASED_BYTES)
        if must_erase:
            self.rewrite(lambda _: None)

    def erase_leftovers(self) -> None:
        """Rewrite the file if it may still hold bytes that had to be erased."""
        with self.database.read() as connection:
            must_erase = connection.setting(Setting.HOLDS_ERASED_BYTES)
        if must_erase:
            self.rewrite(lambda _: None)

    def rewrite(self, change: Callable[[Connection], None]) -> None:
        """Make a change that leaves no deleted bytes in the file."""

        def change_copy(copy: Connection) -> None:
            change(copy)
            copy.set(Setting.HOLDS_ERASED_BYTES, "")

        self.database.rewrite(change_copy)


@contextmanager
def changing(connection: Connection, dataset: str | None = None) -> Iterator[None]:
    """Open a transaction that ends by bringing up to date all that depends on the dataset, or on any."""
    from cohortdb.cohorts import catalogue
    from cohortdb.curation.names import measure_new_gtvs
    from cohortdb.lesions.storing import link_changed_patients
    from cohortdb.reviews.storing import settle
    from cohortdb.store.views.clinical import clinical_columns, clinical_views
    from cohortdb.store.views.registry import exported_columns, update_registry_view

    merge_if_wasteful(connection)
    with connection.transaction():
        columns_before = clinical_columns(connection)
        exported_before = exported_columns(connection)
        yield
        settle(connection)
        measure_new_gtvs(connection)
        link_changed_patients(connection)
        columns = clinical_columns(connection)
        if columns != columns_before:
            for view in clinical_views(connection):
                view.create(connection)
            was_text = {column.key for column in columns_before if column.is_text}
            catalogue.check_still_comparable(
                connection, {column.key for column in columns if column.is_text} - was_text
            )
        # If the registry's columns change, so do those of the cohorts' views.
        has_other_columns = exported_columns(connection) != exported_before and update_registry_view(connection)
        by_lesion_before = {column.key for column in columns_before if column.is_of_lesions}
        has_other_joins = by_lesion_before != {column.key for column in columns if column.is_of_lesions}
        catalogue.refresh_all(connection, None if has_other_columns or has_other_joins else dataset)
        connection.set(Setting.LAST_CHANGE, secrets.token_hex(8))


def _catch_up(connection: Connection) -> None:
    """Make the views again, judge the names and live cohorts again, and mark the fits of changed analyses as stale."""
    from cohortdb import analyses
    from cohortdb.cohorts import catalogue, freezing
    from cohortdb.curation.names import judge_again, measure_changed_metrics
    from cohortdb.lesions.storing import link_all_patients
    from cohortdb.reviews.storing import settle
    from cohortdb.store.views.clinical import clinical_views
    from cohortdb.store.views.registry import registry_view

    with connection.transaction():
        settle(connection)
        measure_changed_metrics(connection)
        judge_again(connection)
        link_all_patients(connection)
        for view in views.fixed_views().values():
            view.create(connection)
        for view in clinical_views(connection):
            view.create(connection)
        registry_view(connection).create(connection)
        catalogue.refresh_all(connection, None)
        if connection.value("SELECT true FROM fit_runs LIMIT 1"):  # spares a new database the import of SciPy
            from cohortdb.fitting.storing import store_version

            for analysis in analyses.load_all().values():
                store_version(connection, analysis)
            freezing.freeze_inputs(connection)
        connection.set(Setting.CODE, _code_hash())


@cache
def _code_hash() -> str:
    digest = hashlib.sha256(__version__.encode())
    for pattern in _JUDGING_CODE:
        for path in sorted(_PACKAGE.glob(pattern), key=Path.as_posix):
            if path.suffix in (".py", ".sql", ".csv"):
                digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()
