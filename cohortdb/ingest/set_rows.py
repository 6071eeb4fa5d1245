"""Writing measured sets as rows of the tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cohortdb.file_kinds import MeasuredFrom
from cohortdb.ingest.identity import KnownSet
from cohortdb.roles import NameRules, role_of
from cohortdb.store import Connection, lookup, name_rules
from cohortdb.store.models import Base, Contours, EllipsoidFit, GeometryMetrics, Structure, StructureSet

if TYPE_CHECKING:
    from cohortdb.ingest.measuring import MeasuredSet, MeasuredStructure

_FRAME_DIGITS = 16


@dataclass(frozen=True)
class SetRows:
    """A set whose rows are about to be written."""

    known: KnownSet
    measured: "MeasuredSet"
    measured_from: MeasuredFrom


def write_sets(connection: Connection, dataset: str, sets: Sequence[SetRows]) -> None:
    """Write these sets, with their patients and structures."""
    rules = name_rules.rules_of(connection, dataset)  # another program may have changed them since the measuring
    patients = []
    records: dict[type[Base], list[Base]] = defaultdict(list)
    for waiting in sets:
        known = waiting.known
        header = waiting.measured.header
        pseudonym = lookup.pseudonym(connection, dataset, known.patient_id)
        patients.append({"pseudonym": pseudonym, "dataset": dataset, "patient_id": known.patient_id})
        structure_set = StructureSet(
            structure_set_id=known.set_id,
            pseudonym=pseudonym,
            sop_instance_uid=header.sop_instance_uid,
            study_date=header.study_date,
            edited_at=header.edited_at,
            created_at=header.created_at,
            approval_status=header.approval_status,
            modality=header.modality,
            species=known.tagged_species,
            issuer_digest=known.issuer_digest,
            measured_from=waiting.measured_from,
            label=header.label,
            day=header.day,
        )
        records[StructureSet].append(structure_set)
        n_with_number: Counter[int] = Counter()
        for measured in waiting.measured.structures:
            structure_id = f"{known.set_id}:{measured.roi_number}"
            n_with_number[measured.roi_number] += 1
            if n_with_number[measured.roi_number] > 1:  # the pieces of a mask's value share its number
                structure_id += f".{n_with_number[measured.roi_number]}"
            frame = connection.digest("frame", measured.frame_uid).hex()[:_FRAME_DIGITS] if measured.frame_uid else None
            for record in _structure_records(known.set_id, structure_id, frame, measured, rules):
                records[type(record)].append(record)
    connection.run_on_rows("INSERT OR IGNORE INTO patients BY NAME SELECT DISTINCT * FROM new_rows", patients)
    for of_one_table in records.values():
        connection.add(of_one_table)


def _structure_records(
    set_id: str, structure_id: str, frame: str | None, measured: "MeasuredStructure", rules: NameRules
) -> Iterator[Base]:
    yield Structure(
        structure_id=structure_id,
        structure_set_id=set_id,
        roi_number=measured.roi_number,
        roi_name=measured.roi_name,
        interpreted_type=measured.interpreted_type,
        role=role_of(measured.roi_name, measured.interpreted_type, rules),
        stated_volume_cm3=measured.stated_volume_cm3,
        contour_hash=measured.contour_hash,
        frame=frame,
    )
    yield GeometryMetrics(
        structure_id=structure_id,
        n_slices=measured.n_slices,
        slice_spacing_mm=measured.slice_spacing_mm,
        spacing_source=measured.spacing_source,
        volume_cm3=measured.volume_cm3,
        max_diameter_mm=measured.max_diameter_mm,
        ibsi_diameter_mm=measured.ibsi_diameter_mm,
        flags=measured.flags,
    )
    if measured.packed:
        yield Contours(structure_id=structure_id, packed=measured.packed)
    if measured.shape:
        yield EllipsoidFit(structure_id=structure_id, **vars(measured.shape))
