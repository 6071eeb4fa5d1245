"""The columns of codes into which every layout is read."""

from enum import StrEnum


class CaseColumn(StrEnum):
    """A column of codes. The decoder's SQL uses these names."""

    RECORD_NUMBER = "record_number"
    SEX = "sex"
    AGE_LOW = "age_low"
    AGE_HIGH = "age_high"
    YEAR_LOW = "year_low"
    YEAR_HIGH = "year_high"
    SITE = "site"
    SITE_RECODE = "site_recode"
    HISTOLOGY = "histology"
    BEHAVIOUR = "behaviour"
    EOD = "eod"
    CS = "cs"
    SUMMARY = "summary"
    OVER_TIME = "over_time"
    SIZE_FROM = "size_from"
    """A size in a plain table, or the start of a bin of sizes."""
    SIZE_TO = "size_to"
    N_CASES = "n_cases"


class SizeItem(StrEnum):
    """A variable that gives a tumour's size. Each has codes of its own. The values are stored."""

    EOD = "eod"
    """EOD 10 - size, for 1988 to 2003."""
    CS = "cs"
    """CS tumor size, for 2004 to 2015."""
    SUMMARY = "summary"
    """Tumor Size Summary, from 2016 on."""
    OVER_TIME = "over_time"
    """Tumor Size Over Time Recode, which SEER derives from those three."""
    TABLE = "table"
    """Millimetres in a plain table."""


COLUMN_OF_SIZE_ITEM = {
    SizeItem.EOD: CaseColumn.EOD,
    SizeItem.CS: CaseColumn.CS,
    SizeItem.SUMMARY: CaseColumn.SUMMARY,
    SizeItem.OVER_TIME: CaseColumn.OVER_TIME,
    SizeItem.TABLE: CaseColumn.SIZE_FROM,
}
