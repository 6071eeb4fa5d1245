"""Finding the columns of a table of sizes, and the units that they are in. No unit is guessed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.column_roles import ColumnRole, NamedColumns
from cohortdb.readers.patient_tables import PatientTable

# Column names and units are spelt as by `values.key`.
_QUALIFIERS = r"(max|maximum|maximal|largest|longest|greatest|3d|tumou?r|lesion|gtv|structure|roi)*"
_OF_A_SCAN = r"(scan|study|exam|imaging|visit|ct|mri?)?"
_NAME_PATTERNS = {
    ColumnRole.LESION: re.compile(r"(lesion|structure|roi)(id|name|number|no|nr)?|tumou?r(id|number|no|nr)"),
    ColumnRole.DATE: re.compile(rf"{_OF_A_SCAN}(date|datum)|dateof{_OF_A_SCAN}"),
    ColumnRole.DAY: re.compile(rf"{_OF_A_SCAN}day"),
}
_THOUSANDTH = Decimal("0.001")


@dataclass(frozen=True)
class Measure:
    """The diameter or the volume: how its column can be named, and each unit's factor to mm or to cm³."""

    noun: str
    pattern: re.Pattern[str]
    factors: Mapping[str, Decimal]
    unit_of_role: Mapping[ColumnRole, str]
    pyradiomics_names: Sequence[str]
    """The best first."""
    pyradiomics_unit: str

    def options(self, column: str) -> str:
        """Spell the options that name a column with its unit."""
        return " or ".join(f'--column "{role}={column}"' for role in self.unit_of_role)


DIAMETER = Measure(
    noun="diameter",
    pattern=re.compile(rf"{_QUALIFIERS}(diameter|diam|durchmesser|longaxis|size(?=(in)?[mc]m))(in)?(?P<unit>|mm|cm)"),
    factors={"mm": Decimal(1), "cm": Decimal(10)},
    unit_of_role={ColumnRole.DIAMETER_MM: "mm", ColumnRole.DIAMETER_CM: "cm"},
    pyradiomics_names=("originalshapemaximum3ddiameter",),
    pyradiomics_unit="mm",
)
VOLUME = Measure(
    noun="volume",
    pattern=re.compile(rf"{_QUALIFIERS}vol(umen|ume)?(in)?(?P<unit>|cm3|ccm?|ml|mm3)"),
    factors={**dict.fromkeys(("cm3", "cc", "ccm", "ml"), Decimal(1)), "mm3": _THOUSANDTH},
    unit_of_role={ColumnRole.VOLUME_CM3: "cm3", ColumnRole.VOLUME_MM3: "mm3"},
    pyradiomics_names=("originalshapevoxelvolume", "originalshapemeshvolume", "originalshapevolume"),
    pyradiomics_unit="mm3",
)
MEASURES = (DIAMETER, VOLUME)


@dataclass(frozen=True)
class SizeColumn:
    """A column of diameters or of volumes."""

    measure: Measure
    position: int
    unit: str

    def converted(self, number: float) -> float:
        """Convert to mm or cm³. This is done in decimals, so that 1.1 cm lies exactly on a limit of 11 mm."""
        return float(Decimal(repr(number)) * self.measure.factors[self.unit])


def has_sizes(header: Sequence[str], named: NamedColumns) -> bool:
    """Tell whether a header has a column of diameters or of volumes."""
    return any(_candidates(header, measure, named) for measure in MEASURES)


def names_like(header: Sequence[str], measure: Measure, named: NamedColumns) -> list[str]:
    """List the columns that are named as this measure is, whatever their unit."""
    return [header[position] for position in _candidates(header, measure, named)]


def is_pyradiomics(header: Sequence[str]) -> bool:
    """Tell whether a header has one of the sizes that pyradiomics writes."""
    return any(values.position_of(header, measure.pyradiomics_names) is not None for measure in MEASURES)


def size_column(table: PatientTable, measure: Measure, named: NamedColumns) -> SizeColumn | None:
    """Find the column of one measure. Its unit comes from the user, else from a row of units, else from its name."""
    roles = [role for role in measure.unit_of_role if role in named]
    if len(roles) > 1:
        raise InputError(f"--column names two columns of {measure.noun}s. Name one")
    positions = _candidates(table.header, measure, named)
    units = {}
    for position in positions:
        units[position] = measure.unit_of_role[roles[0]] if roles else _stated_unit(table, position, measure)
    if _names_a_size(named):  # the user has chosen, so a column with no unit is just another column
        positions = [position for position in positions if units[position]]
    if not positions:
        return None
    if len(positions) > 1:
        names = " and ".join(f"'{table.header[position]}'" for position in positions)
        raise InputError(f"{names} each contain {measure.noun}s. Name the right one with {measure.options('NAME')}")
    (position,) = positions
    if units[position] not in measure.factors:
        name = table.header[position]
        raise InputError(f"the unit of the column '{name}' is not known. Give it with {measure.options(name)}")
    return SizeColumn(measure, position, units[position])


def role_position(header: Sequence[str], role: ColumnRole, named: NamedColumns) -> int | None:
    """Find the column of the lesion, the date or the day. `structure` is another word for `lesion`."""
    name = named.get(role)
    if role is ColumnRole.LESION:
        name = name or named.get(ColumnRole.STRUCTURE)
    if name:
        return values.position_of(header, [values.key(name)])
    positions = _matching(header, _NAME_PATTERNS[role], named)
    if len(positions) > 1:
        names = " and ".join(f"'{header[position]}'" for position in positions)
        raise InputError(f"{names} could each give the {role}. Name the right one with --column {role}=NAME")
    return positions[0] if positions else None


def _names_a_size(named: NamedColumns) -> bool:
    return any(role in named for role in (*DIAMETER.unit_of_role, *VOLUME.unit_of_role))


def _candidates(header: Sequence[str], measure: Measure, named: NamedColumns) -> list[int]:
    asked = [values.key(named[role]) for role in measure.unit_of_role if role in named]
    if asked:
        return [position for position, name in enumerate(header) if values.key(name) in asked]
    of_pyradiomics = values.position_of(header, measure.pyradiomics_names)
    if of_pyradiomics is not None:
        return [of_pyradiomics]
    return _matching(header, measure.pattern, named)


def _matching(header: Sequence[str], pattern: re.Pattern[str], named: NamedColumns) -> list[int]:
    """Find the columns whose names match, apart from those that the user has given a role."""
    taken = {values.key(name) for name in named.values()}
    keys = [values.key(name) for name in header]
    return [position for position, key in enumerate(keys) if pattern.fullmatch(key) and key not in taken]


def _stated_unit(table: PatientTable, position: int, measure: Measure) -> str:
    key = values.key(table.header[position])
    if key in measure.pyradiomics_names:
        return measure.pyradiomics_unit
    if table.units and not values.is_missing(table.units.cells[position]):
        return values.key(table.units.cells[position])
    return measure.pattern.sub(r"\g<unit>", key)
