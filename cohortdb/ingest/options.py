"""What a user can say about the files of one ingest."""

import re
from dataclasses import dataclass

from cohortdb.cancers import CANCERS
from cohortdb.errors import UsageError, check_choice


@dataclass(frozen=True)
class IngestOptions:
    dataset: str = "default"
    read_as: str | None = None
    species: str | None = None
    cancer: str | None = None
    id_from: str = "dicom"
    replace: bool = False
    append: bool = False
    keep_columns: tuple[str, ...] = ()
    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w .-]{0,63}", self.dataset):
            raise UsageError("A dataset's name is up to 64 letters, digits, spaces, dots, dashes and underscores.")
        check_choice("--as", self.read_as, ("clinical", "volumes"))
        check_choice("--cancer", self.cancer, CANCERS)
        check_choice("--id-from", self.id_from, ("dicom", "folder"))
        if self.replace and self.append:
            raise UsageError("Give --replace or --append, not both.")
        if self.jobs is not None and self.jobs < 1:
            raise UsageError("--jobs must be 1 or more.")
