"""The names that a user gives to a mask's values, with `--label 2=GTV` or `--label 1+2+4=GTV`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_LABEL = re.compile(r"\s*(?P<values>\d{1,9}(\s*\+\s*\d{1,9})*)\s*=\s*(?P<name>\S.*?)\s*")


class Label(NamedTuple):
    """A structure that is made of one or more of a mask's values."""

    values: tuple[int, ...]
    name: str


def parse_labels(texts: Iterable[str]) -> list[Label]:
    """Read the options. Raises `ValueError` at a malformed one."""
    labels = []
    for text in texts:
        match = _LABEL.fullmatch(text)
        if not match:
            raise ValueError(f"Write '{text}' as VALUE=NAME, such as 2=GTV, or 1+2+4=GTV for a union")
        values = tuple(sorted({int(value) for value in match["values"].split("+")}))
        if 0 in values:
            raise ValueError("The value 0 is the background")
        labels.append(Label(values, match["name"]))
    return list(dict.fromkeys(labels))
