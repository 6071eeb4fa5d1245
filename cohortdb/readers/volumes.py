"""Reading a table of patient, structure and the planning system's volume."""

import re
from collections.abc import Sequence

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.column_roles import ColumnRole, NamedColumns
from cohortdb.readers.patient_tables import PatientFinder, PatientTable
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.stated_volumes import Entry, StatedVolume, stated_volumes

# Column names and units are spelt as by `values.key`.
_STRUCTURE_COLUMNS = (
    *("structureid", "structure", "roiname", "structurename", "roi", "contour", "contourname"),
    *("struktur", "estructura", "struttura"),
)
_VOLUME_COLUMN = re.compile(
    r"(?:structure|roi|reference|eclipse|tps)?vol(?:umen|ume)?(?:in)?(?P<unit>|cm3?|ccm?|ml|mm3?|l)"
)
_CM3_PER_UNIT = {"": 1, "cm3": 1, "cm": 1, "cc": 1, "ccm": 1, "ml": 1, "mm3": 1e-3, "mm": 1e-3, "l": 1e3}
_CM3_PER_UNIT_OF_ROLE = {ColumnRole.VOLUME_CM3: 1, ColumnRole.VOLUME_MM3: 1e-3}


def find_volumes(sheets: Sequence[Sheet], finder: PatientFinder, named: NamedColumns) -> list[PatientTable]:
    """Find the tables that have columns for the patient, the structure and its volume."""

    def has_columns(header: list[str]) -> bool:
        return _structure_position(header, named) is not None and bool(_volume_positions(header, named))

    return finder.tables(sheets, has_columns)


def read_volumes(tables: Sequence[PatientTable], named: NamedColumns) -> list[StatedVolume]:
    """Read the tables that `find_volumes` gave."""
    stated = []
    for table in tables:
        structure = _structure_position(table.header, named)
        assert structure is not None
        volume = _volume_position(table, named)
        entries = [
            Entry(row.line, table.patient_id(row), row.cells[structure], row.cells[volume]) for row in table.rows
        ]
        cm3_per_unit = _cm3_per_unit(table, volume, named)
        mark = values.decimal_mark([entry.volume for entry in entries], table.table.delimiter)
        stated += stated_volumes(entries, table.header[volume], mark, cm3_per_unit)
    if not stated:
        raise InputError("it has no rows")
    return stated


def _structure_position(header: Sequence[str], named: NamedColumns) -> int | None:
    if ColumnRole.STRUCTURE in named:
        return values.position_of(header, [values.key(named[ColumnRole.STRUCTURE])])
    return values.position_of(header, _STRUCTURE_COLUMNS)


def _volume_positions(header: Sequence[str], named: NamedColumns) -> list[int]:
    asked = [values.key(named[role]) for role in _CM3_PER_UNIT_OF_ROLE if role in named]
    if asked:
        return [position for position, name in enumerate(header) if values.key(name) in asked]
    return [position for position, name in enumerate(header) if _VOLUME_COLUMN.fullmatch(values.key(name))]


def _volume_position(table: PatientTable, named: NamedColumns) -> int:
    """Find the one column of volumes that are not in percent."""
    positions = _volume_positions(table.header, named)
    absolute = [position for position in positions if "%" not in table.header[position] + _unit_below(table, position)]
    if not absolute:
        raise InputError("its volumes are in percent. Give them in cm³, cc, ml or mm³")
    if len(absolute) > 1:
        raise InputError(
            "it has more than one column of volumes. Name the planning system's column with --column volume_cm3=NAME"
        )
    return absolute[0]


def _unit_below(table: PatientTable, position: int) -> str:
    return table.units.cells[position] if table.units else ""


def _cm3_per_unit(table: PatientTable, position: int, named: NamedColumns) -> float:
    """Take the unit from the user, else from a row below the header, else from the header. Without any, it is cm³."""
    for role, factor in _CM3_PER_UNIT_OF_ROLE.items():
        if role in named:
            return factor
    in_header = _VOLUME_COLUMN.sub(r"\g<unit>", values.key(table.header[position]))
    unit = values.key(_unit_below(table, position)) or in_header
    if unit not in _CM3_PER_UNIT:
        raise InputError(f"its volumes are in '{unit}'. Give them in cm³, cc, ml or mm³")
    return _CM3_PER_UNIT[unit]
