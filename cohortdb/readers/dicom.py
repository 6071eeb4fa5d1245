"""Telling from its first bytes whether a file is DICOM, and whether it is a structure set."""

import re
from functools import cache, lru_cache

HEAD_BYTES = 4096
STRUCTURE_SET_CLASS = b"1.2.840.10008.5.1.4.1.1.481.3"
_DIRECTORY_CLASS = b"1.2.840.10008.1.3.10"
_UNKNOWN_CLASS = b""

PREFIX = b"DICM"
PREAMBLE_BYTES = 128
"""The prefix follows this many bytes of no meaning. Some writers leave them out, or the prefix too."""

_SHORTEST_WHOLE_FILE_BYTES = 300
_STARTS_WITHOUT_PREAMBLE = (
    PREFIX,
    b"\x02\x00",  # group 0002
    b"\x08\x00",  # group 0008
    b"\x00\x08",  # group 0008, big endian
    b"\x00\x00",  # group 0000
)
# In both patterns, four bytes of VR and length stand between the tag and the value.
_STORAGE_CLASS = re.compile(
    rb"(?:\x02\0\x02\0"  # Media Storage SOP Class UID
    rb"|\x08\0\x16\0"  # SOP Class UID
    rb"|\0\x08\0\x16)"  # SOP Class UID, big endian
    rb".{4}(?P<uid>1\.2\.840\.10008\.[\d.]+)",
    re.DOTALL,
)
_STRUCTURE_SET_MODALITY = re.compile(
    rb"(?:\x08\0\x60\0"  # Modality
    rb"|\0\x08\0\x60)"  # Modality, big endian
    rb".{4}RTSTRUCT",
    re.DOTALL,
)


@lru_cache(maxsize=1)  # several readers ask about each file in turn
def storage_class(head: bytes) -> bytes | None:
    """Find the SOP class UID in a file's first bytes. It is empty if unknown, and None if the file is not DICOM."""
    has_preamble = head.startswith(PREFIX, PREAMBLE_BYTES)
    if has_preamble:
        match = _STORAGE_CLASS.search(head, PREAMBLE_BYTES + len(PREFIX))
    elif head.startswith(_STARTS_WITHOUT_PREAMBLE):
        match = _STORAGE_CLASS.search(head)
    else:
        return None
    stated_class = match["uid"] if match else None

    # The modality reveals a set whose class an anonymiser replaced, or whose file meta is wrong.
    if stated_class != _DIRECTORY_CLASS and _has_structure_set_modality(head):
        return STRUCTURE_SET_CLASS
    if stated_class:
        return stated_class
    if not has_preamble:
        return None
    if len(head) < _SHORTEST_WHOLE_FILE_BYTES:
        # It ends before it says what it is. The reader of structure sets will report the damage.
        return STRUCTURE_SET_CLASS
    return _UNKNOWN_CLASS


def _has_structure_set_modality(head: bytes) -> bool:
    if b"RTSTRUCT" not in head:  # much faster than the pattern, and this is asked of every CT slice
        return False
    return bool(_STRUCTURE_SET_MODALITY.search(head))


@cache
def class_name(uid: bytes) -> str:
    """Give the standard's name for a UID, or else the UID itself."""
    from pydicom.config import IGNORE
    from pydicom.uid import UID

    return UID(uid.decode("latin-1"), validation_mode=IGNORE).name
