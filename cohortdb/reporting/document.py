"""Assembling a report into one HTML file."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from cohortdb import __version__
from cohortdb.analysis import runs
from cohortdb.cohorts import catalogue
from cohortdb.cohorts.cohort import Cohort
from cohortdb.display import Progress, cell_text, no_progress
from cohortdb.errors import CohortDBError, UsageError
from cohortdb.flags import FLAGS
from cohortdb.readers.decisions import FORMAT
from cohortdb.reporting import gallery, sections
from cohortdb.reporting.disclosure import Disclosure
from cohortdb.reporting.parts import Chapter, Figure, Subject
from cohortdb.resources import data_dir
from cohortdb.store import Connection, now, output


def write(
    connection: Connection,
    names: Sequence[str],
    path: Path,
    title: str | None,
    *,
    identified: bool,
    progress: Progress = no_progress,
    only_if_changed: bool = False,
) -> bool:
    """Returns whether the file was written."""
    if path.suffix.casefold() not in (".html", ".htm", ""):
        raise UsageError(f"A report is an HTML file: call it {path.stem}.html. A browser can print it to PDF.")
    subjects = _subjects(connection, names, identified, progress)
    fingerprint = _fingerprint(subjects, title, identified)
    stored = connection.value("SELECT fingerprint FROM written_reports WHERE path = ?", str(path))
    if only_if_changed and stored == fingerprint and path.exists():
        return False
    cards, drawings = gallery.gallery(connection, subjects)
    chapters = sections.chapters(subjects, cards)
    page = (
        _environment()
        .get_template("report.html")
        .render(
            title=title or (f"Cohort {subjects[0].name}" if len(subjects) == 1 else "Tumour sizes"),
            chapters=chapters,
            identified=identified,
            version=__version__,
            written=now(),
            data={
                "figures": {each.name: {"data": each.data, "layout": each.layout} for each in _figures(chapters)},
                "cards": cards,
                "drawings": drawings,
                "flags": {name: flag._asdict() for name, flag in FLAGS.items()},
                "format": FORMAT,
                "written": f"{now().isoformat()}Z",
            },
        )
    )
    with output.replacing(connection, path, private=identified) as file:
        file.write(page.encode(errors="replace"))
    pseudonyms = sorted({card["pseudonym"] for each in cards.values() for card in each})
    if connection.is_writable:
        connection.execute(
            "INSERT OR REPLACE INTO written_reports VALUES (?, ?, ?)", str(path), pseudonyms, fingerprint
        )
    return True


def plotly_figures(connection: Connection, names: Sequence[str]) -> dict[str, Any]:
    from plotly.graph_objects import Figure as PlotlyFigure

    chapters = sections.chapters(_subjects(connection, names, False, no_progress), {})
    return {each.name: PlotlyFigure(list(each.data), each.layout | {"template": "none"}) for each in _figures(chapters)}


def _subjects(connection: Connection, names: Sequence[str], identified: bool, progress: Progress) -> list[Subject]:
    wanted = list(dict.fromkeys(names)) or [name for name in catalogue.names(connection) if "@" not in name]
    if not wanted:
        raise CohortDBError("There is no cohort to report on. `cohortdb cohort define NAME` makes one.")
    cohorts, subjects = [Cohort.load(connection, name) for name in wanted], []
    for number, cohort in enumerate(cohorts):
        progress("Analysing", number, len(cohorts))
        with connection.transaction():
            analysis, remarks = runs.current_analysis(connection, cohort), []
            try:
                growth = runs.current_growth(connection, cohort)
            except CohortDBError:
                growth, remarks = (
                    None,
                    ["The growth fit is stale, and could not be repeated. `cohortdb growth` says why."],
                )
        subjects.append(Subject(analysis, growth, Disclosure.among(cohort, cohorts, identified=identified), remarks))
    progress("Analysing", len(cohorts), len(cohorts))
    return subjects


def _fingerprint(subjects: Sequence[Subject], *settings: object) -> str:
    contents = [
        (
            each.run.run_id,
            each.growth and each.growth.run.run_id,
            each.cohort.definition,
            each.cohort.candidates.to_json(date_format="iso"),
        )
        for each in subjects
    ]
    return hashlib.sha256(repr((__version__, settings, contents)).encode()).hexdigest()


def _figures(chapters: Sequence[Chapter]) -> list[Figure]:
    return [figure for chapter in chapters for section in chapter.sections for figure in section.figures]


def _environment() -> jinja2.Environment:
    from plotly.offline import get_plotlyjs

    folder = data_dir("reports")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals["asset"] = lambda name: Markup(
        get_plotlyjs() if name == "plotly" else (folder / name).read_text("utf-8")
    )
    environment.filters |= {"cell": _cell, "symbols": _symbols}
    return environment


def _symbols(text: str) -> Markup:
    """Escapes the text, and sets the paper's subscripts and exponents."""
    lowered = re.sub(r"\b([kλVσ])_(V|C|m|ellipsoid)\b", r"\1<sub>\2</sub>", str(escape(text)))
    return Markup(re.sub(r"\^(?:\(([\w−]+)\)|([mα]\b|[\d.]+))", r"<sup>\1\2</sup>", lowered))


def _cell(value: object) -> Markup:
    """An interval is set lighter than its estimate."""
    text = f"{value:,}" if isinstance(value, int) else cell_text(value)
    if estimate := re.fullmatch(r"([\d.e+-]+) (\(.+\)|± .+)", text):
        return Markup('{} <span class="spread">{}</span>').format(*estimate.groups())
    return _symbols(text)
