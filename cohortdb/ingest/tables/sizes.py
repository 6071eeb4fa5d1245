"""Storing a table of sizes. Each scan becomes a structure set, and each lesion a structure with no outline."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Self

from sqlalchemy import select

from cohortdb.display import counted, listed
from cohortdb.file_kinds import FileKind, MeasuredFrom
from cohortdb.flags import Flag
from cohortdb.ingest.identity import KnownSets
from cohortdb.ingest.options import IngestOptions, ReadAs
from cohortdb.ingest.tables.cells import CLINICAL_CELLS, SCAN_CELLS
from cohortdb.ingest.tables.clinical import ClinicalColumns
from cohortdb.ingest.tables.reader import Loaded, Rival, TableReader, Target
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.sizes import Lesion, SizesTable, read_sizes
from cohortdb.readers.values import without_leading_zeros
from cohortdb.roles import TUMOUR_ROLES, CodedType, NameRules, role_of
from cohortdb.species import UNKNOWN, species_name
from cohortdb.spelling import quoted
from cohortdb.store import Connection, lookup, name_rules
from cohortdb.store.models import Base, GeometryMetrics, ListedScan, Reading, Structure, StructureSet
from cohortdb.store.views import part

_HASH_DIGITS = 16
_PATIENTS = f"SELECT patient_id FROM {part('current_patients')} WHERE dataset = ?"
_PATIENTS_WITH_OUTLINES = f"""
    SELECT patient_id FROM {part("current_sets")} JOIN patients USING (pseudonym)
    WHERE dataset = ? AND measured_from <> 'table'
"""


class SizesReader(TableReader):
    """One row per patient, lesion and scan, read only under --as sizes."""

    name = "sizes"
    version = 2
    kind = FileKind.SIZES
    other_rival_kinds = (FileKind.CLINICAL,)
    options_used = ("keep_columns", "columns", "encoding", "species")

    def __init__(self, table: SizesTable, species: str | None) -> None:
        self._table = table
        self._species = species
        self._columns = ClinicalColumns(table.clinical)
        self._lesions: list[Lesion] = []
        self._own_id_of: dict[str, str] = {}
        self._patient_of_set: dict[str, str] = {}
        self._type_of_name: dict[str, CodedType | None] = {}

    @classmethod
    def recognise(cls, sheets: Sequence[Sheet], options: IngestOptions, patient_ids: Collection[str]) -> Self | None:
        if options.read_as is not ReadAs.SIZES:
            return None
        species = species_name(options.species or "")
        table = read_sizes(sheets, options.named_columns, options.keep_columns or ())
        return cls(table, None if species == UNKNOWN else species)

    def insert(self, target: Target) -> None:
        connection = target.connection
        dataset = target.reading.dataset
        given_ids = {lesion.scan.patient_id for lesion in self._table.lesions}
        kept_ids = {given for given in given_ids if not target.withheld.has_row_of(given)}
        self._own_id_of = _own_ids(kept_ids, set(connection.column(_PATIENTS, dataset)))
        for lesion in self._table.lesions:
            if lesion.scan.patient_id in kept_ids:
                scan = lesion.scan._replace(patient_id=self._own_id_of[lesion.scan.patient_id])
                self._lesions.append(replace(lesion, scan=scan, name=target.withheld.blank(lesion.name)))
        patients = [
            {"pseudonym": lookup.pseudonym(connection, dataset, own), "dataset": dataset, "patient_id": own}
            for own in self._own_id_of.values()
        ]
        connection.run_on_rows("INSERT OR IGNORE INTO patients BY NAME SELECT * FROM new_rows", patients)
        self._insert_scans(target)
        self._columns.insert(target)

    def corrects(self, target: Target, old: Reading, *, is_overwritten: bool) -> bool:
        return is_overwritten or SCAN_CELLS.resemble(target, old)

    def finish(self, target: Target, corrected: Sequence[Rival], others: Sequence[Rival]) -> Loaded:
        SCAN_CELLS.set_precedence(target, corrected, others)
        own_ids = set(self._own_id_of.values())
        outlined = set(target.connection.column(_PATIENTS_WITH_OUTLINES, target.reading.dataset))
        earlier = select(ListedScan.patient_id).where(
            ListedScan.reading_id.in_([rival.reading.reading_id for rival in corrected])
        )
        lists = {
            **self._table.remarks,
            **self._columns.finish(target, corrected, others),
            "Matched although leading zeros are missing": [
                f"{given} as {own}" for given, own in sorted(self._own_id_of.items()) if given != own
            ],
            "These patients also have contours or masks, which are preferred to a table": sorted(own_ids & outlined),
            "No longer in the table": sorted(set(target.connection.scalars(earlier)) - own_ids),
        }
        details = [f"{heading}: {listed(list(dict.fromkeys(names)))}." for heading, names in lists.items() if names]
        details += self._settle_species(target)
        details += SCAN_CELLS.disagreements(target, others)
        details += CLINICAL_CELLS.disagreements(target, others)
        return Loaded(self._summary(), details, list(self._notes_on_names(target)))

    def _insert_scans(self, target: Target) -> None:
        lesions_of_scan = defaultdict(list)
        for lesion in self._lesions:
            lesions_of_scan[lesion.scan.patient_id, lesion.scan.time].append(lesion)
        rules = name_rules.rules_of(target.connection, target.reading.dataset)
        self._type_of_name = _types_of_names(lesions_of_scan.values())
        records: dict[type[Base], list[Base]] = defaultdict(list)
        for number, lesions in enumerate(lesions_of_scan.values(), 1):
            set_id = f"table-{target.reading.reading_id}-{number}"
            self._patient_of_set[set_id] = lesions[0].scan.patient_id
            for record in _scan_records(target, set_id, lesions, self._type_of_name, rules):
                records[type(record)].append(record)
        for of_one_table in records.values():
            target.connection.add(of_one_table)

    def _settle_species(self, target: Target) -> list[str]:
        """Give each patient the declared species, else their known one, else the dataset's only declared one."""
        known = KnownSets(target.connection, target.reading.dataset)
        usual = next(iter(known.declared_species)) if len(known.declared_species) == 1 else None
        species_of = {}
        n_given_usual = 0
        for patient_id in self._own_id_of.values():
            known.check_species(patient_id, None, self._species, ignored=())
            species_of[patient_id] = self._species or known.species_of(patient_id)
            if usual and not species_of[patient_id] and not known.has_patient(patient_id):
                species_of[patient_id] = usual
                n_given_usual += 1
        rows = [
            {"id": set_id, "new_species": species_of[patient_id]}
            for set_id, patient_id in self._patient_of_set.items()
            if species_of[patient_id]
        ]
        update = "UPDATE structure_sets SET species = new_species FROM new_rows WHERE structure_set_id = id"
        target.connection.run_on_rows(update, rows)
        if n_given_usual:
            patients = counted(n_given_usual, "new patient")
            return [f"Reused from earlier ingests: --species {quoted(usual)}, for {patients}."]
        return []

    def _summary(self) -> str:
        summary = f"{counted(len(self._lesions), 'measurement')} of {counted(len(self._own_id_of), 'patient')}"
        if len(self._patient_of_set) > len(self._own_id_of):
            summary += f" in {counted(len(self._patient_of_set), 'scan')}"
        n_gone = sum(lesion.has_gone for lesion in self._lesions)
        if n_gone:
            summary += f", {n_gone:,} of a lesion that has vanished"
        n_unknown = sum(not lesion.has_size for lesion in self._lesions)
        if n_unknown:
            summary += f", {n_unknown:,} without a size"
        return summary

    def _notes_on_names(self, target: Target) -> Iterator[str]:
        """Point out rows that count as tumours although their names suggest otherwise, or the other way round."""
        rules = name_rules.rules_of(target.connection, target.reading.dataset)
        names = sorted({lesion.name for lesion in self._lesions})
        tumours = [name for name in names if role_of(name, self._type_of_name[name], rules) in TUMOUR_ROLES]
        not_by_name = [name for name in tumours if role_of(name, None, rules) not in TUMOUR_ROLES]
        if 0 < len(not_by_name) < len(tumours):
            yield (
                f"in addition to its GTVs, these count as tumours: {listed(not_by_name)}. To leave them out, use "
                "`cohortdb names --not-gtv REGEX`."
            )
        others = sorted(set(names) - set(tumours))
        if others:
            yield (
                f"because of their names, these do not count as tumours: {listed(others)}. To include them, use "
                "`cohortdb names --gtv REGEX`."
            )


def _own_ids(given_ids: Collection[str], known_ids: Collection[str]) -> dict[str, str]:
    """Spell each ID as the dataset does. 7 is the known 007, if that is the only such number on both sides."""
    given_alike = _by_number(given_ids)
    known_alike = _by_number(known_ids)
    own_id_of = {}
    for given in sorted(given_ids):
        number = without_leading_zeros(given)
        is_unique = len(given_alike[number]) == 1 and len(known_alike[number]) == 1
        own_id_of[given] = known_alike[number][0] if is_unique else given
    return own_id_of


def _by_number(patient_ids: Iterable[str]) -> dict[str, list[str]]:
    alike = defaultdict(list)
    for patient_id in patient_ids:
        alike[without_leading_zeros(patient_id)].append(patient_id)
    return alike


def _types_of_names(scans: Collection[Sequence[Lesion]]) -> dict[str, CodedType | None]:
    """Take every row for a tumour, unless its name occurs beside a GTV. It may then be an organ."""
    names = {lesion.name for lesions in scans for lesion in lesions}
    gtv_names = {name for name in names if role_of(name, None, ()) in TUMOUR_ROLES}
    type_of_name: dict[str, CodedType | None] = dict.fromkeys(names, CodedType.NEOPLASM)
    for lesions in scans:
        names_in_scan = {lesion.name for lesion in lesions}
        if names_in_scan & gtv_names:
            type_of_name |= dict.fromkeys(names_in_scan - gtv_names)
    return type_of_name


def _scan_records(
    target: Target,
    set_id: str,
    lesions: Sequence[Lesion],
    type_of_name: Mapping[str, CodedType | None],
    rules: NameRules,
) -> Iterator[Base]:
    connection = target.connection
    scan = lesions[0].scan
    lesions = sorted(lesions, key=lambda lesion: lesion.name)  # so that the order of the rows decides nothing
    hashes = [_lesion_hash(connection, lesion) for lesion in lesions]
    yield StructureSet(
        structure_set_id=set_id,
        pseudonym=lookup.pseudonym(connection, target.reading.dataset, scan.patient_id),
        sop_instance_uid=None,
        study_date=scan.study_date,
        edited_at=None,
        created_at=None,
        approval_status=None,
        modality=None,
        species=None,
        issuer_digest=None,
        measured_from=MeasuredFrom.TABLE,
        label=None,
        day=scan.day,
    )
    yield ListedScan(
        structure_set_id=set_id,
        reading_id=target.reading.reading_id,
        patient_id=scan.patient_id,
        scan_time=scan.time,
        lesion_hashes=" ".join(hashes),
        precedence=target.reading.reading_id,
    )
    for roi_number, (lesion, lesion_hash) in enumerate(zip(lesions, hashes, strict=True), 1):
        structure_id = f"{set_id}:{roi_number}"
        yield Structure(
            structure_id=structure_id,
            structure_set_id=set_id,
            roi_number=roi_number,
            roi_name=lesion.name,
            interpreted_type=type_of_name[lesion.name],
            role=role_of(lesion.name, type_of_name[lesion.name], rules),
            stated_volume_cm3=None,
            contour_hash=lesion_hash,
        )
        yield GeometryMetrics(
            structure_id=structure_id,
            n_slices=0,
            slice_spacing_mm=None,
            spacing_source=None,
            volume_cm3=lesion.volume_cm3,
            max_diameter_mm=lesion.diameter_mm,
            flags=_flags(lesion),
        )


def _lesion_hash(connection: Connection, lesion: Lesion) -> str:
    """Identify a measurement, as `contour_hash` does an outline. It is keyed, since reports show it."""
    facts = (lesion.scan.patient_id, lesion.scan.time, lesion.name.casefold(), repr(lesion.sizes))
    return connection.digest("lesion", *facts).hex()[:_HASH_DIGITS]


def _flags(lesion: Lesion) -> list[str]:
    if lesion.is_contradicted:
        return [Flag.ROWS_DISAGREE]
    if lesion.has_gone:
        return [Flag.VANISHED]
    return []
