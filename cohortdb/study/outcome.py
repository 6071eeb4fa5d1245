"""What running a study did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cohortdb.display import Block, Note, Result, Table
from cohortdb.ingest.result import IngestResult


@dataclass(frozen=True, repr=False)
class StudyResult(Result):
    """`steps` gives each step's kind, its subject, and whether it was done, unchanged or failed."""

    ingests: Sequence[IngestResult]
    steps: Sequence[tuple[str, str, str]]
    errors: Sequence[str]
    reports: Sequence[Path]

    @property
    def ok(self) -> bool:
        """A file that failed in an earlier run, and has not changed, does not fail every later one."""
        return not self.errors and all(
            each.found_data and len(each.failures) == each.n_failed_before for each in self.ingests
        )

    def blocks(self) -> Iterator[Block]:
        for ingest in self.ingests:
            yield from ingest.blocks()
        yield Table(["step", "of", "outcome"], self.steps)
        yield from map(Note, self.errors)
        yield from map(str, self.reports)
