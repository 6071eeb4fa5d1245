"""Storing a clinical table."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress
from typing import Self

import pyarrow as pa
from sqlalchemy import delete, func, select, update

from cohortdb.display import counted, listed
from cohortdb.errors import InputError
from cohortdb.file_kinds import FileKind
from cohortdb.ingest import matching
from cohortdb.ingest.options import IngestOptions, ReadAs
from cohortdb.ingest.tables.cells import CLINICAL_CELLS
from cohortdb.ingest.tables.reader import Loaded, Rival, TableReader, Target
from cohortdb.ingest.withheld import Withheld
from cohortdb.readers.clinical import ClinicalTable, KeyedColumn, read_clinical
from cohortdb.readers.levels import Level
from cohortdb.readers.sheets import Sheet
from cohortdb.readers.typed_columns import Column, SqlType
from cohortdb.store import Connection
from cohortdb.store.connection import Setting
from cohortdb.store.models import ClinicalColumn, ClinicalValue, Patient, Reading
from cohortdb.store.views import part

_CELL = pa.schema(dict.fromkeys(("patient_id", "lesion", "scan_time", "name", "value"), pa.string()))
_INSERT_CELLS = (
    "INSERT INTO clinical_values BY NAME SELECT *, $1 AS reading_id, $2 AS dataset, $1 AS precedence FROM cells"
)
_EXAMPLES_SHOWN = 3
_INCOMPLETE = 0
"""The version of a reading that has lost columns. If it counts again after an undo, its file is read again."""


class ClinicalReader(TableReader):
    """One row per patient, lesion or visit, read only under --as clinical."""

    name = "clinical"
    version = 2
    kind = FileKind.CLINICAL
    other_rival_kinds = (FileKind.SIZES,)
    options_used = ("keep_columns", "columns", "encoding")

    def __init__(self, table: ClinicalTable) -> None:
        self._columns = ClinicalColumns(table)
        self._id_column = table.id_column
        self._key_columns = list(table.key_columns)
        self._n_columns = len(table.columns)

    @classmethod
    def recognise(cls, sheets: Sequence[Sheet], options: IngestOptions, patient_ids: Collection[str]) -> Self | None:
        if options.read_as is not ReadAs.CLINICAL:
            return None
        table = read_clinical(sheets, patient_ids, options.named_columns, options.keep_columns or ())
        if not table.columns and not table.left_out:
            raise InputError("it has no column besides the patient, the lesion and the time")
        if not table.columns:
            raise InputError(
                f"its only columns, {listed(table.left_out)}, may identify patients. To import one, use --keep-column "
                "NAME"
            )
        return cls(table)

    def insert(self, target: Target) -> None:
        self._columns.insert(target)

    def corrects(self, target: Target, old: Reading, *, is_overwritten: bool) -> bool:
        return is_overwritten or CLINICAL_CELLS.resemble(target, old)

    def finish(self, target: Target, corrected: Sequence[Rival], others: Sequence[Rival]) -> Loaded:
        connection = target.connection
        about_columns = self._columns.finish(target, corrected, others)
        matching.match_rows(connection)
        matches = (
            select(ClinicalValue.patient_id, Patient.patient_id)
            .join(Patient, Patient.pseudonym == ClinicalValue.pseudonym)
            .where(ClinicalValue.reading_id == target.reading.reading_id)
        )
        own_id_of = dict(connection.fetch(matches.distinct()))
        present = connection.column(
            f"SELECT patient_id FROM {part('current_patients')} WHERE dataset = ?", target.reading.dataset
        )
        given_ids = self._columns.patient_ids
        lists = {
            "Patient IDs": [self._id_column],
            "Read": self._key_columns,
            **about_columns,
            "Matched although leading zeros are missing": [
                f"{given} as {own}" for given, own in sorted(own_id_of.items()) if given != own
            ],
            "In the table, but without contours": [given for given in given_ids if given not in own_id_of],
            "With contours, but not in the table": sorted(set(present) - set(own_id_of.values())),
            "These rows match no lesion or scan": matching.unmatched_clinical_rows(
                connection, target.reading.reading_id
            ),
        }
        details = [f"{heading}: {listed(names)}." for heading, names in lists.items() if names]
        summary = (
            f"{counted(self._n_columns, 'column')} for {counted(len(given_ids), 'patient')}, "
            f"{len(own_id_of):,} of them with contours"
        )
        return Loaded(summary, details + CLINICAL_CELLS.disagreements(target, others))


class ClinicalColumns:
    """The columns that a table adds to the clinical views. A table of sizes can have them too."""

    def __init__(self, table: ClinicalTable) -> None:
        self._table = table
        self.patient_ids: list[str] = []

    def insert(self, target: Target) -> None:
        """Write the columns and their cells, without those of forgotten patients."""
        if not self._table.columns:
            return
        reading = target.reading
        self.patient_ids = [given for given in self._table.patient_ids if not target.withheld.has_row_of(given)]
        columns = []
        cells = []
        for position, keyed in enumerate(self._table.columns):
            column = keyed.column
            has_values = any(value is not None for value in column.values)
            columns.append(
                ClinicalColumn(
                    reading_id=reading.reading_id,
                    position=position,
                    name=column.name,
                    sql_type=column.sql_type if has_values else None,
                    is_identifying=column.name in self._table.kept_on_request,
                )
            )
            cells.append(self._cells(keyed, target.withheld))
        # The values are in Arrow now, and a wide table's would otherwise stay in memory twice.
        emptied = [replace(keyed, column=replace(keyed.column, values=()), keys=()) for keyed in self._table.columns]
        self._table = replace(self._table, columns=emptied)
        target.connection.add(columns)
        with target.connection.staged("cells", pa.concat_tables(cells)):
            target.connection.execute(_INSERT_CELLS, reading.reading_id, reading.dataset)

    def _cells(self, keyed: KeyedColumn, withheld: Withheld) -> pa.Table:
        kept_ids = set(self.patient_ids)
        is_kept = [key.patient_id in kept_ids for key in keyed.keys]
        keys = list(compress(keyed.keys, is_kept))
        values = list(compress(keyed.column.values, is_kept))
        if keyed.column.sql_type is SqlType.VARCHAR:
            values = [value and withheld.blank(value) for value in values]
        cells = {
            "patient_id": [key.patient_id for key in keys],
            "lesion": [key.lesion and withheld.blank(key.lesion) for key in keys],
            "scan_time": [key.scan_time for key in keys],
            "name": [keyed.column.name] * len(keys),
            "value": values,
        }
        return pa.table(cells, schema=_CELL)

    def finish(self, target: Target, corrected: Sequence[Rival], others: Sequence[Rival]) -> dict[str, list[str]]:
        """Rank the values, and erase the columns that are no longer given. Gives lists to show, by their headings."""
        connection = target.connection
        CLINICAL_CELLS.set_precedence(target, corrected, others)
        erased = _erase_dropped_columns(connection, target.reading.reading_id)
        vanished = [rival.reading.reading_id for rival in others if rival.is_nowhere]
        erased += _erase_columns(connection, _editions(connection, vanished), self._table.left_out)
        columns = [keyed.column for keyed in self._table.columns]
        return {
            **self._names_by_level(),
            "Words that became NULL": [_words_text(column) for column in columns if column.words],
            "Kept as text, because some cells are not numbers or dates": [
                f"{column.name} ({listed(column.obstacles, _EXAMPLES_SHOWN)})" for column in columns if column.obstacles
            ],
            "Left out, because they may identify patients (--keep-column NAME imports one)": list(self._table.left_out),
            "No longer imported, and erased from the earlier table": erased,
        }

    def _names_by_level(self) -> dict[str, list[str]]:
        has_levels = any(keyed.level is not Level.PATIENT for keyed in self._table.columns)
        lists = {}
        for level in Level:
            columns = [keyed.column for keyed in self._table.columns if keyed.level is level]
            heading = f"Columns for each {level}" if has_levels else "Columns"
            if columns:
                lists[heading] = [f"{column.name} ({column.sql_type})" for column in columns]
        return lists


def _words_text(column: Column) -> str:
    return f"{sum(column.words.values()):,} in {column.name} ({listed(list(column.words), _EXAMPLES_SHOWN)})"


def _erase_dropped_columns(connection: Connection, reading_id: int) -> list[str]:
    """Erase the columns that a table no longer has from all its earlier editions, and give their names.

    A column is often taken out because it identifies people. So it is not kept for an undo, as other values are.
    """
    kept = select(func.lower(ClinicalColumn.name)).where(ClinicalColumn.reading_id == reading_id)
    editions = _editions(connection, [reading_id])
    names = select(ClinicalColumn.name).where(ClinicalColumn.reading_id.in_(editions))
    dropped = connection.scalars(names.where(func.lower(ClinicalColumn.name).not_in(kept.correlate(None))))
    return _erase_columns(connection, editions, dropped)


def _editions(connection: Connection, reading_ids: Sequence[int]) -> list[int]:
    """List some readings with all that they have corrected."""
    editions: list[int] = []
    while reading_ids:
        editions += reading_ids
        reading_ids = connection.scalars(select(Reading.reading_id).where(Reading.replaced_by.in_(reading_ids)))
    return editions


def _erase_columns(connection: Connection, reading_ids: Sequence[int], names: Sequence[str]) -> list[str]:
    """Erase columns from some readings. Gives the names of those that any of them had."""
    query = select(ClinicalColumn).where(ClinicalColumn.reading_id.in_(reading_ids), ClinicalColumn.name.in_(names))
    columns = connection.load(query)
    if not columns:
        return []
    for model in (ClinicalColumn, ClinicalValue):
        connection.run(delete(model).where(model.reading_id.in_(reading_ids), model.name.in_(names)))
    incomplete = Reading.reading_id.in_({column.reading_id for column in columns})
    connection.run(update(Reading).where(incomplete).values(reader_version=_INCOMPLETE))
    connection.set(Setting.HOLDS_ERASED_BYTES, "yes")
    return sorted({column.name for column in columns})
