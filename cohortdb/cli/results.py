"""Commands that fit, report, and run whole studies."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from cohortdb import analyses
from cohortdb.cli.generated import Command
from cohortdb.cli.shared import Cohort, Db, bars, note, open_db, show
from cohortdb.errors import check_choice

if TYPE_CHECKING:
    from cohortdb.options import Options

_FORMATS = ("csv", "json")
All = Annotated[bool, Option("--all", help="Print every table.")]
Format = Annotated[str | None, Option(metavar="csv|json", help="Print its rows of fit_results instead.")]
Drop = Annotated[bool, Option("--drop", help="Delete this result, so that reports leave it out.")]


def demo(
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="A new folder; cohortdb-demo by default.")] = None,
    db: Annotated[Path | None, Option(metavar="PATH", help="The database; a new one in DIR by default.")] = None,
) -> None:
    """Repeat the study of Radonic et al. on synthetic exports, and print the report's path.

    Example: cohortdb demo
    """
    from cohortdb.api import CohortDB

    result = CohortDB.demo(folder, database=db, progress=bars)
    headlines = [ingest.headline for ingest in result.ingests]
    note("\n".join([*headlines, *result.errors]))
    if result.errors:
        raise Exit(1)
    note(
        "One file is damaged on purpose. Next: open the report, or adapt study.toml, in the same folder, to your own "
        "study."
    )
    print(*result.reports)


def run(
    study: Annotated[Path, Argument(metavar="STUDY.toml", help="A study file. `cohortdb demo` writes an example.")],
    db: Annotated[
        Path | None, Option(metavar="PATH", envvar="COHORTDB_DB", help="Use this instead of the study's database.")
    ] = None,
) -> None:
    """Ingest, define, analyse and report as a study file says. Only what has changed is done again.

    Example: cohortdb run study.toml
    """
    from cohortdb.api import CohortDB

    database = open_db(db) if db else CohortDB.of_study(study, progress=bars)
    show(database.run(study))


def analysis_command(name: str) -> Command:
    """Make the command of one analysis."""

    def analyse(
        cohort: Cohort,
        *,
        in_full: All = False,
        format: Format = None,
        drop: Drop = False,
        db: Db = None,
        **options: object,
    ) -> None:
        database = open_db(db)
        if drop:
            show(database.drop_result(name, cohort, **options))
            return
        if format:
            check_choice("format", format, _FORMATS)
        result = database.run_analysis(name, cohort, **options)
        if format:
            rows = "FROM fit_results WHERE run_id = ?"
            database.export(rows, sys.stdout.buffer, format, parameters=[result.run.run_id])
            if result.cautions:
                note("\n".join(result.cautions))
        else:
            show(result.in_full() if in_full else result)

    analyse.__doc__ = analyses.help_text(name)
    return Command(analyse, lambda: analyses.load(name).options_model)


def report_options() -> type["Options"]:
    """Import the options of `report`."""
    from cohortdb.reporting.options import ReportOptions

    return ReportOptions


def report(
    cohorts: Annotated[list[str] | None, Argument(metavar="[COHORT]...", help="All live cohorts by default.")] = None,
    db: Db = None,
    **options: object,
) -> None:
    """Write one offline HTML report. Missing or stale analyses are run first.

    Example: cohortdb report paper -o paper.html
    """
    path = open_db(db).report(cohorts or [], **options)
    if options["files"]:
        from cohortdb.reporting.files import CONTENTS, MISSING_FIGURES

        folder = Path(str(options["files"])).expanduser()
        note(f"{folder / CONTENTS} lists the files for a manuscript.")
        if (folder / MISSING_FIGURES).exists():
            note((folder / MISSING_FIGURES).read_text(encoding="utf-8").strip())
    if options["identified"]:
        note("The report identifies patients. Do not share it.")
    else:
        note("The report shows no patient IDs. Open it in any browser:")
    print(path)
