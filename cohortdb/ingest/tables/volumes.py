"""Storing a planning system's own volumes, from a table or from a DVH export."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import ClassVar, Self

from cohortdb.display import counted, listed
from cohortdb.errors import InputError
from cohortdb.file_kinds import FileKind
from cohortdb.ingest import matching
from cohortdb.ingest.matching import Mismatch
from cohortdb.ingest.options import IngestOptions, ReadAs
from cohortdb.ingest.tables.cells import VOLUME_CELLS
from cohortdb.ingest.tables.reader import Loaded, Rival, TableReader, Target
from cohortdb.readers import volumes
from cohortdb.readers.column_roles import ColumnRole
from cohortdb.readers.dvh import read_dvh
from cohortdb.readers.patient_tables import PatientFinder
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.stated_volumes import StatedVolume
from cohortdb.store.models import Reading, ReferenceVolume

_HEADINGS = {
    Mismatch.NO_CONTOUR: "Unmatched until their contours are ingested",
    Mismatch.SEVERAL_CONTOURS: "Ambiguous, because the patient has several different structures of that name",
    Mismatch.EDITED: "Not used, because the contour was edited after this same volume was first imported",
}
# A number that was imported before stays with the contour that it described, even if that was edited since.
_KEEP_EARLIER_CONTOURS = """
    UPDATE reference_volumes AS new SET pseudonym = old.pseudonym, contour_hash = old.contour_hash FROM (
        SELECT DISTINCT ON (dataset, patient_id, roi_name, volume_cm3) * FROM reference_volumes
        WHERE contour_hash IS NOT NULL ORDER BY reading_id DESC
    ) AS old
    WHERE new.reading_id = ? AND old.dataset = new.dataset AND old.patient_id = new.patient_id
        AND old.roi_name = new.roi_name AND old.volume_cm3 = new.volume_cm3
"""


class _StatedVolumes(TableReader):
    kind = FileKind.VOLUMES
    source: ClassVar[str]
    """The rows' `reference_source`."""

    def __init__(self, rows: Sequence[StatedVolume]) -> None:
        self._rows = rows
        self._n_stored = 0
        self._disagreeing: list[StatedVolume] = []

    def insert(self, target: Target) -> None:
        rows_of_structure = defaultdict(list)
        for row in self._rows:
            if row.volume_cm3 and not target.withheld.has_row_of(row.patient_id):
                rows_of_structure[row.patient_id, row.roi_name.casefold()].append(row)
        records = []
        for rows in rows_of_structure.values():
            if len({row.volume_cm3 for row in rows}) > 1:
                self._disagreeing += rows
                continue
            record = ReferenceVolume(
                **vars(rows[0]),
                reading_id=target.reading.reading_id,
                dataset=target.reading.dataset,
                source=self.source,
                pseudonym=None,
                contour_hash=None,
                precedence=target.reading.reading_id,
            )
            records.append(record)
        target.connection.add(records)
        self._n_stored = len(records)

    def finish(self, target: Target, corrected: Sequence[Rival], others: Sequence[Rival]) -> Loaded:
        connection = target.connection
        others = [rival for rival in others if rival.reading.reader == self.name]
        VOLUME_CELLS.set_precedence(target, corrected, others)
        connection.execute(_KEEP_EARLIER_CONTOURS, target.reading.reading_id)
        matching.match_rows(connection)
        unmatched = matching.unmatched_volumes(connection, target.reading.reading_id)
        details = []
        for mismatch, heading in _HEADINGS.items():
            rows = [row.description for row in unmatched if row.mismatch is mismatch]
            if rows:
                details.append(f"{heading}: {listed(rows)}.")
        if self._disagreeing:
            rows = [f"line {row.line} ({row.patient_id}, {row.roi_name})" for row in self._disagreeing]
            details.append(f"Ambiguous, because the rows disagree: {listed(rows)}.")
        details += VOLUME_CELLS.disagreements(target, others)
        summary = f"{counted(len(self._rows), 'row')} read, {self._n_stored - len(unmatched):,} matched to a structure"
        n_without = sum(row.volume_cm3 is None for row in self._rows)
        if n_without:
            summary += f", {n_without:,} without a volume"
        return Loaded(summary, details)


class VolumesReader(_StatedVolumes):
    """A table of patient, structure and volume."""

    name = "volumes"
    version = 2
    source = "table"
    options_used = ("columns", "encoding")

    @classmethod
    def recognise(cls, sheets: Sequence[Sheet], options: IngestOptions, patient_ids: Collection[str]) -> Self | None:
        named = options.named_columns
        tables = volumes.find_volumes(sheets, PatientFinder(patient_ids, named.get(ColumnRole.PATIENT)), named)
        if tables:
            return cls(volumes.read_volumes(tables, named))
        if options.read_as is ReadAs.VOLUMES:
            raise InputError(
                "no header names a patient, a structure and a volume. Try: Patient ID, Structure, Volume [cm3]. "
                "Or name them with --column patient=NAME, structure=NAME and volume_cm3=NAME"
            )
        return None

    def corrects(self, target: Target, old: Reading, *, is_overwritten: bool) -> bool:
        return is_overwritten or VOLUME_CELLS.resemble(target, old)


class DvhReader(_StatedVolumes):
    """A DVH export. One file is often overwritten patient after patient, so it corrects none."""

    name = "dvh"
    version = 2
    source = "dvh"

    @classmethod
    def recognise(cls, sheets: Sequence[Sheet], options: IngestOptions, patient_ids: Collection[str]) -> Self | None:
        rows = read_dvh(sheets)
        return cls(rows) if rows else None
