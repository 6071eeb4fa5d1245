"""Storing measured structure sets: whose each one is, and what it corrects."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sqlalchemy import delete, select, update

from cohortdb.display import counted
from cohortdb.errors import InputError
from cohortdb.file_kinds import FileKind, MeasuredFrom
from cohortdb.ingest import identity, set_keys
from cohortdb.ingest.contents import digest_in
from cohortdb.ingest.identity import KnownSet, KnownSets
from cohortdb.ingest.job import Item, Job, import_id_of
from cohortdb.ingest.known import note_known_content
from cohortdb.ingest.ledger import Ledger
from cohortdb.ingest.options import IdFrom
from cohortdb.ingest.path_facts import folder_of, path_facts
from cohortdb.ingest.result import Fate
from cohortdb.ingest.set_rows import SetRows, write_sets
from cohortdb.ingest.survey import failure
from cohortdb.ingest.whereabouts import Whereabouts
from cohortdb.readers.source import Source
from cohortdb.species import UNKNOWN, species_name
from cohortdb.spelling import quoted
from cohortdb.store import Connection, lookup
from cohortdb.store.models import (
    Reading,
    Review,
    Structure,
    StructureSet,
)
from cohortdb.store.orphans import delete_orphans

if TYPE_CHECKING:
    from cohortdb.ingest.measuring import MeasuredSet


@dataclass(frozen=True)
class Arrival:
    """A file with its measurements, or without them if the database has them already."""

    item: Item
    measured: "MeasuredSet | None"


class SetStore:
    """Stores the structure sets of one import, a batch at a time."""

    _connection: Connection
    _ledger: Ledger
    _known: KnownSets

    def __init__(self, job: Job, where: Whereabouts) -> None:
        self._job = job
        self._where = where
        self._is_loaded = False
        self._import_id = 0
        self._to_write: dict[str, SetRows] = {}
        self._written: set[str] = set()
        self._marks_of_folder: dict[str, object] = {}
        self._n_keeping_id = 0
        self._n_corrections = 0
        self._given_usual_species: dict[str, set[str]] = defaultdict(set)

    def store(self, connection: Connection, ledger: Ledger, batch: Sequence[Arrival]) -> None:
        """Store a batch, inside the transaction that saves the ledger."""
        if not self._is_loaded or ledger is not self._ledger:
            self._known = KnownSets(connection, ledger.dataset)
            self._is_loaded = True
        self._connection = connection
        self._ledger = ledger
        self._import_id = import_id_of(connection, self._job)
        stored_before = set(self._known.by_id)
        for arrival in batch:
            try:
                self._settle(arrival)
            except InputError as error:
                self._job.set_aside.append((arrival.item.source, failure(error)))
        if self._to_write:
            self._delete_sets([set_id for set_id in self._to_write if set_id in stored_before])
            write_sets(connection, ledger.dataset, list(self._to_write.values()))
        self._to_write = {}

    def tell_user(self) -> None:
        """Add to the summary what was decided without being asked for."""
        tally = self._job.tally
        if self._n_corrections:
            tally.messages.append(
                f"{counted(self._n_corrections, 'structure set')} replaced the earlier export at the same path."
            )
        for species, patients in self._given_usual_species.items():
            new_patients = counted(len(patients), "new patient")
            tally.messages.append(f"Reused from earlier ingests: --species {quoted(species)}, for {new_patients}.")
        if self._n_keeping_id:
            tally.notes.append(
                f"{counted(self._n_keeping_id, 'structure set')} kept the patient ID of an earlier ingest. To take "
                "the ID from the path instead, first undo that ingest with `cohortdb imports undo`."
            )

    def _settle(self, arrival: Arrival) -> None:
        item = arrival.item
        measured = arrival.measured and _with_scan_of_path(item, arrival.measured)
        readings = set_keys.readings_of(self._ledger, item)
        if not readings and not measured:
            raise InputError("another program removed it from the database during this ingest. Ingest it again")
        if not measured:
            fate = self._meet_again(item, readings[0])
        elif not readings or self._is_restored(item, readings[0]):
            fate = self._add(item, measured)
        elif readings[0].content_id in self._written:  # a copy of a file of this same import
            fate = self._meet_again(item, readings[0])
        else:
            fate = self._measure_again(item, measured, readings[0])
        if fate is Fate.WITHHELD:
            self._job.withheld_paths.append(item.source.path)
        else:
            self._job.tally.files[fate] += 1

    def _is_restored(self, item: Item, reading: Reading) -> bool:
        if set_keys.under_earlier_id(self._ledger, item):
            return True
        return reading.replaced_by is not None and self._where.is_restored(self._ledger, item.source.path, reading)

    def _meet_again(self, item: Item, reading: Reading) -> Fate:
        """Record a content that is known. Only a newly declared species is news."""
        known = self._known.by_id[reading.content_id]
        declared = _species(item.options.species)
        is_news = declared is not None and self._known.species_of(known.patient_id) != declared
        self._known.check_species(known.patient_id, None, declared, ignored=())
        facts = path_facts(item)
        if facts and facts.patient_id != known.patient_id:
            self._n_keeping_id += 1
        source = self._storable(item.source)
        if not is_news:
            return note_known_content(self._ledger, source, reading, self._where)
        self._ledger.record(source, reading, declared)
        self._known.add(replace(known, declared_species=declared))
        return Fate.UPDATED

    def _measure_again(self, item: Item, measured: "MeasuredSet", reading: Reading) -> Fate:
        """Put new measurements in the place of those that an older reader made. The set keeps its patient."""
        earlier = self._known.by_id[reading.content_id]
        known = self._describe(measured, reading.content_id, earlier.patient_id)
        self._known.check_issuer(known.patient_id, known.issuer_digest, ignored=[known.set_id])
        self._meet_again(item, reading)
        self._known.add(replace(known, declared_species=self._known.by_id[known.set_id].declared_species))
        self._queue(item, known, measured)
        assert item.found.reader
        reading.reader_version = item.found.reader.version
        reading.declared = declared_for(item)
        its_row = update(Reading).where(Reading.reading_id == reading.reading_id)
        self._connection.run(its_row.values(reader_version=reading.reader_version, declared=reading.declared))
        return Fate.UPDATED

    def _add(self, item: Item, measured: "MeasuredSet") -> Fate:
        assert item.digest
        assert item.found.reader
        ledger = self._ledger
        set_id = set_keys.set_id_of(ledger, item)
        is_personal = item.found.reader.names_patient or _has_voxels(measured)
        if (is_personal and ledger.withheld.has_content(item.digest)) or ledger.withheld.has_id(
            measured.header.patient_id
        ):
            return Fate.WITHHELD
        earlier = self._known.by_id.get(set_id)
        patient_id = earlier.patient_id if earlier else self._identify(item, measured)
        if ledger.withheld.has_id(patient_id):
            return Fate.WITHHELD
        known = self._describe(measured, set_id, patient_id)
        source = self._storable(item.source)
        corrected = self._corrected_by(known, measured, source.path) + self._same_mask_before(item, measured)
        corrected_ids = [reading.content_id for reading in corrected]
        declared = _species(item.options.species)
        self._known.check_not_in_table_without_zeros(patient_id)
        self._known.check_issuer(patient_id, known.issuer_digest, ignored=corrected_ids)
        self._known.check_species(patient_id, known.tagged_species, declared, ignored=corrected_ids)
        if not declared and not known.tagged_species:
            declared = self._usual_species(item, patient_id)
        reading = Reading(
            reading_id=ledger.next_reading_id(self._connection),
            dataset=ledger.dataset,
            content_id=set_id,
            kind=FileKind.CONTOURS,
            reader=item.found.reader.name,
            reader_version=item.found.reader.version,
            declared=declared_for(item),
            arrival=self._import_id,
        )
        ledger.add_reading(reading)
        ledger.replace_readings(self._connection, corrected, reading)
        ledger.record(source, reading, declared)
        for corrected_id in corrected_ids:
            self._known.retire(corrected_id)
            if self._known.by_id[corrected_id].patient_id != patient_id:
                self._pass_on_reviews(self._known.by_id[corrected_id].patient_id, patient_id)
        if corrected:
            self._n_corrections += 1
        self._known.add(replace(known, declared_species=declared))
        self._queue(item, known, measured)
        return Fate.INGESTED

    def _same_mask_before(self, item: Item, measured: "MeasuredSet") -> list[Reading]:
        """List what this mask counted as under another ID. An empty one could have been anyone's."""
        earlier = set_keys.under_earlier_id(self._ledger, item)
        if not earlier and _has_voxels(measured):
            return set_keys.renamed_from(self._ledger, item, self._where)
        return earlier

    def _queue(self, item: Item, known: KnownSet, measured: "MeasuredSet") -> None:
        assert item.found.reader
        self._to_write[known.set_id] = SetRows(known, measured, item.found.reader.measured_from)
        self._written.add(known.set_id)

    def _storable(self, source: Source) -> Source:
        return replace(source, alias=self._ledger.withheld.alias(source.path))

    def _describe(self, measured: "MeasuredSet", set_id: str, patient_id: str) -> KnownSet:
        header = measured.header
        issuer_digest = None
        if header.issuer and patient_id == header.patient_id:
            issuer_digest = self._connection.digest("issuer", header.issuer.casefold())
        return KnownSet(
            set_id=set_id,
            patient_id=patient_id,
            sop_instance_uid=header.sop_instance_uid,
            study_date=header.study_date,
            issuer_digest=issuer_digest,
            tagged_species=_species(header.species),
            declared_species=None,
        )

    def _identify(self, item: Item, measured: "MeasuredSet") -> str:
        """Give the patient's ID, from the file's tag or from its folder."""
        tagged = measured.header.patient_id
        if item.options.id_pattern or item.options.id_from is IdFrom.NAME:
            facts = path_facts(item)
            if facts is None:
                raise InputError("its path does not match --id-pattern")
            if not item.options.id_pattern:
                identity.check_file_name(facts.patient_id)
                self._check_not_in_another_folder(item, facts.patient_id)
            return facts.patient_id
        if item.options.id_from is not IdFrom.FOLDER:
            if self._ledger.withheld.has_folder_of(item.source.path):
                raise InputError(
                    "its folder is named after a forgotten patient. Move the file if it belongs to another patient"
                )
            return identity.checked_id(tagged)
        folder = folder_of(item)
        id_mark = None if identity.is_placeholder(tagged) else tagged
        # A patient's own folder can hold several scans. The folder that was given may be anything.
        scan_mark = None if folder.is_below_root else measured.frames
        marks = (id_mark, scan_mark)
        if marks != (None, None) and self._marks_of_folder.setdefault(folder.name, marks) != marks:
            raise InputError(
                f"the folder {folder.name} also contains a structure set with another Patient ID or scan, which may "
                "belong to another patient. With --id-from folder, give a path that contains one folder per patient"
            )
        return folder.name

    def _check_not_in_another_folder(self, item: Item, name: str) -> None:
        """Refuse a file name as an ID if this ingest found other contours under it in another folder."""
        for set_id in self._known.set_ids_of(name):
            digest = digest_in(set_id)
            is_in_this_ingest = any(self._where.was_found(reading) for reading in self._ledger.readings_of(digest))
            folders = {os.path.dirname(path) for path in self._ledger.paths_of(digest)}
            is_elsewhere = os.path.dirname(item.source.path) not in folders
            if (is_in_this_ingest or set_id in self._written) and is_elsewhere:
                raise InputError(
                    f"another folder also contains a file named '{name}', which may belong to another patient. Say "
                    "where the IDs are with --id-from folder or --id-pattern"
                )

    def _usual_species(self, item: Item, patient_id: str) -> str | None:
        """Give a new patient the species of their path, or else the only one that was declared for the dataset."""
        if self._known.has_patient(patient_id) or item.options.species:
            return None
        species = _species(item.usual_species)
        if not item.usual_species and len(self._known.declared_species) == 1:
            (species,) = self._known.declared_species
        if species:
            self._given_usual_species[species].add(patient_id)
        return species

    def _corrected_by(self, new: KnownSet, measured: "MeasuredSet", path: str) -> list[Reading]:
        """List the sets that this file was written over, and of which it is a new export.

        An inbox's RS.dcm can hold another patient or another scan each day. Those stay.
        """
        corrected = []
        for digest in self._saved_over(new, path):
            for reading in self._ledger.readings_of(digest):
                old = self._known.by_id.get(reading.content_id)
                if not old or reading.replaced_by is not None or self._where.was_found(reading):
                    continue
                has_same_uid = new.sop_instance_uid is not None and new.sop_instance_uid == old.sop_instance_uid
                if new.patient_id == old.patient_id:
                    is_correction = has_same_uid or new.study_date == old.study_date
                else:  # a mistyped Patient ID was put right
                    is_correction = has_same_uid and self._shares_an_outline(old, measured)
                if is_correction:
                    corrected.append(reading)
        return corrected

    def _saved_over(self, new: KnownSet, path: str) -> set[str]:
        """Give the contents that were at this path, or under another ID at a path that is gone since."""
        ledger = self._ledger
        digests = {digest for digest in ledger.digests_at(path) if ledger.was_last_at(digest, path)}
        for old in self._known.namesakes_under_other_ids(new):
            for reading in ledger.readings_of(digest_in(old.set_id)):
                if ledger.had_name(reading, os.path.basename(path)) and self._where.is_nowhere(ledger, reading):
                    digests.add(digest_in(old.set_id))
        return digests

    def _pass_on_reviews(self, old_id: str, new_id: str) -> None:
        """Let the decisions that were made under a mistyped ID hold under the right one."""
        connection = self._connection
        old = lookup.pseudonym(connection, self._ledger.dataset, old_id)
        for review in connection.load(select(Review).where(Review.pseudonym == old).order_by(Review.review_id)):
            review.review_id = connection.next_id(Review.review_id)
            review.pseudonym = lookup.pseudonym(connection, self._ledger.dataset, new_id)
            connection.add([review])

    def _shares_an_outline(self, old: KnownSet, measured: "MeasuredSet") -> bool:
        query = select(Structure.contour_hash).where(Structure.structure_set_id == old.set_id)
        old_hashes = set(self._connection.scalars(query)) - {None}
        return any(structure.contour_hash in old_hashes for structure in measured.structures)

    def _delete_sets(self, set_ids: list[str]) -> None:
        if set_ids:
            self._connection.run(delete(StructureSet).where(StructureSet.structure_set_id.in_(set_ids)))
            delete_orphans(self._connection)


def declared_for(item: Item) -> str | None:
    """Give the options that a file's reading depends on, as they are stored with it."""
    assert item.found.reader
    return item.options.mask_options if item.found.reader.measured_from is MeasuredFrom.MASK else None


def _with_scan_of_path(item: Item, measured: "MeasuredSet") -> "MeasuredSet":
    """Add the date or day that --id-pattern finds. A DICOM file's own date comes first."""
    facts = path_facts(item)
    if facts is None:
        return measured
    study_date = measured.header.study_date or facts.study_date
    return replace(measured, header=replace(measured.header, study_date=study_date, day=facts.day))


def _has_voxels(measured: "MeasuredSet") -> bool:
    return any(structure.n_slices for structure in measured.structures)


def _species(text: str | None) -> str | None:
    name = species_name(text or "")
    return None if name == UNKNOWN else name
