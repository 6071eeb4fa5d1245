"""SEER's variables: the names that they go by, and the columns of codes that they fill.

All names and patterns here are spelt as by `values.key`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from cohortdb.readers import values
from cohortdb.readers.seer import labels
from cohortdb.readers.seer.columns import COLUMN_OF_SIZE_ITEM, CaseColumn

Code = int | str | None


@dataclass(frozen=True)
class Variable:
    """A variable that cohortdb knows."""

    outputs: tuple[CaseColumn, ...]
    """The columns that it fills."""
    name_pattern: str
    parse: Callable[[str], Code | tuple[Code, ...]]

    @property
    def main_output(self) -> CaseColumn:
        """The first column that it fills, which tells what kind of variable it is."""
        return self.outputs[0]

    def read(self, text: str) -> tuple[Code, ...]:
        """Read a cell into one code for each output. Raises `ValueError` if it cannot be read."""
        if self._has_no_value(text):
            return (None,) * len(self.outputs)
        parsed = self.parse(text)
        if isinstance(parsed, tuple):
            return parsed
        return (parsed,)

    def _has_no_value(self, text: str) -> bool:
        if labels.is_unknown(text):
            has_code_for_unknown = self.parse is labels.parse_size
            return not has_code_for_unknown
        return values.is_missing(text) or values.key(text) in ("blank", "blanks")


_AGES = (CaseColumn.AGE_LOW, CaseColumn.AGE_HIGH)
_YEARS = (CaseColumn.YEAR_LOW, CaseColumn.YEAR_HIGH)
_SITE_RECODE = "siterecodeicdo3(who2008(forsirs)?|2023revision(expanded)?)|siterwho"

# Where two variables fill the same column, the first with a value wins.
VARIABLES = (
    Variable((CaseColumn.RECORD_NUMBER,), "recordnumber(recode)?|recno|seerrecordnumber", labels.parse_record_number),
    Variable((CaseColumn.SEX,), "sex|gender|sexassignedatbirth", labels.parse_sex),
    Variable(_AGES, "ageatdiagnosis|agedx|age|ageyears", labels.parse_age),
    Variable(_AGES, "agerecodewithsingleagesand100", partial(labels.parse_age, top_age=100)),
    Variable(_AGES, "agerecodewithsingleagesand90", partial(labels.parse_age, top_age=90)),
    Variable(_AGES, "agerecodewithsingleagesand85", partial(labels.parse_age, top_age=85)),
    Variable(_AGES, "agerecodewith1yearoldsand90", partial(labels.parse_age_band, last_code=19)),
    Variable(_AGES, "agerecodewith1yearolds|age1rec", partial(labels.parse_age_band, last_code=18)),
    Variable(_YEARS, "yearofdiagnosis|yeardx|year", labels.parse_year),
    Variable((CaseColumn.SITE,), "primarysite(labell?ed|icdo2(1973)?)?|primsite", labels.parse_site),
    Variable((CaseColumn.SITE_GROUP,), _SITE_RECODE, labels.parse_site_group),
    Variable((CaseColumn.HISTOLOGY,), "histologictypeicdo3|histo3v", labels.parse_histology),
    Variable((CaseColumn.BEHAVIOUR,), "behaviou?rcodeicdo3(1973)?|beho3v", labels.parse_behaviour),
    Variable((CaseColumn.HISTOLOGY, CaseColumn.BEHAVIOUR), "icdo3histbehav(malignant)?", labels.parse_morphology),
    Variable((CaseColumn.BEHAVIOUR,), "behaviou?rrecodeforanalysis", labels.parse_behaviour),
    Variable((CaseColumn.EOD,), "eod10size(1988|19882003)?|eod10sz|eodtumorsize", labels.parse_size),
    Variable((CaseColumn.CS,), "cstumou?rsize(2004|20042015)?|cstumsiz", labels.parse_size),
    Variable((CaseColumn.SUMMARY,), "tumou?rsizesummary(2016)?|tumsizs", labels.parse_size),
    Variable((CaseColumn.OVER_TIME,), "tumou?rsizeovertime(recode)?(1988)?", labels.parse_size),
    Variable((CaseColumn.SIZE_FROM,), "tumou?rsize(mm)?|sizemm|frommm", labels.parse_size),
    Variable((CaseColumn.SIZE_TO,), "tomm", labels.parse_size),
    Variable((CaseColumn.N_CASES,), "count|counts|ncases", labels.parse_count),
)
CODED_SEX = Variable((CaseColumn.SEX,), "sex", labels.parse_coded_sex)
"""Takes the place of the sex variable in a file that is known to hold SEER's own codes."""

PATIENT_NAMES = ("patientid", "pubcsnum", "patientidnumber")

_EVERYDAY_NAMES = {"sex", "gender", "age", "ageyears", "year", "count", "counts", "ncases"}
"""Any table may have these, so they are no sign of a registry export."""
_POSSIBLE_TITLES = {"tumorsize", "tumoursize"}
_FEWEST_SEER_NAMES = 2


def variable_named(name: str) -> Variable | None:
    """Find the variable that a column's name means."""
    name_key = values.key(name)
    for variable in VARIABLES:
        if re.fullmatch(variable.name_pattern, name_key):
            return variable
    return None


def is_header(cells: Sequence[str]) -> bool:
    """Tell whether these are a registry table's column names: they have a size, or several of SEER's own names."""
    names = [cell for cell in cells if cell]
    if len(names) == 1 and values.key(names[0]) in _POSSIBLE_TITLES:
        return False
    known_keys = set()
    for name in names:
        variable = variable_named(name)
        if variable is None:
            continue
        if variable.main_output in COLUMN_OF_SIZE_ITEM.values():
            return True
        known_keys.add(values.key(name))
    return len(known_keys - _EVERYDAY_NAMES) >= _FEWEST_SEER_NAMES
