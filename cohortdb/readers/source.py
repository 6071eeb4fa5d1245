"""A file to read, whether on disk, inside a zip or gzipped."""

import gzip
import io
import os
import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, Self, cast

from cohortdb.errors import InputError
from cohortdb.readers import limits

_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Source:
    """`name` is a path on disk, or a member's name within `archive`. A member's CRC stands in for its time."""

    name: str
    size_bytes: int
    modified_ns: int
    archive: "Source | None" = None
    alias: str | None = None

    @classmethod
    def at(cls, path: str | Path) -> Self:
        status = os.stat(path)
        return cls(str(path), status.st_size, status.st_mtime_ns)

    @cached_property
    def path(self) -> str:
        """As it is shown and stored, unless it has an alias. Bytes that are not text are escaped."""
        if self.alias:
            return self.alias
        if self.archive:
            return f"{self.archive.path}{os.sep}{self.name.replace('/', os.sep)}"
        return self.name.encode(errors="backslashreplace").decode()

    @property
    def saved_at(self) -> tuple[int, tuple[int, ...]]:
        """When the file was last saved, for putting files in order: its time on disk, then its time within a zip."""
        if self.archive:
            return self.archive.saved_at[0], _open_zip(self.archive).getinfo(self.name).date_time
        return self.modified_ns, ()

    @contextmanager
    def open_raw(self) -> Iterator[IO[bytes]]:
        with _open_zip(self.archive).open(self.name) if self.archive else open(self.name, "rb") as file:
            yield file

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The content, and beneath it the raw file, whose position tells how much has been read."""
        with self.open_raw() as raw:
            is_gzip = raw.read(2) == _GZIP
            raw.seek(0)
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=raw)) if is_gzip else raw, raw

    def head(self, n_bytes: int) -> bytes:
        if not self.archive:  # unbuffered, since this is done for every CT slice
            with open(self.name, "rb", buffering=0) as file:
                if not (head := file.read(n_bytes)).startswith(_GZIP):
                    return head
        with self.open() as (content, _):
            return content.read(n_bytes)

    def read(self, limit_bytes: int) -> bytes:
        self.check_size(limit_bytes)
        with self.open() as (content, raw):
            data = content.read(self.size_bytes + 1 if content is raw else limit_bytes + 1)
        if len(data) > limit_bytes:
            raise limits.too_large("once unpacked it", limit_bytes)
        return data

    def check_size(self, limit_bytes: int) -> None:
        if self.size_bytes > limit_bytes:
            raise limits.too_large("it", limit_bytes)
        if self.archive:
            limits.check_expansion(_open_zip(self.archive).getinfo(self.name).compress_size, self.size_bytes)

    def members(self) -> list["Source"]:
        """The files in this zip."""
        if self._depth() >= limits.MAX_ZIP_DEPTH:
            raise InputError(f"it is a zip nested deeper than the limit of {limits.MAX_ZIP_DEPTH}. Unpack it first")
        entries = {entry.filename: entry for entry in _open_zip(self).infolist() if not entry.is_dir()}
        return [Source(name, entry.file_size, entry.CRC, self) for name, entry in sorted(entries.items())]

    def neighbours(self, suffix: str, levels_up: int = 0) -> list["Source"]:
        """The files with this ending, in any letter case, in the same folder or in one above it."""
        if self.archive:
            folder = posixpath.normpath(posixpath.join(self.name, *[".."] * (levels_up + 1)))
            found = (each for each in self.archive.members() if each.name.lower().endswith(suffix))
            return [each for each in found if (posixpath.dirname(each.name) or ".") == folder]
        paths = Path(self.name, *[".."] * (levels_up + 1))
        return [
            Source.at(path) for path in sorted(Path(os.path.normpath(paths)).glob(_any_case(suffix))) if path.is_file()
        ]

    def _depth(self) -> int:
        return self.archive._depth() + 1 if self.archive else 0


def _any_case(suffix: str) -> str:
    return "*" + "".join(f"[{letter}{letter.upper()}]" for letter in suffix)


@lru_cache(maxsize=4)
def _open_zip(archive: Source) -> zipfile.ZipFile:
    if archive.archive:
        return zipfile.ZipFile(io.BytesIO(archive.read(limits.MAX_NESTED_ZIP_BYTES)))
    return zipfile.ZipFile(archive.name)


def close_archives() -> None:
    """Lets go of the zips that were kept open between their members."""
    _open_zip.cache_clear()
