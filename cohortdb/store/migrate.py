"""Running Alembic on a database file."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from cohortdb.resources import data_dir
from cohortdb.store.database import CONFIG


def engine(path: Path) -> sa.Engine:
    """An engine that holds the file's lock only while a connection is open."""
    url = sa.URL.create("duckdb", database=str(path.absolute()))
    return sa.create_engine(url, poolclass=sa.NullPool, connect_args={"config": dict(CONFIG)})


def knows(revision: str) -> bool:
    """Whether this version of cohortdb has the migration."""
    return any(each.revision == revision for each in ScriptDirectory.from_config(_config()).walk_revisions())


def upgrade(path: Path) -> None:
    """Brings the file to the newest schema in one transaction, creating it if need be."""
    config = _config()
    with engine(path).begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(data_dir("migrations")).replace("%", "%%"))
    return config
