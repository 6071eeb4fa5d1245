"""The DuckDB file: its tables, its views and the way in."""

from cohortdb.store.connection import Connection, identifier, literal, now
from cohortdb.store.database import Database

__all__ = ["Connection", "Database", "identifier", "literal", "now"]
