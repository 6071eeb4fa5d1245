"""The chapters of a report: an overview if there are several cohorts, one for each cohort, and the methods."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from cohortdb import analyses
from cohortdb.cancers import CANCERS
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.criteria import Cancer
from cohortdb.cohorts.rule import Unit
from cohortdb.display import counted, plural
from cohortdb.figures.parts import Chapter, Headline, Section
from cohortdb.file_kinds import MeasuredFrom
from cohortdb.fitting.analysis import Caution, Page
from cohortdb.flags import Flag
from cohortdb.reporting import flow, members, methods
from cohortdb.reporting.gallery import Gallery
from cohortdb.reporting.subjects import Subject

_SERIOUS_CONCERN = 2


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
    names_of_caution = defaultdict(list)
    for subject in subjects:
        for caution in _cautions(subject):
            names_of_caution[caution.general].append(subject.cohort.title)
    if names_of_caution:
        sections.insert(1, Section("Needs attention", "attention", context={"cautions": names_of_caution}))
    return Chapter("Overview", sections)


def _chapter(subject: Subject, page: Page, gallery: Gallery) -> Chapter:
    sections = [_summary(subject)]
    for result in subject.results:
        sections += result.sections(page)
    sections.append(flow.section(subject.cohort, subject.disclosure))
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


def _summary(subject: Subject) -> Section:
    headlines: list[Headline] = []
    findings = []
    for result in subject.results:
        headlines += result.headlines()
        findings += result.findings
    context = {
        "headlines": headlines,
        "stages": subject.disclosure.attrition(),
        "disclosure": subject.disclosure,
        "left_aside": list(subject.cohort.kind.left_aside(subject.cohort)),
        "findings": findings,
        "cautions": list(_cautions(subject)),
    }
    return Section("Summary", "summary", context=context)


def _cautions(subject: Subject) -> Iterator[Caution]:
    """Give the cautions about the cohort as a whole. An analysis that was asked for shows its own in its section."""
    for result in subject.results:
        if result.is_always_run:
            yield from result.cautions
    for name in subject.stale_analyses:
        yield Caution(f"The {name} fit is stale, and could not be repeated. `cohortdb {name}` says why.")
    if subject.cohort.kind.has_patients:
        yield from _disputes(subject.cohort)
        yield from _unreviewed_flags(subject.cohort)


def _disputes(cohort: Cohort) -> Iterator[Caution]:
    n_disputed = sum(Flag.REVIEW_DISPUTED in flags for flags in cohort.candidates["flags"].dropna())
    if n_disputed:
        yield Caution(
            f"The review of {counted(n_disputed, 'tumour')} is disputed. An exclusion stands until it is settled."
        )


def _unreviewed_flags(cohort: Cohort) -> Iterator[Caution]:
    n_flagged = 0
    counts: Counter[str] = Counter()
    for flags in cohort.members.loc[cohort.members["review"].isna(), "flags"]:
        serious = [flag for flag in flags if Flag(flag).concern >= _SERIOUS_CONCERN]
        if serious:
            n_flagged += 1
            counts.update(serious)
    if n_flagged:
        kinds = ", ".join(f"{flag.replace('_', ' ')} ({n})" for flag, n in counts.most_common())
        yield Caution(f"{counted(n_flagged, 'flagged member')} not yet reviewed: {kinds}.")
