"""How a message names an option: as the command line, Python or a study file spells it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto


class FrontEnd(Enum):
    """The way in which the user gave their options."""

    PYTHON = auto()
    COMMAND_LINE = auto()
    STUDY_FILE = auto()


_front_end = ContextVar("front_end", default=FrontEnd.PYTHON)
_COMMAND_LINE_WORDS = {"read_as": "as", "keep_columns": "keep-column", "columns": "column", "labels": "label"}
"""The options whose name on the command line is not just their keyword with dashes."""


@contextmanager
def speaking_to(front_end: FrontEnd) -> Iterator[None]:
    """Spell options for this front end, in all messages that are made inside the block."""
    token = _front_end.set(front_end)
    try:
        yield
    finally:
        _front_end.reset(token)


def flag(keyword: str) -> str:
    """Give an option's name on the command line, such as --max-size."""
    return "--" + _COMMAND_LINE_WORDS.get(keyword, keyword.replace("_", "-"))


def study_key(keyword: str) -> str:
    """Give an option's key in a study file."""
    return "as" if keyword == "read_as" else keyword


def quoted(value: object) -> str:
    """Write a value as one argument of a command. Double quotes are the only ones that Windows' cmd understands."""
    text = str(value)
    if re.fullmatch(r"[\w.=:/+-]+", text):
        return text
    return f'"{text}"'


def spelt(keyword: str, value: str | float | list[str] | None = None) -> str:
    """Spell an option, with a value if one is given, as the user would type it."""
    match _front_end.get():
        case FrontEnd.COMMAND_LINE if isinstance(value, list):
            return " ".join(f"{flag(keyword)} {quoted(item)}" for item in value)
        case FrontEnd.COMMAND_LINE:
            return flag(keyword) if value is None else f"{flag(keyword)} {quoted(value)}"
        case FrontEnd.STUDY_FILE:
            return study_key(keyword) if value is None else f"{study_key(keyword)} = {value!r}"
        case FrontEnd.PYTHON:
            return f"`{keyword}`" if value is None else f"`{keyword}={value!r}`"
