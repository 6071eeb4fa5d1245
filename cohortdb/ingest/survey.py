"""Finding every file under the given paths, and telling from its first bytes what it is."""

import difflib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cohortdb.errors import CohortDBError, InputError, reraise_interrupt
from cohortdb.readers import dicom
from cohortdb.readers.source import Source

DICOM_REASON = "not a structure set: "


@dataclass(frozen=True)
class Found:
    """`kind` is contours, unknown (perhaps a table), other or failed. `root` is the path that it was found under."""

    source: Source
    root: Path
    kind: str
    reason: str = ""

    @property
    def was_named(self) -> bool:
        return not self.source.archive and self.source.name == str(self.root)


def check_exists(path: Path) -> Path:
    """A mistyped path stops the ingest before anything is written."""
    if not os.path.exists(path):
        nearby = os.listdir(path.parent) if os.access(path.parent, os.R_OK) and path.parent.is_dir() else []
        close = difflib.get_close_matches(path.name, nearby, n=1)
        raise CohortDBError(
            f"{path} does not exist." + "".join(f" Did you mean {path.with_name(each)}?" for each in close)
        )
    return path


def explain(error: Exception) -> str:
    """Why a file could not be read, in words that quote none of its content."""
    reraise_interrupt(error)
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"it cannot be read ({error.strerror})"
    if "password" in str(error):
        return "it is encrypted. Unpack it first"
    return f"it could not be read ({type(error).__name__}), and may be damaged or cut short. Export or copy it again"


def survey(
    roots: Sequence[Path], database: Path, recall: Callable[[Source], tuple[str, str] | None]
) -> Iterator[Found]:
    """Each file once, in a fixed order. `recall` gives the kind and reason of a file that need not be opened."""
    # Opening the database as a plain file would drop our lock on it.
    own, visited, paths = database.stat(), set(), {f"{database.resolve()}.wal"}

    def walk(path: str, root: Path) -> Iterator[Found]:
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                if (real := os.path.realpath(path)) not in visited:  # links can loop
                    visited.add(real)
                    for name in sorted(os.listdir(path)):
                        yield from walk(os.path.join(path, name), root)
            elif path not in paths and not os.path.samestat(status, own):
                paths.add(path)
                source = Source(path, status.st_size, status.st_mtime_ns)
                is_file = stat.S_ISREG(status.st_mode)
                yield from (
                    _identify(source, root, recall) if is_file else [Found(source, root, "other", "not a file")]
                )
        except OSError as error:
            is_link = os.path.islink(path) and not os.path.exists(path)
            kind, reason = ("other", "a link that leads nowhere") if is_link else ("failed", explain(error))
            yield Found(Source(path, 0, 0), root, kind, reason)

    for root in roots:
        yield from walk(str(root), root)


def _identify(source: Source, root: Path, recall: Callable[[Source], tuple[str, str] | None]) -> Iterator[Found]:
    if known := recall(source):
        yield Found(source, root, *known)
        return
    try:
        head = source.head(dicom.HEAD_BYTES)
        members = source.members() if head.startswith((b"PK\3\4", b"PK\5\6")) else None
    except Exception as error:
        yield Found(source, root, "failed", explain(error))
        return
    if members is not None and not any(each.name.startswith("xl/workbook.") for each in members):
        yield Found(source, root, "other", "a zip, whose files are listed on their own")
        for member in members:
            yield from _identify(member, root, recall)
    elif not head:
        is_export = source.name.lower().endswith((".dcm", ".csv", ".xlsx", ".zip", ".gz")) or source.name == str(root)
        yield Found(source, root, "failed" if is_export else "other", "it is empty")
    elif (kind := dicom.storage_class(head)) in (None, dicom.STRUCTURE_SET_CLASS):
        yield Found(source, root, "contours" if kind else "unknown")
    else:
        yield Found(
            source, root, "other", DICOM_REASON + (dicom.class_name(kind) if kind else "DICOM of unknown class")
        )
