"""The files that belong to a database, and keeping them as private as the database itself.

Never open the database with `open`. On Linux and macOS, closing any handle of a file drops every lock that the process
holds on it, and another program could then write to it at the same time.
"""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# On Windows, a private folder would get an access list of its own, and colleagues could not clear it after a crash.
_PRIVATE_FOLDER = 0o777 if os.name == "nt" else 0o700


def beside(database: Path, ending: str) -> Path:
    """Give the path of one of a database's own files, such as `cohort.duckdb.wal`."""
    return database.with_name(f"{database.name}.{ending}")


def is_own(database: Path, path: str) -> bool:
    """Tell whether a path is the database or one of the files that it keeps beside itself."""
    own = os.path.normcase(database)
    name = os.path.normcase(path)
    return name == own or (name.startswith(own) and name[len(own) :].startswith(_OWN_ENDINGS))


_OWN_ENDINGS = (".wal", ".tmp", ".new-", ".rewrite", ".reports")


def is_same_file(one: os.stat_result, other: os.stat_result) -> bool:
    """Tell whether two paths lead to one file. Mapped Windows drives number every file 0, which tells nothing."""
    return one.st_ino != 0 and os.path.samestat(one, other)


def prepare_log(database: Path) -> None:
    """Create the write-ahead log with the database's own mode. DuckDB would make it readable by everyone."""
    log = beside(database, "wal")
    with suppress(OSError):  # it exists already, or the folder is read-only, which DuckDB then reports
        mode = stat.S_IMODE(database.stat().st_mode)
        log.touch(mode, exist_ok=False)
        log.chmod(mode)


@contextmanager
def private_while_writing(database: Path) -> Iterator[None]:
    """Make a private folder for what DuckDB spills to disk. Afterwards, remove it and the log if they are empty."""
    spill = beside(database, "tmp")
    log = beside(database, "wal")
    with suppress(OSError):
        spill.mkdir(_PRIVATE_FOLDER)
    try:
        yield
    finally:
        with suppress(OSError):
            spill.rmdir()
        with suppress(OSError):
            if log.stat().st_size == 0:
                log.unlink()


@contextmanager
def scratch_folder(database: Path, ending: str) -> Iterator[Path]:
    """Make an empty, private folder beside the database, in place of any that a crash left there."""
    folder = beside(database, ending)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(_PRIVATE_FOLDER)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def private_file(database: Path, ending: str) -> Iterator[Path]:
    """Make an empty file for its owner alone. It is made beside the database, so it gets that folder's access list."""
    path = beside(database, ending)
    path.touch(0o600, exist_ok=False)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def copy_permissions(original: Path, copy: Path) -> None:
    """Give a copy the original's mode, group and owner, or its Windows access list, as far as this user may."""
    status = original.stat()
    if sys.platform == "win32":
        _copy_access_list(original, copy)
    else:
        with suppress(OSError):
            os.chown(copy, -1, status.st_gid)
            os.chown(copy, status.st_uid, -1)
    shutil.copystat(original, copy)
    os.utime(copy)


if sys.platform == "win32":
    import ctypes

    _ACCESS_LIST = 4  # Windows' DACL_SECURITY_INFORMATION
    _DESCRIPTOR_BYTES = 2**17  # an access list has at most 64 kB

    def _copy_access_list(original: Path, copy: Path) -> None:
        """Copy who may use a file. This does nothing on a disk without access lists."""
        windows = ctypes.windll.advapi32
        descriptor = ctypes.create_string_buffer(_DESCRIPTOR_BYTES)
        n_needed = ctypes.byref(ctypes.c_ulong())
        if windows.GetFileSecurityW(str(original), _ACCESS_LIST, descriptor, _DESCRIPTOR_BYTES, n_needed):
            windows.SetFileSecurityW(str(copy), _ACCESS_LIST, descriptor)
