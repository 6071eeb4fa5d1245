"""Giving a column the type of its values: whole number, decimal number, date or text."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from cohortdb.readers import dates, values

_CODE = re.compile(r"0\d+|\d{16,}")
"""Digits that a number would not keep: it would drop a leading zero, or round a long code."""
_EXACT_INTEGER_LIMIT = 2**53
"""A float holds every whole number below this exactly."""
_DIGIT = re.compile(r"\d")
_MINUS_SIGNS = ("-", "–")
_NO_VALUE = re.compile(
    r"(not|nicht|non|no) .*|unk(nown)?.*|unbekannt|inconnue?|missing|fehlt|pending|blanks?|none"
    r"|n d|nd|n a|nk|k a|ka|x+|tbd|"
)
"""Words that say that there is no value, as `values.words_of` spells them."""


class SqlType(StrEnum):
    """The type of an imported column. The values are stored."""

    BIGINT = "BIGINT"
    DOUBLE = "DOUBLE"
    DATE = "DATE"
    VARCHAR = "VARCHAR"


@dataclass(frozen=True)
class Column:
    """A column with one value for each row, spelt so that SQL can cast it to `sql_type`."""

    name: str
    sql_type: SqlType
    values: Sequence[str | None]
    words: Mapping[str, int] = field(default_factory=dict)
    """The words among its numbers or dates that became NULL, each with its count."""
    obstacles: Sequence[str] = ()
    """In a column of text that holds mostly numbers or dates, the cells that are neither, such as ">89"."""


@dataclass(frozen=True)
class Conventions:
    """How a table writes numbers and dates, where its cells leave no doubt. This settles a column that does."""

    decimal_mark: values.DecimalMark | None = None
    date_order: dates.DateOrder | None = None

    @classmethod
    def of(cls, cells: Collection[str], delimiter: str) -> Self:
        return cls(values.decimal_mark(cells, delimiter), dates.date_order(cells))


def typed_column(name: str, texts: Sequence[str], conventions: Conventions | None = None) -> Column:
    """Type a column by its values. A few words among numbers or dates, such as "unknown", become NULL."""
    conventions = conventions or Conventions()
    counts = Counter(text for text in texts if not values.is_missing(text))
    with_digits = [text for text in counts if _DIGIT.search(text)]
    words = {text: n for text, n in counts.items() if not _DIGIT.search(text)}
    n_with_digits = sum(counts[text] for text in with_digits)
    n_telling_words = sum(n for text, n in words.items() if not _NO_VALUE.fullmatch(values.words_of(text)))
    has_signs = any(text.startswith("+") for text in words)
    if has_signs or n_telling_words > n_with_digits or (words and not with_digits):
        return _text_column(name, texts, has_signs=has_signs)

    is_named_as_date = dates.is_named_as_date(name)
    if with_digits and all(dates.is_date(text, allows_numbers=is_named_as_date) for text in with_digits):
        days = dates.read_dates(with_digits, name, conventions.date_order)
        return _column(name, SqlType.DATE, texts, {text: day.isoformat() for text, day in days.items()}, words)
    if any(map(_CODE.fullmatch, with_digits)):
        return _text_column(name, texts)
    numbers = values.numbers(with_digits, name, conventions.decimal_mark)
    if numbers is None:
        return _text_column(name, texts, obstacles=_obstacles(with_digits, counts))
    number_of = {text: number for text, number in zip(with_digits, numbers, strict=True) if number is not None}
    if all(number.is_integer() and abs(number) < _EXACT_INTEGER_LIMIT for number in number_of.values()):
        return _column(name, SqlType.BIGINT, texts, {text: str(int(n)) for text, n in number_of.items()}, words)
    return _column(name, SqlType.DOUBLE, texts, {text: repr(n) for text, n in number_of.items()}, words)


def _column(
    name: str, sql_type: SqlType, texts: Sequence[str], value_of: Mapping[str, str], words: Mapping[str, int]
) -> Column:
    # Where a value is spelt as its cell was, the cell's own string is kept. That halves the memory of a wide table.
    spelt = [text if value_of.get(text) == text else value_of.get(text) for text in texts]
    return Column(name, sql_type, spelt, words)


def _text_column(name: str, texts: Sequence[str], *, has_signs: bool = False, obstacles: Sequence[str] = ()) -> Column:
    """Keep a column as it is written. Beside "+", a "-" is the result "negative" and not a missing value."""
    kept: list[str | None] = []
    for text in texts:
        if has_signs and text in _MINUS_SIGNS:
            kept.append("-")
        else:
            kept.append(None if values.is_missing(text) else text)
    return Column(name, SqlType.VARCHAR, kept, obstacles=obstacles)


def _obstacles(with_digits: Sequence[str], counts: Counter[str]) -> list[str]:
    """List the cells that keep a column from being numbers or dates, if they are the smaller part of it."""
    odd = [text for text in with_digits if not values.is_number(text) and not dates.is_date(text)]
    is_smaller_part = 2 * sum(counts[text] for text in odd) < sum(counts[text] for text in with_digits)
    return odd if is_smaller_part else []
