"""Measuring structure sets in workers, and writing them in batches."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from cohortdb.display import Progress, counted
from cohortdb.errors import InputError
from cohortdb.ingest import identity, names, pool
from cohortdb.ingest.ledger import Ledger
from cohortdb.ingest.options import IngestOptions
from cohortdb.ingest.survey import Found, explain
from cohortdb.ingest.version import GEOMETRY_VERSION
from cohortdb.ingest.withheld import Withheld
from cohortdb.readers.limits import MAX_STRUCTURE_SET_BYTES
from cohortdb.species import UNKNOWN, species_name
from cohortdb.store import lookup

if TYPE_CHECKING:
    from cohortdb.ingest.measuring import MeasuredSet, Row

Write = Callable[[], AbstractContextManager[None]]
"""Opens a transaction that ends by bringing the views and cohorts up to date."""

BATCH_BYTES = 24 << 20
BATCH_SECONDS = 5.0
BYTES_WORTH_A_WORKER = 12 << 20
"""Less than this is measured in the time that another process takes to start."""


class ContourIngest:
    """The structure sets of one ingest. A set and its sighting are always committed together."""

    def __init__(self, ledger: Ledger, options: IngestOptions, withheld: Withheld, write: Write) -> None:
        self.ledger, self.options, self.withheld, self.write = ledger, options, withheld, write
        self.failed: list[tuple[Found, str]] = []
        self.withheld_paths: list[str] = []
        self._declared = _known(options.species)
        stored = ledger.connection.rows(
            "SELECT structure_set_id, patient_id, geometry_version, max(coalesce(species, declared)) "
            "FROM structure_sets JOIN patients USING (pseudonym) JOIN sightings ON content_id = structure_set_id "
            "WHERE dataset = ? GROUP BY ALL",
            options.dataset,
        )
        self._owners: dict[str, str] = {set_id: patient for set_id, patient, *_ in stored}
        self._outdated = {set_id for set_id, _, version, _ in stored if version < GEOMETRY_VERSION}
        # A name rule can make a GTV of something whose outline was not stored, in case it was a face.
        self._outdated.update(
            ledger.connection.column(
                "SELECT structure_set_id FROM structures JOIN geometry_metrics USING (structure_id) "
                "ANTI JOIN contours USING (structure_id) WHERE role IN ('gtv', 'node') AND volume_cm3 > 0"
            )
        )
        self._species = {patient: species for _, patient, _, species in stored if species}
        self._in_one_folder: dict[str, object] = {}
        self._rows: dict[str, list[Row]] = defaultdict(list)
        self._n_keeping_id = self._n_bytes = self._n_done = 0
        self._flushed_at = time.monotonic()

    def run(self, files: Sequence[Found], progress: Progress) -> None:
        unread = [found for found in files if not self._is_as_before(found)]
        if unread:
            self._measure(unread, progress)
        self._flush()
        if self._n_keeping_id:
            self.ledger.tally.notes.append(
                f"{counted(self._n_keeping_id, 'structure set')} kept the patient ID of an earlier ingest. "
                "To use the folders' names instead, take that one back with `cohortdb imports undo` first."
            )

    def _is_as_before(self, found: Found) -> bool:
        seen = self.ledger.unchanged(found.source)
        set_id = seen.content_id if seen else None
        if set_id is None or set_id not in self._owners or set_id in self._outdated:
            return False
        self._settle(found, set_id, None)
        return True

    def _measure(self, files: Sequence[Found], progress: Progress) -> None:
        from cohortdb.ingest.measuring import measure_file

        n_bytes = sum(found.source.size_bytes for found in files)
        jobs = self.options.jobs or min(pool.n_cores(), 1 + n_bytes // BYTES_WORTH_A_WORKER)
        work = partial(measure_file, rules=names.rules_of(self.ledger.connection, self.options.dataset))
        with pool.open_pool(jobs, self.options.scheduler) as workers:
            for (found, set_id), outcome in workers.map(work, self._read(files)):
                self._settle(found, set_id, outcome)
                progress("Measuring", self._n_done, len(files))
                if self._n_bytes > BATCH_BYTES or time.monotonic() - self._flushed_at > BATCH_SECONDS:
                    self._flush()
        progress("Measuring", len(files), len(files))

    def _read(self, files: Sequence[Found]) -> Iterator[tuple[tuple[Found, str], bytes]]:
        for self._n_done, found in enumerate(files):
            try:
                data = found.source.read(MAX_STRUCTURE_SET_BYTES)
            except Exception as error:
                self.failed.append((found, explain(error)))
                continue
            set_id = self.ledger.content_id([data])
            if set_id in self._owners and set_id not in self._outdated:
                self._settle(found, set_id, None)
            elif self.withheld.has("content", set_id):
                self.withheld_paths.append(found.source.path)
            else:
                yield (found, set_id), data

    def _settle(self, found: Found, set_id: str, outcome: "MeasuredSet | InputError | None") -> None:
        """Accounts for one file, which was just measured or is known already."""
        try:
            if isinstance(outcome, InputError):
                raise outcome
            if outcome and (set_id not in self._owners or set_id in self._outdated):
                self._add(found, set_id, outcome)
            else:
                self._meet_again(found, set_id)
        except InputError as error:
            self.failed.append((found, str(error)))

    def _meet_again(self, found: Found, set_id: str) -> None:
        patient_id, seen = self._owners[set_id], self.ledger.latest.get(found.source.path)
        is_same_file = seen is not None and seen.content_id == set_id
        is_news = self._declared is not None and self._species.get(patient_id) != self._declared
        self._agree_on_species(patient_id, None)
        if self.options.id_from == "folder":
            self._n_keeping_id += identity.folder_id(found.source.path, found.root)[0] != patient_id
        if is_same_file and not is_news:
            self.ledger.restate(found.source)
        else:
            self.ledger.record(found.source, "contours", None, set_id, self._declared)
        self.ledger.tally.files["duplicate" if not is_same_file else "updated" if is_news else "unchanged"] += 1

    def _add(self, found: Found, set_id: str, measured: "MeasuredSet") -> None:
        patient_id = self._owners.get(set_id) or self._identify(found, measured)
        if self.withheld.has("id", patient_id) or self.withheld.has("id", measured.header.patient_id):
            self.withheld_paths.append(found.source.path)
            return
        species = _known(measured.header.species)
        self._agree_on_species(patient_id, species)
        pseudonym = lookup.pseudonym(self.ledger.connection, self.options.dataset, patient_id)
        header = {name: value for name, value in asdict(measured.header).items() if name != "patient_id"}
        keys = {"structure_set_id": set_id, "pseudonym": pseudonym, "geometry_version": GEOMETRY_VERSION}
        self._rows["patients"].append(
            {"pseudonym": pseudonym, "dataset": self.options.dataset, "patient_id": patient_id}
        )
        self._rows["structure_sets"].append(header | keys | {"species": species})
        for each in measured.structures:
            key = {"structure_id": f"{set_id}:{each.structure['roi_number']}"}
            self._rows["structures"].append(key | {"structure_set_id": set_id} | each.structure)
            self._rows["geometry_metrics"].append(key | each.metrics)
            self._rows["contours"] += [key | {"packed": each.packed}] if each.packed else []
            self._rows["ellipsoid_fits"] += [key | each.shape] if each.shape else []
            self._n_bytes += len(each.packed or b"")
        seen = self.ledger.latest.get(found.source.path)
        if set_id in self._outdated:
            self._outdated.remove(set_id)
            self._rows["outdated"].append({"structure_set_id": set_id})
        if seen and seen.content_id == set_id and self._declared in (None, seen.declared):
            self.ledger.restate(found.source)
        else:
            self.ledger.record(found.source, "contours", None, set_id, self._declared)
        self.ledger.tally.files["updated" if set_id in self._owners else "ingested"] += 1
        self._owners[set_id] = patient_id

    def _identify(self, found: Found, measured: "MeasuredSet") -> str:
        tagged = measured.header.patient_id
        if self.options.id_from != "folder":
            if not self.withheld.has("id", tagged) and self.withheld.has_folder_of(found.source.path):
                raise InputError("its folder is named after a forgotten patient. Move it if it is someone else's")
            return identity.checked_id(tagged)
        name, is_below = identity.folder_id(found.source.path, found.root)
        # A patient's own folder can hold several scans. The folder that was given may be anything.
        marks = None if identity.is_placeholder(tagged) else tagged, None if is_below else measured.frames
        if marks != (None, None) and self._in_one_folder.setdefault(name, marks) != marks:
            raise InputError(
                f"the folder {name} also holds a structure set with another Patient ID or scan, which may be someone "
                "else's. Give --id-from folder a path that has one folder per patient in it"
            )
        return name

    def _agree_on_species(self, patient_id: str, tagged: str | None) -> None:
        claims = {"its DICOM tag": tagged, "--species": self._declared, "the database": self._species.get(patient_id)}
        made = {source: species for source, species in claims.items() if species}
        if len(set(made.values())) > 1:
            listed = ", ".join(f"{source} says {species}" for source, species in made.items())
            raise InputError(
                f"its species is in conflict: {listed}. Correct --species, or undo the import that was wrong"
            )
        if made:
            self._species[patient_id] = made.popitem()[1]

    def _flush(self) -> None:
        rows, self._rows, self._n_bytes = self._rows, defaultdict(list), 0
        connection = self.ledger.connection
        if rows or self.ledger.has_news:
            with self.write():
                if outdated := rows.pop("outdated", []):
                    from cohortdb.store.orphans import delete_orphans

                    connection.update("DELETE FROM structure_sets WHERE structure_set_id IN (FROM new_rows)", outdated)
                    delete_orphans(connection)
                connection.update(
                    "INSERT OR IGNORE INTO patients BY NAME SELECT DISTINCT * FROM new_rows", rows.pop("patients", [])
                )
                for table, new in rows.items():
                    connection.insert(table, new)
                self.ledger.flush()
        self._flushed_at = time.monotonic()


def _known(species: str | None) -> str | None:
    name = species_name(species or "")
    return None if name == UNKNOWN else name
