"""SEER's variables: the names that they go by, and how their labels and codes read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from cohortdb.readers import values
from cohortdb.readers.seer.site_headings import HEADINGS

Parser = Callable[[str], tuple[int | str | None, ...]]
"""Takes a cell that is not missing. Raises `ValueError` if it cannot be read."""

NOT_A_CODE, NOT_CONSISTENT = 1000, 1001
"""Beyond the three-digit size codes: anything undefined, and the over-time recode's XX1."""

_BLANK_SIZE = 1022
_SPAN = re.compile(r"(\d+) ?[-–] ?(\d+)")
_BEHAVIOURS = {"benign": 0, "borderline": 1, "nolongerreportable": 1, "insitu": 2, "malignant": 3, "onlymalignant": 3}
_SITE_GROUPS = {
    "breast": ("breast", "26000"),
    "lung": ("lungandbronchus", "lungbronchus", "22030"),
    "nervous": ("brain", "cranialnervesothernervoussystem", "brainandothernervoussystem", "31010", "31040"),
    "nasopharynx": ("nasopharynx", "20060"),
    "liver": ("liver", "21071"),
    "bile_duct": ("intrahepaticbileduct", "21072"),
}


@dataclass(frozen=True)
class Field:
    """A variable: the columns that it fills, and its names as a pattern on `values.key`."""

    outputs: tuple[str, ...]
    names: str
    parse: Parser

    def read(self, text: str) -> tuple[int | str | None, ...]:
        is_unknown = text.casefold().startswith("unknown") and self.parse is not _size  # a size has a code for it
        if is_unknown or values.is_missing(text) or values.key(text) in ("blank", "blanks"):
            return (None,) * len(self.outputs)
        return self.parse(text)


def is_total(text: str) -> bool:
    return bool(re.fullmatch(r"(grand )?totals?:?|all( (?!other|non).*)?|male and female|both sexes", text.casefold()))


def _within(number: int, low: int, high: int) -> int:
    if not low <= number <= high:
        raise ValueError(number)
    return number


def _sex(text: str, *, is_coded: bool = False) -> tuple[str | None]:
    if values.is_number(text):  # hands recode it in every way, so only SEER's own codes are believed
        return ({1: "male", 2: "female"}.get(values.whole_number(text)) if is_coded else None,)
    return (("male", "female")[("male", "m", "female", "f").index(values.key(text)) // 2],)


def _age(text: str, *, top: int = 120) -> tuple[int | None, int | None]:
    text = re.sub(r"(?i) *(years?|yrs?|y)\.?$", "", text)
    if span := _SPAN.fullmatch(text):
        return int(span[1]), _within(int(span[2]), int(span[1]), 130)
    if text.replace(" ", "") == "<1":
        return 0, 0
    age = values.whole_number(text.removesuffix("+"))
    if age in (127, 999):
        return None, None
    return _within(age, 0, 120), None if text.endswith("+") or age >= top else age


def _age_band(text: str, *, last: int) -> tuple[int | None, int | None]:
    if not values.is_number(text):
        return _age(text)
    if (code := values.whole_number(text)) == 99:
        return None, None
    _within(code, 0, last)
    return max(5 * code - 5, min(code, 1)), None if code == last else max(5 * code - 1, 0)


def _year(text: str) -> tuple[int, int]:
    span = _SPAN.fullmatch(text)
    first, last = map(int, span.groups()) if span else [values.whole_number(text)] * 2
    shift = 1800 if first < 1000 else 0  # SEER*Stat's internal code
    return _within(first + shift, 1973, 2099), _within(last + shift, first + shift, 2099)


def _site(text: str) -> tuple[int]:
    found = re.match(r"[Cc](\d\d)\.?(\d)(?!\d|\s*[-–]\s*C\d)", text)
    return (_within(int(found[1] + found[2]) if found else values.whole_number(text), 0, 809),)


def _site_group(text: str) -> tuple[str | None]:
    name = values.key(text)
    if name.isdigit() and len(name) < 5:  # an internal index, whose meaning is not documented
        return (None,)
    is_mixed = name in HEADINGS and name != "brainandothernervoussystem"
    return (next((group for group, names in _SITE_GROUPS.items() if name in names), None if is_mixed else "other"),)


def _histology(text: str) -> tuple[int]:
    return (_within(int(text[:4]) if re.match(r"\d{4}[/:]", text) else values.whole_number(text), 8000, 9993),)


def _behaviour(text: str) -> tuple[int]:
    if values.is_number(text):
        return ((0, 1, 2, 3, 3, 1, 3)[_within(values.whole_number(text), 0, 6)],)
    for label, code in _BEHAVIOURS.items():
        if values.key(text).startswith(label):
            return (code,)
    raise ValueError(text)


def _morphology(text: str) -> tuple[int | None, int | None]:
    if found := re.match(r"(\d{4}) ?/ ?(\d)", text):
        return *_histology(found[1]), *_behaviour(found[2])
    if re.search(r"\d", text):
        raise ValueError(text)
    return None, None  # the one label under which the "malignant" variant lumps all other tumours


def _size(text: str) -> tuple[int | None]:
    if text.casefold().startswith("unknown"):
        return (999,)
    if re.match(r"(?i)xx1|tumou?r size not consistent", text):
        return (NOT_CONSISTENT,)
    code = values.whole_number(re.sub(r" ?(\(.*|mm)$", "", text))
    return (None if code == _BLANK_SIZE else min(code, NOT_A_CODE),)


def _count(text: str) -> tuple[int | None]:
    figure = text.strip("~^*#†‡+ ")  # a footnote symbol alone means "not shown"
    return (_within(values.whole_number(figure), 0, 10**12) if figure else None,)


def _record(text: str) -> tuple[int]:
    return (_within(values.whole_number(text), 0, 999),)


_SINGLE_AGES = "agerecodewithsingleagesand"
SIZE_ITEMS = ("eod", "cs", "summary", "over_time", "size_from")

# Where two variables fill the same column, the first with a value wins.
FIELDS = (
    Field(("record_number",), "recordnumber(recode)?|recno|seerrecordnumber", _record),
    Field(("sex",), "sex|gender|sexassignedatbirth", _sex),
    Field(("age_low", "age_high"), "ageatdiagnosis|agedx|age|ageyears", _age),
    *(Field(("age_low", "age_high"), f"{_SINGLE_AGES}{top}", partial(_age, top=top)) for top in (100, 90, 85)),
    Field(("age_low", "age_high"), "agerecodewith1yearoldsand90", partial(_age_band, last=19)),
    Field(("age_low", "age_high"), "agerecodewith1yearolds|age1rec", partial(_age_band, last=18)),
    Field(("year_low", "year_high"), "yearofdiagnosis|yeardx|year", _year),
    Field(("site",), "primarysite(labell?ed|icdo2(1973)?)?|primsite", _site),
    Field(("site_group",), "siterecodeicdo3(who2008(forsirs)?|2023revision(expanded)?)|siterwho", _site_group),
    Field(("histology",), "histologictypeicdo3|histo3v", _histology),
    Field(("behaviour",), "behaviou?rcodeicdo3(1973)?|beho3v", _behaviour),
    Field(("histology", "behaviour"), "icdo3histbehav(malignant)?", _morphology),
    Field(("behaviour",), "behaviou?rrecodeforanalysis", _behaviour),
    Field(("eod",), "eod10size(1988|19882003)?|eod10sz|eodtumorsize", _size),
    Field(("cs",), "cstumou?rsize(2004|20042015)?|cstumsiz", _size),
    Field(("summary",), "tumou?rsizesummary(2016)?|tumsizs", _size),
    Field(("over_time",), "tumou?rsizeovertime(recode)?(1988)?", _size),
    Field(("size_from",), "tumou?rsize(mm)?|sizemm|frommm", _size),
    Field(("size_to",), "tomm", _size),
    Field(("n_cases",), "count|counts|ncases", _count),
)
CODED_SEX = Field(("sex",), "sex", partial(_sex, is_coded=True))
PATIENT_NAMES = ("patientid", "pubcsnum", "patientidnumber")
STATISTICS = re.compile(
    r".*rate.*|pop(ulation)?|se|standarderror|(lower|upper)(ci|confidence.*)|(row|column|cum)?(percent|pct).*|"
)


def field_named(name: str) -> Field | None:
    return next((field for field in FIELDS if re.fullmatch(field.names, values.key(name))), None)
