"""The DuckDB file: its models, its views and the way in."""

from cohortdb.store.connection import Connection, identifier, literal, now
from cohortdb.store.database import connect

__all__ = ["Connection", "connect", "identifier", "literal", "now"]
