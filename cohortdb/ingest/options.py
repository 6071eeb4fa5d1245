"""What a user can say about the files of one ingest."""

import json
import re
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, PositiveInt, model_validator

from cohortdb.cancers import CANCERS
from cohortdb.errors import UsageError, suggest
from cohortdb.file_kinds import Overlap
from cohortdb.options import Option, Options, Several, one_of
from cohortdb.readers.column_roles import ColumnRole, NamedColumns, parse_named_columns
from cohortdb.readers.masks.named_values import parse_labels
from cohortdb.spelling import flag, quoted, spelt

DEFAULT_DATASET = "default"
_PATTERN_GROUPS = ("patient", "date", "day", "structure")
_NOT_REMEMBERED = {"replace", "append", "jobs", "scheduler"}


class ReadAs(StrEnum):
    """The kinds of table that a user can ask for. Each has the value of its `FileKind`."""

    CLINICAL = "clinical"
    VOLUMES = "volumes"
    SIZES = "sizes"


class IdFrom(StrEnum):
    """Where a patient's ID comes from."""

    DICOM = "dicom"
    FOLDER = "folder"
    NAME = "name"


def _check_dataset(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"\w[\w .-]{0,63}", name):
        raise ValueError("A dataset's name can have up to 64 letters, digits, spaces, dots, dashes and underscores")
    return name


def _without_blanks(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
    return names and tuple(name for name in names if name)


def _check_columns(texts: tuple[str, ...] | None) -> tuple[str, ...] | None:
    texts = _without_blanks(texts)
    parse_named_columns(texts or ())
    return texts


def _check_labels(texts: tuple[str, ...] | None) -> tuple[str, ...] | None:
    texts = _without_blanks(texts)
    parse_labels(texts or ())
    return texts


def _check_id_pattern(pattern: str | None) -> str | None:
    if pattern is None:
        return None
    try:
        groups = re.compile(pattern).groupindex
    except re.error as error:
        raise ValueError(f"It is not a regular expression: {error}") from None
    if "patient" not in groups:
        raise ValueError("It needs a group for the patient, as in (?P<patient>[^/]+)/")
    for group in groups:
        if group not in _PATTERN_GROUPS:
            raise ValueError(f"There is no group '{group}'. {suggest(group, _PATTERN_GROUPS)}")
    return pattern


def _check_encoding(name: str | None) -> str | None:
    try:
        b"0000".decode(name or "ascii", errors="ignore")
    except LookupError:
        raise ValueError(
            f"There is no encoding '{name}'. Common encodings are utf-8, cp1252, cp1250 and shift_jis"
        ) from None
    return name


class IngestOptions(Options):
    """How to read the files under a path. None stands for an option that was left out."""

    dataset: Annotated[
        str | None, AfterValidator(_check_dataset), Option("A name for these data, such as lung1.", "NAME")
    ] = None
    read_as: Annotated[ReadAs | None, one_of(ReadAs), Option("Read tables as this kind.", "|".join(ReadAs))] = None
    species: Annotated[str | None, Option("The patients' species, such as human or canine.", "NAME")] = None
    cancer: Annotated[
        str | None, one_of(CANCERS), Option("The cancer that was selected in a registry export's query.", "NAME")
    ] = None
    id_from: Annotated[IdFrom | None, one_of(IdFrom), Option("Where a patient's ID comes from.", "|".join(IdFrom))] = (
        None
    )
    id_pattern: Annotated[
        str | None,
        AfterValidator(_check_id_pattern),
        Option("Find the ID in the path. It needs the group patient, and may have date, day and structure.", "REGEX"),
    ] = None
    labels: Annotated[
        Several | None,
        AfterValidator(_check_labels),
        Option("Name a mask's value, or the union of several, as in 1+2=GTV; repeatable.", "VALUE=NAME"),
    ] = None
    split_pieces: Annotated[
        bool | None, Option("Count each piece of a mask's GTV as a separate lesion.", opposite="no_split_pieces")
    ] = None
    replace: Annotated[bool, Option("Replace registry cases of the same sites and years.")] = False
    append: Annotated[bool, Option("Add registry cases, and keep those of the same sites and years.")] = False
    keep_columns: Annotated[
        Several | None,
        AfterValidator(_without_blanks),
        Option("Import a clinical column even if it may identify patients.", "NAME"),
    ] = None
    columns: Annotated[
        Several | None,
        AfterValidator(_check_columns),
        Option(f"Name a table's column; repeatable. Roles: {', '.join(ColumnRole)}.", "ROLE=NAME"),
    ] = None
    encoding: Annotated[
        str | None, AfterValidator(_check_encoding), Option("A text table's encoding, such as cp1252.", "NAME")
    ] = None
    jobs: Annotated[
        PositiveInt | None, Option("The number of processes that measure. By default, one for each core.", "N")
    ] = None
    scheduler: Annotated[str | None, Option("Measure on this Dask cluster.", "ADDRESS")] = None

    @model_validator(mode="after")
    def _has_one_overlap(self) -> Self:
        if self.replace and self.append:
            raise UsageError(f"Give {spelt('replace')} or {spelt('append')}, not both.")
        if self.id_from and self.id_pattern:
            raise UsageError(f"Give {spelt('id_from')} or {spelt('id_pattern')}, not both.")
        return self

    @property
    def says_where_ids_are(self) -> bool:
        return bool(self.id_from or self.id_pattern)

    @property
    def takes_ids_from_paths(self) -> bool:
        return self.says_where_ids_are and self.id_from is not IdFrom.DICOM

    @property
    def mask_options(self) -> str | None:
        """The options that change what is read from a mask, as JSON. A mask is read again when they differ."""
        given = {keyword: getattr(self, keyword) for keyword in ("labels", "split_pieces") if getattr(self, keyword)}
        return json.dumps(given) if given else None

    @property
    def overlap(self) -> Overlap | None:
        """What the user chose for registry cases that another file may hold too."""
        if self.replace:
            return Overlap.REPLACE
        if self.append:
            return Overlap.APPEND
        return None

    @property
    def named_columns(self) -> NamedColumns:
        return parse_named_columns(self.columns or ())

    def remembered(self) -> dict[str, Any]:
        """Give the options that were not left out, without those that hold for one ingest only."""
        return {name: value for name, value in self if value is not None and name not in _NOT_REMEMBERED}

    def with_values(self, **values: object) -> Self:
        """Give a copy with some options changed."""
        return self.model_copy(update=values)

    def completed_by(self, earlier: Self) -> Self:
        """Fill in the options that were left out from an earlier ingest's."""
        missing = {name: value for name, value in earlier.remembered().items() if getattr(self, name) is None}
        if self.says_where_ids_are:
            missing.pop("id_from", None)
            missing.pop("id_pattern", None)
        return self.with_values(**missing) if missing else self


def as_typed(keyword: str, value: Any) -> str:
    """Spell an option with its value as the command line takes it."""
    if isinstance(value, tuple):
        return " ".join(f'{flag(keyword)} "{item}"' for item in value)
    if isinstance(value, bool):
        return flag(keyword if value else f"no_{keyword}")
    return f"{flag(keyword)} {quoted(value)}"
