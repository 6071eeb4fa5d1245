"""The command tree, and how errors end a command."""

import io
import sys
from collections.abc import Callable, Mapping
from typing import Annotated

import typer

from cohortdb import __version__
from cohortdb.cli import cohort, data, results, review, sql
from cohortdb.cli.shared import bars, note
from cohortdb.errors import CohortDBError, UsageError


def _group(summary: str, commands: Mapping[str, Callable[..., None]]) -> typer.Typer:
    group = typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, which can be patients' data
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, command in commands.items():
        group.command(name)(command)
    return group


_COMMANDS: tuple[Callable[..., None], ...] = (
    results.demo, data.ingest, data.status, data.names, sql.sql, data.schema,
    results.analyze, results.growth, results.report, results.run, data.forget,
)  # fmt: skip
app = _group(
    "From DICOM contours and SEER exports to a reproducible study of tumour sizes.\n\nExample: cohortdb demo",
    {command.__name__: command for command in _COMMANDS},
)
_COHORT: dict[str, Callable[..., None]] = {
    "define": cohort.define,
    "list": cohort.list_cohorts,
    "show": cohort.show_cohort,
    "why": cohort.why,
    "freeze": cohort.freeze,
    "diff": cohort.diff,
    "drop": cohort.drop,
}
_REVIEW: dict[str, Callable[..., None]] = {
    "accept": review.accept,
    "exclude": review.exclude,
    "choose": review.choose,
    "clear": review.clear,
}
_IMPORTS: dict[str, Callable[..., None]] = {"list": data.list_imports, "undo": data.undo}
app.add_typer(_group("Define, inspect and freeze cohorts.\n\nExample: cohortdb cohort list", _COHORT), name="cohort")
app.add_typer(
    _group("Judge or choose a patient's tumour.\n\nExample: cohortdb review accept P1", _REVIEW), name="review"
)
app.add_typer(_group("List ingests, and take one back.\n\nExample: cohortdb imports list", _IMPORTS), name="imports")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"cohortdb {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 when done, 1 when something failed, and 2 on wrong usage."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows pipe would otherwise choke on λ
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(arguments, prog_name="cohortdb")
    except CohortDBError as error:
        note(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        bars.close()
