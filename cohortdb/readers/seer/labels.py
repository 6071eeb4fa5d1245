"""Reading one cell of a SEER variable, whether it holds a label or a code.

Each `parse_` function takes a cell that is not missing. It raises `ValueError` if it cannot read the cell, and gives
None for what the cell leaves unknown.
"""

import re
from typing import NamedTuple

from cohortdb.cancers.codes import Behaviour
from cohortdb.readers import values

# SEER's size codes have three digits. These two are our own.
NOT_A_CODE = 1000
"""Stands for any number above 999."""
NOT_CONSISTENT = 1001
"""Stands for XX1 of the over-time recode."""

UNKNOWN_SIZE = 999
BLANK_SIZE = 1022

_OLDEST_AGE = 120
_HIGHEST_END_OF_AGE_BAND = 130
_UNKNOWN_AGES = (127, 999)
_UNKNOWN_AGE_BAND = 99
_YEARS_PER_AGE_BAND = 5

_FIRST_YEAR = 1973
_LAST_YEAR = 2099
_FIRST_FULL_YEAR = 1000
_YEAR_OF_CODE_ZERO = 1800
"""SEER*Stat's internal code for a year counts from this one."""

_LAST_SITE = 809
_FIRST_HISTOLOGY = 8000
_LAST_HISTOLOGY = 9993
_LAST_RECORD_NUMBER = 999
_LARGEST_COUNT = 10**12
_FOOTNOTE_SYMBOLS = "~^*#†‡+"

_RANGE = re.compile(r"(?P<low>\d+) ?[-–] ?(?P<high>\d+)")
_TOTAL = re.compile(r"(grand )?totals?:?|all( (?!other|non).*)?|male and female|both sexes")
_UNIT_OF_AGE = re.compile(r" *(years?|yrs?|y)\.?$", re.IGNORECASE)
_SINGLE_SITE = re.compile(r"[Cc](?P<organ>\d\d)\.?(?P<subsite>\d)(?!\d|\s*[-–]\s*C\d)")
_HISTOLOGY_WITH_NAME = re.compile(r"(?P<histology>\d{4})[/:]")
_MORPHOLOGY = re.compile(r"(?P<histology>\d{4}) ?/ ?(?P<behaviour>\d)")
_INCONSISTENT_SIZE = re.compile(r"xx1|tumou?r size not consistent", re.IGNORECASE)
_UNIT_OR_REMARK_OF_SIZE = re.compile(r" ?(\(.*|mm)$")


class Range(NamedTuple):
    """Ages or years, with both ends included. `high` alone is None in a range such as 85+."""

    low: int | None
    high: int | None


class Morphology(NamedTuple):
    """The two parts of an ICD-O-3 code such as 8140/3."""

    histology: int | None
    behaviour: int | None


_UNKNOWN_RANGE = Range(None, None)
_UNDER_ONE_YEAR = Range(0, 0)

# The labels below are spelt as by `values.key`.
_SEX_BY_CODE = {1: "male", 2: "female"}
_SEX_BY_LABEL = {"male": "male", "m": "male", "female": "female", "f": "female"}
_BEHAVIOUR_BY_START_OF_LABEL = {
    "benign": Behaviour.BENIGN,
    "borderline": Behaviour.BORDERLINE,
    "nolongerreportable": Behaviour.BORDERLINE,
    "insitu": Behaviour.IN_SITU,
    "malignant": Behaviour.MALIGNANT,
    "onlymalignant": Behaviour.MALIGNANT,
}
_BEHAVIOUR_BY_CODE = {
    0: Behaviour.BENIGN,
    1: Behaviour.BORDERLINE,
    2: Behaviour.IN_SITU,
    3: Behaviour.MALIGNANT,
    # Only SEER's "Behavior recode for analysis" has the rest.
    4: Behaviour.MALIGNANT,
    5: Behaviour.BORDERLINE,
    6: Behaviour.MALIGNANT,
}


def is_total(text: str) -> bool:
    """Tell whether a label covers all values of its variable, as "All races" does."""
    return bool(_TOTAL.fullmatch(text.casefold()))


def is_unknown(text: str) -> bool:
    """Tell whether a label says that the value is unknown."""
    return text.casefold().startswith("unknown")


def is_blank(text: str) -> bool:
    """Tell whether a label is SEER's word for a value that was not collected."""
    return values.key(text) in ("blank", "blanks")


def _within(number: int, low: int, high: int) -> int:
    if not low <= number <= high:
        raise ValueError(number)
    return number


def parse_record_number(text: str) -> int:
    """Read the number that tells one patient's tumours apart."""
    return _within(values.whole_number(text), 0, _LAST_RECORD_NUMBER)


def parse_sex(text: str) -> str | None:
    """Read a sex in words. A number is unknown, since people recode sex in every possible way."""
    if values.is_number(text):
        return None
    label = values.key(text)
    if label not in _SEX_BY_LABEL:
        raise ValueError(text)
    return _SEX_BY_LABEL[label]


def parse_coded_sex(text: str) -> str | None:
    """Read a sex from a file whose numbers are known to be SEER's own codes."""
    if values.is_number(text):
        return _SEX_BY_CODE.get(values.whole_number(text))
    return parse_sex(text)


def parse_age(text: str, *, top_age: int = _OLDEST_AGE) -> Range:
    """Read an age such as 63, 70-74 years, <1 or 85+. The top age stands for itself and all above it."""
    text = _UNIT_OF_AGE.sub("", text)
    band = _RANGE.fullmatch(text)
    if band:
        low = int(band["low"])
        high = _within(int(band["high"]), low, _HIGHEST_END_OF_AGE_BAND)
        return Range(low, high)
    if text.replace(" ", "") == "<1":
        return _UNDER_ONE_YEAR
    age = values.whole_number(text.removesuffix("+"))
    if age in _UNKNOWN_AGES:
        return _UNKNOWN_RANGE
    _within(age, 0, _OLDEST_AGE)
    if text.endswith("+") or age >= top_age:
        return Range(age, None)
    return Range(age, age)


def parse_age_band(text: str, *, last_code: int) -> Range:
    """Read an age band, or its code: 0 is under one year, 1 is 1-4, 2 is 5-9, and so on. The last band has no end."""
    if not values.is_number(text):
        return parse_age(text)
    code = values.whole_number(text)
    if code == _UNKNOWN_AGE_BAND:
        return _UNKNOWN_RANGE
    _within(code, 0, last_code)
    if code == 0:
        return _UNDER_ONE_YEAR
    if code == 1:
        return Range(1, 4)
    low = _YEARS_PER_AGE_BAND * (code - 1)
    if code == last_code:
        return Range(low, None)
    return Range(low, low + _YEARS_PER_AGE_BAND - 1)


def parse_year(text: str) -> Range:
    """Read a year of diagnosis, or a range such as 2004-2015."""
    years = _RANGE.fullmatch(text)
    if years:
        first = int(years["low"])
        last = int(years["high"])
    else:
        first = values.whole_number(text)
        last = first
    if first < _FIRST_FULL_YEAR:
        first += _YEAR_OF_CODE_ZERO
        last += _YEAR_OF_CODE_ZERO
    return Range(_within(first, _FIRST_YEAR, _LAST_YEAR), _within(last, first, _LAST_YEAR))


def parse_site(text: str) -> int:
    """Read an ICD-O-3 site: "C34.1-Upper lobe, lung", C341 and 341 all give 341."""
    match = _SINGLE_SITE.match(text)
    site = int(match["organ"] + match["subsite"]) if match else values.whole_number(text)
    return _within(site, 0, _LAST_SITE)


def parse_histology(text: str) -> int:
    """Read an ICD-O-3 histology: the four digits, which a behaviour or a name may follow."""
    match = _HISTOLOGY_WITH_NAME.match(text)
    histology = int(match["histology"]) if match else values.whole_number(text)
    return _within(histology, _FIRST_HISTOLOGY, _LAST_HISTOLOGY)


def parse_behaviour(text: str) -> Behaviour:
    """Read a behaviour, as ICD-O-3 or SEER's recode gives it."""
    if values.is_number(text):
        code = values.whole_number(text)
        if code not in _BEHAVIOUR_BY_CODE:
            raise ValueError(text)
        return _BEHAVIOUR_BY_CODE[code]
    label = values.key(text)
    for start, behaviour in _BEHAVIOUR_BY_START_OF_LABEL.items():
        if label.startswith(start):
            return behaviour
    raise ValueError(text)


def parse_morphology(text: str) -> Morphology:
    """Read a histology with its behaviour, such as "8140/3: Adenocarcinoma, NOS"."""
    match = _MORPHOLOGY.match(text)
    if match:
        return Morphology(parse_histology(match["histology"]), parse_behaviour(match["behaviour"]))
    if re.search(r"\d", text):
        raise ValueError(text)
    # The variable's "malignant" variant puts all other tumours under one label without a code.
    return Morphology(None, None)


def parse_size(text: str) -> int | None:
    """Read a size code. Only the decoder knows which codes are millimetres."""
    if is_unknown(text):
        return UNKNOWN_SIZE
    if _INCONSISTENT_SIZE.match(text):
        return NOT_CONSISTENT
    code = values.whole_number(_UNIT_OR_REMARK_OF_SIZE.sub("", text))
    if code == BLANK_SIZE:
        return None
    return min(code, NOT_A_CODE)


def parse_count(text: str) -> int | None:
    """Read a number of cases. A footnote symbol alone means that the count is not shown."""
    figure = text.strip(_FOOTNOTE_SYMBOLS + " ")
    if not figure:
        return None
    return _within(values.whole_number(figure), 0, _LARGEST_COUNT)
