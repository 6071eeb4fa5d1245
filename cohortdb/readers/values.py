"""Reading cells as people write them. A column that can be read in two ways is refused rather than guessed."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from enum import StrEnum

from cohortdb.errors import InputError


class DecimalMark(StrEnum):
    """What stands before a number's decimals. The other mark may then separate its thousands."""

    POINT = "."
    COMMA = ","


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
"""The names of a column of patient IDs as `key` spells them, the surest first."""

_MISSING = {"", ".", "-", "–", "?", "na", "n/a", "nan", "null", "<na>", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"}

_FULL_WIDTH_CODES = range(ord("！"), ord("～") + 1)
_ASCII_CODES = range(ord("!"), ord("~") + 1)
_PLAIN_CHARACTERS = {
    ord("\0"): None,
    ord("\N{MINUS SIGN}"): "-",
    ord("\N{NO-BREAK SPACE}"): " ",
    ord("\N{NARROW NO-BREAK SPACE}"): " ",
    **dict(zip(_FULL_WIDTH_CODES, _ASCII_CODES, strict=True)),
}

_NUMBER_WITH_POINT = re.compile(
    r"[+-]?"
    r"(([1-9]\d{0,2}([, '’]\d{3})+|\d+)(\.\d*)?"  # 1,234.5 or 1234.5
    r"|\.\d+)"  # .5
    r"([eE][+-]?[0-2]?\d?\d)?"
)
_NUMBER_WITH_COMMA = re.compile(
    r"[+-]?"
    r"([1-9]\d{0,2}([. '’]\d{3})+|\d+)(,\d+)?"  # 1.234,5 or 1234,5
    r"([eE][+-]?[0-2]?\d?\d)?"
)
_NUMBER_PATTERNS = {DecimalMark.POINT: _NUMBER_WITH_POINT, DecimalMark.COMMA: _NUMBER_WITH_COMMA}
_USUAL_MARK_BY_DELIMITER = {",": DecimalMark.POINT, ";": DecimalMark.COMMA}

_GROUPED_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,. '’]\d{3})+")
_UNSIGNED_NUMBER = re.compile(
    r"\d+([.,]\d*)?([eE]\+?\d)?"  # 12, 12.0 or 1.2e1
    r"|[\d.,]+[eE]\+0\d"  # 1.2E+01
)


def clean(text: str) -> str:
    """Strip a cell's padding, compose its accents, and make its spaces and digits plain ones."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFC", text).translate(_PLAIN_CHARACTERS)
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] == '"':  # the parser keeps quotes that follow a space
        return text[1:-1].strip()
    return text


def key(name: str) -> str:
    """Reduce a column name to its letters and digits, which is all that survives R, Excel and pandas."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]", "", folded)


def words_of(name: str) -> str:
    """Reduce a name to its words, in lower case and without accents: "DateOfBirth" becomes "date of birth"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    letters = [letter for letter in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(letter)]
    return re.sub(r"[\W_]+", " ", "".join(letters)).casefold().strip()


def position_of(header: Sequence[str], keys: Sequence[str]) -> int | None:
    """Find the column with the first of these names that the header has. The names are spelt as by `key`."""
    header_keys = [key(name) for name in header]
    for wanted in keys:
        if wanted in header_keys:
            return header_keys.index(wanted)
    return None


def is_missing(text: str) -> bool:
    """Tell whether a cell is empty, or holds a sign for "no value" such as NA."""
    return text.casefold() in _MISSING


def patient_id(text: str) -> str:
    """Read an ID. A spreadsheet may have written 12 as 12.0."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", text)


def without_leading_zeros(patient_id: str) -> str:
    """Give an ID as a spreadsheet saves it, which drops the leading zeros of a number."""
    if patient_id.isdigit():
        return patient_id.lstrip("0")
    return patient_id


def is_number(text: str) -> bool:
    """Tell whether a cell is a number, with either decimal mark."""
    return bool(_NUMBER_WITH_POINT.fullmatch(text) or _NUMBER_WITH_COMMA.fullmatch(text))


def whole_number(text: str) -> int:
    """Read a count or a code, also if it is written 12.0, 1.2e1, 1,200 or 1 200. Raises `ValueError` otherwise."""
    if _GROUPED_THOUSANDS.fullmatch(text):
        return int(re.sub(r"\D", "", text))
    if not _UNSIGNED_NUMBER.fullmatch(text):
        raise ValueError(text)
    number = float(text.replace(",", "."))
    if not number.is_integer():
        raise ValueError(text)
    return int(number)


def decimal_mark(cells: Collection[str], delimiter: str) -> DecimalMark | None:
    """Give the decimal mark that is usual with this delimiter, or None if the table's numbers do not confirm it."""
    if delimiter == ",":
        has_number_with_comma = any("," in text and is_number(text) for text in cells)
        if not has_number_with_comma:
            return DecimalMark.POINT

    certain_marks = set()
    for text in set(cells):
        possible_marks = [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(text)]
        if len(possible_marks) == 1:
            certain_marks.add(possible_marks[0])
    usual_mark = _USUAL_MARK_BY_DELIMITER.get(delimiter)
    if certain_marks == {usual_mark}:
        return usual_mark
    return None


def numbers(texts: Sequence[str], column: str, mark: DecimalMark | None) -> list[float | None] | None:
    """Read a column as numbers, or give None if it holds other text.

    `mark` is the table's decimal mark, if known. It decides when the column can be read with either mark.
    """
    with_point = _numbers_with(DecimalMark.POINT, texts)
    with_comma = _numbers_with(DecimalMark.COMMA, texts)
    if with_comma is None:
        return with_point
    if with_point is None:
        return with_comma
    if mark == DecimalMark.POINT:
        return with_point
    if mark == DecimalMark.COMMA:
        return with_comma
    for text, point_number, comma_number in zip(texts, with_point, with_comma, strict=True):
        if point_number != comma_number:
            raise InputError(
                f"in the column '{column}', the separator in {text} could mark decimals or thousands. Save the column "
                "without thousands separators, and with more or fewer than three decimals"
            )
    return with_point


def _numbers_with(mark: DecimalMark, texts: Sequence[str]) -> list[float | None] | None:
    """Read a column with one decimal mark, or give None if a cell does not fit that mark."""
    pattern = _NUMBER_PATTERNS[mark]
    if not all(is_missing(text) or pattern.fullmatch(text) for text in texts):
        return None
    thousands_separator = re.compile(rf"[^\deE+{mark}-]")
    column: list[float | None] = []
    for text in texts:
        if is_missing(text):
            column.append(None)
        else:
            ungrouped = thousands_separator.sub("", text)
            column.append(float(ungrouped.replace(",", ".")))
    return column
