"""Erasing a patient from every table, and remembering only enough to keep them out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select

from cohortdb.curation import mentions
from cohortdb.curation.imports import delete_unseen
from cohortdb.display import Block, Note, Result, counted
from cohortdb.file_kinds import FileKind
from cohortdb.ingest.contents import digest_in
from cohortdb.ingest.options import DEFAULT_DATASET
from cohortdb.ingest.withheld import Withheld
from cohortdb.store import Connection, lookup, written_reports
from cohortdb.store.models import (
    ClinicalValue,
    Import,
    OutlinePair,
    Patient,
    Reading,
    ReferenceVolume,
    Review,
    Sighting,
    SnapshotRow,
)
from cohortdb.store.views import part

# Someone can be left in a frozen cohort or a table after their contours were undone, or before they came.
_ANYONE = """
    SELECT dataset, patient_id FROM patients
    UNION SELECT row_values ->> 'dataset', row_values ->> 'patient_id' FROM snapshot_rows WHERE pseudonym IS NOT NULL
    UNION SELECT dataset, patient_id FROM clinical_values WHERE pseudonym IS NULL
    UNION SELECT dataset, patient_id FROM reference_volumes WHERE pseudonym IS NULL
"""
# With the exports that theirs have corrected, which may carry a mistyped ID. A table holds others too, and stays.
_THEIR_SETS = f"""
    WITH own AS (
        SELECT structure_set_id AS content_id FROM structure_sets WHERE pseudonym IN $1 AND measured_from <> 'table'
    )
    FROM own UNION SELECT content_id FROM {part("editions")}
    WHERE newest_id IN (SELECT reading_id FROM readings JOIN own USING (content_id))
"""
_ONLY_IN_SETS = "SELECT pseudonym FROM structure_sets GROUP BY 1 HAVING bool_and(list_contains($1, structure_set_id))"
_DROP_FIGURES_OF_STALE_RUNS = f"""
    UPDATE fit_runs SET details = '{{}}', members_hash = ''
    WHERE run_id IN (SELECT run_id FROM {part("judged_runs")} WHERE stale)
"""


@dataclass(frozen=True, repr=False)
class Forgotten(Result):
    """What was erased, and what is left for the user to do."""

    n_files: int
    reports: Sequence[str]
    other_datasets: Sequence[str]
    stale_cohorts: Sequence[str] = ()

    def blocks(self) -> Iterator[Block]:
        yield (
            f"The patient is erased, with the record of {counted(self.n_files, 'file')}, "
            "and later ingests into their dataset will skip them."
        )
        if self.other_datasets:
            yield (
                f"The same ID is still in {', '.join(self.other_datasets)}. If it is the same patient, run `forget` "
                "there too."
            )
        if self.stale_cohorts:
            yield f"Fits that are now stale: {', '.join(self.stale_cohorts)}."
        if self.reports:
            yield "\n  ".join(
                [
                    "These reports show the patient. Write them again, and replace any copies that you sent:",
                    *self.reports,
                ]
            )
        yield Note("Source files, exports and backups of the database were not changed. Erase those yourself.")


def find(connection: Connection, name: str, dataset: str | None) -> list[lookup.Patient]:
    """Find a patient by ID or pseudonym. Gives a record for each letter case in which their dataset spells the ID."""
    everyone = {_patient(connection, *row) for row in connection.rows(_ANYONE)}
    # After an undo, only their reviews and reports are left, under the pseudonym.
    remembered = {*connection.scalars(select(Review.pseudonym)), *written_reports.pseudonyms(connection)}
    for own in {dataset or DEFAULT_DATASET, *connection.scalars(select(Import.dataset))}:
        for spelling in (name, name.upper(), name.lower()):
            patient = _patient(connection, own, spelling)
            if patient.pseudonym in remembered:
                everyone.add(patient)
    named = [patient for patient in everyone if patient.patient_id.casefold() == name.casefold()]
    one_per_dataset = {patient.dataset: patient._replace(patient_id=name) for patient in named}
    found = lookup.one_of(list(one_per_dataset.values()) or list(everyone), name, [dataset] if dataset else [])
    key = (found.dataset, found.patient_id.casefold())
    return sorted(patient for patient in everyone if (patient.dataset, patient.patient_id.casefold()) == key)


def erase(connection: Connection, spellings: Sequence[lookup.Patient]) -> Forgotten:
    """Delete all rows of one patient, and their ID wherever it was typed."""
    dataset = spellings[0].dataset
    patient_id = spellings[0].patient_id
    pseudonyms = [spelling.pseudonym for spelling in spellings]
    set_ids = connection.column(_THEIR_SETS, pseudonyms)
    pseudonyms += connection.column(_ONLY_IN_SETS, set_ids)
    withheld = Withheld(connection, dataset)
    withheld.add(connection, patient_id, [digest_in(set_id) for set_id in set_ids], paths=[])
    paths = _erase_sightings(connection, dataset, set(set_ids), withheld)
    withheld.add(connection, patient_id, [], paths)
    for table in (ClinicalValue, ReferenceVolume):
        given_ids = connection.scalars(select(table.patient_id).where(table.dataset == dataset).distinct())
        theirs = [given for given in given_ids if withheld.has_row_of(given)]
        connection.run(delete(table).where(table.dataset == dataset, table.patient_id.in_(theirs)))
    for model in (Patient, Review, OutlinePair, SnapshotRow):
        connection.run(delete(model).where(model.pseudonym.in_(pseudonyms)))
    reports = written_reports.erase(connection, pseudonyms, withheld.is_named_in)
    mentions.erase(connection, dataset, patient_id)
    delete_unseen(connection)
    others = {own for own, given in connection.rows(_ANYONE) if given.casefold() == patient_id.casefold()}
    return Forgotten(len(paths), reports, sorted(others))


def erase_from_stale_runs(connection: Connection) -> None:
    """Drop the stored figures that hold their size. Once the cohorts are hashed again, those runs are stale."""
    connection.execute(_DROP_FIGURES_OF_STALE_RUNS)


def _patient(connection: Connection, dataset: str, patient_id: str) -> lookup.Patient:
    return lookup.Patient(dataset, patient_id, lookup.pseudonym(connection, dataset, patient_id))


@dataclass(frozen=True)
class _File:
    file_id: int
    path: str
    kind: FileKind
    dataset: str
    content_id: str | None


def _erase_sightings(connection: Connection, dataset: str, set_ids: set[str], withheld: Withheld) -> set[str]:
    """Delete the record of their files, and give those paths. A file that holds other patients keeps an alias.

    Files that were only set aside are erased from every dataset: a first try may have gone into another.
    """
    query = (
        select(Sighting.file_id, Sighting.path, Sighting.kind, Import.dataset, Reading.content_id)
        .join_from(Sighting, Import)
        .outerjoin(Reading, Reading.reading_id == Sighting.reading_id)
    )
    files = [_File(*row) for row in connection.fetch(query)]
    their_paths = {file.path for file in files if file.content_id in set_ids}
    other_paths = {file.path for file in files if file.kind is FileKind.CONTOURS and file.content_id not in set_ids}
    their_folders = withheld.own_folders(their_paths, other_paths - their_paths)
    erased = []
    aliases = []
    for file in files:
        is_named = file.dataset == dataset and withheld.is_named_in(file.path)
        is_beside_theirs = file.path in their_paths or file.path.startswith(their_folders)
        if file.content_id in set_ids or (file.content_id is None and (is_named or is_beside_theirs)):
            erased.append(file)
        elif is_named:
            aliases.append({"id": file.file_id, "alias": withheld.alias(file.path)})
    connection.run_on_rows("UPDATE sightings SET path = alias FROM new_rows WHERE file_id = id", aliases)
    connection.run(delete(Sighting).where(Sighting.file_id.in_([file.file_id for file in erased])))
    return {file.path for file in erased}
