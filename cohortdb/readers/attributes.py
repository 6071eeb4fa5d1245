"""Reading the attributes that pydicom has decoded as plain text, numbers and dates."""

import re
from contextlib import suppress
from datetime import datetime

from pydicom import Dataset
from pydicom.multival import MultiValue

_DATE_AND_TIME = "%Y%m%d %H%M%S.%f"
_MIDNIGHT = "000000.0"


def text(dataset: Dataset, keyword: str) -> str:
    """Give an attribute as text without padding. It is empty if the attribute is absent."""
    padded = _as_text(dataset.get(keyword))
    return padded.replace("\0", "").strip()


def _as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, MultiValue):  # a backslash in a name splits it into several values
        return "\\".join(map(_as_text, value))
    return str(value)


def number(dataset: Dataset, keyword: str) -> float | None:
    """Give an attribute as a number, or None if it is absent or is not a number."""
    try:
        return float(text(dataset, keyword))
    except ValueError:
        return None


def date_and_time(dataset: Dataset, date_keyword: str, time_keyword: str | None = None) -> datetime | None:
    """Combine a date (DA) and a time (TM), which may have the older spelling with dots and colons.

    An impossible date gives None. A missing or impossible time gives midnight.
    """
    day = re.sub("[.-]", "", text(dataset, date_keyword))
    day = day.ljust(len("YYYYMMDD"), "x")  # makes a short date fail, where strptime would guess
    times = [_MIDNIGHT]
    if time_keyword:
        times.insert(0, _full_time(text(dataset, time_keyword)))
    for time in times:
        with suppress(ValueError):
            return datetime.strptime(f"{day} {time}", _DATE_AND_TIME)
    return None


def _full_time(time: str) -> str:
    """Spell a time such as 14:30 in full, as 143000.000000."""
    clock, _, fraction = time.replace(":", "").partition(".")
    clock = clock.ljust(6, "0")
    microseconds = fraction[:6].ljust(6, "0")
    return f"{clock}.{microseconds}"
