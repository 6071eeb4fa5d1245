"""A text file, or each sheet of a workbook, as chunks of UTF-8 lines."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time

import charset_normalizer

from cohortdb.errors import InputError
from cohortdb.readers import limits
from cohortdb.readers.source import Source

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 1 << 18
_CHUNK_BYTES = 12 << 20


@dataclass(frozen=True)
class Sheet:
    """`head` is the first lines as text. A workbook's sheet has a `name`, and its cells as CSV in `content`."""

    source: Source
    head: str
    encoding: str = "utf_8"
    name: str | None = None
    content: bytes | None = None

    def chunks(self) -> Iterator[tuple[bytes, float]]:
        """Whole lines, and the share of the file that has been read."""
        if self.content is not None:
            yield self.content, 1.0
            return
        self.source.check_size(limits.MAX_TABLE_BYTES)
        with self.source.open() as (content, raw):
            is_utf8 = self.encoding == "utf_8" and ("\n" in self.head or "\r" not in self.head)
            file = content if is_utf8 else io.TextIOWrapper(content, self.encoding, errors="replace")
            n_bytes = 0
            while chunk := file.read(_CHUNK_BYTES):
                rest = file.readline(limits.MAX_LINE_BYTES)
                if len(rest) == limits.MAX_LINE_BYTES:
                    raise limits.too_large("one of its lines", limits.MAX_LINE_BYTES)
                limits.check_expansion(raw.tell(), n_bytes := n_bytes + len(chunk))
                lines = b"".join(part.encode() if isinstance(part, str) else part for part in (chunk, rest))
                yield lines, raw.tell() / self.source.size_bytes


def read_sheets(source: Source) -> list[Sheet]:
    """No sheets if the file is neither text nor a workbook."""
    head = source.head(_HEAD_BYTES)
    if head.startswith(b"PK\3\4"):
        return _workbook_sheets(source)
    while len(head) > _HEAD_BYTES - 64 and max(head[-2:]) > 127:  # end on a whole character
        head = head[:-2]
    encoding = encoding_of(head)
    return [Sheet(source, head.decode(encoding).removeprefix("\ufeff"), encoding)] if encoding else []


def read_text(source: Source) -> str:
    """The whole of a small text file."""
    data = source.read(limits.MAX_SMALL_TABLE_BYTES)
    return data.decode(encoding_of(data) or "utf_8", errors="replace").removeprefix("\ufeff")


def encoding_of(data: bytes) -> str | None:
    # Text that is valid UTF-8 is UTF-8, however unlikely its words look.
    found = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    return min((each.encoding for each in found), key=_ENCODINGS.index, default=None)


def _workbook_sheets(source: Source) -> list[Sheet]:
    from python_calamine import CalamineWorkbook

    data = source.read(limits.MAX_WORKBOOK_BYTES)
    _check_workbook(data)
    workbook, sheets = CalamineWorkbook.from_filelike(io.BytesIO(data)), []
    for name in workbook.sheet_names:
        text = io.StringIO()
        rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_cell_text, row) for row in rows)
        sheets.append(Sheet(source, text.getvalue()[:_HEAD_BYTES], name=name, content=text.getvalue().encode()))
    return sheets


def _check_workbook(data: bytes) -> None:
    """A sheet is held as a dense grid, so one stray cell at XFD1048576 would ask for all the memory there is."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        n_bytes = sum(entry.file_size for entry in archive.infolist())
        limits.check_expansion(len(data), n_bytes)
        if n_bytes > limits.MAX_WORKBOOK_BYTES:
            raise limits.too_large("once unpacked it", limits.MAX_WORKBOOK_BYTES)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                xml = archive.read(name)
                letters = set(re.findall(rb'<c r="([A-Z]{1,3})\d+"[^>/]*>', xml))
                n_columns = max(
                    (sum((c - 64) * 26**i for i, c in enumerate(each[::-1])) for each in letters), default=0
                )
                n_rows = max(map(int, re.findall(rb'<row r="(\d+)"[^>/]*>', xml)), default=0)
                if n_columns * n_rows > limits.MAX_WORKBOOK_CELLS:
                    raise InputError(f"a sheet spans more than the limit of {limits.MAX_WORKBOOK_CELLS:,} cells")


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        # A number must not look like the text "1.234", whose point could be a thousands separator.
        return str(int(value)) if value.is_integer() else re.sub(r"(\.\d{3})$", r"\g<1>0", repr(value))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return " ".join(str(value).splitlines())
