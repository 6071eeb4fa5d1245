"""The options of `report`."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from cohortdb.errors import UsageError
from cohortdb.options import Option, Options


def _check_ending(path: Path) -> Path:
    if path.suffix.casefold() not in (".html", ".htm", ""):
        raise UsageError(f"A report is an HTML file: call it {path.stem}.html. A browser can print it to PDF.")
    return path


class ReportOptions(Options):
    """Where a report goes, and what it shows."""

    output: Annotated[Path, AfterValidator(_check_ending), Option("Where to write the report.", "FILE", short="-o")] = (
        Path("report.html")
    )
    files: Annotated[Path | None, Option("Also write its figures, tables, methods and data as files.", "DIR")] = None
    identified: Annotated[bool, Option("Show IDs, names of structures, dates and paths.")] = False
    title: Annotated[str | None, Option("The report's heading.", "TEXT")] = None
