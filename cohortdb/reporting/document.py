"""Assembling a report into one HTML file."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cohortdb import __version__
from cohortdb.figures.parts import Chapter, Figure, Json
from cohortdb.flags import Flag
from cohortdb.reporting import markup
from cohortdb.reporting.chapters import chapters
from cohortdb.reporting.decisions import review_state
from cohortdb.reporting.gallery import Gallery
from cohortdb.reporting.options import ReportOptions
from cohortdb.reporting.subjects import Subject, load_subjects
from cohortdb.reporting.table_files import table_files
from cohortdb.store import Connection, now, output, written_reports
from cohortdb.store.models import WrittenReport

if TYPE_CHECKING:
    import plotly.graph_objects

_HASHES_OF_OUTLINES = """
    SELECT DISTINCT inputs_hash FROM lesion_outlines WHERE pseudonym IN (SELECT unnest(?::VARCHAR[])) ORDER BY 1
"""


def write(
    connection: Connection, names: Sequence[str], options: ReportOptions, *, only_if_changed: bool = False
) -> WrittenReport | None:
    """Write the report of cohorts whose fits are current. Gives its record, or None if it was left as it is."""
    path = options.output
    subjects = load_subjects(connection, names, identified=options.identified)
    with_patients = [subject.cohort for subject in subjects if subject.cohort.kind.has_patients]
    pseudonyms = [name for cohort in with_patients for name in cohort.candidates["pseudonym"]]
    review = review_state(connection, pseudonyms)
    fingerprint = _fingerprint(subjects, options, review, connection.column(_HASHES_OF_OUTLINES, pseudonyms))
    earlier = written_reports.every_report(connection).get(str(path))
    if only_if_changed and earlier and earlier.fingerprint == fingerprint and path.exists():
        return None
    gallery = Gallery.load(connection, [subject.cohort for subject in subjects], identified=options.identified)
    page = _render(subjects, gallery, options, review)
    with output.replacing(connection, path, private=options.identified) as file:
        file.write(page.encode(errors="replace"))
    return WrittenReport(path=str(path), pseudonyms=gallery.pseudonyms, fingerprint=fingerprint)


def plotly_figures(connection: Connection, names: Sequence[str]) -> dict[str, "plotly.graph_objects.Figure"]:
    """Give the figures that a report of these cohorts would have, by name."""
    import plotly.graph_objects

    figures = _figures(chapters(load_subjects(connection, names, identified=False), Gallery()))
    return {
        figure.name: plotly.graph_objects.Figure(list(figure.data), figure.layout | {"template": "none"})
        for figure in figures
    }


def _render(subjects: Sequence[Subject], gallery: Gallery, options: ReportOptions, review: Json) -> str:
    all_chapters = chapters(subjects, gallery)
    data_for_scripts = {
        "figures": {figure.name: {"data": figure.data, "layout": figure.layout} for figure in _figures(all_chapters)},
        "cards": gallery.cards,
        "drawings": gallery.drawings,
        "flags": {flag: {"concern": flag.concern, "meaning": flag.meaning} for flag in Flag},
        "review": review,
    }
    files = table_files(all_chapters)
    data_for_scripts["tables"] = {file.name: file.text for file in files}
    file_names = {id(file.table): file.name for file in files}
    template = markup.environment(file_name_of=lambda table: file_names[id(table)]).get_template("report.html")
    return template.render(
        title=options.title or _usual_title(subjects),
        chapters=all_chapters,
        identified=options.identified,
        version=__version__,
        written=now(),
        data=data_for_scripts,
    )


def _usual_title(subjects: Sequence[Subject]) -> str:
    if len(subjects) > 1:
        return "Tumour sizes"
    cohort = subjects[0].cohort
    return f"Cohort {cohort.name}" if cohort.title == cohort.name else cohort.title


def _fingerprint(subjects: Sequence[Subject], options: ReportOptions, *other_contents: object) -> str:
    """Hash all that a report shows, so that a study can tell whether to write it again."""
    contents: list[object] = [__version__, options.title, options.identified, options.files, *other_contents]
    for subject in subjects:
        contents.append([result.run.run_id for result in subject.results])
        contents.append(subject.usual_description)
        contents.append(subject.cohort.definition.to_json())
        contents.append(subject.cohort.candidates.to_json(date_format="iso"))
    return hashlib.sha256(repr(contents).encode()).hexdigest()


def _figures(all_chapters: Sequence[Chapter]) -> list[Figure]:
    figures: list[Figure] = []
    for chapter in all_chapters:
        for section in chapter.sections:
            figures += section.figures
    return figures
