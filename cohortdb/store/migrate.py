"""Running Alembic on a database file."""

import threading
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from cohortdb.resources import data_dir
from cohortdb.store.driver import CONFIG

_ALEMBIC = threading.Lock()


def engine(path: Path) -> sa.Engine:
    """Make an engine that holds the file's lock only while a connection is open."""
    url = sa.URL.create("duckdb", database=str(path.absolute()))
    return sa.create_engine(url, poolclass=sa.NullPool, connect_args={"config": dict(CONFIG)})


def knows(revision: str) -> bool:
    """Tell whether this version of cohortdb has the migration."""
    scripts = ScriptDirectory.from_config(_config())
    return any(script.revision == revision for script in scripts.walk_revisions())


def upgrade(path: Path) -> None:
    """Bring a file that nobody else uses to the newest schema."""
    config = _config()
    # Alembic keeps the running migration in a global, so only one thread can use it at a time.
    with _ALEMBIC, engine(path).begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(data_dir("migrations")).replace("%", "%%"))
    return config
