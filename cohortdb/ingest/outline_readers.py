"""The formats that hold outlines. A new one is one more entry in `OUTLINE_READERS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cohortdb.readers import dicom

if TYPE_CHECKING:
    from cohortdb.readers.rtstruct import Header, Roi


@dataclass(frozen=True)
class OutlineReader:
    """A format of outlines. Its name is stored."""

    name: str
    version: int
    """Raise this when the reader or the geometry gives another result. The next ingest then reads files again."""
    recognises: Callable[[bytes], bool]
    """Tells from a file's first bytes whether it is of this format."""
    read: Callable[[bytes], "tuple[Header, list[Roi]]"]


def _is_structure_set(head: bytes) -> bool:
    return dicom.storage_class(head) == dicom.STRUCTURE_SET_CLASS


def _read_structure_set(data: bytes) -> "tuple[Header, list[Roi]]":
    from cohortdb.readers.rtstruct import read_structure_set  # imports pydicom, which a search alone does not need

    return read_structure_set(data)


OUTLINE_READERS = [OutlineReader("rtstruct", 2, _is_structure_set, _read_structure_set)]


def signature() -> str:
    """Name the readers with their versions. A file that they all declined is looked at again when this changes."""
    return ", ".join(f"{reader.name} {reader.version}" for reader in OUTLINE_READERS)
