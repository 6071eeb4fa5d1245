"""What all models share."""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import DeclarativeBase, LoaderCallableStatus, MappedAsDataclass

from cohortdb.file_kinds import FileKind, MeasuredFrom, Overlap
from cohortdb.roles import Role


class EnumText(sa.TypeDecorator[StrEnum]):
    """An enum that is stored as plain text, so that a new member needs no migration."""

    impl = sa.String
    cache_ok = True

    def __init__(self, enum: type[StrEnum]) -> None:
        super().__init__()
        self.enum = enum

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> StrEnum | None:
        if value is None:
            return None
        return self.enum(value)


class Base(MappedAsDataclass, DeclarativeBase, kw_only=True):
    """A table, and the typed record of one of its rows."""

    # These are the column types that DuckDB reflects unchanged.
    type_annotation_map = {  # noqa: RUF012
        float: sa.Double,
        list[str]: sa.ARRAY(sa.String),
        list[float]: sa.ARRAY(sa.Double),
        FileKind: EnumText(FileKind),
        MeasuredFrom: EnumText(MeasuredFrom),
        Overlap: EnumText(Overlap),
        Role: EnumText(Role),
    }

    def __setattr__(self, name: str, value: object) -> None:
        # Records never join a session, so SQLAlchemy's tracking of their changes would only cost time.
        if value is not LoaderCallableStatus.DONT_SET:  # which stands for a default
            self.__dict__[name] = value


@compiles(sa.ForeignKeyConstraint, "duckdb")
def _omit_foreign_key(*_: Any, **__: Any) -> None:
    # DuckDB cannot delete a child and its parent in one transaction. `store.orphans` keeps the promise.
    return None
