"""A user's own file or DataFrame as an Arrow table that a query can join."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from cohortdb.errors import InputError, UsageError
from cohortdb.readers import values
from cohortdb.readers.sheets import read_sheets
from cohortdb.readers.source import Source
from cohortdb.readers.tables import TextTable, find_table
from cohortdb.readers.typed_columns import Conventions, typed_column
from cohortdb.store.query import unique_names

if TYPE_CHECKING:
    import pandas as pd

_PARQUET_SIGNATURE = b"PAR1"
_ARROW_TYPES = {"BIGINT": pa.int64(), "DOUBLE": pa.float64(), "DATE": pa.date32(), "VARCHAR": pa.string()}


def read_user_table(name: str, table: object, id_names: Collection[str]) -> pa.Table:
    """Read a DataFrame, or the path of a text table, a workbook or a Parquet file.

    Patient IDs become text. They are in the column that is named like one, and in `id_names` (in lower case).
    """
    if isinstance(table, str | os.PathLike):
        path = Path(table).expanduser()
        try:
            return _read_file(path, id_names)
        except OSError as error:
            raise InputError(f"Cannot read the table {path}: {error.strerror or error}.") from error
        except Exception as error:  # each library has its own errors for a damaged file
            raise InputError(f"Cannot read the table {path}: {str(error).rstrip('.')}.") from error

    import pandas as pd

    if not isinstance(table, pd.DataFrame):
        raise UsageError(f"The table '{name}' must be a DataFrame or a path, not {type(table).__name__}.")
    if table.columns.empty and not any(table.index.names):
        raise UsageError(f"The table '{name}' has no columns.")
    return _with_text_ids(_from_frame(table), id_names)


def _read_file(path: Path, id_names: Collection[str]) -> pa.Table:
    source = Source.at(path)
    if not path.is_file():
        raise InputError("it is a folder or a pipe. Name a file")
    if source.head(len(_PARQUET_SIGNATURE)) == _PARQUET_SIGNATURE:
        from pyarrow import parquet

        with parquet.ParquetFile(path) as file:
            return _with_text_ids(file.read(), id_names)
    return _from_text(_find_table(source), id_names)


def _find_table(source: Source) -> TextTable:
    """Find the header, trying the surest sign first, so that a title above it is not taken for it."""
    sheets = read_sheets(source)
    for is_header in (_names_patients_and_more, _names_several_columns, _names_patients, any):
        if table := find_table(sheets, is_header):
            return table
    raise InputError("no table was found in it. Give a CSV, xlsx or Parquet file whose first row names the columns")


def _names_patients(cells: list[str]) -> bool:
    has_id = values.position_of(cells, values.PATIENT_COLUMNS) is not None
    return has_id and not any(map(values.is_number, cells))


def _names_several_columns(cells: list[str]) -> bool:
    return any(cells[1:]) and not all(map(values.is_number, cells))


def _names_patients_and_more(cells: list[str]) -> bool:
    return _names_patients(cells) and _names_several_columns(cells)


def _from_text(table: TextTable, id_names: Collection[str]) -> pa.Table:
    """Give each column the type that all of its cells allow, as an ingest of a clinical table does."""
    rows = [cells for _, cells in table.rows()]
    id_positions = _id_positions(table.header, id_names)
    if rows and _is_row_of_units(rows[0], id_positions):
        del rows[0]
    conventions = Conventions.of({cell for row in rows for cell in row}, table.delimiter)

    names = []
    columns = []
    for position, name in enumerate(table.header):
        texts = [row[position] for row in rows]
        if not name and not any(texts):
            continue
        names.append(name)
        if position in id_positions:
            columns.append(_id_column(texts))
        else:
            typed = typed_column(name, texts, conventions)
            columns.append(pa.array(typed.values, pa.string()).cast(_ARROW_TYPES[typed.sql_type]))
    return pa.table(columns, names=_usable_names(names))


def _is_row_of_units(cells: list[str], id_positions: Collection[int]) -> bool:
    has_patient = any(cells[position] for position in id_positions)
    return bool(id_positions) and not has_patient and not any(map(values.is_number, cells))


def _from_frame(frame: "pd.DataFrame") -> pa.Table:
    """Convert a DataFrame by all of its values. DuckDB would guess a column's type from a sample."""
    named_levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    if named_levels:
        frame = frame.reset_index(named_levels)
    columns = [_from_series(series) for _, series in frame.items()]
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _from_series(series: "pd.Series") -> pa.Array:
    try:
        column = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # such as numbers mixed with text
        return pa.array(series.astype("string"))
    if isinstance(column.type, pa.ExtensionType):  # a Period would arrive as a bare count
        return pa.array(series.astype("string"))
    return column


def _with_text_ids(table: pa.Table, id_names: Collection[str]) -> pa.Table:
    """Turn numeric IDs into text. Otherwise a join would try to turn every patient's ID into a number."""
    columns = table.columns
    for position in _id_positions(table.column_names, id_names):
        columns[position] = _id_column(columns[position].to_pylist())
    return pa.table(columns, names=_usable_names(table.column_names))


def _id_positions(names: Sequence[str], id_names: Collection[str]) -> set[int]:
    positions = {position for position, name in enumerate(names) if name.casefold() in id_names}
    named_like_id = values.position_of(names, values.PATIENT_COLUMNS)
    if named_like_id is not None:
        positions.add(named_like_id)
    return positions


def _id_column(cells: Sequence[object]) -> pa.Array:
    ids: list[str | None] = []
    for cell in cells:
        if cell is None or values.is_missing(str(cell)):
            ids.append(None)
        else:
            ids.append(values.patient_id(str(cell)))
    return pa.array(ids, pa.string())


def _usable_names(names: Sequence[str]) -> list[str]:
    """Name the columns that have no name, and tell repeated names apart."""
    return unique_names([name or f"column_{number}" for number, name in enumerate(names, 1)])
