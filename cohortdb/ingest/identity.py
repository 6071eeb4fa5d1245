"""Whose structure set a file is."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path, PurePath

from sqlalchemy import func, select

from cohortdb.errors import InputError
from cohortdb.readers.values import without_leading_zeros
from cohortdb.store import Connection
from cohortdb.store.models import Patient, Reading, Sighting, StructureSet
from cohortdb.store.views import part

_PLACEHOLDER = re.compile(
    r"(anon|anonym|anonymous|anonymi[sz]ed|deidentified|unknown|none|null|na|no|removed|redacted|default|dummy|empty)?"
    r"(patient)?(id)?|0+|x+"
)
_GENERIC_FOLDER = re.compile(
    r"(rt)?(s|ss|struct|structs|structures?(sets?)?)?|rs|dicom|dcm|ct|mri?|data|exports?|contours?"
)
_GENERIC_FILE = re.compile(r"(mask|seg|segmentation|label|labelmap|roi|gtv[pn]?|tumou?r|lesion)s?")
_SETS_IN_TABLES = f"""
    SELECT structure_set_id, patient_id, species FROM {part("current_sets")} JOIN patients USING (pseudonym)
    WHERE dataset = ? AND measured_from = 'table'
"""


@dataclass(frozen=True)
class KnownSet:
    """What a stored structure set says about its patient and its scan."""

    set_id: str
    patient_id: str
    sop_instance_uid: str | None
    study_date: date | None
    issuer_digest: bytes | None
    tagged_species: str | None
    declared_species: str | None


class KnownSets:
    """The structure sets of a dataset, against which a new one is checked."""

    def __init__(self, connection: Connection, dataset: str) -> None:
        self.by_id: dict[str, KnownSet] = {}
        self._of_patient: dict[str, dict[str, KnownSet]] = defaultdict(dict)
        self._ids_of_uid: dict[str, set[str]] = defaultdict(set)
        self.declared_species: set[str] = set()
        facts = (
            StructureSet.structure_set_id,
            Patient.patient_id,
            StructureSet.sop_instance_uid,
            StructureSet.study_date,
            StructureSet.issuer_digest,
            StructureSet.species,
        )
        query = (
            select(*facts, func.max(Sighting.species), func.bool_or(Reading.replaced_by.is_(None)))
            .join_from(StructureSet, Patient)
            .join(Reading, Reading.content_id == StructureSet.structure_set_id)
            .join(Sighting)
            .where(Patient.dataset == dataset)
            .group_by(*facts)
        )
        for row in connection.fetch(query):
            known = KnownSet(*row[:-1])
            is_current = row[-1]
            self.add(known)
            if not is_current:
                self.retire(known.set_id)
        with_outlines = set(self._of_patient)
        for set_id, patient_id, species in connection.rows(_SETS_IN_TABLES, dataset):
            self.add(KnownSet(set_id, patient_id, None, None, None, tagged_species=None, declared_species=species))
        self._only_in_tables = set(self._of_patient) - with_outlines

    def add(self, known: KnownSet) -> None:
        self.by_id[known.set_id] = known
        self._of_patient[known.patient_id][known.set_id] = known
        if known.sop_instance_uid:
            self._ids_of_uid[known.sop_instance_uid].add(known.set_id)
        if known.declared_species:
            self.declared_species.add(known.declared_species)

    def retire(self, set_id: str) -> None:
        """Disregard the tags of a set that a corrected one has replaced."""
        self.add(replace(self.by_id[set_id], issuer_digest=None, tagged_species=None))

    def namesakes_under_other_ids(self, new: KnownSet) -> list[KnownSet]:
        """List the sets of the same UID that carry another Patient ID."""
        namesakes = (self.by_id[set_id] for set_id in self._ids_of_uid.get(new.sop_instance_uid or "", ()))
        return [known for known in namesakes if known.patient_id != new.patient_id]

    def has_patient(self, patient_id: str) -> bool:
        return bool(self._of_patient.get(patient_id))

    def set_ids_of(self, patient_id: str) -> list[str]:
        return list(self._of_patient.get(patient_id, {}))

    def species_of(self, patient_id: str, ignored: Collection[str] = ()) -> str | None:
        """Give a patient's species, leaving out the tags of the ignored sets."""
        for known in self._of_patient.get(patient_id, {}).values():
            if known.tagged_species and known.set_id not in ignored:
                return known.tagged_species
        declared = (known.declared_species for known in self._of_patient.get(patient_id, {}).values())
        return next(filter(None, declared), None)

    def check_species(
        self, patient_id: str, tagged: str | None, declared: str | None, ignored: Collection[str]
    ) -> None:
        """Refuse a file if its tag, the user and the database do not agree on the patient's species."""
        claims = {"its DICOM tag": tagged, "--species": declared, "the database": self.species_of(patient_id, ignored)}
        made = {origin: species for origin, species in claims.items() if species}
        if len(set(made.values())) > 1:
            conflict = ", ".join(f"{origin} says {species}" for origin, species in made.items())
            raise InputError(
                f"it has two different species: {conflict}. Correct --species, or undo the import that was wrong"
            )

    def check_not_in_table_without_zeros(self, patient_id: str) -> None:
        """Refuse a new patient such as 007 if a table of sizes has made a patient 7, who is probably the same."""
        if not self.has_patient(patient_id) and without_leading_zeros(patient_id) in self._only_in_tables:
            raise InputError(
                "a table of sizes has this Patient ID without the leading zeros, so the patient would count twice. "
                "Undo that table's import, ingest this file, and then ingest the table again"
            )

    def check_issuer(self, patient_id: str, issuer_digest: bytes | None, ignored: Collection[str]) -> None:
        """Refuse a file whose Patient ID another hospital has given to another patient."""
        for known in self._of_patient.get(patient_id, {}).values():
            if issuer_digest and known.issuer_digest not in (None, issuer_digest) and known.set_id not in ignored:
                raise InputError(
                    "another file has the same Patient ID from another Issuer of Patient ID, so these are two "
                    "patients. Use a separate --dataset for each hospital, and combine the datasets in the cohort"
                )


def is_placeholder(patient_id: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(_letters_and_digits(patient_id)))


def checked_id(patient_id: str) -> str:
    """Refuse an ID that many patients could share."""
    if is_placeholder(patient_id):
        problem = f"its Patient ID is the placeholder '{patient_id}'" if patient_id else "it has no Patient ID"
        raise InputError(f"{problem}. Keep each patient in a separate folder, and ingest with --id-from folder")
    return patient_id


def check_file_name(name: str) -> None:
    """Refuse, as an ID, a file name that many patients could share."""
    if _GENERIC_FILE.fullmatch(_letters_and_digits(name)) or _is_generic(name):
        raise InputError(f"the file name '{name}' contains no patient ID. Use --id-from folder or --id-pattern")


@dataclass(frozen=True)
class PatientFolder:
    """The folder whose name is a patient's ID, and whether it lies below the path that was given."""

    name: str
    is_below_root: bool


def patient_folder(path: str, root: Path) -> PatientFolder:
    """Find the first folder below the given path or, failing one, the nearest above. Skips names such as RTSTRUCT."""
    folders = [re.sub(r"(?i)\.zip$", "", part) for part in PurePath(path).parent.parts[1:]]
    n_above = len(root.parts) - 1
    for name in folders[n_above:]:
        if not _is_generic(name):
            return PatientFolder(name, is_below_root=True)
    for name in reversed(folders[:n_above]):
        if not _is_generic(name):
            return PatientFolder(name, is_below_root=False)
    raise InputError("none of its parent folders is named after a patient")


def _is_generic(folder_name: str) -> bool:
    return bool(_GENERIC_FOLDER.fullmatch(_letters_and_digits(folder_name)))


def _letters_and_digits(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
