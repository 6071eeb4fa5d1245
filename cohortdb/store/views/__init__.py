"""The documented views. In each .sql file here, a `--:` comment describes the column that ends its line."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cohortdb.store.connection import Connection, identifier, literal

_NAMES = ("source_files", "structure_metrics", "registry_cases", "fit_results")


@dataclass(frozen=True)
class View:
    """A query, what one of its rows is, and what each column means."""

    name: str
    meaning: str
    query: str
    columns: Mapping[str, str]

    def create(self, connection: Connection) -> None:
        name = identifier(self.name)
        comments = (
            f"COMMENT ON COLUMN {name}.{identifier(column)} IS {literal(meaning)}"
            for column, meaning in self.columns.items()
        )
        connection.execute(f"CREATE OR REPLACE VIEW {name} AS {self.query}")
        connection.execute(";".join([f"COMMENT ON VIEW {name} IS {literal(self.meaning)}", *comments]))


@cache
def fixed_views() -> dict[str, View]:
    """The views that are the same in every database, by name."""
    return {name: _read(name) for name in _NAMES}


def version() -> str:
    """Changes whenever a view's text does."""
    return hashlib.sha256("".join(view.query for view in fixed_views().values()).encode()).hexdigest()


def _read(name: str) -> View:
    text = Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8")
    meaning = text.splitlines()[0].removeprefix("-- ")
    return View(name, meaning, text, dict(re.findall(r"(\w+),? +--: (.+)", text)))
