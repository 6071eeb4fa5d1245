"""Reading a table of measured tumours: one row for each patient, lesion and scan."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from statistics import median
from typing import NamedTuple

from cohortdb.errors import InputError
from cohortdb.readers import pyradiomics, row_keys, size_columns, values
from cohortdb.readers.clinical import ClinicalTable, clinical_table
from cohortdb.readers.column_roles import ColumnRole, NamedColumns
from cohortdb.readers.patient_tables import PatientFinder, PatientTable, no_such_column
from cohortdb.readers.row_keys import KeyedTable, RowKey
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.size_columns import DIAMETER, VOLUME, Measure
from cohortdb.readers.tables import find_in_sheet

UNNAMED_LESION = "lesion"

_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average|median|mittelwert|sld|sod)( of .*)?")
"""The label of a row that sums up other rows, as `values.words_of` spells it."""
_LARGEST = {DIAMETER.noun: 900, VOLUME.noun: 100_000}
"""In mm and cm³. Anything larger is a code such as 999, or is in another unit."""
_LOWEST_SHARE_OF_SPHERE = 0.005
_HIGHEST_SHARE_OF_SPHERE = 20
"""A tumour fills about a third of the sphere on its diameter. A wrong unit changes that a thousandfold."""
_MOST_CONTRADICTIONS = 0.1
"""If a larger share of lesions has rows that disagree, a column that tells them apart was missed."""
_MM3_PER_CM3 = 1000


class Scan(NamedTuple):
    """One patient at one time. The time can be unknown."""

    patient_id: str
    study_date: date | None
    day: int | None

    @property
    def time(self) -> str:
        """The time as text, by which the same scan is known in another table."""
        return row_keys.scan_time(self.study_date, self.day)


@dataclass(frozen=True)
class Lesion:
    """One lesion in one scan. A size is None if it is unknown, and zero if the lesion has gone."""

    scan: Scan
    name: str
    diameter_mm: float | None
    volume_cm3: float | None
    place: str
    is_contradicted: bool = False

    @property
    def sizes(self) -> tuple[float | None, float | None]:
        return self.diameter_mm, self.volume_cm3

    @property
    def sizes_text(self) -> str:
        with_units = zip(self.sizes, ("mm", "cm³"), strict=True)
        return ", ".join(f"{size:g} {unit}" for size, unit in with_units if size is not None)

    @property
    def has_size(self) -> bool:
        return self.sizes != (None, None)

    @property
    def has_gone(self) -> bool:
        return 0 in self.sizes


@dataclass(frozen=True)
class SizesTable:
    """A table's lesions, and its other columns."""

    lesions: Sequence[Lesion]
    clinical: ClinicalTable
    remarks: dict[str, list[str]]
    """What was decided while reading: under each heading, the columns or lines that it concerns."""


def read_sizes(sheets: Sequence[Sheet], named: NamedColumns, keep: Collection[str] = ()) -> SizesTable:
    """Read a table of sizes. Its other columns are read as a clinical table's."""
    remarks: dict[str, list[str]] = defaultdict(list)
    rows: list[Lesion] = []
    remainders = []
    for table in _find_tables(sheets, named, remarks):
        reader = _SheetReader(table, named, remarks)
        of_sheet = reader.lesions()
        rows += of_sheet
        remainder = KeyedTable(reader.remainder(), _keys(of_sheet))
        remainders.append(remainder)
    if not any(row.has_size for row in rows):
        raise InputError("it has no rows with a size")
    _check_units_agree(rows)
    lesions = _merged(rows, remarks)
    clinical = clinical_table(remainders, keep, is_of_sizes=True)
    remarks["These values are unknown, because repeated rows disagree"] = list(clinical.contradicted)
    return SizesTable(lesions, clinical, remarks)


def _keys(rows: Sequence[Lesion]) -> list[RowKey]:
    """Give the key of each row of a sheet, with its lesion and its time if the sheet has any."""
    has_names = any(row.name != UNNAMED_LESION for row in rows)
    has_times = any(row.scan.time for row in rows)
    keys = []
    for row in rows:
        lesion = None
        if has_names:
            lesion = row_keys.lesion_key(row.name)
        scan_time = None
        if has_times:
            scan_time = row.scan.time
        keys.append(RowKey(row.scan.patient_id, lesion, scan_time))
    return keys


def _find_tables(sheets: Sequence[Sheet], named: NamedColumns, remarks: dict[str, list[str]]) -> list[PatientTable]:
    """Find the sheets of sizes. Their patients may all be new, so that column is known by its name alone."""
    if ColumnRole.COUNT in named:
        raise InputError("a table of sizes has one row for each tumour, so you cannot use --column count")
    finder = PatientFinder((), named.get(ColumnRole.PATIENT))
    tables = finder.tables(sheets, lambda header: size_columns.has_sizes(header, named))
    if not tables and ColumnRole.PATIENT not in named:
        tables = _tables_by_image(sheets, remarks)
    if not tables:
        raise _why_none(sheets, named)
    for table in tables:
        _check_has_named_columns(table.header, named)
    read_sheets = {table.table.sheet.name for table in tables}
    unread_sheets = [sheet.name for sheet in sheets if sheet.name and sheet.name not in read_sheets]
    remarks["Sheets without sizes, which were not read"] = unread_sheets
    return tables


def _tables_by_image(sheets: Sequence[Sheet], remarks: dict[str, list[str]]) -> list[PatientTable]:
    """Find the sheets that pyradiomics wrote, in which the name of each image serves as a patient's ID."""
    finder = PatientFinder((), pyradiomics.IMAGE_COLUMN)
    by_image = finder.tables(sheets, size_columns.is_pyradiomics)
    tables = [pyradiomics.with_ids_from_images(table) for table in by_image]
    if tables:
        first_table = tables[0]
        first_ids = [first_table.patient_id(row) for row in first_table.rows[:1]]
        remarks["It has no patient IDs, so each image counts as one patient. The first is"] = first_ids
    return tables


def _check_has_named_columns(header: Sequence[str], named: NamedColumns) -> None:
    for name in named.values():
        if values.position_of(header, [values.key(name)]) is None:
            raise no_such_column(name, header)


def _why_none(sheets: Sequence[Sheet], named: NamedColumns) -> InputError:
    table = find_in_sheet(sheets[0], any, must_span_rows=True)
    if table:
        _check_has_named_columns(table.header, named)
    return InputError(
        "no header names a patient and a diameter or volume. Try: Patient ID, Diameter [mm], Volume [cm3]. "
        "Or name them with --column patient=NAME, diameter_mm=NAME and volume_cm3=NAME"
    )


class _SheetReader:
    """Reads the lesions of one sheet, and notes which of its columns that took."""

    def __init__(self, table: PatientTable, named: NamedColumns, remarks: dict[str, list[str]]) -> None:
        self._table = table
        self._named = named
        self._remarks = remarks
        self._used: set[int] = set()
        self._remarks["Read"].append(f"{table.header[table.id_position]} as the patient")
        self._lesion_position = self._position(ColumnRole.LESION)
        self._skip_summaries()

    def lesions(self) -> list[Lesion]:
        """Give one lesion for each row."""
        table = self._table
        study_dates = row_keys.study_dates(table, self._position(ColumnRole.DATE))
        days = row_keys.days(table, self._position(ColumnRole.DAY))
        names = self._names()
        diameters_mm = self._sizes(DIAMETER)
        volumes_cm3 = self._sizes(VOLUME)
        lesions = []
        for index, row in enumerate(table.rows):
            scan = Scan(table.patient_id(row), study_dates[index], days[index])
            lesion = Lesion(scan, names[index], diameters_mm[index], volumes_cm3[index], table.place(row))
            if lesion.has_gone and any(lesion.sizes):
                self._remarks["A zero was read as unknown, because the row also has a size above zero"].append(
                    lesion.place
                )
                lesion = _without_zero(lesion)
            lesions.append(lesion)
        if any(lesion.scan.time for lesion in lesions):
            undated = [lesion.place for lesion in lesions if not lesion.scan.time]
            self._remarks["These rows have no date or day, so they count as the patient's last scan"] += undated
        return lesions

    def remainder(self) -> PatientTable:
        """Give the sheet without the columns that `lesions` has read."""
        header = self._table.header
        used = set(self._used)
        if size_columns.is_pyradiomics(header):
            used.update(position for position, name in enumerate(header) if pyradiomics.is_bookkeeping(name))
        return self._table.without_columns(used)

    def _position(self, role: ColumnRole) -> int | None:
        position = size_columns.role_position(self._table.header, role, self._named)
        if position is not None:
            self._use(position, f"the {role}")
        return position

    def _use(self, position: int, meaning: str) -> None:
        self._used.add(position)
        self._remarks["Read"].append(f"{self._table.header[position]} as {meaning}")

    def _skip_summaries(self) -> None:
        """Skip rows such as a patient's sum of diameters, which would pass for the largest lesion."""
        table = self._table
        label_positions = {table.id_position}
        if self._lesion_position is not None:
            label_positions.add(self._lesion_position)
        rows = []
        skipped = []
        for row in table.rows:
            labels = [values.words_of(row.cells[position]) for position in label_positions]
            if any(map(_SUMMARY.fullmatch, labels)):
                skipped.append(row)
            else:
                rows.append(row)
        self._remarks["Skipped as totals or statistics"] += map(table.place, [*skipped, *table.footer])
        self._table = replace(table, rows=rows)

    def _names(self) -> list[str]:
        names = row_keys.lesion_names(self._table, self._lesion_position)
        if self._lesion_position is None and size_columns.is_pyradiomics(self._table.header):
            names = pyradiomics.lesion_names(self._table)
        return [name or UNNAMED_LESION for name in names]

    def _sizes(self, measure: Measure) -> list[float | None]:
        """Read the diameters in mm, or the volumes in cm³."""
        column = size_columns.size_column(self._table, measure, self._named)
        if column is None:
            names = size_columns.names_like(self._table.header, measure, self._named)
            with_advice = [f"{name} (give {measure.options(name)})" for name in names]
            self._remarks["Not read as a size, because its unit is not known"] += with_advice
            return [None] * len(self._table.rows)
        self._use(column.position, f"the {measure.noun} in {column.unit}")
        numbers = self._numbers(column.position)
        sizes: list[float | None] = []
        for row, number in zip(self._table.rows, numbers, strict=True):
            if number is None:
                sizes.append(None)
                continue
            size = column.converted(number)
            if not 0 <= size <= _LARGEST[measure.noun]:
                problem = f"cannot be a tumour's {measure.noun} in {column.unit}"
                advice = "Check the unit, and leave an unknown size empty"
                raise self._table.bad_cell(row, column.position, f"{problem}. {advice}")
            sizes.append(abs(size))  # -0 is 0
        return sizes

    def _numbers(self, position: int) -> list[float | None]:
        """Read a column of numbers. A cell without a digit, such as "not measured", gives None."""
        words = set()
        number_texts = []
        for text in self._table.texts(position):
            has_digit = any(map(str.isdigit, text))
            if text and not has_digit:
                words.add(text)
                number_texts.append("")
            else:
                number_texts.append(text)
        self._remarks["Words that were read as an unknown size"] += sorted(words)
        return self._table.numbers(position, number_texts)


def _without_zero(lesion: Lesion) -> Lesion:
    """Make the size that is zero unknown, and keep the other."""
    if lesion.diameter_mm == 0:
        return replace(lesion, diameter_mm=None)
    return replace(lesion, volume_cm3=None)


def _check_units_agree(lesions: Sequence[Lesion]) -> None:
    shares = []
    for lesion in lesions:
        if lesion.diameter_mm and lesion.volume_cm3:
            sphere_cm3 = math.pi / 6 * lesion.diameter_mm**3 / _MM3_PER_CM3
            shares.append(lesion.volume_cm3 / sphere_cm3)
    if not shares:
        return
    typical_share = median(shares)
    if not _LOWEST_SHARE_OF_SPHERE <= typical_share <= _HIGHEST_SHARE_OF_SPHERE:
        raise InputError(
            f"its volumes are typically {typical_share:.3g} times that of a sphere of the same diameter, so a unit "
            f"must be wrong. Give the right unit, for example with {DIAMETER.options('NAME')}"
        )


def _merged(rows: Sequence[Lesion], remarks: dict[str, list[str]]) -> list[Lesion]:
    """Make one lesion of the rows of one patient, time and name. If they disagree, its size is unknown."""
    rows_of_lesion = defaultdict(list)
    for row in rows:
        key = (row.scan.patient_id, row.scan.time, row.name.casefold())
        rows_of_lesion[key].append(row)
    lesions = []
    contradictions = []
    for alike in rows_of_lesion.values():
        sized = [row for row in alike if row.has_size]
        kept = alike[0]
        if sized:
            kept = sized[0]
        different_sizes = {row.sizes for row in sized}
        if len(different_sizes) > 1:
            contradictions.append(sized)
            kept = replace(kept, diameter_mm=None, volume_cm3=None, is_contradicted=True)
        else:
            remarks["Repeated, and counted once"] += [row.place for row in alike if row is not kept]
        lesions.append(kept)
    n_tolerated = max(1, _MOST_CONTRADICTIONS * len(lesions))
    if len(contradictions) > n_tolerated:
        first = contradictions[0][0]
        other = next(row for row in contradictions[0] if row.sizes != first.sizes)
        raise InputError(
            f"many rows give the same patient different sizes, such as {first.place} and {other.place}. Name the "
            "column that distinguishes them with --column lesion=NAME, date=NAME or day=NAME"
        )
    descriptions = [_places_with_sizes(disagreeing) for disagreeing in contradictions]
    remarks["These rows give one lesion different sizes at the same time, so its size is unknown"] = descriptions
    return lesions


def _places_with_sizes(rows: Sequence[Lesion]) -> str:
    return " and ".join(f"{row.place} ({row.sizes_text})" for row in rows)
