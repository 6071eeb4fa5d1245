"""A report's tables as CSV files. The page's buttons and `--files` give the very same ones."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from cohortdb.display import Numbers, Table
from cohortdb.figures.cells import as_numbers, number_text
from cohortdb.figures.parts import Chapter, Section
from cohortdb.store.formats import csv_cell

_BYTE_ORDER_MARK = "\ufeff"  # tells Excel that the file is UTF-8
_LONGEST_NAME = 90


@dataclass(frozen=True)
class TableFile:
    """A table, with the section that it stands in and the name of its file."""

    name: str
    table: Table
    chapter: Chapter
    section: Section

    @property
    def text(self) -> str:
        return csv_text(self.table)


def table_files(chapters: Sequence[Chapter]) -> list[TableFile]:
    """List every table of a report. Each file's name starts with its cohort's."""
    files: dict[str, TableFile] = {}
    for chapter in chapters:
        for section in chapter.sections:
            tables = {id(table): table for table in _tables(section.context.values())}  # a folded one is listed twice
            for table in tables.values():
                title = re.split(r" \(|[,.] ", table.title)[0]
                words = dict.fromkeys([chapter.cohort or chapter.title, section.title, title])
                name = unused_name(" ".join(words), ".csv", files)
                files[name] = TableFile(name, table, chapter, section)
    return list(files.values())


def unused_name(words: str, ending: str, used: Iterable[str]) -> str:
    """Make a file name from the letters and digits of some words, in lower case. Number it if it is taken."""
    stem = re.sub(r"[\W_]+", "_", words.casefold()).strip("_")
    if len(stem) > _LONGEST_NAME:
        stem = stem[:_LONGEST_NAME].rsplit("_", 1)[0]
    taken = set(used)
    name = f"{stem}{ending}"
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}{ending}"
    return name


def csv_text(table: Table) -> str:
    """Write a table with every number in a column of its own. Words among numbers go into a column of remarks."""
    columns: list[list[object]] = []
    for position, heading in enumerate(table.columns):
        columns += _columns(heading, [as_numbers(row[position]) for row in table.rows])
    file = io.StringIO(_BYTE_ORDER_MARK)
    file.seek(len(_BYTE_ORDER_MARK))
    csv.writer(file).writerows(zip(*columns, strict=True))
    return file.getvalue()


def _columns(heading: str, cells: Sequence[Numbers]) -> Iterator[list[object]]:
    """Split one column of a table. Each new column starts with its heading."""
    parts = dict.fromkeys(part for cell in cells for part, number in cell.parts.items() if number is not None)
    for part in parts:
        numbers = [cell.parts.get(part) for cell in cells]
        yield [_heading(heading, part), *("" if number is None else number_text(number) for number in numbers)]
    if not parts or any(cell.remark for cell in cells):
        yield [_heading(heading, "remark" if parts else ""), *(csv_cell(cell.remark) for cell in cells)]


def _heading(heading: str, part: str) -> object:
    return csv_cell(", ".join(filter(None, [heading, part])))


def _tables(values: Iterable[object]) -> Iterator[Table]:
    for value in values:
        if isinstance(value, Table):
            yield value
        elif isinstance(value, list):
            yield from _tables(value)
