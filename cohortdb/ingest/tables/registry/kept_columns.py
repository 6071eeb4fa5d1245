"""Storing and describing the other columns of a registry file."""

from collections.abc import Collection, Sequence

from sqlalchemy import delete, select, update

from cohortdb.display import listed
from cohortdb.ingest.tables.reader import Target
from cohortdb.readers import values
from cohortdb.readers.seer.other_columns import OtherColumns
from cohortdb.readers.typed_columns import SqlType
from cohortdb.store.connection import Setting
from cohortdb.store.models import Reading, RegistryColumn
from cohortdb.store.views import fixed_views
from cohortdb.store.views.registry import exported_columns

_INCOMPLETE = 0
"""The version of a reading that has lost columns. If it counts again after an undo, its file is read again."""

_EARLIER_EDITIONS = """
    WITH RECURSIVE earlier AS (
        SELECT reading_id FROM readings WHERE replaced_by = ?
        UNION ALL SELECT readings.reading_id FROM readings JOIN earlier ON readings.replaced_by = earlier.reading_id
    )
    FROM earlier
"""
_ERASE_VALUES = """
    UPDATE registry_records
    SET other_values = list_transform(
        other_values, lambda value, position: CASE WHEN NOT list_contains($1, position) THEN value END
    )
    WHERE reading_id = $2
"""


def store(target: Target, others: OtherColumns) -> None:
    """Store the name and type of each kept column. Their values were staged with the cases."""
    records = []
    for position, (name, column) in enumerate(zip(_names_in_view(others), others.kept, strict=True), 1):
        records.append(
            RegistryColumn(
                reading_id=target.reading.reading_id,
                position=position,
                name=name,
                sql_type=column.sql_type,
                is_identifying=column.is_identifying,
            )
        )
    target.connection.add(records)


def erase_dropped(target: Target) -> list[str]:
    """Erase the columns that a file no longer has from all its earlier editions, and give their names.

    A column is often taken out because it identifies people. So it is not kept for an undo, as other values are.
    """
    connection = target.connection
    kept_names = {column.name.lower() for column in _columns_of(target, target.reading.reading_id)}
    erased_names = set()
    for reading_id in connection.column(_EARLIER_EDITIONS, target.reading.reading_id):
        dropped = [column for column in _columns_of(target, reading_id) if column.name.lower() not in kept_names]
        if not dropped:
            continue
        positions = [column.position for column in dropped]
        connection.execute(_ERASE_VALUES, positions, reading_id)
        its_columns = delete(RegistryColumn).where(RegistryColumn.reading_id == reading_id)
        connection.run(its_columns.where(RegistryColumn.position.in_(positions)))
        connection.run(update(Reading).where(Reading.reading_id == reading_id).values(reader_version=_INCOMPLETE))
        connection.set(Setting.HOLDS_ERASED_BYTES, "yes")
        erased_names |= {column.name for column in dropped}
    return sorted(erased_names)


def details(others: OtherColumns, erased: Sequence[str]) -> list[str]:
    """Give the summary's lines on which columns were kept, and which were not."""
    kept = []
    with_words = []
    for name, column in zip(_names_in_view(others), others.kept, strict=True):
        kept.append(f"{name} ({column.sql_type or SqlType.VARCHAR})")
        if column.n_words_dropped:
            with_words.append(f"{name} ({column.n_words_dropped:,})")
    lists = {"Other columns": kept, "Unknown values among numbers or dates, which became NULL": with_words}
    for reason, names in others.left_out.items():
        lists[f"Left out, because {reason}"] = names
    lists["No longer imported, and erased from the earlier file"] = list(erased)
    return [f"{heading}: {listed(names, at_most=len(names))}." for heading, names in lists.items() if names]


def notes(target: Target, header: Sequence[str], keep: Collection[str]) -> list[str]:
    """Warn of a --keep-column that names no column, and of a column whose type differs from another file's."""
    header_keys = set(map(values.key, header))
    warnings = [f"It has no column '{name}' to keep." for name in keep if values.key(name) not in header_keys]
    earlier_column_of = {column.name.lower(): column for column in exported_columns(target.connection)}
    for column in _columns_of(target, target.reading.reading_id):
        earlier = earlier_column_of.get(column.name.lower())
        if earlier is None or column.sql_type is None:
            continue
        sql_types = {*earlier.sql_types, column.sql_type}
        if len(sql_types) > 1 and sql_types != {SqlType.BIGINT, SqlType.DOUBLE}:
            warnings.append(
                f"Its column '{column.name}' has another type in another file, so it is text in registry_cases. Use "
                "CAST before you compare numbers or dates, or rename it in one of the files."
            )
    return warnings


def _columns_of(target: Target, reading_id: int) -> list[RegistryColumn]:
    return target.connection.load(select(RegistryColumn).where(RegistryColumn.reading_id == reading_id))


def _names_in_view(others: OtherColumns) -> list[str]:
    """Name the kept columns. One whose name is taken, such as Site, becomes Site_2."""
    taken = set(fixed_views()["registry_cases"].columns)
    names = []
    for column in others.kept:
        name = column.name
        number = 1
        while name.lower() in taken:
            number += 1
            name = f"{column.name}_{number}"
        taken.add(name.lower())
        names.append(name)
    return names
