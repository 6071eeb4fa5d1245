"""Reading a column of plain sizes, as other registries give them: 25, 2.5 cm, 11-20 mm or >50 mm."""

import math
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple, Self

from cohortdb.errors import InputError
from cohortdb.readers.seer import labels

_NUMBER = r"\d+(?:[.,]\d*)?(?:e[+-]?\d{1,2})?|\.\d+"
_UNIT = re.compile(r"(?<![a-z])(mm|cm|millimet(?:re|er)s?|centimet(?:re|er)s?)\b\.?")
_REMARK = re.compile(r"\(.*")
_NOT_STATED = re.compile(r"unknown|missing|not (known|stated|recorded|reported|available|specified)|no data")
_SIGN_OF_WORDS = {
    "<=": r"≤|=<|up to|at most",
    ">=": r"≥|=>|at least",
    "<": r"under|below|(less|smaller) than",
    ">": r"over|above|(more|greater|larger) than",
    "-": r"–|—|\bto\b|\band\b",
}
_OR_MORE = re.compile(r"(?P<size>.+?) *(\+|(or|and) (more|over|above|larger|greater))")
_OR_LESS = re.compile(r"(?P<size>.+?) *(or|and) (less|under|below|smaller)")
_SINGLE = re.compile(_NUMBER)
_FROM = re.compile(rf"(?P<sign>>=|>)(?P<number>{_NUMBER})")
_UP_TO = re.compile(rf"(?P<sign><=|<)(?P<number>{_NUMBER})")
_BETWEEN = re.compile(rf"(?P<low_sign>>=|>|)(?P<low>{_NUMBER})(?:-|(?=<))(?P<high_sign><=|<|)(?P<high>{_NUMBER})")
_DECIMALS_OR_THOUSANDS = re.compile(r"[1-9]\d*,(?!000)\d{3}")
_PADDED_CODE = re.compile(r"0\d\d")

_POSSIBLE_CODES = (88, 99)
"""Beside centimetres, these may stand for "not applicable" and "unknown"."""
_SMALLEST_SEER_CODE = 888

# Without a unit, sizes are millimetres if centimetres would be absurd in one of these two ways.
_ABSURD_CM = 40
_FEW_MISTAKES_SHARE = 0.02
_ABSURD_MEDIAN_CM = 20


class Unit(IntEnum):
    """A unit of length. Its value is its length in mm."""

    MM = 1
    CM = 10


class SizeRange(NamedTuple):
    """The smallest and the largest recorded size that a cell allows, in whole mm. An open range has no largest."""

    first_mm: int | None
    last_mm: int | None


class _Label(NamedTuple):
    """A cell as it is written. A single size has equal ends, and a range may lack one."""

    low: Fraction | None
    high: Fraction | None
    unit: Unit | None
    excludes_low: bool = False
    excludes_high: bool = False

    @property
    def is_single(self) -> bool:
        return self.low == self.high

    @property
    def numbers(self) -> list[Fraction]:
        return [end for end in (self.low, self.high) if end is not None]


@dataclass(frozen=True)
class PlainSizes:
    """How one column writes its sizes."""

    unit: Unit = Unit.MM
    """That of a cell which names none."""
    step_mm: int = 1
    """What the sizes were rounded to."""
    smallest_mm: int = 1
    """The recorded size that stands for all below it too."""

    @classmethod
    def of_column(cls, name: str, unit: Unit | None, n_cases_of_text: Counter[str]) -> Self:
        """Work out a column's unit and rounding from its cells. `unit` is what its header or the user says."""
        n_cases_of_label: Counter[_Label] = Counter()
        for text, n_cases in n_cases_of_text.items():
            with suppress(ValueError):  # its line will be reported
                n_cases_of_label[_parse_label(text)] += n_cases
        unit = unit or _unit_of_cells(n_cases_of_label)
        is_coded_as_seer = any(map(_PADDED_CODE.fullmatch, n_cases_of_text))
        if unit is None and not is_coded_as_seer and not _must_be_millimetres(n_cases_of_label):
            raise InputError(
                f"'{name}' gives no unit, and its sizes could be millimetres or centimetres. "
                f'Say which with --column "diameter_mm={name}" or --column "diameter_cm={name}"'
            )
        sizes = cls(unit or Unit.MM)
        if sizes.unit is Unit.CM and _are_whole_centimetres(n_cases_of_label):
            sizes = replace(sizes, step_mm=int(Unit.CM))
            has_zero = any(sizes._range(label).last_mm == 0 for label in n_cases_of_label)
            sizes = replace(sizes, smallest_mm=0 if has_zero else sizes.step_mm)
        sizes._refuse_shared_ends(name, n_cases_of_label)
        return sizes

    def parse(self, text: str) -> SizeRange:
        """Read a cell. Raises `ValueError` if it cannot be read."""
        if _NOT_STATED.match(text.casefold()):
            return SizeRange(labels.UNKNOWN_SIZE, labels.UNKNOWN_SIZE)
        label = _parse_label(text)
        if label.is_single and label.low == labels.BLANK_SIZE:
            return SizeRange(None, None)
        if label.is_single and label.low == labels.UNKNOWN_SIZE:  # in any unit
            return SizeRange(labels.UNKNOWN_SIZE, labels.UNKNOWN_SIZE)
        return self._range(label)

    def _range(self, label: _Label) -> SizeRange:
        unit = label.unit or self.unit
        first_mm = min(self.smallest_mm, 1)
        last_mm = None
        if label.low is not None and label.is_single:
            first_mm = _rounded_mm(label.low * unit)
            last_mm = first_mm
        else:
            if label.low is not None:
                first_mm = self._first_step_mm(label.low * unit, is_excluded=label.excludes_low)
            if label.high is not None:
                last_mm = -self._first_step_mm(-label.high * unit, is_excluded=label.excludes_high)
        if last_mm is not None:
            last_mm = min(last_mm, labels.NOT_A_CODE)
        return SizeRange(min(first_mm, labels.NOT_A_CODE), last_mm)

    def _first_step_mm(self, start_mm: Fraction, *, is_excluded: bool) -> int:
        """Give the lowest size that could be recorded from a start on."""
        n_steps = start_mm / self.step_mm
        if is_excluded:
            return self.step_mm * (math.floor(n_steps) + 1)
        return self.step_mm * math.ceil(n_steps)

    def _refuse_shared_ends(self, name: str, distinct_labels: Collection[_Label]) -> None:
        """Refuse ranges such as 10-20 and 20-30. Sizes heap on those ends, so it matters which range has them."""
        ranges = [self._range(label) for label in distinct_labels]
        ranges = [size_range for size_range in ranges if size_range.first_mm != size_range.last_mm]
        starts_mm = {size_range.first_mm for size_range in ranges}
        shared_mm = [size_range.last_mm for size_range in ranges if size_range.last_mm in starts_mm]
        if shared_mm:
            raise InputError(
                f"two ranges of '{name}' overlap at {shared_mm[0]} mm, because both ends of a range are included. "
                "Show which range includes that size, as in >10-20 or 10-<20"
            )


def unit_in(text: str) -> Unit | None:
    """Find the unit that a cell names."""
    match = _UNIT.search(text.casefold())
    if match is None:
        return None
    return Unit.CM if match[1].startswith("c") else Unit.MM


def _parse_label(text: str) -> _Label:
    text = text.casefold()
    without_remark = _REMARK.sub("", text)
    if len({name[0] for name in _UNIT.findall(without_remark)}) > 1:
        raise ValueError(text)
    unit = unit_in(without_remark)
    if unit is None and text.endswith(("(mm)", "(cm)")):
        unit = unit_in(text)
    signs = _in_signs(_UNIT.sub("", without_remark).strip())

    if _SINGLE.fullmatch(signs):
        return _Label(_number(signs), _number(signs), unit)
    match = _FROM.fullmatch(signs)
    if match:
        return _Label(_number(match["number"]), None, unit, excludes_low=match["sign"] == ">")
    match = _UP_TO.fullmatch(signs)
    if match:
        return _Label(None, _number(match["number"]), unit, excludes_high=match["sign"] == "<")
    match = _BETWEEN.fullmatch(signs)
    if match is None:
        raise ValueError(text)
    low = _number(match["low"])
    high = _number(match["high"])
    excludes_low = match["low_sign"] == ">"
    excludes_high = match["high_sign"] == "<"
    if low > high or (low == high and (excludes_low or excludes_high)):
        raise ValueError(text)
    return _Label(low, high, unit, excludes_low, excludes_high)


def _in_signs(text: str) -> str:
    """Spell "over 10 to 20" as ">10-20", and "50 or more" as ">=50"."""
    for pattern, sign in ((_OR_MORE, ">="), (_OR_LESS, "<=")):
        match = pattern.fullmatch(text)
        if match:
            text = sign + match["size"]
    for sign, words in _SIGN_OF_WORDS.items():
        text = re.sub(words, sign, text)
    return re.sub(r"(?<![\d.,]) +| +(?![\d.,])", "", text)  # a space between two numbers stays, and is refused


def _number(text: str) -> Fraction:
    if _DECIMALS_OR_THOUSANDS.fullmatch(text):
        raise ValueError(text)
    # Rounding takes away a spreadsheet's noise, as in 2.9999999999999996.
    return round(Fraction(text.replace(",", ".")), 6)


def _rounded_mm(size_mm: Fraction) -> int:
    """Round a size to whole mm. Only zero itself becomes zero, which means that no mass was found."""
    if size_mm == 0:
        return 0
    return max(round(size_mm), 1)


def _unit_of_cells(distinct_labels: Collection[_Label]) -> Unit | None:
    """Give the unit that some cells name, if they agree. If every cell has its own, any will do."""
    units = {label.unit for label in distinct_labels if label.unit}
    if len(units) == 1:
        return units.pop()
    if all(label.unit for label in distinct_labels):
        return Unit.MM
    return None


def _must_be_millimetres(n_cases_of_label: Counter[_Label]) -> bool:
    n_cases_of_size: Counter[Fraction] = Counter()
    for label, n_cases in n_cases_of_label.items():
        size = max(label.numbers)
        if 0 < size < _SMALLEST_SEER_CODE and size not in _POSSIBLE_CODES:
            n_cases_of_size[size] += n_cases
    if all(size % Unit.CM == 0 for size in n_cases_of_size):  # nobody records only 10, 20 and 30 cm
        return True
    n_sized = n_cases_of_size.total()
    n_absurd = sum(n_cases for size, n_cases in n_cases_of_size.items() if size > _ABSURD_CM)
    n_large = sum(n_cases for size, n_cases in n_cases_of_size.items() if size >= _ABSURD_MEDIAN_CM)
    return n_absurd > _FEW_MISTAKES_SHARE * n_sized or n_large >= n_sized / 2


def _are_whole_centimetres(distinct_labels: Collection[_Label]) -> bool:
    """Tell whether sizes were rounded to cm. The classes "<=2, >2-5" are no sign of that, but "1-2, 3-4" are."""
    sized = [label for label in distinct_labels if max(label.numbers) < _SMALLEST_SEER_CODE]
    for label in sized:
        if label.unit is Unit.MM or any(number.denominator > 1 for number in label.numbers):
            return False
    if any(label.is_single and label.low != 0 for label in sized):
        return True
    starts = {label.low for label in sized if not label.excludes_low}
    ends = [label.high for label in sized if label.high and not label.excludes_high]
    return any(end + 1 in starts for end in ends)
