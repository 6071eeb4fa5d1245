"""Telling from its first bytes whether a file is DICOM, and whether it is a structure set."""

import re
from functools import cache
from typing import Literal

HEAD_BYTES = 4096
STRUCTURE_SET_CLASS = b"1.2.840.10008.5.1.4.1.1.481.3"

_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08", b"\x00\x00")
_STORAGE_CLASS = re.compile(rb"(?:\x02\0\x02\0|\x08\0\x16\0|\0\x08\0\x16).{4}(1\.2\.840\.10008\.[\d.]+)", re.DOTALL)
_MODALITY = re.compile(rb"(?:\x08\0\x60\0|\0\x08\0\x60).{4}RTSTRUCT", re.DOTALL)


def classify(head: bytes) -> Literal["structure_set", "other"] | None:
    """What kind of DICOM object starts with these bytes, with or without a preamble; None if it is not DICOM."""
    has_preamble = head[128:132] == b"DICM"
    if not has_preamble and not head.startswith((*_FIRST_GROUPS, b"DICM")):
        return None
    classes = _STORAGE_CLASS.findall(head)
    # The modality catches a set whose class UID an anonymiser replaced. A DICOMDIR only lists modalities.
    if STRUCTURE_SET_CLASS in classes or (not classes and _MODALITY.search(head)):
        return "structure_set"
    if classes:
        return "other"
    # Cut short before it says what it is: let the reader report the damage.
    return ("structure_set" if len(head) < 300 else "other") if has_preamble else None


def describe(head: bytes) -> str:
    """The kind of a DICOM object that is not a structure set, such as "CT Image Storage"."""
    found = _STORAGE_CLASS.search(head)
    return class_name(found[1]) if found else "a DICOM object of unknown class"


@cache
def class_name(uid: bytes) -> str:
    """The standard's name for a UID, or else the UID itself."""
    from pydicom.uid import UID

    return UID(uid.decode("latin-1"), validation_mode=0).name
