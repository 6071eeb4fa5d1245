"""The methods text, from what was really run, and the record that is needed to run it again."""

from collections.abc import Iterator, Sequence

from cohortdb import __version__, analyses, literature
from cohortdb.cohorts.conditions import MASK
from cohortdb.cohorts.kinds import KINDS
from cohortdb.cohorts.rule import Unit
from cohortdb.display import Table, cell_text
from cohortdb.figures.parts import Section
from cohortdb.fitting.analysis import AnyAnalysis
from cohortdb.fitting.run import Run
from cohortdb.reporting.subjects import Subject

_HASH_DIGITS_SHOWN = 12
_MEMBERS = {Unit.PATIENT: "A patient's tumour", Unit.LESION: "A lesion", Unit.TOTAL: "A patient's total"}


def section(subjects: Sequence[Subject]) -> Section:
    """Make the report's last section."""
    versions = []
    for result in _results(subjects):
        versions += [f"{name} {number}" for name, number in result.run.versions.items()]
    context = {
        "paragraphs": paragraphs(subjects),
        "references": references(subjects),
        "how_to_cite": how_to_cite(),
        "tables": [_definitions(subjects), _runs(subjects)],
        "versions": ", ".join(dict.fromkeys(versions)),
    }
    return Section("Methods", "methods", context=context)


def paragraphs(subjects: Sequence[Subject]) -> list[str]:
    """Give the methods text. Its numbers in brackets are those of `references`."""
    return literature.numbered(_paragraphs(subjects))


def references(subjects: Sequence[Subject]) -> list[str]:
    """List the works that the methods text cites. The first is its [1]."""
    return [work.value for work in literature.cited(_paragraphs(subjects))]


def how_to_cite() -> str:
    """Say how a manuscript names the program."""
    return (
        f'Name the program with its version: "Sizes were analysed with cohortdb, version {__version__}." '
        "For the methods themselves, cite the numbered references."
    )


def _results(subjects: Sequence[Subject]) -> Iterator[AnyAnalysis]:
    for subject in subjects:
        yield from subject.results


def _paragraphs(subjects: Sequence[Subject]) -> list[str]:
    """Give one paragraph on how the sizes were measured, one on the review, and one for each analysis."""
    measuring: list[str] = []
    for kind in KINDS.values():
        cohorts = [subject.cohort for subject in subjects if subject.cohort.kind is kind]
        if cohorts:
            measuring += kind.methods(cohorts)
    review = [sentence for subject in subjects for sentence in subject.review_sentences]
    texts = [" ".join(measuring), " ".join(review)]
    for analysis in analyses.load_all().values():
        results = [result for result in _results(subjects) if type(result) is analysis]
        if results:
            texts.append(" ".join(analysis.methods(results)))
    return [text for text in texts if text]


def _definitions(subjects: Sequence[Subject]) -> Table:
    rows = []
    for subject in subjects:
        cohort = subject.cohort
        labels = [rule.shown(identified=subject.disclosure.identified) for rule in cohort.rules]
        member = _MEMBERS[cohort.unit] if cohort.kind.has_patients else "A case"
        rows.append([cohort.name, ", ".join(cohort.definition.datasets), member, "; ".join(labels)])
    title = "Definitions"
    if any(MASK in rules for *_, rules in rows):
        title += f" ({MASK} masks a value that could identify someone; masked rules that differ have different letters)"
    return Table(["Cohort", "Datasets", "One member is", "Rules, in order"], rows, title)


def _runs(subjects: Sequence[Subject]) -> Table:
    rows = []
    for subject in subjects:
        members_hash = subject.cohort.members_hash[:_HASH_DIGITS_SHOWN]
        for result in subject.results:
            run = result.run
            rows.append([subject.cohort.name, result.kind, run.run_id, _options_text(run), run.seed, members_hash])
    return Table(["Cohort", "Analysis", "Run", "Options", "Seed", "Hash of members"], rows, "Runs")


def _options_text(run: Run) -> str:
    texts = []
    for name, value in run.stored_options.items():
        if cell_text(value) and value is not False and name != "seed":
            texts.append(f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {cell_text(value)}")
    return ", ".join(texts) or "defaults"
