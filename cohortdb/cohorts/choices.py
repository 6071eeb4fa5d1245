"""What choosing an outline in a review does to the live cohorts of its patient."""

from cohortdb.cohorts import catalogue
from cohortdb.cohorts.criteria import LesionChoice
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


def _narrowing_options(selection: Selection) -> str:
    """Name the options by which a cohort passes over some outlines."""
    keywords = [keyword for keyword in selection.definition[LesionChoice].given() if keyword != "unit"]
    return " or ".join(map(spelt, keywords))
