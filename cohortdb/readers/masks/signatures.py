"""Telling the formats of masks from a file's first bytes. This is asked of every file, so it imports nothing heavy."""

import re

from cohortdb.readers import dicom

NIFTI_1_HEADER_BYTES = 348
NIFTI_2_HEADER_BYTES = 540

_NIFTI_1_STARTS = (NIFTI_1_HEADER_BYTES.to_bytes(4, "little"), NIFTI_1_HEADER_BYTES.to_bytes(4, "big"))
_NIFTI_1_MAGIC_OFFSET = 344
_NIFTI_2_MAGIC_OFFSET = 4
_MHA_FIRST_LINE = re.compile(rb"\s*\w+[ \t]*=")
_MHA_IMAGE = re.compile(rb"\s*ObjectType[ \t]*=[ \t]*Image\b")
_MHA_SIZES = re.compile(rb"^[ \t]*DimSize[ \t]*=[ \t]*\d", re.MULTILINE)
_SEG_CLASSES = (
    b"1.2.840.10008.5.1.4.1.1.66.4",  # Segmentation
    b"1.2.840.10008.5.1.4.1.1.66.7",  # Label Map Segmentation
)
_SEG_MODALITY = re.compile(rb"(?:\x08\0\x60\0|\0\x08\0\x60).{4}SEG[ \0]", re.DOTALL)


def is_nifti(head: bytes) -> bool:
    """Tell whether a file is NIfTI-1 or NIfTI-2. A detached header counts, so that its reader can give advice."""
    if head.startswith(_NIFTI_1_STARTS) or head.startswith(b"n+1\0", _NIFTI_1_MAGIC_OFFSET):
        return True
    return is_nifti_2(head)


def is_nifti_2(head: bytes) -> bool:
    """Tell whether a file has the longer header of NIfTI-2."""
    return head.startswith((b"n+2\0", b"ni2\0"), _NIFTI_2_MAGIC_OFFSET)


def is_nrrd(head: bytes) -> bool:
    """Tell whether a file is NRRD, or a detached header of it."""
    return head.startswith(b"NRRD00")


def is_mha(head: bytes) -> bool:
    """Tell whether a file is a MetaImage, or a detached header of one."""
    if not _MHA_FIRST_LINE.match(head):
        return False
    return bool(_MHA_IMAGE.match(head) or _MHA_SIZES.search(head))


def is_seg(head: bytes) -> bool:
    """Tell whether a file is a DICOM segmentation of voxels."""
    storage_class = dicom.storage_class(head)
    if storage_class == b"":  # an anonymiser may have replaced it
        return bool(_SEG_MODALITY.search(head))
    return storage_class in _SEG_CLASSES
