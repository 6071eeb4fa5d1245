"""The methods text, from what was really run, and the record that is needed to run it again."""

from collections.abc import Iterator, Sequence

from cohortdb import analyses
from cohortdb.cohorts.kinds import KINDS
from cohortdb.display import Table, cell_text
from cohortdb.figures.parts import Section
from cohortdb.fitting.analysis import AnyAnalysis
from cohortdb.fitting.run import Run
from cohortdb.reporting.subjects import Subject

_HASH_DIGITS_SHOWN = 12


def section(subjects: Sequence[Subject]) -> Section:
    """Make the report's last section."""
    versions = []
    for result in _results(subjects):
        versions += [f"{name} {number}" for name, number in result.run.versions.items()]
    context = {
        "paragraphs": _paragraphs(subjects),
        "tables": [_definitions(subjects), _runs(subjects)],
        "versions": ", ".join(dict.fromkeys(versions)),
    }
    return Section("Methods", "methods", context=context)


def _results(subjects: Sequence[Subject]) -> Iterator[AnyAnalysis]:
    for subject in subjects:
        yield from subject.results


def _paragraphs(subjects: Sequence[Subject]) -> list[str]:
    """Give one paragraph on how the sizes were measured, and one for each analysis."""
    measuring: list[str] = []
    for kind in KINDS.values():
        cohorts = [subject.cohort for subject in subjects if subject.cohort.kind is kind]
        if cohorts:
            measuring += kind.methods(cohorts)
    paragraphs = [" ".join(measuring)]
    for analysis in analyses.load_all().values():
        results = [result for result in _results(subjects) if type(result) is analysis]
        if results:
            paragraphs.append(" ".join(analysis.methods(results)))
    return [paragraph for paragraph in paragraphs if paragraph]


def _definitions(subjects: Sequence[Subject]) -> Table:
    rows = []
    for subject in subjects:
        cohort = subject.cohort
        labels = [rule.shown(identified=subject.disclosure.identified) for rule in cohort.rules]
        rows.append([cohort.name, ", ".join(cohort.definition.datasets), "; ".join(labels)])
    return Table(["Cohort", "Datasets", "Rules, in order"], rows, "Definitions")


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
