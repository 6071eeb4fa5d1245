"""A user's query: the tables that it is given, and where its rows go."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeAlias, cast

from cohortdb.calls import as_path
from cohortdb.errors import CohortDBError, UsageError
from cohortdb.store import Connection, formats, output
from cohortdb.store.query import Parameters, run_query
from cohortdb.store.statements import columns_equated_with

if TYPE_CHECKING:
    import pandas as pd

Tables: TypeAlias = Mapping[str, "pd.DataFrame | str | os.PathLike[str]"]
"""The user's own tables by the names that a query calls them: each a DataFrame or the path of a file."""


def frame(connection: Connection, query: str, parameters: Parameters | None, tables: Tables | None) -> pd.DataFrame:
    """Run a query and give its rows as a DataFrame."""
    with run_query(connection, query, parameters, _read_tables(tables, query)) as answer:
        return formats.to_frame(answer)


def export(
    connection: Connection,
    query: str,
    to: str | os.PathLike[str] | IO[bytes],
    format: str | None,
    parameters: Parameters | None,
    tables: Tables | None,
) -> None:
    """Run a query and write its rows to a path or to an open file."""
    if hasattr(to, "write"):
        _write(connection, query, cast("IO[bytes]", to), formats.choose_format(format, None), parameters, tables)
        return
    path = as_path("to", to)
    chosen_format = formats.choose_format(format, path)
    _check_is_not_a_table(path, tables if isinstance(tables, Mapping) else {})
    with output.replacing(connection, path, private=True) as file:
        _write(connection, query, file, chosen_format, parameters, tables)


def _write(
    connection: Connection,
    query: str,
    file: IO[bytes],
    format: formats.Format,
    parameters: Parameters | None,
    tables: Tables | None,
) -> None:
    with run_query(connection, query, parameters, _read_tables(tables, query)) as answer:
        formats.write(answer, format, file)


def _check_is_not_a_table(target: Path, tables: Tables) -> None:
    """Refuse to write over a file that the query reads, under any of that file's names."""
    real_target = target.resolve()  # its folder may not exist yet, as in new/../doses.csv
    for name, table in tables.items():
        if not isinstance(table, str | os.PathLike):
            continue
        source = Path(table).expanduser()
        if output.is_same_path(source, real_target):
            raise CohortDBError(f"{target} is the file of the table '{name}'. Choose another name.")


def _read_tables(tables: Tables | None, query: str) -> dict[str, object]:
    """Read each of the user's tables into Arrow."""
    if tables is None:
        return {}
    if not isinstance(tables, Mapping):
        raise UsageError("`tables` needs a name for each table, as in tables={'doses': frame}.")
    if not tables:
        return {}
    from cohortdb.api.user_tables import read_user_table  # loads Arrow, which a plain query does not need

    check_table_names(list(tables))
    id_names = columns_equated_with("patient_id", query)
    return {name: read_user_table(name, table, id_names) for name, table in tables.items()}


def check_table_names(names: list[str]) -> None:
    """Refuse an empty name, and two names that SQL would take for the same."""
    seen = set()
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise UsageError("Each table needs a name for the query to use.")
        if name.lower() in seen:
            raise UsageError(f"Two tables are named '{name}'. Give each its own name.")
        seen.add(name.lower())
