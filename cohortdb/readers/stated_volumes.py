"""The volumes that a planning system states, and reading them from text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cohortdb.errors import InputError
from cohortdb.readers import values

_DECIMALS = re.compile(r"[.,](\d+)$")
_FINEST_DECIMALS = 6


@dataclass(frozen=True)
class StatedVolume:
    """The volume that a planning system gives for one structure."""

    line: int
    patient_id: str
    roi_name: str
    volume_cm3: float | None
    """None if it is missing or zero."""
    rounding_cm3: float
    """How far the true volume can be from it: half a step of its last decimal."""


class Entry(NamedTuple):
    """A stated volume as it is written in the file."""

    line: int
    patient_id: str
    structure: str
    volume: str


def stated_volumes(
    entries: Sequence[Entry], column: str, mark: values.DecimalMark | None, cm3_per_unit: float
) -> list[StatedVolume]:
    """Check the entries, and convert their volumes to cm³."""
    for entry in entries:
        _check(entry)
    texts = [entry.volume if _has_digits(entry.volume) else "" for entry in entries]
    volumes = values.numbers(texts, column, mark)
    if volumes is None:
        raise InputError(f"the column '{column}' mixes decimal points with decimal commas")
    # A spreadsheet drops the zero of 4.0, so the finest value shows how all were rounded.
    n_decimals = max((_n_decimals(text, volume) for text, volume in zip(texts, volumes, strict=True)), default=0)
    rounding_cm3 = 0.5 * 10**-n_decimals * cm3_per_unit

    stated = []
    for entry, volume in zip(entries, volumes, strict=True):
        volume_cm3 = volume * cm3_per_unit if volume else None
        stated.append(StatedVolume(entry.line, entry.patient_id, entry.structure, volume_cm3, rounding_cm3))
    return stated


def _has_digits(text: str) -> bool:
    """Tell a value from a word such as "not measured"."""
    return any(map(str.isdigit, text)) and not values.is_missing(text)


def _n_decimals(text: str, volume: float | None) -> int:
    if not volume:
        return 0
    written = _DECIMALS.search(text)
    if written and round(volume) != float(re.sub(r"\D", "", text)):  # the mark is not one of thousands
        return len(written[1])
    return next((n for n in range(_FINEST_DECIMALS) if round(volume, n) == volume), _FINEST_DECIMALS)


def _check(entry: Entry) -> None:
    if not entry.patient_id:
        raise InputError(f"line {entry.line} names no patient")
    if not entry.structure:
        raise InputError(f"line {entry.line} names no structure")
    if _has_digits(entry.volume) and (not values.is_number(entry.volume) or entry.volume.startswith("-")):
        raise InputError(f"the volume on line {entry.line} is not a number of zero or more")
