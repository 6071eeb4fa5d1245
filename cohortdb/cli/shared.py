"""What all commands share: the database option, progress bars and printing."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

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


class _Pace(NamedTuple):
    """How long to wait before showing progress. A task that ends sooner than `first_s` is never shown."""

    first_s: float
    between_s: float


_IN_TERMINAL = _Pace(first_s=0.2, between_s=0.05)
_IN_LOG = _Pace(first_s=2, between_s=3)


class Bars:
    """Progress on standard error: a bar in a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._task = ""
        self._next_time = 0.0

    def __call__(self, task: str, done: float, total: float | None) -> None:
        pace = _IN_TERMINAL if sys.stderr.isatty() else _IN_LOG
        if task != self._task or done == total:
            self.close()
            self._task = task
            self._next_time = time.monotonic() + pace.first_s
        elif time.monotonic() > self._next_time:
            self._next_time = time.monotonic() + pace.between_s
            if pace is _IN_TERMINAL:
                self._draw(printable(task), done, total)
            else:
                amount = f"{done / total:.0%}" if total else f"{done:,}"
                print(f"{printable(task)}: {amount}", file=sys.stderr)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None

    def _draw(self, task: str, done: float, total: float | None) -> None:
        from rich import console, progress

        if not self._bar:
            self._bar = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(text_format_no_percentage="{task.completed:,}"),
                progress.TimeRemainingColumn(),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bar.add_task(task, total=total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done)


bars = Bars()


def open_db(path: Path | None) -> "CohortDB":
    """Give the database of --db, with progress bars."""
    from cohortdb.api import CohortDB

    return CohortDB(path, progress=bars)


def note(text: str) -> None:
    """Print a remark on standard error, apart from the result."""
    bars.close()
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def show(result: Result) -> None:
    """Print a result, and exit with 1 if part of its work failed."""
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
