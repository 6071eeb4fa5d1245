"""What an ingest tells the user."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from cohortdb.display import Block, Note, Result, counted

_FAILURES_SHOWN = 20


class Fate(StrEnum):
    """What became of a file, in the order of the summary."""

    INGESTED = "ingested"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    MOVED = "moved"
    DUPLICATE = "duplicate"
    OTHER = "other"
    WITHHELD = "withheld"
    FAILED = "failed"


class Failure(NamedTuple):
    path: str
    reason: str


@dataclass
class Tally:
    """An `IngestResult` in the making."""

    files: Counter[Fate] = field(default_factory=Counter)
    failures: list[Failure] = field(default_factory=list)
    n_failed_before: int = 0
    messages: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped_tables: list[str] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class IngestResult(Result):
    """`files` counts the files by what became of them. `failures` gives each path with its reason."""

    dataset: str
    import_id: int | None
    files: Mapping[str, int]
    failures: Sequence[Failure]
    n_failed_before: int
    """How many of the failures are of files that had failed before, and have not changed."""
    messages: Sequence[str]
    notes: Sequence[str]

    @property
    def found_data(self) -> bool:
        return any(n for fate, n in self.files.items() if fate not in (Fate.OTHER, Fate.FAILED))

    @property
    def ok(self) -> bool:
        return self.found_data and not self.failures

    @property
    def headline(self) -> str:
        record = "no new files" if self.files[Fate.UPDATED] else "nothing new"
        if self.import_id:
            record = f"import {self.import_id}"
        start = f"{counted(sum(self.files.values()), 'file')} for dataset {self.dataset} ({record})"
        fates = ", ".join(f"{n:,} {fate}" for fate, n in self.files.items() if n)
        return f"{start}: {fates}." if fates else f"{start}."

    def blocks(self) -> Iterator[Block]:
        yield self.headline
        yield from self.messages
        yield from map(Note, self.notes)
        for path, reason in self.failures[:_FAILURES_SHOWN]:
            yield Note(f"Failed: {path}: {reason}.")
        if len(self.failures) > _FAILURES_SHOWN:
            yield Note(f"And {len(self.failures) - _FAILURES_SHOWN:,} more: `cohortdb status` lists them.")
        if not (self.found_data or self.failures or self.messages):
            yield Note("No structure set or table was found there. A table may need --as clinical or --as sizes.")


def combined(results: Sequence[IngestResult]) -> IngestResult:
    """Put together the results of one command whose paths belong to several datasets."""
    if len(results) == 1:
        return results[0]
    return IngestResult(
        dataset=" and ".join(result.dataset for result in results),
        import_id=max((result.import_id for result in results if result.import_id), default=None),
        files={fate.value: sum(result.files[fate] for result in results) for fate in Fate},
        failures=[failure for result in results for failure in result.failures],
        n_failed_before=sum(result.n_failed_before for result in results),
        messages=[message for result in results for message in (result.headline, *result.messages)],
        notes=[note for result in results for note in result.notes],
    )
