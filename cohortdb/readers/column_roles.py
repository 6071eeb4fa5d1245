"""What a table's column can stand for, where the user names it with `--column ROLE=NAME`."""

from collections.abc import Iterable, Mapping
from enum import StrEnum

from cohortdb.errors import suggest


class ColumnRole(StrEnum):
    PATIENT = "patient"
    STRUCTURE = "structure"
    LESION = "lesion"
    DATE = "date"
    DAY = "day"
    DIAMETER_MM = "diameter_mm"
    DIAMETER_CM = "diameter_cm"
    VOLUME_CM3 = "volume_cm3"
    VOLUME_MM3 = "volume_mm3"
    COUNT = "count"


NamedColumns = Mapping[ColumnRole, str]


def parse_named_columns(texts: Iterable[str]) -> NamedColumns:
    """Read options such as "patient=TCIA code". Raises `ValueError` at a malformed one."""
    named = {}
    for text in texts:
        word, _, name = (part.strip() for part in text.partition("="))
        if not name:
            raise ValueError(f"Write '{text}' as ROLE=NAME, such as patient=MRN")
        if word.casefold() not in list(ColumnRole):
            raise ValueError(f"There is no role '{word}'. {suggest(word, ColumnRole)}")
        role = ColumnRole(word.casefold())
        if role in named:
            raise ValueError(f"It names two columns for {role}")
        named[role] = name
    return named
