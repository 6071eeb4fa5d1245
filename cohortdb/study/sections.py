"""The tables of a study file. Their keys are the options of the commands."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

from cohortdb import analyses
from cohortdb.errors import CohortDBError, OptionError, UsageError
from cohortdb.ingest.options import IngestOptions
from cohortdb.options import Option, Options, Several
from cohortdb.readers.sheets import read_text
from cohortdb.readers.source import Source
from cohortdb.reporting.options import ReportOptions
from cohortdb.spelling import FrontEnd, speaking_to, study_key

Table = Mapping[str, Any]


class Heading(Options):
    """The keys at the top of the file."""

    title: Annotated[str | None, Option("The heading of the study's reports.")] = None
    database: Annotated[str, Option("The database, relative to the file.")] = "cohort.duckdb"


class SourceSection(IngestOptions):
    """One `[[source]]` table."""

    path: Annotated[Several, Option("Files, folders and zips.")]


class ReportSection(ReportOptions):
    """One `[[report]]` table."""

    cohorts: Annotated[Several, Option("By default, all the cohorts that the file defines.")] = ()


@dataclass(frozen=True)
class StudyFile:
    """A study file's TOML, not yet checked."""

    path: Path
    content: Table

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the file, and refuse it if it is not TOML."""
        try:
            text = re.sub(r"\r\n?", "\n", read_text(Source.at(path)))
            return cls(path, tomllib.loads(text))
        except OSError as error:
            raise CohortDBError(f"Cannot read {path}: {error.strerror}.") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            advice = "Use plain spaces and straight quotes, and put a Windows path in single quotes: 'C:\\exports'."
            raise CohortDBError(f"{path} is not valid TOML: {error}. {advice}") from None

    def heading(self) -> Heading:
        """Give the keys at the top. Any key that is neither one of those nor a table's name is refused."""
        table_names = ["source", "names", "cohort", *analyses.names(), "report"]
        with at(self.path, ""):
            for key in self.content:
                if key not in table_names and key not in Heading.options():
                    raise OptionError.unknown(key, [*Heading.options(), *table_names])
            return Heading.parse({key: value for key, value in self.content.items() if key not in table_names})

    def numbered_tables(self, name: str) -> dict[str, Table]:
        """Give the tables that are written `[[name]]`, by their place, such as "source 2"."""
        tables = self.content.get(name, [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            with at(self.path, name):
                raise UsageError(f"Write [[{name}]], with double brackets.")
        return {f"{name} {number}": table for number, table in enumerate(tables, 1)}

    def named_tables(self, name: str) -> dict[str, Table]:
        """Give the tables that are written `[name.NAME]`, by their NAME."""
        tables = self.content.get(name, {})
        mistake = UsageError(f"Write it as a table with a name: [{name}.NAME].")
        if not isinstance(tables, dict):
            with at(self.path, name):
                raise mistake
        for key, table in tables.items():
            if not isinstance(table, dict):
                with at(self.path, f"{name}.{key}"):
                    raise mistake
        return tables

    def repeatable_tables(self, name: str) -> list[tuple[str, Table]]:
        """Give the tables that are written `[name.NAME]`, or `[[name.NAME]]` to repeat one, each with its NAME."""
        given = self.content.get(name)
        if not isinstance(given, dict):
            return list(self.named_tables(name).items())
        tables: list[tuple[str, Table]] = []
        for key, value in given.items():
            for table in value if isinstance(value, list) else [value]:
                tables += replace(self, content={name: {key: table}}).named_tables(name).items()
        return tables

    def beside(self, name: str | Path) -> Path:
        """Give the absolute path of something that the file names."""
        return (self.path.parent / Path(name).expanduser()).resolve()


@contextmanager
def at(path: Path, place: str) -> Iterator[None]:
    """Name the file and the place in any error, and spell its options as a study file's keys."""
    try:
        with speaking_to(FrontEnd.STUDY_FILE):
            yield
    except OptionError as error:
        key = ".".join(filter(None, [place, study_key(error.keyword)]))
        raise CohortDBError(f"{path}: {key}: {error.problem}") from None
    except CohortDBError as error:
        raise CohortDBError(f"{path}: {place}: {error}") from None
