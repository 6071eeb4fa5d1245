"""Telling whether a column is about the patient, a lesion or a visit, in a table with several rows for a patient."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from cohortdb.readers.row_keys import RowKey

_LEAST_SHARE_FILLED = 0.5
"""In a column that is emptier, values in first rows may stand there by chance."""


class Level(StrEnum):
    """What a column has one value for."""

    PATIENT = "patient"
    LESION = "lesion"
    VISIT = "visit"
    LESION_AND_VISIT = "lesion and visit"

    def subject(self, key: RowKey) -> RowKey:
        """Reduce a row's key to what a column of this level is about."""
        if self is Level.PATIENT:
            return RowKey(key.patient_id)
        if self is Level.LESION:
            return key._replace(scan_time=None)
        if self is Level.VISIT:
            return key._replace(lesion=None)
        return key


class Cell(NamedTuple):
    """One row's value in a column. A cell such as "unknown" has no value, but is not blank."""

    key: RowKey
    value: str | None
    is_blank: bool


def level_of_rows(keys: Sequence[RowKey]) -> Level:
    """Give the level of a column that can differ in every row."""
    has_lesions = any(key.lesion is not None for key in keys)
    has_times = any(key.scan_time is not None for key in keys)
    if has_lesions and has_times:
        return Level.LESION_AND_VISIT
    if has_lesions:
        return Level.LESION
    if has_times:
        return Level.VISIT
    return Level.PATIENT


def level_of(cells: Sequence[Cell]) -> Level:
    """Give the widest level at which a column has one value. In doubt it is the narrower, so that no value spreads."""
    if all(cell.value is None for cell in cells):
        return Level.PATIENT
    of_rows = level_of_rows([cell.key for cell in cells])
    wider = [Level.PATIENT]
    if of_rows is Level.LESION_AND_VISIT:
        wider += [Level.LESION, Level.VISIT]
    for level in wider:
        groups = defaultdict(list)
        for cell in cells:
            groups[level.subject(cell.key)].append(cell)
        several = [group for group in groups.values() if len(group) > 1]
        if _is_repeated(several) or _is_written_once(several):
            return level
    return of_rows


def _is_repeated(groups: Sequence[Sequence[Cell]]) -> bool:
    """Tell whether the rows of each group agree, blanks included. Blanks alone show nothing."""
    all_agree = all(cell.value == group[0].value for group in groups for cell in group)
    return all_agree and any(group[0].value is not None for group in groups)


def _is_written_once(groups: Sequence[Sequence[Cell]]) -> bool:
    """Tell whether only each group's first row is filled in, as under merged cells.

    A mark such as "x" for the index lesion looks so too. It is told apart by being rare, or always the same.
    """
    if not all(cell.is_blank for group in groups for cell in group[1:]):
        return False
    written = [group[0].value for group in groups if group[0].value is not None]
    return len(set(written)) > 1 and len(written) > _LEAST_SHARE_FILLED * len(groups)
