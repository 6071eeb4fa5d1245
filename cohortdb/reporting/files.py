"""A report's parts as files for a manuscript. They never identify patients, whatever the page does."""

import csv
import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from cohortdb.display import Table
from cohortdb.errors import CohortDBError
from cohortdb.figures.cells import caption
from cohortdb.figures.parts import Chapter, Figure, Section
from cohortdb.reporting import markup, methods, summaries, supplement
from cohortdb.reporting.chapters import chapters
from cohortdb.reporting.figure_files import FiguresUnavailable, figure_files
from cohortdb.reporting.flow import flow_diagram
from cohortdb.reporting.gallery import Gallery
from cohortdb.reporting.subjects import Subject, load_subjects
from cohortdb.reporting.table_files import csv_text, table_files, unused_name
from cohortdb.store import Connection, output

CONTENTS = "contents.csv"
MISSING_FIGURES = "figures_missing.txt"
_CONTENTS_COLUMNS = ("File written by cohortdb", "Title", "Caption", "Checksum")


@dataclass(frozen=True)
class _File:
    content: bytes
    title: str
    caption: str = ""


@dataclass
class Manuscript:
    """The files, by their names. Make it with `load`, then call `draw_figures`, and then `write`."""

    files: dict[str, _File] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    pseudonyms: set[str] = field(default_factory=set)

    @classmethod
    def load(cls, connection: Connection, names: Sequence[str]) -> Self:
        """Make all the files but the figures, from cohorts whose fits are current."""
        manuscript = cls()
        subjects = load_subjects(connection, names, identified=False)
        all_chapters = chapters(subjects, Gallery())
        for subject in subjects:
            svg = flow_diagram(subject.cohort, subject.disclosure)
            manuscript._add(f"{subject.cohort.name} flow diagram", ".svg", svg, f"Who is in {subject.cohort.title}")
        manuscript._add_tables(all_chapters)
        manuscript._add_methods(subjects)
        manuscript._add_findings(subjects)
        manuscript._add_supplement(connection, subjects)
        for chapter in all_chapters:
            for section in chapter.sections:
                manuscript.figures += _with_whole_captions(section)
        return manuscript

    def draw_figures(self) -> None:
        """Add the figures, or a file that says how to get them. This is slow, and needs no database."""
        figure_named = {figure.name: figure for figure in self.figures}
        try:
            for name, content in figure_files(list(figure_named.values())):
                figure_name, dot, ending = name.rpartition(".")
                figure = figure_named[figure_name]
                file_name = unused_name(figure_name, dot + ending, self.files)
                self.files[file_name] = _File(content, figure.title, figure.caption)
        except FiguresUnavailable as error:
            self.files[MISSING_FIGURES] = _File(f"{error}\n".encode(), "Why there are no figures")

    def write(self, connection: Connection, folder: Path) -> None:
        """Write the files, and delete those that an earlier run wrote there and this one does not."""
        earlier = _earlier_files(folder)
        for name, file in self.files.items():
            if name not in earlier and _checksum_of(folder / name) != _checksum(file.content):
                _refuse_to_overwrite(folder / name)
        # The old files go first and the contents come next, so a run that is stopped leaves no file that looks edited.
        for name in earlier:
            output.remove(connection, folder / name)
        rows = [[name, file.title, file.caption, _checksum(file.content)] for name, file in sorted(self.files.items())]
        contents = _File(csv_text(Table(_CONTENTS_COLUMNS, rows)).encode(), "")
        for name, file in {CONTENTS: contents, **self.files}.items():
            with output.replacing(connection, folder / name, private=False) as opened:
                opened.write(file.content)

    def _add(self, words: str, ending: str, text: str, title: str) -> str:
        name = unused_name(words, ending, self.files)
        self.files[name] = _File(text.encode(errors="replace"), title)
        return name

    def _add_tables(self, all_chapters: Sequence[Chapter]) -> None:
        files = table_files(all_chapters)
        for file in files:
            title = f"{file.chapter.title}: {file.section.title}"
            self.files[file.name] = _File(file.text.encode(errors="replace"), title, caption(file.table))
        page = markup.environment().get_template("tables.html").render(files=files)
        self._add("tables", ".html", page, "Every table as it is printed, to copy into a word processor")

    def _add_methods(self, subjects: Sequence[Subject]) -> None:
        references = [f"[{number}] {text}" for number, text in enumerate(methods.references(subjects), 1)]
        parts = ["METHODS", *methods.paragraphs(subjects), "REFERENCES", "\n".join(references)]
        text = "\n\n".join([*parts, "HOW TO CITE", methods.how_to_cite()])
        self._add("methods", ".txt", f"{text}\n", "The methods, with references and how to cite")

    def _add_findings(self, subjects: Sequence[Subject]) -> None:
        text = "\n\n".join(map(summaries.as_text, subjects))
        self._add("findings", ".txt", f"{text}\n", "The main results, and the cautions that belong to them")

    def _add_supplement(self, connection: Connection, subjects: Sequence[Subject]) -> None:
        data_of_file = {}
        for subject in subjects:
            for data in supplement.data_tables(connection, subject):
                data_of_file[self._add(data.name, ".csv", csv_text(data.table), data.table.title)] = data
                self.pseudonyms.update(subject.cohort.members["pseudonym"])
        if data_of_file:
            dictionary = supplement.dictionary(data_of_file)
            self._add("data dictionary", ".csv", csv_text(dictionary), dictionary.title)


def _with_whole_captions(section: Section) -> list[Figure]:
    """Add to each caption what the section says of all its figures, such as the meaning of the bars."""
    lead = section.context.get("lead", "")
    return [replace(figure, caption=f"{figure.caption} {lead}".strip()) for figure in section.figures]


def _earlier_files(folder: Path) -> set[str]:
    """List the files that an earlier run wrote into the folder, and that nobody has edited since."""
    path = folder / CONTENTS
    if not path.is_file():
        return set()
    rows = csv.reader(io.StringIO(path.read_text("utf-8-sig", errors="replace")))
    if tuple(next(rows, ())) != _CONTENTS_COLUMNS:
        _refuse_to_overwrite(path)
    checksum_of_name = {Path(row[0]).name: row[-1] for row in rows if row}
    return {name for name, checksum in checksum_of_name.items() if _checksum_of(folder / name) == checksum}


def _checksum(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _checksum_of(path: Path) -> str | None:
    if not path.is_file():
        return None
    return _checksum(path.read_bytes())


def _refuse_to_overwrite(path: Path) -> None:
    if path.exists():
        raise CohortDBError(
            f"{path} was edited, or was not written by cohortdb. It would be overwritten, so move it or choose "
            "another folder."
        )
