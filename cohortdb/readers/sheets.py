"""Reading a text file, or each sheet of a workbook, as chunks of UTF-8 lines."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import charset_normalizer

from cohortdb.readers import limits, workbooks
from cohortdb.readers.source import Source

BYTE_ORDER_MARK = "\ufeff"

_UTF8 = "utf_8"
_ENCODINGS = [_UTF8, "utf_16", "cp1252"]
"""The first that fits is taken."""
_LENIENT_THRESHOLD = 10
"""With this, charset_normalizer accepts an encoding however unlikely the decoded words look."""

_HEAD_BYTES = 256 * 1024
_MOST_TRIMMED_BYTES = 64
_CHUNK_BYTES = 12 * 1024 * 1024


@dataclass(frozen=True)
class RawChunk:
    """Whole lines in UTF-8, and the share of the file that has been read at their end."""

    data: bytes
    share_read: float

    @property
    def is_last(self) -> bool:
        """Whether the file has been read to its end."""
        return self.share_read == 1


@dataclass(frozen=True)
class Sheet:
    """A text file, or one sheet of a workbook."""

    source: Source
    head: str
    """The first lines."""
    encoding: str = _UTF8
    name: str | None = None
    """Only a workbook's sheet has one."""
    content: bytes | None = None
    """The cells of a workbook's sheet, separated by tabs. A text file is instead read when it is needed."""

    def chunks(self) -> Iterator[RawChunk]:
        """Read the sheet from its start, a chunk at a time."""
        if self.content is not None:
            yield RawChunk(self.content, share_read=1.0)
            return
        self.source.check_size(limits.MAX_TABLE_BYTES)
        with self.source.open() as file:
            stream = self._converted(file.content)
            unpacked_bytes = 0
            while chunk := stream.read(_CHUNK_BYTES):
                rest_of_line = stream.readline(limits.MAX_LINE_BYTES)
                if len(rest_of_line) == limits.MAX_LINE_BYTES:
                    raise limits.too_large("one of its lines", limits.MAX_LINE_BYTES)
                packed_bytes = file.raw.tell()
                unpacked_bytes += len(chunk)
                limits.check_expansion(packed_bytes, unpacked_bytes)
                data = _as_utf8(chunk) + _as_utf8(rest_of_line)
                yield RawChunk(data, share_read=packed_bytes / self.source.size_bytes)

    def _converted(self, content: IO[bytes]) -> IO[bytes] | IO[str]:
        """Decode the content only if its encoding or its line ends must change. Most files need neither."""
        has_old_mac_line_ends = "\r" in self.head and "\n" not in self.head
        if self.encoding == _UTF8 and not has_old_mac_line_ends:
            return content
        return io.TextIOWrapper(content, self.encoding, errors="replace")


def _as_utf8(text: str | bytes) -> bytes:
    if isinstance(text, str):
        return text.encode()
    return text


def read_sheets(source: Source) -> list[Sheet]:
    """List a file's sheets: one for a text file, and none if the file is neither text nor a workbook."""
    head = source.head(_HEAD_BYTES)
    if head.startswith(workbooks.SIGNATURE):
        return _workbook_sheets(source)
    head = _without_split_character(head)
    encoding = _encoding_of(head)
    if encoding is None:
        return []
    text = head.decode(encoding).removeprefix(BYTE_ORDER_MARK)
    return [Sheet(source, text, encoding)]


def read_text(source: Source) -> str:
    """Read the whole of a small text file."""
    data = source.read(limits.MAX_SMALL_TABLE_BYTES)
    encoding = _encoding_of(data) or _UTF8
    return data.decode(encoding, errors="replace").removeprefix(BYTE_ORDER_MARK)


def _without_split_character(head: bytes) -> bytes:
    """Trim the head of a long file so that it ends on a whole character. UTF-16 needs steps of two bytes."""
    while len(head) > _HEAD_BYTES - _MOST_TRIMMED_BYTES and not head[-2:].isascii():
        head = head[:-2]
    return head


def _encoding_of(data: bytes) -> str | None:
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=_LENIENT_THRESHOLD, preemptive_behaviour=False
    )
    fitting = [match.encoding for match in matches]
    return min(fitting, key=_ENCODINGS.index, default=None)


def _workbook_sheets(source: Source) -> list[Sheet]:
    data = source.read(limits.MAX_WORKBOOK_BYTES)
    sheets = []
    for name, text in workbooks.texts_by_sheet(data):
        sheets.append(Sheet(source, head=text[:_HEAD_BYTES], name=name, content=text.encode()))
    return sheets
