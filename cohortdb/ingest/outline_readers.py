"""The formats that hold outlines or masks. A new one is one more entry in `OUTLINE_READERS`."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cohortdb.file_kinds import MeasuredFrom
from cohortdb.readers import dicom
from cohortdb.readers.masks import signatures
from cohortdb.readers.source import Source

if TYPE_CHECKING:
    from cohortdb.readers.masks.structures import Naming
    from cohortdb.readers.rtstruct import Header, Roi


@dataclass(frozen=True)
class OutlineReader:
    """A format of outlines or masks. Its name is stored."""

    name: str
    version: int
    """Raise this when the reader or the geometry gives another result. The next ingest then reads files again."""
    recognises: Callable[[bytes], bool]
    """Tells from a file's first bytes whether it is of this format."""
    read: Callable[[bytes], "tuple[Header, list[Roi]]"] | None = None
    """Reads a file of outlines. A format of masks has none: its reader is the module of its name in `readers.masks`."""
    names_patient: bool = True

    @property
    def measured_from(self) -> MeasuredFrom:
        return MeasuredFrom.CONTOUR if self.read else MeasuredFrom.MASK


def _is_structure_set(head: bytes) -> bool:
    return dicom.storage_class(head) == dicom.STRUCTURE_SET_CLASS


def _read_structure_set(data: bytes) -> "tuple[Header, list[Roi]]":
    from cohortdb.readers.rtstruct import read_structure_set  # imports pydicom, which a search alone does not need

    return read_structure_set(data)


def read_mask(format_name: str, source: Source, naming: "Naming") -> "tuple[Header, list[Roi]]":
    """Read a mask from its file, in blocks. Only that format's library is imported."""
    from cohortdb.readers.masks.structures import structures_of

    module = importlib.import_module(f"cohortdb.readers.masks.{format_name}")
    return structures_of(module.read(source), naming)


OUTLINE_READERS = [
    OutlineReader("rtstruct", 3, _is_structure_set, _read_structure_set),
    OutlineReader("seg", 2, signatures.is_seg),
    OutlineReader("nifti", 2, signatures.is_nifti, names_patient=False),
    OutlineReader("nrrd", 2, signatures.is_nrrd, names_patient=False),
    OutlineReader("mha", 2, signatures.is_mha, names_patient=False),
]


def signature() -> str:
    """Name the readers with their versions. A file that they all declined is looked at again when this changes."""
    return ", ".join(f"{reader.name} {reader.version}" for reader in OUTLINE_READERS)
