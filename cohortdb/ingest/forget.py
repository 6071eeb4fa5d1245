"""Erasing a patient from every table, and remembering only enough to keep them out."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cohortdb.display import Block, Note, Result, counted
from cohortdb.ingest.imports import sweep
from cohortdb.ingest.withheld import Withheld, own_folders
from cohortdb.store import Connection, lookup

# Someone can be left in a frozen cohort or a table after their contours were undone, or before they came.
_ANYONE = f"""
    SELECT dataset, patient_id, max(pseudonym) FROM ({lookup.PATIENTS}
    UNION SELECT row_values ->> 'dataset', row_values ->> 'patient_id', pseudonym
        FROM snapshot_rows WHERE pseudonym IS NOT NULL
    UNION SELECT dataset, patient_id, pseudonym FROM clinical_values WHERE pseudonym IS NULL
    UNION SELECT dataset, patient_id, pseudonym FROM reference_volumes WHERE pseudonym IS NULL) GROUP BY ALL
"""


@dataclass(frozen=True, repr=False)
class Forgotten(Result):
    """What was erased, and what is left for the user to do."""

    n_files: int
    stale_cohorts: Sequence[str]
    reports: Sequence[str]

    def blocks(self) -> Iterator[Block]:
        yield (
            f"The patient is erased, with the record of {counted(self.n_files, 'file')}, "
            "and later ingests will pass them over."
        )
        if self.stale_cohorts:
            yield f"Fits that are now stale: {', '.join(self.stale_cohorts)}."
        if self.reports:
            yield "\n  ".join(["Reports that show the patient, to write again wherever they were sent:", *self.reports])
        yield Note("Source files, exports and backups of the database are untouched: erase those yourself.")


def find(connection: Connection, name: str, dataset: str | None) -> lookup.Patient:
    found = lookup.patient(connection, name, [dataset] if dataset else [], _ANYONE)
    return found._replace(pseudonym=lookup.pseudonym(connection, found.dataset, found.patient_id))


def erase(connection: Connection, patient: lookup.Patient) -> tuple[int, list[str]]:
    """Returns how many files were theirs, and the reports that show them."""
    dataset, patient_id, pseudonym = patient
    sets = connection.column("SELECT structure_set_id FROM structure_sets WHERE pseudonym = ?", pseudonym)
    withheld = Withheld(connection, dataset)
    withheld.add(patient_id, sets, [])
    paths = _erase_sightings(connection, dataset, set(sets), withheld)
    withheld.add(patient_id, [], paths)
    present = set(connection.column("SELECT patient_id FROM patients WHERE dataset = ?", dataset))
    for table in ("clinical_values", "reference_volumes"):
        ids = connection.column(f"SELECT DISTINCT patient_id FROM {table} WHERE dataset = ?", dataset)
        theirs = [each for each in ids if withheld.has_row_of(each, present)]
        connection.execute(f"DELETE FROM {table} WHERE dataset = ? AND list_contains(?, patient_id)", dataset, theirs)
    for table in ("patients", "reviews", "snapshot_rows"):
        connection.execute(f"DELETE FROM {table} WHERE pseudonym = ?", pseudonym)
    reports = connection.column("DELETE FROM written_reports WHERE ? IN pseudonyms RETURNING path", pseudonym)
    _scrub_typed_text(connection, patient)
    sweep(connection)
    return len(paths), sorted(reports)


def erase_from_stale_runs(connection: Connection) -> None:
    """A run's stored figures have every member's size. Once the cohorts are rehashed, those with theirs are stale."""
    connection.execute(
        """UPDATE fit_runs AS runs SET details = json_merge_patch(details, '{"pictures": null}'), members_hash = ''
        FROM cohorts WHERE cohorts.cohort = runs.cohort AND cohorts.members_hash <> runs.members_hash"""
    )


def _erase_sightings(connection: Connection, dataset: str, sets: set[str], withheld: Withheld) -> set[str]:
    seen = connection.rows(
        "SELECT file_id, path, content_id, kind, dataset FROM sightings JOIN imports USING (import_id)"
    )
    own = [(file_id, path, content_id, kind) for file_id, path, content_id, kind, its in seen if its == dataset]
    theirs = {path for _, path, content_id, _ in own if content_id in sets}
    others = (path for _, path, content_id, kind in own if kind == "contours" and content_id not in sets)
    folders = own_folders(theirs, others)
    erased = {
        file_id: path
        for file_id, path, content_id, _ in own
        if content_id in sets
        or (not content_id and (path in theirs or path.startswith(folders) or withheld.has_path(path)))
    }
    # A table that is named after them, such as a DVH export, may hold other patients too.
    named = [
        {"id": i} for i, path, _, kind in own if kind != "contours" and i not in erased and withheld.has_path(path)
    ]
    connection.update("UPDATE sightings SET path = 'withheld-' || file_id FROM new_rows WHERE file_id = id", named)
    connection.update("DELETE FROM sightings WHERE file_id IN (FROM new_rows)", [{"id": each} for each in erased])
    return set(erased.values())


def _scrub_typed_text(connection: Connection, patient: lookup.Patient) -> None:
    """Users type IDs into --where and into notes."""
    mention = re.compile(rf"(?<![^\W_]){re.escape(patient.patient_id)}(?![^\W_])")
    for review_id, note in connection.rows("SELECT review_id, note FROM reviews WHERE note IS NOT NULL"):
        if mention.search(note):
            connection.execute(
                "UPDATE reviews SET note = ? WHERE review_id = ?", mention.sub("[forgotten]", note), review_id
            )
    for table in ("cohorts", "fit_runs"):
        for text in connection.column(f"SELECT DISTINCT definition FROM {table}"):
            definition = json.loads(text)
            if patient.dataset in definition["datasets"]:
                where = [_without(patient.patient_id, mention, each) for each in definition["where"]]
                new = json.dumps(definition | {"where": where})
                connection.execute(f"UPDATE {table} SET definition = ? WHERE definition = ?", new, text)


def _without(patient_id: str, mention: re.Pattern[str], condition: str) -> str:
    """The condition with a value that matches nobody in place of the ID, so that it selects whom it did."""
    if not re.search(r"(?i)patient_id|source_path", condition):
        return condition
    is_number = patient_id.isdigit()

    def blank(token: re.Match[str]) -> str:
        if token[0].startswith("'"):
            is_id = token[0][1:-1].replace("''", "'") == patient_id
            return "'-1'" if is_id else mention.sub("[forgotten]", token[0]) if len(patient_id) > 3 else token[0]
        return "-1" if is_number and len(patient_id) > 3 and token[0] == patient_id.lstrip("0") else token[0]

    return re.sub(r"'(?:[^']|'')*'|\b\d+\b", blank, condition)
