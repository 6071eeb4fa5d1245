"""What a file turned out to hold."""

from enum import StrEnum


class FileKind(StrEnum):
    """The kind of data in a file, or why it gave none. The values are stored."""

    CONTOURS = "contours"
    REGISTRY = "registry"
    VOLUMES = "volumes"
    CLINICAL = "clinical"
    SIZES = "sizes"
    DECISIONS = "decisions"
    OTHER = "other"
    FAILED = "failed"


ONLY_ON_REQUEST = (FileKind.CLINICAL, FileKind.SIZES)
"""The kinds of table that are read only under --as."""


class Overlap(StrEnum):
    """What a registry file does to another that has the same sites and years. The values are stored."""

    REPLACE = "replace"
    APPEND = "append"


class MeasuredFrom(StrEnum):
    """What a set's sizes were measured on. The values are stored."""

    CONTOUR = "contour"
    MASK = "mask"
    TABLE = "table"
