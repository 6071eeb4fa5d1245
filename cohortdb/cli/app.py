"""The command tree, and how errors end a command."""

import io
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from cohortdb import __version__, analyses
from cohortdb.cli import cohort, data, results, review, sql
from cohortdb.cli.generated import Command
from cohortdb.cli.shared import bars, note
from cohortdb.errors import CohortDBError, UsageError
from cohortdb.runtime import tune_process
from cohortdb.spelling import FrontEnd, speaking_to

_COHORT = {
    "define": Command(cohort.define, cohort.define_options),
    "list": Command(cohort.list_cohorts),
    "show": Command(cohort.show_cohort),
    "why": Command(cohort.why),
    "freeze": Command(cohort.freeze),
    "diff": Command(cohort.diff),
    "drop": Command(cohort.drop),
}
_REVIEW = {
    "accept": Command(review.accept),
    "exclude": Command(review.exclude),
    "choose": Command(review.choose),
    "clear": Command(review.clear),
}
_IMPORTS = {"list": Command(data.list_imports), "undo": Command(data.undo)}
_GROUPS = {
    "cohort": ("Define, inspect and freeze cohorts.\n\nExample: cohortdb cohort list", _COHORT),
    "review": ("Accept, exclude or choose a patient's tumour.\n\nExample: cohortdb review accept P1", _REVIEW),
    "imports": ("List imports, or undo one.\n\nExample: cohortdb imports list", _IMPORTS),
}
_SUMMARY = "From DICOM contours and SEER exports to a reproducible study of tumour sizes.\n\nExample: cohortdb demo"


class _PlainCommand(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


class _PlainGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


def _hide_types(parameters: Iterable[Any]) -> None:
    """Keep Python's types, such as <bool>, out of the help. Typer has no setting for that."""
    for parameter in parameters:
        parameter.display_type = lambda ctx: None


def main(arguments: list[str] | None = None) -> None:
    """Run a command. It exits with 0 when done, 1 when something failed, and 2 on wrong usage."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows pipe would otherwise choke on λ
            stream.reconfigure(encoding="utf-8", errors="replace")
    tune_process()
    words = sys.argv[1:] if arguments is None else arguments
    try:
        with speaking_to(FrontEnd.COMMAND_LINE):
            app = make_app(wanted=words[:2])  # a command's name has one or two words
            app(arguments, prog_name="cohortdb")
    except CohortDBError as error:
        note(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        bars.close()


def make_app(wanted: Collection[str] | None = None) -> typer.Typer:
    """Build the command tree. To start quickly, only the wanted commands get all their options; by default all do."""
    commands = {
        "demo": Command(results.demo),
        "ingest": Command(data.ingest, data.ingest_options),
        "status": Command(data.status),
        "names": Command(data.names, data.name_options),
        "sql": Command(sql.sql),
        "schema": Command(data.schema),
        **{name: results.analysis_command(name) for name in analyses.names()},
        "report": Command(results.report, results.report_options),
        "run": Command(results.run),
        "forget": Command(data.forget),
    }
    app = _group(_SUMMARY, commands, wanted)
    app.callback()(_global_options)
    for name, (summary, subcommands) in _GROUPS.items():
        app.add_typer(_group(summary, subcommands, wanted), name=name)
    return app


def _group(summary: str, commands: Mapping[str, Command], wanted: Collection[str] | None) -> typer.Typer:
    group = typer.Typer(
        cls=_PlainGroup,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, which can be patients' data
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, command in commands.items():
        is_wanted = wanted is None or name in wanted
        group.command(name, cls=_PlainCommand)(command.for_typer(with_options=is_wanted))
    return group


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"cohortdb {__version__}")
        raise typer.Exit


def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
