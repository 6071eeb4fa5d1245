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
Dataset = Annotated[str | None, typer.Option(metavar="NAME", help="The dataset, if there are several.")]
Patient = Annotated[str, typer.Argument(metavar="PATIENT", help="A patient's ID or pseudonym.")]
Cohort = Annotated[str, typer.Argument(metavar="COHORT", help="A cohort, or NAME@LABEL for a frozen one.")]


class _Pace(NamedTuple):
    """How long to wait before progress is first shown, and between updates. A quick task is never shown."""

    first_s: float
    between_s: float


_IN_TERMINAL = _Pace(first_s=0.2, between_s=0.05)
_IN_LOG = _Pace(first_s=2, between_s=3)


def _pace() -> _Pace:
    return _IN_TERMINAL if sys.stderr.isatty() else _IN_LOG


class Bars:
    """Progress on standard error: a bar in a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._task = ""
        self._next_update_s = 0.0

    def __call__(self, task: str, done: float, total: float | None) -> None:
        """Show that `done` of a task's `total` is done. The total is None if it is unknown."""
        is_new_task = task != self._task
        is_finished = done == total
        if is_new_task or is_finished:
            self.close()
            self._task = task
            self._next_update_s = time.monotonic() + _pace().first_s
        elif time.monotonic() > self._next_update_s:
            pace = _pace()
            self._next_update_s = time.monotonic() + pace.between_s
            if pace is _IN_TERMINAL:
                self._draw(printable(task), done, total)
            else:
                amount = f"{done / total:.0%}" if total else f"{done:,}"
                print(f"{printable(task)}: {amount}", file=sys.stderr)

    def close(self) -> None:
        """Take the bar off the screen, so that text can be printed."""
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
    """Open the database that --db names, with progress bars."""
    from cohortdb.api import CohortDB

    return CohortDB(path, progress=bars)


def note(text: str) -> None:
    """Print a remark on standard error, so that it stays out of a result that is sent to a file."""
    bars.close()
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def show(result: Result) -> None:
    """Print a result, and exit with 1 if part of its work failed."""
    bars.close()
    is_first = True
    for block in result.blocks():
        if isinstance(block, Note):
            note(block)
            continue
        if not is_first:
            print()
        print(printable(str(block)))
        is_first = False
    if not result.ok:
        raise typer.Exit(1)
