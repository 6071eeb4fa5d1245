"""Reading dates as people and spreadsheets write them. A column that can be read in two ways is refused."""

import re
from collections.abc import Collection, Iterable
from datetime import date, datetime, timedelta
from enum import Enum, auto

from cohortdb.errors import InputError
from cohortdb.readers.values import words_of

_TIME_OF_DAY = re.compile(
    r"(,? +|T)\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([AP]M)?( ?(Z|UTC|[+-]\d\d:?\d\d))?$", re.IGNORECASE
)
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)")
_YEAR_LAST = re.compile(r"(?P<first>\d\d?)(?P<separator>[-/.]) ?(?P<second>\d\d?)(?P=separator) ?(?P<year>\d{4}|\d\d)")
_WITH_MONTH_NAME = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%d%b%Y")
_LONGEST_DATE = 45

_DATE_IN_NAME = re.compile(r"date|datum|fecha")
_NOT_A_DATE_IN_NAME = re.compile(r"\b(days?|tage?|age|id|candidate|validated?)\b")
_DICOM_DATE = re.compile(r"(?P<year>(19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)")
_SERIAL = re.compile(r"(?P<days>[1-5]\d{4})([.,]\d+)?")
"""A spreadsheet's count of days, from 1927 to 2064, perhaps with the time of day."""
_SERIAL_ZERO = date(1899, 12, 30)


class DateOrder(Enum):
    """Which comes first in a date such as 01/02/2020."""

    DAY_FIRST = auto()
    MONTH_FIRST = auto()


def is_named_as_date(column: str) -> bool:
    """Tell whether a column's name says that its bare numbers are dates."""
    words = words_of(column)
    return bool(_DATE_IN_NAME.search(words)) and not _NOT_A_DATE_IN_NAME.search(words)


def is_date(text: str, *, allows_numbers: bool = False) -> bool:
    """Tell whether a cell is a date in either order."""
    return any(_parse(text, order, allows_numbers) for order in DateOrder)


def date_order(cells: Iterable[str]) -> DateOrder | None:
    """Give the order of a table's dates, if those that can be read in only one way all agree."""
    certain = set()
    for text in cells:
        if "/" in text or "-" in text[1:3]:
            possible = [order for order in DateOrder if _parse(text, order, allows_numbers=False)]
            if len(possible) == 1:
                certain.add(possible[0])
    return certain.pop() if len(certain) == 1 else None


def read_dates(
    texts: Collection[str], column: str, usual_order: DateOrder | None, *, holds_dates: bool = False
) -> dict[str, date]:
    """Read the dates of one column. `usual_order` is the table's, which decides only if the column leaves it open.

    `holds_dates` says that bare numbers are dates too, whatever the column's name.
    """
    allows_numbers = holds_dates or is_named_as_date(column)
    readings = {}
    for order in DateOrder:
        days = {text: day for text in texts if (day := _parse(text, order, allows_numbers))}
        if len(days) == len(set(texts)):
            readings[order] = days
    if not readings:
        raise InputError(
            f"the column '{column}' has some dates with the day first and some with the month first. Save them as "
            "YYYY-MM-DD"
        )
    if usual_order in readings:
        return readings[usual_order]
    first, *others = readings.values()
    if any(other != first for other in others):
        raise InputError(
            f"the dates in the column '{column}' could have the day first or the month first. Save them as YYYY-MM-DD"
        )
    return first


def _parse(text: str, order: DateOrder, allows_numbers: bool) -> date | None:
    if len(text) > _LONGEST_DATE:
        return None
    text = _TIME_OF_DAY.sub("", text)
    try:
        parts = _YEAR_FIRST.fullmatch(text)
        if allows_numbers:
            parts = parts or _DICOM_DATE.fullmatch(text)
            serial = _SERIAL.fullmatch(text)
            if serial:
                return _SERIAL_ZERO + timedelta(days=int(serial["days"]))
        if parts:
            return date(int(parts["year"]), int(parts["month"]), int(parts["day"]))
        parts = _YEAR_LAST.fullmatch(text)
        if parts:
            return _with_year_last(parts, order)
    except ValueError:  # such as month 13
        return None
    return _with_month_name(text)


def _with_year_last(parts: re.Match[str], order: DateOrder) -> date:
    day = int(parts["first"])
    month = int(parts["second"])
    if order is DateOrder.MONTH_FIRST and parts["separator"] != ".":  # nobody puts the month first with dots
        day = int(parts["second"])
        month = int(parts["first"])
    return date(_full_year(parts["year"]), month, day)


def _with_month_name(text: str) -> date | None:
    if not re.search(r"\d.*[A-Za-z]{3}.*\d|^[A-Za-z]{3}.*\d.*\d", text):
        return None
    words = " ".join(re.split(r"[\s,./-]+", text))
    for date_format in _WITH_MONTH_NAME:
        try:
            day = datetime.strptime(words, date_format).date()
        except ValueError:
            continue
        return day.replace(year=_full_year(words[-2:])) if date_format.endswith("%y") else day
    return None


def _full_year(digits: str) -> int:
    """Read a year. Of two digits, it is the latest one that is not after next year."""
    if len(digits) > 2:
        return int(digits)
    year = 2000 + int(digits)
    return year if year <= date.today().year + 1 else year - 100
