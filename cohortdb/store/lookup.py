"""Finding the dataset or patient that a user names."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

from cohortdb.errors import CohortDBError, NotFoundError, UsageError
from cohortdb.spelling import spelt
from cohortdb.store.connection import Connection
from cohortdb.store.views import part


class Patient(NamedTuple):
    dataset: str
    patient_id: str
    pseudonym: str


def pseudonym(connection: Connection, dataset: str, patient_id: str) -> str:
    """Make a patient's pseudonym. It is always the same in this database, and means nothing without it."""
    return "P-" + base64.b32encode(connection.digest("pseudonym", dataset, patient_id)).decode()[:8]


def datasets(connection: Connection, named: Sequence[str]) -> tuple[str, ...]:
    """Check the names of some datasets. If none is named, give the only one that has tumours."""
    known = connection.column(
        "SELECT DISTINCT dataset FROM sightings JOIN imports USING (import_id) "
        "WHERE kind IN ('contours', 'sizes', 'registry') ORDER BY 1"
    )
    advice = "The database contains no contours or registry cases yet. Add some with `cohortdb ingest PATH`."
    for name in named:
        if name not in known:
            raise NotFoundError("dataset", name, known, advice)
    if not known:
        raise CohortDBError(advice)
    if not named and len(known) > 1:
        raise UsageError(f"Choose a dataset with {spelt('dataset')}: {', '.join(known)}.")
    return tuple(sorted(set(named or known)))


def patient(connection: Connection, name: str, among: Sequence[str], source: str | None = None) -> Patient:
    """Find a patient among all those with contours, or among the rows of a query."""
    rows = connection.rows(f"SELECT dataset, patient_id, pseudonym FROM {source or part('current_patients')}")
    return one_of([Patient(*row) for row in rows], name, among)


def one_of(everyone: Sequence[Patient], name: str, among: Sequence[str]) -> Patient:
    """Find the one patient with this ID or pseudonym, within some datasets if any are given."""
    found = {patient for patient in everyone if name == patient.patient_id or name.upper() == patient.pseudonym}
    if among:
        found = {patient for patient in found if patient.dataset in among}
    if not found:
        place = f" in {' or '.join(among)}" if among else ""
        raise CohortDBError(f"There is no patient '{name}'{place}. Give an ID or a pseudonym from structure_metrics.")
    if len(found) > 1:
        holders = sorted(patient.dataset for patient in found)
        raise UsageError(f"'{name}' is in {' and '.join(holders)}. Choose one with {spelt('dataset')}.")
    return found.pop()
