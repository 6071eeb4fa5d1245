"""The methods sentences about a cohort's review: how much was reviewed, by how many, and what became of disputes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.cohort import Cohort
from cohortdb.display import counted
from cohortdb.flags import Flag
from cohortdb.readers.decisions import Verdict
from cohortdb.reviews.questions import Question, id_of


def sentences(cohort: Cohort, every_question: Sequence[Question]) -> Iterator[str]:
    """Describe the review of a cohort's candidates. No reviewer is named."""
    if not cohort.kind.has_patients:
        return
    tumours = cohort.candidates[cohort.candidates["structure_id"].notna()]
    n_reviewed = int(tumours["review"].count())
    if n_reviewed:
        n_excluded = int((tumours["review"] == Verdict.EXCLUDE.value).sum())
        yield (
            f"In {cohort.title}, reviewers assessed {n_reviewed:,} of {counted(len(tumours), 'tumour')}, and excluded "
            f"{n_excluded or 'none'}."
        )
    questions = _questions_about(cohort, every_question)
    yield from _reviewers(cohort, questions)
    n_settled = sum(map(_was_settled, questions))
    if n_settled:
        yield f"A final decision settled {counted(n_settled, 'disagreement')} between reviewers."
    n_disputed = sum(Flag.REVIEW_DISPUTED in flags for flags in tumours["flags"])
    if n_disputed:
        yield (
            f"In {cohort.title}, reviewers still disagreed on {counted(n_disputed, 'tumour')}. In these cases, an "
            "exclusion was applied, but a choice of another outline was not."
        )


def _questions_about(cohort: Cohort, every_question: Sequence[Question]) -> list[Question]:
    if catalogue.is_frozen(cohort.name):  # it keeps the outcomes, and today's decisions may be later ones
        return []
    pseudonyms = set(cohort.candidates["pseudonym"])
    hashes = set(cohort.candidates["contour_hash"])
    questions = [question for question in every_question if question.pseudonym in pseudonyms]
    return [question for question in questions if not question.contour_hashes or question.contour_hashes & hashes]


def _reviewers(cohort: Cohort, questions: Sequence[Question]) -> Iterator[str]:
    decisions = [decision for question in questions for decision in question.decisions]
    names = {decision.reviewer.casefold() for decision in decisions if decision.reviewer}
    if not names:
        return
    reviewers = counted(len(names), "reviewer")
    if not all(decision.reviewer for decision in decisions):
        reviewers = f"at least {reviewers}"
    yield f"The decisions on {cohort.title} were made by {reviewers}."


def _was_settled(question: Question) -> bool:
    """Tell whether reviewers would disagree, but for a decision that settles."""
    unsettled = [decision for decision in question.decisions if id_of(decision) not in question.settling_ids]
    return replace(question, decisions=unsettled).is_disputed and not question.is_disputed
