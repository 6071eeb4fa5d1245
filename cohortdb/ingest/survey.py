"""Finding every file under the given paths, and telling from its first bytes what it is."""

import difflib
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cohortdb.errors import CohortDBError, InputError, NotAMaskError, reraise_interrupt
from cohortdb.file_kinds import FileKind
from cohortdb.ingest import outline_readers
from cohortdb.ingest.contents import DIGEST_LENGTH, digest_of
from cohortdb.ingest.outline_readers import OutlineReader
from cohortdb.readers import dicom, workbooks
from cohortdb.readers.limits import MAX_STRUCTURE_SET_BYTES
from cohortdb.readers.source import Source
from cohortdb.store import files

_ZIP_STARTS = (b"PK\3\4", b"PK\5\6")
_EXPORT_ENDINGS = (".dcm", ".nii", ".nrrd", ".mha", ".csv", ".xlsx", ".xls", ".ods", ".zip", ".gz")


@dataclass(frozen=True)
class SetAside:
    """Why a file gives no data."""

    kind: FileKind
    reason: str
    declined_by: str | None = None
    """The readers that had no use for it. Without them, the file is tried again at every ingest."""


@dataclass(frozen=True)
class Found:
    """A file, and what it looks like. With neither a reader nor a reason to set it aside, it may be a table."""

    source: Source
    reader: OutlineReader | None = None
    set_aside: SetAside | None = None

    def digest(self) -> str:
        """Read and hash the file's content."""
        if self.reader and self.reader.read:
            return digest_of(self.source.read(MAX_STRUCTURE_SET_BYTES))
        digest = hashlib.sha256()
        with self.source.open_raw() as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
        return digest.hexdigest()[:DIGEST_LENGTH]


def check_exists(path: Path) -> Path:
    """Stop at a mistyped path, before anything is written."""
    if os.path.exists(path):
        return path
    message = f"{path} does not exist."
    if path.parent.is_dir() and os.access(path.parent, os.R_OK):
        for name in difflib.get_close_matches(path.name, os.listdir(path.parent), n=1):
            message += f" Did you mean {path.with_name(name)}?"
    raise CohortDBError(message)


def failure(error: Exception) -> SetAside:
    """Say why a file could not be read, in words that quote none of its content."""
    reraise_interrupt(error)
    if isinstance(error, NotAMaskError):
        return SetAside(FileKind.OTHER, str(error), outline_readers.signature())
    if isinstance(error, InputError):
        reason = str(error)
    elif isinstance(error, OSError) and error.strerror:
        reason = f"it cannot be read ({error.strerror})"
    elif "password" in str(error):
        reason = "it is encrypted. Unpack it first"
    else:
        cause = type(error).__name__
        reason = f"it could not be read ({cause}), and may be damaged or incomplete. Export or copy it again"
    return SetAside(FileKind.FAILED, reason)


class Survey:
    """A search of several paths that gives each file once, in a fixed order."""

    def __init__(self, database: Path, recall: Callable[[Source], Found | None]) -> None:
        """`recall` gives what is known of a file that need not be opened."""
        self._database = database
        self._database_status = database.stat()
        self._recall = recall
        self._readers = outline_readers.signature()
        self._visited: set[str] = set()

    def under(self, root: Path) -> Iterator[Found]:
        return self._walk(str(root), was_named=True)

    def _walk(self, path: str, *, was_named: bool = False) -> Iterator[Found]:
        if files.is_own(self._database, path):
            return
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                if self._is_first_visit(os.path.realpath(path)):  # links can loop
                    for name in sorted(os.listdir(path)):
                        yield from self._walk(os.path.join(path, name))
            elif self._is_first_visit(path) and not files.is_same_file(status, self._database_status):
                source = Source(path, status.st_size, status.st_mtime_ns)
                if not stat.S_ISREG(status.st_mode):
                    yield self._declined(source, "not a file")
                elif path.endswith((".duckdb", ".duckdb.wal")):  # opening it would drop any lock that we hold on it
                    yield self._declined(source, "a DuckDB database")
                else:
                    yield from self._identify(source, was_named=was_named)
        except OSError as error:
            source = Source(path, 0, 0)
            if os.path.islink(path) and not os.path.exists(path):
                yield Found(source, set_aside=SetAside(FileKind.OTHER, "a link that leads nowhere"))
            else:
                yield Found(source, set_aside=failure(error))

    def _is_first_visit(self, path: str) -> bool:
        is_first = path not in self._visited
        self._visited.add(path)
        return is_first

    def _identify(self, source: Source, *, was_named: bool = False) -> Iterator[Found]:
        known = self._recall(source)
        if known:
            yield known
            return
        try:
            head = source.head(dicom.HEAD_BYTES)
            members = source.members() if head.startswith(_ZIP_STARTS) else None
        except Exception as error:
            yield Found(source, set_aside=failure(error))
            return
        if members is None or workbooks.is_workbook([member.name for member in members]):
            yield self._judge(source, head, was_named=was_named)
            return
        yield Found(source, set_aside=SetAside(FileKind.OTHER, "a zip, whose files are listed on their own"))
        for member in members:
            yield from self._identify(member)

    def _judge(self, source: Source, head: bytes, *, was_named: bool) -> Found:
        if not head:
            is_export = was_named or source.name.lower().endswith(_EXPORT_ENDINGS)
            return Found(source, set_aside=SetAside(FileKind.FAILED if is_export else FileKind.OTHER, "it is empty"))
        for reader in outline_readers.OUTLINE_READERS:
            if reader.recognises(head):
                return Found(source, reader)
        storage_class = dicom.storage_class(head)
        if storage_class is None:
            return Found(source)
        name = dicom.class_name(storage_class) if storage_class else "DICOM of unknown class"
        return self._declined(source, f"not a structure set: {name}")

    def _declined(self, source: Source, reason: str) -> Found:
        return Found(source, set_aside=SetAside(FileKind.OTHER, reason, self._readers))
