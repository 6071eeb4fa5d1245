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
from cohortdb.readers.seer.plain_sizes import PlainSizes
from cohortdb.readers.seer.site_recodes import Revision, parse_site_recode

Code = int | str | None


@dataclass(frozen=True)
class Variable:
    """A variable that cohortdb knows."""

    outputs: tuple[CaseColumn, ...]
    """The columns that it fills."""
    name_pattern: str
    parse: Callable[[str], Code | tuple[Code, ...]]
    revision: Revision = Revision.WHO_2008
    """The revision of the site recode whose headings its labels may be."""

    @property
    def is_size(self) -> bool:
        """Whether it gives the tumour's size, or an end of a bin of sizes."""
        return self.main_output in (*COLUMN_OF_SIZE_ITEM.values(), CaseColumn.SIZE_TO)

    @property
    def is_plain_size(self) -> bool:
        """Whether each of its cells is a size or a range of sizes, rather than one of SEER's codes."""
        return self.outputs == _SIZE_RANGE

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
            return not self.is_size  # sizes have a code for it
        return values.is_missing(text) or labels.is_blank(text)


_AGES = (CaseColumn.AGE_LOW, CaseColumn.AGE_HIGH)
_YEARS = (CaseColumn.YEAR_LOW, CaseColumn.YEAR_HIGH)
_SIZE_RANGE = (CaseColumn.SIZE_FROM, CaseColumn.SIZE_TO)


def _site_recode(name_pattern: str, revision: Revision) -> Variable:
    return Variable((CaseColumn.SITE_RECODE,), name_pattern, partial(parse_site_recode, revision=revision), revision)


PLAIN_SIZE = Variable(_SIZE_RANGE, "tumou?rsize((in)?[mc]m)?|size[mc]m", PlainSizes().parse)
COUNT = Variable((CaseColumn.N_CASES,), "count|counts|ncases", labels.parse_count)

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
    _site_recode("siterecodeicdo3who2008(forsirs)?|siterwho", Revision.WHO_2008),
    _site_recode("siterecodeicdo32023revision", Revision.OF_2023),
    _site_recode("siterecodeicdo32023revisionexpanded", Revision.EXPANDED),
    Variable((CaseColumn.HISTOLOGY,), "histologictypeicdo3|histo3v", labels.parse_histology),
    Variable((CaseColumn.BEHAVIOUR,), "behaviou?rcodeicdo3(1973)?|beho3v", labels.parse_behaviour),
    Variable((CaseColumn.HISTOLOGY, CaseColumn.BEHAVIOUR), "icdo3histbehav(malignant)?", labels.parse_morphology),
    Variable((CaseColumn.BEHAVIOUR,), "behaviou?rrecodeforanalysis", labels.parse_behaviour),
    Variable((CaseColumn.EOD,), "eod10size(1988|19882003)?|eod10sz|eodtumorsize", labels.parse_size),
    Variable((CaseColumn.CS,), "cstumou?rsize(2004|20042015)?|cstumsiz", labels.parse_size),
    Variable((CaseColumn.SUMMARY,), "tumou?rsizesummary(2016)?|tumsizs", labels.parse_size),
    Variable((CaseColumn.OVER_TIME,), "tumou?rsizeovertime(recode)?(1988)?", labels.parse_size),
    PLAIN_SIZE,
    Variable((CaseColumn.SIZE_FROM,), "frommm", labels.parse_size),
    Variable((CaseColumn.SIZE_TO,), "tomm", labels.parse_size),
    COUNT,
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
