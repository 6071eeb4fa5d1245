"""What all models share."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import DeclarativeBase


class Base(DeclarativeBase):
    """Maps Python types to the column types that DuckDB reflects unchanged."""

    type_annotation_map = {  # noqa: RUF012
        float: sa.Double,
        list[str]: sa.ARRAY(sa.String),
        list[float]: sa.ARRAY(sa.Double),
    }


@compiles(sa.ForeignKeyConstraint, "duckdb")
def _omit_foreign_key(*_: Any, **__: Any) -> None:
    # DuckDB cannot delete a child and its parent in one transaction. `store.orphans` keeps the promise.
    return None
