"""Loading the cohorts of a report, each with its current results."""

from collections.abc import Sequence
from dataclasses import dataclass

from cohortdb import analyses
from cohortdb.analyses.describe.details import DescribeDetails
from cohortdb.cohorts import masking
from cohortdb.cohorts.cohort import Cohort
from cohortdb.figures.disclosure import Disclosure
from cohortdb.fitting.analysis import AnyAnalysis
from cohortdb.fitting.run import latest_runs
from cohortdb.fitting.storing import is_current
from cohortdb.reporting import review_text, table_one
from cohortdb.reviews.storing import Questions
from cohortdb.store import Connection


@dataclass(frozen=True)
class Subject:
    """A cohort with its results, and what may be shown of it."""

    cohort: Cohort
    results: Sequence[AnyAnalysis]
    stale_analyses: Sequence[str]
    """Those whose last run is stale, and so is left out."""
    disclosure: Disclosure
    review_sentences: Sequence[str] = ()
    usual_description: DescribeDetails | None = None
    """Table 1, if `describe` has given none."""


def load_subjects(connection: Connection, names: Sequence[str], *, identified: bool) -> list[Subject]:
    """Load these cohorts, with the newest run of each analysis."""
    cohorts = [Cohort.load(connection, name) for name in names]
    if not identified:
        cohorts = [masking.for_others(connection, cohort) for cohort in cohorts]
    questions = list(Questions(connection))
    subjects = []
    for cohort in cohorts:
        results = []
        stale_analyses = []
        for name, analysis in analyses.load_all().items():
            for run in latest_runs(connection, cohort.name, analysis.kind).values():
                if is_current(analysis, run):
                    results.append(analysis(cohort, run))
                elif name not in stale_analyses:
                    stale_analyses.append(name)
        results.sort(key=lambda result: result.role)
        disclosure = Disclosure.among(cohort, cohorts, identified=identified)
        review_sentences = list(review_text.sentences(cohort, questions))
        is_described = any(isinstance(result.details, DescribeDetails) for result in results)
        description = None if is_described else table_one.usual_description(connection, cohort)
        subjects.append(Subject(cohort, results, stale_analyses, disclosure, review_sentences, description))
    return subjects
