"""Which table counts where several give a value for the same thing."""

from collections.abc import Sequence
from dataclasses import dataclass

from cohortdb.display import counted
from cohortdb.file_kinds import FileKind
from cohortdb.ingest.tables.reader import Rival, Target
from cohortdb.store import Connection
from cohortdb.store.models import Reading


@dataclass(frozen=True)
class Cells:
    """A table of the database that holds one value per patient and subject, such as a column or a structure."""

    table: str
    subject: str
    value: str
    kinds: tuple[FileKind, ...]
    """The kinds of file that give such values."""
    noun: str = "value"
    narrowed_by: tuple[str, ...] = ()
    """The columns that tie a value to one lesion or visit. They are NULL where it holds for the patient."""

    def resemble(self, target: Target, old: Reading) -> bool:
        """Tell whether the new table has at least half of the old one's patients, and half of its subjects."""
        shares = []
        for key in (_without_zeros("patient_id"), f"lower({self.subject})"):
            keys = f"SELECT DISTINCT {key} AS key FROM {self.table} WHERE reading_id = ?"
            query = f"SELECT avg((key IN ({keys}))::INTEGER) FROM ({keys})"
            shares.append(target.connection.value(query, target.reading.reading_id, old.reading_id) or 0)
        return bool(min(shares) >= 0.5)

    def set_precedence(self, target: Target, corrected: Sequence[Rival], others: Sequence[Rival]) -> None:
        """Rank the new table's values. The newest statement counts, with two exceptions.

        A value that a corrected file merely repeats is as old as it was. And in a study file, a later source counts
        over an earlier one, as it would in a new database.
        """
        self._take_precedence(target, corrected, "min(old.precedence)", is_same_value=True)
        self.give_way(target, [rival for rival in others if rival.is_listed_later])

    def give_way(self, target: Target, rivals: Sequence[Rival]) -> None:
        """Rank a table's values below those of some others."""
        self._take_precedence(target, rivals, "min(old.precedence) - 1", is_same_value=False)

    def outranks(self, connection: Connection, reading: Reading, rivals: Sequence[Rival]) -> bool:
        """Tell whether any value of a table counts over one of some others."""
        query = f"""SELECT count(*) FROM {self.table} AS new JOIN {self.table} AS old ON {self._is_same_cell}
            WHERE new.reading_id = ? AND old.reading_id IN (SELECT unnest(?::INTEGER[]))
                AND new.precedence >= old.precedence"""
        return bool(connection.value(query, reading.reading_id, [rival.reading.reading_id for rival in rivals]))

    def disagreements(self, target: Target, others: Sequence[Rival]) -> list[str]:
        """Say for each other table how many values differ from the new one's, and which of the two counts."""
        rows = target.connection.rows(
            f"""SELECT old.reading_id, new.precedence >= old.precedence, count(*)
            FROM {self.table} AS new JOIN {self.table} AS old ON {self._is_same_cell}
            WHERE new.reading_id = ? AND old.reading_id IN (SELECT unnest(?::INTEGER[]))
                AND new.{self.value} IS DISTINCT FROM old.{self.value}
            GROUP BY ALL ORDER BY ALL""",
            target.reading.reading_id,
            [rival.reading.reading_id for rival in others],
        )
        paths = {rival.reading.reading_id: rival.path for rival in others}
        lines = []
        for reading_id, new_counts, n in rows:
            if new_counts:
                lines.append(f"It changes {counted(n, self.noun)} of {paths[reading_id]}.")
            else:
                lines.append(f"For {counted(n, self.noun)}, the later table {paths[reading_id]} is still used.")
        return lines

    @property
    def _is_same_cell(self) -> str:
        conditions = [
            f"{_without_zeros('old.patient_id')} = {_without_zeros('new.patient_id')}",
            f"lower(old.{self.subject}) = lower(new.{self.subject})",
            *(f"old.{column} IS NOT DISTINCT FROM new.{column}" for column in self.narrowed_by),
        ]
        return " AND ".join(conditions)

    def _take_precedence(self, target: Target, rivals: Sequence[Rival], rank: str, *, is_same_value: bool) -> None:
        if not rivals:
            return
        keys = ", ".join(["patient_id", f"lower({self.subject}) AS {self.subject}", *self.narrowed_by])
        condition = self._is_same_cell
        if is_same_value:
            keys += f", {self.value}"
            condition += f" AND old.{self.value} IS NOT DISTINCT FROM new.{self.value}"
        target.connection.execute(
            f"""UPDATE {self.table} AS new SET precedence = least(new.precedence, old.rank) FROM (
                SELECT {keys}, {rank} AS rank FROM {self.table} AS old
                WHERE reading_id IN (SELECT unnest(?::INTEGER[])) GROUP BY ALL
            ) AS old WHERE {condition} AND new.reading_id = ?""",
            [rival.reading.reading_id for rival in rivals],
            target.reading.reading_id,
        )


CLINICAL_CELLS = Cells(
    "clinical_values",
    subject="name",
    value="value",
    kinds=(FileKind.CLINICAL, FileKind.SIZES),
    narrowed_by=("lesion", "scan_time"),
)
VOLUME_CELLS = Cells("reference_volumes", subject="roi_name", value="volume_cm3", kinds=(FileKind.VOLUMES,))
SCAN_CELLS = Cells("listed_scans", subject="scan_time", value="lesion_hashes", kinds=(FileKind.SIZES,), noun="scan")
CELLS = (CLINICAL_CELLS, VOLUME_CELLS, SCAN_CELLS)


def _without_zeros(column: str) -> str:
    """Give SQL for an ID as a spreadsheet saves it, which drops the leading zeros of a number."""
    return f"regexp_replace({column}, '^0+([0-9]+)$', '\\1')"
