"""What running a study did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from cohortdb.display import Block, Note, Result, Table
from cohortdb.ingest.result import IngestResult


class Outcome(StrEnum):
    """What came of a step."""

    DONE = "done"
    UNCHANGED = "unchanged"
    FAILED = "failed"
    SKIPPED = "skipped"
    """A cohort that it needs has failed."""


class StepResult(NamedTuple):
    """A step, such as the `analyze` of the cohort `paper`, and what came of it."""

    kind: str
    subject: str
    outcome: Outcome


@dataclass(frozen=True, repr=False)
class StudyResult(Result):
    """The ingest of each source, the outcome of each later step, and the paths of the reports."""

    ingests: Sequence[IngestResult]
    steps: Sequence[StepResult]
    errors: Sequence[str]
    reports: Sequence[Path]

    @property
    def ok(self) -> bool:
        """False if a step or a file failed. A file that failed before, and has not changed, does not count again."""
        for ingest in self.ingests:
            if not ingest.found_data or len(ingest.failures) > ingest.n_failed_before:
                return False
        return not self.errors

    def blocks(self) -> Iterator[Block]:
        for ingest in self.ingests:
            yield from ingest.blocks()
        yield Table(["step", "of", "outcome"], self.steps)
        yield from map(Note, self.errors)
        yield from map(str, self.reports)
