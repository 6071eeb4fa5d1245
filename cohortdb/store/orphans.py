"""The cascading delete that DuckDB lacks, derived from the models' foreign keys."""

from collections.abc import Iterator

from cohortdb.store.connection import Connection
from cohortdb.store.models import Base


def orphan_clauses() -> Iterator[str]:
    """Give, for each foreign key with parents first, the FROM and WHERE that find rows whose parent is gone."""
    for table in Base.metadata.sorted_tables:
        for key in table.foreign_keys:
            child = key.parent.name
            parents = f"SELECT {key.column.name} FROM {key.column.table.name}"
            yield f"FROM {table.name} WHERE {child} IS NOT NULL AND {child} NOT IN ({parents})"


def delete_orphans(connection: Connection) -> None:
    """Delete everything that hung from a deleted row."""
    for clause in orphan_clauses():
        connection.execute(f"DELETE {clause}")
