"""What a user can say about the files of one ingest."""

import json
import re
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from cohortdb.cancers import CANCERS
from cohortdb.errors import UsageError, check_choice
from cohortdb.file_kinds import Overlap

DEFAULT_DATASET = "default"
_NOT_REMEMBERED = ("replace", "append", "jobs", "scheduler")


@dataclass(frozen=True)
class IngestOptions:
    """How to read the files under a path. None stands for an option that was left out."""

    dataset: str | None = None
    read_as: str | None = None
    species: str | None = None
    cancer: str | None = None
    id_from: str | None = None
    replace: bool | None = None
    append: bool | None = None
    keep_columns: tuple[str, ...] | None = None
    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.dataset is not None and not re.fullmatch(r"\w[\w .-]{0,63}", self.dataset):
            raise UsageError("A dataset's name is up to 64 letters, digits, spaces, dots, dashes and underscores.")
        check_choice("--as", self.read_as, ("clinical", "volumes"))
        check_choice("--cancer", self.cancer, CANCERS)
        check_choice("--id-from", self.id_from, ("dicom", "folder"))
        if self.replace and self.append:
            raise UsageError("Give --replace or --append, not both.")
        if self.jobs is not None and self.jobs < 1:
            raise UsageError("--jobs must be 1 or more.")

    @property
    def overlap(self) -> Overlap | None:
        """What the user chose for registry cases that another file may hold too."""
        if self.replace:
            return Overlap.REPLACE
        return Overlap.APPEND if self.append else None

    def given(self) -> dict[str, Any]:
        """Give the options that were not left out, without those that hold for one ingest only."""
        names = [field.name for field in fields(self) if field.name not in _NOT_REMEMBERED]
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def completed_by(self, earlier: Self) -> Self:
        """Fill in the options that were left out from an earlier ingest's."""
        missing = {name: value for name, value in earlier.given().items() if getattr(self, name) is None}
        return replace(self, **missing)

    def to_json(self) -> str:
        return json.dumps(self.given())

    @classmethod
    def from_json(cls, text: str) -> Self:
        given = json.loads(text)
        if "keep_columns" in given:
            given["keep_columns"] = tuple(given["keep_columns"])
        return cls(**given)


def as_typed(name: str, value: Any) -> str:
    """Spell an option as the command line takes it."""
    if name == "keep_columns":
        return " ".join(f'--keep-column "{column}"' for column in value)
    option = "--as" if name == "read_as" else "--" + name.replace("_", "-")
    return f"{option} {value}"
