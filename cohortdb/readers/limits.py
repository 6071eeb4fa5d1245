"""The largest inputs that are read. Each is far above any real file."""

from cohortdb.errors import InputError

MEGABYTE = 1_000_000
MAX_STRUCTURE_SET_BYTES = 250 * MEGABYTE
MAX_POINTS = 5_000_000
MAX_CONTOURS = 200_000
MAX_COORDINATE_MM = 100_000
MAX_MASK_VOXELS = 10_000_000_000
"""This counts every layer of a .seg.nrrd, and every frame of a DICOM SEG."""
MAX_MASK_BYTES = 10_000 * MEGABYTE
"""The voxels once unpacked. They are never all in memory, so masks need no limit on their expansion."""
MAX_MASK_SIDE_VOXELS = 65_535
MAX_MASK_HEADER_BYTES = 100 * MEGABYTE
MAX_TEXT_HEADER_BYTES = 10 * MEGABYTE
MAX_TEXT_VOXELS_BYTES = 100 * MEGABYTE
MAX_VOXEL_MM = 100
MAX_LABELS = 1_000
MAX_RUNS = 5_000_000
"""A run is an unbroken stretch of one label along a row. Each takes 16 bytes."""
MAX_FRAMES = 100_000
MAX_FRAME_VOXELS = 25_000_000
MAX_COMPRESSED_FRAMES_BYTES = 250 * MEGABYTE
MAX_TABLE_BYTES = 50_000 * MEGABYTE
MAX_WORKBOOK_BYTES = 1_000 * MEGABYTE
MAX_WORKBOOK_CELLS = 30_000_000
MAX_SMALL_TABLE_BYTES = 100 * MEGABYTE
MAX_LINE_BYTES = 1 * MEGABYTE
MAX_NESTED_ZIP_BYTES = 500 * MEGABYTE
MAX_ZIP_DEPTH = 3
MAX_EXPANSION = 500
"""How many times its packed size a compressed file may be."""
_HARMLESS_UNPACKED_BYTES = 10 * MEGABYTE
"""A file that unpacks to no more than this may expand by any factor."""


def too_large(subject: str, limit_bytes: int) -> InputError:
    """Make the error for a file, or a part of one, that exceeds a limit."""
    return InputError(f"{subject} is larger than the limit of {limit_bytes // MEGABYTE:,} MB")


def check_count(count: int, limit: int, things: str) -> None:
    """Refuse a file that has too many of something."""
    if count > limit:
        raise InputError(f"it has more than the limit of {limit:,} {things}")


def check_expansion(packed_bytes: int, unpacked_bytes: int) -> None:
    """Refuse a compressed file that could fill the memory or the disk when it is unpacked."""
    if unpacked_bytes > max(_HARMLESS_UNPACKED_BYTES, MAX_EXPANSION * packed_bytes):
        raise InputError(f"it unpacks to more than the limit of {MAX_EXPANSION} times its packed size")
