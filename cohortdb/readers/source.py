"""A file to read, whether on disk, inside a zip or gzipped."""

import gzip
import io
import os
import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, NamedTuple, Self, cast

from cohortdb.errors import InputError
from cohortdb.readers import limits

FRAME_PREFIX = "<DataFrame "
"""How the name of a table starts that was given in memory."""

_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIPS_KEPT_OPEN = 4


class SaveTime(NamedTuple):
    """When a file was last saved, for putting files in order."""

    on_disk_ns: int
    """For a member of a zip, this is the zip's time."""
    within_zip: tuple[int, ...] = ()
    """Year, month, day, hour, minute and second."""


class OpenFile(NamedTuple):
    """A file that is open for reading. Unless it is gzipped, both streams are the same one."""

    content: IO[bytes]
    raw: IO[bytes]
    """The bytes as stored. Its position tells how much of the file has been read."""


@dataclass(frozen=True)
class Source:
    """A file on disk, a member of a zip, or a table in memory."""

    name: str
    """A path on disk, or a member's name within `archive`."""
    size_bytes: int
    modified_ns: int
    """For a member of a zip, its CRC stands in for the time."""
    archive: "Source | None" = None
    alias: str | None = None
    """A path to show and store in place of the real one."""
    data: bytes | None = field(default=None, repr=False)
    """The content of a table in memory."""

    @classmethod
    def at(cls, path: str | Path) -> Self:
        """Describe the file at a path on disk."""
        status = os.stat(path)
        return cls(str(path), status.st_size, status.st_mtime_ns)

    @cached_property
    def path(self) -> str:
        """The path as it is shown and stored. Bytes that are not text are escaped."""
        if self.alias:
            return self.alias
        if self.archive:
            return self.archive.path + os.sep + self.name.replace("/", os.sep)
        return self.name.encode(errors="backslashreplace").decode()

    @property
    def saved_at(self) -> SaveTime:
        """When the file was last saved."""
        if self.archive:
            entry = _open_zip(self.archive).getinfo(self.name)
            return SaveTime(self.archive.saved_at.on_disk_ns, entry.date_time)
        return SaveTime(self.modified_ns)

    @contextmanager
    def open_raw(self) -> Iterator[IO[bytes]]:
        """Open the file, and leave it packed if it is gzipped."""
        if self.data is not None:
            yield io.BytesIO(self.data)
        elif self.archive:
            with _open_member(self.archive, self.name) as member:
                yield member
        else:
            with open(self.name, "rb") as file:
                yield file

    @contextmanager
    def open(self) -> Iterator[OpenFile]:
        """Open the file, and unpack it while reading if it is gzipped."""
        with self.open_raw() as raw:
            signature = raw.read(len(_GZIP_SIGNATURE))
            raw.seek(0)
            content = raw
            if signature == _GZIP_SIGNATURE:
                content = cast("IO[bytes]", gzip.GzipFile(fileobj=raw))
            yield OpenFile(content, raw)

    def head(self, n_bytes: int) -> bytes:
        """Read the first bytes of the content."""
        if not self.archive and self.data is None:
            with open(self.name, "rb", buffering=0) as unbuffered:  # faster, and this is done for every CT slice
                head = unbuffered.read(n_bytes)
            if not head.startswith(_GZIP_SIGNATURE):
                return head
        with self.open() as file:
            return file.content.read(n_bytes)

    def read(self, limit_bytes: int) -> bytes:
        """Read the whole content. Raises `InputError` if it is larger than the limit."""
        self.check_size(limit_bytes)
        with self.open() as file:
            is_gzipped = file.content is not file.raw
            expected_bytes = limit_bytes if is_gzipped else self.size_bytes
            data = file.content.read(expected_bytes + 1)  # one byte more shows that there is too much
        if len(data) > limit_bytes:
            raise limits.too_large("its unpacked content", limit_bytes)
        return data

    def check_size(self, limit_bytes: int) -> None:
        """Refuse a file that is larger than the limit, or that expands too much from its zip."""
        if self.size_bytes > limit_bytes:
            raise limits.too_large("it", limit_bytes)
        if self.archive:
            entry = _open_zip(self.archive).getinfo(self.name)
            limits.check_expansion(entry.compress_size, self.size_bytes)

    def members(self) -> list["Source"]:
        """List the files in this zip, by name."""
        if self._n_enclosing_zips() >= limits.MAX_ZIP_DEPTH:
            raise InputError(f"it is a zip nested deeper than the limit of {limits.MAX_ZIP_DEPTH}. Unpack it first")
        entries = {entry.filename: entry for entry in _open_zip(self).infolist() if not entry.is_dir()}
        return [Source(name, entry.file_size, entry.CRC, archive=self) for name, entry in sorted(entries.items())]

    def neighbours(self, suffix: str, levels_up: int = 0) -> list["Source"]:
        """List the files with this ending, in any letter case, in this file's folder or in one above it."""
        if self.data is not None:
            return []
        steps_up = [".."] * (levels_up + 1)
        if self.archive:
            return self.archive._members_in(posixpath.join(self.name, *steps_up), suffix)
        folder = Path(os.path.normpath(Path(self.name, *steps_up)))
        paths = sorted(folder.glob(_glob_in_any_case(suffix)))
        return [Source.at(path) for path in paths if path.is_file()]

    def _members_in(self, folder: str, suffix: str) -> list["Source"]:
        folder = posixpath.normpath(folder)
        members = []
        for member in self.members():
            if member.name.lower().endswith(suffix):
                member_folder = posixpath.dirname(member.name) or "."
                if member_folder == folder:
                    members.append(member)
        return members

    def _n_enclosing_zips(self) -> int:
        if self.archive:
            return self.archive._n_enclosing_zips() + 1
        return 0


def _glob_in_any_case(suffix: str) -> str:
    return "*" + "".join(f"[{letter}{letter.upper()}]" for letter in suffix)


@lru_cache(maxsize=_ZIPS_KEPT_OPEN)
def _open_zip(source: Source) -> zipfile.ZipFile:
    if source.archive:
        data = source.read(limits.MAX_NESTED_ZIP_BYTES)
        return zipfile.ZipFile(io.BytesIO(data))
    return zipfile.ZipFile(source.name)


def _open_member(archive: Source, name: str) -> IO[bytes]:
    try:
        return _open_zip(archive).open(name)
    except NotImplementedError:
        raise InputError(
            "its zip is packed in a way that cohortdb cannot read, such as the Deflate64 that Windows uses above 2 GB. "
            "Unpack it first"
        ) from None


def close_archives() -> None:
    """Let go of the zips that were kept open between their members."""
    _open_zip.cache_clear()
