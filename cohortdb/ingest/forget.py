"""Erasing a patient from every table, and remembering only enough to keep them out."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cohortdb.display import Block, Note, Result, counted
from cohortdb.ingest.imports import sweep
from cohortdb.ingest.withheld import Withheld
from cohortdb.store import Connection, lookup

# Someone can be left in a frozen cohort or a table after their contours were undone, or before they came.
_ANYONE = """
    SELECT dataset, patient_id FROM patients
    UNION SELECT row_values ->> 'dataset', row_values ->> 'patient_id' FROM snapshot_rows WHERE pseudonym IS NOT NULL
    UNION SELECT dataset, patient_id FROM clinical_values WHERE pseudonym IS NULL
    UNION SELECT dataset, patient_id FROM reference_volumes WHERE pseudonym IS NULL
"""


@dataclass(frozen=True, repr=False)
class Forgotten(Result):
    """What was erased, and what is left for the user to do."""

    n_files: int
    stale_cohorts: Sequence[str]
    reports: Sequence[str]
    other_datasets: Sequence[str]

    def blocks(self) -> Iterator[Block]:
        yield (
            f"The patient is erased, with the record of {counted(self.n_files, 'file')}, "
            "and later ingests will pass them over."
        )
        if self.other_datasets:
            yield f"The same ID is still in {', '.join(self.other_datasets)}. If that is them too, forget them there."
        if self.stale_cohorts:
            yield f"Fits that are now stale: {', '.join(self.stale_cohorts)}."
        if self.reports:
            yield "\n  ".join(["Reports that show the patient, to write again wherever they were sent:", *self.reports])
        yield Note("Source files, exports and backups of the database are untouched: erase those yourself.")


def find(connection: Connection, name: str, dataset: str | None) -> lookup.Patient:
    def of(dataset: str, patient_id: str) -> lookup.Patient:
        return lookup.Patient(dataset, patient_id, lookup.pseudonym(connection, dataset, patient_id))

    everyone = [of(*row) for row in connection.rows(_ANYONE)]
    # After an undo, only their reviews and reports are left, under the pseudonym.
    remembered = connection.column("SELECT pseudonym FROM reviews UNION SELECT unnest(pseudonyms) FROM written_reports")
    datasets = {dataset or "default", *connection.column("SELECT DISTINCT dataset FROM imports")}
    everyone += [who for each in datasets if (who := of(each, name)).pseudonym in remembered]
    return lookup.one_of(everyone, name, [dataset] if dataset else [])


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
    reports = connection.column("SELECT path FROM written_reports WHERE ? IN pseudonyms", pseudonym)
    connection.execute(
        "UPDATE written_reports SET pseudonyms = list_filter(pseudonyms, lambda other: other <> $1), fingerprint = '' "
        "WHERE $1 IN pseudonyms",
        pseudonym,
    )
    _scrub_typed_text(connection, patient)
    sweep(connection)
    return len(paths), sorted(reports)


def namesakes(connection: Connection, patient: lookup.Patient) -> list[str]:
    """The other datasets that have this ID."""
    return connection.column(f"SELECT dataset FROM ({_ANYONE}) WHERE patient_id = ? ORDER BY 1", patient.patient_id)


def erase_from_stale_runs(connection: Connection) -> None:
    """A run's stored figures have every member's size. Once the cohorts are rehashed, those with theirs are stale."""
    connection.execute(
        """UPDATE fit_runs AS runs SET details = json_merge_patch(details, '{"pictures": null}'), members_hash = ''
        FROM cohorts WHERE cohorts.cohort = runs.cohort AND cohorts.members_hash <> runs.members_hash"""
    )


def _erase_sightings(connection: Connection, dataset: str, sets: set[str], withheld: Withheld) -> set[str]:
    """Files that were only set aside are erased from every dataset: a first try may have gone into another."""
    seen = connection.rows(
        "SELECT file_id, path, content_id, kind, dataset FROM sightings JOIN imports USING (import_id)"
    )
    theirs = {path for _, path, content_id, *_ in seen if content_id in sets}
    others = (path for _, path, _, kind, _ in seen if kind == "contours" and path not in theirs)
    folders = withheld.own_folders(theirs, others)
    erased, renamed = {}, []
    for file_id, path, content_id, kind, its_dataset in seen:
        is_named = its_dataset == dataset and withheld.is_named_in(path)
        if content_id in sets or (not content_id and (is_named or path in theirs or path.startswith(folders))):
            erased[file_id] = path
        elif is_named and kind != "contours":
            renamed.append({"id": file_id, "alias": withheld.alias(path)})
    connection.update("UPDATE sightings SET path = alias FROM new_rows WHERE file_id = id", renamed)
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
