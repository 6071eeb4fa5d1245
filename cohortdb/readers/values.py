"""Cells as people write them. Where a column can be read in two ways, it is refused rather than guessed."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date, datetime

from cohortdb.errors import InputError

_MISSING = {"", ".", "-", "–", "?", "na", "n/a", "nan", "null", "<na>", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"}
_PLAIN = {0: None, 0xA0: " ", 0x202F: " ", **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}}
_NUMBER = {
    ".": re.compile(r"[+-]?(([1-9]\d{0,2}([, '’]\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][+-]?\d{1,2})?"),
    ",": re.compile(r"[+-]?([1-9]\d{0,2}([. '’]\d{3})+|\d+)(,\d+)?([eE][+-]?\d{1,2})?"),
}
_DATE_FORMATS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
)


def clean(text: str) -> str:
    """Without padding, and with composed accents and plain spaces and digits."""
    text = unicodedata.normalize("NFC", text).translate(_PLAIN).strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text  # quoted after a space


def key(name: str) -> str:
    """A column name reduced to its letters and digits, which is all that survives R, Excel and pandas."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def decimal_mark(cells: Collection[str], delimiter: str) -> str | None:
    """The mark that goes with the separator, if the table's numbers bear it out; otherwise None."""
    readings = ([mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)] for text in set(cells))
    marks = {each[0] for each in readings if len(each) == 1}
    if delimiter == "," and not any("," in text and is_number(text) for text in cells):
        return "."
    usual = {",": ".", ";": ","}.get(delimiter)
    return usual if marks == {usual} else None


def numbers(texts: Sequence[str], column: str, mark: str | None) -> list[float | None] | None:
    """The column as numbers, or None if it holds other text. `mark` settles what its own values leave open."""
    readings = {
        each: [
            None if is_missing(text) else float(re.sub(rf"[^\deE+{each}-]", "", text).replace(",", "."))
            for text in texts
        ]
        for each, pattern in _NUMBER.items()
        if all(is_missing(text) or pattern.fullmatch(text) for text in texts)
    }
    if mark in readings:
        return readings[mark]
    for text, *values in zip(texts, *readings.values(), strict=True):
        if len(set(values)) > 1:
            raise InputError(
                f"in the column '{column}', {text} could have decimals or thousands. "
                "Save the column without thousands separators, and with other than three decimals"
            )
    return next(iter(readings.values()), None)


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _NUMBER.values())


def whole_number(text: str) -> int:
    """A count or a code, also as 12.0, 1.2e1, 1,200 or 1 200. Raises `ValueError` for anything else."""
    if re.fullmatch(r"[1-9]\d{0,2}([,. '’]\d{3})+", text):
        return int(re.sub(r"\D", "", text))
    if (
        not re.fullmatch(r"\d+([.,]\d*)?([eE]\+?\d)?|[\d.,]+[eE]\+0\d", text)
        or not (value := float(text.replace(",", "."))).is_integer()
    ):
        raise ValueError(text)
    return int(value)


def dates(texts: Sequence[str], column: str) -> list[date | None] | None:
    """The column as dates, or None if no one spelling fits all of it."""
    readings = []
    for spelling in _DATE_FORMATS:
        with suppress(ValueError):
            days = (None if is_missing(text) else re.sub(r"[ T]00:00(:00)?$", "", text) for text in texts)
            readings.append([(day and datetime.strptime(day, spelling).date()) or None for day in days])
    if any(reading != readings[0] for reading in readings):
        raise InputError(
            f"the dates in the column '{column}' could be day first or month first. Save them as YYYY-MM-DD"
        )
    return readings[0] if readings else None


def patient_id(text: str) -> str:
    """An ID as text. A spreadsheet may have written 12 as 12.0."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", text)


PATIENT_COLUMNS = (
    "patientid",
    "patid",
    "mrn",
    "subjectid",
    "caseid",
    "pid",
    "patientnumber",
    "patient",
    "id",
    "subject",
)


def position_of(header: Sequence[str], keys: Sequence[str]) -> int | None:
    """The column with the first of these names that the header has."""
    have = [key(name) for name in header]
    return next((have.index(each) for each in keys if each in have), None)
