"""Reading a planning system's own volumes, from a table or from an Eclipse DVH export."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.sheets import Sheet, read_text
from cohortdb.readers.tables import Row, TextTable, find_table

# Column names and units are spelt as by `values.key`.
_STRUCTURE_COLUMNS = ("structureid", "structure", "roiname", "structurename", "roi", "contour", "contourname")
_VOLUME_COLUMN = re.compile(
    r"(?:structure|roi|reference|eclipse|tps)?vol(?:umen|ume)?(?:in)?(?P<unit>|cm3?|ccm?|ml|mm3?|l)"
)
_CM3_PER_UNIT = {"": 1, "cm3": 1, "cm": 1, "cc": 1, "ccm": 1, "ml": 1, "mm3": 1e-3, "mm": 1e-3, "l": 1e3}

_DVH_LINE = re.compile(
    r"^[ \t]*(?P<heading>Patient ID|Structure|Volume \[[^\]\n]*\])[ \t]*:(?P<value>.*)$", re.MULTILINE
)


class _DvhHeading(StrEnum):
    """What a line of a DVH export states. The heading of a volume goes on with its unit."""

    PATIENT = "Patient ID"
    STRUCTURE = "Structure"
    VOLUME = "Volume"


@dataclass(frozen=True)
class StatedVolume:
    """The volume that a planning system gives for one structure."""

    line: int
    patient_id: str
    roi_name: str
    volume_cm3: float | None
    """None if it is missing or zero."""


class _Entry(NamedTuple):
    """A stated volume as it is written in the file."""

    line: int
    patient: str
    structure: str
    volume: str


@dataclass(frozen=True)
class _Positions:
    """Where the three columns are in a table."""

    patient: int
    structure: int
    volume: int


def find_volumes(sheets: Sequence[Sheet]) -> TextTable | None:
    """Find a table with columns for the patient, the structure and its volume."""
    return find_table(sheets, lambda header: _find_columns(header) is not None)


def read_table(table: TextTable) -> list[StatedVolume]:
    """Read a table that `find_volumes` gave. The unit is in the header or in a row below it, and is otherwise cm³."""
    positions = _find_columns(table.header)
    assert positions is not None
    entries = [_entry(row, positions) for row in table.rows()]

    column_name = table.header[positions.volume]
    unit = _VOLUME_COLUMN.sub(r"\g<unit>", values.key(column_name))
    if entries and _is_row_of_units(entries[0]):
        row_of_units = entries.pop(0)
        unit = values.key(row_of_units.volume) or unit
    if unit not in _CM3_PER_UNIT:
        raise InputError(f"its volumes are in '{unit}'. Give them in cm³, cc, ml or mm³")
    return _stated_volumes(entries, column_name, table.delimiter, _CM3_PER_UNIT[unit])


def _find_columns(header: Sequence[str]) -> _Positions | None:
    patient = values.position_of(header, values.PATIENT_COLUMNS)
    structure = values.position_of(header, _STRUCTURE_COLUMNS)
    volumes = [position for position, name in enumerate(header) if _VOLUME_COLUMN.fullmatch(values.key(name))]
    if patient is None or structure is None or not volumes:
        return None
    if len(volumes) > 1:
        raise InputError("it has more than one column of volumes. Keep only the planning system's")
    return _Positions(patient, structure, volumes[0])


def _entry(row: Row, positions: _Positions) -> _Entry:
    return _Entry(row.line, row.cells[positions.patient], row.cells[positions.structure], row.cells[positions.volume])


def _is_row_of_units(entry: _Entry) -> bool:
    return not entry.patient and not entry.structure and not values.is_number(entry.volume)


def is_dvh(sheets: Sequence[Sheet]) -> bool:
    """Tell whether a file is a DVH export: a text with lines for a patient, a structure and a volume."""
    for sheet in sheets:
        if sheet.name:
            continue
        headings = {_dvh_heading(match) for match in _DVH_LINE.finditer(sheet.head)}
        if headings == set(_DvhHeading):
            return True
    return False


def read_dvh(sheet: Sheet) -> list[StatedVolume]:
    """Read the volumes of a DVH export. Each belongs to the last patient and structure that are named above it."""
    entries = []
    patient = ""
    structure = ""
    for line_number, line in enumerate(read_text(sheet.source).splitlines(), 1):
        match = _DVH_LINE.match(line)
        if not match:
            continue
        heading = _dvh_heading(match)
        text = values.clean(match["value"])
        if heading is _DvhHeading.PATIENT:
            patient = text
        elif heading is _DvhHeading.STRUCTURE:
            structure = text
        elif "%" not in match["heading"]:
            entries.append(_Entry(line_number, patient, structure, text))
    return _stated_volumes(entries, _DvhHeading.VOLUME, delimiter="\t", cm3_per_unit=1)


def _dvh_heading(match: re.Match[str]) -> _DvhHeading:
    without_unit, _, _ = match["heading"].partition(" [")
    return _DvhHeading(without_unit)


def _stated_volumes(entries: list[_Entry], column_name: str, delimiter: str, cm3_per_unit: float) -> list[StatedVolume]:
    """Check the entries, and convert their volumes to cm³."""
    if not entries:
        raise InputError("it has no rows")
    for entry in entries:
        _check_entry(entry)
    texts = [entry.volume for entry in entries]
    volumes = values.numbers(texts, column_name, values.decimal_mark(texts, delimiter))
    if volumes is None:
        raise InputError(f"the column '{column_name}' mixes decimal points with decimal commas")

    stated = []
    for entry, volume in zip(entries, volumes, strict=True):
        volume_cm3 = volume * cm3_per_unit if volume else None
        stated.append(StatedVolume(entry.line, values.patient_id(entry.patient), entry.structure, volume_cm3))
    return stated


def _check_entry(entry: _Entry) -> None:
    if not entry.patient:
        raise InputError(f"line {entry.line} names no patient")
    if not entry.structure:
        raise InputError(f"line {entry.line} names no structure")
    if values.is_missing(entry.volume):
        return
    if not values.is_number(entry.volume) or entry.volume.startswith("-"):
        raise InputError(f"the volume on line {entry.line} is not a number of zero or more")
