"""What all commands share: the database option, progress bars and printing."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cohortdb.display import Note, Result, printable

if TYPE_CHECKING:
    from rich.progress import Progress

    from cohortdb.api import CohortDB

Db = Annotated[
    Path | None,
    typer.Option("--db", envvar="COHORTDB_DB", metavar="PATH", help="The database; cohort.duckdb by default."),
]
Dataset = Annotated[str | None, typer.Option(metavar="NAME", help="The dataset, if the choice is not obvious.")]
Patient = Annotated[str, typer.Argument(metavar="PATIENT", help="A patient's ID or pseudonym.")]
Cohort = Annotated[str, typer.Argument(metavar="COHORT", help="A cohort, or NAME@LABEL for a frozen one.")]


class Bars:
    """Progress on standard error: a bar in a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._task, self._next_time = "", 0.0

    def __call__(self, task: str, done: float, total: float | None) -> None:
        if task != self._task or done == total:  # a task that ends soon is never shown
            self.close()
            self._task, self._next_time = task, time.monotonic() + (0.2 if sys.stderr.isatty() else 2)
        elif time.monotonic() > self._next_time:
            self._next_time = time.monotonic() + (0.05 if sys.stderr.isatty() else 3)
            if sys.stderr.isatty():
                self._draw(printable(task), done, total)
            else:
                print(printable(task), f"{done / total:.0%}" if total else f"{done:,}", sep=": ", file=sys.stderr)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None

    def _draw(self, task: str, done: float, total: float | None) -> None:
        from rich import console, progress

        if not self._bar:
            share = progress.TaskProgressColumn(text_format_no_percentage="{task.completed:,}")
            columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn(), share
            errors = console.Console(stderr=True)
            self._bar = progress.Progress(
                *columns, progress.TimeRemainingColumn(), console=errors, transient=True, redirect_stdout=False
            )
            self._bar.add_task(task, total=total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done)


bars = Bars()


def open_db(path: Path | None) -> "CohortDB":
    from cohortdb.api import CohortDB

    return CohortDB(path, progress=bars)


def note(text: str) -> None:
    bars.close()
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def show(result: Result) -> None:
    """Prints a result, and exits with 1 if part of its work failed."""
    bars.close()
    gap = ""
    for block in result.blocks():
        if isinstance(block, Note):
            note(block)
        else:
            print(gap + printable(str(block)))
            gap = "\n"
    if not result.ok:
        raise typer.Exit(1)
