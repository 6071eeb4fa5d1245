"""Telling from its first bytes whether a file is DICOM, and whether it is a structure set."""

import re
from functools import cache

HEAD_BYTES = 4096
STRUCTURE_SET_CLASS = b"1.2.840.10008.5.1.4.1.1.481.3"
_DIRECTORY_CLASS = b"1.2.840.10008.1.3.10"

_FIRST_BYTES = (b"DICM", b"\x02\x00", b"\x08\x00", b"\x00\x08", b"\x00\x00")
# The tags of Media Storage SOP Class UID and SOP Class UID, the latter in both byte orders.
_STORAGE_CLASS = re.compile(rb"(?:\x02\0\x02\0|\x08\0\x16\0|\0\x08\0\x16).{4}(1\.2\.840\.10008\.[\d.]+)", re.DOTALL)
_MODALITY = re.compile(rb"(?:\x08\0\x60\0|\0\x08\0\x60).{4}RTSTRUCT", re.DOTALL)


def storage_class(head: bytes) -> bytes | None:
    """The SOP class of a file that starts so, with or without a preamble. Empty if unknown; None if not DICOM."""
    has_preamble = head[128:132] == b"DICM"
    if not has_preamble and not head.startswith(_FIRST_BYTES):
        return None
    found = _STORAGE_CLASS.search(head, 132 * has_preamble)
    # The modality catches a set whose class an anonymiser replaced, or whose file meta is wrong.
    if b"RTSTRUCT" in head and _MODALITY.search(head) and not (found and found[1] == _DIRECTORY_CLASS):
        return STRUCTURE_SET_CLASS
    if found:
        return found[1]
    # Cut short before it says what it is: let the reader report the damage.
    return (STRUCTURE_SET_CLASS if len(head) < 300 else b"") if has_preamble else None


@cache
def class_name(uid: bytes) -> str:
    """The standard's name for a UID, or else the UID itself."""
    from pydicom.uid import UID

    return UID(uid.decode("latin-1"), validation_mode=0).name
