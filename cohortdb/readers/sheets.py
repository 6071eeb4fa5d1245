"""Reading a text file, or each sheet of a workbook, as chunks of UTF-8 lines."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from cohortdb.readers import limits, workbooks
from cohortdb.readers.decoding import UTF8, Decoder
from cohortdb.readers.source import Source

BYTE_ORDER_MARK = "\ufeff"

_HEAD_BYTES = 256 * 1024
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
    decoder: Decoder = field(default_factory=Decoder)
    name: str | None = None
    """Only a workbook's sheet has one."""
    content: bytes | None = None
    """The cells of a workbook's sheet, separated by tabs. A text file is instead read when it is needed."""

    def text(self) -> str:
        """Read the whole of a small text file."""
        return self.decoder.decode(self.source.read(limits.MAX_SMALL_TABLE_BYTES)).removeprefix(BYTE_ORDER_MARK)

    def chunks(self) -> Iterator[RawChunk]:
        """Read the sheet from its start, a chunk at a time."""
        if self.content is not None:
            yield RawChunk(self.content, share_read=1.0)
            return
        self.source.check_size(limits.MAX_TABLE_BYTES)
        with self.source.open() as file:
            stream = self._with_plain_line_ends(file.content)
            unpacked_bytes = 0
            while data := self._read_whole_lines(stream):
                packed_bytes = file.raw.tell()
                unpacked_bytes += len(data)
                limits.check_expansion(packed_bytes, unpacked_bytes)
                yield RawChunk(data, share_read=packed_bytes / self.source.size_bytes)

    def _with_plain_line_ends(self, content: IO[bytes]) -> IO[bytes] | IO[str]:
        """Read the content as text if its lines cannot be found among its bytes. In most files they can."""
        has_old_mac_line_ends = "\r" in self.head and "\n" not in self.head
        if self.decoder.has_wide_characters or has_old_mac_line_ends:
            return io.TextIOWrapper(content, self.decoder.encoding or UTF8)
        return content

    def _read_whole_lines(self, stream: IO[bytes] | IO[str]) -> bytes:
        try:
            chunk = stream.read(_CHUNK_BYTES)
            rest_of_line = stream.readline(limits.MAX_LINE_BYTES)
        except UnicodeError:
            raise self.decoder.error() from None
        if len(rest_of_line) == limits.MAX_LINE_BYTES:
            raise limits.too_large("one of its lines", limits.MAX_LINE_BYTES)
        if isinstance(chunk, bytes) and isinstance(rest_of_line, bytes):
            return self.decoder.to_utf8(chunk + rest_of_line)
        return f"{chunk!s}{rest_of_line!s}".encode()


def read_sheets(source: Source, encoding: str | None = None) -> list[Sheet]:
    """List a file's sheets: one for a text file, and none if the file is neither text nor a workbook."""
    head = source.head(_HEAD_BYTES)
    if head.startswith(workbooks.SIGNATURES):
        return _workbook_sheets(source)
    decoder = Decoder(encoding)
    if not decoder.is_text(head):
        return []
    # The head can end within a character. Any real fault shows when the rows are read.
    text = head.decode(decoder.encoding or UTF8, errors="replace")
    return [Sheet(source, text.removeprefix(BYTE_ORDER_MARK), decoder)]


def read_text(source: Source) -> str:
    """Read the whole of a small text file."""
    return Sheet(source, head="").text()


def _workbook_sheets(source: Source) -> list[Sheet]:
    data = source.read(limits.MAX_WORKBOOK_BYTES)
    sheets = []
    for name, text in workbooks.texts_by_sheet(data):
        sheets.append(Sheet(source, head=text[:_HEAD_BYTES], name=name, content=text.encode()))
    return sheets
