"""A report's first screen: who is in the study, how large their tumours are, what differs, and what needs attention."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cohortdb.cohorts.cohort import Cohort
from cohortdb.display import counted
from cohortdb.figures.parts import Headline, Section
from cohortdb.fitting.analysis import AnyAnalysis, Caution
from cohortdb.flags import Flag
from cohortdb.reporting.subjects import Subject

_SERIOUS_CONCERN = 2


@dataclass(frozen=True)
class Answer:
    """What one analysis found, and the way to its section."""

    cohort_title: str
    text: str
    anchor: str
    n_cautions: int


def anchor_of(subject: Subject, result: AnyAnalysis) -> str:
    """Give the address of a result's first section."""
    return f"{subject.cohort.name}-{result.kind}-{subject.results.index(result)}"


def of_cohort(subject: Subject, *, is_alone: bool) -> Section:
    """Make the section that opens a cohort's chapter. Among several, its answers and cautions are in the overview."""
    headlines: list[Headline] = []
    remarks = []
    for result in subject.results:
        headlines += result.headlines()
        if result.is_always_run:
            remarks += result.answers
    context = {
        "headlines": headlines,
        "remarks": remarks,
        "stages": subject.disclosure.attrition(),
        "disclosure": subject.disclosure,
        "left_aside": list(subject.cohort.kind.left_aside(subject.cohort)),
        "answers": list(_answers(subject)),
        "cautions": list(_cautions(subject)),
        "is_alone": is_alone,
    }
    return Section("Summary", "summary", context=context)


def of_study(subjects: Sequence[Subject]) -> list[Section]:
    """Make the section with the answers and cautions of several cohorts. The list is empty if there are none."""
    answers: list[Answer] = []
    titles_of_caution = defaultdict(list)
    for subject in subjects:
        answers += _answers(subject)
        for caution in _cautions(subject):
            titles_of_caution[caution].append(subject.cohort.title)
    if not answers and not titles_of_caution:
        return []
    context = {"answers": answers, "cautions": titles_of_caution}
    return [Section("Findings", "findings", context=context, anchor="findings")]


def as_text(subject: Subject) -> str:
    """Write a cohort's answers, each with its cautions, as plain text."""
    lines = [subject.cohort.title.upper()]
    for result in subject.results:
        lines += result.answers
        lines += [f"  Caution: {caution}" for caution in result.cautions]
    lines += [f"  Caution: {caution}" for caution in _cautions(subject)]
    return "\n".join(dict.fromkeys(lines))


def _answers(subject: Subject) -> Iterator[Answer]:
    for result in subject.results:
        if result.answers and not result.is_always_run:
            text = " ".join(result.answers)
            n_cautions = len(set(result.cautions) - set(_cautions(subject)))
            yield Answer(subject.cohort.title, text, anchor_of(subject, result), n_cautions)


def _cautions(subject: Subject) -> Iterator[Caution]:
    """Give the cautions about the cohort as a whole. Those about one result are in its section."""
    for result in subject.results:
        yield from result.cohort_cautions
    for name in subject.stale_analyses:
        yield Caution(f"The {name} fit is stale, and could not be repeated. `cohortdb {name}` says why.")
    if subject.cohort.kind.has_patients:
        yield from _disputes(subject.cohort)
        yield from _unreviewed_flags(subject.cohort)


def _disputes(cohort: Cohort) -> Iterator[Caution]:
    n_disputed = sum(Flag.REVIEW_DISPUTED in flags for flags in cohort.candidates["flags"].dropna())
    if n_disputed:
        yield Caution(
            f"The review of {counted(n_disputed, 'tumour')} is disputed. An exclusion applies until the dispute is "
            "settled."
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
