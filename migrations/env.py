"""Alembic's entry point, for `cohortdb.store.migrate` and for the `alembic` command."""

import os
from pathlib import Path

import sqlalchemy as sa
from alembic import context

from cohortdb.store.migrate import engine
from cohortdb.store.models import Base


def run(connection: sa.Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=Base.metadata,
        version_table="cohortdb_version",  # also the mark that a file is ours
        include_object=lambda _, name, kind, *__: kind != "foreign_key_constraint",
    )
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with engine(Path(os.environ.get("COHORTDB_DB", "cohort.duckdb"))).begin() as opened:
        run(opened)
