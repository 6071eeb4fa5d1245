"""A planning system's own volumes, from a table or from an Eclipse DVH export."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.sheets import Sheet, read_text
from cohortdb.readers.tables import TextTable, find_table

_STRUCTURE_COLUMNS = ("structureid", "structure", "roiname", "structurename", "roi", "contour", "contourname")
_VOLUME_COLUMN = re.compile(r"(?:structure|roi|reference|eclipse|tps)?vol(?:ume|umen)?(?:in)?(|cm3?|ccm?|ml|mm3?|l)")
_CM3_PER_UNIT = {"": 1, "cm3": 1, "cm": 1, "cc": 1, "ccm": 1, "ml": 1, "mm3": 1e-3, "mm": 1e-3, "l": 1e3}
_DVH_LINE = re.compile(r"^[ \t]*(Patient ID|Structure|Volume \[[^\]\n]*\])[ \t]*:(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class StatedVolume:
    """One row. A volume that is missing or zero is None."""

    line: int
    patient_id: str
    roi_name: str
    volume_cm3: float | None


def is_dvh(sheets: Sequence[Sheet]) -> bool:
    return any(len({name[:6] for name, _ in _DVH_LINE.findall(sheet.head)}) == 3 for sheet in sheets if not sheet.name)


def find_volumes(sheets: Sequence[Sheet]) -> TextTable | None:
    return find_table(sheets, lambda header: None not in _positions(header))


def read_table(table: TextTable) -> list[StatedVolume]:
    patient, structure, volume = (position or 0 for position in _positions(table.header))
    rows, unit = table.rows(), re.sub(_VOLUME_COLUMN, r"\1", values.key(table.header[volume]))
    if rows and not any(rows[0][1][each] for each in (patient, structure)) and not values.is_number(rows[0][1][volume]):
        unit = values.key(rows.pop(0)[1][volume]) or unit  # a row of units
    if unit not in _CM3_PER_UNIT:
        raise InputError(f"its volumes are in '{unit}'. Give them in cm³, cc, ml or mm³")
    cells = [(line, row[patient], row[structure], row[volume]) for line, row in rows]
    return _records(cells, table.header[volume], table.delimiter, _CM3_PER_UNIT[unit])


def read_dvh(sheet: Sheet) -> list[StatedVolume]:
    cells, latest = [], {"Patient ID": "", "Structure": ""}
    for number, line in enumerate(read_text(sheet.source).splitlines(), 1):
        if found := _DVH_LINE.match(line):
            latest[found[1]] = text = values.clean(found[2])
            if found[1].startswith("Volume") and "%" not in found[1]:
                cells.append((number, latest["Patient ID"], latest["Structure"], text))
    return _records(cells, "Volume", "\t", 1)


def _positions(header: Sequence[str]) -> tuple[int | None, int | None, int | None]:
    volumes = [index for index, name in enumerate(header) if _VOLUME_COLUMN.fullmatch(values.key(name))]
    named = values.position_of(header, values.PATIENT_COLUMNS), values.position_of(header, _STRUCTURE_COLUMNS)
    if len(volumes) > 1 and None not in named:
        raise InputError("it has more than one column of volumes. Keep only the planning system's")
    return *named, next(iter(volumes), None)


def _records(cells: list[tuple[int, str, str, str]], column: str, delimiter: str, to_cm3: float) -> list[StatedVolume]:
    if not cells:
        raise InputError("it has no rows")
    for line, patient, structure, text in cells:
        if not patient or not structure:
            raise InputError(f"line {line} names no {'structure' if patient else 'patient'}")
        if not values.is_missing(text) and (not values.is_number(text) or text.startswith("-")):
            raise InputError(f"the volume on line {line} is not a number of zero or more")
    texts = [text for *_, text in cells]
    volumes = values.numbers(texts, column, values.decimal_mark(texts, delimiter))
    if volumes is None:
        raise InputError(f"the column '{column}' mixes decimal points with decimal commas")
    return [
        StatedVolume(line, values.patient_id(patient), structure, volume * to_cm3 if volume else None)
        for (line, patient, structure, _), volume in zip(cells, volumes, strict=True)
    ]
