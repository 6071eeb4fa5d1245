"""Turning a text file's bytes into UTF-8."""

import codecs

import chardet

from cohortdb.errors import InputError

UTF8 = "utf-8"
_LIKELY_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "mac_roman"),
    *("cp932", "gb18030", "cp949"),
)
"""What Windows, Excel and planning systems write. A longer list would make the guess worse."""


class Decoder:
    """The encoding of one file. Unless the user names it, it is guessed from the first text that is not ASCII."""

    def __init__(self, encoding: str | None = None) -> None:
        self.encoding = _usual_name(encoding) if encoding else None

    def is_text(self, head: bytes) -> bool:
        """Tell from its first bytes whether a file is text."""
        self._guess(head)
        return self.encoding is not None or _is_plain(head)

    @property
    def has_wide_characters(self) -> bool:
        """Whether a line end takes more than one byte, as in UTF-16."""
        return len("\n".encode(self.encoding or UTF8)) > 1

    def decode(self, data: bytes) -> str:
        """Decode whole lines. Raises `InputError` at bytes that the encoding does not have."""
        self._guess(data)
        try:
            return data.decode(self.encoding or UTF8)
        except UnicodeError:
            raise self.error() from None

    def to_utf8(self, data: bytes) -> bytes:
        """Convert whole lines. Most need no change."""
        if data.isascii():
            return data
        text = self.decode(data)
        return data if self.encoding == UTF8 else text.encode()

    def error(self) -> InputError:
        return InputError(
            f"it has bytes that are not {self.encoding or UTF8} text. Name its encoding with --encoding, "
            "or save it as UTF-8"
        )

    def _guess(self, data: bytes) -> None:
        if self.encoding or _is_plain(data):
            return
        if b"\0" not in data:  # lines of plain ASCII say nothing about the encoding
            data = b"\n".join(line for line in data.split(b"\n") if not line.isascii())
        guess = chardet.detect(data, include_encodings=_LIKELY_ENCODINGS)["encoding"]
        self.encoding = _usual_name(guess) if guess else None


def _is_plain(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def _usual_name(encoding: str) -> str:
    return codecs.lookup(encoding).name.removesuffix("-sig")
