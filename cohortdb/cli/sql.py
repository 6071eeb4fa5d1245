"""The `sql` command."""

import os
import sys
from pathlib import Path
from typing import Annotated, NamedTuple

from typer import Argument, Option

from cohortdb.cli.shared import Db, note, open_db
from cohortdb.errors import UsageError


class _NamedFile(NamedTuple):
    name: str
    path: Path


def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="DuckDB SQL, or - to read it from standard input.")],
    table: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]FILE", help="Let the query read this CSV, xlsx or Parquet file. Can be repeated."),
    ] = None,
    format: Annotated[
        str | None, Option(metavar="table|csv|json|parquet|xlsx", help="By default, the extension of FILE decides.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file.")] = None,
    db: Db = None,
) -> None:
    """Run a read-only query, which can join your own tables.

    Example: cohortdb sql "SELECT median(volume_cm3) FROM cohort_paper" --format csv
    """
    from cohortdb.api.queries import check_table_names
    from cohortdb.store.formats import Format

    if format in (Format.PARQUET, Format.XLSX) and not output:
        raise UsageError(f"--format {format} needs -o FILE.")
    files = [_named_file(option) for option in table or []]
    check_table_names([file.name for file in files])
    if query == "-":
        query = sys.stdin.read()

    tables = {file.name: file.path for file in files}
    open_db(db).export(query, output or sys.stdout.buffer, format, tables=tables)
    if output:
        note(f"Wrote {output}.")


def _named_file(option: str) -> _NamedFile:
    """Read NAME=FILE or FILE. Without a name, `doses.csv` becomes the table `doses`."""
    if "=" in option and not os.path.isfile(option):  # a path can hold an = too
        name, _, file = option.partition("=")
        if not file:
            raise UsageError(f"--table {option} names no file. Write --table NAME=FILE.")
        return _NamedFile(name, Path(file))
    name = Path(option.removesuffix(".gz")).stem
    return _NamedFile(name, Path(option))
