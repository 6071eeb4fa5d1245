"""Assembling a report into one HTML file."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from cohortdb import __version__
from cohortdb.analysis import record, runs
from cohortdb.analysis.results import Growth
from cohortdb.cohorts.cohort import Cohort
from cohortdb.display import cell_text
from cohortdb.errors import UsageError
from cohortdb.flags import FLAGS
from cohortdb.readers.decisions import FORMAT
from cohortdb.reporting import gallery, sections
from cohortdb.reporting.disclosure import Disclosure
from cohortdb.reporting.parts import Chapter, Figure, Subject
from cohortdb.resources import data_dir
from cohortdb.store import Connection, now, output, written_reports
from cohortdb.store.models import WrittenReport


def check_path(path: Path) -> None:
    if path.suffix.casefold() not in (".html", ".htm", ""):
        raise UsageError(f"A report is an HTML file: call it {path.stem}.html. A browser can print it to PDF.")


def write(
    connection: Connection,
    names: Sequence[str],
    path: Path,
    title: str | None,
    *,
    identified: bool,
    only_if_changed: bool = False,
) -> WrittenReport | None:
    """Write the report of cohorts whose fits are current. Gives its record, or None if it was left as it is."""
    subjects = _subjects(connection, names, identified)
    fingerprint = _fingerprint(subjects, title, identified)
    earlier = written_reports.every_report(connection).get(str(path))
    if only_if_changed and earlier and earlier.fingerprint == fingerprint and path.exists():
        return None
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
    return WrittenReport(path=str(path), pseudonyms=pseudonyms, fingerprint=fingerprint)


def plotly_figures(connection: Connection, names: Sequence[str]) -> dict[str, Any]:
    from plotly.graph_objects import Figure as PlotlyFigure

    chapters = sections.chapters(_subjects(connection, names, False), {})
    return {each.name: PlotlyFigure(list(each.data), each.layout | {"template": "none"}) for each in _figures(chapters)}


def _subjects(connection: Connection, names: Sequence[str], identified: bool) -> list[Subject]:
    cohorts = [Cohort.load(connection, name) for name in names]
    subjects = []
    for cohort in cohorts:
        run = record.latest(connection, cohort.name, "growth")
        growth = Growth(cohort, run) if run and not run.is_stale else None
        remarks = []
        if run and run.is_stale:
            remarks.append("The growth fit is stale, and could not be repeated. `cohortdb growth` says why.")
        disclosure = Disclosure.among(cohort, cohorts, identified=identified)
        subjects.append(Subject(runs.current_analysis(connection, cohort), growth, disclosure, remarks))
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
