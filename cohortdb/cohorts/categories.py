"""Telling from a column's values which of a rule's constants may be shown. When in doubt, one may not."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from cohortdb.readers.dates import is_date

FEWEST_IN_CATEGORY = 5
"""A value that this many patients share is a category, and identifies nobody."""

Compare = Callable[[Any, float], Any]
"""An operator such as `operator.gt`, which takes a column and a number."""

_DATE_OR_ID_WITHIN = re.compile(r"\d{6}|\d{1,4}([-/.])(\d\d?|[a-z]{3})\1\d{2,4}", re.IGNORECASE)
_PATH = re.compile(r"^[/~]|^[a-z]:/|\\|/.*\.[a-z]{2,4}$", re.IGNORECASE)
_PATTERN_SYNTAX = re.compile(r"\\[a-zA-Z]|\(\?[a-zA-Z]+[:)]|\[(0-9|a-z|A-Z)+\]")
_WORD = re.compile(r"[^\W_]+")
_ROUND_DIGITS = 2
_YEARS = range(1900, 2100)


def _is_date_or_path(text: str) -> bool:
    """Tell whether a value could be a date, a long ID or a path. Those are hidden however many share them."""
    return is_date(text, allows_numbers=True) or bool(_DATE_OR_ID_WITHIN.search(text) or _PATH.search(text))


@dataclass(frozen=True)
class Threshold:
    """A comparison of a column with a number, such as `> 65`."""

    compare: Compare
    number: float


@dataclass(frozen=True, eq=False)
class Values:
    """Who has which value of one column."""

    rows: pd.DataFrame
    """The columns are `dataset`, `who`, `n` and `value`. `who` is a patient, or a group of `n` registry cases."""

    def is_category(self, text: str) -> bool:
        """Tell whether enough patients share this value."""
        return _plain(text) in self._categories

    def has_words_of(self, pattern: str) -> bool:
        """Tell whether every word of a regular expression or a LIKE pattern is found in some category."""
        if not self._categories or _DATE_OR_ID_WITHIN.search(pattern):
            return False
        words = _WORD.findall(_PATTERN_SYNTAX.sub(" ", pattern).casefold())
        return all(any(word in category for category in self._categories) for word in words)

    def is_harmless(self, number: float, thresholds: Sequence[Threshold]) -> bool:
        """Tell whether a threshold is round, and singles nobody out together with the others on this column."""
        known = self.rows[self.rows["value"].notna()]
        if known.empty or not pd.api.types.is_numeric_dtype(known["value"]) or not _is_round(number):
            return False
        numbers = known["value"].astype(float)
        could_be_ids = numbers.is_unique and (numbers % 1 == 0).all()
        if could_be_ids and (numbers == number).any():
            return False
        outcomes = [threshold.compare(numbers, threshold.number) for threshold in thresholds]
        sides = pd.Series(list(zip(*outcomes, strict=True)), index=known.index)
        return all(_n_patients(known.assign(value=sides)) >= FEWEST_IN_CATEGORY)

    @cached_property
    def _categories(self) -> set[str]:
        known = self.rows[self.rows["value"].notna()]
        n_of_value = _n_patients(known.assign(value=known["value"].astype(str).map(_plain)))
        shared = map(str, n_of_value[n_of_value >= FEWEST_IN_CATEGORY].index)
        return {text for text in shared if not _is_date_or_path(text)}


def _n_patients(rows: pd.DataFrame) -> "pd.Series[int]":
    """Count the patients with each value. Datasets can hold the same ones, so they are not added up."""
    in_dataset = rows.drop_duplicates().groupby(["value", "dataset"])["n"].sum()
    return in_dataset.groupby(level="value").max()


def _plain(text: str) -> str:
    """Spell a value in one way: in lower case, and a number without needless zeros."""
    text = text.strip().casefold()
    if re.fullmatch(r"-?\d+\.\d*", text):
        return text.rstrip("0").removesuffix(".")
    return text


def _is_round(number: float) -> bool:
    if _is_date_or_path(f"{number:.0f}"):
        return False
    return number in _YEARS or float(f"{number:.{_ROUND_DIGITS}g}") == number
