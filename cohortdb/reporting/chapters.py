"""The chapters of a report: an overview if there are several cohorts, one for each cohort, and the methods."""

from collections.abc import Sequence
from dataclasses import replace

from cohortdb import analyses
from cohortdb.cancers import CANCERS
from cohortdb.cohorts.criteria import Cancer
from cohortdb.cohorts.rule import Unit
from cohortdb.display import counted, plural
from cohortdb.figures.parts import Chapter, Section
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.fitting.analysis import Page
from cohortdb.reporting import flow, members, methods, summaries, table_one
from cohortdb.reporting.gallery import Gallery
from cohortdb.reporting.subjects import Subject


def chapters(subjects: Sequence[Subject], gallery: Gallery) -> list[Chapter]:
    """Put the whole report together."""
    is_alone = len(subjects) == 1
    results = [result for subject in subjects for result in subject.results]
    pages = [
        Page(subject.cohort, subject.results, subject.disclosure, is_alone, gallery.drawings, results)
        for subject in subjects
    ]
    all_chapters = []
    if not is_alone:
        all_chapters.append(_overview(subjects, pages))
    for subject, page in zip(subjects, pages, strict=True):
        all_chapters.append(_chapter(subject, page, gallery))
    all_chapters.append(Chapter("Methods and provenance", [methods.section(subjects)]))
    return all_chapters


def _overview(subjects: Sequence[Subject], pages: Sequence[Page]) -> Chapter:
    sections: list[Section] = []
    for analysis in analyses.load_all().values():
        with_result = [page for page in pages if analysis in map(type, page.results)]
        if with_result:
            sections += analysis.overview(with_result)
    sections[1:1] = summaries.of_study(subjects)  # beneath the table of cohorts
    return Chapter("Overview", sections)


def _chapter(subject: Subject, page: Page, gallery: Gallery) -> Chapter:
    sections = [summaries.of_cohort(subject, is_alone=page.is_alone)]
    sections += table_one.section(subject.usual_description, subject.disclosure)
    for result in subject.results:
        of_result = list(result.sections(page))
        if of_result:
            of_result[0] = replace(of_result[0], anchor=summaries.anchor_of(subject, result))
        sections += of_result
    sections.append(replace(flow.section(subject.cohort, subject.disclosure), is_folded=True))
    cards = gallery.cards.get(subject.cohort.name)
    if cards:
        sections.append(members.review_section(subject.cohort, cards))
        sections.append(members.table_section(subject.cohort, identified=subject.disclosure.identified))
    return Chapter(subject.cohort.title, sections, _subtitle(subject), subject.cohort.name)


def _subtitle(subject: Subject) -> str:
    cohort = subject.cohort
    has_tables = MeasuredFrom.TABLE in cohort.measured_from
    noun = plural(cohort.n_members, "measured tumour" if has_tables else cohort.kind.member_noun)
    if cohort.unit is Unit.TOTAL:
        noun = f"{plural(cohort.n_members, 'patient')}, each with the total of their lesions,"
    text = f"{subject.disclosure.members_text.capitalize()} {noun} from {', '.join(cohort.definition.datasets)}"
    if cohort.unit is Unit.LESION:
        text += f", in {counted(cohort.n_patients, 'patient')}"
    cancer = cohort.definition[Cancer].cancer
    if cancer:
        text += f": {CANCERS[cancer].title}"
    return text
