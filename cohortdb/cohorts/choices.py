"""What choosing an outline in a review does, or would do, to the live cohorts of its patient."""

from collections.abc import Collection

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.criteria import LesionChoice
from cohortdb.cohorts.kinds.trials import trial_candidates
from cohortdb.cohorts.rule import Rule
from cohortdb.cohorts.selection import Selection
from cohortdb.cohorts.why import failed_rules
from cohortdb.flags import Flag
from cohortdb.spelling import spelt
from cohortdb.store import Connection

_CHOSEN = "SELECT dataset, contour_hash FROM structure_metrics WHERE pseudonym = ? AND list_contains(flags, ?)"


def still_failing(connection: Connection, pseudonym: str) -> list[str]:
    """Give a sentence for each live cohort in which the outline that a review chose is not a member."""
    chosen = connection.rows(_CHOSEN, pseudonym, Flag.CHOSEN_IN_REVIEW.value)
    if not chosen:
        return []
    ((dataset, contour_hash),) = chosen
    sentences = []
    for name in catalogue.names(connection):
        selection = catalogue.find(connection, name)
        if selection.frozen or not selection.kind.has_patients or dataset not in selection.definition.datasets:
            continue
        query = f"FROM ({selection.candidates(connection)}) WHERE pseudonym = ? AND contour_hash = ?"
        candidates = connection.records(query, pseudonym, contour_hash)
        if not candidates:
            sentences.append(f"Cohort {name} does not use it, because of its {_narrowing_options(selection)}.")
        elif failed := failed_rules(selection.rules, candidates[0]):
            sentences.append(f"In cohort {name} it still fails the rule '{failed[0].label}'.")
    return sentences


def try_choices(connection: Connection, name: str, structure_ids: Collection[str]) -> dict[str, Rule | None]:
    """Give for each outline the first rule of a live cohort that it would fail if a review chose it, or None.

    An outline that the cohort would pass over even then is left out.
    """
    if not structure_ids:
        return {}
    selection = catalogue.find(connection, name)
    first_failed = {}
    for candidate in connection.records(trial_candidates(connection, selection, structure_ids)):
        failed = failed_rules(selection.rules, candidate)
        first_failed[candidate["structure_id"]] = failed[0] if failed else None
    return first_failed


def _narrowing_options(selection: Selection) -> str:
    """Name the options by which a cohort passes over some outlines."""
    keywords = [keyword for keyword in selection.definition[LesionChoice].given() if keyword != "unit"]
    return " or ".join(map(spelt, keywords))
