"""Reading a mask's bytes once, from start to end, and unpacking them on the way."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Protocol, cast

import numpy as np
from isal import igzip, isal_zlib

from cohortdb.errors import InputError
from cohortdb.readers import limits
from cohortdb.readers.source import Source

BLOCK_BYTES = 2**18
"""Small enough to stay in the processor's cache."""
GZIP_SIGNATURE = b"\x1f\x8b"

_PACKED_BLOCK_BYTES = 2**14
_LINE_ENDS = (b"\n", b"\r\n")
_MAX_DIGITS = 100


class Stream(Protocol):
    """Bytes that are read in order."""

    def read(self, n_bytes: int, /) -> bytes:
        """Give this many bytes, or fewer only at the end."""


def damaged(cause: str = "it is damaged or incomplete") -> InputError:
    """Make the error for a file that a new copy may correct."""
    return InputError(f"{cause}. Export or copy it again")


def detached(endings: str) -> InputError:
    """Make the error for a header whose voxels are in another file."""
    return InputError(f"it is a header whose voxels are in another file. Save the mask as one file ({endings})")


@contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    """Open a file, gunzipped if need be. Whatever its content makes a library raise becomes an `InputError`."""
    try:
        # The libraries' warnings and errors may quote the patient's data.
        with warnings.catch_warnings(action="ignore"), source.open_raw() as raw:
            signature = raw.read(len(GZIP_SIGNATURE))
            raw.seek(0)
            yield gunzipped(raw) if signature == GZIP_SIGNATURE else raw
    except (InputError, MemoryError):
        raise
    except Exception as error:
        is_fault_of_disk = isinstance(error, OSError) and error.errno is not None
        if is_fault_of_disk:
            raise
        raise damaged() from None


def gunzipped(packed: Stream) -> IO[bytes]:
    """Unpack gzip while reading. Its checksum is tested when the end is read."""
    return cast("IO[bytes]", igzip.IGzipFile(fileobj=packed, mode="rb"))  # type: ignore[no-untyped-call]


def read_exactly(stream: Stream, n_bytes: int) -> bytes:
    """Read so many bytes, and refuse a file that ends before them."""
    data = stream.read(n_bytes)
    if len(data) < n_bytes:
        raise damaged("it ends before all its voxels, so it is damaged or incomplete")
    return data


def skip(stream: Stream, n_bytes: int) -> None:
    """Pass over a part of a header. Seeking would leave it out of a zip's checksum."""
    if n_bytes > limits.MAX_MASK_HEADER_BYTES:
        raise limits.too_large("its header", limits.MAX_MASK_HEADER_BYTES)
    for start in range(0, n_bytes, BLOCK_BYTES):
        read_exactly(stream, min(BLOCK_BYTES, n_bytes - start))


def check_ended(stream: Stream) -> None:
    """Refuse a file that goes on after its last voxel. Reading its end also tests its checksums."""
    rest = stream.read(BLOCK_BYTES)
    if rest and rest not in _LINE_ENDS:
        raise damaged("it contains more voxels than its header says")


def drain(stream: Stream) -> None:
    """Read to the end, which tests the checksums."""
    for _ in range(0, limits.MAX_MASK_HEADER_BYTES, BLOCK_BYTES):
        if not stream.read(BLOCK_BYTES):
            return
    raise limits.too_large("the data after its voxels", limits.MAX_MASK_HEADER_BYTES)


def header_lines(file: IO[bytes]) -> Iterator[str]:
    """Give the lines of a text header, for as long as the caller asks."""
    bytes_left = limits.MAX_TEXT_HEADER_BYTES
    while True:
        line = file.readline(bytes_left)
        bytes_left -= len(line)
        if bytes_left == 0:
            raise limits.too_large("its header", limits.MAX_TEXT_HEADER_BYTES)
        if not line:
            raise damaged("it ends within its header, so it is damaged or incomplete")
        try:
            text = line.decode()
        except UnicodeDecodeError:
            text = line.decode("latin-1")
        yield text.strip()


def is_blank(data: bytes) -> bool:
    """Tell whether all bytes are zero. This is the fastest way, and most of a mask is blank."""
    return data == bytes(len(data))


class Resumed:
    """A stream with some bytes put back in front of it."""

    def __init__(self, first: bytes, rest: Stream) -> None:
        self._first = first
        self._rest = rest

    def read(self, n_bytes: int, /) -> bytes:
        """Give this many bytes, or fewer only at the end."""
        data = self._first[:n_bytes]
        self._first = self._first[n_bytes:]
        return data + self._rest.read(n_bytes - len(data))


class Inflated:
    """A deflated stream, unpacked while it is read. It is either bare, or within zlib's header and checksum."""

    def __init__(self, packed: Stream, *, is_bare: bool) -> None:
        self._packed = packed
        self._inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS if is_bare else isal_zlib.MAX_WBITS)

    def read(self, n_bytes: int, /) -> bytes:
        """Give this many bytes, or fewer only at the end."""
        parts = []
        while n_bytes > 0 and not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._packed.read(_PACKED_BLOCK_BYTES)
            part = self._inflater.decompress(packed, n_bytes)
            if not (packed or part or self._inflater.eof):
                raise damaged()
            parts.append(part)
            n_bytes -= len(part)
        return b"".join(parts)


class WrittenNumbers:
    """Numbers that are written as text, given as the bytes of an array of `DTYPE`."""

    DTYPE = np.dtype(np.float64)

    def __init__(self, text: Stream) -> None:
        self._text = text
        self._n_bytes_read = 0
        self._unfinished_word = b""
        self._numbers = b""

    def read(self, n_bytes: int, /) -> bytes:
        """Give this many bytes, or fewer only at the end."""
        while len(self._numbers) < n_bytes:
            more = self._text.read(BLOCK_BYTES)
            self._parse(more or b" ")
            if not more:
                break
        data = self._numbers[:n_bytes]
        self._numbers = self._numbers[n_bytes:]
        return data

    def _parse(self, more: bytes) -> None:
        self._n_bytes_read += len(more)
        if self._n_bytes_read > limits.MAX_TEXT_VOXELS_BYTES:
            raise limits.too_large("the text of its voxels", limits.MAX_TEXT_VOXELS_BYTES)
        text = (self._unfinished_word + more).replace(b",", b" ")
        words = text.split()
        self._unfinished_word = b"" if text[-1:].isspace() else words.pop()
        if len(self._unfinished_word) > _MAX_DIGITS:
            raise damaged()
        self._numbers += np.fromiter(map(float, words), self.DTYPE).tobytes()
