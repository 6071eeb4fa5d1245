"""A cohort's members with the columns that an analysis asks for, and a hash by which its run goes stale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from cohortdb.cohorts.selection import Selection
from cohortdb.errors import NotFoundError, UsageError
from cohortdb.store import Connection

if TYPE_CHECKING:
    import pandas as pd

    from cohortdb.cohorts.variables import Variable

COURSE = "(course)"
"""Asks for each member's sizes in later scans. No imported column can take this name's place."""

NAMES_OF_SOMEONE = (
    *("patient_id", "pseudonym", "source_path", "structure_set_id", "structure_id", "lesion_id", "contour_hash"),
    *("edited_at", "centre_mm", "flags"),
)
_HASHES = 2**64


@dataclass(frozen=True, eq=False)
class MemberTable:
    """The members, and those who would be members if their size were known. `has_size` tells them apart.

    `rows` has the kind's `row_columns`, and the weight `n_cases`.
    """

    rows: "pd.DataFrame"
    columns: Mapping[str, "pd.Series"]
    """By the name that was asked for. Each series has the name that the database gives it."""
    table_hash: str

    @classmethod
    def load(cls, connection: Connection, selection: Selection, names: Sequence[str]) -> Self:
        """Read the table. Raises an error if the cohort has no column of some name."""
        query = _Query(connection, selection, names)
        rows = connection.frame(f"{query.sql} ORDER BY {selection.kind.order}")
        table_hash = str(rows.pop("row_hash").to_numpy("uint64").sum())  # the sum wraps around, as that of the SQL
        columns = {}
        for number, (name, own_name) in enumerate(zip(names, query.own_names, strict=True)):
            columns[name] = rows.pop(f"column_{number}").rename(own_name)
        return cls(rows, columns, table_hash)

    def variable(self, name: str) -> "Variable":
        """Give a column that was asked for."""
        from cohortdb.cohorts.variables import Variable  # imports pandas, which the hash alone does not need

        column = self.columns[name]
        return Variable.of(str(column.name), column)


def table_hash(connection: Connection, selection: Selection, names: Sequence[str]) -> str | None:
    """Give the hash that the table would have today. None if one of the columns is gone."""
    try:
        query = _Query(connection, selection, names)
    except (NotFoundError, UsageError):
        return None
    return str(connection.value(f"SELECT coalesce(sum(row_hash), 0) % {_HASHES} FROM ({query.sql})"))


class _Query:
    def __init__(self, connection: Connection, selection: Selection, names: Sequence[str]) -> None:
        kind = selection.kind
        sql_of_column = kind.member_columns(connection, selection) if names else {}
        self.own_names = [_own_name(name, list(sql_of_column)) for name in names]
        selected = [*kind.row_columns, f"({selection.passes()}) AS has_size"]
        selected += [f"{sql_of_column[name]} AS column_{number}" for number, name in enumerate(self.own_names)]
        rows = f"""
            SELECT {", ".join(selected)}, sum({kind.weight})::BIGINT AS n_cases
            FROM ({kind.candidates_with(connection, selection, self.own_names)})
            WHERE {selection.passes()} OR {selection.lacks_only_a_size} GROUP BY ALL
        """
        # Another release of DuckDB may hash in another way. The run is then only repeated.
        hashed = "*"
        if names:
            # Any new export changes these IDs. They matter only to the pairs of two cohorts, which need no column.
            hashed = "lambda name: name NOT IN ('lesion_id', 'structure_id')"
        self.sql = f"SELECT *, hash(hash(*COLUMNS({hashed}))) AS row_hash FROM ({rows})"


def column_key(name: str) -> str:
    """Spell a column's name so that letter case, and the double quotes that SQL needs, do not matter."""
    return name.strip().strip('"').casefold()


def _own_name(name: str, known: Sequence[str]) -> str:
    """Find the column that a user means."""
    wanted = column_key(name)
    if wanted in NAMES_OF_SOMEONE:
        raise UsageError(f"{name} is different for nearly every member, so it cannot be described or compared.")
    for own_name in known:
        if own_name.casefold() == wanted:
            return own_name
    raise NotFoundError("column", name, [own for own in known if own not in (*NAMES_OF_SOMEONE, COURSE)])
