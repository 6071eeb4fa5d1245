"""Recognising a file that is not DICOM, and storing what it holds. A new format is one more `TableReader`."""

from collections.abc import Collection, Sequence

from cohortdb.ingest.options import IngestOptions
from cohortdb.ingest.tables.clinical import ClinicalReader
from cohortdb.ingest.tables.decisions import DecisionsReader
from cohortdb.ingest.tables.reader import TableReader
from cohortdb.ingest.tables.registry import RegistryReader
from cohortdb.ingest.tables.sizes import SizesReader
from cohortdb.ingest.tables.volumes import DvhReader, VolumesReader
from cohortdb.readers.sheets import Sheet

TABLE_READERS: list[type[TableReader]] = [
    ClinicalReader,
    SizesReader,
    DecisionsReader,
    DvhReader,
    VolumesReader,
    RegistryReader,
]
"""In the order in which they are asked."""

UNRECOGNISED = "not DICOM, a registry export, review decisions, or a table of patient, structure and volume"


def recognise(sheets: Sequence[Sheet], options: IngestOptions, patient_ids: Collection[str]) -> TableReader | None:
    """Give the first reader that can read the file, ready to store it."""
    if not sheets:
        return None
    for reader_type in TABLE_READERS:
        reader = reader_type.recognise(sheets, options, patient_ids)
        if reader:
            return reader
    return None
