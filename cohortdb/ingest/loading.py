"""What a table's loader is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cohortdb.ingest.options import IngestOptions
from cohortdb.ingest.withheld import Withheld
from cohortdb.store import Connection


@dataclass(frozen=True)
class Target:
    """Where one file's rows go. The loader runs in a transaction of its own."""

    connection: Connection
    options: IngestOptions
    withheld: Withheld
    file_id: int
    import_id: int
    content_id: str
    report_share: Callable[[float], None]

    def present_ids(self) -> set[str]:
        return set(self.connection.column("SELECT patient_id FROM patients WHERE dataset = ?", self.options.dataset))


@dataclass(frozen=True)
class Loaded:
    """`summary` is stored, so it names no patient. `problem` is what could not be read, although the rest was."""

    summary: str
    details: Sequence[str] = ()
    notes: Sequence[str] = ()
    problem: str = ""
