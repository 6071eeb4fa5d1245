"""Making the tables of a new database straight from the models. The migrations give the same, but take a second."""

import secrets
from pathlib import Path
from typing import Any

import duckdb
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

from cohortdb.store.compiling import DIALECT
from cohortdb.store.connection import Connection, Setting
from cohortdb.store.driver import CONFIG
from cohortdb.store.models import Base, SettingRow

_VERSION_TABLE = "CREATE TABLE cohortdb_version (version_num VARCHAR PRIMARY KEY)"


def create(path: Path, revision: str) -> None:
    """Write an empty database, marked as being at this Alembic revision."""
    settings = dict.fromkeys(Setting, "") | {Setting.SECRET: secrets.token_hex()}
    with duckdb.connect(path, config=CONFIG) as driver:
        connection = Connection(driver, path, is_writable=True)
        driver.begin()
        for table in Base.metadata.sorted_tables:
            connection.execute(
                str(sa.schema.CreateTable(table, include_foreign_key_constraints=[]).compile(dialect=DIALECT))
            )
        connection.execute(_VERSION_TABLE)
        connection.execute("INSERT INTO cohortdb_version VALUES (?)", revision)
        for name, value in settings.items():
            connection.add([SettingRow(name=name, value=value)])
        driver.commit()


@compiles(sa.ARRAY, DIALECT.name)
def _as_list(array: sa.ARRAY[Any], compiler: Any, **options: Any) -> str:
    return f"{compiler.process(array.item_type, **options)}[]"
