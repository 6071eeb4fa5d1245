"""The documented views.

In each .sql file here, a `--:` comment describes the column that ends its line, and `{name}` stands for the query in
`parts/name.sql`. `$metrics` stands for the columns that `cohortdb.metrics` declares.

Use CASE and never `if()`: a view with `if()` does not open in DuckDB 1.4 and 1.5.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from cohortdb.metrics import METRICS
from cohortdb.store.connection import Connection, identifier, literal

_FOLDER = Path(__file__).parent
_NAMES = ("source_files", "structure_metrics", "lesions", "registry_cases", "fit_results")
_WIDEST_WITH_COMMENTS = 100
"""Each comment copies the whole view, which takes too much memory for a radiomics table."""


@dataclass(frozen=True)
class View:
    """A query, what one of its rows is, and what each column means."""

    name: str
    meaning: str
    query: str
    columns: Mapping[str, str]

    def create(self, connection: Connection) -> None:
        """Create or replace the view, with its comments."""
        name = identifier(self.name)
        comments = [f"COMMENT ON VIEW {name} IS {literal(self.meaning)}"]
        if len(self.columns) <= _WIDEST_WITH_COMMENTS:
            for column, meaning in self.columns.items():
                comments.append(f"COMMENT ON COLUMN {name}.{identifier(column)} IS {literal(meaning)}")
        connection.execute(f"CREATE OR REPLACE VIEW {name} AS {self.query}")
        connection.execute(";".join(comments))


@cache
def fixed_views() -> dict[str, View]:
    """Give the views that are the same in every database, by name."""
    views = {name: _read_view(name) for name in _NAMES}
    lesions = views["lesions"]
    return views | {"lesions": replace(lesions, columns={**views["structure_metrics"].columns, **lesions.columns})}


@cache
def part(name: str) -> str:
    """Give a query that several others share, in brackets, so that it can stand where a table does."""
    return f"({read_sql(_FOLDER / 'parts' / f'{name}.sql')})"


def read_sql(path: Path) -> str:
    """Read a .sql file, with the shared parts that it names filled in."""
    return re.sub(r"\{(\w+)\}", lambda found: part(found[1]), path.read_text(encoding="utf-8"))


def _read_view(name: str) -> View:
    metrics = [f"{metric.sql} AS {metric.name}, --: {metric.meaning}" for metric in METRICS]
    query = read_sql(_FOLDER / f"{name}.sql").replace("$metrics", "\n".join(metrics))
    meaning = query.splitlines()[0].removeprefix("-- ")
    columns = dict(re.findall(r"(\w+),? +--: (.+)", query))
    return View(name, meaning, query, columns)
